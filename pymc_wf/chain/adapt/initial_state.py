"""A first state: paths near the data, whatever form the terms give them, and parameters spread out."""

import numpy as np
from scipy.linalg import solveh_banded

from pymc_wf.chain.driver import Chain
from pymc_wf.chain.log_density import LogDensity
from pymc_wf.model.process import Floats

_GRID = np.pi * (np.arange(48) + 0.5) / 48
_SPREADING = 120  # sweeps


def _pull(model: LogDensity, inputs: Floats, anchors: int) -> tuple[Floats, Floats]:
    """The mean and precision of the angle that each anchor's own terms favour."""
    fit = np.array([model.own_terms(inputs, np.full(anchors, np.sin(angle / 2) ** 2)) for angle in _GRID])
    fit[~np.isfinite(fit)] = -1e200
    weights = np.exp(fit - fit.max(axis=0))
    weights /= weights.sum(axis=0)
    mean = _GRID @ weights
    variance = ((_GRID[:, None] - mean) ** 2 * weights).sum(axis=0) + _GRID[0] ** 2
    return mean, np.maximum(1 / variance - 1 / _GRID.var(), 1e-3)


def smooth_paths(model: LogDensity, inputs: Floats) -> list[Floats]:
    """For each path, the angles (L, M) of a Brownian motion fitted to the anchors' own terms."""
    sizes = [path.size for path in model.paths]
    mean, precision = _pull(model, inputs, sum(sizes))
    stiffness, laws = [], model.laws(inputs)
    for path, law in zip(model.paths, laws, strict=True):
        rho = law.rho[:, np.searchsorted(law.changes[0], path.anchors, side="right")]
        # 0 after a locus's last anchor, so that one system serves all loci.
        stiffness.append(1 / np.maximum(np.diff(path.anchors, append=np.inf) / np.abs(rho), 1e-9).ravel())
    links = np.concatenate(stiffness)
    diagonal = precision + links + np.roll(links, 1)
    angles = solveh_banded([diagonal, -links], precision * mean, lower=True) if len(links) > 1 else mean
    parts = np.split(np.clip(angles, _GRID[0], _GRID[-1]), np.cumsum(sizes)[:-1])
    paths = [part.reshape(path.loci, -1) for part, path in zip(parts, model.paths, strict=True)]
    for found, law in zip(paths, laws, strict=True):
        for end in (0, 1):  # without mutation, a path that starts on a boundary stays there
            found[(law.x0[:, 0] == end) & ~law.theta[:, end::2].any(axis=1)] = end * np.pi
    return paths


def spread_parameters(chain: Chain) -> None:
    """Let each level of a hierarchy move before the one above it does.

    PyMC starts every variable at its prior's mean, where the density is unbounded as the prior's scale
    goes to 0. A scale that were free to move at once would run there and stay.
    """
    model = chain.model
    terms = len(model.term_spans)
    resting = chain.arrays["rounds"]["resting"]
    remote = [p for p in model.parameters if (p.spans[terms:, 1] < 0).all()]  # no law depends on these
    own = [chain.rounds_within(np.arange(p.at.start, p.at.stop)) for p in remote]
    for rounds in own:
        resting[rounds] = True
    unspread = sum(p.at.stop - p.at.start for p in model.parameters if (p.spans[terms:, 1] >= 0).any())
    for parameter, rounds in zip(remote[::-1], own[::-1], strict=True):
        if unspread > 1:
            chain.advance(_SPREADING)
            unspread = 0
        resting[rounds] = False
        unspread += parameter.at.stop - parameter.at.start
