"""The nodes on which h is held, with differences and interpolation of order 16.

Drift is even in the angle u, where x = sin²(u/2), and selection is even in the log odds. A grid follows
the log odds in the middle and the angle near each end, with a density in u proportional to

    1 / √((y + low·x)(x + high·y)),    y = 1 − x

So `low` and `high` say how far the nodes crowd towards 0 and 1, and where both are 1 they are even in u.
This makes x/y = sc²(v)/low for evenly spaced v, with Jacobi's function sc of k′² = 1/(low·high).

A smooth function of x is even in v about both ends, so a stencil that overhangs an end reads the mirror
image, and no boundary condition is needed at any θ. A *padded* array holds that image in REACH extra
places on each side. A *position* is measured in spacings, from the nearer end.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_wf._numba import jit, jit_inner
from pymc_wf.model.process import Floats, Ints

REACH = 8
WIDTH = 2 * REACH + 1

# Barycentric weights of the offsets ±k, relative to the centre's, and the central differences.
_WEIGHT = tuple((-1) ** k * math.comb(2 * REACH, REACH + k) / math.comb(2 * REACH, REACH) for k in range(9))
FIRST = (0.0, *(-_WEIGHT[k] / k for k in range(1, REACH + 1)))
SECOND = (-sum(2 / k**2 for k in range(1, REACH + 1)), *(2 * FIRST[k] / k for k in range(1, REACH + 1)))
# The sixteenth difference, scaled so that adding it to the first gives the upwind difference of order 15.
ROUGHNESS = tuple(
    -((-1) ** k) * math.comb(2 * REACH, REACH + k) / (REACH * math.comb(2 * REACH, REACH)) for k in range(9)
)


class Grid(NamedTuple):
    size: int  # the number of nodes
    low: float
    high: float


class Points(NamedTuple):
    """Frequencies x with y = 1 − x, each accurate near 0, and their place among the nodes."""

    x: Floats
    y: Floats
    log_x: Floats
    log_y: Floats
    density: Floats  # spacings in a unit of angle
    node: Ints  # the nearest node
    offset: Floats  # from that node, in spacings


@jit
def zero_points(count: int) -> Points:
    table = np.zeros((6, count))
    for i in range(count):
        table[1, i], table[2, i] = 1.0, -math.inf
    return Points(table[0], table[1], table[2], table[3], table[4], np.zeros(count, np.int64), table[5])


@jit
def _means(grid: Grid) -> Floats:
    """The arithmetic and geometric means from 1 and k′ to their common limit, π/2 over v's range."""
    means, a, b = np.empty((16, 2)), 1.0, 1.0 / math.sqrt(grid.low * grid.high)
    rungs = 0
    while rungs < 15 and a - b > 1e-15 * a:
        means[rungs, 0], means[rungs, 1] = a, b
        a, b, rungs = 0.5 * (a + b), math.sqrt(a * b), rungs + 1
    means[rungs, 0], means[rungs, 1] = a, b
    return means[: rungs + 1]


@jit_inner
def _sc(means: Floats, share: float) -> float:
    """sc(v) at a share of v's range, by Landen's transformation. Every term is positive."""
    if share < 1e-9:
        return 0.5 * math.pi * share / means[-1, 0]
    cs, dn = means[-1, 0] / math.tan(0.5 * math.pi * share), 1.0
    ratio = cs / means[-1, 0]
    for i in range(len(means) - 1, -1, -1):
        square, cs = ratio * cs, cs * dn
        dn, ratio = (means[i, 1] + square) / (means[i, 0] + square), cs / means[i, 0]
    return 1.0 / cs


@jit_inner
def _place(
    points: Points, i: int, position: float, from_top: bool, odds: float, grid: Grid, mean: float
) -> None:
    """Put point i at a position whose odds, of the allele that is lost at that end, are known."""
    node, y = int(position + 0.5), 1.0 / (1.0 + odds)
    x, log_y, offset = odds * y, -math.log1p(odds), position - node
    log_x = np.log(odds) + log_y if odds < 1.0 else -math.log1p(1.0 / odds)
    if from_top:
        x, y, log_x, log_y, node, offset = y, x, log_y, log_x, grid.size - 1 - node, -offset
    points.x[i], points.y[i], points.log_x[i], points.log_y[i] = x, y, log_x, log_y
    points.node[i], points.offset[i] = node, offset
    crowding = grid.low * grid.high / ((y + grid.low * x) * (x + grid.high * y))
    points.density[i] = (grid.size - 1) * mean / math.pi * math.sqrt(crowding)


@jit
def mirrored_points(grid: Grid, positions: Floats) -> Points:
    """Points at increasing `positions` from the lower end, and then at the same from the upper end."""
    points, means = zero_points(2 * len(positions)), _means(grid)
    for i in range(len(positions)):
        square = _sc(means, positions[i] / (grid.size - 1)) ** 2
        _place(points, i, positions[i], False, square / grid.low, grid, means[-1, 0])
        _place(points, len(points.x) - 1 - i, positions[i], True, square / grid.high, grid, means[-1, 0])
    return points


@jit
def make_nodes(grid: Grid) -> Points:
    positions = np.zeros(grid.size // 2)
    for j in range(len(positions)):
        positions[j] = j
    return mirrored_points(grid, positions)


@jit
def locate(grid: Grid, x: float) -> Points:
    """The one point at frequency x, by Newton's method."""
    points, means = zero_points(1), _means(grid)
    from_top = x * math.sqrt(grid.low) > (1.0 - x) * math.sqrt(grid.high)
    odds = (1.0 - x) / x if from_top else x / (1.0 - x)
    wanted, whole = math.sqrt(odds * (grid.high if from_top else grid.low)), 0.5 * math.pi / means[-1, 0]
    v = math.asinh(wanted)
    for _ in range(6):
        sc = _sc(means, v / whole)
        v -= (sc - wanted) / math.sqrt((1.0 + sc * sc) * (1.0 + sc * sc / (grid.low * grid.high)))
    _place(points, 0, v / whole * (grid.size - 1), from_top, odds, grid, means[-1, 0])
    return points


@jit_inner
def mirror(padded: Floats, sign: float) -> None:
    """Fill the padding of an even (sign 1) or odd (sign −1) function."""
    last = len(padded) - 1 - REACH
    for k in range(1, REACH + 1):
        padded[REACH - k] = sign * padded[REACH + k]
        padded[last + k] = sign * padded[last - k]


# The stencils are written out, as a loop over k would keep the loop over j from vectorising.
@jit_inner
def first_difference(p: Floats, j: int) -> float:
    """The first derivative at node j of a padded function, for unit spacing."""
    return (
        (FIRST[1] * (p[j + 9] - p[j + 7]) + FIRST[2] * (p[j + 10] - p[j + 6]))
        + (FIRST[3] * (p[j + 11] - p[j + 5]) + FIRST[4] * (p[j + 12] - p[j + 4]))
    ) + (
        (FIRST[5] * (p[j + 13] - p[j + 3]) + FIRST[6] * (p[j + 14] - p[j + 2]))
        + (FIRST[7] * (p[j + 15] - p[j + 1]) + FIRST[8] * (p[j + 16] - p[j]))
    )


@jit_inner
def second_difference(p: Floats, j: int) -> float:
    """The second derivative at node j of a padded function, for unit spacing."""
    return (
        (SECOND[1] * (p[j + 9] + p[j + 7]) + SECOND[2] * (p[j + 10] + p[j + 6]))
        + (SECOND[3] * (p[j + 11] + p[j + 5]) + SECOND[4] * (p[j + 12] + p[j + 4]))
        + SECOND[0] * p[j + 8]
    ) + (
        (SECOND[5] * (p[j + 13] + p[j + 3]) + SECOND[6] * (p[j + 14] + p[j + 2]))
        + (SECOND[7] * (p[j + 15] + p[j + 1]) + SECOND[8] * (p[j + 16] + p[j]))
    )


@jit_inner
def roughness(p: Floats, j: int) -> float:
    """What damps the waves that are too short for the grid, at node j of a padded function."""
    return (
        (ROUGHNESS[1] * (p[j + 9] + p[j + 7]) + ROUGHNESS[2] * (p[j + 10] + p[j + 6]))
        + (ROUGHNESS[3] * (p[j + 11] + p[j + 5]) + ROUGHNESS[4] * (p[j + 12] + p[j + 4]))
        + ROUGHNESS[0] * p[j + 8]
    ) + (
        (ROUGHNESS[5] * (p[j + 13] + p[j + 3]) + ROUGHNESS[6] * (p[j + 14] + p[j + 2]))
        + (ROUGHNESS[7] * (p[j + 15] + p[j + 1]) + ROUGHNESS[8] * (p[j + 16] + p[j]))
    )


@jit_inner
def reflect(node: int, count: int) -> int:
    return min(abs(node), 2 * (count - 1) - node)


@jit
def interpolation(points: Points, count: int, slope: bool) -> Floats:
    """Weights (points, WIDTH) on the nodes around each point: for the value, or its slope in offset.

    At an end the odd part of the weights cancels between a node and its image. It is left out
    there, or its rounding would swamp a function that vanishes at the end.
    """
    weights = np.empty((len(points.x), WIDTH))
    for i in range(len(points.x)):
        t = points.offset[i]
        product, growth = 1.0, 0.0
        for k in range(1, REACH + 1):
            product *= 1.0 - t * t / (k * k)
            growth += 2.0 * t / (t * t - k * k)
        weights[i, REACH] = product * growth if slope else product
        for k in range(1, REACH + 1):
            gap = t * t - k * k
            even, odd = t * t, k * t
            if slope:
                even, odd = even * growth - 2.0 * t * k * k / gap, odd * growth - k * (t * t + k * k) / gap
            if points.node[i] == 0 or points.node[i] == count - 1:
                odd = 0.0
            weights[i, REACH + k] = _WEIGHT[k] * product * (even + odd) / gap
            weights[i, REACH - k] = _WEIGHT[k] * product * (even - odd) / gap
    return weights


@jit
def interpolate(points: Points, weights: Floats, values: Floats) -> Floats:
    out = np.zeros(len(points.x))
    for i in range(len(out)):
        for k in range(WIDTH):
            out[i] += weights[i, k] * values[reflect(points.node[i] + k - REACH, len(values))]
    return out


@jit
def spread(points: Points, weights: Floats, masses: Floats, count: int) -> Floats:
    """The transpose of `interpolate`: masses at the points, as masses at the nodes."""
    out = np.zeros(count)
    for i in range(len(masses)):
        for k in range(WIDTH):
            out[reflect(points.node[i] + k - REACH, count)] += weights[i, k] * masses[i]
    return out
