"""The two moves that change the skeleton and keep the path: a refresh, and a change of selection."""

from pymc_wf.chain.bridges import scatter
from pymc_wf.chain.laws import log_weight, midpoint, rate_at
from pymc_wf.chain.state import (
    ANCHOR,
    CANDIDATE,
    CELL,
    CURRENT,
    KIND,
    PROPOSED,
    SKELETON,
    TIME,
    State,
    X,
    adopt_run,
    copy_knot,
)
from pymc_wf.jit import jit_inner


@jit_inner
def refresh(state: State, locus: int) -> None:
    """Draw the skeleton from its law given the path, by thinning candidates. Never rejected."""
    about, cells, target = state.loci[locus], state.cells, len(state.loci) + locus
    for j in range(about.first_cell, about.last_cell + 1):
        cells[j].rate = state.laws[CURRENT, cells[j].epoch].top
    scatter(state, locus, target, 0)
    run, pool, rng = state.runs[target], state.pool, state.rng
    out = run.first
    for i in range(run.first + 1, run.first + run.size):
        if pool[KIND, i] == SKELETON:
            continue
        if pool[KIND, i] == CANDIDATE:
            cell = cells[int(pool[CELL, i])]
            if rng.random() * cell.rate >= rate_at(state, CURRENT, cell.epoch, pool[X, i]):
                continue
            pool[KIND, i] = SKELETON
        out += 1
        copy_knot(pool, i, out)
    run.size = out + 1 - run.first
    adopt_run(state, locus)


@jit_inner
def _choose_rates(state: State, run: int, share: float) -> float:
    """Set each cell's δ, and return ∫(δ − c′ + c)dt.

    δ is the change of the skeleton's rate at a frequency guessed from the cell's ends, or in a `share`
    of the moves the change of its bound. The move keeps those ends, so its reverse finds −δ.
    """
    found, pool, laws = state.runs[run], state.pool, state.laws
    left, total, guess = found.first, 0.0, state.rng.random() >= share
    for i in range(found.first + 1, found.first + found.size):
        if pool[KIND, i] == ANCHOR:
            cell = state.cells[int(pool[CELL, i])]
            new, old = laws[PROPOSED, cell.epoch], laws[CURRENT, cell.epoch]
            cell.rate = new.top - old.top
            if guess:
                x = midpoint(pool[X, left], pool[X, i])
                cell.rate = rate_at(state, PROPOSED, cell.epoch, x) - rate_at(state, CURRENT, cell.epoch, x)
            total += (cell.rate - (new.ceiling - old.ceiling)) * (pool[TIME, i] - pool[TIME, left])
            left = i
    return total


@jit_inner
def reweight(state: State, locus: int, source: int, target: int) -> float:
    """Carry a run from the current selection to the proposed one, and return the log Hastings ratio.

    With the skeleton's rate going from λ to λ′, a cell with δ > 0 gains points at rate δ, and one with
    δ < 0 loses each with probability |δ|/(λ′ + |δ|). Every point, kept or not, then has the factor
    (λ′ + δ⁻)/(λ + δ⁺). δ = 0 is the centred move; the thesis's (4.23) takes δ from the bound on λ.
    """
    log_ratio = _choose_rates(state, source, 0.15)
    scatter(state, source, target, 0)
    run, pool, rng = state.runs[target], state.pool, state.rng
    first, last = run.first, run.first + run.size - 1
    if first == last:
        return 0.0
    log_ratio += log_weight(state, locus, first, last, X, PROPOSED, -1.0)
    log_ratio -= log_weight(state, locus, first, last, X, CURRENT, 1.0)
    out = first
    for i in range(first + 1, last + 1):
        if pool[KIND, i] != ANCHOR:
            cell = state.cells[int(pool[CELL, i])]
            loss = -cell.rate
            if loss > 0.0 and rng.random() * (rate_at(state, PROPOSED, cell.epoch, pool[X, i]) + loss) < loss:
                continue
            pool[KIND, i] = SKELETON
        out += 1
        copy_knot(pool, i, out)
    run.size = out + 1 - first
    return log_ratio
