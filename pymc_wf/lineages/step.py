"""One lineage from one date to the next: drift, and then its count.

What is known of the lineage's mass Z is held as a spike at 0 and a Gamma law, in three numbers (`Mass`).

*Drift.* Over a span Δ with log growth γ, Z leaves a Poisson number of families, each exponential with the
mean β = Δ/(2N) · (e^γ − 1)/γ. The chance that none survives is exact, and the survivors are given the Gamma
law with their mean and variance. That matching is the approximation.

*Counting.* Among n sampled, the count is Poisson(nZ), so negative binomial, and the update is conjugate.
Overdispersion multiplies the sampling variance by an `inflation` c. The count then gets the negative binomial
with that variance, and updates Z as count/c among n/c would, which is the best linear update.

Derivatives are of and in the log odds, the *logarithm* of the shape and the *logarithm* of the scale.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_wf._numba import jit_inner

# The columns of a step's Jacobian. Its rows are the first three, and then the log-likelihood.
DEAD, SHAPE, SCALE, GROWTH, DRIFT, INFLATION = range(6)
VALUE = 3
NEGLIGIBLE = -37.0  # the log of what is lost in rounding when it is added to 1


class Mass(NamedTuple):
    dead: float  # the log odds that Z is 0
    shape: float
    scale: float


@jit_inner
def _log_add(first: float, second: float) -> float:
    high = max(first, second)
    gap = min(first, second) - high
    return high + math.log1p(math.exp(gap)) if gap > NEGLIGIBLE else high


@jit_inner
def _share(log_part: float, log_whole: float) -> float:
    gap = log_part - log_whole
    return math.exp(gap) if gap > 2 * NEGLIGIBLE else 0.0


@jit_inner
def _digamma_rise(low: float, rise: float) -> float:
    """ψ(low + rise) − ψ(low) for a whole `rise`: by recurrence up to 12, and then by Stirling's series."""
    total = 0.0
    while rise > 0 and (low < 12 or rise < 3):
        total += 1 / low
        low += 1
        rise -= 1
    if rise <= 0:
        return total
    return total + math.log1p(rise / low) + _digamma_tail(1 / (low + rise)) - _digamma_tail(1 / low)


@jit_inner
def _digamma_tail(inverse: float) -> float:
    square = inverse * inverse
    return -inverse / 2 - square * (1 / 12 - square * (1 / 120 - square * (1 / 252 - square / 240)))


@jit_inner
def family_size(growth: float, drift: float) -> tuple[float, float]:
    """β for `drift` = Δ/(2N), and the derivative of log β in the log growth."""
    if abs(growth) < 1e-3:  # where the exact forms cancel, and these are right to 1e-13
        return drift * (1 + growth * (1 / 2 + growth * (1 / 6 + growth / 24))), 0.5 + growth / 12
    rise = math.expm1(growth)
    return drift * rise / growth, 1 + 1 / rise - 1 / growth


@jit_inner
def drifted(mass: Mass, growth: float, drift: float, jacobian: np.ndarray, derive: bool) -> Mass:
    """The mass after a span. With `derive`, this fills `jacobian` (4, 6)."""
    family, family_slope = family_size(growth, drift)
    ratio = mass.scale * math.exp(growth) / family
    log_lost = -mass.shape * math.log1p(ratio)
    lost = _share(log_lost, 0.0)
    survives = 1 - lost if lost < 0.5 else -math.expm1(log_lost)
    # The survivors' mean, and their variance over it, in units of β.
    mean = mass.shape * ratio / survives
    spread = ratio + 2 - mean * lost
    gone = _log_add(mass.dead, log_lost)
    if derive:
        jacobian[:] = 0.0
        newly = _share(log_lost, gone)
        jacobian[DEAD, DEAD] = 1 - newly
        for column in (SHAPE, SCALE):
            d_lost = log_lost if column == SHAPE else -mass.shape * ratio / (1 + ratio)
            d_survives = -lost / survives * d_lost
            d_mean = 1 - d_survives
            d_spread = ((column == SCALE) * ratio - mean * lost * (d_mean + d_lost)) / spread
            jacobian[DEAD, column] = newly * d_lost - d_survives
            jacobian[SHAPE, column] = d_mean - d_spread
            jacobian[SCALE, column] = d_spread
        for row in range(3):  # growth and drift act through the ratio, and through β as the unit
            jacobian[row, DRIFT] = (row == SCALE) - jacobian[row, SCALE]
            jacobian[row, GROWTH] = jacobian[row, SCALE] + family_slope * jacobian[row, DRIFT]
    dead = gone - math.log(survives) if lost > 0 else gone
    return Mass(dead, mean / spread, family * spread)


@jit_inner
def counted(
    mass: Mass, count: float, total: float, inflation: float, jacobian: np.ndarray, derive: bool
) -> tuple[Mass, float]:
    """The mass once its count is known, and the log of that count's chance times count!.

    With `derive`, `jacobian` comes as that of `mass`, and is carried on to that of the results.
    """
    rate = total * mass.scale
    odds = inflation - 1 + rate
    size = mass.shape * rate / odds
    log_miss = -math.log1p(odds)
    seen = size * log_miss
    whole = _log_add(mass.dead, 0.0)
    if count > 0:
        seen += math.lgamma(size + count) - math.lgamma(size) - count * math.log1p(1 / odds)
        either = seen
    else:
        either = _log_add(mass.dead, seen)
    shape = mass.shape + count / inflation
    kept = inflation / (inflation + rate)
    if derive:
        by_size = size * (_digamma_rise(size, count) + log_miss)
        by_odds = (count - by_size) / odds - (size + count) / (1 + odds)
        alive = 1.0 if count > 0 else _share(seen, either)
        by_dead = 1 - alive - _share(mass.dead, whole)
        for column in range(6):
            d_dead = jacobian[DEAD, column]
            d_shape = jacobian[SHAPE, column]
            d_scale = jacobian[SCALE, column]
            d_inflation = 1.0 if column == INFLATION else 0.0
            d_seen = by_size * (d_shape + d_scale) + by_odds * (rate * d_scale + d_inflation)
            jacobian[VALUE, column] = alive * d_seen + by_dead * d_dead
            jacobian[DEAD, column] = 0.0 if count > 0 else d_dead - d_seen
            jacobian[SHAPE, column] = (mass.shape * d_shape - count / inflation**2 * d_inflation) / shape
            jacobian[SCALE, column] = kept * d_scale + (1 - kept) / inflation * d_inflation
    return Mass(-math.inf if count > 0 else mass.dead - seen, shape, mass.scale * kept), either - whole


@jit_inner
def arrived(count: float, total: float, inflation: float, jacobian: np.ndarray) -> tuple[Mass, float]:
    """As `counted`, at a late lineage's first sighting. Under the prior dZ/Z, that count says only Z."""
    shape = 1 + (count - 1) / inflation
    jacobian[:] = 0.0
    jacobian[SHAPE, INFLATION] = (1 - count) / (inflation**2 * shape)
    jacobian[SCALE, INFLATION] = -jacobian[SHAPE, INFLATION]
    return Mass(-math.inf, shape, count / (total * shape)), math.lgamma(count)
