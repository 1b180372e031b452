"""Each ancestry's path, their mixture in the sampled people, and what ancestry alone would have done."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pymc_wf.reporting.plots.paths import Paths
from pymc_wf.reporting.turnover import mixed_frequencies, shares_through_time
from pymc_wf.study.figures import BLUE, ORANGE

COLOURS = (BLUE, ORANGE, "#2c8a5a", "#9a5fb0", "#c2a000", "#b03060", "#17a5b5", "#7a5230")
RARE = 0.05  # an ancestry's share of the samples, below which its path is little more than extrapolation


def draw_ancestries(ax: Axes, idata: Any, paths: Paths, bands: np.ndarray) -> None:
    """`bands` (5, K, G) are the quantiles of the paths, from 2.5% to 97.5%."""
    grid, common = paths.grid, shares_through_time(idata) >= RARE
    for k, (name, colour) in enumerate(zip(paths.labels, cycle(COLOURS), strict=False)):
        ax.fill_between(grid, bands[0, k], bands[4, k], color=colour, alpha=0.16, lw=0)
        ax.plot(grid, bands[2, k], color=colour, lw=1, ls=":")
        ax.plot(grid, np.where(common[k], bands[2, k], np.nan), color=colour, label=f"ancestry {name}")
    ax.fill_between([], [], [], color="black", alpha=0.12, lw=0, label="95% band")
    if not common.all():
        ax.plot([], [], color="black", lw=1, ls=":", label=f"under {RARE:.0%} of the samples")
    fitted, alone = (np.median(draws, axis=0) for draws in mixed_frequencies(idata))
    ax.plot(grid, fitted, color="black", lw=1.8, label="mixed as in the samples", zorder=3)
    ax.plot(grid, alone, color="black", lw=1.8, ls="--", label="the same, by ancestry alone", zorder=3)
