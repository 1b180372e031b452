"""The compiled parser of a sync file's cells. It is apart, so that little recompiles it."""

import numpy as np

from pymc_wf._numba import jit_leaf

_SPACE, _COLON, _DOT, _DASH, _ZERO = b" :.-0"


@jit_leaf
def read_cells(text: np.ndarray, bounds: np.ndarray, reads: np.ndarray) -> int:
    """Fill `reads`, of shape (lines, pools, 6), and return the number of lines before the first bad one.

    A cell is six numbers of up to nine digits, six dots, or one dot or dash. A dot counts as a full number.
    """
    for line in range(len(reads)):
        at = bounds[line]
        end = bounds[line + 1]
        pool = 0
        while at < end:
            if pool == reads.shape[1]:
                return line
            start = at
            base = 0
            digits = 0
            dots = 0
            while at < end and text[at] > _SPACE:
                if _ZERO <= text[at] < _ZERO + 10 and digits < 9:
                    reads[line, pool, base] = 10 * reads[line, pool, base] + (text[at] - _ZERO)
                    digits += 1
                elif text[at] == _COLON and digits and base < 5:
                    base = base + 1
                    digits = 0
                elif (text[at] == _DOT or text[at] == _DASH) and not digits:
                    dots = dots + 1
                    digits = 9
                else:
                    return line
                at += 1
            if not ((base == 5 and digits and dots % 6 == 0) or (dots and at == start + 1)):
                return line
            pool += 1
            while at < end and text[at] <= _SPACE:
                at += 1
        if pool < reads.shape[1]:
            return line
    return len(reads)
