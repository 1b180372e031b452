"""Sparing the likelihood at the absurd points from which a sampler starts.

PyMC starts NUTS within ±1 of each free variable's centre, so at s = ±1, where a likelihood takes a thousand
times as long as near its peak. All that the sampler needs there is the way back.

A point is *far* if the curves' tangents, at the end of some panel (:mod:`pymc_wf.marginal.curves`), fall by
more than an allowance on the way out to it. It is then given those tangents, bent down more sharply than a
likelihood bends, so the chain is pushed inwards. The posterior has no mass out there unless the prior, or a
parameter that the series share, holds it against the data. In that case the chain lingers beyond a quarter
of the allowance, which is then raised until the chain is well inside it. So the stand-in serves only a chain
that is on its way elsewhere.

A chain that is many allowances out for several calls running has only just started, as NUTS drops a
trajectory at its first such point. It is *arriving*, and has no allowance until it stops gaining, so that no
panel is filled only to be passed through.
"""

import threading
from collections import defaultdict

import numpy as np

from pymc_wf.marginal.curves import LikelihoodCurves
from pymc_wf.marginal.panels import CENTRE, panel_ends
from pymc_wf.model.process import Floats

# In log units. A chain that keeps returning within a quarter of 50 has a mass of about e⁻³⁷ beyond it. Each
# series with an s of its own lies half a unit below its peak on average, and a tangent shows part of that.
_ALLOWANCE, _FOR_EACH_SERIES = 50.0, 0.25
_NEAR = 0.25
_PATIENCE = 200  # calls, which are some tens of the iterations of warm-up
_PROGRESS = 0.9  # a log-likelihood that comes this much nearer to 0 shows a chain on its way
_RAISE = 4.0
_ABSURD, _ABSURD_CALLS = 30.0, 3  # allowances, which are well past the 1,000 log units of a divergence
_ARRIVAL_PATIENCE = 100
_BEND = 1 / 16  # for each chromosome: the most that counts can say of the change in their log odds
_INSIDE = 1 - 1e-12  # keeps a panel's end in that panel, whatever the rounding


class _Wait:
    """How long one chain has been far."""

    calls = 0
    patience = _PATIENCE
    best = -np.inf
    absurd_calls = 0
    arriving = False


class SamplersCurves:
    """`curves`, but for a stand-in at far points."""

    def __init__(self, curves: LikelihoodCurves) -> None:
        self.curves = curves
        self._allowance = _ALLOWANCE + _FOR_EACH_SERIES * len(curves.scale)
        self._bend = _BEND * curves.batch.n.sum(axis=1) * curves.scale**2
        self._ends = [_INSIDE * panel_ends(CENTRE + ring)[1] / curves.scale for ring in range(CENTRE + 1)]
        # By thread, as nutpie runs a chain in each. Its threads would lose a threading.local between calls.
        self._waits: defaultdict[int, _Wait] = defaultdict(_Wait)

    def __call__(self, strength: Floats) -> tuple[Floats, Floats]:
        wait = self._waits[threading.get_ident()]
        worst = 0.0
        for end in self._ends:
            inside = np.minimum(np.maximum(strength, -end), end)
            values, slopes = self.curves(inside)
            beyond = strength - inside
            if not beyond.any():
                break
            worst = max(worst, -np.minimum(slopes * beyond, 0.0).sum())
            if worst > self._allowance or wait.arriving:
                values = values + beyond * (slopes - 0.5 * self._bend * beyond)
                slopes = slopes - self._bend * beyond
                break
        else:
            values, slopes = self.curves(strength)
        self._watch(wait, values, worst / self._allowance)
        return values, slopes

    def _watch(self, wait: _Wait, values: Floats, allowances: float) -> None:
        wait.absurd_calls = wait.absurd_calls + 1 if allowances > _ABSURD else 0
        if wait.absurd_calls == _ABSURD_CALLS:
            wait.arriving = True
            wait.best = -np.inf
        if allowances < _NEAR and not wait.arriving:
            wait.calls = 0
            wait.best = -np.inf
            return
        wait.calls += 1
        if (total := values.sum()) > _PROGRESS * wait.best:
            wait.calls = 0
            wait.best = total
        elif wait.arriving and wait.calls >= _ARRIVAL_PATIENCE:
            wait.calls = 0
            wait.arriving = False
        elif not wait.arriving and wait.calls >= wait.patience:
            wait.calls = 0
            wait.patience //= 2  # so all the waits together are at most twice the first
            self._allowance *= _RAISE
