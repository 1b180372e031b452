"""Random-walk Metropolis on the model's parameters, each carrying the paths that it acts on.

The items of a round share no term and no locus, so one call of the model serves them all, and each is
accepted or rejected alone.
"""

import math

from pymc_wf.chain.calls import evaluate_model
from pymc_wf.chain.dials import acceptance, draw_jitter, reward, scale, signed
from pymc_wf.chain.head import regrow
from pymc_wf.chain.laws import adopt_law, read_law, read_start, show_anchors, workload
from pymc_wf.chain.skeleton import reweight
from pymc_wf.chain.state import ANGLE, CURRENT, PROPOSED, TIME, State, adopt_run
from pymc_wf.jit import jit_inner
from pymc_wf.process import to_angle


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
def _carry(state: State, locus: int, reach: float) -> float:
    """Propose the locus's run for the model's proposed output, and return the log Hastings ratio."""
    about, outputs, first = state.loci[locus], state.outputs, state.runs[locus].first
    t0, x0 = outputs[PROPOSED, about.t0_at], outputs[PROPOSED, about.x0_at]
    if not (abs(t0) < math.inf and 0.0 <= x0 <= 1.0):
        return -math.inf
    new_law = read_law(state, locus, False)
    new_start = t0 != outputs[CURRENT, about.t0_at] or x0 != outputs[CURRENT, about.x0_at]
    if not (new_law or new_start):
        return 0.0
    time, cell = read_start(state, locus)
    if not _affordable(state, locus, state.pool[TIME, first], time):
        return -math.inf
    start = time, cell, state.pool[ANGLE, first] if about.stationary else to_angle(x0)
    about.moved, log_ratio, source, target = True, 0.0, locus, len(state.loci) + locus
    # When both change, the reverse of either order is the other one.
    law_first = new_law and (not new_start or state.rng.random() < 0.5)
    for turn in range(new_law + new_start):
        to = 2 * len(state.loci) + 1 if turn == 0 and new_law and new_start else target
        if law_first == (turn == 0):
            log_ratio += reweight(state, locus, source, to)
        else:
            log_ratio += regrow(state, locus, PROPOSED if law_first else CURRENT, source, to, start, reach)
        if not log_ratio > -math.inf:
            return -math.inf
        source = to
    return log_ratio


@jit_inner
def _propose(state: State, first: int, stop: int) -> None:
    for i in range(first, stop):
        item = state.items[i]
        item.log_ratio, item.step_jitter, item.reach_jitter = 0.0, draw_jitter(state), draw_jitter(state)
        step = signed(state, scale(state, item.step_dial, item.step_jitter))
        for m in range(item.first, item.stop):
            member = state.members[m]
            member.saved = state.inputs[member.index]
            state.inputs[member.index] += step * member.weight


@jit_inner
def _decide(state: State, first: int, stop: int, move: int) -> None:
    for i in range(first, stop):
        item = state.items[i]
        chance = acceptance(state, move, item.log_ratio)
        item.accepted = state.rng.random() < chance
        if not item.accepted:
            for m in range(item.first, item.stop):
                state.inputs[state.members[m].index] = state.members[m].saved
        if state.status[0].tuning:
            earned = chance * math.exp(2.0 * item.step_jitter)
            reward(state, item.step_dial, item.step_jitter, earned)
            reward(state, item.reach_dial, item.reach_jitter, earned)


@jit_inner
def update_round(state: State, index: int) -> None:
    turn, items, outputs = state.rounds[index], state.items, state.outputs
    owners, terms, loci = state.owners[turn.row], len(state.terms), len(state.loci)
    _propose(state, turn.first, turn.stop)
    evaluate_model(state)
    shown = False
    for locus in range(loci):
        state.loci[locus].moved = False
        if owners[terms + locus] >= 0:
            item = items[turn.first + owners[terms + locus]]
            if item.log_ratio > -math.inf:
                item.log_ratio += _carry(state, locus, scale(state, item.reach_dial, item.reach_jitter))
                if state.loci[locus].moved and item.log_ratio > -math.inf:
                    shown |= show_anchors(state, locus, loci + locus)
    if shown:
        evaluate_model(state)
    for t in range(terms):
        if owners[t] >= 0 and outputs[PROPOSED, t] != outputs[CURRENT, t]:
            items[turn.first + owners[t]].log_ratio += outputs[PROPOSED, t] - outputs[CURRENT, t]
    _decide(state, turn.first, turn.stop, turn.move)
    for t in range(terms):
        if owners[t] >= 0 and items[turn.first + owners[t]].accepted:
            outputs[CURRENT, t] = outputs[PROPOSED, t]
    for locus in range(loci):
        if state.loci[locus].moved and items[turn.first + owners[terms + locus]].accepted:
            adopt_law(state, locus)
            adopt_run(state, locus)
        elif state.loci[locus].moved and shown:
            show_anchors(state, locus, locus)
