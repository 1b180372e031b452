"""Reading the Chebyshev series that :mod:`pymc_wf.marginal.curves` keeps for each panel of a curve."""

import math

import numpy as np

from pymc_wf._numba import jit, jit_leaf
from pymc_wf.model.process import Floats, Ints

CENTRE = 14  # the middle panel's number; the last ends at 2¹⁵ log odds, past the likelihood's reach
PANELS = 2 * CENTRE + 1
EMPTY, UNFIT = -1, -2  # in place of a row: not yet filled, and found not to be a smooth curve


@jit_leaf
def panel_ends(panel: int) -> tuple[float, float]:
    if panel == CENTRE:
        return -2.0, 2.0
    inner = 2.0 ** abs(panel - CENTRE)
    return (inner, 2.0 * inner) if panel > CENTRE else (-2.0 * inner, -inner)


@jit_leaf
def _panel_of(u: float) -> int:
    """Or −1, beyond them all."""
    if not abs(u) < 2.0 ** (CENTRE + 1):
        return -1
    ring = 0
    edge = 2.0
    while abs(u) > edge:
        ring += 1
        edge *= 2.0
    return CENTRE + ring if u > 0.0 else CENTRE - ring


@jit_leaf
def _chebyshev(coefficients: Floats, degree: int, x: float) -> tuple[float, float]:
    """A series' value and slope at x, by Clenshaw's recurrence and its derivative."""
    near = far = near_slope = far_slope = 0.0
    for k in range(degree, 0, -1):
        near_slope, far_slope = 2.0 * (near + x * near_slope) - far_slope, near_slope
        near, far = coefficients[k] + 2.0 * x * near - far, near
    return coefficients[0] + x * near - far, near + x * near_slope - far_slope


@jit
def read_panels(
    coefficients: Floats, degrees: Ints, rows: Ints, scale: Floats, series: Ints, strength: Floats
) -> tuple[Floats, Ints, int]:
    """Values and slopes (2, N), NaN where the table lacks them; their panels; how many are NaN."""
    found = np.empty((2, len(series)))
    panels = np.empty(len(series), np.int64)
    missing = 0
    for i in range(len(series)):
        u = strength[i] * scale[series[i]]
        panels[i] = _panel_of(u)
        row = rows[series[i], panels[i]] if panels[i] >= 0 else UNFIT
        if row < 0:
            found[0, i] = found[1, i] = math.nan
            missing += 1
            continue
        low, high = panel_ends(panels[i])
        half = 0.5 * (high - low)
        value, slope = _chebyshev(coefficients[row], degrees[row], (u - low) / half - 1.0)
        found[0, i] = value
        found[1, i] = slope * scale[series[i]] / half
    return found, panels, missing
