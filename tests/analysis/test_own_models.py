"""The summary, the diagnostics and the trajectory's plot, on a model that wf.fit did not make."""

import numpy as np
import pymc as pm
import pytest
from matplotlib.figure import Figure

import pymc_wf as wf

TIMES, COUNTS = np.array([0.2, 0.0, 0.1]), np.array([[15, 4, 9], [13, 5, 11]])


@pytest.fixture(scope="module")
def sampled():
    with pm.Model(coords={"line": ["a", "b"], "row": range(3)}) as model:
        sigma = pm.Normal("sigma", 0, 20, dims="line")
        wf.WrightFisherPath(
            "x", sigma=sigma, theta=(0, 0), x0=pm.Beta.dist(1, 1), times=TIMES, n=20, counts=COUNTS,
            grid=np.linspace(0, 0.3, 7), dims=("line", "row"),
        )  # fmt: skip
        return model, pm.sample(
            60,
            tune=100,
            chains=2,
            cores=1,
            random_seed=1,
            progressbar=False,
            compute_convergence_checks=False,
        )


def test_summary_and_diagnostics(sampled):
    table = wf.summarize(idata := sampled[1])
    assert table.index.tolist() == ["sigma[a]", "sigma[b]"]
    assert table["mean"].to_numpy() == pytest.approx(
        idata["posterior"]["sigma"].mean(("chain", "draw")).values
    )
    assert "have not converged" in wf.diagnose(idata)[0]


def test_the_plot_takes_the_samples_from_the_model(sampled):
    model, idata = sampled
    ax = wf.plot_trajectory(idata, replicate="b", model=model, ax=Figure().subplots())
    assert np.array(ax.containers[0].lines[0].get_data(), float).tolist() == [
        [0, 0.1, 0.2],
        [0.25, 0.55, 0.65],
    ]
    bare = wf.plot_trajectory(idata, ax=Figure().subplots())
    expected = idata["posterior"]["x_trajectory"].median(("chain", "draw")).values
    assert np.array([line.get_ydata() for line in bare.lines[:2]]) == pytest.approx(expected)
    with pytest.raises(ValueError, match="has the paths"):
        wf.plot_trajectory(idata, var_name="sigma", model=model)
