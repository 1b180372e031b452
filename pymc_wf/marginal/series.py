"""One series as the kernels see it: its parameters in one vector, and its gradient in another."""

import math
from typing import NamedTuple, get_args

import numpy as np

from pymc_wf._numba import jit
from pymc_wf.model.process import Floats, Ints
from pymc_wf.model.selection import evaluate
from pymc_wf.model.start import StartKind

# The kinds of start, as numbers for the kernels: the frequency `start[0]`, Beta(*start), the stationary law.
START_KINDS: tuple[StartKind, ...] = get_args(StartKind)
GIVEN, DRAWN, STATIONARY = range(3)


class Layout(NamedTuple):
    """What all the series of a batch share."""

    start: int
    epochs: int
    terms: int  # coefficients of η

    def rows(self, length: int) -> int:
        """The rows T of a series whose vector has this length."""
        return (length - 2 - self.epochs * (self.terms + 4)) // 2


class Parameters(NamedTuple):
    """Views of a vector made by `likelihood.pack`."""

    start: Floats  # (2,)
    theta: Floats  # (E, 2)
    rho: Floats  # (E,)
    selection: Floats  # (E, D)
    error_rate: Floats  # (T,)
    events: Floats  # (T + E,): the sampling times, the changes, and last the time of the start


class Series(NamedTuple):
    start: int
    parameters: Parameters
    n: Ints
    pool_size: Ints  # 0 for no pool
    # The events in order of time. The start follows its ties, which thus see the starting frequency.
    order: Ints
    level: int  # of the first grid to try


@jit
def unpack(vector: Floats, layout: Layout, rows: int) -> Parameters:
    sizes, first = 2 + 2 * layout.epochs, 2 + 3 * layout.epochs
    last = first + layout.epochs * layout.terms
    theta = vector[2:sizes].reshape((layout.epochs, 2))
    selection = vector[first:last].reshape((layout.epochs, layout.terms))
    return Parameters(
        vector[:2], theta, vector[sizes:first], selection, vector[last : last + rows], vector[last + rows :]
    )


@jit
def _order(times: Floats) -> Ints:
    """A stable argsort by merging; NumPy's takes numba seconds to compile."""
    count = len(times)
    order, merged = np.zeros(count, np.int64), np.zeros(count, np.int64)
    for i in range(count):
        order[i] = i
    width = 1
    while width < count:
        for low in range(0, count, 2 * width):
            middle, high = min(low + width, count), min(low + 2 * width, count)
            left, right = low, middle
            for i in range(low, high):
                if right == high or (left < middle and times[order[left]] <= times[order[right]]):
                    merged[i], left = order[left], left + 1
                else:
                    merged[i], right = order[right], right + 1
        order, merged, width = merged, order, 2 * width
    return order


@jit
def make_series(vector: Floats, layout: Layout, n: Ints, pool_size: Ints) -> Series:
    parameters = unpack(vector, layout, len(n))
    order = _order(parameters.events)
    last = len(order)
    while len(n) <= order[last - 1] < len(order) - 1:  # a change after the last sample has no effect
        last -= 1
    level = _first_level(Series(layout.start, parameters, n, pool_size, order[:last], 0))
    return Series(layout.start, parameters, n, pool_size, order[:last], level)


@jit
def epoch_after(series: Series, time: float) -> int:
    """The epoch that runs on from `time`."""
    events, rows = series.parameters.events, len(series.n)
    low, high = rows, len(events) - 1
    while low < high:
        middle = (low + high) // 2
        if events[middle] <= time:
            low = middle + 1
        else:
            high = middle
    return low - rows


@jit
def _first_level(series: Series) -> int:
    """A guess at the coarser of two levels that agree, from the narrowest feature that h will have.

    In the angle, n chromosomes narrow h to a variance of 1/n, and drift widens it by Δ/ρ.
    """
    given, order, origin = series.parameters, series.order, series.parameters.events[-1]
    precision, sharpest, strongest = 1e-300, 0.0, 0.0
    for i in range(len(order) - 1, -1, -1):
        event, time = order[i], given.events[order[i]]
        if event < len(series.n) and (time > origin or (time == origin and series.start != GIVEN)):
            n, pool = series.n[event], series.pool_size[event]
            precision += n / (1.0 + n / pool) if pool else n
        sharpest = max(sharpest, precision)
        if time > origin:
            span, epoch = time - given.events[order[i - 1]], epoch_after(series, given.events[order[i - 1]])
            rho, selection = given.rho[epoch], given.selection[epoch]
            precision = 1.0 / (1.0 / precision + span / rho)
            strength = 0.5 * (abs(evaluate(selection, 0.1)) + abs(evaluate(selection, 0.9)))
            strongest = max(strongest, rho * (strength + given.theta[epoch, 0] + given.theta[epoch, 1]))
    # Too low a guess costs little, as each level takes twice the work of the last.
    nodes = 8.0 + math.sqrt(14.0 * sharpest + 10.0 * strongest)
    level = int(3.0 * math.log2(min(nodes, 1e9) / 24.0) + 0.5) if nodes > 24.0 else 0
    return level + int(math.log10(max(len(order) / 80, 1.0)))  # the errors of many dates add up
