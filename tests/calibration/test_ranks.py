"""Simulation-based calibration (Talts et al. 2018): the truth's rank among posterior draws is uniform.

A family's data sets are the independent loci of one model, each with its own parameters. Those with no
carrier are discarded, which conditions on the data alone and so keeps the test valid. With the variable
PYMC_WF_FIGURES set to a folder, each family's rank plots are saved there.
"""

import os
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import pymc_wf as wf
from tests.steps.sampling import sample

pytestmark = pytest.mark.calibration

DATA_SETS, RANKS, BINS = 400, 100, 10
TIMES, SIZE, MIDDLE = np.array([0, 0.06, 0.1, 0.13, 0.22]), 24, 2
TESTS = 31  # quantities in all families, each with three statistics


def birth(shape):
    t0 = pm.Uniform("t0", -0.4, 0.08, shape=shape)
    return {"sigma": pm.Normal("sigma", 15, 12, shape=shape), "t0": t0, "theta": (0.3, 0.1)}


def single_mutation(shape):
    t0 = pm.Uniform("t0", -0.15, 0.08, shape=shape)
    return {"sigma": pm.Normal("sigma", 30, 15, shape=shape), "t0": t0, "x0": 0.002, "theta": (0, 0)}


def standing(shape):
    return {"sigma": pm.Normal("sigma", 0, 30, shape=shape), "x0": pm.Beta.dist(1, 1), "theta": (0, 0)}


def dominance(shape):
    sigma, h = pm.Normal("sigma", 10, 12, shape=shape), pm.Normal("h", 0.5, 0.6, shape=shape)
    return {"sigma": sigma, "h": h, "x0": pm.Beta("x0", 2, 5, shape=shape), "theta": (0.05, 0.05)}


def epochs(shape):
    early, late = pm.Normal("early", 0, 4, shape=shape), pm.Normal("late", 0, 20, shape=shape)
    return {
        "sigma": wf.Piecewise([0.04], pm.math.stack([early, late], axis=-1)),
        "rho": wf.Piecewise([-0.02, 0.08, 0.11], [1, 2, 0.2, 1.5]),
        "x0": "stationary",
        "theta": (0.5, 0.3),
    }


def replicates(shape):
    sigma, x0 = pm.Normal("sigma", 0, 15, shape=shape), pm.Uniform("x0", shape=shape)
    return {"sigma": sigma[:, None] * np.ones(3), "x0": x0[:, None], "theta": (0, 0)}


def size_and_mutation(shape):
    rho, theta = pm.LogNormal("rho", 0, 0.7, shape=shape), pm.LogNormal("theta", -0.5, 1, shape=shape)
    rates = pm.math.stack([theta, theta / 4], axis=-1)
    return {"sigma": pm.Normal("sigma", 10, 20, shape=shape), "rho": rho, "theta": rates, "x0": 0.1}


def strong_selection(shape):
    """A large population, in which the ceilings are local and many alleles are fixed or lost."""
    sigma, x0 = pm.Normal("sigma", 0, 50, shape=shape), pm.Beta("x0", 2, 2, shape=shape)
    return {"sigma": sigma, "x0": x0, "rho": 30, "theta": (0, 0)}


def custom_emission(shape):
    return {"sigma": pm.Normal("sigma", 0, 15, shape=shape), "x0": pm.Beta.dist(2, 2), "theta": (1, 1)}


def build(family, size, counts=None):
    with pm.Model() as model:
        x = wf.WrightFisherPath("x", times=TIMES, **family(size))
        if family is custom_emission:
            kappa, p = pm.LogNormal("kappa", 2.5, 0.7, shape=size)[:, None], 0.01 + 0.98 * x
            pm.BetaBinomial("counts", n=SIZE, alpha=kappa * p, beta=kappa * (1 - p), observed=counts)
        else:
            pm.Binomial("counts", SIZE, x, observed=counts)
    return model


def middle(x, axes):
    """The frequency in mid-series, of the first replicate."""
    return x[..., MIDDLE] if x.ndim == axes + 1 else x[..., 0, MIDDLE]


def plot(name, ranks):
    figure, axes = plt.subplots(1, 4, figsize=(8, 1.3), sharey=True, layout="constrained")
    band = stats.binom(DATA_SETS, 1 / BINS).interval(0.99)
    for ax, (label, values) in zip(axes, ranks.items(), strict=False):
        ax.axhspan(*band, color="0.88")
        ax.hist(values, np.linspace(0, 1, BINS + 1), rwidth=0.85)
        ax.set(xticks=[], xlim=(0, 1))
        ax.set_title(f"{name.replace('_', ' ')}: {label}", fontsize=8)
    for ax in axes[len(ranks) :]:
        ax.set_visible(False)
    figure.savefig(Path(os.environ["PYMC_WF_FIGURES"]) / f"ranks_{name}.png", dpi=90)
    plt.close(figure)


@pytest.mark.filterwarnings("ignore:Numba will use object mode to run beta_binomial_rv")  # in PyMC 6
@pytest.mark.parametrize(
    "family",
    [
        *(pytest.param(f, marks=pytest.mark.quick_calibration) for f in (birth, epochs)),
        *(size_and_mutation, single_mutation, standing, dominance),
        *(replicates, strong_selection, custom_emission),
    ],
)
def test_ranks_are_uniform(family):
    rng, prior = np.random.default_rng(1), build(family, 30_000 if family is single_mutation else 1500)
    drawn = dict(zip(prior.named_vars, pm.draw(list(prior.named_vars.values()), random_seed=2), strict=True))
    kept = np.flatnonzero(drawn["counts"].reshape(len(drawn["counts"]), -1).any(axis=1))[:DATA_SETS]
    assert len(kept) == DATA_SETS
    truth = {name: value[kept] for name, value in drawn.items()}
    with build(family, DATA_SETS, truth.pop("counts")):
        initial = {"t0": np.full(DATA_SETS, -0.05)} if "t0" in truth else {}
        posterior = sample(
            RANKS - 1, tune=200, chains=1, initvals=initial, bridge_gibbs={"sweeps": 20}
        ).posterior

    ranks = {}
    for name, value in truth.items():
        draws = posterior[name].values[0]
        draws, value = (middle(draws, 2), middle(value, 1)) if name == "x" else (draws, value)
        below, tied = (draws < value).sum(axis=0), (draws == value).sum(axis=0)
        ranks[name] = (below + rng.random(DATA_SETS) * (tied + 1)) / RANKS
    if "PYMC_WF_FIGURES" in os.environ:
        plot(family.__name__, ranks)
    least = {}
    for name, values in ranks.items():
        z = stats.norm.ppf(values)  # a shift shows in its mean, and a wrong width in its variance
        spread = stats.chi2(DATA_SETS).cdf((z**2).sum())
        shift = 2 * stats.norm.sf(abs(z.sum()) / np.sqrt(DATA_SETS))
        least[name] = min(stats.kstest(values, "uniform").pvalue, shift, 2 * min(spread, 1 - spread))
    print(family.__name__, ", ".join(f"{name} {p:.3f}" for name, p in least.items()))
    assert min(least.values()) > 0.01 / (3 * TESTS)
