"""Dates that are closer together than drift and selection can tell apart, which share a knot of the path.

The exact sampler's work grows with the knots, and ancient people each have a date of their own. A run of
neighbouring dates is placed at the mean date of its calls, so that the errors cancel to first order. Spread
evenly over a change δ in the log odds, they flatten a logistic curve by about δ²/70 of its slope.
"""

import numpy as np
import xarray as xr

from pymc_wf.model.process import Floats, Ints
from pymc_wf.study.model import Model
from pymc_wf.study.terms.inheritance import STRENGTH
from pymc_wf.study.terms.selection import FIRST_LOOK

# The change in log odds across a run. At the most, the posterior of s moves by a tenth of its standard
# deviation in real people. The aim is half of that change, because s is not known until the chains have run.
MOST_CHANGE = 0.25
_AIM = MOST_CHANGE / 2
# The drift across a run, in units of the sampling variance of its calls. They then miss a sixth of that
# share of their variance.
MOST_DRIFT = 0.1
_WORTHWHILE = 0.7  # of the dates: with more knots than that, each date keeps its own
_EXTREME = 0.975  # the quantile of |s|, and of 1/Nₑ, that is allowed for


def likely_strength(model: Model) -> float:
    """A generous guess at the largest |s|: ancestry can hide half of the observed slope."""
    return float(2 * abs(model.selection.rough).max() + FIRST_LOOK * model.study.unit_s)


def fitted_strength(model: Model, posterior: xr.Dataset) -> float:
    name = "s_through_time" if "s_through_time" in posterior else "s"
    if name not in posterior:
        return abs(float(model.fixed["s"]))
    return float(np.quantile(abs(posterior[name].values), _EXTREME, axis=(0, 1)).max())


def is_within_bound(assumed: float, fitted: float) -> bool:
    return fitted * _AIM <= assumed * MOST_CHANGE


def shared_knots(model: Model, strength: float) -> tuple[Floats, Ints]:
    """The knots' dates, and the knot of each distinct date, if |s| is at most `strength`.

    The first and last dates keep their own, so that the path has its true span.
    """
    samples = model.samples
    dates = samples.distinct_dates
    calls = np.bincount(
        np.unique(model.study.forward * samples.dates, return_inverse=True)[1], model.counts.n.sum(0)
    )
    times = model.to_time(dates)
    speed = model.population.to_sigma(strength) * _dominance(model) / 2
    noise = 1 / _smallest_size(model)
    knot = np.arange(len(dates))
    begin = 1
    for i in range(2, len(dates) - 1):
        span = times[i] - times[begin]
        if speed * span > _AIM or noise * span * calls[begin : i + 1].sum() > MOST_DRIFT:
            begin = i
        knot[i] = begin
    _, knot = np.unique(knot, return_inverse=True)
    if knot[-1] + 1 > _WORTHWHILE * len(dates):
        return dates, np.arange(len(dates))
    middles = np.bincount(knot, calls * dates) / np.bincount(knot, calls)
    middles[[0, -1]] = dates[[0, -1]]
    return middles, knot


def _dominance(model: Model) -> float:
    """The largest η, on X as well."""
    h = model.priors["h"].sample if "h" in model.priors else model.fixed.get("h", 0.5)
    return float(np.max(1 + abs(2 * h - 1))) * (STRENGTH if model.study.sex_linked else 1)


def _smallest_size(model: Model) -> float:
    """As ρ."""
    values = dict(model.typical)
    if "Ne" in model.priors:
        values["Ne"] = np.asarray(np.quantile(model.priors["Ne"].sample, 1 - _EXTREME))
    return float(model.coefficients(values | model.derived(values)).rho.min())
