"""How often the default 95% intervals hold s, in discrete populations whose size the fit is not told.

    python -m benchmarks.lineages.coverage [DESIGN ...]

Each study draws its own Ne and depth, log-uniformly within the design's ranges.
"""

import logging
import sys
import time
from typing import NamedTuple

import numpy as np

import pymc_wf as wf
from benchmarks.sampler import header
from tests.lineages.populations import evolve, long_table, sample


class Study(NamedTuple):
    lineages: int
    repeats: int
    times: range
    size: tuple[float, float]  # for each lineage, like the next
    depth: tuple[float, float]
    spread: float = 0.05
    bottleneck: bool = False  # whether the reads come from half as many molecules
    skewed: bool = False  # whether the starts are log-normal, and 95% of s are 0


DESIGNS = {
    "3": Study(3, 150, range(0, 41, 5), (200, 20_000), (30, 1000)),
    "3, deep": Study(3, 100, range(0, 41, 8), (200, 200_000), (1000, 1e6)),
    "8": Study(8, 60, range(0, 41, 5), (100, 10_000), (30, 1000)),
    "8, overdispersed": Study(8, 40, range(0, 41, 5), (100, 10_000), (30, 1000), bottleneck=True),
    "100": Study(100, 12, range(0, 25, 4), (50, 2000), (20, 200), 0.1),
    "10,000": Study(10_000, 2, range(0, 21, 4), (50, 500), (20, 200), 0.1),
    "10,000, skewed": Study(10_000, 2, range(0, 41, 8), (200, 2000), (20, 200), 0.1, True, True),
}


def one_study(study: Study, rng: np.random.Generator, **options: object) -> tuple[np.ndarray, ...]:
    """For each lineage but the reference: its s, its error, and whether the interval held s."""
    count = study.lineages
    size, depth = (int(count * np.exp(rng.uniform(*np.log(ends)))) for ends in (study.size, study.depth))
    s = rng.normal(0, study.spread, count)
    start = rng.dirichlet(np.full(count, 3))
    if study.skewed:
        s = np.abs(s) * (rng.random(count) < 0.05)
        start = rng.lognormal(0, 1, count)
    path = evolve(rng, start / start.sum(), s, size, study.times)
    counts = sample(rng, path, depth, depth // 2 if study.bottleneck else None)
    table = long_table(study.times, counts)
    posterior = wf.fit_lineages(table, time_unit="generation", random_seed=1, **options)["posterior"]
    kept = [int(name[1:]) for name in posterior["lineage"].values]
    reference = int(posterior.attrs["reference"][1:])
    truth = s[kept] - s[reference]
    low, median, high = np.quantile(posterior["s"][0], [0.025, 0.5, 0.975], axis=0, method="hazen")
    others = np.not_equal(kept, reference)
    return s[kept][others], (median - truth)[others], ((low <= truth) & (truth <= high))[others]


def main(names: list[str]) -> None:
    logging.disable(logging.WARNING)
    header("lineages", "studies", "coverage", "its error", "of the fittest 2%", "error of s", "CPU s a study")
    for name in names or DESIGNS:
        study = DESIGNS[name]
        rng = np.random.default_rng(study.lineages)
        began = time.process_time()
        found = [one_study(study, rng, draws=400) for _ in range(study.repeats)]
        s, errors, held = map(np.concatenate, zip(*found, strict=True))
        error = np.std([own.mean() for *_, own in found], ddof=1) / np.sqrt(study.repeats)
        fittest = f"{held[s > np.quantile(s, 0.98)].mean():.1%}" if len(s) > 5000 else ""
        print(
            f"| {name} | {study.repeats} | {held.mean():.1%} | {error:.1%} | {fittest} "
            f"| {np.sqrt(np.mean(errors**2)):.3f} | {(time.process_time() - began) / study.repeats:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:])
