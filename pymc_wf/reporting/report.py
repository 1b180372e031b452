"""A result of wf.fit in words."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.reporting.diagnostics import diagnose
from pymc_wf.reporting.results import COUNTS, GRID, TRAJECTORY, assumptions, date_text, interval_text, rounded
from pymc_wf.reporting.summary import FITNESS, one_sided, summarize
from pymc_wf.reporting.turnover import describe_ancestries, is_mixed, last_frequencies
from pymc_wf.study.design import FITNESSES, NUMBERS

FOUNDERS = {
    "shared": ", and the same in every replicate",
    "separate": ", separately in each replicate",
    "by group": ", and the same in the replicates of each group",
}


def report(idata: Any) -> str:
    """A fit in words: the data, the assumptions, the estimates and any reasons to distrust them."""
    table = summarize(idata)
    estimates = ["", "Medians and central 95% intervals:", *_estimates(idata, table)] if len(table) else []
    if is_mixed(idata):
        estimates = [describe_ancestries(idata), *(estimates or [""]), *last_frequencies(idata)]
    lines = [*_setting(idata), *estimates, *_forecast(idata), "", _method(idata, table)]
    return "\n".join([*lines, *(f"Warning: {problem}" for problem in diagnose(idata))])


def _estimates(idata: Any, table: pd.DataFrame) -> Iterator[str]:
    bounds, least = (
        one_sided(idata),
        max(0.001, 1 / idata["posterior"].sizes["chain"] / idata["posterior"].sizes["draw"]),
    )
    for name, row in table.iterrows():
        if name.startswith(FITNESS):
            continue
        if name in bounds:
            yield f"  {_bound(name, *bounds[name])}"
            continue
        line = f"  {name} = {_interval(row)} {row['unit']}".rstrip() + " before the last sample" * (
            name == "age"
        )
        if not np.isnan(p := row["p_positive"]):
            chance = (
                f"> {1 - least:.3f}" if p > 1 - least else f"< {least:.3f}" if p < least else f"= {p:.3f}"
            )
            line += f", P({'difference' if ' - ' in name else 's'} > 0) {chance}"
        if (fitness := FITNESS + name[1:]) in table.index:
            line += f"; relative fitness e^s = {_interval(table.loc[fitness])}"
        yield line


def _interval(row: pd.Series) -> str:
    return interval_text(*row[["low", "median", "high"]])


def _bound(name: str, low: float, high: float) -> str:
    if np.isinf(low) and np.isinf(high):
        return f"{name} is not bounded: any strength of selection, of either sign, fits these counts"
    sign, limit = (">", low) if np.isinf(high) else ("<", high)
    return (
        f"{name} {sign} {limit:.2g} (a one-sided 95% bound; any stronger selection fits as well); "
        f"relative fitness e^s {sign} {rounded(np.exp(limit), abs(limit))}"
    )


def _forecast(idata: Any) -> Iterator[str]:
    attrs, posterior = assumptions(idata), idata["posterior"]
    if "forecast" in attrs and TRAJECTORY in posterior:
        frequency = posterior[TRAJECTORY].isel({GRID: -1}).values
        low, median, high = np.quantile(frequency, [0.025, 0.5, 0.975])
        lost, fixed = (posterior[name].values.mean() for name in ("lost", "fixed"))
        yield (
            f"  frequency at {date_text(attrs['forecast'], attrs)} = {median:.3f} ({low:.3f} to {high:.3f}), "
            f"P(lost) = {lost:.3f}, P(fixed) = {fixed:.3f}" + ", in a replicate" * (frequency.ndim > 2)
        )


def _method(idata: Any, table: pd.DataFrame) -> str:
    attrs = assumptions(idata)
    if "effective_draws" in attrs:
        parts = [f"By {attrs['method']}, from {attrs['likelihoods']:,} likelihoods"]
        parts += [f"Pareto's k = {attrs['pareto_k']:.2f}"] if "pareto_k" in attrs else []
    else:
        parts = [f"By {attrs.get('method', 'Markov chains')}", f"r-hat up to {table['r_hat'].max():.3f}"]
    parts += [f"at least {table['ess'].min():.0f} effective draws"] if len(table) else []
    parts += [f"predictive p = {attrs['predictive_p']:.2f}"] if "predictive_p" in attrs else []
    return "; ".join(parts) + "."


def _setting(idata: Any) -> Iterator[str]:
    attrs, n = assumptions(idata), idata["constant_data"]["n"]
    dates = n["date"].values[np.atleast_2d(n.values).any(axis=0)]
    replicates = f" in {n.sizes['replicate']} replicates" if "replicate" in n.dims else ""
    sampled = f"reads from pools (size: {attrs['pool_size']})" if "pool_size" in attrs else "chromosomes"
    allele = f" of {attrs['allele']}" if "allele" in attrs else ""
    yield (
        f"{attrs['locus']}: {int(idata['observed_data'][COUNTS].sum()):,} copies{allele} among "
        f"{int(n.sum()):,} {sampled}{replicates}, at {len(set(dates))} dates from "
        f"{date_text(dates[0], attrs)} (oldest) to {date_text(dates[-1], attrs)}."
    )
    yield from attrs.get("notes", "").splitlines()
    if "genotype_likelihoods" in attrs:
        yield f"The genotype likelihoods of {attrs['genotype_likelihoods']:,} samples replace their calls."
    if "own_error_rates" in attrs:
        yield f"{attrs['own_error_rates']:,} samples have error rates of their own."
    fixed = [f"{name} = {_shown(attrs[name])}" for name in NUMBERS if name in attrs]
    if "generation_time" in attrs:
        years = attrs["generation_time"]
        fixed.append(f"{years:g} {'year' if years == 1 else 'years'} a generation")
    towards, away = attrs["mutation_rate"]
    fixed.append(
        f"mutation {towards:g} towards the allele and {away:g} away" if towards or away else "no mutation"
    )
    counted = attrs.get("allele", "the counted allele")
    yield f"Fitnesses {FITNESSES[attrs['ploidy']]} by copies of {counted}; {', '.join(fixed)}."
    if "sex_linked" in attrs:
        yield "Sex-linked: three quarters of the chromosomes, and a carrier with one copy has fitness e^s."
    if "migration_dates" in attrs:
        yield (
            "Migration from "
            + " to ".join(date_text(d, attrs) for d in np.atleast_1d(attrs["migration_dates"]))
            + "."
        )
    if "prior_roughness" in attrs:
        yield "Selection changes smoothly: s is its mean through time, and roughness its typical departure."
    if "history_sizes" in attrs:
        sizes = np.atleast_1d(attrs["history_sizes"])
        yield f"Size history: {len(sizes)} steps, between {sizes.min():,.0f} and {sizes.max():,.0f}."
    priors = [
        f"{key.removeprefix('prior_')} ~ {text}" for key, text in attrs.items() if key.startswith("prior_")
    ]
    if attrs["dates"] != "exact":
        priors.append("dates within their ranges")
    if priors:
        yield f"Priors: {'; '.join(sorted(priors, key=lambda text: not text.startswith('s ')))}."
    if attrs["start"] == "standing":
        founders = FOUNDERS.get(attrs.get("founder", ""), "")
        yield f"Start: standing variation, uniform at the first sample{founders}."
    else:
        yield f"Start: one new copy; lead is the {attrs['duration_unit']} from birth to {attrs['lead_to']}."


def _shown(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:g}"
