"""What every term is built from, and what it builds."""

from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import TypeAlias

import numpy as np

from pymc_wf.model import checks
from pymc_wf.model.dates import direction
from pymc_wf.model.epochs import Piecewise
from pymc_wf.model.process import Floats
from pymc_wf.model.units import Population
from pymc_wf.study.counts import LocusCounts
from pymc_wf.study.options import Options
from pymc_wf.study.parameters import Array, Parameter, Values
from pymc_wf.study.samples import Samples

Changing: TypeAlias = "float | Array | Piecewise"
Record: TypeAlias = dict[str, str | float | np.ndarray]  # attributes that NetCDF can hold

# The axes that terms name. That of the groups takes their column's name in a result.
SERIES = "replicate"
DATE = "date"
GROUP = "group"
AXES = {
    "years_bp": "years BP",
    "year": "year",
    "generations_ago": "generations ago",
    "generation": "generation",
}


@dataclass(frozen=True, eq=False)
class Study:
    """`population` sets the scale. An unknown or changing size enters as ρ, so that the scale stays fixed."""

    options: Options
    samples: Samples
    population: Population
    sex_linked: bool
    counts: LocusCounts | None  # those of a fit's one locus

    @property
    def forward(self) -> int:
        return direction(self.options.time_unit)

    @property
    def date_unit(self) -> str:
        return AXES[self.options.time_unit]

    @property
    def generation(self) -> float:
        """Its length, in the unit of the dates."""
        return self.population.generation(self.options.time_unit)

    @cached_property
    def span(self) -> float:
        return float(np.ptp(self.samples.dates))

    @property
    def unit_s(self) -> float:
        """The s that moves a diploid's log odds by ½ over the series."""
        return self.generation / self.span

    def to_time(self, dates: "float | Array") -> Array:
        return self.population.to_time(dates, self.options.time_unit)

    def dates_of_change(self, option: str, given: object, after_first: bool) -> Floats:
        """Dates at which something changes, oldest first. The samples must see what follows each."""
        dates = np.unique(checks.finite(option, given))[:: self.forward]
        first, last = self.samples.distinct_dates[[0, -1]]
        seen = self.forward * (last - dates) > 0
        if after_first:
            seen &= self.forward * (dates - first) > 0
        for date in dates[~seen]:
            allowed = (
                f"between {first:g} and {last:g}" if after_first else f"before the last sample, {last:g}"
            )
            raise ValueError(f"`{option}` has the date {date:g}; give one {allowed}.")
        return dates


@dataclass
class Forces:
    """The diffusion's coefficients, by the distributions' names for them. Each term fills in its own."""

    sigma: Changing = 0.0
    h: "Array | None" = None
    rho: Changing = 1.0
    theta: tuple[Changing, Changing] = (0.0, 0.0)


class Term:
    """`xp` is NumPy or pytensor.tensor, whichever the values belong to."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.parameters: list[Parameter] = []
        self.coords: dict[str, np.ndarray | list[object] | list[str]] = {}

    def derive(self, values: Values, xp: ModuleType) -> dict[str, Array]:
        """Its derived parameters, from its own and those of earlier terms."""
        return {}

    def act(self, values: Values, forces: Forces) -> None:
        """Do to the diffusion what one value of its parameters says."""

    def record(self) -> Record:
        """Its assumptions, other than its parameters' priors and fixed values."""
        return {}


def scaled(value: Changing, factor: float) -> Changing:
    return Piecewise(value.changes, factor * value.values) if isinstance(value, Piecewise) else factor * value
