"""K lineages carried forwards in a discrete Wright-Fisher population, and sampled."""

import numpy as np

from pymc_wf.model.process import Floats, Ints

MAX_SIZE = 1e15  # chromosomes, at which drift is nothing and a multinomial count is still exact


def advance(
    frequencies: Floats, s: Floats, span: float, size: Floats, most_steps: int, rng: np.random.Generator
) -> Floats:
    """The frequencies (..., K) after `span` generations among `size` (...) chromosomes.

    A whole number of generations, up to `most_steps`, is run one by one. Otherwise a step stands for h
    generations, with h times the selection and size/h chromosomes, which has the same diffusion limit.
    """
    steps = int(np.clip(np.ceil(span - 1e-9), 1, most_steps))
    chromosomes = np.clip(np.rint(size * steps / span), 1, MAX_SIZE).astype(np.int64)
    gains = s * span / steps
    for _ in range(steps):
        living = np.where(frequencies > 0, gains, -np.inf)
        weights = frequencies * np.exp(living - living.max(axis=-1, keepdims=True))
        drawn = rng.multinomial(chromosomes, weights / weights.sum(axis=-1, keepdims=True))
        frequencies = drawn / chromosomes[..., None]
    return frequencies


def sample_lineages(frequencies: Floats, n: int, overdispersion: float, rng: np.random.Generator) -> Ints:
    """Counts (K,) among `n`. `overdispersion` is the correlation between two calls, as of a Pólya urn."""
    if overdispersion > 0:
        present = frequencies > 0
        frequencies = frequencies.copy()
        frequencies[present] = rng.dirichlet(frequencies[present] * (1 / overdispersion - 1))
    return rng.multinomial(n, frequencies / frequencies.sum())
