"""The stationary law, with density proportional to exp(2A(x)) x^(θ₁−1) (1−x)^(θ₂−1) (Sant 2021, (2.22)).

Throughout, `selection` holds the coefficients of the polynomial 2A′ = ση, lowest power first, and it and θ
are already multiplied by the population size ρ.

The normaliser and the sampler both cover each half of [0, 1] from its own end (`origin`, 0 or 1), in the
distance y from that end; `near` is the θ of that end and `far` the other. First comes a piece so narrow
that only y^(near−1) varies much on it. Then come panels whose widths follow from bounds on the log density's
slope and curvature. Stretches that provably hold less than 1e-16 of the mass are stepped over, so the cost
grows only with log σ unless the mode is degenerate.
"""

import math

import numpy as np

from pymc_wf._numba import jit_inner, jit_leaf
from pymc_wf.model import checks
from pymc_wf.model.process import Floats
from pymc_wf.model.selection import tilt
from pymc_wf.neutral.special import log_beta

MAX_STRENGTH = 1e12
"""The largest sum of θ₁, θ₂ and the absolute coefficients of ση for which the law is computed."""

_ORDER = 16
_ROOTS, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(_ORDER)
_NODES = (_ROOTS + 1) / 2
_WEIGHTS = _GAUSS_WEIGHTS / 2
# Row i holds the Legendre coefficients, on [0, 1], of the polynomial that is 1 at node i and 0 at the others.
_CARDINAL = np.ascontiguousarray(
    np.polynomial.legendre.legvander(_ROOTS, _ORDER - 1) * _WEIGHTS[:, None] * (2 * np.arange(_ORDER) + 1)
)

# How far the log density may vary over an end piece and over a panel. The first pair keeps the error of
# 16 nodes at rounding level; the second keeps the sampler's acceptance rate above 1/e.
_QUADRATURE_END, _QUADRATURE_PANEL = 3.0, 16.0
_ENVELOPE_END, _ENVELOPE_PANEL = 0.5, 1.0


@jit_inner
def _log_regular(selection: Floats, origin: float, far: float, y: float) -> float:
    """The unnormalised log density without its factor y^(near−1)."""
    return 2.0 * tilt(selection, abs(origin - y)) + (far - 1.0) * math.log1p(-y)


@jit_inner
def _log_shape(selection: Floats, origin: float, near: float, far: float, y: float) -> float:
    """The unnormalised log density."""
    return _log_regular(selection, origin, far, y) + (near - 1.0) * math.log(y)


@jit_inner
def _derivatives(
    selection: Floats, origin: float, near: float, far: float, y: float
) -> tuple[float, float, float]:
    """The log density's slope at y, then bounds over [y, ½] on its curvature: from above, and in size."""
    x = abs(origin - y)
    value = 0.0
    bend = 0.0
    for k in range(selection.size - 1, -1, -1):
        value = value * x + selection[k]
        bend += k * abs(selection[k])
    slope = (1.0 - 2.0 * origin) * value + (near - 1.0) / y - (far - 1.0) / (1.0 - y)
    convex = bend + max(1.0 - near, 0.0) / (y * y) + 4.0 * max(1.0 - far, 0.0)
    return slope, convex, bend + abs(1.0 - near) / (y * y) + 4.0 * abs(1.0 - far)


@jit_inner
def _reach(slope: float, curvature: float, rise: float) -> float:
    """The distance d at which slope·d + curvature·d²/2 reaches `rise` > 0; at most 1."""
    root = math.sqrt(slope * slope + 2.0 * curvature * rise)
    if slope > 0.0:
        return min(2.0 * rise / (slope + root), 1.0)
    return (root - slope) / curvature if root - slope < curvature else 1.0


@jit_inner
def _strength(selection: Floats, theta1: float, theta2: float) -> float:
    """A bound on the slope of `_log_regular` in an end piece, to within a third."""
    total = theta1 + theta2 + 1.0
    for k in range(selection.size):
        total += abs(selection[k])
    return total


@jit_inner
def _negligible(selection: Floats, theta1: float, theta2: float, strength: float) -> float:
    """A level of the log density below which lies less than 1e-16 of the mass.

    Each pass strides as far as it can without missing a value `slack` above the best so far, and so finds
    the maximum to within `slack`, whatever the number of modes. The mode is at least 1/strength wide.
    """
    best = _log_shape(selection, 0.0, theta1, theta2, 0.5)
    slack = strength
    while slack > 60.0:
        slack /= 6.0
        for origin, near, far in ((0.0, theta1, theta2), (1.0, theta2, theta1)):
            y = 1.0 / strength
            while y < 0.5:
                value = _log_shape(selection, origin, near, far, y)
                best = max(best, value)
                slope, convex, _ = _derivatives(selection, origin, near, far, y)
                y += _reach(slope, convex, best - value + slack)
    return best - 39.0 - math.log(strength)


@jit_inner
def _next_panel(
    selection: Floats, origin: float, near: float, far: float, y: float, floor: float, budget: float
) -> tuple[float, float, float]:
    """The first panel from y on that may rise above `floor`: its ends, and a bound on its log density.

    The log density varies by at most `budget` on it. Both ends are ½ when there is no such panel.
    """
    while y < 0.5:
        value = _log_shape(selection, origin, near, far, y)
        slope, convex, curvature = _derivatives(selection, origin, near, far, y)
        # The caps keep the pole at 0, and the polynomial's higher derivatives, from spoiling the quadrature.
        width = min(_reach(abs(slope), 2.0 * curvature, budget), 2.0 * y, 0.75 / (selection.size + 1))
        stride = _reach(slope, convex, floor - value) if value < floor else 0.0
        if stride < width:
            return y, min(y + width, 0.5), value + max(0.0, width * (slope + 0.5 * convex * width))
        y += stride
    return 0.5, 0.5, floor


@jit_inner
def _log_end_mass(selection: Floats, origin: float, near: float, far: float, width: float) -> float:
    """The log integral over [0, width]: interpolate the regular factor, and integrate y^(near−1) exactly."""
    level = _log_regular(selection, origin, far, 0.0)
    total = 0.0
    for i in range(_ORDER):
        # The integral of t^(a−1) times the nth Legendre polynomial is (a−1)…(a−n) / (a(a+1)…(a+n)).
        weight = _CARDINAL[i, 0]
        moment = 1.0
        for n in range(1, _ORDER):
            moment *= (near - n) / (near + n)
            weight += _CARDINAL[i, n] * moment
        total += weight * math.exp(_log_regular(selection, origin, far, width * _NODES[i]) - level)
    return level + near * math.log(width) + math.log(total / near)


@jit_leaf
def log_normaliser(selection: Floats, theta1: float, theta2: float) -> float:
    """log E[exp(2A)] under Beta(θ₁, θ₂), with A(0) = 0. Allocates nothing.

    The error is about 1e-13, or 1e-15 times the largest of |σ| and θ log θ if that is more. The result is
    NaN unless both θ are positive and the parameters are within `MAX_STRENGTH`.
    """
    strength = _strength(selection, theta1, theta2)
    if not (theta1 > 0.0 and theta2 > 0.0 and strength <= MAX_STRENGTH):
        return math.nan
    floor = _negligible(selection, theta1, theta2, strength)
    end = min(_QUADRATURE_END / strength, 0.5 / (selection.size + 1))
    total = 0.0
    level = floor
    for origin, near, far in ((0.0, theta1, theta2), (1.0, theta2, theta1)):
        # The integral so far is total·exp(level), and the newest piece is mass·exp(top).
        mass, top = 1.0, _log_end_mass(selection, origin, near, far, end)
        right = end
        while mass > 0.0:
            if top > level:
                total *= math.exp(level - top)
                level = top
            total += mass * math.exp(top - level)
            left, right, top = _next_panel(selection, origin, near, far, right, floor, _QUADRATURE_PANEL)
            mass = 0.0
            for i in range(_ORDER if right > left else 0):
                value = _log_shape(selection, origin, near, far, left + (right - left) * _NODES[i])
                mass += (right - left) * _WEIGHTS[i] * math.exp(value - top)
    return level + math.log(total) - log_beta(theta1, theta2)


@jit_inner
def _envelope(selection: Floats, theta1: float, theta2: float, cells: Floats) -> int:
    """Fill rows (origin, left, right, log bound, cumulative mass) of `cells`, and return how many.

    An end piece has left = 0 and bounds `_log_regular`; a panel bounds `_log_shape`. A result above
    len(cells) means that the table is too short, and says how long it must be.
    """
    strength = _strength(selection, theta1, theta2)
    floor = _negligible(selection, theta1, theta2, strength)
    count = 0
    largest = -math.inf
    for origin, near, far in ((0.0, theta1, theta2), (1.0, theta2, theta1)):
        left, right = 0.0, min(_ENVELOPE_END / strength, 0.25)
        top = _log_regular(selection, origin, far, 0.0) + right * strength / (1.0 - right)
        log_mass = top + near * math.log(right) - math.log(near)
        while right > left:
            if count < len(cells):
                for column, entry in enumerate((origin, left, right, top, log_mass)):
                    cells[count, column] = entry
            count += 1
            largest = max(largest, log_mass)
            left, right, top = _next_panel(selection, origin, near, far, right, floor, _ENVELOPE_PANEL)
            log_mass = top + math.log(max(right - left, 1e-300))
    total = 0.0
    for i in range(min(count, len(cells))):
        total += math.exp(cells[i, 4] - largest)
        cells[i, 4] = total
    return count


@jit_inner
def _draw(
    rng: np.random.Generator, selection: Floats, theta1: float, theta2: float, cells: Floats, count: int
) -> float:
    """One draw by rejection from the envelope. Each try succeeds with probability above 1/4."""
    for _ in range(1000):
        target = rng.random() * cells[count - 1, 4]
        low, high = 0, count - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if cells[middle, 4] <= target else (low, middle)
        origin, left, right = cells[low, 0], cells[low, 1], cells[low, 2]
        near, far = (theta1, theta2) if origin == 0.0 else (theta2, theta1)
        if left == 0.0:
            y = right * rng.random() ** (1.0 / near)
            value = _log_regular(selection, origin, far, y)
        else:
            y = left + (right - left) * rng.random()
            value = _log_shape(selection, origin, near, far, y)
        if rng.random() < math.exp(value - cells[low, 3]):
            return abs(origin - y)
    return math.nan


@jit_leaf
def _fill(rng: np.random.Generator, selection: Floats, theta: Floats, cells: Floats, out: Floats) -> int:
    """Fill `out` and return 0, or stop and return the length that `cells` needs."""
    count = 0
    for i in range(out.size):
        same = i > 0 and theta[i, 0] == theta[i - 1, 0] and theta[i, 1] == theta[i - 1, 1]
        for k in range(selection.shape[1]):
            same = same and selection[i, k] == selection[i - 1, k]
        if not same:
            count = _envelope(selection[i], theta[i, 0], theta[i, 1], cells)
            if count > len(cells):
                return count
        out[i] = _draw(rng, selection[i], theta[i, 0], theta[i, 1], cells, count)
    return 0


def check_law(selection: Floats, theta: Floats) -> None:
    """Refuse parameters, on the last axes, whose stationary law does not exist or is out of range."""
    checks.stationary(theta)
    strength = np.max(np.abs(selection).sum(axis=-1) + theta.sum(axis=-1) + 1, initial=0)
    if not strength <= MAX_STRENGTH:
        raise ValueError(
            f"sigma and theta add up to {strength:g}, but the stationary law is computed only up to "
            f"{MAX_STRENGTH:g}; check that they are in units of the population size."
        )


def sample_stationary(rng: np.random.Generator, selection: Floats, theta: Floats) -> Floats:
    """One exact draw for each row of `selection` (L, D) and `theta` (L, 2), as (L,) frequencies.

    Adjacent equal rows share an envelope, which makes repeated draws from one law much cheaper.
    """
    check_law(selection, theta)
    out = np.empty(len(selection))
    cells = np.empty((1024, 5))
    for start in range(0, len(out), 20_000):
        rows = slice(start, start + 20_000)
        coefficients, rates = (np.array(a[rows], dtype=float, order="C") for a in (selection, theta))
        while needed := _fill(rng, coefficients, rates, cells, out[rows]):
            cells = np.empty((2 * needed, 5))
    if np.isnan(out).any():
        raise RuntimeError("The stationary sampler rejected 1000 proposals in a row; please report this.")
    return out
