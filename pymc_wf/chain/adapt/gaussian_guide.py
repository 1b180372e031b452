"""Fitting the guide of `shift`: the diffusion and the anchors' own terms, linearised about the mean path.

In angle the noise has unit variance and the drift is b = ση(x)·sin(u)/4 + a mutation term. Over a cell,
a deviation g from the mean path then goes to N(f·g + β·Δση, v), and each anchor's terms add a precision.
"""

from typing import Any

import numpy as np
from numpy.polynomial import polynomial
from scipy.linalg import cholesky_banded
from scipy.special import exprel

from pymc_wf.chain.model import Model
from pymc_wf.chain.moves.shift_knots import fade_time
from pymc_wf.chain.state import CURRENT, SUMMED
from pymc_wf.model.process import Floats

_CLEAR = 2.3  # standard deviations from both boundaries, for an anchor to be guided
_EDGE = 0.2  # a mean angle this near a boundary counts as resting there
_BEND = 0.4  # the growth in log angle that selection gives from one waypoint to the next
_MOST_PIECES = 16
_BRISK = 10.0
_FLOOR = 1.2  # in standard deviations of the noise between keys


def _precision(model: Model, arrays: dict[str, Any], mean: Floats, step: Floats) -> Floats:
    seen, found = arrays["cells"]["input"] >= 0, np.zeros(len(mean))
    with np.errstate(all="ignore"):
        angles = (mean[seen] + k * step[seen] for k in (-1, 0, 1))
        low, middle, high = (model.own_terms(arrays["inputs"], np.sin(u / 2) ** 2) for u in angles)
        found[seen] = np.clip(np.nan_to_num((2 * middle - low - high) / step[seen] ** 2), 0, 1e12)
    return found


def _drift_slope(u: Floats, selection: Floats, epochs: Any) -> Floats:
    x, total = np.sin(u / 2) ** 2, epochs["theta1"] + epochs["theta2"]
    strength = polynomial.polyval(x, selection, tensor=False)
    slope = polynomial.polyval(x, polynomial.polyder(selection), tensor=False)
    mutation = (1 - total + (epochs["theta2"] - epochs["theta1"]) * np.cos(u)) / (2 * np.sin(u) ** 2)
    return strength * np.cos(u) / 4 + slope * np.sin(u) ** 2 / 8 + mutation


def choose_waypoints(model: Model, arrays: dict[str, Any], grids: list[Floats]) -> list[Floats]:
    """For each path, a grid on which selection bends it little within a cell; its old one if that will do."""
    count, first, found = arrays["status"]["observed"][0], 0, []
    strength = np.abs(polynomial.polyval([0, 0.5, 1], arrays["selection"][SUMMED].T / count)).max(axis=1)
    for path, grid in zip(model.paths, grids, strict=True):
        cells = arrays["cells"][first : first + len(path.rho) * len(grid)].reshape(-1, len(grid))
        first, cells = first + cells.size, cells[:, cells["input"][0] >= 0]
        pace = (strength[cells["epoch"]] / arrays["epochs"]["rho"][cells["epoch"]]).mean(axis=0) / 4
        mean = cells["sum"] / count
        side = (mean > _EDGE).astype(int) + (mean > np.pi - _EDGE)
        idle = ((side[:, 1:] == side[:, :-1]) & (side[:, 1:] != 1)).all(axis=0)  # resting at a boundary
        pieces = np.where(idle, 1, np.clip(np.diff(path.anchors) * pace[1:] / _BEND, 1, _MOST_PIECES)).astype(
            int
        )
        times = [
            np.linspace(path.anchors[j], path.anchors[j + 1], pieces[j] + 1)[1:-1]
            for j in np.flatnonzero(pieces > 1)
        ]
        if path.born and pace[0] > _BRISK and side[:, 0].any():  # it rose before the first sample
            times.append(path.anchors[0] - _BEND / pace[0] * np.arange(1, 6))
        new = np.unique(np.concatenate([path.anchors, *times]))
        found.append(new if abs(len(new) - len(grid)) > 0.25 * len(grid) else grid)
    return found


def _classify(cells: Any, loci: Any, inside: Any) -> None:
    """Say which anchors the guide moves: those `inside`, but for a start that is given."""
    first, given = loci["first_cell"], ~(loci["born"] | loci["stationary"] | (loci["logit_at"] >= 0))
    cells["guided"], cells["clear"] = inside, inside & np.roll(inside, 1)
    cells["guided"][first[given]] = cells["clear"][first] = False
    loci["pushable"] = given & inside[first]
    found = np.concatenate([[-1], np.flatnonzero(cells["guided"]), [len(cells)]])
    loci["first_guided"] = found[np.searchsorted(found, first)]
    loci["last_guided"] = found[np.searchsorted(found, loci["last_cell"], side="right") - 1]
    breaks = np.append(0, np.cumsum(cells["is_break"]))
    unbroken = breaks[loci["first_guided"]] == breaks[first]
    loci["rewinds"] = loci["born"] & (loci["first_guided"] <= loci["last_cell"]) & unbroken


def _choose_keys(cells: Any, loci: Any, spacing: Floats) -> None:
    """Give a floor to the tails' anchors that are `spacing` apart; below it a path may touch the boundary."""
    cells["floor"] = 0
    for about in loci[loci["first_guided"] <= loci["last_cell"]]:
        earliest = about["first_cell"] + (
            not (about["born"] or about["stationary"] or about["logit_at"] >= 0)
        )
        for tail in (
            np.arange(about["first_guided"], earliest - 1, -1),
            np.arange(about["last_guided"], about["last_cell"] + 1),
        ):
            lag = np.abs(cells["end"][tail] - cells["end"][tail[0]])
            [keys] = np.nonzero(np.diff(lag // spacing[tail[0]], prepend=-1))
            cells["floor"][tail[keys[1:]]] = _FLOOR * np.sqrt(np.diff(lag[keys]))


def _linearise(arrays: dict[str, Any], selection: Floats, inside: Any) -> tuple[Floats, Floats, Floats]:
    """Each cell's f, 1/v and β/v."""
    cells, loci = arrays["cells"], arrays["loci"]
    mean, earlier, follows = cells["mean"], np.roll(cells["mean"], 1), np.roll(inside, 1)
    follows[loci["first_cell"]] = False
    u = np.select(
        [cells["clear"], follows], [(mean + earlier) / 2, earlier], np.clip(mean, 1e-3, np.pi - 1e-3)
    )
    cells["middle"] = np.sin(u / 2) ** 2
    cells["usual"] = polynomial.polyval(cells["middle"], selection, tensor=False)
    cells["pace"] = np.abs(cells["usual"]) / 4
    clearance = np.minimum(u, np.pi - u)
    faded = fade_time(clearance, cells["pace"])
    _choose_keys(cells, loci, faded / 2)

    span = np.diff(cells["end"], prepend=0)
    span[loci["first_cell"]] = np.inf
    index = np.arange(len(cells))
    in_tail = (np.isin(index, loci["first_guided"]) | np.isin(index, loci["last_guided"] + 1)) & ~cells[
        "clear"
    ]
    in_tail &= span < faded
    # Beside an anchor near a boundary, a shift ends at the first knot after it has faded.
    faded += 1 / arrays["laws"]["top"][CURRENT, cells["epoch"]]
    span = np.maximum(np.where(cells["clear"], span, np.minimum(span, faded)), 1e-12)
    growth = np.minimum(_drift_slope(u, selection, arrays["epochs"][cells["epoch"]]) * span, 3)
    weight = 1 / (span * exprel(2 * growth))
    weight[loci["first_cell"][~loci["born"]]] = 0
    force = weight * span * exprel(growth) * np.sin(u) / 4
    # A tail that follows hardly holds its guided anchor back.
    return np.where(in_tail, 1, np.exp(growth)), np.where(in_tail, clearance**-2, weight), force * ~in_tail


def fit_guide(model: Model, arrays: dict[str, Any]) -> None:
    """Fit the guide to the sums that the sweeps of warm-up keep, and clear them."""
    cells, count = arrays["cells"], arrays["status"]["observed"][0]
    mean = cells["mean"] = cells["sum"] / count
    spread = np.sqrt(np.maximum(cells["squares"] / count - mean**2, 0))
    selection = arrays["selection"][SUMMED, cells["epoch"]].T / count
    cells["sum"] = cells["squares"] = arrays["selection"][SUMMED] = arrays["status"]["observed"] = 0
    inside = np.minimum(mean, np.pi - mean) > _CLEAR * spread + 1e-6
    _classify(cells, arrays["loci"], inside)
    carry, weight, force = _linearise(arrays, selection, inside)

    guided, follows = cells["guided"], np.roll(cells["guided"], 1)
    follows[arrays["loci"]["first_cell"]] = False
    cells["force_here"], cells["force_before"] = force * guided, -carry * force * follows
    cells["force_start"] = carry * weight * (guided & cells["clear"] & ~follows)
    diagonal = (
        _precision(model, arrays, mean, spread * inside) + weight + np.roll(carry**2 * weight * follows, -1)
    )
    below = np.roll(-carry * weight * (guided & follows), -1)
    root = cholesky_banded([np.where(guided, diagonal * (1 + 1e-13) + 0.5, 1), below], lower=True)
    cells["root"], cells["link"] = root[0], np.append(0, root[1, :-1])
