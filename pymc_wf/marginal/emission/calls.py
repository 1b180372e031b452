"""The probability of a row's calls, given the chance p = 1 − q that each shows the allele.

A row's settings are one vector: two error rates, the overdispersion, the shift, and any genotype likelihoods.
"""

import math

from pymc_wf._numba import jit_inner
from pymc_wf.model.observation import LEAST_OVERDISPERSION, genotype_chances
from pymc_wf.model.process import Floats

TOWARDS, AWAY, OVERDISPERSION, SHIFT, SETTINGS = range(5)
WITH_LIKELIHOODS = SETTINGS + 3  # the vector's length; they are all 0 for a row that has only its count
_STIRLING = 16.0  # from here its series is good to 1e-12


@jit_inner
def has_likelihoods(row: Floats) -> bool:
    return len(row) == WITH_LIKELIHOODS and row[SETTINGS] + row[SETTINGS + 1] + row[SETTINGS + 2] > 0.0


@jit_inner
def genotype_weights(n: int, count: int, row: Floats) -> tuple[float, float, float]:
    """The probability of the data given 0, 1 and 2 copies, for a row of one or two chromosomes."""
    if has_likelihoods(row):
        return row[SETTINGS], row[SETTINGS + 1], row[SETTINGS + 2] if n == 2 else 0.0
    return 1.0 * (count == 0), 1.0 * (count == 1), 1.0 * (count == 2)


@jit_inner
def individual(
    n: int, weights: tuple[float, float, float], p: float, q: float, overdispersion: float
) -> tuple[float, float, float]:
    """The probability for one or two chromosomes, and its derivatives in p and in the overdispersion."""
    none, one, two = weights
    if n == 1:
        return none * q + one * p, one - none, 0.0
    excess = none + two - 2.0 * one  # which each unit of pq·overdispersion moves to the homozygotes
    chances = genotype_chances(p, q, overdispersion)
    value = none * chances[0] + one * chances[1] + two * chances[2]
    return value, 2.0 * (two * p - none * q) + (2.0 * one + excess * overdispersion) * (q - p), excess * p * q


@jit_inner
def log_powers(a: float, log_p: float, b: float, log_q: float) -> float:
    return (a * log_p if a > 0.0 else 0.0) + (b * log_q if b > 0.0 else 0.0)


@jit_inner
def score(a: float, p: float, b: float, q: float) -> float:
    """The derivative of log(pᵃqᵇ) in p = 1 − q; a term at its pole, where nothing has weight, is 0."""
    return (a / p if p > 0.0 else 0.0) - (b / q if q > 0.0 else 0.0)


@jit_inner
def _rising(base: float, steps: float) -> tuple[float, float]:
    """log(base·(base + 1)···), of `steps` factors, and its derivative. lgamma would lose a large base."""
    if base <= 0.0:
        return -math.inf if steps > 0.0 else 0.0, 0.0
    product, slope = 1.0, 0.0
    while steps > 0.0 and base < _STIRLING:
        product, slope, base, steps = product * base, slope + 1.0 / base, base + 1.0, steps - 1.0
    value = math.log(product)
    if steps > 0.0:
        growth, u, v = math.log1p(steps / base), 1.0 / (base + steps), 1.0 / base
        value += (base + steps - 0.5) * growth + steps * (math.log(base) - 1.0)
        value += (u - v) / 12.0 - (u**3 - v**3) / 360.0 + (u**5 - v**5) / 1260.0
        slope += growth + steps * u * v / 2.0 - (u**2 - v**2) / 12.0 + (u**4 - v**4) / 120.0
    return value, slope


@jit_inner
def is_overdispersed(row: Floats) -> bool:
    return row[OVERDISPERSION] > LEAST_OVERDISPERSION


@jit_inner
def beta_binomial(
    a: float, p: float, b: float, q: float, overdispersion: float
) -> tuple[float, float, float]:
    """The log probability of a and b calls in a given order, and its derivatives in p and overdispersion."""
    total = 1.0 / overdispersion - 1.0
    own, other, both = _rising(total * p, a), _rising(total * q, b), _rising(total, a + b)
    by_total = p * own[1] + q * other[1] - both[1]
    return own[0] + other[0] - both[0], total * (own[1] - other[1]), -by_total / overdispersion**2
