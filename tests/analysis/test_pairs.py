"""Every pair of options, in every entry point, runs to a complete result or is refused by name.

The answers are judged elsewhere, so the integrals here are made as rough as they can be.
"""

import itertools

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import pymc_wf as wf
from pymc_wf.dists.arguments import INTERPRETED
from pymc_wf.study import refusals
from pymc_wf.study.options import Options

pytestmark = pytest.mark.calibration

DATES = [0, 12, 24, 36]
BACKGROUND = {"Ne": 300, "shared_founder": 0.5, "founder_divergence": 0, "first_date_overdispersion": 0.01}
SETTINGS = {
    "Ne prior": {"Ne": "LogUniform(100, 1000)"},
    "no Ne": {"Ne": None},
    "history": {"history": pd.DataFrame({"generation": [0, 20], "size": [150, 600]}), "Ne": None},
    "background": {"background": BACKGROUND, "Ne": None},
    "birth": {"start": "new-mutation", "lead_prior": "Exponential(0.01)"},
    "haploid": {"ploidy": 1},
    "h": {"h": 0.2},
    "h prior": {"h": "Uniform(0, 1)"},
    "mutation": {"mutation_rate": 1e-4},
    "errors": {"error_rate": 0.01, "error_away": 0.02},
    "errors prior": {"error_towards": "Beta(1, 99)"},
    "overdispersion": {"overdispersion": 0.01},
    "estimate": {"overdispersion": "estimate"},
    "pools": {"pool_size": 30},
    "founder": {"founder": "shared"},
    "by": {"by": "site"},
    "pooling": {"by": "site", "partial_pooling": True},
    "environment": {"environment": pd.DataFrame({"time": [0, 10, 22], "heat": [20, 26, 21]})},
    "covariates": {"covariates": ["damage"]},
    "onset": {"onset": 6},
    "onset prior": {"onset": "unknown"},
    "window": {"window": (0, 30)},
    "s": {"s": 0},
    "s_prior": {"s_prior": "HalfNormal(0.1)"},
    "epochs": {"epochs": [18]},
    "smooth": {"smooth": True},
    "migration": {"migration_rate": 0.002, "source_frequency": 0.9, "migration_dates": [8, 20]},
    "date ranges": {"date_ranges": True},
    "forecast": {"forecast": 50},
    "path": {"method": "path"},
    "counts": {"method": "counts"},
    "X": {"sex_chromosome": "23"},
    # These are traits of the table.
    "replicates": {},
    "ancestry": {},
    "likelihoods": {},
}
PAIRS = [
    pair
    for pair in itertools.combinations(SETTINGS, 2)
    if not (SETTINGS[pair[0]].keys() & SETTINGS[pair[1]].keys()) - {"Ne"}
]
SHARED = {"Ne": 300, "time_unit": "generation"}
QUIET = {"progressbar": False, "random_seed": 1}
NEEDS_CHAINS = {"path", "counts", "ancestry"}


def design(pair):
    people = "likelihoods" in pair
    axes = {
        "time": DATES,
        "site": ["north", "south"] if {"by", "pooling"} & set(pair) else None,
        "replicate": [1, 2] if {"replicates", "founder"} & set(pair) else None,
        "row": range(6 if people else 2),
    }
    axes = {name: values for name, values in axes.items() if values}
    table = pd.DataFrame(itertools.product(*axes.values()), columns=list(axes))
    share = (table.pop("row") % 2 * 0.6 + 0.2).to_numpy()
    columns = {
        "likelihoods": {"mean_depth": 3},
        "ancestry": {"ancestry_a": share, "ancestry_b": 1 - share},
        "covariates": {"damage": share},
        "date ranges": {"time_sd": (table["time"] == 12) * (share < 0.5) * 1.0},
        "X": {"chrom": "23", "sex": "F"},
    }
    return table.assign(
        n=2 if people else 20, **{k: v for name in pair for k, v in columns.get(name, {}).items()}
    )


def counts(pair, loci=1):
    table = design(pair)
    rise = {"s": 0.06, "start_frequency": 0.25, "loci": loci, "random_seed": 1}
    return wf.simulate(table, **rise, **SHARED)


def fit(pair, options):
    idata = wf.fit(
        counts(pair), **{"start": "standing"} | options, draws=10, tune=10, chains=2, cores=1, **QUIET
    )
    posterior = idata["posterior"]
    assert "incomplete" not in posterior.attrs and 0 <= posterior.attrs["predictive_p"] <= 1
    assert all(np.isfinite(values).all() for values in posterior.data_vars.values())
    assert ("lost" in posterior) == ("forecast" in pair) and "Start:" in wf.report(idata)
    assert np.isfinite(wf.summarize(idata)["median"].astype(float)).all()
    assert wf.plot_trajectory(idata, ax=Figure().subplots()).has_data()
    if "s" in posterior and not {"pooling", "environment"} <= set(pair):
        assert wf.plot_selection(idata, ax=Figure().subplots()).has_data()
    assert np.isfinite(idata["log_likelihood"]["frequency_counts"]).all()


def build_model(pair, options):
    model = wf.build_model(counts(pair), **{"start": "standing"} | options)
    assert model["frequency_counts"] in model.observed_RVs
    for variable in model.deterministics:
        assert np.isfinite(variable.eval(mode=INTERPRETED)).all()


def compare(pair, options):
    models = {"sure": {}, "other": {"error_rate": 0.03}}
    found = wf.compare(counts(pair), models, **{"start": "standing"} | options, **QUIET)
    assert np.isfinite(found.to_numpy()).all() and found["probability"].sum() == pytest.approx(1)


def scan(pair, options):
    found = wf.scan(
        counts(pair, 400 if "estimate" in pair else 3), calibrate=False, progressbar=False, **options
    )
    assert (found["status"] == "ok").any() and found["p_value"].dropna().between(0, 1).all()


def simulate(pair, options):
    s = [0.1, 0] if "epochs" in pair else 0.05
    slope = {"s_slope": 0.001} if "environment" in pair else {}
    found = wf.simulate(design(pair), **{"s": s} | slope | options, loci=2, random_seed=1)
    assert len(found) == 2 * len(design(pair)) and found["count"].between(0, found["n"]).all()


def power(pair, options):
    found = wf.power(design(pair), **{"s": [0.05]} | options, loci=5, **QUIET)
    assert found["power"].between(0, 1).all()


@pytest.fixture(autouse=True)
def _roughly(monkeypatch):
    monkeypatch.setattr("pymc_wf.integration.importance.LEAST_EFFECTIVE", 40)
    monkeypatch.setattr("pymc_wf.analysis.compare.DRAWS", 40)
    monkeypatch.setattr("pymc_wf.analysis.engines.ROUGH_DRAWS", 40)
    monkeypatch.setattr("pymc_wf.analysis.predictive.DRAWS", 3)
    monkeypatch.setattr("pymc_wf.study.terms.selection.WAVES", 2)
    monkeypatch.setattr("pymc_wf.study.terms.selection.SMOOTH_STEPS", 4)


def cases(entry):
    for pair in PAIRS:
        unsized = bool({"no Ne"} & set(pair))
        if unsized and entry in (scan, simulate, power):  # which need many loci, or the size itself
            continue
        # Compiling a model for each pair, and six integrals for each, are too slow for CI.
        slow = entry is compare or (entry is fit and NEEDS_CHAINS & set(pair))
        marks = () if slow else pytest.mark.quick_calibration
        yield pytest.param(entry, pair, marks=marks, id=f"{entry.__name__}: {' + '.join(pair)}")


@pytest.mark.parametrize(
    ("entry", "pair"),
    [case for entry in (simulate, scan, power, build_model, compare, fit) for case in cases(entry)],
)
def test_a_pair_runs_or_is_refused_by_name(entry, pair):
    options = SHARED | SETTINGS[pair[1]] | SETTINGS[pair[0]]
    try:
        entry(pair, options)
    except refusals.RefusalError as error:
        refused = [own for engine in refusals.ENGINES for own in engine.refusals if own.reason in str(error)]
        traits = [
            refusals.ANCESTRY,
            refusals.REPLICATES,
            refusals.LIKELIHOODS,
            refusals.POOLS,
            refusals.SHIFTS,
        ]
        present = refusals.features(Options(**options), traits)
        assert any(all(name in present and name in str(error) for name in own.features) for own in refused)
