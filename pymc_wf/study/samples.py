"""One locus of a tidy table as arrays, in an order that does not depend on the order of its rows."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.model import checks
from pymc_wf.model.dates import direction
from pymc_wf.study.options import Options

log = logging.getLogger("pymc_wf")

RANGE = ["time_oldest", "time_youngest"]


@dataclass(frozen=True)
class Samples:
    """T columns, oldest first. With R replicates `n`, `count` and `pool_size` have shape (R, T)."""

    locus: str
    rows: int  # of the table
    dates: np.ndarray
    oldest: np.ndarray  # the ends of each date's range
    youngest: np.ndarray
    replicates: list[Any] | None
    n: np.ndarray
    count: np.ndarray
    pool_size: Any

    @property
    def carriers(self) -> np.ndarray:
        """The columns in which the allele is seen."""
        return np.flatnonzero(np.atleast_2d(self.count).any(axis=0))


def in_window(dates: Any, window: Sequence[float] | None) -> np.ndarray:
    """Which dates lie between the two of `window`, ends included."""
    if window is None:
        return np.ones(len(dates), dtype=bool)
    if np.shape(window) != (2,):
        raise ValueError(f"`window` is {window!r}; give two dates.")
    inside = np.asarray((dates >= min(window)) & (dates <= max(window)))
    if not inside.any():
        raise ValueError(
            f"`window` is {min(window):g} to {max(window):g} but the dates run from {dates.min():g} to "
            f"{dates.max():g}; give it in their unit."
        )
    return inside


def check_direction(table: pd.DataFrame, time_unit: str) -> None:
    """Date ranges show which way a table's time runs, so hold the stated unit to them."""
    if set(RANGE) <= set(table):
        backward = table[direction(time_unit) * (table["time_youngest"] - table["time_oldest"]) < 0]
        if len(backward):
            oldest, youngest = backward[RANGE].iloc[0]
            raise ValueError(
                f"A sample has time_oldest {oldest:g} and time_youngest {youngest:g}, but in {time_unit} the "
                "first is the later date. Correct `time_unit`, or the two columns."
            )


def select_samples(data: pd.DataFrame, options: Options) -> Samples:
    """The called samples of one locus. Those of one date are summed, unless they are pools or have ranges."""
    locus, table = one_locus(data, options.locus)
    table = _usable_rows(table, options)
    rows, forward = len(table), direction(options.time_unit)
    labels = sorted(table["replicate"].unique().tolist()) if "replicate" in table else [0]
    if len(labels) > 1 and (options.born or options.date_ranges):
        raise ValueError(f"{locus} has replicates, which need `start` standing and no `date_ranges`.")
    pools = options.pool_size
    table = pd.DataFrame(
        {
            "time": forward * table["time"],
            "oldest": forward * table["time_oldest" if options.date_ranges else "time"],
            "youngest": forward * table["time_youngest" if options.date_ranges else "time"],
            "replicate": pd.Index(labels).get_indexer(table["replicate"]) if len(labels) > 1 else 0,
            "n": table["n"],
            "count": table["count"],
            "pool": checks.pool_size(
                table[pools] if isinstance(pools, str) else 1 if pools is None else pools
            ),
        }
    )
    if options.date_ranges and not options.born:
        # The standing frequency needs a date that precedes every sample, however they are ordered.
        table = table.reset_index(drop=True)
        table.loc[len(table)] = [table["oldest"].min()] * 3 + [0, 0, 0, 1]
    table = table.sort_values(list(table))
    key = ["time", "oldest", "youngest"]
    apart = (table["oldest"] < table["youngest"]) | (pools is not None)
    table["tie"] = table.groupby([*key, "replicate"]).cumcount() * apart
    cells = table.groupby(["replicate", *key, "tie"])[["n", "count", "pool"]].sum()
    cells = cells.unstack("replicate", fill_value=0).sort_index()
    n, count, pool = (cells[name].to_numpy(np.int64).T for name in ("n", "count", "pool"))
    if len(labels) == 1:
        n, count, pool = n[0], count[0], pool[0]
    dates, oldest, youngest = (forward * cells.index.get_level_values(name).to_numpy(float) for name in key)
    return Samples(
        locus, rows, dates + 0.0, oldest, youngest, labels if len(labels) > 1 else None, n, count,
        None if pools is None else np.maximum(pool, 1),
    )  # fmt: skip


def one_locus(data: pd.DataFrame, locus: str | None) -> tuple[str, pd.DataFrame]:
    """The name and rows of the chosen locus, or of the only one."""
    if not isinstance(data, pd.DataFrame) or not {"time", "n", "count"} <= set(data) or data.empty:
        raise ValueError(
            f"data is {str(data)[:60]!r}; give a DataFrame of time, n and count, as wf.read_table returns."
        )
    if "locus" not in data:
        return locus or "the allele", data
    names = data["locus"].map(str)
    loci = names.unique()
    listed = ", ".join(loci[:10]) + (", ..." if len(loci) > 10 else "")
    if locus is None and len(loci) > 1:
        raise ValueError(f"The data have {len(loci)} loci ({listed}); choose one with `locus`.")
    if locus is not None and str(locus) not in loci:
        raise ValueError(f"`locus` is {locus!r} but the data have {listed}.")
    name = loci[0] if locus is None else str(locus)
    return name, data[names == name]


def _usable_rows(table: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Check the rows, and leave out those with no call or outside the window."""
    ends = RANGE if options.date_ranges else []
    for name in [*ends, *([options.pool_size] if isinstance(options.pool_size, str) else [])]:
        if name not in table:
            option = "date_ranges" if name in ends else "pool_size"
            raise ValueError(f"`{option}` needs the column {name!r}; the data have {', '.join(table)}.")
    if "replicate" in table and table["replicate"].isna().any():
        raise ValueError("A row has no replicate; fill it in on every row.")
    n, count = checks.counts(table["n"], table["count"], len(table))
    table = table.assign(
        n=n, count=count, **{name: checks.times(table[name], name) for name in ["time", *ends]}
    )
    check_direction(table, options.time_unit)
    inside = in_window(table["time"], options.window)
    for left_out, why in ((~inside, "outside the window"), (inside & (n == 0), "with no call")):
        if left_out.any():
            log.info("Left out %d rows %s.", left_out.sum(), why)
    table = table[inside & (n > 0)]
    if table.empty:
        raise ValueError("No sample has a call at this locus; choose another.")
    if not ends and set(RANGE) <= set(table) and (table["time_oldest"] != table["time_youngest"]).any():
        log.info("Taking each sample's time as exact; `date_ranges` would infer it within its range.")
    return table


def group_dates(dates: np.ndarray, n: np.ndarray) -> list[np.ndarray]:
    """Runs of neighbouring columns that hold enough chromosomes to show a frequency.

    A series of up to 20 dates keeps them apart. No run covers more than an eighth of the series.
    """
    distinct = len(np.unique(dates))
    enough = 1 if distinct <= 20 else min(30, n.sum() / 10)
    if distinct > 100:
        enough = max(enough, n.sum() / 100)
    widest = 0 if distinct <= 20 else np.ptp(dates) / 8
    groups: list[list[int]] = []
    held = 0
    for i in np.flatnonzero(n).tolist():
        tied = bool(groups) and dates[i] == dates[groups[-1][-1]]
        if not groups or (not tied and (held >= enough or abs(dates[i] - dates[groups[-1][0]]) > widest)):
            groups.append([])
            held = 0
        groups[-1].append(i)
        held += n[i]
    return [np.array(group) for group in groups]
