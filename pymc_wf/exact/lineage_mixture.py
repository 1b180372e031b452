"""Many neutral draws over one span, from a table of the law of the ancestral lineages.

Given m lineages, l ~ Binomial(m, x) of them carry the allele, and the frequency a time t later is
Beta(θ₁ + l, θ₂ + m − l) (Sant 2021, equation 4.1). The table leaves out a share of about 1e-16.
"""

import functools

import numpy as np
from numpy.random import Generator

from pymc_wf._numba import CHUNK, in_chunks, jit_leaf
from pymc_wf.exact.paths import sample_paths
from pymc_wf.model.process import Floats, Ints, Process, epoch_theta
from pymc_wf.neutral.lineages import draw_lineages, log_lineages, rough_moments

SHORTEST = 1e-7  # a table for this span has 50,000 entries
MANY = 2000  # paths; for fewer, a NumPy call for each time step does not pay


@jit_leaf
def _log_lineages(m: Floats, t: Floats, theta: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = log_lineages(m[i], t[i], theta[i])


@jit_leaf
def _draw_lineages(rng: Generator, t: Floats, theta: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = draw_lineages(rng, t[i], theta[i])


def lineages_logpmf(m: Floats, t: Floats, theta: Floats) -> Floats:
    """log qₘ(t) at ρ = 1, for arrays that broadcast; `theta` is the total rate, which may be 0."""
    values = in_chunks(_log_lineages, m, t, epoch_theta(theta))
    return np.where((m == 0) & (theta == 0), -np.inf, values)


def _extent(t: float, theta: float) -> tuple[int, int]:
    mean, deviation = rough_moments(t, theta)
    return max(int(mean - 9 * deviation) - 3, 0), int(mean + 9 * deviation) + 20


@functools.lru_cache(maxsize=16)
def _table(t: float, theta: float) -> tuple[int, Floats, Ints]:
    """The least count, the distribution function from there, and its inverse on an even grid."""
    counts = np.arange(*_extent(t, theta))
    cumulative = np.cumsum(np.exp(in_chunks(_log_lineages, counts, t, theta)))
    cumulative /= cumulative[-1]
    cells = 16 * len(counts)
    return counts[0], cumulative, np.searchsorted(cumulative, (np.arange(cells) - 1e-6) / cells, side="right")


def _table_pays(t: float, theta: float, size: int, draws_an_entry: float) -> bool:
    return t >= SHORTEST and size >= draws_an_entry * len(range(*_extent(t, theta)))


def _from_table(rng: Generator, t: float, theta: float, size: int) -> Ints:
    least, cumulative, guide = _table(t, theta)
    uniform = rng.random(size)
    index = guide[(uniform * len(guide)).astype(np.int64)]
    short = np.flatnonzero(cumulative[index] <= uniform)
    index[short] = np.searchsorted(cumulative, uniform[short], side="right")
    return least + index


def _step(rng: Generator, t: float, theta1: float, theta2: float, x: Floats) -> Floats:
    """The frequencies a time t later, in pieces that fit the processor's cache."""
    later = np.empty(len(x))
    for start in range(0, len(x), 4 * CHUNK):
        part = slice(start, start + 4 * CHUNK)
        lineages = _from_table(rng, t, theta1 + theta2, len(x[part]))
        carriers = rng.binomial(lineages, x[part])
        later[part] = rng.beta(theta1 + carriers, theta2 + (lineages - carriers))
    return later


def sample_lineages(rng: Generator, t: Floats, theta: Floats, shape: tuple[int, ...]) -> Ints:
    """Numbers of lineages at ρ = 1, for spans and total rates that broadcast to `shape`."""
    theta, size = epoch_theta(theta), int(np.prod(shape))
    if t.size == theta.size == 1 and _table_pays(t.item(), theta.item(), size, 1.0):
        return _from_table(rng, t.item(), theta.item(), size).reshape(shape)
    return in_chunks(functools.partial(_draw_lineages, rng), np.broadcast_to(t, shape), theta).astype(
        np.int64
    )


def sample_alike(rng: Generator, process: Process, t0: float, x0: Floats, times: Floats) -> Floats:
    """As `paths.sample_paths`, for MANY rows of `process` that are all one constant neutral diffusion."""
    rho = process.rho[0, 0]
    theta1, theta2 = epoch_theta(process.theta[0, 0], rho)
    paths, now, x = np.zeros((len(times), len(x0))), t0, x0
    for column in np.argsort(times):
        if times[column] > now:
            # Evenly spaced times differ in their last bits, and should share a table.
            span = float(f"{(times[column] - now) / rho:.13g}")
            if _table_pays(span, theta1 + theta2, len(x), 40.0):
                x = _step(rng, span, theta1, theta2, x)
            else:
                x = sample_paths(rng, process, np.full(len(x), now), x, times[column : column + 1])[:, 0]
            now = times[column]
        if times[column] >= t0:
            paths[column] = x
    return paths.T
