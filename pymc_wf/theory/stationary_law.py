"""Density, moments and Fisher information of the stationary law (Sant 2021, (2.22) and Theorem 2.8).

Every function describes one epoch by `selection` (..., D), the coefficients of ση, with `theta` (..., 2)
and `rho` (...). Nothing is multiplied by ρ beforehand, and leading axes broadcast.
"""

import numpy as np
from numpy.polynomial import polynomial
from numpy.typing import ArrayLike
from scipy import special

from pymc_wf.exact.stationary import check_law, log_normaliser
from pymc_wf.model import checks
from pymc_wf.model.process import Floats

MAX_ORDER = 1_000_000


def _scaled(selection: Floats, theta: Floats, rho: ArrayLike) -> tuple[Floats, Floats]:
    """The parameters of the ρ = 1 diffusion with the same stationary law."""
    size = np.asarray(rho, dtype=float)[..., None]
    check_law(selection * size, theta * size)
    return selection * size, theta * size


def _log_mass(selection: Floats, theta1: Floats, theta2: Floats) -> Floats:
    """log ∫ exp(2A) x^(θ₁−1) (1−x)^(θ₂−1) dx."""
    each = np.vectorize(
        lambda row, a, b: log_normaliser(np.array(row), a, b), signature="(d),(),()->()", otypes=[float]
    )
    # Compiled code may leave floating-point flags set, which np.vectorize would report as warnings.
    with np.errstate(all="ignore"):
        return each(selection, theta1, theta2) + special.betaln(theta1, theta2)


def _expect(selection: Floats, theta: Floats, i: Floats | int, j: int) -> Floats:
    """E[Xⁱ(1−X)ʲ], as the ratio of two normalisers."""
    theta1, theta2 = theta[..., 0], theta[..., 1]
    return np.exp(_log_mass(selection, theta1 + i, theta2 + j) - _log_mass(selection, theta1, theta2))


def logpdf(selection: Floats, theta: Floats, rho: ArrayLike, x: ArrayLike) -> Floats:
    """The log density at frequencies `x`. At a boundary it is the limit, which may be infinite."""
    selection, theta = _scaled(selection, theta, rho)
    x = checks.frequency("x", x)
    checks.broadcast({"x": x.shape, "sigma": selection.shape[:-1], "theta": theta.shape[:-1]})
    theta1, theta2 = theta[..., 0], theta[..., 1]
    tilt = polynomial.polyval(x, polynomial.polyint(np.moveaxis(selection, -1, 0)), tensor=False)
    # Below θ = 1e-16, θ − 1 rounds to −1: harmless here, as θ·log x is then below rounding too.
    powers = special.xlogy(theta1 - 1, x) + special.xlog1py(theta2 - 1, -x)
    return tilt + powers - _log_mass(selection, theta1, theta2)


def moment(selection: Floats, theta: Floats, rho: ArrayLike, order: ArrayLike) -> Floats:
    """E[X^order], for any order from 0 to `MAX_ORDER`."""
    selection, theta = _scaled(selection, theta, rho)
    order = checks.finite("order", order)
    checks.require(
        "order", order, (order >= 0) & (order <= MAX_ORDER), f"give a power from 0 to {MAX_ORDER}."
    )
    checks.broadcast({"order": order.shape, "sigma": selection.shape[:-1], "theta": theta.shape[:-1]})
    return _expect(selection, theta, order, 0)


def fisher_information(selection: Floats, theta: Floats, rho: ArrayLike, eta: Floats) -> Floats:
    """The information about σ in a unit of time of a stationary path: (ρ/4)·E[η(X)² X(1−X)]."""
    selection, theta = _scaled(selection, theta, rho)
    terms = range(eta.shape[-1])
    moments = [_expect(selection, theta, k + 1, 1) for k in range(2 * len(terms) - 1)]
    return np.asarray(rho) / 4 * sum(eta[..., i] * eta[..., j] * moments[i + j] for i in terms for j in terms)


def fisher_matrix(selection: Floats, theta: Floats, rho: ArrayLike, eta: Floats) -> Floats:
    """The (..., 3, 3) information about (σ, θ₁, θ₂) in a unit of time of a stationary path.

    It is ρ·E[g gᵀ / (X(1−X))], where g = ½(X(1−X)η, 1−X, −X) is the gradient of the drift.
    """
    rates = theta * np.asarray(rho)[..., None]
    remedy = "the information about a mutation rate is finite only above 1: use fisher_information for sigma."
    checks.require("rho·theta", rates, rates > 1, remedy)
    for_sigma = fisher_information(selection, theta, rho, eta)
    selection, theta = _scaled(selection, theta, rho)
    terms = range(eta.shape[-1])
    entries = {
        (0, 1): sum(eta[..., k] * _expect(selection, theta, k, 1) for k in terms),
        (0, 2): -sum(eta[..., k] * _expect(selection, theta, k + 1, 0) for k in terms),
        (1, 1): _expect(selection, theta, -1, 1),
        (1, 2): -1.0,
        (2, 2): _expect(selection, theta, 1, -1),
    }
    matrix = np.empty((*for_sigma.shape, 3, 3))
    matrix[..., 0, 0] = for_sigma
    for (i, j), entry in entries.items():
        matrix[..., i, j] = matrix[..., j, i] = np.asarray(rho) / 4 * entry
    return matrix
