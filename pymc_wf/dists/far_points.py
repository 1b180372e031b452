"""Sparing the likelihood at the absurd points that NUTS tries.

PyMC starts NUTS within ±1 of each free variable's centre, so at s = ±1, where a likelihood takes a thousand
times as long as near its peak. So each chain has a *reach*, within which it reads the table
(:mod:`pymc_wf.marginal.curves`). Past it the reach grows, unless the curves fall steeply there. Then:

| while | the point gets |
|---|---|
| the chain is known to be in warm-up | a *stand-in* that leads back: the tangents, bent down sharply |
| it may be drawing | a *refusal*: a value so low that NUTS drops the trajectory, and reports a divergence |

So no draw that is kept was made on a stand-in, and a run without divergences has met no refusal either. Every
such answer raises the fall that the next one takes, so a chain that belongs out there, as when its prior
contradicts the counts, soon gets the true values. No caller but NUTS gets anything else. A warm-up so short
that it ends at an absurd point is an error, as the true values on the way back could take an hour.

nutpie does not show when its warm-up ends. But it shows how many draws that has, and each takes a gradient
or more, so a chain is known to be in warm-up for that many gradients.
"""

import logging
import threading

import numpy as np
from pymc.exceptions import SamplingError

from pymc_wf.dists.pymc_internals import NutpieRun, Phase, nutpie_run, nuts_phase
from pymc_wf.marginal.curves import LikelihoodCurves
from pymc_wf.marginal.panels import CENTRE, panel_ends
from pymc_wf.model.process import Floats

log = logging.getLogger("pymc_wf")

_FAR = 50.0  # a fall in log-likelihood that only the leaps of an untuned sampler meet
_ABSURD = 2000.0  # twice the error of energy that NUTS calls a divergence
_REFUSED = -1e100  # no prior makes up for it. With −inf, nutpie would give up a new chain's start
_ENOUGH_WARMUP = 200  # draws of nutpie's, after which a chain is seldom far from home
_GAIN = 0.9  # a log-likelihood that comes this much nearer to 0 shows a chain on its way
_PATIENCE = 100  # calls without a gain, after which a chain has arrived
_USUAL_GRADIENTS = 7  # for each draw of nutpie's warm-up; it usually takes more
_DOUBLING = 10  # evasions that double the fall needed for the next
_FORGIVEN = 0.01  # of an evasion, for each true value, so that rare leaps do not add up
_BEND = 1 / 16  # for each chromosome: the most that counts can say of the change in their log odds
_INSIDE = 1 - 1e-12  # keeps a panel's end in that panel, whatever the rounding
_STRANDED = (
    "NUTS may have left warm-up while selection in WrightFisherCounts is still absurdly strong. Give "
    f"pm.sample a tune of {_ENOUGH_WARMUP} or more, or write s as a small multiple of a variable of scale 1."
)


class _Visitor:
    """One chain's reach and progress. An *evasion* is a stand-in or a refusal."""

    def __init__(self, scale: Floats, run: NutpieRun | None) -> None:
        self.run = run
        self.highest = _INSIDE * panel_ends(CENTRE)[1] / scale
        self.lowest = -self.highest
        self.calls = 0
        self.point = b""  # the last that it asked for
        self.on_stand_in = True  # until it has a true value, so that its own place is never refused
        self.stranded = False
        self._best = -np.inf
        self._idle = 0  # calls since the last gain
        self._evasions = 0.0

    def in_warmup(self, phase: Phase) -> bool:
        if phase == "unseen":
            return self.run is not None and self.calls < self.run.tune
        return phase != "drawing"

    def least_fall(self, phase: Phase) -> float:
        """That may be evaded."""
        if self.in_warmup(phase):
            usual = _FAR if self._idle >= _PATIENCE else 0.0
        elif self.on_stand_in:
            return np.inf if self.run is not None and self.run.tune >= _ENOUGH_WARMUP else _ABSURD
        else:
            early = self.run is not None and self.calls < _USUAL_GRADIENTS * self.run.tune
            usual = _FAR if early else _ABSURD
        return usual * 2.0 ** (self._evasions / _DOUBLING)

    def note(self, values: Floats, evaded: bool) -> None:
        self.calls += 1
        self._idle += 1
        if self._idle > _PATIENCE:
            self._evasions = max(self._evasions + (1.0 if evaded else -_FORGIVEN), 0.0)
        elif (total := values.sum()) > _GAIN * self._best:
            self._best = total
            self._idle = 0


class SamplersCurves:
    """`curves`, but for stand-ins and refusals at far points."""

    def __init__(self, curves: LikelihoodCurves) -> None:
        self.curves = curves
        self._bend = _BEND * curves.batch.n.sum(axis=1) * curves.scale**2
        # By thread, as nutpie runs a chain in each. Its threads would lose a threading.local between calls.
        self._visitors: dict[int, _Visitor] = {}

    def __call__(self, strength: Floats) -> tuple[Floats, Floats]:
        phase = nuts_phase()
        if phase is None:
            return self.curves(strength)
        visitor = self._visitor(strength.tobytes(), phase)
        stand_in = self._stand_in(strength, visitor, phase)
        values, slopes = stand_in or self.curves(strength)
        if not stand_in or visitor.in_warmup(phase):
            visitor.on_stand_in = stand_in is not None
        elif visitor.on_stand_in:
            if phase == "unseen" and not visitor.stranded:  # nutpie takes an exception for a divergence
                log.error(_STRANDED)
            visitor.stranded = True
            raise SamplingError(_STRANDED)
        else:
            # Each is far below the last, so that even a chain that starts on one cannot move among them.
            values = np.full(len(values), _REFUSED * (1 + visitor.calls))
        visitor.note(values, stand_in is not None)
        return values, slopes

    def _visitor(self, point: bytes, phase: Phase) -> _Visitor:
        """That of the chain which is calling. A thread may run several, one after another."""
        thread = threading.get_ident()
        visitor = self._visitors.get(thread)
        if visitor is None or phase == "starting":
            visitor = _Visitor(self.curves.scale, nutpie_run() if phase == "unseen" else None)
        elif phase == "unseen" and point == visitor.point:
            # nutpie asks twice running for a chain's start. It may do so once more, in its first few draws.
            run = nutpie_run()
            if run is None or run != visitor.run or visitor.calls >= run.tune + run.draws:
                visitor = _Visitor(self.curves.scale, run)
        visitor.point = point
        self._visitors[thread] = visitor
        return visitor

    def _stand_in(self, strength: Floats, visitor: _Visitor, phase: Phase) -> tuple[Floats, Floats] | None:
        """Widen the reach, a panel at a time, until it holds `strength` or the fall from it is steep."""
        for _ in range(CENTRE):
            inside = np.minimum(np.maximum(strength, visitor.lowest), visitor.highest)
            beyond = strength - inside
            if not np.count_nonzero(beyond):
                break
            least = visitor.least_fall(phase)
            if least < np.inf:
                values, slopes = self.curves(inside)
                changes = beyond * (slopes - 0.5 * self._bend * beyond)
                # Both the falling tangents and the stand-in as a whole must show it.
                if -max(np.minimum(slopes * beyond, 0.0).sum(), changes.sum()) > least:
                    return values + changes, slopes - self._bend * beyond
            visitor.lowest[beyond < 0] *= 2
            visitor.highest[beyond > 0] *= 2
        return None
