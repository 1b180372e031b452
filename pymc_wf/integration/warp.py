"""Straightening a funnel, so that a Student t can cover it.

A few *governing* coordinates, such as a population's size or a hierarchy's spread, set how closely the data
fix the others. A proposal with one width for all their values misses the funnel's mouth, and the rare point
there takes most of the weight. So along each principal axis of the others, the mean and the log of the
variance are regressed on the governing coordinates, and the proposal is fitted to the standardised residuals.
"""

from dataclasses import dataclass

import numpy as np

from pymc_wf.model.process import Floats, Ints

_REACH = 3.0  # standard deviations of a governing coordinate, beyond which the regressions are held level
_RIDGE = 3.0  # in effective points that show no dependence
_ITERATIONS = 6  # of Fisher's scoring


@dataclass(frozen=True)
class Warp:
    governing: Ints  # (G,), like the next two
    centre: Floats
    spread: Floats
    rest: Ints  # (R,): the other coordinates
    axes: Floats  # (R, R): the principal ones, as columns
    means: Floats  # (1 + 2G, R): coefficients of `_design`
    log_variances: Floats  # likewise

    def _law(self, points: Floats) -> tuple[Floats, Floats]:
        """The mean and the log of the standard deviation along each axis."""
        design = _design((points[:, self.governing] - self.centre) / self.spread)
        return design @ self.means, design @ self.log_variances / 2

    def straighten(self, points: Floats) -> tuple[Floats, Floats]:
        """The points with residuals for their other coordinates, and the log Jacobian."""
        mean, log_scale = self._law(points)
        straight = points.copy()
        straight[:, self.rest] = (points[:, self.rest] @ self.axes - mean) / np.exp(log_scale)
        return straight, -log_scale.sum(axis=1)

    def bend(self, straight: Floats) -> Floats:
        """The inverse."""
        mean, log_scale = self._law(straight)
        points = straight.copy()
        points[:, self.rest] = (mean + straight[:, self.rest] * np.exp(log_scale)) @ self.axes.T
        return points


def _design(standard: Floats) -> Floats:
    held = standard.clip(-_REACH, _REACH)
    return np.column_stack([np.ones(len(held)), held, (np.hypot(held, 1) - 1)])


def fit_warp(points: Floats, weights: Floats, governing: Ints) -> Warp:
    """By weighted maximum likelihood for normal residuals. The weights sum to 1."""
    rest = np.setdiff1d(np.arange(points.shape[1]), governing)
    centre = weights @ points[:, governing]
    spread = np.sqrt(weights @ (points[:, governing] - centre) ** 2) + 1e-100
    design = _design((points[:, governing] - centre) / spread)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(points[:, rest].T, aweights=weights)))
    along = points[:, rest] @ axes
    ridge = np.diag(_RIDGE * (weights @ weights) * (np.arange(design.shape[1]) > 0))
    information = (design.T * weights) @ design + ridge
    log_variances = np.zeros((design.shape[1], len(rest)))
    log_variances[0] = np.log(np.maximum(variances, 1e-20))
    for _ in range(_ITERATIONS):
        precisions = np.exp(-design @ log_variances)
        held = precisions.T * weights
        weighted = design.T * (held / held.sum(axis=1, keepdims=True))[:, None]
        means = np.linalg.solve(weighted @ design + ridge, weighted @ along.T[..., None])[..., 0].T
        excess = (along - design @ means) ** 2 * precisions - 1
        step = np.linalg.solve(information, (design.T * weights) @ excess - ridge @ log_variances)
        log_variances += step.clip(-1, 1)
    return Warp(governing, centre, spread, rest, axes, means, log_variances)
