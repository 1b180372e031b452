"""Each series' log-likelihood as a tabulated curve, where only the strength of its selection is unknown.

A sampler asks for the same smooth curve thousands of times. Measured as u, the change of log odds that
selection alone would make over the series, the curve's nearest singularities lie about π off the real axis,
like the logistic function's. So a polynomial of modest degree gives it to rounding over a few units of u.

The axis is cut into *panels*: [−2, 2], and then on each side [2, 4], [4, 8] and so on, as the curve grows
straighter. A series' panel is filled when a value in it is first asked for. The likelihood is computed at
Chebyshev's points, whose number is doubled until the last coefficients of the interpolant are below the
tolerance; its error is of the size of those (Trefethen, Approximation Theory and Approximation Practice,
chapters 4 and 8). Where that never happens, values are computed one by one. A value thus depends on its
argument alone, and not on what was asked before.
"""

import math
from dataclasses import replace

import numpy as np
from scipy import fft

from pymc_wf.marginal.batch import Batch
from pymc_wf.marginal.likelihood import evaluate
from pymc_wf.marginal.panels import EMPTY, PANELS, UNFIT, panel_ends, read_panels
from pymc_wf.model.process import Floats, Ints

_DEGREES = (12, 24, 48)  # each one's points hold those before it; 12 suits samples of tens or hundreds
_LAST = 2  # coefficients that must be small, as one alone can be so by symmetry
_RELATIVE_BELOW = 1000.0  # the size of log-likelihood past which `evaluate`'s tolerance is relative
_AT_ONCE = 256  # panels, which bounds the memory that their series' copies take


class LikelihoodCurves:
    """The log-likelihood of each series of `batch`, when its selection is multiplied by any `strength`.

    Values are within twice `tolerance`: once for the likelihood, and once for the table. `segregating` and
    `patience` are as for :func:`pymc_wf.marginal.likelihood.evaluate`.
    """

    def __init__(
        self, batch: Batch, *, tolerance: float = 1e-6, segregating: bool = False, patience: float = 1.0
    ) -> None:
        self.batch = batch
        self._tolerance = tolerance
        self._segregating = segregating
        self._patience = patience
        self.scale = _log_odds_for_unit_strength(batch)
        self._every = np.arange(len(batch.n))
        self._rows = np.full((len(batch.n), PANELS), EMPTY)  # of `_coefficients`, by series and panel
        self._coefficients = np.zeros((len(batch.n), _DEGREES[-1] + 1))
        self._degrees = np.zeros(len(batch.n), np.int64)
        self._filled = 0

    def __call__(self, strength: Floats, series: Ints | None = None) -> tuple[Floats, Floats]:
        """Values and slopes in `strength`, of all the series or those listed. NaN is unresolved."""
        series = self._every if series is None else series
        found, panels, missing = self._read(strength, series)
        if missing:
            wanted = (panels >= 0) & (self._rows[series, panels] == EMPTY)
            pairs = np.unique(np.column_stack([series[wanted], panels[wanted]]), axis=0)
            for first in range(0, len(pairs), _AT_ONCE):
                self._fill(*pairs[first : first + _AT_ONCE].T)
            found, _, _ = self._read(strength, series)
            unfit = np.isnan(found[0])
            found[:, unfit] = self.compute(strength[unfit], series[unfit])
        return found[0], found[1]

    def compute(self, strength: Floats, series: Ints, slopes: bool = True) -> tuple[Floats, Floats]:
        """The same, without the table."""
        chosen = self.batch[series]
        if not len(series):
            return np.empty(0), np.empty(0)
        values, gradients = evaluate(
            chosen.scaled(strength),
            segregating=self._segregating,
            tolerance=self._tolerance,
            gradient=slopes,
            patience=self._patience,
        )
        if not slopes:
            return values, np.zeros(len(values))
        by_selection = replace(chosen, vectors=gradients).parameters().selection
        return values, (by_selection * chosen.parameters().selection).sum(axis=(1, 2))

    def _read(self, strength: Floats, series: Ints) -> tuple[Floats, Ints, int]:
        return read_panels(self._coefficients, self._degrees, self._rows, self.scale, series, strength)

    def _fill(self, series: Ints, panels: Ints) -> None:
        low, high = np.array([panel_ends(panel) for panel in panels]).T / self.scale[series]
        values = np.zeros((len(series), _DEGREES[-1] + 1))
        places = np.cos(np.linspace(0, math.pi, _DEGREES[-1] + 1))
        strengths = ((low + high) / 2)[:, None] + ((high - low) / 2)[:, None] * places
        pending = np.arange(len(series))
        for degree in _DEGREES:
            stride = _DEGREES[-1] // degree
            used = np.arange(0, len(places), stride)
            new = np.ix_(pending, used if degree == _DEGREES[0] else used[1::2])
            owners = np.repeat(series[pending], new[1].size)
            found, _ = self.compute(strengths[new].ravel(), owners, slopes=False)
            values[new] = found.reshape(-1, new[1].size)
            pending = pending[np.isfinite(values[pending]).all(axis=1)]
            if not len(pending):
                break
            coefficients = _chebyshev_coefficients(values[pending, ::stride])
            allowed = self._tolerance * np.maximum(np.abs(values[pending]).max(axis=1) / _RELATIVE_BELOW, 1)
            good = np.abs(coefficients[:, -_LAST:]).sum(axis=1) < allowed
            self._keep(series[pending[good]], panels[pending[good]], coefficients[good])
            pending = pending[~good]
            if not len(pending):
                break
        left = self._rows[series, panels] == EMPTY
        self._rows[series[left], panels[left]] = UNFIT

    def _keep(self, series: Ints, panels: Ints, coefficients: Floats) -> None:
        rows = self._filled + np.arange(len(series))
        self._filled += len(series)
        if self._filled > len(self._degrees):
            self._coefficients = np.pad(self._coefficients, [(0, self._filled), (0, 0)])
            self._degrees = np.pad(self._degrees, (0, self._filled))
        self._coefficients[rows, : coefficients.shape[1]] = coefficients
        self._degrees[rows] = coefficients.shape[1] - 1
        self._rows[series, panels] = rows


def _log_odds_for_unit_strength(batch: Batch) -> Floats:
    """Half the strongest selection times the span; or 1, where selection has no time to act."""
    given = batch.parameters()
    span = given.events[:, : batch.n.shape[1]].max(axis=1) - given.events[:, -1]
    scale = 0.5 * span * np.abs(given.selection).sum(axis=2).max(axis=1)
    return np.where(scale > 0, scale, 1.0)


def _chebyshev_coefficients(values: Floats) -> Floats:
    """Of the polynomials of degree N through values at cos(πk/N), by a cosine transform."""
    coefficients = fft.dct(values, type=1, axis=1) / (values.shape[1] - 1)
    coefficients[:, [0, -1]] /= 2
    return coefficients
