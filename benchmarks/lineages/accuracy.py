"""Two lineages against the exact `fit`, and FitSeq2's example against its truth.

    python -m benchmarks.lineages.accuracy [FOLDER]

FOLDER has fitseq2_truth.csv and fitseq2_reads_{20,50,100}.csv, from the example of FangfeiLi05/FitSeq2.
"""

import logging
import sys
import time
from pathlib import Path

import numpy as np

import pymc_wf as wf
from benchmarks.sampler import header
from tests.analysis.lineages.test_bounds import TWO_LINEAGES, against_fit


def two_lineages() -> None:
    header("Ne", "n", "first frequency", "s", "mean's error, in sds", "ratio of sds")
    for case in TWO_LINEAGES:
        shift, ratio = against_fit(*case)
        print("| {:g} | {:g} | {:g} | {:g} ".format(*case) + f"| {shift:+.2f} | {ratio:.2f} |", flush=True)


def fitseq(folder: Path) -> None:
    truth = np.loadtxt(folder / "fitseq2_truth.csv", delimiter=",")[:, 0]
    header("reads a barcode", "error of s", "coverage", "CPU ms a barcode")
    for depth in (20, 50, 100):
        began = time.process_time()
        file = folder / f"fitseq2_reads_{depth}.csv"
        result = wf.fit_lineages(file, times=range(0, 21, 4), time_unit="generation", random_seed=1)
        seconds = time.process_time() - began
        s = result["posterior"]["s"]
        true = (
            truth[s["lineage"].values.astype(int) - 1]
            - truth[int(result["posterior"].attrs["reference"]) - 1]
        )
        low, median, high = np.quantile(s[0], [0.025, 0.5, 0.975], axis=0, method="hazen")
        error = np.sqrt(np.mean((median - true) ** 2))
        held = np.mean((low <= true) & (true <= high))
        print(f"| {depth} | {error:.4f} | {held:.1%} | {1000 * seconds / len(true):.1f} |", flush=True)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    two_lineages()
    for name in sys.argv[1:]:
        fitseq(Path(name))
