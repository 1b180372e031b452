"""The posterior of several parameters, by adaptive importance sampling.

Points are drawn in rounds. The first proposal is broad; each later one is fitted to all the points so far,
under a power of their weights that leaves enough of them effective, so that no mode is dropped early.
Every point is weighed against the mixture of all the proposals (Cornuet et al. 2012), so none is wasted.
Once the posterior is found, each fold of the points is left out of its own proposal's fit (`weighted`).
A thin ridge gets proposals of its own for any bends (`branches`).
The check is the effective number of points, and Pareto's k of the largest weights (Vehtari et al. 2024).

All that may be done on a rough likelihood. The draws are then weighted again, by the exact one over it.
"""

from dataclasses import replace

import numpy as np
from scipy import optimize, special

from pymc_wf.integration.branches import Branches
from pymc_wf.integration.mixture import SUPPORT, Mixture, bearable_power, effective_points, fit_mixture
from pymc_wf.integration.rehearsal import lean, rehearse
from pymc_wf.integration.target import FEW, Integral, IntegrationError, Target
from pymc_wf.integration.weighted import FOLDS, WeightedPoints
from pymc_wf.model.process import Floats, Ints

MAX_PARETO_K = 0.7
MIN_EFFICIENCY = 0.02  # effective points for each one drawn, below which it is left to a Markov chain
# A search that has taken so many rounds' worth of points has a posterior far from normal. It then gets more
# components, which is safe only because no fold is weighed against a fit to itself.
_STRUGGLE = 15
_SUPPORT_IN_STRUGGLE = 1.0
MAX_ROUNDS = 150
# Resampling adds noise of its own, so this share of the draws as effective points leaves the draws worth
# about 60% of their number. With fewer points than the least, Pareto's k has too short a tail to go by.
EFFECTIVE_SHARE = 0.72
LEAST_EFFECTIVE = 300
_LEAST_KEPT = 0.9  # of the draws' worth, under the exact likelihood's weights; or else all is done again


def pareto_k(log_weights: Floats) -> float:
    """The shape of the weights' upper tail, by the profile likelihood of a generalised Pareto law."""
    weights = np.sort(np.exp(log_weights - log_weights.max()))
    cut = int(min(len(weights) / 5, 3 * np.sqrt(len(weights))))
    tail = (weights[-cut:] - weights[-cut - 1]) / (1 - weights[-cut - 1])

    def shape(rate: float) -> float:
        return float(np.log1p(np.expm1(rate) * tail).mean())

    def loss(rate: float) -> float:
        return float(np.log(shape(rate) / np.expm1(rate)) + shape(rate))

    return shape(optimize.minimize_scalar(loss, bounds=(-5, 30)).x)


def resample(weights: Floats, draws: int, rng: np.random.Generator) -> Ints:
    """Systematic resampling. Copies stay side by side, so that ArviZ counts them as one effective draw."""
    at = np.searchsorted(np.cumsum(weights), (np.arange(draws) + rng.random()) / draws)
    return np.minimum(at, len(weights) - 1)


def _finished(pool: WeightedPoints, draws: int, k: float, rng: np.random.Generator) -> Integral:
    target = pool.target
    order = rng.permutation(len(pool.points))
    chosen = order[resample(special.softmax(pool.log_weights[order]), draws, rng)]
    log_evidence = special.logsumexp(pool.log_weights)
    cost = int(pool.computed.sum())
    if target.exact:
        distinct, which = np.unique(chosen, return_inverse=True)
        corrections = (target.exact(pool.points[distinct]) - pool.likelihood[distinct])[which]
        if not effective_points(corrections) >= _LEAST_KEPT * draws:
            return importance_sample(replace(target, log_likelihood=target.exact, exact=None), draws, rng)
        chosen = chosen[resample(special.softmax(corrections), draws, rng)]
        log_evidence += special.logsumexp(corrections) - np.log(draws)
        cost += len(distinct)
    effective = effective_points(pool.log_weights)
    error = np.sqrt(1 / effective - 1 / len(order))
    worth = draws**2 / (np.bincount(chosen) ** 2).sum()
    return Integral("importance sampling", pool.points[chosen], log_evidence, error, cost, worth, k)


def _fit(pool: WeightedPoints, log_weights: Floats, support: float = SUPPORT) -> Mixture:
    target = pool.target
    return fit_mixture(pool.points, special.softmax(log_weights), target.minor, target.governing, support)


def _searching(pool: WeightedPoints, power: float, old: int, rng: np.random.Generator) -> Mixture:
    """The next proposal while the weights must be tempered. The first `old` points were fitted before."""
    target = pool.target
    proposal = _fit(pool, power * pool.trunk_log_weights)
    if target.major > FEW:
        proposal = rehearse(target, proposal, pool.points, pool.likelihood, rng)
    # Tempering hides a lone heavy point from the fit, so its surroundings would never be explored.
    heaviest = int(np.argmax(pool.trunk_log_weights))
    return proposal.scouting(pool.points[heaviest]) if heaviest < old else proposal


def _fitted(pool: WeightedPoints, power: float, struggling: bool) -> list[Mixture]:
    """The next proposal of each fold, once the posterior has been found."""
    folds = np.arange(len(pool.points)) % FOLDS
    log_weights = power * pool.trunk_log_weights
    support = _SUPPORT_IN_STRUGGLE if struggling else SUPPORT
    return [_fit(pool, np.where(folds == fold, -np.inf, log_weights), support) for fold in range(FOLDS)]


def importance_sample(target: Target, draws: int, rng: np.random.Generator) -> Integral:
    least_wanted = max(EFFECTIVE_SHARE * draws, LEAST_EFFECTIVE)
    least = 40 + 30 * target.major  # points in a round, enough to fit a covariance to
    pool = WeightedPoints(target)
    branches = Branches(pool, least / 4)
    proposals = [Mixture.first(target)]
    count = least
    most_effective = 0.0  # one point in a corner can take most of the weight, until a proposal turns to it
    for _ in range(MAX_ROUNDS):
        pool.add(proposals, count, rng)
        drawn = len(pool.points)
        if np.isfinite(pool.log_weights).sum() < least / 4:
            if drawn > 20 * least:
                raise IntegrationError("almost no draw from the priors can give the counts")
            if np.isfinite(pool.log_weights).any():
                heights = target.major_prior(pool.points) + pool.likelihood
                proposals = [proposals[0].closing_in(pool.points[np.nanargmax(heights)])]
            continue
        branches.explore(count, rng)
        effective = effective_points(pool.log_weights)
        k = pareto_k(pool.log_weights) if effective >= least_wanted else 0.0
        wanted = least_wanted * (1 + np.clip(k, 0, 0.5))  # under a heavy tail the count is too hopeful
        if effective >= wanted and k <= MAX_PARETO_K:
            return _finished(pool, draws, k, rng)
        most_effective = max(most_effective, effective)
        if drawn > 30 * least + most_effective / MIN_EFFICIENCY:
            break
        # A heavy tail is a corner that the proposals miss, and a high power turns the next one to it.
        power = bearable_power(pool.trunk_log_weights, least / 4, 4.0 if k > MAX_PARETO_K else 1.0)
        if power >= 1:
            proposals = _fitted(pool, power, drawn > _STRUGGLE * least)
        else:
            proposals = [_searching(pool, power, drawn - count, rng)]
        proposals = lean(target, proposals, pool.points, pool.likelihood)
        count = int(np.clip(1.2 * (wanted - effective), least, drawn / 2 + least)) if power >= 1 else least
    raise IntegrationError(
        f"only {effective_points(pool.log_weights):.0f} of {len(pool.points)} points were effective, with "
        f"Pareto's k = {pareto_k(pool.log_weights):.2f}"
    )
