"""The rates that docs/peaks.md gives. Run with -s to see them."""

import numpy as np
import pandas as pd
import pytest

import pymc_wf as wf
from pymc_wf.scanning.follow_up.linkage import linkage_of
from pymc_wf.scanning.follow_up.peaks import signed_scores
from pymc_wf.scanning.follow_up.regions import Rereading
from pymc_wf.scanning.follow_up.signals import remainders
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


def significant_pairs(results):
    """The two causes of each study in which both are significant, the stronger first."""
    causes = results[results["cause"] & (results["p_value"] <= 0.05 / len(results))]
    return [pair for _, pair in causes.sort_values("p_value").groupby("chrom") if len(pair) == 2]


@pytest.mark.parametrize("replicates", [3, 5])
def test_few_replicates_part_most_of_the_pairs_of_targets_that_an_oracle_does(replicates):
    """The oracle is told the two causes, and so makes one test of their linkage, at 5%."""
    block, results = scanned(POOLS, 113, 150, targets=2, replicates=replicates)
    pairs = significant_pairs(results)
    found = wf.peaks(results, [block])["chrom"].value_counts()[[pair["chrom"].iloc[0] for pair in pairs]]
    samples = Rereading([block], results.attrs["settings"], []).samples_of(block)
    told = [
        remainders(signed_scores(pair), linkage_of(samples, block.take(pair.index)), [0]).cautious[1] > 1.645
        for pair in pairs
    ]
    print(f"\n{replicates} replicates, of {len(pairs)}: {np.mean(found == 2):.0%}; told {np.mean(told):.0%}")
    assert at_least(found == 2, 0.85 * np.mean(told))


def test_even_the_true_linkage_does_not_tell_two_proxies_from_two_targets():
    """An oracle knows the founders, and joins two leads from the r that leaves one peak 90% of the time."""

    def true_r(block, pair):
        founders = np.array(block.loci["founders"][pair.index[:2]].tolist())
        return np.corrcoef(founders)[0, 1] * np.sign(pair["s"].iloc[:2].prod())

    block, results = scanned(POOLS, 114, 100)
    leads = wf.peaks(results[~results["cause"]], [block])
    leads.index = pd.Index(results["locus"]).get_indexer(leads["locus"])
    proxies = [true_r(block, own) if len(own) > 1 else 1.0 for _, own in leads.groupby("chrom")]
    cut = np.quantile(proxies, 0.1)
    block, results = scanned(POOLS, 115, 100, targets=2)
    parted = [true_r(block, pair) < cut for pair in significant_pairs(results)]
    print(f"\nJoining from r = {cut:.2f} parts two targets in {np.mean(parted):.0%} of {len(parted)} studies")
    assert not at_least(parted, 0.9)
