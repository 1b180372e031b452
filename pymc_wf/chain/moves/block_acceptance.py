"""Accepting or rejecting proposed blocks, with few calls of the model.

Blocks that share no term are judged in the same round, by one call. When each term depends on one
anchor there is one round, so a sweep's cost is linear in the dates and the loci.
"""

import math
from typing import Any

from pymc_wf._numba import jit_inner, jit_leaf
from pymc_wf.chain.adapt.step_sizes import acceptance, reward
from pymc_wf.chain.calls import evaluate_model
from pymc_wf.chain.laws import log_weight
from pymc_wf.chain.state import (
    ANCHOR,
    ANGLE,
    BLOCK_MOVE,
    CELL,
    CURRENT,
    KIND,
    NEW_ANGLE,
    NEW_X,
    PROPOSED,
    State,
    X,
)
from pymc_wf.model.process import to_frequency


@jit_inner
def _decide(state: State, index: int) -> None:
    block, pool = state.blocks[index], state.pool
    chance = acceptance(state, BLOCK_MOVE, block.log_ratio)
    block.accepted = state.rng.random() < chance
    if block.accepted:
        for i in range(block.first, block.last + 1):
            pool[ANGLE, i], pool[X, i] = pool[NEW_ANGLE, i], pool[NEW_X, i]
    if state.status[0].tuning:
        if block.tile_dial >= 0:
            reward(state.tiles[block.tile_dial], block.tile_jitter, chance * block.length**1.5)
        if block.walk_dial >= 0:
            reward(
                state.walks[block.walk_dial], block.walk_jitter, chance * math.exp(2.0 * block.walk_jitter)
            )


@jit_inner
def submit(state: State, locus: int, count: int, first: int, last: int, log_ratio: float) -> int:
    """Take block `count`, with new angles from knot `first` to `last`; return how many now wait."""
    block, pool = state.blocks[count], state.pool
    if not log_ratio > -math.inf:
        block.log_ratio = -math.inf
        _decide(state, count)
        return count
    for i in range(first, last + 1):
        pool[NEW_X, i] = to_frequency(pool[NEW_ANGLE, i])
    log_ratio += log_weight(state, locus, first, last, NEW_X, CURRENT, 0.0)
    block.log_ratio = log_ratio - log_weight(state, locus, first, last, X, CURRENT, 0.0)
    block.first, block.last = first, last
    block.first_cell, block.last_cell = (
        int(pool[CELL, first]),
        int(pool[CELL, last]) - (pool[KIND, last] != ANCHOR),
    )
    if block.first_cell <= block.last_cell:
        return count + 1
    _decide(state, count)
    return count


@jit_leaf
def assign_rounds(blocks: Any, count: int, cells: Any) -> int:
    """Put each block in the first round that has none sharing a term with it; return how many rounds."""
    rounds = 0
    for b in range(count):
        blocks[b].mark = -1  # the last block that found round b taken
        earlier = b - 1
        while earlier >= 0 and blocks[earlier].last_cell >= cells[blocks[b].first_cell].reach:
            blocks[blocks[earlier].round].mark = b
            earlier -= 1
        blocks[b].round = 0
        while blocks[blocks[b].round].mark == b:
            blocks[b].round += 1
        rounds = max(rounds, blocks[b].round + 1)
    return rounds


@jit_inner
def _show(state: State, index: int, row: int, owner: int) -> None:
    block, pool = state.blocks[index], state.pool
    for i in range(block.first, block.last + 1):
        if pool[KIND, i] == ANCHOR:
            cell = state.cells[int(pool[CELL, i])]
            state.inputs[cell.input], cell.owner = pool[row, i], owner


@jit_inner
def _owner(state: State, term: int) -> int:
    for j in range(state.terms[term].first, state.terms[term].last + 1):
        if state.cells[j].owner >= 0:
            return state.cells[j].owner
    return -1


@jit_inner
def _learn_ease(state: State, index: int) -> None:
    block = state.blocks[index]
    for j in range(block.first_cell, block.last_cell + 1):
        cell = state.cells[j]
        if j != block.walk_dial and not math.isnan(cell.change):
            cell.ease += 0.02 * (math.exp(min(cell.change, 0.0)) - cell.ease)
        cell.change = 0.0


@jit_inner
def settle(state: State, count: int) -> None:
    blocks, outputs, terms, tuning = state.blocks, state.outputs, state.terms, state.status[0].tuning
    for turn in range(assign_rounds(blocks, count, state.cells)):
        for b in range(count):
            if blocks[b].round == turn:
                _show(state, b, NEW_X, b)
        evaluate_model(state)
        for t in range(len(terms)):
            b = _owner(state, t)
            if b >= 0 and outputs[PROPOSED, t] != outputs[CURRENT, t]:
                blocks[b].log_ratio += outputs[PROPOSED, t] - outputs[CURRENT, t]
                if tuning and terms[t].first == terms[t].last:
                    state.cells[terms[t].first].change += outputs[PROPOSED, t] - outputs[CURRENT, t]
        for b in range(count):
            if blocks[b].round == turn:
                _decide(state, b)
                if tuning:
                    _learn_ease(state, b)
        for t in range(len(terms)):
            b = _owner(state, t)
            if b >= 0 and blocks[b].accepted:
                outputs[CURRENT, t] = outputs[PROPOSED, t]
        for b in range(count):
            if blocks[b].round == turn:
                _show(state, b, X, -1)
