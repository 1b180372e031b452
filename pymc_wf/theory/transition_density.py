"""Transition densities on arrays: a kernel times the Beta law that it is relative to."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from pymc_wf.model.coefficients import Coefficients
from pymc_wf.model.process import Floats, epoch_theta
from pymc_wf.model.start import release_time
from pymc_wf.neutral.kernel_arrays import neutral_log_kernel


def unreachable(coefficients: Coefficients, t: Any, x: Floats, y: Floats) -> NDArray[np.bool_]:
    """Where x is a boundary that absorbs from time 0 to t, and y is anything else."""
    by_end = np.moveaxis(coefficients.theta, (-1, -2), (0, 1))
    at_0, at_1 = (t <= release_time(coefficients.changes, rates, 0.0) for rates in by_end)
    return (y != x) & (((x == 0) & at_0) | ((x == 1) & at_1))


def _log_base(y: Floats, theta: Floats) -> Floats:
    """The log density of Beta(θ₁, θ₂), or at a boundary whose rate is 0 the log of its atom."""
    a, b = np.moveaxis(epoch_theta(theta), -1, 0)
    density = special.xlogy(a - 1, y) + special.xlog1py(b - 1, -y) - special.betaln(a, b)
    density = np.where((y == 0) & (theta[..., 0] == 0), np.log(b / (a + b)), density)
    return np.where((y == 1) & (theta[..., 1] == 0), np.log(a / (a + b)), density)


def transition_logpdf(coefficients: Coefficients, t: Floats, x: Floats, y: Floats) -> Floats:
    """From x at time 0 to y at time t > 0, for checked arrays that broadcast with the coefficients."""
    shape = np.broadcast_shapes(coefficients.batch, t.shape, x.shape, y.shape)
    if 0 in shape:
        return np.empty(shape)
    coefficients = coefficients.during(0.0, t.max())
    if coefficients.plain:
        rho, theta = coefficients.rho[..., 0], coefficients.theta[..., 0, :]
        kernel = neutral_log_kernel(t / rho, x, y, theta * rho[..., None])
    else:
        from pymc_wf.marginal.transition import log_kernel as selected_log_kernel

        process, rows = coefficients.process(shape), [np.broadcast_to(a, shape).flatten() for a in (t, x, y)]
        kernel = selected_log_kernel(process, *rows).reshape(shape)
        arriving = np.arange(kernel.size), np.searchsorted(process.changes, rows[0])
        rho, theta = process.rho[arriving].reshape(shape), process.theta[arriving].reshape(*shape, 2)
    value = np.broadcast_to(kernel, shape) + _log_base(y, theta * rho[..., None])
    return np.where(unreachable(coefficients, t, x, y), -np.inf, value)
