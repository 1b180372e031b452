"""The transpose of a sweep, forward in time: its gradient, and the frequency's posterior.

Masses f run forward so that fᵀh is the same probability at every event. A parameter's derivative is
then the sum of its local effects between f and h, at a cost that does not grow with the parameters.
"""

import math

import numpy as np

from pymc_wf._numba import jit, jit_inner
from pymc_wf.marginal.backward import (
    Sweep,
    depth,
    epoch_generator,
    normalise,
    observe,
    row_emission,
    underflow,
    weigh,
)
from pymc_wf.marginal.emission import BY_ERROR, BY_X, LOG
from pymc_wf.marginal.evolve import evolve_transposed
from pymc_wf.marginal.grid import Points, interpolate, interpolation, spread, zero_points
from pymc_wf.marginal.series import GIVEN, Parameters, Series, epoch_after
from pymc_wf.marginal.start import Start, pull_masses
from pymc_wf.model.process import Floats


@jit_inner
def _pull_epoch(
    given: Parameters, epoch: int, nodes: Points, span: float, pull: Floats, weight: float, out: Parameters
) -> None:
    """Add to the gradient `out` what `evolve_transposed` found over one span, times `weight`."""
    last = len(nodes.x) - 1
    # The span, 1/ρ, θ and the selection enter only as products of the first with the others.
    by_size = span * pull[last + 1]
    towards, away = pull[0], pull[last]
    for j in range(1, last):
        pull[j] *= 0.5 / math.sqrt(nodes.x[j] * nodes.y[j])
    for j in range(1, last):
        towards, away = towards + pull[j] * nodes.y[j], away - pull[j] * nodes.x[j]
        pull[j] *= nodes.x[j] * nodes.y[j]
    out.theta[epoch, 0] += weight * towards
    out.theta[epoch, 1] += weight * away
    by_size -= given.theta[epoch, 0] * towards + given.theta[epoch, 1] * away
    for k in range(given.selection.shape[1]):
        total = 0.0
        for j in range(1, last):
            total += pull[j]
            pull[j] *= nodes.x[j]
        out.selection[epoch, k] += weight * total
        by_size -= given.selection[epoch, k] * total
    out.rho[epoch] -= weight * by_size / given.rho[epoch]


@jit
def _slope_at_point(start: Start, h: Floats) -> float:
    """dh/dx at a start that is one point. At an end it is the limit, taken from just inside."""
    points = start.points
    inside = zero_points(1)
    inside.node[0], inside.offset[0] = points.node[0], points.offset[0]
    root, spacing = math.sqrt(points.x[0] * points.y[0]), math.pi / (len(h) - 1)
    if root == 0.0:
        inside.offset[0], root = (1e-20 if points.x[0] == 0.0 else -1e-20), 0.5e-20 * spacing
    return interpolate(inside, interpolation(inside, len(h), True), h)[0] / (spacing * root)


@jit
def _starting_masses(
    series: Series, sweep: Sweep, sign: float, log_divisor: float, out: Parameters
) -> Floats:
    """The first f. The gradient in the law of the start is added to `out`."""
    start, f = sweep.start, np.zeros(len(sweep.start.mass))
    if series.start != GIVEN:
        weight = sign * math.exp(sweep.scales[-1] - log_divisor)
        for j in range(len(f)):
            f[j] = weight * start.mass[j] * (sweep.saved[-1, j] - sweep.total)
        pull_masses(series, start.points, f, out)
    for j in range(len(f)):
        f[j] = sign * start.mass[j]
    return f


@jit
def forward(
    series: Series, sweep: Sweep, sign: float, log_divisor: float, out: Parameters, derivatives: bool
) -> None:
    """Add the gradient of the sweep's probability, times sign/exp(log_divisor), to `out`.

    Without `derivatives` it is three times as fast, and `out` is only scratch.

    Each row of `sweep.saved` is overwritten with masses in proportion to the frequency's posterior
    at that event: at the start's points before the start's own event, and at the nodes from it on.
    """
    given, order, nodes, start, saved = series.parameters, series.order, sweep.nodes, sweep.start, sweep.saved
    unborn, emitted, count = zero_points(len(start.mass)), np.empty((3, saved.shape[1])), len(nodes.x)
    origin, scale = given.events[-1], -log_divisor
    epoch = epoch_after(series, origin)
    generator = epoch_generator(series, nodes, epoch)
    f, h = _starting_masses(series, sweep, sign, log_divisor, out), np.zeros(count)
    for i in range(len(order)):
        event, time, log_later = order[i], given.events[order[i]], sweep.scales[i]
        observed = event < len(series.n) and series.n[event] > 0
        for j in range(count):
            h[j] = saved[i, j]
        if observed:
            points = nodes if time > origin else start.points if time == origin else unborn
            row_emission(series, sweep.counts, event, points, emitted)
        if time > origin:
            early = given.events[order[i - 1]]
            if epoch != epoch_after(series, early):
                epoch = epoch_after(series, early)
                generator = epoch_generator(series, nodes, epoch)
            factor = observe(h, emitted[LOG], sweep.complement, underflow(sweep.level)) if observed else 0.0
            pull = evolve_transposed(generator, time - early, depth(sweep.level), h, f, derivatives)
            weight = math.exp(scale + log_later + factor)
            out.events[event] += weight * pull[count]
            out.events[order[i - 1]] -= weight * pull[count]
            _pull_epoch(given, epoch, nodes, time - early, pull, weight, out)
        if event == len(given.events) - 1:
            if series.start == GIVEN:
                out.start[0] += math.exp(scale + log_later) * f[0] * _slope_at_point(start, h)
            f = spread(start.points, start.weights, f, count)
        if observed:
            scale += weigh(f, emitted[LOG]) + normalise(f, 0.0)
            weight, by_error, by_x = math.exp(scale + log_later), 0.0, 0.0
            for j in range(len(f)):
                share = f[j] * (saved[i, j] - 1.0 if sweep.complement else saved[i, j])
                by_error, by_x = by_error + share * emitted[BY_ERROR, j], by_x + share * emitted[BY_X, j]
            out.error_rate[event] += weight * by_error
            if series.start == GIVEN and time == origin:
                out.start[0] += weight * by_x
        for j in range(len(f)):
            saved[i, j] *= f[j]
