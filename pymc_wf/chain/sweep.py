"""The chain's loop."""

from pymc_wf._numba import jit_inner, jit_leaf
from pymc_wf.augmented.density import MAX_SKELETON, MAX_SKELETONS
from pymc_wf.chain.laws import workload
from pymc_wf.chain.moves.blocks import update_blocks
from pymc_wf.chain.moves.parameters import update_round
from pymc_wf.chain.moves.skeleton import refresh
from pymc_wf.chain.state import (
    ANCHOR,
    ANGLE,
    BLOCK_MOVE,
    CELL,
    CURRENT,
    KIND,
    PARAMETER_MOVE,
    SHIFT_MOVE,
    START_MOVE,
    SUMMED,
    TIME,
    State,
)

# Bits that choose the moves.
BLOCKS, SHIFTS, STARTS, PARAMETERS, REFRESH = (
    1 << move for move in (BLOCK_MOVE, SHIFT_MOVE, START_MOVE, PARAMETER_MOVE, PARAMETER_MOVE + 1)
)
EVERY_MOVE = BLOCKS | SHIFTS | STARTS | PARAMETERS | REFRESH
_PAUSE = 1e6  # knots and terms between returns to Python, which is when Ctrl-C is heard


@jit_inner
def _observe(state: State) -> None:
    """Add the anchors and the selection to the sums that the guide is fitted to."""
    pool, selection = state.pool, state.selection
    for locus in range(len(state.loci)):
        for i in range(state.runs[locus].first, state.runs[locus].first + state.runs[locus].size):
            if pool[KIND, i] == ANCHOR:
                cell = state.cells[int(pool[CELL, i])]
                cell.sum, cell.squares = cell.sum + pool[ANGLE, i], cell.squares + pool[ANGLE, i] ** 2
    for epoch in range(selection.shape[1]):
        for k in range(selection.shape[2]):
            selection[SUMMED, epoch, k] += selection[CURRENT, epoch, k]
    state.status[0].observed += 1


@jit_leaf
def advance(state: State, sweeps: int, moves: int) -> int:
    """Make up to `sweeps` sweeps and return how many, or −1 − l if locus l's skeleton is past a limit."""
    done = 0.0
    for sweep in range(sweeps):
        total, largest, worst = 0.0, 0.0, 0
        for locus in range(len(state.loci)):
            work = workload(state, locus, CURRENT, state.pool[TIME, state.runs[locus].first])
            total += work
            if not work <= largest:
                largest, worst = work, locus
        if not (largest <= MAX_SKELETON and total <= MAX_SKELETONS):
            return -1 - worst
        # The parameters' moves renew part of the skeleton too, so with them it is refreshed half as often.
        if moves & REFRESH and not (sweep & 1 and moves & PARAMETERS and len(state.members)):
            for locus in range(len(state.loci)):
                refresh(state, locus)
        if moves & BLOCKS:
            update_blocks(state)
        chosen = moves if state.rng.random() < state.status[0].redraws else moves & ~SHIFTS
        for index in range(len(state.rounds)):
            turn = state.rounds[index]
            if turn.first < turn.stop and chosen & 1 << turn.move:
                update_round(state, index)
        if state.status[0].tuning:
            _observe(state)
        done += (total + len(state.inputs)) * (2 + len(state.rounds))
        if done > _PAUSE:
            return sweep + 1
    return sweeps
