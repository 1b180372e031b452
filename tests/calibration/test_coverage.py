"""A scan's false positives, power and coverage, on discrete populations with a neutral spectrum.

With -s the tests print the tables of docs/validation.md.
"""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.scanning.studies import (
    admixed,
    ancient,
    assert_rate,
    estimate_ne,
    pooled,
    scan,
    sequenced,
    six_dates,
    treated,
)

pytestmark = pytest.mark.calibration

BATCH = 10_000
LEVELS = 1e-2, 1e-3, 1e-4
BANDS = [0, 0.01, 0.05, 0.1, 0.25, 0.5]
# How each is simulated, its size, the loci for its false positives, and an s that it can often detect.
DESIGNS = {
    "500 ancient people": (ancient, {}, 10_000, 400_000, 0.015),
    "500 at low coverage": (sequenced, {}, 10_000, 300_000, 0.015),
    "six dates of 50": (six_dates, {}, 2000, 1_000_000, 0.02),
    "pools, 1 replicate": (pooled, {"replicates": 1}, 250, 1_000_000, 0.1),
    "pools, 3 replicates": (pooled, {"replicates": 3}, 250, 500_000, 0.06),
    "pools, 10 replicates": (pooled, {}, 250, 300_000, 0.04),
    "pools, 5 unrelated": (pooled, {"replicates": 5, "apart": None}, 250, 200_000, 0.06),
    "500 admixed people": (admixed, {}, 10_000, 600_000, 0.015),
}


def row(name, *cells):
    print(f"\n| {name} | " + " | ".join(cells) + " |", end="")


def ratios(p):
    return ", ".join(f"{(p < level).mean() / level:.2f}" for level in LEVELS)


def check_false_positives(name, blocks, **options):
    """In each band of the mean frequency, and of the true starting one."""
    p = (found := scan(blocks, **options).dropna(subset="p_value"))["p_value"]
    start = pd.concat([block.loci["start"] for block in blocks], ignore_index=True)[found.index]
    by_mean, by_start = (pd.cut(np.minimum(x, 1 - x), BANDS) for x in (found["mean_frequency"], start))
    common = p[by_mean.cat.codes >= 3]
    bands = [own for key in (by_mean, by_start) for _, own in p.groupby(key, observed=True)]
    worst = [
        max((own < level).mean() / level for own in bands if len(own) * level >= 20 or len(own) > len(p) / 4)
        for level in LEVELS[:2]
    ]
    row(name, f"{len(p):,}", ratios(p), ratios(common), ", ".join(f"{ratio:.2f}" for ratio in worst))
    for level in LEVELS:
        assert_rate(common, level)
        for own in (p, *bands):
            assert_rate(own, level, least=0)


@pytest.mark.parametrize("name", DESIGNS)
def test_false_positives_with_the_size_estimated(name):
    make, design, _, loci, _ = DESIGNS[name]
    blocks = [make(seed, BATCH, **design) for seed in range(1000, 1000 + loci // BATCH)]
    check_false_positives(name, blocks)


@pytest.mark.parametrize("s", [0.0, 0.05])
def test_false_differences_between_treatments(s):
    blocks = [treated(seed, BATCH, s, s, least=0) for seed in range(1000, 1020)]
    check_false_positives(f"2 × 2 pools, both with s = {s}", blocks, Ne=250, by="treatment", learn=not s)


@pytest.mark.parametrize("name", DESIGNS)
def test_power_and_coverage(name):
    """Alleles that start at 10% to 90% are scanned among four times as many neutral loci."""
    make, design, size, _, s = DESIGNS[name]
    loci = 6000
    selected, neutral = make(2000, loci, s, least=0.1, **design), make(2001, 4 * loci, **design)
    found = scan([selected, neutral], Ne=size, redo_below=0)
    found, others = found[:loci], found[loci:].query("0.1 < mean_frequency < 0.9")
    coverage = [
        ((own.s_low < truth) & (truth < own.s_high)).mean() for own, truth in ((others, 0), (found, s))
    ]
    power = ", ".join(f"{(found.p_value < level).mean():.0%}" for level in LEVELS)
    row(name, f"{s}", f"{found.s.median():.4f}", power, *(f"{share:.1%}" for share in coverage))
    assert coverage == pytest.approx([0.95, 0.95], abs=0.01 + 2 * np.sqrt(0.95 * 0.05 / loci))
    assert (found.p_value < 0.01).mean() > 0.3
    assert found.s.median() == pytest.approx(s, rel=0.05)


@pytest.mark.parametrize(
    ("name", "loci", "runs"),
    [
        ("six dates of 50", 10_000, 60),
        ("pools, 3 replicates", 10_000, 20),
        ("pools, 5 unrelated", 3000, 20),
        ("500 ancient people", 10_000, 20),
        ("500 at low coverage", 10_000, 10),
        ("500 admixed people", 20_000, 10),
    ],
)
def test_the_size_with_one_locus_in_a_hundred_selected(name, loci, runs):
    make, design, size, _, s = DESIGNS[name]
    strengths = 3 * s * (np.arange(loci) % 100 == 0)
    found = [
        estimate_ne(make(seed, loci, strengths, least=0.05, **design)) for seed in range(3000, 3000 + runs)
    ]
    ratio, covered = (
        np.array([own.Ne for own in found]) / size,
        sum(own.low < size < own.high for own in found),
    )
    row(name, f"{loci:,}", f"{ratio.mean():.3f}", f"{ratio.std(ddof=1):.3f}", f"{covered} of {runs}")
    assert abs(ratio.mean() - 1) < 0.02 + 3 * ratio.std() / np.sqrt(runs)
    assert covered >= stats.binom.ppf(0.005, runs, 0.95)
