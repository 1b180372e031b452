"""Exact steps of the selected diffusion, by rejection from the neutral one (Sant 2021, Algorithm 1).

A neutral end point is weighted by e^A, and the bridge to it is accepted with probability
exp{−∫(φ − min φ)} by a Poisson coin. The thesis does this once for the whole span, at a cost
exponential in σ²t. Here each step is short enough for its coin to have about one point, and e^A is
mostly built into the proposal, so the cost is linear. Everything is at ρ = 1 and in angles.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from pymc_wf._numba import heed_interrupt, jit_inner
from pymc_wf.model.process import THETA_FLOOR, Floats, epoch_theta, to_frequency
from pymc_wf.model.selection import bounds, evaluate, potential, tilt
from pymc_wf.neutral.draws import bridge_point, forward_point
from pymc_wf.neutral.short import TIE, plan_step, try_step
from pymc_wf.neutral.variates import TRIES

WEAK = 3.0  # up to this max|A′|, plain rejection on e^A is cheap enough for a long step
FIRST_SPAN = 0.02  # to try for a step; later tries follow the last step


class Epoch(NamedTuple):
    """The parameters of one epoch at ρ = 1, with bounds over all frequencies."""

    theta1: float
    theta2: float
    selection: Floats  # 2A′
    phi: Floats
    least_phi: float
    rate: float  # the range of φ
    most_tilt: float  # of A
    least_slope: float  # of A′
    most_slope: float
    most_bend: float  # of A″


@jit_inner
def prepare_epoch(selection: Floats, theta: Floats, rho: float, memory: Floats) -> Epoch:
    """Scale an epoch's parameters by ρ and bound them. The result lives in `memory`, a `scratch`."""
    theta1, theta2 = epoch_theta(theta[0], rho), epoch_theta(theta[1], rho)
    terms, size = len(selection), 0.0
    scaled, phi, other = memory[:terms], memory[terms : 3 * terms + 1], memory[3 * terms + 1 :]
    for k in range(terms):
        scaled[k] = selection[k] * rho
        size += abs(scaled[k])
    if size == 0.0:
        return Epoch(theta1, theta2, scaled, phi, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    potential(scaled, theta1, theta2, phi)
    least_phi, most_phi = bounds(phi)
    least, most = bounds(scaled)
    for k in range(terms - 1):
        other[k] = 0.5 * (k + 1) * scaled[k + 1]
    most_bend = bounds(other[: terms - 1])[1]
    other[0] = 0.0
    for k in range(terms):
        other[k + 1] = 0.5 * scaled[k] / (k + 1)
    most_tilt = bounds(other[: terms + 1])[1]
    rate = most_phi - least_phi
    return Epoch(theta1, theta2, scaled, phi, least_phi, rate, most_tilt, 0.5 * least, 0.5 * most, most_bend)


@jit_inner
def steps_per_time(epoch: Epoch) -> float:
    """Roughly how many steps a unit of time takes."""
    if max(-epoch.least_slope, epoch.most_slope) <= WEAK:
        return epoch.rate
    return max(epoch.rate, 60.0 + 10.0 * (epoch.theta1 + epoch.theta2))


@jit_inner
def _coin(rng: Generator, t: float, u: float, v: float, epoch: Epoch) -> bool:
    """True with probability exp{−∫(φ − min φ)} along a neutral bridge from u to v."""
    gap = rng.standard_exponential() / epoch.rate
    while gap < t:
        t -= gap
        u = bridge_point(rng, gap, t, u, v, epoch.theta1, epoch.theta2)
        if epoch.rate * rng.random() < evaluate(epoch.phi, to_frequency(u)) - epoch.least_phi:
            return False
        gap = rng.standard_exponential() / epoch.rate
    return True


@jit_inner
def _long_step(rng: Generator, t: float, u: float, epoch: Epoch) -> float:
    for _ in range(TRIES):
        v = forward_point(rng, t, u, epoch.theta1, epoch.theta2)
        shortfall = epoch.most_tilt - tilt(epoch.selection, to_frequency(v))
        if rng.standard_exponential() >= shortfall and _coin(rng, t, u, v, epoch):
            return v
    raise ValueError("A selected draw was asked for with invalid parameters.")


@jit_inner
def _short_step(rng: Generator, t: float, u: float, epoch: Epoch) -> float:
    """The angle a time t after u, or -1 if t is too long for a Bessel proposal.

    With δ the change in the squared angle from the nearer boundary, A rises by at most
    slope·δ + bend·δ²/2. On the band that is below slope·δ + log cosh(lean·δ), so a mixture of two
    tilted Bessel processes is an envelope.
    """
    mirror = u > 0.5 * math.pi
    start, near, far = (
        (math.pi - u, epoch.theta2, epoch.theta1) if mirror else (u, epoch.theta1, epoch.theta2)
    )
    push = 0.5 * t * max(-epoch.least_slope, epoch.most_slope)
    step, short = plan_step(t, start, push, near, far)
    if not short or step[0][2] * t + step[2] > 0.7:  # beyond this, two shorter steps are quicker
        return -1.0
    x, square, (low, high, _, _) = to_frequency(u), start * start, step[0]
    # As a function of the squared angle, the frequency has slope in [0, ¼] and curvature in [−1/24, 0].
    rise = math.sin(start) / (4.0 * start) if start > 0.0 else 0.25
    slope = (-0.5 if mirror else 0.5) * evaluate(epoch.selection, x) * rise
    bend = max(epoch.most_bend, 0.0) / 16 + max(epoch.most_slope if mirror else -epoch.least_slope, 0.0) / 24
    widest = max(high * high - square, square - low * low)
    slack = 0.5 * bend * widest * widest
    lean = math.sqrt(bend * (1.0 + 0.5 * slack))
    if slack > 9.0 or t * (abs(step[1] + slope) + lean) > 0.25:
        return -1.0
    up, down = 1.0 - 2.0 * t * (step[1] + slope + lean), 1.0 - 2.0 * t * (step[1] + slope - lean)
    odds = math.exp(near * math.log(up / down) - 2.0 * lean * square * (1.0 / (up * down) - 1.0))  # of down
    level = tilt(epoch.selection, x)
    for _ in range(TRIES):
        side = lean if lean == 0.0 or rng.random() * (1.0 + odds) < 1.0 else -lean
        end = try_step(rng, t, start, step, slope + side, near, far)
        if end < 0.0:
            continue
        v, change = math.pi - end if mirror else end, end * end - square
        ratio = math.exp(tilt(epoch.selection, to_frequency(v)) - level - slope * change)
        if rng.random() * math.cosh(lean * change) < ratio and _coin(rng, t, u, v, epoch):
            return v
    raise ValueError("A selected draw was asked for with invalid parameters.")


@jit_inner
def _step(rng: Generator, t: float, hint: float, u: float, epoch: Epoch) -> tuple[float, float]:
    """Advance from u by some span up to t, trying `hint` first; return the span and the angle.

    The span depends on the past alone, so by the Markov property any choice of it is exact.
    """
    if epoch.rate == 0.0:
        return t, forward_point(rng, t, u, epoch.theta1, epoch.theta2)
    if (u == 0.0 and epoch.theta1 == THETA_FLOOR) or (u == math.pi and epoch.theta2 == THETA_FLOOR):
        return t, u
    longest = min(t, 1.0 / epoch.rate)
    span = min(longest, hint)
    for _ in range(TRIES):
        if span < 0.05 * longest and max(-epoch.least_slope, epoch.most_slope) <= WEAK:
            return longest, _long_step(rng, longest, u, epoch)
        v = _short_step(rng, span, u, epoch)
        if v >= 0.0:
            return span, v
        span *= 0.6
    raise ValueError("A selected draw was asked for with invalid parameters.")


@jit_inner
def selected_point(rng: Generator, t: float, hint: float, u: float, epoch: Epoch) -> tuple[float, float]:
    """The angle a time t after u, and the `hint` for the next call: a span to try first."""
    while t > TIE:
        heed_interrupt()
        span, u = _step(rng, t, hint, u, epoch)
        hint, t = 1.15 * span if span < t else hint, t - span
    return u, hint
