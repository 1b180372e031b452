"""A wide table, with a column for each date, turned into one with a row for each sample.

Its cells are fractions such as 3/20; or counts or frequencies, beside one column `n`; or each date has two
columns. A heading is then a date with a word for what it holds, and perhaps a replicate, in any order:
count_F10, AC:500, F15.R1.freq.
"""

import logging
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pymc_wf.readers.sheets.date_text import parse_date
from pymc_wf.readers.sheets.headings import IDENTIFIERS, key
from pymc_wf.readers.sheets.sheet import Sheet, some
from pymc_wf.readers.tables.counts import has_counts

DEPTHS = ("dp", "cov", "coverage", "depth")
WORDS = {
    **dict.fromkeys(("n", "an", "total", *DEPTHS), "n"),
    **dict.fromkeys(("count", "counts", "ac", "alt", "ad"), "count"),
    **dict.fromkeys(("other", "ref"), "other"),
    **dict.fromkeys(("freq", "frequency", "af"), "frequency"),
}
_GAP = r"[\s_.:]+"
_REPLICATE = r"r(?:ep(?:licate)?)?_?\d+"
_FRACTION = re.compile(r"\s*(?:/|\bof\b)\s*")


class _Heading(NamedTuple):
    date: str
    replicate: str  # or ""
    word: str  # one of WORDS, or ""


def _take(pattern: str, heading: str) -> tuple[str, str]:
    """The part of a heading that fits a pattern, in lower case, and the rest."""
    match = re.search(rf"(?i)(?:^|{_GAP})({pattern})(?:$|{_GAP})", heading)
    if match is None:
        return "", heading
    return match[1].lower(), f"{heading[: match.start()]} {heading[match.end() :]}".strip()


def _parsed(headings: Sequence[str]) -> dict[int, _Heading]:
    """The headings that hold a date, by their place."""
    # AD is a depth beside DP, and otherwise an era.
    beside_depths = any(_take("dp", heading)[0] for heading in headings)
    words = "|".join(word for word in WORDS if word != "ad" or beside_depths)
    found = {}
    for i, heading in enumerate(headings):
        word, rest = _take(words, heading)
        replicate, rest = _take(_REPLICATE, rest)
        date = re.sub(r"(?i)^(?:[tx]|time) ?(?=\d)", "", rest.replace("_", " "))  # R puts X before a number
        try:
            if any(np.isfinite(parse_date(date, mark, True).first) for mark in ".,"):
                found[i] = _Heading(date, re.sub(r"\D", "", replicate), word)
        except ValueError:
            continue
    return found


def is_wide(found: Collection[str], headings: Sequence[str]) -> bool:
    """Whether these are the headings of a wide table, and not a row of numbers below some other header."""
    if "time" in found:
        return False
    labelled = {"pos", "n", "replicate", "locus"} & set(found) or set(map(key, headings)) & set(IDENTIFIERS)
    return len({own.date for own in _parsed(headings).values() if labelled or own.word}) > 1


def lengthen(table: Sheet, known: Collection[str]) -> Sheet:
    """The table with a row for each of its rows and samples. `known` are the roles of the other columns."""
    names = list(table.cells)
    dated = {names[i]: own for i, own in _parsed([table.headings.get(name, name) for name in names]).items()}
    samples = _by_sample(table, dated)
    if not any(own.word for own in dated.values()):
        _refuse_undated(table, [name for name in names if name not in (*dated, *known)])
    if len(table) > 1 and not any(key(name) in (*IDENTIFIERS, "pos", "replicate") for name in names):
        raise ValueError(
            f"{table.path} has a column for each date; say what its rows are with `locus_column` or "
            "`replicate_column`."
        )
    if any(own.word in DEPTHS for own in dated.values()):
        table.note(
            "n is a depth of reads. If they came from a pool of few chromosomes, give `pool_size`.",
            logging.INFO,
        )
    roles = next(iter(samples.values()))
    long = {
        role: np.column_stack([table.text(own[role]) for own in samples.values()]).ravel() for role in roles
    }
    dates, replicates = np.array(list(samples), object).T
    long["time"] = np.tile(dates, len(table))
    if any(replicates):
        if "replicate" in table:
            raise ValueError(
                f"{table.path} has replicates in its headings and in a column; `ignore` the column."
            )
        long["replicate"] = np.tile(replicates, len(table))
    cells = table.cells.drop(columns=list(dated)).iloc[np.repeat(np.arange(len(table)), len(samples))]
    values = long.pop("", None)
    table = replace(table, cells=cells.assign(**long))
    if values is not None:
        return _with_values(table, values)
    if not has_counts(table.cells):
        lack = (
            "sample sizes; add them, or give one for all as `sample_size`" if "n" not in table else "counts"
        )
        raise ValueError(f"{table.path} has a column for each date but no {lack}.")
    return table


def _by_sample(table: Sheet, dated: dict[str, _Heading]) -> dict[tuple[str, str], dict[str, str]]:
    """For each date and replicate, the column of each role."""
    samples: dict[tuple[str, str], dict[str, str]] = {}
    for name, heading in dated.items():
        own = samples.setdefault((heading.date, heading.replicate), {})
        role = WORDS.get(heading.word, "")
        if role in own:
            raise ValueError(
                f"{table.path} has two columns {table.headings[name]!r}; give replicates a row each, or head "
                "them as F10.R1 and F10.R2."
            )
        own[role] = name
    roles = set().union(*samples.values())
    if short := [date for (date, _), own in samples.items() if set(own) != roles]:
        raise ValueError(
            f"In {table.path} the date {some(short)} lacks a column that the other dates have; add it."
        )
    return samples


def _refuse_undated(table: Sheet, others: list[str]) -> None:
    """Beside plain dates, a column of numbers may be a sample whose date is mistyped."""
    if odd := [repr(name) for name in others if table.headings.get(name) and _holds_samples(table, name)]:
        raise ValueError(
            f"In {table.path} the heading {' and '.join(odd)} is not a date; correct it, or name it in "
            "`ignore`."
        )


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
            "as 3/20, add a column n, or give one number for all as `sample_size`."
        )
    shares = any(re.search(r"%|^0?[.,]\d*[1-9]", text) for text in texts)
    table = replace(table, cells=table.cells.assign(**{"frequency" if shares else "count": values}))
    blank = table.missing("frequency" if shares else "count")  # that date was not sampled
    return replace(table, cells=table.cells.assign(n=np.where(blank, "", table.text("n"))))
