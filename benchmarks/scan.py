"""pymc-wf scan from the shell, in CPU time a locus, with reading, estimating Nₑ and writing included.

The loci are simulated in a discrete population from a neutral spectrum, and one in a thousand is strongly
selected. Ancient people take the dates of real Britons where ../shared has them. Run it from the project's
root: ``python -m benchmarks.scan [--loci N] [--cores N] [DESIGN ...]``.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from pymc_wf.readers.blocks import Block
from tests.scanning.studies import ancient, pooled, six_dates, write_sync

BRITONS = Path("../shared/data/formats/diplolocus_uk_samples.info")
BATCH = 10_000


def generations_of(people: int) -> np.ndarray | None:
    """Since the oldest person. The simulation rounds them down."""
    if not BRITONS.exists():
        return None
    years = np.resize(pd.read_csv(BRITONS, sep="\t")["MeanYBP"].to_numpy(), people)
    return (years.max() - years) / 28


def batches(design: str, loci: int) -> Iterator[Block]:
    for seed in range(loci // BATCH):
        s = (np.arange(BATCH) % 1000 == 0) * (0.2 if design == "pools" else 0.05)
        if design.startswith("ancient"):
            people = int(design.removeprefix("ancient"))
            exact = generations_of(people)
            block = ancient(
                seed, BATCH, s, people=people, generations=None if exact is None else exact.astype(int)
            )
            block.samples["time"] = block.samples["time"] if exact is None else exact
            yield block
        else:
            yield (pooled if design == "pools" else six_dates)(seed, BATCH, s, least=0.02 * (design == "six"))


def write_eigenstrat(blocks: Iterator[Block], loci: int, path: Path) -> None:
    """Pseudo-haploid calls in the packed layout."""
    with path.open("wb") as file:
        for i, block in enumerate(blocks):
            people = len(block.samples)
            if not i:
                file.write(f"GENO {people} {loci}".encode().ljust(people // 4, b"\0"))
            codes = np.where(block.n > 0, 2 - 2 * block.count, 3).astype(np.uint8).reshape(BATCH, -1, 4)
            file.write((codes @ np.array([64, 16, 4, 1], np.uint8)).tobytes())
    snps = (f"rs{i} {1 + 22 * i // loci} 0.0 {2000 * (i % (loci // 22 + 1)) + 1} A G\n" for i in range(loci))
    path.with_suffix(".snp").write_text("".join(snps))
    path.with_suffix(".ind").write_text("".join(f"I{i} U Britain\n" for i in range(people)))
    block.samples.assign(id=[f"I{i}" for i in range(people)]).to_csv(path.with_suffix(".csv"), index=False)


def write(design: str, loci: int, folder: Path) -> list[str]:
    """The arguments that scan the files written."""
    if design.startswith("ancient"):
        write_eigenstrat(batches(design, loci), loci, path := folder / "in.geno")
        extra = ["--pseudo-haploid"]
    else:
        for i, block in enumerate(batches(design, loci)):
            write_sync(block, path := folder / "in.sync", i * BATCH)
        extra = ["--pool-size", "inf"] * (design == "six")
    return [str(path), "--samples", str(path.with_suffix(".csv")), "--time-unit", "generation", *extra]


def measure(design: str, loci: int, cores: int, folder: Path) -> None:
    command = [sys.executable, "-m", "pymc_wf.cli", "scan", *write(design, loci, folder), "--no-progress"]
    began, out = time.perf_counter(), ["--out", str(folder / "out.csv"), "--overwrite", "--cores", str(cores)]
    process = subprocess.Popen(command + out, stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    seconds, settings = (
        usage.ru_utime + usage.ru_stime,
        json.loads((folder / "out.settings.json").read_text()),
    )
    tested = 1 - settings["loci"].get("monomorphic", 0) / loci
    print(
        f"| {design} | {loci:,} | {tested:.0%} | {1e3 * seconds / loci:.3f} ms "
        f"| {time.perf_counter() - began:.0f} s | {usage.ru_maxrss / 1e6:.2f} GB | {settings['Ne']:,.0f} |",
        flush=True,
    )


def main() -> None:
    sizes = {"ancient500": 300_000, "ancient5000": 40_000, "pools": 200_000, "six": 600_000}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", default=list(sizes))
    parser.add_argument("--loci", type=int)
    parser.add_argument("--cores", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder for the files")
    given = parser.parse_args()
    print(
        "| design | loci | that vary | CPU a locus | wall time | memory | Nₑ found |\n|---" + 6 * "|--:" + "|"
    )
    for design in given.designs:
        with tempfile.TemporaryDirectory() as temporary:
            (folder := (given.keep or Path(temporary)) / design).mkdir(parents=True, exist_ok=True)
            measure(design, given.loci or sizes[design], given.cores, folder)


if __name__ == "__main__":
    main()
