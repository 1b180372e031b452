"""Finding a posterior of many parameters on a stand-in for its dear likelihood.

A proposal that is fitted to weighted points moves about one standard deviation a round, and in ten dimensions
it takes a dozen rounds to arrive. But the log-likelihood's values say more than the weights do: a quadratic
through them points at the peak. So rounds are rehearsed on that quadratic, which costs nothing. This only
shapes the next proposal; a poor quadratic wastes a round, and cannot change the answer.

Likewise a regression finds where hundreds of minor coordinates lean, long before their weighted means would.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import linalg, special, stats

from pymc_wf.integration.mixture import Mixture, bearable_power, fit_mixture
from pymc_wf.integration.target import Target
from pymc_wf.model.process import Floats

_SURPLUS = 1.3, 4  # the fewest and the most points for each coefficient of the quadratic
_ROUNDS = 4  # between real ones: more would go where the quadratic is only extrapolation
_POINTS = 300  # for each parameter, in a round
_EFFECTIVE_SHARE = 0.1  # of those, under the tempered weights
_CENTRAL = 0.8  # the share of the points that the slopes are taken from
_RIDGE = 1e-6  # only so that the equations can be solved
_STEEPEST = 1.0  # a steeper slope soon bends
_CAUTION = 0.8  # the power of the quadratic, as real tails are heavier


def _terms(points: Floats) -> Floats:
    """Those of a quadratic: the constant, the coordinates, and their products."""
    rows, columns = np.triu_indices(points.shape[1])
    return np.column_stack([np.ones(len(points)), points, points[:, rows] * points[:, columns]])


def _fit_quadratic(features: Floats, values: Floats) -> Callable[[Floats], Floats]:
    """By least squares. It is made flat along any axis on which it curves upwards."""
    centre = features.mean(axis=0)
    _, lengths, axes = np.linalg.svd(features - centre, full_matrices=False)
    whiten = axes.T / (lengths + 1e-12 * lengths[0]) * np.sqrt(len(features))
    standard = (features - centre) @ whiten
    size = len(centre)
    found = np.linalg.lstsq(_terms(standard), values)[0]
    upper = np.zeros((size, size))
    upper[np.triu_indices(size)] = found[1 + size :]
    bends, directions = np.linalg.eigh((upper + upper.T) / 2)
    slopes = found[1 : 1 + size] @ directions

    def quadratic(at: Floats) -> Floats:
        along = (at - centre) @ whiten @ directions
        return along @ slopes + along**2 @ np.minimum(bends, 0)

    return quadratic


def rehearse(
    target: Target, proposal: Mixture, points: Floats, likelihood: Floats, rng: np.random.Generator
) -> Mixture:
    """A better proposal, given the log-likelihood at `points`; or the same, if they are too few."""
    heights = likelihood + target.major_prior(points)
    features = target.features(points)
    coefficients = _terms(features[:1]).size
    best = np.argsort(-heights)[: min(_SURPLUS[1] * coefficients, np.isfinite(heights).sum())]
    if len(best) < _SURPLUS[0] * coefficients:
        return proposal
    quadratic = _fit_quadratic(features[best], likelihood[best])
    for _ in range(_ROUNDS):
        tried = target.major_only(proposal.draw(rng, _POINTS * target.major))
        logs = target.log_prior(tried) + _CAUTION * quadratic(target.features(tried))
        logs = np.nan_to_num(logs - proposal.log_density(tried), nan=-np.inf, neginf=-np.inf)
        power = bearable_power(logs, _EFFECTIVE_SHARE * len(tried), 1.0)
        fitted = fit_mixture(tried[:, : target.major], special.softmax(power * logs), 0, target.governing)
        proposal = replace(fitted, shift=proposal.shift)
    return proposal


def lean(target: Target, proposals: list[Mixture], points: Floats, likelihood: Floats) -> list[Mixture]:
    """The proposals, with their minor coordinates moved by the log-likelihood's slope in each.

    That is where a unit normal goes when it is tilted. It takes the latest points, and needs enough of them.
    """
    coefficients = _terms(target.features(points[:1])).size + target.minor
    latest = np.flatnonzero(np.isfinite(likelihood))[-_SURPLUS[1] * coefficients :]
    if not target.minor or len(latest) < 2 * coefficients:
        return proposals
    # Far from the peak the slopes are others, and a quadratic fails.
    density = proposals[0].log_density(target.major_only(points[latest]))
    latest = latest[np.argsort(-density)[: int(_CENTRAL * len(latest))]]
    major = _terms(stats.zscore(target.features(points[latest])))
    design = np.hstack([major, points[latest, target.major :]])
    ridge = _RIDGE * np.eye(coefficients)
    found = linalg.solve(design.T @ design + ridge, design.T @ likelihood[latest], assume_a="pos")
    noise = (
        np.mean((likelihood[latest] - design @ found) ** 2) * len(latest) / (len(latest) - coefficients) ** 2
    )
    slopes = found[major.shape[1] :]
    shift = (slopes * max(1 - noise / np.mean(slopes**2), 0)).clip(-_STEEPEST, _STEEPEST)
    return [replace(proposal, shift=shift) for proposal in proposals]
