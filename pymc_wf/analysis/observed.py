"""One locus of a tidy table as arrays, in an order that does not depend on the order of its rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.model.dates import direction
from pymc_wf.readers.likelihoods import COLUMNS
from pymc_wf.study.design import Design
from pymc_wf.study.options import is_prior

RANGE = ["time_oldest", "time_youngest"]
DATE_SDS = 4.0  # a date with a standard deviation is taken to lie within this many of them


@dataclass(frozen=True)
class Observed:
    """T columns, oldest first. With R series `n`, `count` and `pool_size` have shape (R, T)."""

    dates: np.ndarray
    oldest: np.ndarray  # the ends of each date's range
    youngest: np.ndarray
    normal: np.ndarray  # whether the date is normal within its range, rather than flat
    replicates: list[Any] | None  # a name for each series
    groups: list[Any] | None  # the group of each series, under the option `by`
    n: np.ndarray
    count: np.ndarray
    pool_size: Any
    errors: Any  # (2, ..., T): see `Design.own_errors`
    likelihoods: Any  # (..., T, 3)
    ancestry: dict[str, np.ndarray]  # each one's proportions (..., T), if the samples differ in them

    @property
    def carriers(self) -> np.ndarray:
        """The columns in which the allele is seen."""
        return np.flatnonzero(np.atleast_2d(self.count).any(axis=0))

    @property
    def ranged(self) -> np.ndarray:
        """The columns whose date is to be inferred."""
        return np.flatnonzero(self.oldest != self.youngest)


def add_note(table: pd.DataFrame, note: str) -> None:
    """A sentence for the report, beside those of the reader."""
    table.attrs["notes"] = [*table.attrs.get("notes", ()), note]


def called_rows(table: pd.DataFrame) -> pd.DataFrame:
    """The rows with a call, of a tidy table that must hold one locus."""
    if len(loci := table["locus"].astype(str).unique()) > 1:
        listed = ", ".join(loci[:10]) + (", ..." if len(loci) > 10 else "")
        raise ValueError(f"The data have {len(loci)} loci ({listed}); choose one with `locus`.")
    if not (called := table["n"] > 0).any():
        raise ValueError("No sample has a call at this locus; choose another.")
    if not called.all():
        add_note(table, f"Left out {(~called).sum():,} rows with no call.")
    return table[called]


def _date_ranges(table: pd.DataFrame, design: Design) -> dict[str, Any]:
    """Each row's time, the ends of its range and whether it is normal there, all running forward."""
    forward = direction(design.unit)
    time = forward * table["time"].to_numpy()
    oldest, youngest = (forward * table[end].to_numpy(float) if end in table else time for end in RANGE)
    spread = DATE_SDS * np.nan_to_num(table["time_sd"].to_numpy(float)) if "time_sd" in table else 0 * time
    normal = ~(oldest < youngest) & (spread > 0)
    uncertain = (normal | (oldest < youngest)).any()
    if not design.options.date_ranges:
        if uncertain:
            add_note(
                table, "Each sample's time is taken as exact; `date_ranges` would infer it within its range."
            )
        return {"time": time, "oldest": time, "youngest": time, "normal": False}
    if not uncertain:
        raise ValueError(
            "`date_ranges` is set but every date is exact; leave it out, or give the columns time_oldest and "
            "time_youngest, or time_sd."
        )
    oldest, youngest = (np.where(np.isnan(end), time, end) for end in (oldest, youngest))
    oldest, youngest = np.where(normal, [time - spread, time + spread], [oldest, youngest])
    return {"time": time, "oldest": oldest, "youngest": youngest, "normal": normal}


def _series(table: pd.DataFrame, by: str | None) -> tuple[Any, list[Any] | None, list[Any] | None]:
    """Each row's series, and each series' name and group."""
    keys = list(dict.fromkeys(name for name in (by, "replicate") if name in table))
    for name in keys:
        if (table[name].isna() | (table[name] == "")).any():
            raise ValueError(f"A row has no {name}; fill it in on every row.")
    if not keys:
        return 0, None, None
    grouped = table.groupby(keys, observed=True)
    labels = grouped.size().index.to_frame(index=False)
    if by is not None and labels[by].nunique() < 2:
        raise ValueError(f"`by` is {by!r}, but that column has one value at this locus; leave it out.")
    names = labels[keys[0]] if len(keys) == 1 else labels.map(str).agg("/".join, axis=1)
    groups = None if by is None else labels[by].tolist()
    return grouped.ngroup().to_numpy(), names.tolist() if len(names) > 1 else None, groups


def lay_out(table: pd.DataFrame, design: Design) -> Observed:
    """Rows of one series and date are summed where their sum says all that they do."""
    options, pools, errors = design.options, design.pool_sizes(table), design.own_errors(table)
    series, replicates, groups = _series(table, options.by)
    if replicates and (options.born or options.date_ranges):
        raise ValueError("The locus has replicates, which need `start` standing and no `date_ranges`.")
    counts = {"n": table["n"].to_numpy(), "count": table["count"].to_numpy(), "pool": pools}
    settings = {} if errors is None else {"towards": errors[0], "away": errors[1]}
    if COLUMNS[0] in table and table[COLUMNS[0]].notna().any():
        settings |= {name: table[name].to_numpy(float) for name in COLUMNS}
    names, shares = design.ancestry(table) or ([], np.empty((0, 0)))
    present = {name: share for name, share in zip(names, shares.T, strict=True) if share.any()}
    settings |= {f"ancestry_{name}": share for name, share in present.items()}
    rows = pd.DataFrame({**_date_ranges(table, design), "series": series, **counts, **settings})
    if options.date_ranges and not options.born:
        # The standing frequency needs a date that precedes every sample, however they are ordered.
        rows.loc[len(rows)] = [rows["oldest"].min()] * 3 + [False, 0, 0, 0, 0] + [np.nan] * len(settings)
    rows, key = rows.sort_values(list(rows)), ["time", "oldest", "youngest", "normal"]
    overdispersed = is_prior(options.overdispersion) or options.overdispersion > 0
    apart = (rows["oldest"] < rows["youngest"]) | bool(pools.any() or settings or overdispersed)
    rows["tie"] = rows.groupby([*key, "series"]).cumcount() * apart
    grouped = rows.groupby(["series", *key, "tie"])[[*counts, *settings]]
    cells = grouped.sum(min_count=1).unstack("series").sort_index()

    def arrays(*names: str) -> np.ndarray:
        return np.array([cells[name].to_numpy(float).T[... if replicates else 0] for name in names])

    n, count, pool = np.nan_to_num(arrays(*counts)).astype(np.int64)
    time, oldest, youngest, normal = (cells.index.get_level_values(name).to_numpy(float) for name in key)
    dates, oldest, youngest = direction(design.unit) * np.array([time, oldest, youngest]) + 0.0
    return Observed(
        dates, oldest, youngest, normal > 0, replicates, groups, n, count,
        pool_size=np.maximum(pool, 1) if pools.any() else None,
        errors=None if errors is None else arrays("towards", "away"),
        likelihoods=np.stack(list(arrays(*COLUMNS)), axis=-1) if COLUMNS[0] in settings else None,
        ancestry={name: arrays(f"ancestry_{name}")[0] for name in present},
    )  # fmt: skip
