"""The effective population size, from the drift of many loci."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from pymc_wf.model import checks
from pymc_wf.model.process import Floats
from pymc_wf.readers.sheets.sheet import log
from pymc_wf.scanning.inputs.counts import COMMON
from pymc_wf.scanning.inputs.locus_model import LocusModel
from pymc_wf.scanning.inputs.panel import OK
from pymc_wf.scanning.inputs.parts import Data
from pymc_wf.scanning.learning.drift import MIN_LOCI, Drift, DriftLikelihood, Unknowns, fit_drift
from pymc_wf.scanning.learning.structured_drift import StructuredDrift, fit_structured_drift
from pymc_wf.scanning.learning.survey import Survey, scan_options
from pymc_wf.scanning.tasks import ALONE, Workers

MAX_PERIODS = 20  # each costs two likelihoods of every locus, in every round
NO_CHANGES = np.empty(0)
PER = ("replicate", "chromosome")


@dataclass(frozen=True, eq=False)
class SizeEstimate:
    """An effective size in individuals, and its interval. An end that the data do not set is infinite.

    Attributes
    ----------
    Ne, low, high : float, or Series by period, replicate or chromosome
    loci : int or Series
        How many were used.
    history : DataFrame or None
        The sizes as the option `history` takes them, with `low` for an infinite one. None if they are by
        replicate or by chromosome.
    overdispersion : float or Series
        As given, or as estimated with the size.
    """

    Ne: float | pd.Series
    low: float | pd.Series
    high: float | pd.Series
    loci: int | pd.Series
    history: pd.DataFrame | None = None
    overdispersion: float | pd.Series = 0.0

    def __repr__(self) -> str:
        if np.ndim(self.Ne):
            columns = {"Ne": self.Ne, "low": self.low, "high": self.high, "loci": self.loci}
            return pd.DataFrame(columns).to_string(float_format="{:,.0f}".format)
        if self.loci < MIN_LOCI:
            return (
                f"Ne is at least {self.low:,.0f}. Only {self.loci} loci have a minor frequency of "
                f"{COMMON:.0%} or more, and it takes {MIN_LOCI} to tell drift from selection."
            )
        if self.high == math.inf:
            return f"Ne is at least {self.low:,.0f}: {self.loci:,} loci show too little drift to measure."
        extra = f", with overdispersion {self.overdispersion:.3g}" if self.overdispersion else ""
        return f"Ne = {self.Ne:,.0f} ({self.low:,.0f} to {self.high:,.0f}){extra}, from {self.loci:,} loci."


def estimate_ne(
    data: Data, *, periods: Sequence[float] = (), per: str | None = None, level: float = 0.95, **options: Any
) -> SizeEstimate:
    """Estimate the effective population size from the drift of many loci, most of them neutral.

    It uses loci with a minor frequency of 5% or more, from all along the data, until the standard
    error is 1% or some tens of thousands are used. The interval allows for linkage if the loci are in order.

    Parameters
    ----------
    data
        As for :func:`scan`.
    periods : sequence of dates
        Dates at which the size changes; each period then has its own.
    per : "replicate" or "chromosome"
        Estimate a size for each.
    level : float
        Of the interval.
    **options
        Those of :func:`scan` that describe the study, without `Ne` and `history`; `time_unit` is required.

    Returns
    -------
    SizeEstimate, with `Ne`, `low`, `high` and `history`.
    """
    if given := {name for name in ("Ne", "history") if options.get(name) is not None}:
        raise ValueError(f"`{min(given)}` is given, but the size is what is estimated; leave it out.")
    if per not in (None, *PER) or (per and len(periods)):
        raise ValueError(f"`per` is {per!r}; give {' or '.join(PER)}, and then no `periods`.")
    checks.require("level", level, 0 < level < 1, "give a probability such as 0.95.")
    with threadpool_limits(1):
        survey = Survey.of(data, scan_options(None, options))
        survey.log_notes()
        for fault in survey.faults:
            raise fault
        if warning := survey.one_region():
            log.warning(warning)
        if per is None:
            return _by_period(survey.of_one_kind(), periods, level)
        found = {
            name: _by_period(own.of_one_kind(), (), level)
            for name, own in _subsets(survey, per).items()
            if len(own.counts)
        }
    if not found:
        raise ValueError(f"No {per} has a locus that varies and is called at two dates; leave out `per`.")
    table = pd.DataFrame([vars(own) for own in found.values()], pd.Index(found, name=per))
    return SizeEstimate(
        table["Ne"], table["low"], table["high"], table["loci"], None, table["overdispersion"]
    )


def measure_drift(
    survey: Survey,
    model: LocusModel,
    workers: Workers,
    level: float = 0.95,
    changes: Floats = NO_CHANGES,
    guess: float | None = None,
) -> Drift:
    """The factor on the model's drift, in each period between these times."""
    model = model.split(changes)
    unknowns = Unknowns(
        periods=np.searchsorted(changes, [*model.changes, np.inf]),
        founder=survey.options.founder == "auto" and model.shared > 0,
        overdispersion=survey.options.estimates_overdispersion,
        guess=guess,
    )
    fit = fit_structured_drift if survey.panel.structured else fit_drift
    return fit(survey.panel, model, survey.counts, unknowns, level, workers)


def periods_differ(
    survey: Survey, model: LocusModel, changes: Floats, factor: float, workers: Workers
) -> bool:
    """Whether the loci reject one `factor` on the model's drift, for all the periods between these times."""
    model = model.split(changes)
    unknowns = Unknowns(np.searchsorted(changes, [*model.changes, np.inf]))
    kind = StructuredDrift if survey.panel.structured else DriftLikelihood
    return kind.of(survey.panel, model, survey.counts, unknowns, workers).periods_differ(factor)


def mostly_neutral(survey: Survey, model: LocusModel, workers: Workers) -> bool:
    """Whether most loci of a structured survey look neutral under the model's own sizes."""
    unknowns = Unknowns(np.zeros(len(model.rho), np.int64))
    return StructuredDrift.of(survey.panel, model, survey.counts, unknowns, workers).mostly_neutral(1.0)


def estimate_of(survey: Survey, drift: Drift, changes: Floats = NO_CHANGES) -> SizeEstimate:
    """The sizes that give this drift. Under a `history` they are harmonic means."""
    (first, last) = survey.panel.times[[0, -1]]
    assumed = survey.population.Ne * (last - first) / survey.model(False).drift(first, last)
    with np.errstate(divide="ignore"):
        sizes = assumed / np.array([drift.factor, drift.high, drift.low])
    starts = pd.Index(
        survey.population.to_date(np.r_[first, changes], survey.options.time_unit).round(6),
        name=survey.options.time_unit,
    )
    history = pd.DataFrame(
        {survey.options.time_unit: starts, "size": np.where(np.isfinite(sizes[0]), *sizes[:2]).clip(1)}
    )
    values = [pd.Series(row, starts) for row in sizes] if len(changes) else sizes[:, 0].tolist()
    return SizeEstimate(values[0], values[1], values[2], drift.loci, history, drift.model.overdispersion)


def _by_period(survey: Survey, periods: Sequence[float], level: float) -> SizeEstimate:
    (first, last) = survey.panel.times[[0, -1]]
    if not len(survey.counts):
        raise ValueError("No locus varies and is called at two dates, so the data say nothing of Ne.")
    changes = np.unique(survey.study.to_time(checks.finite("periods", periods)))
    if len(changes) >= MAX_PERIODS or ((changes <= first) | (changes >= last)).any():
        raise ValueError(
            f"`periods` is {periods!r:.80}; give fewer than {MAX_PERIODS} dates between "
            f"{survey.study.samples.dates[0]:g} and {survey.study.samples.dates[-1]:g}."
        )
    return estimate_of(survey, measure_drift(survey, survey.model(), ALONE, level, changes), changes)


def _subsets(survey: Survey, per: str) -> dict[object, Survey]:
    if per == "chromosome":
        if "chrom" not in survey.loci:
            raise ValueError("`per` is chromosome, but the loci have no `chrom`; add that column.")
        chrom = survey.loci["chrom"].to_numpy(object)
        return {name: survey.only(chrom == name) for name in pd.unique(chrom)}
    subsets = {}
    for row, name in enumerate(survey.panel.replicates["name"]):
        own = replace(survey, panel=survey.panel.only(np.array([row])), counts=survey.counts[:, [row]])
        subsets[name] = own.only(own.panel.screen(own.counts, False) == OK)
    return subsets
