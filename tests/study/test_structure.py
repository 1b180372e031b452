"""No text of a user's is taken for structure, and the entry points read a study alike."""

from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from matplotlib.figure import Figure
from scipy import stats

import pymc_wf as wf
from pymc_wf.analysis.choices import opening_model
from pymc_wf.analysis.compare import usual_models
from pymc_wf.analysis.likelihood import Likelihood
from pymc_wf.dists.arguments import current
from pymc_wf.study import refusals, repeats
from pymc_wf.study.options import Options
from tests.saved.calls import HISTORY, LINES, REPLICATES, SERIES

MODEL = {"Ne": 300, "time_unit": "generation", "start": "standing"}
FEW = MODEL | {"draws": 25, "random_seed": 1, "progressbar": False}


def model_of(data, **options):
    return opening_model(data, Options(**MODEL | options))


def test_the_manuals_refusals_are_the_engines():
    page = Path(__file__).parents[2] / "docs" / "refusals.md"
    assert page.read_text(encoding="utf-8") == refusals.manual_page()


@pytest.mark.parametrize(
    ("column", "axis"),
    [
        ("epoch", "epoch_group"),
        ("s", "s_group"),
        ("chain", "chain_group"),
        ("a/b", "by_group"),
        ("food", "food"),
    ],
)
def test_a_column_may_have_any_name(column, axis):
    model = model_of(LINES.rename(columns={"diet": column}), by=column, epochs=[30])
    assert model.dims("s") == (axis, "epoch") and model.coords[axis] == ["lean", "rich"]


def test_a_group_may_have_any_name(tmp_path):
    data = LINES.rename(columns={"diet": "epoch"}).replace({"lean": "hot - dry", "rich": "$s[1"})
    wf.fit(data, by="epoch", h="Uniform(0, 1)", **FEW).to_netcdf(str(tmp_path / "a.nc"), engine="h5netcdf")
    idata = az.from_netcdf(tmp_path / "a.nc")
    lines = {line.split(" = ")[0].strip(): line for line in wf.report(idata).splitlines()}
    assert idata["posterior"]["s"].shape == (4, 25, 2)
    assert "P(s > 0)" in lines["s[hot - dry]"] and "relative fitness" in lines["s[hot - dry]"]
    assert "P(difference > 0)" in lines["s[hot - dry] - s[$s[1]"] and "fitness" not in lines["h"]
    for plot in (wf.plot_groups, wf.plot_selection):
        plot(idata, ax=Figure().subplots()).figure.savefig(tmp_path / "a.png")


def test_groups_that_are_only_the_dates_are_refused():
    with pytest.raises(ValueError, match=r"`by` is 'date'.*give `epochs`"):
        model_of(SERIES.rename(columns={"time": "date"}), by="date")


def test_dates_a_day_apart_stay_apart():
    weeks = SERIES.assign(time=2021.1 + SERIES["time"] / 365)
    within_a_year = {"time_unit": "year", "generation_time": "1 day"}
    model = model_of(weeks, epochs=[2021.2, 2021.2027, 2021.2030], **within_a_year)
    assert len(set(model.coords["epoch"])) == 4
    [change] = [
        own["epochs"] for own in usual_models(model_of(weeks, **within_a_year)).values() if own.get("epochs")
    ]
    assert change == pytest.approx([2021.1 + 30 / 365], abs=1e-3)


def test_groups_with_a_fixed_s():
    idata = wf.fit(LINES, by="diet", s=0, **FEW)
    assert "s = 0" in wf.report(idata) and "s" not in idata["posterior"]
    found = wf.compare(LINES, {"neutral": {"s": 0}, "own": {}}, by="diet", progressbar=False, **MODEL)
    assert found.index[0] == "own"


def test_a_neutral_model_has_the_founders_of_its_selected_twin():
    """Under neutrality alone these counts favour separate starts, each near its later samples."""
    data = pd.concat(SERIES.assign(replicate=k, count=[6 + k, 25, 45 + k, 55]) for k in range(3))
    models = {"neutral": {"s": 0}, "constant": {}}
    options = MODEL | {"random_seed": 1, "progressbar": False}
    chosen, shared = (wf.compare(data, models, founder=founder, **options) for founder in ("auto", "shared"))
    pd.testing.assert_frame_equal(chosen, shared)
    assert model_of(data, s=0).options.founder == "shared"


def test_a_base_population_has_no_s_and_starts_every_group():
    later = LINES[LINES["time"] > 0]
    data = pd.concat(
        [pd.DataFrame([{"time": 0, "n": 60, "count": 9, "diet": "base", "replicate": 1}]), later]
    )
    model = model_of(data, by="diet")
    assert model.coords["diet"] == ["lean", "rich"] and model.options.founder == "shared"
    within = model_of(pd.concat([LINES.iloc[:1], later]), by="diet", founder="shared")
    s = {"s": np.array([0.08, -0.02])}
    assert Likelihood(model)(s) == pytest.approx(Likelihood(within)(s), abs=2e-3)


def test_a_base_sample_listed_under_each_replicate_is_one_sample():
    later = pd.concat(SERIES[1:].assign(replicate=k, count=[15 + k, 22 - k, 19 + 2 * k]) for k in range(5))
    base = pd.concat(SERIES[:1].assign(replicate=k) for k in range(5))
    listed, once = (
        model_of(pd.concat([base, later])),
        model_of(pd.concat([base[:1], later]), founder="shared"),
    )
    assert listed.counts.n[:, 0].sum() == 60 and "Counted once" in listed.samples.notes[0]
    s = {"s": np.array(0.01)}
    assert Likelihood(listed)(s) == pytest.approx(Likelihood(once)(s), abs=2e-3)
    assert model_of(pd.concat([base, later]), founder="separate").counts.n[:, 0].sum() == 300


@pytest.mark.parametrize("replicates", [2, 3, 10, 100])
def test_samples_that_agree_by_chance_are_seldom_taken_for_one(replicates):
    rng, trials, series = np.random.default_rng(replicates), 300, np.arange(replicates)
    n = np.full((1, replicates), 80)
    found = [
        repeats.originals(series, 0.0 * series, n, rng.binomial(n, rng.uniform())) for _ in range(trials)
    ]
    mistakes = sum((own != series).any() for own in found)
    assert stats.binomtest(mistakes, trials, repeats.COINCIDENCE, "greater").pvalue > 0.001


def test_a_study_may_be_planned_for_the_future_and_for_a_virus():
    design = pd.DataFrame({"time": [2030, 2031, 2032], "n": 4000})
    virus = {"Ne": 1e8, "ploidy": 1, "mutation_rate": 1e-3, "time_unit": "year", "generation_time": 0.01}
    found = wf.simulate(design, start_frequency=0, random_seed=1, **virus)["count"]
    expected = 4000 * (1 - (1 - 2e-3) ** np.array([0, 100, 200])) / 2
    assert (abs(found - expected) <= 4 * np.sqrt(expected)).all()
    yearly = {"Ne": 1000, "time_unit": "year", "generation_time": 0.1, "random_seed": 1, "progressbar": False}
    assert wf.power(design, s=[0.3], loci=10, **yearly)["power"].item() == 1


def test_a_history_needs_no_size():
    given, alone = (model_of(SERIES, history=HISTORY, Ne=size) for size in (300, None))
    s = {"s": np.array(0.05)}
    assert Likelihood(alone)(s) == pytest.approx(Likelihood(given)(s), abs=2e-3)
    options = {"history": HISTORY, "time_unit": "generation", "random_seed": 1, "loci": 3}
    pd.testing.assert_frame_equal(wf.simulate(SERIES, **options), wf.simulate(SERIES, Ne=300, **options))


@pytest.mark.filterwarnings("ignore::UserWarning")  # of Pareto's k, from so few draws
@pytest.mark.filterwarnings("ignore:The inplace keyword")  # which ArviZ 0 gives to pandas
def test_plain_and_overdispersed_fits_of_one_table_compare():
    data = REPLICATES.drop(columns="replicate").sample(frac=1, random_state=1)
    fits = {
        name: wf.fit(data, overdispersion=value, **FEW) for name, value in (("plain", 0), ("all but", 1e-7))
    }
    assert len(az.compare(fits)) == 2
    first, second = (idata["log_likelihood"]["frequency_counts"] for idata in fits.values())
    assert first["observation_date"].values.tolist() == data["time"].tolist()
    np.testing.assert_allclose(first, second, atol=0.02)


def test_a_row_left_out_from_among_thousands_of_its_date():
    people = pd.DataFrame(
        [(time, 1, int(i < count)) for time, count in ((0, 900), (9, 1200)) for i in range(2500)]
    )
    idata = wf.fit(people.set_axis(["time", "n", "count"], axis=1), **FEW | {"draws": 10, "chains": 1})
    left_out = idata["log_likelihood"]["frequency_counts"].values.mean(axis=(0, 1))
    np.testing.assert_allclose(np.exp(left_out[[0, 2499, 2500, 4999]]), [0.36, 0.64, 0.48, 0.52], atol=0.01)


def test_a_pymc_distribution_on_the_lead():
    idata = wf.fit(SERIES, **FEW | {"start": "new-mutation"}, lead_prior=pm.Exponential.dist(0.02))
    assert "incomplete" not in idata["posterior"].attrs and (idata["posterior"]["birth"] < 0).all()


def test_a_series_that_begins_late_starts_at_its_own_first_sample():
    late = SERIES[2:].assign(count=[4, 17])
    both = model_of(pd.concat([SERIES.assign(replicate=1), late.assign(replicate=2)]), founder="separate")
    ratios = [
        Likelihood(model)({"s": np.array(0.15)}) - Likelihood(model)({"s": np.array(0.0)})
        for model in (both, model_of(SERIES), model_of(late))
    ]
    assert ratios[0] == pytest.approx(ratios[1] + ratios[2], abs=6e-3)


def test_replicates_each_have_their_own_uncertain_dates():
    ranged = REPLICATES.assign(time_oldest=[0, 15, 40, 60] * 2, time_youngest=[0, 25, 40, 60] * 2)
    model = model_of(ranged, date_ranges=True, founder="shared")
    moved = model_of(REPLICATES.assign(time=[0, 16, 40, 60, 0, 23, 40, 60]), founder="shared")
    s = {"s": np.array(0.05)}
    found = Likelihood(model)(s | {"date_position": np.array([0.1, 0.8])})
    assert found == pytest.approx(Likelihood(moved)(s), abs=2e-3)


@pytest.mark.parametrize("onset", [12, "Uniform(0, 60)"])
def test_every_part_of_selection_adds_up(onset):
    """Against the same sum written out date by date, as numbers and as tensors."""
    heat = pd.DataFrame(
        {"time": [0, 25, 0, 45], "diet": ["lean", "lean", "rich", "rich"], "heat": [1, 3, 2, 7]}
    )
    model = model_of(
        LINES, by="diet", epochs=[30], smooth=True, onset=onset, environment=heat, founder="shared"
    )
    rng = np.random.default_rng(0)
    free = {name: rng.normal(0, 0.05, model.shape(name)) for name in model.priors} | {"onset": np.array(12.0)}
    values = free | model.derived(free)
    dates = np.arange(0.3, 60)
    order = np.arange(1, 9)[:, None]
    waves = np.cos(np.pi * order * (dates // (60 / 32) + 0.5) / 32) / order / np.sqrt((0.5 / order**2).sum())
    variable = np.array([np.where(dates < 25, 1, 3), np.where(dates < 45, 2, 7)])
    s = (
        values["s"][:, (dates > 30) * 1]
        + values["roughness"] * values["wave"] @ waves
        + values["s_slope"] * variable
    )
    expected = 600 * (s * (dates > 12))[[0, 0, 1, 1]]
    tensors = {name: pm.math.constant(value) for name, value in values.items()}
    for given in (values, tensors):
        sigma = model.forces(given).sigma
        changes, steps = map(current, (sigma.changes, sigma.values))
        np.testing.assert_allclose(steps[:, np.searchsorted(changes, dates / 600)], expected, atol=1e-9)


def test_a_demes_file_is_a_history(tmp_path):
    (tmp_path / "model.yaml").write_text(
        "time_units: generations\ndemes:\n"
        "- {name: old, epochs: [{start_size: 900, end_time: 50}]}\n"
        "- {name: stays, ancestors: [old], epochs: [{start_size: 40}]}\n"
        "- {name: grows, ancestors: [old], epochs: [{start_size: 100, end_size: 1000}]}\n"
    )
    with pytest.raises(ValueError, match=r"stays, grows.*`deme`"):
        wf.read_demes(tmp_path / "model.yaml", generation_time=2)
    history = wf.read_demes(tmp_path / "model.yaml", "grows", generation_time=2)
    assert history.iloc[0].tolist() == [np.inf, 900] and history["years_bp"][1] == 100
    drift = -np.diff([*history["years_bp"][1:], 0]) / 2 @ (1 / history["size"][1:])
    assert drift == pytest.approx(50 * (1 / 100 - 1 / 1000) / np.log(10))
