"""The one path from a table, whether a file, a workbook or a DataFrame, to the tidy table that is fitted."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.model.dates import TIME_UNITS
from pymc_wf.readers.chromosomes import KINDS, chromosome_kinds, has_one_copy
from pymc_wf.readers.groups import codes_of, combined
from pymc_wf.readers.likelihoods import (
    COLUMNS,
    check_against_calls,
    for_chromosomes,
    likelihood_columns,
    table_likelihoods,
    with_calls,
)
from pymc_wf.readers.replicates import nest_replicates
from pymc_wf.readers.samples import SAMPLE_ROLES, describe_rows, has_dates, other_columns
from pymc_wf.readers.series import check_series
from pymc_wf.readers.sheets.dates import check_dates
from pymc_wf.readers.sheets.header import Header
from pymc_wf.readers.sheets.headings import GENOTYPE_COUNTS, IDENTIFIERS, Roles, column_names, find_roles, key
from pymc_wf.readers.sheets.layout import SHEET_OPTIONS, read_sheet
from pymc_wf.readers.sheets.lines import FilePath
from pymc_wf.readers.sheets.sheet import MAX_COUNT, Sheet, log
from pymc_wf.readers.tables.advice import what_is_lacking
from pymc_wf.readers.tables.categories import CATEGORIES, STATED, as_genotypes, as_samples, category_counts
from pymc_wf.readers.tables.counts import allele_counts, counted_genotypes, has_counts
from pymc_wf.readers.tables.doubles import refuse_repeated_people, without_doubles
from pymc_wf.readers.tables.genotypes import CallOptions, genotype_counts
from pymc_wf.readers.tables.loci import name_loci, places, rows_of
from pymc_wf.readers.tables.tallies import TALLIES, tally_column, totals_genotypes
from pymc_wf.readers.tables.wide import is_wide, lengthen

Columns = dict[str, np.ndarray]

TABLE_ROLES = (
    *("locus", "chrom", "pos", "n", "count", "other", "frequency", "genotype", "tally", "allele"),
    *SAMPLE_ROLES,
)


@dataclass(frozen=True, kw_only=True)
class TableRequest:
    """What the caller asks of a table. `read_table` and `as_tidy` describe these."""

    roles: Roles
    sheet_options: dict[str, Any]  # for `read_sheet`
    calls: CallOptions
    locus: str | Sequence[str] | None = None
    time_unit: str | None = None
    likelihoods: bool = True
    sex_chromosome: str | None = None
    sample_size: int | None = None
    keep_columns: Collection[str] = ()
    keep_invalid: bool = False
    planned: bool = False

    @classmethod
    def of(cls, **options: Any) -> "TableRequest":
        """From a reader's keyword arguments."""

        def take(names: Collection[str]) -> dict[str, Any]:
            return {name: options.pop(name) for name in names if name in options}

        own = take([about.name for about in fields(cls)])
        if (size := own.get("sample_size")) is not None and not 1 <= size <= MAX_COUNT:
            raise ValueError(f"`sample_size` is {size}; give the chromosomes in a sample.")
        sheet_options = take(SHEET_OPTIONS)
        calls = CallOptions(**take([about.name for about in fields(CallOptions)]))
        return cls(roles=_roles(options), sheet_options=sheet_options, calls=calls, **own)

    @property
    def category(self) -> str | None:
        return next((role for role in CATEGORIES if role in self.roles), None)


def _roles(options: dict[str, Any]) -> Roles:
    """The heading that the user gave for each role. Some roles exist only if they are given one."""
    three = options.pop("genotype_counts", None)
    roles = column_names(options, (*TABLE_ROLES, *CATEGORIES))
    layouts = [f"`{role}_column`" for role in ("genotype", *CATEGORIES) if roles[role]]
    if three is not None:
        if isinstance(three, str) or len(three) != 3 or len(set(three)) != 3:
            raise ValueError(
                f"`genotype_counts` is {three!r}; name three columns: the individuals with no copy of the "
                "allele, with one, and with two."
            )
        roles |= dict(zip(GENOTYPE_COUNTS, map(str, three), strict=True))
        layouts.append("`genotype_counts`")
    if len(layouts) > 1:
        raise ValueError(f"{' and '.join(layouts)} are different ways to read a table; give one.")
    for role in ("n", "count", "other"):
        parts = (roles[role] or "").split(" + ")
        if len(parts) > 1:
            roles |= {f"{role}+{i}" if i else role: part for i, part in enumerate(parts)}
    return {role: name for role, name in roles.items() if name or role not in CATEGORIES}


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
    request = TableRequest.of(
        locus=locus, time_unit=time_unit, keep_columns=used, keep_invalid=keep_invalid, planned=planned
    )
    table = tidy_table(frame, request)
    notes = [note for note in table.attrs.pop("notes") if not note.startswith("Pooled")]
    table.attrs["notes"] = notes + check_series(table, used)
    return table


def tidy_table(source: FilePath | pd.DataFrame, request: TableRequest) -> pd.DataFrame:
    """What `read_table` returns. Nothing is pooled yet, so it may still hold several populations."""
    table, loci, spent = _chosen_loci(_long_sheet(source, request), request)
    dated, described = describe_rows(table, request.time_unit, request.planned)
    table = table if dated.all() else table.rows(dated)
    columns = {"locus": loci[dated]} | described | places(table, request.sex_chromosome)
    observed, read = _observations(table, columns, request)
    columns = (
        {name: (columns | observed)[name] for name in ("locus", "time", "n", "count")} | columns | observed
    )
    kept = other_columns(table, [*(set(columns) - {"locus"}), *spent, *read])
    # What is kept must not name the loci if the table is read again.
    finer = [
        name for name in kept if name == "locus" or (request.roles["locus"] and key(name) in IDENTIFIERS)
    ]
    frame = pd.DataFrame(
        columns | {f"{name}_given" if name in finer else name: kept[name] for name in kept}, copy=False
    )
    for name, heading in table.headings.items():
        if heading in request.keep_columns and heading not in frame and name not in read:
            frame[heading] = frame["locus" if name in spent else name]  # an option calls it by its heading
    frame = _separate_samples(frame, table, request)
    frame.attrs["notes"] = table.notes
    return frame


def _separate_samples(frame: pd.DataFrame, table: Sheet, request: TableRequest) -> pd.DataFrame:
    """The rows once each chromosome is in one row only, and each replicate has a label of its own."""
    if request.category or STATED in frame:
        frame = as_samples(frame, table, request.category or "genotype")
    if not request.planned:
        frame = without_doubles(frame, table, request.keep_columns)
    frame, notes = nest_replicates(frame)
    for note in notes:
        table.note(note)
    if request.category == "phenotype":
        frame = as_genotypes(frame, table)
    frame.index = pd.RangeIndex(len(frame))
    return frame


def _long_sheet(source: FilePath | pd.DataFrame, request: TableRequest) -> Sheet:
    """The table with a row for each sample or individual."""
    given = {"n"} if request.sample_size else set()

    def complete(found: Collection[str], headings: Sequence[str]) -> bool:
        found = {*found, *given}
        observed = has_counts(found) or not found.isdisjoint(("genotype", *CATEGORIES, *GENOTYPE_COUNTS))
        observed |= request.likelihoods and likelihood_columns(list(headings)) is not None
        return (has_dates(found) and observed) or is_wide(found - given, headings)

    header = Header(request.roles, complete, lambda found, spare: what_is_lacking({*found, *given}, spare))
    table = read_sheet(source, header, **request.sheet_options)
    if request.sample_size:
        if "n" in table:
            raise ValueError(f"{table.path} has a column n, so `sample_size` does not apply; leave one out.")
        table.cells = table.cells.assign(n=str(request.sample_size))
    if "inheritance" in table and not set(table.distinct("inheritance")[1]) <= {"", *KINDS}:  # as "recessive"
        table.cells = table.cells.rename(columns={"inheritance": "inheritance_given"})
    if "chrom" in table and "inheritance" not in table and request.locus is not None:
        # The other loci's chromosomes tell what X is, so this comes before any are chosen.
        table.cells = table.cells.assign(
            inheritance=chromosome_kinds(table.text("chrom"), request.sex_chromosome)
        )
    if not has_dates(table.cells):
        table = lengthen(table, TABLE_ROLES)
        stated = request.sheet_options.get("decimal")
        table.decimal = stated or table.decimal_mark(("time", "frequency", "count"), table.decimal)
    elif not request.roles["time"] and key(table.headings.get("time")) == "time" and table.place == "line":
        for name in [name for name in table.cells if key(name) == "date"]:
            table.note(f"Took the dates from the column time, not {name}; choose with `time_column`.")
    return table


def _chosen_loci(table: Sheet, request: TableRequest) -> tuple[Sheet, np.ndarray, list[str]]:
    """The rows of the loci asked for, each row's locus, and the columns that this used up."""
    loci, spent = name_loci(table, only=bool(request.roles["locus"]))
    if loci is None:
        name = Path(table.path).stem if table.place == "line" else "the allele"
        if request.category and request.calls.allele:
            name = str(request.calls.allele)
        elif table.place == "line":
            log.info("%s has no locus column, so all its rows are one locus.", table.path)
        return table, np.full(len(table), request.locus or name, object), []
    if request.locus is None:
        return table, loci, spent
    keep = rows_of(loci, request.locus)
    return table.rows(keep), loci[keep], spent


def _observations(table: Sheet, columns: Columns, request: TableRequest) -> tuple[Columns, list[str]]:
    """`n`, `count` and what comes with them, and the columns that this used up."""
    if request.category:
        return category_counts(table, request.category, request.calls.allele)
    if GENOTYPE_COUNTS[0] in table:
        _refuse_call_options(table, request.calls)
        single = has_one_copy(
            np.asarray(columns.get("inheritance", ""), str), np.asarray(columns.get("sex", ""))
        )
        n, count = counted_genotypes(table, codes_of(columns["locus"]), single)
        return {"n": n, "count": count}, [*GENOTYPE_COUNTS, *TALLIES, "other"]
    spelt = likelihood_columns(list(table.cells)) if request.likelihoods else None
    likelihoods = table_likelihoods(table, *spelt) if spelt else None
    spent = list(spelt[1]) if spelt else []
    if request.roles["genotype"] or not has_counts(table.cells) or totals_genotypes(table, columns):
        tally = (
            tally_column(table, columns, named=bool(request.roles["tally"])) if "genotype" in table else None
        )
        found = genotype_counts(table, pd.DataFrame(columns), tally, likelihoods, request.calls)
        spent += TALLIES
        if tally and likelihoods is None:
            found[STATED] = np.zeros(len(table), np.int64)
    else:
        _refuse_call_options(table, request.calls)
        found = _counts(table, columns, likelihoods, request.keep_invalid)
        spent += [role for role in request.roles if "+" in role]
    if likelihoods is not None:
        check_against_calls(table, spent[0], found["n"], found["count"], likelihoods)
        found |= dict(zip(COLUMNS, for_chromosomes(found["n"], likelihoods).T, strict=True))
    return found, spent


def _refuse_call_options(table: Sheet, calls: CallOptions) -> None:
    if calls.allele or calls.pseudo_haploid:
        raise ValueError(
            f"{table.path} gives counts, so `allele` and `pseudo_haploid`, for genotypes, do not apply."
        )


def _counts(table: Sheet, columns: Columns, likelihoods: np.ndarray | None, keep_invalid: bool) -> Columns:
    n, count = allele_counts(table, keep_invalid)
    if likelihoods is not None:
        filled_n, filled_count = with_calls(n, count, likelihoods)
        count = np.where(n == 0, filled_count, count)
        n = np.where(n == 0, filled_n, n)
    names = list(table.cells)
    ids = find_roles(names, {"id": None}).get("id")
    if ids and table.place == "line" and n.max() <= 2:
        sample = [codes_of(columns[name]) for name in ("time", "replicate") if name in columns]
        person = combined(table.distinct(names[ids[0]])[0], *sample)
        refuse_repeated_people(table, names[ids[0]], codes_of(columns["locus"]), person)
    return {"n": n, "count": count}
