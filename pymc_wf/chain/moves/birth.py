"""The birth move: a new t₀ or x₀, with the path's head regrown up to a cut.

A head is proposed as a neutral bridge from the start to the path's value v at the cut, with a skeleton
of constant rate r in each epoch. Against that proposal it has the weight

    k(cut − t₀, x₀, v) × exp{ A's − ∫(c − r)dt } × ∏ (c − φ)/r,

the thesis's Poisson estimator (4.21), kept as the skeleton itself. With no cut the whole path is drawn
forward and k drops out. The cut treats the old and the new start alike, so the move is reversible.
"""

import math

from pymc_wf._numba import jit_inner
from pymc_wf.chain.bridges import log_breaks, redraw, scatter
from pymc_wf.chain.calls import bridge_point, forward_point, log_kernel
from pymc_wf.chain.laws import log_weight, midpoint, rate_at
from pymc_wf.chain.state import (
    ANCHOR,
    ANGLE,
    KIND,
    SKELETON,
    START,
    TIME,
    State,
    X,
    append_knots,
    epoch_at,
    put_knot,
    reserve,
)
from pymc_wf.model.process import to_frequency

Start = tuple[float, int, float]  # drift time, cell and angle


@jit_inner
def _log_head(state: State, locus: int, side: int, first: int, stop: int, cut: float, angle: float) -> float:
    """The weight of the knots from `first` up to `stop`, which is at or after the cut, or past the end."""
    pool, whole = state.pool, cut == math.inf
    if whole and stop - first == 1:  # not born by the last sample
        return 0.0
    typical = pool[X, first] if whole else midpoint(pool[X, first], to_frequency(angle))
    total, epoch, rate, log_rate = log_weight(state, locus, first, stop - 1, X, side, 0.0), -1, 0.0, 0.0
    for i in range(first + 1, stop if whole else stop + 1):
        if epoch_at(state, i) != epoch:
            epoch = epoch_at(state, i)
            rate = rate_at(state, side, epoch, typical)
            log_rate = math.log(rate)
        total += (rate - state.laws[side, epoch].ceiling) * (min(pool[TIME, i], cut) - pool[TIME, i - 1])
        if i < stop and pool[KIND, i] != ANCHOR:
            total -= log_rate
    if not whole:
        total += log_kernel(state, epoch_at(state, first), cut - pool[TIME, first], pool[ANGLE, first], angle)
        total += log_breaks(state, first, stop, ANGLE, cut, angle)
    return total


@jit_inner
def _draw_anchors(state: State, locus: int, side: int, start: Start, cut: float, angle: float) -> int:
    """Fill a spare run with the start, the anchors before the cut and the cut; set their cells' r."""
    about, cells, run = state.loci[locus], state.cells, 2 * len(state.loci)
    time, cell, u = start
    first = last = reserve(state, run, about.last_cell - about.first_cell + 3)
    pool, whole = state.pool, cut == math.inf
    put_knot(pool, first, time, START, cell, u, to_frequency(u))
    typical = pool[X, first] if whole else midpoint(pool[X, first], to_frequency(angle))
    for j in range(cell, about.last_cell + 1):
        last += 1
        cells[j].rate = rate_at(state, side, cells[j].epoch, typical)
        if whole:
            u = forward_point(state, cells[j].epoch, cells[j].end - pool[TIME, last - 1], u)
        put_knot(pool, last, min(cells[j].end, cut), ANCHOR, j, u if whole else angle, 0.0)
        if cells[j].end >= cut:
            redraw(state, first, last, ANGLE)
            break
    for i in range(first + 1, last + 1):
        pool[X, i] = to_frequency(pool[ANGLE, i])
    state.runs[run].size = last + 1 - first
    return run


@jit_inner
def cut_head(state: State, locus: int, side: int, run: int, cut: float) -> tuple[int, float, float]:
    """The first knot that is not before a cut, the path's angle at the cut, and the head's log weight."""
    pool, first = state.pool, state.runs[run].first
    right, angle = first + state.runs[run].size, 0.0
    if cut < math.inf:
        right = first + 1
        while pool[TIME, right] < cut:
            right += 1
        before, after = cut - pool[TIME, right - 1], pool[TIME, right] - cut
        angle = bridge_point(
            state, epoch_at(state, right), before, after, pool[ANGLE, right - 1], pool[ANGLE, right]
        )
    return right, angle, _log_head(state, locus, side, first, right, cut, angle)


@jit_inner
def join_head(
    state: State,
    locus: int,
    side: int,
    source: int,
    right: int,
    target: int,
    start: Start,
    cut: float,
    angle: float,
) -> float:
    """Fill `target` with a new head and the knots of `source` from `right` on; the head's log weight."""
    rest = state.runs[source].first + state.runs[source].size - right
    scatter(state, _draw_anchors(state, locus, side, start, cut, angle), target, rest, True)
    new, pool = state.runs[target], state.pool
    new.size -= rest > 0  # the old knots resume in place of the cut
    log_head = _log_head(state, locus, side, new.first, new.first + new.size, cut, angle)
    for i in range(new.first + 1, new.first + new.size):
        pool[KIND, i] = min(pool[KIND, i], SKELETON)
    append_knots(state, target, source, right)
    return log_head


@jit_inner
def regrow(
    state: State, locus: int, side: int, source: int, target: int, start: Start, reach: float
) -> float:
    """Carry a run to a new start under the selection of `side`, and return the log Hastings ratio.

    The cut follows the later start by `reach` times the time that the change would take to diffuse.
    """
    first, pool, end = state.runs[source].first, state.pool, state.cells[state.loci[locus].last_cell].end
    later = max(start[0], pool[TIME, first])
    cut = later + reach * (abs(start[0] - pool[TIME, first]) + (start[2] - pool[ANGLE, first]) ** 2)
    if later >= end or (cut >= end and state.rng.random() < 0.2):
        cut = math.inf
    elif cut == later:
        return -math.inf
    else:
        cut = min(cut, end)
    right, angle, log_head = cut_head(state, locus, side, source, cut)
    return join_head(state, locus, side, source, right, target, start, cut, angle) - log_head
