"""The one path from a table, whether a file, a workbook or a DataFrame, to the tidy table that is fitted."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.model.dates import TIME_UNITS
from pymc_wf.readers.counts import allele_counts, has_counts
from pymc_wf.readers.dates import check_dates
from pymc_wf.readers.genotypes import genotype_counts
from pymc_wf.readers.headings import column_names, key
from pymc_wf.readers.layout import Header, read_sheet
from pymc_wf.readers.lines import FilePath
from pymc_wf.readers.loci import IDENTIFIERS, name_loci, places, rows_of
from pymc_wf.readers.samples import SAMPLE_ROLES, SHEET_OPTIONS, describe_rows, has_dates, other_columns
from pymc_wf.readers.series import check_series
from pymc_wf.readers.sheet import log
from pymc_wf.readers.tallies import TALLIES, tally_column, totals_genotypes
from pymc_wf.readers.wide import is_wide, lengthen

TABLE_ROLES = (
    "locus",
    "chrom",
    "pos",
    "n",
    "count",
    "other",
    "frequency",
    "genotype",
    "tally",
    "allele",
    *SAMPLE_ROLES,
)
CALL_OPTIONS = ("allele", "pseudo_haploid", "diploid_calls", "sex_chromosome")
NEEDS = (
    "time, and either n and count, count and other, n and frequency, or genotype; or a locus and a column "
    "for each date; name columns that are called something else with `time_column`, `n_column`, "
    "`count_column` and the like"
)


def as_tidy(
    frame: pd.DataFrame,
    time_unit: str,
    *,
    locus: str | None = None,
    used: Collection[str] = (),
    keep_invalid: bool = False,
) -> pd.DataFrame:
    """A DataFrame read as a file would be, and checked to hold one series for each locus and replicate.

    `used` are further columns that the model takes. With `keep_invalid` a bad count is left for a scan to
    mark. ``attrs["notes"]`` says what was left out, converted or pooled.
    """
    if not isinstance(frame, pd.DataFrame):
        raise ValueError(
            f"data is {str(frame)[:60]!r}; give a DataFrame of time, n and count, as wf.read_table returns."
        )
    # A table that was read in one unit is not converted again: the user's other dates may be in either.
    if "time_unit" in frame and len(units := frame["time_unit"].unique()) == 1 and units[0] in TIME_UNITS:
        check_dates(frame[["time_unit"]].iloc[:1].assign(time=np.nan), time_unit)
    table = tidy_table(frame, locus, time_unit, {}, used, keep_invalid)
    notes = [note for note in table.attrs.pop("notes") if not note.startswith("Pooled")]
    table.attrs["notes"] = notes + check_series(table, used)
    return table


def _complete(found: Collection[str], headings: Sequence[str]) -> bool:
    return (has_dates(found) and ("genotype" in found or has_counts(found))) or is_wide(found, headings)


def tidy_table(
    source: FilePath | pd.DataFrame,
    locus: Any,
    time_unit: str | None,
    options: dict[str, Any],
    used: Collection[str] = (),
    keep_invalid: bool = False,
) -> pd.DataFrame:
    """What `read_table` returns. Nothing is pooled yet, so it may still hold several populations."""
    reading, calls = (
        {name: options.pop(name) for name in names if name in options}
        for names in (SHEET_OPTIONS, CALL_OPTIONS)
    )
    roles = column_names(options, TABLE_ROLES)
    table = read_sheet(source, Header(roles, _complete, NEEDS), **reading)
    if not has_dates(table.cells):
        table = lengthen(table, TABLE_ROLES)
        table.decimal = reading.get("decimal") or table.decimal_mark(("time", "frequency"), table.decimal)
    loci, spent = name_loci(table, only=bool(roles["locus"]))
    if loci is None:
        if not isinstance(source, pd.DataFrame):
            log.info("%s has no locus column, so all its rows are one locus.", source)
        loci = np.full(
            len(table),
            locus or ("the allele" if isinstance(source, pd.DataFrame) else Path(source).stem),
            object,
        )
    elif locus is not None:
        keep = rows_of(loci, locus)
        table, loci = table.rows(keep), loci[keep]
    dated, described = describe_rows(table, time_unit)
    table = table if dated.all() else table.rows(dated)
    columns = (
        {"locus": loci[dated], "time": described["time"], "n": None, "count": None}
        | described
        | places(table)
    )
    if roles["genotype"] or not has_counts(table.cells) or totals_genotypes(table, columns):
        tally = tally_column(table, columns, named=bool(roles["tally"]))
        columns |= genotype_counts(table, pd.DataFrame(columns).drop(columns=["n", "count"]), tally, **calls)
        spent += [*TALLIES, *["genotype"] * bool(tally)]
    elif calls.get("allele") or calls.get("pseudo_haploid"):
        raise ValueError(
            f"{table.path} gives counts, so `allele` and `pseudo_haploid`, for genotypes, do not apply."
        )
    else:
        columns["n"], columns["count"] = allele_counts(table, keep_invalid)
    kept = other_columns(table, [*(set(columns) - {"locus"}), *spent])
    # What is kept must not name the loci if the table is read again.
    finer = [name for name in kept if name == "locus" or (roles["locus"] and key(name) in IDENTIFIERS)]
    frame = pd.DataFrame(
        columns | {f"{name}_given" if name in finer else name: kept[name] for name in kept}, copy=False
    )
    for name, heading in table.headings.items():
        if heading in used and heading not in frame:  # an option calls it by its heading
            frame[heading] = frame["locus" if name in spent else name]
    frame.attrs["notes"] = table.notes
    return frame
