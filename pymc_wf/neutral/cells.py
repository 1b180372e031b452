"""Exact draws over ordinary long spans, by rejection from a step function on a fixed grid.

Against the logit of y, a bridge point has the density G(y) = g(y)·y^θ₁·(1 − y)^θ₂, where g is the
product of its two kernels. G is log-concave in y, so its values at the nodes bound it on every cell
but the two at its peak, where chords extended from either side do. The cells at the boundaries are
infinitely wide, and use the bound g ≤ A + B·y that `tangents` explains. The grid only shapes the
proposal: any draw that the bounds do not settle is judged by the series itself.

All the nodes share one pass of the series in `series`, each from its nearer boundary.
"""

import math

import numpy as np
from numpy.random import Generator

from pymc_wf._numba import SCRATCH_SIZE, jit_inner, scratch
from pymc_wf.model.process import Floats
from pymc_wf.neutral.series import first_terms
from pymc_wf.neutral.variates import TRIES

NODES = 16  # evenly spaced in the angle, from 0 to π
LAST = NODES - 1
NOISE = 2e-15  # a sum's rounding error, relative to Σ|terms|

_Y = np.sin(np.linspace(0.0, 0.5 * np.pi, NODES)) ** 2
_REST = _Y[::-1].copy()
_NEAR = np.minimum(_Y, _REST)
_LOG_Y = np.log(np.maximum(_Y, 1e-300))
_LOGIT = _LOG_Y - _LOG_Y[::-1]
_WIDTH = np.diff(_Y)
CUT = float(_Y[1])

# Rₙ₊₁ − Rₙ = keep·(Rₙ − Rₙ₋₁) − push·y·Rₙ, and the factors on Rₙ₊₁ in each kernel, for one boundary.
Series = tuple[Floats, Floats, Floats, Floats]
Line = tuple[float, float, float, float]  # see `first_terms`


@jit_inner
def _recurrences(
    terms: int, theta1: float, theta2: float, low: Series, high: Series, weights: Floats
) -> None:
    """Fill in keep and push, and the weight wₙ₊₁ of two polynomials built from opposite boundaries."""
    theta = theta1 + theta2
    weight = -(1.0 + theta)
    for i in range(1, terms):
        n = float(i)
        below, odd, even = (n - 1.0) + theta, (2.0 * n - 1.0) + theta, (2.0 * n - 2.0) + theta
        common = (odd + 1.0) / (below * even * (n + theta1) * (n + theta2))
        one, other = common * (n + theta2), common * (n + theta1)
        low[0][i], low[1][i] = one * n * ((n - 1.0) + theta2), one * odd * even
        high[0][i], high[1][i] = other * n * ((n - 1.0) + theta1), other * odd * even
        weight *= -below * (odd + 2.0) / (odd * (n + 1.0))
        weights[i] = weight


@jit_inner
def _factors(
    terms: int,
    t: float,
    u: float,
    theta1: float,
    theta2: float,
    low: Series,
    high: Series,
    weights: Floats,
    k: int,
) -> Line:
    """Fill in the factors of the kernel from u over t, as entry k of each series."""
    theta, x = theta1 + theta2, math.sin(0.5 * min(u, math.pi - u)) ** 2
    if u <= 0.5 * math.pi:
        own, opposite, near, far, line = low, high, theta1, theta2, first_terms(t, x, 1.0 - x, theta1, theta2)
    else:
        own, opposite, near, far, line = high, low, theta2, theta1, first_terms(t, 1.0 - x, x, theta1, theta2)
    keep, push, same, across = own[0], own[1], own[k], opposite[k]
    difference, flip = -x * theta / near, -near / far
    value, ratio, step = 1.0 + difference, math.exp(-0.5 * theta * t), math.exp(-t)
    decay = ratio
    for i in range(1, terms):
        difference = keep[i] * difference - push[i] * x * value
        value += difference
        ratio *= step
        decay = decay * ratio if decay > 1e-30 else 0.0
        flip *= -(i + near) / (i + far)
        across[i] = decay * weights[i] * value
        same[i] = flip * across[i]
    return line


@jit_inner
def _bound_nodes(
    terms: int, low: Series, high: Series, lines: tuple[Line, Line], theta1: float, theta2: float, out: Floats
) -> None:
    """Write upper bounds on g at the nodes to `out`, followed by lower bounds."""
    state, sums = scratch(), scratch()
    for j in range(NODES):
        state[j] = -_NEAR[j] * (theta1 + theta2) / (theta1 if j < NODES // 2 else theta2)
        state[NODES + j] = 1.0 + state[j]
        for k in range(2):
            kept = lines[k][2] * _Y[j] + lines[k][3] * _REST[j]
            sums[2 * k * NODES + j], sums[(2 * k + 1) * NODES + j] = lines[k][0] + kept, lines[k][1] + kept
    for i in range(1, terms):
        left = low[0][i], low[1][i], low[2][i], low[3][i]
        right = high[0][i], high[1][i], high[2][i], high[3][i]
        for j in range(NODES):
            keep, push, first, second = left if j < NODES // 2 else right
            difference = keep * state[j] - push * _NEAR[j] * state[NODES + j]
            value = state[NODES + j] + difference
            state[j], state[NODES + j] = difference, value
            sums[j] += first * value
            sums[NODES + j] += abs(first * value)
            sums[2 * NODES + j] += second * value
            sums[3 * NODES + j] += abs(second * value)
    for j in range(NODES):
        first, second = sums[j], sums[2 * NODES + j]
        first_noise, second_noise = NOISE * sums[NODES + j], NOISE * sums[3 * NODES + j]
        out[j] = (abs(first) + first_noise) * (abs(second) + second_noise)
        out[NODES + j] = max(first - first_noise, 0.0) * max(second - second_noise, 0.0)


@jit_inner
def _product(
    terms: int, series: Series, lines: tuple[Line, Line], y: float, rest: float, distance: float, scale: float
) -> float:
    """g(y), by the `series` of the boundary at this `distance`, where R₁ = 1 − scale·distance."""
    keep, push, firsts, seconds = series
    first = lines[0][0] + lines[0][2] * y + lines[0][3] * rest
    second = lines[1][0] + lines[1][2] * y + lines[1][3] * rest
    difference = -scale * distance
    value = 1.0 + difference
    for i in range(1, terms):
        difference = keep[i] * difference - push[i] * distance * value
        value += difference
        first += firsts[i] * value
        second += seconds[i] * value
    return first * second


@jit_inner
def _envelope(
    bounds: Floats, growth: float, theta1: float, theta2: float, tops: Floats, masses: Floats
) -> float:
    """Turn `bounds` on g into bounds on G, and return the envelope's mass, or 0 if it is of no use.

    Cell i lies between nodes i and i + 1. Pieces 0 and LAST − 1 are the A of the boundaries' cells,
    and pieces LAST and LAST + 1 their B. `growth` is the factor by which g may fall short of convex.
    """
    least = noise = 0.0
    for side in range(2):
        near, far, edge, inner = (theta2, theta1, LAST, LAST - 1) if side else (theta1, theta2, 0, 1)
        flat, rising = side * (LAST - 1), LAST + side
        tops[flat], tops[rising] = bounds[edge], max(growth * bounds[inner] - bounds[edge], 0.0)
        weight = math.exp(near * _LOG_Y[1] + min(far - 1.0, 0.0) * _LOG_Y[LAST - 1])
        masses[flat], masses[rising] = tops[flat] * weight / near, tops[rising] * weight / (1.0 + near)
        least += 0.5 * bounds[NODES + edge] * weight / near
        noise += (bounds[edge] - bounds[NODES + edge]) * weight / near
    peak = 1
    for j in range(1, LAST):
        weight = math.exp(theta1 * _LOG_Y[j] + theta2 * _LOG_Y[LAST - j])
        bounds[j], bounds[NODES + j] = bounds[j] * weight, bounds[NODES + j] * weight
        noise += bounds[j] - bounds[NODES + j]
        peak = j if bounds[j] > bounds[peak] else peak
    bounds[NODES] = bounds[NODES + LAST] = 0.0
    total = masses[0] + masses[LAST - 1] + masses[LAST] + masses[LAST + 1]
    for i in range(1, LAST - 1):
        tops[i] = max(bounds[i], bounds[i + 1])
        if peak - 1 <= i <= peak:
            left = min(math.log(bounds[i] / bounds[NODES + i - 1]) * _WIDTH[i] / _WIDTH[i - 1], 1e12)
            right = min(math.log(bounds[i + 1] / bounds[NODES + i + 2]) * _WIDTH[i] / _WIDTH[i + 1], 1e12)
            if left > 0.0 and right > 0.0:  # the two chords meet above the cell
                rise = left * (math.log(bounds[i + 1] / bounds[i]) + right) / (left + right)
                tops[i] = max(tops[i], bounds[i] * math.exp(rise))
        masses[i] = tops[i] * (_LOGIT[i + 1] - _LOGIT[i])
        least += min(bounds[NODES + i], bounds[NODES + i + 1]) * (_LOGIT[i + 1] - _LOGIT[i])
        total += masses[i]
    return total if 1e-280 < total < 20.0 * least and noise < 2e-10 * least else 0.0


@jit_inner
def cell_point(
    rng: Generator, before: float, after: float, u: float, v: float, theta1: float, theta2: float
) -> float:
    """As `tangents.long_point`, but -1 if the series is too long, or cancels, or the grid is too coarse."""
    theta = theta1 + theta2
    # The terms are largest at a boundary, where they fall off like a Gamma(θ) density in n²t/2.
    needed = math.sqrt((84.0 + 5.0 * max(theta1, theta2)) / min(before, after)) + 2.0
    if not (needed < SCRATCH_SIZE and theta < 60.0):
        return -1.0
    low, high = (scratch(), scratch(), scratch(), scratch()), (scratch(), scratch(), scratch(), scratch())
    terms, weights, bounds, tops, masses = int(needed), scratch(), scratch(), scratch(), scratch()
    _recurrences(terms, theta1, theta2, low, high, weights)
    lines = (
        _factors(terms, before, u, theta1, theta2, low, high, weights, 2),
        _factors(terms, after, v, theta1, theta2, low, high, weights, 3),
    )
    _bound_nodes(terms, low, high, lines, theta1, theta2, bounds)
    growth = math.exp(1.4 * CUT * (2.0 / before + 2.0 / after + 5.0 + theta))
    floors = min(bounds[NODES], bounds[NODES + 1]), min(bounds[NODES + LAST], bounds[NODES + LAST - 1])
    total = _envelope(bounds, growth, theta1, theta2, tops, masses)
    for _ in range(TRIES if total > 0.0 else 0):
        piece, uniform = 0, total * rng.random()
        while piece <= LAST and uniform >= masses[piece]:
            uniform -= masses[piece]
            piece += 1
        if 0 < piece < LAST - 1:
            logit = _LOGIT[piece] + rng.random() * (_LOGIT[piece + 1] - _LOGIT[piece])
            side, odds = logit > 0.0, math.exp(-abs(logit))
            distance, top = odds / (1.0 + odds), tops[piece]
            floor = min(bounds[NODES + piece], bounds[NODES + piece + 1])
        else:
            side, floor = piece == LAST - 1 or piece == LAST + 1, 0.0
            share = math.exp(-rng.standard_exponential() / ((theta2 if side else theta1) + (piece >= LAST)))
            distance, top = CUT * share, tops[side * (LAST - 1)] + tops[LAST + side] * share
        near, far = (theta2, theta1) if side else (theta1, theta2)
        level = top * rng.random()
        if level >= floor:
            if 0 < piece < LAST - 1:
                weight = math.exp(near * math.log(distance) + far * math.log(1.0 - distance))
            else:
                weight = math.exp(
                    (far - 1.0) * math.log(1.0 - distance) - min(far - 1.0, 0.0) * _LOG_Y[LAST - 1]
                )
                floor = weight * floors[int(side)]
        if level >= floor:
            y, rest = (1.0 - distance, distance) if side else (distance, 1.0 - distance)
            density = weight * _product(terms, high if side else low, lines, y, rest, distance, theta / near)
            if density > 1.000001 * top + 1e-9 * total:
                raise ValueError("A neutral draw met a density above its envelope: please report this.")
            if level >= density:
                continue
        angle = 2.0 * math.asin(math.sqrt(distance))
        return math.pi - angle if side else angle
    return -1.0
