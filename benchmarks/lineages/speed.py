"""The CPU time and memory of the whole command, with its defaults.

    python -m benchmarks.lineages.speed [FOLDER]

FOLDER is as for `forecasts`, and adds the British clades as they were known on 2022-06-01.
"""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np

import pymc_wf as wf
from benchmarks.sampler import header
from pymc_wf.lineages.likelihood import log_likelihood
from pymc_wf.lineages.series import LineageSeries
from tests.lineages.populations import evolve, long_table, sample

VIRUS = ["--generation-time", "4.2 days", "--time-unit"]


def run(name: str, file: Path, scratch: Path, *options: str) -> None:
    command = [sys.executable, "-m", "pymc_wf.cli", "lineages", str(file), *options]
    command += ["--seed", "1", "--out", str(scratch / "out"), "--overwrite"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, name
    print(f"| {name} | {usage.ru_utime + usage.ru_stime:.1f} | {usage.ru_maxrss / 1e6:.2f} |", flush=True)


def gradients() -> None:
    header("lineages", "dates", "ms for a log density and its gradient")
    for count, dates in ((3, 6), (8, 10), (7, 90), (1000, 6)):
        rng = np.random.default_rng(count)
        counts = sample(
            rng, evolve(rng, np.ones(count) / count, np.zeros(count), 10**6, range(dates)), 100 * count
        )
        series = LineageSeries.of(np.arange(dates), counts.T, late=False)
        call = partial(log_likelihood, series, np.zeros((count, dates)), np.full(dates, 1e6), 1e-4, True)
        seconds = min(timeit.repeat(call, timer=time.process_time, number=3, repeat=3)) / 3
        print(f"| {count:,} | {dates} | {1000 * seconds:.1f} |", flush=True)


def main(*folders: str) -> None:
    header("counts", "CPU s", "GB")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        file = scratch / "counts.csv"
        wf.load_example("england").to_csv(file, index=False)
        run("England: 4 variants, 91 weeks", file, scratch, *VIRUS, "week")
        for folder in folders:
            options = [*VIRUS, "year", "--select", "location=United Kingdom", "--forecast", "2022-07-01"]
            run(
                "UK: 7 clades, 90 days",
                Path(folder, "2022-06-01/seq_counts_2022-06-01.tsv"),
                scratch,
                *options,
            )
        for count in (10_000, 100_000):
            rng = np.random.default_rng(count)
            times = range(0, 21, 4)
            path = evolve(
                rng, rng.dirichlet(np.full(count, 5)), rng.normal(0, 0.1, count), 200 * count, times
            )
            long_table(times, sample(rng, path, 50 * count)).to_csv(file, index=False)
            run(f"{count:,} barcodes, 6 dates", file, scratch, "--time-unit", "generation")


if __name__ == "__main__":
    gradients()
    main(*sys.argv[1:])
