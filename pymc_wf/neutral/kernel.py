"""The neutral transition density, relative to the Beta(θ₁, θ₂) density at its end.

This kernel k(t, x, y) is symmetric in x and y, and finite on the boundaries. Three methods share
the work: an expansion about the Bessel process at tiny spans, the eigenfunction series wherever it
does not cancel, and otherwise a contour integral of the positive series.
"""

import math

from pymc_wf._numba import jit_leaf
from pymc_wf.neutral.bessel import expansion_error, log_kernel_expansion
from pymc_wf.neutral.contour import log_kernel_contour
from pymc_wf.neutral.series import SHORTEST, eigen_series, trusted


@jit_leaf
def log_kernel(t: float, u: float, v: float, theta1: float, theta2: float) -> float:
    """log k over a span t > 0 between the angles u and v, to about 1e-9 or to rounding."""
    far_u, far_v, distance = math.pi - u, math.pi - v, u - v
    if u + v > math.pi:
        u, far_u, v, far_v, theta1, theta2 = far_u, u, far_v, v, theta2, theta1
    # The other methods' rounding grows as the span shrinks.
    if t < 0.02 and expansion_error(t, u, v, theta1, theta2) < 2e-10 + 2e-16 * far_u * far_v / t:
        return log_kernel_expansion(t, u, v, theta1, theta2) - distance * distance / (2.0 * t)
    if t < 1e-14:  # from one boundary to the other; what this leaves out is a share of about 1e-12
        return -distance * distance / (2.0 * t)
    x, x_rest = math.sin(0.5 * u) ** 2, math.sin(0.5 * far_u) ** 2
    y, y_rest = math.sin(0.5 * v) ** 2, math.sin(0.5 * far_v) ** 2
    # Strong mutation carries a path far, so that distance no longer tells where the tail is.
    if t > SHORTEST and (distance * distance < 28.0 * t or (theta1 + theta2) * t > 1.0):
        total, _, size = eigen_series(t, x, x_rest, y, y_rest, theta1, theta2)
        if trusted(total, size):
            return math.log(total)
    return log_kernel_contour(t, x * y, x_rest * y_rest, theta1, theta2)
