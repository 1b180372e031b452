"""A parameter that changes at given times."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pymc_wf.model.process import Floats, Ints


@dataclass(frozen=True, eq=False)
class Piecewise:
    """A ``sigma``, a ``rho`` or one rate of ``theta`` that is constant between changes.

    Parameters
    ----------
    changes : array of shape (E − 1,)
        The times of change, increasing, on the same axis as the sampling times.
    values : array or tensor of shape (..., E)
        The value in each epoch, oldest first. Leading axes are loci or replicates.

    Examples
    --------
    A bottleneck to a tenth of the size between times 0.2 and 0.3:

    >>> rho = Piecewise([0.2, 0.3], [1.0, 0.1, 1.0])
    """

    changes: Any
    values: Any
    in_diffusion_time: bool = field(default=False, repr=False)  # so a distribution in dates leaves it be


def merge_changes(*changes: Floats) -> tuple[Floats, list[Ints]]:
    """All change times in order, and for each list the index of its own epoch in each merged one."""
    merged = np.unique(np.concatenate(changes))
    return merged, [np.searchsorted(own, [*merged, np.inf]) for own in changes]
