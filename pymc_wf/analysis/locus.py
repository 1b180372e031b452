"""One locus of a study with its priors: all that is settled before an engine is chosen."""

from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import pymc_wf
from pymc_wf.analysis.observed import DATE_SDS, add_note, called_rows, lay_out
from pymc_wf.model import checks
from pymc_wf.model.dates import direction
from pymc_wf.model.epochs import Piecewise
from pymc_wf.model.observation import Observation
from pymc_wf.model.start import BetaStart
from pymc_wf.readers.samples import ERROR_ROLES
from pymc_wf.study.chromosomes import STRENGTH, check_inheritance
from pymc_wf.study.design import MIGRATION_DATES, Design, tidy
from pymc_wf.study.options import Options, is_prior
from pymc_wf.study.periods import group_dates
from pymc_wf.study.priors import Prior, as_prior

BIRTH_RANGE = 4  # the default prior on the birth reaches this many Ne generations before the first sample
GRID_POINTS, EARLY_GRID_POINTS, FORECAST_POINTS = 61, 25, 20
# The options that may be priors, each with the range that it must stay in.
RANGES = {
    "Ne": (1, np.inf),
    "h": (-np.inf, np.inf),
    **dict.fromkeys(ERROR_ROLES, (0, 0.5)),
    "overdispersion": (0, 1),
    "migration_rate": (0, 1),
    "source_frequency": (0, 1),
}
OVERDISPERSION_PRIOR = "Beta(1, 10)"
# A smooth s is a constant plus this many cosines of a random walk, whose size has a half-normal prior.
WAVES, ROUGHNESS = 8, 6  # the latter times `unit_s`


class MixedAncestryError(ValueError):
    pass


class Locus:
    """`priors` has each free parameter, and `dims` the axes of those that have any.

    A *parameters* mapping holds one value of each, as numbers or as tensors; the methods serve both.
    """

    models_ancestry = False

    def __init__(self, data: pd.DataFrame, options: Options) -> None:
        if options.start is None:
            raise ValueError(
                "`start` is not given; state standing (any frequency at the first sample) or new-mutation "
                "(one copy, at a date to be inferred)."
            )
        self.options, self.forward = options, direction(options.time_unit)
        self.priors: dict[str, Prior] = (
            {"s": as_prior("s_prior", options.s_prior)} if options.s is None else {}
        )
        for name, limits in RANGES.items():
            if name == "overdispersion" and options.estimates_overdispersion:
                self.priors[name] = as_prior(name, OVERDISPERSION_PRIOR)
            elif is_prior(getattr(options, name)):
                self.priors[name] = as_prior(name, getattr(options, name), *limits)
        size = float(f"{np.median(self.priors['Ne'].sample):.2g}") if "Ne" in self.priors else None
        table = called_rows(tidy(data, options))
        self.name, self.design = str(table["locus"].iloc[0]), Design(options, table, size)
        if not (used := self.design.used(table)).all():
            add_note(table, f"Left out {(~used).sum():,} rows outside the window.")
        self.table = table[used]
        self.sex_linked = check_inheritance(self.table, options)
        if self.design.ancestry(self.table) is not None and not self.models_ancestry:
            raise MixedAncestryError(
                "The samples differ in ancestry, which only a fit and a scan model; use one of them."
            )
        self.observed = seen = lay_out(self.table, self.design)
        self.span = abs(seen.dates[-1] - seen.dates[0])
        # The s that moves the frequency's log odds by ½ over the series.
        self.unit_s = self.design.population.generation(options.time_unit) / self.span
        if options.born:
            self._add_birth()
        if is_prior(options.onset):
            unknown = isinstance(options.onset, str) and options.onset == "unknown"
            flat = f"Uniform({seen.dates.min():.17g}, {seen.dates.max():.17g})"
            self.priors["onset"] = as_prior("onset", flat if unknown else options.onset)
        for name, date in zip(MIGRATION_DATES, options.migration_dates, strict=False):
            if is_prior(date):
                self.priors[name] = as_prior("migration_dates", date)
        if options.smooth:
            self.priors["roughness"] = as_prior("smooth", f"HalfNormal({ROUGHNESS * self.unit_s:.2g})")
            self.priors["wave"] = as_prior("smooth", "Normal(0, 1)")
        if options.date_ranges:
            self.priors["date_position"] = as_prior("date_ranges", "Uniform(0, 1)")
        if options.forecast is not None:
            after = self.forward * (checks.finite("forecast", options.forecast) - seen.dates[-1])
            checks.require(
                "`forecast`",
                options.forecast,
                after > 0,
                f"give a date after the last sample, {seen.dates[-1]:g}.",
            )
        if self.design.rho:
            self.design.rho = self._relevant(self.design.rho)

    def _add_birth(self) -> None:
        seen, population = self.observed, self.design.population
        if not len(seen.carriers):
            raise ValueError(f"No sample carries {self.name}, so it has no age; use `start` standing.")
        reach = BIRTH_RANGE * population.Ne * population.generation(self.design.unit)
        flat = f"Uniform(0, {reach + abs(seen.dates[self.after_birth[0]] - seen.dates[0]):.17g})"
        given = self.options.lead_prior
        self.priors["lead"] = as_prior("lead_prior", flat if given is None else given, low=0)

    @cached_property
    def typical(self) -> dict[str, np.ndarray]:
        """Each free parameter at its prior's median."""
        return {name: np.full(self.shape(name), np.median(p.sample)) for name, p in self.priors.items()}

    @cached_property
    def certain_carriers(self) -> np.ndarray:
        """The columns in which the allele is seen, and no error could explain that."""
        some = {name: 0.1 for name in ERROR_ROLES if name in self.priors}
        return np.flatnonzero(
            np.atleast_2d(self.observation(some).certain(self.observed.count)[0]).any(axis=0)
        )

    @property
    def after_birth(self) -> np.ndarray:
        """The columns that must follow the birth: the certain carriers, or else the last."""
        return (
            self.certain_carriers if len(self.certain_carriers) else np.array([len(self.observed.dates) - 1])
        )

    def _relevant(self, rho: Piecewise) -> Piecewise:
        """A size history without the epochs that the path cannot meet."""
        first, last = self.design.to_time([self.observed.oldest, self.observed.youngest])
        start, end = first.min(), max(last.max(), self.design.to_time(self.grid[-1]))
        if self.options.born:
            reach = BIRTH_RANGE / self.options.ploidy if self.options.lead_prior is None else np.inf
            start -= reach + (last - first).max()
        low, high = np.searchsorted(rho.changes, start, "right"), np.searchsorted(rho.changes, end)
        return Piecewise(rho.changes[low:high], rho.values[low : high + 1])

    @cached_property
    def coords(self) -> dict[str, Any]:
        seen, by = self.observed, self.options.by
        coords: dict[str, Any] = {"date": seen.dates}
        if seen.replicates:
            coords["replicate"] = seen.replicates
        if by and seen.groups and self.options.s is None:
            coords[by] = list(dict.fromkeys(seen.groups))
        if self.options.smooth:
            ends = np.array([seen.dates[0], *self.design.epochs, seen.dates[-1]])
            coords |= {"step": (ends[1:] + ends[:-1]) / 2, "order": np.arange(1, WAVES + 1)}
        elif len(self.design.epochs):
            limits = ["start", *(f"{date:g}" for date in self.design.epochs), "end"]
            coords["epoch"] = [f"{since} to {until}" for since, until in pairwise(limits)]
        return coords | ({"ranged": seen.ranged} if self.options.date_ranges else {})

    @cached_property
    def dims(self) -> dict[str, tuple[str, ...]]:
        counts = ("replicate", "date") if self.observed.replicates else ("date",)
        s = tuple(dim for dim in (self.options.by, "epoch") if dim and dim in self.coords)
        return {
            "counts": counts,
            "s": s,
            "date_position": ("ranged",),
            "sample_date": ("date",),
            "wave": ("order",),
            "s_through_time": ("step",),
        }

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(len(self.coords[dim]) for dim in self.dims.get(name, ()))

    @cached_property
    def grid(self) -> np.ndarray:
        """The dates at which to record the trajectory: even among the samples, and ever sparser before."""
        first, last = self.observed.dates[[0, -1]]
        dates = np.linspace(first, last, GRID_POINTS)
        # A few very old samples must not leave the rest with a handful of points.
        if (
            abs(last - (crowded := np.quantile(self.observed.dates, 0.5 - 0.4 * self.forward)))
            < self.span / 3
        ):
            dates = np.append(
                np.linspace(first, crowded, EARLY_GRID_POINTS)[:-1], np.linspace(crowded, last, GRID_POINTS)
            )
        if self.options.forecast is not None:
            dates = np.append(dates, np.linspace(last, self.options.forecast, FORECAST_POINTS + 1)[1:])
        if not self.options.born:
            return dates
        step = self.span / (GRID_POINTS - 1)
        farthest = max(self.priors["lead"].sample.max(), EARLY_GRID_POINTS * step)
        before = np.geomspace(farthest + 5 * step, 6 * step, EARLY_GRID_POINTS) - 5 * step
        return np.append(first - self.forward * before, dates)

    @cached_property
    def rough_s(self) -> np.ndarray:
        """Where to begin looking for s: the slope of each group's observed log odds."""
        seen, slopes = self.observed, []
        n, count = np.atleast_2d(seen.n), np.atleast_2d(seen.count)
        runs, groups = group_dates(seen.dates, n.sum(axis=0)), np.array(seen.groups or [0] * len(n))
        when = self.forward * np.array([seen.dates[run].mean() for run in runs]) / self.span
        for group in dict.fromkeys(groups):
            size, copies = (np.array([v[groups == group][:, run].sum() for run in runs]) for v in (n, count))
            weights = (copies + 0.5) * (size - copies + 0.5) / (size + 1) * (size > 0)
            centred = when - np.average(when, weights=weights)
            odds = np.log((copies + 0.5) / (size - copies + 0.5))
            slopes.append((weights * centred) @ odds / (weights @ centred**2 + 1e-9))
        s = self.options.ploidy * self.unit_s * np.array(slopes) / (STRENGTH if self.sex_linked else 1)
        return np.broadcast_to(
            s.reshape(-1, *[1] * (len(self.shape("s")) - 1)) if len(s) > 1 else s[0], self.shape("s")
        )

    @property
    def rough_lead(self) -> np.ndarray:
        """A range in which to begin looking for it, from how long a rise at the rough s would take."""
        seen, population = self.observed, self.design.population
        s = np.min(self.rough_s if self.options.s is None else self.options.s)
        generations = np.log(2 * population.Ne) * self.options.ploidy / max(s, 1 / population.Ne)
        since_carrier = abs(seen.dates[self.after_birth[0]] - seen.dates[seen.carriers[0]])
        return np.array([0.5, 1]) * since_carrier + np.array([0.05, 2]) * generations * population.generation(
            self.design.unit
        )

    def selected_generations(self, onset: Any) -> Any:
        """About how long selection acts; a little more, so that it is never 0.

        With an unknown onset the counts fix s times this, so that product is the easier thing to sample.
        """
        lasting = (self.forward * (self.observed.dates[-1] - onset)).clip(0, self.span)
        return (lasting + self.span / 100) / self.design.population.generation(self.design.unit)

    def derived(self, parameters: Mapping[str, Any], xp: Any = np) -> dict[str, Any]:
        """The model's `sample_date`, `s_through_time`, `birth` and `age`. Numbers may have leading axes."""
        seen, dates, found = self.observed, self.observed.dates, {}
        if self.options.date_ranges:
            own = np.maximum(np.cumsum(seen.oldest != seen.youngest) - 1, 0)  # an exact date has no width
            position = parameters["date_position"][..., own]
            if seen.normal.any():
                erfinv, most = special.erfinv if xp is np else xp.erfinv, DATE_SDS / np.sqrt(2)
                normal = 0.5 + erfinv((2 * position - 1) * special.erf(most)) / (2 * most)
                position = xp.where(seen.normal, normal, position)
            dates = found["sample_date"] = seen.oldest + position * (seen.youngest - seen.oldest)
        if self.options.smooth:
            order, steps = self.coords["order"][:, None], len(self.coords["step"])
            waves = np.cos(np.pi * order * (np.arange(steps) + 0.5) / steps) / order
            walk = parameters["wave"] @ (waves / np.sqrt((waves**2).sum(axis=0).mean()))
            found["s_through_time"] = parameters["s"][..., None] + parameters["roughness"][..., None] * walk
        if self.options.born:
            born = (self.forward * dates)[..., self.after_birth].min(axis=-1) - parameters["lead"]
            found |= {"birth": self.forward * born, "age": (self.forward * dates).max(axis=-1) - born}
        return found

    def process(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """The diffusion's arguments, with each series given its group's s."""
        if self.options.smooth:
            parameters = {**parameters, "s": parameters["s_through_time"]}
        elif (by := self.options.by) in self.coords:
            group = pd.Index(self.coords[by]).get_indexer(self.observed.groups)
            parameters = {**parameters, "s": parameters["s"][group]}
        return self.design.process(parameters, self.sex_linked)

    def sampling(self, parameters: Mapping[str, Any], rho: Any, xp: Any = np) -> dict[str, Any]:
        """The arguments that say how the series start and are sampled. `parameters` include those derived."""
        design, start = self.design, {"x0": BetaStart(1.0, 1.0)}
        if self.options.born:
            t0 = design.to_time(parameters["birth"])
            if isinstance(rho, Piecewise):
                rho = xp.take(rho.values, xp.sum(t0 >= rho.changes))
            start = {"t0": t0, "x0": design.population.one_copy / rho}
        return start | {
            "times": design.to_time(parameters.get("sample_date", self.observed.dates)),
            **self.observation(parameters).given(),
        }

    def observation(self, parameters: Mapping[str, Any]) -> Observation:
        seen, overdispersion = self.observed, self.design.value("overdispersion", parameters)
        errors = self.design.error_rates(seen.errors, parameters)
        return Observation(seen.n, 0.0, seen.pool_size, *errors, overdispersion, seen.likelihoods)

    def record(self) -> dict[str, Any]:
        """The assumptions, as attributes that NetCDF can hold."""
        options, table = self.options, self.table
        record = self.design.record() | {
            "pymc_wf_version": pymc_wf.__version__,
            "locus": self.name,
            "rows": len(table),
            "dates": "inferred within their ranges" if options.date_ranges else "exact",
            **{
                f"prior_{name}": prior.text
                for name, prior in self.priors.items()
                if name not in ("date_position", "wave")
            },
        }
        for name in filter(table.__contains__, ("allele", "other_allele")):
            if table[name].nunique() == 1:
                record[name] = str(table[name].iloc[0])
        if self.observed.pool_size is not None:
            sizes = np.unique(self.observed.pool_size[self.observed.n > 0])
            record["pool_size"] = int(sizes[0]) if len(sizes) == 1 else f"{sizes[0]} to {sizes[-1]}"
        if options.born:
            record["lead_to"] = "the first carrier" if len(self.certain_carriers) else "the last sample"
        if self.observed.likelihoods is not None:
            record["genotype_likelihoods"] = int((~np.isnan(self.observed.likelihoods[..., 0])).sum())
        if self.observed.errors is not None:
            record["own_error_rates"] = int((~np.isnan(self.observed.errors)).any(axis=0).sum())
        if self.sex_linked:
            record["sex_linked"] = 1
        if options.forecast is not None:
            record["forecast"] = float(options.forecast)
        if notes := table.attrs.get("notes"):
            record["notes"] = "\n".join(notes)
        return record
