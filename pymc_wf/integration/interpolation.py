"""Sparing a dear likelihood: with two or three parameters, its logarithm can be read off from nearby values.

The values known so far are dealt into two halves, and each half gives a spline. A new point takes their mean
only where the two agree, and is computed otherwise. Splines that err by E agree by chance at a share of about
TOLERANCE/E of the points, so the mean error is of the order of TOLERANCE however rough the function is.
"""

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.spatial import ConvexHull, KDTree, QhullError

from pymc_wf.model.process import Floats

TOLERANCE = 0.004
MAX_SIZE = 3  # parameters; with more, the splines seldom agree
_FEWEST = 60  # values, for a quintic spline through each half
_MOST = 1000  # as fitting one takes time in their cube
_NEIGHBOURS = 8  # the nearest points, all of which must have a value


def interpolate(points: Floats, values: Floats, new: Floats) -> Floats:
    """The function at `new`, or NaN where it is unsure. Among `values`, −inf marks where not to guess."""
    points = points[-_MOST:]
    values = values[-_MOST:]
    unsure = np.full(len(new), np.nan)
    known = np.isfinite(values)
    if points.shape[1] > MAX_SIZE or known.sum() < _FEWEST:
        return unsure
    try:
        whiten = np.linalg.inv(np.linalg.cholesky(np.cov(points[known].T))).T
        points, new = ((own - points[known].mean(axis=0)) @ whiten for own in (points, new))
        first, second = (
            RBFInterpolator(points[known][half::2], values[known][half::2], kernel="quintic")(new)
            for half in (0, 1)
        )
        faces = ConvexHull(points[known]).equations
    except (np.linalg.LinAlgError, QhullError):
        return unsure
    surrounded = known[KDTree(points).query(new, _NEIGHBOURS)[1]].all(axis=1)
    # Outside the values both splines carry a straight ridge on, and so agree, though it may bend.
    inside = (new @ faces[:, :-1].T + faces[:, -1] <= 0).all(axis=1)
    return np.where(inside & surrounded & (abs(first - second) < TOLERANCE), (first + second) / 2, np.nan)
