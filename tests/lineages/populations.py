"""Discrete populations of K lineages, and their exact likelihood. Nothing here comes from the library."""

from itertools import product

import numpy as np
import pandas as pd
from scipy import stats


def evolve(rng, start, s, size, times):
    """Frequencies (T, K) at whole generations. `s` is (K,), or (generations, K) if it changes."""
    x = np.array(start, float)
    path = [x]
    for fitness in np.exp(np.broadcast_to(s, (times[-1], len(x)))):
        x = rng.multinomial(size, x * fitness / (x @ fitness)) / size
        path.append(x)
    return np.array(path)[times]


def sample(rng, path, n, bottleneck=None):
    """Counts (T, K). With `bottleneck`, the reads come from only so many molecules."""
    if bottleneck:
        path = rng.multinomial(bottleneck, path) / bottleneck
    return rng.multinomial(n, path)


def long_table(times, counts, **columns):
    lineages = [f"L{k}" for k in range(counts.shape[1])]
    rows = {
        "time": np.repeat(times, len(lineages)),
        "lineage": lineages * len(times),
        "count": counts.ravel(),
    }
    return pd.DataFrame(rows | columns)


def exact_log_likelihood(times, counts, s, size):
    """Of three lineages, by the chain on every composition of `size`, from a uniform start."""
    states = np.array([(a, b, size - a - b) for a, b in product(range(size + 1), repeat=2) if a + b <= size])
    weights = states * np.exp(s)
    logs = np.log(weights / weights.sum(axis=1, keepdims=True) + 1e-300)
    step = np.exp(logs @ states.T + stats.multinomial.logpmf(states, size, [1 / 3] * 3) + size * np.log(3))
    # The first sample is of the uniform frequencies themselves, and the next generation is drawn from them.
    n = counts[0].sum()
    total = -np.log((n + 1) * (n + 2) / 2)
    first = stats.dirichlet(counts[0] + 1).rvs(4000, random_state=0) * np.exp(s)
    first = np.log(first / first.sum(axis=1, keepdims=True))
    law = np.exp(first @ states.T + stats.multinomial.logpmf(states, size, [1 / 3] * 3) + size * np.log(3))
    law = law.mean(axis=0)
    for generation in range(times[0] + 1, times[-1] + 1):
        if generation in times:
            seen = counts[list(times).index(generation)]
            law = law * np.exp(np.log(states / size + 1e-300) @ seen)
            total += np.log(law.sum()) + stats.multinomial.logpmf(seen, seen.sum(), [1 / 3] * 3)
            total += seen.sum() * np.log(3)
            law /= law.sum()
        law = law @ step
    return total
