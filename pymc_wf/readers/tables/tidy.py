"""The one path from a table, whether a file, a workbook or a DataFrame, to the tidy table that is fitted."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.model.dates import TIME_UNITS
from pymc_wf.readers.likelihoods import (
    COLUMNS,
    check_against_calls,
    for_chromosomes,
    likelihood_columns,
    table_likelihoods,
    with_calls,
)
from pymc_wf.readers.ploidy import KINDS
from pymc_wf.readers.samples import SAMPLE_ROLES, SHEET_OPTIONS, describe_rows, has_dates, other_columns
from pymc_wf.readers.series import check_series
from pymc_wf.readers.sheets.dates import check_dates
from pymc_wf.readers.sheets.headings import IDENTIFIERS, Roles, column_names, key
from pymc_wf.readers.sheets.layout import Header, read_sheet
from pymc_wf.readers.sheets.lines import FilePath
from pymc_wf.readers.sheets.sheet import Sheet, log
from pymc_wf.readers.tables.counts import allele_counts, has_counts
from pymc_wf.readers.tables.genotypes import genotype_counts
from pymc_wf.readers.tables.loci import name_loci, places, rows_of
from pymc_wf.readers.tables.tallies import TALLIES, tally_column, totals_genotypes
from pymc_wf.readers.tables.wide import is_wide, lengthen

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
CALL_OPTIONS = ("allele", "pseudo_haploid", "diploid_calls")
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
    planned: bool = False,
) -> pd.DataFrame:
    """A DataFrame read as a file would be, and checked to hold one series for each locus and replicate.

    `used` are further columns that the model takes. With `keep_invalid` a bad count is left for a scan to
    mark. A `planned` study may be dated in the future. ``attrs["notes"]`` says what was left out, converted
    or pooled.
    """
    if not isinstance(frame, pd.DataFrame):
        raise ValueError(
            f"data is {str(frame)[:60]!r}; give a DataFrame of time, n and count, as wf.read_table returns."
        )
    # A table that was read in one unit is not converted again: the user's other dates may be in either.
    if "time_unit" in frame and len(units := frame["time_unit"].unique()) == 1 and units[0] in TIME_UNITS:
        check_dates(frame[["time_unit"]].iloc[:1].assign(time=np.nan), time_unit)
    table = tidy_table(frame, locus, time_unit, {}, used, keep_invalid, planned)
    notes = [note for note in table.attrs.pop("notes") if not note.startswith("Pooled")]
    table.attrs["notes"] = notes + check_series(table, used)
    return table


def tidy_table(
    source: FilePath | pd.DataFrame,
    locus: Any,
    time_unit: str | None,
    options: dict[str, Any],
    used: Collection[str] = (),
    keep_invalid: bool = False,
    planned: bool = False,
) -> pd.DataFrame:
    """What `read_table` returns. Nothing is pooled yet, so it may still hold several populations."""
    reading = {name: options.pop(name) for name in SHEET_OPTIONS if name in options}
    calls = {name: options.pop(name) for name in CALL_OPTIONS if name in options}
    sex_chromosome, likelihoods = options.pop("sex_chromosome", None), options.pop("likelihoods", True)
    roles = column_names(options, TABLE_ROLES)
    table = _long_sheet(source, roles, likelihoods, reading)
    table, loci, spent = _chosen_loci(table, locus, named=bool(roles["locus"]))
    dated, described = describe_rows(table, time_unit, planned)
    table = table if dated.all() else table.rows(dated)
    columns = {"locus": loci[dated]} | described | places(table, sex_chromosome)
    observed, read = _observations(table, columns, roles, calls, likelihoods, keep_invalid)
    columns = dict.fromkeys(("locus", "time", "n", "count")) | columns | observed
    kept = other_columns(table, [*(set(columns) - {"locus"}), *spent, *read])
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


def _long_sheet(
    source: FilePath | pd.DataFrame, roles: Roles, likelihoods: bool, reading: dict[str, Any]
) -> Sheet:
    def complete(found: Collection[str], headings: Sequence[str]) -> bool:
        observed = (
            "genotype" in found or has_counts(found) or (likelihoods and likelihood_columns(list(headings)))
        )
        return bool(has_dates(found) and observed) or is_wide(found, headings)

    table = read_sheet(source, Header(roles, complete, NEEDS), **reading)
    if "inheritance" in table and not set(table.distinct("inheritance")[1]) <= {"", *KINDS}:  # as "recessive"
        table.cells = table.cells.rename(columns={"inheritance": "inheritance_given"})
    if not has_dates(table.cells):
        table = lengthen(table, TABLE_ROLES)
        table.decimal = reading.get("decimal") or table.decimal_mark(("time", "frequency"), table.decimal)
    return table


def _chosen_loci(table: Sheet, locus: Any, named: bool) -> tuple[Sheet, np.ndarray, list[str]]:
    """The rows of the loci asked for, each row's locus, and the columns that this used up."""
    loci, spent = name_loci(table, only=named)
    if loci is None:
        from_file = table.place == "line"
        if from_file:
            log.info("%s has no locus column, so all its rows are one locus.", table.path)
        return (
            table,
            np.full(len(table), locus or (Path(table.path).stem if from_file else "the allele"), object),
            [],
        )
    if locus is None:
        return table, loci, spent
    keep = rows_of(loci, locus)
    return table.rows(keep), loci[keep], spent


def _observations(
    table: Sheet,
    columns: dict[str, Any],
    roles: Roles,
    calls: dict[str, Any],
    likelihoods: bool,
    keep_invalid: bool,
) -> tuple[dict[str, Any], list[str]]:
    """`n`, `count` and what comes with them, and the columns that this used up."""
    spelt = likelihood_columns(list(table.cells)) if likelihoods else None
    values, spent = (table_likelihoods(table, *spelt), list(spelt[1])) if spelt else (None, [])
    if roles["genotype"] or not has_counts(table.cells) or totals_genotypes(table, columns):
        tally = tally_column(table, columns, named=bool(roles["tally"])) if "genotype" in table else None
        found = genotype_counts(table, pd.DataFrame(columns), tally, values, **calls)
        spent += [*TALLIES, *["genotype"] * bool(tally)]
    elif calls.get("allele") or calls.get("pseudo_haploid"):
        raise ValueError(
            f"{table.path} gives counts, so `allele` and `pseudo_haploid`, for genotypes, do not apply."
        )
    else:
        n, count = allele_counts(table, keep_invalid)
        if values is not None:
            filled = with_calls(n, count, values)
            n, count = (np.where(n == 0, new, own) for new, own in zip(filled, (n, count), strict=True))
        found = {"n": n, "count": count}
    if values is not None:
        check_against_calls(table, spent[0], found["n"], found["count"], values)
        found |= dict(zip(COLUMNS, for_chromosomes(found["n"], values).T, strict=True))
    return found, spent
