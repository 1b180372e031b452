"""The likelihood for a sampler, which proposes points that no affordable grid resolves.

Such a point is never given a number. It has probability 0 if the counts rule it out. Otherwise it
is an error, except that a gradient sampler may stray there now and then, as it does while it finds
its step size: it is turned back, and after tuning it reports that as a divergence. Lingering
where selection is very strong and the likelihood flat counts as straying, or it would take hours.
"""

import logging
from dataclasses import dataclass, replace

import numpy as np

from pymc_wf.marginal.likelihood import Batch, ResolutionError, evaluate, unresolved
from pymc_wf.model.process import Floats

NEGLIGIBLE = 40.0  # log units: a ratio below 1e-16
# A sampler may stray this often in a burst, and thereafter once in FORGIVEN evaluations.
MAX_STRAYS = 30
FORGIVEN = 300
DEAR = 3e5  # σ²·ρ·span at which a gradient takes about a tenth of a second

ADVICE = " If a sampler went there, give priors with lighter tails, or start it nearer with initvals."


@dataclass
class _Strays:
    count: float = 0.0

    def tolerate(self) -> bool:
        self.count += 1.0
        if self.count <= MAX_STRAYS:
            return True
        self.count = 0.0
        return False

    def forgive(self) -> None:
        self.count = max(self.count - 1.0 / FORGIVEN, 0.0)


_strays = _Strays()


def ruled_out(series: Batch, segregating: bool) -> bool:
    """Whether one series' likelihood is already negligible, and falling, at a fraction of its selection."""
    given, best = series.series(0).parameters, -np.inf
    sweeps = float(np.abs(given.selection).max()) * float(np.ptp(given.events))
    if not 1.0 < sweeps < np.inf:
        return False
    for factor in 2.0 ** np.arange(min(np.log2(sweeps), 20.0)) / sweeps:
        [value], _ = evaluate(series.scaled(factor), segregating=segregating, effort=1.0)
        if not value >= best - NEGLIGIBLE:
            return not np.isnan(value)
        best = max(best, value)
    return False


def _on_a_plateau(batch: Batch, values: Floats, gradients: Floats) -> bool:
    """Whether some series has very strong selection, and a likelihood that stronger would not change."""
    if not np.abs(batch.vectors).max(initial=0.0) > 30.0:  # the usual case, quickly
        return False
    given, rows = batch.parameters(), batch.n.shape[1]
    first, last = given.events[:, -1:], given.events[:, :rows].max(axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        spans = np.diff(np.clip(given.events[:, rows:-1], first, last), prepend=first, append=last)
        strength = (given.selection.sum(axis=2) ** 2 * given.rho * spans).sum(axis=1)
    if not (dear := (strength > DEAR) & np.isfinite(values)).any():
        return False
    slopes = replace(batch, vectors=batch.vectors * gradients).parameters().selection.sum(axis=(1, 2))
    return bool(np.any(np.abs(slopes[dear]) < 0.01))


def _refusal(message: str, gradient: bool) -> ResolutionError:
    if gradient:  # nutpie and find_MAP swallow the exception's text
        logging.getLogger("pymc_wf").error(message + ADVICE)
    return ResolutionError(message + ADVICE)


def log_density(batch: Batch, segregating: bool, gradient: bool) -> Floats:
    """For each series its log-likelihood, followed if wanted by the gradient in `batch.vectors`."""
    values, gradients = evaluate(batch, segregating=segregating, effort=1.0, gradient=gradient, give_up=True)
    _strays.forgive()
    if gradient and _on_a_plateau(batch, values, gradients) and not _strays.tolerate():
        raise _refusal(f"Ever stronger selection fits the counts equally well: {batch.describe(0)}.", True)
    while np.isnan(values).any():
        i = int(np.argmax(np.isnan(values)))
        if not ruled_out(batch[i : i + 1], segregating) and not (gradient and _strays.tolerate()):
            raise _refusal(unresolved(batch, i), gradient)
        values[i] = -np.inf
        if gradient:  # the point is rejected whatever the other series say
            values[np.isnan(values)] = -np.inf
        else:
            values[i + 1 :], _ = evaluate(batch[i + 1 :], segregating=segregating, effort=1.0, give_up=True)
    return np.concatenate([values[:, None], gradients], axis=1)
