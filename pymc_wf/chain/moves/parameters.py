"""Metropolis steps on the model's parameters, each with the paths that it acts on.

| move | the paths | it suits |
|---|---|---|
| centred | keep their values at the pins | counts that say more than the diffusion does |
| noncentred | keep their noise (`transport`) | a diffusion that says more: strong selection |

After a new t₀ or x₀ the first pins are redrawn from the neutral bridge, as is a pin at a change that moves.
So, half of the time, are the pins that a change of mutation moves across.

The items of a round share no term and no locus, so one call of the model serves them all, and each is
accepted or rejected alone.
"""

import math

from pymc_wf._numba import jit_inner
from pymc_wf.chain.adapt.step_sizes import scale
from pymc_wf.chain.bridges import connect, start_ratio
from pymc_wf.chain.calls import evaluate_model
from pymc_wf.chain.cells import fill_cells, show
from pymc_wf.chain.laws import CHANGED, SAME, adopt, lay_pins, read_law, same_mutation
from pymc_wf.chain.moves.parameter_proposals import decide, propose
from pymc_wf.chain.moves.transport import spread_from_pivot
from pymc_wf.chain.state import NONCENTRED, State

_RELEASES = 0.5  # the share of such moves; the rest hold the pins, which suits large samples


@jit_inner
def _first_held_time(state: State, locus: int, reach: float) -> float:
    """After a new start, `reach` times as long as the change would take to diffuse. It is symmetric."""
    about = state.loci[locus]
    old, new = state.pins[about.first], state.pins[about.new_first]
    end = state.sites[about.stop_site - 1].time
    time = max(old.time, new.time) + reach * (abs(new.time - old.time) + (new.angle - old.angle) ** 2)
    return time if time <= end or state.rng.random() < 0.2 else end  # now and then the end is loose too


@jit_inner
def _hold_pins(state: State, locus: int, since: float) -> None:
    """From a time on, give each proposed pin the value of any current pin at the same time."""
    about, pins, i = state.loci[locus], state.pins, state.loci[locus].first
    pins[about.new_first].partner = about.first
    for j in range(about.new_first + 1, about.new_last + 1):
        while i < about.last and pins[i].time < pins[j].time:
            i += 1
        if i > about.first and pins[i].time == pins[j].time >= since:
            pins[j].partner, pins[j].angle, pins[j].x = i, pins[i].angle, pins[i].x


@jit_inner
def _moves_a_change(state: State, locus: int) -> bool:
    about = state.loci[locus]
    for e in range(about.epochs - 1):
        if state.epochs[about.law + e].end != state.epochs[about.new_law + e].end:
            return True
    return False


@jit_inner
def _release_crossed(state: State, locus: int) -> None:
    """Loosen the held pins that are now in another epoch, with other mutation rates.

    Without mutation a pin may have to be on a boundary, and with it cannot be. Were such a pin always held,
    the change could never pass it.
    """
    about = state.loci[locus]
    for j in range(about.new_first + 1, about.new_last + 1):
        pin = state.pins[j]
        if pin.partner < 0:
            continue
        before = state.pins[pin.partner].epoch
        crossed = before - about.law != pin.epoch - about.new_law
        if crossed and not same_mutation(state, before, pin.epoch):
            pin.partner = -1


@jit_inner
def _propose_path(state: State, locus: int, move: int, reach: float) -> float:
    """Propose the locus's path for the model's output, and return the log Hastings ratio."""
    about, verdict = state.loci[locus], read_law(state, locus)
    if verdict != CHANGED:
        return 0.0 if verdict == SAME else -math.inf
    about.moved, same_t0 = True, state.pins[about.first].time == state.pins[about.new_first].time
    lay_pins(state, locus)
    _hold_pins(state, locus, _first_held_time(state, locus, 0.0 if move == NONCENTRED and same_t0 else reach))
    if _moves_a_change(state, locus) and state.rng.random() < _RELEASES:
        _release_crossed(state, locus)
    log_ratio = spread_from_pivot(state, locus, 0.0, 0.0) if move == NONCENTRED else 0.0
    if log_ratio > -math.inf:
        log_ratio += start_ratio(state, locus) + connect(state, about.new_first, about.new_last, False)
    if log_ratio > -math.inf:
        log_ratio += fill_cells(state, about.new_first, about.new_last, about.first, about.last)
    return log_ratio


@jit_inner
def _propose_paths(state: State, index: int) -> bool:
    """Propose a path for each locus that a round acts on; say if the model's input has changed."""
    turn, status, shown = state.rounds[index], state.status[0], False
    for locus in range(len(state.loci)):
        about, owner = state.loci[locus], state.owners[turn.row, len(state.terms) + locus]
        about.moved = False
        if owner < 0 or not state.items[turn.first + owner].log_ratio > -math.inf:
            continue
        item, work = state.items[turn.first + owner], status.work
        reach = scale(state.reaches[turn.first + owner], item.reach_jitter)
        item.log_ratio += _propose_path(state, locus, item.move, reach)
        if about.moved and item.log_ratio > -math.inf:
            shown |= show(state, locus, about.new_first, about.new_last)
        item.work += status.work - work
    return shown


@jit_inner
def update_round(state: State, index: int) -> None:
    turn, items, outputs, terms = state.rounds[index], state.items, state.outputs, state.terms
    owners = state.owners[turn.row]
    for i in range(turn.first, turn.stop):
        propose(state, i)
    evaluate_model(state)
    shown = _propose_paths(state, index)
    if shown:
        evaluate_model(state)
    for t in range(len(terms)):
        if owners[t] >= 0 and outputs[t] != terms[t].value:
            items[turn.first + owners[t]].log_ratio += outputs[t] - terms[t].value
    for i in range(turn.first, turn.stop):
        decide(state, i, turn.tally)
    for t in range(len(terms)):
        if owners[t] >= 0 and items[turn.first + owners[t]].accepted:
            terms[t].value = outputs[t]
    for locus in range(len(state.loci)):
        about = state.loci[locus]
        if about.moved and items[turn.first + owners[len(terms) + locus]].accepted:
            adopt(state, locus)
        elif about.moved and shown:
            show(state, locus, about.first, about.last)
