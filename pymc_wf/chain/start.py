"""A first path that is near the data, whatever form the model's terms give them."""

import numpy as np
from scipy.linalg import solveh_banded

from pymc_wf.chain.geometry import drift_times
from pymc_wf.chain.model import Model
from pymc_wf.process import Floats

_GRID = np.pi * (np.arange(48) + 0.5) / 48


def _pull(model: Model, inputs: Floats, anchors: int) -> tuple[Floats, Floats]:
    """The mean and precision of the angle that each anchor's own terms favour."""
    fit = np.array([model.own_terms(inputs, np.full(anchors, np.sin(angle / 2) ** 2)) for angle in _GRID])
    fit[~np.isfinite(fit)] = -1e200
    weights = np.exp(fit - fit.max(axis=0))
    weights /= weights.sum(axis=0)
    mean = _GRID @ weights
    variance = ((_GRID[:, None] - mean) ** 2 * weights).sum(axis=0) + _GRID[0] ** 2
    return mean, np.maximum(1 / variance - 1 / _GRID.var(), 1e-3)


def smooth_paths(model: Model, inputs: Floats) -> list[Floats]:
    """For each path, the angles (L, M) of a Brownian motion fitted to the anchors' own terms."""
    sizes = [len(path.rho) * len(path.anchors) for path in model.paths]
    mean, precision = _pull(model, inputs, sum(sizes))
    stiffness = []
    for path in model.paths:  # 0 after a locus's last anchor, so that one system serves all loci
        stiffness.append(
            1 / np.maximum(np.diff(drift_times(path, path.anchors), append=np.inf), 1e-9).ravel()
        )
    links = np.concatenate(stiffness)
    diagonal = precision + links + np.roll(links, 1)
    angles = solveh_banded([diagonal, -links], precision * mean, lower=True) if len(links) > 1 else mean
    parts = np.split(np.clip(angles, _GRID[0], _GRID[-1]), np.cumsum(sizes)[:-1])
    paths = [part.reshape(len(path.rho), -1) for part, path in zip(parts, model.paths, strict=True)]
    for found, path, (_, x0) in zip(paths, model.paths, model.starts(inputs), strict=True):
        for end in (0, 1):  # without mutation, a path that starts on a boundary stays there
            found[(x0 == end) & (path.theta[:, end] == 0)] = end * np.pi
    return paths
