"""The points that importance sampling has drawn, each weighed against the mixture of all its proposals."""

import numpy as np

from pymc_wf.integration.interpolation import interpolate
from pymc_wf.integration.mixture import Mixture
from pymc_wf.integration.target import Target
from pymc_wf.model.process import Floats

_HOPELESS = 40.0  # log units of prior density, beyond which the likelihood is not asked
_RELEVANT = 12.0  # log units below the highest posterior density, within which values guide interpolation


Round = tuple[int, Mixture]  # so many points from this proposal


def _log_proposed(rounds: list[Round], points: Floats) -> Floats:
    return np.logaddexp.reduce([np.log(count) + proposal.log_density(points) for count, proposal in rounds])


class WeightedPoints:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.rounds = list[Round]()
        self.points = np.empty((0, target.size))
        self.prior = np.empty(0)
        self.likelihood = np.empty(0)
        self._proposed = np.empty(0)  # the log of Σ count × density, over the rounds
        self.computed = np.empty(0, bool)  # whether the likelihood was not interpolated

    def add(self, proposal: Mixture, count: int, rng: np.random.Generator) -> None:
        new = proposal.draw(rng, count)
        self.rounds.append((count, proposal))
        earlier = np.logaddexp(self._proposed, np.log(count) + proposal.log_density(self.points))
        own = _log_proposed(self.rounds, new)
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

    def share_of(self, rounds: list[Round]) -> Floats:
        """The chance that each point, given where it lies, came from one of these rounds."""
        if not rounds:
            return np.zeros(len(self.points))
        return np.exp(np.minimum(_log_proposed(rounds, self.points) - self._proposed, 0.0))
