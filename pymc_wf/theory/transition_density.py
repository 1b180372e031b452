"""Transition densities on arrays: a kernel times the Beta law that it is relative to."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from pymc_wf.model.coefficients import Coefficients
from pymc_wf.model.process import Floats, epoch_theta
from pymc_wf.neutral.kernel_arrays import neutral_log_kernel


def unreachable(x: Floats, y: Floats, theta: Floats) -> NDArray[np.bool_]:
    """Where x is an absorbing boundary and y is anything else."""
    return (y != x) & (((x == 0) & (theta[..., 0] == 0)) | ((x == 1) & (theta[..., 1] == 0)))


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
        rho = coefficients.rho[..., 0]
        kernel = neutral_log_kernel(t / rho, x, y, coefficients.theta * rho[..., None])
    else:
        from pymc_wf.marginal.transition import log_kernel as selected_log_kernel

        process, rows = coefficients.process(shape), [np.broadcast_to(a, shape).flatten() for a in (t, x, y)]
        kernel = selected_log_kernel(process, *rows).reshape(shape)
        rho = process.rho[np.arange(kernel.size), np.searchsorted(process.changes, rows[0])].reshape(shape)
    value = np.broadcast_to(kernel, shape) + _log_base(y, coefficients.theta * rho[..., None])
    return np.where(unreachable(x, y, coefficients.theta), -np.inf, value)
