"""The gradient in every entry of the parameter vector, against finite differences."""

import numpy as np
import pytest

from pymc_wf.marginal.likelihood import evaluate
from tests.marginal.batches import LIKELIHOODS, batch, in_generations
from tests.marginal.test_likelihood import mild_cases


def check(one, direction, segregating=False, step=1e-3):
    """Compare along `direction` with a five-point difference, whose error is about 1e-6/step."""
    [found], [gradient] = evaluate(one, segregating=segregating, gradient=True)
    moved = one[[0, 0, 0, 0]]
    moved.vectors[:] += step * np.outer([-2, -1, 1, 2], direction)
    values, _ = evaluate(moved, segregating=segregating)
    assert np.isfinite(found)
    assert gradient @ direction == pytest.approx(values @ [1, -8, 8, -1] / (12 * step), rel=1e-4, abs=2e-4)


@pytest.mark.parametrize("segregating", [False, True])
@pytest.mark.parametrize(
    "observation",
    [
        {},
        {"error_rate": 0.03},
        {"error_rate": 0.02, "pool_size": 7},
        {"error_away": 0.1, "overdispersion": 0.05},
        {"error_towards": 0.02, "overdispersion": 0.1, "pool_size": 7},
    ],
)
def test_every_parameter_of_random_models(observation, segregating):
    for _, case in mild_cases(4, 10):
        if segregating and not 0 < case["counts"].sum() < case["n"].sum():
            continue
        one = batch(case | observation, case["sigma"])
        vector, rows = one.vectors[0], len(case["n"]) + len(case["sizes"])
        events = vector[-rows:]
        # Events that coincide, as the start and the first sample do, move together and stay in order.
        for time in np.unique(events):
            room = np.abs(events - time)[events != time].min(initial=0.1)
            check(one, np.append(np.zeros(len(vector) - rows), room * (events == time)), segregating)
        for i in np.flatnonzero(vector[:-rows]):
            size = min(vector[0], 1 - vector[0]) if i == 0 and case["start"][0] == "fixed" else vector[i]
            check(one, size * np.eye(len(vector))[i], segregating)


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_sigma_in_the_reference_cases(name):
    one = batch(LIKELIHOODS[name], next(v["sigma"] for v in LIKELIHOODS[name]["values"] if v["sigma"] > 0))
    check(one, one.scaled(2.0).vectors[0] - one.vectors[0])


def test_a_start_from_one_copy():
    one = batch(LIKELIHOODS["asip_single_origin"], 18.0)
    check(one, one.vectors[0, 0] * np.eye(one.vectors.shape[1])[0])


STEEP = in_generations([0, 15, 22, 60], [3000, 5000, 4000, 20_000], [300, 1200, 900, 17_000], 2e4, 0.03)


@pytest.mark.parametrize(
    "change",
    [
        {"error_rate": 0.01, "theta": [3, 0.5], "eta": [0.4, 1.2], "start": ["beta", 2, 0.5]},
        {"start": ["fixed", 2.5e-5], "t0": -2e-3, "changes": [4e-4], "sizes": [1, 0.3], "strengths": [4, 1]},
        {"start": "stationary", "theta": [20, 0.1], "sigma": -300.0, "pool_size": 8000},
    ],
)
def test_every_parameter_on_the_log_scale(change, monkeypatch):
    monkeypatch.setattr("pymc_wf.marginal.likelihood.grid_effort", lambda tolerance: 0.0)
    one = batch(STEEP | change, (STEEP | change)["sigma"])
    [gradient], vector, rows = evaluate(one, gradient=True)[1], one.vectors[0], 4 + one.layout.epochs
    directions = [
        1e-5 * np.append(np.zeros(len(vector) - rows), vector[-rows:] == time) for time in set(vector[-rows:])
    ]
    directions += [0.01 * vector[i] * np.eye(len(vector))[i] for i in np.flatnonzero(vector[:-rows])]
    for direction in directions:
        moved = one[[0, 0]]
        moved.vectors[:] += np.outer([-0.1, 0.1], direction)
        expected = np.diff(evaluate(moved)[0])[0] / 0.2
        assert gradient @ direction == pytest.approx(expected, rel=1e-3, abs=2e-5)
