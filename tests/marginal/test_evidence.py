"""The Bayes factor and likelihood ratio, against the reference evidence and quadrature."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import pymc_wf as wf
from tests.cases import ONE_COPY, POSTERIORS, first_carrier
from tests.marginal.models import counts_model

QUICK = ("mc1r", "asip_uniform_start")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in POSTERIORS]
)
def test_reference_evidence(name):
    found = wf.evidence({"sigma": 0}, model=counts_model(name), draws=1000, random_seed=1)
    case = POSTERIORS[name]
    expected = case["posterior"]["log_evidence"] + (np.log(ONE_COPY) if case["start"] == "single" else 0)
    # The reference is given to five digits.
    assert found.log_evidence == pytest.approx(expected, abs=4 * found.standard_error + 0.005)
    assert found.standard_error < 0.03


def test_the_null_and_the_likelihood_ratio_against_grids():
    case = POSTERIORS["mc1r"]
    found = wf.evidence({"sigma": 0}, model=counts_model("mc1r"), draws=1000, random_seed=1)

    def log_likelihood(sigma, age):
        data = (case[name] for name in ("times", "n", "counts"))
        return wf.Diffusion(sigma, theta=case["theta"]).log_likelihood(*data, t0=first_carrier(case) - age)

    ages = (np.arange(600) + 0.5) / 300
    neutral = log_likelihood(0, ages)
    expected = special.logsumexp(neutral + stats.expon.logpdf(ages, scale=0.2)) - np.log(300)
    assert found.log_evidence_null == pytest.approx(expected, abs=4 * found.standard_error)
    assert found.log_bayes_factor == found.log_evidence - found.log_evidence_null
    best = log_likelihood(np.linspace(60, 90, 21)[:, None], np.linspace(0.08, 0.18, 21)).max()
    assert found.log_likelihood_ratio == pytest.approx(best - neutral.max(), abs=0.005)


@pytest.mark.parametrize(
    ("prior", "null", "error", "message"),
    [
        (lambda: pm.Normal("sigma"), {"s": 0}, ValueError, r"some of \['sigma'\]"),
        (lambda: pm.Flat("sigma"), {"sigma": 0}, ValueError, "proper priors"),
        (lambda: pm.Poisson("sigma", 3), {"sigma": 0}, NotImplementedError, "discrete"),
        (lambda: pm.Normal("sigma", shape=13), {"sigma": 0}, NotImplementedError, "limit is 12"),
    ],
)
def test_refusals(prior, null, error, message):
    with pm.Model():
        wf.WrightFisherCounts("y", sigma=prior(), theta=(0, 0), x0=0.5, times=[0, 0.1], n=9, observed=[3, 6])
        with pytest.raises(error, match=message):
            wf.evidence(null)
