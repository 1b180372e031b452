"""Neutral loci that look selected through how they were observed, in a discrete population."""

import numpy as np
import pandas as pd
import pytest

import pymc_wf as wf
from tests import discrete
from tests.analysis.test_questions import FEW, holds

DATES = np.repeat([0, 20, 40, 60], 250)


def neutral(rng, start=0.3):
    return discrete.evolve(rng, start, DATES, 1e6)


def test_likelihoods_undo_a_depth_that_rises():
    rng = np.random.default_rng(0)
    copies, reads = discrete.sample(rng, neutral(rng), 2), rng.poisson(np.geomspace(0.4, 6, len(DATES)))
    chance = np.array([0.01, 0.5, 0.99])
    showing = rng.binomial(reads, chance[copies])[:, None]
    likelihoods = chance**showing * (1 - chance) ** (reads[:, None] - showing)
    calls = (likelihoods * [0.9, 0.09, 0.01]).argmax(axis=1)  # a caller that leans to the reference
    data = pd.DataFrame({"time": DATES, "n": 2 * (reads > 0), "count": calls * (reads > 0)})
    assert not holds(wf.fit(data, Ne=1e6, **FEW), "s", 0)
    idata = wf.fit(data.assign(**{f"likelihood_{k}": likelihoods[:, k] for k in range(3)}), Ne=1e6, **FEW)
    assert holds(idata, "s", 0) and not wf.diagnose(idata)
    assert f"genotype likelihoods of {(reads > 0).sum():,} samples" in wf.report(idata)


def test_damage_that_grows_with_age():
    rng, damage = np.random.default_rng(1), np.array([0.09, 0.06, 0.03, 0])
    x = neutral(rng, 0.1)[::250]
    data = pd.DataFrame({"time": DATES[::250], "n": 2000, "count": rng.binomial(2000, x + (1 - x) * damage)})
    assert not holds(wf.fit(data, Ne=1e6, **FEW), "s", 0)
    assert holds(wf.fit(data.assign(error_towards=damage), Ne=1e6, **FEW), "s", 0)


def test_overdispersion_is_found():
    rng = np.random.default_rng(2)
    count = discrete.sample(rng, neutral(rng)[::25], 200, overdispersion=0.08)
    data = pd.DataFrame({"time": DATES[::25], "n": 200, "count": count})
    idata = wf.fit(data, Ne=1e6, overdispersion="estimate", **FEW)
    assert holds(idata, "s", 0) and holds(idata, "overdispersion", 0.08)
    assert idata["posterior"]["overdispersion"].std() < 0.03


def test_simulated_reads_give_likelihoods_that_find_the_frequency():
    design = pd.DataFrame({"time": 0, "n": [2, 1] * 20_000, "mean_depth": 1.5})
    design.loc[0, "time"] = 1
    data = wf.simulate(design, Ne=1e9, start_frequency=0.2, time_unit="generation", random_seed=0)
    assert (data["n"] == 0).mean() == pytest.approx(np.exp(-1.5), abs=0.01)
    data, p = data[data["n"] > 0].fillna(0), np.linspace(0.17, 0.23, 61)[:, None]
    none, one, two = (data[f"likelihood_{k}"].to_numpy() for k in range(3))
    pair = none * (1 - p) ** 2 + 2 * one * p * (1 - p) + two * p**2
    logs = np.log(np.where(data["n"] == 2, pair, none * (1 - p) + one * p)).sum(axis=1)
    assert logs.max() - logs[30] < 6  # χ²₁ passes 12 once in 1,900 times
