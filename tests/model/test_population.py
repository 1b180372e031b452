import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest

import pymc_wf as wf
from pymc_wf.model.dates import TIME_UNITS


@pytest.mark.parametrize(("ploidy", "theta", "span", "copy"), [(2, 4e-5, 0.05, 5e-4), (1, 2e-5, 0.1, 1e-3)])
def test_the_table_of_conventions(ploidy, theta, span, copy):
    population = wf.Population(1000, generation_time=5, ploidy=ploidy, mutation_rate=(1e-8, 3e-8))
    assert population.to_sigma(0.01) == pytest.approx(20)
    assert population.theta == pytest.approx((theta, 3 * theta))
    assert population.to_span(500, "years_bp") == pytest.approx(span)
    assert population.to_span(100, "generation") == pytest.approx(span)
    assert population.one_copy == pytest.approx(copy)


def test_four_axes_give_one_time():
    population = wf.Population(3000, generation_time=8)
    dates = {"years_bp": 12000, "year": -10050, "generations_ago": 1500, "generation": -1500}
    assert [population.to_time(date, unit) for unit, date in dates.items()] == [-0.25] * 4


@pytest.mark.parametrize("unit", TIME_UNITS)
def test_conversions_invert(unit):
    rng = np.random.default_rng(1)
    for ploidy in (1, 2):
        population = wf.Population(rng.uniform(10, 1e6), generation_time=rng.uniform(0.1, 30), ploidy=ploidy)
        values = rng.normal(size=5)
        assert population.to_date(population.to_time(1e4 * values, unit), unit) == pytest.approx(1e4 * values)
        assert population.to_s(population.to_sigma(list(values))) == pytest.approx(values)
        assert population.to_mutation_rate(population.to_theta(values)) == pytest.approx(values)


def test_tensors_convert_like_numbers():
    size = pt.dscalar()
    population = wf.Population(size, generation_time=8, mutation_rate=1e-8)
    found = pt.stack([population.to_sigma(0.01), population.to_time(12000, "years_bp"), population.theta[0]])
    assert found.eval({size: 3000.0}, mode="FAST_COMPILE") == pytest.approx([60, -0.25, 1.2e-4])


def test_a_history_becomes_rho_and_returns():
    population = wf.Population(1000, generation_time=5)
    rho = population.to_rho(pd.DataFrame({"years_bp": [1000, np.inf, 5000], "size": [2000, 500, 100]}))
    assert rho.changes == pytest.approx([-0.5, -0.1])
    assert rho.values == pytest.approx([0.5, 0.1, 2])
    assert population.to_history(rho, "year").to_dict("list") == {
        "year": [-np.inf, -3050, 950],
        "size": [500, 100, 2000],
    }


@pytest.mark.parametrize(
    ("dates", "unit", "message"),
    [
        ([0.1, 0.4], "years_bp", "diffusion units or thousands of years"),
        ([500, 20000], "year", "the unit is years_bp"),
        ([-500, -20000], "years_bp", "the unit is year"),
        ([5, 5], "generation", "at least a generation"),
        ([5, np.nan], "generation", "finite date"),
        ([5, 500], "years", "state one of"),
    ],
)
def test_mistaken_units_are_named(dates, unit, message):
    with pytest.raises(ValueError, match=message):
        wf.Population(3000, generation_time=8).sampling_times(dates, unit)


@pytest.mark.parametrize(
    "given", [{"Ne": 0}, {"ploidy": 4}, {"generation_time": -1}, {"mutation_rate": 0.4}, {"Ne": np.nan}]
)
def test_bad_scales_are_named(given):
    with pytest.raises(ValueError, match=next(iter(given))):
        wf.Population(**{"Ne": 100} | given)
