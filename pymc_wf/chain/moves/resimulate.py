"""A path simulated afresh under proposed parameters, for when the counts say little about them.

Given a path, σ is pinned to within about √σ, however wide its posterior. Here the proposal is the model's
own law of the knots, from the first epoch that the parameters change, so its density cancels and only the
model's terms are left in the ratio. `rewind` draws its knots in the same way, backwards.
"""

from pymc_wf._numba import jit_inner
from pymc_wf.chain.bridges import scatter
from pymc_wf.chain.calls import fill_selected
from pymc_wf.chain.moves.birth import Start
from pymc_wf.chain.moves.skeleton import thin
from pymc_wf.chain.state import (
    ANCHOR,
    ANGLE,
    CELL,
    CURRENT,
    MIRRORED,
    PROPOSED,
    START,
    State,
    X,
    copy_knot,
    epoch_at,
    put_knot,
    reserve,
)
from pymc_wf.model.process import to_frequency
from pymc_wf.model.selection import tilt


@jit_inner
def lay_anchors(state: State, locus: int, start: Start, epoch: int, last_cell: int, side: int) -> int:
    """Fill a spare run with the start, the knots before `epoch` and the later anchors; how many stay."""
    about, old, cells, run = state.loci[locus], state.runs[locus], state.cells, 2 * len(state.loci)
    first = last = reserve(state, run, old.size + about.last_cell + 2 - about.first_cell)
    pool, (time, cell, angle) = state.pool, start
    put_knot(pool, first, time, START, cell, angle, to_frequency(angle))
    for i in range(old.first + 1, old.first + old.size):
        if epoch_at(state, i) < epoch:
            last, cell = last + 1, int(pool[CELL, i]) + 1
            copy_knot(pool, i, last)
    kept = last + 1 - first
    for j in range(about.first_cell, last_cell + 1):
        cells[j].rate = state.laws[side, cells[j].epoch].top if j >= cell else 0.0
        if j >= cell:
            last += 1
            put_knot(pool, last, cells[j].end, ANCHOR, j, 0.0, 0.0)
    state.runs[run].size = last + 1 - first
    return kept


@jit_inner
def draw_knots(state: State, locus: int, target: int, kept: int, spare: int, side: int) -> None:
    """Fill `target` with the spare run's knots and a skeleton, drawn after the first `kept` under `side`.

    Under the mirrored law they are drawn backwards from the last one.
    """
    scatter(state, 2 * len(state.loci), target, spare, False)
    run, pool, way = state.runs[target], state.pool, -1 if side == MIRRORED else 1
    first, last = run.first + kept - 1, run.first + run.size - 1
    known, end = (first, last) if way > 0 else (last, first)
    for i in range(known + way, end + way, way):
        if i == end or epoch_at(state, i) != epoch_at(state, i + 1):
            fill_selected(state, side, epoch_at(state, max(known, i)), state.loci[locus].degree, known, i)
            known = i
    for i in range(first + 1, last + 1):
        pool[X, i] = to_frequency(pool[ANGLE, i])
    thin(state, target, first + 1, side)


@jit_inner
def _log_stationary(state: State, side: int, epoch: int, x: float) -> float:
    return 2.0 * tilt(state.selection[side, epoch], x) - state.laws[side, epoch].normaliser


@jit_inner
def simulate(state: State, locus: int, start: Start, epoch: int) -> float:
    """Propose the locus's run from `start`, keeping the epochs before `epoch`; the log Hastings ratio."""
    about, target = state.loci[locus], len(state.loci) + locus
    kept = lay_anchors(state, locus, start, epoch, about.last_cell, PROPOSED)
    draw_knots(state, locus, target, kept, 0, PROPOSED)
    run, pool = state.runs[target], state.pool
    if not about.stationary:
        return 0.0
    new = _log_stationary(state, PROPOSED, about.first_epoch, pool[X, run.first])
    return new - _log_stationary(state, CURRENT, about.first_epoch, pool[X, run.first])
