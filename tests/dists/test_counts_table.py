"""The table that samplers read is the likelihood, and its stand-in serves no chain that stays."""

import numpy as np
import pymc as pm
import pytest
from pymc.exceptions import SamplingError
from pytensor.compile.mode import Mode

import pymc_wf as wf
from pymc_wf.dists import counts_table, far_points
from pymc_wf.dists.arguments import INTERPRETED
from pymc_wf.dists.far_points import SamplersCurves
from pymc_wf.dists.pymc_internals import NutpieRun
from pymc_wf.marginal.batch import make_batch
from pymc_wf.marginal.curves import LikelihoodCurves
from pymc_wf.model.description import ARRAYS
from tests.cases import assert_moments, grid_moments

TIMES = np.linspace(0, 0.03, 4)
COUNTS = np.array([[20, 31, 45, 60], [50, 44, 47, 30]])


def curves_of(counts, times=TIMES, n=100, x0=None, segregating=False, error_rate=0.0, **process):
    coefficients = ARRAYS.coefficients(**{"sigma": 1, "theta": (0, 0)} | process)
    about = ARRAYS.describe(
        coefficients, times=times, n=n, counts=counts, x0=x0 or wf.BetaStart(1, 1), error_rate=error_rate
    )
    return LikelihoodCurves(make_batch(about), segregating=segregating)


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(s, marks=pytest.mark.slow) for s in range(6, 60))]
)
def test_the_table_is_within_its_bound_on_random_designs(seed):
    rng = np.random.default_rng(seed)
    span = 10 ** rng.uniform(-4, 0)
    times = np.sort(rng.uniform(0, span, rng.integers(2, 9)))
    n = rng.integers(2, 10 ** rng.uniform(0.7, 2.5), len(times))
    trend = rng.normal(0, 2)
    counts = rng.binomial(n, 1 / (1 + np.exp(rng.normal(0, 1.5) - trend * times / span)))
    options = [
        {},
        {"h": rng.uniform(0, 1)},
        {"theta": (0.5, 0.1), "x0": 0.2},
        {"sigma": wf.Piecewise([span / 2], [0, 1]), "rho": wf.Piecewise([span / 3], [1, 0.3])},
        {"segregating": bool(0 < counts.sum() < n.sum())},
    ][seed % 5]
    curves = curves_of(counts, times, n, **options)
    strength = rng.normal(trend, 1, 8) / curves.scale
    series = np.zeros(8, int)
    values, slopes = curves(strength, series)
    exact, exact_slopes = curves.compute(strength, series)
    assert curves._filled  # so the two are not the same computation
    assert values == pytest.approx(exact, abs=2e-6, rel=0)
    # A polynomial's slope is at most its degree squared times its size (Markov's inequality).
    assert slopes / curves.scale == pytest.approx(exact_slopes / curves.scale, abs=12**2 * 2e-6)


def test_a_value_does_not_depend_on_what_was_asked_before():
    used = curves_of(COUNTS)
    used(np.array([150.0, -140.0]))
    assert np.array_equal(used(np.array([30.0, 5.0])), curves_of(COUNTS)(np.array([30.0, 5.0])))


def called_by(monkeypatch, phase, tune=400):
    """As if by NUTS in that phase; nutpie's is "unseen"."""
    monkeypatch.setattr(far_points, "nuts_phase", lambda: phase)
    monkeypatch.setattr(far_points, "nutpie_run", lambda: NutpieRun("a run", tune, 1000))


def wander(guarded, calls):
    for step in np.linspace(0, 0.1, calls):
        guarded(step / guarded.curves.scale)


@pytest.mark.parametrize("phase", ["tuning", "unseen"])
def test_a_far_point_leads_back_and_a_chain_that_stays_gets_the_likelihood(monkeypatch, phase):
    called_by(monkeypatch, phase)
    curves = curves_of([100, 100], times=[0, 1e-5], n=200)
    guarded = SamplersCurves(curves)
    values, slopes = guarded(np.array([1e9]))
    assert -1e50 < values[0] < -1e5 and slopes[0] < 0
    assert curves._filled == 1

    far = 7.5 / curves.scale
    exact, _ = curves.compute(far, np.arange(1))
    assert guarded(far)[0] < exact - 1
    for _ in range(200):
        values, _ = guarded(far)
    assert values == pytest.approx(exact, abs=2e-6)


@pytest.mark.parametrize(("phase", "tune"), [("drawing", 0), ("unseen", 3), ("unseen", 400), (None, 0)])
def test_a_chain_that_may_be_drawing_gets_the_likelihood_or_a_divergence(monkeypatch, phase, tune):
    """With errors in the calls the likelihood levels off, far above its tangents."""
    called_by(monkeypatch, phase, tune)
    curves = curves_of([20, 20], times=[0, 1e-3], n=40, x0=0.5, error_rate=0.1)
    guarded = SamplersCurves(curves)
    wander(guarded, max(tune, 1))
    if phase:
        assert guarded(1e4 / curves.scale)[0] < -1e50
    for far in (3, -6, 15):
        exact, _ = curves.compute(far / curves.scale, np.arange(1))
        values, _ = guarded(far / curves.scale)
        assert values == pytest.approx(exact, abs=2e-6) or (phase == "unseen" and values < -1e50)


def test_only_a_new_chain_of_nutpie_gets_stand_ins_again(monkeypatch):
    called_by(monkeypatch, "unseen", tune=50)
    guarded = SamplersCurves(curves_of([100, 100], times=[0, 1e-5], n=200))
    wander(guarded, 60)
    assert all(guarded(np.array([far]))[0] < -1e50 for far in (1e9, 2e9, 3e9, 3e9))
    wander(guarded, 1000)
    guarded(np.array([1e9]))
    assert -1e50 < guarded(np.array([1e9]))[0] < -1e5


@pytest.mark.parametrize("sampler", ["pymc", pytest.param("nutpie", marks=pytest.mark.slow)])
def test_a_warm_up_that_ends_at_an_absurd_point_is_refused(sampler, caplog):
    options = {"tune": 2, "chains": 1, "nuts_sampler": sampler, "random_seed": 1}
    with pm.Model():
        sigma = 1e8 * pm.Normal("z", initval=5)
        data = {"times": [0, 1e-5], "n": 100, "x0": 0.5, "observed": [50, 50]}
        wf.WrightFisherCounts("y", sigma=sigma, theta=(0, 0), **data)
        if sampler == "pymc":
            with pytest.raises(SamplingError, match="a tune of 200 or more"):
                pm.sample(5, **options)
        else:
            with pytest.raises(RuntimeError):  # it is stranded while it looks for a first step size
                pm.sample(5, **options)
            assert "a tune of 200 or more" in caplog.text


@pytest.mark.parametrize("sampler", ["pymc", pytest.param("nutpie", marks=pytest.mark.slow)])
def test_a_prior_that_contradicts_the_counts_gives_the_posterior(sampler):
    data = {"times": [0, 0.01], "n": 100, "x0": 0.5}
    with pm.Model():
        sigma = 2000 + 50 * pm.Normal("z")
        wf.WrightFisherCounts("y", sigma=sigma, theta=(0, 0), observed=[50, 50], **data)
        counts_table.forget_tables()
        found = pm.sample(400, tune=200, chains=2, cores=1, nuts_sampler=sampler, random_seed=1)
    grid = np.linspace(-16, 0, 33)
    fits = wf.Diffusion(2000 + 50 * grid, theta=(0, 0)).log_likelihood(counts=[50, 50], **data)
    assert_moments(found["posterior"]["z"], *grid_moments(grid, fits - grid**2 / 2))


def test_only_a_sampler_reads_the_table_and_it_follows_the_data():
    with pm.Model() as model:
        times = pm.Data("times", TIMES)
        sigma = 50 * pm.Normal("z", shape=2)
        wf.WrightFisherCounts("y", sigma=sigma, theta=(0, 0), x0=0.3, times=times, n=100, observed=COUNTS)
    logp, slope = model.logp(), model.dlogp()
    mode = Mode(linker="py", optimizer="fast_run").excluding("cxx_only")
    both = pm.compile(model.value_vars, [logp, slope], mode=mode)
    apart = [pm.compile(model.value_vars, output, mode=INTERPRETED) for output in (logp, slope)]
    point = np.array([1.0, -0.5])
    counts_table.forget_tables()
    for dates in (TIMES, TIMES * [1, 1, 1, 1.5]):
        times.set_value(dates)
        expected = [function(point) for function in apart]
        assert counts_table._shelf.cache_info().currsize == (dates is not TIMES)
        value, gradient = both(point)
        assert counts_table._shelf.cache_info().currsize
        assert value == pytest.approx(expected[0], abs=4e-6, rel=0)
        assert gradient == pytest.approx(expected[1], abs=1e-4)
