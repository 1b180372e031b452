"""A path simulated afresh under proposed parameters, for when the counts say little about them.

Given a path, σ is pinned to within about √σ, however wide its posterior. Here the proposal is the model's
own law of the knots, from the first epoch that the parameters change, so its density cancels and only the
model's terms are left in the ratio.
"""

from pymc_wf.chain.bridges import scatter
from pymc_wf.chain.calls import fill_selected
from pymc_wf.chain.head import Start
from pymc_wf.chain.skeleton import thin
from pymc_wf.chain.state import (
    ANCHOR,
    ANGLE,
    CELL,
    CURRENT,
    PROPOSED,
    START,
    State,
    X,
    copy_knot,
    epoch_at,
    put_knot,
    reserve,
)
from pymc_wf.jit import jit_inner
from pymc_wf.process import to_frequency
from pymc_wf.selection import tilt


@jit_inner
def _lay_anchors(state: State, locus: int, start: Start, epoch: int) -> int:
    """Fill a spare run with the knots that stay and the later anchors; return how many stay."""
    about, old, cells, run = state.loci[locus], state.runs[locus], state.cells, 2 * len(state.loci)
    first = last = reserve(state, run, old.size + about.last_cell + 1 - about.first_cell)
    pool, (time, cell, angle) = state.pool, start
    put_knot(pool, first, time, START, cell, angle, to_frequency(angle))
    for i in range(old.first + 1, old.first + old.size):
        if epoch_at(state, i) < epoch:
            last, cell = last + 1, int(pool[CELL, i]) + 1
            copy_knot(pool, i, last)
    kept = last + 1 - first
    for j in range(about.first_cell, about.last_cell + 1):
        cells[j].rate = state.laws[PROPOSED, cells[j].epoch].top if j >= cell else 0.0
        if j >= cell:
            last += 1
            put_knot(pool, last, cells[j].end, ANCHOR, j, 0.0, 0.0)
    state.runs[run].size = last + 1 - first
    return kept


@jit_inner
def _log_stationary(state: State, side: int, epoch: int, x: float) -> float:
    return 2.0 * tilt(state.selection[side, epoch], x) - state.laws[side, epoch].normaliser


@jit_inner
def simulate(state: State, locus: int, start: Start, epoch: int) -> float:
    """Propose the locus's run from `start`, keeping the epochs before `epoch`; the log Hastings ratio."""
    about, target = state.loci[locus], len(state.loci) + locus
    kept = _lay_anchors(state, locus, start, epoch)
    scatter(state, 2 * len(state.loci), target, 0, False)
    run, pool = state.runs[target], state.pool
    left, last = run.first + kept - 1, run.first + run.size - 1
    for i in range(left + 1, last + 1):
        if i == last or epoch_at(state, i) != epoch_at(state, i + 1):
            fill_selected(state, epoch_at(state, i), about.degree, left, i)
            left = i
    for i in range(run.first + kept, last + 1):
        pool[X, i] = to_frequency(pool[ANGLE, i])
    thin(state, target, run.first + kept, PROPOSED)
    if not about.stationary:
        return 0.0
    new = _log_stationary(state, PROPOSED, about.first_epoch, pool[X, run.first])
    return new - _log_stationary(state, CURRENT, about.first_epoch, pool[X, run.first])
