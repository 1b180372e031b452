"""A search's likelihoods. A point far behind the best is dear and weightless, and is only shown to be so."""

import heapq
from collections.abc import Callable

import numpy as np

from pymc_wf.analysis.likelihood import Draws, one_draw
from pymc_wf.integration import IntegrationError
from pymc_wf.marginal.smoothing import TOLERANCE
from pymc_wf.model.process import Floats
from pymc_wf.study.parameters import Values
from pymc_wf.study.progress import Tracker

# Log units behind the best point. The first is enough to have no weight; but the search needs a few points to
# steer by, and takes them from as far back as the second.
_NEGLIGIBLE = 25.0
_HOPELESS = 50.0
_STEERING = 1.0  # the tolerance of such a point


def within_reach(value: float) -> float:
    if np.isnan(value):
        raise IntegrationError("the likelihood is out of reach at some values that the priors allow")
    return value


class FrugalLikelihood:
    """`likelihood` takes a draw, a floor and a tolerance. A `glance`, with no tolerance, is used if given."""

    def __init__(
        self,
        likelihood: Callable[[Values, float, float], float],
        parameters: int,
        glance: Callable[[Values, float], float] | None = None,
    ) -> None:
        self._likelihood = likelihood
        self._glance = glance
        # The best log posteriors so far, as a heap: about as many as a proposal is fitted to.
        self._leaders = [-np.inf] * (1 if parameters == 1 else 12 + 8 * parameters)
        self._best = -np.inf

    def __call__(
        self, draws: Draws, priors: Floats, distances: Floats, tracker: Tracker | None = None
    ) -> Floats:
        """The log-likelihoods, taken in order of their distances from the likeliest place."""
        values = np.empty(len(priors))
        order = np.argsort(distances)
        for i in tracker.follow(order, "Likelihoods") if tracker else order:
            values[i] = self._at(one_draw(draws, i), priors[i])
            heapq.heappushpop(self._leaders, values[i] + priors[i])
            self._best = max(self._best, values[i] + priors[i])
        return values

    def _at(self, draw: Values, prior: float) -> float:
        weightless = self._best - _NEGLIGIBLE - prior
        floor = max(min(weightless, self._leaders[0] - prior), self._best - _HOPELESS - prior)
        if floor < weightless:
            rough = within_reach(self._likelihood(draw, floor, _STEERING))
            if rough <= weightless:
                return rough
        return within_reach(
            self._glance(draw, floor) if self._glance else self._likelihood(draw, floor, TOLERANCE)
        )
