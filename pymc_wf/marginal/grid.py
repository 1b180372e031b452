"""Nodes evenly spaced in the angle u, with differences and interpolation of order 16.

A smooth function of x = sin²(u/2) is even in u about both ends, so a stencil that overhangs an end
reads the mirror image, and no boundary condition is needed at any θ. A *padded* array holds that
image in REACH extra places on each side.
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


class Points(NamedTuple):
    """Frequencies x with y = 1 − x, each accurate near 0, and their place among the nodes."""

    x: Floats
    y: Floats
    log_x: Floats
    log_y: Floats
    node: Ints  # the nearest node
    offset: Floats  # from that node, in spacings


@jit
def node_count(level: int) -> int:
    """The nodes of a level: about 26% more than the level before, in multiples of 8 for SIMD."""
    return 8 * int(3.0 * 2.0 ** (level / 3.0) + 0.5)


@jit
def zero_points(count: int) -> Points:
    x, y, log_x, log_y = np.zeros(count), np.zeros(count), np.zeros(count), np.zeros(count)
    for i in range(count):
        y[i], log_x[i] = 1.0, -math.inf
    return Points(x, y, log_x, log_y, np.zeros(count, np.int64), np.zeros(count))


@jit_inner
def place(points: Points, i: int, position: float, from_top: bool, count: int) -> None:
    """Put point i at `position` spacings from the nearer end of a grid of `count` nodes."""
    node = int(position + 0.5)
    near = math.sin(0.5 * math.pi * position / (count - 1)) ** 2
    x, y, log_x, log_y, offset = near, 1.0 - near, np.log(near), math.log1p(-near), position - node
    if from_top:
        x, y, log_x, log_y, node, offset = y, x, log_y, log_x, count - 1 - node, -offset
    points.x[i], points.y[i], points.log_x[i], points.log_y[i] = x, y, log_x, log_y
    points.node[i], points.offset[i] = node, offset


@jit
def make_nodes(count: int) -> Points:
    nodes = zero_points(count)
    for j in range(count):
        place(nodes, j, float(min(j, count - 1 - j)), 2 * j >= count, count)
    return nodes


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
