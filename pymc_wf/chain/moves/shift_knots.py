"""Moving all of a path's knots at once, by a shift in angle that is linear between anchors.

The knots keep their distances from their neighbours, so k changes little however many there are, and the
map has unit Jacobian. `shift` chooses the anchors' shifts.

The exact k is dear, so a shift is first judged with a rough one. If it passes, it is judged again on the
ratio of the two, which restores exactness (delayed acceptance: Christen and Fox 2005).
"""

import math
from typing import Any

from pymc_wf._numba import jit_inner, jitable
from pymc_wf.chain.bridges import kernel_ratio
from pymc_wf.chain.state import ANCHOR, ANGLE, CELL, KIND, NEW_ANGLE, NEW_X, TIME, State, X, epoch_at
from pymc_wf.model.process import to_frequency


@jit_inner
def start_shift(state: State, locus: int, knot: int) -> float:
    """The shift of a run's first knot, which is its anchor's unless it is a birth."""
    is_birth = state.loci[locus].born and state.pool[KIND, knot] != ANCHOR
    return 0.0 if is_birth else state.cells[int(state.pool[CELL, knot])].shift


@jitable
def fade_time(clearance: Any, pace: Any) -> Any:
    """About how long a path stays clear of a boundary that it starts `clearance` from."""
    return 1.0 / (8.0 / clearance**2 + pace)


@jit_inner
def fade(state: State, knot: int, shift: float, span: float, pace: float) -> float:
    """The time, at most `span`, over which a knot's shift should die out towards a boundary."""
    halfway = state.pool[ANGLE, knot] + 0.5 * shift  # the same in the reverse move
    return min(span, fade_time(min(halfway, math.pi - halfway), pace)) if shift else span


@jit_inner
def ramp(shift: float, lag: float, time: float) -> float:
    return shift * (1.0 - abs(lag) / time) if abs(lag) < time else shift * (lag == 0.0)


@jit_inner
def _log_base(old: float, new: float, theta1: float, theta2: float) -> float:
    """The ratio of Beta(θ₁, θ₂) densities in angle; NaN, which rejects, to or from a boundary."""
    if old == new:
        return 0.0
    if not (0.0 < old < 1.0 and 0.0 < new < 1.0):
        return math.nan
    return (theta1 - 0.5) * math.log(new / old) + (theta2 - 0.5) * math.log((1.0 - new) / (1.0 - old))


@jit_inner
def _rough_ratio(state: State, epoch: int, i: int) -> float:
    """The log ratio of k from knot i − 1 to i, as if it were Gaussian; NaN too near a boundary for that."""
    pool, rates, total = state.pool, state.epochs[epoch], 0.0
    span = pool[TIME, i] - pool[TIME, i - 1]
    for row, sign in ((NEW_ANGLE, 1.0), (ANGLE, -1.0)):
        x, y = pool[row + 1, i - 1], pool[row + 1, i]
        ours, others = math.sqrt(x * y), math.sqrt((1.0 - x) * (1.0 - y))
        if not min(ours, others) > 2.0 * span:
            return math.nan
        pull = (rates.theta1 - 0.5) * (rates.theta1 - 1.5) / ours + (rates.theta2 - 0.5) * (
            rates.theta2 - 1.5
        ) / others
        total -= sign * ((pool[row, i] - pool[row, i - 1]) ** 2 / (2.0 * span) + span * pull / 8.0)
    ends = (pool[NEW_X, i - 1] / pool[X, i - 1]) * (pool[NEW_X, i] / pool[X, i])
    rests = (
        (1.0 - pool[NEW_X, i - 1]) * (1.0 - pool[NEW_X, i]) / ((1.0 - pool[X, i - 1]) * (1.0 - pool[X, i]))
    )
    return total - 0.5 * ((rates.theta1 - 0.5) * math.log(ends) + (rates.theta2 - 0.5) * math.log(rests))


@jit_inner
def _has_moved(state: State, i: int) -> bool:
    pool = state.pool
    moved = pool[NEW_ANGLE, i] != pool[ANGLE, i] or pool[NEW_ANGLE, i - 1] != pool[ANGLE, i - 1]
    return moved and pool[TIME, i] > pool[TIME, i - 1]


@jit_inner
def _displace_cell(state: State, left: int, right: int, before: float, after: float) -> float:
    """Shift the knots after `left` up to `right`."""
    pool, cell = state.pool, state.cells[int(state.pool[CELL, right])]
    rates, log_ratio = state.epochs[cell.epoch], 0.0
    early = late = pool[TIME, right] - pool[TIME, left]
    if not cell.clear:
        early, late = fade(state, left, before, early, cell.pace), fade(state, right, after, late, cell.pace)
    for i in range(left + 1, right + 1):
        shift = ramp(before, pool[TIME, i] - pool[TIME, left], early)
        shift += ramp(after, pool[TIME, i] - pool[TIME, right], late)
        u = pool[NEW_ANGLE, i] = pool[ANGLE, i] + shift
        if shift and not 0.0 < u < math.pi:
            return -math.inf
        pool[NEW_X, i] = to_frequency(u) if shift else pool[X, i]
        if _has_moved(state, i):
            rough = _rough_ratio(state, cell.epoch, i)
            log_ratio += kernel_ratio(state, cell.epoch, i - 1, i) if math.isnan(rough) else rough
            log_ratio += _log_base(pool[X, i], pool[NEW_X, i], rates.theta1, rates.theta2)
    return log_ratio


@jit_inner
def displace(state: State, locus: int, run: int) -> float:
    """Write a run's shifted knots to the new rows, and return the log ratio of their neutral densities."""
    about, found, pool = state.loci[locus], state.runs[run], state.pool
    left, before, log_ratio = found.first, start_shift(state, locus, found.first), 0.0
    u = pool[NEW_ANGLE, left] = pool[ANGLE, left] + before
    pool[NEW_X, left] = to_frequency(u) if before else pool[X, left]
    if before and not 0.0 < u < math.pi:
        return -math.inf
    if before and (about.stationary or about.born):
        rates = state.epochs[epoch_at(state, left)]
        log_ratio = _log_base(pool[X, left], pool[NEW_X, left], rates.theta1, rates.theta2)
    elif before and about.logit_at >= 0:  # its prior is a term, and a density in logit
        log_ratio = _log_base(pool[X, left], pool[NEW_X, left], 0.0, 0.0)
    for i in range(found.first + 1, found.first + found.size):
        if pool[KIND, i] == ANCHOR:
            after = state.cells[int(pool[CELL, i])].shift
            if pool[TIME, i] == pool[TIME, left]:
                pool[NEW_ANGLE, i], pool[NEW_X, i] = pool[NEW_ANGLE, left], pool[NEW_X, left]
            else:
                log_ratio += _displace_cell(state, left, i, before, after)
                if not log_ratio > -math.inf:
                    return -math.inf
            left, before = i, after
    return log_ratio


@jit_inner
def log_correction(state: State, run: int) -> float:
    """What `displace` left out of its log ratio, once the run's old and new rows have changed places."""
    found, total = state.runs[run], 0.0
    for i in range(found.first + 1, found.first + found.size):
        rough = _rough_ratio(state, epoch_at(state, i), i) if _has_moved(state, i) else math.nan
        if not math.isnan(rough):
            total += rough - kernel_ratio(state, epoch_at(state, i), i - 1, i)
    return total
