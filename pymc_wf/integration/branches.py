"""Looking for a bend at either end of a thin ridge.

Where the counts fix only a sum, as of selection in two epochs, the posterior is a ridge. It bends where one
term saturates: once selection has taken an allele to its balance with mutation, more changes nothing. A
proposal that fits either side of the bend never draws from the other, and no weight shows what is missed.
So the crest is followed out of the points, and if it leads to weight it gets a proposal of its own.
"""

from collections.abc import Iterator
from itertools import pairwise, product

import numpy as np
from scipy import linalg, special

from pymc_wf.integration.crest import walk
from pymc_wf.integration.mixture import Mixture, bearable_power, effective_points
from pymc_wf.integration.weighted import WeightedPoints
from pymc_wf.model.process import Floats, Ints

_THIN = 0.15  # a ridge's width over its length, each as a standard deviation
_TIP = 0.02  # the share of the weight that makes a ridge's tip
_SHOULDER = 0.15  # and that beyond its shoulder, which in a normal law is one standard deviation short of it
_ABRUPT = 0.6  # the most standard deviations between the two, at an end that looks cut off
_CURVED = 2.0  # how much wider than its end a ridge must be as a whole, to look curved
_NEAR = 5  # effective points for each coordinate, from which the ridge's shape near its end is taken
_FIRST_STEP = 0.25  # of a walk, in standard deviations
_ROUNDING = 1e-12  # of each variance, added so that a difference of shapes stays positive
_LOOK = 80  # points, in a look along the branches
_FOUND = 0.01  # a share of the weight that must not be missed
_SURPLUS = 2.0  # of points over the branches' share, as their shapes are only guesses
_PATIENCE = 4  # the growth of the effective points between looks

Component = tuple[float, Floats, Floats]  # of a mixture: its log share, its mean, and its shape


def _outermost(scores: Floats, weights: Floats, share: float) -> Ints:
    order = np.argsort(-scores)
    return order[: np.searchsorted(weights[order].cumsum(), share) + 1]


def _given(covariance: Floats, axis: int) -> tuple[Floats, Floats]:
    """The coordinates' slopes on one of them, and their covariance about that line."""
    slopes = covariance[axis] / covariance[axis, axis]
    return slopes, covariance - np.outer(slopes, covariance[axis])


class _End:
    """One end of the weighted points along an axis, and their shape near it. `whole` is their covariance."""

    def __init__(self, pool: WeightedPoints, weights: Floats, whole: Floats, axis: int, way: int) -> None:
        self._pool = pool
        self._axis = axis
        target = pool.target
        major = pool.points[:, : target.major]
        self._whole = whole
        self._length = np.sqrt(self._whole[axis, axis])
        scores = way * major[:, axis] / self._length
        tip = _outermost(scores, weights, _TIP)
        shoulder = _outermost(scores, weights, _SHOULDER)
        # Capped, as a single heavy point has no shape.
        capped = np.minimum(weights, weights @ weights)
        near = _outermost(scores, capped, max(_NEAR * target.major * float(capped.max()), _TIP))
        self._start = pool.points[shoulder[np.argmax((pool.prior + pool.likelihood)[shoulder])]]
        self._is_abrupt = scores[tip[-1]] - scores[shoulder[-1]] < _ABRUPT
        slopes, self._section = _given(np.cov(major[near].T, aweights=capped[near]), axis)
        others = np.delete(np.eye(target.major), axis, axis=0)
        variances, directions = np.linalg.eigh(others @ self._section @ others.T)
        thin = (variances > 0) & (variances < (_THIN * self._length) ** 2)
        self._widths = np.sqrt(variances[thin])
        self._across = directions[:, thin].T @ others
        # In the wide directions the slopes are mostly noise, which would lead a walk downhill.
        self._heading = way * (np.eye(target.major)[axis] + slopes @ self._across.T @ self._across)

    @property
    def may_go_on(self) -> bool:
        """Whether it is thin, and stops abruptly, curves, or is nearly fixed by the other coordinates."""
        if not len(self._widths):
            return False
        overall = np.diagonal(self._across @ _given(self._whole, self._axis)[1] @ self._across.T) ** 0.5
        free = np.linalg.inv(self._whole)[self._axis, self._axis] ** -0.5
        return bool(
            self._is_abrupt or (overall > _CURVED * self._widths).any() or free < _THIN * self._length
        )

    def beyond(self) -> Iterator[Component]:
        """One for each step of a walk out of it, if the walk finds what the points lack."""
        target = self._pool.target
        with_minor = np.eye(target.major, target.size)
        first_step = _FIRST_STEP * self._length * self._heading @ with_minor
        # The same widths, but along coordinates where that is possible, as each may change on its own.
        _, upper, order = linalg.qr(self._widths[:, None] * self._across, pivoting=True)
        across = upper[:, np.argsort(order)]
        trail = walk(target.log_density, self._start, first_step, across @ with_minor)
        points, heights, _ = map(np.array, zip(*trail, strict=True))
        if not self._pool.share_of_new(points, heights).max() > _FOUND:
            return
        wide = self._section - across.T @ across + _ROUNDING * np.diag(self._whole.diagonal())
        for before, stop in pairwise(trail):
            step = with_minor @ (stop.point - before.point)
            thin = stop.across @ with_minor.T
            log_mass = stop.log_mass + np.log(abs(step[self._axis]))
            shape = wide + thin.T @ thin + np.outer(step, step) / 4
            yield log_mass, with_minor @ stop.point - step / 2, shape


def _along_branches(pool: WeightedPoints, least: float) -> Mixture | None:
    """A proposal that runs on from the ends of the points' ridge; None if nothing lies there."""
    # Tempered if need be, to leave the `least` effective points.
    weights = special.softmax(bearable_power(pool.trunk_log_weights, least, 1.0) * pool.trunk_log_weights)
    whole = np.cov(pool.points[:, : pool.target.major].T, aweights=weights)
    ends = (_End(pool, weights, whole, axis, way) for axis, way in product(range(len(whole)), (-1, 1)))
    found = [part for end in ends if end.may_go_on for part in end.beyond()]
    if not found:
        return None
    log_masses, means, shapes = map(np.array, zip(*found, strict=True))
    shares = special.softmax(log_masses / 2)  # more even than the masses, so that the far end is seen
    return Mixture(shares, means, np.linalg.cholesky(shapes), pool.rounds[-1].proposals[0].shift)


class Branches:
    """Looks for them as the effective points grow from `least`, and draws there while they hold weight."""

    def __init__(self, pool: WeightedPoints, least: float) -> None:
        self._pool = pool
        self._least = least
        self._due = least
        self._proposal: Mixture | None = None

    def explore(self, count: int, rng: np.random.Generator) -> None:
        """After a round of `count` points."""
        pool = self._pool
        effective = effective_points(pool.log_weights)
        found = None
        if effective >= self._due and pool.target.major > 1:
            self._due = _PATIENCE * effective
            found = _along_branches(pool, self._least)
        self._proposal = found or self._proposal
        share = pool.branch_share
        if self._proposal and (found or share >= _FOUND):
            pool.add([self._proposal], max(int(_SURPLUS * share * count), _LOOK), rng, on_branch=True)
