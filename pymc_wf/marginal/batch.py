"""Many series, in the arrays that the kernels take."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pymc_wf.marginal.emission.calls import SETTINGS, WITH_LIKELIHOODS
from pymc_wf.marginal.emission.tabulated import ENTRIES
from pymc_wf.marginal.series import START_KINDS, Arrays, Layout, Parameters, Series, make_series
from pymc_wf.model.description import ARRAYS, Checker, Description
from pymc_wf.model.observation import Observation
from pymc_wf.model.process import Floats, Ints


@dataclass(frozen=True)
class Batch:
    """L series of T rows, in the C-contiguous arrays that the kernels take."""

    layout: Layout
    vectors: Floats  # (L, P)
    n: Ints  # (L, T), like the next two
    counts: Ints
    pool_size: Ints  # 0 for no pool

    def __getitem__(self, index: Any) -> "Batch":
        return Batch(
            self.layout, self.vectors[index], self.n[index], self.counts[index], self.pool_size[index]
        )

    def arrays(self, replicates: int = 1) -> Arrays:
        return Arrays(self.layout, self.vectors, self.n, self.counts, self.pool_size, replicates)

    def series(self, i: int) -> Series:
        return make_series(self.vectors[i], self.layout, self.n[i], self.counts[i], self.pool_size[i])

    def parameters(self) -> Parameters:
        """Views of `vectors`, each with a leading axis for the series."""
        epochs, terms, vectors = self.layout.epochs, self.layout.terms, self.vectors
        sizes, first, last = 2 + 2 * epochs, 2 + 3 * epochs, 2 + (3 + terms) * epochs
        theta, selection = (
            vectors[:, 2:sizes].reshape(-1, epochs, 2),
            vectors[:, first:last].reshape(-1, epochs, terms),
        )
        rows, settings = self.n.shape[1], self.layout.settings
        observation = vectors[:, last : last + rows * settings].reshape(-1, rows, settings)
        events = vectors[:, last + rows * settings :]
        return Parameters(vectors[:, :2], theta, vectors[:, sizes:first], selection, observation, events)

    def observation(self) -> Observation:
        """What is needed to draw the calls."""
        if self.layout.settings > WITH_LIKELIHOODS:
            raise NotImplementedError(
                "Data cannot be drawn from an emission, which gives only their probability; draw the "
                "frequencies with wf.sample_frequencies, and your data from those."
            )
        towards, away, overdispersion, shift = np.moveaxis(
            self.parameters().observation[..., :SETTINGS], -1, 0
        )
        return Observation(
            self.n, 0.0, self.pool_size, towards, away, overdispersion, shift=shift if shift.any() else None
        )

    def scaled(self, factor: Any) -> "Batch":
        """The same series with their selection multiplied by a number, or by one for each."""
        scaled = replace(self, vectors=self.vectors.copy())
        scaled.parameters().selection[...] *= np.reshape(factor, (-1, 1, 1))
        return scaled

    def with_times(self, times: Floats) -> "Batch":
        """The same series with an empty sample at each of `times`, before the other rows."""
        events, empty = -self.layout.epochs - self.n.shape[1], np.zeros((len(self.n), len(times)), np.int64)
        settings, old = events - self.n.shape[1] * self.layout.settings, self.vectors
        blank = np.tile(empty, self.layout.settings)
        vectors = np.concatenate(
            [old[:, :settings], blank, old[:, settings:events], empty + times, old[:, events:]], 1
        )
        data = (np.concatenate([empty, array], 1) for array in (self.n, self.counts, self.pool_size))
        return Batch(self.layout, vectors.astype(np.float64, copy=False), *data)

    def describe(self, i: int) -> str:
        """Series i's parameters, for a message."""
        given = self.series(i).parameters
        span = given.events[: self.n.shape[1]].max() - given.events[-1]
        return (
            f"sigma·eta has coefficients up to {abs(given.selection).max():.4g}, theta up to "
            f"{given.theta.max():.4g}, rho is {given.rho.min():.4g} to "
            f"{given.rho.max():.4g}, the series spans {span:.4g} and n reaches {self.n[i].max()}"
        )


def integers(value: Any, shape: tuple[int, ...]) -> Ints:
    array = np.empty(shape, np.int64)
    array[...] = value
    return array


def _settings(seen: Observation, shape: tuple[Any, ...], xp: Any) -> tuple[Any, int]:
    """How each row is observed, as `emission` reads it, and the length of that last axis."""
    scalars = (*seen.errors, seen.overdispersion, 0.0 if seen.shift is None else seen.shift)
    settings = xp.stack([xp.broadcast_to(value, shape) for value in scalars], axis=-1)
    if seen.emission is not None:
        more, width = seen.emission, ENTRIES
    elif seen.likelihoods is not None:
        more, width = xp.where(xp.isnan(seen.likelihoods), 0.0, seen.likelihoods), 3
    else:
        return settings, SETTINGS
    return xp.concatenate([settings, xp.broadcast_to(more, (*shape, width))], axis=-1), SETTINGS + width


def pack(about: Description, checker: Checker = ARRAYS) -> tuple[Layout, Any]:
    """One vector (*batch, P) for each series, as an array or a tensor. A law of x0 must be a BetaStart."""
    xp, batch, rows, (changes, rho, theta, selection) = (
        checker.xp,
        about.batch,
        about.times.shape[0],
        about.process,
    )
    (epochs, terms), start = checker.shape(selection)[-2:], about.start
    values = start.x0 if start.kind == "drawn" else (0.0 if start.x0 is None else start.x0, 0.0)
    settings, width = _settings(about.observation, (*batch, rows), xp)
    parts = [
        xp.stack([xp.broadcast_to(value, batch).astype("float64") for value in values], axis=-1),
        theta.reshape((*batch, epochs * 2)),
        rho,
        selection.reshape((*batch, epochs * terms)),
        settings.reshape((*batch, -1)),
        xp.broadcast_to(about.times, (*batch, rows)),
        xp.broadcast_to(changes, (*batch, epochs - 1)),
        xp.broadcast_to(about.origin(xp), batch)[..., None],
    ]
    return Layout(START_KINDS.index(start.kind), epochs, terms, width), xp.concatenate(parts, axis=-1)


def make_batch(about: Description) -> Batch:
    """Described series of arrays, with their leading axes flattened."""
    (layout, vectors), seen, rows = pack(about), about.observation, len(about.times)
    data = (seen.n, about.counts, 0 if seen.pool_size is None else seen.pool_size)
    return Batch(
        layout,
        np.ascontiguousarray(vectors.reshape(-1, vectors.shape[-1]), np.float64),
        *(integers(value, (*about.batch, rows)).reshape(-1, rows) for value in data),
    )
