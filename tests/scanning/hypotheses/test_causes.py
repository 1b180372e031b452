"""Sex chromosomes, ancestry and treatments in a scan, on discrete populations."""

import numpy as np
import pandas as pd
import pytest

from tests import discrete
from tests.scanning.studies import (
    admixed,
    as_block,
    assert_rate,
    estimate_ne,
    scan,
    six_dates,
    treated,
)


def assert_covers(found, truth, name="s"):
    covered = (found[f"{name}_low"] < truth) & (truth < found[f"{name}_high"])
    assert covered.mean() == pytest.approx(0.95, abs=0.01 + 3 * np.sqrt(0.95 * 0.05 / len(found)))


def x_linked(seed, loci, s, h=0.5):
    """At each date 40 chromosomes from females and 20 from males, in a population of 400."""
    rng, dates = np.random.default_rng(seed), np.arange(0, 61, 12)
    x = np.hstack(discrete.evolve_x_linked(rng, rng.uniform(0.1, 0.9, loci), dates, 400, s, h=h))
    n = np.broadcast_to(np.repeat([40, 20], len(dates)), x.shape)
    return as_block({"time": np.tile(dates, 2)}, n, discrete.sample(rng, x, n), chrom="chrX")


def test_x_has_three_quarters_of_the_chromosomes_and_selection_in_both_sexes():
    estimate = estimate_ne(x_linked(1, 4000, 0.0))
    assert estimate.Ne == pytest.approx(400, abs=0.75 * (estimate.high - estimate.low))
    found = scan(x_linked(2, 1500, 0.03, h=0.1), Ne=400, h=0.1, learn=False, calibrate=False, redo_below=0)
    assert found.s.median() == pytest.approx(0.03, rel=0.1)
    assert_covers(found, 0.03)


def test_loci_that_cannot_be_modelled_say_why():
    rows = [
        (chrom, chrom, time, 2, count)
        for chrom in ("1", "X", "Y", "MT", "23")
        for time, count in ((0, 0), (9, 1), (20, 2))
    ]
    table, options = (
        pd.DataFrame(rows, columns=["locus", "chrom", "time", "n", "count"]).assign(pos=1),
        {"Ne": 100, "calibrate": False},
    )
    found = scan(table, sex_chromosome="23", **options)
    assert list(found.s.notna()) == [True, False, False, False, False]
    assert ["sexes unknown" in status for status in found.status] == [False, True, False, False, True]
    assert list(scan(table.assign(sex="F"), **options).s.notna()) == [True, True, False, False, True]


def test_ancestry_is_not_taken_for_selection():
    block = admixed(1, 800, people=200, divergence=0.2)
    found = scan(block, Ne=10_000, learn=False)
    assert_rate(found.p_value, 0.05)
    assert "Laplace" in found.attrs["settings"]["likelihood"]
    ignored = scan(
        as_block(block.samples[["time"]], block.n, block.count),
        Ne=10_000,
        learn=False,
        calibrate=False,
        redo_below=0,
    )
    assert (ignored.p_value < 0.05).mean() > 0.1


def test_selection_with_ancestry_is_estimated_without_bias():
    found = scan(admixed(2, 500, 0.01), Ne=10_000, learn=False, calibrate=False).query(
        "0.05 < mean_frequency < 0.95"
    )
    assert found.s.median() == pytest.approx(0.01, abs=3 * 1.25 * found.s.std() / np.sqrt(len(found)))
    assert_covers(found, 0.01)


@pytest.mark.slow
def test_the_size_allows_for_ancestry():
    estimate = estimate_ne(admixed(3, 6000, size=2500))
    assert abs(np.log(estimate.Ne / 2500)) < 0.75 * np.log(estimate.high / estimate.low) < 0.4


def test_an_admixed_scan_needs_no_size():
    block = admixed(4, 600, size=500, people=200, least=0.2)
    estimate = estimate_ne(block)
    assert abs(np.log(estimate.Ne / 500)) < 0.75 * np.log(estimate.high / estimate.low) < 1
    assert_rate(scan(block, calibrate=False).p_value, 0.05)
    assert estimate_ne(block.take(np.arange(30))).high == np.inf


def test_the_size_is_found_where_the_samples_are_far_surer_than_drift():
    """The search begins at little drift, where every locus passes for selected."""
    rng = np.random.default_rng(0)
    dates = np.repeat(np.arange(0, 101, 10), 2)
    share = np.tile([0.2, 0.8], 11)
    x = discrete.evolve(rng, rng.uniform(0.2, 0.8, (400, 2)), dates, 2000)
    n = np.full((400, len(dates)), 2000)
    count = rng.binomial(n, share * x[:, 0] + (1 - share) * x[:, 1])
    estimate = estimate_ne(as_block({"time": dates, "ancestry_a": share, "ancestry_b": 1 - share}, n, count))
    assert estimate.Ne == pytest.approx(2000, rel=0.15)


def test_ancestry_with_replicates_is_refused():
    block = admixed(1, 3, people=20)
    block.samples["replicate"] = np.arange(20) % 2
    with pytest.raises(ValueError, match="replicates or groups together with a mixture of ancestries"):
        scan(block, Ne=10_000)


def test_equal_selection_in_two_treatments_is_no_difference():
    found = scan(treated(1, 1500, 0.05, 0.05), Ne=250, by="treatment", learn=False)
    assert_rate(found.p_value, 0.05)
    assert_covers(found, 0.05)


def test_a_difference_between_treatments_is_estimated():
    found = scan(
        treated(2, 600, 0.08, -0.02), Ne=250, by="treatment", learn=False, calibrate=False, redo_below=0
    )
    for name, truth in (("s[hot]", 0.08), ("s[cold]", -0.02), ("s_difference", 0.1)):
        assert_covers(found, truth, name)
    assert (found.p_value < 0.05).mean() > 0.5


def test_the_contrast_is_that_of_the_groups_own_scans_and_lends_a_base_population():
    table, options = (
        treated(3, 2, 0.1, 0.0).tidy().drop(columns=["start", "true_s"]),
        {"Ne": 250, "calibrate": False},
    )
    apart = scan(table, by="treatment", founder="separate", **options)
    hot, cold, both = (
        scan(
            table[table["treatment"] != other].drop(columns="treatment").assign(),
            founder="separate",
            **options,
        )
        for other in ("cold", "hot", None)
    )
    gain = hot.log_likelihood_ratio + cold.log_likelihood_ratio - both.log_likelihood_ratio
    assert apart.log_likelihood_ratio.to_numpy() == pytest.approx(gain, abs=1e-3)
    assert apart["s[hot]"].to_numpy() == pytest.approx(hot.s, abs=1e-4)
    ends = table[(table["time"] == 40) | ((table["time"] == 0) & (table["replicate"] == 0))]
    ends = ends.assign(treatment=ends["treatment"].where(ends["time"] > 0, "base"))
    assert (scan(ends, by="treatment", **options).s_difference > 0).all()


def test_one_group_is_refused():
    block = six_dates(1, 3)
    block.samples["treatment"] = "hot"
    with pytest.raises(ValueError, match="has one value"):
        scan(block, Ne=2000, by="treatment")
