"""Accepting or rejecting proposed blocks, with few calls of the model.

Blocks that share no term are judged in the same round, by one call. When each term depends on one
place there is one round, so a sweep's cost is linear in the dates and the loci.
"""

import math
from typing import Any

from pymc_wf._numba import jit_inner, jit_leaf
from pymc_wf.chain.adapt.step_sizes import acceptance, credit, reward
from pymc_wf.chain.calls import evaluate_model
from pymc_wf.chain.cells import fill_cells, show
from pymc_wf.chain.state import OF_PATH, SWAP, WALK, WALK_STEP, State


@jit_inner
def _learn(state: State, index: int, chance: float) -> None:
    """Reward a block's step sizes and its move by how far it went, in posterior standard deviations."""
    block, pins, about, gain = state.blocks[index], state.pins, state.loci[state.blocks[index].locus], 0.0
    for j in range(block.first, block.last + 1 if chance else 0):
        step = pins[j].angle - pins[j + about.first - about.new_first].angle
        gain += chance * min((step / state.sites[pins[j].site].spread) ** 2, 4.0)
    credit(state, block.locus, block.move, gain, block.work)
    if block.move > WALK:
        reward(state.steps[block.locus, block.move], block.step_jitter, gain)
        return
    reward(
        state.site_steps[block.length_site, block.move],
        block.length_jitter,
        gain / (block.last + 2 - block.first),
    )
    if block.move == WALK:
        reward(state.site_steps[block.step_site, WALK_STEP], block.step_jitter, gain)


@jit_inner
def _decide(state: State, index: int) -> None:
    block, pins, about = state.blocks[index], state.pins, state.loci[state.blocks[index].locus]
    chance = acceptance(state, OF_PATH, block.log_ratio)
    block.accepted = state.rng.random() < chance
    if state.status[0].tuning:
        _learn(state, index, chance)
    for j in range(block.first, block.last + 1 if block.accepted else 0):
        i = j + about.first - about.new_first
        pins[SWAP] = pins[i]
        pins[i] = pins[j]
        pins[j] = pins[SWAP]
        pins[j].partner = i  # the next block may begin here


@jit_inner
def submit(state: State, count: int, first: int, last: int, new_start: bool, log_ratio: float) -> int:
    """Take block `count`, between two proposed pins that have their values; return how many now wait."""
    block, about = state.blocks[count], state.loci[state.blocks[count].locus]
    if log_ratio > -math.inf:
        back = about.first - about.new_first
        log_ratio += fill_cells(state, first, last, first + back, last + back)
    block.log_ratio, block.work = log_ratio, state.status[0].work - block.work
    block.first, block.last = first + (not new_start), last
    since, stop = state.pins[min(block.first, last)].first_anchor, state.pins[last].stop_anchor
    if log_ratio > -math.inf and block.first <= last and since < stop:
        block.first_place, block.last_place = state.anchors[since].place, state.anchors[stop - 1].place
        return count + 1
    _decide(state, count)
    return count


@jit_leaf
def assign_rounds(blocks: Any, count: int, places: Any) -> int:
    """Put each block in the first round that has none sharing a term with it; return how many rounds."""
    rounds = 0
    for b in range(count):
        blocks[b].mark = -1  # the last block that found round b taken
        earlier = b - 1
        while earlier >= 0 and blocks[earlier].last_place >= places[blocks[b].first_place].reach:
            blocks[blocks[earlier].turn].mark = b
            earlier -= 1
        blocks[b].turn = 0
        while blocks[blocks[b].turn].mark == b:
            blocks[b].turn += 1
        rounds = max(rounds, blocks[b].turn + 1)
    return rounds


@jit_inner
def _mark(state: State, index: int, owner: int) -> None:
    for place in range(state.blocks[index].first_place, state.blocks[index].last_place + 1):
        state.places[place].owner = owner


@jit_inner
def _owner(state: State, term: int) -> int:
    """The block that has changed a term, or -1."""
    if state.outputs[term] == state.terms[term].value:
        return -1
    for j in range(state.terms[term].first, state.terms[term].last + 1):
        if state.places[j].owner >= 0:
            return state.places[j].owner
    return -1


@jit_inner
def settle(state: State, count: int) -> None:
    blocks, outputs, terms = state.blocks, state.outputs, state.terms
    for turn in range(assign_rounds(blocks, count, state.places)):
        changed = False
        for b in range(count):
            if blocks[b].turn == turn:
                changed |= show(state, blocks[b].locus, blocks[b].first, blocks[b].last)
                _mark(state, b, b)
        if changed:  # a lost allele stays at 0
            evaluate_model(state)
        for t in range(len(terms) * changed):
            b = _owner(state, t)
            if b >= 0:
                blocks[b].log_ratio += outputs[t] - terms[t].value
        for b in range(count):
            if blocks[b].turn == turn:
                _decide(state, b)
        for t in range(len(terms) * changed):
            b = _owner(state, t)
            if b >= 0 and blocks[b].accepted:
                terms[t].value = outputs[t]
        for b in range(count):
            block, about = blocks[b], state.loci[blocks[b].locus]
            if block.turn == turn:
                _mark(state, b, -1)
                if not block.accepted:
                    back = about.first - about.new_first
                    show(state, block.locus, block.first + back, block.last + back)
