"""Walking along the crest of a thin ridge: step ahead, and then climb back to the top across it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pymc_wf.model.process import Floats

_LONGEST = 0.7  # step, where the prior has a scale of about 1
_SHORTEST = 1e-3  # step, as a share of the first: the ridge has then ended at a wall
_TRIES = 40  # steps, with those that are taken back
_OVERSHOT = 5.0  # log units lost in a step, beyond which the way back up may be no parabola
_DESCENT = 5.0  # log units below the ridge's heaviest section, where the walk ends
_CLIMBS = 4  # the most after a step
_AT_TOP = 0.3  # standard deviations, after which no more is needed
_MOST_CHANGE = 2.0  # in a width at one climb, as a rough likelihood makes it noisy

Height = Callable[[Floats], Floats]  # the log density at each of several points


class Stop(NamedTuple):
    point: Floats
    height: float
    across: Floats  # each row is a standard deviation, in one direction across the ridge

    @property
    def log_mass(self) -> float:
        """Of the ridge's section here, up to a constant."""
        return self.height + np.log(np.linalg.norm(self.across, axis=1)).sum()


def _climb(height: Height, stop: Stop) -> Stop:
    """To the top of a parabola in each direction across the ridge, whose bend also gives the width."""
    for _ in range(_CLIMBS):
        point, level, across = stop
        above, below = np.split(height(np.vstack([point + across, point - across])), 2)
        if not np.isfinite(above + below).all():
            stop = Stop(point, level, across / _MOST_CHANGE)
            continue
        bends = np.maximum(2 * level - above - below, _MOST_CHANGE**-2)
        shifts = (above - below) / (2 * bends)
        top = point + shifts @ across
        [reached] = height(top[None])
        if not np.isfinite(reached):
            break
        stop = Stop(top, reached, across / np.minimum(np.sqrt(bends), _MOST_CHANGE)[:, None])
        if np.abs(shifts).max() < _AT_TOP:
            break
    return stop


def walk(height: Height, start: Floats, step: Floats, across: Floats) -> list[Stop]:
    """From `start` until the crest falls away. `step` is the first, and later ones turn and lengthen."""
    trail = [_climb(height, Stop(start, height(start[None])[0], across))]
    shortest = _SHORTEST * np.linalg.norm(step)
    for _ in range(_TRIES):
        last = trail[-1]
        [level] = height((last.point + step)[None])
        if not level > last.height - _OVERSHOT:
            step = step / 3
            if np.linalg.norm(step) < shortest:
                break
            continue
        trail.append(_climb(height, Stop(last.point + step, level, last.across)))
        if not trail[-1].log_mass > max(stop.log_mass for stop in trail) - _DESCENT:
            break
        step = trail[-1].point - last.point
        step = step * min(2, _LONGEST / np.linalg.norm(step))
    return trail
