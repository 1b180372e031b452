"""The posterior of several parameters, by adaptive importance sampling.

Points are drawn in rounds. The first proposal is broad; each later one is fitted to all the points so far,
under a power of their weights that leaves enough of them effective, so that no mode is dropped early.
Every point is weighed against the mixture of all the proposals (Cornuet et al. 2012), so none is wasted.
The check is the effective number of points, and Pareto's k of the largest weights (Vehtari et al. 2024).

All that may be done on a rough likelihood. The draws are then weighted again, by the exact one over it.
"""

from dataclasses import replace

import numpy as np
from scipy import optimize, special

from pymc_wf.integration.interpolation import interpolate
from pymc_wf.integration.mixture import Mixture, bearable_power, effective_points, fit_mixture
from pymc_wf.integration.rehearsal import lean, rehearse
from pymc_wf.integration.target import FEW, Integral, IntegrationError, Target
from pymc_wf.model.process import Floats, Ints

MAX_PARETO_K = 0.7
MIN_EFFICIENCY = 0.04  # effective points for each one drawn, below which a Markov chain would be quicker
MAX_ROUNDS = 150
# Resampling adds noise of its own, so this share of the draws as effective points leaves the draws worth
# about 60% of their number. With fewer points than the least, Pareto's k has too short a tail to go by.
EFFECTIVE_SHARE = 0.72
LEAST_EFFECTIVE = 300
_LEAST_KEPT = 0.9  # of the draws' worth, under the exact likelihood's weights; or else all is done again
_HOPELESS = 40.0  # log units of prior density, beyond which the likelihood is not asked
_RELEVANT = 12.0  # log units below the highest posterior density, within which values guide interpolation


class _Points:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.rounds = list[tuple[int, Mixture]]()
        self.points = np.empty((0, target.size))
        self.prior = np.empty(0)
        self.likelihood = np.empty(0)
        self._proposed = np.empty(0)  # the log of Σ count × density, over the rounds
        self.computed = np.empty(0, bool)  # whether the likelihood was not interpolated

    def add(self, proposal: Mixture, count: int, rng: np.random.Generator) -> None:
        new = proposal.draw(rng, count)
        self.rounds.append((count, proposal))
        earlier = np.logaddexp(self._proposed, np.log(count) + proposal.log_density(self.points))
        own = np.logaddexp.reduce([np.log(size) + mixture.log_density(new) for size, mixture in self.rounds])
        prior = np.nan_to_num(self.target.log_prior(new), nan=-np.inf)
        likelihood = np.full(count, -np.inf)
        # A t's tails reach where the likelihood is dear and the prior leaves nothing to find.
        asked = prior - own > np.median(prior - own) - _HOPELESS
        likelihood[asked] = self._interpolated(new[asked])
        missing = np.isnan(likelihood)
        likelihood[missing] = self.target.log_likelihood(new[missing])
        self.computed = np.append(self.computed, missing)
        self.points = np.vstack([self.points, new])
        self._proposed = np.append(earlier, own)
        self.prior = np.append(self.prior, prior)
        self.likelihood = np.append(self.likelihood, likelihood)

    def _interpolated(self, new: Floats) -> Floats:
        heights = self.prior + self.likelihood
        values = np.where(heights > heights.max(initial=-np.inf) - _RELEVANT, self.likelihood, -np.inf)
        return interpolate(self.points[self.computed], values[self.computed], new)

    @property
    def log_weights(self) -> Floats:
        return self.prior + self.likelihood - self._proposed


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


def _finished(pool: _Points, draws: int, k: float, rng: np.random.Generator) -> Integral:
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
    error = np.sqrt(1 / effective_points(pool.log_weights) - 1 / len(order))
    worth = draws**2 / (np.bincount(chosen) ** 2).sum()
    return Integral("importance sampling", pool.points[chosen], log_evidence, error, cost, worth, k)


def importance_sample(target: Target, draws: int, rng: np.random.Generator) -> Integral:
    least_wanted = max(EFFECTIVE_SHARE * draws, LEAST_EFFECTIVE)
    least = 40 + 30 * target.major  # points in a round, enough to fit a covariance to
    pool = _Points(target)
    proposal = Mixture.first(target)
    count = least
    most_effective = 0.0  # one point in a corner can take most of the weight, until a proposal turns to it
    for _ in range(MAX_ROUNDS):
        pool.add(proposal, count, rng)
        drawn = len(pool.points)
        if np.isfinite(pool.log_weights).sum() < least / 4:
            if drawn > 20 * least:
                raise IntegrationError("almost no draw from the priors can give the counts")
            if np.isfinite(pool.log_weights).any():
                heights = target.major_prior(pool.points) + pool.likelihood
                proposal = proposal.closing_in(pool.points[np.nanargmax(heights)])
            continue
        effective = effective_points(pool.log_weights)
        k = pareto_k(pool.log_weights) if effective >= least_wanted else 0.0
        wanted = least_wanted * (1 + np.clip(k, 0, 0.5))  # under a heavy tail the count is too hopeful
        if effective >= wanted and k <= MAX_PARETO_K:
            return _finished(pool, draws, k, rng)
        most_effective = max(most_effective, effective)
        if drawn > 30 * least + most_effective / MIN_EFFICIENCY:
            break
        # A heavy tail is a corner that the proposals miss, and a high power turns the next one to it.
        power = bearable_power(pool.log_weights, least / 4, 4.0 if k > MAX_PARETO_K else 1.0)
        proposal = fit_mixture(
            pool.points, special.softmax(power * pool.log_weights), target.minor, target.governing
        )
        if power < 1 and target.major > FEW:
            proposal = rehearse(target, proposal, pool.points, pool.likelihood, rng)
        if target.minor:
            proposal = lean(target, proposal, pool.points, pool.likelihood)
        count = int(np.clip(1.2 * (wanted - effective), least, drawn / 2 + least)) if power >= 1 else least
    raise IntegrationError(
        f"only {effective_points(pool.log_weights):.0f} of {len(pool.points)} points were effective, with "
        f"Pareto's k = {pareto_k(pool.log_weights):.2f}"
    )
