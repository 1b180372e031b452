"""Joining the pins that a move has given values, by neutral bridges.

A proposed pin with a partner is *held*: the move has chosen its value. The others are *loose*, and are drawn
from the neutral bridge between the held ones, or forward from the last. Their neutral densities then cancel
against the proposal's, and each stretch leaves only the density of one step from end to end.

No exact bridge spans a *break*, where θρ changes. The value there is drawn as if the rates before it held
to the stretch's end, which leaves the weight k_after / k_before from the break to that end.
"""

import math

from pymc_wf._numba import jit_inner
from pymc_wf.chain.calls import bridge_point, fill_bridge, forward_point, is_absorbed
from pymc_wf.chain.laws import log_stationary, same_mutation, set_angle, set_logit
from pymc_wf.chain.state import ANGLE, SPARE, TIME, State, reserve
from pymc_wf.chain.transition import HIGHEST, LOWEST, kernel_factor, log_base


@jit_inner
def _is_break(state: State, pin: int) -> bool:
    return not same_mutation(state, state.pins[pin].epoch, state.pins[pin + 1].epoch)


@jit_inner
def _span(state: State, first: int, last: int) -> float:
    total = 0.0
    for j in range(first + 1, last + 1):
        total += state.pins[j].span
    return total


@jit_inner
def _last_absorbed(state: State, first: int, last: int) -> int:
    """Where a stretch really begins: until mutation starts, a path on a boundary is sure to stay there."""
    begin = first
    while begin + 1 < last and is_absorbed(state, state.pins[begin + 1].epoch, state.pins[first].angle):
        begin += 1
    return begin


@jit_inner
def _draw_between(state: State, held: int, last: int) -> None:
    first = _last_absorbed(state, held, last)
    for j in range(held + 1, first + 1):
        set_angle(state, j, state.pins[held].angle)
    column = reserve(state, SPARE, last - first + 1) - first  # pin j is in the pool's column + j
    pins, times, angles, left = state.pins, state.pool[TIME], state.pool[ANGLE], first
    times[column + first] = 0.0
    angles[column + first], angles[column + last] = pins[first].angle, pins[last].angle
    for j in range(first + 1, last + 1):
        times[column + j] = times[column + j - 1] + pins[j].span
        if j == last or _is_break(state, j):
            if j < last:
                before, after, u = _span(state, left, j), _span(state, j, last), angles[column + left]
                angles[column + j] = bridge_point(state, pins[j].epoch, before, after, u, pins[last].angle)
            fill_bridge(state, pins[j].epoch, column + left, column + j)
            left = j
    for j in range(first + 1, last):
        set_angle(state, j, angles[column + j])


@jit_inner
def _stretch_factor(state: State, sign: float, held: int, last: int, with_step: bool) -> float:
    """The weights of a stretch's breaks, and perhaps the density of one step under the earlier rates."""
    pins, total, first, v = state.pins, 0.0, _last_absorbed(state, held, last), state.pins[last].angle
    for j in range(first + 1, last):
        if _is_break(state, j):
            total += kernel_factor(state, sign, pins[j + 1].epoch, _span(state, j, last), pins[j].angle, v)
            total += kernel_factor(state, -sign, pins[j].epoch, _span(state, j, last), pins[j].angle, v)
    if with_step:
        total += kernel_factor(
            state, sign, pins[first + 1].epoch, _span(state, first, last), pins[first].angle, v
        )
        total += sign * log_base(state, pins[last].epoch, v)
    return total


@jit_inner
def _in_place(state: State, pin: int) -> bool:
    new, old = state.pins[pin], state.pins[state.pins[pin].partner]
    return new.time == old.time and new.angle == old.angle


@jit_inner
def connect(state: State, first: int, last: int, same_law: bool) -> float:
    """Draw the loose pins after the held pin `first`; return the log ratio of the neutral densities.

    A cell whose ends have not moved is kept, so that a small change of the law is nearly sure to pass.
    """
    pins, left, log_ratio = state.pins, first, 0.0
    for right in range(first + 1, last + 1):
        if pins[right].partner < 0:
            continue
        old_left, old_right = pins[left].partner, pins[right].partner
        still = _in_place(state, left) and _in_place(state, right)
        pins[right].kept = still and right - left == 1 == old_right - old_left
        if right - left > 1:
            _draw_between(state, left, right)
        with_step = not (pins[right].kept or (still and same_law))
        log_ratio += _stretch_factor(state, 1.0, left, right, with_step)
        log_ratio += _stretch_factor(state, -1.0, old_left, old_right, with_step)
        left = right
    for j in range(left + 1, last + 1):
        set_angle(state, j, forward_point(state, pins[j].epoch, pins[j].span, pins[j - 1].angle))
    return log_ratio


@jit_inner
def start_ratio(state: State, locus: int) -> float:
    """The log ratio of a held start's densities, if it is stationary. A drawn one's prior is a term."""
    about, pins = state.loci[locus], state.pins
    if not about.stationary:
        return 0.0
    new, old = pins[about.new_first], pins[about.first]
    log_ratio = log_stationary(state, about.new_first) - log_stationary(state, about.first)
    return log_ratio + log_base(state, new.epoch, new.angle) - log_base(state, old.epoch, old.angle)


@jit_inner
def move_angle(state: State, pin: int, angle: float) -> float:
    """Give a held pin a new angle. The density of a drawn start is one of logits, so that has a Jacobian."""
    old = state.pins[pin].angle
    if not (LOWEST < old < HIGHEST and LOWEST < angle < HIGHEST):
        return -math.inf
    if math.isnan(state.pins[pin].logit):
        set_angle(state, pin, angle)
        return 0.0
    set_logit(state, pin, 2.0 * math.log(math.tan(0.5 * angle)))
    return math.log(math.sin(old) / math.sin(angle))


@jit_inner
def step_logit(state: State, pin: int, step: float) -> float:
    """Add to a held pin's logit, unless it is rounded; return the log Jacobian."""
    old, logit = state.pins[pin].angle, state.pins[pin].logit
    if not math.isnan(logit):
        set_logit(state, pin, logit + step)
    elif LOWEST < old < HIGHEST:
        new = 2.0 * math.atan(math.tan(0.5 * old) * math.exp(0.5 * min(step, 1400.0)))
        return math.log(math.sin(new) / math.sin(old)) if move_angle(state, pin, new) == 0.0 else -math.inf
    return 0.0
