"""The kernel as a sum of positive terms over the number m of ancestral lineages, in logs.

By Sant 2021, equation 4.1, k = Σ qₘ(t)·ξₘ, where with a = xy and b = (1 − x)(1 − y)

    ξₘ = B(θ₁, θ₂)·m!·Γ(m + θ)·eₘ,      eₘ = Σₗ aˡ·bᵐ⁻ˡ / (l!·Γ(l + θ₁)·(m − l)!·Γ(m − l + θ₂)).

The Laplace transform of qₘ is 2·Γ(m + c + iν)·Γ(m + c − iν) / (m!·Γ(m + θ)), with c = (θ − 1)/2 and
ν² = 2s − c². It is inverted by the trapezoid rule on a parabola through the saddle point, where
nothing cancels. One parabola serves a whole block of m, as both factors obey recurrences in m.
"""

import cmath
import math

from numpy import ceil, floor

from pymc_wf._numba import jit_inner, scratch
from pymc_wf.model.process import Floats
from pymc_wf.neutral.special import STIRLING_FROM, log_beta, log_gamma_weight, positive_root

NODES = 32  # taken through the recurrence side by side
WIDTH = 7.2  # the standard deviations of m that are summed, on each side
OFF_SADDLE = 4.4  # in standard deviations; a term this far from its saddle loses four digits

Block = tuple[float, float, float, float]  # the first and last m; at their middle, w and time's variance


@jit_inner
def _descent(m: float, w: float, theta: float) -> float:
    """Roughly the mean time to fall below m lineages when tilted by e⁻ˢᵗ; w = m(m + θ − 1) + 2s.

    It is Σ 2 / (j(j + θ − 1) + 2s) over j ≥ m, with an integral in place of all terms but the first.
    """
    start, square = m + 0.5 * theta, w - (m + 0.5 * (theta - 1.0)) ** 2
    nu = math.sqrt(abs(square)) + 1e-100
    if square > 0.0:
        return 2.0 / w + 2.0 * math.atan2(nu, start) / nu
    return 2.0 / w + math.log1p(2.0 * nu * (start + nu) / (w + start - 0.25)) / nu


@jit_inner
def _saddle(
    t: float, base: float, a: float, b: float, theta1: float, theta2: float
) -> tuple[float, float, float, float]:
    """Roughly the (m, w) that dominate the sum, and there the tilted variances of time and of m.

    With a = b = 0 it is the saddle of one qₘ, at m = `base`.
    """
    theta = theta1 + theta2
    w = max(4.0 / (t * t), 1.0)
    for _ in range(200):
        one = positive_root(theta1 - 0.5, a * w) if a > 0.0 else 0.0
        other = positive_root(theta2 - 0.5, b * w) if b > 0.0 else 0.0
        m = base + one + other
        mean = _descent(m, w, theta)
        variance = 40.0 * (mean - _descent(m, 1.05 * w, theta)) / w * 1.04
        spread = a * w / (2.0 * one + theta1 - 0.5 + 1e-9) + b * w / (2.0 * other + theta2 - 0.5 + 1e-9)
        if (mean - t) ** 2 < 0.01 * variance or (w == 1.0 and mean < t):
            precision = 1.0 / (spread + 1e-9) - (2.0 * m + theta) / w + 4.0 / (w * w * variance)
            return m, w, variance, min(1.0 / abs(precision), m + 1.0)
        # Newton's step for log(mean) against log(w); m moves by `spread` per unit of log(w).
        step = math.log(mean / t) * mean / (0.5 * w * variance + 2.0 * spread / w)
        w = max(w * math.exp(max(min(step, 3.0), -3.0)), 1.0)
    raise ValueError("The neutral kernel was asked for with an invalid span, angle or theta.")


@jit_inner
def _log(z: complex) -> complex:
    return complex(0.5 * math.log(z.real * z.real + z.imag * z.imag), math.atan2(z.imag, z.real))


@jit_inner
def _log_gamma(z: complex, unit: float) -> complex:
    """log Γ(z) − z·(log unit − 1) + ½·log(unit / 2π), which is small when z is near `unit`."""
    product, shift = 1.0 + 0.0j, 0.0
    while z.real < STIRLING_FROM and abs(z.imag) < STIRLING_FROM and shift < 64.0:
        product *= z * (1.0 / unit)
        shift += 1.0
        z += 1.0
    inverse = z.conjugate() * (1.0 / (z.real * z.real + z.imag * z.imag))
    w = inverse * inverse
    remainder = inverse * (1 / 12 - w * (1 / 360 - w * (1 / 1260 - w * (1 / 1680 - w * (1 / 1188)))))
    value = (z - 0.5) * _log(z * (1.0 / unit)) + remainder
    return value - shift - _log(product) if shift > 0.0 else value


@jit_inner
def _first_term(
    m: float, a: float, b: float, theta1: float, theta2: float, unit: float
) -> tuple[float, float]:
    """log eₘ + (2m + θ + 2)·log unit, and the mean of l, summed outwards from its mode."""
    mode = power = 0.0
    if m > 0.0:
        if a > 0.0:
            # The terms rise while a(m − l)(m − l − 1 + θ₂) > b(l + 1)(l + θ₁).
            linear = a * (2.0 * m - 1.0 + theta2) + b * (1.0 + theta1)
            constant = a * m * ((m - 1.0) + theta2) - b * theta1
            root = 2.0 * constant / (linear + math.sqrt(abs(linear * linear + 4.0 * (b - a) * constant)))
            mode = min(max(floor(root) + 1.0, 0.0), m)
        power = (m - mode) * math.log(b) + (mode * math.log(a) if mode > 0.0 else 0.0)
    total, moment = 1.0, mode
    j, term = mode, 1.0
    while j < m and term > 1e-17 * total:
        term *= a * (m - j) * ((m - j - 1.0) + theta2) / (b * (j + 1.0) * (j + theta1))
        j += 1.0
        total += term
        moment += j * term
    j, term = mode, 1.0
    while j > 0.0 and term > 1e-17 * total:
        j -= 1.0
        term *= b * (j + 1.0) * (j + theta1) / (a * (m - j) * ((m - j - 1.0) + theta2))
        total += term
        moment += j * term
    for argument in (mode + 1.0, mode + theta1, m - mode + 1.0, (m - mode) + theta2):
        power += log_gamma_weight(argument, unit)
    return power + math.log(total) + 4.0 * unit, moment / total


@jit_inner
def _sum_terms(
    low: float, high: float, mean: float, a: float, b: float, theta1: float, theta2: float, nodes: Floats
) -> None:
    """Replace each 2s in `nodes` by the sum of the terms from `low` to `high`, over the first.

    `nodes` holds NODES real parts and then the imaginary parts, and `mean` is that of l at `low`.
    Up to a factor eₘ is (b − a)ᵐ·Rₘ(a / (a − b)), and for b ≥ a the recurrence on the differences of
    Rₘ has no negative term. `share` is the last difference over Rₘ.
    """
    theta = theta1 + theta2
    terms, sums = scratch(), scratch()
    for i in range(NODES):
        terms[i] = sums[i] = 1.0
        terms[NODES + i] = sums[NODES + i] = 0.0
    m = low
    share = mean * ((2.0 * m - 2.0) + theta) / (m * ((m - 1.0) + theta2)) if m > 0.0 else 0.0
    while m < high:
        below, odd = (m - 1.0) + theta, (2.0 * m - 1.0) + theta
        if m > 0.0:
            kept = (b - a) * m * ((m - 1.0) + theta2) / ((2.0 * m - 2.0) + theta)
            difference = (kept * share + a * odd) * ((odd + 1.0) / ((m + theta1) * below))
        else:
            difference = a * theta / theta1
        growth = (b - a) + difference
        if growth == 0.0:
            break
        share, factor = difference / growth, growth / ((m + 1.0) * (m + theta2))
        for i in range(NODES):
            real, imag = factor * (nodes[i] + m * below), factor * nodes[NODES + i]
            x, y = terms[i], terms[NODES + i]
            terms[i], terms[NODES + i] = x * real - y * imag, x * imag + y * real
            sums[i] += terms[i]
            sums[NODES + i] += terms[NODES + i]
        m += 1.0
    for i in range(2 * NODES):
        nodes[i] = sums[i]


@jit_inner
def _integral(
    t: float, block: Block, mean: float, a: float, b: float, theta1: float, theta2: float, unit: float
) -> float:
    """The log of a block's sum, up to the factors of its first term that do not depend on s."""
    low, high, w, variance = block
    c, middle = 0.5 * (theta1 + theta2 - 1.0), 0.5 * (low + high)
    centre = w - middle * (middle + 2.0 * c)
    clearance = w - (middle - low) * (middle + low + 2.0 * c)  # from the pole of the first term
    # The rule adds in the tilted density a period later, so the period must outlast its tail.
    period = (high - low) / clearance + 7.0 * math.sqrt(variance) + 50.0 / clearance
    spacing = 4.0 * math.pi / period
    curvature = 0.2 / w  # about that of the path of steepest descent
    nodes, total, origin = scratch(), 0.0, 0.0
    for start in range(0, 64 * NODES, NODES):
        for i in range(NODES):
            height = (start + i) * spacing
            nodes[i], nodes[NODES + i] = centre - curvature * height * height, height
        _sum_terms(low, high, mean, a, b, theta1, theta2, nodes)
        for i in range(NODES):
            height = (start + i) * spacing
            move = complex(-curvature * height * height, height)
            offset = cmath.sqrt(c * c - centre - move)
            exponent = (
                _log_gamma(low + c + offset, unit) + _log_gamma(low + c - offset, unit) + 0.5 * t * move
            )
            if start + i == 0:
                origin = exponent.real
            term = cmath.exp(exponent - origin) * complex(nodes[i], nodes[NODES + i])
            total += (term * complex(1.0, 2.0 * curvature * height)).real * (1.0 if start + i else 0.5)
            if abs(term.real) + abs(term.imag) < 1e-12 * total:
                return origin - 2.0 * (low + c) + 0.5 * t * centre + math.log(2.0 * total * spacing)
    raise ValueError("The neutral kernel was asked for with an invalid span, angle or theta.")


@jit_inner
def _next_block(t: float, low: float, high: float, theta: float) -> Block:
    """The first of the fewest equal blocks from `low` to `high` that one parabola can serve.

    The saddle of its middle must be near those of its ends, and well clear of their poles.
    """
    count = high - low + 1.0
    while True:
        half = 0.5 * (count - 1.0)
        _, w, variance, _ = _saddle(t, low + half, 0.0, 0.0, theta, 0.0)
        room = min(0.5 * OFF_SADDLE * w * math.sqrt(variance), 0.5 * w / (2.0 * low + half + theta))
        if not half > room:
            return low, low + count - 1.0, w, variance
        count = min(ceil((high - low + 1.0) / ceil((high - low + 1.0) / (2.0 * room + 1.0))), count - 1.0)


@jit_inner
def log_lineages_contour(m: float, t: float, theta: float) -> float:
    """log qₘ(t). The span must be short for this m, as it is wherever the alternating series cancels."""
    unit = m + 0.5 * theta + 1.0
    scale = log_gamma_weight(m + 1.0, unit) + log_gamma_weight(m + theta, unit) - 3.0 * math.log(unit)
    return scale + 2.0 * unit + _integral(t, _next_block(t, m, m, theta), 0.0, 0.0, 0.0, theta, 0.0, unit)


@jit_inner
def log_kernel_contour(t: float, a: float, b: float, theta1: float, theta2: float) -> float:
    """log k for a ≤ b, at a span short enough for the eigenfunction series to cancel."""
    m, _, _, spread = _saddle(t, 0.0, a, b, theta1, theta2)
    low = max(floor(m - WIDTH * math.sqrt(spread) - 3.0), 0.0)
    high = floor(m + WIDTH * math.sqrt(spread) + 9.0) if b > 0.0 else 0.0
    total = -math.inf
    while low <= high:
        block, unit = _next_block(t, low, high, theta1 + theta2), low + 0.5 * (theta1 + theta2) + 1.0
        value, mean = _first_term(low, a, b, theta1, theta2, unit)
        value += _integral(t, block, mean, a, b, theta1, theta2, unit) - 4.0 * math.log(unit)
        total, low = max(total, value) + math.log1p(math.exp(-abs(total - value))), block[1] + 1.0
    return total + log_beta(theta1, theta2)
