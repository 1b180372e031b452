"""Looking for a bend at either end of a thin ridge.

Where the counts fix only a sum, as of selection in two epochs, the posterior is a ridge. It bends where one
term saturates: once selection has taken an allele to its balance with mutation, more changes nothing. Past
the bend the posterior runs along that term's own axis, where a proposal that fits the ridge never goes.
"""

import numpy as np
from scipy import special

from pymc_wf.integration.mixture import Mixture, effective_points
from pymc_wf.integration.weighted import Round, WeightedPoints
from pymc_wf.model.process import Floats

_THIN = 0.02  # the variance across a ridge, with each coordinate standardised: a correlation of 0.98
_INVOLVED = 0.3  # a coordinate's least part in that direction
_END = 0.005  # the share of the weight that lies beyond a ridge's end
_REACH = 0.7  # along an axis, where the prior has a scale of about 1
_LOOK = 80  # points, in a look for branches
_FOUND = 0.01  # their share of the weight, past which every round draws along them
_SURPLUS = 2.0  # of points over that share, as some of the axes lead nowhere


def _along_branches(points: Floats, weights: Floats, minor: int) -> Mixture | None:
    """A proposal that runs on from each end of the points' ridge, along each axis; None if there is none."""
    major = points[:, : points.shape[1] - minor]
    covariance = np.atleast_2d(np.cov(major.T, aweights=weights))
    spread = np.sqrt(covariance.diagonal())
    variances, axes = np.linalg.eigh(covariance / np.outer(spread, spread))
    involved = (np.abs(axes[:, variances < _THIN]) > _INVOLVED).any(axis=1)
    means = []
    roots = []
    for axis in np.flatnonzero(involved):
        along = np.eye(len(spread))[axis]
        given_axis = covariance - np.outer(covariance[axis], covariance[axis]) / covariance[axis, axis]
        for way in (-1, 1):
            order = np.argsort(-way * major[:, axis])
            end = order[: np.searchsorted(weights[order].cumsum(), _END) + 1]
            means.append(np.average(major[end], axis=0, weights=weights[end]) + way * _REACH * along)
            roots.append(np.linalg.cholesky(given_axis + np.diag(_REACH**2 * along)))
    if not means:
        return None
    return Mixture(np.full(len(means), 1 / len(means)), np.array(means), np.array(roots), np.zeros(minor))


class Branches:
    """Draws along them each time the effective points double from `first`, and always if they hold weight."""

    def __init__(self, pool: WeightedPoints, first: float) -> None:
        self._pool = pool
        self._due = first
        self._rounds = list[Round]()

    def log_weights_without(self) -> Floats:
        """Those of the rest of the posterior, which the usual proposal is to cover."""
        with np.errstate(divide="ignore"):
            return self._pool.log_weights + np.log1p(-self._pool.share_of(self._rounds))

    def explore(self, count: int, rng: np.random.Generator) -> None:
        """After a round of `count` points."""
        pool = self._pool
        share = special.softmax(pool.log_weights) @ pool.share_of(self._rounds)
        without = self.log_weights_without()
        effective = effective_points(without)
        if share < _FOUND and effective < self._due:
            return
        self._due = max(self._due, 2 * effective)
        proposal = _along_branches(pool.points, special.softmax(without), pool.target.minor)
        if share >= _FOUND:
            proposal = proposal or self._rounds[-1][1]
        if proposal:
            pool.add(proposal, max(int(_SURPLUS * share * count), _LOOK), rng)
            self._rounds.append(pool.rounds[-1])
