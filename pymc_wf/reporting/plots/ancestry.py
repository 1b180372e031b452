"""Each ancestry's path, their mixture in the sampled people, and what ancestry alone would have done."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from pymc_wf.reporting.results import Result
from pymc_wf.reporting.turnover import ancestry_paths, mixed_frequencies, shares_through_time
from pymc_wf.study.figures import BLUE, ORANGE
from pymc_wf.study.names import ANCESTRY, GRID

COLOURS = (BLUE, ORANGE, "#2c8a5a", "#9a5fb0", "#c2a000", "#b03060", "#17a5b5", "#7a5230")
RARE = 0.05  # an ancestry's share of the samples, below which its path is little more than extrapolation


def draw_ancestries(ax: Axes, idata: Result) -> None:
    """With several series, an ancestry has one colour in all of them."""
    grid = idata["posterior"][GRID].values
    low, median, high = np.quantile(ancestry_paths(idata), [0.025, 0.5, 0.975], axis=0)
    common = shares_through_time(idata) >= RARE / len(median)
    for k, (name, colour) in enumerate(
        zip(idata["posterior"][ANCESTRY].values, cycle(COLOURS), strict=False)
    ):
        for r in range(len(median)):
            ax.fill_between(grid, low[r, k], high[r, k], color=colour, alpha=0.16 / len(median), lw=0)
            ax.plot(grid, median[r, k], color=colour, lw=1, ls=":")
            label = None if r else f"ancestry {name}"
            ax.plot(grid, np.where(common[r, k], median[r, k], np.nan), color=colour, label=label)
    if not common.all():
        ax.plot([], [], color="black", lw=1, ls=":", label=f"under {RARE:.0%} of the samples")
    fitted, alone = mixed_frequencies(idata)
    ax.plot(grid, np.median(fitted, axis=0), color="black", lw=1.8, label="mixed as in the samples", zorder=3)
    ax.plot(grid, np.median(alone, axis=0), "k--", lw=1.8, label="the same, by ancestry alone", zorder=3)
    band = np.quantile(alone, [0.025, 0.975], axis=0)
    ax.fill_between(grid, *band, color="black", alpha=0.12, lw=0, label="95% band")
