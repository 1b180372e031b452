"""The kernel that adds up samples' calls into the cells of a panel."""

import numpy as np

from pymc_wf._numba import jit
from pymc_wf.model.process import Ints


@jit
def add_up(n: np.ndarray, found: np.ndarray, cells: Ints, total_n: Ints, total_found: Ints) -> None:
    """A locus with a count that is not a whole number from 0 to `n` gets n = −1 throughout."""
    for i in range(len(n)):
        for j, cell in enumerate(cells):
            size = n[i, j]
            count = found[i, j]
            if cell < 0:
                continue
            if not (0 <= count <= size <= 2**53 and size == int(size) and count == int(count)):
                total_n[i] = -1
                total_found[i] = 0
                break
            total_n[i, cell] += int(size)
            total_found[i, cell] += int(count)
