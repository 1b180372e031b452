"""Pictures of a scan. Each returns its matplotlib axes."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy import special

from pymc_wf.model.process import Floats
from pymc_wf.scanning.results import COMMON, Tally, minus_log10, threshold
from pymc_wf.study.figures import BLUE, GREY, ORANGE, open_axes

HEIGHT = r"$-\log_{10}\,p$"
PIXELS = 2000, 600  # points that fall in one cell of such a lattice are drawn once
NAMED_PEAKS = 8  # more names would crowd the plot


def plot_scan(results: pd.DataFrame, *, ax: Axes | None = None, tests: int | None = None) -> Axes:
    """A Manhattan plot: −log₁₀ p along the genome, or in the table's order if it has no positions.

    The dashed line is the 5% Bonferroni threshold, and the highest peaks above it are named. To show one
    region of a scan, pass its rows, and the number of loci tested in the whole scan as `tests`.
    """
    placed = {"chrom", "pos"} <= set(results) and results["pos"].notna().all()
    tested = results.assign(place=results["pos"] if placed else np.arange(1, len(results) + 1))
    tested = tested[tested["p_value"].notna()]
    if tested.empty:
        raise ValueError("No locus of this scan has a result; see its `status` column.")
    ax = open_axes(ax, 9.0)
    tests = tests or len(tested)
    codes, names = pd.factorize(tested["chrom"] if placed else np.zeros(len(tested)), use_na_sentinel=False)
    x = _lay_out(ax, tested["place"].to_numpy(float), codes, names, placed)
    y = minus_log10(tested["p_value"].to_numpy())
    line = -np.log10(threshold(tests))
    top = 1.15 * max(y.max(), line)
    shown = _distinct(x, y)
    for parity, colour in enumerate((BLUE, GREY)):
        own = shown[codes[shown] % 2 == parity]
        ax.plot(x[own], y[own], ".", ms=7 if len(x) < 3000 else 4, mew=0, color=colour, rasterized=True)
    label = f"5% Bonferroni threshold, p = {threshold(tests):.1g}"
    ax.axhline(line, color=ORANGE, linestyle="--", linewidth=0.8, label=label)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, fontsize="small", borderaxespad=0)
    ax.set(ylabel=HEIGHT, ylim=(0, top))
    _name_peaks(ax, tested.assign(x=x, y=y, code=codes)[y >= line])
    return ax


def _lay_out(ax: Axes, places: Floats, codes: np.ndarray, names: pd.Index, placed: bool) -> Floats:
    """The loci's places on the axis, with the chromosomes end to end."""
    ax.margins(x=0.01)
    if len(names) == 1:
        unit, per = ("Mb", 1e6) if placed and np.ptp(places) > 2e5 else ("bp", 1)
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        ax.xaxis.set_major_formatter(lambda value, _: f"{value / per:,.10g}")
        ax.set_xlabel(f"position on chromosome {names[0]} ({unit})" if placed else "locus", parse_math=False)
        return places
    first, last = pd.Series(places).groupby(codes).agg(["min", "max"]).to_numpy().T
    widths = last - first + 0.1 * max(np.mean(last - first), 1)
    starts = widths.cumsum() - widths
    room = -np.inf
    ticks = {}
    for name, middle in zip(map(str, names), starts + (last - first) / 2, strict=True):
        half = (0.004 + 0.005 * len(name)) * widths.sum()  # of a label's width
        if middle - half >= room:
            ticks[middle] = name
            room = middle + half
    ax.set_xticks(list(ticks), list(ticks.values()), parse_math=False, fontsize="small")
    ax.set_xlabel("chromosome")
    return places + (starts - first)[codes]


def _distinct(x: Floats, y: Floats) -> np.ndarray:
    across, up = (
        ((v - v.min()) / (np.ptp(v) or 1) * cells).astype(np.int64)
        for v, cells in zip((x, y), PIXELS, strict=True)
    )
    return np.flatnonzero(~pd.Index(across * (PIXELS[1] + 1) + up).duplicated())


def _name_peaks(ax: Axes, significant: pd.DataFrame) -> None:
    """Name the strongest, leaving out a locus that stands under a stronger one's name."""
    (left, right) = ax.get_xlim()
    top = ax.get_ylim()[1]
    ordered = significant.sort_values(["y", "log_likelihood_ratio"], ascending=False)
    peaks = ordered[~ordered.assign(x=ordered["x"] // ((right - left) / 100)).duplicated(["code", "x"])]
    named = np.empty((0, 4))
    for name, x, y, code in peaks[["locus", "x", "y", "code"]].itertuples(index=False):
        text = str(name)[:24]
        across = (x - left) / (right - left)
        half = 0.005 * (len(text) + 1)
        middle = float(np.clip(across, half, 1 - half))
        clash = np.abs(named[:, 0] - middle) < named[:, 1] + half
        clash &= (named[:, 2] == code) | (np.abs(named[:, 3] - y / top) < 0.06)
        if len(named) < NAMED_PEAKS and not clash.any():
            named = np.vstack([named, [middle, half, code, y / top]])
            ax.annotate(
                text,
                (x, y),
                (middle, y / top + 0.02),
                textcoords="axes fraction",
                ha="center",
                fontsize="small",
                parse_math=False,
            )


def plot_qq(results: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """The p-values against those expected of neutral loci, for common alleles and for all.

    Neutral common alleles follow the diagonal. Rare ones cannot reach small p-values, and fall below it. The
    band holds 95% of each point's values if the loci are unlinked, which they seldom are.
    """
    return draw_qq(Tally.of(results), ax)


def draw_qq(tally: Tally, ax: Axes | None = None) -> Axes:
    if not tally.tests:
        raise ValueError("No locus of this scan has a result; see its `status` column.")
    ax = open_axes(ax, 4.8)
    inflation = tally.inflation()
    common = f"minor frequency ≥ {COMMON:.0%}" + (
        f", inflation {inflation:.2f}" if inflation is not None else ""
    )
    for counts, colour, label in ((tally.every, GREY, "all loci"), (tally.common, BLUE, common)):
        if total := counts.sum():
            ranks = _ranks(total)
            heights = counts.index[::-1][np.searchsorted(counts.to_numpy()[::-1].cumsum(), ranks)]
            ax.plot(minus_log10(ranks / (total + 1)), heights, ".", ms=5, mew=0, color=colour, label=label)
    ranks = _ranks(total := tally.common.sum() or tally.tests)
    low, high = [minus_log10(special.betaincinv(ranks, total + 1 - ranks, tail)) for tail in (0.025, 0.975)]
    expected = minus_log10(ranks / (total + 1))
    ax.fill_between(
        expected, low, high, color=ORANGE, alpha=0.2, linewidth=0, label="95% band if neutral and unlinked"
    )
    ax.plot(expected, expected, color=ORANGE, linewidth=0.8, zorder=1)
    if ax.get_ylim()[1] > 4 * (
        knee := max(np.ceil(expected[0]) + 2, 5)
    ):  # so that sweeps do not flatten the rest
        ax.set_yscale("symlog", linthresh=knee, linscale=2)
        ax.minorticks_off()
        ticks = [
            *range(0, int(knee) + 1, 2),
            *(tick for tick in (20, 50, 100, 300) if tick < ax.get_ylim()[1]),
        ]
        ax.set_yticks(ticks, [str(tick) for tick in ticks])
    ax.set(xlabel=f"expected {HEIGHT}", ylabel=f"observed {HEIGHT}", xlim=0, ylim=0)
    ax.legend(frameon=False, fontsize="small", loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0)
    return ax


def _ranks(total: float) -> Floats:
    """Every one of the first few hundred, and then enough to draw a line."""
    return np.unique(np.geomspace(1, total, 3000).round())
