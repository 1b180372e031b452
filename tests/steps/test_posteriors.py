"""pm.sample against posteriors found by quadrature."""

import arviz as az
import numpy as np
import pymc as pm
import pytest

import pymc_wf as wf
from tests.cases import POSTERIORS, arguments, assert_moments, first_carrier, grid_moments, path_model
from tests.steps.models import LARGE, named_model
from tests.steps.sampling import TAIL_CHAINS, sample, stock_steps

SLOW = {
    "mc1r_large_population",
    "asip_overdominant",
    "asip_selection_reverses",
    "mc1r_demography",
    "close_dates",
    "lactase",
}


def cases(names, quick):
    return [pytest.param(name, marks=[] if name in quick else [pytest.mark.slow]) for name in names]


def assert_posterior(name, idata):
    truth = POSTERIORS[name]["posterior"]
    for variable in {"sigma", "age"} & set(truth):
        assert_moments(idata.posterior[variable], **truth[variable])
    x = idata.posterior["x"].values
    for row in range(0, x.shape[-1], 1 + x.shape[-1] // 12):
        mean, sd = truth["x"]["mean"][row], truth["x"]["sd"][row]
        if mean > 0.5 * sd:
            assert_moments(x[..., row], mean, sd)
        else:  # nearly always 0, so the draws say too little of the variance, or of their own error
            size = (
                min(float(az.ess(x[..., row], method="mean")), x[..., row].size) if x[..., row].any() else 1
            )
            assert abs(x[..., row].mean() - mean) < 4 * sd / np.sqrt(size) + 1e-6


@pytest.mark.parametrize("name", cases(POSTERIORS, set(POSTERIORS) - SLOW))
def test_plain_sample(name):
    with path_model(POSTERIORS[name]):
        assert_posterior(name, sample(1000 if name == "lactase" else 1500))


@pytest.mark.parametrize("name", cases(LARGE, {"fixed_between", "rise_million"}))
def test_strong_selection(name):
    with named_model(name):
        draws = sample(600, tune=1000).posterior["s"].values
    assert az.ess(draws) > 200
    assert_moments(draws, **LARGE[name]["posterior"]["s"])


# Stock steps mix too slowly on the others for so few draws.
BESIDE = sorted(set(POSTERIORS) - {"mc1r_large_population", "lactase", "close_dates", "mc1r_demography"})


@pytest.mark.slow
@pytest.mark.parametrize("name", BESIDE)
def test_stock_metropolis(name):
    with path_model(POSTERIORS[name]) as model:
        assert_posterior(name, sample(35_000, step=stock_steps(model)))


@pytest.mark.calibration
def test_stock_metropolis_with_demography():
    """The age takes some 5,000 draws to forget its past, and far more in its upper tail."""
    with path_model(POSTERIORS["mc1r_demography"]) as model:
        idata = sample(500_000, chains=TAIL_CHAINS, step=stock_steps(model))
    age = idata.posterior["age"].values
    print(
        f"effective draws of the age: {az.ess(age):.0f}; each chain's share above 0.4: {(age > 0.4).mean(1)}"
    )
    assert az.ess(age) > 50 * TAIL_CHAINS
    assert_posterior("mc1r_demography", idata)


@pytest.mark.slow
def test_stock_metropolis_moves_a_birth_across_changes_of_size():
    """mc1r_demography at a weaker, fixed σ, under which the birth moves freely."""
    case, ages = POSTERIORS["mc1r_demography"], np.arange(0.002, 3, 0.004)
    given = arguments(case, 12.0, first_carrier(case) - ages)
    diffusion = wf.Diffusion(given["sigma"], theta=given["theta"], rho=given["rho"])
    log_likelihood = diffusion.log_likelihood(case["times"], case["n"], case["counts"], t0=given["t0"])
    with pm.Model() as model:
        t0 = first_carrier(case) - pm.Exponential("age", 5)
        wf.WrightFisherPath("x", **arguments(case, 12.0, t0), counts=case["counts"])
        age = sample(35_000, chains=TAIL_CHAINS, step=stock_steps(model)).posterior["age"].values
    assert az.ess(age) > 200 * TAIL_CHAINS
    assert_moments(age, *grid_moments(ages, log_likelihood - 5 * ages))


@pytest.mark.parametrize(
    ("name", "kind", "draws"),
    [("thesis", pm.Metropolis, 10_000), pytest.param("thesis", pm.Slice, 20_000, marks=pytest.mark.slow)],
)
def test_stock_steps_briefly(name, kind, draws):
    with path_model(POSTERIORS[name]) as model:
        assert_posterior(name, sample(draws, tune=400, step=stock_steps(model, kind)))


@pytest.mark.slow
def test_stock_metropolis_on_sigma_with_demography():
    with path_model(POSTERIORS["mc1r_demography"]) as model:
        steps = [wf.BridgeGibbs([model["x"], model["age"]]), pm.Metropolis([model["sigma"]])]
        assert_posterior("mc1r_demography", sample(20_000, step=steps))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "thesis",
        "asip",
        "asip_single_origin",
        "mc1r",
        "mc1r_single_origin",
        "mc1r_large_population",
        "lactase",
    ],
)
# A frequency before the birth is 0 in every draw, and ArviZ 1 warns that it has no r-hat.
@pytest.mark.filterwarnings("ignore:invalid value encountered in scalar divide:RuntimeWarning:arviz_stats")
def test_default_settings_converge(name):
    with path_model(POSTERIORS[name]):
        posterior = pm.sample(random_seed=2, cores=1, progressbar=False).posterior
    for variable in {"sigma", "age"} & set(posterior):
        assert az.rhat(posterior[variable].values) < 1.01
        assert az.ess(posterior[variable].values) > 400
