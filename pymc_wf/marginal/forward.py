"""The transpose of a sweep, forward in time: its gradient, and the frequency's posterior.

Masses f run forward so that fᵀh is the same probability at every event. A parameter's derivative is
then the sum of its local effects between f and h, at a cost that does not grow with the parameters.
"""

import math

import numpy as np

from pymc_wf._numba import jit, jit_inner
from pymc_wf.marginal.backward import (
    Sweep,
    epoch_generator,
    normalise,
    observe,
    observe_individual,
    row_emission,
    weigh,
)
from pymc_wf.marginal.emission import LAYERS, LOG, is_individual, pull_emission
from pymc_wf.marginal.evolve import evolve_transposed
from pymc_wf.marginal.grid import Points, interpolate, interpolation, spread, zero_points
from pymc_wf.marginal.resolution import Resolution
from pymc_wf.marginal.series import GIVEN, Parameters, Series, epoch_after
from pymc_wf.marginal.start import StartMasses, pull_masses
from pymc_wf.model.process import Floats


@jit_inner
def _pull_epoch(
    given: Parameters, epoch: int, nodes: Points, span: float, pull: Floats, weight: float, out: Parameters
) -> None:
    """Add to the gradient `out` what `evolve_transposed` found over one span, times `weight`."""
    last = len(nodes.x) - 1
    # The span, 1/ρ, θ and the selection enter only as products of the first with the others.
    by_size = span * pull[last + 1]
    towards, away = pull[0] * nodes.density[0] ** 2, pull[last] * nodes.density[last] ** 2
    for j in range(1, last):
        pull[j] *= 0.5 * nodes.density[j] / math.sqrt(nodes.x[j] * nodes.y[j])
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
def _slope_at_point(start: StartMasses, h: Floats) -> float:
    """dh/dx at a start that is one point. At an end it is the limit, taken from just inside."""
    points = start.points
    inside = zero_points(1)
    inside.node[0], inside.offset[0] = points.node[0], points.offset[0]
    root, spacing = math.sqrt(points.x[0] * points.y[0]), 1.0 / points.density[0]
    if root == 0.0:
        inside.offset[0], root = (1e-20 if points.x[0] == 0.0 else -1e-20), 0.5e-20 * spacing
    return interpolate(inside, interpolation(inside, len(h), True), h)[0] / (spacing * root)


@jit
def forward(
    series: Series,
    resolution: Resolution,
    nodes: Points,
    start: StartMasses,
    sweep: Sweep,
    complement: bool,
    memo: Floats,
    out: Parameters,
    derivatives: bool,
) -> None:
    """Add the gradient of the sweep's log probability to `out`, which is only scratch without `derivatives`.

    Each row of `sweep.saved` is overwritten with the masses of the frequency's posterior at that event, given
    every count but the event's own: at the start's points before the start's event, and at the nodes from it
    on. A row's sum, times exp of its new `sweep.scales`, is one over the chance of that count given the
    others.
    """
    given, order, saved, count = series.parameters, series.order, sweep.saved, len(nodes.x)
    unborn, emitted = zero_points(len(start.mass)), np.empty((LAYERS if derivatives else 1, saved.shape[1]))
    earlier, shares = np.zeros(saved.shape[1]), np.zeros(saved.shape[1])
    origin, f, h, total = given.events[-1], np.zeros(len(start.mass)), np.zeros(count), 0.0
    for j in range(len(f)):
        total += start.mass[j] * saved[-1, j]
    if series.start != GIVEN:
        for j in range(len(f)):
            f[j] = start.mass[j] * (saved[-1, j] / total - 1.0)
        pull_masses(series, start.points, f, out)
    for j in range(len(f)):
        f[j] = start.mass[j]
    epoch, scale = epoch_after(series, origin), -sweep.scales[-1] - np.log(total)
    generator = epoch_generator(series, resolution, nodes, epoch)
    for i in range(len(order)):
        event, time, log_later = order[i], given.events[order[i]], sweep.scales[i]
        observed = event < len(series.n) and series.n[event] > 0
        for j in range(count):
            h[j] = saved[i, j]
        points = nodes if time > origin else start.points if time == origin else unborn
        quick = observed and not derivatives
        quick = quick and is_individual(series.n[event], series.pool_size[event], given.observation[event])
        if observed and not quick:
            row_emission(series, event, points, resolution.depth, memo, emitted)
        if time > origin:
            early = given.events[order[i - 1]]
            if epoch != epoch_after(series, early):
                epoch = epoch_after(series, early)
                generator = epoch_generator(series, resolution, nodes, epoch)
            factor = (
                observe(h, emitted[LOG], complement, resolution.underflow)
                if observed and derivatives
                else 0.0
            )
            pull = evolve_transposed(
                generator, time - early, resolution.depth, resolution.growth, h, f, derivatives
            )
            if derivatives:
                weight = math.exp(scale + log_later + factor)
                out.events[event] += weight * pull[count]
                out.events[order[i - 1]] -= weight * pull[count]
                _pull_epoch(given, epoch, nodes, time - early, pull, weight, out)
        if event == len(given.events) - 1:
            if series.start == GIVEN:
                out.start[0] += math.exp(scale + log_later) * f[0] * _slope_at_point(start, h)
            f = spread(start.points, start.weights, f, count)
        for j in range(len(f)):
            earlier[j] = f[j]
        sweep.scales[i] += scale
        if quick:
            scale += observe_individual(
                f, points, series.n[event], series.counts[event], given.observation[event], 0.0
            )
        elif observed:
            scale += weigh(f, emitted[LOG]) + normalise(f, 0.0)
        if observed and derivatives:
            weight = math.exp(scale + log_later)
            for j in range(len(f)):
                shares[j] = weight * f[j] * (saved[i, j] - 1.0 if complement else saved[i, j])
            by_x = pull_emission(points, emitted, shares, given.observation[event], out.observation[event])
            if series.start == GIVEN and time == origin:
                out.start[0] += by_x
        for j in range(saved.shape[1]):
            saved[i, j] = saved[i, j] * earlier[j] if j < len(f) else 0.0
