"""The reference cases as PyMC models, and a comparison with their true posteriors."""

import arviz as az
import numpy as np
import pymc as pm

import pymc_wf as wf
from tests.cases import POSTERIORS, arguments, priors


def counts_model(name):
    case = POSTERIORS[name]
    with pm.Model() as model:
        wf.WrightFisherCounts("y", **arguments(case, *priors(case)), observed=case["counts"])
    return model


def assert_moments(draws, mean, sd):
    """Draws (chain, draw) have these moments, to 4 Monte Carlo errors plus the reference's 0.005 sd."""
    scaled = (np.asarray(draws) - mean) / sd
    for values, expected in ((scaled, 0), (scaled**2, 1)):
        error = values.std() / np.sqrt(float(az.ess(values, method="mean")))
        assert abs(values.mean() - expected) < 4 * error + 0.01


def assert_posterior(name, idata):
    for variable in {"sigma", "age"} & set(POSTERIORS[name]["posterior"]):
        assert_moments(idata.posterior[variable], **POSTERIORS[name]["posterior"][variable])
