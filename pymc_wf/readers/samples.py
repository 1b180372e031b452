"""What is known of each sample besides its alleles: its date, replicate, pool size, sex and ancestry.

These columns are read alike in a table of counts and in the sample table that dates a genome file.
"""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.readers.archives import from_archive, one_for_each_person
from pymc_wf.readers.sheets.dates import DATE_ROLES, ENDS, read_dates
from pymc_wf.readers.sheets.headings import column_names
from pymc_wf.readers.sheets.layout import Header, read_sheet
from pymc_wf.readers.sheets.lines import FilePath
from pymc_wf.readers.sheets.sheet import MISSING, Sheet, log, some

ERROR_ROLES = ("error_rate", "error_towards", "error_away")
SAMPLE_ROLES = (*DATE_ROLES, "replicate", "pool_size", "sex", *ERROR_ROLES)
SHEET_OPTIONS = ("decimal", "sheet", "encoding", "select", "ignore")
SEXES = {
    **dict.fromkeys(("m", "male", "xy", "♂", "1"), "M"),
    **dict.fromkeys(("f", "female", "xx", "♀", "2"), "F"),
    **dict.fromkeys(("u", "unknown", "undetermined", "indeterminate", "nd", "m?", "f?", "0"), ""),
    **dict.fromkeys(("both", "mixed", *MISSING), ""),
}


def has_dates(found: Collection[str]) -> bool:
    return "time" in found or set(ENDS) <= set(found)


def describe_rows(
    table: Sheet, time_unit: str | None, planned: bool = False
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Which rows are dated, and their columns of `SAMPLE_ROLES` and ancestry, parsed and checked."""
    columns = read_dates(table, time_unit, planned)
    dated = ~np.isnan(columns["time"])
    if not dated.any():
        raise ValueError(f"No row of {table.path} has a date; name the column of dates with `time_column`.")
    if not dated.all():
        lines = some(table.cells.index[~dated].unique())
        table.note(f"Left out {(~dated).sum():,} undated rows of {table.path} ({table.place} {lines}).")
        table, columns = table.rows(dated), {role: values[dated] for role, values in columns.items()}
    parsers = {"replicate": _replicates, "pool_size": _pool_sizes, "sex": _sexes}
    columns |= {role: parse(table) for role, parse in parsers.items() if role in table}
    columns |= {
        name: table.shares(name)
        for name in table.cells
        if name.startswith("ancestry_") or name in ERROR_ROLES
    }
    for role in filter(table.__contains__, ERROR_ROLES):
        table.refuse(columns[role] > 0.5, role, "; give the chance that a call is wrong, from 0 to 0.5.")
    if "reads" in table:
        flags = table.each("reads", str.lower)
        if set(flags) <= {"true", "false"}:
            columns["reads"] = flags == "true"
    return dated, columns


def other_columns(table: Sheet, used: Collection[str]) -> dict[str, Any]:
    """The columns that are only kept. `reads` is renamed, as that name says that n counts reads."""
    return {"reads_given" if name == "reads" else name: kept for name, kept in table.extras(used).items()}


def _replicates(table: Sheet) -> np.ndarray:
    table.refuse(
        table.missing("replicate"), "replicate", "; fill it in on every row (merged cells leave blanks)."
    )
    labels = table.labels("replicate")
    whole = all(re.fullmatch(r"[0-9]{1,9}(?:\.0)?", text) for text in table.distinct("replicate")[1])
    return table.each("replicate", lambda text: int(float(text)), np.int64) if whole else labels


def _pool_sizes(table: Sheet) -> np.ndarray:
    sizes = table.counts("pool_size")
    table.refuse(sizes < 1, "pool_size", "; give the number of chromosomes in the pool.")
    if table.decimal == "." and not table.is_numeric("pool_size"):
        unclear = table.each("pool_size", lambda text: bool(re.fullmatch(r"\d\.000", text)), bool)
        table.refuse(unclear, "pool_size", ", where the mark may set off thousands; write it without one.")
    return sizes


def _sexes(table: Sheet) -> np.ndarray:
    sexes = table.each("sex", lambda text: SEXES.get(text.lower(), "?"))
    advice = "; write M, F or U, or leave the column out with `ignore`."
    table.refuse(sexes == "?", "sex", advice)
    spelt = set(table.distinct("sex")[1])
    if {"0", "1"} <= spelt and "2" not in spelt:  # not PLINK's codes, in which 1 is male and 2 female
        table.refuse(table.text("sex") == "1", "sex", f", which may be either sex{advice}")
    return sexes


def read_samples(samples: FilePath | pd.DataFrame, *, need_id: bool, **options: Any) -> Sheet:
    """The table that dates a genome file's samples, not yet parsed: it may have many rows to spare."""
    reading = {name: options.pop(name) for name in SHEET_OPTIONS if name in options}
    header = Header(
        column_names(options, ("id", *SAMPLE_ROLES)),
        lambda found, _: has_dates(found) and ("id" in found or not need_id),
        f"{'id and ' * need_id}time; name columns that are called something else with `id_column` and "
        "`time_column`",
    )
    return from_archive(read_sheet(samples, header, name="the sample table", **reading))


def read_design(source: FilePath | pd.DataFrame, time_unit: str | None, **options: Any) -> pd.DataFrame:
    """A study that is only planned: each sample's date and `n`, and whatever else a sample table may have."""
    reading = {name: options.pop(name) for name in SHEET_OPTIONS if name in options}
    roles = column_names(options, ("n", *SAMPLE_ROLES))
    header = Header(
        roles, lambda found, _: has_dates(found) and "n" in found, "time and n, the chromosomes sampled"
    )
    table = read_sheet(source, header, name="the design", **reading)
    dated, columns = describe_rows(table, time_unit, planned=True)
    table = table.rows(dated)
    columns = {"time": columns["time"], "n": table.counts("n")} | columns
    design = pd.DataFrame(columns | table.extras(columns))
    design.attrs["notes"] = table.notes
    return design


def describe_samples(table: Sheet, time_unit: str | None) -> tuple[np.ndarray, pd.DataFrame]:
    """The positions of the table's dated rows, and their description."""
    dated, columns = describe_rows(table, time_unit)
    table = table.rows(dated)
    if "id" in table:
        columns["sample"] = table.text("id")
    described = pd.DataFrame(columns | other_columns(table, [*columns, "id"]))
    described.attrs["notes"] = table.notes
    return np.flatnonzero(dated), described


def match_samples(
    path: FilePath, names: Sequence[str], table: Sheet, time_unit: str | None
) -> tuple[np.ndarray, pd.DataFrame]:
    """The positions among `names` of the samples that `table` dates, and their description in that order."""
    ids = pd.Series(table.text("id"), dtype=object)
    listed = ids.isin(names).to_numpy()
    if not listed.any():
        raise ValueError(
            f"No id in {table.path} ({some(ids)}) names a sample of {path} ({some(names)}); choose the "
            "column that does with `id_column`."
        )
    table.refuse(
        listed & ids.duplicated(), "id", f", as on an earlier {table.place}; give each sample one row."
    )
    held = pd.Series(names, dtype=object)
    table.refuse(ids.isin(held[held.duplicated()]), "id", f", which names two samples of {path}; rename one.")
    if len(absent := held[~held.isin(ids)]):
        table.note(
            f"Left out {len(absent):,} samples of {path} that are not in {table.path}: {some(absent)}."
        )
    if not listed.all():
        log.warning(
            "%d rows of %s name no sample of %s: %s.", (~listed).sum(), table.path, path, some(ids[~listed])
        )
    table = one_for_each_person(table.rows(listed))
    place = {name: i for i, name in enumerate(names)}
    positions = table.each("id", place.__getitem__, np.int64)
    order = np.argsort(positions)
    dated, described = describe_samples(table.rows(order), time_unit)
    return positions[order][dated], described
