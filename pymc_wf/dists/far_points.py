"""Sparing the likelihood at the absurd points from which NUTS starts.

PyMC starts NUTS within ±1 of each free variable's centre, so at s = ±1, where a likelihood takes a thousand
times as long as near its peak. All that the sampler needs there is the way back. So past the *reach* of the
table (:mod:`pymc_wf.marginal.curves`), a steep fall may be given a *stand-in*: the curves' tangents, bent
down more sharply than a likelihood bends. Otherwise the reach grows, and it never shrinks.

The posterior must not depend on this. So only NUTS gets a stand-in, and the fall that it takes grows:

| while | fall |
|---|---|
| a new chain is *arriving*, until its log-likelihood stops gaining | any |
| PyMC's NUTS tunes; or for nutpie, whose phase cannot be seen, some hundreds of calls more | 50 log units |
| it draws | so much that NUTS drops the trajectory, and reports a divergence |

A run without divergences has thus met no stand-in since warm-up. If a chain stays on one, as when its prior
contradicts the counts, the fall that it takes soon outgrows the chain's.
"""

import threading
from collections import defaultdict

import numpy as np

from pymc_wf.dists.pymc_internals import Phase, nuts_phase
from pymc_wf.marginal.curves import LikelihoodCurves
from pymc_wf.marginal.panels import CENTRE, panel_ends
from pymc_wf.model.process import Floats

_FAR = 50.0
_ABSURD = 2000.0  # twice the error of energy that NUTS calls a divergence
_GAIN = 0.9  # a log-likelihood that comes this much nearer to 0 shows a chain on its way
_PATIENCE = 100  # calls without a gain, which end an arrival
_EARLY = 600  # such calls; nutpie's usual warm-up has 400 trajectories, each of several
_NEW_CHAIN = 3  # absurd points running, as NUTS does not go on from one that it has leapt to
_DOUBLING = 10  # stand-ins running that double the fall needed for the next
_BEND = 1 / 16  # for each chromosome: the most that counts can say of the change in their log odds
_INSIDE = 1 - 1e-12  # keeps a panel's end in that panel, whatever the rounding


class _Arrival:
    """One chain's progress."""

    best = -np.inf
    idle = 0  # calls since the last gain
    running = 0  # stand-ins since the last true value

    def least_fall(self, phase: Phase) -> float:
        """That may be given a stand-in."""
        if self.idle < _PATIENCE:
            return _FAR if phase == "drawing" else 0.0
        early = phase == "tuning" or (phase == "unseen" and self.idle < _EARLY)
        usual = _FAR if early else _ABSURD
        return usual * 2.0 ** (min(self.running, self.idle - _PATIENCE) / _DOUBLING)

    def note(self, total: float, stand_in: bool) -> None:
        self.running = self.running + 1 if stand_in else 0
        self.idle += 1
        if self.idle <= _PATIENCE:
            begin_again = total > _GAIN * self.best
        else:
            begin_again = self.running == _NEW_CHAIN and total < self.best - _ABSURD
        if begin_again:
            self.best = total
            self.idle = 0


class SamplersCurves:
    """`curves`, but for a stand-in at far points."""

    def __init__(self, curves: LikelihoodCurves) -> None:
        self.curves = curves
        self._bend = _BEND * curves.batch.n.sum(axis=1) * curves.scale**2
        self._highest = _INSIDE * panel_ends(CENTRE)[1] / curves.scale
        self._lowest = -self._highest
        # By thread, as nutpie runs a chain in each. Its threads would lose a threading.local between calls.
        self._arrivals: defaultdict[int, _Arrival] = defaultdict(_Arrival)

    def __call__(self, strength: Floats) -> tuple[Floats, Floats]:
        arrival = self._arrivals[threading.get_ident()]
        stand_in = self._stand_in(strength, arrival)
        values, slopes = stand_in or self.curves(strength)
        arrival.note(float(values.sum()), stand_in is not None)
        return values, slopes

    def _stand_in(self, strength: Floats, arrival: _Arrival) -> tuple[Floats, Floats] | None:
        """Widen the reach, a panel at a time, until it holds `strength` or the fall from it is steep."""
        for _ in range(CENTRE):
            inside = np.minimum(np.maximum(strength, self._lowest), self._highest)
            beyond = strength - inside
            if not np.count_nonzero(beyond) or not (phase := nuts_phase()):
                break
            values, slopes = self.curves(inside)
            changes = beyond * (slopes - 0.5 * self._bend * beyond)
            # Both the falling tangents and the stand-in as a whole must show it.
            fall = -max(np.minimum(slopes * beyond, 0.0).sum(), changes.sum())
            if fall > arrival.least_fall(phase):
                return values + changes, slopes - self._bend * beyond
            self._lowest[beyond < 0] *= 2
            self._highest[beyond > 0] *= 2
        return None
