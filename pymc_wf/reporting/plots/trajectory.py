"""The allele's frequency through time, with the samples."""

from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy import special

from pymc_wf.reporting.plots.ancestry import draw_ancestries
from pymc_wf.reporting.plots.paths import Paths, paths_of_fit, paths_of_model
from pymc_wf.reporting.results import Attributes, Result, assumptions, made_by_fit, rounded
from pymc_wf.reporting.turnover import is_mixed
from pymc_wf.study.figures import BLUE, GREY, ORANGE, open_axes
from pymc_wf.study.periods import group_dates
from pymc_wf.study.terms.term import AXES

if TYPE_CHECKING:
    import pymc as pm

GREEN = "#2c8a5a"
SMALL_SAMPLE = 10  # chromosomes: a sample of fewer is drawn faintly, and does not set the axis
MOST_NAMED = 12  # replicates in a legend


def plot_trajectory(
    idata: Result,
    *,
    replicate: object = None,
    var_name: str | None = None,
    model: "pm.Model | None" = None,
    ax: Axes | None = None,
) -> Axes:
    """The frequency's median and its 50% and 95% bands, with the samples and their 95% intervals.

    Many small samples are pooled with their neighbours, and marked singly along the top (carriers) and the
    bottom (others). Replicates each have a median and a 95% band, unless one is chosen with `replicate`.
    For a PyMC model of your own, give the `model` or call this inside it; `var_name` chooses among its paths.
    """
    ours = made_by_fit(idata)
    paths = paths_of_fit(idata) if ours else paths_of_model(idata, var_name, model)
    if replicate is not None and ours and is_mixed(idata):
        raise ValueError(f"`replicate` is {replicate!r}, but this result has ancestries; leave it out.")
    if replicate is not None:
        paths = paths.choose(replicate)
    ax = open_axes(ax)
    dated = _dated_marks(idata) if ours else {}
    left, right = _time_limits(paths, dated)
    bands = np.quantile(paths.draws, [0.025, 0.25, 0.5, 0.75, 0.975], axis=0)
    shown = (paths.grid - left) * (right - left) >= 0
    top = max(bands[4][:, shown].max(), 0.01)
    if ours and is_mixed(idata):
        draw_ancestries(ax, idata)
        top = _draw_samples(ax, paths, top, left, right, faint=True)
    elif len(paths.labels) > 1:
        top = _draw_replicates(ax, paths, bands, top)
    else:
        ax.fill_between(paths.grid, bands[0, 0], bands[4, 0], color=BLUE, alpha=0.16, lw=0, label="95% band")
        ax.fill_between(paths.grid, bands[1, 0], bands[3, 0], color=BLUE, alpha=0.32, lw=0, label="50% band")
        ax.plot(paths.grid, bands[2, 0], color=BLUE, label="median")
        if paths.n is not None:
            top = _draw_samples(ax, paths, top, left, right)
    ax.set(xlim=(left, right), ylim=(-0.05 * top * (1 + len(dated)), 1.07 * top), ylabel="allele frequency")
    ax.set_yticks(
        [tick for tick in MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, top) if tick <= 1.02 * top]
    )
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    ax.set_xlabel(paths.time_label)
    if ours:
        _annotate(ax, assumptions(idata), dated, top, paths.dates[-1])
    legend = ax.legend(frameon=False, fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))
    for text in legend.get_texts():
        text.set_parse_math(False)
    return ax


def _dated_marks(idata: Result) -> dict[str, np.ndarray]:
    posterior = idata["posterior"]
    return {
        name: np.quantile(posterior[name], [0.025, 0.5, 0.975])
        for name in ("birth", "onset")
        if name in posterior
    }


def _time_limits(paths: Paths, dated: dict[str, np.ndarray]) -> tuple[float, float]:
    """The whole series and any birth, unless a long stretch at its start holds next to nothing."""
    first = paths.dates[0] if "birth" in dated else paths.grid[0]
    last = paths.grid[-1]
    forward = np.sign(last - first) or 1.0
    # A birth's long tail may run off the picture, and the legend then gives its end.
    marks = [median + (end - median) / 4 for low, median, high in dated.values() for end in (low, high)]
    first = min([first, *marks], key=lambda date: forward * date)
    if paths.n is not None and paths.count.any():
        sampled = np.cumsum(paths.n.sum(axis=0))
        needed = [
            paths.dates[np.argmax(sampled > 0.04 * sampled[-1])],
            paths.dates[paths.count.any(axis=0)][0],
        ]
        oldest = min([*needed, *marks], key=lambda date: forward * date)
        first = oldest if 0 < abs(last - oldest) < 0.6 * abs(last - first) else first
    margin = 0.025 * (last - first) or 0.5
    return first - margin, last + margin


def _shares(n: np.ndarray, count: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies, and the arms of their 95% Jeffreys intervals."""
    low, high = special.betaincinv(count + 0.5, n - count + 0.5, [[0.025], [0.975]])
    return count / n, np.maximum([count / n - low, high - count / n], 0)


def _draw_samples(
    ax: Axes, paths: Paths, top: float, left: float, right: float, *, faint: bool = False
) -> float:
    """Draw one series' samples, and return the frequency that the axis must reach."""
    hidden = (paths.dates - left) * (right - left) < 0
    dates = paths.dates
    n = paths.n[0] * ~hidden
    count = paths.count[0]
    groups = group_dates(dates, n)
    when = np.array([np.average(dates[group], weights=n[group]) for group in groups])
    size, copies = (np.array([values[group].sum() for group in groups]) for values in (n, count))
    (share, arms) = _shares(size, copies)
    small = size < min(SMALL_SAMPLE, size.max())
    top = min(
        max(top, share.max(), np.median((share + arms[1])[~small]), (share + arms[1] / 2)[~small].max()), 1
    )
    pooled = len(groups) < len(np.unique(dates[n > 0]))
    for chosen, colour, label in (
        (~small, "black", f"{'pooled ' * pooled}samples, 95% interval"),
        (small, "#b4b4b4", f"the same, with n < {SMALL_SAMPLE}"),
    ):
        if chosen.any():
            ax.errorbar(
                when[chosen],
                share[chosen],
                arms[:, chosen],
                fmt="o",
                ms=3.5,
                lw=0.8,
                alpha=0.25 if faint else None,
                color=colour,
                label=label,
            )
    if pooled:
        for height, marked, label in (
            (1.04, count > 0, "with it (top), without (bottom)"),
            (-0.025, count < n, ""),
        ):
            at = dates[marked & (n > 0)]
            ax.plot(
                at,
                np.full(len(at), height * top),
                "|",
                ms=5,
                color=GREY,
                alpha=0.6,
                label=label and f"single samples\n{label}",
            )
    if older := paths.n[0, hidden].sum():
        ax.plot([], [], " ", label=f"not shown: {older:,} older\nchromosomes, none a carrier")
    return top


def _draw_replicates(ax: Axes, paths: Paths, bands: np.ndarray, top: float) -> float:
    names = paths.groups or paths.labels
    colours = dict(zip(dict.fromkeys(names), cycle(colormaps["tab10"](range(10))), strict=False))
    nudge = np.linspace(-0.012, 0.012, len(names)) * np.ptp(paths.grid)
    for i, name in enumerate(names):
        label = str(name) if names.index(name) == i and len(colours) <= MOST_NAMED else None
        # A base population, sampled only at the start, has no path to show.
        shown = (
            slice(None) if paths.n is None or paths.n[i, paths.dates != paths.dates[0]].any() else slice(1)
        )
        low, _, median, _, high = bands[:, i, shown]
        ax.fill_between(
            paths.grid[shown], low, high, color=colours[name], alpha=0.4 / len(names) ** 0.7, lw=0
        )
        ax.plot(paths.grid[shown], median, color=colours[name], lw=1.2, label=label)
        if paths.n is not None and (called := paths.n[i] > 0).any():
            share, arms = _shares(paths.n[i, called], paths.count[i, called])
            ax.errorbar(
                paths.dates[called] + nudge[i], share, arms, fmt=".", lw=0.5, alpha=0.7, color=colours[name]
            )
            top = max(top, share.max())
    ax.plot([], [], color=GREY, lw=1.2, label="median")
    ax.fill_between([], [], [], color=GREY, alpha=0.3, lw=0, label="95% band")
    if paths.n is not None:
        ax.errorbar([np.nan], [np.nan], [0], fmt=".", lw=0.5, color=GREY, label="sample, 95% interval")
    return top


def _annotate(ax: Axes, attrs: Attributes, dated: dict[str, np.ndarray], top: float, last: float) -> None:
    """The title, the unit, and the dates at which something happens."""
    for row, (name, (low, median, high)) in enumerate(dated.items()):
        marker, colour = ("D", ORANGE) if name == "birth" else ("s", GREEN)
        arms = [[median - low], [high - median]]
        height = -0.05 * top * (row + 1.3)
        label = f"{name}, 95% interval"
        for end in (low, high):
            if not min(ax.get_xlim()) <= end <= max(ax.get_xlim()):
                label += f"\n(runs to {rounded(end, high - low)})"
        ax.errorbar(median, height, xerr=arms, ms=4, label=label, fmt=marker, color=colour)
    for name, label in (("epochs", "change of s"), ("onset", "onset of selection")):
        for i, date in enumerate(np.atleast_1d(attrs.get(name, []))):
            ax.axvline(date, color=GREEN, ls=":", lw=1, label=None if i else label)
    if "migration_dates" in attrs:
        since, until = [*np.atleast_1d(attrs["migration_dates"]), ax.get_xlim()[1]][:2]
        ax.axvspan(since, until, color=ORANGE, alpha=0.1, lw=0, label="migration")
    if "forecast" in attrs:
        ax.axvspan(last, attrs["forecast"], color=GREY, alpha=0.12, lw=0, label="forecast")
    ax.set_xlabel(AXES[attrs["time_unit"]])
    ax.set_title(attrs["locus"] + (f" ({attrs['allele']})" if "allele" in attrs else ""), parse_math=False)
