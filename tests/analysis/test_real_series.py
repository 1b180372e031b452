"""Series that are clustered, spread over sites or driven by an environment, from discrete populations."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import special, stats

import pymc_wf as wf
from pymc_wf.analysis.choices import opening_model
from pymc_wf.analysis.engines import integrate_model, settle
from pymc_wf.analysis.likelihood import Likelihood
from pymc_wf.integration.mixture import effective_points
from pymc_wf.marginal.smoothing import TOLERANCE
from pymc_wf.study.options import FIT_DEFAULTS, Options
from pymc_wf.study.progress import tracking
from tests import discrete
from tests.analysis.test_fit import assert_mean
from tests.analysis.test_questions import FEW, QUIET, holds, table

WEEKS, VARIANT = np.arange(0, 24, 2), {"Ne": 1e4, "ploidy": 1}


def sequenced(rng, s=0.25, size=1e4, cluster=20):
    """About 2,000 sequences a date, in outbreaks of uneven size whose members are all alike."""
    x = discrete.evolve(rng, 0.06, WEEKS, size, s, ploidy=1)
    sizes = rng.geometric(1 / cluster, (len(WEEKS), 2000 // cluster))
    count = (sizes * (rng.random(sizes.shape) < x[:, None])).sum(axis=1)
    return pd.DataFrame({"time": WEEKS, "n": sizes.sum(axis=1), "count": count})


def test_clustered_samples_get_an_honest_interval_and_the_plain_one_beside_it():
    data = sequenced(np.random.default_rng(0))
    idata = wf.fit(data, **VARIANT, **FEW)
    # Clusters of geometric size, with mean 20, multiply the variance by 39.
    assert holds(idata, "s", 0.25) and holds(idata, "overdispersion", 38 / 2000)
    low, high, _ = interval(data, overdispersion=0, **VARIANT)
    assert np.ptp(np.quantile(idata["posterior"]["s"], [0.025, 0.975])) > 3 * (high - low)
    assert "allows for overdispersion" in wf.report(idata) and "would be:\n  s = 0.2" in wf.report(idata)
    assert idata["posterior"].attrs["binomial_s"][[0, 2]] == pytest.approx(
        [low, high], abs=0.15 * (high - low)
    )


def test_clean_counts_get_the_binomial_answer():
    found = settled(sequenced(np.random.default_rng(0), cluster=1), **VARIANT)
    assert list(found.model.priors) == ["s"] and not found.binomial


def test_a_row_for_each_sequence_or_each_genotype_is_judged_by_date():
    data = sequenced(np.random.default_rng(0))
    tallies = pd.concat([data.assign(n=data["count"]), data.assign(n=data["n"] - data["count"], count=0)])
    people = tallies.reset_index(drop=True)
    people = people.loc[people.index.repeat(people["n"])].assign(
        n=1, count=lambda own: 1 * (own["count"] > 0)
    )
    found = [settled(own, **VARIANT).model for own in (data, tallies, people)]
    for model in found:
        assert np.array_equal(model.counts.count, found[0].counts.count) and "overdispersion" in model.priors


def settled(data, draws=400, **options):
    model = opening_model(data, Options(time_unit="generation", start="standing", **FIT_DEFAULTS | options))
    with tracking(False) as tracker:
        return settle(model, draws, np.random.default_rng(1), tracker)


def test_drift_is_told_from_clusters_and_an_unknown_size_is_inferred():
    rng, dates = np.random.default_rng(1), np.arange(0, 40)
    data = table(dates, 3000, discrete.sample(rng, discrete.evolve(rng, 0.4, dates, 200), 3000))
    assert "Ne" in settled(data, Ne=1e5).priors
    idata = wf.fit(data, **FEW)
    assert holds(idata, "Ne", 200) and holds(idata, "s", 0) and "`Ne` is not given" in wf.report(idata)


def test_selection_that_a_fixed_s_denies_is_not_taken_for_noise():
    assert not settled(sequenced(np.random.default_rng(0), cluster=1), s=0, **VARIANT).priors


def interval(data, **options):
    found = settled(data, **options)
    if found.posterior is None:
        with tracking(False) as tracker:
            found.posterior = integrate_model(found.likelihood, 400, np.random.default_rng(2), tracker)
    return [*np.quantile(found.posterior.draws["s"], [0.025, 0.975]), bool(found.priors)]


@pytest.mark.calibration
@pytest.mark.parametrize(
    ("population", "repeats"),
    [({}, 200), ({"cluster": 1}, 200), ({"cluster": 3}, 100), ({"cluster": 1, "size": 300}, 100)],
    ids=["clusters", "clean", "small clusters", "a thirtieth of the size"],
)
def test_default_intervals_hold_the_truth(population, repeats):
    rng = np.random.default_rng(2)
    low, high, allowed = np.transpose(
        [interval(sequenced(rng, **population), **VARIANT) for _ in range(repeats)]
    )
    held = int(((low < 0.25) & (high > 0.25)).sum())
    print(f"held {held / repeats:.3f}, width {np.median(high - low):.4f}, allowed {allowed.mean():.3f}")
    assert stats.binomtest(held, repeats, 0.95).pvalue > 0.001


def test_seasonal_selection_that_sums_to_nothing():
    rng, dates = np.random.default_rng(3), np.arange(0, 61, 5)
    kelvin = lambda now: 290 + 8 * (-1) ** (now // 10)  # noqa: E731
    x = discrete.evolve(rng, 0.4, dates, 5000, lambda now: 0.01 * (kelvin(now) - 290))
    seasons = pd.DataFrame({"time": np.arange(0, 60, 10), "heat": kelvin(np.arange(0, 60, 10))})
    idata = wf.fit(table(dates, 400, discrete.sample(rng, x, 400)), Ne=5000, environment=seasons, **FEW)
    assert holds(idata, "s_slope", 0.01) and not holds(idata, "s_slope", 0)
    assert holds(idata, "s_average", 0) and holds(idata, "s", -2.9)
    assert holds(idata, "s_through_time", 0.08 * (-1) ** np.arange(6)) and "s_slope[heat] = 0.0" in wf.report(
        idata
    )

    design = {"Ne": 5000, "time_unit": "generation", "start_frequency": 0.4, "loci": 2000, "random_seed": 1}
    ours = wf.simulate(
        table(dates, 400, 0 * dates), s=-2.9, s_slope={"heat": 0.01}, environment=seasons, **design
    )
    x = discrete.evolve(rng, np.full(2000, 0.4), [15], 5000, lambda now: 0.01 * (kelvin(now) - 290))
    assert stats.ks_2samp(ours.query("time == 15")["count"], discrete.sample(rng, x, 400)[:, 0]).pvalue > 1e-3


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"time": [5, 20], "heat": [1, 2]}, "no value at the first sample, 0"),
        ({"time": [0, 0, 20], "heat": [1, 2, 3]}, "two rows dated 0"),
        ({"time": [0, 90], "heat": [1, 2]}, "'heat', which never changes"),
        ({"time": [0, 20], "season": ["dry", "wet"]}, "season"),
        ({"time": [0, 20]}, "variable"),
    ],
)
def test_mistakes_in_an_environment_are_named(rows, message):
    with pytest.raises(ValueError, match=message):
        wf.fit(table([0, 20, 40], 50, [9, 20, 30]), Ne=500, environment=pd.DataFrame(rows), **FEW)


@pytest.mark.calibration
@pytest.mark.quick_calibration
def test_pooled_sites_against_a_grid():
    rng, dates, s = np.random.default_rng(4), [0, 20, 40], np.array([0.0, 0.02, 0.03, 0.05, 0.08])
    count = discrete.sample(rng, discrete.evolve(rng, rng.uniform(0.2, 0.5, 5), dates, 1000, s), 100)
    idata = wf.fit(
        table(dates, 100, count, site=list("abcde")), Ne=1000, by="site", partial_pooling=True, **QUIET
    )

    own, mean, spread = np.arange(-0.2, 0.3, 0.001), np.arange(-0.2, 0.3, 0.002), np.arange(0.001, 0.4, 0.002)
    diffusion = wf.Diffusion(2000 * own[:, None], theta=(0, 0))
    curves = np.exp(diffusion.log_likelihood(np.array(dates) / 2000, 100, count, x0=wf.BetaStart(1, 1)))
    law = 0.001 * stats.norm.pdf(own, mean[:, None, None], spread[:, None])
    each = law @ curves
    weights = each.prod(axis=-1) * stats.norm.pdf(mean, 0, 0.2)[:, None] * stats.halfnorm.pdf(spread, 0, 0.15)
    posterior = idata["posterior"]
    assert posterior.attrs["log_evidence"] == pytest.approx(
        np.log(weights.sum() * 0.002**2), abs=4 * posterior.attrs["log_evidence_error"]
    )
    assert_mean(posterior["s_mean"], np.average(mean, weights=weights.sum(axis=1)))
    assert_mean(posterior["s_spread"], np.average(spread, weights=weights.sum(axis=0)))
    for power in (1, 2):
        moments = (law @ (curves * own[:, None] ** power) / (each + 1e-300) * weights[..., None]).sum(
            axis=(0, 1)
        )
        for k in (0, 4):
            assert_mean(posterior["s"][..., k] ** power, moments[k] / weights.sum())
    # Each site's paths go with its own s.
    rise = special.logit(posterior["frequency"].values[..., -1]) - special.logit(
        posterior["frequency"].values[..., 0]
    )
    assert np.corrcoef(rise[..., 3].ravel(), posterior["s"].values[..., 3].ravel())[0, 1] > 0.4
    labels = wf.plot_groups(idata, ax=Figure().subplots()).get_yticklabels()
    assert labels[-1].get_text() == "e"


def test_sixty_replicates_of_one_founder_against_a_sum_over_it():
    rng, dates, founder = np.random.default_rng(5), np.array([0, 20]), np.linspace(0.22, 0.38, 41)
    count = discrete.sample(rng, discrete.evolve(rng, np.full(60, 0.3), dates, 300, 0.03), 80)
    options = Options(Ne=300, time_unit="generation", start="standing", founder="shared")
    found = Likelihood(opening_model(table(dates, 80, count, replicate=range(60)), options))({"s": 0.03})
    each = wf.Diffusion(18, theta=(0, 0)).log_likelihood(dates / 600, 80, count, x0=founder[:, None])
    assert found == pytest.approx(special.logsumexp(each.sum(axis=1), b=0.004), abs=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"forecast": 1e9}, "`forecast` is 1000000000; the limit"),
        ({"draws": 10**9}, "`draws` is 1,000,000,000"),
        ({"draws": 250_000, "forecast": 50}, "a draw holds .* ask for at most"),
    ],
)
def test_limits_are_refused_at_once(options, message):
    data = table([0, 20, 40], 50, np.arange(45).reshape(15, 3), replicate=range(15))
    with pytest.raises(ValueError, match=message):
        wf.fit(data, Ne=500, founder="separate", **QUIET | options)


def test_a_likelihood_is_right_unless_it_is_far_below_its_floor():
    """Deep counts at four sites, and values of s that contradict them by up to thousands of log units."""
    rng, dates = np.random.default_rng(20), [0, 10, 30, 45, 60]
    counts = discrete.sample(rng, discrete.evolve(rng, np.full(4, 0.3), dates, 1e5, 0.03), 500)
    options = Options(Ne=1e5, time_unit="generation", start="standing", by="site", founder="separate")
    likelihood = Likelihood(opening_model(table(dates, 500, counts, site=range(4)), options))
    floor = likelihood({"s": np.full(4, 0.03)}) - 25
    tried = [{"s": s} for s in 0.03 + np.geomspace(0.001, 0.1, 30)[:, None] * rng.standard_normal((30, 4))]
    exact = np.array([likelihood(values, tolerance=1e-5) for values in tried])
    errors = np.array([likelihood(values, floor) for values in tried]) - exact
    given = np.isfinite(errors)
    assert (exact[~given] < floor).all() and 5 < given.sum() < 30
    assert abs(errors[given]).max() < TOLERANCE and abs(errors[exact > floor]).mean() < TOLERANCE / 10


def test_a_glance_is_near_the_likelihood_and_is_checked_if_it_would_lead():
    rng, dates = np.random.default_rng(21), [0, 10, 30, 45, 60]
    counts = discrete.sample(rng, discrete.evolve(rng, np.full(4, 0.3), dates, 1e5, 0.03), 500)
    options = Options(Ne=1e5, time_unit="generation", start="standing", by="site", founder="separate")
    likelihood = Likelihood(opening_model(table(dates, 500, counts, site=range(4)), options))
    tried = [{"s": s} for s in rng.normal(0.03, 0.005, (30, 4))]
    glances = np.array([likelihood.glance(values, -np.inf) for values in tried])
    errors = glances - [likelihood(values) for values in tried]
    leading = glances == np.maximum.accumulate(glances)
    assert not errors[leading].any() and errors[~leading].all()
    # A glance has no bound. It is of use if the weights that correct it are nearly even.
    assert effective_points(errors) > 0.99 * len(errors)
