"""A user's own log probability of a row's data, held as a table over the log odds of the frequency.

Such logs are smooth in the log odds and nearly straight far out, so a local polynomial reads them. The
table's first and last entries are for frequencies of exactly 0 and 1.
"""

import numpy as np
from scipy import special

from pymc_wf._numba import jit_inner
from pymc_wf.model.process import Floats, Ints

REACH, SPACING = 20.0, 0.1  # further out, 1 − x has too few digits
NODES, WIDTH = 401, 10  # and the points of one polynomial
FREQUENCIES = np.concatenate([[0.0], special.expit(np.linspace(-REACH, REACH, NODES)), [1.0]])
ENTRIES = NODES + 2
_ERROR_PER_DIFFERENCE = 2.4e-4  # of the polynomial, for a unit of the table's WIDTH-th difference


@jit_inner
def read(table: Floats, z: float, weight: float, pull: Floats) -> float:
    """The log probability at the log odds z. `weight` times its gradient in the table is added to `pull`."""
    if abs(z) == np.inf:
        end = ENTRIES - 1 if z > 0.0 else 0
        if weight:
            pull[end] += weight
        return table[end]
    position, value = (z + REACH) / SPACING, 0.0
    if abs(z) < REACH:
        first, width, stride = min(max(int(position) + 1 - WIDTH // 2, 0), NODES - WIDTH), WIDTH, 1
    else:  # a straight line
        first, width, stride = NODES - 11 if z > 0.0 else 0, 2, 10
    position = (position - first) / stride
    for k in range(width):
        above, below = 1.0, 1.0
        for m in range(width):
            if m != k:
                above, below = above * (position - m), below * (k - m)
        value += above / below * table[1 + first + k * stride]
        if weight:
            pull[1 + first + k * stride] += weight * above / below
    return value


def like_counts(tables: Floats) -> tuple[Ints, Ints]:
    """The n and count of a sample whose peak is as narrow, which guide the choice of a grid.

    The count is −1 for a row that has no probability anywhere. A table too rough to read is refused.
    """
    logs = tables[..., 1:-1]
    nowhere = np.asarray(~np.isfinite(logs).any(axis=-1))
    logs = np.where(nowhere[..., None], 0.0, logs)
    with np.errstate(invalid="ignore"):
        depth = (logs.max(axis=-1, keepdims=True) - logs)[..., WIDTH // 2 : -WIDTH // 2]
        rough = ~(_ERROR_PER_DIFFERENCE * abs(np.diff(logs, WIDTH)) <= 1e-6 * (1 + depth))
    if (rough := rough | np.isinf(depth)).any() or (np.isnan(tables).any(axis=-1) & ~nowhere).any():
        where = FREQUENCIES[1 + WIDTH // 2 + np.argwhere(rough)[0, -1]] if rough.any() else 0
        raise ValueError(
            f"emission is not finite and smooth near the frequency {where:.2g}, so the path cannot be "
            "integrated out under it; put that term on a WrightFisherPath instead."
        )
    peak = logs[..., 1:-1].argmax(axis=-1)[..., None]
    x, bend = FREQUENCIES[2 + peak], -np.take_along_axis(np.diff(logs, 2), peak, -1) / SPACING**2
    n = np.clip(bend / np.maximum(x * (1 - x), 1e-3), 3, 1e7)[..., 0].astype(np.int64)
    return n, np.where(nowhere, -1, np.rint(n * x[..., 0])).astype(np.int64)
