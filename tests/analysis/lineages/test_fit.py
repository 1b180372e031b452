"""fit_lineages on discrete populations that share no code with it."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pymc_wf as wf
from pymc_wf.analysis.lineages import posterior as integration
from pymc_wf.cli import main
from pymc_wf.reporting.lineages.tables import effect_table, fitness_table, frequency_table
from tests.lineages.populations import evolve, long_table, sample

TIMES = range(0, 41, 5)
S = np.array([0, 0.04, -0.03])


@pytest.fixture(autouse=True)
def _few_points(monkeypatch):
    monkeypatch.setattr(integration, "MAX_POINTS", 60)


def counts_of(seed, s=S, size=20_000, n=1000, **columns):
    rng = np.random.default_rng(seed)
    lineages = np.shape(s)[-1]
    return long_table(
        TIMES, sample(rng, evolve(rng, np.ones(lineages) / lineages, s, size, TIMES), n), **columns
    )


def fit(table, **options):
    defaults = {"time_unit": "generation", "random_seed": 1, "draws": 400, "reference": "L0"}
    return wf.fit_lineages(table, **defaults | options)


def assert_holds(draws, truth):
    """Within four standard deviations, taken from the quartiles: few lineages leave heavy tails."""
    low, median, high = draws.quantile([0.25, 0.5, 0.75], ("chain", "draw")).values
    sd = (high - low) / 1.35
    assert np.all(np.abs(median - truth) <= 4 * sd)
    assert np.all(sd < 0.015)


def test_s_is_found_against_the_reference_that_was_asked_for():
    result = fit(counts_of(0), reference="L2", forecast=200)
    assert_holds(result["posterior"]["s"], S - S[2])
    table = fitness_table(result)
    assert set(table["reference"]) == {"L2"}
    assert table.loc[2, ["s", "s_low", "s_high"]].tolist() == [0, 0, 0]
    assert table["p_takeover"].idxmax() == 1
    frequencies = frequency_table(result)
    assert frequencies["time"].max() == 200
    assert frequencies.groupby("time")["forecast"].all().tolist() == [False] * 9 + [True] * 32
    np.testing.assert_allclose(result["posterior"]["frequency"].sum("lineage"), 1, atol=1e-5)
    assert "less that of L2" in wf.report(result)
    assert "longer than the samples" in wf.diagnose(result)[0]
    assert wf.summarize(result).loc["s[L1]", "low"] == table["s_low"][1]


def test_units_and_the_direction_of_time_change_nothing():
    table = counts_of(1)
    fixed = {"Ne": 20_000, "overdispersion": 0, "wander": 0, "fitness_spread": 0.1}
    plain = fit(table, forecast=50, **fixed)["posterior"]
    older = table.assign(time=1000 - 25 * table["time"])
    years = fit(older, time_unit="years_bp", generation_time=25, forecast=-250, **fixed)["posterior"]
    days = fit(table.assign(time=2 * table["time"]), time_unit="day", generation_time="48 hours", **fixed)
    halved = fit(table, forecast=50, **fixed | {"Ne": 10_000, "ploidy": 2})["posterior"]
    for other in (years, days["posterior"], halved):
        np.testing.assert_allclose(other["s"], plain["s"], atol=1e-6)
    np.testing.assert_allclose(years["frequency"].mean("draw"), plain["frequency"].mean("draw"), atol=0.01)


def test_fitness_wanders_only_if_the_counts_ask():
    turning = np.repeat([[0, 0.1, 0.0], [0, -0.1, 0.0]], 20, axis=0)
    changed = fit(counts_of(2, turning[:, [0, 1, 2, 2, 1]], size=10**6, n=10_000))["posterior"]
    assert changed.attrs["wander_probability"] > 0.9
    assert changed["s_latest"].sel(lineage="L1").median() < -0.05
    steady = fit(counts_of(2, size=10**6, n=10_000))["posterior"]
    assert steady.attrs["wander_probability"] < 0.2


def test_a_late_arrival_and_an_extinction():
    rng = np.random.default_rng(3)
    early = evolve(rng, [0.9, 0.1, 0], [0, -0.3, 0.15], 10**5, range(0, 16, 5))
    late = evolve(rng, early[-1] * 0.99 + [0, 0, 0.01], [0, -0.3, 0.15], 10**5, range(5, 26, 5))
    result = fit(long_table(TIMES, sample(rng, np.vstack([early, late]), 5000)), wander=0)
    mean, sd = (result["posterior"]["s"].reduce(how, ("chain", "draw")).values for how in (np.mean, np.std))
    assert np.all(np.abs(mean - [0, -0.3, 0.15]) <= 4 * sd)
    assert sd.max() < 0.05
    assert not result["posterior"]["frequency"].sel(lineage="L2", time=slice(15)).any()
    assert "arrived when first seen: L2" in wf.report(result)


def test_replicates_share_s_and_regions_share_it_partly():
    replicates = pd.concat([counts_of(i, replicate=i) for i in range(2)])
    assert_holds(fit(replicates, wander=0)["posterior"]["s"], S)
    south = counts_of(5, S + np.array([0, 0.08, 0]), location="south")
    regions = pd.concat([counts_of(4, location="north"), south[south["time"] < 40]])
    result = fit(regions, forecast=45, wander=0)
    assert_holds(result["posterior"]["s"], [S, S + np.array([0, 0.08, 0])])
    assert len(fitness_table(result)) == 3
    assert len(frequency_table(result)) == 3 * (10 + 9)
    assert "south, L1" in wf.report(result)
    assert wf.plot_lineages(result, "south").get_title("left") == "south"
    assert len(wf.plot_lineage_fitness(result).get_yticks()) == 3


def test_a_hitchhiker_is_told_from_its_driver():
    carried = {
        "L0": [],
        "L1": ["driver", "rider"],
        "L2": ["rider"],
        "L3": ["driver", "rider"],
        "L4": ["driver"],
    }
    result = fit(counts_of(6, np.array([0, 0.06, 0, 0.06, 0.06])), features=carried, wander=0)
    assert_holds(result["posterior"]["effect"], [0.06, 0])
    assert effect_table(result)["effect_low"].gt(0).tolist() == [True, False]


def test_many_lineages_have_honest_intervals():
    rng = np.random.default_rng(7)
    s = rng.normal(0, 0.1, 400)
    times = range(0, 17, 4)
    table = long_table(times, sample(rng, evolve(rng, np.ones(400) / 400, s, 80_000, times), 20_000))
    names = [f"L{k}" for k in range(400)]
    result = fit(table, reference=names, wander=0, overdispersion=0, draws=200)
    found = fitness_table(result)
    held = (found["s_low"] < s - s.mean()) & (s - s.mean() < found["s_high"])
    assert held.mean() == pytest.approx(0.95, abs=3 * np.sqrt(0.95 * 0.05 / 400))
    assert float(result["posterior"]["Ne"].median()) == pytest.approx(80_000, rel=0.3)


@pytest.mark.slow
def test_a_few_fit_barcodes_do_not_hide_the_drift():
    """With one normal law for s, Ne came out more than twice too large."""
    rng = np.random.default_rng(8)
    s = np.abs(rng.normal(0, 0.1, 2000)) * (rng.random(2000) < 0.05)
    start = rng.lognormal(0, 1, 2000)
    times = range(0, 41, 8)
    table = long_table(times, sample(rng, evolve(rng, start / start.sum(), s, 10**6, times), 10**5))
    assert 0.6e6 < fit(table, wander=0, reference=None)["posterior"]["Ne"].median() < 1.7e6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": "L7"}, "`reference` is 'L7'"),
        ({"forecast": 30}, "not a duration"),
        ({"forecast": "2022-01-01"}, "in the dates' unit"),
        ({"h": 0.2}, "cannot take `h`"),
        ({"Ne": 0}, "`Ne` is 0"),
        ({"wander": "fast"}, "`wander` is 'fast'"),
        ({"time_unit": "week", "generation_time": 4}, "with its unit"),
        ({"start": "new-mutation"}, "auto or standing"),
        ({"partial_pooling": True}, "one population"),
        ({"features": {"L0": [], "L1": ["a"]}}, "no row for L2"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(ValueError, match=message):
        fit(counts_of(0), **options)


def test_the_command(tmp_path):
    table = counts_of(0)
    table["date"] = pd.Timestamp("2023-12-01") + pd.to_timedelta(2 * table.pop("time"), "D")
    table.replace({"L1": "=$x_1$"}).to_csv(tmp_path / "counts.csv", index=False)
    words = ["lineages", str(tmp_path / "counts.csv"), "--time-unit", "year", "--generation-time", "2 days"]
    words += ["--reference", "L0", "--forecast", "2024-03-10", "--seed", "1", "--draws", "200"]
    words += ["--wander", "0", "--out", str(tmp_path / "out")]
    assert main(words) == 0
    found = pd.read_csv(tmp_path / "out/lineages.csv")
    assert list(found.columns[:4]) == ["lineage", "s", "s_low", "s_high"]
    assert found["lineage"][1] == "'=$x_1$"
    np.testing.assert_allclose(found["s"], S, atol=0.015)
    dates = pd.read_csv(tmp_path / "out/frequencies.csv")["date"]
    assert (dates.iloc[0], dates.iloc[-1]) == ("2023-12-01", "2024-03-10")
    with xr.open_datatree(tmp_path / "out/posterior.nc", engine="h5netcdf") as saved:
        assert "less that of L0" in wf.report(saved)
    assert main(words) == 1


def test_simulation_follows_selection_and_drift():
    design = pd.DataFrame({"time": [0, 10] * 300, "n": 100, "replicate": np.repeat(np.arange(300), 2)})
    options = {"time_unit": "generation", "random_seed": 1}
    table = wf.simulate_lineages(design, s={"a": 0, "b": 0.02}, Ne=500, ploidy=2, **options)
    assert (table.groupby(["replicate", "time"])["count"].sum() == 100).all()
    last = table.query("time == 10 and lineage == 'b'")["frequency"]
    assert last.mean() == pytest.approx(1 / (1 + np.exp(-0.2)), abs=4 * 0.05 / np.sqrt(300))
    assert last.var() == pytest.approx(0.25 * 10 / 1000, rel=4 * np.sqrt(2 / 300))
    with pytest.raises(ValueError, match="start_frequency"):
        wf.simulate_lineages(design, s=[0, 0.1], Ne=500, start_frequency=[1], **options)
