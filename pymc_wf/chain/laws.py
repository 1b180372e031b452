"""What the model's output means for a locus: its selection in each epoch, and its start."""

import math

from pymc_wf._numba import jit_inner
from pymc_wf.augmented.density import skeleton_rate
from pymc_wf.chain.calls import log_normaliser
from pymc_wf.chain.state import ANCHOR, CELL, CURRENT, KIND, MIRRORED, PROPOSED, SKELETON, State, X
from pymc_wf.model.selection import evaluate, tilt


@jit_inner
def _set_rate(state: State, side: int, epoch: int, degree: int) -> None:
    rates, law = state.epochs[epoch], state.laws[side, epoch]
    selection, rate = state.selection[side, epoch][:degree], state.rate[side, epoch][: 2 * degree + 1]
    law.ceiling, law.top = skeleton_rate(selection, rates.theta1, rates.theta2, rate)


@jit_inner
def read_law(state: State, locus: int, afresh: bool) -> int:
    """Fill the proposed side of the locus's laws from the model's output.

    Return the first epoch that differs, or one past the last.
    """
    about, outputs = state.loci[locus], state.outputs
    degree, changed = about.degree, about.last_epoch + 1
    for epoch in range(about.first_epoch, about.last_epoch + 1):
        at, same = about.selection_at + (epoch - about.first_epoch) * degree, not afresh
        for k in range(degree):
            same = same and outputs[PROPOSED, at + k] == outputs[CURRENT, at + k]
        if same:
            _copy_law(state, epoch, CURRENT, PROPOSED)
            continue
        changed, law = min(changed, epoch), state.laws[PROPOSED, epoch]
        selection = state.selection[PROPOSED, epoch][:degree]
        for k in range(degree):
            selection[k] = outputs[PROPOSED, at + k] * state.epochs[epoch].rho
        _set_rate(state, PROPOSED, epoch, degree)
        if about.stationary and epoch == about.first_epoch:
            law.normaliser = log_normaliser(state, epoch, selection) if law.top < math.inf else math.nan
    return changed


@jit_inner
def mirror_law(state: State, locus: int, side: int) -> None:
    """Fill the mirrored side of the locus's laws, up to its first guided anchor, from `side`."""
    about = state.loci[locus]
    for epoch in range(about.first_epoch, state.cells[about.first_guided].epoch + 1):
        for k in range(about.degree):
            state.selection[MIRRORED, epoch, k] = -state.selection[side, epoch, k]
        _set_rate(state, MIRRORED, epoch, about.degree)


@jit_inner
def _copy_law(state: State, epoch: int, source: int, target: int) -> None:
    a, b = state.laws[source, epoch], state.laws[target, epoch]
    b.ceiling, b.top, b.normaliser = a.ceiling, a.top, a.normaliser
    for k in range(state.selection.shape[2]):
        state.selection[target, epoch, k] = state.selection[source, epoch, k]
    for k in range(state.rate.shape[2]):
        state.rate[target, epoch, k] = state.rate[source, epoch, k]


@jit_inner
def adopt_law(state: State, locus: int) -> None:
    about, outputs = state.loci[locus], state.outputs
    for epoch in range(about.first_epoch, about.last_epoch + 1):
        _copy_law(state, epoch, PROPOSED, CURRENT)
    for k in range((about.last_epoch + 1 - about.first_epoch) * about.degree):
        outputs[CURRENT, about.selection_at + k] = outputs[PROPOSED, about.selection_at + k]
    outputs[CURRENT, about.t0_at] = outputs[PROPOSED, about.t0_at]
    outputs[CURRENT, about.x0_at] = outputs[PROPOSED, about.x0_at]


@jit_inner
def read_start(state: State, locus: int) -> tuple[float, int]:
    """The proposed start's drift time and cell; the cell is one past the last for an unborn allele."""
    about, cells = state.loci[locus], state.cells
    t0, cell = state.outputs[PROPOSED, about.t0_at], about.first_cell
    while cell <= about.last_cell and cells[cell].time < t0:
        cell += 1
    near = cells[min(cell, about.last_cell)]
    time = near.end - (near.time - t0) / state.epochs[near.epoch].rho
    return max(time, cells[cell - 1].end) if cell > about.first_cell else time, cell


@jit_inner
def workload(state: State, locus: int, side: int, start: float) -> float:
    """The expected number of candidates for the skeleton of a path that begins at `start`."""
    about, total = state.loci[locus], 0.0
    for epoch in range(about.first_epoch, about.last_epoch + 1):
        span = state.epochs[epoch].end - max(state.epochs[epoch].begin, start)
        total += state.laws[side, epoch].top * max(span, 0.0)
    return total


@jit_inner
def rate_at(state: State, side: int, epoch: int, x: float) -> float:
    """The skeleton's rate, c − φ(x)."""
    return evaluate(state.rate[side, epoch], x)


@jit_inner
def midpoint(x: float, y: float) -> float:
    """Halfway in logit, where a path under strong selection is halfway in time."""
    ours, others = math.sqrt(x * y), math.sqrt((1.0 - x) * (1.0 - y))
    return ours / (ours + others + 1e-300)


@jit_inner
def log_weight(state: State, locus: int, first: int, last: int, row: int, side: int, sign: float) -> float:
    """The log of the factors e^(±A) and c − φ that the knots `first` to `last` have, at frequencies `row`.

    Where `sign` times a cell's `rate` is positive, it is added to c − φ.
    """
    pool, cells, selection = state.pool, state.cells, state.selection[side]
    total, product = 0.0, 1.0
    for i in range(first, last + 1):
        cell, x = cells[int(pool[CELL, i])], pool[row, i]
        if pool[KIND, i] >= SKELETON:
            product *= rate_at(state, side, cell.epoch, x) + max(sign * cell.rate, 0.0)
            if not 1e-200 < product < 1e200:
                total, product = total + math.log(product), 1.0
        elif pool[KIND, i] != ANCHOR:
            start = tilt(selection[cell.epoch], x)
            total += (
                start - state.laws[side, cell.epoch].normaliser if state.loci[locus].stationary else -start
            )
        elif cell.epoch != cell.next_epoch:
            total += tilt(selection[cell.epoch], x) - tilt(selection[cell.next_epoch], x)
    return total + math.log(product)


@jit_inner
def show_anchors(state: State, locus: int, run: int) -> bool:
    """Give the model a run's frequencies, with 0 before its start; say if any is new to it."""
    found, pool, inputs, changed = state.runs[run], state.pool, state.inputs, False
    for j in range(state.loci[locus].first_cell, int(pool[CELL, found.first])):
        changed |= inputs[state.cells[j].input] != 0.0
        inputs[state.cells[j].input] = 0.0
    for i in range(found.first + 1, found.first + found.size):
        at = state.cells[int(pool[CELL, i])].input
        if pool[KIND, i] == ANCHOR and at >= 0:
            changed |= inputs[at] != pool[X, i]
            inputs[at] = pool[X, i]
    return changed
