"""The recursion over one series' events on one grid, backward in time.

h is held at the nodes after the start, and at the start's own points from there back, so that a
sample at the starting time sees the starting frequency exactly and an earlier one sees 0.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_wf._numba import jit, jit_inner
from pymc_wf.marginal.emission import LOG, emission
from pymc_wf.marginal.evolve import Generator, evolve, make_generator, plan
from pymc_wf.marginal.grid import Points, interpolate, make_nodes, node_count, zero_points
from pymc_wf.marginal.series import Series, epoch_after
from pymc_wf.marginal.start import Start, make_start
from pymc_wf.model.process import Floats, Ints

# Needing this many levels more than the first guess is a sign that the answer lies in a far tail of h.
WARY = 4


class Sweep(NamedTuple):
    """A finished backward recursion."""

    total: float  # the probability over exp(scales[-1]); on a coarse grid it may be negative
    counts: Ints
    complement: bool  # whether it is the probability of anything but `counts`
    level: int
    nodes: Points
    start: Start
    saved: Floats  # h just after each event, over exp(scales); in the last row, before them all
    scales: Floats


# Neighbouring levels differ in these two as well, so that their agreement vouches for both.
@jit
def depth(level: int) -> float:
    """Minus the log of the relative error of one span's series."""
    return 19.0 + 2.0 * (level % 2)


@jit
def underflow(level: int) -> float:
    """Added to h, whose largest value is 1, to stand for what underflows."""
    return 1e-270 if level % 2 else 1e-250


@jit
def work(series: Series, level: int) -> float:
    """How many times a backward sweep would apply the stencils; each takes a few nanoseconds."""
    given, nodes = series.parameters, make_nodes(node_count(level))
    total, early, epoch = 0.0, given.events[-1], epoch_after(series, given.events[-1])
    generator = epoch_generator(series, nodes, epoch)
    for event in series.order:
        if given.events[event] > early:
            if epoch != epoch_after(series, early):
                epoch = epoch_after(series, early)
                generator = epoch_generator(series, nodes, epoch)
            steps, terms = plan(generator, given.events[event] - early, depth(level))
            total, early = total + steps * terms, given.events[event]
    return total * len(nodes.x)


@jit_inner
def normalise(values: Floats, floor: float) -> float:
    """Divide by the largest size, add `floor`, and return the log of that size."""
    top = 1e-300
    for j in range(len(values)):
        top = max(top, abs(values[j]))
    inverse = 1.0 / top
    for j in range(len(values)):
        values[j] = values[j] * inverse + floor
    return math.log(top)


@jit_inner
def weigh(values: Floats, logs: Floats) -> float:
    """Multiply by exp(logs), all but a factor whose log is returned."""
    top = -1e300
    for j in range(len(values)):
        top = max(top, logs[j])
    for j in range(len(values)):
        values[j] *= math.exp(logs[j] - top) if logs[j] - top > -700.0 else 0.0
    return top


@jit_inner
def observe(h: Floats, logs: Floats, complement: bool, floor: float) -> float:
    """Take in one row, and return the log of the factor left out of h."""
    if not complement:
        return weigh(h, logs) + normalise(h, floor)
    for j in range(len(h)):
        h[j] = h[j] * math.exp(logs[j]) - math.expm1(logs[j])
    return 0.0


@jit
def epoch_generator(series: Series, nodes: Points, epoch: int) -> Generator:
    given = series.parameters
    wary = len(nodes.x) >= node_count(series.level + WARY)
    return make_generator(nodes, given.rho[epoch], given.theta[epoch], given.selection[epoch], wary)


@jit
def row_emission(series: Series, counts: Ints, row: int, points: Points, out: Floats) -> None:
    emission(
        points, series.n[row], counts[row], series.parameters.error_rate[row], series.pool_size[row], out
    )


@jit
def backward(series: Series, counts: Ints, complement: bool, level: int) -> Sweep:
    """The probability of `counts`, or of anything else, summed directly rather than taken from 1."""
    given, order, count = series.parameters, series.order, node_count(level)
    nodes, start = make_nodes(count), make_start(series, count)
    unborn, width = zero_points(len(start.mass)), max(count, len(start.mass))
    saved, scales, emitted = np.empty((len(order) + 1, width)), np.zeros(len(order) + 1), np.empty((3, width))
    epoch, origin, scale = len(given.rho) - 1, given.events[-1], 0.0
    generator = epoch_generator(series, nodes, epoch)
    h = np.zeros(count)
    for j in range(count):
        h[j] = 0.0 if complement else 1.0
    for i in range(len(order) - 1, -1, -1):
        event, time = order[i], given.events[order[i]]
        for j in range(len(h)):
            saved[i, j] = h[j]
        scales[i] = scale
        if event == len(given.events) - 1:
            h = interpolate(start.points, start.weights, h)
        elif event < len(counts) and series.n[event] > 0:
            points = nodes if time > origin else start.points if time == origin else unborn
            row_emission(series, counts, event, points, emitted)
            scale += observe(h, emitted[LOG], complement, underflow(level))
        if time > origin:
            early = given.events[order[i - 1]]
            if epoch != epoch_after(series, early):
                epoch = epoch_after(series, early)
                generator = epoch_generator(series, nodes, epoch)
            evolve(generator, time - early, depth(level), h)
    total, scales[-1] = 0.0, scale
    for j in range(len(h)):
        saved[-1, j] = h[j]
        total += start.mass[j] * h[j]
    return Sweep(total, counts, complement, level, nodes, start, saved, scales)
