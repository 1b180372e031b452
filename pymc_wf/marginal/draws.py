"""Exact forward draws of the counts."""

import numpy as np

from pymc_wf.exact.paths import sample_paths, sample_start
from pymc_wf.marginal.batch import Batch
from pymc_wf.marginal.series import START_KINDS
from pymc_wf.model import checks
from pymc_wf.model.process import Ints, flatten
from pymc_wf.model.start import BetaStart, Start

MAX_TRIES = 2**20  # for one series to segregate
MAX_CELLS = 2**20  # drawn at once


def _draw(rng: np.random.Generator, batch: Batch) -> Ints:
    given, rows = batch.parameters(), batch.n.shape[1]
    process = flatten(given.events[0, rows:-1], given.rho, given.theta, given.selection)
    kind = START_KINDS[batch.layout.start]
    start = Start(kind, BetaStart(*given.start.T) if kind == "drawn" else given.start[:, 0])
    x = sample_paths(
        rng, process, given.events[:, -1], sample_start(rng, process, start), given.events[0, :rows]
    )
    return batch.observation().draw(rng, x)


def _segregates(counts: Ints, n: Ints) -> np.ndarray:
    return np.logical_and((counts > 0).any(axis=-1), (counts < n).any(axis=-1))


def sample_counts(rng: np.random.Generator, batch: Batch, segregating: bool) -> Ints:
    """Counts (L, T) for series that share their times and changes; with `segregating`, by rejection."""
    given = batch.parameters()
    checks.theta(given.theta)
    checks.rho(given.rho)
    checks.finite("sigma", given.selection)
    checks.finite("The times, changes and t0", given.events)
    checks.frequency("The error rates", batch.observation().errors)
    checks.overdispersion(batch.observation().overdispersion)
    counts, tries = _draw(rng, batch), 1
    while segregating and len(pending := np.flatnonzero(~_segregates(counts, batch.n))):
        if tries > MAX_TRIES:
            raise ValueError(
                f"None of {tries:,} simulated series held both alleles, where {batch.describe(pending[0])}. "
                "Segregation is too rare to draw by rejection: raise x0, theta or n."
            )
        copies = max(min(tries, MAX_CELLS // counts[pending].size), 1)
        series = np.repeat(pending, copies)
        drawn = _draw(rng, batch[series])
        kept = _segregates(drawn, batch.n[series])
        counts[series[kept]], tries = drawn[kept], tries + copies
    return counts
