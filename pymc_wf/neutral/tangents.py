"""Exact draws at any span, by adaptive rejection (Gilks and Wild 1992) from the kernel itself.

The target is k(before, x, y)·k(after, y, z)·y^(θ₁−1)·(1 − y)^(θ₂−1), without the second kernel for
a forward draw. Its kernels and any positive powers make up a concave log density h, which lies under
its tangents. A negative power is log-convex, so lies under its chords, except on an end piece
[0, cut], where it is sampled as it is. There h is no guide, as k can rise like θ + y; but k is a
positive mixture of yˡ(1 − y)ᵐ⁻ˡ with m around 2/t, so eʰ is within END_FACTOR of a convex function.

Every evaluation checks the envelope, and a failure raises.
"""

import math

from numpy.random import Generator

from pymc_wf._numba import SCRATCH_SIZE, jit_inner, scratch
from pymc_wf.model.process import Floats
from pymc_wf.neutral.cells import cell_point
from pymc_wf.neutral.kernel import log_kernel
from pymc_wf.neutral.series import ROUNDING, SHORTEST, eigen_series, trusted
from pymc_wf.neutral.variates import TRIES

END_FACTOR = 2.0  # bounds the mean of (1 − cut)⁻ᵐ, given cut = ½ / (2/t + 3 + θ)
MOST_NODES = SCRATCH_SIZE - 5

# Each end is a span, an angle, and the frequencies of both alleles; then come θ₁ and θ₂.
End = tuple[float, float, float, float]
Target = tuple[End, End, float, float]
VALUE, SLOPE, BOUND = 0.0, 1.0, 2.0  # what is wanted of an evaluation


@jit_inner
def _angle(y: float, rest: float) -> float:
    return 2.0 * math.asin(math.sqrt(y)) if y <= 0.5 else math.pi - 2.0 * math.asin(math.sqrt(rest))


@jit_inner
def _log_kernel_to(end: End, y: float, rest: float, theta1: float, theta2: float) -> float:
    """Angles are coarse near π, and at tiny θ it matters how near an end is, so put that one near 0."""
    t, u, x, x_rest = end
    if x_rest < y:
        return log_kernel(t, _angle(x_rest, x), _angle(rest, y), theta2, theta1)
    return log_kernel(t, u, _angle(y, rest), theta1, theta2)


@jit_inner
def _concave_part(target: Target, y: float, rest: float, wanted: float) -> tuple[float, float]:
    """h(y) and its SLOPE, or only its VALUE, or only an upper BOUND; `rest` is 1 − y."""
    start, finish, theta1, theta2 = target
    value = slope = 0.0
    if theta1 > 1.0:
        value, slope = (theta1 - 1.0) * math.log(y), (theta1 - 1.0) / y
    if theta2 > 1.0:
        value, slope = value + (theta2 - 1.0) * math.log(rest), slope - (theta2 - 1.0) / rest
    for end in (start, finish):
        t, _, x, x_rest = end
        if t == math.inf:
            continue
        if t > SHORTEST:
            total, derivative, size = eigen_series(t, x, x_rest, y, rest, theta1, theta2)
            # At a large θ the derivative can overflow before the sum does, and a tangent needs both.
            sound = trusted(total, size) and abs(derivative) < math.inf
            if sound or (wanted == BOUND and t * (4.0 - theta1 - theta2) > 0.05):
                value += math.log(total + ROUNDING * size if wanted == BOUND else total)
                slope += derivative / total
                continue
        value += _log_kernel_to(end, y, rest, theta1, theta2)
        if wanted == SLOPE:
            # A secant this narrow strays from the tangent by less than `_slack`.
            step = 0.01 * min(y, rest, math.sqrt(y * rest / (1.0 / t + theta1 + theta2)))
            above = _log_kernel_to(end, y + step, rest - step, theta1, theta2)
            below = _log_kernel_to(end, y - step, rest + step, theta1, theta2)
            slope += (above - below) / (2.0 * step)
    return value, slope


@jit_inner
def _convex_part(y: float, rest: float, theta1: float, theta2: float) -> float:
    near = (theta1 - 1.0) * math.log(y) if theta1 < 1.0 else 0.0
    return near + (theta2 - 1.0) * math.log(rest) if theta2 < 1.0 else near


# Nodes are their places, h and h′, in increasing order. Node i owns the cell between edges i and
# i + 1, and the envelope is their edges, the convex part there, and the masses of the pieces.
Table = tuple[Floats, Floats, Floats]


@jit_inner
def _insert(nodes: Table, n: int, y: float, value: float, slope: float) -> int:
    """Add a node to the n there are, and return their new number."""
    places, values, slopes = nodes
    if n == MOST_NODES or not abs(value) + abs(slope) < math.inf:
        return n
    i = n
    while i > 0 and places[i - 1] > y:
        places[i], values[i], slopes[i] = places[i - 1], values[i - 1], slopes[i - 1]
        i -= 1
    places[i], values[i], slopes[i] = y, value, slope
    return n + 1


@jit_inner
def _slack(value: float) -> float:
    """What a bound on h allows for rounding, and for a slope taken from a secant."""
    return 1e-3 + 4e-15 * abs(value)


@jit_inner
def _tangent(nodes: Table, i: int, y: float) -> float:
    places, values, slopes = nodes
    return values[i] + slopes[i] * (y - places[i]) + _slack(values[i])


@jit_inner
def _envelope(nodes: Table, n: int, envelope: Table, ends: Floats, theta1: float, theta2: float) -> float:
    """Lay out n cells and then two pieces for each end, and return their total mass.

    For each side, ends[side] is its cut and ends[2 + side] a bound on h at the boundary. This sets
    ends[4 + side] and ends[6 + side] to log A and log B, where eʰ ≤ A + B·y/cut on the end piece.
    """
    places, values, slopes = nodes
    edges, convex, masses = envelope
    edges[0], edges[n] = ends[0], 1.0 - ends[1]
    for i in range(1, n):
        width, fall = places[i] - places[i - 1], slopes[i - 1] - slopes[i]
        meet = (values[i] - values[i - 1] - slopes[i] * width) / fall if fall > 0.0 else 0.0
        edges[i] = places[i - 1] + min(max(meet, 0.0), width)
    for i in range(n + 1):
        convex[i] = _convex_part(edges[i], 1.0 - edges[i] if i < n else ends[1], theta1, theta2)
    for i in range(n):
        left = _tangent(nodes, i, edges[i]) + convex[i]
        right = _tangent(nodes, i, edges[i + 1]) + convex[i + 1]
        drop = abs(left - right) + 1e-300
        masses[i] = max(left, right) + math.log((edges[i + 1] - edges[i]) * -math.expm1(-drop) / drop)
    for side in range(2):
        theta, at = (theta2, n + 2) if side else (theta1, n)
        masses[at] = masses[at + 1] = -math.inf
        if theta < 1.0:
            node, edge = side * (n - 1), side * n
            ends[4 + side] = min(ends[2 + side], _tangent(nodes, node, float(side)))
            inner = _tangent(nodes, node, edges[edge]) + math.log(END_FACTOR)
            ends[6 + side] = inner + math.log(max(1.0 - math.exp(ends[4 + side] - inner), 0.0))
            masses[at] = ends[4 + side] + convex[edge] + math.log(ends[side] / theta)
            masses[at + 1] = ends[6 + side] + convex[edge] + math.log(ends[side] / (1.0 + theta))
    top, total = -math.inf, 0.0
    for i in range(n + 4):
        top = max(top, masses[i])
    for i in range(n + 4):
        masses[i] = math.exp(masses[i] - top)
        total += masses[i]
    return total


@jit_inner
def _propose_in_cell(
    rng: Generator, nodes: Table, n: int, envelope: Table, i: int, theta1: float, theta2: float
) -> tuple[float, float, float, float]:
    """A point of cell i, the log of the envelope there over the convex part, and two bounds on h."""
    places, values, _ = nodes
    edges, convex, _ = envelope
    width = edges[i + 1] - edges[i]
    rise = nodes[2][i] * width + (convex[i + 1] - convex[i])
    drop = abs(rise) + 1e-200
    offset = min(-math.log1p(rng.random() * math.expm1(-drop)) / drop, 1.0) * width
    y = edges[i + 1] - offset if rise > 0.0 else edges[i] + offset
    chord = convex[i] + (convex[i + 1] - convex[i]) * (y - edges[i]) / width
    upper, lower, j = _tangent(nodes, i, y), -math.inf, i if y > places[i] else i - 1
    if 0 <= j < n - 1:
        lower = values[j] + (values[j + 1] - values[j]) * (y - places[j]) / (places[j + 1] - places[j])
    return y, upper + chord - _convex_part(y, 1.0 - y, theta1, theta2), lower, upper


@jit_inner
def _propose_at_end(
    rng: Generator, ends: Floats, piece: int, theta1: float, theta2: float
) -> tuple[float, float, float]:
    """The distance from the boundary, the log envelope over the convex part, and a bound on h."""
    side = piece >> 1
    near, far = (theta2, theta1) if side else (theta1, theta2)
    log_share = -rng.standard_exponential() / (near + (piece & 1))
    distance = ends[side] * math.exp(log_share)
    flat, rising = ends[4 + side], ends[6 + side] + log_share
    upper = max(flat, rising) + math.log1p(math.exp(-abs(flat - rising)))
    return distance, upper + min(far - 1.0, 0.0) * math.log((1.0 - ends[side]) / (1.0 - distance)), upper


@jit_inner
def _draw(rng: Generator, target: Target, centre: float, spread: float) -> tuple[float, float]:
    """A draw and its complement, given a guess at its angle's mean and standard deviation."""
    start, finish, theta1, theta2 = target
    nodes, envelope, ends = (scratch(), scratch(), scratch()), (scratch(), scratch(), scratch()), scratch()
    masses = envelope[2]
    cut = 0.5 / (2.0 / start[0] + 2.0 / finish[0] + 5.0 + theta1 + theta2)
    ends[0], ends[1] = cut if theta1 < 1.0 else 0.0, cut if theta2 < 1.0 else 0.0
    ends[2] = ends[3] = math.inf
    n, total, misses = 0, 0.0, 0
    lowest = max(centre - spread, 2.0 * math.sqrt(1.1 * cut))
    for angle in (lowest, lowest + 2.0 * spread):
        y = min(math.sin(0.5 * angle) ** 2, 1.0 - cut)
        value, slope = _concave_part(target, y, 1.0 - y, SLOPE)
        n = _insert(nodes, n, y, value, slope)
    for _ in range(TRIES):
        if total == 0.0:
            total = _envelope(nodes, n, envelope, ends, theta1, theta2)
        # A boundary is looked at only once its piece is heavy: it is often far in the tail.
        side = int(ends[2] < math.inf or (ends[3] == math.inf and masses[n + 2] > masses[n]))
        if ends[2 + side] == math.inf and masses[n + 2 * side] > 0.3 * total:
            value, _ = _concave_part(target, float(side), 1.0 - side, BOUND)
            ends[2 + side], total = value + _slack(value), 0.0
            continue
        piece, uniform = 0, total * rng.random()
        while piece < n + 3 and uniform >= masses[piece]:
            uniform -= masses[piece]
            piece += 1
        if not masses[piece] > 0.0:
            continue
        if piece < n:
            y, level, lower, upper = _propose_in_cell(rng, nodes, n, envelope, piece, theta1, theta2)
            rest = 1.0 - y
        else:
            y, level, upper = _propose_at_end(rng, ends, piece - n, theta1, theta2)
            y, rest, lower = (y, 1.0 - y, -math.inf) if piece < n + 2 else (1.0 - y, y, -math.inf)
        level -= rng.standard_exponential()
        if level <= lower:
            return y, rest
        misses += 1
        if level > upper and misses < 4:  # the chord alone rejects it; a run of these needs a node
            continue
        value, slope = _concave_part(target, y, rest, SLOPE if piece < n else VALUE)
        if value > upper:
            raise ValueError("A neutral draw met a density above its envelope: please report this.")
        if level <= value:
            return y, rest
        if piece >= n:  # tighten that end piece at its outer or its inner edge
            side, inner = (piece - n) >> 1, (piece - n) & 1
            y, rest = (1.0 - cut * inner, cut * inner) if side else (cut * inner, 1.0 - cut * inner)
            if inner and nodes[0][side * (n - 1)] == y:
                continue
            value, slope = _concave_part(target, y, rest, SLOPE if inner else VALUE)
            if not inner:
                ends[2 + side], total = value + _slack(value), 0.0
                continue
        n, total, misses = _insert(nodes, n, y, value, slope), 0.0, 0
    raise ValueError("A neutral draw was asked for with an invalid span, angle or theta.")


@jit_inner
def long_point(
    rng: Generator, before: float, after: float, u: float, v: float, theta1: float, theta2: float
) -> float:
    """The angle `before` after u and `after` before v. With `after` = inf it is a forward draw."""
    point = cell_point(rng, before, after, u, v, theta1, theta2)
    if point >= 0.0:
        return point
    # The first tangents go either side of a guess: a Brownian bridge, pulled towards equilibrium.
    theta, harmonic = theta1 + theta2, 1.0 / (1.0 / before + 1.0 / after)
    centre = u + (v - u) * harmonic / after
    pull = theta * harmonic * (0.5 if after == math.inf else 0.125 * theta * (before + after))
    pull = 1.0 / (1.0 + 1.0 / (pull + 0.5 * pull * pull))
    y = (1.0 - pull) * math.sin(0.5 * centre) ** 2 + pull * theta1 / theta
    centre, spread = _angle(y, abs(1.0 - y)), 1.0 / math.sqrt(1.0 / harmonic + theta + 2.0)
    # Frequencies are finer near 0 than near 1, so put the bulk of the law there.
    far_u, far_v, mirror = math.pi - u, math.pi - v, y > 0.5
    if mirror:
        u, far_u, v, far_v, theta1, theta2, centre = far_u, u, far_v, v, theta2, theta1, math.pi - centre
    start = (before, u, math.sin(0.5 * u) ** 2, math.sin(0.5 * far_u) ** 2)
    finish = (after, v, math.sin(0.5 * v) ** 2, math.sin(0.5 * far_v) ** 2)
    y, rest = _draw(rng, (start, finish, theta1, theta2), centre, spread)
    return _angle(rest, y) if mirror else _angle(y, rest)
