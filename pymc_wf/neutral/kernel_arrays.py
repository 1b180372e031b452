"""The neutral kernel between frequencies, on NumPy arrays."""

import numpy as np

from pymc_wf._numba import in_chunks, jit_leaf
from pymc_wf.model.process import Floats, epoch_theta, to_angle
from pymc_wf.neutral.kernel import log_kernel


@jit_leaf
def _log_kernels(t: Floats, x: Floats, y: Floats, theta1: Floats, theta2: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = log_kernel(t[i], to_angle(x[i]), to_angle(y[i]), theta1[i], theta2[i])


def neutral_log_kernel(t: Floats, x: Floats, y: Floats, theta: Floats) -> Floats:
    """log k at ρ = 1 between frequencies, for arrays that broadcast; `theta` is (..., 2) and may be 0."""
    return in_chunks(_log_kernels, t, x, y, *np.moveaxis(epoch_theta(theta), -1, 0))
