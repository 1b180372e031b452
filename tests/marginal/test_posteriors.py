"""Long checks: the reference posteriors under each sampler, and calibration on exact simulations."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import pymc_wf as wf
from pymc_wf.dists.pymc_internals import group_dataset
from tests.cases import POSTERIORS
from tests.marginal.models import assert_moments, assert_posterior, counts_model
from tests.marginal.test_counts import QUIET

CHEAP = ("thesis", "asip", "asip_stationary_start", "asip_selection_reverses")
# Adapting to the gradient finds the scale of sigma in a fraction of the steps.
NUTS = QUIET | {"tune": 250, "chains": 1, "nuts_sampler": "pymc", "init": "jitter+adapt_diag_grad"}


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.slow if name in CHEAP else pytest.mark.calibration)
        for name in POSTERIORS
    ],
)
def test_nuts_and_the_frequencies(name):
    with counts_model(name) as model:
        # Hundreds of dates are judged, which takes more draws; a lone σ is tabulated, so they are cheap.
        idata = pm.sample(6000 if len(model.free_RVs) == 1 else 600, **NUTS)
        thinned = group_dataset(idata, "posterior").isel(draw=slice(None, None, 2))
        x = wf.sample_frequencies(thinned, "y", random_seed=1)
    assert_posterior(name, idata)
    expected = POSTERIORS[name]["posterior"]["x"]
    for row, (mean, sd) in enumerate(zip(expected["mean"], expected["sd"], strict=True)):
        if sd < mean:  # a frequency that is nearly always 0 has too long a tail for so few draws
            assert_moments(x[..., row], mean, sd)


@pytest.mark.slow
def test_nutpie():
    pytest.importorskip("nutpie")
    with counts_model("thesis"):
        assert_posterior("thesis", pm.sample(400, tune=200, chains=2, nuts_sampler="nutpie", **QUIET))


@pytest.mark.slow
def test_smc():
    with counts_model("asip_uniform_start"):
        idata = pm.sample_smc(1000, chains=1, cores=1, **QUIET)
    assert_posterior("asip_uniform_start", idata)


@pytest.mark.slow
def test_a_cauchy_prior():
    case = POSTERIORS["asip_uniform_start"]
    data, grid = {name: case[name] for name in ("times", "n", "theta")}, np.linspace(-50, 90, 281)
    with pm.Model():
        sigma = pm.Cauchy("sigma", 0, 1000)
        wf.WrightFisherCounts("y", sigma=sigma, x0=pm.Beta.dist(1, 1), observed=case["counts"], **data)
        idata = pm.sample(600, **NUTS)
    diffusion = wf.Diffusion(grid, theta=data.pop("theta"))
    logs = diffusion.log_likelihood(**data, counts=case["counts"], x0=wf.BetaStart(1, 1))
    weights = special.softmax(logs + stats.cauchy.logpdf(grid, 0, 1000))
    assert_moments(
        idata.posterior["sigma"], weights @ grid, np.sqrt(weights @ grid**2 - (weights @ grid) ** 2)
    )


@pytest.mark.parametrize("unknown", ["size", "onset"])
@pytest.mark.slow
def test_calibration(unknown):
    """The truth's rank in its posterior is uniform, and the posterior is much narrower than the prior."""
    times, grid, rng = np.linspace(0, 0.2, 9), (np.arange(50) + 0.5) / 50, np.random.default_rng(0)

    def process(u):
        if unknown == "size":
            return {"sigma": 5.0, "rho": 10 ** (2 * u - 1.5), "theta": (1, 1)}
        return {"sigma": wf.Piecewise([0.15 * u], [0.0, 80.0]), "theta": (1, 1)}

    with pm.Model() as model:
        counts = pm.Data("counts", np.zeros((2, 9)))
        u = pm.Uniform("u", default_transform=None)
        wf.WrightFisherCounts("y", **process(u), times=times, x0=0.3, n=30, observed=counts)
    logp, ranks, widths = model.compile_logp(), [], []
    for truth in rng.uniform(size=150):
        counts.set_value(
            rng.binomial(30, wf.Diffusion(**process(truth)).sample_path(0.3, times, size=2, rng=rng))
        )
        weights = special.softmax([logp({"u": value}) for value in grid])
        ranks.append(np.interp(truth, np.linspace(0, 1, 51), np.append(0, np.cumsum(weights))))
        widths.append(np.sqrt(weights @ grid**2 - (weights @ grid) ** 2))
    assert stats.kstest(ranks, "uniform").pvalue > 0.01
    assert stats.binomtest(int(np.sum(np.abs(np.array(ranks) - 0.5) < 0.45)), 150, 0.9).pvalue > 0.01
    assert np.mean(widths) < 0.5 * np.sqrt(1 / 12)
