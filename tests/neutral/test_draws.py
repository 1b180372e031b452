"""Neutral draws against the kernel's law, and against closed forms for the moments."""

import math

import numpy as np
import pytest
from scipy import special, stats

from pymc_wf._numba import jit
from pymc_wf.neutral import variates
from pymc_wf.neutral.draws import bridge_point, fill_bridge, forward_point
from tests.neutral import cases
from tests.neutral.laws import bridges, chi_square, compare, points

PI, INF, FLOOR = math.pi, math.inf, 1e-100
LEVEL = 1e-4  # for each of about a hundred tests
SIZE = 40_000

# Each is (before, after, u, v, θ₁, θ₂).
SHORT = [
    (0.01, 0.01, 0.2, 0.3, 0.1, 0.1),
    (0.02, 0.03, 0.0, 0.25, 1e-8, 1e-8),
    (0.004, 0.02, PI, 2.9, 3.0, 0.3),
    (0.015, 0.015, 1.0, 1.2, 20.0, 0.02),
    (0.03, 0.03, 0.3, 0.2, FLOOR, FLOOR),
]
BRIDGES = [
    *SHORT,
    (1e-12, 3e-12, 1.0, 1.000001, 0.1, 0.1),
    (1e-12, 1e-12, 0.0, 2e-6, 0.4, 0.1),
    (0.01, 0.01, 1.5, 1.7, 0.1, 5.0),
    (0.04, 0.04, 1.3, 1.6, 0.1, 9.0),  # a coin with many points
    (0.02, 0.02, 0.2, 0.0, FLOOR, 1.0),
    (0.06, 0.06, 1.4, 1.7, 0.1, 0.1),
    (0.25, 0.25, 1.16, 1.77, 0.1, 0.1),
    (0.2, 0.6, 0.0, 0.5, 0.1, 2.5),
    (0.3, 0.3, 0.0, PI, 1e-8, 1e-8),
    (0.5, 0.2, PI, 2.0, 0.5, FLOOR),
    (1.0, 2.0, 0.4, 0.1, FLOOR, FLOOR),
    (0.1, 0.1, 2.0, 2.5, 12.0, 7.0),
    (0.001, 1.0, 0.05, 2.0, 0.3, 0.3),
    (1000.0, 1000.0, 0.0, PI, 1e-3, 0.7),
]
FORWARD = [
    (1e-12, INF, 0.0, 0.0, 0.3, 0.1),
    (1e-6, INF, 1.16, 0.0, 0.1, 0.1),
    (0.01, INF, 0.15, 0.0, FLOOR, FLOOR),
    (0.01, INF, 1.5, 0.0, 0.01, 8.0),
    (0.03, INF, 1.4, 0.0, 1e-8, 1e-8),
    (0.02, INF, PI, 0.0, 0.5, 20.0),
    (0.05, INF, 1.57, 0.0, 2.0, 0.1),
    (0.15, INF, 0.5, 0.0, 1e-8, 0.1),
    (0.5, INF, 0.0, 0.0, 1.0, 1.0),
    (2.0, INF, 2.5, 0.0, FLOOR, FLOOR),
    (1000.0, INF, PI, 0.0, 1e-4, 1e-3),
]
# These need adaptive rejection, which is slower.
EXTREME = [
    (5e-7, 5e-7, 0.0, PI, 0.1, 0.1),
    (1e-7, 9e-7, PI, 0.0, FLOOR, 20.0),
    (0.03, 0.05, 0.0, PI, 1e-8, 1e-8),
    (0.06, 0.3, 0.1, 3.0, 0.2, 0.05),
    (0.1, 0.1, 0.3, 0.6, 0.05, 80.0),
    (0.1, 0.2, 0.0, 0.1, FLOOR, 300.0),
    (0.002, 0.003, 0.5, 1.0, 1000.0, 1000.0),
    (0.05, INF, 1.8, 0.0, 150.0, 1e-7),
    (0.003, INF, 0.0, 0.0, 1000.0, 0.5),
]


@pytest.mark.parametrize("law", BRIDGES + FORWARD + EXTREME, ids=str)
def test_law_of_a_point(law):
    p, total = compare(points(np.random.default_rng(0), 2500 if law in EXTREME else SIZE, *law), *law)
    assert total == pytest.approx(1, abs=1e-6 + 1e-14 / min(law[:2]))
    assert p > LEVEL


@pytest.mark.parametrize("law", SHORT, ids=str)
def test_a_gaussian_bridge_would_be_caught(law):
    before, after, u, v, *_ = law
    share = before / (before + after)
    angles = np.random.default_rng(0).normal(u + share * (v - u), math.sqrt(share * after), SIZE)
    assert compare(PI - abs(PI - abs(angles)), *law)[0] < 1e-12


@pytest.mark.parametrize("span", [0.002, 0.04, 0.3, 3.0])
@pytest.mark.parametrize("ends", [(0.0, 0.1, 0.1, 0.1), (1.4, 1.5, 0.3, 6.0), (3.0, PI, 2.0, FLOOR)], ids=str)
def test_law_of_each_point_of_a_run(span, ends):
    times = span * np.array([0, 0.02, 0.3, 0.3, 0.55, 0.9, 1])
    angles = bridges(np.random.default_rng(1), SIZE // 2, times, *ends)
    np.testing.assert_array_equal(angles[:, 2], angles[:, 3])
    for i in (1, 3, 5):
        assert compare(angles[:, i], times[i], span - times[i], *ends)[0] > LEVEL


@jit
def _free_paths(rng, size, times, u, theta1, theta2):
    angles = np.full((size, len(times)), u)
    for i in range(size):
        angles[i, -1] = forward_point(rng, times[-1], u, theta1, theta2)
        fill_bridge(rng, times, angles[i], np.int64(0), len(times) - 1, theta1, theta2)
    return angles


@pytest.mark.parametrize("span", [0.01, 0.08, 1.0])
@pytest.mark.parametrize(("u", "a", "b"), [(0.2, 0.1, 0.4), (1.5, 0.5, 5.0), (2.9, 2.0, 1e-8)])
def test_a_filled_forward_draw_has_the_moments_of_the_diffusion(span, u, a, b):
    """Polynomial eigenfunctions of the generator give martingales, with no appeal to the kernel."""
    times = span * np.array([0, 0.1, 0.35, 0.5, 0.9, 1])
    x = np.sin(_free_paths(np.random.default_rng(2), SIZE, times, u, a, b) / 2) ** 2
    for n in (1, 2, 3):
        values = special.eval_jacobi(n, b - 1, a - 1, 2 * x - 1)
        changes = values[:, 1:] - values[:, :-1] * np.exp(-n * (n + a + b - 1) * np.diff(times) / 2)
        for terms in (changes, changes[:, 1:] * (x - x.mean(axis=0))[:, 1:-1]):
            assert (abs(terms.mean(axis=0)) < 4.5 * stats.sem(terms)).all()


def test_a_far_end_that_is_all_but_lost():
    """With no mutation, any end near enough to 0 gives the same bridge, which the atom at 0 does not."""
    rng = np.random.default_rng(0)
    near, nearer = (
        [bridge_point(rng, 0.036, 0.06, 2.56, v, FLOOR, FLOOR) for _ in range(400)] for v in (1e-6, 2.5e-19)
    )
    assert stats.ks_2samp(near, nearer).pvalue > LEVEL


def test_ties_and_empty_spans():
    rng = np.random.default_rng(0)
    assert forward_point(rng, 0.0, 0.7, 0.1, 0.1) == 0.7
    assert forward_point(rng, 1e-60, 0.7, 0.1, 0.1) == pytest.approx(0.7, abs=1e-13)
    assert bridge_point(rng, 0.0, 1.0, 0.7, 2.0, 0.1, 0.1) == 0.7
    assert bridge_point(rng, 1.0, 0.0, 0.7, 2.0, 0.1, 0.1) == 2.0
    for span in (1e-3, 5.0):
        [angles] = bridges(rng, 1, span * np.array([0, 0, 0.5, 1, 1]), 2.1, 2.2, 0.1, 0.1)
        assert list(angles[[1, 3]]) == [2.1, 2.2]


def test_any_valid_arguments_give_angles():
    rng = np.random.default_rng(3)
    for _ in range(2000):
        before, after, *ends = law = cases.point(rng)
        angles = points(rng, 2, *law)
        if after < INF:
            angles = np.append(angles, bridges(rng, 1, before * np.sort(rng.random(5)), *ends))
        assert ((angles >= 0) & (angles <= PI)).all(), law


@pytest.mark.parametrize(
    "law",
    [(0.000243, 0.0293, 0.971, 0.802, 0.000128, 9760.0), (0.000242, 0.00859, 1.94, 2.01, 7620.0, 0.0293)],
)
def test_a_bridge_whose_slope_overflows_before_its_density(law):
    """A leap of θ leaves the old knots this far in a tail."""
    angles = points(np.random.default_rng(0), 100, *law)
    assert ((angles > 0) & (angles < PI)).all()


@pytest.mark.parametrize("position", range(6))
def test_nan_raises(position):
    arguments = [0.1, 0.1, 1.0, 1.2, 0.5, 0.5]
    arguments[position] = math.nan
    with pytest.raises(ValueError, match="invalid"):
        bridge_point(np.random.default_rng(0), *arguments)


@pytest.mark.slow
def test_laws_at_random_arguments():
    rng = np.random.default_rng(4)
    values = []
    for _ in range(200):
        law = cases.point(rng)
        slow = max(law[4:]) > 20
        values.append(compare(points(rng, 600 if slow else 20_000, *law), *law)[0])
        assert values[-1] > 1e-6, law
    assert stats.combine_pvalues(values).pvalue > LEVEL


@jit
def _variates(rng, size, a, b):
    values = np.empty((size, 4))
    for i in range(size):
        values[i, 0], values[i, 1] = variates.gamma(rng, a), variates.mixed_gamma(rng, a, b)
        values[i, 2], values[i, 3] = variates.poisson(rng, b), variates.bessel_count(rng, a, b * b)
    return values


@pytest.mark.parametrize(("a", "b"), [(0.05, 0.3), (0.7, 13.0), (1.0, 16.5), (30.0, 20.0), (2.5, 3000.0)])
def test_variates(a, b):
    gamma, mixed, poisson, bessel = _variates(np.random.default_rng(5), SIZE, a, b).T
    assert stats.kstest(gamma, stats.gamma(a).cdf).pvalue > LEVEL
    assert stats.kstest(2 * mixed, stats.ncx2(2 * a, 2 * b).cdf).pvalue > LEVEL
    j = np.arange(int(2 * b) + 40)
    weights = special.softmax(2 * j * math.log(b) - special.gammaln(j + 1) - special.gammaln(j + a))
    for found, masses in ((poisson, stats.poisson.pmf(j, b)), (bessel, weights)):
        assert chi_square(np.bincount(found.astype(int), minlength=len(j)), masses) > LEVEL
