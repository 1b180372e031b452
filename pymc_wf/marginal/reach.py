"""The likelihood for a sampler, which proposes points that no affordable grid resolves.

Such a point is never given a number. It has probability 0 if the counts rule it out. Otherwise it
is an error, except that a gradient sampler may stray there now and then, as it does while it finds
its step size: it is turned back, and after tuning it reports that as a divergence.
"""

import logging
from dataclasses import dataclass

import numpy as np

from pymc_wf.marginal.likelihood import Batch, ResolutionError, evaluate, unresolved
from pymc_wf.process import Floats

NEGLIGIBLE = 40.0  # log units: a ratio below 1e-16
# A sampler may stray this often in a burst, and thereafter once in FORGIVEN evaluations.
MAX_STRAYS = 30
FORGIVEN = 300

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


def log_density(batch: Batch, segregating: bool, gradient: bool) -> Floats:
    """For each series its log-likelihood, followed if wanted by the gradient in `batch.vectors`."""
    values, gradients = evaluate(batch, segregating=segregating, effort=1.0, gradient=gradient, give_up=True)
    _strays.forgive()
    while np.isnan(values).any():
        i = int(np.argmax(np.isnan(values)))
        if not ruled_out(batch[i : i + 1], segregating) and not (gradient and _strays.tolerate()):
            message = unresolved(batch, i) + ADVICE
            if gradient:  # nutpie and find_MAP swallow the exception's text
                logging.getLogger("pymc_wf").error(message)
            raise ResolutionError(message)
        values[i] = -np.inf
        if gradient:  # the point is rejected whatever the other series say
            values[np.isnan(values)] = -np.inf
        else:
            values[i + 1 :], _ = evaluate(batch[i + 1 :], segregating=segregating, effort=1.0, give_up=True)
    return np.concatenate([values[:, None], gradients], axis=1)
