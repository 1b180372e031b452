"""Reports and plots of a model that wf.fit did not make, from posteriors that are known exactly."""

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from matplotlib.figure import Figure

import pymc_wf as wf
from pymc_wf.reporting.results import make_result

AGES = np.array([4000.0, 8000.0, 1000.0])
RNG = np.random.default_rng(0)
DRAWS = (2, 500)


def result(**draws):
    variables = {
        name: (("chain", "draw", *(f"{name}_{k}" for k in range(values.ndim - 2))), values)
        for name, values in draws.items()
    }
    chains, length = next(iter(draws.values())).shape[:2]
    return make_result({"posterior": xr.Dataset(variables, {"chain": range(chains), "draw": range(length)})})


def onset_model(distribution):
    with pm.Model() as model:
        s = wf.Piecewise([pm.Uniform("onset", 1000, 8000)], [0, pm.Normal("s", 0, 0.01)])
        counts = {"counts" if distribution is wf.WrightFisherPath else "observed": [60, 20, 170]}
        population = wf.Population(3000, generation_time=8)
        distribution(
            "x", s=s, h=0.2, population=population, time_unit="years_bp", x0=0.1, times=AGES, n=200, **counts
        )
    shape = (2, 10)
    x = np.broadcast_to([0.3, 0.1, 0.85], (*shape, 3))
    return model, result(s=RNG.normal(0.01, 1e-5, shape), onset=RNG.uniform(5000, 5100, shape), x=x)


@pytest.mark.parametrize("distribution", [wf.WrightFisherPath, wf.WrightFisherCounts])
def test_the_plots_and_the_report_speak_in_dates(distribution):
    model, idata = onset_model(distribution)
    ax = wf.plot_selection(idata, model=model, ax=Figure().subplots())
    dates, s = ax.lines[0].get_data()
    assert (ax.get_xlim(), ax.get_ylabel()) == ((8000, 1000), "s")
    assert s[dates > 5100] == pytest.approx(0)
    assert s[dates < 5000] == pytest.approx(0.01, abs=1e-4)

    with model:
        ax = wf.plot_trajectory(idata, ax=Figure().subplots())
        text = wf.report(idata)
    assert "years" in ax.get_xlabel()
    assert ax.get_xlim()[0] > 8000 > 1000 > ax.get_xlim()[1]
    assert np.array(ax.containers[0].lines[0].get_data(), float).tolist() == [
        [8000, 4000, 1000],
        [0.1, 0.3, 0.85],
    ]
    assert ax.lines[0].get_ydata()[[0, -1]] == pytest.approx([0.1, 0.85], abs=0.05)
    assert "250 copies among 600 chromosomes, at 3 dates from 8,000 years" in text
    assert "onset = 50" in text


def test_the_report_needs_no_model_but_the_plot_of_selection_does():
    idata = result(sigma=RNG.normal(20, 5, DRAWS), age=RNG.exponential(size=DRAWS))
    text = wf.report(idata)
    assert "sigma = 20." in text or "sigma = 19." in text
    assert "Warning" not in text and "last sample" not in text
    with pytest.raises(ValueError, match="give its `model`"):
        wf.plot_selection(idata)


def test_a_certain_indicator_is_no_fault_but_a_stuck_chain_is():
    slab = RNG.normal(size=(*DRAWS, 2))
    for on in ([1, 1], [1, 0], [0, 0]):
        idata = result(slab=slab, on=np.broadcast_to(on, slab.shape), s=slab * on)
        assert wf.diagnose(idata) == []
        assert "nan" not in wf.report(idata)
    [problem] = wf.diagnose(result(slab=slab, sigma=np.zeros(DRAWS)))
    assert problem.startswith("sigma had one value")
