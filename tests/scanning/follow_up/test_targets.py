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


def scanned(kind, seed, regions, **design):
    simulate, options = kind
    block = simulate(seed, regions, **design)
    results = wf.scan([block], **options, **QUICKLY).assign(cause=block.loci["cause"].to_numpy())
    return block, results


def at_least(outcomes, rate):
    """Within two standard errors."""
    return np.mean(outcomes) >= rate - 2 * np.sqrt(rate * (1 - rate) / len(outcomes))


@pytest.mark.parametrize(
    ("kind", "regions", "design", "median"),
    [
        (PEOPLE, 340, {}, 5),
        (PEOPLE, 100, {"loci": 30, "s": 0.05}, 5),
        (PEOPLE, 100, {"loci": 1000, "s": 0.05}, 20),
        (PEOPLE, 60, {"loci": 3000, "s": 0.05}, 60),
        (PEOPLE, 100, {"sampled": 2000, "s": 0.07}, 5),
        (PEOPLE, 100, {"diploid": True, "typed": 0.95, "sampled": 300}, 5),
        (POOLS, 100, {}, 5),
        (POOLS, 60, {"loci": 2000}, 20),
        (POOLS, 100, {"replicates": 3, "loci": 2000, "depth": 50}, 20),
    ],
)
def test_one_target(kind, regions, design, median):
    block, results = scanned(kind, 111, regions, **design)
    peaks = wf.peaks(results, [block])
    causes = set(results["locus"][results["cause"]])
    sets = peaks["candidates"].str.split()
    single = peaks["chrom"].value_counts() == 1
    held = sets.map(lambda names: not causes.isdisjoint(names)).groupby(peaks["chrom"]).any()
    size = sets.str.len().median()
    print(f"\n{design}: {len(single)} found, one peak {single.mean():.1%}, held {held.mean():.1%}, of {size}")
    assert at_least(single, 0.9)
    assert at_least(held, 0.92)
    assert size <= median

    untyped = wf.peaks(results[~results["cause"]], [block])
    place = untyped["chrom"].map(results[results["cause"]].set_index("chrom")["pos"])
    within = place.between(untyped["cause_start"], untyped["cause_end"]).groupby(untyped["chrom"]).any()
    counts = untyped["chrom"].value_counts()
    width = (untyped["cause_end"] - untyped["cause_start"]).median() / 1000
    print(f"untyped: one peak {np.mean(counts == 1):.1%}, within {within.mean():.1%}, of {width:.0f} kb")
    assert at_least(within, 0.92)
    assert untyped["note"].str.contains("not typed").all()
    if not design and kind is PEOPLE:
        assert at_least(counts == 1, 0.9)


@pytest.mark.parametrize(
    ("kind", "design"),
    [(PEOPLE, {"s": 0.06, "loci": 100}), (POOLS, {"replicates": 10}), (POOLS, {"replicates": 20})],
)
def test_two_unlinked_targets(kind, design):
    block, results = scanned(kind, 112, 50, targets=2, **design)
    peaks = wf.peaks(results, [block])
    causes = results[results["cause"]]
    both = (causes["p_value"] <= 0.05 / len(results)).groupby(causes["chrom"]).sum() == 2
    found = peaks["chrom"].value_counts()[both.index[both]]
    print(f"\n{design}: of {len(found)} with both significant, 1, 2, ... peaks in {np.bincount(found)[1:]}")
    assert at_least(found == 2, 0.9)
    sets = peaks["candidates"][peaks["chrom"].map(found) == 2].str.split()
    held = sets.map(lambda names: not set(causes["locus"]).isdisjoint(names))
    print(f"held {held.mean():.1%}, of {sets.str.len().median()}")
    assert at_least(held, 0.92)
    assert sets.str.len().median() <= 5
