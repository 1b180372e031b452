"""wf.estimate_ne on discrete populations."""

import numpy as np
import pytest
from scipy import stats

from pymc_wf.readers.blocks import joined
from tests.scanning.studies import ancient, estimate_ne, pooled, scan, six_dates


def assert_near(estimate, size):
    """Within about three of its own standard errors."""
    assert np.all(np.abs(np.log(estimate.Ne / size)) < 0.75 * np.log(estimate.high / estimate.low))


def test_pools_with_one_locus_in_a_hundred_selected():
    s = np.where(np.arange(3000) % 100, 0, 0.3)
    estimate = estimate_ne(pooled(1, 3000, s, replicates=3, least=0.05))
    assert_near(estimate, 250)
    assert estimate.high / estimate.low < 1.1 and f"{estimate.Ne:.0f}" in str(estimate)


def test_individually_dated_people_filtered_by_frequency():
    block = ancient(2, 6000, size=3000, people=300, least=0.02)
    block = block.take(abs(block.count.sum(axis=1) / block.n.sum(axis=1) - 0.5) < 0.4)
    assert_near(estimate_ne(block), 3000)


def test_periods_give_a_history_that_a_scan_takes(caplog):
    block = pooled(3, 2000, replicates=2, size=lambda generation: 200 if generation < 30 else 800, least=0.05)
    estimate = estimate_ne(block, periods=[30])
    assert_near(estimate, np.array([200, 800]))
    assert estimate.history["generation"].tolist() == [0, 30]
    settings = scan(block, history=estimate.history, calibrate=False).attrs["settings"]
    assert settings["Ne_estimate"]["Ne"] == pytest.approx(320, rel=0.1) and "contradict" not in caplog.text


def test_each_replicate_and_each_chromosome():
    small, large = (
        pooled(seed, 1500, replicates=1, size=size, least=0.05) for seed, size in ((4, 150), (5, 600))
    )
    small.loci["chrom"], large.loci["chrom"] = "2L", "3R"
    estimate = estimate_ne(joined([small, large]), per="chromosome")
    assert list(estimate.Ne.index) == ["2L", "3R"] and estimate.history is None
    assert_near(estimate, np.array([150, 600]))
    both = pooled(6, 1500, replicates=2, size=lambda _: np.array([150, 600]), founders=600, least=0.05)
    assert_near(estimate_ne(both, per="replicate"), np.array([150, 600]))


def test_linkage_widens_the_interval():
    block = six_dates(7, 400, least=0.1)
    copied = block.tidy().merge(
        block.loci[["locus"]].loc[block.loci.index.repeat(9)].reset_index(names="copy")
    )
    copied = copied.assign(
        locus=copied["locus"] + "." + copied.groupby(["locus", "time"]).cumcount().astype(str)
    )
    once, nine_times = estimate_ne(block), estimate_ne(copied[["locus", "time", "n", "count"]])
    assert nine_times.loci == 9 * once.loci
    assert nine_times.high / nine_times.low == pytest.approx(once.high / once.low, rel=0.05)


def test_too_little_drift_gives_a_bound_that_the_scan_uses():
    block = six_dates(8, 1500, size=10**8, least=0.1)
    estimate = estimate_ne(block)
    assert estimate.high == np.inf and 10_000 < estimate.low < 10**8 and "too little drift" in str(estimate)
    assert scan(block, calibrate=False).attrs["settings"]["Ne"] == pytest.approx(estimate.low)


def test_too_few_loci_give_a_bound():
    estimates = [estimate_ne(six_dates(seed, 20, least=0.1)) for seed in range(20)]
    assert all(own.low > 200 and own.high == np.inf and "at least" in str(own) for own in estimates)
    assert sum(own.low > 2000 for own in estimates) <= stats.binom.isf(0.001, 20, 0.025)


def test_one_region_is_no_genome(caplog):
    block = six_dates(9, 100, least=0.1)
    block.loci["chrom"], block.loci["pos"] = "2", 10**6 * np.arange(100)
    estimate_ne(block)
    assert "span only" not in caplog.text
    block.loci["pos"] //= 1000
    scan(block, calibrate=False)
    assert "span only 99 kb" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"Ne": 100}, "leave it out"),
        ({"per": "moon"}, "`per` is 'moon'"),
        ({"per": "chromosome"}, "no `chrom`"),
        ({"periods": [500]}, "between 0 and 200"),
        ({"level": 95}, "level is 95"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        estimate_ne(six_dates(9, 5, least=0.1), **options)
