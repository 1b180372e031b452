"""Pictures of s: through time, and in each group."""

from itertools import cycle
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from pymc_wf.model.dates import direction
from pymc_wf.model.process import Floats
from pymc_wf.reporting.plots.ancestry import COLOURS
from pymc_wf.reporting.plots.paths import by_series
from pymc_wf.reporting.results import Result, assumptions, made_by_fit, model_in_use
from pymc_wf.study.figures import BLUE, GREY, ORANGE, open_axes
from pymc_wf.study.terms.term import AXES

if TYPE_CHECKING:
    import pymc as pm

_POINTS = 400  # at which a stepped s is drawn, so that its steps look upright
MOST_NAMED = 40  # groups on an axis


def _through_time(idata: Result) -> tuple[Floats, Floats]:
    """Dates (T,), and the draws (N, groups, T) of s at them."""
    attrs = assumptions(idata)
    posterior = idata["posterior"]
    draws = posterior.sizes["chain"] * posterior.sizes["draw"]
    if "s_through_time" in posterior:
        dates = posterior["step"].values
        return dates, posterior["s_through_time"].values.reshape(draws, -1, len(dates))
    if "s" not in posterior or "s_slope" in posterior:
        raise ValueError("This result has no s through time to draw; use wf.plot_groups, or wf.summarize.")
    forward = direction(attrs["time_unit"])
    first, last = idata["constant_data"]["date"].values[[0, -1]]
    dates = np.linspace(first, last, _POINTS)
    changes = np.atleast_1d(attrs.get("epochs", []))
    s = posterior["s"].values.reshape(draws, -1, len(changes) + 1)
    onset = (
        posterior["onset"].values.reshape(-1, 1, 1) if "onset" in posterior else attrs.get("onset", dates[0])
    )
    return dates, s[..., np.searchsorted(forward * changes, forward * dates)] * (
        forward * (dates - onset) >= 0
    )


class _SelectionCurves(NamedTuple):
    dates: Floats  # (T,), oldest first
    draws: Floats  # (N, series, T)
    names: list[object]
    labels: tuple[str, str]  # of the axes
    title: str


def _of_fit(idata: Result) -> _SelectionCurves:
    attrs = assumptions(idata)
    dates, s = _through_time(idata)
    names = list(idata["posterior"][attrs["group_axis"]].values) if s.shape[1] > 1 else []
    return _SelectionCurves(dates, s, names, (AXES[attrs["time_unit"]], "s"), attrs["locus"])


def _of_model(idata: Result, var_name: str | None, model: "pm.Model | None") -> _SelectionCurves:
    from pymc_wf.reporting.own_model import FittedVariable

    if model is None:
        raise ValueError("This result was not made by wf.fit; give its `model`, or call this inside it.")
    variable = FittedVariable(idata, model, var_name)
    dates = variable.evenly_spaced(_POINTS)
    s, names = by_series(variable.selection(dates))
    if (s == s[:, :1]).all():  # replicates
        s = s[:, :1]
    return _SelectionCurves(dates, s, names, (variable.time_label, variable.selection_label), variable.name)


def plot_selection(
    idata: Result, *, var_name: str | None = None, model: "pm.Model | None" = None, ax: Axes | None = None
) -> Axes:
    """The median of s through time, with its 50% and 95% bands; or each group's, with its 95% band.

    For a PyMC model of your own, give the `model` or call this inside it; `var_name` chooses among its paths.
    """
    curves = _of_fit(idata) if made_by_fit(idata) else _of_model(idata, var_name, model_in_use(model))
    dates, s, names, labels, title = curves
    ax = open_axes(ax)
    bands = np.quantile(s, [0.025, 0.25, 0.5, 0.75, 0.975], axis=0)
    if s.shape[1] == 1:
        ax.fill_between(dates, bands[0, 0], bands[4, 0], color=BLUE, alpha=0.16, lw=0, label="95% band")
        ax.fill_between(dates, bands[1, 0], bands[3, 0], color=BLUE, alpha=0.32, lw=0, label="50% band")
        ax.plot(dates, bands[2, 0], color=BLUE, label="median")
    else:
        for k, (name, colour) in enumerate(zip(names, cycle(COLOURS), strict=False)):
            ax.fill_between(dates, bands[0, k], bands[4, k], color=colour, alpha=0.3 / len(names), lw=0)
            ax.plot(dates, bands[2, k], color=colour, label=str(name) if len(names) <= len(COLOURS) else None)
        ax.fill_between([], [], [], color=GREY, alpha=0.3, lw=0, label="95% band")
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.set(xlim=(dates[0], dates[-1]), xlabel=labels[0], ylabel=labels[1])
    ax.set_title(title, parse_math=False)
    for text in ax.legend(frameon=False, fontsize="small").get_texts():
        text.set_parse_math(False)
    return ax


def plot_groups(idata: Result, *, ax: Axes | None = None) -> Axes:
    """A forest plot: each group's s, with its 50% and 95% intervals, and their common mean if pooled."""
    attrs = assumptions(idata)
    posterior = idata["posterior"]
    if "group_axis" not in attrs or "s" not in posterior:
        raise ValueError("This result has no s for each group; fit it with `by`.")
    s = posterior["s"]
    axes = [s[dim].values for dim in s.dims[2:]]
    labels = [
        ", ".join(str(axis[i]) for axis, i in zip(axes, at, strict=True)) for at in np.ndindex(s.shape[2:])
    ]
    ends = np.quantile(s.values.reshape(-1, len(labels)), [0.025, 0.25, 0.5, 0.75, 0.975], axis=0)
    order = np.argsort(ends[2])
    low, lower, median, upper, high = ends[:, order]
    rows = np.arange(len(labels))
    ax = open_axes(ax, 6)
    ax.hlines(rows, low, high, color=BLUE, lw=0.8, label="95% interval")
    ax.hlines(
        rows, lower, upper, color=BLUE, lw=2.2 if len(rows) <= MOST_NAMED else 1.4, label="50% interval"
    )
    ax.plot(median, rows, "o", color=BLUE, ms=4 if len(rows) <= MOST_NAMED else 1.5)
    if "s_mean" in posterior and posterior["s_mean"].ndim == 2:
        ax.axvspan(
            *np.quantile(posterior["s_mean"], [0.025, 0.975]),
            color=ORANGE,
            alpha=0.25,
            lw=0,
            label="s_mean, 95%",
        )
    ax.axvline(0, color=GREY, linewidth=0.8)
    named = order if len(rows) <= MOST_NAMED else order[:0]
    ax.set_yticks(rows[: len(named)], [labels[i] for i in named], fontsize="x-small", parse_math=False)
    ax.set_xlabel("s")
    ax.set_ylabel(attrs["by"], parse_math=False)
    ax.set_title(attrs["locus"], parse_math=False)
    ax.legend(frameon=False, fontsize="small", loc="lower right")
    return ax
