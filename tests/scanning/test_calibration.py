"""False positives and power where the population is not one of constant size. -s prints the manual's table.

CI runs each design on a few tens of thousands of loci; `make calibrate` runs ten times as many.
"""

import numpy as np
import pandas as pd
import pytest

from pymc_wf.scanning.scores import band_of
from tests.scanning import backgrounds, studies
from tests.scanning.studies import assert_rate, scan

pytestmark = pytest.mark.calibration

BATCH = 10_000
LEVELS = 1e-2, 1e-3, 1e-4
# How each is simulated, the batches of loci that CI runs, and the account that it needs.
DESIGNS = {
    "six dates of 50": (studies.six_dates, {}, 10, "one size"),
    "500 ancient people": (studies.ancient, {}, 3, "one size"),
    "pools, 3 replicates": (studies.pooled, {"replicates": 3}, 4, "one size"),
    "500 admixed people": (studies.admixed, {}, 2, "one size"),
    "the oldest date is from a sister population": (backgrounds.sister, {}, 10, "sizes by period"),
    "a bottleneck in the first interval": (backgrounds.bottleneck, {}, 10, "sizes by period"),
    "replicates share a founder event": (backgrounds.replicated, {"founders": 10}, 5, "one size"),
    "a base sample is listed again": (backgrounds.replicated, {"base": "listed again"}, 4, "one size"),
    "the last date's pools share an error": (backgrounds.replicated, {"batch": 0.02}, 3, "one size"),
    "present-day people are miscalled": (backgrounds.miscalled, {}, 3, "one size"),
    "ancestries are not stated": (backgrounds.unstated_ancestry, {}, 4, "axes"),
    "sampling moves between two regions": (backgrounds.two_regions, {}, 3, "axes"),
    "people are buried with their siblings": (backgrounds.families, {}, 1, "axes"),
}
QUICK = pytest.param(1, marks=pytest.mark.quick_calibration)


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.parametrize("scale", [QUICK, 10])
def test_false_positives_in_every_band(name, scale):
    make, design, batches, account = DESIGNS[name]
    found = scan([make(seed, BATCH, **design) for seed in range(500, 500 + scale * batches)])
    assert_calibrated(name, found, account)


@pytest.mark.parametrize("scale", [QUICK, 15])
def test_false_positives_with_thousands_of_people(scale):
    found = scan(backgrounds.europeans(seed, 1000) for seed in range(500, 500 + 8 * scale))
    assert_calibrated("15,000 Europeans, ancestries not stated", found, "axes")


def assert_calibrated(name, found, account):
    settings = found.attrs["settings"]
    found = found.dropna(subset="p_value")
    p = found["p_value"]
    bands = [own for _, own in p.groupby(band_of(found["mean_frequency"].to_numpy()))]
    past = (p < 0.05 / len(p)).sum()
    rates = ", ".join(f"{(p < level).mean() / level:.2f}" for level in LEVELS)
    worst = [max(bands, key=lambda own: (own < level).mean()) < level for level in LEVELS]
    most = ", ".join(f"{own.mean() / level:.2f}" for own, level in zip(worst, LEVELS, strict=True))
    print(f"\n| {name} | {account} | {len(p):,} | {rates} | {most} ({worst[-1].sum()}) | {past} |", end="")
    assert settings["background"] == account and past <= 1
    for own in (p, *bands):
        for level in LEVELS:
            assert_rate(own, level, least=0)


@pytest.mark.quick_calibration
def test_unstated_ancestries_cost_little_power():
    s = 0.025 * (np.arange(15_000) % 25 == 0)
    block = studies.admixed(600, len(s), s, least=0.05)
    known, unknown = (
        scan(own, Ne=10_000).p_value[s > 0] < 1e-4 for own in (block, backgrounds.unlabelled(block))
    )
    print(f"\nPower at 1e-4 with the ancestries: {known.mean():.0%}; without: {unknown.mean():.0%}.")
    assert known.mean() > 0.2 and unknown.mean() >= 0.9 * known.mean()


@pytest.mark.quick_calibration
def test_linked_targets_are_not_learned_as_background():
    block = backgrounds.linked(1, *backgrounds.mosaics(1, 6000), s=0.12)
    targets = block.loci["true_s"] > 0
    learned = scan(block, redo_below=0)
    settings = learned.attrs["settings"]
    history = pd.DataFrame({"generation": [0], "size": [settings["Ne"]]})
    plain = scan(block, history=history, founder="shared", learn=False, check_batches=False, redo_below=0)
    found, most = ((own.p_value[targets] < 0.05 / len(own)).sum() for own in (learned, plain))
    assert settings["lasting_share"] == 1 and most >= 15 and found >= 0.95 * most
