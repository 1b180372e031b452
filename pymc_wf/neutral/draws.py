"""Exact forward points and bridges of the neutral diffusion, at any span, in angles.

A span that is short for its end points goes to `short`. Any other is first cut by a draw from
`cells` or, where its grid does not serve, from `tangents`.
"""

import math

from numpy.random import Generator

from pymc_wf._numba import jit_leaf, scratch
from pymc_wf.model.process import Floats
from pymc_wf.neutral.short import TIE, plan_step, short_bridge, try_step
from pymc_wf.neutral.tangents import long_point
from pymc_wf.neutral.variates import TRIES

CHEAP_SPAN = 0.08  # the kernel is dear over shorter spans, so cuts keep this far from the ends
UNFILLED = -1.0


@jit_leaf
def forward_point(rng: Generator, t: float, u: float, theta1: float, theta2: float) -> float:
    """The angle a time t ≥ 0 after u."""
    span = t
    for _ in range(TRIES):
        if t <= TIE:
            return u
        mirror = u > 0.5 * math.pi
        start, near, far = (math.pi - u, theta2, theta1) if mirror else (u, theta1, theta2)
        step, short = plan_step(span, start, 0.0, near, far)
        if short:
            end = try_step(rng, span, start, step, 0.0, near, far)
            if end >= 0.0:
                u, t = math.pi - end if mirror else end, t - span
                span = min(span, t)
        elif span > 0.6 * t and t < 0.07:  # a few short steps are quicker than a long one
            span *= 0.5
        elif t > 0.0 and 0.0 <= u <= math.pi:
            return long_point(rng, t, math.inf, u, u, theta1, theta2)
    raise ValueError("A neutral draw was asked for with an invalid span, angle or theta.")


@jit_leaf
def bridge_point(
    rng: Generator, before: float, after: float, u: float, v: float, theta1: float, theta2: float
) -> float:
    """The angle a time `before` after u and a time `after` before v; either time may be 0."""
    times, angles, first = scratch(), scratch(), 0
    for _ in range(TRIES):
        if after < before:  # bridges are reversible, and the shorter time must not be rounded
            before, after, u, v = after, before, v, u
        if before <= TIE:
            return u
        times[0], times[1], times[2], angles[0], angles[2] = 0.0, before, before + after, u, v
        if short_bridge(rng, times, angles, first, first + 2, theta1, theta2):
            return angles[1]
        cut = min(CHEAP_SPAN, 0.5 * (before + after))
        if before >= 0.6 * cut:
            return long_point(rng, before, after, u, v, theta1, theta2)
        after, v = cut - before, long_point(rng, cut, before + after - cut, u, v, theta1, theta2)
    raise ValueError("A neutral bridge was asked for with invalid times, angles or theta.")


@jit_leaf
def fill_bridge(
    rng: Generator, times: Floats, angles: Floats, first: int, last: int, theta1: float, theta2: float
) -> None:
    """Overwrite angles[first + 1 : last] with the bridge from angles[first] to angles[last].

    `times` must not decrease; ties get equal angles.
    """
    if last - first < 2 or short_bridge(rng, times, angles, first, last, theta1, theta2):
        return
    for i in range(first + 1, last):
        angles[i] = UNFILLED
    stop = last
    while first < last - 1:
        middle = (first + stop) >> 1
        before, after = times[middle] - times[first], times[stop] - times[middle]
        angles[middle] = bridge_point(rng, before, after, angles[first], angles[stop], theta1, theta2)
        stop = middle
        while first < last - 1 and (
            stop - first < 2 or short_bridge(rng, times, angles, first, stop, theta1, theta2)
        ):
            first, stop = stop, min(stop + 1, last)
            while stop < last and angles[stop] == UNFILLED:
                stop += 1
