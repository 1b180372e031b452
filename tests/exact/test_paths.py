"""Selected paths and bridges against the backward equation.

reference/paths.json holds, for each model, the joint probabilities of the counts in samples of three
chromosomes at two times. They come from Chebyshev collocation and dense matrix exponentials, and
agree to 1e-12 between degrees 64 and 96.
"""

import json
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

from pymc_wf import Diffusion, Piecewise
from tests.neutral import cases

CASES = json.loads((Path(__file__).parents[1] / "reference" / "paths.json").read_text())
BRIDGED = [name for name, case in CASES.items() if case["bridge"]]
LIMIT = 4.5  # standard errors, for each of about 500 probabilities


def diffusion_of(case):
    sigma, rho = (Piecewise(case["changes"], case[name]) for name in ("sigma", "rho"))
    return Diffusion(sigma, theta=case["theta"], eta=case["eta"], rho=rho)


def worst_error(case, first, second):
    """The largest error of the joint probabilities, in standard errors."""
    one, other = (stats.binom.pmf(np.arange(4)[:, None], 3, x.clip(1e-200)) for x in (first, second))
    terms = one[:, None] * other
    return np.max(abs(terms.mean(axis=-1) - case["probabilities"]) / (stats.sem(terms, axis=-1) + 1e-8))


def bridged_error(case, size):
    """A forward draw of the end, and then a bridge to it, make a forward draw of both times."""
    rng, (middle, end) = np.random.default_rng(1), case["times"]
    ends = diffusion_of(case).sample_path(case["x0"], [end], size=size, rng=rng)[:, 0]
    middles = diffusion_of(case).sample_bridge(case["x0"], ends, end, [middle], rng=rng)[:, 0]
    return worst_error(case, middles, ends)


@pytest.mark.parametrize("size", [15_000, pytest.param(300_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", CASES)
def test_paths(name, size):
    case = CASES[name]
    paths = diffusion_of(case).sample_path(case["x0"], case["times"], size=size, rng=0)
    assert worst_error(case, *paths.T) < LIMIT


@pytest.mark.parametrize("size", [1200, pytest.param(15_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", BRIDGED)
def test_bridges(name, size):
    assert bridged_error(CASES[name], size) < LIMIT


@pytest.mark.parametrize(
    ("sigma", "rho", "h", "ends", "middle"),
    [
        ([30], [1], 0.5, (0.1, 0.15), 0.1),
        ([-9], [1.5], -1, (0.8, 0.7), 0.06),
        ([15, -15], [1, 1], 0.5, (0.3, 0.4), 0.08),
        ([-10, 16], [0.4, 2], 0.2, (0.3, 0.35), 0.13),
    ],
)
def test_a_bridge_point_has_the_product_of_two_transition_densities(sigma, rho, h, ends, middle):
    """The densities come from a grid in frequency, the second by the reversibility of the last epoch."""
    changes, theta, span = [0.08][: len(sigma) - 1], np.array([0.5, 0.8]), 0.2
    whole = Diffusion(Piecewise(changes, sigma), theta=theta, h=h, rho=Piecewise(changes, rho))
    last = Diffusion(sigma[-1], theta=theta, h=h, rho=rho[-1])
    shapes = theta * rho[np.searchsorted(changes, middle)]
    roots, weights = special.roots_jacobi(40, shapes[1] - 1, shapes[0] - 1)
    y = (roots + 1) / 2
    logs = whole.transition_logpdf(middle, ends[0], y) - stats.beta.logpdf(y, *shapes)
    logs += last.transition_logpdf(span - middle, ends[1], y) - last.stationary_logpdf(y)
    powers = np.arange(1, 4)[:, None]
    expected = y**powers @ special.softmax(logs + np.log(weights))

    def error(diffusion):
        terms = diffusion.sample_bridge(*ends, span, [middle], size=8000, rng=0).T ** powers
        return np.max(abs(terms.mean(axis=1) - expected) / stats.sem(terms, axis=1))

    assert error(whole) < 4
    assert error(Diffusion(theta=theta, rho=Piecewise(changes, rho))) > 10  # selection matters here


@pytest.mark.parametrize(("sigma", "h", "x"), [(30, 0.5, 0.3), (12, 3, 0.6), (-20, 0, 0.1)])
def test_a_bridge_at_many_times_has_the_law_of_the_path(sigma, h, x):
    diffusion, rng, size = Diffusion(sigma, theta=(0.3, 0.3), h=h), np.random.default_rng(2), 6000
    paths = diffusion.sample_path(x, np.linspace(0, 0.12, 7), size=size, rng=rng)
    again = diffusion.sample_bridge(x, paths[:, -1], 0.12, np.linspace(0, 0.12, 7), rng=rng)
    for terms in ((again - paths)[:, 1:-1], np.diff(again) ** 2 - np.diff(paths) ** 2):
        assert (abs(terms.mean(axis=0)) < LIMIT * stats.sem(terms)).all()


@pytest.mark.parametrize(("sigma", "x0"), [(300, 0.004), (2, 0.2), (-5, 0.7)])
def test_the_probability_of_fixation(sigma, x0):
    ends = Diffusion(sigma, theta=(0, 0)).sample_path(x0, [40], size=2000, rng=3)[:, 0]
    assert np.isin(ends, [0, 1]).all()
    assert stats.binomtest(int(ends.sum()), len(ends), np.expm1(-sigma * x0) / np.expm1(-sigma)).pvalue > 1e-3


@pytest.mark.parametrize(("sigma", "theta", "t"), [(1000, (5, 20), 0.004), (200, (300, 600), 0.002)])
def test_strong_forces_keep_the_stationary_law(sigma, theta, t):
    diffusion, rng = Diffusion(sigma, theta=theta, h=1.2), np.random.default_rng(4)
    ends = diffusion.sample_path(diffusion.sample_stationary(size=2000, rng=rng), [t], rng=rng)[:, 0]
    assert stats.ks_2samp(ends, diffusion.sample_stationary(size=20_000, rng=rng)).pvalue > 1e-3


@pytest.mark.parametrize("t", [1e-6, 1e-3, 0.05, 2.0])
@pytest.mark.parametrize(("x0", "theta"), [(0.3, (0.1, 0.1)), (1.0, (0, 3.0))])
def test_the_table_of_lineages_agrees_with_single_draws(t, x0, theta):
    diffusion = Diffusion(theta=theta, rho=2)
    tabled = diffusion.sample_path(x0, [1 + 2 * t], t0=1, size=600_000 if t < 1e-5 else 40_000, rng=5)
    single = diffusion.sample_path(x0, [1 + 2 * t], t0=np.ones(40_000), rng=6)
    assert stats.ks_2samp(tabled[:, 0].round(13), single[:, 0].round(13)).pvalue > 1e-3


def test_the_time_average_of_one_long_path_is_the_stationary_mean():
    diffusion = Diffusion(Piecewise([900], [30, -30]), theta=(8, 8))
    times = np.arange(1.0, 1801)
    for part, sigma in zip(np.split(diffusion.sample_path(0.5, times, rng=7), 2), (30, -30), strict=True):
        assert abs(part.mean() - Diffusion(sigma, theta=(8, 8)).stationary_moment()) < 4 * stats.sem(part)


def test_any_valid_arguments_give_frequencies():
    rng = np.random.default_rng(8)
    for _ in range(400):
        sigma, theta = rng.normal() * 10 ** rng.uniform(-8, 4), [cases.theta(rng), cases.theta(rng)]
        times = rng.random(3) * min(cases.span(rng), 300 / (sigma**2 + (abs(sigma) + 10) * sum(theta)))
        diffusion = Diffusion(sigma, theta=theta, eta=rng.normal(size=rng.integers(1, 9)))
        paths = diffusion.sample_path(np.sin(cases.angle(rng) / 2) ** 2, times, size=3, rng=rng)
        assert ((paths >= 0) & (paths <= 1)).all(), diffusion


@pytest.mark.parametrize(("sigma", "t"), [(200, 20_000), (1e12, 0.1), (1e200, 1)])
def test_too_much_work_is_refused(sigma, t):
    with pytest.raises(ValueError, match="not years"):
        Diffusion(sigma, theta=(0.1, 0.1)).sample_path(0.3, [t])


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
def test_a_long_simulation_can_be_interrupted():
    diffusion = Diffusion(100, theta=(1, 1))
    diffusion.sample_path(0.3, [0.1])
    previous, began = signal.signal(signal.SIGVTALRM, signal.default_int_handler), time.process_time()
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
    try:
        with pytest.raises(KeyboardInterrupt):
            diffusion.sample_path(0.3, [20_000], size=20)  # minutes of work
    finally:
        signal.signal(signal.SIGVTALRM, previous)
    assert time.process_time() - began < 10
