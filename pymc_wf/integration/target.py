"""What is integrated, and what comes back."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pymc_wf.model.process import Floats

FEW = 3  # parameters, whose posterior a mixture finds and covers with no more help


class IntegrationError(RuntimeError):
    """The integral did not pass its check, so a Markov chain is needed."""


@dataclass(frozen=True)
class Target:
    """A posterior in coordinates that take any real value, and whose prior is roughly standard normal.

    Both functions take points (N, size) and return (N,); the likelihood may be −inf at a point of no weight.
    The last `minor` coordinates are those, such as the dates of samples, on each of which the data say
    little. The search spreads out from `centre` in steps of about `scale`, which spares it the prior's tails
    where the likelihood is dear and negligible. The log-likelihood should be roughly quadratic in what
    `combine` makes of the points, which is their major coordinates unless it is given. The `governing`
    coordinates may set the width of the others' posterior. If the `exact` log-likelihood is given apart, the
    other need only be near it.
    """

    size: int
    log_prior: Callable[[Floats], Floats]
    log_likelihood: Callable[[Floats], Floats]
    minor: int = 0
    centre: Floats | float = 0.0
    scale: Floats | float = 1.0
    combine: Callable[[Floats], Floats] | None = None
    governing: tuple[int, ...] = ()
    exact: Callable[[Floats], Floats] | None = None

    @property
    def major(self) -> int:
        return self.size - self.minor

    def log_density(self, points: Floats) -> Floats:
        return self.log_prior(points) + self.log_likelihood(points)

    def major_only(self, points: Floats) -> Floats:
        """With the minor coordinates at 0."""
        return points * (np.arange(self.size) < self.major)

    def major_prior(self, points: Floats) -> Floats:
        """The log prior by which to rank points.

        That of hundreds of minor coordinates varies by tens of log units, which says nothing of a point's
        weight, as the proposal varies with it.
        """
        return self.log_prior(self.major_only(points))

    def features(self, points: Floats) -> Floats:
        return self.combine(points) if self.combine else points[:, : self.major]


@dataclass(frozen=True)
class Integral:
    method: str
    points: Floats  # (draws, size), of equal weight
    log_evidence: float
    error: float  # of the log evidence
    evaluations: int
    effective: float  # independent draws that the points are worth
    pareto_k: float | None = None
