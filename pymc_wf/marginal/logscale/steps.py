"""The recursion over one span between events: selection, then drift, then selection, in equal steps."""

import math
from typing import NamedTuple

import numpy as np

from pymc_wf._numba import heed_interrupt, jit, jit_inner
from pymc_wf.marginal.logscale.averages import FEWEST, average, node_logs
from pymc_wf.marginal.logscale.table import interpolate
from pymc_wf.model.process import Floats
from pymc_wf.model.selection import evaluate

NONE = np.empty(0)


@jit_inner
def _speed(selection: Floats, z: float) -> float:
    return 0.5 * evaluate(selection, 1.0 / (1.0 + math.exp(-z)))


@jit
def flow(z: Floats, selection: Floats, accuracy: float) -> Floats:
    """Where the log odds are after a unit of time under `selection` alone, by Runge-Kutta steps."""
    moved, change = np.empty(len(z)), 0.0
    for k in range(1, len(selection)):
        change += 0.5 * k * abs(selection[k])
    fastest = change + 0.5 * abs(selection[0])
    for i in range(len(z)):
        here = z[i]
        if change == 0.0 or math.isinf(here):
            here += 0.5 * selection[0]
        else:
            varies = change * math.exp(min(fastest - abs(here), 0.0))
            steps = 1 + int(fastest * (1e-3 * varies / accuracy) ** 0.25)
            for _ in range(steps):
                k1 = _speed(selection, here) / steps
                k2 = _speed(selection, here + 0.5 * k1) / steps
                k3 = _speed(selection, here + 0.5 * k2) / steps
                here += (k1 + 2.0 * (k2 + k3) + _speed(selection, here + k3) / steps) / 6.0
        moved[i] = here
    return moved


class Nodes(NamedTuple):
    """Those of h's table, with the two ends."""

    z: Floats
    logs: Floats  # see `node_logs`
    spacing: float
    accuracy: float  # of a log in one step
    sharpness: float  # the most that an error in the log odds may be magnified


def make_nodes(depth: float, spacing: float, accuracy: float, sharpness: float) -> Nodes:
    count = 2 * math.ceil(depth / spacing + 0.5)
    z = (np.arange(count + 2) - 0.5 * (count + 1)) * spacing
    z[0], z[-1] = -np.inf, np.inf
    return Nodes(z, node_logs(count, spacing), spacing, accuracy, sharpness)


class Span(NamedTuple):
    """`steps` equal steps over `length`, in one epoch."""

    length: float
    steps: int
    rho: float
    selection: Floats
    drift: Floats  # a step's lineages N, θ₁ and θ₂; see `averages`
    between: int  # the nodes of the table between the two averages
    half: Floats  # where selection takes the nodes in half a step
    whole: Floats  # and in a step


@jit
def half_step(nodes: Nodes, z: Floats, selection: Floats, step: float) -> Floats:
    return flow(z, selection * (0.5 * step), nodes.accuracy / nodes.sharpness)


@jit
def make_span(nodes: Nodes, length: float, steps: int, rho: float, theta: Floats, selection: Floats) -> Span:
    lineages = 2 * rho * steps / length - rho * (theta[0] + theta[1]) / 2
    drift = np.array([lineages, rho * theta[0], rho * theta[1]])
    count = 2 * math.ceil(math.log(lineages / FEWEST) / nodes.spacing + 0.5)
    half = half_step(nodes, nodes.z, selection, length / steps)
    whole = half_step(nodes, half, selection, length / steps) if steps > 1 else half
    return Span(length, steps, rho, selection, drift, count, half, whole)


@jit
def step_back(nodes: Nodes, span: Span, values: Floats, latest: bool) -> tuple[Floats, Floats, Floats]:
    """The tables after selection and after each average. The `latest` step has half the selection."""
    heed_interrupt()
    none = np.empty(0)
    binomial = np.bool_(True)  # a literal would have the average compiled twice
    logs, spacing, accuracy = nodes.logs, nodes.spacing, nodes.accuracy
    moved = interpolate(values, spacing, accuracy, span.half if latest else span.whole, none, none)
    mixed = average(moved, not binomial, span.drift, logs, spacing, accuracy, span.between, none, none)
    back = average(mixed, bool(binomial), span.drift, logs, spacing, accuracy, len(values) - 2, none, none)
    return moved, mixed, back


@jit
def span_back(nodes: Nodes, span: Span, values: Floats) -> Floats:
    """log h at the span's beginning, from that at its end."""
    for step in range(span.steps):
        values = step_back(nodes, span, values, step == 0)[2]
    none = np.empty(0)
    return interpolate(values, nodes.spacing, nodes.accuracy, span.half, none, none)
