"""The gradient of a sweep on the log scale, from the posterior's masses carried forward."""

import numpy as np

from pymc_wf.marginal.logscale.averages import average
from pymc_wf.marginal.logscale.steps import NONE, Nodes, Span, half_step, make_span, step_back
from pymc_wf.marginal.logscale.sweep import LogSweep, close
from pymc_wf.marginal.logscale.table import interpolate
from pymc_wf.marginal.series import DRAWN, GIVEN, Parameters
from pymc_wf.model.process import Floats

NUDGE = 1e-4  # the relative step of a central difference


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
                    weight * sign * close([sweep.schedule], sweep.nodes, sweep.tables[0])[0] / (2 * nudge)
                )
            values[k] = kept


def _pull_average(
    nodes: Nodes, span: Span, table: Floats, binomial: bool, masses: Floats, out: Floats
) -> Floats:
    """Spread the masses on an average to its table, in `out`, and return its derivatives in `drift`."""
    count = len(nodes.z) - 2 if binomial else span.between

    def averaged(drift: Floats, spread: Floats = NONE) -> Floats:
        return average(
            table, binomial, drift, nodes.logs, nodes.spacing, nodes.accuracy, count, masses, spread
        )

    averaged(span.drift, out)
    slopes = np.zeros(3)
    for k in np.flatnonzero(span.drift[: 1 if binomial else 3]):
        nudge = NUDGE * span.drift * (np.arange(3) == k)
        slopes[k] = (averaged(span.drift + nudge) - averaged(span.drift - nudge)) @ masses / (2 * nudge[k])
    return slopes


def _forward(nodes: Nodes, span: Span, values: Floats, masses: Floats) -> tuple[Floats, Floats, Floats]:
    """The posterior's masses at the span's end, where log h is `values`, from those at its beginning.

    With them come the derivatives in `drift` and in `selection`. Those of a stage are central differences
    of its own result, weighted by the masses on it.
    """
    record = [values]  # each stage's input
    for step in range(span.steps):
        record += step_back(nodes, span, record[-1], step == 0)
    terms = len(span.selection)
    by_drift = np.zeros(3)
    by_selection = np.zeros(terms)
    length = span.length / span.steps
    nudge = NUDGE / length / nodes.sharpness**0.5
    nudged = span.selection + nudge * np.concatenate([np.eye(terms), -np.eye(terms)])
    halves = np.array([half_step(nodes, nodes.z, own, length) for own in nudged])
    wholes = np.array([half_step(nodes, z, own, length) for z, own in zip(halves, nudged, strict=True)])
    for stage, table in enumerate(reversed(record)):
        held = np.abs(masses) > 1e-12
        out = np.zeros(len(table))
        if stage % 3:
            by_drift += _pull_average(nodes, span, table, stage % 3 == 1, masses * held, out)
        else:
            z, nearby = (span.half, halves) if stage in (0, len(record) - 1) else (span.whole, wholes)
            interpolate(table, nodes.spacing, nodes.accuracy, z, masses * held, out)
            moved = interpolate(table, nodes.spacing, nodes.accuracy, nearby[:, held].ravel(), NONE, NONE)
            up, down = moved.reshape(2, terms, -1)
            by_selection += (up - down) @ masses[held] / (2 * nudge)
        masses = out
    return masses, by_drift, by_selection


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
    _, z, shares = close([schedule], nodes, sweep.tables[0])
    masses = np.zeros(len(nodes.z))
    interpolate(sweep.tables[0], nodes.spacing, nodes.accuracy, z, shares, masses)
    for rows, seen in schedule.untabled(z):
        schedule.pull_emissions(seen, rows, np.full(1, weight), out.observation)
    # Events at one time move together, so the last of them takes the derivative in that time.
    events = series.order[
        np.searchsorted(series.parameters.events[series.order], schedule.times, "right") - 1
    ]
    given = series.parameters
    for i, table in enumerate(sweep.tables):
        if i:
            epoch = schedule.epochs[i - 1]
            process = given.rho[epoch], given.theta[epoch], given.selection[epoch]
            span = make_span(nodes, schedule.lengths[i - 1], sweep.steps[i - 1], *process)
            masses, by_drift, by_selection = _forward(nodes, span, table, masses)
            by_length = _pull_span(span, weight * by_drift, weight * by_selection, epoch, out)
            out.events[events[i]] += by_length
            out.events[events[i - 1]] -= by_length
        if rows := np.flatnonzero(schedule.places == i).tolist():
            schedule.pull_emissions(nodes.z, rows, weight * masses, out.observation)
