"""The stationary law against Kummer's function, exact power series and direct quadrature."""

import mpmath
import numpy as np
import pytest
from numpy.polynomial import polynomial
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats

from pymc_wf.exact.stationary import log_normaliser, sample_stationary
from pymc_wf.model.process import THETA_FLOOR
from pymc_wf.theory import stationary_law


def kummer(sigma, theta1, theta2):
    """log ₁F₁(θ₁; θ₁+θ₂; σ), from its positive series."""
    with mpmath.workdps(130):
        a, b = map(mpmath.mpf, (theta1, theta2) if sigma > 0 else (theta2, theta1))
        return float(mpmath.log(mpmath.hyp1f1(a, a + b, abs(sigma), maxterms=10**5)) + min(sigma, 0))


def power_series(selection, theta1, theta2):
    """Expand exp(2A) in powers of x and take Beta moments, with digits to spare for the cancellation."""
    size = np.abs(selection).sum()
    with mpmath.workdps(int(40 + size)):
        a, b = mpmath.mpf(theta1), mpmath.mpf(theta2)
        terms, moment, total = [mpmath.mpf(1)], 1, 1
        for n in range(1, int(200 + (4 + len(selection)) * size)):
            terms.append(sum(float(c) * term for c, term in zip(selection, terms[:-9:-1], strict=False)) / n)
            moment *= (a + (n - 1)) / (a + b + (n - 1))
            total += terms[-1] * moment
        return float(mpmath.log(total))


def draw(selection, theta, size, seed=0):
    rows = [np.tile(np.array(row, float), (size, 1)) for row in (selection, theta)]
    return sample_stationary(np.random.default_rng(seed), *rows)


def expectation(function, selection, theta):
    def integral(f):
        def integrand(x):
            return f(x) * np.exp(polynomial.polyval(x, polynomial.polyint(selection)))

        return integrate.quad(integrand, 0, 1, weight="alg", wvar=np.subtract(theta, 1), epsabs=0)[0]

    return integral(function) / integral(lambda x: 1)


@pytest.mark.parametrize("sigma", [-1e6, -1e4, -300, -20, 0, 1e-3, 5, 61, 1e3, 1e4, 1e9])
def test_genic_normaliser_is_kummers_function(sigma):
    rates = [THETA_FLOOR, 1e-8, 0.1, 1.0, 2.5, 300.0]
    for theta1 in rates:
        for theta2 in rates:
            found = log_normaliser(np.array([sigma], float), theta1, theta2)
            assert_allclose(found, kummer(sigma, theta1, theta2), rtol=1e-14, atol=2e-12)


def test_polynomial_normaliser_matches_its_power_series():
    rng = np.random.default_rng(1)
    for _ in range(60):
        selection = rng.normal(size=rng.integers(2, 9)) * 10 ** rng.uniform(-1, 1.7)
        theta = 10 ** rng.uniform(rng.choice([-8, -1]), 2, 2)
        assert_allclose(
            log_normaliser(selection, *theta), power_series(selection, *theta), rtol=0, atol=1e-12
        )


@pytest.mark.parametrize("sigma", [50.0, 1e4, 1e7, 1e11])
def test_narrow_interior_mode_and_two_boundary_modes(sigma):
    # With θ = (1, 1) and 2A = ±σx(1−x) the integral is an error function, or Dawson's.
    over = sigma / 4 + np.log(np.pi / sigma) / 2 + np.log(special.erf(np.sqrt(sigma) / 2))
    under = np.log(2 * special.dawsn(np.sqrt(sigma) / 2) / np.sqrt(sigma))
    selection = np.array([sigma, -2 * sigma])
    assert_allclose(log_normaliser(selection, 1.0, 1.0), over, rtol=1e-14)
    assert_allclose(log_normaliser(-selection, 1.0, 1.0), under, rtol=1e-14, atol=1e-15 * sigma)


@pytest.mark.parametrize(("sigma", "theta"), [(np.nan, 1.0), (np.inf, 1.0), (1e13, 1.0), (1.0, 0.0)])
def test_out_of_range_is_nan_in_the_kernel_and_an_error_in_the_sampler(sigma, theta):
    assert np.isnan(log_normaliser(np.array([sigma]), theta, 1.0))
    with pytest.raises(ValueError, match="stationary law"):
        draw([sigma], [theta, 1], 1)


@pytest.mark.parametrize(
    ("selection", "theta", "cdf"),
    [
        ([0], [0.02, 0.5], stats.beta(0.02, 0.5).cdf),
        ([0], [400, 3], stats.beta(400, 3).cdf),
        ([-1e4], [0.3, 1], stats.gamma(0.3, scale=1e-4).cdf),
        ([-1e9], [200, 1], stats.gamma(200, scale=1e-9).cdf),
        ([3], [1, 1], lambda x: np.expm1(3 * x) / np.expm1(3)),
        ([3e5, -1e6], [1, 1], stats.norm(0.3, 1e-3).cdf),
        ([0] * 7 + [-8e8], [1, 1], stats.halfgennorm(8, scale=0.1).cdf),
    ],
)
def test_draws_follow_closed_forms(selection, theta, cdf):
    assert stats.kstest(draw(selection, theta, 100_000), cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("selection", "theta"), [([2], [1e-8, 3e-8]), ([-1e4, 2e4 + 2], [0.1, 0.1]), ([40, -300, 330], [0.5, 2])]
)
def test_draws_weigh_separate_modes_correctly(selection, theta):
    x = draw(selection, theta, 200_000)[:, None] ** [1, 2, 5]
    expected = stationary_law.moment(np.array(selection, float), np.array(theta, float), 1, [1, 2, 5])
    assert np.all(np.abs(x.mean(axis=0) - expected) < 4 * x.std(axis=0) / np.sqrt(len(x)))


def test_each_row_has_its_own_law_and_seeds_repeat():
    rng = np.random.default_rng(2)
    sigma = np.repeat(-(10 ** rng.uniform(3, 5, 15_000)), 2)
    theta = np.column_stack([rng.choice([0.5, 4], 30_000), np.ones(30_000)])
    x = sample_stationary(np.random.default_rng(3), sigma[:, None], theta)
    assert stats.kstest(stats.gamma(theta[:, 0]).cdf(-sigma * x), "uniform").pvalue > 1e-3
    assert_array_equal(x, sample_stationary(np.random.default_rng(3), sigma[:, None], theta))


def test_density_is_normalised_and_scales_with_size():
    selection, theta, x = np.array([6.0, -10]), np.array([0.3, 0.8]), np.array([0.01, 0.4, 0.99])
    tilt = np.exp(12 * x - 10 * x**2) * expectation(
        lambda y: np.exp(10 * y**2 - 12 * y), 2 * selection, 2 * theta
    )
    expected = np.log(tilt * stats.beta(0.6, 1.6).pdf(x))
    assert_allclose(stationary_law.logpdf(selection, theta, 2, x), expected, atol=1e-9)
    assert_array_equal(stationary_law.logpdf(selection, theta, 2, [0, 1]), [np.inf, -np.inf])


def test_moments_broadcast_and_match_quadrature():
    selection, theta, order = np.array([[4.0, 0], [-3, 9]]), np.array([0.2, 1.5]), np.array([[0], [1], [2.5]])
    expected = [[expectation(lambda x, n=n: x**n, row, theta) for row in selection] for n in order[:, 0]]
    assert_allclose(stationary_law.moment(selection, theta, 1, order), expected, rtol=1e-8)


def test_neutral_fisher_matrix_has_a_closed_form():
    a, b = 2.0, 3.5
    cross = [a * b / ((a + b) * (a + b + 1)), b / (a + b), -a / (a + b)]
    expected = np.array([cross, [cross[1], b / (a - 1), -1], [cross[2], -1, a / (b - 1)]]) / 4
    assert_allclose(
        stationary_law.fisher_matrix(np.zeros(1), np.array([a, b]), 1, np.ones(1)), expected, rtol=1e-12
    )


def test_fisher_matrix_with_dominance_and_size_matches_its_definition():
    eta, theta, rho = np.array([0.4, 1.2]), np.array([0.8, 1.1]), 2.0

    def integrand(x):
        gradient = np.array([x * (1 - x) * polynomial.polyval(x, eta), 1 - x, -x]) / 2
        weight = np.exp(rho * 5 * (0.4 * x + 0.6 * x**2)) * x**0.6 * (1 - x) ** 1.2
        return weight * np.append(np.outer(gradient, gradient) * rho / (x * (1 - x)), 1)

    integrals = integrate.quad_vec(integrand, 0, 1, epsrel=1e-10)[0]
    found = stationary_law.fisher_matrix(5 * eta, theta, np.full(2, rho), eta)
    assert_allclose(found, [integrals[:9].reshape(3, 3) / integrals[9]] * 2, rtol=1e-7)


def test_only_sigma_has_finite_information_at_low_mutation_rates():
    arguments = (np.zeros(1), np.array([1e-8, 1e-8]), 1, np.ones(1))
    assert_allclose(stationary_law.fisher_information(*arguments), 1e-8 / 8 / (1 + 2e-8), rtol=1e-12)
    with pytest.raises(ValueError, match=r"theta\[0\] is 1e-08.*fisher_information"):
        stationary_law.fisher_matrix(*arguments)


def test_bad_input_is_named():
    law = (np.ones(1), np.ones(2), 1)
    with pytest.raises(ValueError, match="order is -1"):
        stationary_law.moment(*law, -1)
    with pytest.raises(ValueError, match=r"x is 1\.5"):
        stationary_law.logpdf(*law, 1.5)
    with pytest.raises(ValueError, match="no stationary law"):
        stationary_law.logpdf(np.ones(1), np.array([1.0, 0]), 1, 0.5)
