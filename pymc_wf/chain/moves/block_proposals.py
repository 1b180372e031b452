"""Proposals of new values for a block of knots, whose times stay.

Between fixed knots the proposal is the neutral bridge, so only the factors c − φ, e^(±A) and the model's
terms are left in the ratio. A *pivot* first takes a random-walk step in logit, which adds k on either
side of it; a free end may instead be drawn from the neutral law, which does not.
"""

import math

from pymc_wf._numba import jit_inner
from pymc_wf.chain.bridges import kernel_ratio, log_breaks, redraw
from pymc_wf.chain.calls import forward_point
from pymc_wf.chain.state import ANGLE, NEW_ANGLE, TIME, State, epoch_at

# A walk stays between these angles, where the logit is resolved. Beyond them only the bridges move a knot.
_LOWEST, _HIGHEST = 1e-100, math.pi - 1e-9
_FAR = 25.0  # a squared distance, in variances of the noise


@jit_inner
def can_walk(angle: float) -> bool:
    return _LOWEST < angle < _HIGHEST


@jit_inner
def rebridge(state: State, first: int, last: int) -> float:
    """New angles between two knots that have theirs already; the log ratio of the breaks' weights."""
    pool, end = state.pool, state.pool[TIME, last]
    redraw(state, first, last, NEW_ANGLE)
    if epoch_at(state, first) == epoch_at(state, last):
        return 0.0
    new = log_breaks(state, first, last, NEW_ANGLE, end, pool[NEW_ANGLE, last])
    return new - log_breaks(state, first, last, ANGLE, end, pool[ANGLE, last])


@jit_inner
def step_logit(state: State, knot: int, step: float) -> float:
    """Propose a knot's logit plus `step`; the log ratio of its base measure, x^θ₁(1−x)^θ₂ in logit."""
    pool, rates = state.pool, state.epochs[epoch_at(state, knot)]
    pool[NEW_ANGLE, knot] = pool[ANGLE, knot]
    if not can_walk(pool[ANGLE, knot]):
        return 0.0
    old = math.tan(0.5 * pool[ANGLE, knot])  # the square root of the odds
    new = old * math.exp(0.5 * step)
    if not can_walk(2.0 * math.atan(new)):
        return -math.inf
    pool[NEW_ANGLE, knot] = 2.0 * math.atan(new)
    return rates.theta1 * step - (rates.theta1 + rates.theta2) * math.log(
        (1.0 + new * new) / (1.0 + old * old)
    )


@jit_inner
def _is_steep(state: State, first: int, last: int) -> bool:
    """Whether many knots climb far beyond the noise, before the move or after it."""
    pool = state.pool
    old, new = pool[ANGLE, last] - pool[ANGLE, first], pool[NEW_ANGLE, last] - pool[NEW_ANGLE, first]
    return last - first > 3 and max(old * old, new * new) > _FAR * (pool[TIME, last] - pool[TIME, first])


@jit_inner
def walk(state: State, first: int, pivot: int, last: int, step: float) -> float:
    log_ratio, pool = step_logit(state, pivot, step), state.pool
    # These proposals are hopeless, and their bridges and k are dear. Each test is symmetric.
    if (pool[NEW_ANGLE, pivot] - pool[ANGLE, pivot]) ** 2 > _FAR * (pool[TIME, last] - pool[TIME, first]):
        return -math.inf
    if _is_steep(state, first, pivot) or _is_steep(state, pivot, last):
        return -math.inf
    for left, right in ((first, pivot), (pivot, last)):
        if left < right:
            log_ratio += rebridge(state, left, right) + kernel_ratio(
                state, epoch_at(state, left + 1), left, right
            )
    return log_ratio


@jit_inner
def draw_end(state: State, first: int, last: int) -> float:
    """The path's end by a neutral forward draw, at the rates of its base measure."""
    pool, early, late = state.pool, epoch_at(state, first + 1), epoch_at(state, last)
    pool[NEW_ANGLE, last] = forward_point(
        state, late, pool[TIME, last] - pool[TIME, first], pool[NEW_ANGLE, first]
    )
    log_ratio = rebridge(state, first, last)
    if early != late:
        log_ratio += kernel_ratio(state, early, first, last) - kernel_ratio(state, late, first, last)
    return log_ratio


@jit_inner
def draw_start(state: State, first: int, last: int) -> float:
    """A stationary start by a neutral draw backwards, as k is symmetric."""
    pool, span = state.pool, state.pool[TIME, last] - state.pool[TIME, first]
    pool[NEW_ANGLE, first] = forward_point(state, epoch_at(state, first), span, pool[ANGLE, last])
    return rebridge(state, first, last)


@jit_inner
def draw_base(state: State, knot: int) -> None:
    """A stationary start from Beta(θ₁, θ₂), by logs of Gamma variables so that tiny rates survive."""
    rates, rng, logit = state.epochs[epoch_at(state, knot)], state.rng, 0.0
    for shape, sign in ((rates.theta1, 1.0), (rates.theta2, -1.0)):
        logit += sign * (math.log(rng.standard_gamma(shape + 1.0)) - rng.standard_exponential() / shape)
    state.pool[NEW_ANGLE, knot] = 2.0 * math.atan(math.exp(0.5 * logit))
