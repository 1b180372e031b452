"""The model's likelihood in natural units, against the same one converted by hand."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import pymc_wf as wf
from pymc_wf.analysis.choices import opening_model
from pymc_wf.analysis.likelihood import TOLERANCE, Likelihood
from pymc_wf.dists.arguments import INTERPRETED
from pymc_wf.study.options import Options
from pymc_wf.study.periods import group_dates

# At Ne = 500 and 4 years a generation, a diploid's unit of time is 4,000 years.
DATA = pd.DataFrame({"time": [2000, 1200, 800, 0], "n": [10, 12, 20, 30], "count": [0, 2, 9, 21]})
TIMES = np.array([-0.5, -0.3, -0.2, 0])
OPTIONS = {"Ne": 500, "generation_time": 4, "time_unit": "years_bp", "start": "standing"}
BORN = {"start": "new-mutation"}
UNIFORM = {"x0": wf.BetaStart(1, 1)}
HISTORY = pd.DataFrame({"year": [-1e6, -5e5, 350, 950, 1990], "size": [7, 2000, 100, 500, 9]})


def likelihood(data, values, **options):
    model = wf.build_model(data, method="counts", **OPTIONS | options)
    counts = model["frequency_counts"]
    logp = pm.logp(counts, model.rvs_to_values[counts], warn_rvs=False).sum()
    return logp.eval({model[name]: value for name, value in values.items()}, mode=INTERPRETED)


@pytest.mark.parametrize(
    ("options", "values", "process", "observation"),
    [
        ({}, {}, {}, UNIFORM),
        ({"h": 0.1, "mutation_rate": (1e-5, 3e-5)}, {}, {"h": 0.1, "theta": (0.02, 0.06)}, UNIFORM),
        ({"h": "Uniform(0, 1)"}, {"h": 0.9}, {"h": 0.9}, UNIFORM),
        ({"ploidy": 1, "mutation_rate": 1e-5}, {}, {"theta": (0.01, 0.01)}, UNIFORM | {"times": 2 * TIMES}),
        ({"error_rate": 0.02, "pool_size": 8}, {}, {}, UNIFORM | {"error_rate": 0.02, "pool_size": 8}),
        (
            {"epochs": [400, 1000]},
            {"s": [0.01, 0.02, -0.01]},
            {"sigma": wf.Piecewise([-0.25, -0.1], [10, 20, -10])},
            UNIFORM,
        ),
        ({"onset": 1000}, {}, {"sigma": wf.Piecewise([-0.25], [0, 10])}, UNIFORM),
        ({"onset": "unknown"}, {"onset": 600.0}, {"sigma": wf.Piecewise([-0.15], [0, 10])}, UNIFORM),
        (
            {"Ne": "LogUniform(100, 9000)"},
            {"log_Ne": np.log(250)},
            {"sigma": 5},
            UNIFORM | {"times": 2 * TIMES},
        ),
        (BORN | {"mutation_rate": 1e-5}, {"lead": 400.0}, {"theta": (0, 0.02)}, {"t0": -0.4, "x0": 1 / 1000}),
        (BORN | {"error_rate": 0.01}, {"lead": 1000.0}, {}, {"t0": -0.25, "x0": 0.001, "error_rate": 0.01}),
        (
            BORN | {"Ne": "LogUniform(100, 9000)"},
            {"log_Ne": np.log(250), "lead": 400.0},
            {"sigma": 5},
            {"times": 2 * TIMES, "t0": -0.8, "x0": 1 / 500},
        ),
        *(
            (
                BORN | {"history": HISTORY},
                {"lead": lead},
                {"rho": wf.Piecewise([-0.4, -0.25], [4, 0.2, 1])},
                {"t0": t0, "x0": 1 / (2 * size)},
            )
            for lead, t0, size in ((200.0, -0.35, 100), (2800.0, -1.0, 2000))
        ),
    ],
    ids=lambda value: "+".join(value),
)
def test_each_option_reaches_the_likelihood(options, values, process, observation):
    diffusion = wf.Diffusion(**{"sigma": 10, "theta": (0, 0)} | process)
    expected = diffusion.log_likelihood(
        **{"times": TIMES, "n": DATA["n"], "counts": DATA["count"]} | observation
    )
    assert likelihood(DATA, {"s": 0.01} | values, **options) == pytest.approx(expected, abs=1e-5)
    numbers = {
        name.removeprefix("log_"): np.exp(v) if "log_" in name else np.array(v) for name, v in values.items()
    }
    direct = Likelihood(opening_model(DATA, Options(**OPTIONS | options)))
    assert direct({"s": 0.01} | numbers) == pytest.approx(expected, abs=TOLERANCE)


def test_replicates_with_different_dates_share_s():
    other = DATA.drop(index=1).assign(count=[3, 4, 5])
    both = pd.concat([DATA.assign(replicate="a"), other.assign(replicate="b")])
    apart = likelihood(DATA, {"s": 0.01}) + likelihood(other, {"s": 0.01})
    assert likelihood(both, {"s": 0.01}, founder="separate") == pytest.approx(apart, abs=1e-5)


def test_dates_move_within_their_ranges():
    ranged = DATA.assign(time_oldest=[2000, 1500, 1000, 0], time_youngest=[2000, 500, 600, 0])
    found = likelihood(ranged, {"s": 0.01, "date_position": [0.9, 0.25]}, date_ranges=True)
    assert found == pytest.approx(likelihood(DATA.assign(time=[2000, 600, 900, 0]), {"s": 0.01}), abs=1e-5)


def test_an_unknown_onset_leaves_s_its_prior():
    model = wf.build_model(DATA, onset="unknown", s_prior="Normal(0.01, 0.05)", **OPTIONS)
    s, onset = pm.draw([model["s"], model["onset"]], 2000, random_seed=1, mode=INTERPRETED)
    assert stats.kstest(s[onset < 1000], stats.norm(0.01, 0.05).cdf).pvalue > 0.001
    generations = (600 + 20) / 4
    logp = model.compile_logp([model["s_total"]], mode=INTERPRETED)
    point = {"s_total": 0.03 * generations, "onset_interval__": np.log(600 / 1400)}
    assert logp(point) == pytest.approx(stats.norm.logpdf(0.03, 0.01, 0.05) - np.log(generations))


def test_default_priors():
    model = wf.build_model(DATA, **OPTIONS | BORN)
    s, birth, age = pm.draw([model["s"], model["birth"], model["age"]], 500, random_seed=1, mode=INTERPRETED)
    assert stats.kstest(s, stats.norm(0, 0.2).cdf).pvalue > 0.001
    assert stats.kstest(birth, stats.uniform(1200, 800 + 4 * 500 * 4).cdf).pvalue > 0.001
    assert age == pytest.approx(birth)


def test_row_order_splitting_and_missing_calls_change_nothing():
    rng = np.random.default_rng(2)
    people = [(time, 1, int(i < count)) for time, n, count in DATA.to_numpy() for i in range(n)]
    for _ in range(3):
        table = pd.DataFrame(rng.permutation([*people, (9000, 0, 0)]), columns=list(DATA))
        model = opening_model(table, Options(**OPTIONS))
        assert np.array_equal([model.samples.dates, *model.counts.n, *model.counts.count], DATA.to_numpy().T)


def test_pools_of_one_date_stay_apart_and_a_window_cuts():
    table = pd.concat([DATA, DATA[-1:]]).assign(pool_size=[4, 5, 6, 8, 7])
    samples = opening_model(table, Options(**OPTIONS, window=(0, 800))).samples
    assert (samples.dates.tolist(), samples.pool_size.tolist()) == ([800, 0, 0], [[6, 7, 8]])


def test_groups_cover_every_called_column_once():
    rng = np.random.default_rng(3)
    for size in (5, 50, 5000):
        dates, n = np.sort(rng.integers(0, 1000, size)), rng.integers(0, 3, size)
        groups = group_dates(dates, n)
        assert np.array_equal(np.concatenate(groups), np.flatnonzero(n))
        assert len(groups) <= 110


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DATA, {"start": "new"}, "`start` is 'new'"),
        (DATA, {"generation_time": None}, "state `generation_time`"),
        (DATA, {"ploidy": 1, "h": 0.3}, "no dominance"),
        (DATA, {"s_prior": "Normal(0)"}, r"`s_prior` is 'Normal\(0\)'; write a prior"),
        (DATA, {"s_prior": "Uniform(1, -1)"}, "write a prior"),
        (DATA, {"s_prior": 0.1}, "`s_prior` is 0.1"),
        (DATA, {"error_rate": "Uniform(0, 1)"}, "between 0 and 0.5"),
        (DATA, {"epochs": [5000]}, "between 2000 and 0"),
        (DATA, {"window": (3000, 4000)}, "the dates run from 0 to 2000"),
        (DATA.assign(time_sd=2), {"date_ranges": True, "method": "path"}, "use `method` auto or counts"),
        (DATA, {"date_ranges": True}, "give the columns time_oldest"),
        (DATA, {"time_unit": "generation", "history": HISTORY}, "share no present"),
        (
            DATA,
            {"time_unit": "generations_ago", "generation_time": None, "history": HISTORY},
            "generation_time",
        ),
        (DATA, BORN | {"mutation_rate": (1e-8, 0)}, "arises once"),
        (DATA, BORN | {"lead_prior": "Normal(0, 100)"}, "stays between 0 and inf"),
        (DATA.assign(count=0), BORN, "no age"),
        (DATA.assign(count=11), {}, "but n is 10"),
        (DATA.assign(locus=list("aabb")), {}, r"2 loci \(a, b\)"),
        (DATA.assign(locus="a"), {"locus": "A"}, "the data have a"),
        (
            DATA.assign(replicate=[1, 2, 1, 2]),
            BORN,
            "replicates or groups together with `start` new-mutation",
        ),
        (DATA.assign(time_oldest=-1, time_youngest=2001), {}, "Correct `time_unit`"),
        ("horses.csv", {}, "give a DataFrame"),
    ],
)
def test_mistakes_are_named(data, options, message):
    with pytest.raises(ValueError, match=message):
        wf.build_model(data, **OPTIONS | options)
