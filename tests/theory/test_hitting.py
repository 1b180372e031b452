"""Hitting-time moments against closed forms, direct quadrature and a Moran chain."""

import mpmath
import numpy as np
import pytest
from numpy.polynomial import polynomial
from numpy.testing import assert_allclose
from scipy import linalg

from pymc_wf.theory.hitting_times import hitting_time_moment


def moment(selection, theta, x0, target, order=1, rho=1.0):
    return hitting_time_moment(np.array(selection, float), np.array(theta, float), rho, x0, target, order)


def moran_moments(selection, theta, rho, x0, target, size, orders):
    """Moments for a birth-death chain on `size` steps, whose error is a series in 1/size."""
    x = np.arange(round(target * size)) / size
    noise = x * (1 - x) * size**2 / (2 * rho)
    up = noise + size / 2 * (theta[0] * (1 - x) + x * (1 - x) * polynomial.polyval(x, selection))
    down = noise + size / 2 * theta[1] * x
    bands = np.array([np.roll(-up, 1), up + down, np.roll(-down, -1)])
    moments = [np.ones_like(x)]
    for n in range(1, orders + 1):
        moments.append(linalg.solve_banded((1, 1), bands, n * moments[-1]))
    return np.array(moments)[1:, round(x0 * size)]


@pytest.mark.parametrize("target", [1e-200, 1e-9, 0.3, 1 - 1e-12])
def test_uniform_law_has_logarithmic_means(target):
    x0 = np.array([0, target / 2, target, (1 + target) / 2, 1])
    with np.errstate(divide="ignore"):
        expected = 2 * np.where(x0 < target, np.log1p(-x0) - np.log1p(-target), np.log(x0) - np.log(target))
    assert_allclose(moment([0], [1, 1], x0, target), expected, rtol=1e-12, atol=1e-14 * (target > 0.5))


def test_arcsine_law_is_reflected_brownian_motion_in_the_angle():
    x0 = np.array([0, 0.2, 0.9])
    u, b = 2 * np.arcsin(np.sqrt(x0)), np.pi
    assert_allclose(moment([0], [0.5, 0.5], x0, 1), b**2 - u**2, rtol=1e-12)
    assert_allclose(moment([0], [0.5, 0.5], x0, 1, 2), (b**2 - u**2) * (5 * b**2 - u**2) / 3, rtol=1e-12)


@pytest.mark.parametrize("order", [3, 8, 20])
def test_high_moments_match_the_brownian_laplace_transform(order):
    # E[exp(sT)] = 1 / cos(π√(2s)), and the secant's Taylor coefficients are the Euler numbers.
    expected = abs(mpmath.eulernum(2 * order)) * (2 * np.pi**2) ** order / mpmath.rf(order + 1, order)
    assert_allclose(moment([0], [0.5, 0.5], 0, 1, order), float(expected), rtol=1e-11)


@pytest.mark.parametrize(("theta1", "theta2"), [(1e-8, 0), (1e-8, 1e-8), (0.3, 0.999), (900, 0.5)])
def test_neutral_time_from_loss_to_fixation(theta1, theta2):
    # Term by term, the mean is 2 Σ (θ₁+θ₂)ₙ / ((θ₁)ₙ₊₁ (n+1)), which sums to digammas.
    with mpmath.workdps(40):
        a, b = mpmath.mpf(theta1), mpmath.mpf(theta2)
        expected = 2 * (mpmath.digamma(a) - mpmath.digamma(1 - b)) / (a + b - 1)
    assert_allclose(moment([0], [theta1, theta2], 0, 1), float(expected), rtol=1e-10)


@pytest.mark.parametrize("sigma", [-300, -5, 40, 1e4])
def test_genic_mean_matches_direct_quadrature(sigma):
    def integrand(y):
        return -2 * mpmath.expm1(-sigma * y) / (sigma * y * (1 - y))

    expected = mpmath.quad(integrand, np.geomspace(1e-5, 0.9, 300))
    assert_allclose(moment([sigma], [1, 1], 1e-5, 0.9), float(expected), rtol=1e-10)


@pytest.mark.parametrize("seed", range(4))
def test_dominance_and_size_match_a_moran_chain(seed):
    rng = np.random.default_rng(seed)
    selection, theta, rho = rng.normal(0, 3, seed + 1), rng.uniform(0.1, 2, 2), rng.uniform(0.5, 2)
    coarse, middle, fine = (moran_moments(selection, theta, rho, 0.2, 0.7, n, 3) for n in (1000, 2000, 4000))
    found = [moment(selection, theta, 0.2, 0.7, order, rho) for order in (1, 2, 3)]
    assert_allclose(found, (8 * fine - 6 * middle + coarse) / 3, rtol=1e-5)


def test_descending_mirrors_ascending():
    # Seen from the other allele, ση(x) = 3 − 8x becomes −ση(1 − x) = 5 − 8x.
    down = moment([3, -8], [0.2, 1.5], [1, 0.6], 0.0, 2)
    assert_allclose(down, moment([5, -8], [1.5, 0.2], [0, 0.4], 1.0, 2), rtol=1e-12)


def test_unreachable_targets_take_for_ever():
    assert moment([5], [0, 1], 0.2, 0.5) == np.inf  # may be lost first
    assert moment([5], [1, 1], 0.2, 1.0) == np.inf  # entrance boundary
    assert moment([-2000], [1, 1], 0.1, 0.9) == np.inf  # overflows
    assert moment([5], [0, 0], 0.2, 0.2) == 0
    assert np.isfinite(moment([5], [0, 1], 0.2, 0.0))


def test_axes_broadcast():
    sigma, x0, target = np.array([-2.0, 3.0]), np.array([0.1, 0.5, 0.9]), np.array([0.3, 0.7])
    found = moment(sigma[:, None], [0.4, 2], x0[:, None], target)
    expected = [[moment([s], [0.4, 2], x, b) for s, b in zip(sigma, target, strict=True)] for x in x0]
    assert_allclose(found, expected, rtol=1e-12)
    assert moment([1], [1, 1], [], 0.5).shape == (0,)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"order": 0}, "order is 0"),
        ({"order": 1.5}, "order is 1.5"),
        ({"target": 2}, "target is 2"),
        ({"x0": [0.1, 0.2, 0.3], "target": [0.4, 0.5]}, "do not broadcast"),
        ({"selection": [1e9]}, "check the units"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        moment(**{"selection": [1], "theta": [1, 1], "x0": 0.1, "target": 0.5, **change})
