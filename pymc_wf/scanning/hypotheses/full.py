"""A locus's likelihood at full accuracy, from `marginal`, for the loci that matter."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from pymc_wf.marginal.batch import Batch, make_batch
from pymc_wf.marginal.likelihood import evaluate_replicates, sketches
from pymc_wf.model.description import Description
from pymc_wf.model.observation import Observation
from pymc_wf.model.process import Floats, Ints, Process
from pymc_wf.model.start import BetaStart, Start
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.inputs.locus_model import LocusModel
from pymc_wf.scanning.inputs.panel import Panel
from pymc_wf.scanning.inputs.reads import as_likelihoods


class _Sampled(NamedTuple):
    times: Floats
    seen: Observation
    found: Ints  # (replicates, times)


class _Start(NamedTuple):
    """One way for a group's replicates to begin: apart, or from one founder."""

    log_chance: float
    batch: Batch
    replicates: int  # that share a starting frequency
    ways: float  # the log of the binomial coefficients


class FullLikelihood:
    """That of one locus in some groups, at each σ. Like the first pass's, it has no binomial coefficients."""

    def __init__(self, *groups: tuple[Panel, LocusModel, CellCounts]) -> None:
        self._groups = [_starts(*group) for group in groups]

    def __call__(self, sigmas: Floats, tolerance: float = 1e-6, floor: float = -np.inf) -> Floats:
        """NaN if out of reach. Except at σ = 0, a value below `floor` may be −inf, which is quicker."""

        def resolved(start: _Start, sigma: float) -> Floats:
            lowest = floor + start.ways if sigma else -np.inf
            batch = start.batch.scaled(sigma)
            return evaluate_replicates(batch, start.replicates, tolerance=tolerance, floor=lowest)

        return self._combined(sigmas, resolved)

    def sketch(self, sigmas: Floats, multiple: int) -> Floats:
        """See `marginal.likelihood.sketches`."""

        def sketched(start: _Start, sigma: float) -> Floats:
            return sketches(start.batch.scaled(sigma), start.replicates, multiple)

        return self._combined(sigmas, sketched)

    def _combined(self, sigmas: Floats, of_runs: Callable[[_Start, float], Floats]) -> Floats:
        total = np.zeros(len(sigmas))
        for starts in self._groups:
            logs = [
                [own.log_chance - own.ways + of_runs(own, sigma).sum() for sigma in sigmas] for own in starts
            ]
            with np.errstate(invalid="ignore"):
                total += np.logaddexp.reduce(logs)
        return total


def _starts(panel: Panel, model: LocusModel, locus: CellCounts) -> list[_Start]:
    replicates, slots = np.ix_((locus.n > 0).any(axis=1), (locus.n > 0).any(axis=0))
    own = locus[replicates, slots]
    calls = own.calls()
    towards, away = panel.errors[:, replicates, slots]
    likelihoods = None if own.reads is None else as_likelihoods(own.n, own.reads)
    overdispersion = model.overdispersion_at(panel.first_date[slots])
    seen = Observation(own.n, 0.0, panel.pools[replicates, slots], towards, away, overdispersion, likelihoods)
    times = panel.times[slots[0]]
    series = _Sampled(times, seen, np.rint(own.found).astype(np.int64))
    ways = (-np.log1p(calls.n) - special.betaln(calls.found + 1, calls.n - calls.found + 1)).sum()
    starts = []
    if model.shared < 1:
        separate = _batch(model, series, times[np.argmax(own.n > 0, axis=1)], 0.0)
        starts.append(_Start(np.log1p(-model.shared), separate, 1, ways))
    if model.shared > 0:
        shared = _batch(model, series, times[0] - model.divergence, model.divergence)
        starts.append(_Start(np.log(model.shared), shared, len(own.n), ways))
    return starts


def _batch(model: LocusModel, series: _Sampled, origins: Floats, lead: float) -> Batch:
    """The replicates at σ = 1. For the time `lead` before the first sample there is only drift."""
    times, seen, found = series
    changes = model.changes
    rho = model.rho
    theta = model.theta
    strength = model.strength
    if lead:
        past = int(np.searchsorted(changes, times[0], side="right"))
        changes = np.r_[times[0], changes[past:]]
        rho = np.r_[1.0, rho[past:]]
        theta = np.r_[np.zeros((1, 2)), theta[past:]]
        strength = np.r_[0.0, strength[past:]]
    shape = (len(found),)
    selection = strength[:, None] * model.eta
    process = Process(
        changes,
        np.broadcast_to(rho, (*shape, *rho.shape)),
        np.broadcast_to(theta, (*shape, *theta.shape)),
        np.broadcast_to(selection, (*shape, *selection.shape)),
    )
    start = Start("drawn", BetaStart(model.shape, model.shape), origins)
    return make_batch(Description(shape, times, process, start, seen, found))
