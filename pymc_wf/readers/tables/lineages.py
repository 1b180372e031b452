"""Counts of many lineages.

A table of counts is *long*, with a row for each date and lineage; or has a row for each lineage and a column
for each date; or a row for each date and a column for each lineage. All three become the first.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pymc_wf.model.dates import TIME_UNITS, direction
from pymc_wf.model.process import Floats, Ints
from pymc_wf.readers.samples import SHEET_OPTIONS
from pymc_wf.readers.sheets.date_text import CALENDAR, day_comes_first, parse_date
from pymc_wf.readers.sheets.dates import read_dates
from pymc_wf.readers.sheets.headings import column_names, key
from pymc_wf.readers.sheets.layout import Header, read_sheet
from pymc_wf.readers.sheets.lines import FilePath
from pymc_wf.readers.sheets.sheet import MAX_COUNT, Sheet, cell_text, some

ROLES = ("lineage", "time", "count", "n", "replicate", "locus")
# Further headings of each role, the most telling first.
HEADINGS = {
    "lineage": (
        *("variant", "clade", "barcode", "clone", "haplotype", "strain", "allele"),
        *("pango_lineage", "lineage_id", "barcode_id", "clone_id"),
    ),
    "time": ("day", "days", "week", "weeks", "epiweek", "timepoint", "time_point", "collection_date"),
    "count": ("sequences", "reads", "counts", "read_count"),
    "n": ("total", "totals", "sum"),
    "group": ("location", "region", "country"),
}
NEEDS = (
    "lineage, time and count; or lineage and a column for each date; or time and a column for each lineage; "
    "name columns that are called something else with `lineage_column`, `time_column` and `count_column`, "
    "and for a file with no header give its dates as `times`"
)
REST = "(the rest)"
MAX_CELLS = 10_000_000  # lineages times samples, which take under a minute and a gigabyte for each million


class PopulationCounts(NamedTuple):
    name: str  # "" if there is only one
    group: str  # "" if there are none
    dates: Floats  # (T,), oldest first
    counts: Ints  # (K, T)


@dataclass(frozen=True, eq=False)
class LineageTable:
    lineages: list[str]
    populations: list[PopulationCounts]
    time_unit: str
    calendar: bool  # whether the dates were days of the calendar, and are now years with fractions
    by: str  # the heading of the groups' column, if any
    notes: list[str]


def read_lineages(
    source: FilePath | pd.DataFrame,
    time_unit: str,
    *,
    by: str | None = None,
    locus: str | None = None,
    times: Sequence[float] | None = None,
    **options: Any,
) -> LineageTable:
    """`options` are those of `read_table` that choose a sheet, its rows and its columns."""
    reading = {name: options.pop(name) for name in SHEET_OPTIONS if name in options}
    if unknown := [name for name in options if not name.endswith("_column")]:
        raise TypeError(f"`{unknown[0]}` is no option of a fit of lineages; see docs/lineages.md.")
    roles = column_names(options, ROLES)
    if times is not None:
        source = _with_header(source, times, reading.get("encoding", "utf-8-sig"))
    elif isinstance(source, pd.DataFrame):
        source = _with_index(source)
    table = read_sheet(source, Header(roles, _complete, NEEDS), **reading)
    table = _one_locus(_long(_with_roles(table, by)), locus)
    table.decimal = reading.get("decimal") or table.decimal_mark(("time", "count", "n"), table.decimal)
    return _gathered(table, time_unit)


def _with_header(source: FilePath | pd.DataFrame, times: Sequence[float], encoding: str) -> pd.DataFrame:
    """A bare matrix, whose lineages are named by their rows, from 1."""
    if not isinstance(source, pd.DataFrame):
        source = pd.read_csv(source, header=None, sep=r"[,;\s]+", engine="python", encoding=encoding)
    if source.shape[1] != len(times):
        raise ValueError(
            f"`times` has {len(times)} dates, but the table has {source.shape[1]} columns; it is for a table "
            "of counts alone, with no header and no names."
        )
    frame = source.set_axis([cell_text(float(date)) for date in times], axis=1)
    return frame.set_axis(np.arange(1, len(frame) + 1)).rename_axis("lineage")


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """A DataFrame's unnamed index is its dates or its lineages, if no column is."""
    if (
        frame.index.names != [None]
        or usual_heading("lineage", frame.columns)
        or usual_heading("time", frame.columns)
    ):
        return frame
    if isinstance(frame.index, pd.DatetimeIndex):
        return frame.rename_axis("time")
    return frame if pd.api.types.is_numeric_dtype(frame.index) else frame.rename_axis("lineage")


def usual_heading(role: str, headings: Collection[str]) -> str | None:
    """The first of `headings` that is a usual one for the role."""
    keys = {key(heading): heading for heading in headings}
    return next((keys[name] for name in (role, *HEADINGS[role]) if name in keys), None)


def _heading_date(heading: str) -> str | None:
    """The date in a heading such as 12, 2021-03-01, t12 or day_12."""
    text = re.sub(r"(?i)^(?:time|day|week|t|d)[\s_]*(?=\d)", "", heading).replace("_", " ")
    try:
        return text if np.isfinite(parse_date(text, "," if "," in text else ".", True).first) else None
    except ValueError:
        return None


def _complete(found: Collection[str], headings: Sequence[str]) -> bool:
    has = {role for role in HEADINGS if role in found or usual_heading(role, headings)}
    if "time" in has:
        return bool({"count", "n"} & has) if "lineage" in has else len(headings) > 2 and "count" not in has
    named = "lineage" in has or (len(headings) > 2 and _is_blank(headings[0]))
    return named and any(map(_heading_date, headings))


def _is_blank(heading: str) -> bool:
    return heading in ("", "Unnamed: 0")


def _with_roles(table: Sheet, by: str | None) -> Sheet:
    names = {}
    if by is not None:
        found = [name for name in table.cells if key(by) in (key(table.headings[name]), name)]
        if not found or found[0] in ("lineage", "time", "count", "n"):
            listed = some([table.headings[name] for name in table.cells], 12)
            raise ValueError(f"`by` is {by!r}; name a column of groups in {table.path}, which has {listed}.")
        names = {"group": "other group", found[0]: "group"}
    for role in HEADINGS:
        free = [name for name in table.cells if name not in (*names, *ROLES)]
        if role not in (*table.cells, *names.values()) and (name := usual_heading(role, free)):
            names[name] = role
    roles = {*table.cells, *names.values()}
    if {"lineage", "time", "n"} <= roles and "count" not in roles and "n" in table:
        names["n"] = "count"  # as dplyr's count() heads it
    headings = {names.get(name, name): heading for name, heading in table.headings.items()}
    return replace(table, cells=table.cells.rename(columns=names), headings=headings)


def _long(table: Sheet) -> Sheet:
    if "lineage" in table and "time" in table:
        return table
    # A first column with no heading is the rows' names or numbers, as pandas and R write them.
    first = table.cells.columns[0]
    unnamed = [first] if _is_blank(table.headings[first]) else []
    if "time" not in table and "lineage" not in table:
        table.cells = table.cells.rename(columns={first: "lineage"})
    others = [name for name in table.cells if name not in (*ROLES, "group", *unnamed)]
    if "time" in table:
        role = "lineage"
        labels = {name: table.headings[name] for name in others}
    else:
        role = "time"
        labels = {name: date for name in others if (date := _heading_date(table.headings[name]))}
        table.cells = table.cells.drop(columns="n", errors="ignore")  # a lineage's own total
    for name in others:
        numbers = np.isfinite(table.floats(name))
        if (name in labels) != numbers.any() and not table.missing(name).all():
            fault = "holds no counts" if name in labels else "holds numbers, but its heading is not a date"
            raise ValueError(
                f"In {table.path} the column {table.headings[name]!r} {fault}; correct it, name it in "
                f"`ignore`, or say what it is. The table needs {NEEDS}."
            )
    blank = np.column_stack([table.missing(name) for name in labels]).ravel()
    if blank.any():
        table.note(f"Took {blank.sum():,} empty cells as counts of 0.")
    values = np.column_stack([table.cells[name].to_numpy(object) for name in labels]).ravel()
    kept = table.cells[[name for name in (*ROLES, "group") if name in table]]
    cells = kept.iloc[np.repeat(np.arange(len(table)), len(labels))]
    named = np.tile(np.array(list(labels.values()), object), len(table))
    return replace(table, cells=cells.assign(count=np.where(blank, 0, values), **{role: named}))


def _one_locus(table: Sheet, locus: str | None) -> Sheet:
    loci = table.distinct("locus")[1] if "locus" in table else []
    if locus is not None and cell_text(locus) not in loci:
        raise ValueError(f"`locus` is {locus!r}, but {table.path} has {some(loci) or 'no column of loci'}.")
    if locus is None and len(loci) > 1:
        raise ValueError(f"{table.path} has several loci ({some(loci)}); choose one with `locus`.")
    return table if locus is None else table.rows(table.text("locus") == cell_text(locus))


def _names(table: Sheet, role: str) -> tuple[Ints, list[str]]:
    """Each row's index among the distinct names, and those. Spaces, dashes and case make no new name."""
    if role not in table:
        return np.zeros(len(table), np.int64), [""]
    table.refuse(table.missing(role) & table.is_numeric(role), role, "; fill it in on every row.")
    codes, found = pd.factorize(table.labels(role))
    names = [cell_text(name) for name in found]
    spellings: dict[str, str] = {}
    for code, name in enumerate(names):
        first = spellings.setdefault(re.sub(r"(?<=\w)[\s_-]+(?=\w)", " ", name).casefold(), name)
        if first != name:
            table.refuse(
                codes == code, role, f" but {first!r} on an earlier {table.place}; spell it one way."
            )
    return codes, names


def _dates(table: Sheet, time_unit: str) -> tuple[Floats, str, bool]:
    """Each row's date, their unit, and whether they are days of the calendar."""
    found = read_dates(table, time_unit if time_unit in TIME_UNITS else None)
    table.refuse(np.isnan(found["time"]), "time", "; give every count its date.")
    texts = table.distinct("time")[1]
    calendar = not table.is_numeric("time") and (
        parse_date(texts[0], table.decimal, day_comes_first(texts)).first_era == CALENDAR
    )
    if time_unit in TIME_UNITS or "time_unit" not in found:
        return found["time"], time_unit, calendar and time_unit == "year"
    table.refuse(not calendar, "time", f", but `time_unit` is {time_unit}; correct one.")
    return found["time"], "year", True


def _counts(table: Sheet, role: str) -> Ints:
    values = table.numbers(role)
    problem = "; give the whole number that was counted, not a frequency or an estimate."
    table.refuse(values != np.rint(values), role, problem)
    table.refuse((values < 0) | (values > MAX_COUNT), role, f"; counts run from 0 to {MAX_COUNT:,}.")
    return values.astype(np.int64)


def _gathered(table: Sheet, time_unit: str) -> LineageTable:
    lineage, lineages = _names(table, "lineage")
    totals = [code for code, name in enumerate(lineages) if name.lower() in HEADINGS["n"]]
    table.refuse(np.isin(lineage, totals), "lineage", ", which marks a row of totals; remove it.")
    group, groups = _names(table, "group")
    replicate, replicates = _names(table, "replicate")
    dates, time_unit, calendar = _dates(table, time_unit)
    sign = direction(time_unit) if time_unit in TIME_UNITS else 1
    rows = pd.DataFrame({"group": group, "replicate": replicate, "time": sign * dates})
    sample = rows.groupby(list(rows)).ngroup().to_numpy()
    samples = rows.iloc[np.unique(sample, return_index=True)[1]].reset_index(drop=True)
    if len(lineages) * len(samples) > MAX_CELLS:
        raise ValueError(
            f"{table.path} has {len(lineages):,} lineages in {len(samples):,} samples, and their product may "
            f"be {MAX_CELLS:,} at most; sum the rarest lineages into one, or the dates into weeks."
        )
    table.refuse(
        pd.Index(lineage * len(samples) + sample).duplicated(),
        "lineage",
        " again for the same date. If the rows are of different populations, name the column that says which "
        "with `by` or `replicate_column`, or keep one with `select`; if of one, add them up.",
    )
    counts = np.zeros((len(lineages), len(samples)), np.int64)
    counts[lineage, sample] = _counts(table, "count")
    if "n" in table and (rest := _uncounted(table, sample, counts)).any():
        table.note(f"The counts sum to less than {table.headings['n']}; what is left is the lineage {REST}.")
        counts = np.vstack([counts, rest])
        lineages = [*lineages, REST]

    seen = counts.sum(axis=1) > 0
    if not seen.all():
        unseen = [name for name, kept in zip(lineages, seen, strict=True) if not kept]
        table.note(f"Left out the {len(unseen):,} lineages that were never seen: {some(unseen)}.")
    lineages = [name for name, kept in zip(lineages, seen, strict=True) if kept]
    if len(lineages) < 2:
        raise ValueError(
            f"{table.path} has counts of {some(lineages) or 'no lineage'} alone; two are needed."
        )
    if empty := np.count_nonzero(~counts.any(axis=0)):
        table.note(f"Left out the {empty:,} dates that have no counts.")
    populations = []
    for (g, r), own in samples[counts.any(axis=0)].groupby(["group", "replicate"]):
        parts = [names[i] for names, i in ((groups, g), (replicates, r)) if len(names) > 1]
        name = ":".join(parts)
        if len(own) < 2:
            raise ValueError(
                f"{name or table.path} has counts at one date only, and selection shows between two or more"
                f"{'; leave it out' if name else ''}."
            )
        found = counts[seen][:, own.index]
        populations.append(PopulationCounts(name, groups[g], sign * own["time"].to_numpy(), found))
    by = table.headings["group"] if len({own.group for own in populations}) > 1 else ""
    return LineageTable(lineages, populations, time_unit, calendar, by, table.notes)


def _uncounted(table: Sheet, sample: Ints, counts: Ints) -> Ints:
    """What each sample's stated size has beyond its counts."""
    stated = _counts(table, "n")
    sizes = np.zeros(counts.shape[1], np.int64)
    sizes[sample] = stated
    remedy = "if it is not the size of the sample, leave the column out with `ignore`."
    table.refuse(stated != sizes[sample], "n", f", but another row of that date differs; {remedy}")
    rest = sizes - counts.sum(axis=0)
    table.refuse(rest[sample] < 0, "n", f", less than that date's counts sum to; {remedy}")
    return rest
