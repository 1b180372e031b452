"""The law of the starting frequency, as masses at points.

A Beta density may be singular at the ends, so it is integrated by the trapezoid rule in s, where
the position is log(1 + eˢ)/STEP near each end. The points follow the nodes in the middle and close in
geometrically on each end, and the rest of that geometric series is one mass at the end itself.

Replicates that share a start multiply their probabilities there, which makes a narrow peak of factors that
are each smooth. So it is the points that are then cut finer, and not the nodes.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_wf._numba import jit, jit_inner, jit_leaf
from pymc_wf.marginal.grid import Grid, Points, interpolation, locate, mirrored_points
from pymc_wf.marginal.series import DRAWN, GIVEN, STATIONARY, Parameters, Series, start_shapes
from pymc_wf.model.process import Floats
from pymc_wf.model.selection import log_stationary_weight

STEP = 0.4  # in s
TAIL = 46  # points beyond each end's node: the last is at e^(−18)·δ


class StartMasses(NamedTuple):
    points: Points
    mass: Floats
    weights: Floats  # that interpolate from the nodes to the points


@jit_leaf
def start_cuts(replicates: int) -> int:
    """The points in one spacing of the nodes: about √replicates, and odd, so that they stay symmetric."""
    return 2 * int(math.sqrt(replicates) / 2.0) + 1


@jit
def make_start(series: Series, grid: Grid, replicates: int) -> StartMasses:
    if series.start == GIVEN:
        points, mass = locate(grid, series.parameters.start[0]), np.zeros(1)
        mass[0] = 1.0
    else:
        cuts = start_cuts(replicates)
        mass = np.zeros(cuts * (grid.size - 1 + 2 * TAIL) + 1)
        positions = np.zeros(len(mass) // 2)
        for i in range(1, len(positions)):
            s = STEP * (i / cuts - TAIL)
            # Both ends' bends reach into the middle of a coarse grid.
            near, far = math.exp(-abs(s)), math.exp(s - STEP * (grid.size - 1))
            positions[i] = (max(s, 0.0) + math.log1p(near) - math.log1p(far)) / STEP
            mass[i] = mass[-1 - i] = (1.0 if s > 0.0 else near) / (1.0 + near) - far / (1.0 + far)
        points = mirrored_points(grid, positions)
        _weigh_by_law(series, points, STEP / cuts, mass)
    return StartMasses(points, mass, interpolation(points, grid.size, False))


@jit_inner
def _weigh_by_law(series: Series, points: Points, step: float, mass: Floats) -> None:
    """Turn the points' widths, in spacings, into their probabilities."""
    size, (a, b) = len(mass), start_shapes(series)
    for i in range(1, size - 1):
        mass[i] = (
            math.log(mass[i] / points.density[i]) + (a - 0.5) * points.log_x[i] + (b - 0.5) * points.log_y[i]
        )
        if series.start == STATIONARY:
            mass[i] += series.parameters.rho[0] * log_stationary_weight(
                series.parameters.selection[0], points.x[i]
            )
    mass[0] = mass[1] - math.log(math.expm1(2.0 * step * a))
    mass[-1] = mass[-2] - math.log(math.expm1(2.0 * step * b))
    top, total = -math.inf, 0.0
    for i in range(size):
        top = max(top, mass[i])
    for i in range(size):
        mass[i] = math.exp(mass[i] - top)
        total += mass[i]
    for i in range(size):
        mass[i] /= total


@jit
def pull_masses(series: Series, points: Points, pull: Floats, gradient: Parameters) -> None:
    """Add to `gradient`, given the derivatives `pull` in the logs of the unnormalised masses."""
    given, (a, b) = series.parameters, start_shapes(series)
    by_a = pull[0] * (points.log_x[1] + 2.0 * STEP / math.expm1(-2.0 * STEP * a))
    by_b = pull[-1] * (points.log_y[-2] + 2.0 * STEP / math.expm1(-2.0 * STEP * b))
    for i in range(1, len(pull) - 1):
        by_a, by_b = by_a + pull[i] * points.log_x[i], by_b + pull[i] * points.log_y[i]
    if series.start == DRAWN:
        gradient.start[0] += by_a
        gradient.start[1] += by_b
        return
    gradient.theta[0, 0] += by_a * given.rho[0]
    gradient.theta[0, 1] += by_b * given.rho[0]
    gradient.rho[0] += by_a * given.theta[0, 0] + by_b * given.theta[0, 1]
    for i in range(len(pull)):
        power = pull[i]
        for k in range(given.selection.shape[1]):
            power *= points.x[i]
            gradient.selection[0, k] += power / (k + 1) * given.rho[0]
            gradient.rho[0] += power / (k + 1) * given.selection[0, k]
