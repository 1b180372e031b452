"""The options of every entry point, each with its default and its meaning.

The command builds its parser from these fields, so nothing heavy is imported here.
"""

import re
from collections.abc import Mapping, Sequence, Sized
from dataclasses import MISSING, Field, dataclass, field, fields
from numbers import Integral, Real
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from pymc_wf.model.dates import TIME_UNITS, duration_unit, generation_length

if TYPE_CHECKING:
    from pandas import DataFrame
    from pytensor.tensor import TensorVariable

    from pymc_wf.study.background import Background

# A prior is text, such as "Normal(0, 1)", or an unnamed PyMC distribution.
GivenPrior: TypeAlias = "str | TensorVariable"
NumberOrPrior: TypeAlias = "float | str | TensorVariable"
TableOrFile: TypeAlias = "DataFrame | str | PathLike[str]"
Kind = TypeVar("Kind")

AUTO = "auto"
ESTIMATE = "estimate"
UNKNOWN = "unknown"
FIRST_DRAWS = 500  # four such chains leave the ends of a 95% interval an error of 0.06 sd
MAX_DRAWS = 1_000_000  # in all chains together


def option(default: object, about: str, *, prior: bool = False, **parsing: object) -> Any:
    """A field. `prior`: a fit can infer it. `parsing` is for argparse."""
    return field(default=default, metadata={"about": about, "prior": prior, "parsing": parsing})


def is_prior(value: object) -> bool:
    """Whether an option that may be a number or a prior is the latter."""
    return value is not None and not isinstance(value, Real) and not hasattr(value, "__array_interface__")


def is_word(value: object, word: str) -> bool:
    """Whether an option is this word. A tensor cannot be compared with text."""
    return isinstance(value, str) and value == word


def number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _check_choices(options: "Options") -> None:
    for about in fields(options):
        value = getattr(options, about.name)
        choices = about.metadata["parsing"].get("choices")
        if choices and value not in choices and (value is not None or about.default is not None):
            raise ValueError(f"`{about.name}` is {value!r}; state one of {', '.join(map(str, choices))}.")


@dataclass(frozen=True, kw_only=True, eq=False)
class Options:
    """The model of a study. docs/fit.md says more about each option."""

    time_unit: str = option(
        MISSING, f"the unit of every date: {', '.join(TIME_UNITS)}", choices=TIME_UNITS, metavar="UNIT"
    )
    Ne: "NumberOrPrior | None" = option(None, "the effective size, in individuals", prior=True, metavar="N")
    generation_time: float | None = option(
        None,
        "years a generation, or text such as '4.2 days'; required if the dates are in years",
        type=number_or_text,
        metavar="YEARS",
    )
    start: str | None = option(
        None,
        "standing: any frequency at the first sample; new-mutation: one copy, at a date that a fit infers",
        choices=("standing", "new-mutation"),
    )
    ploidy: int = option(2, "of the population, not of the calls", choices=(1, 2))
    h: "NumberOrPrior | None" = option(
        None, "dominance, for fitnesses 1, e^(hs), e^s; 0.5 unless given", prior=True
    )
    mutation_rate: float | Sequence[float] = option(
        0, "a site and a generation: one rate, or towards the allele and away", nargs="+", metavar="U"
    )
    error_rate: NumberOrPrior = option(0, "the chance that a call is wrong", prior=True, metavar="P")
    error_towards: "NumberOrPrior | None" = option(
        None, "the chance that the other allele is called as the counted one, if not the error rate",
        prior=True, metavar="P",
    )  # fmt: skip
    error_away: "NumberOrPrior | None" = option(
        None, "the chance of the opposite error", prior=True, metavar="P"
    )
    overdispersion: NumberOrPrior = option(
        0,
        "the correlation between two calls of one sample, or estimate; in a fit, auto lets the counts say",
        prior=True,
        metavar="R",
    )
    pool_size: float | str | None = option(
        None,
        "if n counts reads: the chromosomes in each pool, the column that gives them, or inf",
        type=number_or_text,
        metavar="N",
    )
    founder: str = option(
        "auto",
        "whether replicates began at one frequency: all, each group's, or none; auto lets the data say",
        choices=("auto", "shared", "group", "separate"),
    )
    by: str | None = option(
        None, "a column whose groups each have their own s, or ancestry", type=str, metavar="COLUMN"
    )
    partial_pooling: bool = option(
        False, "draw the groups' s about a common mean, as for many sites", action="store_true"
    )
    environment: "TableOrFile | None" = option(
        None, "a table of time and the variables that s follows", type=str, metavar="FILE"
    )
    covariates: Sequence[str] = option(
        (), "columns that each move a sample's log odds", nargs="+", type=str, metavar="COLUMN"
    )
    background: "TableOrFile | Background | None" = option(
        None, "a scan's settings.json, to allow for what it learned", type=str, metavar="FILE"
    )
    onset: "NumberOrPrior | None" = option(
        None, "the date at which selection began", prior=True, metavar="DATE"
    )
    window: Sequence[float] | None = option(
        None, "use only the samples between two dates", nargs=2, metavar="DATE"
    )
    history: "TableOrFile | None" = option(
        None, "population sizes: a table, a Demes file, or sr's .pop file", type=str, metavar="FILE"
    )
    sex_chromosome: str | None = option(
        None, "another name for X, such as 23, or none; X and Z are known", type=str, metavar="NAME"
    )
    locus: str | None = option(None, "required if there are several", type=str, metavar="NAME")
    s: float | None = option(None, "a fixed s, such as 0 for neutrality")
    s_prior: GivenPrior = option("Normal(0, 0.2)", "the prior on s", type=str, metavar="PRIOR")
    epochs: Sequence[float] = option((), "dates at which s changes", nargs="+", metavar="DATE")
    smooth: bool = option(False, "let s change smoothly through time", action="store_true")
    migration_rate: "NumberOrPrior | None" = option(
        None, "the share of each generation that are migrants", prior=True, metavar="M"
    )
    source_frequency: "NumberOrPrior | None" = option(
        None, "the allele's frequency in migrants", prior=True, metavar="P"
    )
    migration_dates: Sequence[NumberOrPrior] = option(
        (), "when migration began, and ended if it did; each may be a prior", nargs="+",
        type=number_or_text, metavar="DATE",
    )  # fmt: skip
    lead_prior: "GivenPrior | None" = option(
        None, "on the time from the birth to the first carrier; flat unless given", type=str,
        metavar="PRIOR",
    )  # fmt: skip
    date_ranges: bool = option(False, "infer each date within its range", action="store_true")
    forecast: float | None = option(None, "carry the frequency on to this date", metavar="DATE")
    method: str = option(
        "auto",
        "auto integrates directly if it can; path runs BridgeGibbs on the exact path; counts runs NUTS",
        choices=("auto", "path", "counts"),
    )

    def __post_init__(self) -> None:
        """Each option alone, and those that need another. `refusals` has the pairs that conflict."""
        _check_choices(self)
        if self.generation_time is not None:
            object.__setattr__(self, "generation_time", generation_length(self.generation_time))
        elif duration_unit(self.time_unit) == "years":
            raise ValueError(f"`time_unit` is {self.time_unit}, so state `generation_time`, in years.")
        for name in ("epochs", "covariates", "migration_dates"):
            if isinstance(value := getattr(self, name), str | Real):
                raise ValueError(f"`{name}` is {value!r}; give a list, as [{value!r}].")
        if len(self.migration_dates) > 2:
            raise ValueError(f"`migration_dates` is {self.migration_dates!r}; give one date or two.")
        if self.lead_prior is not None and not self.born:
            raise ValueError("`lead_prior` dates a birth, but `start` is standing; leave it out.")
        if self.by is None and self.partial_pooling:
            raise ValueError("`partial_pooling` pools groups; name their column with `by`.")
        if self.by is None and self.founder == "group":
            raise ValueError("`founder` is group; name the groups' column with `by`.")
        if not self.migrates and (self.source_frequency is not None or len(self.migration_dates)):
            raise ValueError("Migration is described, but `migration_rate` is not given; give it.")
        if self.migrates and self.source_frequency is None:
            raise ValueError(
                "`migration_rate` needs `source_frequency`: a number, or a prior such as Uniform(0, 1)."
            )

    def given(self) -> list[str]:
        """The options that differ from their defaults."""
        return [about.name for about in fields(self) if not _is_default(about, getattr(self, about.name))]

    def columns(self) -> dict[str, list[str]]:
        """The columns of the samples that each option names."""
        named = {
            name: [value] for name in ("by", "pool_size") if isinstance(value := getattr(self, name), str)
        }
        return named | {"covariates": list(self.covariates)}

    @property
    def named_columns(self) -> list[str]:
        """All of those."""
        return [name for names in self.columns().values() for name in names]

    @property
    def migrates(self) -> bool:
        return self.migration_rate is not None

    @property
    def born(self) -> bool:
        return self.start == "new-mutation"

    @property
    def estimates_overdispersion(self) -> bool:
        return is_word(self.overdispersion, ESTIMATE)

    @property
    def overdispersed(self) -> bool:
        """Whether the model has overdispersion. Until the counts have settled auto, it has none."""
        if is_prior(self.overdispersion):
            return not is_word(self.overdispersion, AUTO)
        return self.overdispersion != 0


MAY_BE_PRIORS = tuple(about.name for about in fields(Options) if about.metadata["prior"])
FIT_DEFAULTS: dict[str, Any] = {"overdispersion": AUTO}  # where one locus is fitted


def _is_default(about: Field, value: object) -> bool:
    if isinstance(about.default, tuple):
        return isinstance(value, Sized) and not len(value)
    if isinstance(value, Real | str):
        return value == about.default
    return value is about.default


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """How many draws a fit makes, and how."""

    draws: int | None = option(
        None,
        f"for each chain; {FIRST_DRAWS} unless given, or up to 5000 if they have not converged",
        type=int,
        metavar="N",
    )
    tune: int = option(400, "warm-up draws, if a Markov chain is run", metavar="N")
    chains: int = option(4, "the number of chains", metavar="N")
    cores: int | None = option(None, "chains run at once", type=int, metavar="N")
    random_seed: int | None = option(None, "to repeat a run exactly", type=int, metavar="N")

    def __post_init__(self) -> None:
        for name, least in (("draws", 10), ("tune", 0), ("chains", 1), ("cores", 1), ("random_seed", 0)):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and least <= int(value) < 2**63):
                raise ValueError(f"`{name}` is {value!r}; give a whole number, {least} or more.")
        if self.chains * self.first_draws > MAX_DRAWS:
            raise ValueError(
                f"`draws` is {self.first_draws:,} in each of {self.chains:,} `chains`, and the limit is "
                f"{MAX_DRAWS:,} in all; ask for fewer."
            )

    @property
    def first_draws(self) -> int:
        return self.draws or FIRST_DRAWS


def take(kind: type[Kind], arguments: dict[str, Any]) -> Kind:
    """Make a dataclass of options from the `arguments` that are its own, and remove those."""
    own = [name for name in kind.__annotations__ if name in arguments]
    return kind(**{name: arguments.pop(name) for name in own})


def describe_options(docstring: str | None, *kinds: type, defaults: Mapping[str, object]) -> str:
    """A docstring with its line ``{options}`` replaced by an entry for each field of the dataclasses."""

    def entries(match: re.Match[str]) -> str:
        lines = []
        for about in (about for kind in kinds for about in fields(kind)):
            value = defaults.get(about.name, about.default)
            default = "" if value is MISSING or value is None else f" : default {value!r}"
            prior = "; or a prior" if about.metadata["prior"] else ""
            lines += [f"{about.name}{default}", f"    {about.metadata['about']}{prior}"]
        return "\n".join(match[1] + line for line in lines)

    return re.sub(r"^( *)\{options\}$", entries, docstring or "", flags=re.MULTILINE)
