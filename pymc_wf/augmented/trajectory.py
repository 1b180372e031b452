"""The path at times that are not knots.

The sampler records only the knots on either side of each such time. The frequencies are drawn later,
from those *brackets* and the parameters of the finished draw, so they stay true to parameters that
another step has moved in between.
"""

import math

import numpy as np

from pymc_wf._numba import jit
from pymc_wf.augmented.density import ANGLE, TIME, first_row
from pymc_wf.exact.paths import sample_paths
from pymc_wf.model.process import Floats, Ints, Process, epoch_theta, to_angle, to_frequency
from pymc_wf.neutral.draws import bridge_point

LEFT_TIME, LEFT_ANGLE, RIGHT_TIME, RIGHT_ANGLE = range(4)


@jit
def find_brackets(table: Floats, first_key: float, loci: int, grid: Floats) -> Floats:
    """For each locus and grid time, the last knot before it and the next one: shape (L, G, 4).

    A knot that does not exist has an infinite time.
    """
    brackets = np.zeros((loci, len(grid), 4))
    for locus in range(loci):
        rows = table[first_row(table, first_key + locus) : first_row(table, first_key + locus + 1.0)]
        for g in range(len(grid)):
            right = np.searchsorted(rows[:, TIME], grid[g])
            found = brackets[locus, g]
            found[LEFT_TIME], found[RIGHT_TIME] = -math.inf, math.inf
            if right > 0:
                found[LEFT_TIME], found[LEFT_ANGLE] = rows[right - 1, TIME], rows[right - 1, ANGLE]
            if right < len(rows):
                found[RIGHT_TIME], found[RIGHT_ANGLE] = rows[right, TIME], rows[right, ANGLE]
    return brackets


@jit
def _bridge(
    rng: np.random.Generator,
    brackets: Floats,
    grid: Floats,
    order: Ints,
    process: Process,
    t0: Floats,
    x0: Floats,
) -> Floats:
    """The frequencies at the grid times that have a knot after them, and 0 at the others."""
    frequencies = np.zeros(brackets.shape[:2])
    for locus in range(len(brackets)):
        time, angle, epoch = t0[locus], to_angle(x0[locus]), 0
        for g in order:
            found = brackets[locus, g]
            if grid[g] < t0[locus] or found[RIGHT_TIME] == math.inf:
                continue
            if found[LEFT_TIME] > time:
                time, angle = found[LEFT_TIME], found[LEFT_ANGLE]
            while epoch < len(process.changes) and process.changes[epoch] < grid[g]:
                epoch += 1
            if time < grid[g] < found[RIGHT_TIME]:
                rho = process.rho[locus, epoch]
                theta1 = epoch_theta(process.theta[locus, epoch, 0], rho)
                theta2 = epoch_theta(process.theta[locus, epoch, 1], rho)
                before, after = (grid[g] - time) / rho, (found[RIGHT_TIME] - grid[g]) / rho
                angle = bridge_point(rng, before, after, angle, found[RIGHT_ANGLE], theta1, theta2)
            elif time < grid[g]:
                angle = found[RIGHT_ANGLE]
            time = grid[g]
            frequencies[locus, g] = to_frequency(angle)
    return frequencies


def draw_trajectory(
    rng: np.random.Generator, brackets: Floats, grid: Floats, process: Process, t0: Floats, x0: Floats
) -> Floats:
    """Neutral bridges between knots, selected forward draws after the last one, and 0 before `t0`.

    `t0` is -inf where the first knot is the start.
    """
    frequencies = _bridge(rng, brackets, grid, np.argsort(grid), process, t0, x0)
    later = brackets[0, :, RIGHT_TIME] == math.inf
    if later.any():
        last = brackets[:, np.argmax(later)]
        alive = last[:, LEFT_TIME] > t0
        time, x = (
            np.where(alive, last[:, LEFT_TIME], t0),
            np.where(alive, np.sin(last[:, LEFT_ANGLE] / 2) ** 2, x0),
        )
        frequencies[:, later] = sample_paths(rng, process, time, x, grid[later])
    return frequencies
