"""The options of a fit of many lineages. The command builds its parser from them: import nothing heavy."""

# ruff: noqa: RUF009 (`option` returns a dataclass field)

from collections.abc import Collection, Mapping, Sequence
from dataclasses import MISSING, dataclass
from datetime import date
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING

from pymc_wf.lineages.units import LINEAGE_UNITS, generations_per_unit
from pymc_wf.study.options import NumberOrPrior, option
from pymc_wf.study.refusals import Engine, Refusal, RefusalError

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_DRAWS = 100_000
# The options of `fit` that have no meaning here, by the reason.
_REFUSED = {
    "each copy has its lineage's fitness; for dominance fit one allele with `fit`": ("h",),
    "lineages do not turn into one another, and one that is long unseen is taken to have arrived": (
        "mutation_rate",
        "migration_rate",
        "source_frequency",
        "migration_dates",
        "lead_prior",
    ),
    "each count is taken as true; noise beyond sampling is the `overdispersion`, which is inferred": (
        "error_rate",
        "error_towards",
        "error_away",
        "pool_size",
        "covariates",
        "background",
    ),
    "s is normal among lineages; set its `fitness_spread`, or use WrightFisherLineages": ("s", "s_prior"),
    "s changes by `wander`; for a change of your own use WrightFisherLineages": (
        "epochs",
        "onset",
        "smooth",
        "environment",
    ),
    "it has one Ne; for sizes that change use WrightFisherLineages": ("history", "deme"),
    "it takes the counts as they stand; leave it out": ("window", "date_ranges", "founder", "sex_chromosome"),
    "it runs no Markov chain; set `draws` alone": ("method", "tune", "chains", "cores"),
}
LINEAGE_ENGINE = Engine(
    "a fit of lineages",
    "`fit_lineages`",
    tuple(Refusal((f"`{name}`",), reason) for reason, names in _REFUSED.items() for name in names),
)


def refuse_foreign(given: Collection[str]) -> None:
    for (name,), reason in LINEAGE_ENGINE.refusals:
        if name.strip("`") in given:
            raise RefusalError(f"A fit of lineages cannot take {name}: {reason}.")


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
    features: "str | PathLike[str] | DataFrame | Mapping[str, Sequence[str]] | None" = option(
        None, "a table of the mutations, or other features, of each lineage", type=str, metavar="FILE"
    )
    forecast: float | str | date | None = option(
        None, "carry the frequencies on to this date", type=str, metavar="DATE"
    )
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
    Ne: NumberOrPrior = option("auto", "the effective size, in individuals", prior=True, metavar="N")
    ploidy: int = option(1, "2 for the alleles of a diploid locus; s is still that of a copy", choices=(1, 2))
    overdispersion: NumberOrPrior = option(
        "auto", "the correlation between two calls of one sample", prior=True, metavar="R"
    )
    wander: NumberOrPrior = option(
        "auto",
        "the standard deviation of the change in each s over a generation; 0 holds s constant",
        prior=True,
        metavar="SD",
    )
    fitness_spread: NumberOrPrior = option(
        "auto", "the standard deviation of s among lineages, beyond their features", prior=True, metavar="SD"
    )
    start: str = option(
        "auto",
        "standing: all were there at the first date; auto: one that is long unseen arrived when first seen",
        choices=("auto", "standing"),
    )
    locus: str | None = option(None, "required if there are several", type=str, metavar="NAME")
    draws: int | None = option(
        None, "from 400 to 4000 by the table's size, unless given", type=int, metavar="N"
    )
    random_seed: int | None = option(None, "to repeat a run exactly", type=int, metavar="N")

    def __post_init__(self) -> None:
        generations_per_unit(self.time_unit, self.generation_time)
        if self.ploidy not in (1, 2):
            raise ValueError(f"`ploidy` is {self.ploidy!r}; state 1 or 2.")
        for name, least, most in (("draws", 10, MAX_DRAWS), ("random_seed", 0, 2**63 - 1)):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and least <= int(value) <= most):
                raise ValueError(f"`{name}` is {value!r}; give a whole number from {least} to {most:,}.")
