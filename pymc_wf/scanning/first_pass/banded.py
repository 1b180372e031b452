"""Products and exponentials of matrices that are zero far from the diagonal.

Where drift is slight the grid is fine, and a frequency moves by only a few of its nodes between two dates. A
strip of a matrix's columns then has few rows that are not zero, and a product needs only those.
"""

import math
from collections.abc import Iterator

import numpy as np

from pymc_wf.model.process import Floats
from pymc_wf.scanning.quick_math import NEGLIGIBLE

STRIP = 64  # columns; narrower products are slower for each element
LEAST_STRIPS = 3  # a smaller matrix is multiplied whole
# The series of the exponential is summed to the power 12, where the matrix's norm is at most 2. That leaves
# 1e-6 of its fastest mode, which the grid does not resolve anyway, and nothing of the slow ones.
TAYLOR_NORM = 2.0
TAYLOR_TERMS = (1 / np.cumprod([1.0, *range(1, 13)])).tolist()


class Banded:
    """A square matrix, as the right factor of many products."""

    def __init__(self, matrix: np.ndarray) -> None:
        self.matrix = matrix
        self.strips = list(_strips(matrix))

    @property
    def nbytes(self) -> int:
        return self.matrix.nbytes

    def after(self, left: np.ndarray, out: np.ndarray) -> np.ndarray:
        """left @ matrix."""
        for rows, columns in self.strips:
            np.matmul(left[:, rows], self.matrix[rows, columns], out=out[:, columns])
        return out


def _strips(matrix: np.ndarray) -> Iterator[tuple[slice, slice]]:
    """Each strip's rows that are not zero, and its columns."""
    if len(matrix) < LEAST_STRIPS * STRIP:
        yield slice(None), slice(None)
        return
    for low in range(0, len(matrix), STRIP):
        columns = slice(low, low + STRIP)
        yield _extent(matrix[:, columns]), columns


def _extent(matrix: Floats) -> slice:
    """The rows from the first that is not all 0 to the last."""
    held = np.asarray(matrix.any(axis=1))
    return slice(held.argmax(), len(held) - held[::-1].argmax())


def product(left: Floats, right: Floats) -> Floats:
    """Of two such matrices, without its negligible elements."""
    if len(left) < LEAST_STRIPS * STRIP:
        return flushed(left @ right)
    result = np.zeros_like(left)
    for inner, columns in _strips(right):
        rows = _extent(left[:, inner])
        result[rows, columns] = flushed(left[rows, inner] @ right[inner, columns])
    return result


def exponential(matrix: Floats) -> Floats:
    """By scaling and squaring. SciPy's solves a dense system, and leaves subnormal numbers."""
    squarings = max(math.ceil(math.log2(np.linalg.norm(matrix, 1) / TAYLOR_NORM + 1e-300)), 0)
    once = np.ascontiguousarray(matrix / 2**squarings)
    twice = product(once, once)
    thrice = product(twice, once)
    power = TAYLOR_TERMS[-1] * thrice
    for k in (9, 6, 3, 0):  # Horner's rule in the cube (Paterson and Stockmeyer 1973)
        power += TAYLOR_TERMS[k + 1] * once + TAYLOR_TERMS[k + 2] * twice
        power[np.diag_indices_from(power)] += TAYLOR_TERMS[k]
        if k:
            power = product(power, thrice)
    for _ in range(squarings):
        power = product(power, power)
    return flushed(power)


def flushed(matrix: Floats) -> Floats:
    matrix[np.abs(matrix) < NEGLIGIBLE] = 0.0
    return matrix
