"""From a file to a Sheet: its lines, its separator, its header and the roles of its columns."""

import csv
import gzip
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import NoReturn

import pandas as pd

from pymc_wf.readers.sheet import FilePath, Sheet, decimal_mark

Rows = list[tuple[int, list[str]]]

HEADER_SEARCH_LINES = 100
# Without these a column called "gene" would be kept as an extra, and its loci silently pooled.
ALIASES = {
    "locus": ("gene", "snp", "marker", "variant", "rsid", "snp_id", "locus_id", "locus_name"),
    "replicate": ("rep",),
    "id": ("column", "sample", "individual"),
}


def text_lines(path: FilePath, encoding: str = "utf-8-sig") -> Iterator[str]:
    """The lines of a plain or gzipped text file, with any kind of line end read as a newline."""
    opener = gzip.open if Path(path).suffix.lower() in (".gz", ".bgz") else open
    try:
        with opener(path, "rt", encoding=encoding) as file:
            yield from file
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not text in {encoding.removesuffix('-sig')}. Save it as CSV UTF-8 or .xlsx, or "
            "for a table state its `encoding`, such as cp1252 or utf-16."
        ) from error
    except LookupError as error:
        raise ValueError(f"`encoding` is {encoding!r}; give a name such as cp1252 or utf-16.") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{path} is damaged or cut short ({error}); copy it again.") from error


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).casefold().strip("# \t"))


def _roles(header: list[str], roles: Mapping[str, str | None]) -> dict[str, list[int]]:
    """The positions in `header` of each role that it has, under the name given or else a usual one."""
    keys = [_key(name) for name in header]
    taken = {_key(name) for name in roles.values() if name}
    found = {}
    for role, given in roles.items():
        names = (
            [_key(given)] if given else [name for name in (role, *ALIASES.get(role, ())) if name not in taken]
        )
        for name in names:
            if name in keys:
                found[role] = [i for i, key in enumerate(keys) if key == name]
                break
    return found


def _split(path: FilePath, encoding: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    lines = text_lines(path, encoding)
    if separator == " ":
        lines = (line.strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            # A quote left open swallows the rows below it into one cell.
            if reader.line_num > line and any(
                part.count(separator) >= max(len(row) - 1, 1) for cell in row for part in cell.split("\n")[1:]
            ):
                raise csv.Error("a quotation mark is never closed")
            yield line, [cell.strip() for cell in row]
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"{path}, line {line}: {error}; correct the row.") from error


def _worksheets(path: FilePath, sheet: str | None) -> dict[str, Rows]:
    try:
        book = pd.read_excel(
            path, sheet_name=None, header=None, dtype=str, na_filter=False, engine="openpyxl"
        )
    except (zipfile.BadZipFile, KeyError) as error:
        raise ValueError(f"{path} is not an .xlsx workbook; save it again as .xlsx or CSV.") from error
    if sheet is not None and sheet not in book:
        raise ValueError(f"{path} has no `sheet` {sheet!r}; it has {', '.join(book)}.")
    return {
        name: [(i + 1, [str(cell).strip() for cell in row]) for i, row in enumerate(cells.to_numpy())]
        for name, cells in book.items()
        if sheet in (None, name)
    }


def _refuse_header(
    path: FilePath, tops: Iterable[Rows], roles: Mapping[str, str | None], needs: str
) -> NoReturn:
    rows = [row for top in tops for row in top if any(row[1])]
    if not rows:
        raise ValueError(f"{path} is empty.")
    line, cells = max(rows, key=lambda row: (len(_roles(row[1], roles)), sum(map(bool, row[1])) > 1))
    found = _roles(cells, roles)
    absent = [f"{name!r} (`{role}_column`)" for role, name in roles.items() if name and role not in found]
    lack = f"no column is called {' or '.join(absent)}" if absent else f"the header needs {needs}"
    raise ValueError(f"{path}, line {line}: {lack}. The line has: {', '.join(cells[:30])[:400]}")


def _below_header(path: FilePath, rows: Rows, roles: Mapping[str, str | None]) -> pd.DataFrame:
    (header_line, header), body = rows[0], [row for row in rows[1:] if any(row[1])]
    if not body:
        raise ValueError(f"{path} has a header on line {header_line} and no rows below it.")
    refuse_totals(path, *body[-1])
    width = len(header)
    for line, row in body:
        if any(row[width:]):
            raise ValueError(
                f"{path}, line {line}: {len(row)} cells under a header of {width}, ending in {row[-1]!r}; "
                "quote any value that holds the separator."
            )
        row[:] = row[:width] + [""] * (width - len(row))
    cells = pd.DataFrame([row for _, row in body], index=[line for line, _ in body], dtype=str)
    names = {}
    for role, positions in _roles(header, roles).items():
        if len(positions) > 1 or positions[0] in names:
            name = header[positions[0]]
            raise ValueError(
                f"{path}, line {header_line}: the column {name!r} is there or used twice; rename one."
            )
        names[positions[0]] = role
    for i, name in enumerate(header):
        if i not in names and (name or (cells[i] != "").any()):
            clash = not name or _key(name) in roles or name in names.values()
            names[i] = f"{name or 'column'}_{i + 1}" if clash else name
    return cells[sorted(names)].rename(columns=names)


def read_sheet(
    path: FilePath,
    roles: Mapping[str, str | None],
    complete: Callable[[Collection[str]], bool],
    needs: str,
    *,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8-sig",
) -> Sheet:
    """Read the table whose header is the first line with a `complete` set of `roles`.

    `roles` maps each to the user's name for its column, or None; `needs` words the demand for an error.
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"`decimal` is {decimal!r}; give '.' or ','.")

    def is_header(row: list[str]) -> bool:
        found = _roles(row, roles)
        return complete(found) and all(role in found for role, name in roles.items() if name)

    workbook = Path(path).suffix.lower() in (".xlsx", ".xlsm")
    if workbook:
        tops = _worksheets(path, sheet)
    else:
        lines = list(islice(text_lines(path, encoding), HEADER_SEARCH_LINES))
        tops = {
            mark: [(i + 1, next(csv.reader([line[:50_000]], delimiter=mark))) for i, line in enumerate(lines)]
            for mark in "\t;, "
        }
        for top in tops.values():
            top[:] = [(i, [cell.strip().strip('"') for cell in row]) for i, row in top]
    starts = {
        name: start
        for name, top in tops.items()
        if (start := next((i for i, row in top[:HEADER_SEARCH_LINES] if is_header(row)), None))
    }
    if not starts:
        _refuse_header(path, (top[:HEADER_SEARCH_LINES] for top in tops.values()), roles, needs)
    if workbook and len(starts) > 1:
        raise ValueError(f"{path} has tables in the sheets {', '.join(starts)}; choose one with `sheet`.")
    choice = next(iter(starts))
    rows = tops[choice] if workbook else _split(path, encoding, choice)
    table = Sheet(path, _below_header(path, [row for row in rows if row[0] >= starts[choice]], roles))
    table.decimal = decimal or decimal_mark(table, "." if workbook or choice in ", " else None)
    return table


def read_fields(path: FilePath, names: list[str]) -> Sheet:
    """Read a file with no header and one white-space-separated field for each of `names`."""
    rows = {i: line.split() for i, line in enumerate(text_lines(path), 1) if line.strip()}
    if not rows:
        raise ValueError(f"{path} is empty.")
    for line, row in rows.items():
        if len(row) != len(names):
            raise ValueError(
                f"{path}, line {line}: {' '.join(row)[:80]!r} should be {len(names)} fields set off by white "
                f"space: {', '.join(names)}."
            )
    sheet = Sheet(path, pd.DataFrame(list(rows.values()), index=list(rows), columns=names, dtype=str))
    for name in names:
        sheet.refuse(
            sheet.cells[name].str.contains(","), name, "; write numbers without commas, as in 1234.5."
        )
    return sheet


def column_names(columns: Mapping[str, str | None], roles: Collection[str]) -> dict[str, str | None]:
    """Keyword arguments such as `time_column="Date"` as a name, or None, for each role."""
    known = [f"{role}_column" for role in roles]
    for option, name in columns.items():
        if option not in known and name is not None:
            raise ValueError(f"`{option}` does not apply to this file, whose columns are {', '.join(roles)}.")
    return {role: columns.get(f"{role}_column") for role in roles}


def refuse_totals(path: FilePath, line: int, last_row: list[str]) -> None:
    if label := next((cell for cell in last_row[:2] if _key(cell) in ("total", "totals", "sum")), None):
        raise ValueError(f"{path}, line {line}: {label!r} marks a row of totals; remove it.")
