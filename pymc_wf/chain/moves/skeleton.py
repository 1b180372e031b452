"""The skeleton's moves: a refresh, and following a change in its rate."""

import math

from pymc_wf._numba import jit_inner
from pymc_wf.chain.bridges import scatter
from pymc_wf.chain.laws import log_weight, midpoint, rate_at
from pymc_wf.chain.moves.shift_knots import displace, start_shift
from pymc_wf.chain.state import (
    ANCHOR,
    ANGLE,
    CANDIDATE,
    CELL,
    CURRENT,
    KIND,
    NEW_ANGLE,
    NEW_X,
    PROPOSED,
    SKELETON,
    TIME,
    State,
    X,
    adopt_run,
    copy_knot,
)
from pymc_wf.model.process import to_frequency

_BOUND_SHARE = 0.15


@jit_inner
def prune(state: State, run: int) -> None:
    """Drop a run's candidates."""
    found, pool = state.runs[run], state.pool
    out = found.first
    for i in range(found.first + 1, found.first + found.size):
        if pool[KIND, i] != CANDIDATE:
            out += 1
            copy_knot(pool, i, out)
    found.size = out + 1 - found.first


@jit_inner
def thin(state: State, run: int, first: int, side: int) -> None:
    """From knot `first` on, replace a run's skeleton by its candidates, thinned to the rate c − φ."""
    found, pool, rng = state.runs[run], state.pool, state.rng
    for i in range(first, found.first + found.size):
        if pool[KIND, i] != ANCHOR:
            cell = state.cells[int(pool[CELL, i])]
            keep = pool[KIND, i] == CANDIDATE and rng.random() * cell.rate < rate_at(
                state, side, cell.epoch, pool[X, i]
            )
            pool[KIND, i] = SKELETON if keep else CANDIDATE
    prune(state, run)


@jit_inner
def refresh(state: State, locus: int) -> None:
    """Draw the skeleton from its law given the path. Never rejected."""
    about, cells, target = state.loci[locus], state.cells, len(state.loci) + locus
    for j in range(about.first_cell, about.last_cell + 1):
        cells[j].rate = state.laws[CURRENT, cells[j].epoch].top
    scatter(state, locus, target, 0, True)
    thin(state, target, state.runs[target].first + 1, CURRENT)
    adopt_run(state, locus)


@jit_inner
def _choose_rates(state: State, locus: int, run: int, shifts: bool) -> float:
    """Set each cell's δ, and return ∫(δ − c′ + c)dt.

    δ is the change of the skeleton's rate at a frequency guessed from the cell's ends, or now and then the
    change of its bound. Either way the reverse move finds −δ.
    """
    found, pool, laws = state.runs[run], state.pool, state.laws
    left, total, guess = found.first, 0.0, shifts or state.rng.random() > _BOUND_SHARE
    before = to_frequency(pool[ANGLE, left] + start_shift(state, locus, left)) if shifts else pool[X, left]
    for i in range(found.first + 1, found.first + found.size):
        if pool[KIND, i] == ANCHOR:
            cell = state.cells[int(pool[CELL, i])]
            after = to_frequency(pool[ANGLE, i] + cell.shift) if shifts else pool[X, i]
            new, old = laws[PROPOSED, cell.epoch], laws[CURRENT, cell.epoch]
            cell.rate = new.top - old.top
            if guess:
                cell.rate = rate_at(state, PROPOSED, cell.epoch, midpoint(before, after))
                cell.rate -= rate_at(state, CURRENT, cell.epoch, midpoint(pool[X, left], pool[X, i]))
            total += (cell.rate - (new.ceiling - old.ceiling)) * (pool[TIME, i] - pool[TIME, left])
            left, before = i, after
    return total


@jit_inner
def reweight(state: State, locus: int, source: int, target: int, shifts: bool) -> float:
    """Carry a run to the proposed selection, and by the cells' `shifts`; return the log Hastings ratio.

    With the skeleton's rate going from λ to λ′, a cell with δ > 0 gains points at rate δ, and one with
    δ < 0 loses each with probability |δ|/(λ′ + |δ|). Every point, kept or not, then has the factor
    (λ′ + δ⁻)/(λ + δ⁺). δ = 0 is the centred move; the thesis's (4.23) takes δ from the bound on λ.
    A shifted run still needs its `log_correction`, and then pruning.
    """
    log_ratio = _choose_rates(state, locus, source, shifts)
    scatter(state, source, target, 0, True)
    run, pool, rng = state.runs[target], state.pool, state.rng
    first, last = run.first, run.first + run.size - 1
    if pool[KIND, last] != ANCHOR:  # not born by the last sample
        return 0.0
    log_ratio -= log_weight(state, locus, first, last, X, CURRENT, 1.0)
    if shifts:
        log_ratio += displace(state, locus, target)
        if not log_ratio > -math.inf:
            return -math.inf
        for i in range(first, last + 1):
            pool[ANGLE, i], pool[NEW_ANGLE, i] = pool[NEW_ANGLE, i], pool[ANGLE, i]
            pool[X, i], pool[NEW_X, i] = pool[NEW_X, i], pool[X, i]
    log_ratio += log_weight(state, locus, first, last, X, PROPOSED, -1.0)
    for i in range(first + 1, last + 1):
        if pool[KIND, i] != ANCHOR:
            cell = state.cells[int(pool[CELL, i])]
            loss = -cell.rate
            lost = (
                loss > 0.0 and rng.random() * (rate_at(state, PROPOSED, cell.epoch, pool[X, i]) + loss) < loss
            )
            pool[KIND, i] = CANDIDATE if lost else SKELETON
    if not shifts:
        prune(state, target)
    return log_ratio
