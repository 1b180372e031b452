"""Moments of the time taken to reach a frequency (Sant 2021, section 2.1).

From x below the target b, the moments uₙ = E[Tⁿ] follow from u₀ = 1 by Kac's formula,

    uₙ(x) = n ∫ₓᵇ e^(−g(ξ)) ∫₀^ξ 2 e^(g(y)) uₙ₋₁(y) / (y(1−y)) dy dξ,    g = 2A + θ₁ log y + θ₂ log(1−y),

and from above by its mirror image. In z = logit y the integrands are smooth, with exponential tails. They are
integrated on Gauss-Legendre panels across which g changes little, in logs, as e^g spans thousands of orders
of magnitude. Only positive terms are added, so the relative error is about 1e-13, or 1e-14·|σ| if more.
"""

import numpy as np
from numpy.polynomial import legendre, polynomial
from numpy.typing import ArrayLike
from scipy import special

from pymc_wf.model import checks
from pymc_wf.model.process import Floats

MAX_ORDER = 20
MAX_SIGMA = 1e6
"""The largest sum of the absolute coefficients of ρση. Cost is linear in it."""

_NODES, _WEIGHTS = legendre.leggauss(16)
# Maps a function's values at the nodes to its integrals from −1 to each node.
_RUNNING = legendre.legval(_NODES, legendre.legint(np.linalg.inv(legendre.legvander(_NODES, 15)), lbnd=-1))
# Beyond this many units of z past the last feature, y is too near a boundary to differ from it in rounding.
_TAIL = 40.0


def _edges(points: Floats, selection: Floats, near: float, far: float, order: int) -> Floats:
    """Panel edges in z that include the sorted `points`, with g changing by at most 3 between them."""
    cuts = np.union1d(points, np.arange(points[0], points[-1], 1 / max(len(selection), order / 2)))
    left, right = cuts[:-1], cuts[1:]
    central = np.clip(0, left, right)
    heterozygosity = special.expit(central) * special.expit(-central)
    slope = (
        near * special.expit(-left) + far * special.expit(right) + np.abs(selection).sum() * heterozygosity
    )
    pieces = np.maximum(np.ceil(slope * (right - left) / 3), 1)
    marks = np.concatenate([[0], np.cumsum(pieces)])
    return np.unique(np.interp(np.arange(marks[-1] + 1), marks, cuts))


def _log_running_integral(log_values: Floats, widths: Floats, log_start: float) -> tuple[Floats, Floats]:
    """exp(log_start) plus the integral up to each node (panels, 16) and each edge (panels + 1,), in logs."""
    top = log_values.max(axis=1, keepdims=True)
    values = np.exp(log_values - top)
    scale = top + np.log(widths / 2)[:, None]
    at_edges = np.logaddexp.accumulate(np.append(log_start, scale[:, 0] + np.log(values @ _WEIGHTS)))
    # Where the integrand starts from a high-order zero, rounding can leave a tiny integral below 0.
    within = np.maximum(values @ _RUNNING, np.finfo(float).tiny)
    return np.logaddexp(at_edges[:-1, None], scale + np.log(within)), at_edges


def _log_moment(
    selection: Floats, theta: Floats, starts: Floats, target: float, order: int, up: bool
) -> Floats:
    """log E[T^order] from `starts`, which lie all below the target (`up`) or all above it."""
    sign, (near, far) = (1, theta) if up else (-1, theta[::-1])
    starts, goal = sign * special.logit(starts), sign * special.logit(target)
    if near == 0 or (goal == np.inf and far >= 1):  # absorbed on the way, or aiming at an entrance boundary
        return np.full(starts.shape, np.inf)
    features = np.log(np.abs(selection).sum() + near + far + 1)
    first = min(goal, -features) - _TAIL
    last = goal if goal < np.inf else max(starts.max(), features) + _TAIL
    starts = np.maximum(starts, first)
    edges = _edges(np.union1d(starts, [first, last]), selection, near, far, order)
    widths = np.diff(edges)
    z = edges[:-1, None] + widths[:, None] * (_NODES + 1) / 2
    log_y, log_rest = special.log_expit(z), special.log_expit(-z)
    g = (
        polynomial.polyval(special.expit(sign * z), polynomial.polyint(selection))
        + near * log_y
        + far * log_rest
    )

    log_u = np.zeros_like(z)
    for n in range(1, order + 1):
        # The tails are exponential: e^(near·z) before the first edge, e^((far−1)z) after the last.
        inner = np.log(2) + g + log_u
        before = inner[0, 0] - near * (z[0, 0] - first) - np.log(near)
        outer = np.log(n) + log_y + log_rest - g + _log_running_integral(inner, widths, before)[0]
        after = outer[-1, -1] - (1 - far) * (last - z[-1, -1]) - np.log1p(-far) if goal == np.inf else -np.inf
        log_u, at_edges = map(np.flip, _log_running_integral(np.flip(outer), np.flip(widths), after))
    return at_edges[np.searchsorted(edges, starts)]


def hitting_time_moment(
    selection: Floats, theta: Floats, rho: ArrayLike, x0: ArrayLike, target: ArrayLike, order: int
) -> Floats:
    """E[T^order], where T is the time at which the diffusion started at `x0` first reaches `target`.

    `selection` (..., D) holds the coefficients of ση; neither it nor `theta` (..., 2) is multiplied by `rho`
    beforehand. Leading axes broadcast. The result is inf if the target may never be reached, or on overflow.
    """
    x0, target, rho = checks.frequency("x0", x0), checks.frequency("target", target), checks.rho(rho)
    if np.ndim(order) or order not in range(1, MAX_ORDER + 1):
        raise ValueError(f"order is {order!r}; give one whole number from 1 to {MAX_ORDER}.")
    checks.scaled_theta(theta, rho[..., None])
    selection, theta = selection * rho[..., None], theta * rho[..., None]
    shapes = {"target": target.shape, "sigma": selection.shape[:-1], "theta": theta.shape[:-1]}
    laws, shape = checks.broadcast(shapes), checks.broadcast({"x0": x0.shape, **shapes})
    size = np.abs(selection).sum(axis=-1)
    remedy = f"the limit for hitting times is {MAX_SIGMA:g}: check the units."
    checks.require("rho·|sigma|", size, size <= MAX_SIGMA, remedy)

    # One solve serves all the starts that share a law and a target.
    selection, theta = (np.broadcast_to(a, (*laws, a.shape[-1])) for a in (selection, theta))
    target, starts = np.broadcast_to(target, laws), np.broadcast_to(x0, shape).ravel()
    owner = np.broadcast_to(np.arange(target.size).reshape(laws), shape)
    groups = np.argsort(owner, axis=None).reshape(target.size, starts.size // max(target.size, 1))
    logs = np.full(starts.size, -np.inf)
    for law, group in zip(np.ndindex(laws), groups, strict=True):
        for up, side in ((True, starts[group] < target[law]), (False, starts[group] > target[law])):
            if side.any():
                rows = group[side]
                logs[rows] = _log_moment(
                    selection[law], theta[law], starts[rows], float(target[law]), int(order), up
                )
    with np.errstate(over="ignore"):
        return np.exp(logs.reshape(shape) + order * np.log(rho))
