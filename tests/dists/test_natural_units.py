"""Natural units give the model that their conversion by hand does."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

import pymc_wf as wf
from pymc_wf.dists.arguments import INTERPRETED, current
from pymc_wf.dists.path_op import PathInputs

AGES = np.array([8000.0, 4000.0, 1000.0])
COUNTS = [3, 9, 14]
HORSES = wf.Population(3000, generation_time=8)
NATURAL = {"s": 0.002, "population": HORSES, "time_unit": "years_bp", "times": AGES, "x0": 0.2}
TIMES = -AGES / 8 / 6000
SCALED = {"sigma": 12, "theta": (0, 0), "times": TIMES, "x0": 0.2}
HISTORY = {"years_bp": np.array([9000, 2400]), "size": np.array([3000, 600])}


def logp(**arguments):
    return pm.logp(wf.WrightFisherCounts.dist(n=20, **arguments), np.array(COUNTS)).eval(mode=INTERPRETED)


@pytest.mark.parametrize(
    ("natural", "scaled"),
    [
        ({}, {}),
        ({"time_unit": "year", "times": 1950 - AGES}, {}),
        ({"time_unit": "generations_ago", "times": AGES / 8}, {}),
        ({"time_unit": "generation", "times": (9000 - AGES) / 8}, {}),
        ({"population": wf.Population(3000, generation_time=8, ploidy=1)}, {"times": 2 * TIMES}),
        ({"mutation_rate": 1e-5}, {"theta": (0.12, 0.12)}),
        (
            {"population": wf.Population(3000, generation_time=8, mutation_rate=(1e-4, 0))},
            {"theta": (1.2, 0)},
        ),
        (
            {"mutation_rate": (wf.Piecewise([4800], [0, pt.constant(1e-4)]), 0)},
            {"theta": (wf.Piecewise([-0.1], [0, 1.2]), 0)},
        ),
        (
            {"s": wf.Piecewise([4800, 2400], [0, 0.01, -0.01])},
            {"sigma": wf.Piecewise([-0.1, -0.05], [0, 60, -60])},
        ),
        ({"rho": wf.Piecewise([2400], [1, 0.2])}, {"rho": wf.Piecewise([-0.05], [1, 0.2])}),
        ({"rho": HORSES.to_rho(HISTORY)}, {"rho": wf.Piecewise([-0.05], [1, 0.2])}),
        ({"population": wf.Population(pt.constant(1500.0), generation_time=8)}, {"rho": 0.5}),
        ({"population": wf.Population(np.array([1500, 6000]), generation_time=8)}, {"rho": [0.5, 2]}),
        ({"t0": 9600, "x0": None}, {"t0": -0.2, "x0": 1 / 6000}),
        (
            {"t0": 9600, "x0": None, "rho": wf.Piecewise([12000, 2400], [3, 0.5, 1])},
            {"t0": -0.2, "x0": 1 / 3000, "rho": wf.Piecewise([-0.05], [0.5, 1])},
        ),
        ({"t0": 9600, "x0": None, "mutation_rate": 1e-5}, {"t0": -0.2, "x0": 0, "theta": (0.12, 0.12)}),
    ],
)
def test_the_likelihood_is_that_of_the_conversion(natural, scaled):
    assert logp(**NATURAL | natural) == pytest.approx(logp(**SCALED | scaled), abs=3e-6)


def test_a_path_is_recorded_and_continued_in_dates():
    with pm.Model():
        onset = pm.Uniform("onset", 1000, 8000)
        s = wf.Piecewise([onset], [0, pm.Normal("s", 0, 0.01)])
        x = wf.WrightFisherPath("x", **NATURAL | {"s": s}, n=20, counts=COUNTS, grid=[6000, 0])
        prior = pm.sample_prior_predictive(3, random_seed=1, compile_kwargs={"mode": INTERPRETED}).prior
        prior = prior.to_dataset() if hasattr(prior, "children") else prior
        found = wf.sample_frequencies(prior, "x", [0, 4000, -80], random_seed=1)
        assert wf.sample_frequencies(prior, "x")["time"].values.tolist() == AGES.tolist()
    assert current(PathInputs(*x.owner.inputs).times) == pytest.approx(TIMES)
    assert prior["x_grid"].values.tolist() == [6000, 0]
    assert found.sel(time=0).values == pytest.approx(prior["x_trajectory"].values[..., 1])
    assert found.sel(time=4000).values == pytest.approx(prior["x"].values[..., 1])
    assert abs(found.sel(time=-80) - found.sel(time=0)).max() < 0.15  # ten generations on


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"population": None}, "s is in natural units"),
        ({"population": 3000}, "give a wf.Population"),
        ({"sigma": 3}, "give s in its place"),
        ({"theta": (0, 0)}, "give mutation_rate in its place"),
        ({"s": None}, "s is missing"),
        ({"time_unit": None}, "`time_unit` is None"),
        ({"times": -AGES}, "counts backwards"),
        ({"times": -TIMES}, "Are they in diffusion units"),
        ({"mutation_rate": 0.4}, "not a scaled rate"),
        ({"s": wf.Piecewise([2000, 5000], [0, 0.1, 0])}, r"s.changes\[1\] is 5000.*oldest first"),
        ({"population": wf.Population(3000, ploidy=1), "h": 0}, "haploid"),
        ({"t0": 5000, "x0": None}, "a larger date is earlier"),
    ],
)
def test_slips_of_units_are_refused(change, message):
    with pm.Model(), pytest.raises((TypeError, ValueError), match=message):
        wf.WrightFisherPath("x", **NATURAL | change, n=20, counts=COUNTS)
