"""What a user's own PyMC model says of its samples and its selection, which its result does not hold."""

from functools import cached_property

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.tensor import TensorVariable

from pymc_wf.dists.arguments import current, is_random
from pymc_wf.dists.counts_batch import to_batch
from pymc_wf.dists.counts_op import CountsInputs, is_counts
from pymc_wf.dists.frequencies import sample_frequencies
from pymc_wf.dists.path_op import PathInputs, is_path
from pymc_wf.dists.posterior import at_draws, labelled, posterior_of
from pymc_wf.model.dates import direction
from pymc_wf.model.process import Floats, Ints
from pymc_wf.reporting.results import Result, date_text
from pymc_wf.study.terms.term import AXES

_DRAWS = 400  # that a picture is made from; a 95% band's edge then has ten beyond it
_PATHS, _FEWEST_DRAWS = 4000, 40  # of all the series together, where each path takes milliseconds to draw
_GRID = 60  # dates at which such paths are drawn


def variables_of(model: pm.Model) -> list[TensorVariable]:
    return [*filter(is_path, model.free_RVs), *filter(is_counts, model.observed_RVs)]


class FittedVariable:
    """One WrightFisherPath or WrightFisherCounts, with the posterior of its model."""

    def __init__(self, idata: Result, model: pm.Model, var_name: str | None) -> None:
        found = {rv.name: rv for rv in variables_of(model)}
        if var_name is None and len(found) != 1:
            raise ValueError(f"This model has the paths {list(found)}; name one with `var_name`.")
        if var_name is not None and var_name not in found:
            raise ValueError(f"`var_name` is {var_name!r}; this result has the paths {list(found)}.")
        self.name = var_name or next(iter(found))
        self._variable = found[self.name]
        self._model = model
        self._posterior = posterior_of(idata)
        self._inputs = (PathInputs if is_path(self._variable) else CountsInputs)(*self._variable.owner.inputs)
        self._axis = self._variable.owner.op.dates
        self._batch = self._variable.owner.op.kind.batch
        self.forward = direction(self._axis.time_unit) if self._axis else 1
        self.time_label = AXES[self._axis.time_unit] if self._axis else "time"
        self.selection_label = "s" if self._axis else "σ"

    def _thinned(self, draws: int) -> xr.Dataset:
        stride = max(self._posterior.sizes["chain"] * self._posterior.sizes["draw"] // draws, 1)
        return self._posterior.isel(draw=slice(None, None, stride))

    @cached_property
    def _drawn_dates(self) -> Floats:
        """(draws, T), with one row unless they are inferred."""
        dates = self._axis.sampled if self._axis else self._inputs.times
        if not is_random(dates):
            return np.atleast_2d(current(dates))
        return np.array([found for [found] in at_draws(self._model, self._posterior, [dates])])

    @property
    def dates(self) -> Floats:
        """Of the rows, in their own order and units; the medians, if they are inferred."""
        return np.median(self._drawn_dates, axis=0)

    def evenly_spaced(self, points: int) -> Floats:
        """Dates, oldest first, that lie within the series at every draw."""
        ordered = self.forward * self._drawn_dates
        return self.forward * np.linspace(ordered.min(axis=1).max(), ordered.max(), points)

    @cached_property
    def samples(self) -> tuple[Ints, Ints] | None:
        """n and the counts (series, T), if the variable has them."""
        counts = self._variable
        if is_path(counts):
            name = counts.owner.op.kind.counts_name
            counts = next((rv for rv in self._model.observed_RVs if rv.name == name), None)
            if counts is None:
                return None
        given = self._inputs
        size = given.n if isinstance(given, CountsInputs) else counts.owner.op.dist_params(counts.owner)[0]
        shape = (*self._batch, len(self.dates))
        n, count = (
            np.broadcast_to(current(value), shape).reshape(-1, shape[-1])
            for value in (size, self._model.rvs_to_values[counts])
        )
        return (n, count) if n.any() else None

    def frequencies(self) -> tuple[Floats, xr.DataArray]:
        """Dates, and the draws (chain, draw, ..., date) of the frequency at them."""
        if is_counts(self._variable):
            dates = self.evenly_spaced(_GRID)
            thinned = self._thinned(np.clip(_PATHS // int(np.prod(self._batch)), _FEWEST_DRAWS, _DRAWS))
            return dates, sample_frequencies(thinned, self._variable, dates, model=self._model, random_seed=0)
        if self.name not in self._posterior:
            raise ValueError(f"idata has no draws of {self.name!r}; give the posterior of this model.")
        recorded = self._posterior.get(f"{self.name}_trajectory")
        if recorded is None:
            return self.dates, self._posterior[self.name]
        return recorded[recorded.dims[-1]].values, recorded

    def selection(self, dates: Floats) -> xr.DataArray:
        """The draws (chain, draw, ..., date) of the difference in log fitness between the homozygotes."""
        thinned = self._thinned(_DRAWS)
        wanted = self._axis.to_time("dates", dates) if self._axis else dates
        given = self._inputs
        parts = [given.changes, given.selection] if isinstance(given, PathInputs) else [given.vectors]
        values = []
        for times, *drawn in at_draws(self._model, thinned, [pt.as_tensor_variable(wanted), *parts]):
            changes, coefficients = drawn if isinstance(given, PathInputs) else self._unpacked(*drawn)
            sigma = coefficients @ (1 / np.arange(1, coefficients.shape[-1] + 1))  # ∫σ·η from 0 to 1
            values.append(sigma[..., np.searchsorted(changes, times)])
        found = self._axis.population.to_s(np.array(values)) if self._axis else np.array(values)
        return labelled(self._model, thinned, self._variable, found, "time")

    def _unpacked(self, vectors: Floats) -> tuple[Floats, Floats]:
        empty = np.zeros(len(self.dates), np.int64)
        given = to_batch(self._variable.owner.op.kind.layout, vectors, empty, empty, empty).parameters()
        return given.events[0, len(empty) : -1], given.selection

    def describe(self) -> str:
        ends = self.dates[np.argsort(self.forward * self.dates)[[0, -1]]]
        first, last = (
            date_text(date, {"time_unit": self._axis.time_unit}) if self._axis else f"time {date:.4g}"
            for date in ends
        )
        counted = ""
        if self.samples:
            counted = f"{self.samples[1].sum():,} copies among {self.samples[0].sum():,} chromosomes, "
        series = f"{np.prod(self._batch):,} series, " if self._batch else ""
        dates = len(set(self.dates))
        return f"{self.name}: {counted}{series}at {dates} dates from {first} (oldest) to {last}."
