"""The reference cases (see reference/README.md), as arguments of the library."""

import json
from pathlib import Path

import arviz as az
import numpy as np
import pymc as pm

import pymc_wf as wf

REFERENCE = Path(__file__).parent / "reference"
POSTERIORS = json.loads((REFERENCE / "posteriors.json").read_text())
LIKELIHOODS = json.loads((REFERENCE / "likelihoods.json").read_text())
ONE_COPY = 1e-7


def first_carrier(case):
    return np.array(case["times"])[np.array(case["counts"]) > 0].min()


def arguments(case, sigma, t0=None):
    """What WrightFisherPath and WrightFisherCounts take for a case, all but the counts."""
    changes, start = case["changes"], case["start"]
    if "strengths" in case:
        sigma = wf.Piecewise(changes, sigma * np.array(case["strengths"]))
    found = {"sigma": sigma, "theta": case["theta"], "times": case["times"], "n": case["n"], "t0": t0}
    if case["eta"] != [1]:
        found["eta"] = case["eta"]
    if changes:
        found["rho"] = wf.Piecewise(changes, case["sizes"])
    if start == "single":
        found["x0"] = ONE_COPY
    elif start == "stationary":
        found["x0"] = start
    elif start != "birth":
        found["x0"] = pm.Beta.dist(*start[1:]) if start[0] == "beta" else start[1]
    return found


def priors(case):
    """Add a case's priors to the model in context, and return sigma and t0."""
    sigma = pm.Normal("sigma", *case["sigma_prior"])
    if case["age_rate"] is None:
        return sigma, None
    return sigma, first_carrier(case) - pm.Exponential("age", case["age_rate"])


def path_model(case, **options):
    with pm.Model() as model:
        wf.WrightFisherPath("x", **{**arguments(case, *priors(case)), "counts": case["counts"], **options})
    return model


def assert_moments(draws, mean, sd, slack=0.01):
    """Draws (chain, draw) have these moments, to 4 Monte Carlo errors plus the reference's 0.005 sd."""
    scaled = (np.asarray(draws) - mean) / sd
    for values, expected in ((scaled, 0), (scaled**2, 1)):
        error = values.std() / np.sqrt(float(az.ess(values, method="mean")))
        assert abs(values.mean() - expected) < 4 * error + slack


def grid_moments(grid, log_density):
    """The mean and standard deviation of a density known at evenly spaced points, or of weighted draws."""
    weights = np.exp(log_density - np.max(log_density))
    mean = np.average(grid, weights=weights)
    return mean, np.sqrt(np.average((grid - mean) ** 2, weights=weights))
