"""The power of a planned study."""

import pandas as pd
from matplotlib.axes import Axes

from pymc_wf.study.figures import BLUE, GREY, ORANGE, open_axes


def plot_power(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """The chance of detection against s, from the table of :func:`power`, with the interval's width."""
    if "power" in table.columns[1:]:  # as read back from a file
        table = table.set_index(table.columns[0])
    ax = open_axes(ax, 6)
    label = f"chance of p < {table['alpha'].iloc[0]:g}, 95% interval"
    drawn = ax.errorbar(
        table.index, table["power"], 1.96 * table["power_error"], fmt="o-", ms=4, color=BLUE, label=label
    )
    ax.grid(axis="y", color=GREY, ls=":", lw=0.5)
    ax.set(xlabel=table.index.name, ylabel="power", ylim=(0, 1.03))
    beside = ax.twinx()
    beside.spines["top"].set_visible(False)
    widths = beside.plot(
        table.index,
        table["interval_width"],
        "s--",
        ms=3,
        lw=1,
        color=ORANGE,
        label="median width of the interval",
    )
    beside.set_ylabel(f"width of the 95% interval for {table.index.name}")
    beside.set_ylim(bottom=0)
    ax.legend(
        handles=[drawn, *widths],
        frameon=False,
        fontsize="small",
        ncols=2,
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
    )
    return ax
