"""Dominance, epochs, replicates and observation models, against quadrature."""

import json

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

import pymc_wf as wf
from tests.cases import POSTERIORS, REFERENCE, assert_moments, grid_moments, path_model
from tests.steps.sampling import TAIL_CHAINS, sample, stock_steps

EXTENDED = json.loads((REFERENCE / "extended.json").read_text())
TIMES = np.array([0, 0.05, 0.1, 0.2, 0.3])
slow = pytest.mark.slow


def inferred_h():
    return {"sigma": pm.Normal("sigma", 0, 15), "h": pm.Normal("h", 0.5, 0.5), "x0": pm.Beta.dist(1, 1)}


def two_epochs():
    values = [pm.Normal("early", 0, 25), pm.Normal("late", 0, 25)]
    return {"sigma": wf.Piecewise([0.12], values), "x0": pm.Beta.dist(1, 1)}


def replicates():
    return {"sigma": pm.Normal("sigma", 0, 25), "x0": pm.Beta.dist(1, 1)}


def shared_start():
    return {"sigma": pm.Normal("sigma", 0, 25), "x0": pm.Uniform("x0")}


def bottleneck():
    return {
        "sigma": pm.Normal("sigma", 0, 25),
        "t0": 0.05 - pm.Exponential("age", 5),
        "h": 0.8,
        "rho": wf.Piecewise([0.07, 0.09], [1, 0.1, 2]),
    }


@pytest.mark.parametrize("stock", [False, pytest.param(True, marks=slow)])
@pytest.mark.parametrize(
    "parameters", [inferred_h, two_epochs, replicates, pytest.param(shared_start, marks=slow), bottleneck]
)
def test_posterior(parameters, stock):
    case = EXTENDED[parameters.__name__]
    with pm.Model() as model:
        wf.WrightFisherPath("x", theta=(0.2, 0.1), times=TIMES, n=40, counts=case["counts"], **parameters())
        chains = TAIL_CHAINS if parameters is bottleneck else 2
        idata = sample(20_000, chains=chains, step=stock_steps(model)) if stock else sample(1200)
    for name, truth in case["posterior"].items():
        assert_moments(idata.posterior[name], **truth)


@slow
def test_several_paths_share_a_parameter():
    case = EXTENDED["replicates"]
    with pm.Model():
        sigma = pm.Normal("sigma", 0, 25)
        for name, counts in (("a", case["counts"][:2]), ("b", case["counts"][2])):
            wf.WrightFisherPath(
                name, sigma=sigma, x0=pm.Beta.dist(1, 1), theta=(0.2, 0.1), times=TIMES, n=40, counts=counts
            )
        assert_moments(sample(1000).posterior["sigma"], **case["posterior"]["sigma"])


@slow
def test_loci_with_their_own_selection_error_rate_and_pool():
    """Rows are shuffled and tied, n may be 0, and loci end fixed, lost, or with no carrier at all."""
    times, n = np.array([0.2, 0.0, 0.1, 0.1, 0.05]), np.array([20, 20, 8, 12, 0])
    counts = np.array(
        [[20, 6, 5, 9, 0], [19, 6, 5, 9, 0], [0, 14, 3, 3, 0], [0, 0, 0, 0, 0], [9, 1, 0, 4, 0]]
    )
    known = {"x0": 0.3, "error_rate": np.array([[0], [0], [0], [0.01], [0.05]]), "pool_size": 30}
    with pm.Model():
        sigma = pm.Normal("sigma", 0, 20, shape=5)
        wf.WrightFisherPath("x", sigma=sigma, theta=(0, 0), times=times, n=n, counts=counts, **known)
        draws = sample(1000).posterior["sigma"].values
    grid = np.linspace(-90, 100, 77)
    fits = np.array([wf.Diffusion(s, theta=(0, 0)).log_likelihood(times, n, counts, **known) for s in grid])
    truths = [grid_moments(grid, fit + stats.norm(0, 20).logpdf(grid)) for fit in fits.T]
    for locus, truth in enumerate(truths):
        assert_moments(draws[..., locus], *truth)
    assert 0 < draws[..., 0].mean() - draws[..., 1].mean() < truths[0][1]  # 20 of 20 is near 19 of 20


def test_relabelling_the_alleles_negates_sigma():
    counts = np.array([5, 11, 20, 27, 40])
    with pm.Model():
        wf.WrightFisherPath(
            "x",
            sigma=pm.Normal("sigma", 0, 20, shape=2),
            theta=[(1e-8, 2.0), (2.0, 1e-8)],
            h=np.array([0.2, 0.8]),
            x0=pm.Beta.dist(2, 2),
            times=TIMES,
            n=40,
            counts=[counts, 40 - counts],
        )
        draws = sample(1000).posterior["sigma"].values
    standard = (draws * [1, -1] - draws[..., 0].mean()) / draws[..., 0].std()
    for power in (1, 2):
        difference = standard[..., 0] ** power - standard[..., 1] ** power
        assert_moments(difference, 0, difference.std())


def test_other_terms_on_the_path_are_honoured():
    """Beta-binomial counts, genotype likelihoods and a potential on two dates, by importance sampling."""
    likelihoods = np.array([[0.7, 0.2, 0.1], [0.05, 0.9, 0.05], [0.0, 0.3, 0.7]])

    def genotypes(x, library):
        return library.log(
            (library.stack([(1 - x) ** 2, 2 * x * (1 - x), x**2], axis=-1) * likelihoods).sum(-1)
        )

    times, counts = [0.0, 0.1, 0.3], [2, 4, 8]
    with pm.Model():
        x = wf.WrightFisherPath(
            "x", sigma=pm.Normal("sigma", 0, 6), theta=(1, 1), x0="stationary", times=times
        )
        kappa = pm.LogNormal("kappa", 3, 0.5)
        pm.BetaBinomial("reads", n=10, alpha=kappa * x, beta=kappa * (1 - x), observed=counts)
        pm.Potential("genotypes", genotypes(x, pt).sum())
        pm.Potential("rise", pt.switch(x[2] > x[0] + 0.1, -3 * (x[2] - x[0]), -np.inf))
        posterior = sample(2500).posterior

    rng, size = np.random.default_rng(0), 100_000
    sigma, kappa = rng.normal(0, 6, size), rng.lognormal(3, 0.5, (size, 1))
    diffusion = wf.Diffusion(sigma, theta=(1, 1))
    x = diffusion.sample_path(diffusion.sample_stationary(rng=rng), times, rng=rng)
    log_weights = (stats.betabinom.logpmf(counts, 10, kappa * x, kappa * (1 - x)) + genotypes(x, np)).sum(-1)
    log_weights += np.where(x[:, 2] > x[:, 0] + 0.1, -3 * (x[:, 2] - x[:, 0]), -np.inf)
    weights = np.exp(log_weights)
    reference_error = np.sqrt((weights**2).sum()) / weights.sum()
    for draws, prior in (
        (posterior["sigma"], sigma),
        (posterior["kappa"], kappa[:, 0]),
        (posterior["x"][..., 1], x[:, 1]),
    ):
        assert_moments(draws, *grid_moments(prior, log_weights), slack=4 * np.sqrt(2) * reference_error)


@pytest.mark.parametrize("stock", [False, pytest.param(True, marks=slow)])
def test_trajectory_has_the_law_of_rows_with_no_sample(stock):
    """Before the birth, between samples and after the last; against the same dates as rows with n = 0."""
    case, grid = POSTERIORS["thesis"], [1.2, 0.1, 0.45, 0.6, 0.65, -30.0]
    with path_model(case, grid=grid) as model:
        posterior = (sample(15_000, step=stock_steps(model)) if stock else sample(2000)).posterior
    rows = {
        "times": [*case["times"], *grid],
        "n": [*case["n"], *[0] * 6],
        "counts": [*case["counts"], *[0] * 6],
    }
    with path_model(case | rows):
        other = sample(posterior.sizes["draw"], random_seed=2).posterior
    recorded = posterior["x_trajectory"].values
    assert (recorded[..., 5] == 0).all()
    assert (recorded[..., 1][posterior["age"].values < 0.4] == 0).all()
    np.testing.assert_allclose(recorded[..., 3], posterior["x"][..., 1])
    for column in (0, 1, 2, 4):
        for weight, other_weight in ((1, 1), (posterior["sigma"].values, other["sigma"].values)):
            difference = recorded[..., column] * weight - other["x"].values[..., 6 + column] * other_weight
            assert_moments(difference, 0, difference.std())


@slow
def test_random_walk_over_twenty_epochs():
    times = np.linspace(0, 0.2, 11)
    counts = [10, 16, 27, 41, 58, 66, 70, 69, 60, 52, 41]
    with pm.Model():
        sigma = pm.GaussianRandomWalk("sigma", sigma=8, init_dist=pm.Normal.dist(0, 50), steps=19)
        sigma = wf.Piecewise(np.linspace(0, 0.2, 21)[1:-1], sigma)
        shared = {"sigma": sigma, "theta": (0.1, 0.1), "x0": pm.Beta.dist(1, 1), "times": times, "n": 100}
        wf.WrightFisherPath("x", counts=counts, **shared)
        draws = sample(1000, tune=1000).posterior["sigma"].values
    with pm.Model():
        sigma = pm.GaussianRandomWalk("sigma", sigma=8, init_dist=pm.Normal.dist(0, 50), steps=19)
        shared |= {"sigma": wf.Piecewise(shared["sigma"].changes, sigma), "x0": pm.Beta.dist(1, 1)}
        wf.WrightFisherCounts("y", observed=counts, **shared)
        other = sample(1000).posterior["sigma"].values
    for epoch in (0, 7, 19):
        difference = draws[..., epoch] - other[..., epoch]
        assert_moments(difference, 0, np.sqrt(2) * other[..., epoch].std())


@slow
def test_birth_with_an_atom_on_a_sampling_time():
    """Another step moves t0 onto a date, where the path is x0, and off it."""
    choices, known = np.array([-0.05, 0.0, 0.02]), {"times": TIMES, "n": 10, "counts": [0, 1, 3, 6, 7]}
    with pm.Model():
        t0 = pt.as_tensor(choices)[pm.Categorical("choice", np.ones(3) / 3)]
        wf.WrightFisherPath("x", sigma=10, theta=(0.5, 0.5), t0=t0, x0=0.05, **known)
        draws = sample(20_000).posterior["choice"].values
    diffusion = wf.Diffusion(10, theta=(0.5, 0.5))
    fits = [diffusion.log_likelihood(TIMES, 10, known["counts"], t0=t0, x0=0.05) for t0 in choices]
    assert_moments(draws, *grid_moments(np.arange(3), np.array(fits)))


@pytest.mark.slow
def test_a_centred_hierarchy_does_not_collapse():
    """Its density is unbounded at PyMC's starting point, where every locus has the mean."""
    data = {"times": TIMES[:3], "n": 100, "x0": 0.3}
    data["counts"] = np.array(
        [[30, 52, 71], [30, 31, 24], [30, 45, 49], [30, 14, 5], [30, 60, 88], [30, 38, 47]]
    )
    with pm.Model():
        spread = pm.HalfNormal("spread", 0.1)
        s = pm.Normal("s", pm.Normal("mean", 0, 0.05), spread, shape=6)
        wf.WrightFisherPath("x", sigma=600 * s, theta=(0, 0), **data)
        posterior = sample(800, tune=300).posterior
    grid = np.linspace(-0.25, 0.3, 221)
    fits = np.exp(wf.Diffusion(600 * grid[:, None], theta=(0, 0)).log_likelihood(**data))
    mean, spread = np.meshgrid(np.linspace(-0.15, 0.2, 71), np.arange(0.0025, 0.4, 0.005))
    log_density = np.log(stats.norm.pdf(grid, mean[..., None], spread[..., None]) @ fits).sum(axis=-1)
    log_density += stats.norm.logpdf(mean, 0, 0.05) + stats.norm.logpdf(spread, 0, 0.1)
    for name, values in (("mean", mean), ("spread", spread)):
        assert_moments(posterior[name], *grid_moments(values, log_density))
