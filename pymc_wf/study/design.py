"""Everything about a fit that is settled before there is a model: scale, samples, priors and epochs."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

import pymc_wf
from pymc_wf.model import checks
from pymc_wf.model.dates import direction, duration_unit
from pymc_wf.model.epochs import Piecewise
from pymc_wf.study.options import Options, is_prior, stated_population
from pymc_wf.study.priors import Prior, as_prior
from pymc_wf.study.samples import select_samples

BIRTH_RANGE = 4  # the default prior on the birth reaches this many Ne generations before the first sample
GRID_POINTS, EARLY_GRID_POINTS = 61, 25


class Design:
    """One locus and the user's options, checked against each other.

    When Ne is inferred, `population` holds the prior's median. It only sets the scale, and the size enters
    as ρ, so that σ, θ and the times stay fixed.
    """

    def __init__(self, data: pd.DataFrame, options: Options) -> None:
        if options.pool_size is None and "pool_size" in getattr(data, "columns", ()):
            options = replace(options, pool_size="pool_size")
        self.options, self.unit = options, options.time_unit
        self.priors: dict[str, Prior] = {"s": as_prior("s_prior", options.s_prior)}
        for name, low, high in (("Ne", 1, np.inf), ("h", -np.inf, np.inf), ("error_rate", 0, 0.5)):
            if is_prior(getattr(options, name)):
                self.priors[name] = as_prior(name, getattr(options, name), low, high)
        size = float(f"{np.median(self.priors['Ne'].sample):.2g}") if "Ne" in self.priors else options.Ne
        self.population = stated_population(
            size, self.unit, options.generation_time, options.ploidy, options.mutation_rate
        )
        self.samples = select_samples(data, options)
        self.times = self.population.sampling_times(self.samples.dates, self.unit)
        self.span = abs(self.samples.dates[-1] - self.samples.dates[0])
        self.epochs = self._within("epochs", options.epochs)
        if options.born:
            self._add_birth()
        if is_prior(options.onset):
            flat = f"Uniform({self.samples.dates.min():.17g}, {self.samples.dates.max():.17g})"
            unknown = isinstance(options.onset, str) and options.onset == "unknown"
            self.priors["onset"] = as_prior("onset", flat if unknown else options.onset)
        elif options.onset is not None:
            self._within("onset", [options.onset])
        self.rho = (
            None if options.history is None else self._relevant(self.population.to_rho(options.history))
        )

    def _within(self, name: str, dates: Any) -> np.ndarray:
        """Dates at which selection changes, oldest first."""
        dates = np.unique(checks.finite(name, dates))[:: direction(self.unit)]
        times, ends = self.population.to_time(dates, self.unit), self.samples.dates[[0, -1]]
        inside = (times < self.times[-1]) & ((times > self.times[0]) | self.options.born)
        for date in dates[~inside]:
            raise ValueError(f"`{name}` has the date {date:g}; give one between {ends[0]:g} and {ends[1]:g}.")
        return dates

    def _add_birth(self) -> None:
        towards, away = self.population.mutation_rates
        if np.ndim(self.options.mutation_rate) and towards:
            raise ValueError(
                f"`mutation_rate` towards the allele is {towards:g}, but a new mutation arises once; give 0."
            )
        self.population = replace(self.population, mutation_rate=(0, away))
        if not len(self.samples.carriers):
            raise ValueError(
                f"No sample carries {self.samples.locus}, so it has no age; use `start` standing."
            )
        reach = BIRTH_RANGE * self.population.Ne * self.population.generation(self.unit)
        sampled = abs(self.samples.dates[self.after_birth[0]] - self.samples.dates[0])
        given = self.options.lead_prior
        flat = f"Uniform(0, {reach + sampled:.17g})"
        self.priors["lead"] = as_prior("lead_prior", flat if given is None else given, low=0)

    @property
    def after_birth(self) -> np.ndarray:
        """The columns that must follow the birth: the carriers, or only the last if calls can be wrong."""
        return self.samples.carriers if self.options.exact_calls else np.array([len(self.times) - 1])

    def _relevant(self, rho: Piecewise) -> Piecewise:
        """A size history without the epochs that the path cannot meet."""
        first, last = self.population.to_time([self.samples.oldest, self.samples.youngest], self.unit)
        start = first.min()
        if self.options.born:
            reach = BIRTH_RANGE / self.population.ploidy if self.options.lead_prior is None else np.inf
            start -= reach + (last - first).max()
        low, high = np.searchsorted(rho.changes, start, "right"), np.searchsorted(rho.changes, last.max())
        return Piecewise(rho.changes[low:high], rho.values[low : high + 1])

    def value(self, name: str, parameters: Mapping[str, Any]) -> Any:
        """An option's inferred value, if it has a prior, or else its fixed one."""
        return parameters[name] if name in self.priors else getattr(self.options, name)

    def process(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """The diffusion's arguments, from the parameters in natural units as numbers or as tensors."""
        population = self.population
        sigma, onset = population.to_sigma(parameters["s"]), self.value("onset", parameters)
        if onset is not None:
            sigma = Piecewise([population.to_time(onset, self.unit)], [0 * sigma, sigma])
        elif len(self.epochs):
            sigma = Piecewise(population.to_time(self.epochs, self.unit), sigma)
        rho = self.rho or self.value("Ne", parameters) / population.Ne
        return {"sigma": sigma, "theta": population.theta, "h": self.value("h", parameters), "rho": rho}

    @property
    def grid(self) -> np.ndarray:
        """The dates at which to record the trajectory: even among the samples, then ever sparser before."""
        dates = np.linspace(self.samples.dates[0], self.samples.dates[-1], GRID_POINTS)
        if not self.options.born:
            return dates
        step = self.span / (GRID_POINTS - 1)
        farthest = max(self.priors["lead"].sample.max(), EARLY_GRID_POINTS * step)
        before = np.geomspace(farthest + 5 * step, 6 * step, EARLY_GRID_POINTS) - 5 * step
        return np.append(dates[0] - direction(self.unit) * before, dates)

    @property
    def coords(self) -> dict[str, Any]:
        coords: dict[str, Any] = {"date": self.samples.dates}
        if self.samples.replicates:
            coords["replicate"] = self.samples.replicates
        if len(self.epochs):
            ends = ["start", *(f"{date:g}" for date in self.epochs), "end"]
            coords["epoch"] = [f"{since} to {until}" for since, until in pairwise(ends)]
        return coords

    @property
    def dims(self) -> tuple[str, ...]:
        return ("replicate", "date") if self.samples.replicates else ("date",)

    def record(self) -> dict[str, Any]:
        """The assumptions, as attributes that NetCDF can hold."""
        options, population = self.options, self.population
        fixed = {name: getattr(options, name) for name in ("Ne", "h", "error_rate", "onset")}
        if options.ploidy == 2 and options.h is None:
            fixed["h"] = 0.5
        record = {
            "pymc_wf_version": pymc_wf.__version__,
            "locus": self.samples.locus,
            "rows": self.samples.rows,
            "time_unit": self.unit,
            "duration_unit": duration_unit(self.unit),
            "fitness": "1, 1+hs, 1+s" if options.ploidy == 2 else "1, 1+s",
            "ploidy": options.ploidy,
            "generation_time": options.generation_time,
            "mutation_rate": np.array(population.mutation_rates, dtype=float),
            "start": options.start,
            "pool_size": options.pool_size,
            "window": None if options.window is None else np.array(options.window, dtype=float),
            "dates": "inferred within their ranges" if options.date_ranges else "exact",
            "distribution": "WrightFisherCounts" if options.integrates_path else "WrightFisherPath",
            **{
                name: float(value)
                for name, value in fixed.items()
                if name not in self.priors and value is not None
            },
            **{f"prior_{name}": prior.text for name, prior in self.priors.items()},
        }
        if options.born:
            record["lead_to"] = "the first carrier" if options.exact_calls else "the last sample"
        if self.rho:
            history = population.to_history(self.rho, self.unit)
            record |= {
                "history_dates": history[self.unit].to_numpy(),
                "history_sizes": history["size"].to_numpy(),
            }
        return {name: value for name, value in record.items() if value is not None}
