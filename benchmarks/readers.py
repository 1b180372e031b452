"""CPU time and peak memory of the readers on made-up files: python -m benchmarks.readers [FOLDER].

The files take 5 GB in a temporary folder. Each reader runs in a new process, whose imports are included,
except beside cyvcf2.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

SNPS, PEOPLE, CHOSEN = 1_200_000, 15_000, 500
RECORDS, POOLS, SITES, ROWS = 100_000, 70, 200_000, 1_200_000
PATTERN = 1000  # distinct rows, repeated

MEASURE = """
import time
import pymc_wf as wf
from pymc_wf.readers.{module} import *
{code}
with open("/proc/self/status") as status:
    peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
print(time.process_time(), peak / 1024)
"""


def write_repeated(path: Path, header: bytes, rows: np.ndarray, total: int) -> None:
    with path.open("wb") as file:
        file.write(header)
        for start in range(0, total, len(rows)):
            file.write(rows[: total - start].tobytes())


def write_panels(folder: Path, rng: np.random.Generator) -> None:
    """Pseudo-haploid people with half their calls missing,."""
    from pymc_wf.readers.genomes.eigenstrat import names_hash
    from pymc_wf.readers.sheets.lines import LineSpan, byte_chunks

    people, names = [f"I{i}.AG" for i in range(PEOPLE)], [f"rs{7 * i + 100}" for i in range(SNPS)]
    sites = [(name, 1 + 22 * i // SNPS, 2000 * i) for i, name in enumerate(names)]
    (folder / "a.ind").write_text("".join(f"{name:>20} U Group\n" for name in people))
    (folder / "a.fam").write_text("".join(f"0 {name} 0 0 0 -9\n" for name in people))
    (folder / "a.snp").write_text("".join(f"{n:>20} {c:>5} {0:15.6f} {p:15} A G\n" for n, c, p in sites))
    (folder / "a.bim").write_text("".join(f"{c}\t{n}\t0\t{p}\tG\tA\n" for n, c, p in sites))
    chosen = {"id": rng.choice(people, CHOSEN, replace=False), "time": rng.integers(100, 9000, CHOSEN)}
    pd.DataFrame(chosen).to_csv(folder / "chosen.csv", index=False)
    hashes = " ".join(
        f"{names_hash(byte_chunks(folder / name, LineSpan())):x}" for name in ("a.ind", "a.snp")
    )
    (folder / "header").write_text(f"GENO {PEOPLE:7} {SNPS:7} {hashes}")


def write_matrix(path: Path, rng: np.random.Generator) -> None:
    header = (path.parent / "header").read_bytes()
    header, rows, width, codes = {
        ".geno": (header.ljust(PEOPLE // 4, b"\0"), SNPS, PEOPLE // 4, [0, 2, 3, 3]),
        ".tgeno": ((b"T" + header).ljust(48, b"\0"), PEOPLE, SNPS // 4, [0, 2, 3, 3]),
        ".bed": (b"\x6c\x1b\x01", SNPS, PEOPLE // 4, [0, 3, 1, 1]),
    }[path.suffix]
    calls = np.array(codes, np.uint8)[rng.integers(4, size=(4, 4_000_000 // width, width), dtype=np.uint8)]
    write_repeated(path, header, calls[0] << 6 | calls[1] << 4 | calls[2] << 2 | calls[3], rows)


def write_lines(path: Path, header: str, start: str, cells: list[str], lines: int) -> None:
    with path.open("w") as file:
        file.write(header)
        file.writelines(f"{start.format(i + 1)}\t{cells[i % len(cells)]}\n" for i in range(lines))


def write_vcf(path: Path, rng: np.random.Generator, depths: bool) -> None:
    copies = rng.binomial(2, rng.uniform(0.05, 0.95, (PATTERN, 1)), (PATTERN, CHOSEN))
    spelt = ["0/0:7,0:7:21", "0/1:4,5:9:60", "1/1:0,6:6:18"] if depths else ["0/0", "0/1", "1/1"]
    header = "##fileformat=VCFv4.2\n##contig=<ID=1>\n"
    for name, number, kind in (
        ("GT", 1, "String"),
        ("AD", "R", "Integer"),
        ("DP", 1, "Integer"),
        ("GQ", 1, "Integer"),
    ):
        header += f'##FORMAT=<ID={name},Number={number},Type={kind},Description="">\n'
    people = pd.read_csv(path.parent / "chosen.csv")["id"]
    header += (
        "\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *people]) + "\n"
    )
    start = "1\t{0}\trs{0}\tA\tG\t.\tPASS\t.\tGT" + ":AD:DP:GQ" * depths
    write_lines(
        path, header, start, ["\t".join(row) for row in np.array(spelt)[copies]], RECORDS // (1 + 3 * depths)
    )


def folder_of(module: str) -> str:
    return "tables" if module == "tidy" else "genomes"


def measure(folder: Path, label: str, module: str, code: str) -> None:
    command = [sys.executable, "-c", MEASURE.format(module=f"{folder_of(module)}.{module}", code=code)]
    done = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
    seconds, megabytes = map(float, done.stdout.split())
    print(f"| {label} | {seconds:.1f} | {megabytes:.0f} |", flush=True)


def drain(items: Iterable[object]) -> float:
    started = time.process_time()
    for _ in items:
        pass
    return time.process_time() - started


def compare_vcf(folder: Path, rng: np.random.Generator) -> None:
    from cyvcf2 import VCF

    from pymc_wf.readers.genomes.vcf import vcf_blocks

    def ours(path: Path) -> Iterable[object]:
        yield from vcf_blocks(path, folder / "chosen.csv")

    print(
        f"\n| VCF of {CHOSEN} people | records | cyvcf2, s | with its genotype arrays, s | ours, s "
        "|\n|---|--:|--:|--:|--:|"
    )
    for depths in (False, True):
        write_vcf(path := folder / "a.vcf", rng, depths)
        runs = [
            (drain(VCF(path)), drain(record.genotype.array() for record in VCF(path)), drain(ours(path)))
            for _ in range(3)
        ]
        figures = " | ".join(f"{seconds:.2f}" for seconds in np.min(runs, axis=0))
        print(f"| GT{':AD:DP:GQ' * depths} | {RECORDS // (1 + 3 * depths):,} | {figures} |", flush=True)


def main() -> None:
    rng = np.random.default_rng(1)
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else None) as name:
        folder = Path(name)
        write_panels(folder, rng)
        print("| reading | CPU s | peak MB |\n|---|--:|--:|")
        for file, module in (("a.geno", "eigenstrat"), ("a.tgeno", "eigenstrat"), ("a.bed", "plink")):
            write_matrix(folder / file, rng)
            given = f"'{file}', 'chosen.csv', pseudo_haploid='auto'"
            label = f"{SNPS:,} SNPs for {CHOSEN} of {PEOPLE:,} people, {file[1:]}"
            measure(
                folder, label, module, f"assert sum(len(b.n) for b in {module}_blocks({given})) == {SNPS}"
            )
            measure(
                folder, "one of them by name", module, f"read_{module}({given}, locus='rs{7 * SNPS + 93}')"
            )
            (folder / file).unlink()
        reads = [[f"{a}:0:{b}:0:0:0" for a, b in row] for row in rng.poisson(40, (PATTERN, POOLS, 2))]
        write_lines(folder / "a.sync", "", "2L\t{}\tA", ["\t".join(row) for row in reads], SITES)
        pd.DataFrame({"time": np.arange(POOLS) // 10, "rep": np.arange(POOLS) % 10}).to_csv(
            folder / "p.csv", index=False
        )
        measure(
            folder,
            f"{SITES:,} sync lines of {POOLS} pools",
            "sync",
            "for b in sync_blocks('a.sync', 'p.csv'): pass",
        )
        rows = np.arange(ROWS)
        table = {
            "locus": [f"rs{i}" for i in rows // 6],
            "time": rows % 6 * 10,
            "n": 50,
            "count": rng.integers(51, size=ROWS),
        }
        pd.DataFrame(table).to_csv(folder / "a.csv", index=False)
        measure(folder, f"a table of {ROWS:,} rows", "tidy", "as_tidy(wf.read_table('a.csv'), 'generation')")
        compare_vcf(folder, rng)


if __name__ == "__main__":
    main()
