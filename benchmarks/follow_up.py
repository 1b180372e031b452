"""The time that peaks and a hundred traits take, beside that of the scan: python -m benchmarks.follow_up"""

import argparse
import logging
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

import pymc_wf as wf
from benchmarks.scan import write

Result = TypeVar("Result")

LOCI = {"ancient500": 50_000, "six": 200_000}
TRAITS = 100
LOCI_A_TRAIT = 5000
OPTIONS = {"time_unit": "generation", "progressbar": False}


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    began = time.process_time()
    return work(), time.process_time() - began


def measure(design: str, loci: int, folder: Path) -> None:
    path, _, samples, *_ = write(design, loci, folder)
    if path.endswith(".geno"):
        data = wf.eigenstrat_blocks(path, samples, pseudo_haploid=True)
        options = OPTIONS
    else:
        data = wf.sync_blocks(path, samples)
        options = OPTIONS | ({"pool_size": np.inf} if design == "six" else {})
    results, scan = timed(lambda: wf.scan(data, **options))
    peaks, following = timed(lambda: wf.peaks(results, data))

    rng = np.random.default_rng(0)
    rows = np.concatenate([rng.choice(loci, LOCI_A_TRAIT, replace=False) for _ in range(TRAITS)])
    effects = pd.DataFrame(
        {
            "trait": np.repeat(range(TRAITS), LOCI_A_TRAIT),
            "rsid": results["locus"].to_numpy()[rows],
            "effect_allele": results["allele"].to_numpy()[rows],
            "other_allele": results["other_allele"].to_numpy()[rows],
            "beta": rng.standard_normal(len(rows)),
        }
    )
    traits = np.nan
    if path.endswith(".geno"):  # the alleles of the sync files are A and T, whose strand is ambiguous
        effects.to_csv(folder / "effects.tsv", sep="\t", index=False)
        _, traits = timed(lambda: wf.polygenic(data, folder / "effects.tsv", **options))
    print(
        f"| {design} | {loci:,} | {scan:.1f} s | {len(peaks)} | {following:.2f} s | {traits:.1f} s |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", default=list(LOCI))
    parser.add_argument("--loci", type=int)
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    print("| design | loci | scan | peaks found | peaks | 100 traits |\n|---" + 5 * "|--:" + "|")
    for design in given.designs:
        with tempfile.TemporaryDirectory() as folder:
            measure(design, given.loci or LOCI.get(design, 50_000), Path(folder))


if __name__ == "__main__":
    main()
