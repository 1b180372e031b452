"""The rates that docs/peaks.md gives. Run with -s to see them."""

import numpy as np
import pytest

import pymc_wf as wf
from tests.scanning.follow_up import haplotypes

pytestmark = pytest.mark.calibration

QUICKLY = {
    "time_unit": "generation",
    "learn": False,
    "calibrate": False,
    "redo_below": 0,
    "progressbar": False,
}
PEOPLE = haplotypes.people, {"Ne": 5000}
POOLS = haplotypes.pools, {"Ne": 300, "founder": "shared"}


def followed(kind, seed, regions, typed_cause=True, **design):
    simulate, options = kind
    block = simulate(seed, regions, **design)
    if not typed_cause:
        block = block.take(~block.loci["cause"].to_numpy())
    results = wf.scan([block], **options, **QUICKLY).assign(cause=block.loci["cause"].to_numpy())
    return results, wf.peaks(results, [block])


def at_least(outcomes, rate):
    """Within two standard errors."""
    return np.mean(outcomes) >= rate - 2 * np.sqrt(rate * (1 - rate) / len(outcomes))


@pytest.mark.parametrize(
    ("kind", "regions", "design", "median"),
    [
        (PEOPLE, 340, {}, 5),
        (PEOPLE, 100, {"loci": 30, "s": 0.05}, 5),
        (PEOPLE, 100, {"loci": 1000, "s": 0.05}, 20),
        (PEOPLE, 100, {"sampled": 2000, "s": 0.07}, 5),
        (PEOPLE, 100, {"diploid": True, "typed": 0.95, "sampled": 300}, 5),
        (POOLS, 100, {}, 5),
        (POOLS, 100, {"replicates": 3, "loci": 2000, "depth": 50}, 20),
    ],
)
def test_one_target(kind, regions, design, median):
    results, peaks = followed(kind, 101, regions, **design)
    causes = set(results["locus"][results["cause"]])
    sets = peaks["candidates"].str.split()
    single = peaks["chrom"].value_counts() == 1
    held = sets.map(lambda names: not causes.isdisjoint(names)).groupby(peaks["chrom"]).any()
    size = sets.str.len().median()
    print(f"\n{design}: {len(single)} found, one peak {single.mean():.1%}, held {held.mean():.1%}, of {size}")
    assert at_least(single, 0.9)
    assert at_least(held, 0.92)
    assert size <= median


@pytest.mark.parametrize(
    ("kind", "design", "rate"),
    [
        (PEOPLE, {"s": 0.06, "loci": 100}, 0.9),
        (POOLS, {"replicates": 10}, 0.6),
        (POOLS, {"replicates": 20}, 0.9),
    ],
)
def test_two_unlinked_targets(kind, design, rate):
    results, peaks = followed(kind, 102, 50, targets=2, **design)
    causes = results[results["cause"]]
    both = (causes["p_value"] <= 0.05 / len(results)).groupby(causes["chrom"]).sum() == 2
    found = peaks["chrom"].value_counts()[both.index[both]]
    print(f"\n{design}: of {len(found)} with both significant, 1, 2, ... peaks in {np.bincount(found)[1:]}")
    assert at_least(found == 2, rate)


def test_a_cause_that_was_not_typed():
    _, peaks = followed(PEOPLE, 103, 100, typed_cause=False, s=0.06)
    single = peaks["chrom"].value_counts() == 1
    size = peaks["candidates"].str.split().str.len().median()
    noted = peaks["note"].str.contains("not typed").mean()
    print(f"\nuntyped: {len(single)} found, one peak {single.mean():.1%}, sets of {size}, noted {noted:.1%}")
    assert at_least(single, 0.9)
