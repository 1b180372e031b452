"""The Bayes estimate of a number whose likelihood is Gaussian, for any prior and loss, by quadrature."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import integrate, optimize, special

from pymc_wf.model.process import Floats

Loss = Callable[[Floats], Floats]

_TOLERANCE = 1e-9


def check_prior(prior: Any) -> None:
    remedy = "give one continuous SciPy distribution, such as scipy.stats.norm(0, 10)."
    if not (hasattr(prior, "logpdf") and (hasattr(prior, "ppf") or hasattr(prior, "icdf"))):
        raise ValueError(f"prior is {prior!r:.80}; {remedy}")
    median = _quantiles(prior, np.array(0.5))
    if np.ndim(median) or not np.isfinite(median):
        raise ValueError(f"prior has the median {median}; {remedy}")


def check_loss(loss: Any) -> None:
    if not (callable(loss) or loss in ("quadratic", "absolute")):
        raise ValueError(f"loss is {loss!r:.80}; give 'quadratic', 'absolute' or a function of the error.")


def _quantiles(prior: Any, levels: Floats) -> Floats:
    return prior.ppf(levels) if hasattr(prior, "ppf") else prior.icdf(levels)


def _first_edges(centre: float, spread: float, prior: Any) -> Floats:
    """Panel edges that resolve the likelihood and the prior, each on its own scale, and the gap between."""
    low, high = prior.support()
    centre = np.clip(centre, low, high)
    offsets = spread * 2.0 ** np.arange(-2, 7)
    quantiles = _quantiles(prior, special.ndtr(np.linspace(-7, 7, 29)))
    gap = np.linspace(centre, quantiles[14], 17)
    edges = np.concatenate([centre - offsets, centre + offsets, quantiles, gap])
    return np.unique(np.clip(edges[np.isfinite(edges)], low, high))


def _cut(edges: Floats) -> Floats:
    """The edges of 64 panels in the place of each."""
    return np.interp(np.arange(64 * len(edges) - 63) / 64, np.arange(len(edges)), edges)


def _integral(f: Loss, edges: Floats) -> float:
    """∫f from the first edge to the last. A node that is rounded onto a pole of the prior counts as 0."""
    widths = np.diff(edges)

    def stretched(at: Floats) -> Floats:  # every panel at once, each as the unit interval
        return np.nan_to_num(f(edges[:-1] + at * widths), posinf=0.0) @ widths

    found = integrate.cubature(stretched, [0.0], [1.0], rtol=_TOLERANCE, max_subdivisions=300)
    if not found.error <= 1e-6 * found.estimate:
        raise ValueError(
            f"The posterior cannot be integrated between sigma = {edges[0]:.6g} and {edges[-1]:.6g}; give a "
            "prior and a loss that are finite there."
        )
    return float(found.estimate)


def _losses(loss: Loss, errors: Floats) -> Floats:
    try:
        values = np.asarray(loss(errors), dtype=float).reshape(errors.shape)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"loss failed on an array of errors ({error}); write it with NumPy, or wrap it in np.vectorize."
        ) from error
    valid = np.isfinite(values) & (values >= 0)
    if not valid.all():
        raise ValueError(
            f"loss is {values[~valid][0]:g} for the error {errors[~valid][0]:g}; give one that is finite and "
            "0 or more."
        )
    return values


def _minimise(loss: Loss, density: Loss, edges: Floats, quantiles: Floats) -> float:
    """Scan the posterior's whole range, as the risk may have several minima, and polish the best."""

    def risk(estimate: float) -> float:
        # Losses usually have a kink at 0, so the estimate is made an edge.
        return _integral(
            lambda sigma: density(sigma) * _losses(loss, estimate - sigma), np.union1d(edges, estimate)
        )

    candidates = np.union1d(quantiles, np.linspace(edges[0], edges[-1], 17))
    # A sum over the fine panels is enough to rank them, and far quicker than the integral.
    fine = _cut(edges)
    middles = (fine[1:] + fine[:-1]) / 2
    masses = np.nan_to_num(density(middles), posinf=0.0) * np.diff(fine)
    best = int(np.argmin([_losses(loss, candidate - middles) @ masses for candidate in candidates]))
    left, right = candidates.take([best - 2, best + 2], mode="clip")  # the sum may be out by one
    found = optimize.minimize_scalar(
        lambda part: risk(left + part * (right - left)), bounds=(0, 1), options={"xatol": 1e-6}
    )
    return left + found.x * (right - left)


def _locate(log_density: Loss, edges: Floats) -> tuple[Floats, float, Floats]:
    """The edges of the panels that hold mass, the log density's peak, and rough quantiles."""
    for _ in range(4):  # each pass looks closer at the mass that the last one found
        fine = _cut(edges)
        logs = np.nan_to_num(log_density((fine[1:] + fine[:-1]) / 2), nan=-np.inf, posinf=-np.inf)
        masses = np.exp(logs - logs.max()) * np.diff(fine)
        # Far tails are dropped, as a fast-growing loss would overflow there.
        held = np.flatnonzero(masses > 1e-100 * masses.max())
        low, high = fine[max(held[0] - 1, 0)], fine[min(held[-1] + 2, len(fine) - 1)]
        edges = np.unique(np.clip(edges, low, high))
    quantiles = np.interp(special.ndtr(np.linspace(-6, 6, 49)), np.cumsum(masses) / masses.sum(), fine[1:])
    return edges, logs[np.argmax(masses)], quantiles


def bayes_estimate(centre: float, spread: float, prior: Any, loss: str | Loss) -> float:
    """Minimise the expected loss under the density proportional to prior × Normal(centre, spread)."""
    nearest = np.clip(centre, *prior.support())

    def log_density(sigma: Floats) -> Floats:
        # Measured from the nearest possible σ, so that a likelihood far outside the prior keeps its digits.
        return prior.logpdf(sigma) - (sigma - nearest) * (sigma + nearest - 2 * centre) / (2 * spread**2)

    def density(sigma: Floats) -> Floats:
        return np.exp(log_density(sigma) - peak)

    def below(sigma: float) -> float:
        return _integral(density, np.append(edges[edges < sigma], sigma)) if sigma > edges[0] else 0.0

    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        edges, peak, quantiles = _locate(log_density, _first_edges(centre, spread, prior))
        total = below(edges[-1])
        if callable(loss):
            return _minimise(loss, density, edges, quantiles)
        if loss == "absolute":
            return optimize.brentq(
                lambda sigma: below(sigma) - total / 2, *edges[[0, -1]], xtol=1e-10 * np.ptp(quantiles)
            )
        return edges[0] + _integral(lambda sigma: (sigma - edges[0]) * density(sigma), edges) / total
