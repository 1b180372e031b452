"""fit_lineages: from a table of counts to the posterior of every lineage's fitness."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from threadpoolctl import threadpool_limits

from pymc_wf import __version__
from pymc_wf.analysis.lineages.draws import Wanted, draw_posterior
from pymc_wf.analysis.lineages.model import WANDER_SCORE, LineageModel, build_model, group_names, is_auto
from pymc_wf.analysis.lineages.posterior import LineagePosterior, integrate_parameters
from pymc_wf.lineages.units import generations_per_unit
from pymc_wf.model.process import Floats, Ints
from pymc_wf.readers.sheets.date_text import CALENDAR, parse_date
from pymc_wf.readers.sheets.lines import FilePath
from pymc_wf.readers.sheets.sheet import cell_text, some
from pymc_wf.readers.tables.features import read_features
from pymc_wf.readers.tables.lineages import LineageTable, read_lineages
from pymc_wf.reporting.results import Result, make_result
from pymc_wf.study.lineage_options import LineageOptions, refuse_foreign
from pymc_wf.study.options import describe_options, take
from pymc_wf.study.progress import tracking

MAX_FREQUENCIES = 100_000  # lineages times dates in one draw; 400 draws of these take 160 MB
FORECAST_DATES = 120  # beyond which they are spaced more widely than the samples
DRAWS = (400, 4000)  # the fewest and the most by default
DRAWN_NUMBERS = 2e6  # that the draws of the frequencies may hold before there are fewer draws
MAX_DRAWN_NUMBERS = 5e8  # 2 GB


def fit_lineages(data: pd.DataFrame | FilePath, *, progressbar: bool = True, **options: Any) -> Result:
    """The fitness of each of many competing lineages, from their counts through time.

    s is a haploid log fitness a generation, less the reference's. Ne and overdispersion are inferred, and
    fitness may wander if the counts ask for it. The likelihood is an approximation: see docs/lineages.md.

    Parameters
    ----------
    data : DataFrame or path
        With the columns `lineage`, `time` and `count`, and optionally `replicate` and `location`; or a row
        for each lineage and a column for each date; or a row for each date and a column for each lineage.
    {options}
    times : list of numbers
        The dates of a table that has a row of counts for each lineage, and no header.
    lineage_column, time_column, count_column, replicate_column, select, ignore, ...
        As for :func:`read_table`.

    Returns
    -------
    What ``pm.sample`` would, with independent draws of `s`, `Ne`, `overdispersion` and `frequency`, for
    :func:`report`, :func:`summarize`, :func:`plot_lineages` and :func:`plot_lineage_fitness`.
    """
    chosen = take(LineageOptions, options)
    refuse_foreign(options)
    table = read_lineages(data, chosen.time_unit, by=chosen.by, locus=chosen.locus, **options)
    return make_result(run_lineages(table, chosen, progressbar))


fit_lineages.__doc__ = describe_options(fit_lineages.__doc__, LineageOptions, defaults={})


def run_lineages(table: LineageTable, options: LineageOptions, progressbar: bool) -> dict[str, xr.Dataset]:
    """The groups of the result."""
    reference = _reference(table, options.reference)
    features = pd.DataFrame(index=table.lineages)
    if options.features is not None:
        features = read_features(options.features, table.lineages)
    model = build_model(table, features, options)

    rate = generations_per_unit(table.time_unit, options.generation_time)
    sampled = np.unique(np.concatenate([own.dates for own in table.populations]))[:: int(np.sign(rate))]
    future = _forecast_dates(table, sampled, options.forecast)
    dates = np.append(sampled, future)
    cells = len(table.lineages) * len(dates) * len(table.populations)
    if cells > MAX_FREQUENCIES and len(future):
        raise ValueError(
            f"`forecast` needs {cells:,} frequencies (lineages times dates), and the limit is "
            f"{MAX_FREQUENCIES:,}; sum the rarest lineages into one, or the dates into weeks."
        )
    wanted = Wanted(reference, rate * dates if cells <= MAX_FREQUENCIES else None, len(future))
    draws = options.draws or int(np.clip(DRAWN_NUMBERS // cells, *DRAWS))
    each = cells if wanted.times is not None else len(table.lineages) * model.group_count
    if draws * each > MAX_DRAWN_NUMBERS:
        raise ValueError(f"`draws` is {draws}, but at most {MAX_DRAWN_NUMBERS // each:.0f} fit in memory.")

    rng = np.random.default_rng(options.random_seed)
    with tracking(progressbar) as tracker, threadpool_limits(1):  # the matrices are small
        posterior = integrate_parameters(model, is_auto(options.wander), draws, rng, tracker)
        drawn = draw_posterior(posterior, wanted, rng, tracker)
    drawn["effect"] = drawn["effect"] / (features.max() - features.min()).to_numpy(float)

    coords = {
        "lineage": table.lineages,
        "group": list(dict.fromkeys(group_names(table, options))),
        "population": [own.name for own in table.populations],
        "feature": [str(name) for name in features],
        "time": dates,
    }
    result = _posterior_group(drawn, posterior.model, coords)
    result.attrs = _attributes(table, options, model, posterior)
    result.attrs["reference"] = _reference_text(table, reference)
    result.attrs["last_date"] = sampled[-1]
    return {"posterior": result, "observed_data": _observed_group(table, model, coords | {"time": sampled})}


def _reference(table: LineageTable, given: object) -> Ints:
    if given is None:
        return np.argmax(sum(own.counts.sum(axis=1) for own in table.populations), keepdims=True)
    names = [cell_text(name) for name in np.atleast_1d(np.array(given, object))]
    places = pd.Index(table.lineages).get_indexer(names)
    if not len(places) or (places < 0).any():
        unknown = names[np.argmin(places)] if names else ""
        near = get_close_matches(unknown, table.lineages[:5000]) or table.lineages
        raise ValueError(
            f"`reference` is {unknown!r}, but no lineage of that name has a count; choose one such as "
            f"{some(near)}."
        )
    return np.unique(places)


def _reference_text(table: LineageTable, reference: Ints) -> str:
    names = [table.lineages[k] for k in reference]
    return names[0] if len(names) == 1 else f"the mean of {len(names)} lineages ({some(names)})"


def _forecast_dates(table: LineageTable, sampled: Floats, forecast: object) -> Floats:
    """From the last sample to the date asked for, spaced as the samples are."""
    if forecast is None:
        return np.empty(0)
    text = cell_text(forecast)
    try:
        date = parse_date(text, ".")
    except ValueError as error:
        raise ValueError(f"`forecast` is {text!r}{error}") from None
    if date.first_era not in ("", CALENDAR if table.time_unit == "year" else ""):
        raise ValueError(f"`forecast` is {text!r}; give a number, in the dates' unit of {table.time_unit}.")
    spacing = np.median(np.diff(sampled))
    steps = (date.first - sampled[-1]) / spacing
    if not steps > 0:
        raise ValueError(
            f"`forecast` is {text!r}; give a date, not a duration, after the last sample's {sampled[-1]:g}."
        )
    spacing *= np.ceil(steps / FORECAST_DATES)
    between = sampled[-1] + spacing * np.arange(1, np.rint((date.first - sampled[-1]) / spacing))
    return np.append(between, date.first)


def _posterior_group(drawn: dict[str, Floats], model: LineageModel, coords: Mapping[str, Any]) -> xr.Dataset:
    dims = {
        "s": ("group", "lineage"),
        "s_latest": ("group", "lineage"),
        "s_mean": ("lineage",),
        "effect": ("feature",),
        "frequency": ("population", "time", "lineage"),
        "Ne": ("group",),
        "overdispersion": ("group",),
    }
    unreported = {WANDER_SCORE, *(name for name in model.parameters if name not in model.inferred)}
    if not model.features.size:
        unreported.add("effect")
    variables = {
        name: (("chain", "draw", *dims.get(name, ())), values[None])
        for name, values in drawn.items()
        if name not in unreported
    }
    return _dataset(variables, {"chain": [0], "draw": np.arange(len(drawn["s"])), **coords})


def _observed_group(table: LineageTable, model: LineageModel, coords: Mapping[str, Any]) -> xr.Dataset:
    counts = np.zeros((len(table.populations), len(coords["time"]), len(table.lineages)), np.int32)
    for r, own in enumerate(table.populations):
        counts[r, pd.Index(coords["time"]).get_indexer(own.dates)] = own.counts.T
    late = np.array([(own.arrivals > 0) & own.counts.any(axis=1) for own in model.series], np.int8)
    variables = {
        "count": (("population", "time", "lineage"), counts),
        "late": (("population", "lineage"), late),
    }
    return _dataset(variables, coords)


def _dataset(variables: Mapping[str, tuple[tuple[str, ...], Any]], coords: Mapping[str, Any]) -> xr.Dataset:
    """Without the axis of groups or of populations, if there is only one."""
    used = {dim for dims, _ in variables.values() for dim in dims}
    dataset = xr.Dataset(variables, {dim: labels for dim, labels in coords.items() if dim in used})
    return dataset.squeeze([dim for dim in ("group", "population") if dataset.sizes.get(dim) == 1], drop=True)


def _attributes(
    table: LineageTable, options: LineageOptions, model: LineageModel, posterior: LineagePosterior
) -> dict[str, str | float]:
    attrs: dict[str, str | float] = {
        "pymc_wf_version": __version__,
        "engine": "lineages",
        "time_unit": table.time_unit,
        "calendar_dates": int(table.calendar),
        "generation_time": str(options.generation_time or ""),
        "ploidy": options.ploidy,
        "by": table.by,
        "notes": "\n".join(table.notes),
        "wander_probability": posterior.wander_probability,
        "effective_parameters": posterior.effective,
    }
    for name, own in model.parameters.items():
        attrs[f"{name}_prior"] = own.prior.text if own.prior else own.value or 0.0
    return attrs
