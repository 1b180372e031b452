"""Extreme but valid models give the right answer, checked against the marginal likelihood."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import pymc_wf as wf
from tests.cases import POSTERIORS, assert_moments, grid_moments
from tests.steps.sampling import sample

ASIP = POSTERIORS["asip"]
slow = pytest.mark.slow


def check_sigma(prior, density, grid, theta, draws=1000, **data):
    with pm.Model():
        start = {"x0": pm.Beta.dist(1, 1)} if data.get("x0") == wf.BetaStart(1, 1) else {}
        wf.WrightFisherPath("x", sigma=prior(), theta=theta, **data | start)
        posterior = sample(draws, tune=1000).posterior
    assert np.isfinite(posterior["x"]).all()
    fits = wf.Diffusion(grid, theta=theta).log_likelihood(**data)
    assert_moments(posterior["sigma"], *grid_moments(grid, fits + density(grid)))
    return posterior["sigma"].values


def normal(sd):
    return lambda: pm.Normal("sigma", 0, sd), stats.norm(0, sd).logpdf, np.linspace(-5, 5, 121) * sd


@pytest.mark.parametrize(
    ("prior", "density"),
    [
        pytest.param(lambda: pm.Cauchy("sigma", 0, 5), stats.cauchy(0, 5).logpdf, marks=slow, id="Cauchy"),
        pytest.param(lambda: pm.Flat("sigma"), np.zeros_like, id="flat"),
    ],
)
def test_wide_priors_on_sigma(prior, density):
    data = {name: ASIP[name] for name in ("times", "n", "counts")}
    check_sigma(prior, density, np.linspace(-40, 80, 121), (0.1, 0.1), t0=-0.5, **data)


def test_an_allele_lost_between_samples_mixes_under_a_wide_prior():
    data = {"times": [0, 0.004, 0.008], "n": 16, "counts": [5, 0, 0]}
    assert az.ess(check_sigma(*normal(500), (0, 0), draws=400, x0=wf.BetaStart(1, 1), **data)) > 200


def test_chains_cross_between_lost_and_still_there():
    """Errors alone could make these few carriers, and with no mutation a lost allele stays lost."""
    times, counts = np.linspace(0, 0.004, 20), np.resize([3, 1, 2, 0, 2, 3, 1], 20)
    with pm.Model():
        data = {"times": times, "n": 300, "counts": counts, "error_rate": 0.004}
        wf.WrightFisherPath(
            "x", sigma=pm.Normal("sigma", 0, 500), theta=(0, 0), x0=pm.Beta.dist(1, 1), **data
        )
        missed = (1 - sample(1000, tune=1000).posterior["x"].values[..., -1]) ** 3000
    # That is the chance that 3,000 more calls, free of error, would all miss the allele.
    grid, n = np.linspace(-2000, 2000, 21)[:, None], np.column_stack([np.full((2, 20), 300), [3000, 0]])
    fits = wf.Diffusion(grid, theta=(0, 0)).log_likelihood(
        [*times, times[-1]], n, [*counts, 0], x0=wf.BetaStart(1, 1), error_rate=[*[0.004] * 20, 0]
    )
    both, observed = (np.exp(fits) * stats.norm(0, 500).pdf(grid)).sum(axis=0)
    assert 0.1 < both / observed < 0.9
    assert az.ess(missed) > 400
    assert abs(missed.mean() - both / observed) < 4 * missed.std() / np.sqrt(az.ess(missed, method="mean"))


@slow
@pytest.mark.parametrize(("earliest", "latest"), [(-1.0, 0.4), (-3000.0, -0.28)])
def test_priors_on_t0_past_the_first_carrier_or_very_far_back(earliest, latest):
    data = {name: ASIP[name] for name in ("times", "n", "counts")}
    with pm.Model():
        wf.WrightFisherPath(
            "x", sigma=8, theta=(0, 0), x0=1e-4, t0=pm.Uniform("t0", earliest, latest), **data
        )
        draws = sample(tune=1000).posterior["t0"]
    grid = np.linspace(max(earliest, -5), min(latest, ASIP["times"][1]), 2001)
    grid = (grid[1:] + grid[:-1]) / 2
    fits = wf.Diffusion(8, theta=(0, 0)).log_likelihood(t0=grid, x0=1e-4, **data)
    assert_moments(draws, *grid_moments(grid, fits))


def test_samples_of_a_million():
    """The frequencies are all but known, so σ's likelihood is a product of transition densities."""
    times, x = np.array([0, 0.02, 0.05, 0.1]), np.array([0.2, 0.3, 0.35, 0.6])
    with pm.Model():
        sigma, x0 = pm.Normal("sigma", 0, 30), pm.Beta.dist(1, 1)
        wf.WrightFisherPath(
            "x", sigma=sigma, theta=(1, 1), x0=x0, times=times, n=10**6, counts=np.round(x * 1e6)
        )
        posterior = sample(1000).posterior
    for row in range(4):
        assert_moments(posterior["x"][..., row], x[row], np.sqrt(x[row] * (1 - x[row]) / 1e6))
    grid = np.linspace(-60, 100, 41)
    fits = [
        wf.Diffusion(s, theta=(1, 1)).transition_logpdf(np.diff(times), x[:-1], x[1:]).sum() for s in grid
    ]
    assert_moments(posterior["sigma"], *grid_moments(grid, fits + stats.norm(0, 30).logpdf(grid)))


@slow
def test_none_to_all_in_a_millionth():
    data = {"times": [0, 0.05, 0.050001, 0.1], "n": 20, "counts": [3, 0, 20, 15]}
    check_sigma(*normal(20), (0.1, 0.1), x0=wf.BetaStart(1, 1), **data)


@slow
@pytest.mark.parametrize("theta", [(1e-8, 1e-8), (20, 20), (20, 1e-8)])
@pytest.mark.parametrize("count", [0, 7, 10])
def test_a_single_sample(theta, count):
    check_sigma(*normal(10), theta, draws=3000, times=[0.3], n=10, counts=[count], t0=0, x0=0.2)


@slow
@pytest.mark.parametrize("count", [0, 3])
def test_a_single_sample_of_the_stationary_law(count):
    check_sigma(*normal(3), (0.01, 0.5), draws=6000, times=[0.0], n=10, counts=[count], x0="stationary")


@slow
def test_ten_thousand_dates():
    rng, times = np.random.default_rng(1), np.linspace(0, 0.1, 10_000)
    counts = rng.binomial(1, wf.Diffusion(40, theta=(1, 1)).sample_path(0.3, times, rng=rng))
    check_sigma(*normal(30), (1, 1), draws=400, times=times, n=1, counts=counts, x0=0.3)


@slow
def test_selection_in_the_thousands():
    times, counts = np.linspace(0, 0.004, 5), [6, 14, 47, 80, 96]
    prior, density, _ = normal(2000)
    check_sigma(
        prior,
        density,
        np.linspace(1500, 4500, 31),
        (0, 0),
        times=times,
        n=100,
        counts=counts,
        x0=wf.BetaStart(1, 1),
    )


@slow
def test_a_thousand_loci_with_a_hierarchical_prior():
    rng, times = np.random.default_rng(2), np.linspace(0, 0.2, 4)
    x = wf.Diffusion(rng.normal(5, 10, 1000), theta=(0, 0)).sample_path(0.4, times, rng=rng)
    data = {"times": times, "n": 40, "counts": rng.binomial(40, x), "x0": 0.4}
    with pm.Model():
        sigma = pm.Normal("sigma", pm.Normal("mean", 0, 10), 10, shape=1000)
        wf.WrightFisherPath("x", sigma=sigma, theta=(0, 0), **data)
        draws = sample(400, tune=200, chains=1).posterior["mean"]
    sigmas, means = np.linspace(-50, 60, 45), np.linspace(2, 8, 61)
    fits = np.exp([wf.Diffusion(s, theta=(0, 0)).log_likelihood(**data) for s in sigmas])
    log_density = np.log(stats.norm.pdf(sigmas, means[:, None], 10) @ fits).sum(axis=1)
    assert_moments(draws, *grid_moments(means, log_density + stats.norm(0, 10).logpdf(means)))
