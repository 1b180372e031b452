"""The posterior of a locus without a Markov chain: `integration` applied to its likelihood."""

import math

import numpy as np

from pymc_wf.analysis.frugal import FrugalLikelihood, within_reach
from pymc_wf.analysis.likelihood import Draws, Likelihood, each
from pymc_wf.analysis.pooling import COMMON, PooledLikelihood
from pymc_wf.integration import Integral, IntegrationError, Target, integrate
from pymc_wf.integration.interpolation import MAX_SIZE
from pymc_wf.model.process import Floats
from pymc_wf.study.progress import Tracker

MAX_PARAMETERS = 30  # not counting the dates of samples; with more, too few points are effective
_SCORES = np.linspace(-5, 5, 5001)  # at which a prior is tabulated, to find the scores of a guess


class Scores:
    """A model's free parameters as the coordinates that `integration` wants: see `priors.Prior`.

    `stretch` widens the prior on s about 0.
    """

    def __init__(self, likelihood: Likelihood | PooledLikelihood, stretch: float = 1.0) -> None:
        self.likelihood = likelihood
        self.model = model = likelihood.model
        self.stretch = stretch
        free = COMMON if isinstance(likelihood, PooledLikelihood) else model.priors
        self.names = sorted(free, key=lambda name: model.parameters[name].minor)
        self.sizes = [math.prod(model.shape(name)) for name in self.names]
        self.minor = sum(math.prod(model.shape(name)) for name in self.names if model.parameters[name].minor)

    def _columns(self, points: Floats) -> Draws:
        """Each parameter's coordinates (N, size)."""
        return dict(zip(self.names, np.split(points, np.cumsum(self.sizes), axis=1), strict=False))

    def _split(self, points: Floats) -> tuple[Draws, Floats]:
        """Each parameter's scores, and the log Jacobian of the one coordinate that is not a score itself."""
        model = self.model
        scores = {
            name: part.reshape(len(points), *model.shape(name))
            for name, part in self._columns(points).items()
        }
        if not model.selection.trades_with_onset:
            return scores, np.zeros(len(points))
        lasting = model.selection.generations_since(model.priors["onset"].value(scores["onset"]))
        share = lasting / model.selection.generations_since(model.samples.dates[0])
        return scores | {"s": (scores["s"].T / share).T}, -np.log(share) * math.prod(model.shape("s"))

    def _value(self, name: str, score: Floats) -> Floats:
        stretch = self.stretch if name in self.model.selection.strengths else 1.0
        return stretch * self.model.priors[name].value(score)

    def parameters(self, points: Floats) -> Draws:
        return {name: self._value(name, score) for name, score in self._split(points)[0].items()}

    def log_prior(self, points: Floats) -> Floats:
        scores, total = self._split(points)
        for name, score in scores.items():
            total = total + self.model.priors[name].log_density(score).sum(axis=tuple(range(1, score.ndim)))
        return total

    def _combine(self, points: Floats) -> Floats:
        """The major coordinates, but with each that has a scale multiplied by it, in place of the two."""
        parts = self._columns(points)
        parameters = [self.model.parameters[name] for name in self.names]
        columns = []
        for own in parameters:
            column = parts[own.name]
            if own.scaled_by:
                column = column * self._value(own.scaled_by, parts[own.scaled_by])
            if not (own.minor or any(other.scaled_by == own.name for other in parameters)):
                columns.append(column)
        return np.hstack(columns)

    def _governing(self) -> tuple[int, ...]:
        """The coordinates of the single numbers that are not coefficients of selection, such as Nₑ."""
        strengths = self.model.selection.strengths
        firsts = np.cumsum([0, *self.sizes]).tolist()
        return tuple(
            first
            for name, first in zip(self.names, firsts, strict=False)
            if not (self.model.shape(name) or name in strengths)
        )

    def integrate(self, draws: int, rng: np.random.Generator, tracker: Tracker) -> Integral:
        major = sum(self.sizes) - self.minor
        if major > MAX_PARAMETERS:
            raise IntegrationError(f"it takes at most {MAX_PARAMETERS} parameters, and there are {major}")
        centre, scale = self.first_look()
        # With fewer numbers, most values are interpolated, which needs the others to be smooth.
        glance = None
        if isinstance(self.likelihood, Likelihood) and sum(self.sizes) > MAX_SIZE:
            glance = self.likelihood.glance
        frugal = FrugalLikelihood(self.likelihood, major, glance)

        def log_likelihood(points: Floats) -> Floats:
            distances = ((target.major_only(points - centre) / scale) ** 2).sum(axis=1)
            return frugal(self.parameters(points), target.major_prior(points), distances, tracker)

        def exact(points: Floats) -> Floats:
            draws = tracker.follow(
                each(self.parameters(points), len(points)), "Exact likelihoods", len(points)
            )
            return np.array([within_reach(self.likelihood(draw)) for draw in draws])

        target = Target(
            sum(self.sizes),
            self.log_prior,
            log_likelihood,
            self.minor,
            centre,
            scale,
            self._combine,
            self._governing(),
            exact if glance else None,
        )
        return integrate(target, draws, rng)

    def first_look(self) -> tuple[Floats, Floats]:
        """The centre and the scale of the search: the whole of each prior, or the part about a guess."""
        centres = [np.empty(0)]
        scales = [np.empty(0)]
        for name in self.names:
            parameter = self.model.parameters[name]
            low, high = -1.0, 1.0
            if parameter.guess is not None:
                values = self._value(name, _SCORES)
                middle = np.clip((parameter.guess[0] + parameter.guess[1]) / 2, values[0], values[-1])
                reach = (parameter.guess[1] - parameter.guess[0]) / 2
                low, high = np.interp([middle - reach, middle + reach], values, _SCORES)
            shape = self.model.shape(name)
            centres.append(np.full(shape, (low + high) / 2).ravel())
            scales.append(np.full(shape, np.clip((high - low) / 2, parameter.least_guess, 1)).ravel())
        return np.concatenate(centres), np.concatenate(scales)
