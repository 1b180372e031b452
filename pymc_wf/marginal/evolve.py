"""exp(Δ·G) for one epoch's generator G on the nodes, and its transpose.

In the angle, G = ∂²/2ρ + b(u)∂ with b = [θ₁cot(u/2) − θ₂tan(u/2) − cot(u)/ρ]/2 + ση·sin(u)/4,
and G = θ∂² at an end. Its spectrum lies along [−R, 0], so with Y = 1 + 2G/R and z = RΔ/2,

    exp(ΔG) = e^(−z) [I₀(z) + 2 Σₖ Iₖ(z) Tₖ(Y)]

in about √(RΔ) terms, each one pass of the stencils. Drift makes the terms exceed their sum, by
about exp(ρb²Δ/2); a span is cut into steps that keep this below exp(MAX_LOSS).

Rounding errors travel further in one step than the diffusion does, and so can swamp a far tail of h.
A *wary* generator also keeps the growth of the steepest tail within exp(MAX_LOSS) a step.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_wf._numba import heed_interrupt, jit, jit_inner
from pymc_wf.marginal.grid import FIRST, REACH, SECOND, Points, first_difference, mirror, second_difference
from pymc_wf.model.process import Floats
from pymc_wf.model.selection import evaluate

MAX_LOSS = 8.0
# Rounding in the recurrence grows as the square of the terms, so RΔ is capped for one step.
MAX_STIFFNESS = 1e5
# The steepest log h that a grid can follow, per spacing.
MAX_SLOPE = 1.2

# The stencils' response to waves, from the longest to two spacings.
_WAVES = np.outer(np.linspace(0.1, math.pi, 24), np.arange(REACH + 1))
_DAMPING = SECOND[0] - 2 * np.cos(_WAVES) @ np.array(SECOND)
_TURNING = 2 * np.sin(_WAVES) @ np.array(FIRST)


class Generator(NamedTuple):
    """2Y = 2 + diffusion·(second difference) + drift·(first difference)."""

    diffusion: Floats
    drift: Floats
    radius: float  # R
    loss: float  # the log of what cancels, per unit time
    rise: float  # the fastest growth of log h that the grid can follow
    rho: float
    wary: bool


@jit
def make_generator(nodes: Points, rho: float, theta: Floats, selection: Floats, wary: bool) -> Generator:
    count = len(nodes.x)
    scale = (count - 1) / math.pi
    unit = (count - 1) ** 2 / (2.0 * rho)
    mutation = rho * max(theta[0], theta[1])
    # Bounds on the eigenvalues, which leave the real axis at θρ = 2.5; a test computes them.
    radius = unit * max(0.82, 0.66 + 0.24 * mutation)
    diffusion, drift = np.empty(count), np.zeros(count)
    speed, strength = 0.0, 0.0
    for j in range(1, count - 1):
        x, y = nodes.x[j], nodes.y[j]
        root, sigma = math.sqrt(x * y), evaluate(selection, x)
        neutral = (theta[0] * y - theta[1] * x - 0.5 * (y - x) / rho) / root
        drift[j] = 2.0 * scale * (neutral + sigma * root) / radius
        diffusion[j] = 2.0 * scale**2 / (rho * radius)
        speed, strength = max(speed, 0.5 * abs(sigma) * root * scale), max(strength, abs(sigma))
    diffusion[0], diffusion[-1] = 4.0 * theta[0] * scale**2 / radius, 4.0 * theta[1] * scale**2 / radius
    # For an eigenvalue s the terms' sizes sum to exp(Δ(|s| + |s + R| − R)/2).
    loss = 0.0
    for i in range(len(_DAMPING)):
        real, imaginary = 0.5 * scale**2 * _DAMPING[i] / rho, speed * _TURNING[i]
        loss = max(loss, 0.5 * (math.hypot(real, imaginary) + math.hypot(radius - real, imaginary) - radius))
    # h itself decays, by absorption and by mutation, and that too comes from cancellation.
    loss += 0.01 * unit * max(mutation - 2.3, 0.0) + 0.5 * (strength + theta[0] + theta[1]) + 1.0 / rho
    rise = 0.5 * (MAX_SLOPE * scale) ** 2 / rho + MAX_SLOPE * speed
    return Generator(diffusion, drift, radius, loss, rise, rho, wary)


@jit
def plan(generator: Generator, span: float, depth: float) -> tuple[float, int]:
    """The steps that `span` needs and the terms of each, for a relative error of exp(−depth).

    Where h grows at rate s the terms are Iₖ(z)·e^(ka) with cosh a = 1 + 2s/R, and Chernoff's bound
    gives their tail. No path that matters crosses more than the whole range π in the span, so s is
    at most ρπ²/2Δ².
    """
    rise = generator.loss + min(generator.rise, 0.5 * generator.rho * (math.pi / span) ** 2)
    loss = rise if generator.wary else generator.loss
    steps = np.ceil(span * max(loss / MAX_LOSS, generator.radius / MAX_STIFFNESS))
    if not 0.0 < steps < 1e12:
        return (0.0 if span == 0.0 else math.inf), 1
    z = max(0.5 * generator.radius * span / steps, 1e-300)
    cosh = 1.0 + 2.0 * rise / generator.radius
    a = math.acosh(cosh)
    depth += math.log(steps) + generator.loss * span / steps
    k = z * math.sinh(a) + math.sqrt(2.0 * depth * z * cosh) + 2.0
    for _ in range(3):  # Newton's method on a convex function: every iterate is enough
        slope = math.asinh(k / z) - a
        k -= (k * slope - math.hypot(z, k) + z * cosh - depth) / slope
    return steps, int(k) + 3


@jit
def _coefficients(z: float, terms: int) -> Floats:
    """The series' coefficients, from the continued fraction for Iₖ/Iₖ₋₁, scaled to sum to 1."""
    out = np.empty(terms)
    ratio = 0.0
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
def _next_term(diffusion: Floats, drift: Floats, current: Floats, previous: Floats, out: Floats) -> None:
    """out = 2Y·current − previous, all padded."""
    for j in range(len(drift)):
        change = diffusion[j] * second_difference(current, j) + drift[j] * first_difference(current, j)
        out[j + REACH] = change + (2.0 * current[j + REACH] - previous[j + REACH])
    mirror(out, 1.0)


@jit_inner
def _step(generator: Generator, coefficients: Floats, h: Floats, table: Floats) -> None:
    """Overwrite h with the series. Tₖh goes to row k of `table`, wrapping round if it is short."""
    heed_interrupt()
    rows, count = len(table), len(h)
    for j in range(count):
        table[0, j + REACH], table[2, j + REACH] = h[j], 0.0
        h[j] *= coefficients[0]
    mirror(table[0], 1.0)
    previous, current = 2, 0
    for k in range(1, len(coefficients)):
        following = current + 1 if current + 1 < rows else 0
        term = table[following]
        _next_term(generator.diffusion, generator.drift, table[current], table[previous], term)
        if k == 1:
            for j in range(len(term)):
                term[j] *= 0.5
        weight = coefficients[k]
        for j in range(count):
            h[j] += weight * term[j + REACH]
        previous, current = current, following


@jit
def evolve(generator: Generator, span: float, depth: float, h: Floats) -> None:
    """Overwrite h with exp(span·G)h. The caller has checked that `plan` is affordable."""
    steps, terms = plan(generator, span, depth)
    if steps > 0.0:
        coefficients = _coefficients(0.5 * generator.radius * span / steps, terms)
        table = np.empty((3, len(h) + 2 * REACH))
        for _ in range(int(steps)):
            _step(generator, coefficients, h, table)


@jit_inner
def _transposed_step(
    generator: Generator, coefficients: Floats, table: Floats, f: Floats, work: Floats, pull: Floats
) -> None:
    """Overwrite f with the transposed series (Clenshaw's recurrence), and add to `pull`.

    f is a density: a mass, doubled at the two ends. The second difference is then its own
    transpose, and the first is minus its own. With an empty `table` of h's terms, `pull` is left alone.
    """
    heed_interrupt()
    count = len(f)
    even, odd, later, current = work[0], work[1], work[2], work[3]
    diffusion, drift = generator.diffusion, generator.drift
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
        later, current = current, later
    for j in range(count):
        f[j] = current[j]


@jit
def evolve_transposed(
    generator: Generator, span: float, depth: float, h: Floats, f: Floats, derivatives: bool
) -> Floats:
    """Carry the masses f forward in time over `span`, to meet h at its end.

    Returns, if wanted, the derivatives of fᵀexp(span·G)h: in b at each inner node, in θ at the two ends, and
    last in `span`.
    """
    count = len(h)
    steps, terms = plan(generator, span, depth)
    pull, work = np.zeros(count + 1), np.empty((4, count + 2 * REACH))
    if steps > 0.0:
        coefficients = _coefficients(0.5 * generator.radius * span / steps, terms)
        table = np.empty((terms * derivatives, count + 2 * REACH))
        states = np.empty((int(steps) * derivatives, count))
        for i in range(len(states)):
            for j in range(count):
                states[i, j] = states[i - 1, j] if i else h[j]
            if i:
                _step(generator, coefficients, states[i], table[:3])
        f[0], f[-1] = 2.0 * f[0], 2.0 * f[-1]
        for i in range(int(steps) - 1, -1, -1):
            if derivatives:
                _step(generator, coefficients, states[i], table)
            _transposed_step(generator, coefficients, table, f, work, pull)
        f[0], f[-1] = 0.5 * f[0], 0.5 * f[-1]
    scale = (count - 1) / math.pi
    for j in range(count):
        pull[j] *= (2.0 * scale if j == 0 or j == count - 1 else 4.0) * scale / generator.radius
        work[0, j + REACH], work[1, j + REACH] = h[j], 2.0 * h[j]
    mirror(work[0], 1.0)
    _next_term(generator.diffusion, generator.drift, work[0], work[1], work[2])
    for j in range(count):
        pull[count] += 0.25 * generator.radius * f[j] * work[2, j + REACH]
    return pull
