"""The NumPy likelihood against reference values, closed forms and its own symmetries."""

import itertools
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from scipy import special, stats

from pymc_wf.marginal.evolve import make_generator
from pymc_wf.marginal.grid import REACH, Grid, first_difference, make_nodes, roughness, second_difference
from pymc_wf.marginal.likelihood import ResolutionError, evaluate
from tests.marginal.batches import LIKELIHOODS, RANDOM_LIKELIHOODS, REFERENCE, batch, random_case, value

SMALL = {
    "times": [0, 0.1, 0.25],
    "n": [3, 2, 3],
    "counts": [1, 0, 3],
    "theta": [0.2, 0.1],
    "start": ["beta", 1, 2],
}


def mild_cases(seed, count):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        case = random_case(rng)
        n = np.minimum(case["n"], 12)
        yield rng, case | {"n": n, "counts": rng.binomial(n, 0.4), "sigma": 0.2 * case["sigma"]}


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_reference_values(name):
    case = LIKELIHOODS[name]
    for row in case["values"]:
        found = value(case, row["sigma"]) - (np.log(1e-30) if case["start"] == "single" else 0)
        assert found == pytest.approx(row["log_likelihood"], abs=1e-6 + row["error"])


def test_random_models_against_moran_chains():
    for case in RANDOM_LIKELIHOODS:
        assert value(case, case["sigma"]) == pytest.approx(case["log_likelihood"], abs=1e-6 + case["error"])


@pytest.mark.parametrize("tolerance", [1e-6, 1e-3])
def test_a_much_smaller_tolerance_changes_nothing(tolerance):
    for _, case in mild_cases(1, 100):
        found = value(case, case["sigma"], tolerance=tolerance)
        assert found == pytest.approx(value(case, case["sigma"], tolerance=1e-10), abs=tolerance)


@pytest.mark.parametrize(("n", "t"), [(40, 0.01), (150, 0.002), (300, 0.05)])
def test_counts_that_contradict_the_start_by_hundreds_of_log_units(n, t):
    # With no mutation E[Xⁿ] = Σ P(m ancestors)·xᵐ, a sum of positive terms from a pure death chain.
    rates = np.arange(n + 1) * np.arange(-1, n) / 2
    state, total = np.eye(n + 1)[n], np.zeros(n + 1)
    for weight in stats.poisson.pmf(np.arange(int(rates[-1] * t * 2 + 300)), rates[-1] * t):
        total += weight * state
        leaving = state * rates / rates[-1]
        state = state - leaving + np.append(leaving[1:], 0)
    expected = special.logsumexp(np.arange(n + 1) * np.log(0.01), b=total)
    case = {"times": [t], "n": [n], "counts": [n], "theta": [0, 0], "start": ["fixed", 0.01], "t0": 0.0}
    assert expected < -70
    assert value(case, 0.0) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("n", [1, 50, 10**6])
def test_one_sample_is_beta_binomial(n):
    case = {"times": [0], "n": [n], "counts": [n // 3], "theta": [0.3, 2.0], "start": ["beta", 0.01, 4]}
    assert value(case, 5.0) == pytest.approx(stats.betabinom.logpmf(n // 3, n, 0.01, 4), abs=1e-6)
    stationary = stats.betabinom.logpmf(n // 3, n, 0.3, 2)
    assert value(case | {"start": "stationary"}, 0.0) == pytest.approx(stationary, abs=1e-6)


@pytest.mark.parametrize("segregating", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        {},
        {"error_rate": 0.1, "pool_size": 4},
        {"start": ["fixed", 0.9]},
        {"start": ["fixed", 1e-9], "t0": -0.1, "theta": [0, 0]},
        {"start": "birth", "t0": 0.05},
    ],
)
def test_probabilities_sum_to_one(change, segregating):
    outcomes = itertools.product(*(range(n + 1) for n in SMALL["n"]))
    logs = [value(SMALL | change | {"counts": c}, 7.0, segregating=segregating) for c in outcomes]
    assert special.logsumexp(logs) == pytest.approx(0, abs=1e-6)
    assert np.isneginf(logs[0]) == segregating


@pytest.mark.parametrize("pool_size", [None, 3])
def test_errors_and_pools_are_mixtures_over_the_true_counts(pool_size):
    n, counts, error, terms = np.array(SMALL["n"]), np.array(SMALL["counts"]), 0.07, []
    sizes = n if pool_size is None else np.full(3, pool_size)
    for true in map(np.array, itertools.product(*(range(size + 1) for size in sizes))):
        if pool_size is None:
            kept = np.arange(4)[:, None]
            calls = (
                stats.binom.pmf(kept, true, 1 - error) * stats.binom.pmf(counts - kept, n - true, error)
            ).sum(0)
        else:
            calls = stats.binom.pmf(counts, n, error + (1 - 2 * error) * true / pool_size)
        terms.append(value(SMALL | {"n": sizes, "counts": true}, 7.0) + np.log(calls).sum())
    found = value(SMALL | {"error_rate": error, "pool_size": pool_size}, 7.0)
    assert found == pytest.approx(special.logsumexp(terms), abs=1e-6)


def test_row_order_and_tied_rows_do_not_matter():
    for rng, case in mild_cases(2, 30):
        n, counts = case["n"], case["counts"]
        part = rng.integers(0, n + 1)
        found = rng.hypergeometric(counts, n - counts + (n == 0), part)
        order = rng.permutation(2 * len(n))
        rows = {"times": [case["times"]] * 2, "n": [part, n - part], "counts": [found, counts - found]}
        split = case | {name: np.concatenate(halves)[order] for name, halves in rows.items()}
        ways = stats.hypergeom.logpmf(found[n > 0], n[n > 0], counts[n > 0], part[n > 0]).sum()
        assert value(split, case["sigma"]) == pytest.approx(value(case, case["sigma"]) + ways, abs=1e-6)


def test_relabelling_the_alleles():
    for _, case in mild_cases(3, 30):
        start, eta = case["start"], np.polynomial.Polynomial(case["eta"])(np.polynomial.Polynomial([1, -1]))
        if start == "birth":
            flipped = ["fixed", 1.0]
        elif start == "stationary":
            flipped = start
        else:
            flipped = ["beta", *start[:0:-1]] if start[0] == "beta" else ["fixed", 1 - start[1]]
        other = {
            "start": flipped,
            "eta": eta.coef,
            "theta": case["theta"][::-1],
            "counts": case["n"] - case["counts"],
        }
        assert value(case | other, -case["sigma"]) == pytest.approx(value(case, case["sigma"]), abs=1e-6)


@pytest.mark.parametrize("theta", [0.0, 0.1, 1.0, 2.5, 30.0, 1e4])
@pytest.mark.parametrize(("low", "high", "sigma"), [(1, 1, 0), (1e4, 1, 1e4), (1e3, 30, -1e8)])
def test_the_spectrum_lies_within_the_radius(theta, low, high, sigma):
    grid = Grid(64, float(low), float(high))
    generator = make_generator(grid, make_nodes(grid), 1.0, np.array([theta, 0.1]), np.full(1, float(sigma)))
    units = np.pad(np.eye(64), ((REACH, REACH), (0, 0)), mode="reflect")
    stencils = [getattr(each, "py_func", each) for each in (second_difference, first_difference, roughness)]
    rows = [
        sum(generator[k][j] * stencils[k](units, j) for k in range(3) if len(generator[k])) for j in range(64)
    ]
    spectrum = np.linalg.eigvals(rows).real / 4
    assert spectrum.min() > -1 and spectrum.max() < 1e-9


@pytest.mark.parametrize(
    "change",
    [
        {"start": "birth", "t0": 0.05},
        {"start": ["fixed", 0.0], "t0": -1.0, "theta": [0, 1]},
        {"start": ["fixed", 1.0]},
        {"pool_size": 1},
    ],
)
def test_impossible_counts(change):
    assert value(SMALL | change, 1.0) == -np.inf


def test_none_to_all_in_a_millionth():
    case = {"times": [0, 1e-6], "n": [20, 20], "counts": [0, 20], "theta": [0, 0], "start": ["beta", 1, 1]}
    # To first order in t one pair of the later sample coalesces, with probability 190·t.
    expected = np.log(special.beta(21, 21) + 190e-6 * (special.beta(20, 21) - special.beta(21, 21)))
    assert value(case, 0.0) == pytest.approx(expected, abs=1e-6)


def test_ten_thousand_dates():
    counts = np.random.default_rng(0).binomial(1, 0.3, 10_000)
    case = SMALL | {"times": np.linspace(0, 1e-14, 10_000), "n": 1, "counts": counts}
    expected = special.betaln(1 + counts.sum(), 2 + (1 - counts).sum()) - special.betaln(1, 2)
    assert value(case, 0.0) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("change", "sigma"), [({}, 1e9), ({}, -1e300), ({"sizes": [1e-15]}, 1.0)])
def test_what_is_out_of_reach_raises(change, sigma):
    with pytest.raises(ResolutionError, match="out of reach where sigma"):
        value(SMALL | change, sigma)


def test_times_in_years_are_refused():
    with pytest.raises(ValueError, match="are they years"):
        value(SMALL | {"times": [0, 3000, 8000]}, 1.0)


def test_ctrl_c_stops_a_long_sweep():
    one = batch(SMALL, 1.0)
    evaluate(one)  # compile first
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        began = time.process_time()
        with pytest.raises(KeyboardInterrupt):
            evaluate(one[[0] * 64].scaled(3e5))  # minutes of work
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert time.process_time() - began < 20


def test_both_recursions_run_uncompiled():
    script = f"""
from pymc_wf.marginal.likelihood import evaluate
from pymc_wf.marginal.logscale.extrapolation import extrapolate
from tests.marginal.batches import batch
one = batch({SMALL | {"times": [0, 0.01, 0.02], "pool_size": 5}}, 7.0)
print(evaluate(one, tolerance=1e-3, gradient=True)[0][0], extrapolate([one.series(0)], 1e-2, -1e9, 1e7)[0])
"""
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    found = subprocess.check_output([sys.executable, "-c", script], env=environment, cwd=REFERENCE.parents[1])
    expected = value(SMALL | {"times": [0, 0.01, 0.02], "pool_size": 5}, 7.0)
    assert [float(word) for word in found.split()] == pytest.approx([expected] * 2, abs=1e-3)
