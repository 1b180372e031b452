"""Options and samples, checked against each other and converted to diffusion units."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.model import checks
from pymc_wf.model.dates import direction, duration_unit
from pymc_wf.model.epochs import Piecewise
from pymc_wf.model.process import Floats, Ints
from pymc_wf.model.units import Population, history_unit
from pymc_wf.readers.dates import check_dates
from pymc_wf.readers.tidy import as_tidy
from pymc_wf.study.options import Options, is_prior

FITNESSES = {1: "1, e^s", 2: "1, e^(hs), e^s"}  # by ploidy


def tidy(data: pd.DataFrame, options: Options, keep_invalid: bool = False) -> pd.DataFrame:
    """A user's table by the readers' rules, whether or not it came from a reader."""
    used = [column for column in (options.by, options.pool_size) if isinstance(column, str)]
    return as_tidy(data, options.time_unit, locus=options.locus, used=used, keep_invalid=keep_invalid)


class Design:
    """What is known of a study before its counts are seen: its scale, its dates and its process.

    `samples` has a row for each sample, of one locus or of many. If Ne is not known, `reference_size` sets
    the scale, and the size then enters as ρ, so that σ, θ and the times stay fixed.
    """

    def __init__(self, options: Options, samples: pd.DataFrame, reference_size: float | None = None) -> None:
        self.options, self.unit = options, options.time_unit
        for name in ("Ne", "h", "error_rate", "onset", "s"):
            if (value := getattr(options, name)) is not None and not is_prior(value):
                _one_number(name, value)
        if not is_prior(options.error_rate):
            checks.error_rate(options.error_rate)
        if reference_size is None and options.Ne is None:
            raise ValueError("`Ne` is not given; state the effective size in individuals, or a prior on it.")
        self.population = Population(
            reference_size or options.Ne,
            generation_time=1 if options.generation_time is None else options.generation_time,
            ploidy=options.ploidy,
            mutation_rate=self._mutation_rate(),
        )
        check_dates(samples, self.unit)
        self.pool_sizes(samples)
        if options.by is not None:
            _require_column(samples, "by", options.by)
        dates = np.unique(samples["time"].to_numpy(float)[self.used(samples)])
        self.population.sampling_times(dates, self.unit)
        self.dates = dates[:: direction(self.unit)]  # distinct, and oldest first
        self.epochs = self._changes("epochs", options.epochs, after_first=not options.born)
        if options.onset is not None and not is_prior(options.onset):
            self._changes("onset", [options.onset], after_first=False)
        self.rho = None if options.history is None else self._relative_sizes(options.history)

    def to_time(self, dates: Any) -> Any:
        return self.population.to_time(dates, self.unit)

    def used(self, samples: pd.DataFrame) -> np.ndarray:
        """Which rows have a date, and lie in the window if there is one."""
        dates, window = samples["time"].to_numpy(float), self.options.window
        if window is None:
            return np.isfinite(dates)
        if np.shape(window) != (2,):
            raise ValueError(f"`window` is {window!r}; give two dates.")
        inside = (dates >= min(window)) & (dates <= max(window))
        if not inside.any():
            raise ValueError(
                f"`window` is {min(window):g} to {max(window):g} but the dates run from {np.nanmin(dates):g} "
                f"to {np.nanmax(dates):g}; give it in their unit."
            )
        return inside

    def pool_sizes(self, samples: pd.DataFrame) -> Ints:
        """The chromosomes in each row's pool, or 0 where `n` itself counts chromosomes."""
        given = self.options.pool_size
        if given is None and "pool_size" in samples:
            given = "pool_size"
        if isinstance(given, str):
            return checks.pool_size(samples[_require_column(samples, "pool_size", given)])
        if given is None and "reads" in samples and samples["reads"].any():
            raise ValueError(
                "These data count reads, not chromosomes; give `pool_size`, the chromosomes in each pool, or "
                "inf if they far outnumber the reads."
            )
        unpooled = given is None or given == math.inf
        return np.full(len(samples), 0 if unpooled else checks.pool_size(_one_number("pool_size", given)))

    def value(self, name: str, parameters: Mapping[str, Any]) -> Any:
        """An option's value among the `parameters`, or else its fixed one."""
        return parameters.get(name, getattr(self.options, name))

    def process(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """The diffusion's arguments, from parameters in natural units as numbers or as tensors."""
        sigma, onset = self.population.to_sigma(self.value("s", parameters)), self.value("onset", parameters)
        if onset is not None:
            selected = sigma[..., None] if hasattr(sigma, "ndim") else sigma
            sigma = Piecewise([self.to_time(onset)], selected * np.array([0.0, 1.0]))
        elif len(self.epochs):
            sigma = Piecewise(self.to_time(self.epochs), sigma)
        rho = self.rho or self.value("Ne", parameters) / self.population.Ne
        return {"sigma": sigma, "theta": self.population.theta, "h": self.value("h", parameters), "rho": rho}

    def record(self) -> dict[str, Any]:
        """The fixed assumptions, as numbers, text and arrays, to save beside a result."""
        options = self.options
        fixed = {name: getattr(options, name) for name in ("Ne", "h", "error_rate", "onset", "s")}
        if options.ploidy == 2 and options.h is None:
            fixed["h"] = 0.5
        record = {
            "time_unit": self.unit,
            "duration_unit": duration_unit(self.unit),
            "fitness": FITNESSES[options.ploidy],
            "ploidy": options.ploidy,
            "generation_time": options.generation_time,
            "mutation_rate": np.array(self.population.mutation_rates, dtype=float),
            "start": options.start or "standing",
            "by": options.by,
            "window": None if options.window is None else np.array(options.window, dtype=float),
            **{
                name: float(value)
                for name, value in fixed.items()
                if value is not None and not is_prior(value)
            },
        }
        if self.rho:
            history = self.population.to_history(self.rho, self.unit)
            record |= {
                "history_dates": history[self.unit].to_numpy(),
                "history_sizes": history["size"].to_numpy(),
            }
        return {name: value for name, value in record.items() if value is not None}

    def _mutation_rate(self) -> Any:
        given = self.options.mutation_rate
        towards, away = Population(1, mutation_rate=given).mutation_rates
        if self.options.born and np.ndim(given) and towards:
            raise ValueError(
                f"`mutation_rate` towards the allele is {towards:g}, but a new mutation arises once; give 0."
            )
        return (0 if self.options.born else towards, away)

    def _changes(self, name: str, dates: Any, after_first: bool) -> Floats:
        """Dates at which selection changes, oldest first. The samples must see what follows each."""
        dates = np.unique(checks.finite(name, dates))[:: direction(self.unit)]
        times, (first, last) = self.to_time(dates), self.dates[[0, -1]]
        seen = (times < self.to_time(last)) & ((times > self.to_time(first)) | (not after_first))
        for date in dates[~seen]:
            allowed = (
                f"between {first:g} and {last:g}" if after_first else f"before the last sample, {last:g}"
            )
            raise ValueError(f"`{name}` has the date {date:g}; give one {allowed}.")
        return dates

    def _relative_sizes(self, history: pd.DataFrame) -> Piecewise:
        unit = history_unit(history)
        if (unit == "generation") != (self.unit == "generation"):
            raise ValueError(
                f"`history` is dated in {unit} and the samples in {self.unit}, which share no present; "
                "date both in one unit."
            )
        if duration_unit(unit) == "years" and self.options.generation_time is None:
            raise ValueError(f"`history` is dated in {unit}, so state `generation_time`, in years.")
        return self.population.to_rho(history)


def _one_number(name: str, value: Any) -> float:
    if (array := checks.finite(name, value)).ndim:
        raise ValueError(f"`{name}` has shape {array.shape}; give one number for all loci.")
    return float(array)


def _require_column(samples: pd.DataFrame, option: str, name: str) -> str:
    if name not in samples:
        raise ValueError(
            f"`{option}` is {name!r}, but the columns are {', '.join(samples)}; name one of them."
        )
    return name
