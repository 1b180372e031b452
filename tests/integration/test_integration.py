"""Quadrature and importance sampling, on posteriors whose answers are known."""

import contextlib

import arviz as az
import numpy as np
import pytest
from scipy import special, stats

from pymc_wf.integration import IntegrationError, Target, integrate
from pymc_wf.integration.importance import pareto_k
from pymc_wf.integration.interpolation import TOLERANCE, interpolate
from pymc_wf.integration.mixture import fit_mixture
from pymc_wf.integration.strata import strata
from tests.cases import assert_moments, grid_moments


def standard(points):
    return stats.norm.logpdf(points).sum(axis=1)


def peaks(centres, width, shares):
    """A likelihood of Gaussian peaks, and its log evidence and posterior mean under a standard prior."""
    centres = np.array(centres, float)
    masses = np.log(shares) + stats.norm.logpdf(centres, 0, np.hypot(1, width)).sum(axis=1)

    def log_likelihood(points):
        return special.logsumexp(
            stats.norm.logpdf(points[:, None], centres, width).sum(axis=2), axis=1, b=shares
        )

    return log_likelihood, special.logsumexp(masses), special.softmax(masses) @ centres / (1 + width**2)


@pytest.mark.parametrize(
    ("centres", "width", "shares"),
    [
        ([[0.3]], 1e-4, [1]),
        ([[6.0]], 0.1, [1]),
        ([[-1.1], [0.8]], 0.02, [0.3, 0.7]),
        ([[0.5, -1]], 0.003, [1]),
        ([[-1, 1], [1, -0.5]], 0.1, [0.3, 0.7]),
        ([np.linspace(-1, 1, 8)], 0.2, [1]),
    ],
)
def test_peaks(centres, width, shares):
    log_likelihood, evidence, mean = peaks(centres, width, shares)
    found = integrate(Target(len(mean), standard, log_likelihood), 2000, np.random.default_rng(0))
    assert found.log_evidence == pytest.approx(evidence, abs=4 * found.error + 1e-4)
    assert (abs(found.points.mean(axis=0) - mean) < 4 * found.points.std(axis=0) / found.effective**0.5).all()
    if len(shares) == 1:
        assert found.points.std(axis=0) == pytest.approx(
            width / np.hypot(1, width), rel=4 / (2 * found.effective) ** 0.5
        )
    # ArviZ must not take resampled copies for new draws.
    assert 1000 < az.ess(found.points[:, 0].reshape(4, -1)) < 1.25 * found.effective


def test_a_cliff_and_a_plateau():
    found = integrate(
        Target(1, standard, lambda z: np.where(z[:, 0] > 0.37, 0, -np.inf)), 2000, np.random.default_rng(0)
    )
    assert found.log_evidence == pytest.approx(stats.norm.logsf(0.37), abs=1e-3)
    assert stats.kstest(found.points[:, 0], stats.truncnorm(0.37, np.inf).cdf).pvalue > 1e-3


@pytest.mark.parametrize("seed", range(8))
def test_the_neck_of_a_funnel_is_found(seed):
    """As for s times the time since a late onset, where the counts say little."""

    def log_prior(points):
        width = stats.norm.sf(points[:, 1]) + 0.01
        return stats.norm.logpdf(points[:, 0], 0, width) + stats.norm.logpdf(points[:, 1])

    def log_likelihood(points):
        return -2 * points[:, 0] ** 2

    found = integrate(Target(2, log_prior, log_likelihood), 400, np.random.default_rng(seed))
    expected = np.log(np.mean((1 + 4 * np.linspace(0.01, 1.01, 10_001) ** 2) ** -0.5))
    assert found.log_evidence == pytest.approx(expected, abs=4 * found.error)


@pytest.mark.parametrize("noise", [0.02, 0.3, 3])
def test_a_hierarchy_is_found_quickly_and_its_funnel_covered(noise):
    """Ten effects are a log-normal spread times standard scores, and each is seen with noise."""
    rng = np.random.default_rng(1)
    seen = rng.normal(0, np.hypot(0.5, noise), 10)

    def effects(points):
        return np.exp(points[:, :1]) * points[:, 1:]

    def log_likelihood(points):
        return stats.norm.logpdf(seen, effects(points), noise).sum(axis=1)

    found = integrate(Target(11, standard, log_likelihood, combine=effects, governing=(0,)), 1000, rng)
    grid, step = np.linspace(-8, 8, 1601, retstep=True)
    logs = stats.norm.logpdf(seen, 0, np.hypot(np.exp(grid[:, None]), noise)).sum(1) + stats.norm.logpdf(grid)
    assert found.log_evidence == pytest.approx(special.logsumexp(logs, b=step), abs=4 * found.error)
    assert_moments(found.points[:, 0].reshape(4, -1), *grid_moments(grid, logs))
    assert found.evaluations < 6000


def test_fitting_many_proposals_does_not_lower_the_evidence():
    log_likelihood, evidence, _ = peaks([np.linspace(-1, 1, 12)], 0.5, [1])
    target = Target(12, standard, log_likelihood)
    found = [integrate(target, 1000, np.random.default_rng(seed)) for seed in range(6)]
    mean = np.mean([own.log_evidence for own in found])
    assert mean == pytest.approx(evidence, abs=4 * found[0].error / len(found) ** 0.5)


def bent_ridge(size, bend, width):
    """The data fix the sum of two terms, of which the first saturates at `bend`. Also that one's moments."""

    def log_likelihood(points):
        total = np.minimum(points[:, 0], bend) + points[:, 1]
        return stats.norm.logpdf(total, 0.1, width) + stats.norm.logpdf(points[:, 2:], 0, 0.3).sum(axis=1)

    grid = np.linspace(-8, 8, 1601)
    logs = stats.norm.logpdf(np.minimum(grid, bend), 0.1, np.hypot(1, width)) + stats.norm.logpdf(grid)
    return Target(size, standard, log_likelihood), grid_moments(grid, logs)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("size", [2, 3, 5])
def test_a_ridge_is_followed_past_its_bend(size, seed):
    """A seventh of the mass lies beyond."""
    target, moments = bent_ridge(size, 1.0, 0.03)
    found = integrate(target, 1000, np.random.default_rng(seed))
    assert_moments(found.points[:, 0].reshape(4, -1), *moments)


@pytest.mark.parametrize("bend", [-0.7, 0.25])
def test_a_ridge_that_is_met_beyond_its_bend_is_followed_back_or_refused(bend):
    target, moments = bent_ridge(5, bend, 0.01)
    answers = []
    for seed in range(100, 108):
        with contextlib.suppress(IntegrationError):
            answers.append(integrate(target, 1000, np.random.default_rng(seed)))
    assert answers
    for found in answers:
        assert_moments(found.points[:, 0].reshape(4, -1), *moments)


@pytest.mark.parametrize("seed", range(6))
def test_a_ridge_may_end_at_a_wall(seed):
    def log_likelihood(points):
        return np.where(points[:, 0] < 0.3, stats.norm.logpdf(points[:, :2].sum(axis=1), 0, 0.02), -np.inf)

    found = integrate(Target(4, standard, log_likelihood), 1000, np.random.default_rng(seed))
    grid = np.linspace(-8, 0.3, 4001)
    logs = stats.norm.logpdf(grid, 0, np.hypot(1, 0.02)) + stats.norm.logpdf(grid)
    assert_moments(found.points[:, 0].reshape(4, -1), *grid_moments(grid, logs))


def test_a_level_tail_is_followed_only_while_it_has_weight():
    asked = []

    def log_likelihood(points):
        asked.extend(points[:, 0])
        return np.logaddexp(stats.norm.logpdf(points[:, 0], 0, 0.1), -6.0)

    found = integrate(Target(1, standard, log_likelihood), 2000, np.random.default_rng(0))
    expected = np.logaddexp(stats.norm.logpdf(0, 0, np.hypot(1, 0.1)), -6.0)
    assert found.log_evidence == pytest.approx(expected, abs=found.error + 1e-4)
    assert np.abs(asked).max() < 4


def test_a_warped_proposal_has_the_density_that_it_states():
    rng = np.random.default_rng(2)
    points = rng.standard_normal((3000, 5))
    points[:, 1:] = points[:, 1:] * np.exp(0.3 * points[:, :1]) + 0.2 * points[:, :1] ** 2
    proposal = fit_mixture(points, np.full(3000, 1 / 3000), 0, (0,))
    drawn = proposal.draw(rng, 100_000)
    ratios = np.exp(stats.norm.logpdf(drawn, 0, 0.7).sum(axis=1) - proposal.log_density(drawn))
    assert proposal.warp and ratios.mean() == pytest.approx(1, abs=4 * stats.sem(ratios))


@pytest.mark.parametrize("slight", [0.03, 0.2])
def test_hundreds_of_minor_coordinates(slight):
    slopes = np.append(np.full(5, 0.6), np.full(195, slight))

    def log_likelihood(points):
        return stats.norm.logpdf(points[:, 0], 0.5, 0.05) + points[:, 1:] @ slopes

    found = integrate(Target(201, standard, log_likelihood, minor=200), 1000, np.random.default_rng(0))
    expected = stats.norm.logpdf(0.5, 0, np.hypot(1, 0.05)) + slopes @ slopes / 2
    assert found.log_evidence == pytest.approx(expected, abs=4 * found.error)
    assert found.points[:, 1:6].mean() == pytest.approx(0.6, abs=4 / (5 * found.effective) ** 0.5)


@pytest.mark.parametrize("error", [0.25, 3.0])
def test_a_rough_likelihood_is_corrected_by_the_exact_one(error):
    """The smaller error is weighted away; after the larger, the search begins again."""

    def exact(points):
        return stats.norm.logpdf(points, 1.0, 0.5).sum(axis=1)

    def rough(points):
        return exact(points) + 2.0 + error * (points[:, 0] - 0.8) / 0.2**0.5

    found = integrate(Target(4, standard, rough, exact=exact), 4000, np.random.default_rng(0))
    assert found.log_evidence == pytest.approx(4 * stats.norm.logpdf(1, 0, 1.25**0.5), abs=4 * found.error)
    assert found.points.mean(axis=0) == pytest.approx(0.8, abs=4 * (0.2 / (0.6 * found.effective)) ** 0.5)


def test_coarse_strata_of_many_coordinates_are_even_and_compact():
    points = np.random.default_rng(0).standard_normal((1024, 3)) * [1, 100, 0.01]
    labels = strata(points, 3)
    assert (np.bincount(labels) == 8).all()
    within = np.mean([points[labels == label].var(axis=0) for label in range(128)], axis=0)
    assert (within < 0.15 * points.var(axis=0)).all()


def test_a_posterior_that_defeats_it_is_refused():
    def thin_shell(points):
        return -(((np.linalg.norm(points, axis=1) - 2) / 0.002) ** 2)

    with pytest.raises(IntegrationError, match="effective"):
        integrate(Target(4, standard, thin_shell), 2000, np.random.default_rng(0))


SURFACES = {
    "a curved ridge": (lambda a, b: -((a - 0.3 * b**2) ** 2) - np.log(np.cosh(b)), 0.8),
    "kinks": (lambda a, b: -(a**2) - 2 * abs(b) - abs(b - 1), 0.05),
    "a step": (lambda a, b: -(a**2) + (b > 0.3), 0.05),
    "a wall": (lambda a, b: np.where(b < 1, -(a**2) - b, -np.inf), 0.5),
    "ripples": (lambda a, b: -(a**2) + np.sin(40 * b), 0),
}


@pytest.mark.parametrize("name", SURFACES)
@pytest.mark.parametrize("size", [2, 3])
def test_interpolation_is_right_or_declines(name, size):
    (function, least_share), rng = SURFACES[name], np.random.default_rng(0)
    points, new = rng.standard_normal((2, 1000, size))
    guesses, truth = interpolate(points, function(*points.T[:2]), new), function(*new.T[:2])
    sure = ~np.isnan(guesses)
    assert sure.mean() >= least_share / (size - 1) ** 2
    # The share of the probability that the guesses misplace.
    assert abs(np.exp(guesses) - np.exp(truth))[sure].sum() < 2 * TOLERANCE * np.exp(truth).sum()


@pytest.mark.parametrize("k", [-0.3, 0.2, 0.9])
def test_pareto_k(k):
    weights = stats.genpareto(k).rvs(100_000, random_state=1)
    assert pareto_k(np.log(weights)) == pytest.approx(k, abs=4 * (1 + k) / 948**0.5)


@pytest.mark.parametrize("size", [1, 2])
def test_one_draw_of_each_stratum_stands_for_it_even_on_a_curved_ridge(size):
    rng = np.random.default_rng(0)
    along, across = rng.standard_normal((2, 2000))
    points = np.column_stack([along + 0.3 * along**2 + 0.1 * across, along])[:, -size:]
    found = strata(points)
    chosen = np.unique(found, return_index=True)[1][np.unique(found, return_inverse=True)[1]]
    assert len(set(found)) <= 324
    for values in (along, across)[:size]:
        assert np.corrcoef(values, values[chosen])[0, 1] > 0.95
        assert values[chosen].std() == pytest.approx(values.std(), rel=0.02)
