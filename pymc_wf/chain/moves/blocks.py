"""Which blocks a sweep updates. The choice looks at the knots' times, never at their values.

A path is cut into tiles of tuned length. An anchor whose own terms refuse most bridges (a large sample)
is often *pinned*: tiles stop at it, and it gets a random walk of its own.
"""

import math

from pymc_wf._numba import jit_inner
from pymc_wf.chain.adapt.step_sizes import draw_jitter, scale, signed
from pymc_wf.chain.moves.block_acceptance import settle, submit
from pymc_wf.chain.moves.block_proposals import (
    can_walk,
    draw_base,
    draw_end,
    draw_start,
    rebridge,
    step_logit,
    walk,
)
from pymc_wf.chain.state import ANCHOR, ANGLE, CELL, KIND, NEW_ANGLE, TIME, State

_WHOLE_SHARE = 0.03  # of the sweeps, which propose the whole path from its neutral law
_DRAWN_SHARE = 0.25  # of the free ends, which are drawn rather than walked
_EASY = 0.3  # an anchor that allows this share of the bridges is never pinned


@jit_inner
def _pinned(state: State, knot: int) -> bool:
    return state.pool[KIND, knot] == ANCHOR and state.cells[int(state.pool[CELL, knot])].pinned


@jit_inner
def _open(state: State, count: int, first: int, last: int) -> None:
    state.pool[NEW_ANGLE, first], state.pool[NEW_ANGLE, last] = (
        state.pool[ANGLE, first],
        state.pool[ANGLE, last],
    )
    state.blocks[count].tile_dial = state.blocks[count].walk_dial = -1


@jit_inner
def _step(state: State, count: int, pivot: int) -> float:
    block = state.blocks[count]
    dial, block.walk_jitter = int(state.pool[CELL, pivot]), draw_jitter(state)
    block.walk_dial = dial if can_walk(state.pool[ANGLE, pivot]) else -1  # no reward for standing still
    return signed(state, scale(state.walks[dial], block.walk_jitter))


@jit_inner
def _whole(state: State, locus: int, count: int, first: int, last: int) -> int:
    _open(state, count, first, last)
    log_ratio, stationary = 0.0, state.loci[locus].stationary
    if stationary and state.rng.random() < 0.5:
        draw_base(state, first)
    elif stationary:
        log_ratio = step_logit(state, first, _step(state, count, first))
    log_ratio += draw_end(state, first, last)
    return submit(state, locus, count, first if stationary else first + 1, last, log_ratio)


@jit_inner
def _tile(
    state: State, locus: int, count: int, first: int, last: int, free_start: bool, free_end: bool
) -> int:
    if free_start and free_end:
        free_start = state.rng.random() < 0.5
        free_end = not free_start
    if not (free_start or free_end):
        log_ratio = rebridge(state, first, last)
    elif state.rng.random() < _DRAWN_SHARE:
        log_ratio = draw_start(state, first, last) if free_start else draw_end(state, first, last)
    else:
        pivot = first if free_start else last
        log_ratio = walk(state, first, pivot, last, _step(state, count, pivot))
    return submit(state, locus, count, first + (not free_start), last - (not free_end), log_ratio)


@jit_inner
def _tile_locus(state: State, locus: int, count: int) -> int:
    run, pool, cells, stationary = state.runs[locus], state.pool, state.cells, state.loci[locus].stationary
    first, end = run.first, run.first + run.size - 1
    if pool[TIME, first] == pool[TIME, end]:
        return _whole(state, locus, count, first, end) if stationary else count
    if state.rng.random() < _WHOLE_SHARE:
        return _whole(state, locus, count, first, end)
    while first < end:
        dial, jitter, leading = (
            cells[int(pool[CELL, first + 1])].tile_dial,
            draw_jitter(state),
            first == run.first,
        )
        if state.status[0].tuning:  # longer tiles are all alike, which would leave the dial adrift
            state.tiles[dial].highest = math.log(2.0 * (pool[TIME, end] - pool[TIME, run.first]))
        width = scale(state.tiles[dial], jitter) * (state.rng.random() if leading else 1.0)
        last = first + 1
        while last < end and (
            pool[TIME, last] == pool[TIME, first]
            or (
                not _pinned(state, last)
                and (pool[TIME, last] - pool[TIME, first] < width or (last - first < 2 and not leading))
            )
        ):
            last += 1
        if last - first > 1 or last == end or (leading and stationary):
            _open(state, count, first, last)
            block = state.blocks[count]
            block.tile_dial, block.tile_jitter = dial, jitter
            block.length = pool[TIME, last] - pool[TIME, first]
            count = _tile(state, locus, count, first, last, leading and stationary, last == end)
        first = last
    return count


@jit_inner
def _side(state: State, pivot: int, limit: int, way: int) -> int:
    """The knot at which a pivot's block ends, going `way` (±1) but no further than `limit`."""
    pool, cells, j = state.pool, state.cells, int(state.pool[CELL, pivot])
    near = 0.25 * math.exp(state.tiles[cells[j].tile_dial].log_scale)
    tied = math.exp(2.0 * state.walks[j].log_scale) / 32.0  # a pinned anchor this close must come along
    knot = pivot + way
    while knot != limit and abs(pool[TIME, knot] - pool[TIME, pivot]) < (
        tied if _pinned(state, knot) else near
    ):
        knot += way
    return knot


@jit_inner
def _walk_pinned(state: State, locus: int, count: int, parity: int) -> int:
    """Walk every other pinned anchor, with the knots near it."""
    run, pool = state.runs[locus], state.pool
    last, end = run.first, run.first + run.size - 1
    for pivot in range(run.first + 1, end):
        if pivot > last and _pinned(state, pivot) and int(pool[CELL, pivot]) % 2 == parity:
            first, last = _side(state, pivot, last, -1), _side(state, pivot, end, 1)
            if pool[TIME, first] < pool[TIME, pivot] < pool[TIME, last]:
                _open(state, count, first, last)
                log_ratio = walk(state, first, pivot, last, _step(state, count, pivot))
                count = submit(state, locus, count, first + 1, last - 1, log_ratio)
    return count


@jit_inner
def update_blocks(state: State) -> None:
    pinned = False
    for j in range(len(state.cells)):
        cell = state.cells[j]
        cell.pinned = cell.ease < _EASY and state.rng.random() < min(2.0 * (1.0 - cell.ease / _EASY), 0.9)
        pinned |= cell.pinned
    for turn in range(3 if pinned else 1):
        count = 0
        for locus in range(len(state.loci)):
            count = (
                _tile_locus(state, locus, count) if turn == 0 else _walk_pinned(state, locus, count, turn - 1)
            )
        settle(state, count)
