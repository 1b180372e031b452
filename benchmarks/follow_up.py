"""What peaks and a hundred traits cost, beside the scan: python -m benchmarks.follow_up [--cores N]

The scan and the traits are commands, each in a process of its own. The scan's includes its peaks, which are
then timed alone. `sweeps` has linked loci, and a sweep in every fifth stretch.
"""

import argparse
import logging
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

import numpy as np
import pandas as pd

import pymc_wf as wf
from benchmarks.scan import BATCH, write, write_eigenstrat
from pymc_wf.cli.parser import make_parser
from pymc_wf.cli.reading import read_data
from pymc_wf.readers.blocks import joined
from tests.scanning.follow_up import haplotypes

LOCI = {"ancient500": 100_000, "sweeps": 100_000, "pools": 100_000, "six": 500_000, "low500": 40_000}
STRETCH = 1000  # linked loci
TRAITS = 100
LOCI_A_TRAIT = 5000


def write_study(design: str, loci: int, folder: Path) -> list[str]:
    if design != "sweeps":
        return write(design, loci, folder)
    # One seed gives both kinds of stretch the same dates.
    swept, neutral = (haplotypes.people(0, BATCH // STRETCH, loci=STRETCH, s=s) for s in (0.06, 0.0))
    stretches = np.arange(BATCH).reshape(-1, STRETCH)
    block = joined([(neutral if k % 5 else swept).take(rows) for k, rows in enumerate(stretches)])
    block.samples = block.samples[["time"]]
    write_eigenstrat(repeat(block, loci // BATCH), loci, path := folder / "in.geno")
    # The stretches come again and again, which would be learned as ancestry, and slow the scan.
    options = ["--time-unit", "generation", "--pseudo-haploid", "--ne", "5000", "--no-learn"]
    return [str(path), "--samples", str(path.with_suffix(".csv")), *options]


def command(*arguments: str) -> str:
    """CPU and wall seconds, and the largest process's memory."""
    began = time.perf_counter()
    words = [sys.executable, "-m", "pymc_wf.cli", *arguments, "--no-progress"]
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0, words
    wall = time.perf_counter() - began
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {wall:.0f} s wall, {usage.ru_maxrss / 1e6:.2f} GB"


def follow(arguments: list[str], folder: Path) -> str:
    """Times the peaks, and writes effects at the scan's loci."""
    logging.disable(logging.WARNING)
    data, _ = read_data(make_parser().parse_args(["scan", *arguments, "--out", "unused.csv"]))
    results = pd.read_csv(folder / "scan.csv")
    settings = folder / "scan.settings.json"
    tracemalloc.start()  # this call also loads the kernels, as a scan already has
    wf.peaks(results, data, settings=settings)
    memory = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    began = time.process_time()
    peaks = wf.peaks(results, data, settings=settings)
    seconds = time.process_time() - began

    rng = np.random.default_rng(0)
    rows = np.concatenate([rng.choice(len(results), LOCI_A_TRAIT, replace=False) for _ in range(TRAITS)])
    effects = results.loc[rows, ["locus", "allele", "other_allele"]].rename(
        columns={"allele": "effect_allele"}
    )
    effects = effects.assign(
        trait=np.repeat(range(TRAITS), LOCI_A_TRAIT), beta=rng.standard_normal(len(rows))
    )
    effects.to_csv(folder / "effects.tsv", sep="\t", index=False)
    return f"{len(peaks)} in {seconds:.2f} s, {memory / 1e9:.2f} GB"


def measure(design: str, loci: int, cores: int, folder: Path) -> None:
    with ProcessPoolExecutor(1) as helper:  # or this process's memory would be counted as the commands'
        arguments = [*helper.submit(write_study, design, loci, folder).result(), "--cores", str(cores)]
        scan = command("scan", *arguments, "--out", str(folder / "scan.csv"))
        peaks = helper.submit(follow, arguments, folder).result()
    traits = ""
    if arguments[0].endswith(".geno"):  # a sync file's alleles are A and T, whose strand is ambiguous
        files = ["--effects", str(folder / "effects.tsv"), "--out", str(folder / "traits.csv")]
        traits = command("polygenic", *arguments, *files)
    print(f"| {design} | {loci:,} | {cores} | {scan} | {peaks} | {traits} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", default=list(LOCI))
    parser.add_argument("--loci", type=int)
    parser.add_argument("--cores", type=int, default=1)
    given = parser.parse_args()
    print("| design | loci | cores | scan | its peaks | 100 traits |\n|---" + 5 * "|--:" + "|")
    for design in given.designs:
        with tempfile.TemporaryDirectory() as folder:
            measure(design, given.loci or LOCI.get(design, 50_000), given.cores, Path(folder))


if __name__ == "__main__":
    main()
