"""What cannot be done exactly is refused by name, and bad input is named with its remedy."""

import numpy as np
import pymc as pm
import pytest

import pymc_wf as wf
from tests.cases import POSTERIORS, path_model
from tests.steps.sampling import sample

GOOD = {"sigma": 1, "theta": (0.1, 0.1), "times": [0, 0.1, 0.2], "n": 10, "counts": [0, 2, 5], "t0": -0.1}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"counts": [0, 12, 5]}, r"counts\[1\] is 12.*chromosomes, not individuals"),
        ({"counts": [0, -2, 5]}, r"counts\[1\] is -2"),
        ({"counts": [0, 0.2, 0.5]}, r"counts\[1\] is 0.2.*not a frequency"),
        ({"counts": [0, np.nan, 5]}, r"counts\[1\] is nan.*n = 0"),
        ({"counts": [0, 2]}, r"counts has shape \(2,\) but times has length 3"),
        ({"n": None}, "counts is given without n"),
        ({"counts": None}, "n does nothing without counts"),
        ({"times": [0, np.nan, 0.2]}, r"times\[1\] is nan"),
        ({"times": [-20_000, -3000, -500], "t0": -30_000}, "times span 19500.*not years"),
        ({"theta": (-1, 0.1)}, r"theta\[0\] is -1"),
        ({"theta": (0, 0.1)}, r"x0 is 0.*x0=1/\(2\*Ne\)"),
        ({"t0": 0.15}, "t0 is 0.15.*first carrier, at time 0.1"),
        ({"t0": None}, "Neither t0 nor x0"),
        ({"t0": None, "x0": "stationary", "theta": (0.1, 0)}, "no stationary law"),
        ({"t0": None, "x0": 0.1, "grid": [-1]}, r"grid\[0\] is -1"),
        ({"x0": 1.5}, "x0 is 1.5"),
        ({"sigma": [1, 2], "counts": [[0, 2, 5]] * 3}, "do not broadcast"),
        ({"sigma": wf.Piecewise([0.1, 0.05], [1, 2, 3])}, r"sigma.changes\[1\] is 0.05"),
        ({"rho": 0}, "rho is 0"),
        ({"h": 0.5, "eta": [1]}, "Both h and eta"),
        ({"error_rate": 0.7}, "error_rate is 0.7"),
        ({"dims": ("a", "b")}, r"dims is \('a', 'b'\)"),
    ],
)
def test_bad_input_is_named_when_the_model_is_built(change, message):
    with pm.Model() as model, pytest.raises(ValueError, match=message):
        wf.WrightFisherPath("x", **GOOD | change)
    assert not model.named_vars


def test_random_times_are_refused():
    with pm.Model(), pytest.raises(NotImplementedError, match=r"times is random.*WrightFisherCounts"):
        wf.WrightFisherPath("x", **GOOD | {"times": pm.Uniform("u") * np.arange(3)})


@pytest.mark.parametrize("name", ["theta", "rho", "rho.changes", "sigma.changes"])
def test_other_steps_cannot_move_theta_rho_or_a_change(name):
    with pm.Model():
        u = pm.Uniform("u")
        value = {"theta": [u, u], "rho": u}.get(name, wf.Piecewise([u], [1, 2]))
        x = wf.WrightFisherPath("x", **GOOD | {name.split(".")[0]: value})
        with pytest.raises(NotImplementedError, match=r"u acts on .* only BridgeGibbs"):
            wf.BridgeGibbs([x])
        with pytest.raises(NotImplementedError, match=r"RejectionGibbs cannot sample x"):
            wf.RejectionGibbs([x])


def test_a_parameter_in_two_steps():
    with path_model(POSTERIORS["thesis"]) as model, pytest.raises(NotImplementedError, match="sigma changed"):
        sample(step=[wf.BridgeGibbs(), pm.Metropolis([model["sigma"]])])


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning", "ignore::FutureWarning")
@pytest.mark.parametrize(
    "run",
    [
        lambda x: pm.find_MAP(progressbar=False),
        lambda x: pm.fit(5, progressbar=False),
        lambda x: sample(5, tune=5, step=pm.Metropolis([x])),
        lambda x: sample(5, tune=5, step=pm.NUTS([x])),
        pytest.param(lambda x: sample(5, tune=5, step=pm.Slice([x])), marks=pytest.mark.slow),
        pytest.param(
            lambda x: pm.sample_smc(20, chains=1, cores=1, progressbar=False), marks=pytest.mark.slow
        ),
    ],
    ids=["find_MAP", "fit", "Metropolis", "NUTS", "Slice", "SMC"],
)
def test_other_algorithms_are_refused(run):
    with (
        path_model(POSTERIORS["thesis"]) as model,
        pytest.raises(Exception, match=r"WrightFisherPath.*BridgeGibbs"),
    ):
        run(model["x"])


def test_a_birth_that_starts_after_the_first_carrier():
    with pm.Model():
        wf.WrightFisherPath("x", **GOOD | {"t0": pm.Normal("t0", 0.15, 1)})
        with pytest.raises(ValueError, match=r"t0 is 0.15.*first carrier"):
            sample()


def test_a_skeleton_past_the_limit():
    with pm.Model():
        wf.WrightFisherPath("x", **GOOD | {"sigma": pm.Normal("sigma", 3e6, 1)})
        with pytest.raises(ValueError, match=r"3e\+06.*2,000,000.*not years"):
            sample()


def test_models_that_the_step_cannot_sample():
    with pm.Model() as model:
        sigma, k = pm.Normal("sigma"), pm.Poisson("k", 1)
        x = wf.WrightFisherPath("x", **GOOD | {"sigma": sigma}, grid=[0.05])
        y = wf.WrightFisherPath("y", **GOOD | {"sigma": sigma})
        for arguments, error, message in (
            ([[sigma]], ValueError, "no WrightFisherPath"),
            ([[x, k]], ValueError, "k is discrete"),
            ([[x], 0], ValueError, "sweeps is 0"),
            ([[x, sigma]], NotImplementedError, "sigma acts on the WrightFisherPath y"),
        ):
            with pytest.raises(error, match=message):
                wf.BridgeGibbs(*arguments)
        wf.WrightFisherPath("z", sigma=0, theta=(1, 1), x0=y[-1], times=[0.2, 0.3])
        with pytest.raises(NotImplementedError, match="WrightFisherPath z depend on y"):
            wf.BridgeGibbs([y])
        pm.Potential("wish", model["x_trajectory"].sum())
        with pytest.raises(NotImplementedError, match="wish depends on x_trajectory"):
            wf.BridgeGibbs([x])


@pytest.mark.parametrize(
    ("counts", "end"), [([0, 2, 5], 0), ([1, 2, 0], 0), ([1, 2, 10], 1), ([1, 0, 5], None)]
)
def test_an_observation_model_undefined_where_the_path_may_be(counts, end):
    with pm.Model() as model:
        t0 = -pm.Exponential("age", 1)
        x = wf.WrightFisherPath("x", sigma=0, theta=(0, 0), t0=t0, x0=0.01, times=GOOD["times"])
        pm.BetaBinomial("reads", n=10, alpha=9 * x, beta=9 * (1 - x), observed=counts)
        step, point = wf.BridgeGibbs(), model.initial_point()
    if end is None:
        assert step.step(point)[1][0]["accept_path"] >= 0
    else:
        with pytest.raises(
            ValueError, match=f"reads is undefined where the WrightFisherPath is exactly {end}"
        ):
            step.step(point)


def test_a_parameter_that_cannot_move():
    with pm.Model():
        sigma = pm.Normal("sigma", 1, 1)
        pm.Potential("spike", pm.math.switch(pm.math.eq(sigma, 1), 1e3, 0))
        wf.WrightFisherPath("x", **GOOD | {"sigma": sigma})
        with pytest.raises(pm.exceptions.SamplingError, match="could not move sigma"):
            sample(10, tune=400, bridge_gibbs={"sweeps": 1})
