"""Pictures of what follows a scan. Each returns its matplotlib axes."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from pymc_wf.model import checks
from pymc_wf.model.dates import direction
from pymc_wf.readers.blocks import answers_to
from pymc_wf.readers.genes import read_genes
from pymc_wf.readers.sheets.lines import FilePath
from pymc_wf.readers.sheets.sheet import some
from pymc_wf.scanning.follow_up.linkage import linkage_of
from pymc_wf.scanning.follow_up.peaks import BLURRED, REACH_IN_PEOPLE, REACH_IN_POOLS
from pymc_wf.scanning.follow_up.regions import GivenSettings, Rereading, check_results, settings_of
from pymc_wf.scanning.inputs.parts import Data
from pymc_wf.scanning.plots import HEIGHT
from pymc_wf.scanning.results import minus_log10, threshold
from pymc_wf.study.figures import BLUE, GREY, ORANGE, open_axes

COLOURED = 1500  # the strongest loci of a region; the rest are grey, and are not read again
GENE_ROWS = 5  # a gene that finds no room in them is drawn without its name
ROW = 0.075  # the height of one, as a share of the p-values'
LETTER = 0.0095  # the width of a letter of a gene's name, as a share of the plot's


def plot_region(
    results: pd.DataFrame,
    data: Data,
    locus: str,
    *,
    genes: FilePath | None = None,
    flank: float | None = None,
    settings: GivenSettings = None,
    ax: Axes | None = None,
) -> Axes:
    """The p-values about one locus, coloured by each locus's linkage with it.

    Parameters
    ----------
    results, data, settings
        As in :func:`peaks`.
    locus : str
        Its name, or chrom:pos.
    genes : path, optional
        A GFF3 file, which may be gzipped. Its genes are drawn below.
    flank : float, optional
        The base pairs shown on each side: 1 Mb, or 5 Mb for pools.
    """
    check_results(results)
    record = settings_of(results, settings)
    checks.require("flank", flank, flank is None or flank > 0, "give a number of base pairs.")
    flank = flank or (REACH_IN_POOLS if "pool_size" in record else REACH_IN_PEOPLE)
    lead = _find(results, str(locus))
    near = (results["chrom"] == lead["chrom"]) & ((results["pos"] - lead["pos"]).abs() <= flank)
    loci = results[near & results["p_value"].notna()].sort_values("p_value")
    loci = pd.concat([loci[loci["locus"] == lead["locus"]], loci[loci["locus"] != lead["locus"]]])
    x = loci["pos"].to_numpy(float)
    y = minus_log10(loci["p_value"].to_numpy(float))
    track = None if genes is None else read_genes(genes, lead["chrom"], x.min(), x.max())

    names = loci["locus"].head(COLOURED).tolist()
    reading = Rereading(data, record, names)
    _, block = next(reading.regions([names]))
    linkage = linkage_of(reading.samples_of(block), block)
    error = np.sqrt(np.median(linkage.error[0]))

    ax = open_axes(ax, 9.0)
    shown = len(names) if linkage.r[0, 1:].any() else 1
    ax.plot(x[shown:], y[shown:], ".", mew=0, color=GREY, rasterized=True)
    if shown > 1:
        squares = np.maximum(linkage.r[0] ** 2 - linkage.error[0], 0)  # noise alone would add its variance
        order = 1 + np.argsort(squares[1:])
        points = ax.scatter(
            x[order], y[order], 16, squares[order], cmap="viridis", vmin=0, vmax=1, linewidths=0
        )
        label = f"r² with the marked locus\n(r ± {error:.2f}{', so only a hint' * bool(error > BLURRED)})"
        ax.figure.colorbar(points, ax=ax, label=label, pad=0.01)
    ax.plot(x[0], y[0], "D", color=ORANGE, markeredgecolor="black", markeredgewidth=0.6)
    ax.annotate(
        str(lead["locus"]), (x[0], y[0]), (0, 6), textcoords="offset points", ha="center", parse_math=False
    )
    line = -np.log10(threshold(int(results["p_value"].count())))
    ax.axhline(line, color=ORANGE, linestyle="--", linewidth=0.8)
    top = 1.12 * max(y.max(), line)
    ax.set(ylabel=HEIGHT, ylim=(0, top))
    ax.margins(x=0.02)
    ax.xaxis.set_major_locator(MaxNLocator(7, integer=True))
    ax.xaxis.set_major_formatter(lambda value, _: f"{value / 1e6:,.10g}")
    ax.set_xlabel(f"position on chromosome {lead['chrom']} (Mb)", parse_math=False)
    if track is not None and len(track):
        _draw_genes(ax, track, top)
    return ax


def _find(results: pd.DataFrame, name: str) -> pd.Series:
    if not {"chrom", "pos"} <= set(results):
        raise ValueError("`results` has no `chrom` and `pos`, so it has no regions; use plot_scan.")
    place = name.rpartition(":")[2]
    likely = results[
        results["locus"].astype(str).str.contains(name, regex=False)
        | (results["pos"] == (int(place) if place.isdecimal() else -1))
    ]
    for _, row in likely.dropna(subset=["chrom", "pos"]).iterrows():
        if name in answers_to(str(row["locus"]), row["chrom"], int(row["pos"])):
            if pd.isna(row["p_value"]):
                raise ValueError(f"`locus` is {name!r}, which was not tested; see its `status`.")
            return row
    raise ValueError(f"`locus` is {name!r}, which has no position in `results`; give a name or chrom:pos.")


def _draw_genes(ax: Axes, genes: pd.DataFrame, top: float) -> None:
    """In rows below the line of 0."""
    left, right = ax.get_xlim()
    ticks = [tick for tick in ax.get_yticks() if 0 <= tick <= top]
    ends = np.full(GENE_ROWS, -np.inf)  # of what each row holds
    deepest = 0
    for name, start, end, strand in genes.itertuples(index=False):
        text = {"+": f"{name}→", "-": f"←{name}"}.get(strand, name)
        start, end = np.clip([start, end], left, right)
        half = LETTER * (len(text) + 1) * (right - left) / 2
        middle = float(np.clip((start + end) / 2, left + half, right - half))
        free = np.flatnonzero(ends < min(start, middle - half))
        row = int(free[0]) if len(free) else GENE_ROWS
        height = -ROW * top * (row + 1)
        ax.plot([start, end], [height, height], color=BLUE, linewidth=2, solid_capstyle="projecting")
        if len(free):
            ends[row] = max(end, middle + half)
            ax.text(middle, height, text, ha="center", va="bottom", size=7, style="italic", parse_math=False)
        deepest = max(deepest, row)
    ax.axhline(0, color=GREY, linewidth=0.6)
    ax.set(xlim=(left, right), yticks=ticks, ylim=(-ROW * top * (deepest + 1.4), top))


def plot_polygenic(traits: pd.DataFrame, trait: str | None = None, *, ax: Axes | None = None) -> Axes:
    """A trait's mean polygenic score through time, and what the samples' ancestry alone would make it.

    `traits` is the table of :func:`polygenic`, and by default the trait is that with the smallest p-value.
    The bars are 95% intervals for the sampling of each period; unlike the p-value, they leave out drift.
    """
    courses = traits.attrs.get("scores")
    if not courses:
        raise ValueError("`traits` holds no scores; give the table that wf.polygenic returned.")
    rows = traits.sort_values("p_value").set_index("trait")
    trait = rows.index[0] if trait is None else trait
    if trait not in courses or trait not in rows.index:
        raise ValueError(f"`trait` is {trait!r}; give one that has a score: {some(courses)}.")
    course = pd.DataFrame(courses[trait])
    unit = traits.attrs["settings"]["time_unit"]
    ax = open_axes(ax, 6.0)
    ax.errorbar(
        course["time"],
        course["score"],
        1.96 * course["error"],
        color=BLUE,
        marker="o",
        ms=4,
        label="observed",
    )
    label = "by ancestry alone" if course["ancestry"].any() else "no change (no ancestry was found)"
    ax.plot(course["time"], course["ancestry"], color=ORANGE, linestyle="--", label=label)
    ax.xaxis.set_inverted(direction(unit) < 0)
    ax.set(xlabel=unit.replace("_", " ").replace(" bp", " BP"), ylabel="change in mean score")
    row = rows.loc[trait]
    title = f"{trait:.40}: gradient {row['gradient']:.2g}, p = {row['p_value']:.1g}"
    ax.set_title(title, size="medium", parse_math=False)
    ax.legend(frameon=False, fontsize="small")
    return ax
