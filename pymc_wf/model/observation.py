"""How a series is observed: the counts, given the allele's frequency.

Each of `n` calls is the allele with the population's frequency, or with its frequency in a pool drawn from
the population, and is then wrong with probability `error_rate`. `marginal.emission` gives this probability
on a grid of frequencies, and `dists.emission` gives it as a PyMC term.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pymc_wf._numba import jitable
from pymc_wf.model.process import Floats, Ints


@jitable
def called_frequency(x: Any, error_rate: Any) -> Any:
    """The chance that a call shows the allele, where its true frequency is x."""
    return error_rate + (1.0 - 2.0 * error_rate) * x


@dataclass(frozen=True)
class Observation:
    """Arrays or tensors that broadcast to (..., T). `n` is None for a path that is not sampled."""

    n: Any = None
    error_rate: Any = 0.0
    pool_size: Any = None  # chromosomes; None or 0 for no pool

    def draw(self, rng: np.random.Generator, frequency: Floats) -> Ints:
        if np.any(self.pool_size):
            in_pool = rng.binomial(self.pool_size, frequency) / np.maximum(self.pool_size, 1)
            frequency = np.where(np.asarray(self.pool_size) > 0, in_pool, frequency)
        return rng.binomial(self.n, called_frequency(frequency, self.error_rate))
