"""The frequency's posterior, against exact paths weighted by their counts."""

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import pymc_wf as wf
from pymc_wf.marginal.paths import posterior_paths, predicted_paths
from tests.marginal.batches import batch

CASE = {"times": [0.0, 0.1, 0.2], "n": [6, 8, 6], "counts": [1, 3, 5], "theta": (0.3, 0.1), "eta": [0.4, 1.2]}


@pytest.mark.parametrize(
    ("change", "times"),
    [
        ({"start": ["beta", 1, 2]}, [0.0, 1e-4, 0.05, 0.1, 0.5]),
        ({"start": ["beta", 1, 2], "theta": (0, 0), "counts": [1, 0, 0]}, [0.05, 0.3]),
        ({"start": ["fixed", 0.3]}, [1e-4, 0.15]),
        ({"start": "birth", "t0": -0.3}, [-0.2, 0.0, 0.25]),
        ({"start": ["fixed", 0.005], "theta": (0, 0), "t0": -0.2}, [-0.19, -0.1, 0.05, 0.2]),
        ({"start": ["beta", 1, 1], "n": [6, 400, 6], "counts": [1, 390, 5]}, [0.05, 0.099, 0.1, 0.2]),
        ({"start": "stationary", "theta": (30, 10)}, [0.0, 0.01, 0.15]),
    ],
)
def test_draws_follow_the_weighted_paths(change, times):
    case, rng, paths, draws = CASE | change, np.random.default_rng(0), 200_000, 20_000
    start = case["start"]
    diffusion = wf.Diffusion(8, theta=case["theta"], eta=case["eta"])
    if isinstance(start, str):
        x0 = 0.0 if start == "birth" else diffusion.sample_stationary(size=paths, rng=rng)
    else:
        x0 = rng.beta(*start[1:], paths) if start[0] == "beta" else start[1]
    x = diffusion.sample_path(x0, [*case["times"], *times], t0=case.get("t0", 0), size=paths, rng=rng)
    weights = stats.binom.pmf(case["counts"], case["n"], x[:, :3]).prod(axis=1)
    weights /= weights.sum()
    drawn = posterior_paths(rng, batch(case, 8), np.array(times), draws)[:, 0].T
    # Each date's frequency, and the change from one to the next, which only a whole path gets right.
    for found, exact in zip(
        *(np.vstack([v, 0.5 + np.diff(v, axis=0) / 2]) for v in (drawn, x[:, 3:].T)), strict=True
    ):
        for cut in np.clip(np.quantile(found, [0.025, 0.25, 0.5, 0.75, 0.975]), 1e-6, 1 - 1e-6) + 1e-9:
            share = weights @ (exact < cut)
            variance = weights**2 @ ((exact < cut) - share) ** 2 + share * (1 - share) / draws
            assert (found < cut).mean() == pytest.approx(share, abs=4 * np.sqrt(variance))


@pytest.mark.parametrize(("sigma", "x0"), [(2e3, 1e-3), (-2e3, 0.9), (0, 0.01)])
def test_steps_with_no_counts_follow_exact_paths(sigma, x0):
    case, rng, size = CASE | {"start": ["fixed", x0], "theta": (0, 0.5)}, np.random.default_rng(1), 4000
    times, known = np.array([0, 0.003, 0.01]), np.tile([x0, np.nan, np.nan], (size, 1))
    found = predicted_paths(rng, batch(case, sigma), times, known[:, None])[:, 0]
    exact = wf.Diffusion(sigma, theta=case["theta"], eta=case["eta"]).sample_path(
        x0, times, size=size, rng=rng
    )
    for column in (1, 2):
        assert stats.ks_2samp(found[:, column].round(12), exact[:, column].round(12)).pvalue > 1e-3


def posterior(**draws):
    return xr.Dataset({name: (("chain", "draw"), values) for name, values in draws.items()})


def test_each_draw_and_locus_has_its_own_parameters():
    with pm.Model(coords={"locus": ["low", "high"], "date": [0]}) as model:
        t0, x0 = -pm.Exponential("age", 1), pm.Beta("x0", 1, 1)
        wf.WrightFisherCounts(
            "y",
            sigma=0,
            theta=(0, 0),
            t0=t0,
            x0=x0,
            times=[0.5],
            n=400,
            observed=[[40], [360]],
            dims=("locus", "date"),
        )
    draws = posterior(age=[[0.1, 0.2, 0.3]], x0=[[0.4, 0.5, 0.6]])
    found = wf.sample_frequencies(draws, "y", [0.5, -0.2], model=model, random_seed=0)
    assert found.dims == ("chain", "draw", "locus", "time")
    assert found.sel(time=0.5, chain=0).values == pytest.approx(np.tile([0.1, 0.9], (3, 1)), abs=0.06)
    early = found.sel(time=-0.2, chain=0, locus="low").values
    assert early[0] == 0 and early[1] == 0.5 and 0 < early[2] < 1
    assert found.equals(wf.sample_frequencies(draws, "y", [0.5, -0.2], model=model, random_seed=0))


def test_random_sampling_times_and_refusals():
    with pm.Model():
        times = [0.0, pm.Uniform("date", 0, 1)]
        given = {"sigma": pm.Normal("sigma"), "theta": (0, 0), "x0": pm.Beta.dist(1, 1), "n": 400}
        y = wf.WrightFisherCounts("y", **given, times=times, observed=[80, 200])
        draws = posterior(date=[[0.3, 0.9]], sigma=[[0.0, 1.0]])
        found = wf.sample_frequencies(draws, y, random_seed=0)
        assert found.values[0] == pytest.approx(np.tile([0.2, 0.5], (2, 1)), abs=0.1)
        with pytest.raises(ValueError, match="add a row with n = 0"):
            wf.sample_frequencies(draws, y, [-0.1])
        with pytest.raises(ValueError, match="no draws of 'sigma'"):
            wf.sample_frequencies(draws[["date"]], y)
        with pytest.raises(ValueError, match="observed WrightFisherCounts"):
            wf.sample_frequencies(draws, "sigma")
