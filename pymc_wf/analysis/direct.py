"""The posterior of a locus without a Markov chain: `integration` applied to its likelihood."""

import numpy as np

from pymc_wf.analysis.likelihood import Draws, Likelihood, each
from pymc_wf.analysis.progress import Tracker
from pymc_wf.integration import IntegrationError, Target
from pymc_wf.model.process import Floats

MAX_PARAMETERS = 16  # not counting the dates of samples
_SWEEPS = 12.0  # times `Locus.unit_s`: selection that takes an allele from 5% to 95% over the series
_FEW_DATES = 4  # so few uncertain dates are fitted like any other parameter


class Scores:
    """A locus's parameters as the coordinates that `integration` wants: see `priors.Prior`."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, self.locus = likelihood, likelihood.locus
        self.names = sorted(self.locus.priors, key=lambda name: (name != "s", name == "date_position"))
        self.sizes = [int(np.prod(self.locus.shape(name))) for name in self.names]
        dates = len(self.locus.observed.ranged)
        self.minor = dates if dates > _FEW_DATES else 0

    def _split(self, points: Floats) -> tuple[Draws, Floats]:
        """Each parameter's scores, and the log Jacobian of the one coordinate that is not a score itself."""
        parts = np.split(points, np.cumsum(self.sizes), axis=1)
        scores = {
            name: part.reshape(len(points), *self.locus.shape(name))
            for name, part in zip(self.names, parts, strict=False)
        }
        if not {"s", "onset"} <= set(scores):
            return scores, np.zeros(len(points))
        locus = self.locus
        lasting = locus.selected_generations(locus.priors["onset"].value(scores["onset"]))
        share = lasting / locus.selected_generations(locus.observed.dates[0])
        return scores | {"s": (scores["s"].T / share).T}, -np.log(share) * np.prod(locus.shape("s"))

    def parameters(self, points: Floats) -> Draws:
        return {name: self.locus.priors[name].value(score) for name, score in self._split(points)[0].items()}

    def log_prior(self, points: Floats) -> Floats:
        scores, total = self._split(points)
        for name, score in scores.items():
            total = total + self.locus.priors[name].log_density(score).reshape(len(points), -1).sum(axis=1)
        return total

    def target(self, tracker: Tracker) -> Target:
        def log_likelihood(points: Floats) -> Floats:
            draws = tracker.follow(each(self.parameters(points), len(points)), "Likelihoods")
            values = np.fromiter(map(self.likelihood, draws), float, len(points))
            if np.isnan(values).any():
                raise IntegrationError(
                    "the likelihood could not be computed at some values that the priors allow"
                )
            return values

        if (major := sum(self.sizes) - self.minor) > MAX_PARAMETERS:
            raise IntegrationError(f"it takes at most {MAX_PARAMETERS} parameters, and there are {major}")
        return Target(sum(self.sizes), self.log_prior, log_likelihood, self.minor, *self._first_look())

    def _first_look(self) -> tuple[Floats, Floats]:
        """The whole of each prior, but for s only the part nearest to 0 that makes a few sweeps."""
        centre, scale, locus = np.zeros(sum(self.sizes)), np.ones(sum(self.sizes)), self.locus
        if "s" in locus.priors:
            scores = np.linspace(-2, 2, 4001)
            values = locus.priors["s"].value(scores)
            nearest = values[np.argmin(np.abs(values))]
            low, high = np.interp(nearest + _SWEEPS * locus.unit_s * np.array([-1, 1]), values, scores)
            own = slice(0, self.sizes[0])
            centre[own], scale[own] = (low + high) / 2, np.clip((high - low) / 2, 1e-6, 1)
        return centre, scale
