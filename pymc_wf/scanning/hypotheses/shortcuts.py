"""Two ways to one locus's maximum that cost far less than a search of its full likelihood.

Each checks itself, and gives None if it cannot be trusted.
"""

import math
from functools import partial

import numpy as np

from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.hypotheses.full import FullLikelihood
from pymc_wf.scanning.hypotheses.profile import Profiles, Search, profile

MAX_CORRECTION = 0.1  # in log units
CORRECTION_TOLERANCE = 1e-4  # of the full likelihood, where it corrects the first pass
MULTIPLES = 1, 2, 4  # of a sketch's steps, each checked by twice as many
# A sketch stands if those change it by under MAX_CORRECTION, plus this for each side of its interval that σ
# lies from 0. The error grows as σ², so it then moves σ by about a twentieth of a standard error.
SKETCH_SLACK = 0.025
SKETCH_TOLERANCE = 0.02  # of its search


def corrected(full: FullLikelihood, rough: Profiles, drop: float) -> Profiles | None:
    """The first pass's maximum and interval, moved by its errors there. Only `null` may be NaN."""
    best, low, high, _, _ = rough
    if not (np.isfinite([low, high]).all() and low < best < high):
        return None
    at_low, top, at_high, null = full(np.array([low, best, high, 0.0]), CORRECTION_TOLERANCE)
    at_low += drop - top
    at_high += drop - top
    if not (abs(at_low) < MAX_CORRECTION and abs(at_high) < MAX_CORRECTION):
        return None
    # Each side is nearly a parabola, which falls by `drop` over its width.
    below = best - low
    above = high - best
    slope = (at_high * below / above - at_low * above / below) / (below + above)
    shift = slope * below * above / (2 * drop)
    gain = 0.5 * slope * shift
    low = low - (at_low - gain) * below / (2 * drop)
    high = high + (at_high - gain) * above / (2 * drop)
    return Profiles(best + shift, low, high, top + gain, null)


def sketched(full: FullLikelihood, search: Search) -> Profiles | None:
    """A search on single sweeps of the log scale, if finer ones bear them out at the maximum and at 0."""

    def curve(multiple: int, _: Ints, sigmas: Floats) -> Floats:
        return full.sketch(sigmas, multiple)

    # No other locus shares these values, so the walk from 0 may as well take long strides.
    stride = math.sqrt(search.scale * search.limit)
    for multiple in MULTIPLES:
        own = search._replace(scale=stride / multiple, tolerance=SKETCH_TOLERANCE / multiple**2)
        found = profile(partial(curve, multiple), 1, own)
        rough = np.append(found.top, found.null)
        if not np.isfinite(rough).all():
            return None
        errors = full.sketch(np.append(found.sigma, 0.0), 2 * multiple) - rough
        sides = np.append(found.sigma - found.low, found.high - found.sigma)
        side = max(sides[np.isfinite(sides)], default=math.inf)
        if abs(errors).max() < MAX_CORRECTION + SKETCH_SLACK * abs(found.sigma[0]) / side:
            top, null = rough + errors * 4 / 3  # Richardson's extrapolation
            return found._replace(top=top, null=null)
    return None


def with_exact_ratio(full: FullLikelihood, found: Profiles) -> Profiles:
    """With the full likelihood's values at the maximum and at 0, if both are in reach."""
    top, null = full(np.append(found.sigma, 0.0), CORRECTION_TOLERANCE)
    return found._replace(top=top, null=null) if np.isfinite(top - null) else found
