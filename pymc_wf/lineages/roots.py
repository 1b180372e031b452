"""Inverse Cholesky factors of many small matrices, one for each lineage."""

import math

import numpy as np

from pymc_wf._numba import jit, jit_inner

# The counts may curve the wrong way for a lineage that drift alone could have lost. Its posterior is then
# taken to be at most twice as wide as its prior.
LEAST_SHARE = 0.25
MAX_TRIES = 12


@jit_inner
def _factor(information: np.ndarray, precision: np.ndarray, damping: float, root: np.ndarray) -> bool:
    """Fill in `root`, with the diagonal raised by `damping` times its size. False if that is too little."""
    for i in range(len(precision)):
        for j in range(i + 1):
            rest = information[i, j]
            for p in range(j):
                rest -= root[i, p] * root[j, p]
            if j < i:
                root[i, j] = rest / root[j, j]
                continue
            rest += precision[i] + damping * (abs(information[i, i]) + precision[i])
            if rest < 0:
                return False
            root[i, i] = math.sqrt(max(rest, LEAST_SHARE * precision[i]))
    return True


@jit
def inverse_roots(information: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Lower triangular R (K, L, L), with RᵀR the inverse of `information` plus the diagonal `precision`.

    Far from a peak that sum need not be positive definite, and is then damped, as in Marquardt's method.
    """
    size = precision.shape[1]
    inverses = np.zeros(information.shape)
    root = np.zeros((size, size))
    for k in range(len(information)):
        damping = 0.0
        for _ in range(MAX_TRIES):
            if _factor(information[k], precision[k], damping, root):
                if damping > 0:  # the least that serves leaves it nearly singular
                    _factor(information[k], precision[k], 2 * damping, root)
                break
            damping = max(4 * damping, 0.01)
        for i in range(size):
            for j in range(i + 1):
                rest = 1.0 if j == i else 0.0
                for p in range(j, i):
                    rest -= root[i, p] * inverses[k, p, j]
                inverses[k, i, j] = rest / root[i, i]
    return inverses
