"""Samples that see more than one path's own frequency: a mixture of ancestries, or one moved by covariates.

Each ancestry has a frequency path of its own, and a person's call is a draw from Σₖ qₖ·Xₖ(t), where q are
that person's proportions. Such paths cannot be integrated out one at a time, so BridgeGibbs samples them.
"""

from types import ModuleType

import numpy as np

from pymc_wf.analysis.pointwise import observed_cells
from pymc_wf.model.observation import Observation
from pymc_wf.study.model import Model
from pymc_wf.study.parameters import Array, Values


class Mixing:
    """The way from the paths, at the distinct `dates`, to each observation."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.dates = model.samples.distinct_dates
        self.cells = series, column = observed_cells(model)
        forward = model.study.forward
        date = np.searchsorted(forward * self.dates, forward * model.samples.dates[column])
        self._places = (series, date) if model.series_dims else (date,)

    def frequency(self, paths: Array, values: Values, xp: ModuleType = np) -> Array:
        """That of each observation, from one value of the paths and the parameters."""
        samples = self.model.samples
        if samples.ancestries:
            shares = samples.weights[self.cells].T
            total: Array = sum(paths[..., k, :][self._places] * share for k, share in enumerate(shares))
            seen = total.clip(0, 1)
        else:
            seen = paths[self._places]
        return self.model.calls.shifted(seen, values, self.cells, xp)

    def observation(self, values: Values) -> Observation:
        return self.model.observation(values).map(
            lambda grid: grid[self.cells] if getattr(grid, "ndim", 0) else grid
        )
