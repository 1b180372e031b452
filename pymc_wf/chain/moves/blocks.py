"""The moves of a path under its present parameters. Each proposes new values for a *block* of pins.

| move | block | proposal |
|---|---|---|
| bridge | a few cells | the neutral bridge, which suits small samples |
| walk | a few cells | one pin takes a random step in logit, which suits a large sample; bridges follow |
| shift | the path | the pivot takes that step, and the others are transported with it |
| rotate | the path | its noise is partly renewed, which can also lose an allele or save it |

Blocks are chosen by the pins' times, never by their values.
"""

import math

from pymc_wf._numba import jit_inner
from pymc_wf.chain.adapt.step_sizes import choose_move, draw_jitter, scale, signed
from pymc_wf.chain.bridges import connect, start_ratio, step_logit
from pymc_wf.chain.calls import forward_point
from pymc_wf.chain.laws import log_stationary, same_mutation, set_angle
from pymc_wf.chain.moves.block_acceptance import settle, submit
from pymc_wf.chain.moves.transport import spread_from_pivot
from pymc_wf.chain.state import BRIDGE, ROTATE, SHIFT, WALK, WALK_STEP, State
from pymc_wf.chain.transition import log_base

_HOPELESS = 25.0  # a squared step, in variances of the noise


@jit_inner
def copy_pins(state: State, locus: int) -> None:
    """Make the proposed pins the same as the current ones, and all held. Their cells are not filled."""
    about = state.loci[locus]
    about.new_last = about.new_first + about.last - about.first
    for i in range(about.first, about.last + 1):
        old, new = state.pins[i], state.pins[i + about.new_first - about.first]
        first, room = new.first, new.room
        state.pins[i + about.new_first - about.first] = old
        new.first, new.room, new.partner, new.kept = first, room, i, False


@jit_inner
def _draw_start(state: State, first: int, last: int, whole: bool) -> float:
    """A stationary start: from Beta(θ₁, θ₂) for a whole new path, or else by draws back from `last`."""
    pins, rng, log_ratio = state.pins, state.rng, 0.0
    if whole:  # by logs of Gamma variables, so that tiny rates survive
        rates, logit = state.epochs[pins[first].epoch], 0.0
        for shape, sign in ((rates.theta1, 1.0), (rates.theta2, -1.0)):
            logit += sign * (math.log(rng.standard_gamma(shape + 1.0)) - rng.standard_exponential() / shape)
        set_angle(state, first, 2.0 * math.atan(math.exp(0.5 * min(logit, 100.0))))
    for j in range(first if whole else last, first, -1):
        pin, later = pins[j - 1], pins[j].epoch
        old = pin.angle
        set_angle(state, j - 1, forward_point(state, later, pins[j].span, pins[j].angle))  # k is symmetric
        if not same_mutation(state, pin.epoch, later):
            log_ratio += log_base(state, pin.epoch, pin.angle) - log_base(state, later, pin.angle)
            log_ratio -= log_base(state, pin.epoch, old) - log_base(state, later, old)
    return log_ratio + log_stationary(state, first) - log_stationary(state, pins[first].partner)


@jit_inner
def _propose_stretch(
    state: State, index: int, first: int, last: int, new_start: bool, new_end: bool
) -> float:
    """Bridge or walk between two proposed pins, which stay where they are unless they are the path's ends."""
    block, pins, log_ratio = state.blocks[index], state.pins, 0.0
    walker = -1 if block.move == BRIDGE else first if new_start else last if new_end else (first + last) // 2
    for j in range(first + 1, last + new_end):
        if j != walker:
            pins[j].partner = -1
    if walker >= 0:
        block.step_site, block.step_jitter, old = pins[walker].site, draw_jitter(state), pins[walker].angle
        size = scale(state.site_steps[block.step_site, WALK_STEP], block.step_jitter)
        log_ratio = step_logit(state, walker, signed(state, size))
        # The kernel is dear so far in its tail. The test is symmetric.
        span = (pins[last].time - pins[first].time) / state.epochs[pins[last].epoch].rho
        if not log_ratio > -math.inf or (span and (pins[walker].angle - old) ** 2 > _HOPELESS * span):
            return -math.inf
        log_ratio += start_ratio(state, block.locus) if new_start else 0.0
    elif new_start:
        log_ratio = _draw_start(state, first, last, new_end)
        if not new_end:
            return log_ratio
    return log_ratio + connect(state, first, last, True)


@jit_inner
def _tile(state: State, locus: int, move: int, count: int) -> int:
    """Part a locus's pins into blocks of tuned length, from a random offset."""
    about, rng = state.loci[locus], state.rng
    first, end = about.new_first, about.new_last
    free_start = about.stationary or (move == WALK and about.logit_at >= 0)
    while first < end or first == about.new_first:
        block = state.blocks[count]
        block.locus, block.move, block.work = locus, move, state.status[0].work
        block.length_site, block.length_jitter = state.pins[first].site, draw_jitter(state)
        full = length = 2 + int(scale(state.site_steps[block.length_site, move], block.length_jitter))
        if first == about.new_first:
            length = 1 + int(rng.random() * full)
        new_start = free_start and length < full
        last, new_end = min(first + length, end), first + length > end and not about.closed
        if move == WALK and new_start and new_end and first < last and rng.random() < 0.5:
            new_start = False
        if new_start or last - first + new_end > 1:
            log_ratio = _propose_stretch(state, count, first, last, new_start, new_end)
            count = submit(state, count, first, last, new_start, log_ratio)
        first += length
    return count


@jit_inner
def _transport_path(state: State, locus: int, move: int, count: int) -> int:
    about, block = state.loci[locus], state.blocks[count]
    first, last = about.new_first, about.new_last
    block.locus, block.move, block.work = locus, move, state.status[0].work
    block.step_jitter = draw_jitter(state)
    size = scale(state.steps[locus, move], block.step_jitter)
    shift = signed(state, size) if move == SHIFT else 0.0
    turn = min(size, 0.5 * math.pi) if move == ROTATE else 0.0
    log_ratio = spread_from_pivot(state, locus, shift, turn) + start_ratio(state, locus)
    if log_ratio > -math.inf:
        log_ratio += connect(state, first, last, True)
    return submit(state, count, first, last, True, log_ratio)


@jit_inner
def update_paths(state: State) -> None:
    """Give each locus one of the moves. Loci that a term joins take turns."""
    for rank in range(state.status[0].ranks):
        count = 0
        for locus in range(len(state.loci)):
            move = choose_move(state, locus) if state.loci[locus].rank == rank else -1
            if move >= 0:
                copy_pins(state, locus)
                if move <= WALK:
                    count = _tile(state, locus, move, count)
                else:
                    count = _transport_path(state, locus, move, count)
        settle(state, count)
