"""Priors on rho, theta and change times, and mutation that changes, against quadrature of the likelihood."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import pymc_wf as wf
from tests.cases import POSTERIORS, assert_moments, grid_moments
from tests.steps.models import named_model
from tests.steps.sampling import sample, stock_steps

THESIS = {name: POSTERIORS["thesis"][name] for name in ("times", "n", "counts")}
PULSE = {"times": [0, 0.05, 0.1, 0.2, 0.4], "n": 30, "counts": [0, 0, 6, 9, 0], "x0": 0.0}
slow = pytest.mark.slow


def size(z, xp):
    return {"sigma": 12, "theta": (0.1, 0.1), "rho": xp.exp(0.7 * z)}, THESIS | {"t0": 0.1}


def mutation(z, xp):
    return {"sigma": 12, "theta": (xp.exp(z - 1), xp.exp(z - 3))}, THESIS | {"t0": 0.2}


def onset(z, xp):
    return {"sigma": wf.Piecewise([0.6 + 0.15 * z], [0, 20]), "theta": (0, 0)}, THESIS | {"x0": 0.2}


def bottleneck_from_equilibrium(z, xp):
    """The change may come before the first sample, and then moves the start."""
    rho = wf.Piecewise([0.5 + 0.2 * z], [2, 0.3])
    return {"sigma": 3, "theta": (0.3, 0.5), "rho": rho}, THESIS | {"x0": "stationary"}


def pulse(z, xp):
    """Mutation towards the allele goes from 0 to positive and back, after which it can be lost."""
    return {"sigma": 20 * z, "theta": (wf.Piecewise([0.03, 0.12], [0, 4, 0]), 0)}, PULSE


def arrival(z, xp):
    """Mutation begins before or after the second sample. Until then the path is exactly 0."""
    return {"sigma": 5, "theta": (wf.Piecewise([0.05 + 0.015 * z], [0, 2]), 0)}, PULSE


def migration(z, xp):
    rates = (wf.Piecewise([0.04 + 0.005 * z, 0.12], [0, xp.exp(1 + z), 0]), wf.Piecewise([0.3], [0, 5]))
    return {"sigma": -10, "theta": rates}, PULSE


@pytest.mark.parametrize(
    ("family", "stock"),
    [
        *((family, False) for family in (size, onset, pulse, arrival)),
        *(
            pytest.param(family, False, marks=slow)
            for family in (mutation, bottleneck_from_equilibrium, migration)
        ),
        pytest.param(pulse, True, marks=slow),
    ],
)
def test_posterior(family, stock):
    own_draws = 10_000 if family is migration else 2500  # whose draws are worth about a tenth as many
    with pm.Model() as model:
        process, data = family(pm.Normal("z"), pm.math)
        wf.WrightFisherPath("x", **process, **data)
        draws = (
            (sample(15_000, step=stock_steps(model)) if stock else sample(own_draws)).posterior["z"].values
        )
    grid = np.linspace(-4.5, 4.5, 91)
    fits = [wf.Diffusion(**process).log_likelihood(**data) for process, data in (family(z, np) for z in grid)]
    assert az.ess(draws) > 500
    assert_moments(draws, *grid_moments(grid, fits + stats.norm.logpdf(grid)))


def test_a_leap_to_a_vast_mutation_rate_is_rejected():
    with named_model("thesis_theta") as model:
        step, point = wf.BridgeGibbs(), model.initial_point()
    step.rng = np.random.default_rng(0)
    for _ in range(20):
        point, _ = step.step(point)
    chain = step._chain
    chain.set_tuning(False)
    chain.arrays["steps"]["log_scale"][1:], chain.arrays["items"]["spread"] = np.log(10.0), 0.0
    chain.advance(1000)
    assert np.isfinite(chain.terms).all() and chain.tally[-1, 1] > 0


def test_a_size_far_too_large_for_the_present_knots_is_rejected():
    """With no counts, the posterior is the prior."""
    with pm.Model():
        rho = pm.math.exp(pm.Normal("z", 0, 2, shape=100))
        wf.WrightFisherPath("x", sigma=1, theta=(0.01, 0.01), rho=rho, x0=0.1, times=[0, 0.1, 0.2])
        z = sample(100, tune=100, chains=1, bridge_gibbs={"sweeps": 10}).posterior["z"].values[0]
    assert stats.kstest(z[-1], stats.norm(0, 2).cdf).pvalue > 0.001


@slow
def test_population_size_from_many_loci():
    rng, times = np.random.default_rng(3), np.linspace(0, 0.06, 4)
    x = wf.Diffusion(15, theta=(0, 0), rho=0.5).sample_path(rng.random(40), times, rng=rng)
    data = {"times": times, "n": 100, "counts": rng.binomial(100, x)}
    with pm.Model():
        rho = pm.math.exp(pm.Normal("z"))
        wf.WrightFisherPath("x", sigma=15, theta=(0, 0), rho=rho, x0=pm.Beta.dist(1, 1), **data)
        draws = sample(1000).posterior["z"]
    grid = np.linspace(-1.8, 0.4, 45)
    fits = wf.Diffusion(15, theta=(0, 0), rho=np.exp(grid)[:, None]).log_likelihood(
        x0=wf.BetaStart(1, 1), **data
    )
    assert_moments(draws, *grid_moments(grid, fits.sum(axis=1) + stats.norm.logpdf(grid)))
