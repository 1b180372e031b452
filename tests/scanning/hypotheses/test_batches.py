"""A signal must not rest on one batch."""

import numpy as np
import pytest

from tests.scanning.backgrounds import miscalled_dates, sister
from tests.scanning.studies import as_block, assert_rate, scan, six_dates

OPTIONS = {"Ne": 10_000, "calibrate": False, "redo_below": 0}


def test_a_jump_in_one_batch_gets_the_p_value_without_it_and_a_sweep_stands():
    count = np.array([[60, 58, 63, 61, 59, 150], [150, 58, 63, 61, 59, 60], [40, 60, 85, 110, 135, 160]])
    n = np.full(count.shape, 200)
    found = scan(as_block({"time": range(0, 201, 40)}, n, count), **OPTIONS)
    assert found.status.tolist() == ["rests on the youngest samples", "rests on the oldest samples", "ok"]
    without = scan(as_block({"time": range(0, 161, 40)}, n[:, :5], count[:, :5]), **OPTIONS)
    assert found.p_value[0] == pytest.approx(without.p_value[0], abs=0.03) and found.p_value[2] < 1e-10
    unchecked = scan(as_block({"time": range(0, 201, 40)}, n, count), check_batches=False, **OPTIONS)
    assert (unchecked.p_value < 1e-4).all() and found.s.equals(unchecked.s)


def test_a_stated_batch_is_named_even_if_it_shares_its_dates():
    samples = {"time": [0, 100, 200, 150, 200], "batch": ["capture"] * 3 + ["shotgun"] * 2}
    found = scan(as_block(samples, np.full((1, 5), 200), np.array([[60, 62, 58, 150, 155]])), **OPTIONS)
    assert found.status[0] == "rests on batch shotgun" and found.p_value[0] > 0.3


def test_few_true_sweeps_are_doubted():
    found = scan(six_dates(1, 1500, 0.03, least=0.1), **OPTIONS | {"Ne": 2000, "learn": False})
    assert (found.p_value < 0.01).mean() > 0.8
    assert_rate(1.0 - found.status.str.startswith("rests"), 0.02, least=0, most=1)


def test_a_batch_that_is_often_wrong_cannot_carry_a_signal(caplog):
    block = miscalled_dates(1, 4000, share=0.02)
    found = scan(block, **OPTIONS | {"Ne": 2000})
    assert (
        found.attrs["settings"]["suspect_batches"] == ["the youngest samples"] and "miscalled" in caplog.text
    )
    assert found.p_value[block.loci["faulty"]].min() > 1e-4


def test_a_faulty_batch_is_noticed_among_many_sweeps_and_they_still_show():
    s = 0.03 * (np.arange(6000) % 15 == 0)
    block = miscalled_dates(2, len(s), s, share=0.02, least=0.1)
    found = scan(block, **OPTIONS | {"Ne": 2000})
    unchecked = scan(block, check_batches=False, **OPTIONS | {"Ne": 2000})
    assert found.attrs["settings"]["suspect_batches"] == ["the youngest samples"]
    assert found.p_value[s == 0].min() > 0.05 / len(s) > unchecked.p_value[s == 0].min()
    sweeps = (s > 0) & ~block.loci["faulty"]
    assert (found.p_value[sweeps] < 0.01).sum() > 0.9 * (unchecked.p_value[sweeps] < 0.01).sum()


def test_no_signal_needs_a_first_sample_from_another_population():
    block = sister(1, 2000, least=0.05)
    found = scan(block, **OPTIONS | {"Ne": 2000})
    later = as_block({"time": block.samples["time"][1:].to_numpy()}, block.n[:, 1:], block.count[:, 1:])
    without = scan(later, check_batches=False, **OPTIONS | {"Ne": 2000})
    signals = found.p_value < 0.01
    assert found.attrs["settings"]["background"] == "sizes by period" and signals.any()
    assert (without.p_value[signals] < 0.02).all()
