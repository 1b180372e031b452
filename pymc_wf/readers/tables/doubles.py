"""Rows that would count the same chromosomes twice: copies of another row, and totals of the others.

Both show as counts that agree too well. Two separate samples of n chromosomes at frequency p have the same
count with a chance of about 1/√(4π·n·p·(1 − p)), the normal density of their difference at 0. Minus its log
is the *surprise* of an agreement, and surprises add. Single individuals agree all the time, and have none.

Rows of different replicates are never copies: a base sample is often listed under each.
"""

import re
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from pymc_wf.readers.groups import codes_of, combined, comes_again, distinct_in_each, of_each, varies
from pymc_wf.readers.series import label_columns
from pymc_wf.readers.sheets.headings import find_roles, key
from pymc_wf.readers.sheets.sheet import Sheet, some

CERTAIN = np.log(1000)  # the surprise past which rows are dropped: separate samples reach it once in 1,000
# Between these and CERTAIN a file's owner is asked. Less is needed if the rows agree in every other cell too.
DOUBTFUL = np.log(50)
DOUBTFUL_IF_IDENTICAL = np.log(5)
SLACK = 0.1  # a total may be this far from the sum of its parts, as some samples have no region
MOSTLY = 0.75  # the share of dates at which a total must add up
MISMATCH = 3.0  # surprise taken off for a date at which it does not; chance agreements then sum below 0
IRREGULAR_SIZE = 1.5  # surprise added for each further n that adds up, as a design would repeat one n
SCREENED_ROWS = 10_000  # totals are first looked for in the loci of so many rows
SHARED_IDS = 0.2  # if more rows than this repeat an id, the ids are those of sites or cages, not of people
TOTAL = re.compile(r"(grand_)?(totals?|all|whole|overall|sum|combined|pooled|national|both)(_.*)?")


def without_doubles(frame: pd.DataFrame, table: Sheet, used: Collection[str]) -> pd.DataFrame:
    """The tidy rows that are separate samples. `frame` is indexed by place in `table`."""
    if not frame["n"].max() > 2:
        return frame
    locus = codes_of(frame["locus"])
    date = codes_of(frame["time"])
    dated = locus * (date.max() + 1) + date
    if pd.Index(dated).is_unique:  # as in most tables, and quick to see if they are sorted
        return frame
    dated = codes_of(dated)
    copies = _copies(frame, table, dated, used)
    if copies.any():
        table.note(
            f"Left out {copies.sum():,} rows of {table.path} that repeat the counts of another row of their "
            f"locus and date ({_places(frame, table, copies)}). If they are separate samples, give each its "
            "own name in a column `sample`."
        )
        frame = frame[~copies]
        locus = locus[~copies]
    first = frame[locus <= locus[:SCREENED_ROWS].max()]
    for name in [*_labels(first), *["replicate"] * ("replicate" in frame), None]:
        if _totals(first, name).any() and (totals := _totals(frame, name)).any():
            marked = f"{name} is {some(frame[name][totals].unique())}; " if name else ""
            table.note(
                f"Left out {totals.sum():,} rows of {table.path} that total the others of their date "
                f"({marked}{_places(frame, table, totals)}). To use them in place of the others, `select` "
                "them."
            )
            first = first.drop(frame.index[totals], errors="ignore")
            frame = frame[~totals]
    return frame


def _places(frame: pd.DataFrame, table: Sheet, rows: np.ndarray) -> str:
    return table.places(frame.index[rows].to_numpy())


def _labels(frame: pd.DataFrame) -> dict[str, np.ndarray]:
    """The columns that name groups. Those of real numbers are measurements."""
    return label_columns(
        frame.select_dtypes(exclude="floating").assign(n=frame["n"], count=frame["count"]),
        codes_of(frame["locus"]),
    )


def _surprise(n: np.ndarray, count: np.ndarray) -> np.ndarray:
    variance = np.nan_to_num(count * (n - count) / np.maximum(n, 1))
    return np.where(n > 2, np.log(np.maximum(4 * np.pi * variance, 1)) / 2, 0)


def _groupings(base: np.ndarray, labels: dict[str, np.ndarray]) -> Iterator[np.ndarray]:
    """Rows that agree in every label; in all but one, for each in turn; and in none."""
    yield combined(base, *labels.values())
    for name in labels:
        yield combined(base, *(codes for other, codes in labels.items() if other != name))
    if len(labels) > 1:
        yield base


def _copies(frame: pd.DataFrame, table: Sheet, dated: np.ndarray, used: Collection[str]) -> np.ndarray:
    """Later copies, at the loci where all rows that share a date and their labels have the same counts."""
    names = list(frame)
    ids = [names[i] for i in find_roles(names, {"id": None}).get("id", [])]
    apart = [name for name in ("replicate", "sex", *used, *ids) if name in frame]
    sample = combined(dated, *(codes_of(frame[name]) for name in apart))
    copies = np.zeros(len(frame), bool)
    if sample.max() + 1 == len(frame):
        return copies
    locus = codes_of(frame["locus"])
    n = frame["n"].to_numpy(float)
    count = frame["count"].to_numpy(float)
    for i, group in enumerate(_groupings(sample, _labels(frame))):
        later = comes_again(group) & (n > 0)
        unequal = (varies(group, n) | varies(group, count))[group]
        compared = np.bincount(locus, later) > 0
        alike = compared & (np.bincount(locus, unequal) == 0)
        if not alike.any():
            continue
        surprise = np.bincount(locus, _surprise(n, count) * (later & ~copies)) * alike
        if i:  # under different labels, agreement at one date alone is a base sample listed under each
            surprise *= np.bincount(of_each(dated, locus), np.bincount(dated, later) > 0) > 1
        if (alike != compared).any():  # each locus stands alone, and there are many to choose from
            copies |= later & (surprise > CERTAIN + np.log(compared.sum()))[locus]
        elif surprise.sum() > CERTAIN:
            copies |= later
        elif table.place == "line" and surprise.sum() > (DOUBTFUL if i else DOUBTFUL_IF_IDENTICAL):
            raise ValueError(
                f"{table.path}, {_places(frame, table, later)}: the counts are those of an earlier row of "
                "the same date. If it is one sample, keep one row; if they are separate samples, give each "
                "its own name in a column `sample`."
            )
    return copies


def _totals(frame: pd.DataFrame, name: str | None) -> np.ndarray:
    """The rows of any label in the column `name` that totals the others. None tries each date's largest."""
    dated = combined(codes_of(frame["locus"]), codes_of(frame["time"]))
    others = [codes for other, codes in _labels(frame).items() if other != name]
    if "replicate" in frame and name != "replicate":
        dated = combined(dated, codes_of(frame["replicate"]))
    # The coarser grouping comes first, as a column that is no label at all would split a sample from its
    # total.
    for group in [dated, combined(dated, *others)] if others else [dated]:
        if name is None:
            order = np.argsort(-frame["n"].to_numpy(float), kind="stable")
            label = np.empty(len(frame), np.int64)
            label[order] = comes_again(group[order])
            named = np.zeros(2, bool)
        else:
            label, values = pd.factorize(frame[name], use_na_sentinel=False)
            named = np.array([bool(TOTAL.fullmatch(key(value))) for value in values])
        if (totals := _adding_up(frame, group, label, named)).any():
            return totals
    return totals


def _adding_up(frame: pd.DataFrame, group: np.ndarray, label: np.ndarray, named: np.ndarray) -> np.ndarray:
    """The rows of the labels that total the rest of their `group`. One so `named` needs less proof."""
    part = combined(group, label)
    part_group = of_each(part, group)
    part_label = of_each(part, label)
    n, count, rows = (np.bincount(part, weights) for weights in (frame["n"], frame["count"], frame["n"] > 0))
    rest_n, rest_count, rest_rows = (
        np.bincount(part_group, own)[part_group] - own for own in (n, count, rows)
    )
    unassigned = n - rest_n
    covers = (count >= rest_count) & (count - rest_count <= unassigned) & (unassigned <= SLACK * rest_n)
    tested = (rest_rows > 1) & (n > 2)

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(part_label, values * tested, len(named))

    agreement = np.maximum(_surprise(n, count) - np.log1p(np.abs(unassigned)), 0)
    surprise = total(np.where(covers, agreement, -MISMATCH))
    if (adds_up := covers & tested & (rows == 1)).any():
        sizes = distinct_in_each(part_label[adds_up], codes_of(n[adds_up]))
        surprise[: len(sizes)] += IRREGULAR_SIZE * np.maximum(sizes - 1, 0)
    dates = total(np.ones(len(n)))
    by_counts = (surprise > CERTAIN) & (total(covers) > MOSTLY * dates)
    by_name = named & (total(n >= (1 - SLACK) * rest_n) > MOSTLY * dates)
    # A total is kept at a date that has nothing else, or for which it is plainly no total.
    found = (by_counts | by_name)[part_label] & (rest_n > 0) & (covers | by_name[part_label])
    return found[part]


def refuse_repeated_people(table: Sheet, role: str, locus: np.ndarray, person: np.ndarray) -> None:
    """Refuse an individual who has two rows at a locus. The arguments are codes."""
    again = comes_again(locus * (person.max() + 1) + person)
    if again.mean() < SHARED_IDS:
        table.refuse(again, role, ", for an individual who has an earlier row at this locus; keep one.")
