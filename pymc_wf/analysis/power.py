"""wf.power: how likely a planned study is to detect selection, and how well it would measure it."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pymc_wf.analysis.simulate import Plan
from pymc_wf.model import checks
from pymc_wf.scanning.scan import scan
from pymc_wf.study.options import Options
from pymc_wf.study.progress import tracking

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The usual values of s, as changes in the log odds over the study.
USUAL_SWEEPS = (0, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6)


def power(
    design: pd.DataFrame,
    *,
    s: Any = None,
    start_frequency: Any = "Uniform(0.1, 0.9)",
    loci: int = 1000,
    alpha: float = 0.05,
    random_seed: Any = None,
    progressbar: bool = True,
    **options: Any,
) -> pd.DataFrame:
    """Simulate loci under each value of s, scan them, and count how often selection is detected.

    Parameters
    ----------
    design, start_frequency, **options
        As for :func:`simulate`, with the options that :func:`scan` takes.
    s : list of numbers
        By default ten values, from 0 to one that would take an allele from 5% to 95% over the study.
    loci : int
        For each value.
    alpha : float
        The p-value below which selection counts as detected; for a genome, try 5e-8.

    Returns
    -------
    DataFrame by `s`. `power` is the share of all the loci that were detected, and `power_error` its standard
    error. `interval_width` is the median width of the 95% interval, and `coverage` how often it held s.
    """
    stated = Options(**options)
    stated.require_scannable()
    if stated.by:
        raise ValueError("`by` does not apply to power, which is for one s; give the design of one group.")
    checks.require("`alpha`", alpha, 0 < alpha < 1, "give a probability such as 0.05.")
    plan, rng, rows = Plan(design, stated, start_frequency), np.random.default_rng(random_seed), []
    if s is None:
        generations = np.ptp(plan.design.dates) / plan.design.population.generation(stated.time_unit)
        s = [float(f"{sweep * stated.ploidy / generations:.2g}") for sweep in USUAL_SWEEPS]
    values = np.unique(checks.finite("`s`", s))
    with tracking(progressbar) as tracker:
        blocks = [plan.draw(value, loci, rng) for value in tracker.follow(values, "Simulations", len(values))]
    # These loci are not a genome: nothing is to be learnt from them, and no single one matters.
    found = scan(blocks, learn=False, redo_below=0, progressbar=progressbar, **options)
    for value, (_, own) in zip(values, found.groupby(np.arange(len(found)) // loci), strict=True):
        detected, fitted = (own["p_value"] < alpha).mean(), own.dropna(subset="s")
        covered = (fitted["s_low"] <= value) & (value <= fitted["s_high"])
        width = (fitted["s_high"] - fitted["s_low"]).median()
        rows.append((detected, np.sqrt(detected * (1 - detected) / loci), width, covered.mean()))
    table = pd.DataFrame(
        rows, pd.Index(values, name="s"), ["power", "power_error", "interval_width", "coverage"]
    )
    return table.assign(alpha=alpha)


def plot_power(table: pd.DataFrame, *, ax: "Axes | None" = None) -> "Axes":
    """The chance of detection against s, from the table of :func:`power`, with the interval's width."""
    from pymc_wf.study.figures import BLUE, GREY, ORANGE, open_axes

    table, ax = table.set_index("s") if "s" in table else table, open_axes(ax, 6)
    label = f"chance of p < {table['alpha'].iloc[0]:g}, 95% interval"
    drawn = ax.errorbar(
        table.index, table["power"], 1.96 * table["power_error"], fmt="o-", ms=4, color=BLUE, label=label
    )
    ax.grid(axis="y", color=GREY, ls=":", lw=0.5)
    ax.set(xlabel="s", ylabel="power", ylim=(0, 1.03))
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
    beside.set_ylabel("width of the 95% interval for s")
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
