"""The mean of h under the law of the starting frequency, whose posterior may have several narrow peaks."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import Polynomial, polyval
from scipy import special

from pymc_wf.marginal.logscale.steps import NONE, Nodes
from pymc_wf.marginal.logscale.table import interpolate
from pymc_wf.marginal.series import DRAWN, GIVEN, Series, start_shapes
from pymc_wf.model.process import Floats

ZOOM = 4
MAX_ZOOMS = 12


def _beta_rule(
    nodes: Nodes, values: Floats, a: float, b: float, tilt: Callable[[Any], Any]
) -> tuple[float, Floats, Floats]:
    """The log of the integral of xᵃyᵇ·exp(tilt)·h over the log odds, and its rule's points and shares.

    It is the trapezoid rule, on ever finer parts of the cells that may matter, until it resolves them all.
    """
    index, spacing, last = np.arange(len(values) - 2), nodes.spacing, len(values) - 3
    for zooms in range(MAX_ZOOMS + 1):
        z = np.clip(nodes.z[1] + index * spacing, nodes.z[1], nodes.z[-2])
        logs = interpolate(values, nodes.spacing, nodes.accuracy, z, NONE, NONE)
        logs += a * special.log_expit(z) + b * special.log_expit(-z) + tilt(z)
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
        ends[side] = values[-side] + tilt(nodes.z[-side]) + shape * nodes.z[1] + math.log(weight)
    logs = np.concatenate([logs, ends])
    shares = np.exp(logs - logs.max())
    return (
        logs.max() + math.log(shares.sum() * spacing),
        np.append(z, [-np.inf, np.inf]),
        shares / shares.sum(),
    )


def start_rule(nodes: Nodes, values: Floats, series: Series) -> tuple[float, Floats, Floats]:
    """The log of h's mean under a series' start, and the start's posterior as log odds and their shares."""
    given = series.parameters
    if series.start == GIVEN:
        z = special.logit(given.start[:1])
        return interpolate(values, nodes.spacing, nodes.accuracy, z, NONE, NONE)[0], z, np.ones(1)
    a, b = start_shapes(series)
    if series.start == DRAWN:
        value, z, shares = _beta_rule(nodes, values, a, b, lambda z: 0.0)
        return value - special.betaln(a, b), z, shares
    # Measured from the end where it is greater, the stationary law's tilt keeps its digits there.
    weight = Polynomial(given.rho[0] * given.selection[0]).integ()
    sign = -1 if weight(1.0) > 0 else 1
    slope = np.append((weight if sign > 0 else weight(Polynomial([1, -1]))).coef[1:], 0.0)

    def tilt(z: Any) -> Any:
        return special.expit(sign * z) * polyval(special.expit(sign * z), slope)

    value, z, shares = _beta_rule(nodes, values, a, b, tilt)
    return value - _beta_rule(nodes, np.zeros(len(values)), a, b, tilt)[0], z, shares
