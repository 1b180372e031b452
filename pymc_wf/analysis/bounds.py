"""Whether the counts only bound s, as when an allele is lost or fixed between two samples.

Ever stronger selection then fits as well as any, and the posterior beyond the bound is just the prior. The
test looks at the likelihood alone, so its answer does not come and go with the prior's width.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import optimize

from pymc_wf.analysis.likelihood import Draws, Likelihood, founders_by_group
from pymc_wf.model.process import Floats
from pymc_wf.study.parameters import Values
from pymc_wf.study.progress import Tracker

AS_GOOD = 1.92  # log units below the best fit, within which a 95% likelihood interval lies
# With the best fit at an infinite s, the likelihood ratio is the probability of so extreme a result, so a
# ratio of 0.05 marks the one-sided 95% bound.
BOUND = -np.log(0.05)
SWEEP = 40.0  # a change in log odds, between neighbouring samples, that stands for infinite selection
STRONGEST = 2.0  # a fitness of seven: no stronger s is tried, unless the posterior itself goes there
_IMPOSSIBLE = -1e9  # a log-likelihood that a search for a root can still use

Part = Callable[[Values, float], float]  # of the log-likelihood, given a draw and a floor
Curve = Callable[[float], float]
Point = tuple[float, float]  # s, and the log-likelihood there


def one_sided_bounds(likelihood: Likelihood, draws: Draws, tracker: Tracker) -> Floats:
    """For each element of s, NaN twice if the counts bound it on both sides, or else its 95% limits.

    One or both of those are infinite. The other parameters stay at a likely draw.
    """
    model = likelihood.model
    best, _ = likelihood.likeliest(draws)
    gap = np.median(np.abs(np.diff(model.samples.distinct_dates))) / model.study.generation
    spreads = draws["s"].std(axis=0).ravel()
    found = np.full((len(spreads), 2), np.nan)
    for k, part in enumerate(tracker.follow(_parts(likelihood), "Bounds", len(found))):
        top = part(best, -np.inf)
        curve = partial(_height, part, best, k, top - 2 * BOUND)
        start = best["s"].flat[k]
        edge = max(min(2 * SWEEP / gap, STRONGEST), 2 * abs(start))
        ends = [_walk(curve, start, side * edge, spreads[k], top - BOUND) for side in (-1, 1)]
        peak = max(top, *(value for end in ends for _, value in end))
        if any(abs(s) == edge and value > peak - AS_GOOD for s, value in (ends[0][-1], ends[1][-1])):
            points = sorted([*ends[0], (start, top), *ends[1]])
            found[k] = [_limit(curve, points[::way], peak - BOUND, -way) for way in (1, -1)]
    return found


def _parts(likelihood: Likelihood) -> list[Part]:
    """For each element of s, the part of the likelihood that depends on it."""
    model = likelihood.model
    dims = model.dims("s")
    elements = list(np.ndindex(model.shape("s")))
    if model.group_axis not in dims:
        return [likelihood] * len(elements)
    held = founders_by_group(model)
    groups = [element[dims.index(model.group_axis)] for element in elements]
    return [partial(likelihood.of_founders, np.flatnonzero(held[group])) for group in groups]


def _height(part: Part, best: Values, k: int, floor: float, s: float) -> float:
    """The log-likelihood with element k of the best draw's s changed."""
    changed = np.array(best["s"])
    changed.flat[k] = s
    value = part({**best, "s": changed}, floor)
    return value if value > _IMPOSSIBLE else _IMPOSSIBLE


def _walk(curve: Curve, start: float, edge: float, spread: float, floor: float) -> list[Point]:
    """Points of the curve in growing steps from `start`, until it falls below `floor` or reaches the edge."""
    points = []
    # The first step is three standard deviations, and eleven fourfold steps pass the edge from 1e-6 of it.
    for share in np.minimum((3 * spread / abs(edge - start) + 1e-6) * 4.0 ** np.arange(11), 1):
        s = edge if share == 1 else start + share * (edge - start)
        points.append((s, curve(s)))
        if share == 1 or points[-1][1] < floor:
            break
    return points


def _limit(curve: Curve, points: list[Point], cut: float, side: int) -> float:
    """Where the curve first rises above `cut`, coming inwards from one side."""
    inside = next(i for i, (_, value) in enumerate(points) if value >= cut)
    if inside == 0:
        return side * np.inf
    outer = points[inside - 1][0]
    inner = points[inside][0]
    return float(optimize.brentq(lambda s: curve(s) - cut, outer, inner, rtol=1e-3))
