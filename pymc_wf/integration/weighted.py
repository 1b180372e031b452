"""The points that importance sampling has drawn, each weighed against the mixture of all its proposals.

A proposal that was fitted to a point overstates the density there, and most in the tails, which would narrow
the posterior. So the points are dealt in turn into folds, and each fold may have a proposal of its own,
fitted to the other folds.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from pymc_wf.integration.interpolation import interpolate
from pymc_wf.integration.mixture import Mixture
from pymc_wf.integration.target import Target
from pymc_wf.model.process import Floats

FOLDS = 4  # more would fit each proposal to a few more points, but take more fits
_HOPELESS = 40.0  # log units of prior density, beyond which the likelihood is not asked
_RELEVANT = 12.0  # log units below the highest posterior density, within which values guide interpolation


class Round(NamedTuple):
    drawn: int
    proposals: list[Mixture]  # one for all the folds, or one for each
    on_branch: bool  # see `branches`

    def draw(self, rng: np.random.Generator) -> Floats:
        parts = [proposal.draw(rng, self.drawn // len(self.proposals)) for proposal in self.proposals]
        return np.stack(parts, axis=1).reshape(self.drawn, -1)

    def log_density(self, points: Floats) -> Floats:
        found = np.empty(len(points))
        for fold, proposal in enumerate(self.proposals):
            own = slice(fold, None, len(self.proposals))
            found[own] = proposal.log_density(points[own])
        return found


def _log_proposed(rounds: list[Round], points: Floats) -> Floats:
    """The log of Σ count × density, (2, N): over the usual rounds, and over those on branches."""
    sums = np.full((2, len(points)), -np.inf)
    for own in rounds:
        row = int(own.on_branch)
        sums[row] = np.logaddexp(sums[row], np.log(own.drawn) + own.log_density(points))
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

    def add(
        self, proposals: list[Mixture], count: int, rng: np.random.Generator, on_branch: bool = False
    ) -> None:
        """A round of `count` points, or the few more that fill every fold."""
        count += -count % FOLDS
        self.rounds.append(Round(count, proposals, on_branch))
        new = self.rounds[-1].draw(rng)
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
