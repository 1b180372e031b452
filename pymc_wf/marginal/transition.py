"""The transition density under selection, from the masses that a point start spreads over the nodes.

Away from the ends a node's mass is the density in the angle times the spacing. Near an end the density is
y^(θ₁−1) times a smooth function, and the masses only integrate correctly; there that function is built
from its Laguerre coefficients. A span too short for any grid needs none: the path is all but straight.
"""

import math

import numpy as np
from numpy.polynomial import legendre, polynomial
from scipy import special

from pymc_wf._numba import jit
from pymc_wf.marginal.backward import backward
from pymc_wf.marginal.batch import Batch, make_batch
from pymc_wf.marginal.emission.pool import make_memo
from pymc_wf.marginal.forward import forward
from pymc_wf.marginal.grid import WIDTH, Grid, Points, interpolate, interpolation, make_nodes
from pymc_wf.marginal.likelihood import ResolutionError
from pymc_wf.marginal.refine import MAX_NODES, agree
from pymc_wf.marginal.resolution import Resolution
from pymc_wf.marginal.series import Arrays, member, unpack
from pymc_wf.marginal.start import make_start
from pymc_wf.model.description import Description
from pymc_wf.model.observation import Observation
from pymc_wf.model.process import Floats, Process, epoch_theta, to_angle, to_angles
from pymc_wf.model.selection import bounds, potential, tilt
from pymc_wf.model.start import Start
from pymc_wf.neutral import kernel as neutral

TOLERANCE = 1e-6
MAX_WORK = 1e9  # stencils in one sweep
TERMS = 14  # of the Laguerre series
SMALLEST = 1e-290  # a smaller mass may have lost digits to underflow


def _laguerre(shape: float, z: Floats) -> Floats:
    """The polynomials (TERMS, len(z)) that are orthonormal under Gamma(shape)."""
    values, weights = np.ones((TERMS, len(z))), np.ones(TERMS)
    for k in range(TERMS - 1):
        values[k + 1] = values[k] + (k * (values[k] - values[k - 1]) - z * values[k]) / (k + shape)
        weights[k + 1] = weights[k] * (k + shape) / (k + 1)
    return values * np.sqrt(weights)[:, None]


def _read(masses: Floats, shapes: Floats, y: Floats, level: int) -> Floats:
    """The log of the density at y ≤ ½ over Beta(shapes). The widths vary with the level, to check them."""
    nodes, spacing = make_nodes(Grid(len(masses), 1.0, 1.0)), math.pi / (len(masses) - 1)
    masses = np.where(np.abs(masses) > SMALLEST, masses, 0.0)
    position = to_angles(y) / spacing
    near, values = position < WIDTH + level / 2 + 3 * shapes[0], np.empty(len(y))
    scale = (spacing * (6 + level / 8)) ** 2
    z = nodes.x[nodes.x < 300 * scale] / scale
    series = _laguerre(shapes[0], z) @ (masses[: len(z)] * np.exp(-z)) @ _laguerre(shapes[0], y[near] / scale)
    values[near] = np.log(series) - shapes[0] * math.log(scale) - special.gammaln(shapes[0])
    inner, node = y[~near], np.round(position[~near]).astype(np.int64)
    points = Points(
        inner,
        1 - inner,
        np.log(inner),
        np.log1p(-inner),
        inner * 0 + 1 / spacing,
        node,
        position[~near] - node,
    )
    density = interpolate(points, interpolation(points, len(masses), False), np.log(masses))
    values[~near] = density - math.log(spacing) - (shapes[0] - 0.5) * points.log_x - 0.5 * points.log_y
    return values - (shapes[1] - 1) * np.log1p(-y) + special.betaln(*shapes)


@jit
def _masses(arrays: Arrays, resolution: Resolution) -> Floats:
    """Those at the nodes at the series' one sampling time, or none if that is too much work."""
    series, nodes, memo = member(arrays, 0), make_nodes(resolution.grid), make_memo(arrays.pool_size)
    start, scratch = (
        make_start(series, resolution.grid, 1),
        unpack(np.zeros(arrays.vectors.shape[1]), arrays.layout, 1),
    )
    sweep = backward(series, resolution, nodes, start, False, -math.inf, MAX_WORK, memo)
    if sweep.work > MAX_WORK:
        return np.zeros(0)
    forward(series, resolution, nodes, start, sweep, False, memo, scratch, False)
    return sweep.saved[len(series.order) - 1]


def _on_grids(batch: Batch, shapes: Floats, y: Floats) -> Floats:
    """The grids are even in the angle, as reading them near an end requires."""
    given, values = batch.series(0).parameters, np.full(len(y), np.nan)
    pending, previous, earlier_gap = np.arange(len(y)), np.full(len(y), np.nan), np.zeros(len(y))
    strongest = np.max(given.rho * (np.abs(given.selection).sum(axis=1) + given.theta.sum(axis=1)))
    level = 4 + int(3 * math.log2(max((8 + math.sqrt(10 * strongest)) / 24, 1.0)))
    while len(pending) and (size := 8 * round(3 * 2 ** (level / 3))) <= MAX_NODES:
        masses = _masses(
            batch.arrays(), Resolution(Grid(size, 1.0, 1.0), 19.0 + 2 * (level % 2), 0.0, math.inf)
        )
        if not len(masses):
            break
        found, low = np.empty(len(pending)), y[pending] <= 0.5
        with np.errstate(all="ignore"):  # a coarse grid's tails may be negative
            found[low] = _read(masses / masses.sum(), shapes, y[pending[low]], level)
            found[~low] = _read(masses[::-1] / masses.sum(), shapes[::-1], 1 - y[pending[~low]], level)
            gap = found - previous
        settled = agree(
            4 * gap, earlier_gap, TOLERANCE
        )  # the series near an end converges more slowly than a grid
        values[pending[settled]] = found[settled]
        pending, previous, earlier_gap, level = pending[~settled], found[~settled], gap[~settled], level + 1
    if len(pending):
        raise ResolutionError(
            f"The transition density from x = {given.start[0]:.6g} to y = {y[pending[0]]:.6g} "
            f"cannot be computed to 1e-6 where {batch.describe(0)}. Under selection it reaches only a few "
            "hundred log units below the mode: give a y nearer to x, or a longer t."
        )
    return values


def _straight(selection: Floats, theta: Floats, t: float, x: float, y: Floats) -> Floats | None:
    """The neutral kernel times exp(ΔA − ∫φ) along a line in the angle, or None if t is too long for that.

    A bridge strays by about √((1 + θ)t), which shifts ∫φ by under t²(1 + θ)|φ″|/4 and gives it a variance
    under t³φ′²/12. Bernstein's inequality bounds those derivatives in the angle.
    """
    phi = np.empty(2 * len(selection) + 1)
    potential(selection, theta[0], theta[1], phi)
    degree = len(polynomial.polytrim(phi)) - 1
    slope = degree * np.ptp(bounds(phi)) / 2
    if t**2 * (1 + theta.sum()) * degree * slope / 4 + t**3 * slope**2 / 24 > 0.3 * TOLERANCE:
        return None
    start, ends = to_angle(x), np.array([to_angle(end) for end in y])
    steps, weights = legendre.leggauss(8 + 2 * degree)
    line = np.sin(0.5 * (start + np.outer(ends - start, 0.5 + 0.5 * steps))) ** 2
    logs = [
        neutral.log_kernel(t, start, v, *theta) + tilt(selection, end) for v, end in zip(ends, y, strict=True)
    ]
    return np.array(logs) - tilt(selection, x) - 0.5 * t * polynomial.polyval(line, phi) @ weights


def _from_one_start(process: Process, t: float, x: float, y: Floats) -> Floats:
    first, last = np.searchsorted(process.changes, 0.0, side="right"), np.searchsorted(process.changes, t)
    rho = process.rho[0, last]
    shapes = epoch_theta(process.theta[0, last], rho)
    if (
        first == last
        and (found := _straight(rho * process.selection[0, last], shapes, t / rho, x, y)) is not None
    ):
        return found
    batch = make_batch(Description((1,), np.array([t]), process, Start("given", x, 0.0), Observation(0), 0))
    batch.parameters().theta[0] = (
        epoch_theta(process.theta[0], process.rho[0, :, None]) / process.rho[0, :, None]
    )
    return _on_grids(batch, shapes, y)


def log_kernel(process: Process, t: Floats, x: Floats, y: Floats) -> Floats:
    """The log density at y, a time t after x at time 0, over that of Beta(ρθ) in the epoch that arrives.

    `process` has a row for each entry of `t`, `x` and `y`. Entries that differ only in y share the work.
    """
    values = np.empty(len(t))
    keys = np.column_stack([t, x, *(array.reshape(len(t), -1) for array in process[1:])])
    _, firsts, groups = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    members = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
    for i, rows in zip(firsts, members, strict=False):
        one = Process(process.changes, *(array[i : i + 1] for array in process[1:]))
        values[rows] = _from_one_start(one, float(t[i]), float(x[i]), y[rows])
    return values
