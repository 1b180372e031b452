"""Exact forward paths through any number of epochs, at a cost linear in σ²t."""

import numpy as np
from numpy.random import Generator

from pymc_wf.jit import jit_inner, jit_leaf
from pymc_wf.neutral.scratch import scratch
from pymc_wf.neutral.short import TIE
from pymc_wf.process import Floats, Process, to_angle, to_frequency
from pymc_wf.selected import prepare_epoch, selected_step, steps_per_time

MAX_STEPS = 1e7  # for one path in one epoch: σ²t/32, or a few seconds
CHUNK = 50_000  # steps between returns to Python, where Ctrl-C is seen
FIRST_SPAN = 0.02  # to try for a selected step; later tries follow the last step

# The cursor holds the locus, its next column, the time and angle reached, and any steps refused.
LOCUS, COLUMN, TIME, ANGLE, REFUSED = range(5)


@jit_inner
def _alike(process: Process, locus: int, other: int, e: int) -> bool:
    """Whether two loci have the same parameters in epoch e."""
    same = process.rho[locus, e] == process.rho[other, e]
    for k in range(2):
        same &= process.theta[locus, k] == process.theta[other, k]
    for k in range(process.selection.shape[2]):
        same &= process.selection[locus, e, k] == process.selection[other, e, k]
    return same


@jit_leaf
def _advance(
    rng: Generator, process: Process, t0: Floats, x0: Floats, times: Floats, paths: Floats, cursor: Floats
) -> None:
    """Fill in `paths` at the sorted `times`, from the cursor on, for about CHUNK steps."""
    memory, steps, prepared = scratch(), 0, (0, 0)
    epoch = prepare_epoch(process.selection[0, 0], process.theta[0], process.rho[0, 0], memory)
    for locus in range(int(cursor[LOCUS]), len(paths)):
        column, now, angle = int(cursor[COLUMN]), cursor[TIME], cursor[ANGLE]
        cursor[LOCUS] = locus
        if column < 0:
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
                epoch = prepare_epoch(process.selection[locus, e], process.theta[locus], rho, memory)
                prepared = locus, e
            needed = steps_per_time(epoch) * (end - now) / rho
            if not needed <= MAX_STEPS:
                cursor[REFUSED] = needed
                return
            while now < end:
                if steps >= CHUNK:
                    cursor[COLUMN], cursor[TIME], cursor[ANGLE] = column, now, angle
                    return
                target = min(times[column], end)
                left = (target - now) / rho
                while left > TIE and steps < 2 * CHUNK:
                    span, angle = selected_step(rng, left, hint, angle, epoch)
                    hint = 1.15 * span if span < left else hint
                    left, steps = left - span, steps + 1
                now = target - left * rho if left > TIE else target
                while column < len(times) and times[column] <= now:
                    paths[locus, column] = to_frequency(angle)
                    column += 1
        cursor[COLUMN] = -1.0
    cursor[LOCUS] = len(paths)


def sample_paths(rng: Generator, process: Process, t0: Floats, x0: Floats, times: Floats) -> Floats:
    """The frequencies (L, T) of paths that are 0 before `t0` (L,) and `x0` (L,) at it.

    `times` may be in any order and have ties. All arguments must be finite.
    """
    distinct, columns = np.unique(np.asarray(times, dtype=np.float64), return_inverse=True)
    t0, x0 = (np.array(values, dtype=np.float64) for values in (t0, x0))
    paths = np.zeros((len(t0), len(distinct)))
    cursor = np.array([0.0, -1.0, 0.0, 0.0, 0.0])
    while paths.size and cursor[LOCUS] < len(paths):
        _advance(rng, process, t0, x0, distinct, paths, cursor)
        if cursor[REFUSED] != 0.0:
            locus = int(cursor[LOCUS])
            size, span = np.abs(process.selection[locus]).max(), distinct[-1] - t0[locus]
            raise ValueError(
                f"A path with sigma·eta of size {size:.3g} over a time of {span:.3g} would take "
                f"{cursor[REFUSED]:.2g} steps; the limit is {MAX_STEPS:.0e}. Give times in units of 2·Ne "
                "generations, not years (see Population), and priors on sigma and t0 without heavy tails."
            )
    return paths if np.array_equal(distinct, times) else paths[:, columns]
