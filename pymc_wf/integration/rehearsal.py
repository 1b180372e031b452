"""Finding a posterior of many parameters on a stand-in for its dear likelihood.

A proposal that is fitted to weighted points moves about one standard deviation a round, and in ten dimensions
it takes a dozen rounds to arrive. But the log-likelihood's values say more than the weights do: a quadratic
through them points at the peak. So rounds are rehearsed on that quadratic, which costs nothing. This only
shapes the next proposal; a poor quadratic wastes a round, and cannot change the answer.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from pymc_wf.integration.mixture import Mixture, bearable_power, fit_mixture
from pymc_wf.integration.target import Target
from pymc_wf.model.process import Floats

_SURPLUS = 1.3, 4  # the fewest and the most points for each coefficient of the quadratic
_ROUNDS = 4  # between real ones: more would go where the quadratic is only extrapolation
_POINTS = 300  # for each parameter, in a round
_EFFECTIVE_SHARE = 0.1  # of those, under the tempered weights
_CAUTION = 0.8  # the power of the quadratic, as real tails are heavier


def _fit_quadratic(features: Floats, values: Floats) -> Callable[[Floats], Floats]:
    """By least squares. It is made flat along any axis on which it curves upwards."""
    centre = features.mean(axis=0)
    _, lengths, axes = np.linalg.svd(features - centre, full_matrices=False)
    whiten = axes.T / (lengths + 1e-12 * lengths[0]) * np.sqrt(len(features))
    standard = (features - centre) @ whiten
    size = len(centre)
    rows, columns = np.triu_indices(size)
    design = np.column_stack([np.ones(len(values)), standard, standard[:, rows] * standard[:, columns]])
    found = np.linalg.lstsq(design, values)[0]
    upper = np.zeros((size, size))
    upper[rows, columns] = found[1 + size :]
    bends, directions = np.linalg.eigh((upper + upper.T) / 2)
    slopes = found[1 : 1 + size] @ directions

    def quadratic(at: Floats) -> Floats:
        along = (at - centre) @ whiten @ directions
        return along @ slopes + along**2 @ np.minimum(bends, 0)

    return quadratic


def rehearse(
    target: Target,
    proposal: Mixture,
    points: Floats,
    likelihood: Floats,
    heights: Floats,
    rng: np.random.Generator,
) -> Mixture:
    """A better proposal, given the log-likelihood and log posterior at `points`; or the same, if too few."""
    features = target.features(points)
    coefficients = (features.shape[1] + 1) * (features.shape[1] + 2) // 2
    best = np.argsort(-heights)[: min(_SURPLUS[1] * coefficients, np.isfinite(heights).sum())]
    if len(best) < _SURPLUS[0] * coefficients:
        return proposal
    quadratic = _fit_quadratic(features[best], likelihood[best])
    for _ in range(_ROUNDS):
        tried = proposal.draw(rng, _POINTS * target.major)
        logs = target.log_prior(tried) + _CAUTION * quadratic(target.features(tried))
        logs = np.nan_to_num(logs - proposal.log_density(tried), nan=-np.inf, neginf=-np.inf)
        power = bearable_power(logs, _EFFECTIVE_SHARE * len(tried), 1.0)
        proposal = fit_mixture(tried, special.softmax(power * logs), target.minor, target.governing)
    return proposal
