"""Exact forward paths through any number of epochs, at a cost linear in σ²t."""

import numpy as np
from numpy.random import Generator

from pymc_wf._numba import jit_inner, jit_leaf, scratch
from pymc_wf.exact.selected_step import FIRST_SPAN, prepare_epoch, selected_point, steps_per_time
from pymc_wf.exact.stationary import sample_stationary
from pymc_wf.model import checks
from pymc_wf.model.process import Floats, Process, to_angle, to_frequency
from pymc_wf.model.start import Start

MAX_STEPS = 1e7  # for one path in one epoch: σ²t/32, or a few seconds


@jit_inner
def _alike(process: Process, locus: int, other: int, e: int) -> bool:
    """Whether two loci have the same parameters in epoch e."""
    same = process.rho[locus, e] == process.rho[other, e]
    for k in range(2):
        same &= process.theta[locus, e, k] == process.theta[other, e, k]
    for k in range(process.selection.shape[2]):
        same &= process.selection[locus, e, k] == process.selection[other, e, k]
    return same


@jit_leaf
def _fill(
    rng: Generator, process: Process, t0: Floats, x0: Floats, times: Floats, paths: Floats
) -> tuple[int, float]:
    """Fill in `paths` at the sorted `times`. If a locus needs too many steps, stop and return both."""
    memory, prepared = scratch(), (0, 0)
    epoch = prepare_epoch(process.selection[0, 0], process.theta[0, 0], process.rho[0, 0], memory)
    for locus in range(len(paths)):
        column, now, angle = 0, t0[locus], to_angle(x0[locus])
        while column < len(times) and times[column] <= now:
            paths[locus, column] = x0[locus] if times[column] == now else 0.0
            column += 1
        for e in range(len(process.changes) + 1):
            end = min(process.changes[e], times[-1]) if e < len(process.changes) else times[-1]
            if end <= now:
                continue
            rho, hint = process.rho[locus, e], FIRST_SPAN
            if e != prepared[1] or not _alike(process, locus, prepared[0], e):
                epoch = prepare_epoch(process.selection[locus, e], process.theta[locus, e], rho, memory)
                prepared = locus, e
            needed = steps_per_time(epoch) * (end - now) / rho
            if not needed <= MAX_STEPS:
                return locus, needed
            while now < end:
                target = min(times[column], end)
                angle, hint = selected_point(rng, (target - now) / rho, hint, angle, epoch)
                now = target
                if times[column] == now:
                    paths[locus, column] = to_frequency(angle)
                    column += 1
    return -1, 0.0


def sample_start(rng: Generator, process: Process, start: Start) -> Floats:
    """The starting frequencies (L,). A law must be a BetaStart."""
    if start.kind == "stationary":
        rho = process.rho[:, :1]
        return sample_stationary(rng, process.selection[:, 0] * rho, process.theta[:, 0] * rho)
    if start.kind == "drawn":
        return rng.beta(start.x0.a, start.x0.b, size=len(process.rho))
    return np.broadcast_to(checks.frequency("x0", start.x0).ravel(), len(process.rho))


def sample_paths(rng: Generator, process: Process, t0: Floats, x0: Floats, times: Floats) -> Floats:
    """The frequencies (L, T) of paths that are 0 before `t0` (L,) and `x0` (L,) at it.

    `times` may be in any order and have ties. All arguments must be finite.
    """
    distinct, columns = np.unique(np.asarray(times, dtype=np.float64), return_inverse=True)
    t0, x0 = (np.array(values, dtype=np.float64) for values in (t0, x0))
    paths = np.zeros((len(t0), len(distinct)))
    locus, needed = _fill(rng, process, t0, x0, distinct, paths) if paths.size else (-1, 0.0)
    if locus >= 0:
        size, span = np.abs(process.selection[locus]).max(), distinct[-1] - t0[locus]
        raise ValueError(
            f"A path with sigma·eta of size {size:.3g} over a time of {span:.3g} would take "
            f"{np.fmin(needed, np.inf):.2g} steps; the limit is {MAX_STEPS:.0e}. Give times in "
            "units of 2·Ne generations, not years (see Population), and priors on sigma and t0 without "
            "heavy tails."
        )
    return paths if np.array_equal(distinct, times) else paths[:, columns]
