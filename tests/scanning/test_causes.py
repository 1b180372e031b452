"""Sex chromosomes, ancestry and treatments in a scan, on discrete populations."""

import numpy as np
import pytest

from tests.scanning.studies import (
    assert_rate,
    scan,
    six_dates,
    treated,
)


def assert_covers(found, truth, name="s"):
    covered = (found[f"{name}_low"] < truth) & (truth < found[f"{name}_high"])
    assert covered.mean() == pytest.approx(0.95, abs=0.01 + 3 * np.sqrt(0.95 * 0.05 / len(found)))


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
    with pytest.raises(ValueError, match="`by` makes 1 groups"):
        scan(block, Ne=2000, by="treatment")
