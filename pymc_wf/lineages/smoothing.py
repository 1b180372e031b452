"""Draws of the lineages' frequencies at the dates of a series, given all its counts.

The last mass comes from the filter, and each earlier one from the filter's law given the mass that followed.
That is again a Gamma law, once the number j of families that linked the two is drawn.
"""

import math

import numpy as np

from pymc_wf._numba import jit, jit_inner
from pymc_wf.lineages.step import DEAD, SCALE, SHAPE, family_size
from pymc_wf.lineages.sweep import Census, filter_lineage

NORMAL_FROM = 20  # families, whose law is then normal as nearly as matters
MOST_FAMILIES = 80  # that are summed over below that: ten standard deviations more


@jit_inner
def _families(shape: float, rate: float, rng: np.random.Generator) -> float:
    """A draw of j ≥ 1, whose chance is proportional to Γ(shape + j) rateʲ / (j! Γ(j))."""
    mode = (rate + math.sqrt(rate * rate + 4 * rate * shape)) / 2
    if mode > NORMAL_FROM:
        return max(mode + rng.standard_normal() / math.sqrt(2 / mode - 1 / (shape + mode)), 1.0)
    term = 1.0
    total = 1.0
    for j in range(1, MOST_FAMILIES):
        term *= (shape + j) * rate / (j * (j + 1))
        total += term
        if term < 1e-9 * total:
            break
    left = total * rng.random()
    term = 1.0
    for j in range(1, MOST_FAMILIES):
        left -= term
        if left <= 0:
            return j
        term *= (shape + j) * rate / (j * (j + 1))
    return MOST_FAMILIES


@jit
def draw_frequencies(census: Census, growth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One draw (T, K), for the log growths (K, T)."""
    lineages, dates = growth.shape
    drawn = np.zeros((dates, lineages))
    masses = np.empty((dates, 3))
    jacobians = np.empty((dates, 4, 6))
    for k in range(lineages):
        filter_lineage(census, k, growth[k], masses, jacobians, False)
        for t in range(dates - 1, census.arrivals[k] - 1, -1):
            dead = masses[t, DEAD]
            shape = masses[t, SHAPE]
            scale = masses[t, SCALE]
            if t < dates - 1:
                family = family_size(growth[k, t + 1], census.drift[t + 1])[0]
                ratio = scale * math.exp(growth[k, t + 1]) / family
                scale /= 1 + ratio
                if drawn[t + 1, k] > 0:
                    dead = -math.inf
                    shape += _families(shape, drawn[t + 1, k] / family * ratio / (1 + ratio), rng)
                else:
                    dead += shape * math.log1p(ratio)
            if dead == -math.inf or rng.random() * (1 + math.exp(dead)) < 1:
                drawn[t, k] = max(scale * rng.standard_gamma(shape), 1e-300)
    for t in range(dates):
        total = drawn[t].sum()
        for k in range(lineages):
            drawn[t, k] /= total
    return drawn
