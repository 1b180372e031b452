"""The choices that define a fit, and the combinations that make no sense."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from pymc_wf.model.dates import duration_unit
from pymc_wf.model.units import Population, history_unit

STARTS = ("standing", "new-mutation")
METHODS = ("auto", "path", "counts")
S_PRIOR = "Normal(0, 0.2)"


def is_prior(value: Any) -> bool:
    """Whether an option that may be a number or a prior is the latter."""
    return value is not None and not isinstance(value, Real)


def stated_population(
    Ne: float, time_unit: str, generation_time: float | None, ploidy: int, mutation_rate: Any
) -> Population:
    """A Population whose generation time is never assumed where it matters."""
    if generation_time is None and duration_unit(time_unit) == "years":
        raise ValueError(f"`time_unit` is {time_unit}, so state `generation_time`, in years.")
    years = 1 if generation_time is None else generation_time
    return Population(Ne, generation_time=years, ploidy=ploidy, mutation_rate=mutation_rate)


@dataclass(frozen=True, kw_only=True, eq=False)
class Options:
    """The keyword arguments of :func:`pymc_wf.build_model`, where they are described."""

    Ne: Any
    time_unit: str
    start: str
    generation_time: float | None = None
    ploidy: int = 2
    mutation_rate: Any = 0
    locus: str | None = None
    h: Any = None
    error_rate: Any = 0
    pool_size: int | str | None = None
    epochs: Sequence[float] = ()
    onset: Any = None
    history: Any = None
    window: Sequence[float] | None = None
    date_ranges: bool = False
    s_prior: Any = S_PRIOR
    lead_prior: Any = None
    method: str = "auto"

    def __post_init__(self) -> None:
        if self.start not in STARTS:
            raise ValueError(
                f"`start` is {self.start!r}; state standing (any frequency at the first sample) or "
                "new-mutation (one copy, at a date to be inferred)."
            )
        if self.method not in METHODS:
            raise ValueError(f"`method` is {self.method!r}; choose one of {', '.join(METHODS)}.")
        if self.ploidy == 1 and self.h is not None:
            raise ValueError("`h` is given but `ploidy` is 1, and haploids have no dominance; leave it out.")
        if self.lead_prior is not None and not self.born:
            raise ValueError("`lead_prior` dates a birth, but `start` is standing; leave it out.")
        if self.onset is not None and len(self.epochs):
            raise ValueError("Both `onset` and `epochs` are given; selection can change in only one way.")
        if self.history is not None and is_prior(self.Ne):
            raise ValueError("`Ne` is a prior but `history` fixes the sizes; give `Ne` as a number.")
        if self.history is not None:
            self._check_history(history_unit(self.history))
        if self.method == "path" and self.needs_counts:
            raise ValueError("An inferred `Ne`, `onset` or `date_ranges` needs `method` counts, not path.")

    def _check_history(self, unit: str) -> None:
        if (unit == "generation") != (self.time_unit == "generation"):
            raise ValueError(
                f"`history` is dated in {unit} and the samples in {self.time_unit}, which share no present; "
                "date both in one unit."
            )
        if duration_unit(unit) == "years" and self.generation_time is None:
            raise ValueError(f"`history` is dated in {unit}, so state `generation_time`, in years.")

    @property
    def born(self) -> bool:
        return self.start == "new-mutation"

    @property
    def exact_calls(self) -> bool:
        return not is_prior(self.error_rate) and self.error_rate == 0

    @property
    def needs_counts(self) -> bool:
        return is_prior(self.Ne) or is_prior(self.onset) or self.date_ranges

    @property
    def integrates_path(self) -> bool:
        return self.method == "counts" or self.needs_counts
