"""The questions that a fit answers, on counts from a discrete population that shares no code with it."""

import json

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from matplotlib.figure import Figure
from scipy import stats

import pymc_wf as wf
from pymc_wf.integration import IntegrationError
from tests import discrete
from tests.analysis.test_fit import assert_mean, assert_same_mean
from tests.marginal.batches import REFERENCE

QUIET = {"time_unit": "generation", "start": "standing", "random_seed": 1, "progressbar": False}
FEW = QUIET | {"draws": 100}
LARGE = json.loads((REFERENCE / "large.json").read_text())["posteriors"]


def table(dates, n, count, **columns):
    count = np.atleast_2d(count)
    rows = {"time": np.tile(dates, len(count)), "n": n, "count": count.ravel()}
    return pd.DataFrame(rows | {name: np.repeat(values, len(dates)) for name, values in columns.items()})


def large(name):
    return table(LARGE[name]["generations"], LARGE[name]["n"], LARGE[name]["counts"])


def holds(idata, name, value, level=0.999):
    low, high = np.quantile(idata["posterior"][name], [(1 - level) / 2, (1 + level) / 2], axis=(0, 1))
    return np.all((low < value) & (value < high))


@pytest.mark.parametrize("name", LARGE)
def test_large_populations_against_the_reference(name):
    idata, expected = wf.fit(large(name), Ne=LARGE[name]["Ne"], **QUIET), LARGE[name]["posterior"]["s"]
    assert idata["posterior"].attrs["method"] == "quadrature"
    assert_mean(idata["posterior"]["s"], expected["mean"])
    assert_mean((idata["posterior"]["s"] - expected["mean"]) ** 2, expected["sd"] ** 2)


@pytest.mark.parametrize("sd", [0.05, 0.2, 1.0])
def test_a_bound_does_not_depend_on_the_prior(sd):
    idata = wf.fit(large("fixed_between"), Ne=1e4, s_prior=f"Normal(0, {sd})", **FEW)
    [bound, open_end] = idata["posterior"].attrs["s_bounds"]
    assert open_end == np.inf and f"s > {bound:.2g} (a one-sided" in wf.report(idata)
    assert wf.summarize(idata).loc["s", "bound"].startswith("above")
    # At the bound, the chance of seeing the allele fixed is 5%.
    rng = np.random.default_rng(0)
    fixed = (discrete.evolve(rng, rng.beta(9, 33, 20_000), [100, 200], 1e4, bound) ** 40).prod(axis=1)
    assert fixed.mean() == pytest.approx(0.05, abs=4 * fixed.std() / len(fixed) ** 0.5 + 0.003)


def test_a_lost_allele_has_an_upper_bound_and_a_measured_one_has_none():
    lost = wf.fit(table([0, 30, 60], 50, [25, 0, 0]), Ne=1000, **FEW)
    assert "  s < -0." in wf.report(lost) and "only bound s" in wf.diagnose(lost)[-1]
    assert "s_bounds" not in wf.fit(large("rise_million"), Ne=1000, **FEW)["posterior"].attrs


def test_a_miscall_that_would_move_the_birth_gives_both_answers():
    dates, count = [0, 100, 200, 300, 400, 450, 500, 550, 600], np.array([0, 0, 0, 0, 0, 4, 15, 30, 38])
    options = FEW | {"Ne": 5000, "start": "new-mutation"}
    clean, spoilt = (
        wf.fit(table(dates, 40, count + wrong * (np.arange(9) == 1)), **options) for wrong in (0, 1)
    )
    assert not any("error_rate" in problem for problem in wf.diagnose(clean))
    assert "With an `error_rate` of 0.005 it is s = " in wf.diagnose(spoilt)[-1]
    assert spoilt["posterior"]["birth"].max() < 100 < 250 < spoilt["posterior"].attrs["doubted_birth"][1]


@pytest.mark.parametrize(("starts", "founder"), [([0.3] * 4, "shared"), ([0.1, 0.3, 0.6, 0.8], "separate")])
def test_replicates_share_a_founder_only_if_they_began_alike(starts, founder):
    rng, dates = np.random.default_rng(2), [0, 20, 40]
    count = discrete.sample(rng, discrete.evolve(rng, starts, dates, 300, 0.03), 80)
    data = table(dates, 80, count, replicate=list("abcd"))
    direct = wf.fit(data, Ne=300, **QUIET)
    assert direct["posterior"].attrs["founder"] == founder and holds(direct, "s", 0.03)
    assert bool((direct["posterior"]["frequency"][..., 0].std("replicate") < 1e-12).all()) == (
        founder == "shared"
    )
    path = wf.fit(data, Ne=300, method="path", cores=1, chains=2, **QUIET)
    for pick in (lambda p: p["s"], lambda p: p["frequency"][..., 1, 0], lambda p: p["frequency"][..., 2, 1]):
        assert_same_mean(pick(path["posterior"]), pick(direct["posterior"]))


def test_groups_have_their_own_s():
    rng, dates = np.random.default_rng(3), [0, 20, 40]
    x = discrete.evolve(rng, np.full(6, 0.4), dates, 500, np.repeat([0.06, -0.02], 3))
    data = table(
        dates, 100, discrete.sample(rng, x, 100), heat=["hot"] * 3 + ["cold"] * 3, replicate=[1, 2, 3] * 2
    )
    idata = wf.fit(data, Ne=500, by="heat", **FEW)
    assert idata["posterior"]["heat"].values.tolist() == ["cold", "hot"] and holds(
        idata, "s", np.array([-0.02, 0.06])
    )
    assert wf.summarize(idata).loc["s[hot] - s[cold]", "low"] > 0
    assert "P(difference > 0)" in wf.report(idata)
    legend = wf.plot_trajectory(idata, ax=Figure().subplots()).get_legend()
    assert [text.get_text() for text in legend.get_texts()][:2] == ["cold", "hot"]


def test_groups_that_share_nothing_are_each_fitted_as_if_alone():
    """There are more of them than importance sampling takes."""
    rng, dates, sites = np.random.default_rng(6), [0, 20, 40], 35
    x = discrete.evolve(rng, rng.uniform(0.1, 0.9, sites), dates, 500, rng.normal(0, 0.04, sites))
    data = table(dates, 60, discrete.sample(rng, x, 60), site=range(sites))
    options = QUIET | {"Ne": 500, "overdispersion": 0}
    together = wf.fit(data, by="site", **options)["posterior"]
    assert together.attrs["method"] == "quadrature"
    for site in (0, 17):
        alone = wf.fit(data[data["site"] == site].drop(columns="site"), **options)["posterior"]
        own = together["s"].sel(site=site).values
        assert stats.ks_2samp(own.ravel(), alone["s"].values.ravel()).pvalue > 1e-3


def test_the_evidence_of_separate_groups_is_the_product_of_theirs():
    data = table([0, 20, 40], 60, [[10, 22, 31], [50, 44, 30]], site=["a", "b"])
    options = FEW | {"Ne": 500, "overdispersion": 0}
    together = wf.fit(data, by="site", founder="separate", **options)["posterior"].attrs
    alone = [wf.fit(own.drop(columns="site"), **options)["posterior"] for _, own in data.groupby("site")]
    assert together["log_evidence"] == pytest.approx(
        sum(own.attrs["log_evidence"] for own in alone), abs=0.02
    )


def test_a_forecast_against_a_discrete_population():
    idata = wf.fit(table([0, 10], 400, [100, 80]), Ne=100, s=0.01, forecast=210, **QUIET)
    posterior, rng = idata["posterior"], np.random.default_rng(4)
    later = discrete.evolve(rng, np.repeat(posterior["frequency"].values[..., -1], 10), [200], 100, 0.01)
    for name, expected in (("lost", np.mean(later == 0)), ("fixed", np.mean(later == 1))):
        # A hundred individuals are absorbed a few generations sooner than their diffusion.
        assert posterior[name].mean() == pytest.approx(expected, abs=4 * np.sqrt(expected / 2000) + 0.01)
    assert f"P(lost) = {posterior['lost'].values.mean():.3f}" in wf.report(idata)


def test_migration_is_not_taken_for_selection():
    rng, dates = np.random.default_rng(5), np.arange(0, 201, 20)
    flow = lambda now: (0.009, 0.001) if 60 <= now < 140 else (0, 0)  # noqa: E731
    data = table(dates, 200, discrete.sample(rng, discrete.evolve(rng, 0.1, dates, 5000, mutation=flow), 200))
    options = FEW | {"Ne": 5000}
    assert not holds(wf.fit(data, overdispersion=0, **options), "s", 0)
    known = options | {"migration_dates": [60, 140], "source_frequency": 0.9}
    assert holds(wf.fit(data, migration_rate=0.01, **known), "s", 0)
    inferred = wf.fit(
        data, s=0, migration_rate="Uniform(0, 0.03)", **known | {"migration_dates": ["Uniform(0, 100)", 140]}
    )
    assert holds(inferred, "migration_rate", 0.01) and holds(inferred, "migration_start", 60)


@pytest.mark.slow
def test_a_locus_on_x():
    rng, dates = np.random.default_rng(6), np.arange(0, 101, 20)
    females, males = discrete.evolve_x_linked(rng, np.full(12, 0.2), dates, 4000, 0.04, h=0.1)
    count = discrete.sample(rng, females, 600) + discrete.sample(rng, males, 300)
    data, options = table(dates, 900, count, replicate=range(12)), FEW | {"Ne": 4000, "h": 0.1}
    for chrom, more in (("chrX", {}), ("23", {"sex_chromosome": "23"})):
        idata = wf.fit(data.assign(chrom=chrom), **options, **more)
        assert holds(idata, "s", 0.04) and "Sex-linked" in wf.report(idata)
    assert not holds(wf.fit(data.assign(chrom="2"), **options), "s", 0.04)


@pytest.mark.parametrize(("chrom", "remedy"), [("Y", "`ploidy` 1"), ("X", "a column sex")])
def test_a_sex_chromosome_that_cannot_be_modelled(chrom, remedy):
    with pytest.raises(ValueError, match=remedy):
        wf.fit(table([0, 10, 20], 2, [0, 1, 2]).assign(chrom=chrom), Ne=4000, **FEW)


def test_a_smooth_s_follows_a_reversal():
    rng, dates = np.random.default_rng(7), np.arange(0, 101, 10)
    x = discrete.evolve(rng, 0.2, dates, 5000, lambda now: 0.1 * np.cos(np.pi * now / 100))
    idata = wf.fit(table(dates, 150, discrete.sample(rng, x, 150)), Ne=5000, smooth=True, **FEW)
    assert holds(idata, "s_through_time", 0.1 * np.cos(np.pi * idata["posterior"]["step"].values / 100))
    median = wf.plot_selection(idata, ax=Figure().subplots()).lines[0].get_ydata()
    assert median[4] > 0.04 and median[-5] < -0.04


def test_a_pymc_distribution_as_a_prior():
    data = large("rise_million")
    text, tensor = (
        wf.fit(data, Ne=1e4, s_prior=prior, **QUIET)["posterior"]
        for prior in ("Gamma(3, 40)", pm.Gamma.dist(3, 40))
    )
    assert tensor.attrs["log_evidence"] == pytest.approx(text.attrs["log_evidence"], abs=3e-3)
    assert stats.ks_2samp(text["s"].values.ravel(), tensor["s"].values.ravel()).pvalue > 1e-3


def test_a_failed_check_falls_back_to_chains(monkeypatch):
    def fail(*_):
        raise IntegrationError("it was told to")

    monkeypatch.setattr("pymc_wf.analysis.direct.integrate", fail)
    idata = wf.fit(large("rise_million"), Ne=200, cores=1, chains=2, **FEW)
    assert idata["posterior"].attrs["method"] == "BridgeGibbs"


@pytest.mark.filterwarnings("ignore:Estimated shape parameter:UserWarning")
def test_loo_is_the_evidence_with_and_without_each_sample():
    data, options = table(np.arange(0, 61, 10), 20, [3, 6, 5, 11, 12, 17, 15]), QUIET | {"Ne": 200}
    idata = wf.fit(data, **options)
    loo = az.loo(idata, pointwise=True)
    for i in (2, 5):
        without = wf.fit(data.drop(index=i), draws=10, **options)["posterior"].attrs["log_evidence"]
        weights = np.exp(-idata["log_likelihood"]["frequency_counts"].values[..., i])
        error = weights.std() / weights.mean() / weights.size**0.5
        found = (loo.elpd_i if hasattr(loo, "elpd_i") else loo.loo_i)[i]
        assert found == pytest.approx(
            idata["posterior"].attrs["log_evidence"] - without, abs=4 * error + 0.01
        )
    assert loo.pareto_k.max() < 0.7


def test_migration_into_a_huge_population():
    """θ is 4·Ne·m = 400,000."""
    rng, dates = np.random.default_rng(3), np.arange(0, 101, 20)
    x = discrete.evolve(rng, 0.1, dates, 1e7, mutation=(0.009, 0.001))
    data = table(dates, 300, discrete.sample(rng, x, 300))
    assert holds(wf.fit(data, Ne=1e7, migration_rate=0.01, source_frequency=0.9, **FEW), "s", 0)
