"""A result of fit_lineages in words, and the reasons to distrust it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from pymc_wf.readers.sheets.sheet import some
from pymc_wf.reporting.lineages.tables import (
    SCALARS,
    describe_draws,
    effect_table,
    fitness_table,
    has_forecast,
    lineage_date_text,
    lineage_posterior,
    takeover_chances,
)
from pymc_wf.reporting.results import Result, interval_text

LISTED = 15  # lineages or features; the tables have them all
LEAST_EFFECTIVE = 10  # values of Ne and the like, which leave an interval's width uncertain by a tenth
LEAST_CHROMOSOMES = 50  # the smallest population against which the approximation is tested
ONLY_BOUNDED = 100  # the ratio of an interval's ends beyond which one end is the prior's
MEANINGS = {
    "overdispersion": "the correlation between two calls of a sample",
    "wander": "the standard deviation of a generation's change in s",
    "fitness_spread": "the standard deviation of s among lineages",
    "s_spread": "the standard deviation of a lineage's s among groups",
    "effect_spread": "the standard deviation of the effects",
}


def report_lineages(idata: Result) -> str:
    posterior = lineage_posterior(idata)
    lines = [*_setting(idata), "", *_fitness(idata), *_effects(idata), "", *_parameters(posterior)]
    lines += _forecast(posterior)
    lines += [
        "",
        f"{posterior.sizes['draw']:,} draws. The likelihood is an approximation (docs/lineages.md).",
    ]
    return "\n".join([*lines, *(f"Warning: {problem}" for problem in diagnose_lineages(idata))])


def _setting(idata: Result) -> Iterator[str]:
    attrs = idata["posterior"].attrs
    observed = idata["observed_data"]
    counts = observed["count"]
    first, last = (lineage_date_text(date, attrs) for date in counts["time"].values[[0, -1]])
    where = f" in {counts.sizes['population']} populations" if "population" in counts.dims else ""
    yield (
        f"{counts.sizes['lineage']:,} lineages{where}, counted {counts.values.sum(dtype=np.int64):,} times "
        f"on {counts.sizes['time']:,} dates from {first} to {last}."
    )
    if where:
        grouped = f"Each {attrs['by'] or 'population'} has its own s, about a mean that they share."
        yield grouped if "s_mean" in idata["posterior"] else "The populations share one s."
    late = observed["late"].values.reshape(-1, counts.sizes["lineage"]).any(axis=0)
    if late.any():
        yield f"Taken to have arrived when first seen: {some(counts['lineage'].values[late], 6)}."
    yield from (note for note in attrs["notes"].split("\n") if note and not note.startswith("Converted"))


def _listing(table: pd.DataFrame, label: str, name: str) -> Iterator[str]:
    """The rows that are most surely high, highest first."""
    shown = table.nlargest(LISTED, f"{name}_low").sort_values(name, ascending=False)
    width = shown[label].str.len().max()
    for _, row in shown.iterrows():
        line = f"  {row[label]:<{width}}  {_interval(row, name)}"
        if "s_latest" in row and row["s_low"] < row["s_high"]:
            line += f"; at the last date {_interval(row, 's_latest')}"
        yield line
    if len(table) > LISTED:
        yield f"  and {len(table) - LISTED:,} more, whose lower ends are lower"


def _interval(row: pd.Series, name: str) -> str:
    low, high = row[f"{name}_low"], row[f"{name}_high"]
    return interval_text(low, row[name], high) if low < high else "0 (the reference)"


def _fitness(idata: Result) -> Iterator[str]:
    posterior = idata["posterior"]
    yield (
        f"s, the log fitness a generation less that of {posterior.attrs['reference']} (medians and "
        "central 95% intervals):"
    )
    chance = posterior.attrs["wander_probability"]
    yield from _listing(fitness_table(idata), "lineage", "s")
    if "s_latest" in posterior:
        yield "Fitness wanders, and s is its mean over the dates."
    elif isinstance(posterior.attrs["wander_prior"], str):
        yield f"s is held constant; the chance that it wanders is {chance:.2f}."


def _effects(idata: Result) -> Iterator[str]:
    if "effect" in idata["posterior"]:
        yield from ("", "What each feature adds to s:")
        yield from _listing(effect_table(idata), "feature", "effect")


def _parameters(posterior: xr.Dataset) -> Iterator[str]:
    for name in SCALARS:
        if name not in posterior:
            given = posterior.attrs.get(f"{name}_prior")
            if isinstance(given, float) and given > 0:
                yield f"{name} = {given:g}, as given"
            continue
        for row in describe_draws(posterior[name]).head(LISTED).itertuples():
            label = f"{name}[{row.group}]" if "group" in posterior[name].dims else name
            low, median, high = (
                f"{float(f'{value:.2g}'):,.10g}" for value in (row.low, row.median, row.high)
            )
            text = f"= {median} ({low} to {high})"
            if row.high > ONLY_BOUNDED * row.low:
                text = f"is above {low}" if name == "Ne" else f"is below {high}"
            yield f"{label} {text}" + (f": {MEANINGS[name]}" if name in MEANINGS else "")


def _forecast(posterior: xr.Dataset) -> Iterator[str]:
    if not has_forecast(posterior):
        return
    table = describe_draws(posterior["frequency"].isel(time=-1))
    table["chance"] = takeover_chances(posterior).values.ravel()
    date = lineage_date_text(float(posterior["time"][-1]), posterior.attrs)
    yield from ("", f"Forecast for {date}, if no new lineage arrives:")
    populations = table.groupby("population", sort=False) if "population" in table else [("", table)]
    for population, own in populations:
        for row in own[own["high"] > 0.01].nlargest(3 if population else LISTED, "mean").itertuples():
            yield (
                f"  {population + ', ' if population else ''}{row.lineage}: {row.median:.1%} "
                f"({row.low:.1%} to {row.high:.1%}); chance of being the majority {row.chance:.0%}"
            )


def diagnose_lineages(idata: Result) -> list[str]:
    posterior = lineage_posterior(idata)
    attrs = posterior.attrs
    problems = []
    if attrs["effective_parameters"] < LEAST_EFFECTIVE:
        problems.append(
            f"Ne and the other parameters are worth only {attrs['effective_parameters']:.0f} independent "
            "draws, so the intervals are rough; see whether another `random_seed` moves them."
        )
    size = float(posterior["Ne"].median(("chain", "draw")).min()) if "Ne" in posterior else attrs["Ne_prior"]
    if attrs["ploidy"] * size < LEAST_CHROMOSOMES:
        problems.append(
            f"Ne is about {size:.0f}, below the sizes at which the approximation is tested. If it was "
            "inferred, the table may mix populations, or the dates' unit may be wrong."
        )
    sampled = idata["observed_data"]["time"].values
    if has_forecast(posterior) and abs(posterior["time"].values[-1] - sampled[-1]) > np.ptp(sampled):
        problems.append("The forecast runs for longer than the samples do, so fitness may change unforeseen.")
    if len(sampled) < 3 and "Ne" in posterior:
        problems.append("Two dates hardly tell drift from selection, so the intervals rest on Ne's prior.")
    return problems
