"""A wide table, with a column for each date, turned into one with a row for each sample.

Its cells are fractions such as 3/20; or counts or frequencies, beside one column `n`; or each date has two
columns, headed as count_F10 and n_F10 are.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pymc_wf.readers.sheets.date_text import parse_date
from pymc_wf.readers.sheets.headings import IDENTIFIERS, key
from pymc_wf.readers.sheets.sheet import Sheet

_WORD = "n|count|other|freq|frequency"
_PAIRED = re.compile(rf"(?i)({_WORD})[\s_.:]+(.+)|(.+?)[\s_.:]+({_WORD})")
_FRACTION = re.compile(r"\s*(?:/|\bof\b)\s*")


def _dated(heading: str) -> tuple[str, str] | None:
    """The date in a heading, and the role that it names, if any."""
    match = _PAIRED.fullmatch(heading)
    date, word = (match[2] or match[3], (match[1] or match[4]).lower()) if match else (heading, "")
    date = date.replace("_", " ")
    try:
        known = any(np.isfinite(parse_date(date, mark, True).first) for mark in ".,")
    except ValueError:
        return None
    return (date, "frequency" if word == "freq" else word) if known else None


def is_wide(found: Collection[str], headings: Sequence[str]) -> bool:
    """Whether these are the headings of a wide table, and not a row of numbers below some other header."""
    if "time" in found:
        return False
    labelled = {"pos", "n", "replicate", "locus"} & set(found) or any(
        key(name) in IDENTIFIERS for name in headings
    )
    dated = [date for name in headings if (labelled or _PAIRED.fullmatch(name)) and (date := _dated(name))]
    return len({date for date, _ in dated}) > 1


def lengthen(table: Sheet, known: Collection[str]) -> Sheet:
    dated = {name: found for name in table.cells if (found := _dated(table.headings[name]))}
    columns: dict[str, dict[str, np.ndarray]] = {}
    for name, (date, role) in dated.items():
        if role in columns.setdefault(date, {}):
            raise ValueError(
                f"{table.path} has two columns {table.headings[name]!r}; give replicates a row each."
            )
        columns[date][role] = table.text(name)
    roles = set().union(*columns.values())
    for date, own in columns.items():
        if set(own) != roles:
            raise ValueError(
                f"In {table.path} the date {date} lacks a column that the other dates have; add it."
            )
    for name in table.cells:
        if name not in (*dated, *known) and _holds_samples(table, name):
            raise ValueError(
                f"In {table.path} the heading {name!r} is not a date; correct it, or name it in `ignore`."
            )
    if len(table) > 1 and not any(key(name) in (*IDENTIFIERS, "pos", "replicate") for name in table.cells):
        raise ValueError(
            f"{table.path} has a column for each date; say what its rows are with `locus_column` or "
            "`replicate_column`."
        )
    cells = table.cells.drop(columns=list(dated)).iloc[np.repeat(np.arange(len(table)), len(columns))]
    long = {role: np.column_stack([own[role] for own in columns.values()]).ravel() for role in roles}
    long["time"] = np.tile(np.array(list(columns), object), len(table))
    values = long.pop("", None)
    table = replace(table, cells=cells.assign(**long))
    return table if values is None else _with_values(table, values)


def _holds_samples(table: Sheet, name: str) -> bool:
    if key(name) in IDENTIFIERS or name.startswith("ancestry_"):
        return False
    return any(re.fullmatch(r"[\d.,]*\d%?|\d+\s*/\s*\d+", text) for text in table.distinct(name)[1])


def _with_values(table: Sheet, values: np.ndarray) -> Sheet:
    """Give the cells under plain dates their role."""
    codes, texts = pd.factorize(values)
    parts = [_FRACTION.split(text, maxsplit=1) for text in texts]
    if any(len(part) == 2 for part in parts):
        count, n = np.array([part if len(part) == 2 else [part[0], ""] for part in parts], object)[codes].T
        return replace(table, cells=table.cells.assign(count=count, n=n))
    if "n" not in table:
        raise ValueError(
            f"{table.path} has a column for each date but no sample sizes; write each cell as count/n, such "
            "as 3/20, or add a column n."
        )
    shares = any(re.search(r"%|^0?[.,]\d*[1-9]", text) for text in texts)
    table = replace(table, cells=table.cells.assign(**{"frequency" if shares else "count": values}))
    blank = table.missing("frequency" if shares else "count")  # that date was not sampled
    return replace(table, cells=table.cells.assign(n=np.where(blank, "", table.text("n"))))
