"""A table as it was typed, in a file or a DataFrame. It parses its columns and names a bad cell."""

import logging
import re
import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

import numpy as np
import numpy.typing as npt
import pandas as pd

from pymc_wf.readers.sheets.lines import FilePath, line_error

log = logging.getLogger("pymc_wf")

MISSING = frozenset(("", ".", "..", "-", "–", "—", "?", "na", "n/a", "n.a.", "nan", "null"))
NOT_AVAILABLE = frozenset(("na", "n/a", "n.a.", "nan", "null", "nd", "n.d.", "fail", "failed", "missing"))
MAX_COUNT = 10**9  # above any sequencing depth, and within the 32 bits that blocks of reads use
_NUMBER = r"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{0} '’]\d{{3}})+)(?:[{1}]\d*)?|[{1}]\d+)(?:[eE][-+]?\d+)?"
_NUMBERS = {".": re.compile(_NUMBER.format(",", ".")), ",": re.compile(_NUMBER.format(".", ","))}
_PLAIN = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}


def plain(text: str) -> str:
    """Text in ordinary digits, spaces and signs."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).replace("−", "-")


def number(text: str, decimal: str) -> float:
    """The number that `text` spells with this decimal mark, or NaN."""
    text = plain(text)
    return float(text.translate(_PLAIN[decimal])) if _NUMBERS[decimal].fullmatch(text) else np.nan


def cell_text(value: object) -> str:
    """A cell of a DataFrame or a workbook, as a text file would hold it."""
    if isinstance(value, str):
        return value.strip()
    if pd.isna(value):
        return ""
    return str(int(value)) if isinstance(value, float | np.floating) and value.is_integer() else str(value)


def some(names: Collection[object], most: int = 4) -> str:
    """The first few of `names`, for a message."""
    return ", ".join(str(name) for name in list(names)[:most]) + (", ..." if len(names) > most else "")


@dataclass
class Sheet:
    """Cells indexed by line number, or as the DataFrame was. A column that plays a role is named for it."""

    path: FilePath
    cells: pd.DataFrame
    decimal: str = "."
    headings: dict[str, str] = field(default_factory=dict)  # of the roles, as they were typed
    place: str = "line"
    notes: list[str] = field(default_factory=list)
    archive: bool = False  # whether it is an archive's table, which its user cannot be asked to correct
    _distinct: dict[str, tuple[np.ndarray, list[str]]] = field(default_factory=dict, init=False)

    def __contains__(self, role: str) -> bool:
        return role in self.cells

    def __len__(self) -> int:
        return len(self.cells)

    def rows(self, keep: np.ndarray) -> "Sheet":
        """The rows that a mask or a list of positions picks."""
        return replace(self, cells=self.cells.iloc[keep])

    def note(self, sentence: str, level: int = logging.WARNING) -> None:
        """Tell the user of a decision, now in the log and later in the report."""
        if sentence not in self.notes:
            self.notes.append(sentence)
            log.log(level, "%s", sentence)

    def refuse(self, bad: npt.ArrayLike, role: str, problem: str) -> None:
        """Raise for the first row marked in `bad`, if there is one."""
        if np.any(bad):
            row = int(np.argmax(bad))
            value = cell_text(self.cells[role].iloc[row])
            shown = repr(value[:80]) if value else "empty"
            raise line_error(self.path, self.cells.index[row], f"{role} is {shown}{problem}", self.place)

    def is_numeric(self, role: str) -> bool:
        return pd.api.types.is_numeric_dtype(self.cells[role])

    def distinct(self, role: str) -> tuple[np.ndarray, list[str]]:
        """Each row's index among the column's distinct cells, and their text. Each is parsed once."""
        if role not in self._distinct:
            codes, values = pd.factorize(self.cells[role], use_na_sentinel=False)
            merged, texts = pd.factorize(np.array([cell_text(value) for value in values.tolist()], object))
            self._distinct[role] = merged[codes], texts.tolist()
        return self._distinct[role]

    def each(self, role: str, function: Callable[[str], object], dtype: npt.DTypeLike = object) -> np.ndarray:
        """`function` of the text of each row's cell."""
        codes, texts = self.distinct(role)
        return np.array([function(text) for text in texts], dtype)[codes]

    def text(self, role: str) -> np.ndarray:
        return self.each(role, str)

    def missing(self, role: str) -> np.ndarray:
        """Which cells say that there is no value."""
        if self.is_numeric(role):
            return self.cells[role].isna().to_numpy()
        return self.each(role, lambda text: text.lower() in MISSING, bool)

    def not_available(self, role: str) -> np.ndarray:
        """Which cells say so in words. An empty cell or a dash may also be someone's way to write 0."""
        if self.is_numeric(role):
            return np.zeros(len(self), bool)
        return self.each(role, lambda text: text.lower() in NOT_AVAILABLE, bool)

    def places(self, rows: np.ndarray) -> str:
        """Where the first of the marked rows are, for a note."""
        return f"{self.place} {some(self.cells.index[rows].unique())}"

    def floats(self, role: str) -> np.ndarray:
        """A column as floats, with NaN for what is not a number."""
        if self.is_numeric(role):
            return self.cells[role].to_numpy(float, na_value=np.nan)
        return self.each(role, lambda text: number(text, self.decimal), float)

    def numbers(self, role: str, *, skip: npt.ArrayLike = False, infinite: bool = False) -> np.ndarray:
        """A column that must be numbers; rows marked in `skip` give 0."""
        values = self.floats(role)
        if infinite:
            signs = {"inf": np.inf, "+inf": np.inf, "-inf": -np.inf}
            ends = self.each(
                role, lambda text: signs.get(plain(text).lower().removesuffix("inity"), 0), float
            )
            values = np.where(ends == 0, values, ends)
        values = np.where(skip, 0.0, values)
        bad = np.isnan(values) if infinite else ~np.isfinite(values)
        if bad.any():
            other = "," if self.decimal == "." else "."
            marked = np.isfinite(number(cell_text(self.cells[role].iloc[np.argmax(bad)]), other))
            cause = f" with the decimal mark {self.decimal!r}, which the other cells use" if marked else ""
            self.refuse(bad, role, f", not a number{cause}; correct the row.")
        return values

    def counts(self, role: str, *, skip: npt.ArrayLike = False) -> np.ndarray:
        """A column of whole numbers from 0 up."""
        values = self.numbers(role, skip=skip)
        self.refuse(
            values != np.rint(values),
            role,
            "; give a whole number of chromosomes, not a frequency or an estimate.",
        )
        self.refuse((values < 0) | (values > MAX_COUNT), role, f"; counts run from 0 to {MAX_COUNT:,}.")
        return values.astype(np.int64)

    def shares(self, role: str, *, skip: npt.ArrayLike = False) -> np.ndarray:
        """A column of proportions from 0 to 1. Cells or a heading may say that they are percentages."""
        percent: bool | np.ndarray = bool(
            re.search("%|percent", self.headings.get(role, role), re.IGNORECASE)
        )
        values = self.floats(role)
        if not self.is_numeric(role):
            percent |= self.each(role, lambda text: text.endswith("%"), bool)
            values = self.each(role, lambda text: number(text.rstrip("% \xa0\u202f"), self.decimal), float)
        values = np.where(skip, 0.0, values / np.where(percent, 100, 1))
        self.refuse(
            ~((values >= 0) & (values <= 1)), role, "; give a proportion from 0 to 1, or write it as 35%."
        )
        return values

    def labels(self, role: str) -> np.ndarray:
        """A column of names, refusing blanks and two spellings of one name."""
        self.refuse(
            self.each(role, len, int) == 0, role, "; fill it in on every row (merged cells leave blanks)."
        )
        if self.is_numeric(role):
            return self.cells[role].to_numpy()
        codes, texts = self.distinct(role)
        names = [text if text.isascii() else unicodedata.normalize("NFC", text) for text in texts]
        spellings: dict[str, str] = {}
        for code, name in enumerate(names):
            if not name.isprintable() and re.search(r"[\x00-\x1f]", name):
                self.refuse(codes == code, role, ", with a hidden character; type it again.")
            first = spellings.setdefault(plain(name).casefold().rstrip("."), name)
            if first != name:
                self.refuse(
                    codes == code, role, f" but {first!r} on an earlier {self.place}; spell it one way."
                )
        return np.array(names, object)[codes]

    def extras(self, used: Collection[str]) -> dict[str, np.ndarray]:
        """The columns outside `used`. A file's become numbers where nothing is lost by it."""
        kept = {}
        for name in self.cells:
            if name not in used:
                kept[name] = self.cells[name].array if self.place == "row" else self._typed(name)
        return kept

    def _typed(self, name: str) -> np.ndarray:
        codes, texts = self.distinct(name)
        values = np.array([number(text, self.decimal) for text in texts])
        # 007 is a name, a long id would be rounded, and 1.000 may be a thousand.
        lost = any(re.fullmatch(r"0\d.*|\d{16,}|.* .*", text) for text in texts)
        lost |= all(re.fullmatch(r"\d+(\.000)?", text) for text in texts) and self.decimal in "".join(texts)
        words = {text for text, value in zip(texts, values, strict=True) if text and np.isnan(value)}
        if lost or words - {"NA"} or (words and np.isnan(values).all()):  # R writes NA among numbers
            return self.text(name)
        whole = all(text.lstrip("-").isdecimal() for text in texts)
        return (values.astype(np.int64) if whole else values)[codes]

    def has_marks(self, role: str) -> bool:
        return any("." in text or "," in text for text in self.distinct(role)[1])

    def decimal_mark(self, roles: Collection[str], usual: str | None) -> str:
        """The mark that the numbers imply. 1.234 and 1,234 imply none, and need the `usual` one."""
        unclear: dict[str, str] = {}
        for role in roles:
            if role in self and not self.is_numeric(role):
                for text in self.distinct(role)[1]:
                    if "." in text or "," in text:
                        point, comma = (np.isfinite(number(text.rstrip("% "), mark)) for mark in ".,")
                        if point != comma:
                            return "." if point else ","
                        if point and (usual is None or usual not in text):
                            unclear.setdefault(role, text)
        for role, text in unclear.items():
            problem = ", where the mark may set off thousands or decimals; state `decimal`, '.' or ','."
            self.refuse(self.text(role) == text, role, problem)
        return "."
