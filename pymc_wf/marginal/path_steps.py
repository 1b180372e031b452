"""One short step of the frequency, with or without a pull from later counts, at one cost for any Nₑ.

The step follows selection's deterministic flow and then adds drift as a Bessel process from the nearer
boundary, over the time that gives the flow's variance. That is exact while the allele is rare, absorption
included, and in a very large population; between them `paths` keeps the steps short enough.

A frequency is held as its log odds, which keeps both ends accurate. `angles` and `logs` are one row of
`backward_logs`: the log probability h of the later counts, by which a posterior step is weighted.
"""

import math

import numpy as np
from numpy.random import Generator

from pymc_wf._numba import jit_inner, scratch
from pymc_wf.model.process import Floats
from pymc_wf.model.selection import evaluate
from pymc_wf.neutral.variates import gamma, mixed_gamma

_REACH = 4.5  # standard deviations of a step, over which rejection bounds h
_TRIES = 24
_CELLS = 40  # of the table that serves when rejection fails


@jit_inner
def odds_of_angle(u: float) -> float:
    return 2.0 * np.log(math.tan(0.5 * min(u, math.pi)))


@jit_inner
def _flow(odds: float, span: float, selection: Floats) -> tuple[float, float]:
    """The log odds after selection alone, and the variance that unit noise in the angle then has."""
    x = 1.0 / (1.0 + np.exp(-odds))
    first = 0.5 * span * evaluate(selection, x)
    x = 1.0 / (1.0 + np.exp(-odds - 0.5 * first))
    second, change, bend = 0.5 * span * evaluate(selection, x), first, 0.0
    if len(selection) > 1:  # Runge-Kutta
        third = 0.5 * span * evaluate(selection, 1.0 / (1.0 + np.exp(-odds - 0.5 * second)))
        fourth = 0.5 * span * evaluate(selection, 1.0 / (1.0 + np.exp(-odds - third)))
        change = (first + 2.0 * (second + third) + fourth) / 6.0
        bend = span * (evaluate(selection, x + 1e-4) - evaluate(selection, x - 1e-4)) / 2e-4
    growth = second * (1.0 - 2.0 * x) + bend * x * (1.0 - x)
    return odds + change, span * (math.expm1(growth) / growth if growth else 1.0)


@jit_inner
def log_pull(angles: Floats, logs: Floats, u: float) -> float:
    """log h at the angle u. Near an end h is a power of the frequency, so the cubic is in the log odds."""
    last = len(angles) - 1
    if not angles[0] <= u <= angles[last]:
        return -math.inf
    right = min(max(_node_after(angles, u), 1), last)
    if (right == 1 and angles[0] == 0.0) or (right == last and angles[last] >= math.pi):
        end, way = (0, 1) if right == 1 else (last, -1)
        near, far = abs(angles[end + way] - angles[end]), abs(angles[end + 2 * way] - angles[end])
        power, rise = 2.0, logs[end + 2 * way] - logs[end + way]
        if logs[end] < logs[end + way] - 10.0 and abs(rise) < math.inf:
            power = max(power, rise / math.log(far / near))
        share = (abs(u - angles[end]) / near) ** power
        return np.logaddexp(logs[end] + np.log1p(-share), logs[end + way] + np.log(share))
    first = min(max(right - 2, int(angles[0] == 0.0)), last - 3 - int(angles[last] >= math.pi))
    nodes, at, bent = scratch(), u, min(u, math.pi - u) < 8.0 * (angles[right] - angles[right - 1])
    for k in range(4):
        nodes[k] = odds_of_angle(angles[first + k]) if bent else angles[first + k]
    at, total = odds_of_angle(u) if bent else u, 0.0
    for k in range(4):
        above, below = logs[first + k], 1.0
        for j in range(4):
            if j != k:
                above, below = above * (at - nodes[j]), below * (nodes[k] - nodes[j])
        total += above / below
    # Where h is at the level of rounding its logs are noise, which a cubic would magnify.
    return (
        min(total, max(logs[right - 1], logs[right]) + 0.5)
        if abs(total) < math.inf
        else min(logs[right - 1], logs[right])
    )


@jit_inner
def _node_after(angles: Floats, u: float) -> int:
    low, high = 0, len(angles)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if angles[middle] < u else (low, middle)
    return low


@jit_inner
def _bessel_draw(rng: Generator, u: float, variance: float, theta: float) -> float:
    lineages = u * u / (2.0 * variance)
    if lineages > 300.0 + 10.0 * theta:
        return math.sqrt(u * u + (2.0 * theta - 1.0) * variance) + math.sqrt(variance) * rng.standard_normal()
    return math.sqrt(2.0 * variance * mixed_gamma(rng, theta, lineages))


@jit_inner
def _log_bessel(u: float, v: float, variance: float, theta: float) -> float:
    """The log density of the step from u to v > 0. Debye's expansion serves to 0.3% where it is used."""
    order, z, ends = theta - 1.0, u * v / variance, v * v / (2.0 * variance)
    size = math.hypot(order, z)
    if size > 5.0 and z > 1e-3:
        series = order * order / (size + z) - order * math.log((order + size) * u / (z * v))
        series += math.log(
            (1.0 + (3.0 - 5.0 * (order / size) ** 2) / (24.0 * size)) / math.sqrt(2.0 * math.pi * size)
        )
        return series + math.log(v / variance) - (v - u) ** 2 / (2.0 * variance)
    term, total = 0.25 * z * z, theta
    for k in range(1, 16):
        total, term = total + term, term * 0.25 * z * z / ((k + 1) * (k + theta))
    exponent = theta * math.log(ends) - ends - u * u / (2.0 * variance) - math.lgamma(theta + 1.0)
    return exponent + math.log(2.0 * total / v)


@jit_inner
def _first_cell(
    rng: Generator, u: float, width: float, variance: float, theta: float, at_end: float, at_width: float
) -> tuple[float, float]:
    """The log mass of the angles up to `width`, and a draw among them.

    There the step and h are both linear in x, times x^(θ−1): a mixture of four Beta laws.
    """
    ends, lineages, top = width * width / (2.0 * variance), u * u / (2.0 * variance), max(at_end, at_width)
    total, shape, rest = 0.0, 1.0, 1.0
    for i in range(2):
        for j in range(2):
            a = theta + (i + j)
            weight = (lineages * ends if i else theta) / (a if j else a * (a + 1.0))
            weight *= math.exp((at_width if j else at_end) - top)
            total += weight
            if rng.random() * total < weight:
                shape, rest = a, 2.0 - j
    ours = gamma(rng, shape)
    mass = top + np.log(total) + theta * math.log(ends) - lineages - math.lgamma(theta + 1.0)
    return mass if top > -math.inf else top, width * math.sqrt(ours / (ours + gamma(rng, rest)))


@jit_inner
def _pull(angles: Floats, logs: Floats, v: float, upper: bool) -> float:
    return log_pull(angles, logs, math.pi - v if upper else v)


@jit_inner
def _tabulated_draw(
    rng: Generator, u: float, variance: float, theta: float, angles: Floats, logs: Floats, upper: bool
) -> float:
    """A draw of the step weighted by h, from a table that is moved and scaled until it holds all the mass."""
    table, centre = scratch(), math.sqrt(u * u + 2.0 * theta * variance)
    low, high = max(centre - 6.0 * math.sqrt(variance), 0.0), centre + 6.0 * math.sqrt(variance)
    width, top = 0.0, 0.0
    for attempt in range(40):
        width, top = (high - low) / _CELLS, -math.inf
        for k in range(_CELLS + 1):
            v = max(low + k * width, 0.25 * width)
            table[k] = max(_log_bessel(u, v, variance, theta) + _pull(angles, logs, v, upper), -1e300)
            # The mass that is absorbed has no density, so weigh the step's part at the boundary instead.
            if low + k == 0.0:
                table[0] = max(
                    table[0],
                    _pull(angles, logs, 0.0, upper)
                    - u * u / (2.0 * variance)
                    - math.log(width)
                    - 50.0 * theta,
                )
            top = max(top, table[k])
        first, last = 0, _CELLS
        while table[first] < top - 11.0:
            first += 1
        while table[last] < top - 11.0:
            last -= 1
        below, above = first == 0 and low > 0.0, last == _CELLS and high < math.pi
        if attempt == 39 or (not (below or above) and (last - first > _CELLS // 3 or last == 0)):
            break
        reach = _CELLS * width
        high = min(high + reach, math.pi) if above else low + min(last + 1, _CELLS) * width
        low = max(low - reach, 0.0) if below else low + max(first - 1, 0) * width
    total, drawn, chosen = 0.0, u, -1
    if low == 0.0:
        at_end, at_width = _pull(angles, logs, 0.0, upper), _pull(angles, logs, width, upper)
        mass, drawn = _first_cell(rng, u, width, variance, theta, at_end, at_width)
        total = math.exp(min(mass - top, 600.0)) / width
    for k in range(int(low == 0.0), _CELLS):
        rise = abs(table[k + 1] - table[k]) + 1e-9
        mass = math.exp(max(table[k], table[k + 1]) - top) * -math.expm1(-rise) / rise
        total += mass
        if mass > 1e-12 and rng.random() * total < mass:
            chosen = k
    if chosen < 0:
        return drawn
    rise = table[chosen + 1] - table[chosen]
    within = -math.log1p(rng.random() * math.expm1(-abs(rise) - 1e-9)) / (abs(rise) + 1e-9)
    return low + width * (chosen + (1.0 - within if rise > 0.0 else within))


@jit_inner
def _weighted_draw(
    rng: Generator, u: float, variance: float, theta: float, angles: Floats, logs: Floats, upper: bool
) -> float:
    """The step weighted by h: by rejection while h is nearly flat across it, or else from a table."""
    centre, reach = math.sqrt(u * u + 2.0 * theta * variance), _REACH * math.sqrt(variance)
    low, high = max(centre - reach, 0.0), min(centre + reach, math.pi)
    bound = max(_pull(angles, logs, low, upper), _pull(angles, logs, high, upper))
    if upper:
        low, high = math.pi - high, math.pi - low
    for j in range(_node_after(angles, low), _node_after(angles, high)):
        bound = max(bound, logs[j] + 0.05)
    for _ in range(_TRIES):
        v = _bessel_draw(rng, u, variance, theta)
        shortfall = bound - _pull(angles, logs, v, upper)
        if shortfall < rng.standard_exponential():
            return v
    return _tabulated_draw(rng, u, variance, theta, angles, logs, upper)


@jit_inner
def step(
    rng: Generator, odds: float, span: float, selection: Floats, theta: Floats, angles: Floats, logs: Floats
) -> float:
    """The log odds after `span` at ρ = 1. With no `angles` the step is not weighted."""
    if abs(odds) == math.inf and theta[int(odds > 0.0)] < 1e-50:
        return odds
    odds, variance = _flow(odds, span, selection)
    upper = odds > 0.0
    near, far = (theta[1], theta[0]) if upper else (theta[0], theta[1])
    tangent = math.exp(-0.5 * abs(odds))
    u = 2.0 * math.atan(tangent)
    # What the drift of the angle has beyond a Bessel process's.
    u += span * (
        (near - 0.5) * (0.5 / tangent - 1.0 / u if u > 1e-4 else -u / 12.0) - (far - 0.5) * 0.5 * tangent
    )
    if len(angles):
        u = _weighted_draw(rng, u, variance, near, angles, logs, upper)
    else:
        u = _bessel_draw(rng, u, variance, near)
    return -odds_of_angle(u) if upper else odds_of_angle(u)
