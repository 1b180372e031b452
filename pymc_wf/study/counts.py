"""One locus's counts, on the grid of its samples."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pymc_wf.model.process import Floats, Ints
from pymc_wf.readers.likelihoods import COLUMNS
from pymc_wf.study import columns
from pymc_wf.study.options import Options
from pymc_wf.study.samples import Samples

LISTED_LOCI = 10  # in a message


@dataclass(frozen=True, eq=False)
class LocusCounts:
    table: pd.DataFrame  # the rows that the samples were laid out from; the index has their first order
    n: Ints  # (R, T)
    count: Ints
    likelihoods: Floats | None  # (R, T, 3), NaN where a sample has only its count

    @staticmethod
    def of(table: pd.DataFrame, samples: Samples) -> "LocusCounts":
        likelihoods = None
        if has_likelihoods(table):
            likelihoods = samples.add_up(table[list(COLUMNS)].to_numpy(float))
            likelihoods[~samples.held] = np.nan
        n, count = (samples.add_up(table[name].to_numpy(np.int64)) for name in ("n", "count"))
        return LocusCounts(table, n, count, likelihoods)

    @property
    def name(self) -> str:
        return str(self.table["locus"].iloc[0])

    @property
    def carriers(self) -> Ints:
        """The columns in which the allele is seen."""
        return np.flatnonzero(self.count.any(axis=0))


def has_likelihoods(table: pd.DataFrame) -> bool:
    return COLUMNS[0] in table and bool(table[COLUMNS[0]].notna().any())


def one_genotype_a_row(table: pd.DataFrame) -> bool:
    """Whether each row may be one individual, or a tally of those with one genotype, and so no sample."""
    n, count = table["n"], table["count"]
    return bool(((count == 0) | (count == n) | (2 * count == n)).all())


def add_note(table: pd.DataFrame, note: str) -> None:
    """A sentence for the report, beside those of the reader."""
    table.attrs["notes"] = [*table.attrs.get("notes", ()), note]


def locus_rows(data: pd.DataFrame, options: Options) -> pd.DataFrame:
    """The rows of one locus that a fit uses, in an order that does not depend on the table's."""
    table = columns.tidy(data, options).reset_index(drop=True)
    loci = table["locus"].astype(str).unique()
    if len(loci) > 1:
        listed = ", ".join(loci[:LISTED_LOCI]) + (", ..." if len(loci) > LISTED_LOCI else "")
        raise ValueError(f"The data have {len(loci)} loci ({listed}); choose one with `locus`.")
    called = table["n"] > 0
    if not called.any():
        raise ValueError("No sample has a call at this locus; choose another.")
    if not called.all():
        add_note(table, f"Left out {(~called).sum():,} rows with no call.")
    table = table[called]
    inside = columns.in_window(table, options)
    if not inside.all():
        add_note(table, f"Left out {(~inside).sum():,} rows outside the window.")
    return _interleaved(table[inside], options)


def _interleaved(table: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Each date's carriers spread evenly among its other rows.

    Taken one after another, a thousand rows without the allele would leave no probability, in floating point,
    for the frequency that the rest then show.
    """
    numbers = table.select_dtypes("number").columns.drop(["n", "count"])
    table = table.sort_values(["n", "count", *numbers])
    keys = dict.fromkeys(name for name in ("time", "replicate", options.by, "n", "count") if name in table)
    alike = table.groupby(list(keys), dropna=False, observed=True)["n"]
    place = (alike.cumcount() + 0.5) / alike.transform("size")
    return table.iloc[np.argsort(place.to_numpy(), kind="stable")]
