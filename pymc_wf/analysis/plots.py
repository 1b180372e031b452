"""Pictures of a result of wf.fit, fresh or reopened, and of a scan. Each returns its matplotlib axes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy import special

from pymc_wf.analysis.observed import group_dates
from pymc_wf.analysis.results import AXES, assumptions
from pymc_wf.analysis.summary import parameter_draws, unit_of
from pymc_wf.model.dates import direction
from pymc_wf.study.figures import BLUE, GREY, ORANGE, open_axes


def _label(name: str, attrs: dict[str, Any]) -> str:
    unit = unit_of(name, attrs) + (" before the last sample" if name == "age" else "")
    return f"{name} ({unit})" if unit else name


def plot_trajectory(idata: Any, *, replicate: Any = None, ax: Axes | None = None) -> Axes:
    """The frequency's median and its 50% and 95% bands, with the samples and their 95% intervals.

    Many small samples are pooled with their neighbours, and marked singly along the top (carriers) and the
    bottom (others). Replicates are drawn as a median line each, unless one is chosen with `replicate`.
    """
    attrs, ax = assumptions(idata), open_axes(ax)
    paths, n = idata["posterior"]["frequency_trajectory"], idata["constant_data"]["n"]
    count = idata["observed_data"]["frequency_counts"]
    if replicate is not None:
        if "replicate" not in n.dims or replicate not in n["replicate"].values.tolist():
            raise ValueError(f"`replicate` is {replicate!r}, which this result does not have.")
        paths, n, count = (values.sel(replicate=replicate) for values in (paths, n, count))
    grid, dates = paths["frequency_grid"].values, n["date"].values
    bands = np.quantile(paths.values, [0.025, 0.25, 0.5, 0.75, 0.975], axis=(0, 1))
    if "replicate" in n.dims:
        for label, median, sizes, copies in zip(
            n["replicate"].values, bands[2], n.values, count.values, strict=True
        ):
            [line] = ax.plot(grid, median, linewidth=1.2, label=str(label))
            ax.plot(dates[sizes > 0], copies[sizes > 0] / sizes[sizes > 0], ".", color=line.get_color())
        ax.legend(
            title="replicate", frameon=False, fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5)
        )
    else:
        ax.fill_between(grid, bands[0], bands[4], color=BLUE, alpha=0.16, linewidth=0, label="95%")
        ax.fill_between(grid, bands[1], bands[3], color=BLUE, alpha=0.32, linewidth=0, label="50%")
        ax.plot(grid, bands[2], color=BLUE, label="median")
        _draw_samples(ax, dates, n.values, count.values, max(bands[4].max(), 0.01))
    oldest, forward = dates[0], direction(attrs["time_unit"])
    if "birth" in idata["posterior"]:
        low, median, high = np.quantile(idata["posterior"]["birth"], [0.025, 0.5, 0.975])
        height = -0.05 * ax.get_ylim()[1]
        ax.errorbar(
            median, height, xerr=[[median - low], [high - median]], fmt="D", ms=4, color=ORANGE, label="birth"
        )
        oldest = forward * min(forward * np.array([oldest, low, high]))
    margin = 0.025 * (dates[-1] - oldest)
    ax.set_xlim(oldest - margin, dates[-1] + margin)
    ax.set(xlabel=AXES[attrs["time_unit"]], ylabel="allele frequency")
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))
    ax.set_title(attrs["locus"], parse_math=False)
    if "replicate" not in n.dims:
        ax.legend(frameon=False, fontsize="small")
    return ax


def _draw_samples(ax: Axes, dates: np.ndarray, n: np.ndarray, count: np.ndarray, top: float) -> None:
    groups = group_dates(dates, n)
    when = [np.average(dates[group], weights=n[group]) for group in groups]
    size, copies = (np.array([values[group].sum() for group in groups]) for values in (n, count))
    share = copies / size
    # Jeffreys intervals, which reach the boundary if the count does.
    low, high = special.betaincinv(copies + 0.5, size - copies + 0.5, [[0.025], [0.975]])
    low, high = np.minimum(low, share), np.maximum(high, share)
    pooled = len(groups) < len(np.unique(dates[n > 0]))
    label = "samples, pooled" if pooled else "samples"
    ax.errorbar(when, share, [share - low, high - share], fmt="o", ms=3.5, lw=0.8, color="black", label=label)
    if pooled:
        top = max(top, high.max())
        for height, marked in ((1.04 * top, count > 0), (-0.025 * top, count < n)):
            ax.plot(dates[marked], np.full(marked.sum(), height), "|", ms=5, color=GREY, alpha=0.6)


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
    """The joint posterior of s and a new mutation's age. With epochs, `name` chooses the s."""
    attrs, draws = assumptions(idata), parameter_draws(idata)
    if "age" not in draws:
        raise ValueError("This result has no age; fit it with `start` new-mutation.")
    if name not in draws:
        raise ValueError(f"`name` is {name!r}; this result has {', '.join(draws)}.")
    ax = open_axes(ax, 5)
    ax.plot(
        draws["age"].ravel(), draws[name].ravel(), ".", ms=3, alpha=0.25, mew=0, color=BLUE, rasterized=True
    )
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.set(xlabel=_label("age", attrs), ylabel=name)
    ax.xaxis.set_major_locator(MaxNLocator(5))
    return ax
