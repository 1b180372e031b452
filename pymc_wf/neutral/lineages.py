"""The number of ancestral lineages that neither coalesced nor mutated in a time t.

It is a death process that comes down from infinity, leaving m at rate m(m + θ − 1)/2, where θ > 0
is the total mutation rate. Its law qₘ(t) (Sant 2021, equation 4.2) is the alternating series where
that does not cancel, and otherwise a contour integral. Counts are floats, as they are about 2/t.
"""

import math

import numpy as np
from numpy.random import Generator

from pymc_wf._numba import jit_inner, jit_leaf
from pymc_wf.neutral.contour import log_lineages_contour
from pymc_wf.neutral.series import trusted
from pymc_wf.neutral.variates import TRIES

FEW = 4.0  # below this mean, the series has a small absolute error at every m


@jit_inner
def _series(m: float, t: float, theta: float) -> tuple[float, float, float]:
    """The log of the first term, and the sums of the terms and of their sizes, over the first."""
    k, term, total, size, first = m, 1.0, 1.0, 1.0, 0.0
    if m == 0.0:  # the first two terms cancel to order θ
        lost, kept = -math.expm1(-0.5 * theta * t), math.exp(-0.5 * theta * t)
        k, term, total, size = 1.0, -(1.0 + theta) * kept, lost - theta * kept, lost + theta * kept
    else:
        first = math.lgamma(2.0 * m + theta) - math.lgamma(m + theta) - math.lgamma(m + 1.0)
        first -= 0.5 * m * ((m - 1.0) + theta) * t
    while term != 0.0 and size < 1e9:
        growth = ((2.0 * k + 1.0) + theta) / ((2.0 * k - 1.0) + theta) * math.exp(-(k + 0.5 * theta) * t)
        term *= -growth * ((m + k - 1.0) + theta) / (k + 1.0 - m)
        k, total, size = k + 1.0, total + term, size + abs(term)
        if abs(term) < 1e-17 * size:
            break
    return first, total, size if size < 1e9 else math.inf


@jit_inner
def _saddle_point(m: float, t: float, theta: float) -> float:
    """log qₘ within 0.5% of m = 2/t, for m in the millions, where the contour integral is rounded.

    The time to fall below m has the log Laplace transform n·G(−c²/n²) − n·G(y), for c = (θ − 1)/2,
    n = m + c − ½, y = (2s − c²)/n² and G′(y) = Σ (−y)ᵏ/(2k + 1). This is the saddle-point
    approximation of its density with the first correction; the error is below 1e-3/m.
    """
    c = 0.5 * (theta - 1.0)
    n = m + (c - 0.5)
    excess, y, bend = 0.5 * t * n - 1.0, 0.0, 0.0
    for _ in range(5):
        bend = 1 / 3 - y * (2 / 5 - y * (3 / 7 - y * (4 / 9 - y * 5 / 11)))
        y -= (excess + y * (1 / 3 - y * (1 / 5 - y * (1 / 7 - y * (1 / 9 - y * (1 / 11 - y / 13)))))) / bend
    rest = 1 / 6 - y * (1 / 15 - y * (1 / 28 - y * (1 / 45 - y * (1 / 66 - y / 91))))
    exponent = n * y * (excess + y * rest) + c * c * (0.5 * t - (1.0 + c * c / (6.0 * n * n)) / n)
    spread = 2.0 * math.pi * bend * m * m * (m + 2.0 * c) ** 2 / n**3
    return exponent + 9.0 / (140.0 * n) - 0.5 * math.log(spread)


@jit_leaf
def log_lineages(m: float, t: float, theta: float) -> float:
    """log qₘ(t) for t > 0, to about 1e-9 or to rounding."""
    if t < 1e-6 and abs(0.5 * t * m - 1.0) < 5e-3:
        return _saddle_point(m, t, theta)
    first, total, size = _series(m, t, theta)
    if trusted(total, size):
        return first + math.log(total)
    return log_lineages_contour(m, t, theta)


@jit_leaf
def rough_moments(t: float, theta: float) -> tuple[float, float]:
    """Roughly the mean and standard deviation, from the limit of short times (Griffiths 1984)."""
    b = 0.5 * (theta - 1.0) * t
    if abs(b) < 1e-3:
        return (2.0 - b) / t, math.sqrt(2.0 / (3.0 * t))
    b = min(b, 200.0)
    ratio = b / math.expm1(b)
    variance = 2.0 * ratio / t * (ratio + b) ** 2 * (1.0 + ratio / (ratio + b) - 2.0 * ratio) / (b * b)
    return 2.0 * ratio / t, math.sqrt(variance) if b > -30.0 else 1.0


@jit_inner
def _by_inversion(rng: Generator, t: float, theta: float) -> float:
    uniform = rng.random()
    for m in range(100):
        first, total, _ = _series(float(m), t, theta)
        uniform -= math.exp(first) * total
        if uniform < 0.0:
            return float(m)
    return 1.0  # rounding left a sliver over


@jit_leaf
def draw_lineages(rng: Generator, t: float, theta: float) -> float:
    """The number of lineages, at any t > 0 and in bounded time.

    Many lineages are drawn by rejection from two chords of log qₘ, extended. That relies on qₘ
    being log-concave in m, which every evaluation checks.
    """
    mean, deviation = rough_moments(t, theta)
    if mean < FEW:
        return _by_inversion(rng, t, theta)
    if t < 1e-24:  # the spread is lost in rounding
        return np.floor(mean)
    centre, half = np.floor(mean + 0.5), np.floor(1.2 * deviation) + 1.0
    peak = log_lineages(centre, t, theta)
    left, right = peak - log_lineages(centre - half, t, theta), peak - log_lineages(centre + half, t, theta)
    top = max(left, right) * (1.0 - 1.0 / half)
    flat = math.exp(top) * (2.0 * half - 1.0)
    below, above = math.exp(-left) / -math.expm1(-left / half), math.exp(-right) / -math.expm1(-right / half)
    for _ in range(TRIES if min(left, right) > 0.0 else 0):
        piece = rng.random() * (flat + below + above)
        if piece < flat:
            m, level = centre - half + 1.0 + np.floor(rng.random() * (2.0 * half - 1.0)), top
        else:
            sign, drop = (-1.0, left) if piece < flat + below else (1.0, right)
            distance = half + np.floor(rng.standard_exponential() * half / drop)
            m, level = centre + sign * distance, -drop * distance / half
        if m >= 0.0:
            excess = log_lineages(m, t, theta) - peak - level
            if excess > 1e-7 + 1e-14 * deviation:
                raise ValueError("A draw of lineages passed its envelope: please report this.")
            if rng.standard_exponential() >= -excess:
                return m
    raise ValueError("A draw of lineages was asked for with an invalid span or theta.")
