"""pymc-wf scan from the shell, in CPU time a locus, with reading, estimating Nₑ and writing included.

The loci are simulated in a discrete population from a neutral spectrum, and one in a thousand is strongly
selected; after 100,000 they repeat. People take the dates of real Britons, or the dates and ancestries of
real Europeans, where ../shared has them. Run it from the project's root:
``python -m benchmarks.scan [--loci N] [--cores N] [--slope] [DESIGN ...]``.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd

from pymc_wf.readers.blocks import Block, joined
from tests.scanning import backgrounds
from tests.scanning.studies import admixed, ancient, pooled, sequenced, six_dates, write_sync, write_vcf

SHARED = Path("../shared/data")
BATCH, DISTINCT_BATCHES = 10_000, 10
SEASONS = 6  # over the series, with --slope
LOCI = {
    "ancient500": 300_000, "ancient5000": 60_000, "low500": 300_000, "admixed500": 50_000,
    "unstated500": 100_000, "europeans15000": 60_000, "pools": 400_000, "six": 1_000_000,
}  # fmt: skip


def britons(people: int) -> np.ndarray | None:
    """Generations since the oldest."""
    if not (path := SHARED / "formats/diplolocus_uk_samples.info").exists():
        return None
    years = np.resize(pd.read_csv(path, sep="\t")["MeanYBP"].to_numpy(), people)
    return (years.max() - years) / 28


def europeans(people: int) -> tuple[np.ndarray, np.ndarray] | None:
    """Whole generations, and ancestry proportions."""
    if not (path := SHARED / "europe_ancestry.csv").exists():
        return None
    table = pd.read_csv(path).sample(people, random_state=0)
    shares = table.filter(like="ancestry_").to_numpy()
    return (table["time"].max() - table["time"]).to_numpy(int) // 28, shares / shares.sum(axis=1)[:, None]


def batch(design: str, seed: int) -> Block:
    s, kind = np.arange(BATCH) % 1000 == 0, design.rstrip("0123456789")
    if kind in ("pools", "six"):
        return (
            pooled(seed, BATCH, 0.2 * s) if kind == "pools" else six_dates(seed, BATCH, 0.05 * s, least=0.02)
        )
    people = int(design.removeprefix(kind))
    if kind == "europeans":  # in pieces, for want of memory
        pieces = enumerate(np.split(0.05 * s, 10))
        return joined([backgrounds.europeans([seed, k], len(own), own, people=people) for k, own in pieces])
    if kind in ("admixed", "unstated"):
        block = admixed(seed, BATCH, 0.05 * s, people=people, design=europeans(people))
        return block if kind == "admixed" else replace(block, samples=block.samples[["time"]])
    exact, make = britons(people), ancient if kind == "ancient" else sequenced
    block = make(
        seed, BATCH, 0.05 * s, people=people, generations=None if exact is None else exact.astype(int)
    )
    if exact is not None:  # the simulation rounds them down
        block.samples["time"] = exact
    return block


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
    blocks = islice(cycle(batch(design, seed) for seed in range(DISTINCT_BATCHES)), loci // BATCH)
    if design.startswith(("ancient", "admixed", "unstated", "europeans")):
        write_eigenstrat(blocks, loci, path := folder / "in.geno")
        extra = ["--pseudo-haploid"]
    else:
        add, path = (write_vcf, folder / "in.vcf") if "low" in design else (write_sync, folder / "in.sync")
        for i, block in enumerate(blocks):
            add(block, path, i * BATCH)
        extra = ["--pool-size", "inf"] * (design == "six")
    return [str(path), "--samples", str(path.with_suffix(".csv")), "--time-unit", "generation", *extra]


def write_seasons(folder: Path) -> list[str]:
    times = pd.read_csv(folder / "in.csv")["time"]
    changes = np.linspace(times.min(), times.max(), SEASONS, endpoint=False)
    pd.DataFrame({"time": changes, "summer": np.arange(SEASONS) % 2}).to_csv(
        folder / "seasons.csv", index=False
    )
    return ["--environment", str(folder / "seasons.csv")]


def measure(design: str, loci: int, cores: int, slope: bool, folder: Path) -> None:
    with ProcessPoolExecutor(1) as writer:  # or this process's memory would be counted as the command's
        arguments = writer.submit(write, design, loci, folder).result()
    if slope:
        arguments += write_seasons(folder)
    command = [sys.executable, "-m", "pymc_wf.cli", "scan", *arguments, "--no-progress"]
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", default=list(LOCI))
    parser.add_argument("--loci", type=int)
    parser.add_argument("--cores", type=int, default=1)
    parser.add_argument("--slope", action="store_true", help="test the slope in an environment of seasons")
    parser.add_argument("--keep", type=Path, help="a folder for the files")
    given = parser.parse_args()
    print(
        "| design | loci | that vary | CPU a locus | wall time | memory | Nₑ found |\n|---" + 6 * "|--:" + "|"
    )
    for design in given.designs:
        with tempfile.TemporaryDirectory() as temporary:
            (folder := (given.keep or Path(temporary)) / design).mkdir(parents=True, exist_ok=True)
            measure(design, given.loci or LOCI[design], given.cores, given.slope, folder)


if __name__ == "__main__":
    main()
