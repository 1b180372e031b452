"""wf.fit at its default settings on each locus of the European example, on one core."""

import logging
import sys
import time

import pymc_wf as wf
from benchmarks.sampler import header
from pymc_wf.reporting.results import interval_text

OPTIONS = {"Ne": 20_000, "generation_time": 28, "time_unit": "years_bp", "start": "standing"}


def main(loci: list[str]) -> None:
    logging.disable(logging.WARNING)
    data = wf.load_example("europe")
    header("locus", "people", "dates", "CPU s", "draws a chain", "ESS", "r-hat", "s", "s, ignoring ancestry")
    for locus in loci or data["locus"].unique():
        rows, began = data[data["locus"] == locus], time.process_time()
        idata = wf.fit(rows, **OPTIONS, cores=1, random_seed=1, progressbar=False)
        seconds, s = time.process_time() - began, wf.summarize(idata).loc["s"]
        plain = wf.fit(rows[["time", "n", "count"]], **OPTIONS, random_seed=1, progressbar=False)
        both = (
            interval_text(*wf.summarize(found).loc["s", ["low", "median", "high"]])
            for found in (idata, plain)
        )
        print(
            f"| {locus} | {len(rows):,} | {rows['time'].nunique():,} | {seconds:.0f} "
            f"| {idata['posterior'].sizes['draw']} | {s['ess']:.0f} | {s['r_hat']:.3f} "
            f"| {' | '.join(both)} |",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:])
