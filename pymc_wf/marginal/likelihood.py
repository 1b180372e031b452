"""The log-likelihood of many series, and what else the same recursion tells of them.

Each series goes first to the grids of `refine`, which are fastest where they suffice, and then to the log
scale. Whether one is resolved depends on the arguments alone.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from pymc_wf.marginal import refine
from pymc_wf.marginal.batch import Batch, make_batch
from pymc_wf.marginal.emission.calls import SETTINGS
from pymc_wf.marginal.logscale.extrapolation import extrapolate, sketch, weights
from pymc_wf.marginal.logscale.gradient import add_gradient
from pymc_wf.marginal.series import GIVEN, Series, is_possible, unpack
from pymc_wf.model.description import Description
from pymc_wf.model.process import THETA_FLOOR, Floats, Ints

MAX_SPAN = 200.0
# The most work for one sweep of one series, each some seconds' worth: in stencils on a grid, and in steps of
# one node on the log scale.
MAX_STENCILS, MAX_STEPS = 4e9, 1e7
CHUNK = 64  # runs in one call of a kernel, so that other threads get their turn


class ResolutionError(ArithmeticError):
    """A probability could not be computed to the tolerance within the limit on work."""


def check_span(times: Floats) -> None:
    """Refuse a series that would forget its past many times over between samples: it is a slip of units."""
    if (span := np.ptp(times)) > MAX_SPAN:
        raise ValueError(
            f"times spans {span:.6g} units of 2·Ne generations, and the limit is {MAX_SPAN:g}; are they "
            "years or generations, or is Ne too small? wf.Population converts them."
        )


def grid_effort(tolerance: float) -> float:
    """The stencils that take as long as one of the log scale's steps does, over all its sweeps.

    At a loose tolerance those are as few as they can be.
    """
    return 3e4 / min(tolerance, 1e-3) ** 0.2


def _members(batch: Batch, run: int, replicates: int) -> list[Series]:
    return [batch[[i]].series(0) for i in range(run * replicates, (run + 1) * replicates)]


def _solve(
    batch: Batch,
    replicates: int,
    tolerance: float,
    floor: Any,
    gradient: bool,
    patience: float,
    complement: bool = False,
) -> tuple[Floats, Floats, Ints]:
    """Each run's log probability of its counts or, with `complement`, of any others; gradients; levels."""
    runs = len(batch.n) // replicates
    values, floors, levels = np.empty(runs), np.full(runs, floor, float), np.empty(runs, np.int64)
    gradients = np.zeros(batch.vectors.shape if gradient else (len(batch.n), 0))

    def on_grids(low: int, high: int, effort: float) -> None:
        part = slice(low * replicates, high * replicates)
        arrays, limit = batch[part].arrays(replicates), patience * MAX_STENCILS
        values[low:high], levels[low:high] = refine.log_likelihoods(
            arrays, complement, tolerance, floors[low:high], effort, limit
        )
        if gradient:
            refine.add_gradients(arrays, complement, tolerance, levels[low:high], gradients[part])

    for low in range(0, runs, CHUNK):
        on_grids(low, low + CHUNK, math.inf if complement else grid_effort(tolerance))
    for run in np.flatnonzero(np.isnan(values)).tolist() if not complement else ():
        members = _members(batch, run, replicates)
        values[run], sweeps = extrapolate(members, tolerance, floors[run], patience * MAX_STEPS)
        if gradient and sweeps:
            for weight, [sweep] in zip(weights(len(sweeps) - 1), sweeps, strict=True):
                add_gradient(sweep, weight, unpack(gradients[run], batch.layout, batch.n.shape[1]))
        if np.isnan(values[run]):
            on_grids(run, run + 1, math.inf)
    return values, gradients, levels


def _log_segregating(
    batch: Batch, tolerance: float, gradient: bool, patience: float
) -> tuple[Floats, Floats]:
    """The log probability that each series holds both alleles, and its gradient.

    It is the chance of anything but the likelier way not to, which is summed directly, less that of the other
    way.
    """
    fixed = (batch.layout.start == GIVEN) & (batch.vectors[:, :1] > 0.5)
    likelier, other = replace(batch, counts=batch.n * fixed), replace(batch, counts=batch.n * ~fixed)
    values, gradients = (
        np.full(len(batch.n), np.nan),
        np.zeros(batch.vectors.shape if gradient else (len(batch.n), 0)),
    )
    pending = np.arange(len(values))
    for finer in (1.0, 1e-2, 1e-4):  # the subtraction may lose so much
        if not len(pending):
            break
        whole, by_whole, _ = _solve(
            likelier[pending], 1, finer * tolerance, -np.inf, gradient, patience, complement=True
        )
        floor = whole + math.log(finer * tolerance)
        part, by_part, _ = _solve(other[pending], 1, finer * tolerance, floor, gradient, patience)
        left = -np.expm1(part - whole)
        kept = left > 0.1 * finer
        values[pending[kept]] = whole[kept] + np.log(left[kept])
        gradients[pending[kept]] = by_part[kept] + (by_whole - by_part)[kept] / left[kept, None]
        pending = pending[left <= 0.1 * finer]
    return values, gradients


def evaluate(
    batch: Batch,
    *,
    segregating: bool = False,
    tolerance: float = 1e-6,
    floor: Any = -np.inf,
    gradient: bool = False,
    patience: float = 1.0,
) -> tuple[Floats, Floats]:
    """The log-likelihoods, and their gradients in `batch.vectors` if wanted. NaN stands for unresolved.

    The error is below `tolerance`, or for a value under −1,000 below a thousandth of it for each log unit.
    A value far below `floor`, a number or one for each series, may be given as −inf, which is much quicker.
    `patience` multiplies the limits on work.
    """
    if segregating and batch.layout.settings > SETTINGS:
        raise ValueError("segregating conditions on the calls, which likelihoods replace; leave one out.")
    values, gradients, _ = _solve(batch, 1, tolerance, -np.inf if segregating else floor, gradient, patience)
    if segregating:
        values[~((batch.counts > 0).any(axis=1) & (batch.counts < batch.n).any(axis=1))] = -np.inf
        found = np.isfinite(values)
        divisors, by_divisors = _log_segregating(batch[found], tolerance, gradient, patience)
        values[found] -= divisors
        gradients[found] -= by_divisors
    gradients[~np.isfinite(values)] = 0.0
    return values, gradients


def evaluate_replicates(
    batch: Batch, replicates: int, *, tolerance: float = 1e-6, floor: Any = -np.inf
) -> Floats:
    """As `evaluate`, for each run of `replicates` series that share one draw of their starting frequency.

    The series of a run have the same law and time of the start.
    """
    return evaluate_with_levels(batch, replicates, tolerance, floor)[0]


def evaluate_with_levels(batch: Batch, replicates: int, tolerance: float, floor: Any) -> tuple[Floats, Ints]:
    """The same, and the level of the grid that resolved each run, or −1; `smoothing` can reuse that."""
    values, _, levels = _solve(batch, replicates, tolerance, floor, False, 1.0)
    return values, levels


def sketches(batch: Batch, replicates: int, multiple: int) -> Floats:
    """Each run's log-likelihood from one sweep on the log scale, whose error falls as 1/`multiple`².

    Nothing checks that error. Where the counts defy the parameters it is ten times as quick as `evaluate`.
    """
    runs = (_members(batch, run, replicates) for run in range(len(batch.n) // replicates))
    return np.array(
        [sketch(run, multiple, MAX_STEPS) if all(map(is_possible, run)) else -np.inf for run in runs]
    )


def log_likelihood(about: Description, *, segregating: bool = False, tolerance: float = 1e-6) -> Floats:
    """The log probability (L,) of each series' counts, binomial coefficients included.

    `segregating` conditions on 0 < Σcounts < Σn. Impossible counts give −inf, and an accuracy that is out
    of reach raises ResolutionError.
    """
    check_span(about.times)
    batch = make_batch(about)
    theta = batch.parameters().theta
    theta[theta <= THETA_FLOOR] = 0.0
    return resolved(batch, evaluate(batch, segregating=bool(segregating), tolerance=tolerance)[0])


def resolved(batch: Batch, values: Floats) -> Floats:
    """The series' `values`, unless one is NaN."""
    if np.isnan(values).any():
        raise out_of_reach(batch, int(np.argmax(np.isnan(values))))
    return values


def out_of_reach(batch: Batch, i: int) -> ResolutionError:
    which = f" of series {i}" if len(batch.n) > 1 else ""
    return ResolutionError(
        f"The log-likelihood{which} is out of reach where {batch.describe(i)}. Check that times are in units "
        "of 2·Ne generations and that sigma is 2·Ne·s. If a sampler went there, give lighter-tailed priors."
    )
