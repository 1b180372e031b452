"""The noise that relatives add, however many families there are.

Relatives of about one date share alleles, so the mean of any run of dates varies by more than its calls
imply. Drift does that too, but it builds up, and so moves slow courses through time far more than quick ones.
The excess variance along each of some cosines is therefore regressed on what drift would give it. The
intercept is the relatives' part. Taken for drift, it would make the test very cautious.
"""

import numpy as np
from scipy import linalg

from pymc_wf.model.process import Floats
from pymc_wf.scanning.inputs.panel import Panel
from pymc_wf.scanning.learning.stretches import error_of_sum

HALF_WAVES = 4, 60  # over the series; slower cosines are mostly drift and selection
DATES_A_HALF_WAVE = 2  # at least
LEAST_COSINES = 8  # to tell an intercept from a slope
LARGE_DATE = 0.02  # no date weighs more than this share of the samples, as a large one is a batch
CLEAR = 5.0  # standard errors by which the excess must be positive
LEAST_EXCESS = 0.05  # which makes false positives 1.5 times as many at 1e-4


def excess_of_relatives(panel: Panel, calls: np.ndarray, gains: Floats, loadings: Floats) -> Floats:
    """Each locus's estimate of the variance that they add, over that of the calls' own noise.

    The `calls` (loci, samples) are standardised, and what the `loadings` of axes explain does not count.
    """
    dates, date, sizes = np.unique(panel.times, return_inverse=True, return_counts=True)
    waves = np.arange(HALF_WAVES[0], min(HALF_WAVES[1], len(dates) // DATES_A_HALF_WAVE))
    if len(waves) < LEAST_COSINES:
        return np.zeros(len(calls))
    capped = np.minimum(sizes, max(LARGE_DATE * len(date), 1))
    places = (capped.cumsum() - capped / 2) / capped.sum()
    cosines = ((capped / sizes)[:, None] * np.cos(np.pi * np.outer(places, waves)))[date] * gains[:, None]

    elapsed = (panel.times - dates[0]) / (dates[-1] - dates[0])
    stated = [panel.shares, panel.shares * elapsed[:, None]]
    if panel.covariates is not None:
        stated.append(panel.covariates)
    known = linalg.orth(np.hstack([gains[:, None] * np.hstack(stated), loadings]), rcond=1e-6)
    cosines -= known @ (known.T @ cosines)
    cosines /= np.linalg.norm(cosines, axis=0)

    # A step of drift moves all the later samples.
    later = (cosines * gains[:, None])[::-1].cumsum(axis=0)[::-1]
    drifts = np.diff(elapsed) @ later[1:] ** 2
    weights = np.linalg.pinv(np.column_stack([np.ones(len(waves)), drifts]))[0]
    noise = np.einsum("li,li->i", calls, calls) / len(calls) - (loadings**2).sum(axis=1)
    return ((calls @ cosines.astype(np.float32)) ** 2 - noise @ cosines**2) @ weights


def clear_excess(estimates: Floats) -> float:
    """The mean of the loci's estimates, or 0 if it is doubtful or slight."""
    excess = float(estimates.mean())
    error = float(error_of_sum(estimates)) / len(estimates)
    return excess if excess > max(CLEAR * error, LEAST_EXCESS) else 0.0
