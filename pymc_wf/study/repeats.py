"""A base sample that is listed again under each replicate, as tables and sync files often have it.

Counted once for each replicate, its sampling error would look like a change that they all share. Rows of the
first date are taken for one sample if they agree exactly, and chance could hardly have made them.
"""

import numpy as np
import pandas as pd
from scipy import special

from pymc_wf.model.process import Floats, Ints

# Of the expected number of such coincidences. Taking two samples for one only widens an interval, so this
# need not be very small.
COINCIDENCE = 0.01


def originals(series: Ints, time: Floats, n: np.ndarray, count: np.ndarray) -> Ints:
    """For each row, the row that it repeats, or else itself.

    `n` and `count` have the shape (loci, rows), and `time` runs forward.
    """
    found = np.arange(len(time))
    first = np.flatnonzero(time == np.nanmin(time))
    first = first[np.argsort(series[first], kind="stable")]
    if len(np.unique(series[first])) < 2:
        return found
    contents = pd.Series([n[:, row].tobytes() + count[:, row].tobytes() for row in first])
    for alike in contents.groupby(contents).indices.values():
        rows = first[alike]
        copies = len(rows) - 1
        if not copies or len(np.unique(series[rows])) < len(rows):
            continue
        log_sets = _log_choose(len(first), len(rows))
        if log_sets + copies * _log_chance_again(n[:, rows[0]], count[:, rows[0]]) < np.log(COINCIDENCE):
            found[rows] = rows[0]
    return found


def _log_choose(n: Floats | int, k: Floats | int) -> Floats:
    return -np.log1p(n) - special.betaln(k + 1, n - k + 1)


def _log_chance_again(n: np.ndarray, count: np.ndarray) -> float:
    """That a second sample of these sizes gives the same counts, under Jeffreys' prior on each frequency."""
    valid = (count >= 0) & (count <= n)
    found = count[valid].astype(float)
    others = n[valid] - found
    again = special.betaln(2 * found + 0.5, 2 * others + 0.5) - special.betaln(found + 0.5, others + 0.5)
    return float((_log_choose(found + others, found) + again).sum())
