"""RejectionGibbs under pm.sample, beside stock steps."""

import arviz as az
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_array_equal

import pymc_wf as wf
from tests.cases import POSTERIORS, path_model

SMALL = {"sigma": 2, "theta": (0.5, 0.5), "times": [0.1, 0.3], "n": 10, "counts": [2, 5], "x0": 0.2}


def sample(model, draws, tune=100, others=None, **options):
    with model:
        if others is None:
            others = [pm.Metropolis([rv]) for rv in model.free_RVs if not rv.name.startswith("x")]
        options = {"chains": 1, "cores": 1, "random_seed": 0, **options}
        step = [wf.RejectionGibbs([model["x"]]), *others]
        return pm.sample(
            draws, tune=tune, step=step, progressbar=False, compute_convergence_checks=False, **options
        )


def assert_mean(draws, expected):
    draws = np.asarray(draws, dtype=float)
    assert abs(draws.mean() - expected) <= 4 * np.ravel(az.mcse(draws, method="mean"))[0]


def assert_posterior(posterior, expected):
    for name in ("sigma", "age", "x"):
        draws = np.atleast_3d(posterior[name].to_numpy())
        moments = zip(np.atleast_1d(expected[name]["mean"]), np.atleast_1d(expected[name]["sd"]), strict=True)
        for column, (mean, sd) in enumerate(moments):
            assert_mean(draws[..., column], mean)
            assert_mean((draws[..., column] - mean) ** 2, sd**2)


@pytest.mark.parametrize("draws", [4000, pytest.param(50_000, marks=pytest.mark.slow)])
def test_the_thesis_posterior(draws):
    case = POSTERIORS["thesis"]
    assert_posterior(sample(path_model(case), draws, tune=500).posterior, case["posterior"])


@pytest.mark.slow
def test_birth_on_and_across_sampling_times_keeps_its_prior():
    with pm.Model() as model:
        birth = pm.Categorical("birth", [0.2, 0.3, 0.1, 0.4])
        t0 = pt.as_tensor([0.0, 0.1, 0.15, 0.4])[birth]
        wf.WrightFisherPath("x", sigma=0, theta=(1, 2), times=[0.1, 0.3], t0=t0, grid=[0.2])
    posterior = sample(model, 6000, others=[]).posterior
    for value, probability in enumerate([0.2, 0.3, 0.1, 0.4]):
        assert_mean(posterior["birth"] == value, probability)

    def mean(time):
        return (
            -np.expm1(-1.5 * np.maximum(time - np.array([0, 0.1, 0.15, 0.4]), 0)) / 3 @ [0.2, 0.3, 0.1, 0.4]
        )

    assert_mean(posterior["x"][..., 0], mean(0.1))
    assert_mean(posterior["x_trajectory"][..., 0], mean(0.2))
    assert_mean(posterior["x"][..., 1], mean(0.3))


@pytest.mark.slow
def test_loci_keep_the_priors_of_their_own_parameters():
    with pm.Model() as model:
        sigma, h = pm.Normal("sigma", [-2, 3], 2), pm.Uniform("h", 0, 1)
        wf.WrightFisherPath(
            "x", sigma=sigma, h=h, theta=(0.3, 0), rho=2, times=[0.4, 0, 0.2], x0=pm.Beta("f", 2, 4)
        )
    posterior = sample(model, 3000).posterior
    for locus, mean in enumerate([-2, 3]):
        assert_mean(posterior["sigma"][..., locus], mean)
        assert_mean((posterior["sigma"][..., locus] - mean) ** 2, 4)
        assert_array_equal(posterior["x"][..., locus, 1], posterior["f"])
    assert_mean(posterior["h"], 0.5)
    assert_mean(posterior["f"], 1 / 3)


def small_model(**change):
    with pm.Model() as model:
        wf.WrightFisherPath("x", **{**SMALL, "t0": 0, **change})
    return model


def test_rows_may_be_split_and_shuffled():
    whole = sample(small_model(), 20, tune=0).posterior["x"]
    split = small_model(times=[0.3, 0.1, 0.3], n=[4, 10, 6], counts=[1, 2, 4])
    assert_array_equal(sample(split, 20, tune=0).posterior["x"], whole[..., [1, 0, 1]])


def test_an_allele_that_cannot_arise_is_absent_from_the_first_draw():
    model = small_model(theta=(0, 1), x0=0, counts=[0, 0])
    assert not sample(model, 20, tune=0).posterior["x"].any()


def test_a_step_follows_new_data():
    with pm.Model():
        x = wf.WrightFisherPath("x", **{**SMALL, "t0": 0, "counts": pm.Data("data", [0, 0])})
        step = wf.RejectionGibbs([x])
        pm.set_data({"data": SMALL["counts"]})
        found = pm.sample(20, tune=0, step=step, chains=1, random_seed=0, compute_convergence_checks=False)
    assert_array_equal(found.posterior["x"], sample(small_model(), 20, tune=0).posterior["x"])


@pytest.mark.parametrize("context", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_parallel_chains_equal_sequential_ones(context):
    def run(**options):  # PyMC chooses the steps of sigma and the age
        return sample(path_model(POSTERIORS["thesis"]), 10, tune=10, others=[], chains=2, **options)

    sequential, parallel = run(), run(cores=2, mp_ctx=context)
    assert_array_equal(sequential.posterior["x"], parallel.posterior["x"])
    assert (sequential.sample_stats["neutral_draws"] > sequential.sample_stats["skeleton_size"]).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda: {"sigma": wf.Piecewise([0.2], [1, 2])}, "Piecewise"),
        (lambda: {"rho": wf.Piecewise([0.2], [1, 2])}, "Piecewise"),
        (lambda: {"x0": "stationary"}, "stationary x0"),
        (lambda: {"x0": pm.Beta.dist(1, 1)}, "distribution for x0"),
        (lambda: {"error_rate": [0, 0.01]}, "error_rate"),
        (lambda: {"error_rate": pm.Bernoulli("faulty", 1e-9) / 10}, "error_rate"),
        (lambda: {"pool_size": 50}, "pool_size"),
    ],
)
def test_other_models_are_refused_by_name(change, message):
    with pm.Model():
        x = wf.WrightFisherPath("x", **{**SMALL, **change()})
        with pytest.raises(NotImplementedError, match=f"{message}.*BridgeGibbs"):
            wf.RejectionGibbs([x])


@pytest.mark.parametrize(
    "term",
    [
        lambda model: pm.Potential("extra", model["x"].sum()),
        lambda model: pm.Normal("extra", model["x"][0]),
        lambda model: pm.Binomial("extra", 5, pm.Deterministic("last", model["x"][1]), observed=2),
        lambda model: pm.Normal("extra", model["x_trajectory"], observed=[0.3]),
        lambda model: wf.WrightFisherPath("extra", sigma=0, theta=(1, 1), times=[1, 2], x0=model["x"][1]),
    ],
)
def test_other_terms_on_the_path_are_refused_by_name(term):
    with small_model(grid=[0.2]) as model:
        term(model)
        with pytest.raises(NotImplementedError, match="extra depending on it"):
            wf.RejectionGibbs([model["x"]])


def test_parameters_need_their_own_steps():
    with path_model(POSTERIORS["thesis"]) as model, pytest.raises(ValueError, match=r"sigma.*pm\.Metropolis"):
        wf.RejectionGibbs([model["x"], model["sigma"]])
