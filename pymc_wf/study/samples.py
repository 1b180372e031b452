"""The one layout of a study's samples, which every entry point shares.

A table has a row for each sample. The engines want a grid of R *series*, which are populations, by T
*columns*, which are dates, oldest first. Rows share a cell where their sum says all that they do. Otherwise
they take neighbouring columns of one date. A cell with no row holds no calls.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pymc_wf.model.dates import direction
from pymc_wf.model.process import Floats, Ints
from pymc_wf.study import columns, refusals, repeats
from pymc_wf.study.options import Options


@dataclass(frozen=True, eq=False)
class Samples:
    cells: Ints  # for each row of the table, series × T + column, or −1 if it is not used
    dates: Floats  # (T,)
    oldest: Floats  # (T,): the ends of each date's range, if it is to be inferred
    youngest: Floats
    normal: np.ndarray  # (T,): whether the date is normal within its range, rather than flat
    series: pd.DataFrame  # a row for each, with its `replicate` and its `group` if there are any
    founders: Ints  # (R,): series that listed one base sample have one number
    pool_size: Ints  # (R, T): chromosomes, or 0 where `n` itself counts chromosomes
    errors: Floats | None  # (2, R, T): the table's rates towards the allele and away; NaN where it has none
    ancestries: list[str]  # none, unless the samples differ in them
    weights: Floats  # (R, T, paths of a series): each ancestry's share, or else 1
    covariates: Floats  # (R, T, C)
    notes: list[str]
    apart: bool | None  # as it was asked for

    @staticmethod
    def of(
        table: pd.DataFrame,
        options: Options,
        *,
        apart: bool | None = None,
        counts: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> "Samples":
        """`apart` says whether alike rows stay apart; by default only pools and overdispersed ones do.

        `counts` are `n` and `count` (loci, rows), in which a repeated base sample is sought.
        """
        notes: list[str] = []
        used = np.flatnonzero(columns.in_window(table, options))
        rows = table.iloc[used]
        series, labels = _number_series(rows, options)
        ranges = columns.date_ranges(rows, options, notes)
        pools = columns.pool_sizes(rows, options)
        errors = columns.error_rates(rows, options)
        ancestries, weights = columns.ancestry(rows)
        covariates = columns.covariates(rows, options)

        original = np.arange(len(rows))
        if counts is not None and options.founder != "separate":
            n, count = (values[:, used] for values in counts)
            original = repeats.originals(series, ranges["time"].to_numpy(), n, count)
        kept = original == np.arange(len(rows))
        if not kept.all():
            notes.append(
                f"Counted once a first sample that is listed again in {(~kept).sum():,} rows, under other "
                "replicates; if those are samples of their own, give `founder` separate."
            )
        founders = np.arange(len(labels))
        founders[series[~kept]] = series[original[~kept]]

        # Rows of one column are alike in all that is not a count.
        settings = np.column_stack([*(() if errors is None else errors), weights, covariates])
        keys = pd.concat([ranges, pd.DataFrame(np.nan_to_num(settings, nan=-1))], axis=1)
        if apart or pools.any() or (apart is None and options.overdispersed):
            keys = ranges.assign(tie=_ties(ranges[kept], series[kept]))
        uncertain = (ranges["oldest"] < ranges["youngest"]).to_numpy()
        if uncertain.any():  # each such date is a parameter of its own
            keys = keys.assign(own_series=series * uncertain)
            keys["own_row"] = _ties(keys, series) * uncertain
        column, dated = _number_columns(keys[kept], options)

        cells = np.full(len(table), -1)
        cells[used[kept]] = series[kept] * len(dated) + column

        def on_grid(values: np.ndarray, blank: float) -> np.ndarray:
            grid = np.full((len(labels), len(dated), *values.shape[1:]), blank, values.dtype)
            grid[series[kept], column] = values[kept]
            return grid

        forward = direction(options.time_unit)
        dates, oldest, youngest = forward * dated[["time", "oldest", "youngest"]].to_numpy(float).T + 0.0
        return Samples(
            cells=cells,
            dates=dates,
            oldest=oldest,
            youngest=youngest,
            normal=dated["normal"].to_numpy(bool),
            series=labels,
            founders=founders,
            pool_size=on_grid(pools, 0),
            errors=None if errors is None else np.array([on_grid(rates, math.nan) for rates in errors]),
            ancestries=ancestries,
            weights=on_grid(weights, 1 / weights.shape[1]),
            covariates=on_grid(covariates, 0.0),
            notes=notes,
            apart=apart,
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.series), len(self.dates)

    @cached_property
    def held(self) -> np.ndarray:
        """Which cells (R, T) hold a row."""
        return self.add_up(np.ones(len(self.cells))) > 0

    @cached_property
    def distinct_dates(self) -> Floats:
        """Those of the samples, oldest first."""
        return pd.unique(self.dates[self.held.any(axis=0)])

    @property
    def ranged(self) -> Ints:
        """The columns whose date is to be inferred."""
        return np.flatnonzero(self.oldest != self.youngest)

    @property
    def names(self) -> list[object]:
        """A name for each series."""
        if self.series.shape[1] == 1:
            return self.series.iloc[:, 0].tolist()
        return ["/".join(map(str, labels)) for labels in self.series.to_numpy(object)]

    @property
    def is_base(self) -> np.ndarray:
        """Which series were sampled only at the first date, and so can say nothing of selection."""
        return self.held[:, self.dates != self.distinct_dates[0]].sum(axis=1) == 0

    @property
    def traits(self) -> list[str]:
        """Those of its features that an engine may refuse."""
        present = {
            refusals.ANCESTRY: len(self.ancestries),
            refusals.REPLICATES: len(self.series) > 1,
            refusals.POOLS: self.pool_size.any(),
        }
        return [name for name in present if present[name]]

    def by_founder(self, choice: str) -> list[Ints]:
        """The sets of series that began at one frequency, under a value of the option `founder`.

        Series that listed one base sample are never parted.
        """
        labels = self.founders
        if choice == "shared":
            labels = np.zeros_like(labels)
        elif choice == "group" and "group" in self.series:
            labels = self.series.groupby("group").ngroup().to_numpy()[self.founders]
        return [np.flatnonzero(labels == label) for label in np.unique(labels)]

    def add_up(self, values: np.ndarray) -> np.ndarray:
        """The sum in each cell (R, T, ...) of a value for each row."""
        used = self.cells >= 0
        grid = np.zeros((math.prod(self.shape), *values.shape[1:]), values.dtype)
        np.add.at(grid, self.cells[used], values[used])
        return grid.reshape(*self.shape, *values.shape[1:])

    def by_row(self, grid: np.ndarray) -> np.ndarray:
        """The value (..., R, T) of each used row's cell."""
        return grid.reshape(*grid.shape[:-2], -1)[..., self.cells[self.cells >= 0]]


def _number_series(rows: pd.DataFrame, options: Options) -> tuple[Ints, pd.DataFrame]:
    """Each row's series, and the labels of each series, in their order."""
    named = {"group": columns.group_column(rows, options), "replicate": "replicate"}
    if named["group"] == "replicate":
        del named["replicate"]
    labels = pd.DataFrame({role: rows[name].to_numpy() for role, name in named.items() if name in rows})
    if labels.empty:
        return np.zeros(len(rows), np.int64), pd.DataFrame(index=[0])
    for role in labels:
        if (labels[role].isna() | (labels[role] == "")).any():
            raise ValueError(f"A row has no {named[role]}; fill it in on every row.")
    grouped = labels.groupby(list(labels), observed=True)
    return grouped.ngroup().to_numpy(), grouped.size().index.to_frame(index=False)


def _ties(keys: pd.DataFrame, series: Ints) -> pd.Series:
    """How many earlier rows of its series each row agrees with."""
    return keys.groupby([series, *(keys[name] for name in keys)], dropna=False).cumcount()


def _number_columns(keys: pd.DataFrame, options: Options) -> tuple[Ints, pd.DataFrame]:
    """Each row's column, and each column's date and range, with time running forward."""
    grouped = keys.groupby(list(keys))
    column = grouped.ngroup().to_numpy()
    dated = grouped.size().index.to_frame(index=False)[["time", "oldest", "youngest", "normal"]]
    if options.date_ranges and not options.born:
        # The standing frequency needs a date that precedes every sample, however they come to be ordered.
        origin = dated["oldest"].min()
        no_calls = pd.DataFrame({"time": [origin], "oldest": origin, "youngest": origin, "normal": False})
        return column + 1, pd.concat([no_calls, dated], ignore_index=True)
    return column, dated
