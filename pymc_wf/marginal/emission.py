"""The probability of one row's count at many frequencies, and its derivatives."""

import math

import numpy as np

from pymc_wf._numba import jit, jit_inner, jit_leaf
from pymc_wf.marginal.grid import Points
from pymc_wf.model.observation import called_frequency
from pymc_wf.model.process import Floats, Ints

# The rows of an emission: its log, and that log's derivatives in the error rate and in x.
LOG, BY_ERROR, BY_X = range(3)
MEMO = 2048  # a power of 2


@jit
def make_memo(pool_size: Ints) -> Floats:
    """Room for the logs that rows with equal pools share; see `_pool_term`."""
    for size in pool_size.flat:
        if size > 0:
            return np.zeros((MEMO, 6))
    return np.zeros((0, 6))


@jit_inner
def _log_powers(a: float, log_p: float, b: float, log_q: float) -> float:
    return (a * log_p if a > 0.0 else 0.0) + (b * log_q if b > 0.0 else 0.0)


@jit_inner
def _score(a: float, p: float, b: float, q: float) -> float:
    """The derivative of log(pᵃqᵇ) in p = 1 − q; a term at its pole, where nothing has weight, is 0."""
    return (a / p if p > 0.0 else 0.0) - (b / q if q > 0.0 else 0.0)


@jit_leaf
def emission(
    points: Points,
    n: int,
    count: int,
    error_rate: float,
    pool_size: int,
    depth: float,
    memo: Floats,
    out: Floats,
) -> None:
    """Write the emission at increasing `points` to the first columns of `out`, in as many rows as it has.

    A sum over a pool has a relative error of about exp(−depth).
    """
    a, b, keep = float(count), float(n - count), 1.0 - 2.0 * error_rate
    ways = math.lgamma(a + b + 1.0) - math.lgamma(a + 1.0) - math.lgamma(b + 1.0) if a * b > 0.0 else 0.0
    if pool_size > 0 and n > 0:
        _pooled(points, a, b, ways, error_rate, pool_size, depth, memo, out)
        return
    for j in range(len(points.x)):
        log_p, log_q = points.log_x[j], points.log_y[j]
        if error_rate > 0.0:
            log_p = np.log(called_frequency(points.x[j], error_rate))
            log_q = np.log(called_frequency(points.y[j], error_rate))
        out[LOG, j] = ways + _log_powers(a, log_p, b, log_q)
    for j in range(len(points.x) if len(out) > 1 else 0):
        score = _score(
            a, called_frequency(points.x[j], error_rate), b, called_frequency(points.y[j], error_rate)
        )
        out[BY_ERROR, j], out[BY_X, j] = score * (points.y[j] - points.x[j]), score * keep


@jit_inner
def _pool_term(k: int, size: int, error_rate: float, a: float, b: float, memo: Floats) -> float:
    """The log of the ways to put k copies in the pool, times the chance of the calls given those copies."""
    i = k & (MEMO - 1)
    if memo[i, 0] != k or memo[i, 1] != size or memo[i, 2] != error_rate:
        memo[i, 0], memo[i, 1], memo[i, 2] = k, size, error_rate
        memo[i, 3] = math.lgamma(size + 1.0) - math.lgamma(k + 1.0) - math.lgamma(size - k + 1.0)
        memo[i, 4] = np.log(called_frequency(k / size, error_rate))
        memo[i, 5] = np.log(called_frequency((size - k) / size, error_rate))
    return memo[i, 3] + _log_powers(a, memo[i, 4], b, memo[i, 5])


@jit_inner
def _stride(k: int, size: int, a: float, b: float, reach: float) -> int:
    """Under `reach` times the terms' width about k. To sum only so many errs by about exp(−2π²/reach²)."""
    below, above = k + 0.5, size - k + 0.5
    return max(int(reach / math.sqrt((1.0 + a / below) / below + (1.0 + b / above) / above) - 0.7), 1)


@jit_inner
def _pooled(
    points: Points,
    a: float,
    b: float,
    ways: float,
    error_rate: float,
    size: int,
    depth: float,
    memo: Floats,
    out: Floats,
) -> None:
    """Sum over the copies k in the pool, outwards from near the largest term: they are log-concave in k."""
    mode, reach, least = 0, math.pi * math.sqrt(2.0 / depth), math.exp(-depth)
    for j in range(len(points.x)):
        x, y, odds = points.x[j], points.y[j], points.log_x[j] - points.log_y[j]
        mode = size if y == 0.0 else mode
        top, stride = _pool_term(mode, size, error_rate, a, b, memo), _stride(mode, size, a, b, reach)
        while x > 0.0 and mode + stride <= size:
            following = _pool_term(mode + stride, size, error_rate, a, b, memo)
            if following + stride * odds < top:
                break
            mode, top = mode + stride, following
            stride = _stride(mode, size, a, b, reach)
        total, copies, by_error = 0.0, 0.0, 0.0
        for step in range(-stride, stride + 1, 2 * stride):
            term, k = 1.0, mode + max(step, 0)
            while 0 <= k <= size and term > least:
                if k != mode:
                    term = math.exp(_pool_term(k, size, error_rate, a, b, memo) - top + (k - mode) * odds)
                if not term > 0.0:
                    break
                total += term
                if len(out) > 1:
                    p, q = (
                        called_frequency(k / size, error_rate),
                        called_frequency(1.0 - k / size, error_rate),
                    )
                    copies, by_error = (
                        copies + term * k,
                        by_error + term * _score(a, p, b, q) * (1.0 - 2.0 * k / size),
                    )
                k += step
        weight = _log_powers(float(mode), points.log_x[j], float(size - mode), points.log_y[j])
        out[LOG, j] = ways + top + weight + math.log(total * stride)
        if len(out) > 1:
            out[BY_ERROR, j], out[BY_X, j] = (
                by_error / total,
                _score(copies / total, x, size - copies / total, y),
            )
