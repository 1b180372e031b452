"""The probability of one row's data at many frequencies, and its derivatives."""

import math

import numpy as np

from pymc_wf._numba import jit_inner, jit_leaf
from pymc_wf.marginal.emission.calls import (
    AWAY,
    OVERDISPERSION,
    SETTINGS,
    SHIFT,
    TOWARDS,
    WITH_LIKELIHOODS,
    beta_binomial,
    genotype_weights,
    individual,
    is_overdispersed,
    log_powers,
    score,
)
from pymc_wf.marginal.emission.pool import pooled
from pymc_wf.marginal.emission.tabulated import read
from pymc_wf.marginal.grid import Points
from pymc_wf.model.observation import called_frequency, shifted_frequency
from pymc_wf.model.process import Floats

# The layers of an emission: its log, then that log's derivatives in each of a row's settings, and in x.
LOG, BY_SETTING, BY_X = 0, 1, 1 + SETTINGS
LAYERS = BY_X + 1
_NUDGE = 1e-4  # in the log odds


@jit_inner
def is_tabulated(row: Floats) -> bool:
    return len(row) > WITH_LIKELIHOODS


@jit_inner
def is_individual(n: int, pool_size: int, row: Floats) -> bool:
    return n <= 2 and pool_size == 0 and not is_tabulated(row)


@jit_leaf
def emission(
    points: Points, n: int, count: int, row: Floats, pool_size: int, depth: float, memo: Floats, out: Floats
) -> None:
    """Write the emission at increasing `points` to the first columns of `out`, in one layer or in all.

    A sum over a pool has a relative error of about exp(−depth).
    """
    a, b, towards, away = float(count), float(n - count), row[TOWARDS], row[AWAY]
    ways = math.lgamma(a + b + 1.0) - math.lgamma(a + 1.0) - math.lgamma(b + 1.0) if a * b > 0.0 else 0.0
    weights, mode = genotype_weights(n, count, row), 0
    factor = math.exp(row[SHIFT])
    for j in range(len(points.x)):
        x, y, log_x, log_y = points.x[j], points.y[j], points.log_x[j], points.log_y[j]
        stretch = 1.0  # the derivative of the shifted x
        if factor != 1.0:
            total = y + x * factor
            x, y = shifted_frequency(x, y, factor)
            log_x += row[SHIFT] - math.log(total)
            log_y -= math.log(total)
            stretch = factor / total**2
        p, q = called_frequency(x, towards, away), called_frequency(y, away, towards)
        value, by_towards, by_away, by_spread, by_x = 0.0, 0.0, 0.0, 0.0, 0.0
        if n == 0:
            pass
        elif is_tabulated(row):
            table, z = row[SETTINGS:], log_x - log_y
            value = read(table, z, 0.0, table)
            if len(out) > 1 and x * y > 0.0:
                change = read(table, z + _NUDGE, 0.0, table) - read(table, z - _NUDGE, 0.0, table)
                by_x = change / (2.0 * _NUDGE * x * y)
        elif pool_size > 0:
            mode, value, by_towards, by_away, by_spread, copies = pooled(
                log_x, log_y, a, b, row, pool_size, mode, depth, len(out) > 1, memo
            )
            value, by_x = value + ways, score(copies, x, pool_size - copies, y)
        else:
            if n <= 2:
                chance, by_p, by_spread = individual(n, weights, p, q, row[OVERDISPERSION])
                inverse = 1.0 / chance if chance > 0.0 else 0.0
                value, by_p, by_spread = np.log(chance) - ways, by_p * inverse, by_spread * inverse
            elif is_overdispersed(row):
                value, by_p, by_spread = beta_binomial(a, p, b, q, row[OVERDISPERSION])
            else:
                log_p, log_q = (np.log(p), np.log(q)) if towards + away > 0.0 else (log_x, log_y)
                value, by_p = log_powers(a, log_p, b, log_q), score(a, p, b, q) if len(out) > 1 else 0.0
            value, by_towards, by_away, by_x = (
                value + ways,
                by_p * y,
                -by_p * x,
                by_p * (1.0 - towards - away),
            )
        out[LOG, j] = value
        if len(out) > 1:
            out[BY_SETTING + TOWARDS, j], out[BY_SETTING + AWAY, j] = by_towards, by_away
            out[BY_SETTING + OVERDISPERSION, j] = by_spread
            out[BY_SETTING + SHIFT, j] = by_x * x * y
            out[BY_X, j] = by_x * stretch


@jit_leaf
def pull_emission(points: Points, emitted: Floats, shares: Floats, row: Floats, out: Floats) -> float:
    """Add to `out` the log's gradient in `row`, summed over the points by `shares`; return that in x."""
    by_x = 0.0
    for j in range(len(points.x)):
        for k in range(SETTINGS):
            out[k] += shares[j] * emitted[BY_SETTING + k, j]
        by_x += shares[j] * emitted[BY_X, j]
        if is_tabulated(row):
            read(row[SETTINGS:], points.log_x[j] - points.log_y[j], shares[j], out[SETTINGS:])
    return by_x
