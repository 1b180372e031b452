"""The neutral transition density, as a factor in a Metropolis ratio.

The exact kernel k takes up to 10 µs, and a rough one 0.1. So the ratio uses the rough one, and each factor's
error ε gets a test of its own, passed with probability min(1, e^ε). The reverse move has the same factors
upside down, so the move stays exact (the factorised filter of Michel, Kapfer and Krauth 2014). As |ε| has a
small bound, the test nearly always passes unseen, and the exact kernel is seldom called.
"""

import math

from pymc_wf._numba import jit_inner, jit_leaf
from pymc_wf.chain.calls import is_absorbed, log_kernel
from pymc_wf.chain.state import State
from pymc_wf.neutral.bessel import strength
from pymc_wf.neutral.special import log_scaled_bessel

# An angle beyond these is rounded, perhaps onto the boundary. Only the neutral draws move a knot there.
LOWEST, HIGHEST = 1e-100, math.pi - 1e-9
LOOSEST = 0.1  # a bound on the error, beyond which the rough kernel is not used


@jit_leaf
def rough_kernel(t: float, u: float, v: float, theta1: float, theta2: float) -> tuple[float, float]:
    """log k − log B(θ₁, θ₂) to first order in t (see :mod:`pymc_wf.neutral.bessel`); a bound on its error.

    The bound has the form of the terms left out, with a wide margin that tests/chain/test_moves.py checks.
    """
    distance = v - u
    if u + v > math.pi:
        u, v, theta1, theta2 = math.pi - u, math.pi - v, theta2, theta1
    near, far, squares = strength(theta1), strength(theta2), u * u + u * v + v * v
    closeness = t / (math.pi - max(u, v)) ** 2  # to the other boundary
    size = (1.0 + 0.1 * abs(near) + abs(far)) * closeness
    error = 6.0 * size * (closeness * (1.0 + theta1) + size * closeness) + 2e-4 * abs(near) * t * squares**2
    if not error < LOOSEST:
        return 0.0, math.inf
    half, u_half, v_half = 0.5 * distance + 1e-100, 0.5 * u + 1e-100, 0.5 * v + 1e-100
    sines, cosines = (
        math.sin(u_half) / u_half * math.sin(v_half) / v_half,
        math.cos(u_half) * math.cos(v_half),
    )
    mean_w = near * (1 / 24 + squares * (1 / 1440 + squares / 80_000)) + far * math.sin(half) / half / (
        8.0 * cosines
    )
    total = (
        theta1 * math.log(2.0 / t) + log_scaled_bessel(theta1, u * v / t)[0] - distance * distance / (2.0 * t)
    )
    total -= (theta1 - 0.5) * math.log(sines) + (theta2 - 0.5) * math.log(cosines)
    return total + t * ((theta1 + theta2 - 1.0) ** 2 / 8.0 - mean_w), error


@jit_inner
def kernel_factor(state: State, sign: float, epoch: int, span: float, u: float, v: float) -> float:
    """`sign` times log k, for a factor above the ratio (1) or below it (−1); or −inf to reject the move."""
    rates = state.epochs[epoch]
    if u == v and is_absorbed(state, epoch, u):  # it is sure to stay, and Beta(θ₁, θ₂) has an atom there
        return sign * math.log((rates.theta1 + rates.theta2) / (rates.theta1 if u else rates.theta2))
    rough, error = rough_kernel(span, u, v, rates.theta1, rates.theta2)
    state.status[0].work += 2.5
    allowed = state.rng.standard_exponential()
    if allowed >= error:
        return sign * (rough + rates.log_beta)
    exact = log_kernel(state, epoch, span, u, v)
    if error == math.inf:
        return sign * exact
    return (
        sign * (rough + rates.log_beta) if sign * (rough + rates.log_beta - exact) <= allowed else -math.inf
    )


@jit_inner
def log_base(state: State, epoch: int, u: float) -> float:
    """The log density of an angle under Beta(θ₁, θ₂); or if it is rounded, the log chance of being so."""
    rates = state.epochs[epoch]
    if u <= LOWEST:
        return 2.0 * rates.theta1 * math.log(0.5 * LOWEST) - math.log(rates.theta1) - rates.log_beta
    if u >= HIGHEST:
        return (
            2.0 * rates.theta2 * math.log(0.5 * (math.pi - HIGHEST)) - math.log(rates.theta2) - rates.log_beta
        )
    ours, others = math.log(math.sin(0.5 * u)), math.log(math.cos(0.5 * u))
    return (2.0 * rates.theta1 - 1.0) * ours + (2.0 * rates.theta2 - 1.0) * others - rates.log_beta


@jit_inner
def transition_factor(state: State, sign: float, epoch: int, span: float, u: float, v: float) -> float:
    """As `kernel_factor`, for the neutral density of the angle v, a span after u."""
    return kernel_factor(state, sign, epoch, span, u, v) + sign * log_base(state, epoch, v)
