"""Estimators of σ from a path observed densely and without error (Sant 2021, chapter 3).

The drift is linear in σ, so by Girsanov's theorem the log-likelihood ratio against σ = 0, given the first
frequency, is σ·score − σ²·information/2, where

    score = (ρ/2) ∫ η(X) [dX − ½(θ₁(1−X) − θ₂X) dt],    information = (ρ/4) ∫ η(X)² X(1−X) dt.

These restore the factors of ½ missing from the thesis's (3.2) and (3.16). Itô's formula turns ∫η dX into
end-point terms and a time integral, and time integrals use the trapezoid rule. That is the one
approximation: the steps must be short beside 1/ρ, 1/|σ| and 1/θ.

Examples
--------
>>> path = summarise([0.0, 0.5, 1.0], [0.5, 0.5, 0.5], theta=(1, 1))
>>> float(path.mle().standard_error)
4.0
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import polynomial
from numpy.typing import ArrayLike

from pymc_wf.model import checks
from pymc_wf.model.description import ARRAYS
from pymc_wf.model.process import Floats
from pymc_wf.theory.bayes_estimate import Loss, bayes_estimate, check_loss, check_prior

__all__ = ["Estimate", "PathSummary", "summarise"]


class Estimate(NamedTuple):
    """The maximum-likelihood σ, and its standard error from the observed information."""

    sigma: Floats
    standard_error: Floats


@dataclass(frozen=True, eq=False)
class PathSummary:
    """All that a path says about σ, with one entry per path. Made by `summarise`.

    Adding the summaries of consecutive pieces of a path, each starting at the point where the last one
    ended, gives the summary of the whole. Independent paths that share σ add in the same way.
    """

    score: Floats
    information: Floats

    def __add__(self, other: "PathSummary") -> "PathSummary":
        if not isinstance(other, PathSummary):
            return NotImplemented
        return PathSummary(self.score + other.score, self.information + other.information)

    def log_likelihood_ratio(self, sigma: ArrayLike, reference: ArrayLike = 0.0) -> Floats:
        """The log-likelihood at `sigma` minus that at `reference`. Both broadcast against the paths."""
        sigma, reference = checks.finite("sigma", sigma), checks.finite("reference", reference)
        checks.broadcast({"sigma": sigma.shape, "reference": reference.shape, "paths": np.shape(self.score)})
        return (sigma - reference) * (self.score - (sigma + reference) * self.information / 2)

    def mle(self) -> Estimate:
        """The maximum-likelihood estimate (Sant 2021, (3.1)) and its standard error."""
        remedy = "a path that stays at 0 or 1, or spans no time, says nothing about sigma: leave it out."
        checks.require("information", self.information, self.information > 0, remedy)
        return Estimate(self.score / self.information, self.information**-0.5)

    def bayes(self, prior: Any, loss: str | Loss = "quadratic") -> Floats:
        """The estimate that minimises the posterior expected loss (Sant 2021, section 3.1).

        Parameters
        ----------
        prior : continuous SciPy distribution
            The prior of σ, such as ``scipy.stats.norm(0, 10)``.
        loss : "quadratic", "absolute" or callable
            The names give the posterior mean and median. A callable maps an array of errors, estimate
            minus σ, to losses of 0 or more; it may be asymmetric or discontinuous.
        """
        check_prior(prior)
        check_loss(loss)
        sigma, error = np.broadcast_arrays(*self.mle())
        estimates = [bayes_estimate(*pair, prior, loss) for pair in zip(sigma.flat, error.flat, strict=True)]
        return np.reshape(estimates, sigma.shape)[()]


def summarise(
    times: ArrayLike,
    x: ArrayLike,
    *,
    theta: ArrayLike,
    h: ArrayLike | None = None,
    eta: ArrayLike | None = None,
    rho: ArrayLike = 1.0,
) -> PathSummary:
    """Reduce densely observed paths to the two numbers that carry their likelihood for σ.

    Parameters
    ----------
    times : array of shape (T,)
        Two or more times, in any order and at any spacing.
    x : array of shape (..., T)
        The population's frequencies at those times. Leading axes are separate paths.
    theta, h, eta, rho
        The known mutation rates, dominance and size, as for `Diffusion`, constant in time.
    """
    times, x = _ordered(times, x)
    theta, rho, eta = checks.theta(theta), checks.rho(rho), ARRAYS.eta(h, eta)
    checks.broadcast(
        {"x": x.shape[:-1], "theta": theta.shape[:-1], "rho": rho.shape, "h or eta": eta.shape[:-1]}
    )
    steps = np.diff(times)
    weights = (np.append(steps, 0) + np.append(0, steps)) / 2
    powers = np.moveaxis(eta, -1, 0)[..., None]

    shape = polynomial.polyval(x, powers, tensor=False)
    variance = x * (1 - x)
    ends = polynomial.polyval(x[..., [0, -1]], polynomial.polyint(powers), tensor=False)
    ito = (polynomial.polyval(x, polynomial.polyder(powers), tensor=False) * variance) @ weights
    mutation = (shape * (theta[..., :1] * (1 - x) - theta[..., 1:] * x)) @ weights
    score = rho / 2 * (ends[..., 1] - ends[..., 0] - mutation / 2) - ito / 4
    information = rho / 4 * ((shape**2 * variance) @ weights)
    return PathSummary(score, information + np.zeros_like(score))


def _ordered(times: ArrayLike, x: ArrayLike) -> tuple[Floats, Floats]:
    times, x = checks.times(times), checks.frequency("x", x)
    checks.row_axis("x", x.shape, len(times))
    if len(times) < 2:
        raise ValueError("times has length 1; give the path at two or more times.")
    order = np.argsort(times, kind="stable")
    times, x = times[order], x[..., order]
    tied = np.flatnonzero(np.diff(times) == 0)
    jumps = (x[..., tied] != x[..., tied + 1]).any(axis=tuple(range(x.ndim - 1)))
    if jumps.any():
        raise ValueError(
            f"x has two different values at time {times[tied[jumps][0]]:.10g}; give one frequency for each "
            "time, and put separate paths on a leading axis."
        )
    return times, x
