"""The posterior of the parameters: one against its prior, s with the age, and s through time."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy import stats

from pymc_wf.model.dates import direction
from pymc_wf.reporting.results import AXES, assumptions
from pymc_wf.reporting.summary import parameter_draws, unit_of
from pymc_wf.study.figures import BLUE, GREY, ORANGE, open_axes


def _label(name: str, attrs: dict[str, Any]) -> str:
    unit = unit_of(name, attrs) + (" before the last sample" if name == "age" else "")
    return f"{name} ({unit})" if unit else name


def plot_prior_posterior(idata: Any, name: str = "s", *, ax: Axes | None = None) -> Axes:
    """A parameter's posterior density and its prior's, over the range of the posterior.

    `name` is a row of :func:`summarize`. A prior that is flat across the picture did not shape the answer.
    """
    attrs, posterior = assumptions(idata), parameter_draws(idata)
    if name not in posterior:
        raise ValueError(f"`name` is {name!r}; this result has {', '.join(posterior)}.")
    ax = open_axes(ax, 5)
    low, high = np.quantile(posterior[name], [0.002, 0.998])
    low, high = low - 0.25 * (high - low), high + 0.25 * (high - low)
    draws = posterior[name].ravel()
    counts, edges = np.histogram(draws, 50, (low, high))
    ax.stairs(
        counts / len(draws) / np.diff(edges), edges, fill=True, color=BLUE, alpha=0.6, label="posterior"
    )
    # Bins of equal mass show a prior however much wider it is than the picture.
    quantiles = np.quantile(parameter_draws(idata, "prior")[name], np.linspace(0, 1, 17))
    ax.stairs(1 / 16 / np.diff(quantiles), quantiles, color=ORANGE, linewidth=1.5, label="prior")
    ax.set(xlim=(low, high), xlabel=_label(name, attrs), ylabel="density")
    ax.xaxis.set_major_locator(MaxNLocator(5))
    ax.legend(frameon=False, fontsize="small")
    return ax


def plot_s_age(idata: Any, name: str = "s", *, ax: Axes | None = None) -> Axes:
    """The joint posterior of s and a new mutation's age, with marginals. `name` chooses an epoch's s."""
    attrs, draws = assumptions(idata), parameter_draws(idata)
    if "age" not in draws:
        raise ValueError("This result has no age; fit it with `start` new-mutation.")
    if name not in draws:
        raise ValueError(f"`name` is {name!r}; this result has {', '.join(draws)}.")
    ax, age, s = open_axes(ax, 5), draws["age"].ravel(), draws[name].ravel()
    ax.plot(age, s, ".", ms=2.5, alpha=0.25, mew=0, color=BLUE, rasterized=True, label="draws")
    # An age has a long tail, so it is smoothed on the log scale. A contour holds its share of the draws.
    (young, old), (low, high) = np.quantile(age, [0, 0.995]), np.quantile(s, [0.001, 0.999])
    limits = [
        (max(young - 0.1 * (old - young), young / 2), old),
        (low - 0.1 * (high - low), high + 0.1 * (high - low)),
    ]
    thinned = np.array([np.log(age), s])[:, :: max(len(s) // 2000, 1)]
    density, (x, y) = (
        stats.gaussian_kde(thinned),
        np.meshgrid(np.geomspace(*limits[0], 70), np.linspace(*limits[1], 70)),
    )
    levels = np.quantile(density(thinned), [0.05, 0.5])
    heights = density([np.log(x).ravel(), y.ravel()]).reshape(x.shape)
    ax.contour(x, y, heights, levels, colors=BLUE, linewidths=[0.8, 1.6])
    for width, share in ((1.6, 50), (0.8, 95)):
        ax.plot([], [], color=BLUE, lw=width, label=f"holds {share}%")
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.set(xlim=limits[0], ylim=limits[1], xlabel=_label("age", attrs), ylabel=name)
    ax.xaxis.set_major_locator(MaxNLocator(5))
    ax.legend(frameon=False, fontsize="small", markerscale=3)
    above, beside = ax.inset_axes((0, 1.02, 1, 0.18), sharex=ax), ax.inset_axes((1.02, 0, 0.15, 1), sharey=ax)
    above.hist(age, 40, range=limits[0], color=BLUE, alpha=0.6)
    beside.hist(s, 40, range=limits[1], color=BLUE, alpha=0.6, orientation="horizontal")
    for margin in (above, beside):
        margin.set_axis_off()
    return ax


def plot_selection(idata: Any, *, ax: Axes | None = None) -> Axes:
    """The median of s through time, with its 50% and 95% bands: smooth, by epoch, or from its onset."""
    attrs, posterior, ax = assumptions(idata), idata["posterior"], open_axes(ax)
    if "s" not in posterior or attrs.get("by"):
        raise ValueError("This result has a fixed s, or one for each group; use wf.plot_prior_posterior.")
    forward, sampled = direction(attrs["time_unit"]), idata["constant_data"]["date"].values
    dates, s = (
        np.linspace(sampled[0], sampled[-1], 400),
        posterior["s"].values.reshape(-1, *posterior["s"].shape[2:]),
    )
    if "s_through_time" in posterior:
        dates, s = posterior["step"].values, posterior["s_through_time"].values.reshape(len(s), -1)
    elif s.ndim > 1:
        changes = [float(label.split(" to ")[0]) for label in posterior["epoch"].values[1:]]
        s = s[:, np.searchsorted(forward * np.array(changes), forward * dates)]
    else:
        onset = (
            posterior["onset"].values.reshape(-1, 1) if "onset" in posterior else attrs.get("onset", dates[0])
        )
        s = s[:, None] * (forward * (dates - onset) >= 0)
    bands = np.quantile(s, [0.025, 0.25, 0.5, 0.75, 0.975], axis=0)
    ax.fill_between(dates, bands[0], bands[4], color=BLUE, alpha=0.16, lw=0, label="95% band")
    ax.fill_between(dates, bands[1], bands[3], color=BLUE, alpha=0.32, lw=0, label="50% band")
    ax.plot(dates, bands[2], color=BLUE, label="median")
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.set(xlim=(dates[0], dates[-1]), xlabel=AXES[attrs["time_unit"]], ylabel="s")
    ax.set_title(attrs["locus"], parse_math=False)
    ax.legend(frameon=False, fontsize="small")
    return ax
