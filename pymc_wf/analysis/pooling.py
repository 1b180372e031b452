"""Partial pooling without a Markov chain, where nothing but selection is unknown.

Each group's likelihood is then a curve in its own s, which is tabulated once. Given the groups' mean and
spread they are independent, so each s is integrated out on a grid, and two parameters are left to integrate
as usual. Each group's s is then drawn from the same grid. No chain has to cross the funnel that a small
spread makes, and the cost is linear in the groups.
"""

import numpy as np
from scipy import special

from pymc_wf.analysis.likelihood import Draws, Likelihood
from pymc_wf.marginal.curves import LikelihoodCurves
from pymc_wf.marginal.likelihood import evaluate
from pymc_wf.marginal.smoothing import TOLERANCE
from pymc_wf.model.process import Floats
from pymc_wf.study.model import Model
from pymc_wf.study.parameters import Values

COMMON = ["s_mean", "s_spread"]
# The grid covers what both factors allow: this many spreads about the mean, and the s at which the group's
# log-likelihood is within so much of its peak. Each leaves out under 1e-9, and holds 14 or so standard
# deviations, so that the points are a fifth of one apart.
_REACH = 7.0
_DEPTH = 20.0
_POINTS = 72
# Changes in the log odds over the series, from the observed one, at which the curve is tried. The steps are
# short enough to leave the grid fine, and a curve that is still high at the last stays so.
_OUTWARDS = (0, *np.geomspace(1 / 16, 64, 21))
_ROUGHLY = 0.1  # the error allowed there
_TABULATED = 5e-4  # and in the table, where the errors of many groups add up


def can_tabulate(model: Model) -> bool:
    """Whether each series' likelihood is its own, and depends on one number that multiplies its selection."""
    if set(model.priors) != {*COMMON, "s_score"} or model.shape("s_mean"):
        return False
    return len(model.samples.by_founder(model.options.founder)) == len(model.samples.series)


class PooledLikelihood:
    """The likelihood of the groups' mean and spread."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.model = model = likelihood.model
        at_unit_s = likelihood.batch(model.typical | {"s": np.ones(model.shape("s"))})
        self._curves = LikelihoodCurves(at_unit_s, tolerance=_TABULATED)
        members = model.selection.groups.members
        self._group, self._series = np.nonzero(members)
        base = np.flatnonzero(~members.any(axis=0))
        self._constant = (
            likelihood.summing + self._curves.compute(np.zeros(len(base)), base, slopes=False)[0].sum()
        )
        self._low = self._support(-1)
        self._high = self._support(1)

    def _summed(self, by_series: Floats) -> Floats:
        return np.add.reduceat(by_series, np.flatnonzero(np.diff(self._group, prepend=-1)))

    def _by_group(self, s: Floats) -> Floats:
        """Each group's log-likelihood at its row of `s` (groups, points)."""
        values, _ = self._curves(s[self._group].ravel(), np.repeat(self._series, s.shape[1]))
        return self._summed(values.reshape(-1, s.shape[1]))

    def _support(self, side: int) -> Floats:
        """For each group, the s beyond which its likelihood is negligible, on one side; it may be infinite.

        Far values are dear, so they are only shown to be low, and are kept out of the table.
        """
        model = self.model
        batch = self._curves.batch[self._series]
        peak = np.full(len(model.selection.rough), -np.inf)
        end = np.full(len(peak), side * np.inf)
        for log_odds in _OUTWARDS:
            s = model.selection.rough + side * log_odds * model.options.ploidy * model.study.unit_s
            walking = np.isinf(end)
            own = walking[self._group]
            values = np.zeros(len(own))
            floors = (peak - _DEPTH)[self._group][own]
            values[own], _ = evaluate(
                batch[own].scaled(s[self._group][own]), tolerance=_ROUGHLY, floor=floors
            )
            height = self._summed(values)
            peak = np.where(walking, np.fmax(peak, height), peak)
            end = np.where(walking & (height < peak - _DEPTH), s, end)
            if np.isfinite(end).all():
                break
        return end

    def _joint(self, mean: float, spread: float) -> tuple[Floats, Floats]:
        """A grid of standard scores (groups, points), and the log of their density times the likelihood."""
        with np.errstate(divide="ignore"):  # far in its prior's tail, the spread rounds to 0
            low = np.clip((self._low - mean) / spread, -_REACH, _REACH)
            high = np.clip((self._high - mean) / spread, -_REACH, _REACH)
        scores = np.linspace(low, high, _POINTS, axis=1)
        if not (low < high).all():
            return scores, np.full(scores.shape, -np.inf)
        return scores, self._by_group(mean + spread * scores) - (scores**2 + np.log(2 * np.pi)) / 2

    def __call__(self, free: Values, floor: float = -np.inf, tolerance: float = TOLERANCE) -> float:
        """As `Likelihood`'s, but every value is cheap."""
        scores, logs = self._joint(float(free["s_mean"]), float(free["s_spread"]))
        step = scores[:, 1:2] - scores[:, :1]
        return float(special.logsumexp(logs, axis=1, b=step).sum()) + self._constant

    def draw_scores(self, draws: Draws, rng: np.random.Generator) -> Floats:
        """Each group's standard score (draws, groups), given each draw of the mean and the spread."""
        found = []
        for mean, spread in zip(draws["s_mean"], draws["s_spread"], strict=True):
            scores, logs = self._joint(mean, spread)
            # Between two points the density is taken as exponential, as its logarithm is nearly straight.
            rise = np.diff(logs)
            masses = np.exp(logs[:, :-1] - logs.max(axis=1, keepdims=True)) * special.exprel(rise)
            below = masses.cumsum(axis=1)
            rows = np.arange(len(scores))
            cell = (below < rng.random((len(rows), 1)) * below[:, -1:]).sum(axis=1)
            slope = rise[rows, cell] + 1e-12
            within = np.log1p(rng.random(len(rows)) * np.expm1(slope)) / slope
            found.append(scores[rows, cell] + within * (scores[:, 1] - scores[:, 0]))
        return np.array(found)
