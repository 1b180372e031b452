"""Calibration of a fit's direct integration and of `compare`, on counts from a discrete population.

Parameters are drawn from the priors that the fit is given, so each one's rank among the posterior's draws is
uniform (Talts et al. 2018), and a model is the true one as often as its probability says.
"""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pymc_wf as wf
from pymc_wf.analysis.choices import opening_model
from pymc_wf.analysis.engines import integrate_model
from pymc_wf.analysis.likelihood import Likelihood
from pymc_wf.study.options import Options
from pymc_wf.study.progress import tracking
from tests import discrete

pytestmark = pytest.mark.calibration

DATES, N, SD = np.arange(0, 121, 20), 60, 0.03
SHARED = {"Ne": 1000, "time_unit": "generation", "start": "standing", "s_prior": f"Normal(0, {SD})"}


def counts(rng, s, size=1000, dates=DATES, **observed):
    x = discrete.evolve(rng, rng.uniform(), dates, size, s)
    return pd.DataFrame({"time": DATES, "n": N, "count": discrete.sample(rng, x, N, **observed)})


def constant(rng, s):
    return counts(rng, s), {}, {}


def onset(rng, s):
    date = rng.uniform(0, 120)
    return counts(rng, lambda now: s * np.clip(now + 1 - date, 0, 1)), {"onset": "unknown"}, {"onset": date}


def size(rng, s):
    Ne = np.exp(rng.uniform(np.log(100), np.log(10_000)))
    return counts(rng, s, Ne), {"Ne": "LogUniform(100, 10000)"}, {"Ne": Ne}


def dates(rng, s):
    spread = np.array([0, 18, 18, 18, 18, 18, 0])
    true = DATES + spread * rng.uniform(-1, 1, len(DATES))
    data = counts(rng, s, dates=np.rint(true)).assign(
        time_oldest=DATES - spread, time_youngest=DATES + spread
    )
    return data, {"date_ranges": True}, {"sample_date": true[3]}


def overdispersion(rng, s):
    correlation = rng.beta(1, 10)
    return (
        counts(rng, s, overdispersion=correlation),
        {"overdispersion": "estimate"},
        {"overdispersion": correlation},
    )


def birth(rng, _):
    """Of many new copies, the first that is seen to vary: a choice by the data leaves the ranks uniform."""
    s, born = rng.normal(0, SD, 3000), rng.uniform(-800, 120, 3000)
    x, kept = np.zeros(3000), []
    for now in range(-800, 121):
        x[np.rint(born) == now] = 1 / 400
        kept += [x.copy()] * (now in DATES)
        alive = x > 0
        x[alive] = rng.binomial(400, discrete.after_selection(x[alive], s[alive]).clip(0, 1)) / 400
    count = discrete.sample(rng, np.transpose(kept), N)
    varies = (count.sum(axis=1) > 3) & (count.sum(axis=1) < N * len(DATES))
    if not varies.any():
        return birth(rng, None)
    i = np.argmax(varies)
    data = pd.DataFrame({"time": DATES, "n": N, "count": count[i]})
    return data, {"Ne": 200, "start": "new-mutation"}, {"s": s[i], "birth": born[i]}


def ranks(rng, family):
    s = rng.normal(0, SD)
    data, options, truth = family(rng, s)
    model = opening_model(data, Options(**SHARED | options))
    with tracking(False) as tracker:
        draws = integrate_model(Likelihood(model), 400, rng, tracker).draws
    draws |= model.derived(draws)
    if "sample_date" in truth:
        draws["sample_date"] = draws["sample_date"][:, np.searchsorted(model.samples.dates, DATES[3])]
    return {name: np.mean(draws[name] < value) for name, value in ({"s": s} | truth).items()}


@pytest.mark.parametrize(
    ("family", "repeats"),
    [
        pytest.param(constant, 400, marks=pytest.mark.quick_calibration),
        *((family, 150) for family in (onset, size, dates, overdispersion)),
        (birth, 600),
    ],
)
def test_ranks_are_uniform(family, repeats):
    rng = np.random.default_rng(0)
    for name, found in pd.DataFrame([ranks(rng, family) for _ in range(repeats)]).items():
        covered = found.between(0.025, 0.975).mean()
        # The second statistic sees a posterior that is too wide or too narrow.
        p = [stats.kstest(values, "uniform").pvalue for values in (found, abs(2 * found - 1))]
        print(f"{family.__name__}, {name}: p = {p[0]:.3f} and {p[1]:.3f}; covers {covered:.3f}")
        assert min(p) > 0.001


def test_a_model_is_true_as_often_as_its_probability_says():
    rng, models, rows = (
        np.random.default_rng(0),
        {"neutral": {"s": 0}, "constant": {}, "late": {"onset": 60}},
        [],
    )
    for true in rng.choice(list(models), 300):
        s, since = rng.normal(0, SD) * (true != "neutral"), 60 * (true == "late")
        data = counts(rng, lambda now, s=s, since=since: s * (now >= since))
        found = wf.compare(data, models, random_seed=1, progressbar=False, **SHARED)["probability"]
        rows += [(chance, name == true) for name, chance in found.items()]
    table = pd.DataFrame(rows, columns=["claimed", "true"])
    for band, own in table.groupby(pd.cut(table["claimed"], [-1, 0.1, 0.3, 0.5, 0.8, 1]), observed=True):
        print(f"{band}: {len(own)} claims of {own['claimed'].mean():.3f}, true in {own['true'].mean():.3f}")
        error = np.sqrt((own["claimed"] * (1 - own["claimed"])).sum())
        assert abs(own["true"].sum() - own["claimed"].sum()) < 3.5 * error + 0.5


@pytest.mark.parametrize("fitness", [1.05, 1.2, 1.5])
def test_the_interval_covers_a_discrete_haploids_fitness(fitness):
    rng, repeats = np.random.default_rng(1), 300
    generations = np.rint(np.linspace(0, 4.5 / np.log(fitness), 6))
    x = discrete.evolve(rng, np.full(repeats, 0.1), generations, 10_000, np.log(fitness), ploidy=1)
    covered = 0
    for count in discrete.sample(rng, x, 100):
        data = pd.DataFrame({"time": generations, "n": 100, "count": count})
        model = opening_model(data, Options(Ne=10_000, ploidy=1, time_unit="generation", start="standing"))
        with tracking(False) as tracker:
            s = integrate_model(Likelihood(model), 2000, rng, tracker).draws["s"]
        covered += 0.025 < np.mean(np.exp(s) < fitness) < 0.975
    print(f"fitness {fitness}: covered in {covered / repeats:.3f}")
    assert stats.binomtest(covered, repeats, 0.95).pvalue > 0.001
