"""The selected transition density."""

import numpy as np
import pytest
from scipy import special, stats

from pymc_wf.marginal import transition
from pymc_wf.marginal.likelihood import ResolutionError
from pymc_wf.model.process import Process, to_angle
from pymc_wf.neutral.kernel import log_kernel as neutral_kernel
from tests.marginal.batches import process, value


def log_kernel(one, t, x, y):
    t, x, y = (np.array(a, float) for a in np.broadcast_arrays(t, x, np.atleast_1d(y)))
    return transition.log_kernel(Process(one.changes, *(np.repeat(a, len(y), 0) for a in one[1:])), t, x, y)


@pytest.mark.parametrize("theta", [(0.1, 0.1), (1e-100, 1e-100), (3.0, 0.5)])
@pytest.mark.parametrize(("t", "x"), [(0.03, 0.3), (0.1, 0.0), (1.0, 0.95)])
def test_the_grid_gives_the_neutral_kernel(monkeypatch, theta, t, x):
    monkeypatch.setattr(transition, "_straight", lambda *_: None)
    y = [0, 1e-8, 1e-3, 0.01, 0.3, 0.5, 0.9, 1]
    expected = [neutral_kernel(t, to_angle(x), to_angle(float(end)), *theta) for end in y]
    assert log_kernel(process(0, theta), t, x, y) == pytest.approx(expected, abs=1e-6)


def test_it_is_reversible_under_selection():
    one, x = process(30, (0.01, 0.4), eta=(2, -3)), np.array([0, 1e-4, 0.2, 0.7, 1])
    start, end = np.repeat(x, 5), np.tile(x, 5)
    relative = (log_kernel(one, 0.2, start, end) - 30 * (2 * end - 1.5 * end**2)).reshape(5, 5)
    assert relative == pytest.approx(relative.T, abs=2e-6)


def test_its_moments_are_the_likelihood_across_epochs():
    settings = {"changes": [0.04], "sizes": [0.5, 2.0], "strengths": [1, -0.5], "eta": [0.5, 1]}
    roots, weights = special.roots_sh_jacobi(60, 0.6 + 1.4 - 1, 0.6)  # Beta(0.6, 1.4), which is ρθ
    masses = (
        np.exp(log_kernel(process(25, (0.3, 0.7), **settings), 0.15, 0.2, roots)) * weights / weights.sum()
    )
    case = settings | {"times": [0.15], "n": [9], "theta": (0.3, 0.7), "start": ["fixed", 0.2], "t0": 0.0}
    for count in range(10):
        expected = value(case | {"counts": [count]}, 25)
        assert np.log(masses @ stats.binom.pmf(count, 9, roots)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("x", "y"), [(0.3, [0.29, 0.3, 0.32]), (0.0, [0, 1e-5, 2e-4])])
def test_the_straight_path_agrees_with_the_grid_where_both_hold(monkeypatch, x, y):
    one = process(20, (0.5, 0.1))
    assert transition._straight(np.array([20.0]), one.theta[0, 0], 5e-5, x, np.array(y, float)) is not None
    straight = log_kernel(one, 5e-5, x, y)
    monkeypatch.setattr(transition, "_straight", lambda *_: None)
    assert straight == pytest.approx(log_kernel(one, 5e-5, x, y), abs=1e-6)


def test_what_is_out_of_reach_raises():
    with pytest.raises(ResolutionError, match=r"from x = 0\.3 to y = 0\.5"):
        log_kernel(process(1e6, (0.1, 0.1)), 1.0, 0.3, 0.5)
