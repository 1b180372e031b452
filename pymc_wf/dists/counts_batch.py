"""A WrightFisherCounts' arrays, as the likelihood takes them."""

from typing import NamedTuple

import numpy as np

from pymc_wf.marginal.batch import Batch, integers
from pymc_wf.marginal.emission.calls import SETTINGS, WITH_LIKELIHOODS
from pymc_wf.marginal.emission.tabulated import like_counts
from pymc_wf.marginal.series import Layout
from pymc_wf.model.process import Floats, Ints

GRADIENT_PATIENCE = 0.05  # the share of the usual limit on work for a sampler, which tries absurd points


class CountsKind(NamedTuple):
    batch: tuple[int, ...]
    layout: Layout
    born: bool  # whether the start is a t0
    segregating: bool


def to_batch(layout: Layout, vectors: Floats, n: Ints, pool_size: Ints, counts: Ints) -> Batch:
    """Flatten the leading axes. `pm.set_data` may have changed any shape since the model was checked."""
    shape = (*vectors.shape[:-1], layout.rows(vectors.shape[-1]))
    try:
        if counts.shape[-1:] != shape[-1:]:
            raise ValueError
        if counts.shape != shape:
            shape = np.broadcast_shapes(shape, counts.shape)
            vectors = np.broadcast_to(vectors, (*shape[:-1], vectors.shape[-1]))
        data = [integers(value, shape).reshape(-1, shape[-1]) for value in (n, counts, pool_size)]
    except ValueError:
        raise ValueError(
            f"The counts have shape {counts.shape} and n has {n.shape}, but the times and parameters make "
            f"{shape}; change times, n and the counts together, and for other loci build a new model."
        ) from None
    batch = Batch(layout, np.array(vectors, np.float64, order="C").reshape(-1, vectors.shape[-1]), *data)
    if layout.settings > WITH_LIKELIHOODS:
        batch.n[:], batch.counts[:] = like_counts(batch.parameters().observation[..., SETTINGS:])
    return batch
