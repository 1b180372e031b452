"""How a series is observed: the data, given the allele's frequency.

Each of `n` calls is the allele with the population's frequency, or with its frequency in a pool drawn from
the population, and may then be wrong. With `overdispersion` a row's calls are correlated, and so
beta-binomial. With genotype `likelihoods` the calls are not seen, and are summed over. `marginal.emission`
gives this probability on a grid of frequencies, and `dists.emission` gives it as a PyMC term.

Before all that, a fit's covariates may multiply the odds that a row sees by exp(`shift`). The distributions
take no shift, as a PyMC model can move a path's frequency itself.
"""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from pymc_wf._numba import jitable
from pymc_wf.model.process import Floats, Ints

LEAST_OVERDISPERSION = 1e-9  # less is taken as none


@jitable
def shifted_frequency(x: Any, y: Any, factor: Any) -> tuple[Any, Any]:
    """x and y = 1 − x, once their odds are multiplied by a factor."""
    inverse = 1.0 / (y + x * factor)
    return x * factor * inverse, y * inverse


@jitable
def called_frequency(x: Any, towards: Any, away: Any) -> Any:
    """The chance that a call shows the allele, where its true frequency is x."""
    return towards + (1.0 - towards - away) * x


@jitable
def genotype_chances(p: Any, q: Any, overdispersion: Any) -> tuple[Any, Any, Any]:
    """That two calls hold 0, 1 and 2 copies, if each is the allele with chance p = 1 − q."""
    excess = overdispersion * p * q  # which their correlation moves to each homozygote
    return q * q + excess, 2.0 * (p * q - excess), p * p + excess


@dataclass(frozen=True)
class Observation:
    """Arrays or tensors that broadcast to (..., T). `n` is None for a path that is not sampled."""

    n: Any = None
    error_rate: Any = 0.0
    pool_size: Any = None  # chromosomes; None or 0 for no pool
    error_towards: Any = None  # the chance that the other allele is called as this one, if not `error_rate`
    error_away: Any = None
    overdispersion: Any = 0.0  # the correlation between two calls of a row
    likelihoods: Any = None  # (..., T, 3), by copies of the allele; NaN where a row has only its count
    emission: Any = None  # (..., T, K): a user's own log probability, in place of all the above
    shift: Any = None  # of the log odds

    @property
    def errors(self) -> tuple[Any, Any]:
        """The error rates towards and away from the allele."""
        towards, away = self.error_towards, self.error_away
        return self.error_rate if towards is None else towards, self.error_rate if away is None else away

    def given(self) -> dict[str, Any]:
        """The fields that are not None."""
        return {f.name: value for f in fields(self) if (value := getattr(self, f.name)) is not None}

    def certain(self, counts: Any) -> tuple[Any, Any]:
        """Which rows surely hold the allele, and which surely hold the other. The fields must be arrays."""
        carrier, other = np.asarray(counts) > 0, np.asarray(counts) < self.n
        if self.likelihoods is not None:
            none, one, two = np.moveaxis(self.likelihoods, -1, 0)
            carrier = np.where(np.isnan(none), carrier, none == 0)
            other = np.where(np.isnan(none), other, np.where(np.asarray(self.n) == 2, two, one) == 0)
        return carrier & (self.errors[0] == 0), other & (self.errors[1] == 0)

    def seen_frequency(self, frequency: Any, xp: Any = np) -> Any:
        """That in each row's population, after any shift."""
        if self.shift is None:
            return frequency
        return shifted_frequency(frequency, 1 - frequency, xp.exp(self.shift))[0]

    def draw(self, rng: np.random.Generator, frequency: Floats) -> Ints:
        """Calls; where there are `likelihoods`, those that they are the likelihoods of."""
        frequency = self.seen_frequency(frequency)
        if np.any(self.pool_size):
            in_pool = rng.binomial(self.pool_size, frequency) / np.maximum(self.pool_size, 1)
            frequency = np.where(np.asarray(self.pool_size) > 0, in_pool, frequency)
        chance = np.clip(called_frequency(frequency, *self.errors), 0, 1)
        if np.any(spread := np.asarray(self.overdispersion) > LEAST_OVERDISPERSION):
            total = 1 / np.maximum(self.overdispersion, LEAST_OVERDISPERSION) - 1
            varies = spread & (chance > 0) & (chance < 1)
            shapes = (np.where(varies, total * share, 1).clip(1e-300) for share in (chance, 1 - chance))
            chance = np.where(varies, rng.beta(*shapes), chance)
        return rng.binomial(self.n, chance)

    def complete(self, rng: np.random.Generator, counts: Ints, frequency: Floats) -> Ints:
        """The counts, with a genotype drawn from its posterior wherever there are `likelihoods`."""
        if self.likelihoods is None:
            return counts
        p = called_frequency(self.seen_frequency(frequency), *self.errors)
        of_two = np.stack(genotype_chances(p, 1 - p, self.overdispersion), axis=-1)
        of_one = np.stack([1 - p, p, 0 * p], axis=-1)
        chances = np.where(np.asarray(self.n)[..., None] == 2, of_two, of_one)
        weights = np.cumsum(chances * np.nan_to_num(self.likelihoods), axis=-1)
        drawn = (weights < rng.random(p.shape)[..., None] * weights[..., -1:]).sum(axis=-1)
        return np.where(np.isnan(self.likelihoods[..., 0]), counts, drawn)

    def map(self, function: Any) -> "Observation":
        return replace(self, **{name: function(value) for name, value in self.given().items()})
