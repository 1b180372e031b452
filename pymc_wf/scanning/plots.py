"""Pictures of a scan. Each returns its matplotlib axes."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy import special

from pymc_wf.study.figures import BLUE, GREY, ORANGE, open_axes


def plot_scan(results: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Each locus's log-likelihood ratio along the genome, or in the table's order if it has no positions.

    The dashed line is a 5% Bonferroni threshold, which holds only if the ratios are not inflated.
    """
    ax = open_axes(ax)
    tested = results[results["log_likelihood_ratio"].notna()]
    if tested.empty:
        raise ValueError("No locus of this scan has a result; see its `status` column.")
    placed = {"chrom", "pos"} <= set(tested)
    if not placed:
        tested = tested.assign(chrom="", pos=np.flatnonzero(results["log_likelihood_ratio"].notna()) + 1)
    offset, ticks = 0, {}
    for i, (chrom, loci) in enumerate(tested.groupby("chrom", sort=False)):
        x = offset + loci["pos"].to_numpy(np.int64)
        ax.plot(x, loci["log_likelihood_ratio"], ".", ms=6, mew=0, color=(BLUE, GREY)[i % 2], rasterized=True)
        offset, ticks[str(chrom)] = x.max(), (x.min() + x.max()) / 2
    if len(ticks) > 1:
        ax.set_xticks(list(ticks.values()), list(ticks), parse_math=False)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        ax.xaxis.set_major_formatter("{x:,.0f}")
    axis = (
        "chromosome"
        if len(ticks) > 1
        else f"position on chromosome {next(iter(ticks))}"
        if placed
        else "locus"
    )
    ax.axhline(special.chdtri(1, 0.05 / len(tested)) / 2, color=ORANGE, linestyle="--", linewidth=0.8)
    ax.set_xlabel(axis, parse_math=False)
    ax.set_ylabel("log-likelihood ratio")
    return ax
