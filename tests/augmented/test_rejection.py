"""The rejection sweeps at fixed parameters, against the backward equation."""

import arviz as az
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pymc_wf.augmented import rejection
from pymc_wf.augmented.density import ANGLE, IS_SKELETON, KEY, TIME, bare_table, log_density
from pymc_wf.augmented.rejection import Sweeper, Totals
from pymc_wf.model.process import flatten

# `means` are the posterior mean frequencies, and `gains` the changes in the log-likelihood from adding 1 to
# sigma and 0.01 to t0. They come from the backward equation by Chebyshev collocation, at degrees 80 and 110.
CASES = {
    "thesis": dict(
        sigma=10, eta=[1], theta=(0.1, 0.1), rho=1, t0=0.2, x0=0,
        times=[0.5, 0.6, 0.7, 0.8, 0.9, 1], n=[20] * 6, counts=[4, 7, 12, 14, 18, 19],
        means=[0.20429, 0.365, 0.57136, 0.71482, 0.8647, 0.92938], gains=[0.18284, -0.03843],
    ),
    "dominance, a ghost and an empty sample": dict(
        sigma=4, eta=[3, -4], theta=(0.3, 0.8), rho=1.7, t0=0.05, x0=0,
        times=[0, 0.1, 0.4, 0.45, 0.9], n=[6, 5, 10, 0, 8], counts=[0, 0, 3, 0, 5],
        means=[0.01067, 0.24497, 0.28554, 0.56492], gains=[0.31417, -0.03063],
    ),
    "loss without mutation": dict(
        sigma=-6, eta=[1], theta=(0, 0), rho=0.6, t0=0, x0=0.7,
        times=[0.1, 0.3, 0.35, 0.6], n=[10, 6, 4, 5], counts=[6, 1, 0, 0],
        means=[0.5596, 0.18021, 0.10734, 0.01814], gains=[-0.13926, 0.01986],
    ),
    "one sample": dict(
        sigma=8, eta=[1], theta=(2, 0), rho=1, t0=0, x0=0.4,
        times=[0.3], n=[12], counts=[12],
        means=[0.9483], gains=[0.12889, -0.07345],
    ),
}  # fmt: skip


def parameters(loci, sigma, eta, theta, rho, t0, x0, **_):
    ones = np.ones((loci, 1))
    process = flatten(np.empty(0), rho * ones, ones * theta, (sigma * ones * eta)[:, None])
    return process, t0 * ones[:, 0], x0 * ones[:, 0]


def chain(case, loci, sweeps, seed):
    """The tables of independent copies of a case."""
    times, rng = np.array(case["times"], float), np.random.default_rng(seed)
    sweeper = Sweeper(Totals(times, *(np.ones((loci, 1)) * case[name] for name in ("n", "counts"))))
    table = bare_table(times, times, np.full((loci, len(times)), 0.5))
    for _ in range(sweeps):
        table = sweeper.sweep(rng, table, *parameters(loci, **case))
        yield table


def assert_chain_mean(draws, expected):
    """`draws` has sweeps on its first axis and independent chains on its second."""
    assert abs(draws.mean() - expected) < 4 * np.ravel(az.mcse(draws.T, method="mean"))[0]


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_sweeps_keep_the_augmented_density(case):
    loci, keys = 20, np.arange(20.0)
    tables = list(chain(case, loci, 450, seed=0))[50:]
    x = np.array([np.sin(table[table[:, IS_SKELETON] == 0, ANGLE] / 2) ** 2 for table in tables])
    x = x.reshape(len(tables), loci, -1)[..., np.greater(case["times"], case["t0"])]
    for column, expected in enumerate(case["means"]):
        assert_chain_mean(x[..., column], expected)

    # The mean ratio of two densities is the ratio of their masses, which tests the skeleton's law.
    def density(**change):
        given = parameters(loci, **{**case, **change})
        return np.array([log_density(table, keys, *given, True, False) for table in tables])

    here = density()
    assert_chain_mean(np.exp(density(sigma=case["sigma"] + 1) - here), np.exp(case["gains"][0]))
    assert_chain_mean(np.exp(density(t0=case["t0"] + 0.01) - here), np.exp(case["gains"][1]))


@pytest.mark.parametrize("seed", range(20))
def test_any_small_model_gives_a_sorted_table_of_positive_density(seed):
    rng = np.random.default_rng(seed)
    times = np.cumsum(10 ** rng.uniform(-7, -0.3, rng.integers(1, 7)))
    case = {
        "sigma": rng.normal(0, 3), "eta": rng.normal(size=rng.integers(1, 4)), "rho": rng.uniform(0.5, 2),
        "theta": 10 ** rng.uniform(-6, 1, 2), "t0": rng.uniform(-0.2, times[-1] + 0.01), "x0": rng.random(),
        "times": times, "n": 2 * np.ones(len(times)), "counts": rng.integers(0, 3, len(times)),
    }  # fmt: skip
    for table in chain(case, 2, 10, seed):
        assert_array_equal(np.lexsort((table[:, TIME], table[:, KEY])), np.arange(len(table)))
        assert_array_equal(table[table[:, IS_SKELETON] == 0, TIME], np.tile(times, 2))
        assert np.isfinite(log_density(table, np.arange(2.0), *parameters(2, **case), True, False)).all()


@pytest.mark.parametrize(
    ("sigma", "message"), [(300, "nearly every proposal.*sigma = 300.*BridgeGibbs"), (1e9, "points")]
)
def test_hopeless_segments_stop_with_a_pointer(monkeypatch, sigma, message):
    monkeypatch.setattr(rejection, "RESERVE", 200_000)
    with pytest.raises(RuntimeError, match=message):
        next(chain({**CASES["thesis"], "sigma": sigma}, 1, 1, seed=0))
