"""A signal must not rest on one batch."""

import numpy as np
import pytest

from tests.scanning.backgrounds import miscalled_dates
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
