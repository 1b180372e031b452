"""Neutral bridges through a run's knots, also where θρ changes on the way.

No exact bridge spans such a *break*. The value there is proposed as if the rates before it held to the
bridge's end, which leaves the weight k_after / k_before from the break to that end. The factor k of the
whole span, under the first rates, is the caller's.
"""

import math

from pymc_wf._numba import jit_inner
from pymc_wf.chain.calls import bridge_point, fill_bridge, log_kernel
from pymc_wf.chain.state import (
    ANCHOR,
    ANGLE,
    CANDIDATE,
    CELL,
    KIND,
    NEW_ANGLE,
    TIME,
    State,
    X,
    copy_knot,
    epoch_at,
    reserve,
)
from pymc_wf.model.process import to_frequency


@jit_inner
def _is_break(state: State, knot: int) -> bool:
    return state.pool[KIND, knot] == ANCHOR and state.cells[int(state.pool[CELL, knot])].is_break


@jit_inner
def redraw(state: State, first: int, last: int, row: int) -> None:
    """Draw the angles of `row` between the knots `first` and `last`."""
    pool, left = state.pool, first
    for i in range(first + 1, last + 1):
        if i == last or _is_break(state, i):
            epoch = epoch_at(state, i)
            if i < last:
                before, after = pool[TIME, i] - pool[TIME, left], pool[TIME, last] - pool[TIME, i]
                pool[row, i] = bridge_point(state, epoch, before, after, pool[row, left], pool[row, last])
            if i - left > 1:
                fill_bridge(state, epoch, row, left, i)
            left = i


@jit_inner
def kernel_ratio(state: State, epoch: int, first: int, last: int) -> float:
    """The log ratio of k between two knots, at their new angles to their present ones."""
    pool, span = state.pool, state.pool[TIME, last] - state.pool[TIME, first]
    new = log_kernel(state, epoch, span, pool[NEW_ANGLE, first], pool[NEW_ANGLE, last])
    return new - log_kernel(state, epoch, span, pool[ANGLE, first], pool[ANGLE, last])


@jit_inner
def log_breaks(state: State, first: int, last: int, row: int, end: float, angle: float) -> float:
    """The weight of the breaks between two knots, on a bridge that reaches `angle` at time `end`."""
    pool, total = state.pool, 0.0
    for i in range(first + 1, last):
        if _is_break(state, i):
            cell, span = state.cells[int(pool[CELL, i])], end - pool[TIME, i]
            total += log_kernel(state, cell.next_epoch, span, pool[row, i], angle)
            total -= log_kernel(state, cell.epoch, span, pool[row, i], angle)
    return total


@jit_inner
def scatter(state: State, source: int, target: int, spare: int, bridged: bool) -> None:
    """Copy a run, adding candidates at each cell's `rate`, with room for `spare` more.

    If `bridged` they lie on its bridges; otherwise they have no values yet.
    """
    old, cells, pool, rng = state.runs[source], state.cells, state.pool, state.rng
    mean = 0.0
    for i in range(old.first + 1, old.first + old.size):
        mean += max(cells[int(pool[CELL, i])].rate, 0.0) * (pool[TIME, i] - pool[TIME, i - 1])
    most = int(mean + 10.0 * math.sqrt(mean)) + 30  # a Poisson count passes this less than once in 1e20
    out = reserve(state, target, old.size + most + spare)
    pool, wait = state.pool, rng.standard_exponential()
    copy_knot(pool, old.first, out)
    for i in range(old.first + 1, old.first + old.size):
        cell, left, time, end = cells[int(pool[CELL, i])], out, pool[TIME, i - 1], pool[TIME, i]
        rate = max(cell.rate, 0.0)
        while wait < rate * (end - time):
            most -= 1
            if most < 0:
                raise RuntimeError("A skeleton has far more points than its rate allows.")
            out, time, wait = out + 1, min(time + wait / rate, end), rng.standard_exponential()
            pool[TIME, out], pool[KIND, out], pool[CELL, out] = time, CANDIDATE, pool[CELL, i]
        wait -= rate * (end - time)
        out += 1
        copy_knot(pool, i, out)
        if bridged and out - left > 1:
            fill_bridge(state, cell.epoch, ANGLE, left, out)
            for k in range(left + 1, out):
                pool[X, k] = to_frequency(pool[ANGLE, k])
    state.runs[target].size = out + 1 - state.runs[target].first
