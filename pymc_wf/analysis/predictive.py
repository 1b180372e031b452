"""A posterior predictive check of the counts, one date ahead.

Counts redrawn from the fitted frequency at their own date fit well whenever samples are large, since the
path follows them however unlikely that makes it. So each period's samples are predicted from the frequency
at the date before, through the diffusion: too little drift, or selection that changes, then shows.
"""

import numpy as np

from pymc_wf.analysis.likelihood import Draws, Likelihood, one_draw
from pymc_wf.analysis.mixing import Mixing
from pymc_wf.marginal.paths import predicted_paths
from pymc_wf.model.process import Floats, Ints, to_angles
from pymc_wf.study.names import FREQUENCY
from pymc_wf.study.periods import group_dates
from pymc_wf.study.progress import Tracker

# Posterior draws, and the series predicted from each: 400 tell a p of 0.01 from one of 0.03.
DRAWS = 100
REPEATS = 4


def _some_draws(draws: Draws) -> list[dict[str, Floats]]:
    return [one_draw(draws, i) for i in np.linspace(0, len(draws[FREQUENCY]) - 1, DRAWS).astype(int)]


def check_ahead(
    likelihood: Likelihood, draws: Draws, rng: np.random.Generator, tracker: Tracker
) -> dict[str, float]:
    """How often predicted counts stray as far as the real ones, and the date that strays most."""
    model = likelihood.model
    periods = group_dates(model.samples.dates, model.counts.n.sum(axis=0))
    real = []
    predicted = []
    for draw in tracker.follow(_some_draws(draws), "Predictions", DRAWS):
        fitted = np.atleast_2d(draw.pop(FREQUENCY))
        seen = model.observation(draw)
        real.append(seen.complete(rng, model.counts.count, fitted))
        predicted.append(seen.draw(rng, _one_period_ahead(likelihood, draw, fitted, periods, rng)))
    return _compare(model.samples.dates, periods, model.counts.n, np.array(real), np.array(predicted))


def _one_period_ahead(
    likelihood: Likelihood,
    draw: dict[str, Floats],
    fitted: Floats,
    periods: list[Ints],
    rng: np.random.Generator,
) -> Floats:
    """Frequencies (REPEATS, R, T), each from the fitted one at the last date of the period before."""
    model = likelihood.model
    batch = likelihood.batch(draw)
    times = batch.parameters().events[0, : fitted.shape[1]]
    lasts = np.array([period[np.argmax(times[period])] for period in periods])
    if model.options.born:
        # The allele is studied because it survived, so its loss before it is seen is no prediction.
        lasts = lasts[(times[lasts] >= times[model.counts.carriers].min()) & (fitted[0, lasts] > 0)]
    frequency = np.tile(fitted, (REPEATS, 1, 1))
    if not len(lasts):
        return frequency
    known = np.full(frequency.shape, np.nan)
    known[..., lasts] = fitted[:, lasts]
    ahead = predicted_paths(rng, batch, times, known)
    return np.where(np.isnan(ahead), frequency, ahead)


def check_mixture(mixing: Mixing, draws: Draws, rng: np.random.Generator) -> dict[str, float]:
    """Redraw the counts from the fitted paths, and compare by period, series and each row's main ancestry."""
    model = mixing.model
    series, column = mixing.cells
    weights = model.samples.weights[mixing.cells]
    kind = series * weights.shape[1] + weights.argmax(axis=1)

    def on_grid(values: Ints) -> Ints:
        grid = np.zeros((kind.max() + 1, len(model.samples.dates)), np.int64)
        grid[kind, column] = values
        return grid

    real = []
    predicted = []
    for draw in _some_draws(draws):
        frequency = mixing.frequency(draw[FREQUENCY], draw)
        seen = mixing.observation(draw)
        real.append(on_grid(seen.complete(rng, model.counts.count[mixing.cells], frequency)))
        predicted.append([on_grid(seen.draw(rng, frequency)) for _ in range(REPEATS)])
    periods = group_dates(model.samples.dates, model.counts.n.sum(axis=0))
    n = on_grid(model.counts.n[mixing.cells])
    return _compare(model.samples.dates, periods, n, np.array(real), np.array(predicted))


def _compare(dates: Floats, periods: list[Ints], n: Ints, real: Ints, predicted: Ints) -> dict[str, float]:
    """For each of N draws, `real` (N, R, T) is set against those `predicted` (N, REPEATS, R, T)."""

    def by_period(values: Ints) -> Ints:
        return np.stack([values[..., period].sum(axis=-1) for period in periods], axis=-1)

    # In this angle a binomial's variance is about 1/n; a share of that keeps near-certain counts finite.
    sizes = np.maximum(by_period(n), 1)
    seen = to_angles(by_period(real) / sizes)
    redrawn = to_angles(by_period(predicted) / sizes)
    centre = redrawn.mean(axis=(0, 1))
    variance = redrawn.var(axis=(0, 1)) + 0.25 / sizes
    seen_strays = (seen - centre) ** 2 / variance
    redrawn_strays = (redrawn - centre) ** 2 / variance
    worst = periods[np.argmax(seen_strays.sum(axis=(0, 1)))]
    further = redrawn_strays.sum(axis=(2, 3)) >= seen_strays.sum(axis=(1, 2))[:, None]
    return {"predictive_p": further.mean(), "worst_date": np.median(dates[worst])}
