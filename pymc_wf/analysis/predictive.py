"""A posterior predictive check of the counts, one date ahead.

Counts redrawn from the fitted frequency at their own date fit well whenever samples are large, since the
path follows them however unlikely that makes it. So each group of samples is predicted from the frequency
at the date before, through the diffusion: too little drift, or selection that changes, then shows.
"""

from typing import Any

import numpy as np

from pymc_wf.analysis.likelihood import Draws, Likelihood, each
from pymc_wf.marginal.paths import predicted_paths
from pymc_wf.model.process import Ints, to_angles
from pymc_wf.reporting.results import FREQUENCY
from pymc_wf.study.periods import group_dates
from pymc_wf.study.progress import Tracker

DRAWS, REPEATS = 100, 4  # posterior draws, and the series predicted from each


def predictive_check(likelihood: Likelihood, draws: Draws, rng: Any, tracker: Tracker) -> dict[str, float]:
    """How often predicted counts stray as far as the real ones, and the date that strays most."""
    samples = likelihood.locus.observed
    n = np.atleast_2d(samples.n)
    groups = group_dates(samples.dates, n.sum(axis=0))
    picks = np.linspace(0, len(draws[FREQUENCY]) - 1, DRAWS).astype(int)
    chosen = tracker.follow(each({name: v[picks] for name, v in draws.items()}, DRAWS), "Predictions", DRAWS)
    real, predicted = map(
        np.array, zip(*(_predict(likelihood, draw, groups, rng) for draw in chosen), strict=True)
    )
    return compare_counts(samples.dates, groups, n, real, predicted)


def compare_counts(
    dates: Any, groups: list[np.ndarray], n: Ints, real: Ints, predicted: Ints
) -> dict[str, float]:
    """For each of N draws, `real` (N, R, T) is set against those `predicted` (N, REPEATS, R, T)."""

    def by_group(values: np.ndarray) -> np.ndarray:
        return np.stack([values[..., group].sum(axis=-1) for group in groups], axis=-1)

    # In this angle a binomial's variance is about 1/n; a share of that keeps near-certain counts finite.
    sizes = np.maximum(by_group(n), 1)
    seen, redrawn = (to_angles(by_group(values) / sizes) for values in (real, predicted))
    centre, spread = redrawn.mean(axis=(0, 1)), redrawn.var(axis=(0, 1)) + 0.25 / sizes
    seen, redrawn = ((angles - centre) ** 2 / spread for angles in (seen, redrawn))
    worst = groups[np.argmax(seen.sum(axis=(0, 1)))]
    further = redrawn.sum(axis=(2, 3)) >= seen.sum(axis=(1, 2))[:, None]
    return {"predictive_p": further.mean(), "worst_date": np.median(dates[worst])}


def _predict(
    likelihood: Likelihood, draw: dict[str, Any], groups: list[np.ndarray], rng: Any
) -> tuple[Ints, Ints]:
    """The real counts (R, T), and predicted ones (REPEATS, R, T).

    A group's come from the fitted frequency at the last date of the group before.
    """
    locus, fitted = likelihood.locus, np.atleast_2d(draw.pop(FREQUENCY))
    batch = likelihood.batch(draw)
    given = batch.parameters()
    times = given.events[0, : fitted.shape[1]]
    lasts = np.array([group[np.argmax(times[group])] for group in groups])
    if (
        locus.options.born
    ):  # it is studied because it survived, so its loss before it is seen is no prediction
        lasts = lasts[(times[lasts] >= times[locus.observed.carriers].min()) & (fitted[0, lasts] > 0)]
    frequency = np.tile(fitted, (REPEATS, 1, 1))
    for i in range(len(fitted) if len(lasts) else 0):
        known = np.full((REPEATS, len(times)), np.nan)
        known[:, lasts] = fitted[i, lasts]
        ahead = predicted_paths(rng, batch, i, times, known)
        frequency[:, i] = np.where(np.isnan(ahead), fitted[i], ahead)
    seen = locus.observation(draw)
    return np.atleast_2d(seen.complete(rng, locus.observed.count, fitted)), seen.draw(rng, frequency)
