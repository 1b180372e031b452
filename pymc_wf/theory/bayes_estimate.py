"""The Bayes estimate of a number whose likelihood is Gaussian, for any prior and loss, by quadrature."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize, special

from pymc_wf.model.process import Floats

Loss = Callable[[Floats], Floats]

# Each panel is integrated whole and in two halves; the difference estimates the error.
_ROOTS, _WEIGHTS = np.polynomial.legendre.leggauss(8)
_NODES = np.concatenate([(_ROOTS + 1) / 2, (_ROOTS + 1) / 4, (_ROOTS + 3) / 4])
_WHOLE = np.concatenate([_WEIGHTS / 2, np.zeros(16)])
_HALVES = np.concatenate([np.zeros(8), _WEIGHTS / 4, _WEIGHTS / 4])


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


def _integrate(log_f: Loss, edges: Floats) -> tuple[Floats, Floats, Floats, float]:
    """Bisect panels until ∫exp(log_f) settles.

    Returns the edges, the nodes, each node's share of the integral, and the integral's log.
    """
    for attempt in range(300):
        widths = np.diff(edges)[:, None]
        nodes = edges[:-1, None] + widths * _NODES
        logs = log_f(nodes) + np.log(widths)
        logs[logs == np.inf] = -np.inf  # a node that has been rounded onto a pole of the prior
        level = logs.max()
        if level == -np.inf:
            return edges, nodes, np.zeros_like(nodes), level
        values = np.exp(logs - level)
        total = (values @ _HALVES).sum()
        errors = np.abs(values @ (_HALVES - _WHOLE)) / max(total, 1e-300)
        split = (errors > 1e-11) & (widths[:, 0] > 1e-13 * np.abs(edges[1:]))
        if not split.any() or len(edges) > 5000 or attempt == 299:
            break
        edges = np.union1d(edges, (edges[:-1] + edges[1:])[split] / 2)
    if not errors.sum() < 1e-6:
        raise ValueError(
            f"The posterior cannot be integrated near sigma = {edges[np.argmax(errors)]:.6g}; give a "
            "prior and a loss that are finite there."
        )
    return edges, nodes, values * _HALVES / total, level + np.log(total)


def _median(log_density: Loss, edges: Floats, shares: Floats, log_total: float) -> float:
    below = np.append(0, np.cumsum(shares.sum(axis=1)))
    panel = np.searchsorted(below, 0.5) - 1
    left, width = edges[panel], edges[panel + 1] - edges[panel]

    def excess(part: float) -> float:
        if part in (0, 1):  # the stored sums, which are sure to bracket the root
            return below[panel + int(part)] - 0.5
        density = np.exp(log_density(left + part * width * _NODES) - log_total)
        return below[panel] + part * width * (density @ _HALVES) - 0.5

    return left + width * optimize.brentq(excess, 0, 1)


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


def _minimise(loss: Loss, log_density: Loss, edges: Floats, nodes: Floats, shares: Floats) -> float:
    """Scan the posterior's whole range, as the risk may have several minima, and polish the best."""
    # Drop the far tails, where a fast-growing loss would overflow. The outermost panels may be very wide.
    mean = (nodes * shares).sum()
    offsets = (np.abs(nodes - mean) * shares).sum() * 2.0 ** np.arange(64)
    graded = np.clip(np.append(mean - offsets, mean + offsets), edges[0], edges[-1])
    edges, nodes, shares, _ = _integrate(log_density, np.union1d(edges, graded))
    held = np.flatnonzero(shares.sum(axis=1) > 1e-100)
    edges = edges[held[0] : held[-1] + 2]

    def log_risk(estimate: float) -> float:
        # Losses usually have a kink at 0, so the estimate is made an edge.
        return _integrate(
            lambda sigma: log_density(sigma) + np.log(_losses(loss, estimate - sigma)),
            np.union1d(edges, estimate),
        )[3]

    nodes, shares = nodes.ravel(), shares.ravel()
    order = np.argsort(nodes)
    quantiles = np.interp(special.ndtr(np.linspace(-6, 6, 49)), np.cumsum(shares[order]), nodes[order])
    candidates = np.union1d(quantiles, np.linspace(edges[0], edges[-1], 17))
    best = int(np.argmin([log_risk(candidate) for candidate in candidates]))
    left, right = candidates[max(best - 1, 0)], candidates[min(best + 1, len(candidates) - 1)]
    found = optimize.minimize_scalar(
        lambda part: log_risk(left + part * (right - left)), bounds=(0, 1), options={"xatol": 1e-6}
    )
    return left + found.x * (right - left)


def bayes_estimate(centre: float, spread: float, prior: Any, loss: str | Loss) -> float:
    """Minimise the expected loss under the density proportional to prior × Normal(centre, spread)."""
    nearest = np.clip(centre, *prior.support())

    def log_density(sigma: Floats) -> Floats:
        # Measured from the nearest possible σ, so that a likelihood far outside the prior keeps its digits.
        return prior.logpdf(sigma) - (sigma - nearest) * (sigma + nearest - 2 * centre) / (2 * spread**2)

    with np.errstate(divide="ignore", over="ignore"):
        edges, nodes, shares, log_total = _integrate(log_density, _first_edges(centre, spread, prior))
        if callable(loss):
            return _minimise(loss, log_density, edges, nodes, shares)
        if loss == "absolute":
            return _median(log_density, edges, shares, log_total)
    return float((nodes * shares).sum())
