"""Figures of a result of fit_lineages."""

import matplotlib
import numpy as np
import xarray as xr
from matplotlib import dates as mdates
from matplotlib.axes import Axes

from pymc_wf.readers.sheets.sheet import some
from pymc_wf.reporting.lineages.tables import (
    calendar_days,
    effect_table,
    fitness_table,
    has_forecast,
    lineage_posterior,
)
from pymc_wf.reporting.results import Result
from pymc_wf.study.figures import BLUE, GREY, ORANGE, open_axes
from pymc_wf.study.terms.term import AXES

BANDS = 12  # lineages with a colour of their own
ROWS = 24  # of a forest plot
NAME_LENGTH = 28


def _literal(name: object) -> str:
    """A user's name, kept short, in which Matplotlib will find no formula."""
    text = str(name)
    return (text if len(text) <= NAME_LENGTH else text[: NAME_LENGTH - 1] + "…").replace("$", r"\$")


def plot_lineages(idata: Result, population: str | None = None, ax: Axes | None = None) -> Axes:
    """The lineages' mean frequencies, stacked, with a dot at each boundary between them in the samples.

    The commonest have a colour each, and the rest share one. A forecast is paler. `population` chooses among
    replicates or regions, and is the first unless given.
    """
    posterior = lineage_posterior(idata)
    counts = _of_population(idata["observed_data"]["count"], population)
    counts = counts.isel(time=counts.values.any(axis=1))
    observed = counts / counts.sum("lineage")
    fitted = observed  # with very many lineages, no frequencies are drawn
    if "frequency" in posterior:
        fitted = _of_population(posterior["frequency"], population).mean(("chain", "draw")).dropna("time")
    shown = np.argsort(-fitted.values.max(axis=0), kind="stable")[:BANDS]
    shown = shown[np.argsort(fitted.values[:, shown].argmax(axis=0), kind="stable")]
    labels = [_literal(name) for name in fitted["lineage"].values[shown]]
    palette = matplotlib.colormaps["tab20"](np.r_[0:14:2, 16, 18, 1:7:2])
    bands = list(fitted.values[:, shown].T)
    colours = list(palette[: len(shown)])
    if rest := fitted.sizes["lineage"] - len(shown):
        bands.append(1 - sum(bands))
        labels.append(f"{rest:,} others")
        colours.append("0.85")

    attrs = posterior.attrs
    place = calendar_days if attrs["calendar_dates"] else np.asarray
    dates = place(fitted["time"].values)
    ax = open_axes(ax)
    patches = ax.stackplot(dates, bands, colors=colours, alpha=0.8, linewidth=0)
    edges = observed.values[:, shown].cumsum(axis=1)
    edges = np.where((observed.values[:, shown] > 0) & (edges < 1 - 1e-9), edges, np.nan)
    [dots, *_] = ax.plot(place(observed["time"].values), edges, ".", color="black", markersize=3)
    if has_forecast(posterior):
        last = place(observed["time"].values)[-1]
        ax.axvspan(last, dates[-1], color="white", alpha=0.35, linewidth=0)
        ax.axvline(last, color="black", linestyle="--", linewidth=0.8)
        ax.annotate("forecast", (last, 1), (3, 3), textcoords="offset points", fontsize="small")
    if attrs["calendar_dates"]:
        ax.xaxis.set_major_formatter(mdates.ConciseDateFormatter(ax.xaxis.get_major_locator()))
    else:
        ax.set_xlabel(AXES.get(attrs["time_unit"], attrs["time_unit"]))
    ax.set(xlim=dates[[0, -1]], ylim=(0, 1), ylabel="frequency")
    if "population" in counts.coords:
        ax.set_title(_literal(counts["population"].item()), loc="left")
    handles = [*patches[::-1], dots]
    names = [*labels[::-1], "samples"]
    ax.legend(handles, names, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize="small")
    return ax


def _of_population(values: xr.DataArray, population: str | None) -> xr.DataArray:
    names = list(values["population"].values) if "population" in values.dims else []
    if population is not None and str(population) not in names:
        raise ValueError(f"`population` is {population!r}; the result has {some(names, 12) or 'only one'}.")
    return values.sel(population=names[0] if population is None else str(population)) if names else values


def plot_lineage_fitness(idata: Result, effects: bool = False, ax: Axes | None = None) -> Axes:
    """A forest plot of s, with 95% intervals; or with `effects`, of what each feature adds to it.

    Of very many, those are shown whose lower ends are highest. Each group's own s is a small mark.
    """
    posterior = lineage_posterior(idata)
    if effects and "effect" not in posterior:
        raise ValueError("`effects` is asked for, but the fit had no `features`.")
    label, name = ("feature", "effect") if effects else ("lineage", "s")
    table = effect_table(idata) if effects else fitness_table(idata)
    shown = table.nlargest(ROWS, f"{name}_low").sort_values(name)
    rows = np.arange(len(shown))
    ax = open_axes(ax, 6)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.hlines(rows, shown[f"{name}_low"], shown[f"{name}_high"], color=BLUE)
    ax.plot(shown[name], rows, "o", color=BLUE, markersize=4)
    if "s_mean" in posterior and not effects:
        own = posterior["s"].sel(lineage=shown[label].to_numpy()).median(("chain", "draw"))
        [marks, *_] = ax.plot(own.values.T, rows + 0.2, "|", color=ORANGE, markersize=5)
        ax.legend([marks], [f"each {_literal(posterior.attrs['by'] or 'population')}"], frameon=False)
    ax.set_yticks(rows, [_literal(own) for own in shown[label]], fontsize="small" if len(rows) < 16 else 7)
    ax.set_ylim(-0.6, len(rows) - 0.4)
    against = f"s a generation, less that of {_literal(posterior.attrs['reference'])}"
    ax.set_xlabel("effect on s, a generation" if effects else against)
    if len(shown) < len(table):
        ax.set_title(f"the {len(shown)} most surely high, of {len(table):,}", loc="left", fontsize="small")
    return ax
