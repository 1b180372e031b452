"""What the recursion tells of a series' path and of its single samples, to about 1% in probability.

Each function takes one run: series that share their start. If the run's likelihood was found on a grid at
TOLERANCE, its `level` saves seeking that grid again.
"""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from pymc_wf._numba import jit, jit_leaf
from pymc_wf.marginal import refine
from pymc_wf.marginal.backward import backward, normalise
from pymc_wf.marginal.batch import Batch
from pymc_wf.marginal.emission.pool import make_memo
from pymc_wf.marginal.forward import forward
from pymc_wf.marginal.grid import make_nodes
from pymc_wf.marginal.likelihood import (
    MAX_STENCILS,
    MAX_STEPS,
    grid_effort,
    out_of_reach,
)
from pymc_wf.marginal.logscale.extrapolation import (
    MULTIPLES,
    choose_nodes,
    extrapolate,
    first_spacing,
    weights,
)
from pymc_wf.marginal.logscale.steps import NONE
from pymc_wf.marginal.logscale.sweep import Schedule, close, sweep
from pymc_wf.marginal.logscale.table import interpolate
from pymc_wf.marginal.resolution import resolve
from pymc_wf.marginal.series import DRAWN, GIVEN, Arrays, member, unpack
from pymc_wf.marginal.start import StartMasses, make_start
from pymc_wf.model.process import Floats, Ints

TOLERANCE = 0.01  # in the log-likelihood


def _seek_level(run: Batch, sweeps: float) -> tuple[float, int]:
    """The run's log-likelihood and level, with the effort that so many sweeps on the log scale would take."""
    arrays, effort = run.arrays(len(run.n)), sweeps * grid_effort(TOLERANCE)
    [value], [level] = refine.log_likelihoods(
        arrays, False, TOLERANCE, np.full(1, -np.inf), effort, MAX_STENCILS
    )
    return value, level


@jit
def _logs_on_grid(run: Arrays, widened: Arrays, level: int, count: int) -> tuple[Floats, Floats]:
    series, resolution = member(widened, 0), resolve(refine.run_features(run, 0), TOLERANCE, level)
    nodes, start, memo = (
        make_nodes(resolution.grid),
        make_start(series, resolution.grid, 1),
        make_memo(run.pool_size),
    )
    saved = backward(series, resolution, nodes, start, False, -math.inf, math.inf, memo).saved
    angles, logs = np.zeros(len(nodes.x)), np.zeros((count, len(nodes.x)))
    for j in range(len(angles)):
        angles[j] = 2.0 * math.atan2(math.sqrt(nodes.x[j]), math.sqrt(nodes.y[j]))
    for i in range(len(series.order)):
        for j in range(len(angles) if series.order[i] < count else 0):
            logs[series.order[i], j] = math.log(saved[i, j]) if saved[i, j] > 0.0 else -math.inf
    return angles, logs


def _logs_on_log_scale(widened: Batch, times: Floats) -> tuple[Floats, Floats]:
    schedule = Schedule(widened.series(0))
    nodes = choose_nodes([schedule], TOLERANCE, first_spacing([schedule], TOLERANCE) / 1.5, 2, MAX_STEPS)
    if nodes is None:
        raise out_of_reach(widened, 0)
    coarse, tables = (sweep(schedule, nodes, multiple).tables for multiple in (1, 2))
    possible = np.isfinite(tables)
    tables[possible] = weights(1) @ [coarse[possible], tables[possible]]
    # So fine that a cubic between the nodes serves.
    count = int(len(nodes.z) * max(nodes.spacing * nodes.sharpness**0.5, 1.0))
    z = np.concatenate(
        [[-np.inf], np.linspace(max(nodes.z[1], -60.0), min(nodes.z[-2], 50.0), count), [np.inf]]
    )
    logs = [
        interpolate(tables[k], nodes.spacing, nodes.accuracy, z, NONE, NONE)
        for k in np.searchsorted(schedule.times, times)
    ]
    return 2 * np.arctan2(np.sqrt(special.expit(z)), np.sqrt(special.expit(-z))), np.array(logs)


def backward_logs(run: Batch, i: int, times: Floats, level: int = -1) -> tuple[Floats, Floats]:
    """Increasing angles (len(times), G), and at each the log probability of series i's counts from then on.

    `times` are at or after the start. A time's logs share an unknown constant, and are accurate where the
    path's posterior has mass.
    """
    own = run[i : i + 1]
    if level < 0:
        value, level = _seek_level(own, 1 + len(times) / own.n.size)
        if value == -np.inf:
            raise ValueError(f"The counts have probability 0 where {own.describe(0)}; give posterior draws.")
    # The start is replaced by one that leaves h at the starting time on the nodes, like that at any other.
    widened = replace(own.with_times(times), layout=own.layout._replace(start=DRAWN if level < 0 else GIVEN))
    widened.vectors[0, :2] = 0.5
    if level < 0:
        angles, logs = _logs_on_log_scale(widened, times)
    else:
        widened.vectors[0, -1] -= 1e-14 * np.abs(own.parameters().events).max() + 1e-100
        # One level finer, as a path's steps read h between the nodes and in its tails.
        angles, logs = _logs_on_grid(own.arrays(), widened.arrays(), level + 1, len(times))
    return np.tile(angles, (len(times), 1)), logs


@jit_leaf
def _multiply(first: Floats, second: Floats, out: Floats) -> None:
    """Their product, but for a factor."""
    for j in range(len(out)):
        out[j] = first[j] * second[j]
    normalise(out, 0.0)


@jit
def _left_out_on_grid(run: Arrays, level: int) -> Floats:
    out = np.zeros(run.n.shape)
    resolution = resolve(refine.run_features(run, 0), TOLERANCE, level)
    nodes = make_nodes(resolution.grid)
    start = make_start(member(run, 0), resolution.grid, len(out))
    memo = make_memo(run.pool_size)
    scratch = unpack(np.zeros(run.vectors.shape[1]), run.layout, run.n.shape[1])
    sweeps = []
    for i in range(len(out)):
        sweeps.append(backward(member(run, i), resolution, nodes, start, False, -math.inf, math.inf, memo))
    # The start given all series but one is the product of that given the earlier ones and the later ones' h.
    earlier = start.mass.copy()
    later = np.ones((len(out), len(earlier)))
    for k in range(len(out) - 1, 0, -1):
        _multiply(later[k], sweeps[k].saved[-1], later[k - 1])
    masses = np.zeros(len(earlier))
    for k in range(len(out)):
        series = member(run, k)
        own = sweeps[k]
        _multiply(earlier, later[k], masses)
        _multiply(earlier, own.saved[-1], earlier)
        given_others = StartMasses(start.points, masses, start.weights)
        forward(series, resolution, nodes, given_others, own, False, memo, scratch, False)
        for i in range(len(series.order)):
            if series.order[i] < run.n.shape[1] and series.n[series.order[i]] > 0:
                total = 0.0
                for j in range(own.saved.shape[1]):
                    total += own.saved[i, j]
                out[k, series.order[i]] = -own.scales[i] - np.log(total)
    return out


def _left_out_on_log_scale(run: Batch, cells: Ints) -> Floats:
    """For each cell (series, row), that series is swept without it, in the steps that served the run."""
    whole, levels = extrapolate([run.series(i) for i in range(len(run.n))], TOLERANCE, -np.inf, MAX_STEPS)
    if not levels:
        return np.full(len(cells), whole)
    values = np.empty((len(levels), len(cells)))
    for k, (i, row) in enumerate(cells):
        without = run[[i]]
        without.n[0, row] = without.counts[0, row] = 0
        schedule = Schedule(without.series(0))
        for level, sweeps in enumerate(levels):
            nodes = sweeps[i].nodes
            changed = [*sweeps[:i], sweep(schedule, nodes, MULTIPLES[level]), *sweeps[i + 1 :]]
            at_start = np.sum([own.tables[0] for own in changed], axis=0)
            values[level, k] = close([own.schedule for own in changed], nodes, at_start)[0]
    return whole - weights(len(levels) - 1) @ values


def leave_one_out(run: Batch, level: int = -1) -> Floats:
    """Each row's log probability (L, T) given all the other counts of the run.

    Where a grid resolves the run it takes about three sweeps. Elsewhere it takes several for each row.
    """
    if level < 0:
        value, level = _seek_level(run, run.n.shape[1])
        if value == -np.inf:
            return np.full(run.n.shape, -np.inf)
    found = np.where(run.n > 0, np.nan, 0.0)
    if level >= 0:
        found = _left_out_on_grid(run.arrays(len(run.n)), level)
    if (missing := np.isnan(found)).any():
        found[missing] = _left_out_on_log_scale(run, np.argwhere(missing))
    return found
