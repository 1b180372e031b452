"""Each row's log-likelihood under WrightFisherCounts is the ratio of two likelihoods."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
import xarray as xr

import pymc_wf as wf
from pymc_wf.reporting.results import make_result

TIMES = np.array([0.2, 0.0, 0.1, 0.1])
N = np.array([200, 150, 0, 80])
COUNTS = np.array([[150, 41, 0, 39], [20, 60, 0, 22]])


def result(sigma, **others):
    coords = {"chain": [0], "draw": range(len(sigma))}
    return make_result({"posterior": xr.Dataset({"sigma": (("chain", "draw"), [sigma]), **others}, coords)})


def counts_model(**options):
    with pm.Model(coords={"line": ["a", "b"], "row": range(4)}) as model:
        wf.WrightFisherCounts(
            "y", sigma=pm.Normal("sigma", 0, 10), theta=(0, 0), x0=pm.Beta.dist(1, 1), times=TIMES, n=N,
            observed=COUNTS, dims=("line", "row"), **options,
        )  # fmt: skip
    return model


@pytest.mark.filterwarnings("ignore")  # ArviZ's, about so few draws
def test_each_row_is_left_out():
    sigma = np.linspace(-5, 15, 30)
    idata = wf.compute_log_likelihood(result(sigma), "y", model=counts_model())
    found = idata["log_likelihood"]["y"]
    assert found.dims == ("chain", "draw", "y_sample")
    assert found["row"].values.tolist() == [0, 1, 3] * 2
    kept = 1 - np.eye(5, 4, dtype=int)[:, None]
    fits = wf.Diffusion(sigma[7], theta=(0, 0)).log_likelihood(
        TIMES, N * kept, COUNTS * kept, x0=wf.BetaStart(1, 1)
    )
    assert found.values[0, 7] == pytest.approx((fits[4] - fits[[0, 1, 3]]).T.ravel(), abs=0.01)
    assert az.loo(idata, pointwise=True).pareto_k.shape == (6,)


def test_rows_that_were_chosen_together_are_refused():
    with pytest.raises(NotImplementedError, match="segregating"):
        wf.compute_log_likelihood(result([1.0]), "y", model=counts_model(segregating=True))


def test_a_paths_large_samples_are_left_out_to_the_likelihoods_tolerance():
    sigma = np.linspace(-5, 15, 8)
    with pm.Model() as model:
        wf.WrightFisherPath(
            "x", sigma=pm.Normal("sigma", 0, 10), theta=(0, 0), x0=pm.Beta.dist(1, 1), times=TIMES, n=N,
            counts=COUNTS,
        )  # fmt: skip
    x = np.random.default_rng(0).uniform(0.1, 0.9, (1, len(sigma), *COUNTS.shape))
    idata = result(sigma, x=(("chain", "draw", "line", "row"), x))
    [found] = wf.compute_log_likelihood(idata, "x", model=model)["log_likelihood"].values()
    kept = 1 - np.eye(5, 4, dtype=int)[:, None]
    fits = wf.Diffusion(sigma[3], theta=(0, 0)).log_likelihood(
        TIMES, N * kept, COUNTS * kept, x0=wf.BetaStart(1, 1)
    )
    assert found.values[0, 3] == pytest.approx((fits[4] - fits[:4]).T, abs=4e-6)
