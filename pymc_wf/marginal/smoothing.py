"""What the recursion tells of a series' path and of its single samples, to about 1% in probability."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from pymc_wf._numba import jit
from pymc_wf.marginal import refine
from pymc_wf.marginal.backward import backward, normalise
from pymc_wf.marginal.batch import Batch
from pymc_wf.marginal.emission.pool import make_memo
from pymc_wf.marginal.forward import forward
from pymc_wf.marginal.grid import make_nodes
from pymc_wf.marginal.likelihood import (
    MAX_STENCILS,
    MAX_STEPS,
    evaluate_replicates,
    grid_effort,
    out_of_reach,
)
from pymc_wf.marginal.logscale.extrapolation import choose_nodes, first_spacing, weights
from pymc_wf.marginal.logscale.steps import NONE
from pymc_wf.marginal.logscale.sweep import Schedule, Sweep
from pymc_wf.marginal.logscale.table import interpolate
from pymc_wf.marginal.resolution import resolve
from pymc_wf.marginal.series import DRAWN, GIVEN, Arrays, member, unpack
from pymc_wf.marginal.start import Start, make_start
from pymc_wf.model.process import Floats, Ints

TOLERANCE = 1e-2


def _levels(batch: Batch, replicates: int, effort: float) -> tuple[Floats, Ints]:
    floors = np.full(len(batch.n) // replicates, -np.inf)
    return refine.log_likelihoods(batch.arrays(replicates), False, TOLERANCE, floors, effort, MAX_STENCILS)


@jit
def _logs_on_grid(own: Arrays, widened: Arrays, level: int, count: int) -> tuple[Floats, Floats]:
    series, resolution = member(widened, 0), resolve(refine.run_features(own, 0), TOLERANCE, level)
    nodes, start, memo = (
        make_nodes(resolution.grid),
        make_start(series, resolution.grid),
        make_memo(own.pool_size),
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
    coarse, tables = (np.array(Sweep(schedule, nodes).run(multiple).tables) for multiple in (1, 2))
    possible = np.isfinite(tables)
    tables[possible] = weights(1) @ [coarse[possible], tables[possible]]
    # So fine that a cubic between the nodes serves.
    count = int(len(nodes.z) * max(nodes.spacing * nodes.sharpness**0.5, 1.0))
    z = np.concatenate(
        [[-np.inf], np.linspace(max(nodes.z[1], -60.0), min(nodes.z[-2], 50.0), count), [np.inf]]
    )
    logs = [
        interpolate(tables[-1 - k], nodes.spacing, nodes.accuracy, z, NONE, NONE)
        for k in np.searchsorted(schedule.times, times)
    ]
    return 2 * np.arctan2(np.sqrt(special.expit(z)), np.sqrt(special.expit(-z))), np.array(logs)


def backward_logs(batch: Batch, i: int, times: Floats) -> tuple[Floats, Floats]:
    """Increasing angles (len(times), G), and at each the log probability of series i's counts from then on.

    `times` are at or after the start. A time's logs share an unknown constant, and are accurate where the
    path's posterior has mass.
    """
    own = batch[i : i + 1]
    [value], [level] = _levels(own, 1, grid_effort(TOLERANCE) * (1 + len(times) / own.n.size))
    if value == -np.inf:
        raise ValueError(f"The counts have probability 0 where {batch.describe(i)}; give posterior draws.")
    # The start is replaced by one that leaves h at the starting time on the nodes, like that at any other.
    widened = replace(own.with_times(times), layout=own.layout._replace(start=DRAWN if level < 0 else GIVEN))
    widened.vectors[0, :2] = 0.5
    if level < 0:
        angles, logs = _logs_on_log_scale(widened, times)
    else:
        widened.vectors[0, -1] -= 1e-14 * np.abs(own.parameters().events).max() + 1e-100
        angles, logs = _logs_on_grid(own.arrays(), widened.arrays(), level + 1, len(times))
    return np.tile(angles, (len(times), 1)), logs


@jit
def _left_out_on_grid(arrays: Arrays, run: int, level: int, out: Floats) -> None:
    resolution, first = resolve(refine.run_features(arrays, run), TOLERANCE, level), run * arrays.replicates
    nodes, start = make_nodes(resolution.grid), make_start(member(arrays, first), resolution.grid)
    memo, scratch = (
        make_memo(arrays.pool_size),
        unpack(np.zeros(arrays.vectors.shape[1]), arrays.layout, out.shape[1]),
    )
    masses, sweeps = np.zeros(len(start.mass)), []
    for i in range(first, first + arrays.replicates):
        sweeps.append(backward(member(arrays, i), resolution, nodes, start, False, -math.inf, math.inf, memo))
    for k in range(len(sweeps)):
        for j in range(len(masses)):
            masses[j] = start.mass[j]
        for other in range(len(sweeps)):
            for j in range(len(masses) if other != k else 0):
                masses[j] *= sweeps[other].saved[-1, j]
            normalise(masses, 0.0)
        series, sweep = member(arrays, first + k), sweeps[k]
        forward(
            series,
            resolution,
            nodes,
            Start(start.points, masses, start.weights),
            sweep,
            False,
            memo,
            scratch,
            False,
        )
        for i in range(len(series.order)):
            if series.order[i] < out.shape[1] and series.n[series.order[i]] > 0:
                total = 0.0
                for j in range(sweep.saved.shape[1]):
                    total += sweep.saved[i, j]
                out[first + k, series.order[i]] = -sweep.scales[i] - np.log(total)


def leave_one_out(batch: Batch, replicates: int = 1) -> Floats:
    """Each row's log probability (L, T) given all the other counts of its run; see `evaluate_replicates`.

    Where a grid resolves the run it takes about three sweeps. Elsewhere it takes a likelihood for each row.
    """
    found, (values, levels) = (
        np.zeros(batch.n.shape),
        _levels(batch, replicates, grid_effort(TOLERANCE) * batch.n.shape[1]),
    )
    for run, level in enumerate(levels):
        part = slice(run * replicates, (run + 1) * replicates)
        if level >= 0:
            _left_out_on_grid(batch.arrays(replicates), run, level + 1, found)
        elif np.isnan(values[run]):
            found[part] = np.nan
            values[run] = evaluate_replicates(batch[part], replicates, tolerance=TOLERANCE)[0]
        else:
            found[part] = -np.inf
        for i, row in np.argwhere(np.isnan(found[part])):
            without = batch[np.arange(part.start, part.stop)]
            without.n[i, row] = without.counts[i, row] = 0
            found[part][i, row] = (
                values[run] - evaluate_replicates(without, replicates, tolerance=TOLERANCE)[0]
            )
    return found
