"""The log-likelihood of many series, from NumPy arrays."""

import time
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pymc_wf.marginal.refine import log_likelihoods
from pymc_wf.marginal.series import BETA, POINT, STATIONARY, Layout, Parameters, Series, make_series, pack
from pymc_wf.model.process import THETA_FLOOR, Floats, Ints, Process


class ResolutionError(ArithmeticError):
    """A probability could not be computed to 1e-6 within the limit on work."""


class BetaStart(NamedTuple):
    """A starting frequency drawn from Beta(a, b); each shape is a number or one for each locus."""

    a: Any
    b: Any


MAX_SPAN = 200.0

REMEDY = (
    "Selection may be too strong for so long a span, the counts may contradict the parameters by hundreds of "
    "log units, or a sample may exceed a few million. Check that times are in units of 2·Ne generations and "
    "that sigma is 2·Ne·s."
)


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

    def series(self, i: int) -> Series:
        return make_series(self.vectors[i], self.layout, self.n[i], self.pool_size[i])

    def parameters(self) -> Parameters:
        """Views of `vectors`, each with a leading axis for the series."""
        epochs, terms = self.layout.epochs, self.layout.terms
        parts = np.split(self.vectors, np.cumsum([2, 2, epochs, epochs * terms, self.n.shape[1]]), axis=1)
        return Parameters(*parts)._replace(selection=parts[3].reshape(-1, epochs, terms))

    def scaled(self, factor: Any) -> "Batch":
        """The same series with their selection multiplied by a number, or by one for each."""
        scaled = replace(self, vectors=self.vectors.copy())
        scaled.parameters().selection[...] *= np.reshape(factor, (-1, 1, 1))
        return scaled

    def with_times(self, times: Floats) -> "Batch":
        """The same series with an empty sample at each of `times`, after the other rows."""
        rows, shape = self.n.shape[1], (len(self.n), len(times))
        head, dates, tail = np.split(self.vectors, [-self.layout.epochs - rows, -self.layout.epochs], axis=1)
        vectors = np.hstack([head, np.zeros(shape), dates, np.broadcast_to(times, shape), tail])
        data = (
            np.hstack([array, np.zeros(shape, np.int64)]) for array in (self.n, self.counts, self.pool_size)
        )
        return Batch(self.layout, vectors, *data)

    def budget(self, effort: float) -> float:
        """The most work, in stencils, for one sweep of one series. It grows with the data."""
        return min(effort * (1e8 + self.n.shape[1] * (1e5 + 1e3 * self.n.max(initial=0))), 4e9)

    def describe(self, i: int) -> str:
        """Series i's parameters, for a message."""
        given = self.series(i).parameters
        span = given.events[: self.n.shape[1]].max() - given.events[-1]
        return (
            f"sigma·eta has coefficients up to {abs(given.selection).max():.4g}, theta is "
            f"({given.theta[0]:.4g}, {given.theta[1]:.4g}), rho is {given.rho.min():.4g} to "
            f"{given.rho.max():.4g}, the series spans {span:.4g} and n reaches {self.n[i].max()}"
        )


def check_span(times: Floats) -> None:
    """Refuse a series that would forget its past many times over between samples: it is a slip of units."""
    if (span := np.ptp(times)) > MAX_SPAN:
        raise ValueError(
            f"times spans {span:.6g} units of 2·Ne generations, and the limit is {MAX_SPAN:g}; are they "
            "years or generations, or is Ne too small? wf.Population converts them."
        )


def integers(value: Any, shape: tuple[int, ...]) -> Ints:
    array = np.empty(shape, np.int64)
    array[...] = value
    return array


def make_batch(
    process: Process,
    times: Floats,
    n: Any,
    counts: Any,
    *,
    t0: Any = None,
    x0: Any = None,
    error_rate: Any = 0.0,
    pool_size: Any = None,
) -> Batch:
    """Lay out the arguments of :func:`log_likelihood`."""
    loci, epochs, terms = process.selection.shape
    shape = (loci, len(times))
    origin = times.min() if t0 is None else t0
    if isinstance(x0, str):
        kind, start, origin = STATIONARY, (0.0, 0.0), process.changes.min(initial=origin)
    elif isinstance(x0, BetaStart):
        kind, start = BETA, x0
    else:
        kind, start = POINT, (0.0 if x0 is None else x0, 0.0)
    vectors = pack(
        np.concatenate,
        start=np.stack([np.broadcast_to(value, loci) for value in start], axis=1),
        theta=np.where(process.theta > THETA_FLOOR, process.theta, 0.0),
        rho=process.rho,
        selection=process.selection.reshape(loci, epochs * terms),
        error_rate=np.broadcast_to(error_rate, shape),
        times=np.broadcast_to(times, shape),
        changes=np.broadcast_to(process.changes, (loci, epochs - 1)),
        origin=np.broadcast_to(origin, loci)[:, None],
    )
    data = (integers(value, shape) for value in (n, counts, 0 if pool_size is None else pool_size))
    return Batch(Layout(kind, epochs, terms), np.ascontiguousarray(vectors, np.float64), *data)


def evaluate(
    batch: Batch, *, segregating: bool, effort: float, gradient: bool = False, give_up: bool = False
) -> tuple[Floats, Floats]:
    """The log-likelihoods, NaN where unresolved, and their gradients in `batch.vectors` if wanted.

    With `give_up`, those that follow an unresolved one may be NaN too. The kernel is given about a
    tenth of a second's series at a time, so that other threads get their turn.
    """
    loci, budget = len(batch.vectors), batch.budget(effort)
    values, gradients = np.full(loci, np.nan), np.zeros(batch.vectors.shape if gradient else (loci, 0))
    low, size = 0, 1
    while low < loci:
        part, began = slice(low, low + size), time.perf_counter()
        data = batch.vectors[part], batch.n[part], batch.counts[part], batch.pool_size[part]
        values[part] = log_likelihoods(*data, batch.layout, segregating, budget, gradients[part])
        if give_up and np.isnan(values[part]).any():
            break
        low, size = low + size, min(2 * size, 32) if time.perf_counter() - began < 0.05 else 1
    return values, gradients


def log_likelihood(
    process: Process, times: Floats, n: Any, counts: Any, *, segregating: bool = False, **options: Any
) -> Floats:
    """The log probability of each locus's counts, binomial coefficients included, to within 1e-6.

    Parameters
    ----------
    process
        L diffusions. Like the rest, it is already checked.
    times, n, counts
        The T sampling times in any order, and arrays that broadcast to (L, T).
    segregating
        Condition on 0 < Σcounts < Σn.
    **options
        `t0`, a birth time for each locus; `x0`, a frequency for each locus, a :class:`BetaStart` or
        "stationary"; `error_rate` and `pool_size`, which broadcast to (L, T).

    Raises
    ------
    ResolutionError
        If that accuracy is out of reach. Impossible counts give −inf.
    """
    check_span(times)
    batch = make_batch(process, times, n, counts, **options)
    values, _ = evaluate(batch, segregating=bool(segregating), effort=10.0, give_up=True)
    if np.isnan(values).any():
        raise ResolutionError(unresolved(batch, int(np.argmax(np.isnan(values)))))
    return values


def unresolved(batch: Batch, i: int) -> str:
    which = f" of series {i}" if len(batch.vectors) > 1 else ""
    return f"The log-likelihood{which} cannot be computed to 1e-6 where {batch.describe(i)}. {REMEDY}"
