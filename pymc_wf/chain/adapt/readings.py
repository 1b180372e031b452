"""What the samples say of a path, as Gaussian *readings* of its angle.

Each anchor's own terms are taken to be quadratic about the path's mean in warm-up, and those nearest to a
site are pooled into one reading there. They only shape proposals (`moves.transport`). `sites` has the words.
"""

import numpy as np

from pymc_wf.chain.driver import Chain
from pymc_wf.model.process import Floats

_STEP = 1e-3  # of the angle, for differences
_FARTHEST = 2.0  # an anchor's step for each of its pin's, which next to a boundary would have no bound


def moments(sites: np.ndarray) -> tuple[Floats, Floats]:
    """The mean and the variance of each site's angle, since the sites were chosen."""
    visits = np.maximum(sites["visits"], 1)
    mean = sites["total"] / visits
    return mean, np.maximum(sites["squares"] / visits - mean**2, 0)


class Readings:
    """`precisions` has one entry for each anchor of the chain."""

    def __init__(self, chain: Chain) -> None:
        self._chain = chain
        self._dates = np.split(chain.arrays["anchors"]["time"], chain.loci["stop_anchor"][:-1])
        self._angles = np.concatenate([self._mean_path(locus, own) for locus, own in enumerate(self._dates)])
        with np.errstate(all="ignore"):
            low, middle, high = (
                chain.model.own_terms(chain.inputs, np.sin((self._angles + k * _STEP) / 2) ** 2)
                for k in (-1, 0, 1)
            )
            slopes = (high - low) / (2 * _STEP)
            curvatures = (2 * middle - low - high) / _STEP**2
        self.precisions = np.nan_to_num(np.abs(curvatures), nan=1e12, posinf=1e12)
        places = chain.arrays["anchors"]["place"]
        alone = np.bincount(places)[places] == 1  # a sample of a mixture says little of any one path
        self._usable = alone & np.isfinite(curvatures) & (curvatures > 0)
        self._slopes = np.where(self._usable, slopes, 0.0)

    def _mean_path(self, locus: int, times: Floats) -> Floats:
        about = self._chain.loci[locus]
        sites = np.roll(self._chain.arrays["sites"][about["first_site"] : about["stop_site"] + 1], 1)
        sites["time"][0] = about["earliest"]  # the start's
        seen = sites[sites["visits"] > 0]
        return np.clip(np.interp(times, seen["time"], moments(seen)[0]), 2 * _STEP, np.pi - 2 * _STEP)

    def at_sites(self, locus: int, times: Floats) -> Floats:
        """Rows of the mean angle, a reading and its precision, at these `times` and then at the start."""
        about = self._chain.loci[locus]
        own = slice(about["first_anchor"], about["stop_anchor"])
        times = np.append(-np.inf if about["born"] else self._dates[locus][0], times)
        angles = self._mean_path(locus, times)
        nearest = np.searchsorted((times[1:] + times[:-1]) / 2, self._dates[locus])
        # An anchor follows its pin by the same step in log odds.
        follows = np.minimum(np.sin(self._angles[own]) / np.sin(angles[nearest]), _FARTHEST)
        follows *= self._usable[own]
        precision = np.bincount(nearest, follows**2 * self.precisions[own], len(times))
        step = np.bincount(nearest, follows * self._slopes[own], len(times)) / (precision + 1e-100)
        return np.roll(np.column_stack([angles, np.clip(angles + step, 0, np.pi), precision]), -1, axis=0)
