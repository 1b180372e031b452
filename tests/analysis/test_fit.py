import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import pymc_wf as wf
from pymc_wf.analysis.choices import opening_model
from pymc_wf.analysis.likelihood import Likelihood
from pymc_wf.analysis.predictive import check_ahead
from pymc_wf.dists.pymc_internals import group_dataset
from pymc_wf.reporting.results import make_result
from pymc_wf.study.options import Options
from pymc_wf.study.progress import tracking
from tests.cases import POSTERIORS

HORSES = wf.load_example("horses")
ASIP = {"locus": "ASIP", "Ne": 3000, "generation_time": 8, "time_unit": "years_bp", "start": "new-mutation"}
RUN = {"cores": 1, "random_seed": 1, "progressbar": False}
SHORT = RUN | {"draws": 200, "tune": 200, "chains": 2}


@pytest.fixture(autouse=True)
def close_figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("fit") / "asip.nc"
    wf.fit(HORSES, **ASIP, **RUN).to_netcdf(str(path), engine="h5netcdf")
    return path


@pytest.fixture
def asip(saved):
    return az.from_netcdf(saved)


def error(draws):
    return draws.values.std() / np.sqrt(float(az.ess(draws.values, method="mean")))


def assert_mean(draws, expected):
    assert abs(draws.values.mean() - expected) < 4 * error(draws)


def assert_same_mean(first, second):
    assert abs(first.values.mean() - second.values.mean()) < 4 * np.hypot(error(first), error(second))


def test_asip_matches_quadrature_in_diffusion_units(asip):
    times, n, counts = (POSTERIORS["asip"][key] for key in ("times", "n", "counts"))
    # Midpoints in s and in the square root of the time from the birth to the first carrier.
    s, root = (np.arange(30) + 0.5) / 30 * 0.018 - 0.006, (np.arange(30) + 0.5) / 30
    s, root = (values.ravel() for values in np.meshgrid(s, root))
    birth = 13100 + root**2 * (6900 + 4 * 3000 * 8)
    diffusion = wf.Diffusion(6000 * s, theta=(0, 0))
    weight = np.exp(diffusion.log_likelihood(times, n, counts, t0=-birth / 48000, x0=1 / 6000) - s**2 / 0.08)
    assert_mean(asip["posterior"]["s"], np.average(s, weights=weight * root))
    assert_mean(asip["posterior"]["birth"], np.average(birth, weights=weight * root))


def test_the_chains_are_separate(asip):
    assert len(np.unique(asip["posterior"]["s"].values.mean(axis=1))) == 4


def test_a_reopened_result_has_dates_and_assumptions(asip):
    posterior = asip["posterior"]
    assert posterior["date"].values.tolist() == [20000, 13100, 3700, 2800, 1100, 500]
    assert np.allclose(posterior["age"], posterior["birth"] - 500)
    unborn = posterior["frequency_grid"] > posterior["birth"]
    assert ((posterior["frequency_trajectory"] == 0) == unborn).sel(frequency_grid=slice(None, 13100)).all()
    assert (posterior.attrs["pymc_wf_version"], posterior.attrs["Ne"]) == (wf.__version__, 3000)
    text = wf.report(asip)
    for part in (
        "61 copies among 146",
        "20,000 years BP (oldest)",
        "1, e^(hs), e^s",
        "relative fitness e^s = 1.003",
        "s ~ Normal(0, 0.2)",
    ):
        assert part in text
    table = wf.summarize(asip)
    assert table.loc["s", "p_positive"] == (posterior["s"] > 0).mean()
    assert table.loc["age", "unit"] == "years"


def test_nothing_is_wrong_with_asip(asip):
    assert wf.diagnose(asip) == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: s + 0.002 * s["chain"], "have not converged"),
        (lambda s: 100 * (s - s.mean()), "s is little more than its prior"),
        (lambda s: s + 0.7, "outer 1%"),
    ],
)
def test_a_spoilt_posterior_is_reported(asip, change, message):
    groups = {
        name: group_dataset(asip, name) for name in ("posterior", "prior", "observed_data", "constant_data")
    }
    groups["posterior"]["s"] = change(groups["posterior"]["s"])
    assert message in wf.report(make_result(groups))


def test_plots_use_the_users_axis(asip):
    ax = wf.plot_trajectory(asip)
    left, right = ax.get_xlim()
    assert left > 20000 and right < 500 and ax.get_xlabel() == "years BP"
    dates, shares = ax.containers[0].lines[0].get_data()
    assert (dates[2], shares[2]) == (3700, 0.75)
    density, edges, _ = wf.plot_prior_posterior(asip, "age").patches[0].get_data()
    assert density @ np.diff(edges) == pytest.approx(1, abs=0.005)
    assert np.array_equal(wf.plot_s_age(asip).lines[0].get_ydata(), asip["posterior"]["s"].values.ravel())


def test_every_time_unit_and_row_order_gives_one_posterior(asip):
    shuffled = HORSES.sample(frac=1, random_state=1)
    for unit, dates, scale in (
        ("year", 1950 - shuffled["time"], 1),
        ("generation", -shuffled["time"] / 8, 8),
    ):
        posterior = wf.fit(shuffled.assign(time=dates), **ASIP | {"time_unit": unit}, **SHORT)["posterior"]
        for name, factor in (("s", 1), ("age", scale)):
            assert_same_mean(factor * posterior[name], asip["posterior"][name])


def test_too_little_drift_is_a_bad_fit():
    zigzag = pd.DataFrame({"time": np.arange(8) * 10, "n": 2000, "count": [600, 900] * 4})
    options = {"time_unit": "generation", "start": "standing", "overdispersion": 0} | SHORT
    assert "fits the counts badly" in wf.report(wf.fit(zigzag, Ne=1000, **options))
    assert "fits the counts badly" not in wf.report(wf.fit(zigzag, Ne=50, **options))


@pytest.mark.slow
def test_the_predictive_check_seldom_doubts_the_true_model():
    rng, dates, small = np.random.default_rng(4), np.arange(6) * 10, 0
    for _ in range(60):
        x = wf.Diffusion(8, theta=(0, 0)).sample_path(0.3, dates / 400, rng=rng)
        table = pd.DataFrame({"time": dates, "n": 300, "count": rng.binomial(300, x)})
        likelihood = Likelihood(
            opening_model(table, Options(Ne=200, time_unit="generation", start="standing"))
        )
        truth = {"s": np.array([0.02]), "frequency": x[None]}
        with tracking(False) as tracker:
            small += check_ahead(likelihood, truth, rng, tracker)["predictive_p"] < 0.05
    assert small <= 9  # Binomial(60, 0.05) exceeds this with probability 0.0007


def test_replicates_epochs_and_pools():
    count = [[10, 30, 12], [12, 33, 9]]
    table = pd.DataFrame(
        {"time": [0, 20, 40] * 2, "n": 40, "count": np.ravel(count), "replicate": list("aaabbb")}
    )
    idata = wf.fit(
        table, Ne=100, time_unit="generation", start="standing", epochs=[20], pool_size=50, **SHORT
    )
    summary = wf.summarize(idata)
    assert summary.loc["s[start to 20]", "low"] > 0 > summary.loc["s[20 to end]", "high"]
    assert idata["posterior"]["frequency"].dims == ("chain", "draw", "replicate", "date")
    assert [text.get_text() for text in wf.plot_trajectory(idata).get_legend().get_texts()][:2] == ["a", "b"]
    assert wf.plot_trajectory(idata, replicate="b").containers[0].lines[0].get_ydata()[1] == 33 / 40


@pytest.mark.parametrize("method", ["path", pytest.param("counts", marks=pytest.mark.slow)])
def test_every_method_gives_one_answer(asip, method):
    def passes_half(posterior):
        return posterior["frequency_grid"][(posterior["frequency_trajectory"] > 0.5).argmax("frequency_grid")]

    chains = wf.fit(HORSES, method=method, **ASIP, **RUN | {"chains": 2})["posterior"]
    assert (asip["posterior"].attrs["method"], chains.attrs["method"]) == (
        "importance sampling",
        {"path": "BridgeGibbs", "counts": "NUTS"}[method],
    )
    for pick in (
        lambda p: p["s"],
        lambda p: p["age"],
        lambda p: p["frequency_trajectory"][..., 60],
        passes_half,
    ):
        assert_same_mean(pick(chains), pick(asip["posterior"]))


def test_slow_chains_are_run_again_for_longer(monkeypatch):
    monkeypatch.setattr("pymc_wf.study.options.FIRST_DRAWS", 30)
    monkeypatch.setattr("pymc_wf.analysis.markov.MOST_DRAWS", 70)
    assert wf.fit(HORSES, **ASIP, **RUN, tune=30, chains=2, method="path")["posterior"].sizes["draw"] == 70


def test_lactase():
    case = POSTERIORS["lactase"]
    idata = wf.fit(
        wf.load_example("lactase"), Ne=5000, generation_time=28.1, time_unit="years_bp", start="standing",
        mutation_rate=case["theta"][0] / 20000, s_prior="Normal(0, 0.1)", **RUN,
    )  # fmt: skip
    assert_mean(idata["posterior"]["s"], case["posterior"]["sigma"]["mean"] / 10000)
    assert len(wf.plot_trajectory(idata).containers[0].lines[0].get_xdata()) < 20


@pytest.mark.slow
def test_size_onset_and_dates_are_inferred_together():
    table = pd.DataFrame({"time": [0, 20, 40, 60, 80], "n": 200, "count": [40, 44, 38, 120, 180]})
    table = table.assign(time_oldest=table["time"] - 2, time_youngest=table["time"] + 2)
    options = {"Ne": "LogUniform(100, 2000)", "onset": "unknown", "date_ranges": True}
    idata = wf.fit(
        table, time_unit="generation", start="standing", **options, **SHORT | {"draws": 60, "tune": 100}
    )
    assert 30 < wf.summarize(idata).loc["onset", "median"] < 55
    assert (abs(idata["posterior"]["sample_date"] - idata["posterior"]["date"]) <= 2).all()
    assert wf.plot_trajectory(idata).get_xlim()[0] < 0
