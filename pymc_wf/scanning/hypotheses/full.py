"""A locus's likelihood at full accuracy, from `marginal`, for the loci that matter."""

from typing import NamedTuple

import numpy as np
from scipy import special

from pymc_wf.marginal.batch import Batch, make_batch
from pymc_wf.marginal.likelihood import evaluate, evaluate_replicates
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


def full_log_likelihood(
    panel: Panel,
    model: LocusModel,
    locus: CellCounts,
    sigmas: Floats,
    tolerance: float = 1e-6,
    floor: float = -np.inf,
) -> Floats:
    """That of one locus at each σ, without binomial coefficients, like the first pass's.

    It is NaN if out of reach. Except at σ = 0, a value below `floor` may be given as −inf, which is quicker.
    """
    replicates, slots = np.ix_((locus.n > 0).any(axis=1), (locus.n > 0).any(axis=0))
    times = panel.times[slots[0]]
    own = locus[replicates, slots]
    n = own.n
    calls = own.calls()
    found = np.rint(own.found).astype(np.int64)
    towards, away = panel.errors[:, replicates, slots]
    likelihoods = None if own.reads is None else as_likelihoods(n, own.reads)
    overdispersion = model.overdispersion_at(panel.first_date[slots])
    seen = Observation(n, 0.0, panel.pools[replicates, slots], towards, away, overdispersion, likelihoods)
    ways = (-np.log1p(calls.n) - special.betaln(calls.found + 1, calls.n - calls.found + 1)).sum()
    series = _Sampled(times, seen, found)
    parts = []
    floors = np.where(sigmas == 0, -np.inf, floor + ways)
    if model.shared < 1:
        batch = _batch(model, sigmas, series, times[np.argmax(n > 0, axis=1)], 0.0)
        values, _ = evaluate(batch, tolerance=tolerance, floor=np.repeat(floors, len(n)))
        parts.append(np.log1p(-model.shared) + values.reshape(len(sigmas), -1).sum(axis=1))
    if model.shared > 0:
        batch = _batch(model, sigmas, series, times[0] - model.divergence, model.divergence)
        parts.append(
            np.log(model.shared) + evaluate_replicates(batch, len(n), tolerance=tolerance, floor=floors)
        )
    with np.errstate(invalid="ignore"):
        return np.logaddexp.reduce(parts) - ways


def _batch(model: LocusModel, sigmas: Floats, series: _Sampled, origins: Floats, lead: float) -> Batch:
    """A series for each σ and replicate. For the time `lead` before the first sample there is only drift."""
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
    shape = (len(sigmas), len(found))
    selection = sigmas[:, None, None, None] * strength[:, None] * model.eta
    process = Process(
        changes,
        np.broadcast_to(rho, (*shape, *rho.shape)),
        np.broadcast_to(theta, (*shape, *theta.shape)),
        np.broadcast_to(selection, (*shape, *selection.shape[2:])),
    )
    start = Start("drawn", BetaStart(model.shape, model.shape), origins)
    return make_batch(Description(shape, times, process, start, seen, found))
