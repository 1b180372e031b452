"""The probability of one row's count at many frequencies, and its derivatives."""

import math

import numpy as np

from pymc_wf._numba import jit, jit_inner
from pymc_wf.marginal.grid import Points
from pymc_wf.model.observation import called_frequency
from pymc_wf.model.process import Floats

# The rows of an emission: its log, and that log's derivatives in the error rate and in x.
LOG, BY_ERROR, BY_X = range(3)


@jit_inner
def _log_powers(a: float, log_p: float, b: float, log_q: float) -> float:
    return (a * log_p if a > 0.0 else 0.0) + (b * log_q if b > 0.0 else 0.0)


@jit_inner
def _score(a: float, p: float, b: float, q: float) -> float:
    """The derivative of log(pᵃqᵇ) in p = 1 − q; a term at its pole, where nothing has weight, is 0."""
    return (a / p if p > 0.0 else 0.0) - (b / q if q > 0.0 else 0.0)


@jit
def emission(points: Points, n: int, count: int, error_rate: float, pool_size: int, out: Floats) -> None:
    """Write the emission at increasing `points` to the first columns of `out`."""
    a, b, keep = float(count), float(n - count), 1.0 - 2.0 * error_rate
    ways = math.lgamma(a + b + 1.0) - math.lgamma(a + 1.0) - math.lgamma(b + 1.0) if a * b > 0.0 else 0.0
    if pool_size > 0 and n > 0:
        _pooled(points, a, b, ways, error_rate, pool_size, out)
        return
    for j in range(len(points.x)):
        score = _score(
            a, called_frequency(points.x[j], error_rate), b, called_frequency(points.y[j], error_rate)
        )
        out[BY_ERROR, j], out[BY_X, j] = score * (points.y[j] - points.x[j]), score * keep
    for j in range(len(points.x)):
        log_p, log_q = points.log_x[j], points.log_y[j]
        if error_rate > 0.0:
            log_p, log_q = (
                math.log(called_frequency(points.x[j], error_rate)),
                math.log(called_frequency(points.y[j], error_rate)),
            )
        out[LOG, j] = ways + _log_powers(a, log_p, b, log_q)


@jit
def _pooled(
    points: Points, a: float, b: float, ways: float, error_rate: float, size: int, out: Floats
) -> None:
    """Sum over the copies k in the pool, outwards from the largest term: they are log-concave in k."""
    base, score, ratio = np.zeros(size + 1), np.zeros(size + 1), np.zeros(size + 1)
    for k in range(size + 1):
        p, q = called_frequency(k / size, error_rate), called_frequency((size - k) / size, error_rate)
        base[k] = ways + _log_powers(a, np.log(p), b, np.log(q))
        score[k] = _score(a, p, b, q) * (size - 2 * k) / size
        ratio[k] = math.exp(base[k] - base[k - 1]) if k else 0.0
        ways += np.log((size - k) / (k + 1))
    mode = 0
    for j in range(len(points.x)):
        x, y = points.x[j], points.y[j]
        while mode < size and (y == 0.0 or (x > 0.0 and ratio[mode + 1] * x > y)):
            mode += 1
        total, copies, by_error = 1.0, float(mode), score[mode]
        if x > 0.0 and y > 0.0:
            for step in range(-1, 2, 2):
                term, k, odds = 1.0, mode + step, x / y
                while 0 <= k <= size and term > 1e-17:
                    term *= ratio[k] * odds if step > 0 else 1.0 / (ratio[k + 1] * odds)
                    total, copies, by_error = total + term, copies + term * k, by_error + term * score[k]
                    k += step
        log_weight = _log_powers(float(mode), points.log_x[j], float(size - mode), points.log_y[j])
        out[LOG, j] = base[mode] + log_weight + math.log(total)
        out[BY_ERROR, j] = by_error / total
        out[BY_X, j] = _score(copies / total, x, size - copies / total, y)
