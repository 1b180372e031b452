"""People of mixed ancestry, drawn from discrete populations that share no code with the library."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from matplotlib.figure import Figure
from scipy import special, stats

import pymc_wf as wf
from pymc_wf.cli import main
from pymc_wf.readers.likelihoods import COLUMNS
from pymc_wf.reporting import turnover
from tests import discrete
from tests.analysis.test_questions import holds
from tests.cases import assert_moments, grid_moments

NE, SPAN = 2000, 60
OPTIONS = {"Ne": NE, "time_unit": "generation", "start": "standing"}
RUN = {"random_seed": 1, "progressbar": False, "cores": 1, "chains": 2, "draws": 300, "tune": 300}


def replacement(rng, s, people=900, start=(0.15, 0.7)):
    """Incomers, among whom the allele is common, replace most of the locals."""
    dates = np.append([0, SPAN], rng.integers(0, SPAN + 1, people - 2))
    mean = 0.1 + 0.8 * dates / SPAN
    incomers = rng.beta(2 * mean, 2 * (1 - mean)).round(3)
    x = discrete.evolve(rng, start, dates, NE, np.array(s))
    count = discrete.sample(rng, (1 - incomers) * x[0] + incomers * x[1], 2)
    shares = {"ancestry_local": 1 - incomers, "ancestry_incomer": incomers}
    return pd.DataFrame({"time": dates, "n": 2, "count": count, **shares}), x


@pytest.fixture(scope="module")
def neutral():
    data, x = replacement(np.random.default_rng(0), 0.0)
    return data, x, wf.fit(data, **OPTIONS, **RUN)


def test_replacement_is_not_taken_for_selection(neutral):
    data, x, idata = neutral
    assert not holds(wf.fit(data[["time", "n", "count"]], **OPTIONS, **RUN), "s", 0)
    assert holds(idata, "s", 0) and idata["posterior"]["s"].std() < 0.02
    ends = idata["posterior"]["frequency"].values[..., [0, -1]]
    assert (abs(ends.mean(axis=(0, 1)) - x[:, :2]) < 4 * ends.std(axis=(0, 1))).all()
    assert idata["posterior"].attrs["predictive_p"] > 0.01


def test_loo_leaves_out_one_person(neutral):
    data, _, idata = neutral
    paths = idata["posterior"]["frequency"].sel(path_date=data["time"].to_numpy()).values
    chance = (paths * data[["ancestry_local", "ancestry_incomer"]].to_numpy().T).sum(axis=2)
    expected = stats.binom.logpmf(data["count"], 2, chance)
    np.testing.assert_allclose(idata["log_likelihood"]["frequency_counts"], expected, atol=1e-4)
    assert az.loo(idata, pointwise=True).pareto_k.max() < 0.7


def test_the_report_and_the_plot_show_what_ancestry_alone_does(neutral):
    data, _, idata = neutral
    assert f"Ancestries: local ({data['ancestry_local'].mean():.0%}), incomer" in wf.report(idata)
    assert "by ancestry and drift alone" in wf.report(idata)
    lines = {line.get_label(): line for line in wf.plot_trajectory(idata, ax=Figure().subplots()).lines}
    dates, alone = lines["the same, by ancestry alone"].get_data()
    np.testing.assert_allclose(alone, 0.15 + 0.55 * (0.1 + 0.8 * dates / SPAN), atol=0.12)
    assert np.nanmax(lines["ancestry local"].get_ydata()) < np.nanmin(lines["ancestry incomer"].get_ydata())
    with pytest.raises(ValueError, match="`replicate` is 'local'"):
        wf.plot_trajectory(idata, replicate="local")


def test_the_command_finds_an_s_for_each_ancestry(tmp_path, capsys):
    data, _ = replacement(np.random.default_rng(1), [0.08, -0.04], people=1500)
    data.assign(ancestry_absent=0).to_csv(tmp_path / "people.csv", index=False)
    words = f"--ne {NE} --time-unit generation --start standing --by ancestry --seed 1 --no-progress"
    words += " --draws 300 --tune 300 --chains 2 --cores 1"
    assert main(["fit", str(tmp_path / "people.csv"), *words.split(), "--out", str(tmp_path)]) == 0
    idata, summary = az.from_netcdf(tmp_path / "posterior.nc"), pd.read_csv(tmp_path / "summary.csv")
    assert holds(idata, "s", [0.08, -0.04])
    assert summary.set_index("parameter").loc["s[incomer] - s[local]", "high"] < 0
    assert "frequency in ancestry incomer" in capsys.readouterr().out
    assert (tmp_path / "trajectory.png").exists()


@pytest.mark.calibration
@pytest.mark.quick_calibration
def test_selection_may_differ_between_regions_of_mixed_people():
    rng = np.random.default_rng(7)
    regions = {"north": 0.08, "south": -0.02}
    data = pd.concat(replacement(rng, s, 700)[0].assign(region=name) for name, s in regions.items())
    idata = wf.fit(data, by="region", forecast=SPAN + 10, **OPTIONS, **RUN)
    assert holds(idata, "s", [0.08, -0.02]) and wf.summarize(idata).loc["s[south] - s[north]", "high"] < 0
    assert idata["posterior"]["frequency_trajectory"].dims[2:] == ("replicate", "ancestry", "frequency_grid")
    assert "ancestry incomer of south" in wf.report(idata) and "keep their shares" in wf.report(idata)


@pytest.mark.calibration
@pytest.mark.quick_calibration
def test_a_covariate_that_drifts_with_age_is_not_taken_for_selection():
    rng, dates = np.random.default_rng(8), np.repeat(np.arange(0, SPAN + 1, 10), 4)
    shotgun = 1.0 * (rng.random(len(dates)) < dates / SPAN)
    x = special.expit(special.logit(discrete.evolve(rng, 0.3, dates, 1e5)) + shotgun)
    data = pd.DataFrame({"time": dates, "n": 300, "count": rng.binomial(300, x), "shotgun": shotgun})
    options = OPTIONS | RUN | {"Ne": 1e5}
    assert not holds(wf.fit(data.drop(columns="shotgun"), overdispersion=0, **options), "s", 0)
    idata = wf.fit(data, covariates=["shotgun"], **options)
    assert holds(idata, "s", 0) and holds(idata, "effect", shotgun.std())

    # A scan's learned axis does the same, by the samples' ids.
    ids = [f"pool {i}" for i in range(len(data))]
    axes = {"samples": ids[::-1], "loadings": (shotgun[::-1, None] - 0.5).tolist()}
    background = {"Ne": 1e5, "shared_founder": 0, "founder_divergence": 0, "axes": axes}
    idata = wf.fit(
        data.drop(columns="shotgun").assign(sample=ids), background=background, **options | {"Ne": None}
    )
    assert holds(idata, "s", 0) and "axes that the scan learned" in wf.report(idata)


@pytest.mark.calibration
@pytest.mark.quick_calibration
@pytest.mark.parametrize("column", ["damage", "ancestry_new"])
def test_clustered_samples_are_allowed_for_beside(column):
    rng, dates = np.random.default_rng(12), np.arange(0, SPAN + 1, 4)
    x = discrete.evolve(rng, 0.3, dates, 1e5, 0.03)
    design = pd.DataFrame({"time": dates, "n": 2000, column: rng.random(len(dates))})
    options = OPTIONS | RUN | {"Ne": 1e5}
    if column == "damage":
        options["covariates"] = [column]
    else:
        design["ancestry_old"] = 1 - design[column]
    clean = wf.fit(design.assign(count=discrete.sample(rng, x, 2000)), **options)
    assert "overdispersion" not in clean["posterior"]
    counts = discrete.sample(rng, x, 2000, overdispersion=0.02)
    idata = wf.fit(design.assign(count=counts), **options)
    assert "binomial_s" in idata["posterior"].attrs and "overdispersion" in wf.report(idata)

    # The same posterior by weighted discrete populations, from a box that holds it.
    size, given = 400_000, design[column].to_numpy()
    s, log_spread, effect = rng.uniform([[-0.015], [np.log(1e-3)], [-0.2]], [[0.045], [-3], [0.2]], (3, size))
    new, old = discrete.evolve(rng, rng.uniform(0.25, 0.5, (2, size)), dates, 1e5, s)
    seen = given * new + (1 - given) * old
    if column == "damage":
        seen = special.expit(special.logit(new) + effect[:, None] * stats.zscore(given))
    total = np.expm1(-log_spread)[:, None]
    logs = stats.betabinom.logpmf(counts, 2000, total * seen, total * (1 - seen)).sum(axis=1)
    slack = 4 * np.sqrt(2 * (special.softmax(logs) ** 2).sum())
    assert_moments(idata["posterior"]["s"], *grid_moments(s, logs), slack=slack)


@pytest.mark.parametrize(
    ("n", "pool_size", "method"),
    [
        (1, None, "auto"),
        (12, None, "auto"),
        (12, 8, "auto"),
        pytest.param(12, 8, "path", marks=pytest.mark.slow),
    ],
)
def test_a_covariate_against_weighted_discrete_populations(n, pool_size, method):
    rng, size, dates = np.random.default_rng(13), 200_000, np.arange(0, 41, 2 if n == 1 else 8)
    damage = stats.zscore(rng.random(len(dates)) + dates / 40)
    truth = special.expit(special.logit(discrete.evolve(rng, 0.3, dates, 300, 0.04)) + 0.8 * damage)
    data = pd.DataFrame({"time": dates, "n": n, "count": rng.binomial(n, truth), "damage": damage})
    options = {
        "Ne": 300,
        "s_prior": "Normal(0, 0.06)",
        "error_rate": 0.02,
        "overdispersion": 0,
        "draws": 2000,
    }
    idata = wf.fit(data, covariates=["damage"], pool_size=pool_size, method=method, **OPTIONS | RUN | options)
    s, effect = rng.normal(0, [[0.06], [1]], (2, size))
    x = discrete.evolve(rng, rng.random(size), dates, 300, s)
    seen = special.expit(special.logit(x) + effect[:, None] * damage)
    if pool_size:
        seen = rng.binomial(pool_size, seen) / pool_size
    logs = stats.binom.logpmf(data["count"], n, 0.02 + 0.96 * seen).sum(axis=1)
    slack = 4 * np.sqrt(2 * np.exp(2 * logs).sum()) / np.exp(logs).sum()
    posterior = idata["posterior"]
    last = posterior["frequency"][..., -1]
    for draws, prior in ((posterior["s"], s), (posterior["effect"][..., 0], effect), (last, x[:, -1])):
        assert_moments(draws, *grid_moments(prior, logs), slack=slack)


def late_arrival(rng, s):
    """Incomers are sampled only from halfway, by when selection has moved them."""
    dates = np.append([0, SPAN], rng.integers(0, SPAN + 1, 598))
    incomers = rng.beta(2, 1, len(dates)).round(3) * (dates >= SPAN / 2)
    x = discrete.evolve(rng, (0.1, 0.2), np.arange(SPAN + 1), NE, s)
    count = discrete.sample(rng, (1 - incomers) * x[0, dates] + incomers * x[1, dates], 2)
    shares = {"ancestry_local": 1 - incomers, "ancestry_incomer": incomers}
    return pd.DataFrame({"time": dates, "n": 2, "count": count, **shares}), x


@pytest.mark.calibration
@pytest.mark.parametrize("s", [0, 0.08])
def test_ancestry_alone_holds_the_truth(s):
    """That is a neutral population, from each ancestry's true frequency where it is first well sampled."""
    rng, repeats, held = np.random.default_rng(9), 20, 0
    for _ in range(repeats):
        data, x = late_arrival(rng, s)
        idata = wf.fit(data, **OPTIONS, **RUN | {"draws": 100, "tune": 100})
        [first] = turnover.first_well_sampled(idata)  # the grid has each generation
        neutral = [
            discrete.evolve(rng, x[k, since], [SPAN - since], NE).item() for k, since in enumerate(first)
        ]
        truth = (x[:, -1] if s == 0 else neutral) @ turnover.shares_through_time(idata)[0, :, -1]
        low, high = np.quantile(turnover.mixed_frequencies(idata)[1][:, -1], [0.025, 0.975])
        assert first[0] < 10 and 30 <= first[1] < 45
        held += low < truth < high
    print(f"s = {s}: held {held} of {repeats}")
    assert stats.binomtest(int(held), repeats, 0.95, "less").pvalue > 0.001


def test_a_users_own_mixture_against_weighted_discrete_populations():
    """Two path variables with dates of their own, and calls that join them."""
    rng, size, copies = np.random.default_rng(2), 200_000, 2 * 500
    dates, share, counts = np.arange(0, 51, 10), np.array([0, 0.1, 0.6, 0.3, 0.9, 0.7]), [2, 3, 6, 4, 9, 7]
    with pm.Model():
        known = {"sigma": copies * pm.Normal("s", 0, 0.03), "theta": (0, 0), "x0": pm.Beta.dist(1, 1)}
        old = wf.WrightFisherPath("old", times=dates / copies, **known)
        new = wf.WrightFisherPath("new", times=dates[1:] / copies, **known)
        mixed = (1 - share) * old + share * pm.math.concatenate([[0.0], new])
        pm.Binomial("calls", 10, mixed, observed=counts)
        settings = {"random_seed": 1, "progressbar": False, "compute_convergence_checks": False}
        posterior = pm.sample(2000, chains=2, cores=1, **settings).posterior
    s = rng.normal(0, 0.03, size)
    old, new = (discrete.evolve(rng, rng.random(size), since, 500, s) for since in (dates, dates[1:] - 10))
    logs = stats.binom.logpmf(counts, 10, (1 - share) * old + share * np.pad(new, [(0, 0), (1, 0)])).sum(1)
    slack = 4 * np.sqrt(2 * np.exp(2 * logs).sum()) / np.exp(logs).sum()
    for draws, prior in (
        (posterior["s"], s),
        (posterior["old"][..., 3], old[:, 3]),
        (posterior["new"][..., 0], new[:, 0]),
        (posterior["old"][..., 5] - posterior["new"][..., 4], old[:, 5] - new[:, 4]),
    ):
        assert_moments(draws, *grid_moments(prior, logs), slack=slack)


def few_knots(monkeypatch, stretches):
    monkeypatch.setattr("pymc_wf.analysis.knots._FEWEST_STRETCHES", stretches)
    monkeypatch.setattr("pymc_wf.analysis.knots._VARIANCE", 100)


@pytest.mark.calibration
@pytest.mark.quick_calibration
def test_weights_undo_the_knots_against_weighted_discrete_populations(monkeypatch):
    """Three knots are far too few: they move people by up to a quarter of the series."""
    few_knots(monkeypatch, 2)
    rng, size = np.random.default_rng(10), 200_000
    data, _ = replacement(rng, 0.06, people=30, start=(0.05, 0.3))
    data["n"] = np.where(data.index % 3, 2, 1)
    data["count"] = np.minimum(data["count"], data["n"])
    options = {"Ne": 300, "s_prior": "Normal(0, 0.06)", "error_rate": 0.02, "draws": 3000}
    posterior = wf.fit(data, **OPTIONS | RUN | options)["posterior"]
    assert posterior.attrs["knots"] == 3 and 0.5 < posterior.attrs["evenness"] < 0.9
    s = rng.normal(0, 0.06, size)
    local, incomer = discrete.evolve(rng, rng.random((2, size)), data["time"], 300, s)
    seen = local * data["ancestry_local"].values + incomer * data["ancestry_incomer"].values
    logs = stats.binom.logpmf(data["count"], data["n"], 0.02 + 0.96 * seen).sum(axis=1)
    slack = 4 * np.sqrt(2 * np.exp(2 * logs).sum()) / np.exp(logs).sum()
    paths = posterior["frequency"].sel(path_date=data["time"][5])
    for draws, prior in ((posterior["s"], s), (paths[..., 0], local[:, 5]), (paths[..., 1], incomer[:, 5])):
        assert_moments(draws, *grid_moments(prior, logs), slack=slack)


@pytest.mark.calibration
@pytest.mark.quick_calibration
def test_knots_that_do_not_serve_are_given_up(monkeypatch):
    few_knots(monkeypatch, 1)
    data, _ = replacement(np.random.default_rng(11), 0.06, people=300, start=(0.05, 0.3))
    idata = wf.fit(data, **OPTIONS | RUN | {"Ne": 200, "draws": 100, "tune": 100})
    assert "knots" not in idata["posterior"].attrs and holds(idata, "s", 0.06)


@pytest.mark.slow
def test_knots_agree_with_every_date_under_other_options(monkeypatch):
    few_knots(monkeypatch, 12)
    rng = np.random.default_rng(14)
    data = pd.concat(replacement(rng, 0.05, 200)[0].assign(region=name) for name in ("north", "south"))
    reads = rng.binomial(3, 0.01 + 0.49 * data["count"].to_numpy())
    chances = stats.binom.pmf(reads[:, None], 3, [0.01, 0.5, 0.99])
    data = data.assign(damage=rng.random(len(data)), **dict(zip(COLUMNS, chances.T, strict=True)))
    options = OPTIONS | RUN | {"by": "region", "covariates": ["damage"], "forecast": SPAN + 10, "draws": 600}
    quick, full = (wf.fit(data, method=method, **options)["posterior"] for method in ("auto", "path"))
    assert quick.attrs["knots"] <= 13 and quick["frequency"].dims == full["frequency"].dims
    for own, other in (
        *((quick["s"][..., k], full["s"][..., k]) for k in (0, 1)),
        (quick["effect"][..., 0], full["effect"][..., 0]),
        (quick["frequency_trajectory"][..., 1, 0, -1], full["frequency_trajectory"][..., 1, 0, -1]),
    ):
        slack = 4 * np.sqrt(2 / az.ess(other.values))
        assert_moments(own, other.values.mean(), other.values.std(), slack=slack)


def test_the_work_of_a_sweep_is_linear_in_the_dates():
    work = []
    for people in (300, 3000):
        data, _ = replacement(np.random.default_rng(3), 0.0, people)
        with wf.build_model(data.assign(time=data["time"] + np.arange(people) / people), **OPTIONS) as model:
            step = wf.BridgeGibbs(sweeps=100, rng=1)
        step.step(model.initial_point())
        work.append(step._chain.arrays["status"]["work"][0])
    assert work[1] < 12 * work[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "truth"),
    [
        ({"epochs": [30], "by": "ancestry"}, {"s": 0.05}),
        ({"onset": "Uniform(-10, 40)", "error_rate": "Uniform(0, 0.05)"}, {"s": 0.05}),
        ({"Ne": "LogUniform(500, 8000)", "h": "Uniform(0, 1)"}, {"s": 0.05, "Ne": NE, "h": 0.5}),
        ({"s": 0.05, "overdispersion": "estimate", "mutation_rate": 1e-8, "window": (5, 60)}, {}),
    ],
)
def test_other_options(options, truth):
    data, _ = replacement(np.random.default_rng(4), 0.05, start=(0.1, 0.4))
    idata = wf.fit(data, **OPTIONS | options, **RUN)
    assert "incomplete" not in idata["posterior"].attrs and "drift alone" in wf.report(idata)
    assert all(holds(idata, name, value) for name, value in truth.items())
    assert wf.plot_trajectory(idata, ax=Figure().subplots()).lines


@pytest.mark.parametrize(
    "options",
    [
        {"start": "new-mutation"},
        {"method": "counts"},
        {"date_ranges": True},
        {"migration_rate": 0.01, "source_frequency": 0.5},
    ],
    ids=lambda options: next(iter(options)),
)
def test_what_does_not_go_with_ancestry_is_refused_by_name(options):
    data, _ = replacement(np.random.default_rng(5), 0.0, 40)
    with pytest.raises(ValueError, match=f"(?=.*`{next(iter(options))}`).*mixture of ancestries"):
        wf.fit(data.assign(time_sd=1), **OPTIONS | options)


def test_other_refusals():
    data, _ = replacement(np.random.default_rng(5), 0.0, 40)
    for call, table, options, message in (
        (wf.fit, data[["time", "n", "count"]], {"by": "ancestry"}, "do not differ in it"),
        (wf.fit, data.drop(columns="ancestry_local"), {}, "sum of the ancestry columns"),
        (wf.compare, data, {}, "compare fits by LOO"),
    ):
        with pytest.raises(ValueError, match=message):
            call(table, **OPTIONS | options)


@pytest.mark.calibration
def test_intervals_hold_the_truth_as_often_as_they_say():
    """Each locus of one model has three ancestries, and its own s from the prior."""
    rng, loci, dates = np.random.default_rng(6), 300, np.arange(0, 61, 4)
    shares, s = rng.dirichlet([0.6] * 3, len(dates)).T, rng.normal(0, 0.04, loci)
    x = discrete.evolve(rng, rng.random((loci, 3)), dates, NE, s[:, None])
    counts = discrete.sample(rng, (x * shares).sum(axis=1).clip(0, 1), 12)
    with pm.Model():
        sigma = 2 * NE * pm.Normal("s", 0, 0.04, shape=loci)[:, None] * np.ones(3)
        paths = wf.WrightFisherPath(
            "x", sigma=sigma, theta=(0, 0), x0=pm.Beta.dist(1, 1), times=dates / (2 * NE)
        )
        pm.Binomial("calls", 12, (paths * shares).sum(axis=1).clip(0, 1), observed=counts)
        posterior = pm.sample(
            99, tune=100, chains=1, random_seed=1, progressbar=False, compute_convergence_checks=False,
            bridge_gibbs={"sweeps": 30},
        ).posterior  # fmt: skip
    middle = posterior["x"].values[0, :, :, 0, 8]
    for draws, truth in ((posterior["s"].values[0], s), (middle, x[:, 0, 8])):
        below, tied = (draws < truth).sum(axis=0), (draws == truth).sum(axis=0)
        ranks = (below + rng.random(loci) * (tied + 1)) / 100
        covered = np.mean(abs(ranks - 0.5) < 0.475)
        print(f"covered {covered:.3f}, KS p {stats.kstest(ranks, 'uniform').pvalue:.3f}")
        assert stats.kstest(ranks, "uniform").pvalue > 0.001
        assert abs(covered - 0.95) < 3.5 * np.sqrt(0.95 * 0.05 / loci)


def test_the_european_example():
    data = wf.load_example("europe")
    assert set(data["locus"]) == {"LCT", "SLC45A2", "SLC24A5"}
    np.testing.assert_allclose(data.filter(like="ancestry_").sum(axis=1), 1, atol=0.0021)
