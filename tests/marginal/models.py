"""The reference cases as PyMC models, and a comparison with their true posteriors."""

import pymc as pm

import pymc_wf as wf
from tests.cases import POSTERIORS, arguments, assert_moments, priors


def counts_model(name):
    case = POSTERIORS[name]
    with pm.Model() as model:
        wf.WrightFisherCounts("y", **arguments(case, *priors(case)), observed=case["counts"])
    return model


def assert_posterior(name, idata):
    for variable in {"sigma", "age"} & set(POSTERIORS[name]["posterior"]):
        assert_moments(idata.posterior[variable], **POSTERIORS[name]["posterior"][variable])
