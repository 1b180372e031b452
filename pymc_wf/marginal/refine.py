"""Choosing the grid: sweep on finer and finer ones until two in a row agree.

Each level's error is some thirty times smaller than the last's, so agreement leaves the finer far inside the
tolerance. The result depends on the arguments alone, never on earlier calls or on the clock.
"""

import math
from typing import Any

import numpy as np

from pymc_wf._numba import jit, jitable
from pymc_wf.marginal.backward import backward, normalise
from pymc_wf.marginal.emission.pool import make_memo
from pymc_wf.marginal.forward import forward
from pymc_wf.marginal.grid import make_nodes
from pymc_wf.marginal.resolution import MARGIN, Features, Resolution, allowance, features, resolve
from pymc_wf.marginal.series import Arrays, is_possible, member, unpack
from pymc_wf.marginal.start import make_start, start_cuts
from pymc_wf.model.process import Floats, Ints

MAX_NODES = 25_000
MAX_SAVED = 5e7  # events × nodes, at 8 bytes each


@jit
def run_features(arrays: Arrays, run: int) -> Features:
    """What one grid must follow to serve a run. Its `steps` are 0 if the counts are impossible."""
    odds, bottom, top, travel, steps = 0.0, 0.0, 0.0, 0.0, 0.0
    for i in range(run * arrays.replicates, (run + 1) * arrays.replicates):
        series = member(arrays, i)
        if not is_possible(series):
            return Features(0.0, 0.0, 0.0, 0.0, 0.0)
        own = features(series)
        odds, bottom, top = max(odds, own.odds), max(bottom, own.bottom), max(top, own.top)
        travel, steps = max(travel, own.travel), max(steps, own.steps)
    # For the product of their h at the start, in so far as its own points do not follow that.
    sharper = max(math.sqrt(arrays.replicates) / start_cuts(arrays.replicates), 1.0)
    return Features(odds * sharper, bottom * sharper, top * sharper, travel, steps)


@jit
def _estimate(
    arrays: Arrays,
    run: int,
    resolution: Resolution,
    complement: bool,
    floor: float,
    budget: float,
    memo: Floats,
) -> tuple[float, float]:
    """A run's log probability on one grid, and the work that it took: inf if too much.

    A grid that is too coarse may make the probability negative. Its size is then returned, with the work
    negated.
    """
    grid = resolution.grid
    if grid.size > MAX_NODES or grid.size * arrays.n.shape[1] > MAX_SAVED:
        return math.nan, math.inf
    nodes = make_nodes(grid)
    start = make_start(member(arrays, run * arrays.replicates), grid, arrays.replicates)
    scale, work = 0.0, 1.0
    for i in range(run * arrays.replicates, (run + 1) * arrays.replicates):
        sweep = backward(member(arrays, i), resolution, nodes, start, complement, floor - scale, budget, memo)
        if sweep.work > budget:
            return math.nan, math.inf
        if sweep.scales[-1] < floor - scale:
            return -math.inf, work
        for j in range(len(start.mass)):
            start.mass[j] *= sweep.saved[-1, j]
        scale, work = scale + sweep.scales[-1] + normalise(start.mass, 0.0), max(work, sweep.work)
    total = 0.0
    for j in range(len(start.mass)):
        total += start.mass[j]
    return scale + np.log(abs(total)), work if total > 0.0 else -work


@jitable
def agree(gap: Any, earlier_gap: Any, tolerance: float) -> Any:
    """Whether two levels' logs, `gap` apart, settle the matter. A sudden agreement may be chance."""
    return (np.abs(gap) <= 0.3 * tolerance) & (np.abs(earlier_gap) <= 300.0 * tolerance)


@jit
def log_likelihoods(
    arrays: Arrays, complement: bool, tolerance: float, floors: Floats, effort: float, limit: float
) -> tuple[Floats, Ints]:
    """Each run's log-likelihood, and the coarser of the two levels that agreed on it, or else −1.

    It is −inf if impossible or far below the run's floor: a grid that is too coarse errs upwards in the
    tails. It is NaN if a sweep would take more stencils than `limit`, or than `effort` for each step on the
    log scale.
    """
    values, levels, memo = np.zeros(len(floors)), np.zeros(len(floors), np.int64), make_memo(arrays.pool_size)
    for run in range(len(values)):
        needs, floor = run_features(arrays, run), floors[run] - MARGIN
        values[run], levels[run] = math.nan if needs.steps else -math.inf, -1
        budget, previous, earlier_gap, level = min(effort * needs.steps, limit), math.nan, 0.0, 0
        while needs.steps:
            value, work = _estimate(
                arrays, run, resolve(needs, tolerance, level), complement, floor, budget, memo
            )
            gap, allowed = value - previous if work > 0.0 else math.nan, allowance(tolerance, value)
            if value < floor:
                values[run] = -math.inf
                break
            if agree(gap, earlier_gap, allowed):
                values[run], levels[run] = value, level - 1
                break
            # Each level takes twice the work of the last, and at best gains two digits.
            missing = (
                0.5 * math.log10(abs(gap) / allowed) if abs(gap) < 1.0 else 0.5 * math.log10(10.0 / allowed)
            )
            ahead = 2.0 ** max(missing, 1.0) if level and effort < math.inf else 1.5
            # A value that only alternates with `underflow` has underflowed, and no finer grid will help.
            if not ahead * abs(work) <= budget or (abs(gap) > 1.0 and abs(gap + earlier_gap) < 0.05):
                break
            previous, earlier_gap, level = value if work > 0.0 else math.nan, gap if level else 0.0, level + 1
    return values, levels


@jit
def on_levels(arrays: Arrays, tolerance: float, levels: Ints, floor: float, effort: float) -> float:
    """The runs' summed log-likelihood from one grid each, with no check.

    It is −inf if far below `floor`, and NaN if a grid is plainly too coarse or would take too much `effort`.
    """
    total = 0.0
    memo = make_memo(arrays.pool_size)
    for run in range(len(levels)):
        needs = run_features(arrays, run)
        if not needs.steps:
            return -math.inf
        resolution = resolve(needs, tolerance, levels[run])
        value, work = _estimate(
            arrays, run, resolution, False, floor - MARGIN - total, effort * needs.steps, memo
        )
        total += value
        if total < floor - MARGIN:
            return -math.inf
        if not 0.0 < work < math.inf:
            return math.nan
    return total


@jit
def add_gradients(
    arrays: Arrays, complement: bool, tolerance: float, levels: Ints, gradients: Floats
) -> None:
    """Add each series' gradient at its level to its row of `gradients`; a level below 0 is passed over.

    A gradient only steers a search, so its grid is that for ten times the tolerance.
    """
    memo = make_memo(arrays.pool_size)
    for i in range(len(levels)):
        if levels[i] >= 0:
            series = member(arrays, i)
            resolution = resolve(features(series), 10.0 * tolerance, levels[i])
            nodes, start = make_nodes(resolution.grid), make_start(series, resolution.grid, 1)
            sweep = backward(series, resolution, nodes, start, complement, -math.inf, math.inf, memo)
            out = unpack(gradients[i], arrays.layout, len(series.n))
            forward(series, resolution, nodes, start, sweep, complement, memo, out, True)
