"""The options of a fit of many lineages. The command builds its parser from them: import nothing heavy."""

from collections.abc import Sequence
from dataclasses import MISSING, dataclass
from numbers import Integral

from pymc_wf.model.dates import DAYS_A_YEAR, TIME_UNITS, direction, generation_length
from pymc_wf.study.options import option

YEARS_OF_UNIT = {"day": 1 / DAYS_A_YEAR, "week": 7 / DAYS_A_YEAR, "year": 1.0, "years_bp": 1.0}
LINEAGE_UNITS = (*TIME_UNITS, "day", "week")
STARTS = ("auto", "standing")
MAX_DRAWS = 100_000


def generations_per_unit(time_unit: str, generation_time: float | str | None) -> float:
    """The generations that pass as a date rises by 1; negative if dates count backwards."""
    if time_unit not in LINEAGE_UNITS:
        raise ValueError(f"`time_unit` is {time_unit!r}; state one of {', '.join(LINEAGE_UNITS)}.")
    sign = direction(time_unit) if time_unit in TIME_UNITS else 1
    if time_unit not in YEARS_OF_UNIT:
        return sign
    has_unit = isinstance(generation_time, str) and generation_time.strip()[-1:].isalpha()
    if generation_time is None or not (has_unit or time_unit in TIME_UNITS):
        raise ValueError(f"`time_unit` is {time_unit}, so state `generation_time` with its unit: '4.2 days'.")
    return sign * YEARS_OF_UNIT[time_unit] / generation_length(generation_time)


@dataclass(frozen=True, kw_only=True, eq=False)
class LineageOptions:
    """The model of competing lineages. docs/lineages.md says more about each option."""

    time_unit: str = option(
        MISSING,
        f"the unit of every date: {', '.join(LINEAGE_UNITS)}; year for days of the calendar",
        choices=LINEAGE_UNITS,
        metavar="UNIT",
    )
    generation_time: float | str | None = option(
        None, "as '4.2 days', or in years; required unless dates are in generations", type=str, metavar="TIME"
    )
    reference: str | Sequence[str] | None = option(
        None,
        "the lineage whose s is 0, or several whose mean is; the most counted unless given",
        type=str,
        nargs="+",
        metavar="LINEAGE",
    )
    features: object = option(
        None, "a table of the mutations, or other features, of each lineage", type=str, metavar="FILE"
    )
    forecast: object = option(None, "carry the frequencies on to this date", type=str, metavar="DATE")
    by: str | None = option(
        None,
        "a column whose groups each have their own s, about a shared mean; location, region or country if "
        "there is one",
        type=str,
        metavar="COLUMN",
    )
    partial_pooling: bool = option(
        False, "let the replicates' s differ likewise, rather than be one", action="store_true"
    )
    Ne: object = option("auto", "the effective size, in individuals", prior=True, metavar="N")
    ploidy: int = option(1, "2 for the alleles of a diploid locus; s is still that of a copy", choices=(1, 2))
    overdispersion: object = option(
        "auto", "the correlation between two calls of one sample", prior=True, metavar="R"
    )
    wander: object = option(
        "auto",
        "the standard deviation of the change in each s over a generation; 0 holds s constant",
        prior=True,
        metavar="SD",
    )
    fitness_spread: object = option(
        "auto", "the standard deviation of s among lineages, beyond their features", prior=True, metavar="SD"
    )
    start: str = option(
        "auto",
        "standing: all were there at the first date; auto: one that is long unseen arrived when first seen",
        choices=STARTS,
    )
    locus: str | None = option(None, "required if there are several", type=str, metavar="NAME")
    draws: int | None = option(None, "from 400 to 4000 by the table's size, unless given", type=int, metavar="N")
    random_seed: int | None = option(None, "to repeat a run exactly", type=int, metavar="N")

    def __post_init__(self) -> None:
        generations_per_unit(self.time_unit, self.generation_time)
        for name, choices in (("start", STARTS), ("ploidy", (1, 2))):
            if (value := getattr(self, name)) not in choices:
                raise ValueError(f"`{name}` is {value!r}; state one of {', '.join(map(str, choices))}.")
        for name, least, most in (("draws", 10, MAX_DRAWS), ("random_seed", 0, 2**63 - 1)):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and least <= int(value) <= most):
                raise ValueError(f"`{name}` is {value!r}; give a whole number from {least} to {most:,}.")
