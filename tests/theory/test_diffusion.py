"""Diffusion's densities, its handling of axes and times, and its refusals."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from pymc_wf import BetaStart, Diffusion, Piecewise
from tests.exact.test_paths import CASES, diffusion_of

THETA = (0.1, 0.1)
NEUTRAL, SELECTED = Diffusion(theta=THETA), Diffusion(5, theta=THETA)
CHANGING = Diffusion(Piecewise([0.1], [0, 5]), theta=THETA)


def expectations(diffusion, t, x, theta, function):
    """E[function(Y)] from `transition_logpdf`: Gauss-Jacobi quadrature, and any atoms."""
    a, b = (rate or 1 for rate in theta)
    roots, weights = special.roots_jacobi(40, b - 1, a - 1)
    y = (roots + 1) / 2
    masses = (
        np.exp(diffusion.transition_logpdf(t, x, y) - stats.beta.logpdf(y, a, b)) * weights / weights.sum()
    )
    atoms = np.flatnonzero(np.equal(theta, 0))
    return function(np.append(y, atoms)) @ np.append(masses, np.exp(diffusion.transition_logpdf(t, x, atoms)))


@pytest.mark.parametrize("theta", [(0.3, 2.0), (0, 0), (0, 0.4), (1.5, 0)])
@pytest.mark.parametrize(("t", "x"), [(0.1, 0.05), (0.6, 0.5), (4.0, 1.0), (0.3, 0.0)])
def test_the_neutral_density_has_the_right_mass_and_mean(theta, t, x):
    diffusion, total = Diffusion(theta=theta, rho=2), sum(theta)
    found = expectations(diffusion, t, x, np.multiply(theta, 2), lambda y: np.array([y**0, y]))
    mean = x + (theta[0] - total * x) * t / 2 * special.exprel(-total * t / 2)
    assert_allclose(found, [1, mean], atol=1e-9)


@pytest.mark.parametrize("name", ["genic", "overdominant", "absorbing", "one_way", "epochs", "late"])
def test_the_selected_density_against_the_backward_equation(name):
    case = CASES[name]
    for t, axis in zip(case["times"], (1, 0), strict=True):
        theta = np.multiply(case["theta"], case["rho"][np.searchsorted(case["changes"], t)])
        found = expectations(
            diffusion_of(case), t, case["x0"], theta, lambda y: stats.binom.pmf(np.arange(4)[:, None], 3, y)
        )
        assert_allclose(found, np.sum(case["probabilities"], axis=axis), atol=2e-6)


def test_the_density_at_the_boundaries():
    assert_array_equal(Diffusion(theta=(0.5, 2)).transition_logpdf(0.3, 0.4, [0, 1]), [np.inf, -np.inf])
    assert_allclose(Diffusion(theta=(1, 1)).transition_logpdf(100, 0.4, [0, 1]), 0, atol=1e-12)
    absorbed = Diffusion(theta=(0, 0.5)).transition_logpdf(0.3, 0, [0, 0.2, 1])
    assert_allclose(absorbed, [0, -np.inf, -np.inf], atol=1e-12)


@pytest.mark.parametrize("name", ["genic", "absorbing", "epochs"])
def test_the_likelihood_against_the_backward_equation(name):
    case = CASES[name]
    counts = np.moveaxis(np.indices((4, 4)), 0, -1)
    found = diffusion_of(case).log_likelihood(case["times"], 3, counts, t0=0, x0=case["x0"])
    assert_allclose(np.exp(found), case["probabilities"], atol=1e-6)


def test_the_likelihoods_starts_and_settings():
    diffusion, counts = Diffusion(theta=(2, 3)), np.array([[1], [4]])
    stationary = stats.betabinom.logpmf(counts[:, 0], 10, 2, 3)
    assert_allclose(diffusion.log_likelihood([1], 10, counts, x0="stationary"), stationary, atol=1e-6)
    found = diffusion.log_likelihood([1], 10, counts, x0=BetaStart([1, 4], 2))
    assert_allclose(found, stats.betabinom.logpmf([1, 4], 10, [1, 4], 2), atol=1e-6)
    found = diffusion.log_likelihood([1], 10, counts, x0=0.25, error_rate=[0, 0.1])
    assert_allclose(found, stats.binom.logpmf([1, 4], 10, [0.25, 0.3]), atol=1e-6)
    found = diffusion.log_likelihood([1], 10, [10], x0=0.25, pool_size=1)
    assert found == pytest.approx(np.log(0.25), abs=1e-6)
    assert diffusion.log_likelihood([1], 10, [3], t0=2) == -np.inf


def test_a_pymc_beta_as_the_start():
    import pymc as pm

    found = NEUTRAL.log_likelihood([0], 10, [3], x0=pm.Beta.dist(2, 5))
    assert found == pytest.approx(stats.betabinom.logpmf(3, 10, 2, 5), abs=1e-6)
    for other in (pm.Beta.dist(pm.Exponential.dist(1), 5), pm.Uniform.dist(0, 0.1)):
        with pytest.raises(ValueError, match="whose shapes are numbers"):
            NEUTRAL.log_likelihood([0], 10, [3], x0=other)


@pytest.mark.parametrize(("diffusion", "size"), [(NEUTRAL, 3), (NEUTRAL, 5000), (SELECTED, 3), (CHANGING, 3)])
def test_times_in_any_order_with_ties(diffusion, size):
    ordered = diffusion.sample_path(0.3, [-1, 0, 0.1, 0.2], size=size, rng=0)
    shuffled = diffusion.sample_path(0.3, [0.2, 0, 0.2, -1, 0.1], size=size, rng=0)
    assert_array_equal(shuffled, ordered[:, [3, 1, 3, 0, 2]])
    assert_array_equal(ordered[:, :2], np.tile([0, 0.3], (size, 1)))
    ordered = diffusion.sample_bridge(0.3, 0.4, 0.2, [0, 0.1, 0.15, 0.2], size=size, rng=0)
    shuffled = diffusion.sample_bridge(0.3, 0.4, 0.2, [0.15, 0.2, 0.1, 0, 0.15], size=size, rng=0)
    assert_array_equal(shuffled, ordered[:, [2, 3, 1, 0, 2]])
    assert_array_equal(ordered[:, [0, 3]], np.tile([0.3, 0.4], (size, 1)))


def test_leading_axes_broadcast():
    diffusion = Diffusion([[-400], [400]], theta=[(0, 0), (0, 0), (0, 0)])
    paths = diffusion.sample_path(0.5, [1, 2], t0=[0, 0, 1.5], size=(4, 2, 3), rng=0)
    assert_array_equal(paths, np.broadcast_to([[[0, 0]] * 3, [[1, 1], [1, 1], [0, 1]]], (4, 2, 3, 2)))
    several = Diffusion(theta=[(2, 2), (3, 4)], rho=[[1], [2], [3]])
    assert several.sample_bridge(0.2, [0.3, 0.4], 1, [0.5]).shape == (3, 2, 1)
    assert several.transition_logpdf(0.1, 0.2, 0.3)[2, 1] == Diffusion(theta=(3, 4), rho=3).transition_logpdf(
        0.1, 0.2, 0.3
    )
    for found in (several.sample_stationary(), several.sample_lineages(0.1), several.fisher_information()):
        assert found.shape == (3, 2)
    assert_allclose(several.stationary_moment(), [[0.5, 3 / 7]] * 3)
    assert several.fisher_matrix().shape == (3, 2, 3, 3)


@pytest.mark.parametrize("diffusion", [NEUTRAL, CHANGING])
def test_no_draws(diffusion):
    assert diffusion.sample_path(0.3, [1, 2], size=0).shape == (0, 2)
    assert diffusion.sample_bridge(0.3, 0.4, 1, [0.5], size=(2, 0)).shape == (2, 0, 1)
    assert diffusion.transition_logpdf([], 0.3, 0.4).shape == (0,)


def test_bridges_at_an_absorbing_boundary():
    diffusion = Diffusion(3, theta=(0, 0))
    assert not diffusion.sample_bridge(0, 0, 1, [0.3, 0.6], size=100, rng=0).any()
    assert diffusion.sample_bridge(1e-6, 0.01, 1, [0.3, 0.6], size=1000, rng=0).all()
    lost = diffusion.sample_bridge(0.1, 0, 1, [0.3, 0.6], size=1000, rng=0) == 0
    assert 0 < lost[:, 0].sum() < lost[:, 1].sum() < 1000
    assert (lost[:, 1] >= lost[:, 0]).all()


def test_changes_outside_the_span_are_ignored():
    padded = Diffusion(Piecewise([0, 0.05, 0.2], [900, 5, 5, 900]), theta=THETA)
    assert_array_equal(*(d.sample_bridge(0.3, 0.4, 0.2, [0.1], size=5, rng=0) for d in (padded, SELECTED)))


def test_it_keeps_its_own_copy_and_pickles():
    sigma, theta = np.array(5.0), np.array(THETA)
    diffusion = Diffusion(sigma, theta=theta)
    sigma[...], theta[:] = 50, 9
    copy = pickle.loads(pickle.dumps(diffusion))
    assert_array_equal(copy.sample_path(0.3, [1], rng=0), SELECTED.sample_path(0.3, [1], rng=0))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Diffusion(np.nan, theta=THETA), "sigma is nan"),
        (lambda: Diffusion(theta=0.1), "give a pair"),
        (lambda: Diffusion(theta=(-1, 1)), r"theta\[0\] is -1"),
        (lambda: Diffusion(theta=THETA, rho=1e5), r"rho·theta\[0\] is 10000"),
        (lambda: Diffusion(1, theta=THETA, h=0, eta=[1]), "give only one"),
        (lambda: Diffusion([1, 2], theta=THETA, rho=[1, 2, 3]), "do not broadcast"),
        (lambda: Diffusion(Piecewise([2, 1], [1, 2, 3]), theta=THETA), "increasing order"),
        (lambda: NEUTRAL.sample_path(30, [1]), "x0 is 30"),
        (lambda: NEUTRAL.sample_path(0.3, 1), "flat list"),
        (lambda: NEUTRAL.sample_path(0.3, [1], size=2.5), "size is 2.5"),
        (lambda: NEUTRAL.sample_path([0.1, 0.2], [1], size=1), "size is 1"),
        (lambda: NEUTRAL.sample_bridge(0.3, 0.4, 1, [2]), r"times\[0\] is 2"),
        (lambda: NEUTRAL.sample_bridge(0.3, 0.4, 0, [0]), "span is 0"),
        (lambda: NEUTRAL.sample_bridge(0.3, 0.4, [1, 2], [0]), "one span"),
        (lambda: Diffusion(theta=(0, 1)).sample_bridge(0, 0.4, 1, [0.5]), "absorbs"),
        (
            lambda: Diffusion(100, theta=THETA).sample_bridge(0.3, 0.6, 0.1, [0.05], size=10**6),
            "out of reach",
        ),
        (lambda: Diffusion(1e200, theta=THETA).sample_bridge(0.3, 0.6, 0.1, [0.05]), "out of reach"),
        (lambda: NEUTRAL.transition_logpdf(0, 0.3, 0.3), "t is 0"),
        (lambda: NEUTRAL.log_likelihood([0, 1], 5, [1, 2]), "Neither t0 nor x0"),
        (lambda: NEUTRAL.log_likelihood([0, 1], 5, [1, 6], x0=0.5), r"counts\[1\] is 6"),
        (lambda: NEUTRAL.log_likelihood([0, 1], 5, [1, 2], x0="stationary", t0=-1), "t0 is given too"),
        (lambda: NEUTRAL.log_likelihood([0, 1], 5, [1, 2], x0=BetaStart(0, 1)), "x0.a is 0"),
        (
            lambda: NEUTRAL.log_likelihood([0, 1], 5, [[1, 2]] * 2, x0=0.5, error_rate=[0, 0.1]),
            "could be one",
        ),
        (lambda: NEUTRAL.lineages_logpmf(1, 0.5), "m is 0.5"),
        (lambda: SELECTED.sample_lineages(1), "neutral process"),
        (lambda: CHANGING.sample_stationary(), "constant parameters"),
        (lambda: Diffusion(theta=(0, 1)).sample_stationary(), "no stationary law"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
