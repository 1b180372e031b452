"""The log-likelihood of many series, from NumPy arrays."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pymc_wf.marginal.backward import backward, row_emission
from pymc_wf.marginal.grid import node_count
from pymc_wf.marginal.refine import affordable, is_possible, is_valid, log_likelihoods, refine
from pymc_wf.marginal.series import START_KINDS, Layout, Parameters, Series, make_series
from pymc_wf.model.description import ARRAYS, Checker, Description
from pymc_wf.model.process import THETA_FLOOR, Floats, Ints


class ResolutionError(ArithmeticError):
    """A probability could not be computed to 1e-6 within the limit on work."""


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
        parts = np.split(
            self.vectors, np.cumsum([2, 2 * epochs, epochs, epochs * terms, self.n.shape[1]]), axis=1
        )
        return Parameters(*parts)._replace(
            theta=parts[1].reshape(-1, epochs, 2), selection=parts[3].reshape(-1, epochs, terms)
        )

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
            f"sigma·eta has coefficients up to {abs(given.selection).max():.4g}, theta up to "
            f"{given.theta.max():.4g}, rho is {given.rho.min():.4g} to "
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


def evaluate(
    batch: Batch,
    *,
    segregating: bool = False,
    tolerance: float = 1e-6,
    gradient: bool = False,
    effort: float = 10.0,
    give_up: bool = False,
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
        values[part] = log_likelihoods(*data, batch.layout, segregating, budget, tolerance, gradients[part])
        if give_up and np.isnan(values[part]).any():
            break
        low, size = low + size, min(2 * size, 32) if time.perf_counter() - began < 0.05 else 1
    return values, gradients


def log_likelihood(about: Description, *, segregating: bool = False, tolerance: float = 1e-6) -> Floats:
    """The log probability (L,) of each series' counts, binomial coefficients included, within `tolerance`.

    `segregating` conditions on 0 < Σcounts < Σn. Impossible counts give −inf, and an accuracy that is out
    of reach raises ResolutionError.
    """
    check_span(about.times)
    batch = make_batch(about)
    theta = batch.parameters().theta
    theta[theta <= THETA_FLOOR] = 0.0
    values, _ = evaluate(batch, segregating=bool(segregating), tolerance=tolerance, give_up=True)
    if np.isnan(values).any():
        raise ResolutionError(unresolved(batch, int(np.argmax(np.isnan(values)))))
    return values


def unresolved(batch: Batch, i: int) -> str:
    which = f" of series {i}" if len(batch.vectors) > 1 else ""
    return f"The log-likelihood{which} cannot be computed to 1e-6 where {batch.describe(i)}. {REMEDY}"


def evaluate_replicates(batch: Batch, replicates: int, *, tolerance: float = 1e-6) -> Floats:
    """The log-likelihood of each run of `replicates` series that share one draw of their starting frequency.

    The series of a run have the same law and time of the start. NaN stands for unresolved.
    """
    values = np.full(len(batch.n) // replicates, np.nan)
    for run in range(len(values)):
        members = [
            (batch.series(i), batch.counts[i]) for i in range(run * replicates, (run + 1) * replicates)
        ]
        if not all(is_valid(series) and is_possible(series, counts, False) for series, counts in members):
            values[run] = -np.inf
            continue
        level, previous = max(series.level for series, _ in members), np.nan
        while all(affordable(series, level, batch.budget(10.0)) for series, _ in members):
            sweeps = [backward(series, counts, False, level) for series, counts in members]
            mass = sweeps[0].start.mass
            total = mass @ np.prod([sweep.saved[-1, : len(mass)] for sweep in sweeps], axis=0)
            value = np.log(total) + sum(sweep.scales[-1] for sweep in sweeps) if total > 0 else np.nan
            if abs(value - previous) < 0.3 * tolerance:
                values[run] = value
                break
            level, previous = level + 1, value
    return values


def backward_logs(batch: Batch, i: int, times: Floats) -> tuple[Floats, Floats]:
    """Increasing angles (len(times), G), and at each the log probability of series i's counts from then on.

    A time's logs share an unknown constant, and are accurate where the path's posterior has mass.
    """
    series, counts, budget = batch.series(i), batch.counts[i], batch.budget(10.0)
    if not (is_valid(series) and is_possible(series, counts, False)):
        raise ValueError(f"The counts have probability 0 where {batch.describe(i)}; give posterior draws.")
    value, sweep, _ = refine(series, counts, counts, False, series.level, budget, 1e-3)
    if np.isnan(value):
        raise ResolutionError(unresolved(batch, i))
    level, wide = max(sweep.level + 1, 6), batch[i : i + 1].with_times(times)
    sweep, rows = backward(wide.series(0), wide.counts[0], False, level), len(counts)
    h = sweep.saved[np.argsort(wide.series(0).order)[rows : rows + len(times)], : node_count(level)]
    early = times <= series.parameters.events[-1]
    h[early] = sweep.saved[np.argmax(wide.series(0).order), : node_count(level)]
    with np.errstate(divide="ignore"):
        logs, emitted = np.log(np.maximum(h, 0.0)), np.empty((3, h.shape[1]))
    for k, row in np.argwhere(times[:, None] == series.parameters.events[:rows]):
        row_emission(series, counts, row, sweep.nodes, emitted)
        logs[k] += emitted[0]
    return np.tile(np.linspace(0.0, np.pi, h.shape[1]), (len(times), 1)), logs
