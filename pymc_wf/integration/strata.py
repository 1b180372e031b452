"""Draws that are so alike that one of them can stand for the rest in costly work."""

import numpy as np
from scipy import stats

from pymc_wf.model.process import Floats, Ints

BANDS = {1: 48, 2: 18}  # along each axis, by the number of axes
_HALVINGS = 7  # with more axes, which makes about as many strata as two axes have when they are coarse


def _band(values: Floats, bands: int) -> Ints:
    """By rank, and narrower in the tails, where equal shares of the draws would be wide."""
    return (np.arcsin(np.sqrt((stats.rankdata(values) - 0.5) / len(values))) * 2 / np.pi * bands).astype(int)


def copies(points: Floats) -> Ints:
    """A number for each distinct point."""
    if not points.size:
        return np.zeros(len(points), int)
    return np.unique(points, axis=0, return_inverse=True)[1].ravel()


def _halves(points: Floats) -> Ints:
    """Each set is cut in two, again and again, across the coordinate that it spans most of."""
    standard = points / (points.std(axis=0) + 1e-300)
    sets = [np.arange(len(points))]
    for _ in range(_HALVINGS):
        widest = (standard[own, standard[own].var(axis=0).argmax()] for own in sets)
        ordered = [own[np.argsort(values)] for own, values in zip(sets, widest, strict=True)]
        sets = [half for own in ordered for half in np.array_split(own, 2) if len(half)]
    found = np.empty(len(points), int)
    for number, own in enumerate(sets):
        found[own] = number
    return found


def strata(points: Floats, coarseness: int = 1) -> Ints:
    """A number for each point, shared by near neighbours.

    A random member of each stratum is still a draw from the posterior, so what is computed from those has
    the right distribution. There are about `coarseness` times fewer strata than usual. With over two
    coordinates neighbours are far apart, so only copies are joined unless the strata must be coarse.
    """
    if (bands := BANDS.get(points.shape[1])) is None:
        return _halves(points) if coarseness > 1 and points.size else copies(points)
    bands = round(bands / coarseness ** (1 / points.shape[1]))
    found = bands * _band(points[:, -1], bands)
    slabs = found.copy()
    for slab in np.unique(slabs) if points.shape[1] == 2 else ():
        own = slabs == slab
        first, last = (points[own] - points[own].mean(axis=0)).T
        found[own] += _band(first - last * (first @ last) / (last @ last + 1e-300), bands)  # across any ridge
    return found
