"""The check that a signal does not rest on one batch of samples.

An error in calling one batch, such as the present-day genomes, moves its frequency at a few loci by far more
than drift could, and selection is the only other explanation that the model has. So each locus with a small
p-value is tested again without each batch. If s is constant and the calls are right, the two estimates differ
only by chance, with the difference of their variances (Hausman 1978). If they differ by more, the batch
disagrees with the path that the others follow; and if the signal then fades, the p-value without it stands.

An error can also mimic a late sweep of a rare allele, with which the other samples cannot disagree. So the
genome is asked first. If more of its signals rest on one batch than chance allows, that batch is *suspect*.
A false signal then needs either chance in all the samples, or a fault in the batch and chance in the others.
So its p-value gains the share of faulty loci, times the p-value that the others give.

The oldest or the youngest samples may also be of another population. That is learned as a period of much
drift, but an allele that they lack can be common in the others, which drift cannot mimic. As such a batch
says little of s anyway, it counts as faulty at every locus.
"""

import math
from collections.abc import Mapping

import numpy as np
from scipy import special

from pymc_wf.model.process import Floats, to_angles
from pymc_wf.scanning.hypotheses.calibration import CalibratedTest
from pymc_wf.scanning.hypotheses.findings import Estimated, Findings
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.inputs.locus_model import LocusModel
from pymc_wf.scanning.inputs.panel import OK, Panel
from pymc_wf.scanning.scores import LEAST_P
from pymc_wf.scanning.tasks import Workers

CHECKED_BELOW = 0.01  # a larger p-value is no signal
FALSE_ALARMS = 0.02  # the share of true signals from which some batch differs by chance; the most power lost
LEAST_SHARE = 0.02  # of the calls, for a batch to be checked; so there are at most 50 to check
LEAST_SPREAD = 0.1  # of the difference, as a share of the others' variance, which is known only roughly
SURE = 5e-8  # a signal that the other samples give at this level does not need the batch
FADING = 10.0  # nor does one whose p-value grows by less than this
# To see if a batch is suspect, the loci at which it is most unlike the others are tested.
MOST_UNLIKE = 600  # of them, which reach a fault in one locus of 50
SAMPLED_LOCI = 30_000  # from among so many
LEAST_UNLIKE = 12.0  # as a χ²; a strong signal that needs the batch has more
STRONG = 1e-4  # the p-value below which those count as signals
MIN_FAULTS = 4  # of which a suspect batch has at least so many resting on it
BY_CHANCE = 0.01  # and more than true signals would give, but with this chance
UNSEEN = 3.0  # faults for each that is seen, as most are too small to give a strong signal


def suspect_batches(test: CalibratedTest, counts: CellCounts, workers: Workers) -> dict[str, float]:
    """The share of loci that are faulty in each, from a sample of a genome's that the test can take."""
    counts = counts.spread(SAMPLED_LOCI)
    panel = test.hypothesis.panel
    totals = np.array([values.sum(axis=(1, 2)) for values in (counts.found, counts.n)], float)
    tasks = []
    for batch, name in enumerate(panel.batch_names):
        cells = panel.batches == batch
        inside = np.array([values[:, cells].sum(axis=1) for values in (counts.found, counts.n)], float)
        if inside[1].sum() < LEAST_SHARE * totals[1].sum():
            continue
        outside = totals - inside
        angles = [to_angles((found + 0.5) / (n + 1)) for found, n in (inside, outside)]
        unlike = (angles[0] - angles[1]) ** 2 * inside[1] * outside[1] / totals[1]
        most = np.argsort(unlike)[-MOST_UNLIKE:]
        tasks.append((test, counts[most[unlike[most] > LEAST_UNLIKE]], name))
    return {
        name: min(UNSEEN * faults / len(counts), 1.0)
        for (_, _, name), faults in zip(tasks, workers.map(_faults, tasks), strict=True)
        if faults
    }


def _faults(test: CalibratedTest, counts: CellCounts, batch: str) -> int:
    """How many strong signals among these loci rest on the batch, or 0 if chance could give so many."""
    counts = counts.unpacked()
    counts = counts[test.hypothesis.screen(counts) == OK]
    if len(counts) < MIN_FAULTS:
        return 0
    found = test.hypothesis.run(counts, 0.0)
    strong = test.p_values(found) < STRONG
    if strong.sum() < MIN_FAULTS:
        return 0
    faults = int((check_batches(test, counts, found, {})[1][strong] == _status(batch)).sum())
    expected = FALSE_ALARMS / len(test.hypothesis.panel.batch_names) * strong.sum()
    return faults if faults >= MIN_FAULTS and special.pdtrc(faults - 1, expected) < BY_CHANCE else 0


def distant_batches(panel: Panel, model: LocusModel, counts: CellCounts) -> dict[str, float]:
    """Those parted from the others by more drift than the others span, and than their own calls' noise."""
    distant = {}
    calls = counts.n.mean(axis=0)
    for batch, name in enumerate(panel.batch_names):
        inside, outside = (
            panel.times[(cells & (calls > 0)).any(axis=0)]
            for cells in (panel.batches == batch, panel.batches != batch)
        )
        if len(inside) and len(outside):
            gap = max(model.drift(inside[-1], outside[0]), model.drift(outside[-1], inside[0]))
            noise = 1 / calls[panel.batches == batch].sum()
            if gap > max(model.drift(outside[0], outside[-1]), noise) and outside[0] < outside[-1]:
                distant[name] = 1.0
    return distant


def check_batches(
    test: CalibratedTest, counts: CellCounts, found: Findings, suspects: Mapping[str, float]
) -> tuple[Floats, np.ndarray]:
    """The loci's p-values and statuses, once checked."""
    hypothesis = test.hypothesis
    panel = hypothesis.panel
    first = test.p_values(found)
    p = first.copy()
    status = found.status.copy()
    rows = np.flatnonzero(first < CHECKED_BELOW)
    signals = counts[rows]
    batches = [panel.batches == batch for batch in range(len(panel.batch_names))]
    shares = [signals.n[:, cells].sum(axis=1) / signals.n.sum(axis=(1, 2)) for cells in batches]
    comparisons = len(hypothesis.tested) * np.maximum(sum(share >= LEAST_SHARE for share in shares), 1)
    # In units of an interval's side, which is √(2 × drop) standard errors.
    bounds = -special.ndtri(FALSE_ALARMS / (2 * comparisons)) / math.sqrt(2 * hypothesis.search.drop)
    for name, cells, share in zip(panel.batch_names, batches, shares, strict=True):
        own = np.flatnonzero(share >= LEAST_SHARE)
        loci = rows[own]
        others = signals[own].without(cells)
        screened = hypothesis.screen(others)
        without = np.full(len(own), np.nan)  # the p-value, where the batch is in doubt
        if name in suspects or not cells[:, panel.first_date].any():
            # Only this batch shows the allele. The oldest may, if a sweep was over by the second date.
            without[(screened == "monomorphic") & panel.has_span(others, True)] = 1.0
        testable = np.flatnonzero(screened == OK)
        # The first pass can understate a strong signal, so one that fades is redone where that is in doubt.
        for redo_below in (0.0, LEAST_P):
            if not len(testable):
                break
            again = hypothesis.run(others[testable], redo_below)
            again_p = test.p_values(again)
            gaps = [
                _gap(found.estimates[key], loci[testable], again.estimates[key]) for key in hypothesis.tested
            ]
            disagrees = np.max(gaps, axis=0) > bounds[own[testable]]
            doubted = first[loci[testable]] + suspects.get(name, 0.0) * again_p
            without[testable] = np.where(disagrees, again_p, np.minimum(doubted, again_p))
            fades = without[testable] > np.maximum(FADING * first[loci[testable]], SURE)
            testable = testable[fades & (first[loci[testable]] < STRONG)]
        rests = without > np.maximum(FADING * first[loci], SURE)
        raised = (without > np.maximum(p[loci], SURE)) & (rests | (name in suspects))
        p[loci[raised]] = without[raised]
        status[loci[raised & rests]] = _status(name)
    return p, status


def _status(batch: str) -> str:
    return f"rests on {batch}"


def _gap(whole: Estimated, rows: np.ndarray, others: Estimated) -> Floats:
    """How far apart the two estimates are, from the sides of their intervals that face each other."""
    best, low, high = (values[rows] for values in whole)
    above = best > others.best
    side = np.where(above, best - low, high - best)
    others_side = np.where(above, others.high - others.best, others.best - others.low)
    with np.errstate(invalid="ignore", divide="ignore"):  # an open interval gives no gap
        variance = np.maximum(others_side**2 - side**2, LEAST_SPREAD * others_side**2)
        gap = np.nan_to_num(np.abs(best - others.best) / np.sqrt(variance))
    # If the others only bound s, as when they show an allele once, only that bound says anything.
    disjoint = np.where(above, low > others.high, high < others.low)
    return np.where(disjoint & np.isinf(others.high - others.low), np.inf, gap)
