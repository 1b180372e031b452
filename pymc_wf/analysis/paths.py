"""The frequencies that the likelihood integrated out, drawn for each of a posterior's draws."""

import numpy as np

from pymc_wf.analysis.likelihood import Likelihood
from pymc_wf.analysis.stand_ins import MANY_SERIES, StandIn
from pymc_wf.marginal.paths import posterior_paths
from pymc_wf.model import checks
from pymc_wf.model.process import Floats
from pymc_wf.study.model import Model
from pymc_wf.study.progress import Tracker

# The dates at which a trajectory is recorded: enough for a smooth figure.
GRID_POINTS = 61
EARLY_GRID_POINTS = 25
FORECAST_POINTS = 20
COARSE_GRID_POINTS = 21  # for many series, whose figure is a thicket anyway
# A forecast may run this many times the series' length, and this many units of 2Nₑ generations, by when a
# neutral allele is lost or fixed all but surely.
MAX_FORECAST_SPANS = 100
MAX_FORECAST_DRIFT = 20


def trajectory_dates(model: Model) -> Floats:
    """Even among the samples, ever sparser before them, and on to any forecast."""
    study = model.study
    first, last = model.samples.dates[[0, -1]]
    points = COARSE_GRID_POINTS if len(model.samples.series) > MANY_SERIES else GRID_POINTS
    dates = np.linspace(first, last, points)
    # A few very old samples must not leave nine tenths of them with a handful of points.
    crowded = np.quantile(model.samples.dates, 0.5 - 0.4 * study.forward)
    if abs(last - crowded) < study.span / 3:
        early = np.linspace(first, crowded, EARLY_GRID_POINTS)[:-1]
        dates = np.append(early, np.linspace(crowded, last, points))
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


def draw_paths(
    likelihood: Likelihood, stand_ins: list[StandIn], rng: np.random.Generator, tracker: Tracker
) -> Floats:
    """Frequencies (draws, series, times), at the samples' dates and then at the trajectory's."""
    model = likelihood.model
    series, dates = model.samples.shape
    grid = model.to_time(trajectory_dates(model))
    found = np.empty((sum(len(own.members[0]) for own in stand_ins), series, dates + len(grid)))
    for values, members in tracker.follow(stand_ins, "Trajectories", len(stand_ins)):
        batch = likelihood.batch(values)
        times = np.append(batch.parameters().events[0, :dates], grid)
        for founder, level, draws in zip(likelihood.founders, likelihood.levels(batch), members, strict=True):
            found[np.ix_(draws, founder)] = posterior_paths(rng, batch[founder], times, len(draws), level)
    return found
