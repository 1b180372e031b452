"""The models that the sampler is timed and tested on, by name."""

import json

import numpy as np
import pymc as pm

import pymc_wf as wf
from tests.cases import POSTERIORS, REFERENCE, arguments, path_model, priors

LARGE = json.loads((REFERENCE / "large.json").read_text())["posteriors"]
DEEP_COUNTS = [180, 95, 610, 1450, 1210, 3020, 4890, 4410]


def large(case):
    chromosomes, data = 2 * case["Ne"], {"n": case["n"], "counts": case["counts"], "x0": pm.Beta.dist(1, 1)}
    times = np.array(case["generations"]) / chromosomes
    return {"sigma": chromosomes * pm.Normal("s", 0, 0.2), "theta": (0, 0), "times": times, **data}


def lost_between():
    return large(LARGE["fixed_between"] | {"counts": [12, 0, 0]})


def deep_samples():
    """Samples of 10,000 chromosomes, which say far more than the diffusion at an Nₑ of 300."""
    return large({"Ne": 300, "generations": range(0, 80, 10), "n": 10_000, "counts": DEEP_COUNTS})


def lactase_three_epochs():
    sigma = wf.Piecewise([-0.01, -0.005], pm.Normal("sigma", 0, 1000, shape=3))
    return arguments(POSTERIORS["lactase"], sigma) | {"counts": POSTERIORS["lactase"]["counts"]}


def hundred_loci(loci=100):
    """s is regressed on a covariate, with a random effect; Nₑ is 1,000."""
    rng, times = np.random.default_rng(0), np.arange(0, 61, 15) / 2000
    covariate = rng.normal(size=loci)
    truth = wf.Diffusion(2000 * (0.01 + 0.02 * covariate + rng.normal(0, 0.01, loci)), theta=(0, 0))
    counts = rng.binomial(100, truth.sample_path(rng.uniform(0.1, 0.9, loci), times, rng=rng))
    s = pm.Normal("intercept", 0, 0.05) + pm.Normal("slope", 0, 0.05) * covariate
    s += pm.HalfNormal("spread", 0.05) * pm.Normal("effect", shape=loci)
    return {
        "sigma": 2000 * s,
        "theta": (0, 0),
        "x0": pm.Beta.dist(1, 1),
        "times": times,
        "n": 100,
        "counts": counts,
    }


def gaussian_process():
    """s follows a Gaussian process over 50 epochs of 4 generations, in four replicates; Nₑ is 1,000."""
    rng = np.random.default_rng(0)
    edges = np.arange(0, 201, 4) / 2000
    middles = np.linspace(0.01, 0.99, 50)
    truth = wf.Diffusion(wf.Piecewise(edges[1:-1], 2000 * 0.06 * np.sin(9 * middles)), theta=(0, 0))
    times = np.arange(0, 201, 10) / 2000
    counts = rng.binomial(100, truth.sample_path(np.full(4, 0.3), times, rng=rng))
    kernel = pm.HalfNormal("height", 0.1) ** 2 * pm.gp.cov.Matern52(1, ls=0.2)
    s = pm.gp.Latent(cov_func=kernel).prior("s", middles[:, None], jitter=1e-9)
    sigma = wf.Piecewise(edges[1:-1], 2000 * s)
    return {
        "sigma": sigma,
        "theta": (0, 0),
        "x0": pm.Beta.dist(1, 1),
        "times": times,
        "n": 100,
        "counts": counts,
    }


def regions():
    """SLC45A2 in real people, dealt at random into two regions with their own s and three ancestries each."""
    people = wf.load_example("europe").query("locus == 'SLC45A2'")[:3000]
    region = np.random.default_rng(0).integers(2, size=len(people))
    shares = people.filter(like="ancestry_").to_numpy()
    shares = shares / shares.sum(axis=1, keepdims=True)
    times, date = np.unique(-people["time"].to_numpy() / 28 / 40_000, return_inverse=True)
    with pm.Model() as model:
        sigma = 40_000 * pm.Normal("s", 0, 0.05, shape=2)[:, None] * np.ones(3)
        x = wf.WrightFisherPath("x", sigma=sigma, theta=(0, 0), x0=pm.Beta.dist(1, 1), times=times)
        chance = (x[region, :, date] * shares).sum(axis=1).clip(0, 1)
        pm.Binomial("calls", people["n"].to_numpy(), chance, observed=people["count"].to_numpy())
    return model


def deep_mixture():
    """Samples of 10,000 chromosomes, each an even mixture of two populations that share σ."""
    times = np.arange(0, 80, 10) / 600
    with pm.Model() as model:
        sigma = pm.Normal("sigma", 0, 100) * np.ones(2)
        x = wf.WrightFisherPath("x", sigma=sigma, theta=(0, 0), x0=pm.Beta.dist(1, 1), times=times)
        pm.Binomial("calls", 10_000, x.mean(axis=0), observed=DEEP_COUNTS)
    return model


def deep_impure():
    """Samples of 10,000 chromosomes, each with 2% from a second population. They fix the first one's path."""
    times = np.arange(0, 80, 10) / 600
    with pm.Model() as model:
        sigma = pm.Normal("sigma", 0, 100) * np.array([1, 0])
        x = wf.WrightFisherPath("x", sigma=sigma, theta=(0, 0), x0=pm.Beta.dist(1, 1), times=times)
        pm.Binomial("calls", 10_000, 0.98 * x[0] + 0.02 * x[1], observed=DEEP_COUNTS)
    return model


def thesis():
    return arguments(POSTERIORS["thesis"], *priors(POSTERIORS["thesis"])) | {
        "counts": POSTERIORS["thesis"]["counts"]
    }


def thesis_rho():
    return thesis() | {"rho": pm.LogNormal("rho", 0, 0.7)}


def thesis_theta():
    return thesis() | {"theta": pm.LogNormal("theta", -2, 1, shape=2)}


def thesis_onset():
    given = thesis()
    return given | {"sigma": wf.Piecewise([pm.Uniform("onset", 0.4, 1)], [0, given["sigma"]])}


BUILDERS = {
    f.__name__: f
    for f in (
        lost_between,
        deep_samples,
        lactase_three_epochs,
        hundred_loci,
        gaussian_process,
        thesis_rho,
        thesis_theta,
        thesis_onset,
    )
}
WHOLE_MODELS = {f.__name__: f for f in (regions, deep_mixture, deep_impure)}


def named_model(name):
    if name in WHOLE_MODELS:
        return WHOLE_MODELS[name]()
    if name in POSTERIORS:
        return path_model(POSTERIORS[name])
    with pm.Model() as model:
        wf.WrightFisherPath("x", **(large(LARGE[name]) if name in LARGE else BUILDERS[name]()))
    return model
