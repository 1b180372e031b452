"""The maximum of many log-likelihoods in σ, and where each falls a given amount below it.

Each curve is sampled in u = asinh(σ/scale)/log 2: at whole numbers, outwards from 0 until it has fallen
far, and then by halving the gaps that matter until a local polynomial is trusted across them. Every
point thus lies on one lattice, so that many loci ask for the same σ and can share the work.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pymc_wf._numba import jit
from pymc_wf.model.process import Floats, Ints

ORDER = 8  # points in a polynomial
MAX_POINTS = 64  # of one curve, which bounds the search; most take about ten
END_SLACK = 3.0  # an interval's end needs less accuracy than the maximum, which gives the p-value
UNDERSTATED = 3.0  # the most times that a polynomial's error exceeds its estimate
NOISY_GAP = 1 / 2  # is the finest for a noisy curve, which would ask for ever more points of its own
LOG_2 = math.log(2.0)

Curves = Callable[[Ints, Floats], Floats]  # the values of these curves at these σ


class Search(NamedTuple):
    scale: float  # of the first steps: about two standard errors
    limit: float  # on |σ|
    drop: float  # to an interval's ends
    edge_drop: float  # the same from a maximum at the limit
    tolerance: float = 0.003  # of the maximum's height; the ends' heights have END_SLACK times as much
    far: float = 3.0  # the further drop at which the walk outwards stops
    finest: float = 0.0  # the width in u of a gap that is not halved, however noisy the curve
    enough: float = math.inf  # the log-likelihood ratio above which a rough value will do


class Profiles(NamedTuple):
    """One entry for each locus, NaN if it is unresolved."""

    sigma: Floats  # ±limit for a maximum at the edge
    low: Floats  # −inf if the interval is open
    high: Floats
    top: Floats  # the maximum
    null: Floats  # the value at σ = 0


@jit
def _at(nodes: Floats, terms: Floats, u: float) -> float:
    """The value of Newton's polynomial."""
    value = 0.0
    for k in range(len(nodes) - 1, -1, -1):
        value = value * (u - nodes[k]) + terms[k]
    return value


@jit
def _fit(u: Floats, values: Floats, gap: int) -> tuple[Floats, Floats, float]:
    """Newton's polynomial through the points nearest to a gap, and its last two terms' size there."""
    size = min(ORDER, len(u))
    middle = 0.5 * (u[gap] + u[gap + 1])
    centre = middle * (
        1.0 - 1e-9
    )  # a tie goes to the point nearer 0, so that the two alleles are treated alike
    nodes = np.empty(size)
    terms = np.empty(size)
    left = gap
    right = gap + 1
    for k in range(size):
        if right == len(u) or (left >= 0 and centre - u[left] <= u[right] - centre):
            nodes[k] = u[left]
            terms[k] = values[left]
            left = left - 1
        else:
            nodes[k] = u[right]
            terms[k] = values[right]
            right = right + 1
    error = 0.0
    product = 1.0
    for k in range(1, size):
        for j in range(size - 1, k - 1, -1):
            terms[j] = (terms[j] - terms[j - 1]) / (nodes[j] - nodes[j - k])
        product *= middle - nodes[k - 1]
        if k >= size - 2:
            error += abs(terms[k] * product)
    return nodes, terms, error if size > 4 else 1e6


@jit
def _summit(nodes: Floats, terms: Floats, left: float, right: float, bulge: float) -> tuple[float, float]:
    """The place and height of the maximum on a gap, with an arch of height `bulge` added."""
    best = left
    top = -math.inf
    low = left
    high = right
    arch = 4.0 * bulge / (right - left) ** 2
    for _ in range(4 if bulge else 9):  # each round narrows the range to a third
        step = (high - low) / 6.0
        for k in range(7):
            u = low + k * step
            value = _at(nodes, terms, u) + arch * (u - left) * (right - u)
            if value > top:
                best = u
                top = value
        low = max(low, best - step)
        high = min(high, best + step)
        inward = best + 1e-6 * (left + right - 2.0 * best)
        if (
            best in (left, right)
            and _at(nodes, terms, inward) + arch * (inward - left) * (right - inward) < top
        ):
            break  # the curve falls from this end
    return best, top


@jit
def _peak(u: Floats, values: Floats, search: Search, wanted: Floats) -> tuple[float, float]:
    """The place and height of the maximum. Gaps that could hide a higher one are marked in `wanted`."""
    place = u[np.argmax(values)]
    top = float(values.max())
    ceilings = np.full(len(wanted), -math.inf)
    for gap in range(len(wanted)):
        if max(values[gap], values[gap + 1]) >= values.max() - search.drop:
            nodes, terms, error = _fit(u, values, gap)
            doubt = UNDERSTATED * error if error > search.tolerance else 0.0
            summit, height = _summit(nodes, terms, u[gap], u[gap + 1], doubt)
            if doubt:
                ceilings[gap] = height
            elif height > top:
                place = summit
                top = height
    for gap in range(len(wanted)):
        wanted[gap] = ceilings[gap] > top + 1e-9
    return place, top


@jit
def _end(
    u: Floats, values: Floats, summit: float, cut: float, side: int, tolerance: float, wanted: Floats
) -> float:
    """The outermost point on one side (±1) at which the curve crosses `cut`."""
    inner = len(u) - 1 if side > 0 else 0
    if values[inner] >= cut:
        return side * math.inf
    # A narrow peak may rise above the cut only between two points.
    while values[inner] < cut and side * (u[inner] - summit) > 0.0:
        inner -= side
    gap = min(inner, inner + side)
    inside = u[inner] if values[inner] >= cut else summit
    outside = u[inner + side]
    nodes, terms, error = _fit(u, values, gap)
    if error > END_SLACK * tolerance:
        wanted[gap] = 1.0
    for _ in range(22):
        middle = 0.5 * (inside + outside)
        inside, outside = (middle, outside) if _at(nodes, terms, middle) >= cut else (inside, middle)
    return inside


@jit
def _advance(u: Floats, values: Floats, edge: float, search: Search, found: Floats, requests: Floats) -> None:
    """Write one curve's results so far to `found`, and the points that it needs next to `requests`.

    A request is a point and the width of the gap that it would halve, or 2 for a step outwards.
    """
    requests[:] = 0.0
    drop = search.drop
    count = 0
    floor = values.max() - drop - search.far
    if u[0] > -edge and values[0] > floor:
        requests[count, 0] = max(u[0] - 1.0, -edge)
        requests[count, 1] = 2.0
        count = count + 1
    if u[-1] < edge and values[-1] > floor:
        requests[count, 0] = min(u[-1] + 1.0, edge)
        requests[count, 1] = 2.0
        count = count + 1
    if count:
        return
    wanted = np.zeros(len(u) - 1)
    found[0], found[3] = _peak(u, values, search, wanted)
    # On a plateau the polynomial ripples above every value, by as much as it may err.
    as_high = max(values.max() - 0.2 * search.tolerance, found[3] - UNDERSTATED * search.tolerance)
    for end in (0, len(u) - 1):
        if abs(u[end]) == edge and values[end] >= as_high:
            found[0] = u[end]
            drop = search.edge_drop
    found[1] = _end(u, values, found[0], found[3] - drop, -1, search.tolerance, wanted)
    found[2] = _end(u, values, found[0], found[3] - drop, 1, search.tolerance, wanted)
    for gap in range(len(wanted)):
        if wanted[gap] and count < len(requests):
            requests[count, 0] = 0.5 * (u[gap] + u[gap + 1])
            requests[count, 1] = u[gap + 1] - u[gap]
            count += 1


@jit
def _advance_all(
    loci: Ints,
    u: Floats,
    values: Floats,
    sizes: Ints,
    edge: float,
    search: Search,
    found: Floats,
    requests: Floats,
) -> None:
    for i in loci:
        _advance(u[i, : sizes[i]], values[i, : sizes[i]], edge, search, found[i], requests[i])


@jit
def _insert(loci: Ints, new_u: Floats, new_values: Floats, u: Floats, values: Floats, sizes: Ints) -> None:
    """Add a point to each of these curves, keeping its points in order."""
    for row, i in enumerate(loci):
        k = sizes[i]
        while k and u[i, k - 1] > new_u[row]:
            u[i, k] = u[i, k - 1]
            values[i, k] = values[i, k - 1]
            k = k - 1
        u[i, k] = new_u[row]
        values[i, k] = new_values[row]
        sizes[i] += 1


def profile(curves: Curves, count: int, search: Search, noisy: np.ndarray | None = None) -> Profiles:
    """Search each of `count` curves. One that gives NaN or an infinity anywhere is unresolved.

    The curves may mark in `noisy` those whose values are not worth following closely.
    """
    edge = math.asinh(search.limit / search.scale) / LOG_2
    search = Search(*map(float, search))
    (u, values) = np.zeros((2, count, MAX_POINTS))
    sizes = np.zeros(count, np.int64)
    found = np.full((count, 4), np.nan)
    requests = np.zeros((count, 4, 2))
    failed = np.zeros(count, bool)
    asking = np.arange(count)
    points = np.zeros(count)
    null = np.empty(0)
    while len(asking):
        new = curves(asking, search.scale * np.sinh(LOG_2 * points))
        null = null if len(null) else new
        _insert(asking, points, new, u, values, sizes)
        failed[asking[~np.isfinite(new)]] = True
        _advance_all(
            np.flatnonzero(np.bincount(asking, minlength=count) * ~failed),
            u,
            values,
            sizes,
            edge,
            search,
            found,
            requests,
        )
        requests[asking[failed[asking] | (sizes[asking] > MAX_POINTS - 4)]] = 0.0
        requests[requests[..., 1] <= search.finest] = 0.0
        if noisy is not None:
            requests[noisy[:, None] & (requests[..., 1] <= NOISY_GAP)] = 0.0
        # The widest gaps go first, so that curves that want one point seldom ask for it in different rounds.
        asking, slots = np.nonzero(requests[..., 1] > 0.5 * requests[..., 1].max())
        points = requests[asking, slots, 0]
    found[failed] = np.nan
    best, low, high = search.scale * np.sinh(LOG_2 * found[:, :3].T)
    best = np.where(np.abs(found[:, 0]) == edge, np.copysign(search.limit, best), best)
    return Profiles(best, low, high, found[:, 3].copy(), null)


def by_sigma(at_one: Callable[[Ints, float], Floats]) -> Curves:
    """Curves from a function that gives several of them at one σ."""

    def curves(which: Ints, sigmas: Floats) -> Floats:
        values = np.empty(len(which))
        order = np.argsort(sigmas, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(sigmas[order])) + 1):
            values[group] = at_one(which[group], float(sigmas[group[0]]))
        return values

    return curves
