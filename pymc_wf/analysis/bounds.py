"""Whether the counts only bound s, as when an allele is lost or fixed between two samples.

Ever stronger selection then fits as well as any, and the posterior beyond the bound is just the prior. The
test looks at the likelihood alone, so its answer does not come and go with the prior's width.
"""

from typing import Any

import numpy as np
from scipy import optimize

from pymc_wf.analysis.likelihood import Likelihood
from pymc_wf.model.process import Floats
from pymc_wf.study.progress import Tracker

AS_GOOD = 1.92  # log units below the best fit, within which a 95% likelihood interval lies
# With the best fit at an infinite s, the likelihood ratio is the probability of so extreme a result, so a
# ratio of 0.05 marks the one-sided 95% bound.
BOUND = -np.log(0.05)
SWEEP = 40.0  # a change in log odds, between neighbouring samples, that stands for infinite selection
STRONGEST = 2.0


def one_sided_bounds(likelihood: Likelihood, typical: list[dict[str, Any]], tracker: Tracker) -> Floats:
    """For each element of s, NaN twice if the counts bound it on both sides, or else its 95% limits.

    One or both of those are infinite. `typical` are a few posterior draws; the best one fixes the rest.
    """
    locus, values = likelihood.locus, [likelihood(draw) for draw in typical]
    best, top = typical[int(np.nanargmax(values))], np.nanmax(values)
    gap = np.median(np.abs(np.diff(locus.design.dates))) / locus.design.population.generation(
        locus.design.unit
    )
    found = np.full((best["s"].size, 2), np.nan)
    for k in tracker.follow(range(len(found)), "Bounds", len(found)):

        def curve(s: float, k: int = k) -> float:
            changed = np.array(best["s"])
            changed.flat[k] = s
            return float(
                np.nan_to_num(likelihood(best | {"s": changed}, top - 2 * BOUND), nan=-1e9, neginf=-1e9)
            )

        spread = np.std([draw["s"].flat[k] for draw in typical])
        edge = max(min(2 * SWEEP / gap, STRONGEST), 2 * abs(best["s"].flat[k]))
        ends = [_walk(curve, best["s"].flat[k], side * edge, spread, top - BOUND) for side in (-1, 1)]
        peak = max(top, *(value for end in ends for _, value in end))
        if any(abs(end[-1][0]) == edge and end[-1][1] > peak - AS_GOOD for end in ends):
            points = sorted([*ends[0], (best["s"].flat[k], top), *ends[1]])
            found[k] = [_limit(curve, points[::way], peak - BOUND, -way) for way in (1, -1)]
    return found


def _walk(curve: Any, start: float, edge: float, spread: float, floor: float) -> list[tuple[float, float]]:
    """Points of the curve in growing steps from `start`, until it falls below `floor` or reaches the edge."""
    points = []
    for share in np.minimum((3 * spread / abs(edge - start) + 1e-6) * 4.0 ** np.arange(11), 1):
        s = edge if share == 1 else start + share * (edge - start)
        points.append((s, curve(s)))
        if share == 1 or points[-1][1] < floor:
            break
    return points


def _limit(curve: Any, points: list[tuple[float, float]], cut: float, side: int) -> float:
    """Where the curve first rises above `cut`, coming inwards from one side."""
    inside = next(i for i, (_, value) in enumerate(points) if value >= cut)
    if inside == 0:
        return side * np.inf
    return float(
        optimize.brentq(lambda s: curve(s) - cut, points[inside - 1][0], points[inside][0], rtol=1e-3)
    )
