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
from pymc_wf.readers.samples import ERROR_ROLES
from pymc_wf.readers.sheets.dates import check_dates
from pymc_wf.readers.tables.tidy import as_tidy
from pymc_wf.study.options import Options, is_prior
from pymc_wf.study.terms import inheritance as chromosomes

NUMBERS = (  # unless priors
    "Ne", "s", "h", *ERROR_ROLES, "overdispersion", "onset", "migration_rate", "source_frequency",
)  # fmt: skip
MIGRATION_DATES = ("migration_start", "migration_end")  # as parameters
SMOOTH_STEPS = 32  # in which a smooth s is held constant
ROUNDING = 0.02  # how far from 1 a person's ancestry proportions may sum
FITNESSES = {1: "1, e^s", 2: "1, e^(hs), e^s"}  # by ploidy


def tidy(data: pd.DataFrame, options: Options, keep_invalid: bool = False) -> pd.DataFrame:
    """A user's table by the readers' rules, whether or not it came from a reader."""
    used = {name: column for name in ("by", "pool_size") if isinstance(column := getattr(options, name), str)}
    table = as_tidy(
        data, options.time_unit, locus=options.locus, used=list(used.values()), keep_invalid=keep_invalid
    )
    for name, column in used.items():
        _require_column(table, name, column)
    return table


class Design:
    """What is known of a study before its counts are seen: its scale, its dates and its process.

    `samples` has a row for each sample, of one locus or of many. If Ne is not known, `reference_size` sets
    the scale, and the size then enters as ρ, so that σ, θ and the times stay fixed.
    """

    def __init__(self, options: Options, samples: pd.DataFrame, reference_size: float | None = None) -> None:
        self.options, self.unit = options, options.time_unit
        for name in NUMBERS:
            if (value := getattr(options, name)) is not None and not is_prior(value):
                _one_number(name, value)
                if name in ERROR_ROLES:
                    checks.error_rate(value, f"`{name}`")
        if not is_prior(options.overdispersion):
            checks.overdispersion(options.overdispersion)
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
        if options.smooth:
            self.epochs = np.linspace(self.dates[0], self.dates[-1], SMOOTH_STEPS + 1)[1:-1]
        self._check_migration()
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

    def own_errors(self, samples: pd.DataFrame) -> Floats | None:
        """The table's error rates (2, rows), towards the allele and away; NaN where it has none."""
        if not any(name in samples for name in ERROR_ROLES):
            return None
        both, *directed = samples.reindex(columns=ERROR_ROLES).to_numpy(float).T
        own = np.where(np.isnan(directed), both, directed)
        for name, concerned in zip(ERROR_ROLES, (own, *own), strict=True):
            if (is_prior(value := getattr(self.options, name)) or value) and not np.isnan(concerned).any():
                raise ValueError(
                    f"`{name}` is {value!r:.80}, but the table has every sample's rate; leave one out."
                )
        return own

    def error_rates(self, own: Floats | None, parameters: Mapping[str, Any]) -> tuple[Any, Any]:
        """Those towards the allele and away: a sample's `own`, or else the options'."""
        both, *directed = (self.value(name, parameters) for name in ERROR_ROLES)
        towards, away = (both if rate is None else rate for rate in directed)
        if own is None:
            return towards, away
        given, blank = np.nan_to_num(own), np.isnan(own)
        return given[0] + towards * blank[0], given[1] + away * blank[1]

    def errors(self, samples: pd.DataFrame) -> tuple[Floats, Floats]:
        """Each row's two error rates, where no option is a prior."""
        towards, away = self.error_rates(self.own_errors(samples), {})
        return np.full(len(samples), towards, float), np.full(len(samples), away, float)

    def ancestry(self, samples: pd.DataFrame) -> tuple[list[str], Floats] | None:
        """The ancestries' names and each row's proportions (rows, K); None if all rows are alike."""
        columns = [name for name in samples if str(name).startswith("ancestry_")]
        shares = samples[columns].to_numpy(float)
        if not columns or not np.ptp(np.nan_to_num(shares, nan=-1), axis=0).any():
            return None
        total = shares.sum(axis=1)
        remedy = "give each sample proportions from 0 to 1 that sum to 1, in a column for every ancestry."
        checks.require(
            "The sum of the ancestry columns",
            total,
            (abs(total - 1) <= ROUNDING) & (shares >= 0).all(axis=1),
            remedy,
        )
        return [name.removeprefix("ancestry_") for name in columns], shares / total[:, None]

    def process(self, parameters: Mapping[str, Any], sex_linked: bool = False) -> dict[str, Any]:
        """The diffusion's arguments, from parameters in natural units as numbers or as tensors."""
        sigma, onset = self.population.to_sigma(self.value("s", parameters)), self.value("onset", parameters)
        h, size = self.value("h", parameters), 1.0
        if sex_linked:
            sigma, h, size = (
                chromosomes.STRENGTH * sigma,
                None if h is None else (h + 0.5) / 2,
                chromosomes.SIZE,
            )
        if onset is not None:
            selected = sigma[..., None] if hasattr(sigma, "ndim") else sigma
            sigma = Piecewise([self.to_time(onset)], selected * np.array([0.0, 1.0]))
        elif len(self.epochs):
            sigma = Piecewise(self.to_time(self.epochs), sigma)
        if self.rho:
            rho = Piecewise(self.rho.changes, size * self.rho.values)
        else:
            rho = size * self.value("Ne", parameters) / self.population.Ne
        return {"sigma": sigma, "theta": self._theta(parameters), "h": h, "rho": rho}

    def _theta(self, parameters: Mapping[str, Any]) -> tuple[Any, ...]:
        """Migration at rate m from a source at frequency p acts as mutation at m·p and m·(1 − p)."""
        if not self.options.migrates:
            return self.population.theta
        rate, source = (self.value(name, parameters) for name in ("migration_rate", "source_frequency"))
        rates = [self.population.to_theta(rate * share) for share in (source, 1 - source)]
        given = zip(MIGRATION_DATES, self.options.migration_dates, strict=False)
        times = [self.to_time(parameters.get(name, date)) for name, date in given]
        if len(times) == 2:  # two priors may overlap, so put them in order, and never quite together
            middle, half = (times[0] + times[1]) / 2, abs(times[1] - times[0]) / 2 + 1e-12
            times = [middle - half, middle + half]
        during = np.array([0.0, 1.0, 0.0])[: len(times) + 1]
        return tuple(
            Piecewise(times, own + extra * during) if times else own + extra
            for own, extra in zip(self.population.theta, rates, strict=True)
        )

    def _check_migration(self) -> None:
        options = self.options
        for name in ("migration_rate", "source_frequency"):
            if (value := getattr(options, name)) is not None and not is_prior(value):
                checks.require(f"`{name}`", value, 0 <= value <= 1, "give a share between 0 and 1.")
        dates = [date for date in options.migration_dates if not is_prior(date)]
        if len(dates) == len(options.migration_dates) > 0:
            times, sampled = self.to_time(checks.finite("migration_dates", dates)), self.to_time(self.dates)
            if times.min() >= sampled[-1] or (len(times) == 2 and times.max() <= sampled[0]):
                raise ValueError(
                    f"`migration_dates` is {dates}, but the samples run from {self.dates[0]:g} to "
                    f"{self.dates[-1]:g}; give dates that overlap them."
                )

    def record(self) -> dict[str, Any]:
        """The fixed assumptions, as numbers, text and arrays, to save beside a result."""
        options = self.options
        fixed = {name: getattr(options, name) for name in NUMBERS}
        if not is_prior(options.overdispersion) and not options.overdispersion:
            del fixed["overdispersion"]
        if options.ploidy == 2 and options.h is None:
            fixed["h"] = 0.5
        fixed_dates = None if any(map(is_prior, options.migration_dates)) else list(options.migration_dates)
        record = {
            "time_unit": self.unit,
            "duration_unit": duration_unit(self.unit),
            "fitness": FITNESSES[options.ploidy],
            "ploidy": options.ploidy,
            "generation_time": options.generation_time,
            "mutation_rate": np.array(self.population.mutation_rates, dtype=float),
            "start": options.start or "standing",
            "by": options.by,
            "migration_dates": np.array(fixed_dates, float) if fixed_dates else None,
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
