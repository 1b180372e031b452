"""The posterior of the parameters: one against its prior, and s with the age."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy import stats

from pymc_wf.reporting.estimates import Quantity, estimates
from pymc_wf.reporting.results import Result
from pymc_wf.study.figures import BLUE, GREY, ORANGE, open_axes


def _named(idata: Result, name: str, group: str = "posterior") -> Quantity:
    if group not in idata:
        raise ValueError(f"This result has no group {group}; add that of pm.sample_prior_predictive to it.")
    found = {own.label: own for own in estimates(idata, group)}
    if name not in found:
        raise ValueError(f"`name` is {name!r}; this result has {', '.join(found)}.")
    return found[name]


def _axis_label(own: Quantity) -> str:
    since = " before the last sample" if own.about.name == "age" else ""
    return f"{own.label} ({own.about.unit}{since})" if own.about.unit else own.label


def plot_prior_posterior(idata: Result, name: str = "s", *, ax: Axes | None = None) -> Axes:
    """A parameter's posterior density and its prior's, over the range of the posterior.

    `name` is a row of :func:`summarize`. A prior that is flat across the picture did not shape the answer.
    """
    posterior = _named(idata, name)
    draws = posterior.draws.ravel()
    ax = open_axes(ax, 5)
    low, high = np.quantile(draws, [0.002, 0.998])
    low, high = low - 0.25 * (high - low), high + 0.25 * (high - low)
    counts, edges = np.histogram(draws, 50, (low, high))
    ax.stairs(
        counts / len(draws) / np.diff(edges), edges, fill=True, color=BLUE, alpha=0.6, label="posterior"
    )
    # Bins of equal mass show a prior however much wider it is than the picture.
    quantiles = np.quantile(_named(idata, name, "prior").draws, np.linspace(0, 1, 17))
    ax.stairs(1 / 16 / np.diff(quantiles), quantiles, color=ORANGE, linewidth=1.5, label="prior")
    ax.set(xlim=(low, high), ylabel="density")
    ax.set_xlabel(_axis_label(posterior), parse_math=False)
    ax.xaxis.set_major_locator(MaxNLocator(5))
    ax.legend(frameon=False, fontsize="small")
    return ax


def plot_s_age(idata: Result, name: str = "s", *, ax: Axes | None = None) -> Axes:
    """The joint posterior of s and a new mutation's age, with marginals. `name` chooses an epoch's s."""
    if "age" not in idata["posterior"]:
        raise ValueError("This result has no age; fit it with `start` new-mutation.")
    age = _named(idata, "age").draws.ravel()
    s = _named(idata, name).draws.ravel()
    ax = open_axes(ax, 5)
    ax.plot(age, s, ".", ms=2.5, alpha=0.25, mew=0, color=BLUE, rasterized=True, label="draws")
    # An age has a long tail, so it is smoothed on the log scale. A contour holds its share of the draws.
    young, old = np.quantile(age, [0, 0.995])
    low, high = np.quantile(s, [0.001, 0.999])
    limits = [
        (max(young - 0.1 * (old - young), young / 2), old),
        (low - 0.1 * (high - low), high + 0.1 * (high - low)),
    ]
    thinned = np.array([np.log(age), s])[:, :: max(len(s) // 2000, 1)]
    density = stats.gaussian_kde(thinned)
    x, y = np.meshgrid(np.geomspace(*limits[0], 70), np.linspace(*limits[1], 70))
    levels = np.quantile(density(thinned), [0.05, 0.5])
    heights = density([np.log(x).ravel(), y.ravel()]).reshape(x.shape)
    ax.contour(x, y, heights, levels, colors=BLUE, linewidths=[0.8, 1.6])
    for width, share in ((1.6, 50), (0.8, 95)):
        ax.plot([], [], color=BLUE, lw=width, label=f"holds {share}%")
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.set(xlim=limits[0], ylim=limits[1], xlabel=_axis_label(_named(idata, "age")), ylabel=name)
    ax.xaxis.set_major_locator(MaxNLocator(5))
    ax.legend(frameon=False, fontsize="small", markerscale=3)
    above = ax.inset_axes((0, 1.02, 1, 0.18), sharex=ax)
    beside = ax.inset_axes((1.02, 0, 0.15, 1), sharey=ax)
    above.hist(age, 40, range=limits[0], color=BLUE, alpha=0.6)
    beside.hist(s, 40, range=limits[1], color=BLUE, alpha=0.6, orientation="horizontal")
    for margin in (above, beside):
        margin.set_axis_off()
    return ax
