"""The opening of a fit's report: its data and its assumptions."""

from collections.abc import Iterator

import numpy as np

from pymc_wf.reporting.results import Attributes, Result, assumptions, date_text, described
from pymc_wf.study.names import COUNTS
from pymc_wf.study.terms.selection import FITNESSES

FOUNDERS = {
    "shared": ", and the same in every replicate",
    "separate": ", separately in each replicate",
    "by group": ", and the same in the replicates of each group",
}
# What a parameter means, if it is there.
MEANINGS = {
    "roughness": "Selection changes smoothly: s is its mean through time, roughness its typical departure.",
    "s_spread": "The groups' s are drawn from a normal law with mean s_mean and standard deviation s_spread.",
    "s_slope": "Selection is s plus s_slope times each variable of the environment.",
    "s_average": "s_average is the selection in the average environment.",
}


def setting(idata: Result) -> Iterator[str]:
    attrs = assumptions(idata)
    parameters = described(idata)
    yield _data(idata)
    yield from attrs.get("notes", "").splitlines()
    if "genotype_likelihoods" in attrs:
        yield f"The genotype likelihoods of {attrs['genotype_likelihoods']:,} samples replace their calls."
    if "own_error_rates" in attrs:
        yield f"{attrs['own_error_rates']:,} samples have error rates of their own."
    if "background_axes" in attrs:
        yield f"The samples differ along the {attrs['background_axes']} axes that the scan learned."
    yield _fixed(attrs, [name for name in parameters if parameters[name].fixed])
    if "sex_linked" in attrs:
        yield "Sex-linked: three quarters of the chromosomes, and a carrier with one copy has fitness e^s."
    if "migration_dates" in attrs:
        dates = [date_text(date, attrs) for date in np.atleast_1d(attrs["migration_dates"])]
        yield f"Migration from {' to '.join(dates)}."
    yield from (MEANINGS[name] for name in MEANINGS if name in parameters)
    if "history_sizes" in attrs:
        sizes = np.atleast_1d(attrs["history_sizes"])
        yield f"Size history: {len(sizes)} steps, between {sizes.min():,.0f} and {sizes.max():,.0f}."
    yield from _priors(attrs)
    if attrs["start"] == "standing":
        founders = FOUNDERS.get(attrs.get("founder", ""), "")
        yield f"Start: standing variation, uniform at the first sample{founders}."
    else:
        yield f"Start: one new copy; lead is the {attrs['duration_unit']} from birth to {attrs['lead_to']}."


def _data(idata: Result) -> str:
    attrs = assumptions(idata)
    n = idata["constant_data"]["n"]
    dates = n["date"].values[np.atleast_2d(n.values).any(axis=0)]
    replicates = f" in {n.sizes['replicate']} replicates" if "replicate" in n.dims else ""
    sampled = f"reads from pools (size: {attrs['pool_size']})" if "pool_size" in attrs else "chromosomes"
    allele = f" of {attrs['allele']}" if "allele" in attrs else ""
    return (
        f"{attrs['locus']}: {int(idata['observed_data'][COUNTS].sum()):,} copies{allele} among "
        f"{int(n.sum()):,} {sampled}{replicates}, at {len(set(dates))} dates from "
        f"{date_text(dates[0], attrs)} (oldest) to {date_text(dates[-1], attrs)}."
    )


def _fixed(attrs: Attributes, names: list[str]) -> str:
    # The size comes first, and the dominance has a value even where no option gave it.
    shown = dict.fromkeys(name for name in ("Ne", "h", *names) if name in attrs)
    fixed = [f"{name} = {_number(attrs[name])}" for name in shown]
    if "generation_time" in attrs:
        years = attrs["generation_time"]
        fixed.append(f"{years:g} {'year' if years == 1 else 'years'} a generation")
    towards, away = attrs["mutation_rate"]
    fixed.append(
        f"mutation {towards:g} towards the allele and {away:g} away" if towards or away else "no mutation"
    )
    counted = attrs.get("allele", "the counted allele")
    return f"Fitnesses {FITNESSES[attrs['ploidy']]} by copies of {counted}; {', '.join(fixed)}."


def _priors(attrs: Attributes) -> Iterator[str]:
    names = [key.removeprefix("prior_") for key in attrs if key.startswith("prior_")]
    priors = [f"{name} ~ {attrs[f'prior_{name}']}" for name in sorted(names, key=lambda name: name != "s")]
    if attrs["dates"] != "exact":
        priors.append("dates within their ranges")
    if priors:
        yield f"Priors: {'; '.join(priors)}."


def _number(value: float) -> str:
    return f"{value:.0f}" if value == round(value) else f"{value:.7g}"
