"""Natural units (s, years, individuals) to diffusion units and back. docs/model.md has the table."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pymc_wf.model.dates import (
    LATEST_YEAR,
    PRESENT_YEAR,
    TIME_UNITS,
    direction,
    duration_unit,
    generation_length,
)

if TYPE_CHECKING:
    import pandas as pd

    from pymc_wf.model.epochs import Piecewise


def _values(value: Any) -> Any:
    """Lists as arrays; numbers, arrays and tensors as they are."""
    return np.asarray(value, dtype=float) if isinstance(value, list | tuple | range) else value


def _is_tensor(value: Any) -> bool:
    return hasattr(value, "owner")


@dataclass(frozen=True)
class Population:
    """A population's scale, which converts natural units for numbers, arrays and tensors alike.

    Fitnesses are 1, e^(hs), e^s for diploids and 1, e^s for haploids. Diffusion time runs forward in
    units of ``ploidy * Ne`` generations, and is 0 at 0 years BP, the year 1950 and generation 0.

    Parameters
    ----------
    Ne : float or tensor
        Effective size in individuals. Under a size history it is only the reference that sets the scale.
    generation_time : float, str or tensor
        Years a generation, or text with its unit, such as "4.2 days", which is kept as years.
    ploidy : 1 or 2
        Of the population, whatever the calls made on the samples.
    mutation_rate : float or pair
        A site and a generation: one rate for both directions, or (towards the allele, away from it).

    Examples
    --------
    >>> horses = Population(3000, generation_time=8)
    >>> horses.to_sigma(0.01), horses.to_time(12000, "years_bp")
    (60.0, -0.25)
    """

    Ne: Any
    _: KW_ONLY
    generation_time: Any = 1
    ploidy: int = 2
    mutation_rate: Any = 0

    def __post_init__(self) -> None:
        if self.ploidy not in (1, 2):
            raise ValueError(f"`ploidy` is {self.ploidy!r}; only haploids (1) and diploids (2) are modelled.")
        if not _is_tensor(self.Ne) and not np.all(np.isfinite(self.Ne) & (np.asarray(self.Ne) >= 1)):
            raise ValueError(f"`Ne` is {self.Ne}; give the effective size in individuals, 1 or more.")
        if isinstance(self.generation_time, str):
            object.__setattr__(self, "generation_time", generation_length(self.generation_time))
        years = self.generation_time
        if not _is_tensor(years) and not np.all(np.isfinite(years) & (np.asarray(years) > 0)):
            raise ValueError(f"`generation_time` is {years}; give a positive number of years.")
        for rate in self.mutation_rates:
            if not _is_tensor(rate) and not np.all((np.asarray(rate) >= 0) & (np.asarray(rate) < 0.1)):
                raise ValueError(
                    f"`mutation_rate` is {rate}; give a probability a site and a generation, from 0 to "
                    "below 0.1, not a scaled rate such as 4·Ne·u."
                )

    @property
    def mutation_rates(self) -> tuple[Any, Any]:
        """The rates towards and away from the allele."""
        rate = self.mutation_rate
        if _is_tensor(rate):
            return (rate[0], rate[1]) if rate.ndim else (rate, rate)
        if not isinstance(rate, list | tuple) and np.ndim(rate) == 0:
            return rate, rate
        if len(rate) != 2:
            raise ValueError(f"`mutation_rate` has {len(rate)} values; give one, or two: towards and away.")
        return rate[0], rate[1]

    @property
    def theta(self) -> tuple[Any, Any]:
        """The scaled mutation rates (θ₁, θ₂)."""
        towards, away = self.mutation_rates
        return self.to_theta(towards), self.to_theta(away)

    @property
    def one_copy(self) -> Any:
        """The frequency of a new mutation."""
        return 1 / (self.ploidy * self.Ne)

    def to_sigma(self, s: Any) -> Any:
        """σ = 2·Ne·s, at either ploidy."""
        return 2 * self.Ne * _values(s)

    def to_s(self, sigma: Any) -> Any:
        """The inverse of `to_sigma`."""
        return _values(sigma) / (2 * self.Ne)

    def to_theta(self, rate: Any) -> Any:
        """θ = 4·Ne·u for diploids and 2·Ne·u for haploids."""
        return 2 * self.ploidy * self.Ne * _values(rate)

    def to_mutation_rate(self, theta: Any) -> Any:
        """The inverse of `to_theta`."""
        return _values(theta) / (2 * self.ploidy * self.Ne)

    def generation(self, time_unit: str) -> Any:
        """The length of one generation on the axis `time_unit`."""
        return self.generation_time if duration_unit(time_unit) == "years" else 1

    def to_span(self, duration: Any, time_unit: str) -> Any:
        """A duration, in the years or generations of `time_unit`, as a span of diffusion time."""
        return _values(duration) / (self.ploidy * self.Ne * self.generation(time_unit))

    def to_duration(self, span: Any, time_unit: str) -> Any:
        """The inverse of `to_span`."""
        return _values(span) * (self.ploidy * self.Ne * self.generation(time_unit))

    def to_time(self, dates: Any, time_unit: str) -> Any:
        """Dates as diffusion times. For a series' sampling dates `sampling_times` also checks the unit."""
        origin = PRESENT_YEAR if time_unit == "year" else 0.0
        return self.to_span(direction(time_unit) * (_values(dates) - origin), time_unit)

    def to_date(self, times: Any, time_unit: str) -> Any:
        """The inverse of `to_time`."""
        origin = PRESENT_YEAR if time_unit == "year" else 0.0
        return origin + direction(time_unit) * self.to_duration(times, time_unit)

    def sampling_times(self, dates: Any, time_unit: str) -> Any:
        """A series' dates as diffusion times, refusing dates that cannot be in `time_unit`."""
        dates = np.asarray(dates, dtype=float)
        if dates.size == 0 or not np.isfinite(dates).all():
            raise ValueError("Every sample needs a finite date, and there must be samples.")
        low, high = dates.min(), dates.max()
        stated = f"The dates run from {low:g} to {high:g} and `time_unit` is {time_unit}"
        generation = self.generation(time_unit)
        if low == high:
            raise ValueError(f"Every sample is dated {low:g}; a series must span at least a generation.")
        if not _is_tensor(generation) and high - low < generation * (1 - 1e-9):
            raise ValueError(
                f"{stated}, so they span {(high - low) / generation:.3g} of a generation. Are they in "
                "diffusion units or thousands of years, or is `generation_time` not in years? Give the dates "
                "in years or generations."
            )
        if direction(time_unit) < 0 and high <= 0:
            forward = "year" if time_unit == "years_bp" else "generation"
            raise ValueError(
                f"{stated}, which counts backwards from the present, so none is in the past. If the most "
                f"negative date is the oldest, the unit is {forward}."
            )
        if time_unit == "year" and high > LATEST_YEAR:
            raise ValueError(
                f"{stated}, the calendar year, so some lie far in the future. If the largest date is the "
                "oldest, the unit is years_bp; otherwise subtract a constant from them."
            )
        return self.to_time(dates, time_unit)

    def to_rho(self, history: "pd.DataFrame") -> "Piecewise":
        """A size history as the relative size ρ, for the `rho` of a distribution.

        `history` has a column `size`, in individuals, and a column of dates named for their unit, such as
        `years_bp`. A size holds from its date until the next; the oldest also holds before its date.
        """
        from pymc_wf.model.epochs import Piecewise

        time_unit = history_unit(history)
        dates, sizes = (np.asarray(history[name], dtype=float) for name in (time_unit, "size"))
        order = np.argsort(direction(time_unit) * dates)
        dates, sizes = dates[order], sizes[order]
        if not np.all(np.isfinite(sizes) & (sizes >= 1)):
            raise ValueError(
                f"The size history has sizes {sizes.min():g} to {sizes.max():g}; give individuals, 1 or "
                "more, not relative sizes."
            )
        if not np.isfinite(dates[1:]).all() or len(set(dates)) < len(dates):
            raise ValueError("The size history has a missing or repeated date; give one row for each epoch.")
        return Piecewise(self.to_time(dates[1:], time_unit), sizes / self.Ne, in_diffusion_time=True)

    def to_history(self, rho: "Piecewise", time_unit: str) -> "pd.DataFrame":
        """The inverse of `to_rho`, for numbers."""
        import pandas as pd

        dates = self.to_date(np.append(-np.inf, rho.changes), time_unit)
        return pd.DataFrame({time_unit: dates, "size": np.asarray(rho.values) * self.Ne})


def history_unit(history: "pd.DataFrame") -> str:
    """The time unit of a size history, which is the name of its column of dates."""
    units = [unit for unit in TIME_UNITS if unit in history]
    if len(units) != 1 or "size" not in history or len(history["size"]) == 0:
        raise ValueError(
            f"The size history has the columns {list(history)}; it needs rows with size and exactly one of "
            f"{', '.join(TIME_UNITS)}."
        )
    return units[0]
