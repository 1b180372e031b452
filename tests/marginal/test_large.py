"""Large populations, large samples and deep contradictions, against independent answers."""

import json

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

from pymc_wf.marginal import refine
from pymc_wf.marginal.likelihood import evaluate, evaluate_replicates
from pymc_wf.marginal.logscale.extrapolation import extrapolate
from tests.marginal.batches import LIKELIHOODS, RANDOM_LIKELIHOODS, REFERENCE, batch, in_generations, value
from tests.marginal.plausible import plausible_case

LARGE = json.loads((REFERENCE / "large.json").read_text())["likelihoods"]
GENERATIONS, RISE = np.arange(6) * 20.0, np.array([0.1, 0.2, 0.4, 0.6, 0.85, 0.93])


def allowed(expected, tolerance=1e-6):
    return tolerance * max(1, -expected / 1000)


def on_log_scale(one):
    return extrapolate([one.series(i) for i in range(len(one.n))], 1e-6, -np.inf, 1e7)[0]


def log_integral(log_integrand, low, high):
    """For a log-concave integrand."""
    best = optimize.minimize_scalar(lambda z: -log_integrand(z), bounds=(low, high), options={"xatol": 1e-10})
    width = 1e-3 / np.sqrt(-2 * best.fun - log_integrand(best.x + 1e-3) - log_integrand(best.x - 1e-3))
    z = best.x + width * np.arange(-40, 40, 0.25)
    return special.logsumexp([log_integrand(point) for point in z]) + np.log(width / 4)


def log_binomials(case, z):
    n, counts = np.array(case["n"]), np.array(case["counts"])
    ways = -special.betaln(counts + 1, n - counts + 1) - np.log(n + 1)
    return np.sum(ways + counts * special.log_expit(z) + (n - counts) * special.log_expit(-z))


@pytest.mark.parametrize("row", LARGE, ids=lambda row: f"{row['Ne']:g}-{row['s']}")
def test_reference_values(row):
    case = in_generations(*(row[name] for name in ("generations", "n", "counts", "Ne", "s")))
    for found in (value(case, case["sigma"]), on_log_scale(batch(case, case["sigma"]))):
        assert found == pytest.approx(row["log_likelihood"], abs=1e-6 + row["error"])


def test_the_log_scale_against_moran_chains():
    for case in RANDOM_LIKELIHOODS[::4]:
        found = on_log_scale(batch(case, case["sigma"]))
        assert found == pytest.approx(case["log_likelihood"], abs=1e-6 + case["error"])


@pytest.mark.parametrize("name", [name for name in LIKELIHOODS if name != "lactase"])
def test_the_log_scale_against_the_reference_values(name):
    case, row = LIKELIHOODS[name], LIKELIHOODS[name]["values"][-1]
    found = on_log_scale(batch(case, row["sigma"])) - (np.log(1e-30) if case["start"] == "single" else 0)
    assert found == pytest.approx(row["log_likelihood"], abs=1e-6 + row["error"])


@pytest.mark.parametrize(
    ("n", "s", "h", "u"),
    [
        (10**6, 0.1, 0.5, 0),
        (10**6, -0.2, 0.5, 0),
        (10**4, 0, 0.5, 0),
        (1000, 0.05, 0.0, 0),
        (10**5, 0.1, 1.3, 2e-3),
    ],
)
def test_the_deterministic_limit(n, s, h, u):
    case = in_generations(GENERATIONS, [n] * 6, np.round(n * RISE).astype(int), 1e22, s)
    case |= {"eta": [2 * h, 2 - 4 * h], "theta": [4e22 * u, 2e22 * u]}

    def speed(_, z):
        return s * (h + (1 - 2 * h) * special.expit(z)) + u / special.expit(z) - u / 2 / special.expit(-z)

    def log_integrand(z):
        path = integrate.solve_ivp(speed, (0, 100), [z], "DOP853", GENERATIONS, rtol=1e-13, atol=1e-13).y[0]
        return log_binomials(case, path) + special.log_expit(z) + special.log_expit(-z)

    expected = log_integral(log_integrand, -7, 7)
    assert value(case, case["sigma"]) == pytest.approx(expected, abs=allowed(expected))


@pytest.mark.parametrize(("n", "t"), [(3000, 1e-5), (3000, 1e-3), (1000, 0.02)])
def test_neutrality_at_a_sweep_against_the_coalescent(n, t):
    # From none of n to all of n. With m ancestors the chance is B(m + 1, n + 1), and m is a pure death chain.
    rates = np.arange(n + 1) * np.arange(-1, n) / 2
    with np.errstate(divide="ignore"):
        state, stay, leave = (
            np.log(np.arange(n + 1) == n),
            np.log1p(-rates / rates[-1]),
            np.log(rates / rates[-1]),
        )
    given, terms = special.betaln(np.arange(n + 1) + 1, n + 1), []
    for weight in stats.poisson.logpmf(np.arange(int(1.2 * rates[-1] * t) + n), rates[-1] * t):
        terms.append(weight + np.logaddexp.reduce(state + given))
        state = np.logaddexp(state + stay, np.append((state + leave)[1:], -np.inf))
    case = {"times": [0, t], "n": [n, n], "counts": [0, n], "theta": [0, 0], "start": ["beta", 1, 1]}
    expected = special.logsumexp(terms)
    assert expected < -150
    assert value(case, 0.0) == pytest.approx(expected, abs=allowed(expected))


@pytest.mark.parametrize("Ne", [1e9, 1e12])
@pytest.mark.parametrize(("generations", "counts"), [(90, 400), (60, 400), (130, 3)])
def test_one_copy_in_a_huge_population_against_a_branching_process(Ne, generations, counts):
    # It survives with probability 2s, and then grows as if from an exponential frequency with mean 1/σ.
    s, n = 0.4, 1000
    time = generations + 5 * np.log(Ne / 1e9)
    case = in_generations([time], [n], [counts], Ne, s) | {"start": ["fixed", 0.5 / Ne], "t0": 0.0}
    start = np.linspace(-40, 12, 20_000)  # the log of σ times that frequency
    logs = [log_binomials(case, z) for z in start - np.log(case["sigma"]) + s * time / 2]
    founders = (
        np.log(special.i1e(root := 2 * np.sqrt(s * np.exp(start))) * root / 2) + root - s - np.exp(start)
    )
    expected = special.logsumexp(logs + founders) + np.log(start[1] - start[0])
    assert value(case, case["sigma"]) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("pool_size", [None, 40, 30_000])
def test_replicates_that_share_a_start(pool_size):
    cases = [{"times": [0, 0.02], "n": [30, 50], "counts": counts} for counts in ([3, 20], [6, 9], [1, 4])]
    cases = [case | {"theta": [0.1, 0], "start": ["beta", 2, 3], "pool_size": pool_size} for case in cases]
    together = batch(cases[0], 40.0)[[0, 0, 0]]
    together.counts[:] = [case["counts"] for case in cases]
    x, weights = special.roots_sh_jacobi(90, 4, 2)
    logs = [sum(value(case | {"start": ["fixed", x0]}, 40.0) for case in cases) for x0 in x[x < 0.6]]
    expected = special.logsumexp(logs, b=weights[x < 0.6] / weights.sum())
    assert evaluate_replicates(together, 3) == pytest.approx([expected], abs=1e-6)
    assert on_log_scale(together) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("pool_size", "n"), [(1000, 100), (200, 5000), (10**6, 300)])
def test_large_pools_against_the_whole_sum(pool_size, n):
    copies, case = np.arange(pool_size + 1), {"times": [0], "n": [n], "theta": [0, 0], "pool_size": pool_size}
    for x, count in [(0.3, n // 3), (0.01, 0), (0.02, n // 2), (1e-6, 2), (0.999, n - 1)]:
        terms = stats.binom.logpmf(copies, pool_size, x) + stats.binom.logpmf(count, n, copies / pool_size)
        found = value(case | {"counts": [count], "start": ["fixed", x]}, 0.0)
        assert found == pytest.approx(special.logsumexp(terms), abs=1e-7)


@pytest.mark.parametrize(
    ("seed", "count", "sizes"), [(0, 30, (8, 100)), pytest.param(1, 400, (40, 500), marks=pytest.mark.slow)]
)
def test_whatever_a_plausible_prior_proposes(seed, count, sizes):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        case = plausible_case(rng, *sizes)
        one = batch(case, case["sigma"])
        [found], _ = evaluate(one)
        assert np.isfinite(found)
        [loose], _ = evaluate(one, tolerance=1e-3, floor=found - 1)
        assert loose == pytest.approx(found, abs=allowed(found, 1e-3))
        if refine.log_likelihoods(one.arrays(), False, 1e-6, np.full(1, -np.inf), 3e5, 1e9)[1][0] >= 0:
            assert on_log_scale(one) == pytest.approx(found, abs=allowed(found))


@pytest.mark.parametrize("n", [100, 10**5])
def test_a_floor_cuts_off_only_what_is_far_below_it(n):
    case = in_generations(GENERATIONS, [n] * 6, np.round(n * RISE).astype(int), 1e5, 1.0)
    many = batch(case, case["sigma"])[[0] * 5].scaled([0.1, 0.11, 0, -0.3, 0.6])
    exact, _ = evaluate(many, tolerance=1e-3)
    found, _ = evaluate(many, tolerance=1e-3, floor=exact[:2].min())
    assert found[:2].tolist() == exact[:2].tolist()
    assert np.isneginf(found[2:]).all()
