"""Mutation rates that change with time, and are 0 in some epochs, against the diffusion's moments."""

import numpy as np
import pymc as pm
import pytest
from scipy import linalg, special

import pymc_wf as wf
from pymc_wf.dists.arguments import INTERPRETED
from tests.marginal.batches import batch
from tests.marginal.test_large import on_log_scale

CHANGES, END = [0.1, 0.25], 0.4
RATES = [([0, 3, 0], [0, 0.5, 0]), ([2, 0, 0.7], [0, 0, 1.5]), ([0, 0, 40], [6, 0, 25])]


def theta(rates):
    return tuple(wf.Piecewise(CHANGES, each) for each in rates)


def moments(rates, sigma, x0):
    """E[Xᵏ] at END. Selection links each moment to the next, so many more are carried than are wanted."""
    k, found = np.arange(60), x0 ** np.arange(60)
    for towards, away, span in zip(*rates, np.diff([0, *CHANGES, END]), strict=True):
        matrix = np.diag(k * (sigma - (k - 1) - towards - away)) + np.diag((k * (k - 1 + towards))[1:], -1)
        found = linalg.expm(span / 2 * (matrix - sigma * np.diag(k[:-1], 1))) @ found
    return found


@pytest.mark.parametrize("x0", [0.0, 0.3])
@pytest.mark.parametrize("rates", RATES)
def test_the_likelihood(rates, x0):
    expected = np.log(3 * (moments(rates, 4.0, x0)[2] - moments(rates, 4.0, x0)[3]))
    found = wf.Diffusion(4.0, theta=theta(rates)).log_likelihood([END], [3], [2], x0=x0, t0=0.0)
    assert found == pytest.approx(expected, abs=1e-6)
    case = {"times": [END], "n": [3], "counts": [2], "start": ["fixed", x0], "t0": 0.0, "changes": CHANGES}
    one = batch(case | {"theta": np.transpose(rates), "sizes": [1, 1, 1]}, 4.0)
    assert on_log_scale(one) == pytest.approx(expected, abs=1e-6)


def test_a_carrier_before_mutation_begins_is_impossible():
    diffusion = wf.Diffusion(4.0, theta=theta(RATES[0]))
    given = {"n": [3], "counts": [1], "x0": 0.0, "t0": 0.0}
    assert diffusion.log_likelihood([0.1], **given) == -np.inf
    assert -20 < diffusion.log_likelihood([0.1001], **given) < -5


def test_the_gradient():
    with pm.Model() as model:
        z = pm.Normal("z", shape=5)
        towards = wf.Piecewise([0.1 + z[0] / 50, 0.25], [0.0, 3 + z[1], 0.0])
        away = wf.Piecewise([0.2 + z[2] / 50], [1 + z[3] / 3, 0.0])
        given = {"times": [0.15, 0.3, END], "n": 8, "observed": [1, 3, 6], "x0": 0.0, "t0": 0.0}
        wf.WrightFisherCounts("y", sigma=4 + z[4], theta=(towards, away), **given)
    function = pm.compile(model.value_vars, [model.logp(), model.dlogp()], mode=INTERPRETED)
    point = np.random.default_rng(0).normal(0, 0.7, 5)
    expected = [(function(point + step)[0] - function(point - step)[0]) / 2e-3 for step in np.eye(5) / 1e3]
    assert function(point)[1] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("x0", [0.0, 0.3])
@pytest.mark.parametrize("rates", RATES[:2])
def test_the_transition_density(rates, x0):
    diffusion, (a, b) = wf.Diffusion(4.0, theta=theta(rates)), (rates[0][-1], rates[1][-1])
    y, weights = special.roots_sh_jacobi(40, (a or 1) + (b or 1) - 1, a or 1)
    masses = (
        weights
        * np.exp(diffusion.transition_logpdf(END, x0, y))
        / y ** ((a or 1) - 1)
        / (1 - y) ** ((b or 1) - 1)
    )
    lost, fixed = (0 if a else np.exp(diffusion.transition_logpdf(END, x0, end)) for end in (0.0, 1.0))
    found = masses @ y[:, None] ** np.arange(4) + fixed + lost * (np.arange(4) == 0)
    assert found == pytest.approx(moments(rates, 4.0, x0)[:4], rel=3e-6)


@pytest.mark.parametrize("x0", [0.0, 0.3])
@pytest.mark.parametrize("rates", RATES)
def test_sample_paths(rates, x0):
    diffusion, rng = wf.Diffusion(4.0, theta=theta(rates)), np.random.default_rng(0)
    x = diffusion.sample_path(x0, [0.09, END], t0=0.0, size=10_000, rng=rng)
    powers = x[:, 1:] ** np.arange(1, 4)
    assert np.all(np.abs(powers.mean(axis=0) - moments(rates, 4.0, x0)[1:4]) < 4 * powers.std(axis=0) / 100)
    assert x[:, 0].any() == bool(x0 or rates[0][0])
