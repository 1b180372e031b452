"""Inverse Cholesky factors of many small matrices, one for each lineage."""

import math

import numpy as np

from pymc_wf._numba import jit

# The counts may curve the wrong way for a lineage that drift alone could have lost. Its posterior is then
# taken to be at most twice as wide as its prior.
LEAST_SHARE = 0.25


@jit
def inverse_roots(information: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Lower triangular R (K, L, L), with RᵀR the inverse of `information` plus the diagonal `precision`."""
    size = len(precision)
    inverses = np.zeros(information.shape)
    root = np.zeros((size, size))
    for k in range(len(information)):
        for i in range(size):
            for j in range(i + 1):
                rest = information[k, i, j]
                for p in range(j):
                    rest -= root[i, p] * root[j, p]
                if j < i:
                    root[i, j] = rest / root[j, j]
                else:
                    root[i, i] = math.sqrt(max(rest + precision[i], LEAST_SHARE * precision[i]))
            for j in range(i + 1):
                rest = 1.0 if j == i else 0.0
                for p in range(j, i):
                    rest -= root[i, p] * inverses[k, p, j]
                inverses[k, i, j] = rest / root[i, i]
    return inverses
