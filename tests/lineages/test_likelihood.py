"""The approximate likelihood against exact ones, and its derivatives against differences."""

import numpy as np
import pytest
from scipy import special, stats

from pymc_wf.lineages.likelihood import log_likelihood
from pymc_wf.lineages.series import LineageSeries, late_arrivals
from pymc_wf.lineages.smoothing import draw_frequencies
from pymc_wf.lineages.sweep import derivatives
from tests.lineages.populations import evolve, exact_log_likelihood, sample

TIMES = np.array([0, 3, 7, 8, 15.0])
# One falls and vanishes, one rises, one arrives late, and one comes and goes.
COUNTS = np.array([[50, 30, 10, 0, 0], [20, 30, 60, 70, 90], [0, 0, 3, 1, 9], [5, 0, 0, 2, 0]])


def value(times, counts, s, size, overdispersion=0.0):
    series = LineageSeries.of(times, counts, late=False)
    rates = np.repeat(np.array(s, float)[:, None], len(times), axis=1)
    return log_likelihood(series, rates, np.full(len(times), float(size)), overdispersion).value


def test_with_no_drift_or_selection_it_is_the_dirichlet_multinomial():
    totals = COUNTS.sum(axis=1)
    orders = special.gammaln(COUNTS.sum(axis=0) + 1).sum() - special.gammaln(COUNTS + 1).sum()
    exact = (
        orders + special.gammaln(totals + 1).sum() + special.gammaln(4) - special.gammaln(totals.sum() + 4)
    )
    assert value(TIMES, COUNTS, np.zeros(4), 1e12) == pytest.approx(exact, abs=0.03)


def test_only_differences_in_s_matter_and_the_order_of_lineages_does_not():
    s = np.array([-0.2, 0.1, 0.15, 0])
    plain = value(TIMES, COUNTS, s, 200, 0.01)
    assert value(TIMES, COUNTS, s + 3, 200, 0.01) == pytest.approx(plain, abs=1e-5)
    assert value(TIMES, COUNTS[::-1], s[::-1], 200, 0.01) == pytest.approx(plain, abs=1e-5)


@pytest.mark.parametrize("overdispersion", [0, 0.05])
def test_the_chances_of_all_counts_sum_to_one(overdispersion):
    def chance(a, b):
        counts = np.array([[a, b], [12 - a, 12 - b]])
        return np.exp(value([0, 10], counts, [0.05, 0], 100, overdispersion))

    assert sum(chance(a, b) for a in range(13) for b in range(13)) == pytest.approx(1, abs=0.1)


def test_the_gradient():
    series = LineageSeries.of(TIMES, COUNTS, late=True)
    assert list(series.arrivals) == [0, 0, 2, 0]
    rng = np.random.default_rng(1)
    point = [rng.normal(0, 0.1, COUNTS.shape), rng.uniform(100, 300, 5), 0.01]
    found = log_likelihood(series, *point, gradient=True)
    steps = [1e-4 * rng.normal(size=COUNTS.shape), 0.1 * rng.normal(size=5), 1e-5]
    for i, step in enumerate(steps):
        up, down = (
            log_likelihood(series, *point[:i], point[i] + sign * step, *point[i + 1 :]).value
            for sign in (1, -1)
        )
        assert np.sum(found[i + 1] * step) == pytest.approx((up - down) / 2, rel=1e-4)


def test_the_information_is_the_gradients_slope():
    census = LineageSeries.of(TIMES, COUNTS, late=True).census(150.0, 0.02)
    rng = np.random.default_rng(2)
    growth = rng.normal(0, 0.3, COUNTS.shape)
    basis = rng.normal(size=(5, 1))
    found = derivatives(census, growth, basis, True)
    up, down = (derivatives(census, growth + h * basis.T, basis, False).growth for h in (1e-5, -1e-5))
    np.testing.assert_allclose(found.projected[..., 0], (down - up) / 2e-5, atol=1e-3)
    np.testing.assert_allclose(found.information @ basis, found.projected.sum(axis=0), atol=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_three_lineages_against_the_exact_chain(seed):
    """At 50 chromosomes, where the diffusion itself is rough. The bounds are those of docs/lineages.md."""
    rng = np.random.default_rng(seed)
    times = [0, 3, 6, 9, 12]
    counts = sample(rng, evolve(rng, [0.5, 0.3, 0.2], [0, 0.05, 0.1], 50, times), 40)
    axis = np.linspace(-0.5, 0.6, 9)
    grid = np.array([(0, a, b) for a in axis for b in axis])
    prior = stats.norm(0, 0.2).logpdf(grid).sum(axis=1)
    exact = np.array([exact_log_likelihood(times, counts, s, 50) for s in grid])
    ours = np.array([value(times, counts.T, s, 50) for s in grid])
    moments = []
    for logs in (exact, ours):
        weights = special.softmax(logs + prior)
        mean = weights @ grid[:, 1:]
        moments.append((mean, np.sqrt(weights @ (grid[:, 1:] - mean) ** 2)))
    (mean, sd), (our_mean, our_sd) = moments
    assert np.all(np.abs(our_mean - mean) < 0.15 * sd)
    np.testing.assert_allclose(our_sd, sd, rtol=0.1)
    assert special.logsumexp(ours + prior) == pytest.approx(special.logsumexp(exact + prior), abs=0.5)


def test_who_is_late():
    counts = np.array([[500, 500, 500, 0], [0, 9, 9, 0], [0, 0, 9, 0], [0, 0, 0, 9], [0, 0, 0, 0]], float)
    # The fourth is all that its date has, so it cannot be spent on its own start.
    assert list(late_arrivals(counts)) == [0, 0, 2, 0, 4]
    assert not late_arrivals(np.minimum(counts, 5)).any()


def test_drawn_frequencies_hold_the_true_ones():
    rng = np.random.default_rng(3)
    times = np.arange(0, 21, 4)
    path = evolve(rng, rng.dirichlet(np.ones(5000)), np.zeros(5000), 250_000, times)
    census = LineageSeries.of(times, sample(rng, path, 50_000).T, late=False).census(250_000.0, 0.0)
    drawn = np.array([draw_frequencies(census, np.zeros((5000, 6)), rng) for _ in range(19)])
    # The truth's rank among 19 draws is uniform on 0 to 19, with ties at 0 broken at random.
    ranks = (drawn < path).sum(axis=0) + rng.integers((drawn == path).sum(axis=0) + 1)
    quarters = [np.bincount(own // 5) / 5000 for own in ranks]
    np.testing.assert_allclose(quarters, 0.25, atol=4 * np.sqrt(0.25 * 0.75 / 5000))
    assert (drawn[:, -1] == 0).mean() == pytest.approx((path[-1] == 0).mean(), abs=0.02)
