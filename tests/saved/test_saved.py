"""What earlier releases saved still opens whole, and what they answered is still the answer."""

import json
import re
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import pymc_wf as wf
from pymc_wf.study.background import read_background
from tests.saved import calls

SAVED = Path(__file__).parent
ANSWERS = json.loads((SAVED / "answers.json").read_text())


def opened(folder):
    """The posterior, once its summary is seen to be as it was."""
    idata, then = az.from_netcdf(folder / "posterior.nc"), pd.read_csv(folder / "summary.csv", index_col=0)
    now, exact = wf.summarize(idata), ["mean", "sd", "median", "low", "high", "p_positive"]
    assert set(then.columns) <= set(now.columns)
    np.testing.assert_allclose(now.loc[then.index, exact], then[exact], rtol=1e-5)
    return idata


def test_format_1_reports_and_plots():
    idata = opened(SAVED / "format_1")
    text = wf.report(idata)
    assert "s = 0.0029 (0.0000 to 0.0064)" in text and "1, e^(hs), e^s" in text and "not converged" in text
    for plot in (wf.plot_trajectory, wf.plot_prior_posterior, wf.plot_s_age):
        assert plot(idata, ax=Figure().subplots()).has_data()


@pytest.mark.parametrize("name", ["groups", "epochs", "smooth", "ancestry"])
def test_format_2_reports_and_plots(name):
    idata = opened(SAVED / "format_2" / name)
    then = (SAVED / "format_2" / f"{name}.txt").read_text()
    estimates = re.findall(r"^  (?:s|h|roughness)\b.*? = .*?\)", then, re.MULTILINE)
    assert estimates and all(line in wf.report(idata) for line in estimates)
    for plot in (wf.plot_trajectory, wf.plot_selection):
        assert plot(idata, ax=Figure().subplots()).has_data()


@pytest.mark.parametrize("folder", ["format_1", "format_2"])
def test_a_saved_scan_plots(folder):
    assert wf.plot_scan(pd.read_csv(SAVED / folder / "scan.csv"), ax=Figure().subplots()).has_data()


def test_a_saved_scans_settings_serve_as_a_background():
    assert read_background(SAVED / "format_2" / "scan.settings.json").Ne == 300


def in_ci(test):
    return pytest.mark.calibration(pytest.mark.quick_calibration(test))


@in_ci
@pytest.mark.parametrize("case", calls.FITS)
def test_a_fit_answers_as_it_did(case):
    idata, then = calls.fit(case), ANSWERS["fit"][case]
    now, posterior = wf.summarize(idata), idata["posterior"]
    assert set(now.index) == set(then["rows"]) and set(then["variables"]) <= set(posterior.data_vars)
    for name, (mean, sd, ess) in then["rows"].items():
        error = sd * np.sqrt(1 / ess + 1 / now.loc[name, "ess"])
        assert now.loc[name, "mean"] == pytest.approx(mean, abs=4 * error)
    mean, sd = then["last_frequency"]
    error = sd * np.sqrt(2 / now["ess"].min())
    assert posterior["frequency_trajectory"].values[..., -1].mean() == pytest.approx(mean, abs=4 * error)
    if then["log_evidence"]:
        evidence, error = then["log_evidence"]
        assert posterior.attrs["log_evidence"] == pytest.approx(evidence, abs=4 * np.sqrt(2) * error)


@in_ci
def test_the_other_entry_points_answer_as_they_did():
    compared = calls.compare()["log_evidence"]
    for name, (evidence, error) in ANSWERS["compare"].items():
        assert compared[name] == pytest.approx(evidence, abs=4 * error + 1e-4)

    counts = calls.simulate()["count"].to_numpy().reshape(2000, -1)
    error = np.array(ANSWERS["simulate"]["sd"]) * np.sqrt(2 / len(counts))
    assert (abs(counts.mean(axis=0) - ANSWERS["simulate"]["mean"]) < 4 * error).all()

    power = calls.power()
    error = np.hypot(power["power_error"], ANSWERS["power"]["power_error"])
    assert (abs(power["power"] - ANSWERS["power"]["power"]) < 4 * error).all()

    scanned = calls.scan(ANSWERS["scan"]["counts"])
    np.testing.assert_allclose(scanned["s"], ANSWERS["scan"]["s"], atol=1e-3)
    np.testing.assert_allclose(
        scanned["log_likelihood_ratio"], ANSWERS["scan"]["log_likelihood_ratio"], atol=2e-3
    )
