"""Sweeps on the log scale: on finer nodes until two agree, and then in more steps until their limit is clear.

The error of a sweep is a series in the square of its steps' length, so a polynomial through several sweeps
gives the value for steps of no length (Richardson's extrapolation).
"""

import math

import numpy as np
from scipy import special

from pymc_wf.marginal.logscale.steps import Nodes, make_nodes
from pymc_wf.marginal.logscale.sweep import LogSweep, Schedule, close, sweep
from pymc_wf.marginal.resolution import MARGIN, allowance
from pymc_wf.marginal.series import GIVEN, Series
from pymc_wf.model.process import Floats

MULTIPLES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)  # of the first sweep's steps, at each level
_BELOW_FLOOR = 0.03  # the error allowed for each log unit by which a value is below its floor
_SKETCHED = 1.0  # the tolerance that a sketch's nodes are chosen for; they give a fiftieth of it


def first_spacing(schedules: list[Schedule], tolerance: float) -> float:
    """The logs are mostly analytic within π of the real line, or π/2 near an end, which bounds errors."""
    return 1.1 * (tolerance / (sum(schedule.sampled for schedule in schedules) + 6e4)) ** (1 / 16)


def choose_nodes(
    schedules: list[Schedule], tolerance: float, spacing: float, multiple: int, limit: float
) -> Nodes | None:
    """None if a sweep on them would take more than `limit` steps of a node."""
    series, steps = schedules[0].series, multiple * max(schedule.steps.sum() for schedule in schedules) + 1
    if not steps < limit:
        return None
    depth = (
        math.log(max(schedule.steepest(multiple) for schedule in schedules))
        + 1.5
        - 0.5 * math.log(min(tolerance, 0.01))
    )
    if series.start == GIVEN and 0 < (x0 := series.parameters.start[0]) < 1:
        depth = max(depth, min(abs(special.logit(x0)) + 3, 2 * depth))
    if not (steps + 10) * 2 * depth / spacing < limit:
        return None
    sharpness = math.sqrt(sum(schedule.sampled for schedule in schedules) + 1)
    return make_nodes(depth, spacing, min(max(0.01 * tolerance / steps, 1e-14), 1e-4), sharpness)


def weights(level: int) -> Floats:
    """Those of the sweeps up to a level in the estimate. It uses the last five."""
    squares = np.array(MULTIPLES[max(level - 4, 0) : level + 1]) ** 2.0
    ratios = squares[:, None] / (squares[:, None] - squares + np.diag(squares))
    return np.append(np.zeros(level + 1 - len(squares)), ratios.prod(axis=1))


def _attempt(
    schedules: list[Schedule], nodes: Nodes | None, multiple: int, floor: float
) -> tuple[float, list[LogSweep]]:
    if nodes is None:
        return math.nan, []
    floor -= MARGIN + 4 * abs(floor) / multiple**2  # long steps overstate what a great leap costs
    sweeps = [sweep(schedule, nodes, multiple, floor) for schedule in schedules]
    if not all(len(own.tables) for own in sweeps):
        return -math.inf, []
    values = np.sum([own.tables[0] for own in sweeps], axis=0)
    value = close(schedules, nodes, values)[0] if np.isfinite(values[1:-1]).all() else math.nan
    return -math.inf if value < floor else value, sweeps


def extrapolate(
    run: list[Series], tolerance: float, floor: float, limit: float
) -> tuple[float, list[list[LogSweep]]]:
    """The log-likelihood of series that share their start, and the sweeps of each level that gave it.

    It is −inf if far below `floor`, and NaN if out of reach, and then there are no sweeps.
    """
    schedules = [Schedule(series) for series in run]
    spacing, allowed, value, gap = first_spacing(schedules, tolerance), tolerance, math.nan, math.nan
    while not gap <= 0.5 * allowed:
        # A sweep is of use only if it may end at the floor, or if some with more steps can follow.
        room = limit if math.isnan(value) and floor > -math.inf else limit / 4
        spacing /= 1.0 if math.isnan(value) else 1.6 if gap > 100 * allowed else 1.3
        finer, sweeps = _attempt(schedules, choose_nodes(schedules, allowed, spacing, 1, room), 1, floor)
        if not math.isfinite(finer):
            return finer, []
        value, gap = finer, abs(finer - value)
        # A value that is far below the floor need only be shown to be so.
        allowed = max(allowance(tolerance, value), _BELOW_FLOOR * (floor - MARGIN - value))
    loose = allowed > allowance(tolerance, value)
    found, levels = [value], [sweeps]
    for level, multiple in enumerate(MULTIPLES[1:], 1):
        spacing /= 1.05 if level < 4 else 1.2
        latest, sweeps = _attempt(
            schedules, choose_nodes(schedules, allowed, spacing, multiple, limit), multiple, floor
        )
        if not math.isfinite(latest):
            return latest, []
        found, levels = [*found, latest], [*levels, sweeps]
        estimate = float(weights(level) @ found)
        value, gap, earlier_gap = estimate, abs(estimate - value), gap
        if value + 3 * gap + loose * allowed < floor - MARGIN:
            return -math.inf, []
        if gap <= 0.5 * allowed and earlier_gap <= 1000 * allowed:  # a sudden agreement may be chance
            return extrapolate(run, tolerance, -math.inf, limit) if loose else (value, levels)
    return math.nan, []


def sketch(run: list[Series], multiple: int, limit: float) -> float:
    """The log-likelihood from one sweep, with no check; NaN if out of reach.

    The nodes are finer where the steps are shorter, so that a second sketch shows most of the first's error.
    """
    schedules = [Schedule(series) for series in run]
    spacing = first_spacing(schedules, _SKETCHED) / multiple**0.25
    nodes = choose_nodes(schedules, _SKETCHED, spacing, multiple, limit)
    return _attempt(schedules, nodes, multiple, -math.inf)[0]
