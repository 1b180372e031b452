"""One recursion on the log scale, from the last sample to the start."""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import polynomial

from pymc_wf._numba import jit
from pymc_wf.marginal.emission import LAYERS, LOG, emission, pull_emission
from pymc_wf.marginal.emission.pool import make_memo
from pymc_wf.marginal.grid import Points, zero_points
from pymc_wf.marginal.logscale.start import start_rule
from pymc_wf.marginal.logscale.steps import Nodes, make_span, span_back
from pymc_wf.marginal.series import DRAWN, GIVEN, Parameters, Series
from pymc_wf.model.process import Floats, Ints

MOST_SELECTION, MOST_DRIFT = 2.0, 1 / 20  # in a step of the first sweep: the change in the log odds, and Δ/ρ


@jit
def _points(z: Floats) -> Points:
    points = zero_points(len(z))
    for j in range(len(z)):
        excess = math.log1p(math.exp(-abs(z[j])))
        points.log_x[j], points.log_y[j] = min(z[j], 0.0) - excess, min(-z[j], 0.0) - excess
        points.x[j], points.y[j] = math.exp(points.log_x[j]), math.exp(points.log_y[j])
    return points


@jit
def _emissions(
    points: Points, n: Ints, counts: Ints, settings: Floats, pool_size: Ints, layers: int
) -> Floats:
    out, memo = np.zeros((len(n), layers, len(points.x))), make_memo(pool_size.reshape(1, -1))
    for row in range(len(n)):
        emission(points, n[row], counts[row], settings[row], pool_size[row], 30.0, memo, out[row])
    return out


class Schedule:
    """A series' distinct times from its start on, and the first sweep's steps between them."""

    def __init__(self, series: Series) -> None:
        given, rows = series.parameters, len(series.n)
        self.series, self.origin, self.sampled = series, given.events[-1], series.n.sum(dtype=float)
        self.times = np.unique(np.maximum(given.events[series.order], self.origin))
        self.lengths, self.epochs = (
            np.diff(self.times),
            np.searchsorted(given.events[rows:-1], self.times[:-1], "right"),
        )
        self.strength = np.abs(polynomial.polyval(np.linspace(0, 1, 5), given.selection.T)).max(axis=1)
        rates = np.max(
            [self.strength / (2 * MOST_SELECTION), 1 / (given.rho * MOST_DRIFT), given.theta.sum(axis=1)],
            axis=0,
        )
        self.steps = np.ceil(self.lengths * rates[self.epochs])
        # A given start is one point, at which the rows of its time are evaluated instead.
        self.tabled = (
            given.events[:rows] > self.origin if series.start == GIVEN else given.events[:rows] >= self.origin
        )
        # For each row the time at which it enters the table, or −1.
        self.places = np.searchsorted(self.times, given.events[:rows])
        self.places[~self.tabled | (series.n == 0)] = -1

    def steepest(self, multiple: int) -> float:
        """The most that log h or a step's kernel may change for a unit of frequency."""
        given = self.series.parameters
        lineages = 2 * multiple * given.rho[self.epochs] * self.steps / self.lengths
        law = (
            given.start.sum()
            if self.series.start == DRAWN
            else given.rho[0] * (self.strength[0] + given.theta[0].sum()) * (self.series.start != GIVEN)
        )
        return max(lineages.max(initial=1.0), self.sampled, law)

    def untabled(self, start: Floats) -> list[tuple[list[int], Floats]]:
        """The rows that see a given start or the time before any, each with the log odds that it sees."""
        events = self.series.parameters.events
        rows = np.flatnonzero(~self.tabled & (self.series.n > 0)).tolist()
        at_start, before = (
            [r for r in rows if events[r] == self.origin],
            [r for r in rows if events[r] < self.origin],
        )
        return [(own, z) for own, z in ((at_start, start[:1]), (before, np.full(1, -np.inf))) if own]

    def emissions(self, z: Floats, rows: Ints | list[int], layers: int = 1) -> Floats:
        """Each row's emission (rows, layers, len(z)) at increasing log odds."""
        series, settings = self.series, self.series.parameters.observation[rows]
        return _emissions(
            _points(z), series.n[rows], series.counts[rows], settings, series.pool_size[rows], layers
        )

    def pull_emissions(self, z: Floats, rows: list[int], shares: Floats, out: Floats) -> None:
        """Add the gradient in these rows' settings, averaged over z by `shares`, to `out`."""
        points, settings = _points(z), self.series.parameters.observation
        for row, emitted in zip(rows, self.emissions(z, rows, LAYERS), strict=True):
            pull_emission(points, emitted, shares, settings[row], out[row])


@jit
def _is_below(values: Floats, floor: float) -> bool:
    """Whether a table is, between its nodes too."""
    for j in range(len(values)):
        bend = abs(values[j - 1] - 2.0 * values[j] + values[j + 1]) if 1 < j < len(values) - 2 else 0.0
        if not values[j] + bend < floor:
            return False
    return True


@jit
def _tables(
    nodes: Nodes,
    given: Parameters,
    lengths: Floats,
    epochs: Ints,
    steps: Ints,
    emitted: Floats,
    places: Ints,
    floor: float,
) -> Floats:
    tables = np.zeros((len(lengths) + 1, len(nodes.z)))
    for row in range(len(places)):
        for j in range(len(nodes.z) if places[row] >= 0 else 0):
            tables[places[row], j] += emitted[row, j]
    for i in range(len(lengths) - 1, -1, -1):
        if _is_below(tables[i + 1], floor):
            return tables[:0]
        epoch = epochs[i]
        rho, theta, selection = given.rho[epoch], given.theta[epoch], given.selection[epoch]
        earlier = span_back(
            nodes, make_span(nodes, lengths[i], steps[i], rho, theta, selection), tables[i + 1]
        )
        for j in range(len(earlier)):
            tables[i, j] += earlier[j]
    return tables


class LogSweep(NamedTuple):
    """One series' recursion back to its start."""

    schedule: Schedule
    nodes: Nodes
    steps: Ints  # between each time and the next
    tables: Floats  # log h at each time, with its rows


def sweep(schedule: Schedule, nodes: Nodes, multiple: int, floor: float = -math.inf) -> LogSweep:
    """It stops early, and has no tables, if the counts' log probability is sure to be below `floor`."""
    emitted = np.ascontiguousarray(schedule.emissions(nodes.z, np.arange(len(schedule.places)))[:, LOG])
    given = schedule.series.parameters
    steps = multiple * schedule.steps.astype(np.int64)
    tables = _tables(nodes, given, schedule.lengths, schedule.epochs, steps, emitted, schedule.places, floor)
    return LogSweep(schedule, nodes, steps, tables)


def close(schedules: list[Schedule], nodes: Nodes, values: Floats) -> tuple[float, Floats, Floats]:
    """The log-likelihood from log h at the start, and the start's posterior as points and shares."""
    value, z, shares = start_rule(nodes, values, schedules[0].series)
    for schedule in schedules:
        value += sum(schedule.emissions(seen, rows).sum() for rows, seen in schedule.untabled(z))
    return value, z, shares
