"""P-values as normal scores, p being the chance of |z| or more; and the bands that they are checked in."""

import numpy as np
from scipy import special

from pymc_wf.model.process import Floats

LEAST_P = 1e-300  # so that its logarithm and its score are finite
BAND_EDGES = np.array([0.0, 0.02, 0.05, 0.1, 0.25, 0.5])  # of the minor frequency


def to_score(p: Floats) -> Floats:
    return -special.ndtri(np.maximum(p, LEAST_P) / 2)


def widened(p: Floats, variance: Floats | float) -> Floats:
    """The p-values of normal scores whose variance is this, and not 1."""
    return np.maximum(2 * special.ndtr(-to_score(p) / np.sqrt(variance)), LEAST_P)


def band_of(frequency: Floats) -> np.ndarray:
    """A locus with no frequency counts as rare."""
    minor = np.nan_to_num(np.minimum(frequency, 1 - frequency))
    return np.searchsorted(BAND_EDGES[1:-1], minor + 1e-12)
