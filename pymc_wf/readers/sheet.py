"""A table of text cells that remembers its file and lines, and parses its columns."""

import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from os import PathLike

import numpy as np
import pandas as pd

from pymc_wf.model.dates import TIME_UNITS

FilePath = str | PathLike[str]

MISSING = ("", ".", "-", "?", "na", "n/a", "nan")
MAX_COUNT = 10**9
NUMERIC_ROLES = ("time", "time_oldest", "time_youngest", "n", "count", "other", "size", *TIME_UNITS)
_NUMBER = r"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{0} ]\d{{3}})+)(?:[{1}]\d*)?|[{1}]\d+)(?:[eE][-+]?\d+)?"
_PATTERNS = {".": _NUMBER.format(",", "."), ",": _NUMBER.format(".", ",")}


@dataclass
class Sheet:
    """Text cells indexed by line number. Columns that play a role are renamed to it."""

    path: FilePath
    cells: pd.DataFrame
    decimal: str = "."

    def __contains__(self, role: str) -> bool:
        return role in self.cells

    def refuse(self, bad: Iterable[bool], role: str, problem: str) -> None:
        """Raise for the first row marked in `bad`, if there is one."""
        marked = np.flatnonzero(np.asarray(bad))
        if marked.size:
            value = self.cells[role].iloc[marked[0]]
            shown = repr(value) if value else "empty"
            raise ValueError(f"{self.path}, line {self.cells.index[marked[0]]}: {role} is {shown}{problem}")

    def missing(self, role: str) -> np.ndarray:
        """Which cells say that there is no value."""
        return self.cells[role].str.lower().isin(MISSING).to_numpy()

    def numbers(self, role: str, *, skip: np.ndarray | bool = False, infinite: bool = False) -> np.ndarray:
        """A column as floats; rows marked in `skip` give 0."""
        codes, text = _distinct(self.cells[role])
        valid = text.str.fullmatch(_PATTERNS[self.decimal])
        if infinite:
            valid |= text.str.fullmatch("[-+]?inf(?:inity)?", case=False)
        grouping = "[, ]" if self.decimal == "." else "[. ]"
        plain = text.where(valid, "nan").str.replace(grouping, "", regex=True).str.replace(",", ".")
        values = np.where(skip, 0.0, np.array([float(item) for item in plain])[codes])
        bad = np.isnan(values) if infinite else ~np.isfinite(values)
        self.refuse(bad, role, f", not a number with the decimal mark {self.decimal!r}; correct the row.")
        return values

    def counts(self, role: str, *, skip: np.ndarray | bool = False) -> np.ndarray:
        """A column as whole numbers from 0 up."""
        values = self.numbers(role, skip=skip)
        self.refuse(
            values % 1 != 0, role, "; give a whole number of chromosomes, not a frequency or an estimate."
        )
        self.refuse((values < 0) | (values > MAX_COUNT), role, f"; counts run from 0 to {MAX_COUNT:,}.")
        return values.astype(np.int64)

    def labels(self, role: str) -> np.ndarray:
        """A column of names, refusing blanks and two spellings of one name."""
        column = self.cells[role].str.normalize("NFC")
        self.refuse(column == "", role, "; fill it in on every row (merged cells leave blanks).")
        self.refuse(column.str.contains(r"[\x00-\x1f]"), role, ", with a hidden character; type it again.")
        spellings: dict[str, str] = {}
        for name in column.unique():
            first = spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
            if first != name:
                self.refuse(column == name, role, f" but {first!r} on an earlier line; spell it one way.")
        return column.to_numpy()

    def extras(self, used: Collection[str]) -> dict[str, np.ndarray]:
        """The columns outside `used`, as numbers where nothing is lost by it."""
        kept = {}
        for name in self.cells:
            if name not in used:
                text = self.cells[name]
                values = pd.to_numeric(text.str.replace(self.decimal, "."), errors="coerce")
                numeric = (values.notna() | (text == "")).all() and not text.str.match(r"0\d").any()
                kept[name] = (values if numeric else text).to_numpy()
        return kept


def _distinct(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each cell's index among the column's distinct values, and those values in ASCII digits and signs."""
    codes, values = pd.factorize(column)
    return codes, pd.Series(values).str.normalize("NFKC").str.replace("−", "-")


def decimal_mark(sheet: Sheet, usual: str | None) -> str:
    """The mark that the numbers imply. 1.234 and 1,234 imply none, and are read only with the `usual` one."""
    unclear = []
    for role in filter(sheet.__contains__, NUMERIC_ROLES):
        codes, text = _distinct(sheet.cells[role])
        point, comma = (text.str.fullmatch(_PATTERNS[mark]).to_numpy(bool) for mark in ".,")
        if (point != comma).any():
            return "." if point[np.argmax(point != comma)] else ","
        marked = text.str.contains("," if usual == "." else "[.,]").to_numpy(bool)
        unclear.append(((point & marked)[codes], role))
    for bad, role in unclear:
        sheet.refuse(
            bad, role, ", where the mark may set off thousands or decimals; state `decimal`, '.' or ','."
        )
    return "."
