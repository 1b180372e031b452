"""What is known of each sample besides its alleles: its date, replicate, pool size, sex, batch and ancestry.

These columns are read alike in a table of counts and in the sample table that dates a genome file.
"""

import logging
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.readers.archives import KeepFlagged, from_archive, is_poseidon, screen
from pymc_wf.readers.replicates import nest_replicates
from pymc_wf.readers.sheets.dates import DATE_ROLES, ENDS, read_dates
from pymc_wf.readers.sheets.header import Header, Spare, lacking
from pymc_wf.readers.sheets.headings import column_names
from pymc_wf.readers.sheets.layout import SHEET_OPTIONS, column_headed, read_sheet
from pymc_wf.readers.sheets.lines import FilePath
from pymc_wf.readers.sheets.sheet import MISSING, Sheet, log, some

ERROR_ROLES = ("error_rate", "error_towards", "error_away")
SAMPLE_ROLES = (*DATE_ROLES, "replicate", "pool_size", "sex", "batch", *ERROR_ROLES)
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
        heading = table.headings.get("time", "time")[:40]
        if table.archive:
            raise ValueError(f"{table.path} gives no calibrated date for any of these samples.")
        raise ValueError(
            f"No row of {table.path} has a date in the column {heading!r}; fill it in, or name another."
        )
    if not dated.all():
        table.note(f"Left out {(~dated).sum():,} undated rows of {table.path} ({table.places(~dated)}).")
        table = table.rows(dated)
        columns = {role: values[dated] for role, values in columns.items()}
    parsers = {"replicate": _replicates, "pool_size": _pool_sizes, "sex": _sexes, "batch": _batches}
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


def other_columns(table: Sheet, used: Collection[str]) -> dict[str, np.ndarray]:
    """The columns that are only kept. `reads` is renamed, as that name says that n counts reads."""
    return {"reads_given" if name == "reads" else name: kept for name, kept in table.extras(used).items()}


def _replicates(table: Sheet) -> np.ndarray:
    table.refuse(
        table.missing("replicate"), "replicate", "; fill it in on every row (merged cells leave blanks)."
    )
    labels = table.labels("replicate")
    whole = all(re.fullmatch(r"[0-9]{1,9}(?:\.0)?", text) for text in table.distinct("replicate")[1])
    return table.each("replicate", lambda text: int(float(text)), np.int64) if whole else labels


def _batches(table: Sheet) -> np.ndarray:
    if table.is_numeric("batch") and not table.missing("batch").any():
        return table.labels("batch")
    return np.where(table.missing("batch"), "unknown", table.text("batch"))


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


@dataclass(frozen=True)
class SampleTable:
    """The table that dates a genome file's samples, not yet parsed: it may have many rows to spare."""

    sheet: Sheet
    time_unit: str | None
    keep_flagged: KeepFlagged
    kept: dict[str, str]  # for each of `keep_columns`, its column in the sheet
    selected: bool  # whether `select` has left rows out

    def matched(self, path: FilePath, names: Sequence[str]) -> tuple[np.ndarray, pd.DataFrame]:
        """The positions among a file's `names` of the samples that are dated, and their description."""
        table = screen(_listed(path, names, self.sheet), self.keep_flagged)
        place = {name: i for i, name in enumerate(names)}
        positions = table.each("id", place.__getitem__, np.int64)
        order = np.argsort(positions)
        dated, described = self._described(table.rows(order))
        return positions[order][dated], described

    def in_order(self, path: FilePath, samples: int, called: str) -> tuple[np.ndarray, pd.DataFrame]:
        """The same, for a file whose `samples` have no names and are the table's rows in order."""
        table = self.sheet
        if len(table) != samples:
            raise ValueError(
                f"{path} has {samples} {called} but {table.path} has {len(table)} "
                f"rows{' selected' * self.selected}; give one row for each in order, or an id column of "
                "their numbers from 1."
            )
        table.note(f"Took the rows of {table.path} as the {called} of {path} in order.", logging.INFO)
        if not table.archive:
            return self._described(screen(table, self.keep_flagged))
        return self.matched(path, list(table.text("id")))

    def names_or_numbers(
        self, path: FilePath, names: Sequence[str] | None, samples: int, called: str
    ) -> tuple[np.ndarray, pd.DataFrame]:
        """Match by number from 1 if the ids are numbers; else by the file's `names`; else in order."""
        table = self.sheet
        if "id" in table:
            ids = pd.Series(table.text("id"), dtype=object)
            if ids.str.fullmatch("[0-9]+").all() and not (names and ids.isin(names).all()):
                numbers = [str(i + 1) for i in range(samples)]
                table.refuse(
                    ~ids.isin(numbers), "id", f", but the {called} of {path} are numbered 1 to {samples}."
                )
                return self.matched(path, numbers)
            if names:
                if len(set(names)) < samples:
                    raise ValueError(
                        f"{path}: the header repeats a name; number the {called} from 1 in {table.path}."
                    )
                return self.matched(path, names)
        return self.in_order(path, samples, called)

    def _described(self, table: Sheet) -> tuple[np.ndarray, pd.DataFrame]:
        """The positions of the table's dated rows, and their description."""
        dated, columns = describe_rows(table, self.time_unit)
        table = table.rows(dated)
        if "id" in table:
            columns["sample"] = table.text("id")
        described = pd.DataFrame(columns | other_columns(table, [*columns, "id"]))
        for heading, name in self.kept.items():
            if heading not in described:
                described[heading] = described["sample" if name == "id" else name]
        described, notes = nest_replicates(described)
        for note in notes:
            table.note(note)
        described.attrs["notes"] = table.notes
        described.attrs["archive"] = table.archive
        return np.flatnonzero(dated), described


def read_samples(
    samples: FilePath | pd.DataFrame,
    *,
    need_id: bool,
    time_unit: str | None = None,
    keep_flagged: KeepFlagged = False,
    keep_columns: Collection[str] = (),
    **options: Any,
) -> SampleTable:
    """Read a genome file's sample table. `options` are those of `read_sheet`, and the names of columns."""
    reading = {name: options.pop(name) for name in SHEET_OPTIONS if name in options}

    def complete(found: Collection[str], headings: Sequence[str]) -> bool:
        return (has_dates(found) or is_poseidon(headings)) and ("id" in found or not need_id)

    def needs(found: Collection[str], spare: Spare) -> list[str]:
        absent = {"id": need_id and "id" not in found, "time": not has_dates(found)}
        return [lacking(role, spare) for role in absent if absent[role]]

    header = Header(column_names(options, ("id", *SAMPLE_ROLES)), complete, needs)
    table = read_sheet(samples, header, name="the sample table", **reading)
    kept = {}
    for name in [keep_columns] if isinstance(keep_columns, str) else keep_columns:
        with suppress(
            ValueError
        ):  # it may be made later, as a sex is; if not, the option that names it says so
            kept[name] = column_headed(table, name, "keep_columns")
    return SampleTable(
        from_archive(table, kept.values()), time_unit, keep_flagged, kept, bool(reading.get("select"))
    )


def read_design(source: FilePath | pd.DataFrame, time_unit: str | None, **options: Any) -> pd.DataFrame:
    """A study that is only planned: each sample's date and `n`, and whatever else a sample table may have."""
    reading = {name: options.pop(name) for name in SHEET_OPTIONS if name in options}
    roles = column_names(options, ("n", *SAMPLE_ROLES))

    def needs(found: Collection[str], spare: Spare) -> list[str]:
        absent = {"time": not has_dates(found), "n": "n" not in found}
        return [lacking(role, spare) for role in absent if absent[role]]

    header = Header(roles, lambda found, _: has_dates(found) and "n" in found, needs)
    table = read_sheet(source, header, name="the design", **reading)
    dated, columns = describe_rows(table, time_unit, planned=True)
    table = table.rows(dated)
    columns = {"time": columns["time"], "n": table.counts("n")} | columns
    design, notes = nest_replicates(pd.DataFrame(columns | table.extras(columns)))
    design.attrs["notes"] = table.notes + notes
    return design


def _listed(path: FilePath, names: Sequence[str], table: Sheet) -> Sheet:
    """The rows that name a sample of the file."""
    ids = pd.Series(table.text("id"), dtype=object)
    listed = ids.isin(names).to_numpy()
    if not listed.any():
        others = [name for name in table.cells if np.isin(table.text(name), names).any()]
        remedy = (
            f"name {table.headings.get(others[0], others[0])!r} as the `id_column`"
            if others
            else "no other column does either"
        )
        raise ValueError(
            f"No id in {table.path} ({some(ids)}) names a sample of {path} ({some(names)}); {remedy}."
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
    return table.rows(listed)
