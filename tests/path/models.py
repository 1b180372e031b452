"""The models that the sampler is timed and tested on, by name."""

import json

import numpy as np
import pymc as pm

import pymc_wf as wf
from tests.cases import POSTERIORS, REFERENCE, arguments, path_model, priors

LARGE = json.loads((REFERENCE / "large.json").read_text())["posteriors"]


def large(case):
    chromosomes, data = 2 * case["Ne"], {"n": case["n"], "counts": case["counts"], "x0": pm.Beta.dist(1, 1)}
    times = np.array(case["generations"]) / chromosomes
    return {"sigma": chromosomes * pm.Normal("s", 0, 0.2), "theta": (0, 0), "times": times, **data}


def lost_between():
    return large(LARGE["fixed_between"] | {"counts": [12, 0, 0]})


def lactase_three_epochs():
    sigma = wf.Piecewise([-0.01, -0.005], pm.Normal("sigma", 0, 1000, shape=3))
    return arguments(POSTERIORS["lactase"], sigma) | {"counts": POSTERIORS["lactase"]["counts"]}


def hundred_loci():
    """s is regressed on a covariate, with a random effect; Nₑ is 1,000."""
    rng, times = np.random.default_rng(0), np.arange(0, 61, 15) / 2000
    covariate = rng.normal(size=100)
    truth = wf.Diffusion(2000 * (0.01 + 0.02 * covariate + rng.normal(0, 0.01, 100)), theta=(0, 0))
    counts = rng.binomial(100, truth.sample_path(rng.uniform(0.1, 0.9, 100), times, rng=rng))
    s = pm.Normal("intercept", 0, 0.05) + pm.Normal("slope", 0, 0.05) * covariate
    s += pm.HalfNormal("spread", 0.05) * pm.Normal("effect", shape=100)
    return {
        "sigma": 2000 * s,
        "theta": (0, 0),
        "x0": pm.Beta.dist(1, 1),
        "times": times,
        "n": 100,
        "counts": counts,
    }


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
    for f in (lost_between, lactase_three_epochs, hundred_loci, thesis_rho, thesis_theta, thesis_onset)
}


def named_model(name):
    if name in POSTERIORS:
        return path_model(POSTERIORS[name])
    with pm.Model() as model:
        wf.WrightFisherPath("x", **(large(LARGE[name]) if name in LARGE else BUILDERS[name]()))
    return model
