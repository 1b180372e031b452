"""The bounds that docs/lineages.md states for the approximation, and the coverage of its intervals."""

import numpy as np
import pandas as pd
import pytest

import pymc_wf as wf
from tests.lineages.populations import evolve, long_table, sample

# Ne, n, the first frequency and s.
TWO_LINEAGES = [
    (100, 20, 0.5, 0.02),
    (100, 200, 0.3, -0.05),
    (1000, 2, 0.3, 0.05),
    (1000, 10, 0.1, 0.1),
    (1000, 100, 0.02, 0.15),
    (1000, 100, 0.05, -0.1),
    (10_000, 30, 0.02, 0.0),
    (10_000, 20, 0.05, 0.3),
    (10_000, 1000, 0.5, 0.0),
    (10_000, 100_000, 0.01, 0.1),
    (1_000_000, 50, 0.9, -0.1),
    (1_000_000, 100_000, 0.001, 0.2),
]


def against_fit(size, n, start, s):
    """The error of the posterior mean of s, in standard deviations, and the ratio of standard deviations."""
    rng = np.random.default_rng(0)
    times = range(0, 41, 5)
    counts = sample(rng, evolve(rng, [1 - start, start], [0, s], size, times), n)
    shared = {"Ne": size, "ploidy": 1, "overdispersion": 0, "start": "standing", "time_unit": "generation"}
    shared |= {"random_seed": 1, "progressbar": False}
    exact = wf.fit(pd.DataFrame({"time": times, "n": n, "count": counts[:, 1]}), draws=1000, **shared)
    # The difference of two lineages then has the prior that `fit` gives s.
    own = {"reference": "L0", "wander": 0, "fitness_spread": 0.2 / np.sqrt(2), "draws": 4000}
    ours = wf.fit_lineages(long_table(times, counts), **own, **shared)["posterior"]["s"].sel(lineage="L1")
    exact = exact["posterior"]["s"]
    return float((ours.mean() - exact.mean()) / exact.std()), float(ours.std() / exact.std())


@pytest.mark.slow
@pytest.mark.parametrize("case", TWO_LINEAGES, ids=str)
def test_two_lineages_against_the_exact_fit(case):
    shift, ratio = against_fit(*case)
    assert abs(shift) < 0.15
    assert ratio == pytest.approx(1, abs=0.1)


@pytest.mark.calibration
@pytest.mark.parametrize("design", [pytest.param("8", marks=pytest.mark.quick_calibration), "3", "100"])
def test_coverage_when_ne_is_not_given(design):
    from benchmarks.lineages.coverage import DESIGNS, one_study

    study = DESIGNS[design]
    rng = np.random.default_rng(study.lineages)
    held = [one_study(study, rng, draws=400)[2].mean() for _ in range(study.repeats)]
    assert np.mean(held) == pytest.approx(0.95, abs=3 * np.std(held) / np.sqrt(len(held)))
