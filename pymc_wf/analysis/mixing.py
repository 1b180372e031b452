"""Samples that see more than one path's own frequency: a mixture of ancestries, or one moved by covariates.

Each ancestry has a frequency path of its own, and a person's call is a draw from Σₖ qₖ·Xₖ(t), where q are
that person's proportions. Such paths cannot be integrated out one at a time, so BridgeGibbs samples them.
It serves covariates too, where direct integration does not.
"""

from dataclasses import replace
from types import ModuleType

import numpy as np

from pymc_wf.analysis.pointwise import observed_cells
from pymc_wf.model.observation import Observation
from pymc_wf.model.process import Ints
from pymc_wf.study.model import Model
from pymc_wf.study.parameters import Array, Values


class Mixing:
    """The way from the paths, at the distinct `dates`, to each observation."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.dates = model.samples.distinct_dates
        self.cells = series, column = observed_cells(model)
        forward = model.study.forward
        self.date_of = np.searchsorted(forward * self.dates, forward * model.samples.dates[column])
        self._places = (series, self.date_of) if model.series_dims else (self.date_of,)

    def each_ancestry(self, paths: Array) -> list[Array]:
        count = len(self.model.samples.ancestries)
        return [paths[..., k, :] for k in range(count)] if count else [paths]

    def frequency(self, paths: Array, values: Values, xp: ModuleType = np) -> Array:
        """That of each observation, from one value of the paths and the parameters."""
        return self.mixed([path[self._places] for path in self.each_ancestry(paths)], values, self.cells, xp)

    def mixed(
        self, ancestries: list[Array], values: Values, cells: tuple[Ints, Ints], xp: ModuleType
    ) -> Array:
        """The frequency in the samples of these cells, given that of each ancestry at their dates."""
        shares = np.moveaxis(self.model.samples.weights[cells], -1, 0)
        total = sum(own * share for own, share in zip(ancestries, shares, strict=True))
        return self._rows(values, cells).seen_frequency(xp.clip(total, 0, 1), xp)

    def observation(self, values: Values, cells: tuple[Ints, Ints] | None = None) -> Observation:
        """That of these cells, or of all that are observed, given their mixed and shifted frequency."""
        return replace(self._rows(values, cells or self.cells), shift=None)

    def _rows(self, values: Values, cells: tuple[Ints, Ints]) -> Observation:
        return self.model.observation(values).map(
            lambda grid: grid[cells] if getattr(grid, "ndim", 0) else grid
        )
