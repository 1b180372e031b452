"""exp(Δ·G) for one epoch's generator G on the nodes, and its transpose.

In the angle, G = ∂²/2ρ + b(u)∂ with b = [θ₁cot(u/2) − θ₂tan(u/2) − cot(u)/ρ]/2 + ση·sin(u)/4,
and G = θ∂² at an end. Selection and mutation are differenced upwind, which damps the waves that would
otherwise carry errors against the flow. The spectrum lies about [−R, 0], so with Y = 1 + 2G/R and z = RΔ/2,

    exp(ΔG) = e^(−z) [I₀(z) + 2 Σₖ Iₖ(z) Tₖ(Y)]

in about √(RΔ) terms, each one pass of the stencils. The flow makes the terms exceed their sum, by
up to exp(ρb²Δ/2); a span is cut into steps that keep this below exp(MAX_LOSS).

Rounding errors travel further in one step than the diffusion does, and so can swamp a far tail of h.
`growth` is the most log units by which drift may raise a tail that matters within the span. Where it is
infinite, the steps are also so short that the steepest tail grows by no more than exp(MAX_LOSS) in one.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_wf._numba import heed_interrupt, jit, jit_inner
from pymc_wf.marginal.grid import (
    FIRST,
    REACH,
    ROUGHNESS,
    SECOND,
    Grid,
    Points,
    first_difference,
    mirror,
    roughness,
    second_difference,
)
from pymc_wf.model.process import Floats
from pymc_wf.model.selection import evaluate

# Cancellation by e⁸ costs three and a half of a double's sixteen digits.
MAX_LOSS = 8.0
# Rounding in the recurrence grows as the square of the terms, so RΔ is capped for one step.
MAX_STIFFNESS = 1e5
# The steepest log h that a grid can follow, per spacing.
MAX_SLOPE = 1.2

# The bounds on the spectrum have no closed form. They are envelopes of the eigenvalues of the difference
# matrix, which a test computes over a range of ρ, θ and σ. Too large a radius or loss only costs terms.
# A wave that alternates from node to node has the largest inner eigenvalue if the coefficients are constant;
# this margin covers their varying.
_MARGIN = 1.05
# The mode at an end has an eigenvalue of at most (this/ρ + that·θ) times the squared density of nodes there.
_END_BY_DRIFT = 3.1
_END_BY_MUTATION = 1.6
# Above θρ = 2.5 eigenvalues leave the real axis. The allowance for that begins a little earlier, and the loss
# that it adds grows with the excess at this rate.
_COMPLEX_THETA = 2.3
_LOSS_BY_MUTATION = 0.06
# Central differences make no wiggles while the flow across a spacing is under twice the diffusion.
_PECLET = 2.0
_MOST_STEPS = 1e12  # more are taken as infinite work

# The stencils' response to waves, from the longest to two spacings.
_WAVES = np.outer(np.linspace(0.1, math.pi, 16), np.arange(REACH + 1))
_DAMPING = SECOND[0] - 2 * np.cos(_WAVES) @ np.array(SECOND)
_UPWIND = ROUGHNESS[0] - 2 * np.cos(_WAVES) @ np.array(ROUGHNESS)
_TURNING = 2 * np.sin(_WAVES) @ np.array(FIRST)


class Generator(NamedTuple):
    """2Y = 2 + diffusion·(second difference) + drift·(first difference) + upwind·(roughness)."""

    diffusion: Floats
    drift: Floats
    upwind: Floats  # empty where drift alone damps enough
    radius: float  # R
    loss: float  # the log of what cancels, per unit time
    carrying: float  # the fastest growth of log h that the grid can follow: by the flow,
    spreading: float  # and by drift
    rho: float


@jit_inner
def _cancellation(radius: float, diffusion: float, speed: float) -> float:
    """For an eigenvalue s the terms' sizes sum to exp(Δ(|s| + |s + R| − R)/2). This is its greatest rate."""
    loss = 0.0
    for i in range(len(_DAMPING)):
        real, imaginary = (
            (diffusion * _DAMPING[i] + speed * _UPWIND[i]) / radius,
            speed * _TURNING[i] / radius,
        )
        sizes = math.sqrt(real * real + imaginary**2) + math.sqrt((1.0 - real) ** 2 + imaginary**2)
        loss = max(loss, 0.5 * radius * (sizes - 1.0))
    return loss


@jit
def make_generator(grid: Grid, nodes: Points, rho: float, theta: Floats, selection: Floats) -> Generator:
    diffusion, drift, upwind = np.zeros(grid.size), np.zeros(grid.size), np.zeros(grid.size)
    bottom, top = nodes.density[0] ** 2, nodes.density[-1] ** 2
    diffusion[0], diffusion[-1] = theta[0] * bottom, theta[1] * top
    radius, speed, strength, least, swift = 0.0, 0.0, 0.0, math.inf, False
    for j in range(1, grid.size - 1):
        x, y, density = nodes.x[j], nodes.y[j], nodes.density[j]
        root, sigma = math.sqrt(x * y), evaluate(selection, x)
        flow = 0.5 * density * ((theta[0] * y - theta[1] * x) / root + sigma * root)
        bend = root * ((grid.high - 1.0) / (x + grid.high * y) - (grid.low - 1.0) / (y + grid.low * x))
        diffusion[j], upwind[j] = 0.5 * density * density / rho, abs(flow)
        drift[j] = flow + 0.25 * density * (bend - (y - x) / root) / rho
        radius = max(radius, _MARGIN * (_DAMPING[-1] * diffusion[j] + _UPWIND[-1] * upwind[j]))
        speed, strength = max(speed, 0.5 * abs(sigma) * root * density), max(strength, abs(sigma))
        least, swift = min(least, diffusion[j]), swift or upwind[j] > _PECLET * diffusion[j]
    # Mutation adds an eigenvalue at each end, and takes others off the real axis.
    at_bottom = bottom * (_END_BY_DRIFT / rho + _END_BY_MUTATION * theta[0])
    at_top = top * (_END_BY_DRIFT / rho + _END_BY_MUTATION * theta[1])
    ends = max(at_bottom, at_top)
    radius = max(radius, ends + min(speed, ends))
    if rho * max(theta[0], theta[1]) > _COMPLEX_THETA:
        speed += 0.5 * (theta[0] + theta[1]) * math.sqrt(2.0 * least * rho)
    loss = _cancellation(radius, least, speed)
    excess = max(bottom * (theta[0] - _COMPLEX_THETA / rho), top * (theta[1] - _COMPLEX_THETA / rho), 0.0)
    loss += _LOSS_BY_MUTATION * excess
    # h itself decays, by absorption and by mutation, and that too comes from cancellation.
    loss += 0.5 * (strength + theta[0] + theta[1]) + 1.0 / rho
    for j in range(grid.size):  # 2Y = 2 + 4G/R
        diffusion[j] *= 4.0 / radius
        drift[j] *= 4.0 / radius
        upwind[j] *= 4.0 / radius
    spreading = 0.5 * MAX_SLOPE**2 * max(bottom, top) / rho
    return Generator(
        diffusion, drift, upwind if swift else upwind[:0], radius, loss, MAX_SLOPE * speed, spreading, rho
    )


@jit_inner
def _plan(generator: Generator, span: float, depth: float, growth: float) -> tuple[float, int]:
    """The steps that `span` needs and the terms of each, for a relative error of exp(−depth).

    Where h grows at rate s the terms are Iₖ(z)·e^(ka) with cosh a = 1 + 2s/R, and Chernoff's bound
    gives their tail. No path that matters drifts across more than the whole range π in the span, so
    drift's share of s is at most ρπ²/2Δ².
    """
    spreading = min(generator.spreading, 0.5 * generator.rho * (math.pi / span) ** 2)
    if growth == math.inf:
        loss = rise = generator.loss + generator.carrying + spreading
    else:
        loss, rise = (
            generator.loss,
            max(generator.loss, generator.carrying) + min(spreading, growth / span),
        )
    steps = np.ceil(span * max(loss / MAX_LOSS, generator.radius / MAX_STIFFNESS))
    if not 0.0 < steps < _MOST_STEPS:
        return (0.0 if span == 0.0 else math.inf), 1
    z = max(0.5 * generator.radius * span / steps, 1e-300)
    cosh = 1.0 + 2.0 * rise / generator.radius
    a = math.acosh(cosh)
    depth += math.log(steps) + generator.loss * span / steps
    k = z * math.sinh(a) + math.sqrt(2.0 * depth * z * cosh) + 2.0
    for _ in range(3):  # Newton's method on a convex function: every iterate is enough
        slope = math.asinh(k / z) - a
        k -= (k * slope - math.hypot(z, k) + z * cosh - depth) / slope
    return steps, int(k) + 2


@jit
def _coefficients(z: float, terms: int) -> Floats:
    """The series' coefficients, from the continued fraction for Iₖ/Iₖ₋₁, scaled to sum to 1."""
    out = np.empty(terms)
    ratio = 0.0
    # Begun half as far out again, the fraction has forgotten its start by the last term.
    for k in range(terms + terms // 2 + 2, 0, -1):
        ratio = z / (2.0 * k + z * ratio)
        if k < terms:
            out[k] = ratio
    out[0], total, product = 1.0, 1.0, 2.0
    for k in range(1, terms):
        product *= out[k]
        out[k] = product
        total += product
    for k in range(terms):
        out[k] /= total
    return out


@jit_inner
def _next_term(diffusion: Floats, drift: Floats, upwind: Floats, current: Floats, other: Floats) -> None:
    """other = 2Y·current − other, both padded."""
    if len(upwind):
        for j in range(len(drift)):
            change = diffusion[j] * second_difference(current, j) + drift[j] * first_difference(current, j)
            other[j + REACH] = change + (
                upwind[j] * roughness(current, j) + (2.0 * current[j + REACH] - other[j + REACH])
            )
    else:
        for j in range(len(drift)):
            change = diffusion[j] * second_difference(current, j) + drift[j] * first_difference(current, j)
            other[j + REACH] = change + (2.0 * current[j + REACH] - other[j + REACH])
    mirror(other, 1.0)


@jit_inner
def _step(generator: Generator, coefficients: Floats, h: Floats, work: Floats, table: Floats) -> None:
    """Overwrite h with the series. The padded Tₖh goes to row k of `table`, unless that is empty."""
    heed_interrupt()
    current, other, diffusion, drift, upwind = (
        work[0],
        work[1],
        generator.diffusion,
        generator.drift,
        generator.upwind,
    )
    for j in range(len(h)):
        current[j + REACH], other[j + REACH], h[j] = h[j], 0.0, h[j] * coefficients[0]
    mirror(current, 1.0)
    for k in range(1, len(coefficients)):
        for j in range(len(current) if len(table) else 0):
            table[k - 1, j] = current[j]
        _next_term(diffusion, drift, upwind, current, other)
        current, other, weight = other, current, coefficients[k]
        for j in range(len(current) if k == 1 else 0):
            current[j] *= 0.5
        for j in range(len(h)):
            h[j] += weight * current[j + REACH]


@jit
def evolve(generator: Generator, span: float, depth: float, growth: float, h: Floats, budget: float) -> float:
    """Overwrite h with exp(span·G)h, and return the work in stencils. Work above `budget` is not done."""
    steps, terms = _plan(generator, span, depth, growth)
    work = steps * terms * len(h)
    if work <= budget:
        coefficients = _coefficients(0.5 * generator.radius * span / steps, terms)
        rows = np.empty((2, len(h) + 2 * REACH))
        for _ in range(int(steps)):
            _step(generator, coefficients, h, rows, rows[:0])
    return work


@jit_inner
def _transposed_step(
    generator: Generator, coefficients: Floats, table: Floats, f: Floats, work: Floats, pull: Floats
) -> None:
    """Overwrite f with the transposed series (Clenshaw's recurrence), and add to `pull`.

    f is a density: a mass, doubled at the two ends. The even differences are then their own
    transposes, and the first is minus its own. With an empty `table` of h's terms, `pull` is left alone.
    """
    heed_interrupt()
    count = len(f)
    even, odd, later, current = work[0], work[1], work[2], work[3]
    diffusion, drift, upwind = generator.diffusion, generator.drift, generator.upwind
    for j in range(count):
        later[j], current[j] = 0.0, coefficients[-1] * f[j]
    for k in range(len(coefficients) - 2, -1, -1):
        if k == 0:
            for j in range(count):
                current[j] *= 0.5
        weight = coefficients[k]
        if len(table):
            term = table[k]
            pull[0] += current[0] * second_difference(term, 0)
            pull[count - 1] += current[count - 1] * second_difference(term, count - 1)
            for j in range(count):
                pull[j] += current[j] * first_difference(term, j)
        for j in range(count):
            even[j + REACH], odd[j + REACH] = diffusion[j] * current[j], drift[j] * current[j]
        mirror(even, 1.0)
        mirror(odd, -1.0)
        for j in range(count):
            change = second_difference(even, j) - first_difference(odd, j)
            later[j] = change + (2.0 * current[j] - later[j]) + weight * f[j]
        if len(upwind):
            for j in range(count):
                even[j + REACH] = upwind[j] * current[j]
            mirror(even, 1.0)
            for j in range(count):
                later[j] += roughness(even, j)
        later, current = current, later
    for j in range(count):
        f[j] = current[j]


@jit
def evolve_transposed(
    generator: Generator, span: float, depth: float, growth: float, h: Floats, f: Floats, derivatives: bool
) -> Floats:
    """Carry the masses f forward in time over `span`, to meet h at its end.

    Returns, if wanted, the derivatives of fᵀexp(span·G)h: in G's coefficient of the first difference at each
    inner node, in that of the second at the two ends, and last in `span`.
    """
    count = len(h)
    steps, terms = _plan(generator, span, depth, growth)
    pull, work = np.zeros(count + 1), np.empty((4, count + 2 * REACH))
    coefficients = _coefficients(0.5 * generator.radius * span / max(steps, 1.0), terms)
    table = np.empty((terms * derivatives, count + 2 * REACH))
    states = np.empty((int(steps) * derivatives, count))
    for i in range(len(states)):
        for j in range(count):
            states[i, j] = states[i - 1, j] if i else h[j]
        if i:
            _step(generator, coefficients, states[i], work, table[:0])
    f[0], f[-1] = 2.0 * f[0], 2.0 * f[-1]
    for i in range(int(steps) - 1, -1, -1):
        if derivatives:
            _step(generator, coefficients, states[i], work, table)
        _transposed_step(generator, coefficients, table, f, work, pull)
    f[0], f[-1] = 0.5 * f[0], 0.5 * f[-1]
    for j in range(count):
        pull[j] *= (2.0 if j == 0 or j == count - 1 else 4.0) / generator.radius
        work[0, j + REACH], work[1, j + REACH] = h[j], 2.0 * h[j]
    mirror(work[0], 1.0)
    _next_term(generator.diffusion, generator.drift, generator.upwind, work[0], work[1])
    for j in range(count):
        pull[count] += 0.25 * generator.radius * f[j] * work[1, j + REACH]
    return pull
