"""The points that importance sampling has drawn, each weighed against the mixture of all its proposals."""

from typing import NamedTuple

import numpy as np
from scipy import special

from pymc_wf.integration.interpolation import interpolate
from pymc_wf.integration.mixture import Mixture
from pymc_wf.integration.target import Target
from pymc_wf.model.process import Floats

_HOPELESS = 40.0  # log units of prior density, beyond which the likelihood is not asked
_RELEVANT = 12.0  # log units below the highest posterior density, within which values guide interpolation


class Round(NamedTuple):
    drawn: int
    proposal: Mixture
    on_branch: bool  # see `branches`


def _log_proposed(rounds: list[Round], points: Floats) -> Floats:
    """The log of Σ count × density, (2, N): over the usual rounds, and over those on branches."""
    sums = np.full((2, len(points)), -np.inf)
    for drawn, proposal, on_branch in rounds:
        row = int(on_branch)
        sums[row] = np.logaddexp(sums[row], np.log(drawn) + proposal.log_density(points))
    return sums


class WeightedPoints:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.rounds = list[Round]()
        self.points = np.empty((0, target.size))
        self.prior = np.empty(0)
        self.likelihood = np.empty(0)
        self._proposed = np.empty((2, 0))
        self.computed = np.empty(0, bool)  # whether the likelihood was not interpolated

    def add(self, proposal: Mixture, count: int, rng: np.random.Generator, on_branch: bool = False) -> None:
        new = proposal.draw(rng, count)
        self.rounds.append(Round(count, proposal, on_branch))
        earlier = np.logaddexp(self._proposed, _log_proposed(self.rounds[-1:], self.points))
        own = _log_proposed(self.rounds, new)
        prior = np.nan_to_num(self.target.log_prior(new), nan=-np.inf)
        likelihood = np.full(count, -np.inf)
        # A t's tails reach where the likelihood is dear and the prior leaves nothing to find.
        promise = prior - np.logaddexp(*own)
        asked = promise > np.median(promise) - _HOPELESS
        likelihood[asked] = self._interpolated(new[asked])
        missing = np.isnan(likelihood)
        likelihood[missing] = self.target.log_likelihood(new[missing])
        self.computed = np.append(self.computed, missing)
        self.points = np.vstack([self.points, new])
        self._proposed = np.hstack([earlier, own])
        self.prior = np.append(self.prior, prior)
        self.likelihood = np.append(self.likelihood, likelihood)

    def _interpolated(self, new: Floats) -> Floats:
        heights = self.prior + self.likelihood
        values = np.where(heights > heights.max(initial=-np.inf) - _RELEVANT, self.likelihood, -np.inf)
        return interpolate(self.points[self.computed], values[self.computed], new)

    @property
    def log_weights(self) -> Floats:
        return self.prior + self.likelihood - np.logaddexp(*self._proposed)

    @property
    def trunk_log_weights(self) -> Floats:
        """Each weight, times the chance that a point which lies there was not drawn on a branch."""
        return self.log_weights + self._proposed[0] - np.logaddexp(*self._proposed)

    @property
    def branch_share(self) -> float:
        """The rest of the weight."""
        return -float(
            np.expm1(special.logsumexp(self.trunk_log_weights) - special.logsumexp(self.log_weights))
        )

    def share_of_new(self, points: Floats, heights: Floats) -> Floats:
        """The share of the weight that each would take, if it had been drawn and had this log density."""
        log_weights = heights - np.logaddexp(*_log_proposed(self.rounds, points))
        return special.expit(log_weights - special.logsumexp(self.log_weights))
