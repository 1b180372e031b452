"""The first pass against the full likelihood, and the loci that are redone."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats

import pymc_wf as wf
from pymc_wf.scanning.first_pass.banded import exponential
from pymc_wf.scanning.first_pass.grid import FrequencyGrid
from pymc_wf.scanning.hypotheses.full import FullLikelihood
from pymc_wf.scanning.hypotheses.profile import Search
from pymc_wf.scanning.inputs.locus_model import Spectrum
from pymc_wf.scanning.scan import prepare
from tests import discrete
from tests.scanning.backgrounds import clonal
from tests.scanning.studies import ancient, as_block, damaged, pooled, scan, sequenced, six_dates

HISTORY = pd.DataFrame({"generation": [0, 120, 200], "size": [10_000, 1500, 50_000]})
CLONAL = {"Ne": 1e7, "ploidy": 1, "learn": False, "calibrate": False, "check_batches": False}
DESIGNS = {
    "ancient": (lambda: ancient(1, 2000), {"Ne": 10_000}),
    "pools": (lambda: pooled(1, 1200, replicates=4, apart=10), {"Ne": 250}),
    "six dates": (lambda: six_dates(1, 2000), {"Ne": 2000}),
    "every option": (
        lambda: ancient(2, 200, 0.01, people=200),
        {"history": HISTORY, "h": 0.1, "onset": 70, "error_rate": 0.01, "mutation_rate": (1e-5, 3e-5)},
    ),
    "low coverage": (lambda: sequenced(1, 1200), {"Ne": 10_000}),
    "damage": (lambda: damaged(1, 300), {"Ne": 10_000}),
    "overdispersed pools": (
        lambda: pooled(1, 300, replicates=3, overdispersion=0.02),
        {"Ne": 250, "overdispersion": 0.02, "error_towards": 0.01},
    ),
    "deep reads": (lambda: sequenced(1, 400, 0.01, depth=3), {"Ne": 10_000}),
    "reads, recessive": (
        lambda: sequenced(2, 200, 0.03, people=200),
        {"Ne": 10_000, "h": 0, "error_rate": 0.01},
    ),
    "reads of 3,000 at three dates": (
        lambda: sequenced(3, 60, generations=np.repeat([0, 50, 200], 1000)),
        {"Ne": 10_000},
    ),
    "reads, overdominant": (
        lambda: sequenced(4, 200, people=200),
        {"Ne": 10_000, "h": 1.5, "error_rate": 0.01},
    ),
    "ancient, small": (lambda: ancient(1, 2000, size=2000), {"Ne": 2000}),
    "ancient, large": (lambda: ancient(1, 1200, 0.003, size=10**6), {"Ne": 1e6}),
    "ancient, 5,000 people": (lambda: ancient(1, 1200, people=5000), {"Ne": 10_000}),
    "ten pools": (lambda: pooled(1, 1200), {"Ne": 250}),
    "deep pools": (lambda: pooled(1, 1200, replicates=2, depth=2000, pool_size=5000), {"Ne": 250}),
    "too large a size": (lambda: pooled(1, 1200, replicates=2), {"Ne": 2500}),
    "five pools at too large a size": (lambda: pooled(3, 1200, replicates=5), {"Ne": 1500}),
}


@pytest.mark.parametrize(
    ("design", "loci"),
    [
        *((name, 30) for name in list(DESIGNS)[:9]),
        *(pytest.param(name, 400, marks=pytest.mark.slow) for name in DESIGNS),
    ],
)
def test_ratios_are_within_the_stated_bound(design, loci):
    make, options = DESIGNS[design]
    block = make()
    _, plan, _ = prepare(
        [block], None, {"time_unit": "generation", "calibrate": False, "check_batches": False} | options
    )
    block = block.take(np.arange(len(block.n)) < loci)
    rows, counts, recipe = (
        plan.rows(block),
        plan.panel.arrange(block.n, block.count, block.likelihoods),
        plan.tests[False].hypothesis.recipe,
    )
    errors = []
    for i, row in rows.dropna(subset="s").iterrows():
        sigmas = np.array([row.s / plan.s_per_sigma, 0.0])
        top, null = FullLikelihood((plan.panel, recipe.model, counts[i]))(sigmas)
        errors.append(abs(top - null - row.log_likelihood_ratio))
        assert errors[-1] < (1e-3 if row.p_value < 1e-4 else 0.05)
    print(f"| {design} | {len(errors)} | {np.median(errors):.4f} | {max(errors):.3f} |")


@pytest.mark.parametrize("study", [ancient, sequenced])
def test_dropped_matrices_are_freed_without_the_garbage_collector(study):
    """The command seldom runs it, and a long scan drops gigabytes of them."""
    block, options = study(1, 30, people=100), {"time_unit": "generation", "Ne": 10_000, "calibrate": False}
    _, plan, _ = prepare([block], None, options)
    first_pass, counts = (
        plan.tests[False].hypothesis.recipe.first_pass(),
        plan.panel.arrange(block.n, block.count, block.likelihoods),
    )
    gc.disable()
    try:
        first_pass.likelihoods(first_pass.prepare(counts), 100.0)
        dropped = weakref.ref(first_pass.kept.popitem()[1])
        assert dropped() is None
    finally:
        gc.enable()


def test_redone_loci_equal_a_fresh_search():
    block = six_dates(3, 30, 0.04, least=0.1)
    options = {"Ne": 2000, "learn": False, "calibrate": False}
    found, fresh = (scan(block, redo_below=below, **options) for below in (1e-4, 1))
    redone = (found.p_value < 1e-4) & (found.status == "ok")
    assert redone.sum() > 15
    assert found.log_likelihood_ratio[redone].to_numpy() == pytest.approx(
        fresh.log_likelihood_ratio[redone], abs=1e-3
    )
    for name in ("s", "s_low", "s_high"):
        assert (abs(found[name] - fresh[name]) < 0.005 * (fresh.s_high - fresh.s_low))[redone].all()


@pytest.mark.parametrize("size", [1e6, 1e9])
def test_sweeps_in_a_vast_population_are_resolved(size):
    s = np.tile([0.03, -0.1, 0.0], 8)
    found = scan(
        six_dates(4, 24, s, size=int(size), least=0.2, dates=range(0, 101, 20), depth=100),
        Ne=size,
        calibrate=False,
        check_batches=False,
    )
    assert set(found.status) == {"ok"}
    assert (abs(found.s - s) < found.s_high - found.s_low).all()
    assert found.p_value[s == -0.1].max() < 1e-6 < found.p_value[s == 0].min()


def test_samples_too_large_for_the_first_pass_go_to_the_full_likelihood():
    n, count = np.full((25, 3), 50), np.tile([10, 20, 25], (25, 1))
    n[0], count[0] = 100_000, [20_000, 30_000, 45_000]
    row = scan(as_block({"time": [0, 10, 20]}, n, count), Ne=1e4, calibrate=False).iloc[0]
    logs = [
        wf.Diffusion(2e4 * s, theta=(0, 0)).log_likelihood(
            [0, 5e-4, 1e-3], n[0], count[0], x0=wf.BetaStart(1, 1)
        )
        for s in (row.s, 0)
    ]
    assert row.status == "ok" and row.log_likelihood_ratio == pytest.approx(logs[0] - logs[1], abs=1e-3)


def test_which_allele_is_counted_changes_only_the_sign():
    block = ancient(5, 300, 0.005, people=150)
    flipped = as_block(block.samples, block.n, block.n - block.count)
    ours, theirs = (scan(own, Ne=10_000, calibrate=False, learn=False) for own in (block, flipped))
    # Each search aims at its tolerance. Rounding far out on a curve can decide whether it takes one more
    # point,
    # so a few loci keep only to the first pass's stated bound.
    gaps = (ours.log_likelihood_ratio - theirs.log_likelihood_ratio).abs().dropna()
    assert gaps.quantile(0.99) < 2 * Search._field_defaults["tolerance"] and gaps.max() < 0.05
    common = abs(ours.mean_frequency - 0.5) < 0.45
    # A height that is right to 0.003 gives the place to 2% of the interval.
    assert (abs(ours.s + theirs.s) < 0.02 * (ours.s_high - ours.s_low))[common].all()


@pytest.mark.parametrize("shape", [0.1, 0.6, 1.0, 2.0])
@pytest.mark.parametrize("crowding", [-1, 3])
def test_start_weights_give_the_beta_binomial_law(shape, crowding):
    grid, k = FrequencyGrid(64, crowding), np.arange(41)
    found = stats.binom.pmf(k[:, None], 40, grid.x) @ Spectrum(shape).weights(grid.log_odds, grid.spacing)
    assert found == pytest.approx(stats.betabinom.pmf(k, 40, shape, shape), rel=1e-3)


@pytest.mark.parametrize("duration", [1e-6, 1e-3])
def test_a_banded_exponential_equals_a_dense_one(duration):
    generator = duration * FrequencyGrid(320, 2).generator(1.0, np.full(2, 50.0), np.array([3000.0])).T
    x = FrequencyGrid(320, 2).x
    smooth = np.exp(-(((x - 0.3) / 0.03) ** 2))
    assert smooth @ exponential(generator) == pytest.approx(smooth @ linalg.expm(generator), abs=1e-7)


def test_series_that_defy_the_model_are_sketched_to_their_bound():
    """The first pass is far too high at these loci, as it lets a frequency leap."""
    loci = clonal(1, 40, dates=range(0, 60_001, 2000)).take(slice(24))
    found = scan(loci, **CLONAL)
    poor = np.flatnonzero(found.status == "poor fit")
    assert len(poor) > 12
    exact = scan(loci.take(poor[:4]), **CLONAL)  # so few are searched at full accuracy
    found = found.iloc[poor[:4]].reset_index(drop=True)
    assert (exact.status == "poor fit").all()
    ratio = exact.log_likelihood_ratio
    assert (abs(found.log_likelihood_ratio - ratio) < 0.05 + 1e-4 * ratio).all()
    error = (exact.s_high - exact.s_low) / 3.92
    for column in ("s", "s_low", "s_high"):
        assert (abs(found[column] - exact[column]) < 0.1 * error).all()


def test_deep_sweeps_of_constant_strength_do_not_fit_poorly():
    rng, dates = np.random.default_rng(3), np.arange(0, 201, 20)
    s = np.geomspace(0.005, 0.04, 24)
    x = np.vstack([discrete.evolve(rng, np.array([0.05]), dates, 1e7, own, ploidy=1) for own in s])
    n = np.full(x.shape, 5000)
    found = scan(as_block({"time": dates}, n, rng.binomial(n, x)), **CLONAL)
    assert (found.status == "ok").all() and (abs(found.s - s) < found.s_high - found.s_low).all()
