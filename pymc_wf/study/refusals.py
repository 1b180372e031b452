"""What each engine cannot do, and why.

A study has *features*: the options that it gives, and a few traits of its samples. A refusal names one
feature, or two that conflict. The errors, the commands' options and docs/refusals.md all come from these
tables. The command reads them at start-up, so nothing heavy is imported here.

    python -m pymc_wf.study.refusals > docs/refusals.md
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from pymc_wf.study.options import MAY_BE_PRIORS, Options, is_prior

# Features of the samples.
ANCESTRY = "a mixture of ancestries"
REPLICATES = "replicates or groups"
POOLS = "pools"
LIKELIHOODS = "genotype likelihoods"
SHIFTS = "`covariates` or a `background`'s axes"
SEVERAL_ENVIRONMENTS = "an `environment` with several variables, or that differs between series"
# Features that are one value of an option.
BORN = "`start` new-mutation"
NO_SIZE = "an unknown `Ne`"
HAPLOID = "`ploidy` 1"
DOMINANCE = "`h`"
ESTIMATED = "`overdispersion` estimate"


class RefusalError(ValueError):
    """The options are each valid, but cannot be served together, or by this entry point."""


class Refusal(NamedTuple):
    features: tuple[str, ...]
    reason: str


def _prior_on(name: str) -> str:
    return f"a prior on `{name}`"


def features(options: Options, traits: Collection[str] = ()) -> set[str]:
    found = {f"`{name}`" for name in options.given() if name not in ("h", "overdispersion")}
    found |= {_prior_on(name) for name in MAY_BE_PRIORS if is_prior(getattr(options, name))}
    if options.estimates_overdispersion:
        found.remove(_prior_on("overdispersion"))
    present = {
        BORN: options.born,
        NO_SIZE: options.Ne is None and options.history is None and options.background is None,
        HAPLOID: options.ploidy == 1,
        DOMINANCE: is_prior(options.h) or options.h not in (None, 0.5),
        ESTIMATED: options.estimates_overdispersion,
        "`overdispersion`": options.overdispersed,
        _prior_on("migration_dates"): any(map(is_prior, options.migration_dates)),
    }
    return found | {name for name in present if present[name]} | set(traits)


@dataclass(frozen=True)
class Engine:
    name: str
    serves: str  # for the manual
    refusals: tuple[Refusal, ...]

    def objection(self, options: Options, traits: Collection[str] = ()) -> str | None:
        """Why it cannot take a study with these options and these `traits` of its samples, if it cannot."""
        present = features(options, traits)
        for named, reason in self.refusals:
            if present.issuperset(named):
                conflict = f" together with {named[1]}" if len(named) > 1 else ""
                return f"{self.name[0].upper()}{self.name[1:]} cannot take {named[0]}{conflict}: {reason}."
        return None

    def check(self, options: Options, traits: Collection[str] = ()) -> None:
        if objection := self.objection(options, traits):
            raise RefusalError(objection)

    @property
    def unused(self) -> list[str]:
        """The options that it takes in no form, which its command leaves out."""
        alone = {refusal.features for refusal in self.refusals}
        return [name for name in Options.__annotations__ if (f"`{name}`",) in alone]


def _refuse(reason: str, *names: str, beside: str | None = None) -> tuple[Refusal, ...]:
    """Each of these features, alone or only `beside` another."""
    return tuple(Refusal((name, beside) if beside else (name,), reason) for name in names)


_PRIORS = tuple(map(_prior_on, (*MAY_BE_PRIORS, "migration_dates")))

MODEL = Engine(
    "the model",
    "every entry point",
    (
        *_refuse("haploids have no dominance; leave it out", DOMINANCE, beside=HAPLOID),
        *_refuse(
            "one fixed s leaves nothing to tell apart; leave one out",
            "`epochs`",
            "`partial_pooling`",
            beside="`s`",
        ),
        *_refuse("the history fixes the sizes; leave one out", _prior_on("Ne"), beside="`history`"),
        *_refuse(
            "a new mutation arose once, in one population; use `start` standing",
            "`migration_rate`",
            REPLICATES,
            ANCESTRY,
            beside=BORN,
        ),
        *_refuse(
            "the proportions already describe migration; leave it out", "`migration_rate`", beside=ANCESTRY
        ),
        *_refuse(
            "these may need the exact path, and that needs exact dates; leave out `date_ranges`",
            ANCESTRY,
            SHIFTS,
            beside="`date_ranges`",
        ),
        *_refuse("they are those of one individual; leave one out", LIKELIHOODS, beside=POOLS),
        *_refuse("its age rests on the size; give `Ne`, a prior on it, or a `history`", BORN, beside=NO_SIZE),
    ),
)
INTEGRATED = Engine(
    "the likelihood with the path integrated out",
    "direct integration and `compare`",
    _refuse(
        "it integrates out one path at a time; fit with `method` auto, and compare fits by LOO", ANCESTRY
    ),
)
COUNTS = Engine(
    "WrightFisherCounts",
    "`method` counts",
    _refuse("it observes one path's own frequency; use `method` auto or path", ANCESTRY, SHIFTS),
)
PATH = Engine(
    "the exact path",
    "`method` path",
    _refuse("it needs exact dates; use `method` auto or counts", "`date_ranges`"),
)
COMPARISON = Engine(
    "a comparison",
    "`compare`",
    (
        *_refuse("its evidence always comes from direct integration; leave it out", "`method`"),
        *_refuse("the evidence concerns the samples alone; forecast with a fit", "`forecast`"),
    ),
)
SCAN = Engine(
    "a scan",
    "`scan`, `estimate_ne` and `power`",
    (
        *_refuse("it has no posterior, and takes one number for all loci", *_PRIORS),
        *_refuse("it starts from standing variation; use a fit", BORN),
        *_refuse("it takes every locus; choose them as the file is read, or use a fit", "`locus`"),
        *_refuse(
            "it finds each locus's likeliest s, with no posterior; use a fit",
            "`s`",
            "`s_prior`",
            "`lead_prior`",
            "`partial_pooling`",
            "`forecast`",
            "`method`",
        ),
        *_refuse("it tests one coefficient at each locus; use a fit", "`epochs`", "`smooth`"),
        *_refuse("it tests one slope, in one course of the variable; use a fit", SEVERAL_ENVIRONMENTS),
        *_refuse("it tests either a slope or a difference; leave one out", "`by`", beside="`environment`"),
        *(
            refusal
            for structure in (ANCESTRY, "`covariates`")
            for refusal in _refuse(
                "its likelihood for structured samples takes one population, with independent calls and no "
                "mutation; leave one out, or use a fit",
                POOLS,
                "`overdispersion`",
                REPLICATES,
                "`by`",
                "`mutation_rate`",
                beside=structure,
            )
        ),
        *_refuse("they are those of one individual; leave one out", "`overdispersion`", beside=LIKELIHOODS),
        *_refuse("the samples' dates are the same at every locus; use a fit", "`date_ranges`"),
        *_refuse(
            "each locus has its own frequency in migrants; give ancestries, or use a fit",
            "`migration_rate`",
            "`source_frequency`",
            "`migration_dates`",
        ),
        *_refuse("it learns its own from the loci; leave it out", "`background`"),
    ),
)
SIMULATION = Engine(
    "a simulation",
    "`simulate` and `power`",
    (
        *_refuse("it has no posterior, and takes one number for all loci", *_PRIORS, ESTIMATED),
        *_refuse("nearly every new copy would be lost; give a small `start_frequency`", BORN),
        *_refuse("it fills in every row of the design; give the rows that you want", "`locus`", "`window`"),
        *_refuse("it stops at the last sample; add a later row to the design", "`forecast`"),
        *_refuse(
            "it infers nothing; leave it out",
            "`s_prior`",
            "`lead_prior`",
            "`date_ranges`",
            "`method`",
            "`background`",
        ),
        *_refuse("its s is given; give one for each of several `epochs`", "`smooth`"),
        *_refuse("its s is given; give one for each group", "`partial_pooling`"),
        *_refuse("their effects are not given; give error rates by sample instead", "`covariates`"),
    ),
)
POWER = Engine(
    "power",
    "`power`",
    (*_refuse("it is for one s; give the design of one group", "`by`"),),
)
ENGINES = (MODEL, INTEGRATED, COUNTS, PATH, COMPARISON, SCAN, SIMULATION, POWER)


def manual_page() -> str:
    lines = [
        "# What does not go together",
        "",
        "Any other pair of options combines. `python -m pymc_wf.study.refusals` writes this page.",
    ]
    for engine in ENGINES:
        lines += ["", f"## In {engine.serves}", "", "| refused | together with | why, and what to do |"]
        lines.append("|---|---|---|")
        rows: dict[tuple[str, str], list[str]] = {}
        for (first, *second), reason in engine.refusals:
            rows.setdefault(("".join(second), reason), []).append(first)
        lines += [f"| {', '.join(names)} | {beside} | {why} |" for (beside, why), names in rows.items()]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(manual_page(), end="")
