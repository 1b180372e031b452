"""The mean of h under the law of the starting frequency, whose posterior may have several narrow peaks."""

import math

import numpy as np
from numpy.polynomial import polynomial
from scipy import special

from pymc_wf.marginal.logscale.steps import NONE, Nodes
from pymc_wf.marginal.logscale.table import interpolate
from pymc_wf.model.process import Floats

ZOOM = 4
MAX_ZOOMS = 12


def beta_rule(nodes: Nodes, values: Floats, a: float, b: float) -> tuple[float, Floats, Floats]:
    """The log of the integral of xᵃyᵇh over the log odds, and the points and shares of the rule that gave it.

    It is the trapezoid rule, on ever finer parts of the cells that may matter, until it resolves them all.
    """
    index, spacing, last = np.arange(len(values) - 2), nodes.spacing, len(values) - 3
    for zooms in range(MAX_ZOOMS + 1):
        z = np.clip(nodes.z[1] + index * spacing, nodes.z[1], nodes.z[-2])
        logs = interpolate(values, nodes.spacing, nodes.accuracy, z, NONE, NONE)
        logs += a * special.log_expit(z) + b * special.log_expit(-z)
        bend = np.zeros(len(z))
        bend[1:-1] = np.where(index[2:] - index[:-2] == 2, 2 * logs[1:-1] - logs[2:] - logs[:-2], 0.0)
        excess = logs + np.maximum(bend, 0.0) / 4 - logs.max() - math.log(nodes.accuracy) + 5
        # The rule errs by about exp(−2π²/bend) of a peak's mass.
        if zooms == MAX_ZOOMS or np.all(bend * excess * (excess > 0) < 12):
            break
        index = np.unique(ZOOM * index[excess > 0, None] + np.arange(-2 * ZOOM, 2 * ZOOM + 1))
        spacing, last = spacing / ZOOM, last * ZOOM
        index = index[(index >= 0) & (index <= last)]
    # Beyond the nodes h is linear in x, and the rule's terms are two geometric series.
    ends = np.empty(2)
    for side, (shape, outermost) in enumerate([(a, 0), (b, last)]):
        rest = 1 / math.expm1(min((shape + 1) * spacing, 700.0))
        logs[index == outermost] += math.log1p(rest)
        weight = max(1 / math.expm1(min(shape * spacing, 700.0)) - rest, 1e-300)
        ends[side] = values[-side] + shape * nodes.z[1] + math.log(weight)
    logs = np.concatenate([logs, ends])
    shares = np.exp(logs - logs.max())
    return (
        logs.max() + math.log(shares.sum() * spacing),
        np.append(z, [-np.inf, np.inf]),
        shares / shares.sum(),
    )


def start_rule(
    nodes: Nodes, values: Floats, a: float, b: float, selection: Floats | None
) -> tuple[float, Floats, Floats]:
    """As `beta_rule`, for the mean of h under Beta(a, b), tilted by `selection` if stationary."""
    if selection is None:
        value, z, shares = beta_rule(nodes, values, a, b)
        return value - special.betaln(a, b), z, shares
    # Measured from the end where it is greater, the tilt keeps its digits there.
    tilt, x = polynomial.polyint(selection), nodes.logs[1]
    if tilt.sum() > 0:
        tilt, x = polynomial.Polynomial(tilt)(polynomial.Polynomial([1, -1])).coef, x[::-1]
    tilts = x * polynomial.polyval(x, np.append(tilt[1:], 0.0))
    value, z, shares = beta_rule(nodes, values + tilts, a, b)
    return value - beta_rule(nodes, tilts, a, b)[0], z, shares
