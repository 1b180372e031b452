"""The Wright-Fisher diffusion itself, in NumPy: its public arguments, checked and handed on."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pymc_wf.exact import bridges, lineage_mixture
from pymc_wf.exact.paths import sample_paths, sample_start
from pymc_wf.marginal.likelihood import log_likelihood
from pymc_wf.model import checks
from pymc_wf.model.description import ARRAYS
from pymc_wf.model.epochs import Piecewise
from pymc_wf.model.process import Floats, Ints
from pymc_wf.model.start import Start
from pymc_wf.theory import hitting_times, stationary_law, transition_density

Size = int | tuple[int, ...] | None


class Diffusion:
    """dX = ½[σX(1−X)η(X) + θ₁(1−X) − θ₂X] dt + √(X(1−X)/ρ) dW, with exact draws and densities.

    Parameters
    ----------
    sigma : number, array or Piecewise
        Selection, 2·Ne·s.
    theta : array of shape (..., 2), or a pair that holds a Piecewise
        The mutation rates towards and away from the allele, 4·Ne·u. A rate of 0 makes its boundary absorb.
    h, eta : optional
        Dominance, or the coefficients of η on the last axis, lowest power first. The default is genic.
    rho : number, array or Piecewise
        The population size relative to Ne.

    Leading axes are independent diffusions, and broadcast with each other and with the methods' arguments.
    In a path time is the last axis. `size` gives all the leading axes, and `rng` is a generator or a seed.

    Examples
    --------
    >>> Diffusion(30, theta=(0.1, 0.1)).sample_path(0.3, [0.05, 0.1], size=1000, rng=1).shape
    (1000, 2)
    """

    def __init__(
        self,
        sigma: ArrayLike | Piecewise = 0,
        *,
        theta: Any,
        h: ArrayLike | None = None,
        eta: ArrayLike | None = None,
        rho: ArrayLike | Piecewise = 1,
    ) -> None:
        self._coefficients = ARRAYS.coefficients(sigma=sigma, theta=theta, h=h, eta=eta, rho=rho)
        self._given = {"sigma": sigma, "theta": theta, "h": h, "eta": eta, "rho": rho}

    def __repr__(self) -> str:
        return f"Diffusion({', '.join(f'{k}={v!r}' for k, v in self._given.items() if v is not None)})"

    def _shape(self, size: Size, **arrays: Any) -> tuple[int, ...]:
        shapes = {name: np.shape(array) for name, array in arrays.items()}
        return checks.size(size, {"the diffusion": self._coefficients.batch, **shapes})

    def sample_path(
        self, x0: ArrayLike, times: ArrayLike, *, t0: ArrayLike = 0, size: Size = None, rng: Any = None
    ) -> Floats:
        """Exact draws (..., T) of a path that is 0 before `t0` and `x0` at it.

        `times` may be in any order, with ties. The cost is linear in σ² times the span.
        """
        x0, times, t0 = checks.frequency("x0", x0), checks.times(times), checks.finite("t0", t0)
        shape, rng = self._shape(size, x0=x0, t0=t0), np.random.default_rng(rng)
        process, starts = self._coefficients.process(shape), _rows(x0, shape)
        if (
            len(starts) >= lineage_mixture.MANY
            and self._coefficients.plain
            and not (self._coefficients.batch or t0.ndim)
        ):
            paths = lineage_mixture.sample_alike(rng, process, float(t0), starts, times)
        else:
            paths = sample_paths(rng, process, _rows(t0, shape), starts, times)
        return paths.reshape(*shape, len(times))

    def sample_bridge(
        self,
        x0: ArrayLike,
        x1: ArrayLike,
        span: float,
        times: ArrayLike,
        *,
        size: Size = None,
        rng: Any = None,
    ) -> Floats:
        """Exact draws (..., T) of a path that is `x0` at time 0 and `x1` at time `span`.

        `times` lie from 0 to `span`, in any order. With selection or epochs the draws are by rejection,
        and a bridge that would take too many attempts raises a ValueError.
        """
        x0, x1, times = checks.frequency("x0", x0), checks.frequency("x1", x1), checks.times(times)
        if _span("span", span).ndim:
            raise ValueError(f"span has shape {np.shape(span)}; give one span for all the bridges.")
        span = float(span)
        checks.require(
            "times", times, (times >= 0) & (times <= span), f"give times from 0 to span = {span:g}."
        )
        shape = self._shape(size, x0=x0, x1=x1)
        remedy = "with theta = 0 that boundary absorbs, so no bridge leaves it: give x0 between 0 and 1."
        checks.require("x0", x0, ~transition_density.unreachable(self._coefficients, span, x0, x1), remedy)
        x0, x1 = _rows(x0, shape), _rows(x1, shape)
        knots, columns = np.unique(np.append(times, [0, span]), return_inverse=True)
        inner = np.empty((len(x0), len(knots) - 2))
        if inner.size:
            process = self._coefficients.during(0, span).process(shape)
            inner = bridges.sample_bridges(np.random.default_rng(rng), process, x0, x1, span, knots[1:-1])
        return np.column_stack([x0, inner, x1])[:, columns[:-2]].reshape(*shape, len(times))

    def transition_logpdf(self, t: ArrayLike, x: ArrayLike, y: ArrayLike) -> Floats:
        """The log density of `y` at time `t`, from `x` at time 0; all three broadcast.

        At an absorbing boundary it is the log of the atom's mass. At any other boundary it is the density's
        limit, which may be infinite. The error is about 1e-9 if neutral and constant, and otherwise 1e-6.
        """
        t, x, y = _span("t", t), checks.frequency("x", x), checks.frequency("y", y)
        self._shape(None, t=t, x=x, y=y)
        return transition_density.transition_logpdf(self._coefficients, t, x, y)[()]

    def log_likelihood(
        self,
        times: ArrayLike,
        n: ArrayLike,
        counts: ArrayLike,
        *,
        t0: ArrayLike | None = None,
        x0: Any = None,
        segregating: bool = False,
        **observation: Any,
    ) -> Floats:
        """The log probability of `counts` (..., T) among `n` chromosomes, to 1e-6; −inf if impossible.

        The arguments are those of `WrightFisherCounts`, with `error_rate`, `pool_size` and the like.
        Without `t0`, `x0` may also be "stationary", a `BetaStart` or ``pm.Beta.dist(a, b)``. Raises
        `ResolutionError` where 1e-6 is out of reach.
        """
        about = ARRAYS.describe(
            self._coefficients, times=times, n=n, counts=counts, t0=t0, x0=x0, **observation
        )
        return log_likelihood(about, segregating=segregating).reshape(about.batch)[()]

    def _genealogy(self, t: ArrayLike) -> tuple[Floats, Floats]:
        """The span and the total mutation rate at ρ = 1."""
        selection, theta, rho = self._coefficients.constant("the law of the lineages")
        remedy = "the lineages are those of the neutral process: use Diffusion(0, theta=...)."
        checks.require("sigma·eta", selection, selection == 0, remedy)
        t = _span("t", t)
        self._shape(None, t=t)
        checks.require("t", t, t / rho >= 1e-15, "there are about 2·rho/t lineages: give at least 1e-15·rho.")
        return t / rho, np.broadcast_to(theta.sum(axis=-1) * rho, self._coefficients.batch)

    def lineages_logpmf(self, t: ArrayLike, m: ArrayLike) -> Floats:
        """The log probability that `m` lineages, traced back for a time `t`, neither merge nor mutate."""
        span, theta = self._genealogy(t)
        m = checks.finite("m", m)
        checks.require(
            "m", m, (m >= 0) & (m <= 4e15) & (m == np.round(m)), "give a whole number from 0 to 4e15."
        )
        self._shape(None, t=span, m=m)
        return lineage_mixture.lineages_logpmf(m, span, theta)[()]

    def sample_lineages(self, t: ArrayLike, *, size: Size = None, rng: Any = None) -> Ints:
        """Exact draws of the number of ancestors a time `t` ago."""
        span, theta = self._genealogy(t)
        return lineage_mixture.sample_lineages(
            np.random.default_rng(rng), span, theta, self._shape(size, t=span)
        )[()]

    def stationary_logpdf(self, x: ArrayLike) -> Floats:
        """The log density of the stationary law. At a boundary it is the limit, which may be infinite."""
        return stationary_law.logpdf(*self._coefficients.constant("a stationary law"), x)

    def stationary_moment(self, order: ArrayLike = 1) -> Floats:
        """E[X^order] under the stationary law."""
        return stationary_law.moment(*self._coefficients.constant("a stationary law"), order)

    def sample_stationary(self, *, size: Size = None, rng: Any = None) -> Floats:
        """Exact draws from the stationary law."""
        self._coefficients.constant("a stationary law")
        shape, rng = self._shape(size), np.random.default_rng(rng)
        return sample_start(rng, self._coefficients.process(shape), Start("stationary")).reshape(shape)[()]

    def fisher_information(self) -> Floats:
        """The information about σ in a unit of time of a continuously observed stationary path."""
        constant = self._coefficients.constant("the Fisher information")
        return stationary_law.fisher_information(*constant, self._coefficients.eta)

    def fisher_matrix(self) -> Floats:
        """As `fisher_information`, the (..., 3, 3) matrix for (σ, θ₁, θ₂). It needs ρθ₁ > 1 and ρθ₂ > 1."""
        constant = self._coefficients.constant("the Fisher information")
        return stationary_law.fisher_matrix(*constant, self._coefficients.eta)

    def hitting_time_moment(self, x0: ArrayLike, target: ArrayLike, order: int = 1) -> Floats:
        """E[T^order] for the time T to reach `target` from `x0`; inf if it may never be reached."""
        return hitting_times.hitting_time_moment(
            *self._coefficients.constant("a hitting time"), x0, target, order
        )


def _rows(values: Floats, shape: tuple[int, ...]) -> Floats:
    return np.broadcast_to(values, shape).flatten()


def _span(name: str, value: Any) -> Floats:
    span = checks.finite(name, value)
    checks.require(name, span, span > 0, "give a positive length of time.")
    return span
