"""The posterior of a locus without a Markov chain: `integration` applied to its likelihood."""

import heapq

import numpy as np

from pymc_wf.analysis.likelihood import Draws, Likelihood, each
from pymc_wf.integration import IntegrationError, Target
from pymc_wf.model.process import Floats
from pymc_wf.study.progress import Tracker

MAX_PARAMETERS = 16  # not counting the dates of samples
_SWEEPS = 4.0  # times `Locus.unit_s`: the first look reaches about two in the log odds either side
# Log units behind the best point. The first is enough to have no weight; but the search needs a few points to
# steer by, and takes them from as far back as the second.
NEGLIGIBLE, _HOPELESS = 25.0, 100.0
_FEW_DATES = 4  # so few uncertain dates are fitted like any other parameter


class Scores:
    """A locus's parameters as the coordinates that `integration` wants: see `priors.Prior`.

    `stretch` widens the prior on s about 0.
    """

    def __init__(self, likelihood: Likelihood, stretch: float = 1.0) -> None:
        self.likelihood, self.locus, self.stretch = likelihood, likelihood.locus, stretch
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
        draws = {name: self.locus.priors[name].value(score) for name, score in self._split(points)[0].items()}
        return {name: self.stretch * values if name == "s" else values for name, values in draws.items()}

    def log_prior(self, points: Floats) -> Floats:
        scores, total = self._split(points)
        for name, score in scores.items():
            total = total + self.locus.priors[name].log_density(score).reshape(len(points), -1).sum(axis=1)
        return total

    def target(self, tracker: Tracker) -> Target:
        major = sum(self.sizes) - self.minor
        leaders = [-np.inf] * (1 if major == 1 else 12 + 8 * major)  # the best log posteriors, as a heap
        best, (centre, scale) = -np.inf, self._first_look()

        def log_likelihood(points: Floats) -> Floats:
            """A point far behind the best is dear and weightless, so it is only shown to be so."""
            nonlocal best
            priors, values = self.log_prior(points), np.empty(len(points))
            order = np.argsort(
                (((points - centre) / scale) ** 2).sum(axis=1)
            )  # likely points first, to set a floor
            draws = each(self.parameters(points[order]), len(points))
            for i, draw in zip(order, tracker.follow(draws, "Likelihoods"), strict=True):
                floor = max(min(best - NEGLIGIBLE, leaders[0]), best - _HOPELESS)
                values[i] = self.likelihood(draw, floor - priors[i])
                if np.isnan(values[i]):
                    raise IntegrationError(
                        "the likelihood is out of reach at some values that the priors allow"
                    )
                heapq.heappushpop(leaders, values[i] + priors[i])
                best = max(best, values[i] + priors[i])
            return values

        if major > MAX_PARAMETERS:
            raise IntegrationError(f"it takes at most {MAX_PARAMETERS} parameters, and there are {major}")
        return Target(sum(self.sizes), self.log_prior, log_likelihood, self.minor, centre, scale)

    def _first_look(self) -> tuple[Floats, Floats]:
        """The whole of each prior, but for s and a birth only the part about their rough values."""
        centre, scale, locus = np.zeros(sum(self.sizes)), np.ones(sum(self.sizes)), self.locus
        if "s" in locus.priors:
            scores = np.linspace(-4, 4, 4001)
            values = self.stretch * locus.priors["s"].value(scores)
            rough = np.clip(np.ravel(locus.rough_s), values[0], values[-1])
            low, high = (np.interp(rough + side * _SWEEPS * locus.unit_s, values, scores) for side in (-1, 1))
            centre[: len(rough)], scale[: len(rough)] = (low + high) / 2, np.clip((high - low) / 2, 1e-6, 1)
        if "lead" in locus.priors:
            at, scores = sum(self.sizes[: self.names.index("lead")]), np.linspace(-5, 2, 4001)
            low, high = np.interp(locus.rough_lead, locus.priors["lead"].value(scores), scores)
            centre[at], scale[at] = (low + high) / 2, np.clip((high - low) / 2, 0.2, 1)
        return centre, scale
