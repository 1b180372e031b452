"""The recursion over one series' events on one grid, backward in time.

h is held at the nodes after the start, and at the start's own points from there back, so that a
sample at the starting time sees the starting frequency exactly and an earlier one sees 0.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_wf._numba import jit, jit_inner
from pymc_wf.marginal.emission import LOG, emission, is_individual
from pymc_wf.marginal.emission.calls import AWAY, OVERDISPERSION, SHIFT, TOWARDS, genotype_weights, individual
from pymc_wf.marginal.evolve import Generator, evolve, make_generator
from pymc_wf.marginal.grid import Points, interpolate, zero_points
from pymc_wf.marginal.resolution import Resolution
from pymc_wf.marginal.series import Series, epoch_after
from pymc_wf.marginal.start import StartMasses
from pymc_wf.model.observation import called_frequency, shifted_frequency
from pymc_wf.model.process import Floats
from pymc_wf.model.selection import evaluate

PIECE = 80.0  # of σ times the span, after which the floor is looked at


class Sweep(NamedTuple):
    """A backward recursion."""

    work: float  # in stencils; inf if it was given up
    saved: Floats  # h just after each event, over exp(scales); in the last row, before them all
    scales: Floats


@jit_inner
def normalise(values: Floats, underflow: float) -> float:
    """Divide by the largest size, add `underflow`, and return the log of that size."""
    top = 1e-300
    for j in range(len(values)):
        top = max(top, abs(values[j]))
    inverse = 1.0 / top
    for j in range(len(values)):
        values[j] = values[j] * inverse + underflow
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
def observe(h: Floats, logs: Floats, complement: bool, underflow: float) -> float:
    """Take in one row, and return the log of the factor left out of h."""
    if not complement:
        return weigh(h, logs) + normalise(h, underflow)
    for j in range(len(h)):
        h[j] = h[j] * math.exp(logs[j]) - math.expm1(logs[j])
    return 0.0


@jit_inner
def observe_individual(h: Floats, points: Points, n: int, count: int, row: Floats, underflow: float) -> float:
    """`observe` for one or two chromosomes, which needs no logs."""
    weights, towards, away = genotype_weights(n, count, row), row[TOWARDS], row[AWAY]
    factor = math.exp(row[SHIFT])
    for j in range(len(h)):
        x, y = points.x[j], points.y[j]
        if factor != 1.0:
            x, y = shifted_frequency(x, y, factor)
        p, q = called_frequency(x, towards, away), called_frequency(y, away, towards)
        h[j] *= individual(n, weights, p, q, row[OVERDISPERSION])[0]
    return normalise(h, underflow)


@jit
def epoch_generator(series: Series, resolution: Resolution, nodes: Points, epoch: int) -> Generator:
    given = series.parameters
    return make_generator(
        resolution.grid, nodes, given.rho[epoch], given.theta[epoch], given.selection[epoch]
    )


@jit_inner
def row_emission(series: Series, row: int, points: Points, depth: float, memo: Floats, out: Floats) -> None:
    settings = series.parameters.observation[row]
    emission(
        points, series.n[row], series.counts[row], settings, series.pool_size[row], depth + 2.0, memo, out
    )


@jit
def backward(
    series: Series,
    resolution: Resolution,
    nodes: Points,
    start: StartMasses,
    complement: bool,
    floor: float,
    budget: float,
    memo: Floats,
) -> Sweep:
    """The probability of the counts or, with `complement`, of any others: summed, not taken from 1.

    It stops early once its last scale, which bounds the log probability, is below `floor`.
    """
    given, order, count = series.parameters, series.order, len(nodes.x)
    unborn, width = zero_points(len(start.mass)), max(count, len(start.mass))
    saved, scales, emitted = np.empty((len(order) + 1, width)), np.zeros(len(order) + 1), np.empty((1, width))
    origin, scale, work = given.events[-1], 0.0, 0.0
    epoch = epoch_after(series, given.events[order[-1]])
    generator = epoch_generator(series, resolution, nodes, epoch)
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
        elif event < len(series.n) and series.n[event] > 0:
            points = nodes if time > origin else start.points if time == origin else unborn
            n, row = series.n[event], given.observation[event]
            if is_individual(n, series.pool_size[event], row) and not complement:
                scale += observe_individual(h, points, n, series.counts[event], row, resolution.underflow)
            else:
                row_emission(series, event, points, resolution.depth, memo, emitted)
                scale += observe(h, emitted[LOG], complement, resolution.underflow)
            if scale < floor:
                break
        early = given.events[order[i - 1]]
        if time > origin and time > early:
            if epoch != epoch_after(series, early):
                epoch = epoch_after(series, early)
                generator = epoch_generator(series, resolution, nodes, epoch)
            # Over a long span of selection h may sink below the floor well before the end.
            fall = (time - early) * abs(evaluate(given.selection[epoch], 0.5)) if floor > -math.inf else 0.0
            pieces = 1 + int(min(fall / PIECE, 1e6))
            for _ in range(pieces):
                span = (time - early) / pieces
                work += evolve(generator, span, resolution.depth, resolution.growth, h, budget - work)
                if not work <= budget:
                    return Sweep(math.inf, saved, scales)
                scale += normalise(h, resolution.underflow) if pieces > 1 and not complement else 0.0
                if scale < floor:
                    break
            if scale < floor:
                break
    scales[-1] = scale
    for j in range(len(h)):
        saved[-1, j] = h[j]
    return Sweep(work, saved, scales)
