"""sample_frequencies on a path's posterior."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import pymc_wf as wf
from pymc_wf.chain.between import sample_between
from pymc_wf.chain.log_density import Law
from tests.cases import POSTERIORS, assert_moments, path_model
from tests.steps.sampling import sample


@pytest.mark.parametrize(
    ("sigma", "span", "x0"),
    [
        (10, 0.3, 0.0),
        (300, 0.04, 0.0),
        pytest.param(1000, 0.012, 0.05, marks=pytest.mark.slow),
        pytest.param(-3000, 0.003, 0.9, marks=pytest.mark.slow),
    ],
)
def test_bridges_have_the_law_of_forward_paths(sigma, span, x0):
    """Given the ends of exact forward paths, new middles must be distributed as the old ones are."""
    rng, size, times = np.random.default_rng(1), 1500, span * np.array([0.3, 0.8, 1.0])
    diffusion = wf.Diffusion(sigma, theta=(0.5, 0), rho=wf.Piecewise([span / 2], [1.0, 0.6]))
    x = diffusion.sample_path(x0, times, size=size, rng=rng)
    law = Law([0.0], [x0], [span / 2], [1.0, 0.6], [0.5, 0.0] * 2, [sigma] * 2)
    new = sample_between(rng, Law(*(np.tile(value, (size, 1)) for value in law)), times[:2], span, x[:, 2])
    for column in (0, 1):
        old, drawn = (stats.rankdata(np.append(x[:, column], new[:, column])) / size - 1).reshape(2, -1)
        assert (old != drawn).mean() > 0.9
        for weight in (1, old + drawn, stats.rankdata(x[:, 2]) / size - 0.5):
            assert abs(stats.ttest_1samp((old - drawn) * weight, 0).statistic) < 4


@pytest.mark.parametrize("name", ["thesis", pytest.param("mc1r_large_population", marks=pytest.mark.slow)])
def test_frequencies_after_the_fit_match_those_recorded_in_it(name):
    case = POSTERIORS[name]
    first, second, before_last, last = np.array(case["times"])[[0, 1, -2, -1]]
    grid = [2 * last - before_last, 1.5 * first - 0.5 * second, (second + case["times"][2]) / 2]
    with path_model(case, grid=grid):
        idata = sample(800)
    posterior = idata.posterior
    with path_model(case):
        drawn = wf.sample_frequencies(idata, "x", [*grid, last], random_seed=1)
    assert drawn.dims == ("chain", "draw", "time")
    np.testing.assert_array_equal(drawn[..., 3], posterior["x"][..., -1])
    for column in range(3):
        difference = np.sqrt(drawn.values[..., column]) - np.sqrt(
            posterior["x_trajectory"].values[..., column]
        )
        for weight in (1, posterior["sigma"].values - posterior["sigma"].values.mean()):
            assert_moments(difference * weight, 0, (difference * weight).std())


def test_loci_a_recorded_grid_and_an_early_time():
    with pm.Model(coords={"locus": ["a", "b"], "date": [0, 0.1]}):
        known = {"theta": (0, 0), "x0": pm.Beta.dist(1, 1), "times": [0, 0.1], "n": 30, "grid": [0.05]}
        wf.WrightFisherPath("x", sigma=5, counts=[[3, 4], [25, 28]], dims=("locus", "date"), **known)
        idata = sample(30, tune=30)
        drawn = wf.sample_frequencies(idata, "x", [0.05, 0.0500001, 0.1000001], random_seed=1)
        with pytest.raises(ValueError, match=r"times\[0\] is -1.*starts at 0"):
            wf.sample_frequencies(idata, "x", [-1])
    assert drawn.dims == ("chain", "draw", "locus", "time")
    np.testing.assert_array_equal(drawn[..., 0], idata.posterior["x_trajectory"][..., 0])
    np.testing.assert_allclose(drawn[..., 1], drawn[..., 0], atol=1e-3)
    np.testing.assert_allclose(drawn[..., 2], idata.posterior["x"][..., 1], atol=1e-3)
