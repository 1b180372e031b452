"""Choosing how far each anchor shifts.

Under strong selection bridges are accepted only when short, and σ hardly moves while the path stands
still. The *guide* (see `guide`) is a Gaussian approximation, with precision CCᵀ, to the anchors that stay
clear of the boundaries. It suggests how they should follow a new σ, and a fresh draw of them all. Before
and after them lie the *tails*, where the distance from the boundary grows or decays exponentially, and
is scaled rather than shifted. These are only proposals: the ratio carries every exact k.
"""

import math

from pymc_wf._numba import jit_inner
from pymc_wf.chain.moves.shift_knots import fade, ramp
from pymc_wf.chain.state import ANCHOR, ANGLE, CELL, CURRENT, KIND, PROPOSED, TIME, State
from pymc_wf.model.selection import evaluate


@jit_inner
def can_shift(state: State, locus: int) -> bool:
    """Whether the guide moves some anchor and all such are alive, which a shift does not change."""
    about, first = state.loci[locus], state.runs[locus].first
    if about.first_guided > about.last_cell:
        return False
    return not about.born or state.pool[TIME, first] < state.cells[about.first_guided].end


@jit_inner
def _respond(state: State, locus: int, to_proposal: bool, start: float) -> None:
    """Set each `shift` to C⁻¹ times the force that a change of σ·η and a push on the start exert."""
    about, cells, selection = state.loci[locus], state.cells, state.selection
    for j in range(about.first_cell, about.last_cell + 1):
        cell = cells[j]
        now = evaluate(selection[CURRENT, cell.epoch], cell.middle)
        change = (
            evaluate(selection[PROPOSED, cell.epoch], cell.middle) - now if to_proposal else now - cell.usual
        )
        cell.shift = cell.force_here * change + cell.force_start * start
        if j > about.first_cell:
            cells[j - 1].shift += cell.force_before * change
    solved = 0.0
    for j in range(about.first_cell, about.last_cell + 1):
        solved = cells[j].shift = (cells[j].shift - cells[j].link * solved) / cells[j].root


@jit_inner
def _solve(state: State, locus: int) -> None:
    """Multiply the shifts by C⁻ᵀ."""
    about, later = state.loci[locus], 0.0
    for j in range(about.last_cell, about.first_cell - 1, -1):
        cell = state.cells[j]
        cell.shift = (cell.shift - later) / cell.root
        later = cell.link * cell.shift


@jit_inner
def aim_response(state: State, locus: int, push: float) -> None:
    """Shifts by the change in the guide's mean under the proposed selection and a start moved by `push`.

    They are linear in the changes, so the reverse move finds their negatives.
    """
    _respond(state, locus, True, push)
    _solve(state, locus)
    state.cells[state.loci[locus].first_cell].shift += push


@jit_inner
def aim_redraw(state: State, locus: int, turn: float) -> float:
    """Shifts that rotate the anchors by `turn` towards a new draw from the guide; the log proposal ratio."""
    about, run, pool, cells = state.loci[locus], state.runs[locus], state.pool, state.cells
    _respond(state, locus, False, pool[ANGLE, run.first] - cells[about.first_cell].mean)
    keep, noise, later, log_ratio = math.cos(turn), math.sin(turn), 0.0, 0.0
    for i in range(run.first + run.size - 1, run.first, -1):
        if pool[KIND, i] == ANCHOR:
            cell = cells[int(pool[CELL, i])]
            if cell.guided:
                old = cell.root * (pool[ANGLE, i] - cell.mean) + later - cell.shift
                new = keep * old + noise * state.rng.standard_normal()
                cell.shift, log_ratio = new - old, log_ratio + 0.5 * (new * new - old * old)
            later = cell.link * (pool[ANGLE, i] - cell.mean)
    _solve(state, locus)
    return log_ratio


@jit_inner
def _clearance(u: float, upper: bool) -> float:
    return math.pi - u if upper else u


@jit_inner
def _next_key(state: State, knot: int, limit: int, way: int) -> int:
    """The next key, or else `limit`. An anchor on the date of a birth is no key, as it cannot move."""
    pool = state.pool
    for i in range(knot + way, limit, way):
        has_floor = pool[KIND, i] == ANCHOR and state.cells[int(pool[CELL, i])].floor > 0.0
        if has_floor and pool[TIME, i] != pool[TIME, limit]:
            return i
    return limit


@jit_inner
def _follow_tail(state: State, near: int, limit: int, way: int) -> float:
    """Shift the anchors beyond the guided knot `near`, going `way` (±1); return the log Jacobian.

    At each *key* anchor the clearance above its `floor` is scaled, and between keys the shift is linear.
    The tail ends at a key below its floor, where the reverse move's ends too.
    """
    pool, cells, selection = state.pool, state.cells, state.selection
    cell, log_jacobian = cells[int(pool[CELL, near])], 0.0
    upper = cells[int(pool[CELL, near]) + way].mean > 0.5 * math.pi
    sign = -1.0 if upper else 1.0
    growth = math.log(1.0 + sign * cell.shift / _clearance(pool[ANGLE, near], upper))
    while near != limit and cell.shift != 0.0:
        far, before, after = _next_key(state, near, limit, way), cell.shift, 0.0
        cell, span = cells[int(pool[CELL, far])], abs(pool[TIME, far] - pool[TIME, near])
        change = evaluate(selection[PROPOSED, cell.epoch], cell.middle)
        growth += 0.25 * way * sign * span * (change - evaluate(selection[CURRENT, cell.epoch], cell.middle))
        room = _clearance(pool[ANGLE, far], upper) - cell.floor
        if pool[KIND, far] == ANCHOR and cell.floor > 0.0 and room > 0.0:
            after = cell.shift = sign * room * math.expm1(growth)
            log_jacobian += growth
        if not abs(after) + abs(growth) < 10.0:  # out of range either way, or NaN
            return -math.inf
        first, last = fade(state, near, before, span, cell.pace), fade(state, far, after, span, cell.pace)
        for i in range(near + way, far, way):
            if pool[KIND, i] == ANCHOR:
                shift = ramp(before, pool[TIME, i] - pool[TIME, near], first)
                cells[int(pool[CELL, i])].shift = shift + ramp(after, pool[TIME, i] - pool[TIME, far], last)
        near = far if after else limit
    return log_jacobian


@jit_inner
def follow_tails(state: State, locus: int, both: bool) -> float:
    """Extend the guided anchors' shifts to the late tail or to `both`, and return the log Jacobian."""
    about, run, pool, log_jacobian = state.loci[locus], state.runs[locus], state.pool, 0.0
    # A start that is not born is tied to its first anchor, which ends the tail in its place.
    first, last = run.first + (not about.born), run.first + run.size - 1
    for i in range(run.first + 1, last + 1):
        if pool[KIND, i] == ANCHOR:
            j = int(pool[CELL, i])
            if both and j == about.first_guided and j > about.first_cell and not state.cells[j].clear:
                log_jacobian += _follow_tail(state, i, first, -1)
            if j == about.last_guided and i < last:
                log_jacobian += _follow_tail(state, i, last, 1)
    return log_jacobian
