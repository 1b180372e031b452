"""What release 0.2.0 saved still opens whole."""

from pathlib import Path

import arviz as az
import pandas as pd
import pytest
from matplotlib.figure import Figure

import pymc_wf as wf

SAVED = Path(__file__).parent / "saved"


def test_a_saved_posterior_reports_and_plots():
    idata, then = az.from_netcdf(SAVED / "posterior.nc"), pd.read_csv(SAVED / "summary.csv", index_col=0)
    now, exact = wf.summarize(idata).loc[then.index, then.columns], ["mean", "sd", "median", "low", "high"]
    assert now[exact].to_numpy() == pytest.approx(then[exact].to_numpy(), rel=1e-5)
    text = wf.report(idata)
    assert "s = 0.0029 (0.0000 to 0.0064)" in text and "1, e^(hs), e^s" in text and "not converged" in text
    for plot in (wf.plot_trajectory, wf.plot_prior_posterior, wf.plot_s_age):
        assert plot(idata, ax=Figure().subplots()).has_data()


def test_a_saved_scan_plots():
    assert wf.plot_scan(pd.read_csv(SAVED / "scan.csv"), ax=Figure().subplots()).has_data()
