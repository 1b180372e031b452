"""Many series, in the arrays that the kernels take."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pymc_wf.marginal.series import START_KINDS, Arrays, Layout, Parameters, Series, make_series
from pymc_wf.model.description import ARRAYS, Checker, Description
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
        error_rate, events = vectors[:, last : last + self.n.shape[1]], vectors[:, last + self.n.shape[1] :]
        return Parameters(vectors[:, :2], theta, vectors[:, sizes:first], selection, error_rate, events)

    def scaled(self, factor: Any) -> "Batch":
        """The same series with their selection multiplied by a number, or by one for each."""
        scaled = replace(self, vectors=self.vectors.copy())
        scaled.parameters().selection[...] *= np.reshape(factor, (-1, 1, 1))
        return scaled

    def with_times(self, times: Floats) -> "Batch":
        """The same series with an empty sample at each of `times`, before the other rows."""
        events, empty = -self.layout.epochs - self.n.shape[1], np.zeros((len(self.n), len(times)), np.int64)
        errors, old = events - self.n.shape[1], self.vectors
        vectors = np.concatenate(
            [old[:, :errors], empty, old[:, errors:events], empty + times, old[:, events:]], 1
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
    parts = [
        xp.stack([xp.broadcast_to(value, batch).astype("float64") for value in values], axis=-1),
        theta.reshape((*batch, epochs * 2)),
        rho,
        selection.reshape((*batch, epochs * terms)),
        xp.broadcast_to(about.observation.error_rate, (*batch, rows)),
        xp.broadcast_to(about.times, (*batch, rows)),
        xp.broadcast_to(changes, (*batch, epochs - 1)),
        xp.broadcast_to(about.origin(xp), batch)[..., None],
    ]
    return Layout(START_KINDS.index(start.kind), epochs, terms), xp.concatenate(parts, axis=-1)


def make_batch(about: Description) -> Batch:
    """Described series of arrays, with their leading axes flattened."""
    (layout, vectors), seen, rows = pack(about), about.observation, len(about.times)
    data = (seen.n, about.counts, 0 if seen.pool_size is None else seen.pool_size)
    return Batch(
        layout,
        np.ascontiguousarray(vectors.reshape(-1, vectors.shape[-1]), np.float64),
        *(integers(value, (*about.batch, rows)).reshape(-1, rows) for value in data),
    )
