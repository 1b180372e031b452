"""The options of every entry point, each with its default and its meaning, and the pairs that make no sense.

The command builds its parser from these fields, so nothing heavy is imported here.
"""

import re
from collections.abc import Sequence
from dataclasses import MISSING, Field, dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from pymc_wf.model.dates import TIME_UNITS, duration_unit

FIRST_DRAWS = 500


def option(default: Any, about: str, *, prior: bool = False, scan: bool = True, **parsing: Any) -> Any:
    """A field. `prior`: a fit can infer it. `scan`: a scan takes it. `parsing` is for argparse."""
    return field(default=default, metadata={"about": about, "prior": prior, "scan": scan, "parsing": parsing})


def is_prior(value: Any) -> bool:
    """Whether an option that may be a number or a prior is the latter."""
    return value is not None and not isinstance(value, Real) and not hasattr(value, "__array_interface__")


def number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _check_choices(options: Any) -> None:
    for about in fields(options):
        value, choices = getattr(options, about.name), about.metadata["parsing"].get("choices")
        if choices and value not in choices and (value is not None or about.default is not None):
            raise ValueError(f"`{about.name}` is {value!r}; state one of {', '.join(map(str, choices))}.")


@dataclass(frozen=True, kw_only=True, eq=False)
class Options:
    """The model of a study. docs/fit.md says more about each option."""

    time_unit: str = option(
        MISSING, f"the unit of every date: {', '.join(TIME_UNITS)}", choices=TIME_UNITS, metavar="UNIT"
    )
    Ne: Any = option(None, "the effective size, in individuals", prior=True, metavar="N")
    generation_time: float | None = option(
        None, "years a generation; required if the dates are in years", metavar="YEARS"
    )
    start: str | None = option(
        None,
        "standing: any frequency at the first sample; new-mutation: one copy, at a date that a fit infers",
        choices=("standing", "new-mutation"),
    )
    ploidy: int = option(2, "of the population, not of the calls", choices=(1, 2))
    h: Any = option(None, "dominance, for fitnesses 1, e^(hs), e^s; 0.5 unless given", prior=True)
    mutation_rate: Any = option(
        0, "a site and a generation: one rate, or towards the allele and away", nargs="+", metavar="U"
    )
    error_rate: Any = option(0, "the chance that a call is wrong", prior=True, metavar="P")
    error_towards: Any = option(
        None, "the chance that the other allele is called as the counted one, if not the error rate",
        prior=True, metavar="P",
    )  # fmt: skip
    error_away: Any = option(None, "the chance of the opposite error", prior=True, metavar="P")
    overdispersion: Any = option(
        0, "the correlation between two calls of one sample, or estimate", prior=True, metavar="R"
    )
    pool_size: float | str | None = option(
        None,
        "if n counts reads: the chromosomes in each pool, the column that gives them, or inf",
        type=number_or_text,
        metavar="N",
    )
    founder: str = option(
        "auto",
        "whether replicates began at one frequency; auto lets the data say",
        choices=("auto", "shared", "separate"),
    )
    by: str | None = option(
        None, "a column whose groups each have their own s, or ancestry", type=str, metavar="COLUMN"
    )
    onset: Any = option(None, "the date at which selection began", prior=True, metavar="DATE")
    window: Sequence[float] | None = option(
        None, "use only the samples between two dates", nargs=2, metavar="DATE"
    )
    history: Any = option(None, "population sizes: a table, or sr's .pop file", type=str, metavar="FILE")
    sex_chromosome: str | None = option(
        None, "another name for X, such as 23; X and Z are known", type=str, metavar="NAME"
    )
    locus: str | None = option(None, "required if there are several", scan=False, type=str, metavar="NAME")
    s: float | None = option(None, "a fixed s, such as 0 for neutrality", scan=False)
    s_prior: Any = option("Normal(0, 0.2)", "the prior on s", scan=False, type=str, metavar="PRIOR")
    epochs: Sequence[float] = option((), "dates at which s changes", scan=False, nargs="+", metavar="DATE")
    smooth: bool = option(False, "let s change smoothly through time", scan=False, action="store_true")
    migration_rate: Any = option(
        None, "the share of each generation that are migrants", prior=True, scan=False, metavar="M"
    )
    source_frequency: Any = option(
        None, "the allele's frequency in migrants", prior=True, scan=False, metavar="P"
    )
    migration_dates: Sequence[Any] = option(
        (), "when migration began, and ended if it did; each may be a prior", scan=False, nargs="+",
        type=number_or_text, metavar="DATE",
    )  # fmt: skip
    lead_prior: Any = option(
        None, "on the time from the birth to the first carrier; flat unless given", scan=False, type=str,
        metavar="PRIOR",
    )  # fmt: skip
    date_ranges: bool = option(False, "infer each date within its range", scan=False, action="store_true")
    forecast: float | None = option(None, "carry the frequency on to this date", scan=False, metavar="DATE")
    method: str = option(
        "auto",
        "auto integrates directly if it can; path runs BridgeGibbs on the exact path; counts runs NUTS",
        scan=False,
        choices=("auto", "path", "counts"),
    )

    def __post_init__(self) -> None:
        _check_choices(self)
        if self.generation_time is None and duration_unit(self.time_unit) == "years":
            raise ValueError(f"`time_unit` is {self.time_unit}, so state `generation_time`, in years.")
        if self.ploidy == 1 and self.h is not None and (is_prior(self.h) or self.h != 0.5):
            raise ValueError("`h` is given but `ploidy` is 1, and haploids have no dominance; leave it out.")
        if self.lead_prior is not None and not self.born:
            raise ValueError("`lead_prior` dates a birth, but `start` is standing; leave it out.")
        ways = {"onset": self.onset is not None, "epochs": len(self.epochs), "smooth": self.smooth}
        if len(changing := [name for name, given in ways.items() if given]) > 1:
            raise ValueError(
                "Both `{}` and `{}` are given; selection can change in only one way.".format(*changing)
            )
        if self.s is not None and (len(self.epochs) or self.smooth):
            raise ValueError(f"`s` is fixed, so it cannot change by `{changing[0]}`; leave one out.")
        if self.smooth and self.by:
            raise ValueError("Both `smooth` and `by` are given; fit each group's smooth s alone.")
        self._check_migration()
        if self.history is not None and is_prior(self.Ne):
            raise ValueError("`Ne` is a prior but `history` fixes the sizes; give `Ne` as a number.")

    def _check_migration(self) -> None:
        if isinstance(self.migration_dates, str | Real) or len(self.migration_dates) > 2:
            raise ValueError(
                f"`migration_dates` is {self.migration_dates!r}; give a list of one date or two."
            )
        if not self.migrates and (self.source_frequency is not None or len(self.migration_dates)):
            raise ValueError("Migration is described, but `migration_rate` is not given; give it.")
        if self.migrates and self.source_frequency is None:
            raise ValueError(
                "`migration_rate` needs `source_frequency`: a number, or a prior such as Uniform(0, 1)."
            )
        if self.migrates and self.born:
            raise ValueError("A new mutation arose once, here; with `migration_rate` use `start` standing.")

    def require_numbers(self, purpose: str, unused: Sequence[str], estimated: Sequence[str] = ()) -> None:
        """Refuse priors, and the options that `purpose` has no use for."""
        for about in fields(self):
            value = getattr(self, about.name)
            if about.name in unused and not _is_default(about, value):
                raise ValueError(f"`{about.name}` does not apply to {purpose}; leave it out.")
            if about.metadata["prior"] and is_prior(value) and about.name not in estimated:
                raise ValueError(f"`{about.name}` is {value!r:.80}; {purpose} takes one number for all loci.")
        if any(map(is_prior, self.migration_dates)):
            raise ValueError(f"`migration_dates` is {self.migration_dates!r:.80}; {purpose} takes numbers.")

    def require_scannable(self) -> None:
        """Refuse what only the fit of one locus can do."""
        self.require_numbers("a scan", NOT_SCANNED, ["overdispersion"] * self.estimates_overdispersion)
        if self.born:
            raise ValueError("`start` is new-mutation, but a scan starts from standing variation; use a fit.")

    @property
    def migrates(self) -> bool:
        return self.migration_rate is not None

    @property
    def born(self) -> bool:
        return self.start == "new-mutation"

    @property
    def estimates_overdispersion(self) -> bool:
        return isinstance(self.overdispersion, str) and self.overdispersion == "estimate"


NOT_SCANNED = tuple(about.name for about in fields(Options) if not about.metadata["scan"])
NOT_SIMULATED = ("locus", "window", "s_prior", "lead_prior", "date_ranges", "smooth", "forecast", "method")


def _is_default(about: Field, value: Any) -> bool:
    if isinstance(about.default, tuple):
        return not len(value)
    return type(value) is type(about.default) and value == about.default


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

    @property
    def first_draws(self) -> int:
        return self.draws or FIRST_DRAWS


def take(kind: type, arguments: dict[str, Any]) -> Any:
    """Make a dataclass of options from the `arguments` that are its own, and remove those."""
    return kind(
        **{about.name: arguments.pop(about.name) for about in fields(kind) if about.name in arguments}
    )


def describe_options(docstring: str | None, *kinds: type) -> str:
    """A docstring with its line ``{options}`` replaced by an entry for each field of the dataclasses."""

    def entries(match: re.Match[str]) -> str:
        lines = []
        for about in (about for kind in kinds for about in fields(kind)):
            default = (
                "" if about.default is MISSING or about.default is None else f" : default {about.default!r}"
            )
            prior = "; or a prior" if about.metadata["prior"] else ""
            lines += [f"{about.name}{default}", f"    {about.metadata['about']}{prior}"]
        return "\n".join(match[1] + line for line in lines)

    return re.sub(r"^( *)\{options\}$", entries, docstring or "", flags=re.MULTILINE)
