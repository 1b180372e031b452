"""From a text file, a workbook or a DataFrame to a Sheet: the separator, the header and the rows below it."""

import csv
import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import count, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pymc_wf.model.dates import TIME_UNITS
from pymc_wf.readers.sheets.date_text import era_named
from pymc_wf.readers.sheets.header import SEARCHED_LINES, Header, Rows
from pymc_wf.readers.sheets.headings import GENOTYPE_COUNTS, TALLY_HEADINGS, key, name_columns
from pymc_wf.readers.sheets.lines import FilePath, line_error, text_lines
from pymc_wf.readers.sheets.sheet import Sheet, cell_text, some
from pymc_wf.readers.sheets.workbook import worksheets

if TYPE_CHECKING:
    from _csv import Reader

Batch = tuple[Sequence[int], Rows]  # rows, with the line on which each begins

BATCH_ROWS = 500  # enough to spread NumPy's overhead, and few enough to stay in the processor's cache
LONGEST_HEADER = 50_000  # characters looked at in a line, so that a file with no line ends fails quickly
MOST_ERAS = 20  # a column with more distinct cells than there are ways to spell an era holds something else
SHEET_OPTIONS = ("decimal", "sheet", "encoding", "select", "ignore")  # those of `read_sheet`
# The columns that show which decimal mark a file uses.
NUMERIC_ROLES = (
    *("time", "time_oldest", "time_youngest", "time_sd", "n", "count", "other", "frequency", "tally"),
    *("pool_size", "error_rate", "error_towards", "error_away", "size", *TIME_UNITS),
    *("phenotype", *GENOTYPE_COUNTS, *TALLY_HEADINGS),
)
_QUOTED_CELL = re.compile(r'(?<![^\t])"([^\t]*)"(?![^\t\n])')


def read_sheet(
    source: FilePath | pd.DataFrame,
    header: Header,
    *,
    name: str = "the table",
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8-sig",
    select: Mapping[str, object] | None = None,
    ignore: str | Collection[str] = (),
) -> Sheet:
    """The table below the first line that fits `header`. Messages call a DataFrame by `name`."""
    if decimal not in (None, ".", ","):
        raise ValueError(f"`decimal` is {decimal!r}; give '.' or ','.")
    separator = ","
    if isinstance(source, pd.DataFrame):
        table = _from_frame(source, header, name)
    elif Path(source).suffix.lower() in (".xlsx", ".xlsm"):
        table = _from_workbook(source, header, worksheets(source, sheet, decimal or "."))
    else:
        table, separator = _from_text(source, header, encoding)
    usual = "." if separator in ", " else None  # between tabs or semicolons, either mark is usual
    for column, values in (select or {}).items():
        table = _selected(table, column, values)
    ignored = [ignore] if isinstance(ignore, str) else ignore
    table.cells = table.cells.drop(
        columns=[name for heading in ignored for name in _ignored(table, heading, header)]
    )
    left = [table.headings[name] for name in table.cells]
    if ignored and not header.complete(list(table.cells), left):
        raise ValueError(f"`ignore` removes a column that {table.path} cannot do without; leave it in.")
    numeric = [
        name
        for name in table.cells
        if key(name).partition("+")[0] in NUMERIC_ROLES or name.startswith("ancestry_")
    ]
    table.decimal = decimal or table.decimal_mark(numeric, usual)
    if separator == ";" and not decimal and not any(map(table.has_marks, numeric)):
        # Only the other columns can show it. It then bears on them alone, so nothing is asked if they do not.
        with suppress(ValueError):
            table.decimal = table.decimal_mark(list(table.cells), usual)
    return table


def _named(table: Sheet, headings: Sequence[str], header: Header, where: str) -> Sheet:
    try:
        names = name_columns(headings, header.roles, exact=table.place == "row")
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from None
    table.cells = table.cells.set_axis(names, axis=1)
    table.headings = dict(zip(names, headings, strict=True))
    for role, telling in (("time_unit", _holds_eras), ("pos", _holds_positions)):
        if role in header.roles and role not in table:
            for name in [name for name in names if name not in header.roles and telling(table, name)][:1]:
                table.cells = table.cells.rename(columns={name: role})
                table.headings[role] = table.headings.pop(name)
    return table


def _holds_eras(table: Sheet, name: str) -> bool:
    """The heading does not tell: "era" may hold periods such as Neolithic, and "period" BC and AD."""
    usual = key(name) in ("era", "unit", "units", "period", "epoch", "calendar")
    if table.is_numeric(name) or len(texts := table.distinct(name)[1]) > MOST_ERAS:
        return False
    eras = {era_named(text) for text in texts if len(text) > 1}
    return bool(eras - {None}) if usual else eras == {"BC", "AD"}


def _holds_positions(table: Sheet, name: str) -> bool:
    """These headings mean a position only beside a chromosome."""
    return (
        "chrom" in table
        and key(name) in ("bp", "start", "coordinate", "site", "bp_position")
        and not np.isnan(table.floats(name)).any()
    )


def _from_frame(frame: pd.DataFrame, header: Header, name: str) -> Sheet:
    levels = [level for level in frame.index.names if level is not None and level not in frame]
    cells = frame.reset_index(levels) if levels else frame
    headings = [cell_text(heading) for heading in cells]
    if not header.fits(headings):
        below = [list(map(cell_text, row)) for row in cells.head(SEARCHED_LINES).to_numpy(object)]
        header.refuse(name.capitalize(), headings, below)
    if cells.empty:
        raise ValueError(f"There are no rows in {name}.")
    table = Sheet(name, cells, place="row", notes=list(frame.attrs.get("notes", [])))
    return _named(table, headings, header, f"In {name}")


def _from_workbook(path: FilePath, header: Header, book: Mapping[str, Rows]) -> Sheet:
    starts = header.lines(path, book, worksheets=True)
    if len(starts) > 1:
        raise ValueError(f"{path} has tables in the sheets {', '.join(starts)}; choose one with `sheet`.")
    [(name, line)] = starts.items()
    rows = book[name]
    return _below_header(path, header, line, rows[line - 1], [(range(line + 1, len(rows) + 1), rows[line:])])


def _from_text(path: FilePath, header: Header, encoding: str) -> tuple[Sheet, str]:
    top = [line[:LONGEST_HEADER] for line in islice(text_lines(path, encoding), SEARCHED_LINES)]
    tops = {mark: [next(_reader(path, [line], mark), []) for line in top] for mark in "\t;, "}
    separator, line = next(iter(header.lines(path, tops).items()))
    reader = _reader(path, islice(text_lines(path, encoding), line - 1, None), separator)
    headings = [heading.strip().strip('"') for heading in next(reader)]
    named_rows = _has_row_names(len(headings), tops[separator][line:], top[line:])
    batches = _batches(path, reader, line - 1, separator)
    table = _below_header(path, header, line, [""] * named_rows + headings, batches)
    if named_rows:
        table.note(f"Took the first cell of each row of {path} as R's name for the row.", logging.INFO)
    return table, separator


def _has_row_names(width: int, rows: Rows, lines: list[str]) -> bool:
    """R's write.table starts each row with a name that has no heading: in quotes, or else 1, 2, 3 and so on.

    A stray separator in every row also makes it one cell too long, so length alone does not tell.
    """
    rows = [row for row in rows if any(row)]
    if not rows or any(len(row) != width + 1 for row in rows) or not any(row[-1] for row in rows):
        return False
    names = [row[0] for row in rows]
    quoted = all(line.startswith('"') for line in lines if line.strip())
    return names == [str(i + 1) for i in range(len(rows))] or (quoted and len(set(names)) == len(names))


def _reader(path: FilePath, lines: Iterable[str], separator: str) -> "Reader":
    if separator == "\t" and ".anno" in Path(path).suffixes:
        # The Allen Ancient DNA Resource uses quotation marks as ordinary text, and leaves some open. A copy
        # that was saved again by R or a spreadsheet has whole cells in quotes.
        unquoted = (_QUOTED_CELL.sub(r"\1", line) if '"' in line else line for line in lines)
        return csv.reader(unquoted, delimiter=separator, skipinitialspace=True, quotechar=None)
    lines = map(str.strip, lines) if separator == " " else lines
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _batches(path: FilePath, reader: "Reader", above: int, separator: str) -> Iterator[Batch]:
    """Rows, a few at a time, with the line on which each begins."""
    while True:
        first = above + reader.line_num + 1
        try:
            rows = list(islice(reader, BATCH_ROWS))
        except csv.Error as error:
            problem = f"{error}; look for a quotation mark that is never closed, from here on."
            raise line_error(path, first, problem) from error
        if not rows:
            return
        lines: Sequence[int] = range(first, above + reader.line_num + 1)
        if len(lines) > len(rows):
            lines = np.cumsum([first] + [1 + "".join(row).count("\n") for row in rows[:-1]]).tolist()
            for line, row in zip(lines, rows, strict=True):
                # A quote left open swallows the rows below it into one cell.
                parts = [part for cell in row for part in cell.split("\n")[1:]]
                if any(part.count(separator) >= max(len(row) - 1, 1) for part in parts):
                    raise line_error(path, line, "a quotation mark is never closed; correct the row.")
        yield lines, rows


def _below_header(
    path: FilePath,
    header: Header,
    line: int,
    headings: list[str],
    batches: Iterable[Batch],
) -> Sheet:
    """Each column is kept as its distinct cells and a code for each row: small, and quick to parse."""
    width = len(headings)
    seen: list[dict[str, int]] = [defaultdict(count().__next__) for _ in headings]
    codes = [np.empty((width, 0), np.int32)]
    index = [np.empty(0, np.int64)]
    for lines, rows in batches:
        if set(map(len, rows)) != {width}:
            rows = [_fitted(path, number, row, width) for number, row in zip(lines, rows, strict=True)]
        columns = zip(seen, zip(*rows, strict=True), strict=False)
        coded = [list(map(known.__getitem__, column)) for known, column in columns]
        codes.append(np.array(coded, np.int32).reshape(width, -1))
        index.append(np.asarray(lines, np.int64))
    cells = {
        i: pd.Categorical.from_codes(column, pd.Index(list(known), dtype=object))
        for i, (known, column) in enumerate(zip(seen, np.hstack(codes), strict=True))
    }
    filled = [np.array([bool(text.strip()) for text in seen[i]], bool)[cells[i].codes] for i in cells]
    kept = [i for i in cells if headings[i] or filled[i].any()]
    frame = pd.DataFrame(cells, index=np.concatenate(index)).loc[np.any(filled, axis=0), kept]
    if frame.empty:
        raise ValueError(f"{path} has a header on line {line} and no rows below it.")
    # A label that recurs is a group, such as the total of the regions at each date, and is dealt with later.
    last = [cell for i, cell in frame.iloc[-1, :2].items() if (frame[i] == cell).sum() == 1]
    refuse_totals(path, frame.index[-1], last)
    return _named(Sheet(path, frame), [headings[i] for i in kept], header, f"{path}, line {line}")


def _fitted(path: FilePath, line: int, row: list[str], width: int) -> list[str]:
    if any(map(str.strip, row[width:])):
        problem = f"{len(row)} cells under a header of {width}, ending in {row[-1]!r}"
        raise line_error(
            path, line, f"{problem}; quote any value that holds the separator, or head every column."
        )
    return row[:width] + [""] * (width - len(row))


def refuse_totals(path: FilePath, line: int, last_row: list[str]) -> None:
    if label := next((cell for cell in last_row[:2] if key(cell) in ("total", "totals", "sum")), None):
        raise line_error(path, line, f"{label!r} marks a row of totals; remove it.")


def _ignored(table: Sheet, heading: str, header: Header) -> list[str]:
    """What one value of `ignore` names. Among columns with no role, * is any text and ? any character."""
    pattern = heading.replace("[", "[[]")
    fitting = [
        name
        for name in table.cells
        if name not in header.roles and fnmatchcase(table.headings[name], pattern)
    ]
    return fitting if fitting or heading == "*" else [column_headed(table, heading, "ignore")]


def column_headed(table: Sheet, heading: str, option: str) -> str:
    """The column with this heading, or the only one whose heading begins so."""
    keys = {name: key(table.headings[name]) for name in table.cells}
    found = [name for name in keys if key(heading) in (keys[name], name)]
    found = found or [name for name in keys if keys[name].startswith(key(heading))]
    if len(found) != 1:
        listed = some([table.headings[name][:30] for name in found or keys], 40)
        raise ValueError(
            f"`{option}` names the column {heading!r}; choose one of those in {table.path}: {listed}."
        )
    return found[0]


def _selected(table: Sheet, heading: str, values: object) -> Sheet:
    """The rows whose cell is one of `values`, or lists one between semicolons. A * stands for any text."""
    name = column_headed(table, heading, "select")
    keep = np.zeros(len(table), bool)
    listed = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    for value in map(cell_text, listed):
        pattern = value.replace("[", "[[]").replace("?", "[?]")
        codes, texts = table.distinct(name)
        fits = [
            any(fnmatchcase(part.strip(), pattern) for part in (text, *text.split(";"))) for text in texts
        ]
        if not any(fits):
            raise ValueError(
                f"`select` asks for {value!r}, but {heading} in {table.path} holds {some(texts, 12)}."
            )
        keep |= np.array(fits)[codes]
    if not keep.any():
        raise ValueError(f"`select` gives no value for {heading}; name at least one.")
    return table.rows(keep)


def read_fields(path: FilePath, names: list[str]) -> Sheet:
    """Read a file with no header and one white-space-separated field for each of `names`."""
    rows = {i: line.split() for i, line in enumerate(text_lines(path), 1) if line.strip()}
    if not rows:
        raise ValueError(f"{path} is empty.")
    for line, row in rows.items():
        if len(row) != len(names):
            problem = f"{' '.join(row)[:80]!r} should be {len(names)} fields set off by white space"
            raise line_error(path, line, f"{problem}: {', '.join(names)}.")
    return Sheet(path, pd.DataFrame(list(rows.values()), index=list(rows), columns=names, dtype=object))


def read_numbers(path: FilePath, names: list[str]) -> Sheet:
    """As `read_fields`, for a program's file of numbers, in which a comma can only be a mistake."""
    table = read_fields(path, names)
    for name in names:
        commas = table.each(name, lambda text: "," in text, bool)
        table.refuse(commas, name, "; write numbers without commas, as in 1234.5.")
    return table
