"""wf.fit: find a locus's posterior by the method that suits it, and add what the report and plots need."""

import logging
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_wf.analysis.ancestry.locus import locus_of
from pymc_wf.analysis.bounds import one_sided_bounds
from pymc_wf.analysis.direct import Scores
from pymc_wf.analysis.likelihood import Draws, Likelihood, each
from pymc_wf.analysis.locus import Locus
from pymc_wf.analysis.predictive import predictive_check
from pymc_wf.analysis.sensitivity import answer_with_errors
from pymc_wf.integration import IntegrationError, integrate
from pymc_wf.integration.strata import copies, strata
from pymc_wf.marginal.batch import Batch
from pymc_wf.model.process import Floats, Ints
from pymc_wf.reporting.diagnostics import diagnose
from pymc_wf.reporting.results import COUNTS, FREQUENCY, GRID, TRAJECTORY, make_result
from pymc_wf.study.options import Options, Sampling, describe_options, take
from pymc_wf.study.progress import Tracker, tracking

log = logging.getLogger("pymc_wf")

PRIOR_DRAWS = 2000


def fit(data: pd.DataFrame, *, progressbar: bool = True, **options: Any) -> Any:
    """The posterior of s, and of the age of a new mutation, in natural units.

    Dates are in `time_unit`, and durations in its years or generations. A *prior* is text such as
    ``"Normal(0, 0.05)"`` or an unnamed distribution such as ``pm.Normal.dist(0, 0.05)``. Whatever
    :func:`diagnose` finds is logged as a warning. Once there are draws, no failure or Ctrl-C loses them.

    Parameters
    ----------
    data : DataFrame
        `time`, `n` and `count`, and optionally `locus` and `replicate`, as the readers return.
    **options
        `Ne`, `time_unit` and `start` are required.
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
    idata = run_fit(locus_of(data, Options(**options)), sampling, progressbar)
    for problem in diagnose(idata):
        log.warning("%s", problem)
    return idata


fit.__doc__ = describe_options(fit.__doc__, Options, Sampling)


def run_fit(locus: Locus, sampling: Sampling, progressbar: bool) -> Any:
    if locus.models_ancestry:
        from pymc_wf.analysis.ancestry.fit import MixedFit

        return MixedFit(locus, sampling, progressbar).run()
    return Fit(locus, sampling, progressbar).run()


class Fit:
    """One run. `groups` holds the result as far as it has got."""

    def __init__(self, locus: Locus, sampling: Sampling, progressbar: bool) -> None:
        self.locus, self.sampling, self.progressbar = locus, sampling, progressbar
        self.seed = sampling.random_seed
        if self.seed is None:
            self.seed = int(np.random.default_rng().integers(2**31))
        self.rng = np.random.default_rng(self.seed)
        self.groups: dict[str, xr.Dataset] = {}
        self._points: Floats | None = None  # the draws as they were integrated

    @cached_property
    def likelihood(self) -> Likelihood:
        return Likelihood(self.locus)

    def run(self) -> Any:
        self._draw_parameters()
        self._add_data()
        with tracking(self.progressbar) as tracker:
            for what, work in self._later_work().items():
                self._attempt(what, work, tracker)
        return make_result(self.groups)

    def _add_data(self) -> None:
        locus, seen, attrs = self.locus, self.locus.observed, self.groups["posterior"].attrs
        attrs |= locus.record() | {"random_seed": self.seed}
        if seen.replicates:
            shared = len(self.likelihood.founders)
            attrs["founder"] = (
                "shared" if shared == 1 else "separate" if shared == len(seen.n) else "by group"
            )
        dims, coords = locus.dims["counts"], {dim: locus.coords[dim] for dim in locus.dims["counts"]}
        self.groups["observed_data"] = xr.Dataset({COUNTS: (dims, seen.count)}, coords)
        self.groups["constant_data"] = xr.Dataset({"n": (dims, seen.n)}, coords)
        if seen.groups:
            self.groups["constant_data"]["group"] = ("replicate", seen.groups)
        if len(locus.options.epochs):
            attrs["epochs"] = locus.design.epochs

    def _later_work(self) -> dict[str, Callable[[Tracker], None]]:
        return {
            "the prior's draws": self._add_prior,
            "the trajectory": self._add_paths,
            "the forecast": self._add_fates,
            "the predictive check": self._add_check,
            "the pointwise likelihood": self._add_pointwise,
            "the check for a bound": self._add_bounds,
            "the check for wrong calls": self._add_doubt,
        }

    def _attempt(self, what: str, work: Callable[[Tracker], None], tracker: Tracker) -> None:
        """Do a piece of the work that follows the draws, which must survive it whatever happens."""
        attrs = self.groups["posterior"].attrs
        try:
            if "incomplete" not in attrs or work == self._add_prior:
                work(tracker)
        except KeyboardInterrupt:
            attrs["incomplete"] = f"It was interrupted, and kept every draw but not {what}."
        except Exception as error:
            attrs["incomplete"] = f"It kept every draw, but {what} failed: {type(error).__name__}: {error}"

    def _draw_parameters(self) -> None:
        if self.locus.options.method == "auto":
            try:
                return self._integrate()
            except IntegrationError as error:
                log.info(
                    "The posterior could not be integrated directly, as %s; running Markov chains.", error
                )
        from pymc_wf.analysis.markov import run_chains
        from pymc_wf.analysis.pymc_model import model_of

        model = model_of(self.likelihood)
        self.groups |= run_chains(model, self.locus, self.sampling, self.rng, self.progressbar)

    def _integrate(self) -> None:
        scores, shape = Scores(self.likelihood), (self.sampling.chains, self.sampling.first_draws)
        with tracking(self.progressbar) as tracker:
            found = integrate(scores.target(tracker), shape[0] * shape[1], self.rng)
        self._points = found.points
        posterior = self.groups["posterior"] = self._dataset(scores.parameters(found.points), shape)
        posterior.attrs = {
            "method": found.method,
            "distribution": "WrightFisherCounts",
            "likelihoods": found.evaluations,
            "effective_draws": found.effective,
            "log_evidence": found.log_evidence,
            "log_evidence_error": found.error,
        } | ({} if found.pareto_k is None else {"pareto_k": found.pareto_k})
        if "s" in posterior and "onset" in posterior:
            posterior["s_total"] = posterior["s"] * self.locus.selected_generations(posterior["onset"])
        repeats = np.append(False, (found.points[1:] == found.points[:-1]).all(axis=1)) & bool(
            found.points.size
        )
        self.groups["sample_stats"] = xr.Dataset(
            {"repeats_previous": (("chain", "draw"), repeats.reshape(shape))},
            posterior[["chain", "draw"]].coords,
        )

    def _dataset(self, draws: Draws, shape: tuple[int, int]) -> xr.Dataset:
        locus, variables = self.locus, {}
        for name, values in (draws | locus.derived(draws)).items():
            variables[name] = (
                ("chain", "draw", *locus.dims.get(name, ())),
                values.reshape(*shape, *values.shape[1:]),
            )
        coords = {dim: locus.coords[dim] for dims, _ in variables.values() for dim in dims[2:]}
        return xr.Dataset(variables, {"chain": range(shape[0]), "draw": range(shape[1]), **coords})

    def _flat(self, *names: str) -> Draws:
        posterior = self.groups["posterior"]
        return {name: posterior[name].values.reshape(-1, *posterior[name].shape[2:]) for name in names}

    @property
    def _shape(self) -> tuple[int, int]:
        return self.groups["posterior"].sizes["chain"], self.groups["posterior"].sizes["draw"]

    def _add_prior(self, _: Tracker) -> None:
        locus = self.locus
        draws = {
            name: self.rng.choice(prior.sample, (PRIOR_DRAWS, *locus.shape(name)))
            for name, prior in locus.priors.items()
        }
        hidden = ["lead", "date_position", "sample_date", "wave", "s_through_time"]
        self.groups["prior"] = self._dataset(draws, (1, PRIOR_DRAWS)).drop_vars(hidden, errors="ignore")

    def _batches(
        self, phase: str, alike: Callable[[Floats], Ints], tracker: Tracker
    ) -> Iterator[tuple[Ints, Batch]]:
        """Each set of draws that are alike, and the locus's series at the first's parameters."""
        draws, size = self._flat(*self.locus.priors), int(np.prod(self._shape))
        labels = pd.Series(np.arange(size) if self._points is None else alike(self._points))
        members = labels.groupby(labels).indices.values()
        for own in tracker.follow(members, phase, len(members)):
            yield own, self.likelihood.batch({name: values[own[0], ...] for name, values in draws.items()})

    def _add_pointwise(self, tracker: Tracker) -> None:
        """For LOO: each sample's probability given the others, with the path integrated out."""
        called = np.atleast_2d(self.locus.observed.n) > 0
        values = np.empty((np.prod(self._shape), called.sum()))
        for own, batch in self._batches("Left-out samples", strata, tracker):
            values[own] = self.likelihood.left_out(batch)[called]
        self._keep_pointwise(values, called)

    def _keep_pointwise(self, values: np.ndarray, kept: np.ndarray) -> None:
        """`values` has the draws of each sample that is `kept` (series, dates)."""
        seen, (series, column) = self.locus.observed, np.nonzero(kept)
        coords = {"observation": range(len(column)), "observation_date": ("observation", seen.dates[column])}
        if seen.replicates:
            coords["observation_replicate"] = ("observation", np.array(seen.replicates)[series])
        variable = (("chain", "draw", "observation"), values.reshape(*self._shape, -1))
        self.groups["log_likelihood"] = xr.Dataset(
            {COUNTS: variable}, {**self.groups["posterior"][["chain", "draw"]].coords, **coords}
        )

    def _add_paths(self, tracker: Tracker) -> None:
        """Add the frequencies that the likelihood integrated out."""
        locus, posterior, (chains, length) = self.locus, self.groups["posterior"], self._shape
        if FREQUENCY in posterior:
            return
        dates, grid = len(locus.observed.dates), locus.design.to_time(locus.grid)
        paths = np.empty((chains * length, len(locus.observed.replicates or [None]), dates + len(grid)))
        # A path is 0 before its birth and is recorded at its samples' dates, so those must be its draw's own.
        alike = copies if locus.options.born or locus.options.date_ranges else strata
        for own, batch in self._batches("Trajectories", alike, tracker):
            times = np.append(batch.parameters().events[0, :dates], grid)
            paths[own] = self.likelihood.paths(self.rng, batch, times, len(own))
        leading = ("chain", "draw", *locus.dims["counts"][:-1])
        paths = paths.reshape(chains, length, *locus.shape("counts")[:-1], -1)
        posterior.coords.update({dim: locus.coords[dim] for dim in locus.dims["counts"]} | {GRID: locus.grid})
        posterior[FREQUENCY] = ((*leading, "date"), paths[..., :dates])
        posterior[TRAJECTORY] = ((*leading, GRID), paths[..., dates:])

    def _add_fates(self, _: Tracker) -> None:
        """Whether less than half a copy of each allele is left at the forecast's date."""
        if self.locus.options.forecast is not None:
            posterior, design = self.groups["posterior"], self.locus.design
            size = (
                design.value("Ne", posterior)
                if design.rho is None
                else design.rho.values[-1] * design.population.Ne
            )
            last, least = (
                posterior[TRAJECTORY].isel({GRID: -1}, drop=True),
                0.5 / (design.options.ploidy * size),
            )
            posterior["lost"], posterior["fixed"] = last < least, 1 - last < least

    def _add_check(self, tracker: Tracker) -> None:
        draws = self._flat(*self.locus.priors, FREQUENCY)
        self.groups["posterior"].attrs |= predictive_check(self.likelihood, draws, self.rng, tracker)

    def _add_bounds(self, tracker: Tracker) -> None:
        if "s" in self.locus.priors:
            draws = self._flat(*self.locus.priors)
            typical = list(each(draws, len(draws["s"])))[:: max(len(draws["s"]) // 8, 1)]
            bounds = one_sided_bounds(self.likelihood, typical, tracker)
            if not np.isnan(bounds).all():
                self.groups["posterior"].attrs |= {"s_bounds": bounds.ravel()}

    def _add_doubt(self, tracker: Tracker) -> None:
        posterior = self.groups["posterior"]
        posterior.attrs |= answer_with_errors(self.likelihood, posterior, self.rng, tracker)
