"""The frequencies that the likelihood integrated out, drawn for each of a posterior's draws."""

import numpy as np
import pandas as pd

from pymc_wf.analysis.likelihood import Draws, Likelihood, one_draw
from pymc_wf.integration.strata import copies, strata
from pymc_wf.marginal.paths import posterior_paths
from pymc_wf.model import checks
from pymc_wf.model.process import Floats, Ints
from pymc_wf.study.model import Model
from pymc_wf.study.progress import Tracker

# The dates at which a trajectory is recorded: enough for a smooth figure.
GRID_POINTS = 61
EARLY_GRID_POINTS = 25
FORECAST_POINTS = 20
# A forecast may run this many times the series' length, and this many units of 2Nₑ generations, by when a
# neutral allele is lost or fixed all but surely.
MAX_FORECAST_SPANS = 100
MAX_FORECAST_DRIFT = 20


def trajectory_dates(model: Model) -> Floats:
    """Even among the samples, ever sparser before them, and on to any forecast."""
    study = model.study
    first, last = model.samples.dates[[0, -1]]
    dates = np.linspace(first, last, GRID_POINTS)
    # A few very old samples must not leave nine tenths of them with a handful of points.
    crowded = np.quantile(model.samples.dates, 0.5 - 0.4 * study.forward)
    if abs(last - crowded) < study.span / 3:
        early = np.linspace(first, crowded, EARLY_GRID_POINTS)[:-1]
        dates = np.append(early, np.linspace(crowded, last, GRID_POINTS))
    if model.options.forecast is not None:
        _check_forecast(model, model.options.forecast)
        dates = np.append(dates, np.linspace(last, model.options.forecast, FORECAST_POINTS + 1)[1:])
    if not model.options.born:
        return dates
    # Geometric steps, offset so that the nearest is about as long as those among the samples.
    step = study.span / (GRID_POINTS - 1)
    farthest = max(model.priors["lead"].sample.max(), EARLY_GRID_POINTS * step)
    before = np.geomspace(farthest + 5 * step, 6 * step, EARLY_GRID_POINTS) - 5 * step
    return np.append(first - study.forward * before, dates)


def _check_forecast(model: Model, date: float) -> None:
    study = model.study
    last = model.samples.dates[-1]
    after = study.forward * (checks.finite("forecast", date) - last)
    checks.require("`forecast`", date, after > 0, f"give a date after the last sample, {last:g}.")
    by_drift = model.population.to_duration(MAX_FORECAST_DRIFT, model.options.time_unit)
    latest = last + study.forward * min(MAX_FORECAST_SPANS * study.span, by_drift)
    checks.require(
        "`forecast`",
        date,
        study.forward * (latest - date) >= 0,
        f"the limit is {MAX_FORECAST_SPANS} times the series' length, and {MAX_FORECAST_DRIFT} times 2·Ne "
        f"generations, so give a date no later than {latest:g}.",
    )


def alike_draws(points: Floats | None, count: int, exactly: bool = False) -> list[Ints]:
    """Sets of draws for which the first can stand. `points` are their coordinates, if integrated."""
    if points is None:
        return list(np.arange(count)[:, None])
    labels = pd.Series(copies(points) if exactly else strata(points))
    return list(labels.groupby(labels).indices.values())


def draw_paths(
    likelihood: Likelihood, draws: Draws, sets: list[Ints], rng: np.random.Generator, tracker: Tracker
) -> Floats:
    """Frequencies (draws, series, times), at the samples' dates and then at the trajectory's."""
    model = likelihood.model
    series, dates = model.samples.shape
    grid = model.to_time(trajectory_dates(model))
    found = np.empty((sum(map(len, sets)), series, dates + len(grid)))
    for own in tracker.follow(sets, "Trajectories", len(sets)):
        batch = likelihood.batch(one_draw(draws, own[0]))
        times = np.append(batch.parameters().events[0, :dates], grid)
        for founder, level in zip(likelihood.founders, likelihood.levels(batch), strict=True):
            found[np.ix_(own, founder)] = posterior_paths(rng, batch[founder], times, len(own), level)
    return found
