"""Estimators from a dense path, against conjugate posteriors, Euler's likelihood and the normal limit."""

import numpy as np
import pytest
from numpy.polynomial import polynomial
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from pymc_wf.theory import stationary_law
from pymc_wf.theory.continuous import PathSummary, summarise
from pymc_wf.theory.diffusion import Diffusion


def euler_paths(sigma, eta, theta, rho, times, size, seed):
    """Paths from a scheme that shares nothing with the library, and the drift that drove them."""

    def drift(x, sigma):
        return (sigma * x * (1 - x) * polynomial.polyval(x, eta) + theta[0] * (1 - x) - theta[1] * x) / 2

    rng = np.random.default_rng(seed)
    x = np.full((len(times), size), 0.25)
    for i, step in enumerate(np.diff(times)):
        noise = np.sqrt(x[i] * (1 - x[i]) * step / rho) * rng.normal(size=size)
        x[i + 1] = np.clip(x[i] + drift(x[i], sigma) * step + noise, 1e-9, 1 - 1e-9)
    return x.T, drift


def gaussian(centre, spread):
    return PathSummary(np.asarray(centre) / spread**2, np.asarray(spread**-2.0))


def test_ratio_is_the_limit_of_gaussian_increments():
    eta, theta, rho, times = [0.4, 1.2], (3, 2), 2.0, np.linspace(0, 0.5, 20_001)
    x, drift = euler_paths(5, eta, theta, rho, times, 5, seed=0)
    start, step = x[:, :-1], times[1]

    def euler(sigma):
        scale = np.sqrt(start * (1 - start) * step / rho)
        return stats.norm.logpdf(np.diff(x), drift(start, sigma) * step, scale).sum(axis=1)

    found = summarise(times, x, theta=theta, h=0.2, rho=rho).log_likelihood_ratio(7, reference=2)
    # The two differ by (5ρη′/4)·Σ(ΔX² − its mean), whose sd is below 3·√(2·0.5·step)/8 = 0.002.
    assert_allclose(found, euler(7) - euler(2), atol=0.008)


def test_standardised_error_is_standard_normal_and_information_is_fishers():
    eta, theta, rho, times = np.array([0.4, 1.2]), np.array([2.0, 2.0]), 2.0, np.linspace(0, 20, 8001)
    x, _ = euler_paths(4, eta, theta, rho, times, 500, seed=1)
    path = summarise(times[1000:], x[:, 1000:], theta=theta, eta=eta, rho=rho)
    # At the true σ the score is a martingale whose variance is the information, at any duration.
    z = (path.score - 4 * path.information) / np.sqrt(path.information.mean())
    assert stats.kstest(z, "norm").pvalue > 1e-3
    expected = 17.5 * stationary_law.fisher_information(4 * eta, theta, rho, eta)
    assert abs(path.information.mean() - expected) < 4 * stats.sem(path.information)


def test_mle_by_hand():
    # ∫X = 0.9, ∫X(1−X) = 0.45, and so the numerator is 2·0.4 − (1·1.1 − 3·0.9) = 2.4.
    sigma, error = summarise([0, 1, 2], [0.2, 0.5, 0.6], theta=(1, 3)).mle()
    assert_allclose([sigma, error], [2.4 / 0.45, 2 / np.sqrt(0.45)])


def test_pieces_add_up_and_order_and_repeats_do_not_matter():
    rng = np.random.default_rng(2)
    times, x = np.sort(rng.random(50)), rng.random((3, 50))
    known = {"theta": rng.random((3, 2)), "h": rng.random((2, 1)), "rho": rng.uniform(1, 2, 3)}
    whole = summarise(times, x, **known)
    rows = rng.permutation(np.append(np.arange(50), [3, 3, 49]))
    pieces = summarise(times[:20], x[:, :20], **known) + summarise(times[19:], x[:, 19:], **known)
    assert whole.score.shape == whole.information.shape == (2, 3)
    for other in (pieces, summarise(times[rows], x[:, rows], **known)):
        assert_allclose(other.mle(), whole.mle())
    single = summarise(times, x[2], theta=known["theta"][2], h=known["h"][1, 0], rho=known["rho"][2])
    assert_allclose(single.score, whole.score[1, 2])


@pytest.mark.parametrize(
    ("centre", "spread", "scale"), [(3, 2, 5), (3, 1e-4, 1e4), (3, 1e4, 1e-4), (1e3, 1, 1), (-40, 0.5, 2)]
)
def test_normal_prior_is_conjugate_under_every_loss(centre, spread, scale):
    sd = (spread**-2 + scale**-2) ** -0.5
    mean = sd**2 * (centre / spread**2 + 1 / scale**2)
    for loss, expected in [
        ("quadratic", mean),
        ("absolute", mean),
        (lambda error: np.abs(error) * np.where(error > 0, 1, 9), mean + sd * special.ndtri(0.9)),
        (lambda error: np.expm1(2 * error / sd) - 2 * error / sd, mean - sd),  # LINEX
    ]:
        assert abs(gaussian(centre, spread).bayes(stats.norm(1, scale), loss) - expected) < 1e-4 * sd


def test_uniform_prior_truncates_the_likelihood():
    centre = np.array([[-30.0, 0.5], [4.0, 200.0]])
    exact = stats.truncnorm(-centre / 2, (5 - centre) / 2, centre, 2)
    assert_allclose(gaussian(centre, 2).bayes(stats.uniform(0, 5)), exact.mean(), rtol=1e-8)
    assert_allclose(gaussian(centre, 2).bayes(stats.uniform(0, 5), "absolute"), exact.median(), rtol=1e-8)


def test_prior_with_a_pole():
    def integral(power):
        return integrate.quad(lambda s: np.exp(-s - (s - 1) ** 2 / 8), 0, 50, weight="alg", wvar=(power, 0))[
            0
        ]

    assert_allclose(gaussian(1, 2).bayes(stats.gamma(0.2)), integral(0.2) / integral(-0.8), rtol=1e-7)


def test_all_or_nothing_loss_finds_the_higher_of_two_modes():
    prior, grid = stats.dweibull(4, scale=5), np.linspace(-12, 12, 240_001)
    cdf = np.cumsum(prior.pdf(grid) * stats.norm.pdf(grid, 0.3, 4))
    expected = grid[5000 + np.argmax(cdf[10_000:] - cdf[:-10_000])]
    assert abs(gaussian(0.3, 4).bayes(prior, lambda error: np.abs(error) > 0.5) - expected) < 0.01


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: summarise([0], [0.5], theta=(1, 1)), "two or more"),
        (lambda: summarise([0, 1], [0.5, 12], theta=(1, 1)), r"x\[1\] is 12"),
        (lambda: summarise([0, 1, 2], [0.5, 0.2], theta=(1, 1)), "one entry per time"),
        (lambda: summarise([0, 1, 1], [0.5, 0.2, 0.3], theta=(1, 1)), "two different values at time 1"),
        (lambda: summarise([0, 1], [[0.5, 0.2], [0, 0]], theta=(0, 0)).mle(), r"information\[1\] is 0"),
        (lambda: gaussian(0, 1).bayes(stats.poisson(3)), "continuous SciPy"),
        (lambda: gaussian(0, 1).bayes(stats.norm(0, -1)), "median nan"),
        (lambda: gaussian(0, 1).bayes(stats.norm(), "squared"), "loss is 'squared'"),
        (lambda: gaussian(0, 1).bayes(stats.norm(), lambda error: error), "0 or more"),
        (lambda: gaussian(0, 1).bayes(stats.norm(), lambda error: max(error, 0)), "np.vectorize"),
        (lambda: gaussian(0, 1).bayes(stats.gamma(0.05, loc=1)), "cannot be integrated"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_estimator_on_exact_paths_has_variance_one_over_the_information():
    diffusion, duration, size = Diffusion(4, theta=(2, 2)), 400, 400
    rng, times = np.random.default_rng(3), np.linspace(0, duration, 20_001)
    x = diffusion.sample_path(diffusion.sample_stationary(size=size, rng=rng), times, rng=rng)
    sigma, standard_error = summarise(times, x, theta=(2, 2)).mle()
    z = (sigma - 4) * np.sqrt(duration * diffusion.fisher_information())
    assert abs(z.mean()) < 4 / np.sqrt(size)
    assert abs(z.var() - 1) < 4 * np.sqrt(2 / size)
    assert stats.kstest((sigma - 4) / standard_error, "norm").pvalue > 1e-3
