"""The change in frequency that replicates share, and whether it lasts from one interval to the next.

Drift in separate replicates is independent, and so is drift in separate intervals. Selection, at a locus or
near it, moves replicates together, and goes on doing so (Buffalo and Coop 2020). A history that they shared,
such as a founder event after the base sample or a batch of sequencing, also moves them together, but only
once. So the covariance between replicates within an interval, beyond what the neighbouring intervals show to
be lasting, belongs to the null. With two dates there is no neighbour, and all of it is left to selection.

Every covariance here is of changes in frequency, over the mean of x(1−x), and so is in units of drift.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pymc_wf.model.process import Floats, to_angles
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.inputs.locus_model import LocusModel
from pymc_wf.scanning.inputs.panel import Panel
from pymc_wf.scanning.learning.stretches import STRETCHES

MAX_DATES = 12  # beyond so many, neighbouring dates are taken together
MIN_LOCI = 500  # that are called in every sample used
MAX_LOCI = 30_000  # which give a covariance to about 1%
CLEAR = 4.0  # standard errors, for a covariance to be taken as real
# Selection's covariance fades by a tenth or two from one interval to the next, as linkage breaks down. So
# history is only recognised where it is at least this share of an interval's covariance.
MOSTLY_HISTORY = 0.5
MOSTLY_SELECTED = 0.2  # the share of the loci's whole change that must last, for them not to be a genome
MOST_MOVED = 0.1  # the share of loci that are first left out, as a genome too may have that many sweeps
MAX_OVERDISPERSION = 0.5  # of the base sample, which is then worth two calls
ONE_BASE = 0.2  # first samples are of one population if they differ by less than this share of that history


@dataclass(frozen=True)
class SharedChange:
    share: float  # of the variance of a replicate's whole change, without sampling noise
    lasting: float | None  # the part of that which is not history; None if there is only one interval
    first_date_overdispersion: float  # that stands for the history of the first interval
    score_variance: float  # the factor on the test's variance, for the rest of the history


class _Changes(NamedTuple):
    """Covariances (·, replicates, intervals, the same two): of all loci, then without each stretch."""

    observed: Floats
    true: Floats  # without sampling noise
    held: np.ndarray  # (replicates, intervals): whether the replicate was sampled at both ends
    spans: Floats  # (intervals,): the time under selection
    merged: bool  # whether neighbouring dates were taken together
    first_spread: float  # the variance among the replicates' true first frequencies

    def mean(self, covariances: Floats, pairs: np.ndarray) -> Floats:
        """The mean (·, intervals, intervals) over these pairs (replicates, replicates)."""
        weights = pairs[:, None, :, None] * self.held[:, :, None, None] * self.held
        return (covariances * weights).sum(axis=(1, 3)) / np.maximum(weights.sum(axis=(0, 2)), 1)


def mostly_selected(panel: Panel, model: LocusModel, counts: CellCounts) -> bool:
    """Whether the loci keep moving one way, as those of a list of candidates do, and a genome's do not."""
    halves = np.eye(2)[(panel.times > np.median(panel.times[[0, -1]])).astype(int)]
    early, late = ((counts.found.sum(axis=1) @ halves + 0.5) / (counts.n.sum(axis=1) @ halves + 1)).T
    moved = np.abs(to_angles(late) - to_angles(early))
    changes = _changes(panel, model, counts[moved <= np.quantile(moved, 1 - MOST_MOVED)], 1)
    if changes is None:
        return False
    own = changes.mean(changes.true, np.eye(len(changes.held)))
    # Means over neighbouring runs of dates share some drift, so there the next interval does not count.
    lasting = 2 * np.triu(own, 2 if changes.merged else 1).sum(axis=(1, 2))
    return bool(lasting[0] > max(CLEAR * _error(lasting), MOSTLY_SELECTED * own[0].sum()))


def shared_change(panel: Panel, model: LocusModel, counts: CellCounts) -> SharedChange | None:
    """None unless replicates were sampled at the same dates."""
    changes = _changes(panel, model, counts, 2)
    if changes is None or not (changes.held.sum(axis=0) > 1).all():
        return None
    same = np.eye(len(changes.held))
    between = changes.mean(changes.true, 1 - same)
    whole = between.sum(axis=(1, 2))
    own = changes.mean(changes.true, same)[0].sum()
    share = float(np.clip(whole[0] / own, 0, 1)) if own > 0 and whole[0] > CLEAR * _error(whole) else 0.0
    if len(changes.spans) == 1:
        return SharedChange(share, None, 0.0, 1.0)

    history = _history(between, changes.spans)
    lasting = float(np.clip(1 - history.sum() / whole[0], 0, 1)) if share else 0.0
    # What the first interval alone has is as if the first samples were further from the replicates' founder.
    founding = float(np.clip(history[0].sum(), 0.0, MAX_OVERDISPERSION))
    one_base = changes.first_spread < ONE_BASE * founding and model.shared > 0
    overdispersion = founding if one_base and not panel.has_reads and not changes.merged else 0.0
    history[0, 0] -= overdispersion
    # The test weighs the replicates' mean changes by least squares, as if they shared none of the rest.
    assumed = changes.mean(changes.observed, np.ones_like(same))[0] - between[0]
    assumed[0, 0] += overdispersion
    weights = np.linalg.lstsq(assumed, changes.spans, rcond=1e-9)[0]
    extra = weights @ history @ weights / (weights @ changes.spans)
    return SharedChange(share, lasting, overdispersion, 1 + max(float(extra), 0.0))


def _history(between: Floats, spans: Floats) -> Floats:
    """The part (intervals, intervals) of the covariance between replicates that does not last."""
    within = np.diagonal(between, axis1=1, axis2=2)
    across = np.diagonal(between, 1, axis1=1, axis2=2)
    lengths = np.maximum(spans, 1e-3 * spans.max())
    rates = np.maximum(across, 0.0) / (
        lengths[:-1] * lengths[1:]
    )  # the variance of the speed, from each pair
    own_rates = np.maximum(within, 1e-300) / lengths**2
    # If the neighbour is slower than the pair, selection is fading, and this interval is faster again.
    lasting = np.zeros_like(within)
    lasting[:, :-1] = rates * np.clip(rates / own_rates[:, 1:], 1.0, 2.0)
    lasting[:, 1:] = np.maximum(lasting[:, 1:], rates * np.clip(rates / own_rates[:, :-1], 1.0, 2.0))
    excess = within - lasting * lengths**2
    real = excess[0] > np.maximum(CLEAR * _error(excess), MOSTLY_HISTORY * within[0])
    # An error in one date's samples is undone in the next interval.
    undone = np.minimum(across[0], 0.0) * (real[:-1] & real[1:])
    return np.diag(excess[0] * real) + np.diag(undone, 1) + np.diag(undone, -1)


def _error(values: Floats) -> Floats:
    """The jackknife's, from a value for all loci and then those without each stretch."""
    return values[1:].std(axis=0) * np.sqrt(STRETCHES - 1)


def _changes(panel: Panel, model: LocusModel, counts: CellCounts, replicates: int) -> _Changes | None:
    """Between the first date and the later ones at which at least so many `replicates` were sampled."""
    counts = counts.spread(MAX_LOCI)
    dates, date = np.unique(panel.times, return_inverse=True)
    if merged := len(dates) > MAX_DATES:
        date = date * (MAX_DATES // 2) // len(dates)
    member = np.eye(date.max() + 1)[date]  # (slots, dates)
    frequency, noise = _by_date(panel, model, counts, member)

    sampled = (noise < 1).mean(axis=0) > 0.5  # (replicates, dates)
    used = sampled.sum(axis=0) >= replicates
    used[0] = sampled[:, 0].any()
    sampled &= used
    complete = (noise < 1)[:, sampled].all(axis=1)
    if not used[0] or used.sum() < 2 or complete.sum() < MIN_LOCI:
        return None

    # Each replicate's frequency at each date, as weights on the samples. One with no first sample has the
    # base's.
    at = np.zeros((*sampled.shape, sampled.sum()))
    at[sampled] = np.eye(sampled.sum())
    at[~sampled[:, 0], 0] = at[sampled[:, 0], 0].mean(axis=0)
    at = at[:, used]
    held = np.asarray(at[:, 1:].any(axis=2) & at[:, :-1].any(axis=2))
    contrasts = np.diff(at, axis=1).reshape(held.size, -1)

    x = frequency[complete][:, sampled]
    noise = noise[complete][:, sampled]
    sampling = x * (1 - x) * noise / (1 - noise)
    mean = x.mean(axis=1)
    stretches = np.array_split(np.arange(len(x)), STRETCHES)
    steps = x @ contrasts.T
    products = np.array([steps[rows].T @ steps[rows] for rows in stretches])
    errors = np.array([(contrasts * sampling[rows].sum(axis=0)) @ contrasts.T for rows in stretches])
    scale = _leaving_out(np.array([mean[rows] @ (1 - mean[rows]) for rows in stretches]))[:, None, None]
    first = np.nonzero(sampled)[1] == 0
    spread = x[:, first].var(axis=1) - sampling[:, first].mean(axis=1) * (1 - 1 / first.sum())
    times = (panel.times @ member / member.sum(axis=0))[used]
    return _Changes(
        observed=(_leaving_out(products) / scale).reshape(-1, *held.shape, *held.shape),
        true=(_leaving_out(products - errors) / scale).reshape(-1, *held.shape, *held.shape),
        held=held,
        spans=model.spans(times[:-1], times[1:]) @ np.abs(model.strength),
        merged=merged,
        first_spread=float(spread.sum() / scale[0].item()),
    )


def _by_date(panel: Panel, model: LocusModel, counts: CellCounts, member: Floats) -> tuple[Floats, Floats]:
    """The frequencies (loci, replicates, dates), and their sampling variances over x(1−x); 1 if uncalled."""
    n = counts.n.astype(float)
    total = np.maximum(n @ member, 1.0)
    pooled = np.where(panel.pools > 0, 1 / np.maximum(panel.pools, 1), 0.0)
    correlation = 1 - (1 - pooled) * (1 - model.overdispersion)
    noise = (n * (1 + (n - 1) * correlation)) @ member / total**2
    return counts.found @ member / total, np.where(total > 1, noise, 1.0)


def _leaving_out(sums: Floats) -> Floats:
    total = sums.sum(axis=0, keepdims=True)
    return np.concatenate([total, total - sums])
