"""Reference and random cases, as arguments of the NumPy likelihood."""

import json
from dataclasses import fields
from pathlib import Path

import numpy as np

from pymc_wf.marginal.batch import make_batch
from pymc_wf.marginal.likelihood import log_likelihood
from pymc_wf.model.description import Description
from pymc_wf.model.observation import Observation
from pymc_wf.model.process import Process
from pymc_wf.model.start import BetaStart, Start

REFERENCE = Path(__file__).parents[1] / "reference"
LIKELIHOODS = json.loads((REFERENCE / "likelihoods.json").read_text())
# Cases from `random_case`, solved by Moran chains of 128 to 768 copies extrapolated to the diffusion.
RANDOM_LIKELIHOODS = json.loads((REFERENCE / "random_likelihoods.json").read_text())


def process(sigma, theta, eta=(1.0,), changes=(), sizes=(1.0,), strengths=1.0):
    selection = np.outer(sigma * np.broadcast_to(strengths, len(sizes)), eta)
    return Process(
        *(
            np.array(v, float)
            for v in (changes, [sizes], [np.broadcast_to(theta, (len(sizes), 2))], [selection])
        )
    )


def described(case, sigma):
    """A case in the form of likelihoods.json."""
    start = case["start"]
    if isinstance(start, str):
        x0 = {"birth": None, "single": 1e-30, "stationary": start}[start]
    else:
        x0 = BetaStart(*start[1:]) if start[0] == "beta" else start[1]
    settings = {key: case[key] for key in ("eta", "changes", "sizes", "strengths") if key in case}
    kind = "stationary" if x0 == "stationary" else "drawn" if isinstance(x0, BetaStart) else "given"
    start = Start(kind, None if kind == "stationary" else x0, case.get("t0"))
    seen = Observation(
        **{field.name: case[field.name] for field in fields(Observation) if field.name in case}
    )
    times = np.array(case["times"], float)
    return Description((1,), times, process(sigma, case["theta"], **settings), start, seen, case["counts"])


def batch(case, sigma):
    return make_batch(described(case, sigma))


def value(case, sigma, **more):
    return log_likelihood(described(case, sigma), **more)[0]


def in_generations(generations, n, counts, Ne, s):
    """A diploid case with a uniform start and no mutation; the strength of selection is under "sigma"."""
    times = np.asarray(generations) / (2 * Ne)
    return {
        "times": times,
        "n": n,
        "counts": counts,
        "theta": [0, 0],
        "start": ["beta", 1, 1],
        "sigma": 2 * Ne * s,
    }


def random_case(rng):
    """A model and counts that need not suit it; the strength of selection is under "sigma"."""
    rows, epochs, span = rng.integers(1, 9), rng.integers(1, 4), 10 ** rng.uniform(-2.5, 0.3)
    n = rng.integers(0, 10 ** rng.uniform(0.5, 2.5), rows)
    log_odds = rng.normal(0, 2) + np.cumsum(rng.normal(0, 1, rows))
    start = ["birth", "stationary", ["beta", *10 ** rng.uniform(-2, 1, 2)], ["fixed", rng.uniform()]]
    start = start[rng.integers(4)]
    born = start == "birth" or (start[0] == "fixed" and rng.uniform() < 0.5)
    h = rng.uniform(-1, 2)
    return {
        "times": np.sort(rng.uniform(0, span, rows)),
        "n": n,
        "counts": rng.binomial(n, 1 / (1 + np.exp(-log_odds))),
        "theta": 10 ** rng.uniform(-4, 1, 2),
        "start": start,
        "t0": -span * rng.uniform(0.1, 1) if born else None,
        "eta": [2 * h, 2 - 4 * h] if rng.uniform() < 0.5 else [1.0],
        "changes": np.sort(rng.uniform(-0.2 * span, span, epochs - 1)),
        "sizes": 10 ** rng.uniform(-0.5, 0.5, epochs),
        "strengths": rng.uniform(-1, 1, epochs),
        "sigma": 10 ** rng.uniform(-1, 1.3) / span,
    }
