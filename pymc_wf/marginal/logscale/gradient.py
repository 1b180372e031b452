"""The gradient of a sweep on the log scale, from the posterior's masses carried forward."""

import numpy as np

from pymc_wf.marginal.logscale.steps import NUDGE, Span
from pymc_wf.marginal.logscale.sweep import LogSweep, close
from pymc_wf.marginal.logscale.table import interpolate
from pymc_wf.marginal.series import DRAWN, GIVEN, Parameters
from pymc_wf.model.process import Floats


def _pull_start(sweep: LogSweep, weight: float, out: Parameters) -> None:
    """Add the derivatives in the law of the start, by central differences."""
    series = sweep.schedule.series
    given = series.parameters
    if series.start == GIVEN:
        entries = [
            (
                given.start[:1],
                out.start[:1],
                np.minimum(given.start, 1 - given.start) / sweep.nodes.sharpness**0.5,
            )
        ]
    elif series.start == DRAWN:
        entries = [(given.start, out.start, given.start)]
    else:
        entries = [(given.theta[0], out.theta[0], given.theta[0]), (given.rho[:1], out.rho[:1], given.rho)]
        entries.append((given.selection[0], out.selection[0], np.abs(given.selection[0]) + 1 / given.rho[0]))
    for values, slopes, scales in entries:
        for k in np.flatnonzero(scales[: len(values)]):
            nudge, kept = NUDGE * scales[k], values[k]
            for sign in (1, -1):
                values[k] = kept + sign * nudge
                slopes[k] += (
                    weight * sign * close([sweep.schedule], sweep.nodes, sweep.tables[-1])[0] / (2 * nudge)
                )
            values[k] = kept


def _pull_span(span: Span, by_drift: Floats, by_selection: Floats, epoch: int, out: Parameters) -> float:
    """Add the derivatives in an epoch's parameters, and return that in the span's length."""
    by_lineages, by_theta = by_drift[0], by_drift[1:] - by_drift[0] / 2
    out.theta[epoch] += span.rho * by_theta
    out.selection[epoch] += by_selection
    out.rho[epoch] += span.drift @ by_drift / span.rho
    return (
        span.selection @ by_selection - by_lineages * 2 * span.rho * span.steps / span.length
    ) / span.length


def add_gradient(sweep: LogSweep, weight: float, out: Parameters) -> None:
    """Add the gradient of a finished sweep's log-likelihood, times `weight`, to `out`."""
    schedule, nodes = sweep.schedule, sweep.nodes
    series = schedule.series
    _pull_start(sweep, weight, out)
    _, z, shares = close([schedule], nodes, sweep.tables[-1])
    masses = np.zeros(len(nodes.z))
    interpolate(sweep.tables[-1], nodes.spacing, nodes.accuracy, z, shares, masses)
    for rows, seen in schedule.untabled(z):
        schedule.pull_emissions(seen, rows, np.full(1, weight), out.observation)
    # Events at one time move together, so the last of them takes the derivative in that time.
    events = series.order[
        np.searchsorted(series.parameters.events[series.order], schedule.times, "right") - 1
    ]
    for i, rows in enumerate(schedule.rows):
        if i:
            span = sweep.spans[-i]
            masses, by_drift, by_selection = span.forward(sweep.tables[-1 - i], masses)
            by_length = _pull_span(
                span, weight * by_drift, weight * by_selection, schedule.epochs[i - 1], out
            )
            out.events[events[i]] += by_length
            out.events[events[i - 1]] -= by_length
        if rows:
            schedule.pull_emissions(nodes.z, rows, weight * masses, out.observation)
