"""WrightFisherCounts as a PyMC distribution."""

import itertools

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import optimize, stats

import pymc_wf as wf
from pymc_wf.dists.arguments import INTERPRETED
from tests.cases import LIKELIHOODS, ONE_COPY, POSTERIORS, arguments
from tests.marginal.models import assert_posterior, counts_model

SERIES = {"times": [0.0, 0.1, 0.3], "n": [10, 12, 8], "theta": (0.1, 0.2), "x0": 0.3, "sigma": 4.0}
QUIET = {"progressbar": False, "compute_convergence_checks": False, "random_seed": 1}


def logp(counts, **options):
    return pm.logp(wf.WrightFisherCounts.dist(**SERIES | options), np.array(counts)).eval(mode=INTERPRETED)


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_reference_values(name):
    case = LIKELIHOODS[name]
    row = next(row for row in case["values"] if row["sigma"] > 0)
    found = pm.logp(wf.WrightFisherCounts.dist(**arguments(case, row["sigma"], case["t0"])), case["counts"])
    expected = row["log_likelihood"] + (np.log(ONE_COPY) if case["start"] == "single" else 0)
    # The reference for one copy is the limit of x0 = 0, which differs in proportion to x0.
    slack = 30 * ONE_COPY if case["start"] == "single" else 0
    assert found.eval(mode=INTERPRETED) == pytest.approx(expected, abs=1e-6 + row["error"] + slack)


def test_the_gradient_when_everything_is_random():
    with pm.Model() as model:
        z = pm.Normal("z", shape=13)
        wf.WrightFisherCounts(
            "y", sigma=wf.Piecewise([0.1 + z[0] / 50], 5 + z[1:3]), h=z[3], theta=pt.exp(z[4:6]) / 5,
            rho=wf.Piecewise([0.2 + z[6] / 50], [1.0, pt.exp(z[7])]), t0=-pt.exp(z[8]) / 9,
            x0=pt.sigmoid(z[9]),
            error_rate=pt.sigmoid(z[10]) / 9, times=[0.0, 0.15 + z[11] / 20, 0.15 + z[12] / 20, 0.3],
            pool_size=20, n=10, observed=[[2, 5, 7, 9], [0, 3, 1, 4]], segregating=True,
        )  # fmt: skip
    function = pm.compile(model.value_vars, [model.logp(), model.dlogp()], mode=INTERPRETED)
    for point in np.random.default_rng(0).normal(0, 0.7, (2, 13)):
        expected = [
            (function(point + step)[0] - function(point - step)[0]) / 2e-3 for step in np.eye(13) / 1e3
        ]
        assert function(point)[1] == pytest.approx(expected, abs=1e-3)


def test_the_gradient_in_a_beta_start_and_across_broadcast_axes():
    counts = np.array([[[1, 2, 3], [4, 5, 6]], [[0, 2, 8], [3, 3, 3]]])
    with pm.Model() as model:
        given = pm.Normal("a", 2, 0.1, shape=3)
        dist = wf.WrightFisherCounts.dist(
            **SERIES | {"sigma": given[2:], "x0": pm.Beta.dist(given[0], given[1])}
        )
        pm.Potential("total", pm.logp(dist, counts, warn_rvs=False).sum())
    function, point = (
        pm.compile(model.value_vars, [model.logp(), model.dlogp()], mode=INTERPRETED),
        np.full(3, 2.0),
    )
    expected = [(function(point + step)[0] - function(point - step)[0]) / 2e-3 for step in np.eye(3) / 1e3]
    assert function(point)[1] == pytest.approx(expected, abs=1e-3)


def test_value_and_gradient_take_one_call():
    model = counts_model("asip")
    graph = pm.compile(model.value_vars, [model.logp(), model.dlogp()]).maker.fgraph
    assert [str(node.op) for node in graph.apply_nodes].count("counts_logp") == 1


def test_loci_and_replicates_broadcast():
    counts, sigma = np.random.default_rng(0).integers(0, 8, (2, 4, 3)), np.array([[-3.0], [6.0]])
    expected = [
        [logp(series, sigma=s[0]) for series in locus] for locus, s in zip(counts, sigma, strict=True)
    ]
    assert logp(counts, sigma=sigma) == pytest.approx(np.array(expected), abs=1e-12)
    assert logp(counts[0, 0], sigma=sigma[:, 0])[0] == expected[0][0]


def test_a_uniform_start_is_beta_1_1():
    assert logp([1, 2, 3], x0=pm.Uniform.dist()) == logp([1, 2, 3], x0=pm.Beta.dist(1, 1))


@pytest.mark.parametrize(
    "options",
    [
        {"x0": pm.Beta.dist(0.5, 2), "error_rate": 0.1, "pool_size": 3},
        {"x0": "stationary", "rho": wf.Piecewise([-0.1, 0.2], [2, 0.5, 1]), "h": 0.1},
        {"x0": 0.02, "t0": 0.05, "theta": (0, 0), "segregating": True},
    ],
)
def test_forward_draws_follow_the_density(options):
    options = SERIES | {"n": [2, 1, 2], "times": [0.3, 0.0, 0.1]} | options
    drawn = pm.draw(wf.WrightFisherCounts.dist(**options, size=20_000), random_seed=0, mode=INTERPRETED)
    outcomes = np.array(list(itertools.product(range(3), range(2), range(3))))
    found, expected = (drawn[:, None] == outcomes).all(-1).sum(0), 20_000 * np.exp(logp(outcomes, **options))
    assert not found[expected == 0].any()
    assert stats.chisquare(found[expected > 0], expected[expected > 0], sum_check=False).pvalue > 1e-3


def test_segregation_too_rare_to_draw_is_refused(monkeypatch):
    monkeypatch.setattr("pymc_wf.marginal.draws.MAX_TRIES", 1000)
    dist = wf.WrightFisherCounts.dist(**SERIES | {"x0": 1e-12, "theta": (0, 0)}, segregating=True)
    with pytest.raises(ValueError, match="too rare"):
        pm.draw(dist, mode=INTERPRETED)


def test_nuts_then_the_predictive_and_the_log_likelihood():
    with counts_model("asip_uniform_start"):
        idata = pm.sample(400, tune=150, chains=2, cores=2, nuts_sampler="pymc", **QUIET)
        pm.compute_log_likelihood(idata, progressbar=False)
        predicted = pm.sample_posterior_predictive(idata, progressbar=False, random_seed=1)
    assert_posterior("asip_uniform_start", idata)
    case, sigma = POSTERIORS["asip_uniform_start"], float(idata.posterior["sigma"][1, 7])
    assert float(idata.log_likelihood["y"][1, 7]) == logp(case["counts"], **arguments(case, sigma))
    assert predicted.posterior_predictive["y"].shape == (2, 400, 6)


@pytest.mark.filterwarnings("ignore:`find_MAP` will:FutureWarning")
def test_find_map():
    case = POSTERIORS["asip_uniform_start"]
    times, n, counts = (case[name] for name in ("times", "n", "counts"))

    def loss(sigma):
        found = wf.Diffusion(sigma, theta=case["theta"]).log_likelihood(
            times, n, counts, x0=wf.BetaStart(1, 1)
        )
        return (sigma / 50) ** 2 / 2 - found

    found = pm.find_MAP(model=counts_model("asip_uniform_start"), progressbar=False)["sigma"]
    assert found == pytest.approx(optimize.minimize_scalar(loss, bounds=(0, 50)).x, abs=0.01)


def test_dims_and_new_data_of_another_length():
    with pm.Model(coords={"locus": ["a", "b"], "date": range(3)}) as model:
        times, n = pm.Data("times", SERIES["times"], dims="date"), pm.Data("n", SERIES["n"], dims="date")
        counts = pm.Data("counts", [[1, 2, 3], [4, 5, 6]], dims=("locus", "date"))
        given = SERIES | {"times": times, "n": n, "sigma": pm.Normal("sigma", dims="locus")}
        y = wf.WrightFisherCounts("y", **given, observed=counts, dims=("locus", "date"))
        function = pm.compile(model.value_vars, model.logp([y], sum=False)[0], mode=INTERPRETED)
        longer = {"times": [0, 0.2, 0.1, 0.5], "n": [9, 9, 9, 5]}
        pm.set_data({"times": longer["times"]}, coords={"date": range(4)})
        with pytest.raises(ValueError, match="change times, n and the counts together"):
            function([4.0, 4.0])
        pm.set_data({"n": longer["n"], "counts": [[1, 2, 3, 4], [4, 5, 6, 9]]})
    assert function([4.0, 4.0]).tolist() == [logp([1, 2, 3, 4], **longer), -np.inf]
    assert pm.draw(y, mode=INTERPRETED).shape == (2, 4)


def test_dims_alone_give_replicates_to_the_prior_predictive():
    with pm.Model(coords={"replicate": range(5), "date": range(3)}):
        wf.WrightFisherCounts("y", **SERIES, dims=("replicate", "date"))
        first, second = (pm.sample_prior_predictive(4, random_seed=1).prior["y"] for _ in range(2))
    assert first.shape == (1, 4, 5, 3) and first.equals(second) and len(np.unique(first)) > 4


def test_invalid_random_parameters_have_probability_zero_and_cannot_be_drawn():
    with pm.Model() as model:
        y = wf.WrightFisherCounts("y", **SERIES, rho=pm.Normal("rho", -5, 0.1), observed=[1, 2, 3])
    assert pm.compile(model.value_vars, model.logp(), mode=INTERPRETED)(-5.0) == -np.inf
    with pytest.raises(ValueError, match="positive population size"):
        pm.draw(y, mode=INTERPRETED)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"observed": [11, 2, 3]}, ValueError, "not individuals"),
        ({"observed": [1, np.nan, 3]}, ValueError, "n = 0"),
        ({"observed": [0, 0, 0], "segregating": True}, ValueError, "both alleles"),
        ({"times": [-8000, -3000, 0]}, ValueError, "are they years"),
        ({"x0": pm.Uniform.dist(0, 0.1)}, NotImplementedError, "variable of the model"),
        ({"n": pm.Poisson.dist(20, shape=3)}, NotImplementedError, "n is random"),
        ({"counts": [1, 2, 3]}, TypeError, "observed="),
        ({"dims": "pair"}, ValueError, "name each axis"),
        ({"sigmas": 1}, TypeError, "sigmas"),
    ],
)
def test_bad_arguments(options, error, message):
    with pm.Model(coords={"pair": [0, 1]}), pytest.raises(error, match=message):
        wf.WrightFisherCounts("y", **SERIES | {"observed": [1, 2, 3]} | options)
