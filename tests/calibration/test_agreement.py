"""WrightFisherPath against WrightFisherCounts on 200 random models: 20 designs of 10 loci each.

σ's posterior comes from MCMC under the one, and from quadrature of the logp of the other.
"""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import pymc_wf as wf
from tests.cases import grid_moments
from tests.steps.sampling import sample

pytestmark = pytest.mark.calibration

DESIGNS, LOCI, DATES = 20, 10, 6
ENOUGH = 500  # effective samples; a design with fewer is run again for longer
STARTS = ["birth", "single", "number", "drawn", "stationary"]


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def design(rng, start):
    """The scale of σ, from 2 to 2,000, and the other arguments, with the time scale to match."""
    scale = log_uniform(rng, 2, 8 if start == "stationary" else 2000)
    span = min(8 / scale, 1.0)
    gaps = np.where(rng.random(DATES) < 0.2, 1e-6, rng.uniform(0.05, 0.35, DATES) * span)
    times = np.cumsum(gaps)
    theta = log_uniform(rng, 1e-8, 20, (LOCI, 2)) * (rng.random((LOCI, 2)) < 0.7)
    known = {
        "times": rng.permutation(times),
        "theta": log_uniform(rng, 0.05, 20, (LOCI, 2)) if start in ("birth", "stationary") else theta,
        "h": rng.uniform(-0.3, 1.3, LOCI),
        "rho": wf.Piecewise(np.sort(rng.uniform(0, times[-1], 2)), log_uniform(rng, 0.2, 2.5, (LOCI, 3))),
    }
    if start in ("birth", "single"):
        known["t0"] = rng.uniform(-0.7, 0.3, LOCI) * span
    if start != "birth":
        options = {
            "single": min(0.5 / scale, 0.05),
            "number": rng.random(LOCI),
            "drawn": pm.Beta.dist(0.7, 1.5),
        }
        known["x0"] = options.get(start, start)
    return scale, known


def log_posterior(logp, grid, truth):
    """On a grid of standardised σ, outwards from each locus's truth until it is negligible."""
    found, loci = np.full((len(grid), LOCI), -np.inf), np.arange(LOCI)
    for way in (1, -1):
        at, going = np.searchsorted(grid, truth), np.ones(LOCI, bool)
        while going.any():
            found[at, loci] = logp(grid[at]) + stats.norm.logpdf(grid[at])
            going = (found[at, loci] > found.max(axis=0) - 14) & (at + way >= 0) & (at + way < len(grid))
            at = at + way * going
    return found


def z_scores(seed):
    rng = np.random.default_rng(seed)
    scale, known = design(rng, STARTS[seed % len(STARTS)])
    n = (log_uniform(rng, 1, 300, (LOCI, DATES)) * (rng.random((LOCI, DATES)) < 0.9)).astype(int)
    error_rate = rng.choice([0, 0, 0.01, 0.05], (LOCI, 1))
    truth = rng.normal(0, scale, LOCI)
    x = pm.draw(wf.WrightFisherPath.dist(sigma=truth, **known), random_seed=seed)
    counts = rng.binomial(n, error_rate + (1 - 2 * error_rate) * x)
    known |= {"n": n, "error_rate": error_rate}
    with pm.Model():
        wf.WrightFisherPath("x", sigma=pm.Normal("sigma", 0, scale, shape=LOCI), counts=counts, **known)
        for length in (2500, 10_000):
            draws = sample(length, tune=800, chains=1, random_seed=seed).posterior["sigma"].values
            if min(az.ess(draws[..., locus], method="mean") for locus in range(LOCI)) > ENOUGH:
                break
    with pm.Model() as model:
        y = wf.WrightFisherCounts("y", sigma=pm.Flat("sigma", shape=LOCI), observed=counts, **known)
    grid, logp = np.linspace(-4.5, 4.5, 91), model.compile_logp([y], sum=False)
    densities = log_posterior(lambda z: logp({"sigma": scale * z})[0], grid, truth / scale)
    for locus in range(LOCI):
        mean, sd = grid_moments(grid, densities[:, locus])
        scaled = (draws[..., locus] / scale - mean) / sd
        sizes = [float(az.ess(values, method="mean")) for values in (scaled, scaled**2)]
        yield (
            scaled.mean() * np.sqrt(sizes[0]),
            (np.mean(scaled**2) - 1) / np.std(scaled**2) * np.sqrt(sizes[1]),
            sizes[0],
        )


def test_the_two_distributions_agree():
    *errors, sizes = np.array([row for seed in range(DESIGNS) for row in z_scores(seed)]).T
    for name, z in zip(("mean", "variance"), errors, strict=True):
        summary = f"rms {np.sqrt(np.mean(z**2)):.2f}, mean {z.mean():.2f}, largest {abs(z).max():.2f}"
        print(f"z of the {name}: {summary} (model {abs(z).argmax()})")
    print(f"effective samples: least {sizes.min():.0f}, median {np.median(sizes):.0f}")
    assert sizes.min() > ENOUGH
    assert np.abs(errors).max() < 4.5  # one run in 400, for 400 comparisons
    # For the means and the variances apart: 200 scores give an error of 0.05, and this is 4 errors above 1.
    assert np.sqrt(np.mean(np.square(errors), axis=1)).max() < 1.2
