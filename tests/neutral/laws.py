"""The law of a forward or bridge point by quadrature of the kernel, and a test of draws against it."""

import math

import numpy as np
from scipy import special, stats

from pymc_wf._numba import jit
from pymc_wf.neutral.draws import bridge_point, fill_bridge, forward_point
from pymc_wf.neutral.kernel import log_kernel

NODES, WEIGHTS = np.polynomial.legendre.leggauss(8)
HALF = math.pi / 2


@jit
def log_kernels(t, u, angles, theta1, theta2):
    values = np.empty(len(angles))
    for i in range(len(angles)):
        values[i] = log_kernel(t, u, angles[i], theta1, theta2)
    return values


@jit
def points(rng, size, before, after, u, v, theta1, theta2):
    """Bridge points, or forward points when `after` is infinite."""
    values = np.empty(size)
    for i in range(size):
        if after == math.inf:
            values[i] = forward_point(rng, before, u, theta1, theta2)
        else:
            values[i] = bridge_point(rng, before, after, u, v, theta1, theta2)
    return values


@jit
def bridges(rng, size, times, u, v, theta1, theta2):
    values = np.empty((size, len(times)))
    for i in range(size):
        values[i, 0], values[i, -1] = u, v
        fill_bridge(rng, times, values[i], np.int64(0), len(times) - 1, theta1, theta2)
    return values


def _half_masses(edges, before, after, u, v, theta1, theta2):
    """The probabilities of [0, edges[0]] and of the cells between `edges`, which end at π/2."""
    middle, radius = (edges[1:] + edges[:-1])[:, None] / 2, np.diff(edges)[:, None] / 2
    angles = np.append(0.0, middle + radius * NODES)
    logs = log_kernels(before, u, angles, theta1, theta2) - special.betaln(theta1, theta2)
    if after < math.inf:
        logs += log_kernels(after, v, angles, theta1, theta2)
        logs -= log_kernel(before + after, u, v, theta1, theta2)
    inner = angles[1:]
    base = (2 * theta1 - 1) * np.log(np.sin(inner / 2)) + (2 * theta2 - 1) * np.log(np.cos(inner / 2))
    cells = (np.exp(logs[1:] + base).reshape(-1, len(NODES)) * radius) @ WEIGHTS
    return np.append(np.exp(logs[0] + 2 * theta1 * np.log(edges[0] / 2)) / theta1, cells)


def cells(guide, before, after, u, v, theta1, theta2):
    """Edges that part [0, π], finest where the angles `guide` lie, and each cell's probability.

    Nothing is normalised here, so a total of 1 checks the kernel's normalisation or, for a bridge,
    the Chapman-Kolmogorov identity.
    """
    scale = math.sqrt(min(before, after, 1 / (1 + theta1 + theta2)))
    inner = np.quantile(guide, np.linspace(0, 1, 25))
    inner = np.append(inner, np.linspace(inner[0] - 7 * scale, inner[-1] + 7 * scale, 40))
    least = 1e-5 * scale
    halves = []
    for angles, *rest in (
        (inner, u, v, theta1, theta2),
        (math.pi - inner, math.pi - u, math.pi - v, theta2, theta1),
    ):
        edges = np.unique(np.append(np.geomspace(least, HALF, 30), angles.clip(least, HALF)))
        halves.append((edges, _half_masses(edges, before, after, *rest)))
    (low, low_masses), (high, high_masses) = halves
    return np.append(low, math.pi - high[-2::-1]), np.append(low_masses, high_masses[::-1])


def chi_square(found, masses, groups=30):
    """The p-value of counts against probabilities, with neighbouring cells merged into groups."""
    size = found.sum()
    levels = np.append(np.linspace(0, 1, groups + 1)[1:-1], [100 / size, 1 - 100 / size])
    cumulative, starts = np.cumsum(masses) / masses.sum(), [0]
    for level in np.sort(levels):
        for i in np.searchsorted(cumulative, level) + np.arange(2):
            if (
                starts[-1] < i < len(masses)
                and min(masses[starts[-1] : i].sum(), masses[i:].sum()) * size > 20
            ):
                starts.append(i)
    observed, expected = np.add.reduceat(found, starts), size * np.add.reduceat(masses, starts) / masses.sum()
    if len(starts) == 1:  # all but certain to fall in one cell
        rare = masses.sum() - masses.max()
        return stats.poisson.sf(size - found[masses.argmax()] - 1, size * rare + 1e-12)
    return stats.chisquare(observed, expected).pvalue


def compare(angles, *law):
    """The p-value of `angles` against the law, and the law's total probability."""
    guide, angles = np.split(angles, [len(angles) // 10])
    edges, masses = cells(guide, *law)
    return chi_square(
        np.bincount(np.searchsorted(edges, angles), minlength=len(masses)), masses
    ), masses.sum()
