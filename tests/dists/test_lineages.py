import numpy as np
import pandas as pd
import pymc as pm
import pytest

import pymc_wf as wf
from tests.lineages.populations import evolve, sample
from tests.lineages.test_likelihood import value

TIMES = [0, 4, 10, 12]
COUNTS = np.array([[80, 15, 5], [55, 30, 15], [30, 45, 25], [20, 45, 35]])


def test_the_log_density_and_its_gradient_with_an_unsampled_date():
    counts = np.stack([COUNTS, COUNTS * [[1], [0], [1], [1]]])
    with pm.Model() as model:
        s = pm.Flat("s", shape=(3, 3))
        size = pm.Flat("size")
        noise = pm.Flat("noise")
        wf.WrightFisherLineages("counts", s=s, Ne=size, overdispersion=noise, times=TIMES, observed=counts)
    both = model.compile_fn([model.logp(), model.dlogp()])
    point = {"s": np.tile([0, 0.1, 0.2], (3, 1)), "size": np.array(300.0), "noise": np.array(0.01)}
    density, gradient = both(point)
    kept = [0, 2, 3]
    parts = [
        value(np.take(TIMES, rows), COUNTS[rows].T, [0, 0.1, 0.2], 300, 0.01) for rows in (range(4), kept)
    ]
    assert density == pytest.approx(sum(parts), abs=1e-5)
    step = np.random.default_rng(0).normal(size=11) * np.r_[np.full(9, 1e-4), 0.1, 1e-5]
    moves = {"s": step[:9].reshape(3, 3), "size": step[9], "noise": step[10]}
    up, down = (
        both({name: np.array(point[name] + sign * moves[name]) for name in point})[0] for sign in (1, -1)
    )
    assert gradient @ step == pytest.approx((up - down) / 2, rel=1e-4)
    assert both(point | {"size": np.array(-1.0)})[0] == -np.inf


def test_draws_follow_selection():
    dist = wf.WrightFisherLineages.dist(s=[0, 0.1], Ne=1e9, times=[0, 10], n=10**6, shape=(200, 2, 2))
    drawn = pm.draw(dist, random_seed=1)
    assert (drawn.sum(axis=-1) == 10**6).all()
    assert np.median(np.diff(np.log(drawn[..., 1] / drawn[..., 0]))) == pytest.approx(1, abs=0.002)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"s": np.zeros(4)}, r"s has the shape \(4,\)"),
        ({"s": np.zeros((4, 3))}, r"broadcast to \(\.\.\., 3, K\)"),
        ({"observed": COUNTS.T}, "a row for each of the 4 times"),
        ({"observed": COUNTS / 100}, "whole numbers"),
        ({"observed": -COUNTS}, "whole numbers"),
        ({"times": TIMES[::-1]}, "from the oldest"),
        ({"Ne": 0}, "Ne is 0"),
        ({"n": 99}, "it must be n"),
        ({"time_unit": "year"}, "generation_time"),
    ],
)
def test_mistakes(change, message):
    given = {"s": np.zeros(3), "Ne": 100, "times": TIMES, "observed": COUNTS} | change
    with pm.Model(), pytest.raises(ValueError, match=message):
        wf.WrightFisherLineages("counts", **given)


@pytest.mark.slow
def test_nuts_agrees_with_the_fit():
    rng = np.random.default_rng(4)
    times = [0, 5, 10, 15, 20]
    counts = sample(rng, evolve(rng, [0.7, 0.27, 0.03], [0, 0.05, -0.2], 1000, times), 100)
    with pm.Model(coords={"time": times, "lineage": list("abc")}):
        s = pm.ZeroSumNormal("s", 0.1, dims="lineage")
        size = pm.LogNormal("Ne", 7, 1)
        wf.WrightFisherLineages(
            "counts", s=s, Ne=size, times=times, observed=counts, dims=("time", "lineage")
        )
        idata = pm.sample(800, tune=300, chains=2, cores=1, random_seed=1, progressbar=False)
        predicted = pm.sample_posterior_predictive(idata.sel(draw=slice(5)), progressbar=False)
    assert (predicted["posterior_predictive"]["counts"].sum("lineage") == 100).all()
    chain = (idata["posterior"]["s"] - idata["posterior"]["s"].sel(lineage="a")).values[..., 1:]
    table = {"time": times} | dict(zip("abc", counts.T, strict=True))
    options = {"Ne": "LogNormal(7, 1)", "overdispersion": 0, "wander": 0, "fitness_spread": 0.1}
    fitted = wf.fit_lineages(
        pd.DataFrame(table), time_unit="generation", reference="a", random_seed=1, **options
    )
    direct = fitted["posterior"]["s"].values[..., 1:]
    sd = chain.std(axis=(0, 1))
    assert np.all(np.abs(direct.mean(axis=(0, 1)) - chain.mean(axis=(0, 1))) < 0.15 * sd)
    np.testing.assert_allclose(direct.std(axis=(0, 1)), sd, rtol=0.1)
