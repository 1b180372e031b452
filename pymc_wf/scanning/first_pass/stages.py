"""The times at which the first pass holds the frequency.

Where samples have few dates, each date is a stage. Where each person has a date, there are fewer stages than
dates. A call's log probability is then shared between the stages on either side, the nearer taking more, and
selection carries the frequency from each of them to the call's date. As drift between two known ends is a
straight line on average, the error falls with the square of the stages' spacing.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from pymc_wf.model.observation import called_frequency
from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.inputs.locus_model import LocusModel
from pymc_wf.scanning.inputs.panel import Panel

# The drift between two stages, in units of the sampling variance of the calls between them and of all calls.
MAX_OWN_DRIFT = 0.03
MAX_ALL_DRIFT = 0.05  # at either end of the series, where a lone carrier suggests strong selection
EASING = 0.1  # and the share of the drift from the nearer end that may be added
MIN_STAGES = 12  # over the series, however slight the drift, as selection may be strong
MAX_STAGES = 5000  # each has a matrix in memory, for every σ
MAX_SLOTS = 200_000  # where they can be merged; each has a row of logs at every node


@dataclass(frozen=True)
class Stages:
    times: Floats
    before: Ints  # for each slot, the stage at or before it
    onward: Floats  # and the share of its calls that goes to the next
    pitch: float  # most gaps between the times are multiples of it
    merged: bool  # whether a stage adds up the logs of many slots' calls, or else is one slot

    def slots(self, first: int, last: int) -> slice:
        """Those from the stage `first` to before the one after `last`."""
        return slice(*np.searchsorted(self.before, [first, last + 1]).tolist())

    def called(
        self, panel: Panel, model: LocusModel, sigma: float, log_odds: Floats, origins: Ints
    ) -> np.ndarray:
        """The chances (slots, 2, points) of calling each allele, as selection moves on from `origins`.

        Those are a stage for each slot, and the points there are x = 0, these log odds, and x = 1.
        """
        pushes = sigma * model.spans(self.times[origins], panel.times) @ model.strength
        moved, _ = model.flow(log_odds, pushes[:, None])
        moved = np.pad(moved.astype(np.float32), ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
        errors = panel.errors[:, 0].T[..., None].astype(np.float32)
        return called_frequency(special.expit(np.stack([moved, -moved], axis=1)), errors, errors[:, ::-1])


def choose_stages(panel: Panel, model: LocusModel, n: Ints) -> Stages:
    """`n` (loci, replicates, slots) has the sample sizes of some typical loci."""
    dates = panel.times
    additive = not (panel.pools.any() or model.overdispersion or model.first_date_overdispersion)
    if len(dates) > (most := MAX_SLOTS if additive else MAX_STAGES):
        raise ValueError(
            f"The loci have {len(dates):,} samples that cannot be merged, and a scan takes {most:,}; "
            "round the dates and error rates, or scan the loci of each study apart."
        )
    distinct, before = np.unique(dates, return_inverse=True)
    if additive and len(distinct) > MIN_STAGES:
        times, pitch = _spaced(dates, model, n.reshape(-1, len(dates)))
        if len(times) < 0.6 * len(distinct):
            places = np.interp(model.drift(dates[0], dates), model.drift(dates[0], times), range(len(times)))
            return Stages(times, places.astype(np.int64), places % 1, pitch, True)
    onward = np.zeros(len(dates))
    pitch = np.diff(distinct).min()
    if additive and (len(distinct) < len(dates) or panel.has_reads):
        return Stages(distinct, before, onward, pitch, True)
    return Stages(dates, np.arange(len(dates)), onward, pitch, False)


def _spaced(dates: Floats, model: LocusModel, n: Ints) -> tuple[Floats, float]:
    """The fewest times that keep to the limits, from an even lattice and the dates of large samples."""
    calls = np.pad(n.cumsum(axis=1), ((0, 0), (1, 0)))
    span = dates[-1] - dates[0]
    rates = 1 / model.rho + 10 * model.theta.max(axis=1)  # mutation between stages is left out too
    total = float(model.spans(dates[0], dates[-1]) @ rates)
    steps = 2 * math.ceil(min(MIN_STAGES + total * calls[:, -1].max() / MAX_ALL_DRIFT, len(dates)))
    large = n.max(axis=0) * total / steps > MAX_OWN_DRIFT / 2
    times = np.union1d(np.linspace(dates[0], dates[-1], steps + 1), dates[large])
    clock = model.spans(dates[0], times) @ rates
    chosen = [0]
    after = np.searchsorted(dates, times, side="right")
    upto = np.searchsorted(dates, times)
    for end in range(2, len(times)):
        begin = chosen[-1]
        drift = clock[end] - clock[begin]
        between = (calls[:, upto[end]] - calls[:, after[begin]]).max()
        most = MAX_ALL_DRIFT / calls[:, -1].max() + EASING * min(clock[begin], total - clock[end])
        too_long = drift > most or times[end] - times[begin] > span / MIN_STAGES
        if between > 0 and (too_long or drift * between > MAX_OWN_DRIFT):
            chosen.append(end - 1)
    return times[[*chosen, -1]], span / steps
