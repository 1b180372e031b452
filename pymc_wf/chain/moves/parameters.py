"""Metropolis steps on the model's parameters, each carrying the paths that it acts on.

The items of a round share no term and no locus, so one call of the model serves them all, and each is
accepted or rejected alone. The guide's redraws are items too, one for each locus, that move no parameter.
"""

import math

from pymc_wf._numba import jit_inner
from pymc_wf.chain.adapt.step_sizes import scale
from pymc_wf.chain.calls import evaluate_model
from pymc_wf.chain.laws import adopt_law, read_law, read_start, show_anchors, workload
from pymc_wf.chain.moves.birth import regrow
from pymc_wf.chain.moves.parameter_proposals import REWINDS, SIMULATES, STILL, TURNS, decide, propose, screen
from pymc_wf.chain.moves.resimulate import simulate
from pymc_wf.chain.moves.resimulate_rise import can_rewind, rewind
from pymc_wf.chain.moves.shift import aim_redraw, aim_response, can_shift, follow_tails
from pymc_wf.chain.moves.shift_knots import log_correction
from pymc_wf.chain.moves.skeleton import prune, reweight
from pymc_wf.chain.state import ANGLE, CURRENT, PROPOSED, SHIFT_MOVE, TIME, State, adopt_run
from pymc_wf.model.process import to_angle


@jit_inner
def _affordable(state: State, locus: int, old_start: float, new_start: float) -> bool:
    """Whether the two skeletons are of like size. The test is symmetric, so failing it only rejects."""
    least, most = math.inf, 0.0
    for side in range(2):
        for start in (old_start, new_start):
            work = workload(state, locus, side, start)
            if not work < math.inf:
                return False
            least, most = min(least, work), max(most, work)
    return most <= 1000.0 + 5.0 * least


@jit_inner
def _shift(state: State, locus: int) -> float:
    """Carry out the shifts that the guide has aimed."""
    state.loci[locus].shifted = True
    log_ratio = follow_tails(state, locus, True)
    if not log_ratio > -math.inf:
        return -math.inf
    return log_ratio + reweight(state, locus, locus, len(state.loci) + locus, True)


@jit_inner
def _carry(state: State, locus: int, carry: int, reach: float) -> float:
    """Propose the locus's run for the model's proposed output, and return the log Hastings ratio."""
    about, outputs, first = state.loci[locus], state.outputs, state.runs[locus].first
    t0, x0 = outputs[PROPOSED, about.t0_at], outputs[PROPOSED, about.x0_at]
    if not (abs(t0) < math.inf and 0.0 <= x0 <= 1.0):
        return -math.inf
    changed = read_law(state, locus, False)
    new_law = changed <= about.last_epoch
    new_start = t0 != outputs[CURRENT, about.t0_at] or x0 != outputs[CURRENT, about.x0_at]
    if not (new_law or new_start):
        return 0.0
    time, cell = read_start(state, locus)
    if not _affordable(state, locus, state.pool[TIME, first], time):
        return -math.inf
    start = time, cell, to_angle(x0) if new_start else state.pool[ANGLE, first]
    about.moved, log_ratio, source, target = True, 0.0, locus, len(state.loci) + locus
    if carry == SIMULATES:
        return simulate(state, locus, start, 0 if new_start else changed)
    if carry == REWINDS and can_rewind(state, locus, start):
        return rewind(state, locus, start)
    if carry != STILL and (about.pushable or not new_start) and can_shift(state, locus):
        aim_response(state, locus, start[2] - state.pool[ANGLE, first])
        return _shift(state, locus)
    # When both change, the reverse of either order is the other one.
    law_first = new_law and (not new_start or state.rng.random() < 0.5)
    for turn in range(new_law + new_start):
        to = 2 * len(state.loci) + 1 if turn == 0 and new_law and new_start else target
        if law_first == (turn == 0):
            log_ratio += reweight(state, locus, source, to, False)
        else:
            log_ratio += regrow(state, locus, PROPOSED if law_first else CURRENT, source, to, start, reach)
        if not log_ratio > -math.inf:
            return -math.inf
        source = to
    return log_ratio


@jit_inner
def _redraw(state: State, locus: int, turn: float) -> float:
    """Propose the locus's guided anchors afresh, under the present parameters."""
    if not can_shift(state, locus):
        return -math.inf
    state.loci[locus].moved = True
    read_law(state, locus, False)
    return aim_redraw(state, locus, turn) + _shift(state, locus)


@jit_inner
def _show(state: State, locus: int) -> bool:
    """Give the model a locus's proposed run, with a drawn x0 that a shift has moved."""
    about, run, inputs = state.loci[locus], len(state.loci) + locus, state.inputs
    if about.logit_at >= 0 and state.outputs[PROPOSED, about.x0_at] == state.outputs[CURRENT, about.x0_at]:
        angle = state.pool[ANGLE, state.runs[run].first]
        if angle != state.pool[ANGLE, state.runs[locus].first]:
            about.saved_logit, inputs[about.logit_at] = (
                inputs[about.logit_at],
                2.0 * math.log(math.tan(0.5 * angle)),
            )
    return show_anchors(state, locus, run)


@jit_inner
def _carry_loci(state: State, index: int) -> bool:
    """Propose a run for each locus that a round acts on; say if the model's input has changed."""
    turn, shown = state.rounds[index], False
    for locus in range(len(state.loci)):
        about, owner = state.loci[locus], state.owners[turn.row, len(state.terms) + locus]
        about.moved, about.shifted, about.saved_logit = False, False, math.nan
        if owner < 0 or not state.items[turn.first + owner].log_ratio > -math.inf:
            continue
        item = state.items[turn.first + owner]
        if turn.move == SHIFT_MOVE:
            item.log_ratio += _redraw(state, locus, item.step)
        else:
            reach = scale(state.reaches[turn.first + owner], item.reach_jitter)
            item.log_ratio += _carry(state, locus, item.way & ~TURNS, reach)
        if about.moved and item.log_ratio > -math.inf:
            shown |= _show(state, locus)
    return shown


@jit_inner
def _judge(state: State, index: int) -> None:
    turn, loci = state.rounds[index], len(state.loci)
    for i in range(turn.first, turn.stop):
        screen(state, i, turn.move)
    for locus in range(loci):
        if state.loci[locus].shifted:
            item = state.items[turn.first + state.owners[turn.row, len(state.terms) + locus]]
            if item.accepted:
                item.log_ratio += log_correction(state, loci + locus)
                prune(state, loci + locus)
    for i in range(turn.first, turn.stop):
        decide(state, i)


@jit_inner
def update_round(state: State, index: int) -> None:
    turn, items, outputs = state.rounds[index], state.items, state.outputs
    owners, terms = state.owners[turn.row], len(state.terms)
    for i in range(turn.first, turn.stop):
        propose(state, i, turn.move)
    if turn.move == SHIFT_MOVE:
        for i in range(outputs.shape[1]):
            outputs[PROPOSED, i] = outputs[CURRENT, i]
    else:
        evaluate_model(state)
    shown = _carry_loci(state, index)
    if shown:
        evaluate_model(state)
    for t in range(terms):
        if owners[t] >= 0 and outputs[PROPOSED, t] != outputs[CURRENT, t]:
            items[turn.first + owners[t]].log_ratio += outputs[PROPOSED, t] - outputs[CURRENT, t]
    _judge(state, index)
    for t in range(terms):
        if owners[t] >= 0 and items[turn.first + owners[t]].accepted:
            outputs[CURRENT, t] = outputs[PROPOSED, t]
    for locus in range(len(state.loci)):
        about = state.loci[locus]
        if about.moved and items[turn.first + owners[terms + locus]].accepted:
            adopt_law(state, locus)
            adopt_run(state, locus)
        elif about.moved and shown:
            show_anchors(state, locus, locus)
            if not math.isnan(about.saved_logit):
                state.inputs[about.logit_at] = about.saved_logit
