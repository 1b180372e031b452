"""wf.fit: find a locus's posterior, and add what the report and the plots need."""

import json
import logging
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_wf.analysis import pointwise
from pymc_wf.analysis.bounds import one_sided_bounds
from pymc_wf.analysis.choices import opening_model
from pymc_wf.analysis.engines import as_dataset, draw_posterior, joined_draws
from pymc_wf.analysis.likelihood import Draws, Likelihood
from pymc_wf.analysis.mixing import Mixing
from pymc_wf.analysis.paths import draw_paths, trajectory_dates
from pymc_wf.analysis.predictive import check_ahead, check_mixture
from pymc_wf.analysis.sensitivity import answer_with_errors
from pymc_wf.analysis.stand_ins import StandIn, alike_draws, repeated_draws
from pymc_wf.reporting.diagnostics import diagnose
from pymc_wf.reporting.results import FORMAT, Result, make_result
from pymc_wf.study import names
from pymc_wf.study.model import Model
from pymc_wf.study.options import AUTO, FIT_DEFAULTS, Options, Sampling, describe_options, take
from pymc_wf.study.parameters import REPORTED
from pymc_wf.study.progress import Tracker, tracking
from pymc_wf.study.terms.term import Record

log = logging.getLogger("pymc_wf")

PRIOR_DRAWS = 2000  # enough to place the posterior in the prior's outer 1%
MAX_NUMBERS = 500_000_000  # in a result, which is 4 GB


def fit(data: pd.DataFrame, *, progressbar: bool = True, **options: Any) -> Result:
    """The posterior of s, and of the age of a new mutation, in natural units.

    Dates are in `time_unit`, and durations in its years or generations. A *prior* is text such as
    ``"Normal(0, 0.05)"`` or an unnamed distribution such as ``pm.Normal.dist(0, 0.05)``. Whatever
    :func:`diagnose` finds is logged as a warning. Once there are draws, no failure or Ctrl-C loses them.

    Parameters
    ----------
    data : DataFrame
        `time`, `n` and `count`, and optionally `locus` and `replicate`, as the readers return.
    **options
        `time_unit` and `start` are required. `Ne` is inferred if it is left out, for a standing start.
    {options}

    Returns
    -------
    ArviZ output. The posterior has `s`, any other inferred option, `frequency` by `date` and
    `frequency_trajectory` by `frequency_grid`. A new mutation adds `birth`, a date, and `age`, the time from
    the birth to the last sample. The posterior's attributes record the assumptions and the method.

    Examples
    --------
    .. code-block:: python

        idata = wf.fit(wf.load_example("horses"), locus="ASIP", Ne=3000, generation_time=8,
                       time_unit="years_bp", start="new-mutation")
        print(wf.report(idata))
    """
    sampling = take(Sampling, options)
    model = opening_model(data, Options(**FIT_DEFAULTS | options))
    idata = make_result(Fit(model, sampling, progressbar).groups)
    for problem in diagnose(idata):
        log.warning("%s", problem)
    return idata


fit.__doc__ = describe_options(fit.__doc__, Options, Sampling, defaults=FIT_DEFAULTS)


def failure(what: str, error: Exception) -> str:
    """Why a result is incomplete. The tests replace this, so that no bug of ours hides behind it."""
    return f"It kept every draw, but {what} failed: {type(error).__name__}: {error}"


class Fit:
    """One run. `groups` holds its result."""

    def __init__(self, model: Model, sampling: Sampling, progressbar: bool) -> None:
        _check_size(model, sampling)
        seed = sampling.random_seed
        if seed is None:
            seed = int(np.random.default_rng().integers(2**31))
        self.rng = np.random.default_rng(seed)
        settled, self.groups = draw_posterior(model, sampling, self.rng, progressbar)
        self.model = settled.model
        self.likelihood = settled.likelihood
        self.posterior = self.groups["posterior"]
        self.shape = self.posterior.sizes["chain"], self.posterior.sizes["draw"]
        self.posterior.attrs |= _assumptions(self.model) | settled.binomial | {"random_seed": seed}
        if settled.priors:
            self.posterior.attrs["allows_for"] = " ".join(settled.priors)
        self._add_data()
        with tracking(progressbar) as tracker:
            self._attempt("the prior's draws", self._add_prior, tracker)
            for what, work in {
                "the trajectory": self._add_paths,
                "the forecast": self._add_fates,
                "the predictive check": self._add_check,
                "the pointwise likelihood": self._add_pointwise,
                "the check for a bound": self._add_bounds,
                "the check for wrong calls": self._add_doubt,
            }.items():
                if "incomplete" not in self.posterior.attrs:
                    self._attempt(what, work, tracker)

    def _attempt(self, what: str, work: Callable[[Tracker], None], tracker: Tracker) -> None:
        """Do a piece of the work that follows the draws, which must survive it whatever happens."""
        try:
            work(tracker)
        except KeyboardInterrupt:
            self.posterior.attrs["incomplete"] = f"It was interrupted, and kept every draw but not {what}."
        except Exception as error:
            self.posterior.attrs["incomplete"] = failure(what, error)

    def _draws(self, *more: str) -> Draws:
        """Those of the free parameters, and of any more variables, with the chains joined."""
        return joined_draws(self.posterior, [*self.model.priors, *more])

    def _stand_ins(self, likelihood: Likelihood, dated: bool = False) -> list[StandIn]:
        """With `dated`, each draw keeps its own birth and its own samples' dates."""
        options = self.model.options
        exact = options.method != AUTO or (dated and (options.born or options.date_ranges))
        choose = repeated_draws if exact else alike_draws
        return choose(likelihood, self._draws(), math.prod(self.shape))

    def _add_data(self) -> None:
        model = self.model
        samples = model.samples
        dims = model.count_dims
        coords = {dim: model.coords[dim] for dim in dims}
        self.groups["observed_data"] = xr.Dataset(
            {names.COUNTS: (dims, model.squeezed(model.counts.count))}, coords
        )
        known = self.groups["constant_data"] = xr.Dataset(
            {"n": (dims, model.squeezed(model.counts.n))}, coords
        )
        if "group" in samples.series:
            known["group"] = (model.series_dims, samples.series["group"].tolist())
        if samples.ancestries:
            known.coords[names.ANCESTRY] = samples.ancestries
            shares = model.squeezed(np.moveaxis(samples.weights, -1, 1))
            known[names.SHARES] = ((*model.path_dims, dims[-1]), shares)

    def _add_prior(self, _: Tracker) -> None:
        model = self.model
        draws = {
            name: self.rng.choice(prior.sample, (PRIOR_DRAWS, *model.shape(name)))
            for name, prior in model.priors.items()
        }
        prior = as_dataset(model, draws, (1, PRIOR_DRAWS))
        self.groups["prior"] = prior.drop_vars([v for v in prior if model.parameters[v].role not in REPORTED])

    def _add_paths(self, tracker: Tracker) -> None:
        model = self.model
        if self.likelihood is None or names.FREQUENCY in self.posterior:
            return
        paths = draw_paths(self.likelihood, self._stand_ins(self.likelihood, dated=True), self.rng, tracker)
        paths = paths.reshape(*self.shape, *paths.shape[1 if model.series_dims else 2 :])
        coords = {dim: model.coords[dim] for dim in model.count_dims}
        self.posterior.coords.update(coords | {names.GRID: trajectory_dates(model)})
        dates = len(model.samples.dates)
        self.posterior[names.FREQUENCY] = (("chain", "draw", *model.count_dims), paths[..., :dates])
        self.posterior[names.TRAJECTORY] = (
            ("chain", "draw", *model.series_dims, names.GRID),
            paths[..., dates:],
        )

    def _add_fates(self, _: Tracker) -> None:
        """Whether less than half a copy of each allele is left at the forecast's date."""
        model = self.model
        if model.options.forecast is None:
            return
        size = self.posterior.get("Ne", model.population.Ne)
        if model.size.history:
            size = model.size.history.values[-1] * model.population.Ne
        least = 0.5 / (model.options.ploidy * size)
        last = self.posterior[names.TRAJECTORY].isel({names.GRID: -1}, drop=True)
        self.posterior["lost"] = last < least
        self.posterior["fixed"] = 1 - last < least

    def _add_check(self, tracker: Tracker) -> None:
        draws = self._draws(names.FREQUENCY)
        if self.likelihood is None:
            self.posterior.attrs |= check_mixture(Mixing(self.model), draws, self.rng)
        else:
            self.posterior.attrs |= check_ahead(self.likelihood, draws, self.rng, tracker)

    def _add_pointwise(self, tracker: Tracker) -> None:
        rows = pointwise.by_row(self.model)
        if self.likelihood is None:
            from pymc_wf.analysis.markov import given_paths

            values = given_paths(Mixing(rows), self._draws(names.FREQUENCY))
            # Thousands of people make this and the above nearly all of a saved result: keep seven digits.
            self.posterior[names.FREQUENCY] = self.posterior[names.FREQUENCY].astype(np.float32)
        else:
            values = pointwise.left_out(self.likelihood, rows, self._stand_ins(self.likelihood), tracker)
        series, column = pointwise.observed_cells(rows)
        coords = {
            **self.posterior[["chain", "draw"]].coords,
            names.OBSERVATION: range(len(column)),
            "observation_date": (names.OBSERVATION, rows.samples.dates[column]),
        }
        if rows.series_dims:
            coords["observation_replicate"] = (names.OBSERVATION, np.array(rows.samples.names)[series])
        variable = (("chain", "draw", names.OBSERVATION), values.reshape(*self.shape, -1))
        self.groups["log_likelihood"] = xr.Dataset({names.COUNTS: variable}, coords)

    def _add_bounds(self, tracker: Tracker) -> None:
        if self.likelihood and "s" in self.model.priors:
            bounds = one_sided_bounds(self.likelihood, self._draws(), tracker)
            if not np.isnan(bounds).all():
                self.posterior.attrs["s_bounds"] = bounds.ravel()

    def _add_doubt(self, tracker: Tracker) -> None:
        if self.likelihood:
            self.posterior.attrs |= answer_with_errors(self.model, self.posterior, self.rng, tracker)


def _check_size(model: Model, sampling: Sampling) -> None:
    series, dates = model.samples.shape
    paths = series * model.samples.weights.shape[-1]
    each = paths * (dates + len(trajectory_dates(model))) + min(len(model.samples.cells), pointwise.MAX_ROWS)
    if sampling.chains * sampling.first_draws * each > MAX_NUMBERS:
        raise ValueError(
            f"`draws` is {sampling.first_draws:,} in each of {sampling.chains} `chains`, and a draw holds "
            f"{each:,} numbers, which passes the limit of {MAX_NUMBERS:,} in all; ask for at most "
            f"{MAX_NUMBERS // (each * sampling.chains):,}."
        )


def _assumptions(model: Model) -> Record:
    """All that a report needs to know of the model, as attributes that NetCDF can hold."""
    table = model.counts.table
    parameters = [
        {"name": own.name, "role": own.role, "unit": own.unit, "fixed": own.value is not None}
        for own in model.parameters.values()
    ]
    found = model.record()
    found |= {
        "format": FORMAT,
        "parameters": json.dumps(parameters),
        "locus": model.counts.name,
        "rows": len(table),
    }
    for name, prior in model.priors.items():
        if model.parameters[name].role != "auxiliary":
            found[f"prior_{name}"] = prior.text
    for name in ("allele", "other_allele"):
        if name in table and table[name].nunique() == 1:
            found[name] = str(table[name].iloc[0])
    if model.options.by is not None:
        found["group_axis"] = model.group_axis
    if model.series_dims:
        founders = len(model.samples.by_founder(model.options.founder))
        found["founder"] = {len(model.samples.series): "separate", 1: "shared"}.get(founders, "by group")
    notes = [*table.attrs.get("notes", ()), *model.samples.notes]
    if model.samples.ancestries:  # rows of one date stay apart
        notes = [note for note in notes if "share their date" not in note]
    if notes:
        found["notes"] = "\n".join(notes)
    return found
