"""Likelihoods of many series that share their dates and parameters, as in a scan.

On one grid exp(Δ·G) is then a single matrix, made by squaring a short step, and it moves all the series
in one product. Grids are refined as in `refine`; series too few to repay a matrix go that way instead.
"""

import math

import numpy as np

from pymc_wf._numba import jit
from pymc_wf.marginal.backward import depth, epoch_generator, normalise, weigh, work
from pymc_wf.marginal.emission import LOG, emission
from pymc_wf.marginal.evolve import Generator, evolve
from pymc_wf.marginal.grid import make_nodes, node_count, spread
from pymc_wf.marginal.likelihood import Batch, evaluate
from pymc_wf.marginal.refine import agree
from pymc_wf.marginal.series import Series, epoch_after
from pymc_wf.marginal.start import make_start
from pymc_wf.model.process import Floats, Ints

MAX_LEVEL = 13  # 480 nodes
MAX_TABLE = 5e6  # entries in one level's emissions
# Subnormal numbers slow a matrix product many times over, so the floors here are higher than a sweep's.
FLOORS = (1e-100, 1e-120)
FLUSH = 1e-150


@jit
def _emissions(samples: Ints, error_rate: float, count: int) -> tuple[Floats, Floats]:
    """For each (n, count, pool size) its probability at the nodes over exp(scale), and that scale."""
    nodes, emitted = make_nodes(count), np.empty((3, count))
    table, scales = np.ones((len(samples), count)), np.zeros(len(samples))
    for i in range(len(samples)):
        emission(nodes, samples[i, 0], samples[i, 1], error_rate, samples[i, 2], emitted)
        scales[i] = weigh(table[i], emitted[LOG])
    return table, scales


@jit
def _observe(h: Floats, table: Floats, codes: Ints, floor: float, scales: Floats) -> None:
    for i in range(len(h)):
        row, emitted = h[i], table[codes[i]]
        for j in range(len(row)):
            row[j] *= emitted[j]
        scales[i] += normalise(row, floor)


def _propagator(generator: Generator, span: float, level: int) -> Floats:
    """The matrix M for which h @ M is exp(span·G)h."""
    stiffness = max(len(generator.drift) / 50, 1.0) ** 2  # a longer first step spares the dearer products
    squarings = max(math.ceil(math.log2(span * max(generator.radius / stiffness, generator.loss))), 0)
    matrix = _unit_responses(generator, span / 2**squarings, depth(level) + 0.7 * squarings)
    for _ in range(squarings):
        matrix[np.abs(matrix) < FLUSH] = 0.0
        matrix = matrix @ matrix
    matrix[np.abs(matrix) < FLUSH] = 0.0
    return matrix


@jit
def _unit_responses(generator: Generator, span: float, accuracy: float) -> Floats:
    matrix = np.zeros((len(generator.drift), len(generator.drift)))
    for j in range(len(matrix)):
        matrix[j, j] = 1.0
        evolve(generator, span, accuracy, matrix[j])
    return matrix


class SharedDesign:
    """Series whose parameters are equal but for the starting time, which is one of the sampling times.

    The start is a Beta law, no series has data before it, and one error rate serves for every row.
    """

    def __init__(self, batch: Batch) -> None:
        self.batch, self.origins = batch, batch.parameters().events[:, -1]
        self.codes, self.samples = _distinct(batch.n, batch.counts, batch.pool_size)
        self.tables: dict[int, tuple[Floats, Floats]] = {}
        # A stand-in that spans every series, with typical samples, from which to guess grids and costs.
        self.typical = batch[[np.argmin(self.origins)]]
        self.typical.n[0] = np.median(batch.n, axis=0)

    def log_likelihoods(self, which: Ints, factor: float) -> Floats:
        """Those of the series `which`, with their selection multiplied by `factor`; NaN where unresolved."""
        series, values = self.typical.scaled(factor).series(0), np.full(len(which), np.nan)
        pending, level = np.arange(len(which)), series.level
        previous, earlier_gap = None, np.zeros(len(which))
        while self._repays(series, level, len(pending)):
            found = self._sweep(series, which[pending], level)
            if previous is not None:
                settled = agree(found - previous, earlier_gap)
                values[pending[settled]], earlier_gap = found[settled], (found - previous)[~settled]
                pending, found = pending[~settled], found[~settled]
            previous, level = found, level + 1
        if len(pending):
            values[pending], _ = evaluate(
                self.batch[which[pending]].scaled(factor), segregating=False, effort=1.0
            )
        return values

    def _repays(self, series: Series, level: int, count: int) -> bool:
        nodes = node_count(level)
        if level > MAX_LEVEL or nodes * len(self.samples) > MAX_TABLE or count == 0:
            return False
        return len(series.order) * nodes**2 * (15 + nodes / 3 + count / 30) < 2 * count * work(series, level)

    def _sweep(self, series: Series, which: Ints, level: int) -> Floats:
        given, count = series.parameters, node_count(level)
        if level not in self.tables:
            self.tables[level] = _emissions(self.samples, given.error_rate[0], count)
        (table, table_scales), nodes, start = self.tables[level], make_nodes(count), make_start(series, count)
        weights = spread(start.points, start.weights, start.mass, count)
        codes, origins = self.codes[which], self.origins[which]
        h, scales = np.ones((len(which), count)), table_scales[codes].sum(axis=1)
        values, times = np.full(len(which), np.nan), given.events[series.order]
        for i in range(len(times) - 1, -1, -1):
            if series.order[i] < len(series.n):
                _observe(h, table, codes[:, series.order[i]].copy(), FLOORS[level % 2], scales)
            if i == 0 or times[i - 1] < times[i]:
                begun = origins == times[i]
                with np.errstate(invalid="ignore", divide="ignore"):  # a coarse grid may go negative
                    values[begun] = np.log(h[begun] @ weights) + scales[begun]
                if times[i] <= origins.min():
                    break
                generator = epoch_generator(series, nodes, epoch_after(series, times[i - 1]))
                h = h @ _propagator(generator, times[i] - times[i - 1], level)
        return values


def _distinct(*arrays: Ints) -> tuple[Ints, Ints]:
    """A code for each cell, and the arrays' values for each code. It is faster than np.unique by rows."""
    codes = np.zeros(arrays[0].shape, np.int64)
    for array in arrays:
        values, ranks = np.unique(array, return_inverse=True)
        _, first, codes = np.unique(codes * len(values) + ranks, return_index=True, return_inverse=True)
    return codes, np.stack([array.ravel()[first] for array in arrays], axis=1)
