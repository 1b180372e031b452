"""The posterior of the frequency at each row's time, as masses at the nodes, and draws from it."""

import numpy as np

from pymc_wf._numba import jit
from pymc_wf.marginal.backward import Sweep, backward
from pymc_wf.marginal.forward import forward
from pymc_wf.marginal.grid import node_count
from pymc_wf.marginal.likelihood import Batch, ResolutionError, unresolved
from pymc_wf.marginal.refine import affordable, is_possible, is_valid, refine
from pymc_wf.marginal.series import GIVEN, unpack
from pymc_wf.model.process import Floats

# A posterior narrower than MIN_WIDTH spacings gets a finer grid, up to MAX_LEVEL, unless it hugs an end.
MIN_LEVEL, MAX_LEVEL = 8, 20  # 152 and 2,440 nodes
MIN_WIDTH = 1.5
END = 4.0


def posterior_masses(batch: Batch, i: int, level: int) -> tuple[Floats, Sweep]:
    """For each row of series i, masses in proportion to its posterior; see `adjoint.forward` for where."""
    series, rows = batch.series(i), batch.n.shape[1]
    sweep = backward(series, batch.counts[i], False, level)
    scratch = unpack(np.zeros(batch.vectors.shape[1]), batch.layout, rows)
    forward(series, sweep, 1.0, sweep.scales[-1], scratch, False)
    return sweep.saved[np.argsort(series.order)[:rows]], sweep


def _too_narrow(masses: Floats) -> bool:
    nodes, total = np.arange(masses.shape[1]), masses.sum(axis=1)
    mean = masses @ nodes / total
    variance = masses @ nodes**2 / total - mean**2
    return bool(np.any((variance < MIN_WIDTH**2) & (mean > END) & (mean < nodes[-1] - END)))


@jit
def _choose(masses: Floats, uniforms: Floats) -> Floats:
    """An index drawn from each row. The few slightly negative masses are taken from their successors."""
    chosen = np.zeros(len(masses))
    for i in range(len(masses)):
        left, j = uniforms[i] * masses[i].sum(), 0
        while j < masses.shape[1] - 1 and left >= masses[i, j]:
            left, j = left - masses[i, j], j + 1
        chosen[i] = j
    return chosen


def _positions(rng: np.random.Generator, masses: Floats, shapes: Floats) -> Floats:
    """A position in spacings, drawn from each row of masses at the nodes.

    Each mass is spread as a tent, once the variance that this adds has been taken out of the masses.
    An end's mass lies in its half cell, as the power law of the Beta `shapes` (G, 2): at the end for 0.
    """
    rows, last = len(masses), masses.shape[1] - 1
    flow = np.diff(masses[:, 1:-1], axis=1) / 12
    masses[:, 1:-2] -= flow
    masses[:, 2:-1] += flow
    node = _choose(masses, rng.random(rows))
    with np.errstate(divide="ignore"):
        inset = 0.5 * rng.random((rows, 1)) ** (0.5 / shapes)
    return np.select(
        [node == 0, node == last], [inset[:, 0], last - inset[:, 1]], node + rng.triangular(-1, 0, 1, rows)
    )


def _resolved_level(batch: Batch, i: int, budget: float) -> int:
    series, counts = batch.series(i), batch.counts[i]
    if not (is_valid(series) and is_possible(series, counts, False)):
        raise ValueError(f"The counts have probability 0 where {batch.describe(i)}; give posterior draws.")
    level = series.level
    if affordable(series, level + 1, budget):
        value, sweep, _ = refine(series, counts, counts, False, level, budget, 1e-6)
        if not np.isnan(value):
            return sweep.level + 1
    raise ResolutionError(unresolved(batch, i))


def sample_series(rng: np.random.Generator, batch: Batch, i: int, times: Floats) -> Floats:
    """One draw of series i's frequency at each of `times`, given its counts, independently between times."""
    budget, wide = batch.budget(10.0), batch[i : i + 1].with_times(times)
    level, given = max(_resolved_level(batch, i, budget), MIN_LEVEL), wide.series(0).parameters
    later, at_start = times > given.events[-1], times == given.events[-1]
    while True:
        masses, sweep = posterior_masses(wide, 0, level)
        masses = masses[batch.n.shape[1] :]
        at_nodes = masses[later, : node_count(level)]
        if level >= MAX_LEVEL or not _too_narrow(at_nodes):
            break
        if not affordable(wide.series(0), level + 2, budget):
            break
        level += 2
    drawn, epochs = np.zeros(len(times)), np.searchsorted(given.events[wide.n.shape[1] : -1], times[later])
    position = _positions(rng, at_nodes, given.rho[epochs, None] * given.theta[epochs])
    drawn[later] = np.sin(0.5 * np.pi * position / (node_count(level) - 1)) ** 2
    if batch.layout.start == GIVEN:
        drawn[at_start] = given.start[0]
    elif at_start.any():
        drawn[at_start] = _draw_at_points(rng, masses[at_start], sweep.start.points.x)
    return drawn


def _draw_at_points(rng: np.random.Generator, masses: Floats, x: Floats) -> Floats:
    """The start's points are the even steps of a smooth map, so draw a step as for a node and map it."""
    position = _positions(rng, masses[:, : len(x)], np.zeros((len(masses), 2)))
    return np.sin(np.interp(position, np.arange(len(x)), np.arcsin(np.sqrt(x)))) ** 2
