"""Finding a table's header among the lines of a file, and saying what it lacks if none will do.

Nothing is guessed from a column's cells. They serve only to tell the user which columns could fill a role.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NamedTuple, NoReturn

import numpy as np

from pymc_wf.readers.sheets.date_text import parse_date
from pymc_wf.readers.sheets.headings import Roles, find_roles, option_for
from pymc_wf.readers.sheets.lines import FilePath
from pymc_wf.readers.sheets.sheet import MISSING, number, some

Rows = list[list[str]]
Spare = Mapping[str, list[str]]  # the columns that have no role, each with the filled cells of its first rows

SEARCHED_LINES = 100  # far more than any title, and few enough to split under each separator
SHOWN = 8  # candidates for a role, so that a message stays short


@dataclass(frozen=True)
class Header:
    """What a header must have. `complete` judges the roles found and the headings.

    `needs` is a phrase for what is wanted, or a function that gives a sentence for each thing that is
    lacking.
    """

    roles: Roles
    complete: Callable[[Collection[str], Sequence[str]], bool]
    needs: str | Callable[[Collection[str], Spare], list[str]]

    def fits(self, row: Sequence[str]) -> bool:
        found = find_roles(row, self.roles)
        return self.complete(found, row) and all(role in found for role, name in self.roles.items() if name)

    def refuse(self, where: str, row: Sequence[str], below: Rows) -> NoReturn:
        """Name everything that keeps `row` from being the header of the rows `below`."""
        found = find_roles(row, self.roles)
        misnamed = {role: name for role, name in self.roles.items() if name and role not in found}
        problems = [_no_such_column(role, name, row) for role, name in misnamed.items()]
        if not self.complete({*found, *misnamed}, row):
            if isinstance(self.needs, str):
                problems.append(f"the header needs {self.needs}.")
            else:
                taken = {i for places in found.values() for i in places}
                problems += self.needs({*found, *misnamed}, _spare(row, below, taken))
        first, *rest = problems
        sentences = [first, *(problem[0].upper() + problem[1:] for problem in rest)]
        raise ValueError(f"{where}: {' '.join(sentences)} The line has: {', '.join(row[:30])[:400]}")

    def lines(self, path: FilePath, tops: Mapping[str, Rows], worksheets: bool = False) -> dict[str, int]:
        """The header's line in each of the worksheets, or under each of the separators, that gives one."""
        tops = {
            name: [[cell.strip() for cell in row] for row in top[:SEARCHED_LINES]]
            for name, top in tops.items()
        }
        filled = [(name, i) for name, top in tops.items() for i, row in enumerate(top) if any(row)]
        if not filled:
            raise ValueError(f"{path} is empty.")
        starts: dict[str, int] = {}
        for name, i in filled:
            if name not in starts and self.fits(tops[name][i]) and not self._is_data(tops[name], i):
                starts[name] = i + 1
        if not starts:
            name, i = max(filled, key=lambda place: self._likeness(tops[place[0]], place[1]))
            where = f"{path}, sheet {name!r}" if worksheets else path
            self.refuse(f"{where}, line {i + 1}", tops[name][i], tops[name][i + 1 :])
        return starts

    def _is_data(self, top: Rows, i: int) -> bool:
        """Numbers and a cell N would pass for a wide table's header, but not below a full row of words."""
        above = [row for row in top[:i] if len(row) == len(top[i]) > 1 and all(row)]
        headed = any(not any(cell[0].isdigit() for cell in row) for row in above)
        return headed and set(find_roles(top[i], self.roles)) == {"n"}

    def _likeness(self, top: Rows, i: int) -> tuple[bool, int, int]:
        """How like a header a row is: as wide as the rows below it, with known roles, and full of words."""
        row = top[i]
        widths = {len(other) for other in top[i + 1 : i + 4] if any(other)}
        even = sum(map(bool, row)) > 1 and widths in ({len(row)}, {len(row) + 1})  # R heads no row names
        words = sum(bool(cell) and not cell[0].isdigit() for cell in row)
        return even, len(find_roles(row, self.roles)), words


def _no_such_column(role: str, name: str, row: Sequence[str]) -> str:
    close = get_close_matches(name, row, 1)
    return f"no column is called {name!r} ({option_for(role)})" + (f"; is it {close[0]!r}?" if close else ".")


def _spare(row: Sequence[str], below: Rows, taken: Collection[int]) -> Spare:
    below = [other for other in below if any(other)]
    if below and all(len(other) == len(row) + 1 and other[-1] for other in below):
        below = [other[1:] for other in below]
    columns = {
        heading: [other[i] for other in below if i < len(other) and other[i].lower() not in MISSING]
        for i, heading in enumerate(row)
        if heading and i not in taken
    }
    return {heading: cells for heading, cells in columns.items() if cells}


def amount(text: str) -> float:
    """A cell as a number under either decimal mark, or NaN."""
    value = number(text.rstrip("% "), ".")
    return number(text.rstrip("% "), ",") if np.isnan(value) else value


def _is_date(text: str) -> bool:
    try:
        return not np.isnan(amount(text)) or not np.isnan(parse_date(text, ".", True).first)
    except ValueError:
        return False


class Candidate(NamedTuple):
    """What a column that could fill a role looks like."""

    holds: str
    cell: Callable[[str], bool]
    heading: str  # a pattern. If some of the columns that would do are headed so, only they are offered.


_SIZE = r"total|size|depth|cov|dp|tested|sampled|chrom|^n|num"
CANDIDATES = {
    "time": Candidate("dates", _is_date, r"date|time|year|day|week|month|gen(?!e|ot)|age\b|bp|when|transfer"),
    "n": Candidate("chromosomes sampled", lambda text: amount(text) >= 0 and amount(text) % 1 == 0, _SIZE),
    "count": Candidate(
        "copies of the allele",
        lambda text: amount(text) >= 0 and amount(text) % 1 == 0,
        r"count|alt|derived|mut|yes|pos(?!i)|copies|resist|^ac$|^k$",
    ),
    "frequency": Candidate(
        "its frequency", lambda text: 0 <= amount(text) <= 100, r"freq|percent|%|prop|share|af$|^[pqx]$"
    ),
    "id": Candidate("samples' names", bool, r"id\b|name|sample|indiv"),
}


def candidates(role: str, spare: Spare) -> list[str]:
    """The columns whose cells could fill a role."""
    kind = CANDIDATES[role]
    fitting = [heading for heading, cells in spare.items() if all(map(kind.cell, cells))]
    if headed := [heading for heading in fitting if re.search(kind.heading, heading, re.IGNORECASE)]:
        return headed
    if role == "frequency":  # any small numbers could be percentages, so offer only proportions
        return [heading for heading in fitting if max(map(amount, spare[heading])) <= 1]
    return fitting


def offer(role: str, spare: Spare) -> str:
    """The option that fills a role, with the columns that could."""
    names = [repr(heading[:40]) for heading in candidates(role, spare)]
    return option_for(role) + (f" (it could be {some(names, SHOWN)})" if names else "")


def lacking(role: str, spare: Spare, otherwise: str = "") -> str:
    """A sentence on a role that no column has."""
    verb = "name one with" if candidates(role, spare) else "add one, or name one with"
    return f"no column gives {role}, the {CANDIDATES[role].holds}; {verb} {offer(role, spare)}{otherwise}."
