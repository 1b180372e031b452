"""Random designs, with counts from a discrete population and parameters that need not suit them."""

import numpy as np
from scipy import special

from tests.marginal.batches import in_generations


def _counts(rng, generations, n, copies, s):
    x = [special.expit(rng.normal(-s * generations[-1] / 4, 2))]
    for span in np.diff(generations):
        size = int(np.clip(copies / span, 2, 1e15))
        x.append(rng.binomial(size, special.expit(special.logit(x[-1]) + s * span / 2)) / size)
    return rng.binomial(n, x)


def _start(rng, case, copies, span):
    born = -rng.uniform(0, span) / copies
    starts = [
        {},
        {"start": ["fixed", 1 / copies], "t0": born},
        {"start": ["beta", *10 ** rng.uniform(-2, 1, 2)]},
        {"start": ["fixed", rng.uniform()]},
        {"start": "stationary"} if all(case["theta"]) else {},
        {"start": "birth", "t0": born} if case["theta"][0] else {},
    ]
    return starts[rng.integers(len(starts))]


def plausible_case(rng, most_rows=40, most_generations=500):
    """A case in the form of likelihoods.json, with its strength of selection under "sigma"."""
    Ne = 10 ** rng.uniform(*[(1, 12), (2, 6)][rng.integers(2)])
    span = min(np.exp(rng.uniform(np.log(5), np.log(most_generations))), 20 * Ne)
    rows = int(np.exp(rng.uniform(np.log(2), np.log(most_rows + 1))))
    generations = np.append(0, np.sort(rng.uniform(0, span, rows - 1)))
    n = np.ceil(10 ** rng.uniform(0, rng.choice([2, 3, 6])) * rng.uniform(0.5, 1, rows)).astype(int)
    truth = rng.normal(0, min(0.2, 8 / span))
    s = rng.choice([truth, rng.normal(0, 0.2), 0], p=[0.4, 0.5, 0.1])
    case = in_generations(generations, n, _counts(rng, generations, n, 2 * Ne, truth), Ne, s)
    if rng.random() < 0.4:
        h = rng.choice([0, 1, rng.uniform(-0.5, 1.5)])
        case["eta"] = [2 * h, 2 - 4 * h]
    if rng.random() < 0.4:
        case["theta"] = 4 * Ne * 10 ** rng.uniform(-9, -2, 2) * (rng.random(2) < 0.8)
    if rng.random() < 0.25:
        changes = np.sort(rng.uniform(0, span, 2)) / (2 * Ne)
        case |= {
            "changes": changes,
            "sizes": 10 ** rng.uniform(-1, 1, 3),
            "strengths": rng.choice([1, 0, -0.5], 3),
        }
    if rng.random() < 0.15:
        case["error_rate"] = 10 ** rng.uniform(-4, -1.5)
    if rng.random() < 0.15:
        case["pool_size"] = int(10 ** rng.uniform(1, 4))
    return case | _start(rng, case, 2 * Ne, span)
