"""The rise of a new allele, simulated backwards from the first guided anchor.

No sample sees most of that rise, yet it holds σ and t₀ in place. Read backwards it is much like a decline
under the *mirrored* selection, −ση. That law has the same factors k and e^A as the path's own, and nearly
the same φ, so against it a stretch has only the weight exp{∫(c′ − c)dt} × ∏ (c − φ)/(c′ − φ′). Such a
decline would miss x₀, so it stops at a cut shortly after t₀, and the birth move's head does the rest.
"""

import math

from pymc_wf._numba import jit_inner
from pymc_wf.chain.laws import mirror_law, rate_at
from pymc_wf.chain.moves.birth import Start, cut_head, join_head
from pymc_wf.chain.moves.resimulate import draw_knots, lay_anchors
from pymc_wf.chain.moves.shift import aim_response, follow_tails
from pymc_wf.chain.moves.shift_knots import log_correction
from pymc_wf.chain.moves.skeleton import prune, reweight
from pymc_wf.chain.state import (
    ANCHOR,
    ANGLE,
    CELL,
    CURRENT,
    KIND,
    MIRRORED,
    PROPOSED,
    TIME,
    State,
    X,
    append_knots,
    epoch_at,
)
from pymc_wf.model.process import to_frequency
from pymc_wf.model.selection import tilt

_HEAD = 4.0  # its length, times the selection on a rare allele


@jit_inner
def can_rewind(state: State, locus: int, start: Start) -> bool:
    """Whether both starts are before the first guided anchor."""
    about, later = state.loci[locus], max(start[0], state.pool[TIME, state.runs[locus].first])
    return about.rewinds and later < state.cells[about.first_guided].end


@jit_inner
def _cut(state: State, locus: int, side: int, time: float, cell: int) -> float:
    strength = abs(state.selection[side, state.cells[cell].epoch, 0])
    return min(time + _HEAD / (strength + 1e-100), state.cells[state.loci[locus].first_guided].end)


@jit_inner
def _log_rise(state: State, side: int, first: int, last: int, cut: float, angle: float) -> float:
    """The weight of the knots from `first`, which follows the cut, to `last`, with the A's at both ends."""
    pool, selection = state.pool, state.selection[side]
    total = tilt(selection[epoch_at(state, first)], to_frequency(angle))
    total -= tilt(selection[epoch_at(state, last)], pool[X, last])
    for i in range(first, last + 1):
        epoch, x = epoch_at(state, i), pool[X, i]
        excess = state.laws[MIRRORED, epoch].ceiling - state.laws[side, epoch].ceiling
        total += excess * (pool[TIME, i] - max(pool[TIME, i - 1], cut))
        if pool[KIND, i] != ANCHOR:
            total += math.log(rate_at(state, side, epoch, x) / rate_at(state, MIRRORED, epoch, x))
    return total


@jit_inner
def _find_anchor(state: State, run: int, cell: int) -> int:
    knot = state.runs[run].first + 1
    while not (state.pool[KIND, knot] == ANCHOR and state.pool[CELL, knot] == cell):
        knot += 1
    return knot


@jit_inner
def rewind(state: State, locus: int, start: Start) -> float:
    """Shift a run from its first guided anchor on, simulate what comes before; the log Hastings ratio."""
    about, runs, spare = state.loci[locus], state.runs, 2 * len(state.loci)
    body, rise, old_body = spare + 1, spare + 2, spare + 3
    first, joint = runs[locus].first, _find_anchor(state, locus, about.first_guided)
    runs[old_body].first, runs[old_body].size = joint, first + runs[locus].size - joint
    aim_response(state, locus, 0.0)
    log_ratio = follow_tails(state, locus, False)
    if log_ratio > -math.inf:
        log_ratio += reweight(state, locus, old_body, body, True)
    if not log_ratio > -math.inf:
        return -math.inf
    log_ratio += log_correction(state, body)
    prune(state, body)

    mirror_law(state, locus, CURRENT)
    cut = _cut(state, locus, CURRENT, state.pool[TIME, first], int(state.pool[CELL, first]))
    right, angle, log_head = cut_head(state, locus, CURRENT, locus, cut)
    log_ratio -= log_head + _log_rise(state, CURRENT, right, joint, cut, angle)

    mirror_law(state, locus, PROPOSED)
    cut, cell = _cut(state, locus, PROPOSED, start[0], start[1]), start[1]
    while state.cells[cell].end < cut:
        cell += 1
    lay_anchors(state, locus, (cut, cell, 0.0), 0, about.first_guided, MIRRORED)
    state.pool[ANGLE, runs[spare].first + runs[spare].size - 1] = state.pool[ANGLE, runs[body].first]
    draw_knots(state, locus, rise, 1, runs[body].size, MIRRORED)
    first, joint = runs[rise].first, runs[rise].first + runs[rise].size - 1
    angle = state.pool[ANGLE, first]
    log_ratio += _log_rise(state, PROPOSED, first + 1, joint, cut, angle)
    append_knots(state, rise, body, runs[body].first + 1)
    target = len(state.loci) + locus
    return log_ratio + join_head(state, locus, PROPOSED, rise, first + 1, target, start, cut, angle)
