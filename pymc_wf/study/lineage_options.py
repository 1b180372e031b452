"""The options of a fit of many lineages. The command builds its parser from them: import nothing heavy."""

from collections.abc import Sequence
from dataclasses import MISSING, dataclass
from numbers import Integral

from pymc_wf.lineages.units import LINEAGE_UNITS, generations_per_unit
from pymc_wf.study.options import option

MAX_DRAWS = 100_000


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
        choices=("auto", "standing"),
    )
    locus: str | None = option(None, "required if there are several", type=str, metavar="NAME")
    draws: int | None = option(None, "from 400 to 4000 by the table's size, unless given", type=int, metavar="N")
    random_seed: int | None = option(None, "to repeat a run exactly", type=int, metavar="N")

    def __post_init__(self) -> None:
        generations_per_unit(self.time_unit, self.generation_time)
        if self.ploidy not in (1, 2):
            raise ValueError(f"`ploidy` is {self.ploidy!r}; state 1 or 2.")
        for name, least, most in (("draws", 10, MAX_DRAWS), ("random_seed", 0, 2**63 - 1)):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and least <= int(value) <= most):
                raise ValueError(f"`{name}` is {value!r}; give a whole number from {least} to {most:,}.")
