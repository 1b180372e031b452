"""The slope of s on an environment, in discrete populations with seasons."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

from pymc_wf.scanning.scan import prepare
from tests import discrete
from tests.scanning.backgrounds import two_regions
from tests.scanning.hypotheses.test_causes import assert_covers
from tests.scanning.studies import as_block, assert_rate, scan, starts

DATES = np.arange(0, 61, 10)
SEASONS = pd.DataFrame({"time": DATES[:-1], "temperature": [25.0, 15.0] * 3})
OPTIONS = {"Ne": 1000, "environment": SEASONS, "learn": False, "calibrate": False, "check_batches": False}


def seasonal(seed, loci, average, slope, least=0.2):
    rng = np.random.default_rng(seed)

    def s(now):
        return average + slope * (SEASONS["temperature"].get(now // 10, 20) - 20)

    x = discrete.evolve(rng, starts(rng, loci, 1000, least), DATES, 1000, s)
    n = np.full(x.shape, 100)
    return as_block({"time": DATES}, n, rng.binomial(n, x))


def test_seasonal_selection_that_sums_to_nothing_is_found():
    found = scan(seasonal(1, 400, 0.0, 0.02), **OPTIONS)
    assert_covers(found, 0.02, "s_slope")
    assert (found.p_value < 0.05).mean() > 0.5


def test_a_sweep_is_no_slope():
    assert_rate(scan(seasonal(2, 1000, 0.08, 0.0), **OPTIONS).p_value, 0.05)


@pytest.mark.parametrize(("average", "slope"), [(0.0, 0.02), (0.15, 0.0), (0.15, 0.02)])
def test_the_ratio_is_near_that_of_a_search_in_both_coefficients(average, slope):
    survey, plan, _ = prepare([seasonal(4, 4, average, slope)], None, OPTIONS | {"time_unit": "generation"})
    test = plan.tests[False].hypothesis
    found = test.run(survey.counts, 0.0)
    first_pass = test.recipe.first_pass()
    loci = first_pass.prepare(survey.counts)
    scales = np.array([test.constant.scale, test.search.scale])

    def loss(point, locus):
        sigma, slope = point * scales
        return -first_pass.likelihoods(loci, sigma, which=np.array([locus]), slope=slope).separate.item()

    for locus, best in enumerate(np.transpose([own.best for own in found.estimates.values()]) / scales):
        simplex = {"initial_simplex": best + 0.3 * np.eye(3, 2), "maxfev": 30}
        top = optimize.minimize(loss, best, locus, "Nelder-Mead", options=simplex).fun
        assert found.ratio[locus] == pytest.approx(loss(best * [1, 0], locus) - top, abs=0.1)


@pytest.mark.parametrize("stated", [[], ["region"]])
def test_a_slope_is_told_from_sampling_that_moves_between_regions_with_the_seasons(stated):
    summer = np.arange(6) % 2
    slopes = 0.12 * (np.arange(1500) % 15 == 0)
    seasons = pd.DataFrame({"time": 50 * np.arange(6), "summer": summer})
    block = two_regions(
        1,
        1500,
        lambda now: slopes[:, None] * (now // 50 % 2 - 0.5),
        fst=0.1,
        least=0.15,
        seasonal=50,
        people=1500,
    )
    options = {"Ne": 10_000, "environment": seasons, "calibrate": False, "check_batches": False}
    found = scan(block, covariates=stated, **options)
    assert_rate(found.p_value[slopes == 0], 0.05)
    assert_covers(found[slopes > 0], 0.12, "s_slope")
    assert (found.p_value[slopes > 0] < 0.01).mean() > 0.5


def test_several_variables_are_refused():
    with pytest.raises(ValueError, match="several variables"):
        scan(seasonal(1, 3, 0.0, 0.0), **OPTIONS | {"environment": SEASONS.assign(rain=range(6))})


@pytest.mark.calibration
@pytest.mark.quick_calibration
def test_false_slopes_with_the_size_estimated():
    found = scan(seasonal(3, 60_000, 0.0, 0.0, least=0), environment=SEASONS)
    common = abs(found.mean_frequency - 0.5) < 0.4
    for level in (1e-2, 1e-3, 1e-4):
        assert_rate(found.p_value[common], level)
        assert_rate(found.p_value[~common], level, least=0)
