"""The probability of reads from a pool, summed over the allele's copies in that pool."""

import math

import numpy as np

from pymc_wf._numba import jit, jit_inner
from pymc_wf.marginal.emission.calls import (
    AWAY,
    OVERDISPERSION,
    TOWARDS,
    beta_binomial,
    is_overdispersed,
    log_powers,
    score,
)
from pymc_wf.model.observation import called_frequency
from pymc_wf.model.process import Floats, Ints

MEMO = 2048  # a power of 2


@jit
def make_memo(pool_size: Ints) -> Floats:
    """Room for the logs that rows with equal pools share; see `_term`."""
    for size in pool_size.flat:
        if size > 0:
            return np.zeros((MEMO, 9))
    return np.zeros((0, 9))


@jit_inner
def _term(k: int, size: int, row: Floats, a: float, b: float, memo: Floats) -> float:
    """The log of the ways to put k copies in the pool, times the chance of the calls given those copies."""
    i, towards, away = k & (MEMO - 1), row[TOWARDS], row[AWAY]
    if memo[i, 0] != k or memo[i, 1] != size or memo[i, 2] != towards or memo[i, 3] != away:
        memo[i, 0], memo[i, 1], memo[i, 2], memo[i, 3] = k, size, towards, away
        memo[i, 4] = math.lgamma(size + 1.0) - math.lgamma(k + 1.0) - math.lgamma(size - k + 1.0)
        memo[i, 5] = called_frequency(k / size, towards, away)
        memo[i, 6] = called_frequency((size - k) / size, away, towards)
        memo[i, 7], memo[i, 8] = np.log(memo[i, 5]), np.log(memo[i, 6])
    if is_overdispersed(row):
        return memo[i, 4] + beta_binomial(a, memo[i, 5], b, memo[i, 6], row[OVERDISPERSION])[0]
    return memo[i, 4] + log_powers(a, memo[i, 7], b, memo[i, 8])


@jit_inner
def _stride(k: int, size: int, a: float, b: float, reach: float) -> int:
    """Under `reach` times the terms' width about k. To sum only so many errs by about exp(−2π²/reach²)."""
    below, above = k + 0.5, size - k + 0.5
    return max(int(reach / math.sqrt((1.0 + a / below) / below + (1.0 + b / above) / above) - 0.7), 1)


@jit_inner
def pooled(
    log_x: float,
    log_y: float,
    a: float,
    b: float,
    row: Floats,
    size: int,
    mode: int,
    depth: float,
    derivatives: bool,
    memo: Floats,
) -> tuple[int, float, float, float, float, float]:
    """Sum over the copies k, outwards from near the largest term: the terms are log-concave in k.

    That term is at `mode` or above. Returns its k, the log of the sum, that log's derivatives in the row's
    three settings, and the mean of k.
    """
    reach, least, odds = math.pi * math.sqrt(2.0 / depth), math.exp(-depth), log_x - log_y
    mode = size if odds == math.inf else mode
    top, stride = _term(mode, size, row, a, b, memo), _stride(mode, size, a, b, reach)
    while odds > -math.inf and mode + stride <= size:
        following = _term(mode + stride, size, row, a, b, memo)
        if following + stride * odds < top:
            break
        mode, top = mode + stride, following
        stride = _stride(mode, size, a, b, reach)
    total, copies, by_p, by_share, by_spread = 0.0, 0.0, 0.0, 0.0, 0.0
    for step in range(-stride, stride + 1, 2 * stride):
        term, k = 1.0, mode + max(step, 0)
        while 0 <= k <= size and term > least:
            if k != mode:
                term = math.exp(_term(k, size, row, a, b, memo) - top + (k - mode) * odds)
            if not term > 0.0:
                break
            total += term
            if derivatives:
                p = called_frequency(k / size, row[TOWARDS], row[AWAY])
                q = called_frequency((size - k) / size, row[AWAY], row[TOWARDS])
                slope, spread = score(a, p, b, q), 0.0
                if is_overdispersed(row):
                    _, slope, spread = beta_binomial(a, p, b, q, row[OVERDISPERSION])
                copies, by_spread = copies + term * k, by_spread + term * spread
                by_p, by_share = by_p + term * slope, by_share + term * slope * k / size
            k += step
    value = top + log_powers(float(mode), log_x, float(size - mode), log_y) + math.log(total * stride)
    return mode, value, (by_p - by_share) / total, -by_share / total, by_spread / total, copies / total
