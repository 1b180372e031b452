"""The chain's loop."""

from pymc_wf.augmented import MAX_SKELETON, MAX_SKELETONS
from pymc_wf.chain.laws import workload
from pymc_wf.chain.parameters import update_round
from pymc_wf.chain.skeleton import refresh
from pymc_wf.chain.state import CURRENT, TIME, State
from pymc_wf.chain.tiling import update_blocks
from pymc_wf.jit import jit_leaf

REFRESH, BLOCKS, PARAMETERS = 1, 2, 4  # bits that choose the moves
EVERY_MOVE = REFRESH | BLOCKS | PARAMETERS
_PAUSE = 1e6  # knots and terms between returns to Python, which is when Ctrl-C is heard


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
        if moves & REFRESH:
            for locus in range(len(state.loci)):
                refresh(state, locus)
        if moves & BLOCKS:
            update_blocks(state)
        if moves & PARAMETERS:
            for index in range(len(state.rounds)):
                if state.rounds[index].first < state.rounds[index].stop:
                    update_round(state, index)
        done += (total + len(state.inputs)) * (2 + len(state.rounds))
        if done > _PAUSE:
            return sweep + 1
    return sweeps
