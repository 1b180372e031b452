"""A path behaves like the rest of PyMC. These tests also pin the internals of PyMC that the step leans on."""

import os
import subprocess
import sys
import threading
import warnings

import arviz as az
import numpy as np
import pymc as pm
import pytest
from pymc.logprob.abstract import _logprob
from pymc.logprob.transform_value import TransformedValueRV, transformed_value_logprob
from pymc.sampling.mcmc import assign_step_methods
from pytensor.graph.basic import equal_computations
from scipy import special, stats

import pymc_wf as wf
from pymc_wf.chain.driver import Chain
from tests.cases import POSTERIORS, REFERENCE, assert_moments, path_model
from tests.steps.sampling import sample, stock_steps

THESIS = POSTERIORS["thesis"]


def short(**options):
    return sample(40, tune=60, **options)


def assert_same(first, second):
    for name in first.posterior.data_vars:
        np.testing.assert_array_equal(first.posterior[name], second.posterior[name])


def data_model():
    with pm.Model(coords={"date": THESIS["times"]}) as model:
        data = {
            name: pm.Data(name, np.array(THESIS[name], float), dims="date")
            for name in ("times", "n", "counts")
        }
        t0 = 0.5 - pm.Exponential("age", 3)
        wf.WrightFisherPath(
            "x", sigma=pm.Normal("sigma", 0, 10), t0=t0, theta=(0.1, 0.1), dims="date", **data
        )
    return model


@pytest.mark.parametrize("stock", [False, True])
def test_a_seed_gives_the_same_draws_on_any_number_of_cores(stock, capfd):
    def run(**options):
        with path_model(THESIS, grid=[0.3, 1.1]) as model:
            return short(step=stock_steps(model) if stock else None, **options)

    alone = run()
    capfd.readouterr()
    assert_same(alone, run(cores=2, mp_ctx="spawn" if stock else "fork"))
    assert "compiling" not in capfd.readouterr().err  # the workers reuse the kernels
    assert (alone.posterior["x"][0] != alone.posterior["x"][1]).any()


def test_a_step_can_be_used_twice_and_follows_set_data():
    with data_model():
        step = wf.BridgeGibbs()
        first = short(step=step)
        assert_same(first, short(step=step))
        times = [0.5, 0.55, 0.6, 0.9]
        pm.set_data({"times": times, "n": [50.0] * 4, "counts": [30.0, 20, 9, 0]}, coords={"date": times})
        second = short(step=step).posterior
        assert second["x"].shape == (2, 40, 4)
        assert second["x"][..., -1].mean() < 0.1
        for counts, message in (
            ([30, 20, 9, 51], r"counts\[3\] is 51"),
            ([30, 2.5, 9, 0], r"counts\[1\] is 2.5"),
        ):
            pm.set_data({"counts": np.array(counts, float)})
            with pytest.raises(ValueError, match=message):
                short(step=step)


def test_output_has_dims_statistics_and_no_auxiliary_variable(tmp_path):
    with data_model():
        idata = sample(300, tune=200, progressbar=True)
        pm.compute_log_likelihood(idata, progressbar=False)
        predicted = pm.sample_posterior_predictive(idata, random_seed=1, progressbar=False)
    assert set(idata.posterior.data_vars) == {"sigma", "age", "x"}
    assert idata.posterior["x"].dims == ("chain", "draw", "date")
    assert idata.sample_stats["skeleton_size"].mean() > 1
    assert (idata.sample_stats["sweeps"].std("draw") == 0).all()
    for name in ("accept_path", "accept_start", "accept_parameter"):
        assert 0.1 < idata.sample_stats[name].mean() < 0.95

    x, counts = idata.posterior["x"].values, predicted.posterior_predictive["x_counts"].values
    residuals = (counts - 20 * x) / np.sqrt(20 * x * (1 - x))  # given this draw's path, not a new one
    assert_moments(residuals[..., 2], 0, 1)
    binomial = pm.logp(pm.Binomial.dist(20, x), THESIS["counts"]).eval(mode="FAST_COMPILE")
    np.testing.assert_allclose(idata.log_likelihood["x_counts"], binomial, rtol=1e-9)

    idata.to_netcdf(str(tmp_path / "fit.nc"), engine="h5netcdf")
    assert_same(idata, az.from_netcdf(tmp_path / "fit.nc"))


@pytest.mark.parametrize("times", [np.linspace(1, 2, 6), np.linspace(1, 2, 4)])
def test_predictions_at_changed_dates_are_refused(times):
    with data_model():
        pm.set_data(
            {"times": times, "n": [20.0] * len(times), "counts": [1.0] * len(times)}, coords={"date": times}
        )
        assert pm.sample_prior_predictive(2).prior_predictive["x_counts"].shape[-1] == len(times)
        idata = short()
        predicted = pm.sample_posterior_predictive(idata, progressbar=False)
        assert predicted.posterior_predictive["x_counts"].mean() < 5
        pm.set_data(
            {name: THESIS[name] for name in ("times", "n", "counts")}, coords={"date": THESIS["times"]}
        )
        with (
            warnings.catch_warnings(),
            pytest.raises(ValueError, match=r"x have changed.*sample_frequencies"),
        ):
            warnings.simplefilter("ignore")  # PyMC 6 says that it keeps the old frequencies
            pm.sample_posterior_predictive(idata, progressbar=False)


@pytest.mark.parametrize("settings", [{}, {"error_rate": 0.01, "pool_size": 80}])
def test_loo_matches_refits(settings):
    """The samples are so large that, given the frequencies, every Pareto k would be high."""
    times, counts = np.linspace(0, 0.2, 5), np.array([41, 70, 66, 121, 150])
    with pm.Model():
        known = {"theta": (0, 0), "x0": pm.Beta.dist(1, 1), "times": times, "n": 200} | settings
        wf.WrightFisherPath("x", sigma=pm.Normal("sigma", 10, 10), counts=counts, **known)
        loo = az.loo(wf.compute_log_likelihood(sample(200, tune=200), "x"), pointwise=True)
    grid, kept = np.linspace(-40, 60, 41)[:, None], 1 - np.eye(6, 5, dtype=int)
    fits = wf.Diffusion(grid, theta=(0, 0)).log_likelihood(
        times, 200 * kept, counts * kept, x0=wf.BetaStart(1, 1), **settings
    )
    evidence = special.logsumexp(fits + stats.norm(10, 10).logpdf(grid), axis=0)
    assert loo.pareto_k.max() < 0.7
    # The log weights have a standard deviation below 0.6, so 400 draws give an error of about 0.03.
    np.testing.assert_allclose(
        loo.elpd_i if hasattr(loo, "elpd_i") else loo.loo_i, evidence[5] - evidence[:5], atol=0.12
    )


def test_prior_predictive_has_selection_and_birth():
    times, grid = [0.3, -0.5, 0.1], [0.2]
    with pm.Model():
        wf.WrightFisherPath(
            "x", sigma=[0, 15], theta=(0, 0), t0=0, x0=0.2, times=times, n=10, counts=[1, 0, 1], grid=grid
        )
        prior = pm.sample_prior_predictive(3000, random_seed=1)
    x = prior.prior["x"].values
    assert (x[..., 1] == 0).all()
    assert prior.prior_predictive["x_counts"].shape == (1, 3000, 2, 3)
    for locus, sigma in enumerate((0, 15)):
        diffusion = wf.Diffusion(sigma, theta=(0, 0))
        for draws, time in (
            (x[..., locus, 0], 0.3),
            (prior.prior["x_trajectory"].values[..., locus, 0], 0.2),
        ):
            mean, square = (np.exp(diffusion.log_likelihood([time], k, [k], t0=0, x0=0.2)) for k in (1, 2))
            assert_moments(draws, mean, np.sqrt(square - mean**2))


def test_dist_draws_outside_a_model():
    path = wf.WrightFisherPath.dist(sigma=5, theta=(1, 1), x0=pm.Beta.dist(2, 6), times=[0, 0.1], size=2000)
    first = pm.draw(path, random_seed=1)
    assert first.shape == (2000, 2)
    assert_moments(first[None, :, 0], 0.25, np.sqrt(12 / 576))
    np.testing.assert_array_equal(first, pm.draw(path, random_seed=1))


def test_steps_are_chosen_with_and_without_a_model_in_context():
    model = path_model(THESIS)
    with model:
        pm.Normal("unrelated")
    _, chosen = assign_step_methods(model)
    assert {var.name for var in chosen[wf.BridgeGibbs]} == {"sigma", "age_log__", "x_augmented__"}
    assert [var.name for var in chosen[pm.NUTS]] == ["unrelated"]


def test_parameters_left_out_of_the_step_get_a_stock_one():
    with path_model(THESIS) as model:
        idata = sample(1200, tune=200, step=wf.BridgeGibbs([model["x"], model["age"]], sweeps=2))
    assert (idata.sample_stats["sweeps"] == 2).all()
    assert_moments(idata.posterior["sigma"], **THESIS["posterior"]["sigma"])


def test_first_frequency_is_x0_and_initvals_are_used(monkeypatch):
    with pm.Model():
        x0 = pm.Beta("x0", 1, 1)
        wf.WrightFisherPath("x", sigma=0, theta=(0, 0), x0=x0, times=[1e-4, 0, 2e-4])
        options = {"tune": 0, "chains": 1, "initvals": {"x0": 0.9, "x": np.full(3, 0.9)}}
        posterior = sample(20, **options).posterior
        monkeypatch.setattr(Chain, "advance", lambda *_, **__: None)  # one sweep can forget the start
        unmoved = sample(1, **options).posterior
    np.testing.assert_array_equal(posterior["x"][..., 1], posterior["x0"])
    np.testing.assert_allclose(unmoved["x"], 0.9)


def test_ctrl_c_keeps_the_draws_so_far():
    def interrupt(trace, draw):
        if draw.draw_idx == 90:
            raise KeyboardInterrupt

    with path_model(THESIS):
        assert short(chains=1, callback=interrupt).posterior.sizes["draw"] == 31


def test_two_models_in_threads():
    results = {}

    def run(name, key):
        with path_model(POSTERIORS[name]) as model:
            step, point = wf.BridgeGibbs(rng=1), model.initial_point()
        results[key] = [(point := step.step(point)[0])["sigma"] for _ in range(200)]

    threads = [threading.Thread(target=run, args=(name, name)) for name in ("asip", "mc1r")]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    for name in ("asip", "mc1r"):
        run(name, "alone")
        assert results[name] == results["alone"]


@pytest.mark.parametrize("jacobian", [True, False])
def test_other_models_keep_their_graphs(jacobian):
    """The logp that refuses find_MAP on a path replaces PyMC's own for every transformed variable."""
    with pm.Model() as model:
        pm.Normal("y", pm.Dirichlet("p", [1, 2, 3])[0], pm.HalfNormal("sd"), observed=[0.1, 0.4])
    assert wf.WrightFisherPath
    ours, with_ours = _logprob.dispatch(TransformedValueRV), model.logp(jacobian=jacobian)
    assert ours is not transformed_value_logprob
    _logprob.register(TransformedValueRV, transformed_value_logprob)
    try:
        assert equal_computations([with_ours], [model.logp(jacobian=jacobian)])
    finally:
        _logprob.register(TransformedValueRV, ours)


def test_sampling_with_no_compiler():
    """As when measuring the kernels' coverage, or stepping through them in a debugger.

    PyTensor's own numba backend, its default since version 3, cannot run without the compiler.
    """
    script = (
        "from tests.cases import POSTERIORS, path_model\n"
        "from tests.steps.sampling import sample\n"
        "with path_model(POSTERIORS['thesis']):\n"
        "    sigma = sample(40, tune=20, chains=1).posterior['sigma']\n"
        "assert 6 < sigma.mean() < 18 and sigma.std() > 2"
    )
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "PYTENSOR_FLAGS": "linker=py"}
    subprocess.run(
        [sys.executable, "-c", script], cwd=REFERENCE.parents[1], env=environment, check=True, timeout=120
    )
