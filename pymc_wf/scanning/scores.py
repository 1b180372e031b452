"""P-values as normal scores: p is the chance of |z| or more."""

import numpy as np
from scipy import special

from pymc_wf.model.process import Floats

LEAST_P = 1e-300  # so that its logarithm and its score are finite


def to_score(p: Floats) -> Floats:
    return -special.ndtri(np.maximum(p, LEAST_P) / 2)


def widened(p: Floats, variance: Floats | float) -> Floats:
    """The p-values of normal scores whose variance is this, and not 1."""
    return np.maximum(2 * special.ndtr(-to_score(p) / np.sqrt(variance)), LEAST_P)
