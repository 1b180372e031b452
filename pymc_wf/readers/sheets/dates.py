"""A table's dates in one unit, with their ranges and errors, and the rules that every date must keep."""

import datetime
import logging
from typing import NamedTuple

import numpy as np
import pandas as pd

from pymc_wf.model.dates import PRESENT_YEAR, direction
from pymc_wf.readers.sheets.date_text import (
    CALENDAR,
    ERAS,
    MODERN,
    day_comes_first,
    era_named,
    era_of_heading,
    parse_date,
)
from pymc_wf.readers.sheets.headings import key
from pymc_wf.readers.sheets.sheet import Sheet

ENDS = ("time_oldest", "time_youngest")
DATE_ROLES = ("time", *ENDS, "time_sd", "time_unit")
YEARS = ("year", "years_bp")
SPREADSHEET_DAYS = 18_000  # spreadsheets number the days from 1900, and reach this in 1949
# Codes for "unknown". The second kind could be true dates, and are refused only far from all the others.
SENTINELS = (-9999, -99999, -999999)
DOUBTFUL = (-99, -999, 999, 9999, 99999, 999999)

_ERAS = ("", *ERAS, MODERN, CALENDAR)  # a row's era is an index into these; 0 is a bare number
_UNITS = ("", *(era.unit for era in ERAS.values()), "", "year")
_MODERN = _ERAS.index(MODERN)
_CALENDAR = _ERAS.index(CALENDAR)


class _WrittenDates(NamedTuple):
    """Dates as written. `ends` and `eras` have shape (2, rows), and the ends differ only for a range."""

    role: str
    ends: np.ndarray
    eras: np.ndarray
    sd: np.ndarray


def read_dates(table: Sheet, time_unit: str | None, planned: bool = False) -> dict[str, np.ndarray]:
    """`time`, NaN where a row is undated, and whichever of the other `DATE_ROLES` the table has or implies.

    Dates that name their unit are converted to `time_unit`, or without one to a unit of their own.
    Only samples that are `planned` may lie in the future.
    """
    roles = [role for role in ("time", *(ENDS if set(ENDS) <= set(table.cells) else ())) if role in table]
    stated = _era_column(table)
    columns = [_written(table, roles[0], stated, 0)]
    columns += [_written(table, role, stated, columns[0].eras[0]) for role in roles[1:]]
    unit = _common_unit(table, columns, time_unit)
    if unit is None and key(table.headings.get("time")) == "year" and time_unit and direction(time_unit) < 0:
        raise ValueError(
            f"The dates of {table.path} are headed year, but `time_unit` is {time_unit}; correct one."
        )
    ends = {column.role: _converted(table, column, unit or time_unit) for column in columns}
    found = _with_ranges(table, ends)
    sd = columns[0].sd
    if "time_sd" in table:
        absent = table.missing("time_sd")
        sd = np.where(absent, sd, table.numbers("time_sd", skip=absent))
        table.refuse(sd < 0, "time_sd", "; a standard deviation is not negative.")
    if "time_sd" in table or not np.isnan(sd).all():
        found["time_sd"] = np.nan_to_num(sd) * np.where(columns[0].eras[0] == _ERAS.index("ka"), 1000, 1)
    if unit:
        found["time_unit"] = np.full(len(table), unit, object)
    _check(table, found, unit or time_unit, planned)
    return found


def check_dates(table: pd.DataFrame, time_unit: str, planned: bool = False) -> None:
    """Refuse a tidy or sample table whose dates cannot be in `time_unit`."""
    direction(time_unit)
    for unit in table["time_unit"].unique() if "time_unit" in table else ():
        if unit != time_unit:
            convert = ", or give the reader that `time_unit` to convert them" * (
                {unit, time_unit} == set(YEARS)
            )
            raise ValueError(
                f"`time_unit` is {time_unit}, but the dates were read in {unit}; state that{convert}."
            )
    dates = {role: table[role].to_numpy(float) for role in ("time", *ENDS) if role in table}
    _check(Sheet("the table", table, place="row"), dates, time_unit, planned)


def _era_column(table: Sheet) -> np.ndarray:
    if "time_unit" not in table:
        return np.zeros(len(table), np.int8)
    eras = table.each("time_unit", lambda text: _ERAS.index(era_named(text) or ""), np.int8)
    problem = (
        "; write BC, AD, BP, ka or a `time_unit`, or if this is no era, leave the column out with `ignore`."
    )
    table.refuse((eras == 0) & ~table.missing("time_unit"), "time_unit", problem)
    return eras


def _written(table: Sheet, role: str, stated: np.ndarray, inherited: np.ndarray | int) -> _WrittenDates:
    """A date's era is its own, else the era column's, else its heading's, else that of the row's `time`."""
    if table.is_numeric(role):
        ends = np.tile(table.floats(role), (2, 1))
        sd = np.full(len(table), np.nan)
        eras = np.zeros(ends.shape, np.int8)
        table.refuse(np.isinf(ends[0]), role, "; give a finite date, or leave an unknown one empty.")
    else:
        codes, texts = table.distinct(role)
        day_first = day_comes_first(texts)
        parsed = []
        for code, text in enumerate(texts):
            try:
                date = parse_date(text, table.decimal, day_first)
            except ValueError as error:
                table.refuse(codes == code, role, str(error))
            parsed.append((*date[:3], _ERAS.index(date.first_era), _ERAS.index(date.last_era)))
        values = np.array(parsed).T
        ends = values[:2, codes]
        sd = values[2, codes]
        eras = values[3:].astype(np.int8)[:, codes]
    # An archive's codes are already cleared, and so are those of dates that were read before.
    if not table.archive and table.headings.get("time_unit") != "time_unit":
        _refuse_sentinels(table, role, np.where(eras[0] == 0, ends[0], np.nan))
    differ = (stated > 0) & (eras[0] > 0) & (eras[0] < _MODERN) & (eras != stated).all(axis=0)
    table.refuse(differ, role, ", but the era column names another era; correct one.")
    heading = table.headings.get(role, role)
    try:
        headed = _ERAS.index(era_of_heading(heading))
    except ValueError as error:
        raise ValueError(f"In {table.path} the column {heading!r} {error}.") from None
    for fallback in (stated, headed, np.where(np.less(inherited, _MODERN), inherited, 0)):
        eras = np.where(eras == 0, fallback, eras)
    if "time_unit" in table:
        table.refuse((eras[0] == 0) & ~np.isnan(ends[0]), "time_unit", "; give the era of every date.")
    return _WrittenDates(role, ends, np.where(np.isnan(ends), 0, eras), sd)


def _refuse_sentinels(table: Sheet, role: str, dates: np.ndarray) -> None:
    bad = np.isin(dates, SENTINELS)
    doubtful = np.isin(dates, DOUBTFUL)
    if doubtful.any():
        others = dates[~(bad | doubtful | np.isnan(dates))]
        if others.size and (span := np.ptp(others)):
            bad |= doubtful & ((dates < others.min() - span) | (dates > others.max() + span))
    table.refuse(bad, role, ", which looks like a code for an unknown date; leave such a date empty.")


def _common_unit(table: Sheet, columns: list[_WrittenDates], time_unit: str | None) -> str | None:
    """The unit to convert to, or None if no date names one."""
    if time_unit is not None:
        direction(time_unit)
    eras = {int(era) for column in columns for era in np.flatnonzero(np.bincount(column.eras.ravel()))} - {0}
    if not eras:
        return None
    units = {_UNITS[era] for era in eras} - {""}
    unit = time_unit or (min(units) if len(units) == 1 else "years_bp")
    for column in columns:
        for era in eras - {_MODERN}:
            if _UNITS[era] != unit and {_UNITS[era], unit} != set(YEARS):
                other = f"`time_unit` is {unit}" if time_unit else "other dates are in another unit"
                problem = f", a date in the unit {_UNITS[era]}, but {other}; correct one."
                table.refuse((column.eras == era).any(axis=0), column.role, problem)
        bare = (column.eras[0] == 0) & ~np.isnan(column.ends[0])
        if bare.any():
            if (time_unit is None and "year" in units) or (_CALENDAR in eras and unit != "year"):
                problem = ", while other dates name no era; give each its era, or state their `time_unit`."
                table.refuse(column.eras[0] > 0, column.role, problem)
            table.note(f"Dates that name no unit are taken to be in {unit}.", logging.INFO)
    if units - {unit} or eras & {_ERAS.index("BC"), _ERAS.index("ka"), _CALENDAR}:
        table.note(f"Converted the dates to the unit {unit}.", logging.INFO)
    return unit


def _converted(table: Sheet, column: _WrittenDates, unit: str | None) -> np.ndarray:
    ends = column.ends.copy()
    for name, era in ERAS.items():
        here = column.eras == _ERAS.index(name)
        if name == "BC":
            table.refuse((here & (ends <= 0)).any(axis=0), column.role, "; years BC are counted from 1 up.")
        ends[here] = era.zero + era.step * ends[here]
    other_way = np.array([{own, unit} == set(YEARS) for own in _UNITS])[column.eras]
    ends[other_way] = PRESENT_YEAR - ends[other_way]
    if (modern := column.eras[0] == _MODERN).any():
        ends[:, modern] = present = PRESENT_YEAR if unit == "year" else 0.0
        if unit == "generation" or (direction(str(unit)) * (ends - present) > 0).any():
            problem = ", which is read as 0 BP or AD 1950, but other dates here are later; give its date."
            table.refuse(modern, column.role, problem)
    # An age is often written from low to high. A forward range that falls is a sign of the wrong unit.
    if unit is not None:
        turned = (direction(unit) * (ends[1] - ends[0]) < 0) & ((direction(unit) < 0) | (column.eras[0] > 0))
        short = turned & (column.eras[0] == _ERAS.index("AD"))
        table.refuse(short, column.role, "; write both years in full, the earlier first.")
        ends[:, turned] = ends[::-1, turned]
    return ends


def _with_ranges(table: Sheet, ends: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    oldest, youngest = ends.get("time", np.full((2, len(table)), np.nan))
    time = (oldest + youngest) / 2
    if ENDS[0] in ends:
        given = ends[ENDS[0]][0], ends[ENDS[1]][1]
        for role, own, other in zip(ENDS, given, given[::-1], strict=True):
            table.refuse(np.isnan(own) & ~np.isnan(other), role, "; give both ends of a range, or neither.")
        oldest, youngest = np.where(np.isnan(given[0]), (oldest, youngest), given)
        time = np.where(np.isnan(time), (oldest + youngest) / 2, time)
    elif not (np.abs(oldest - youngest) > 0).any():
        return {"time": time}
    return {"time": time, ENDS[0]: oldest, ENDS[1]: youngest}


def _check(table: Sheet, dates: dict[str, np.ndarray], unit: str | None, planned: bool) -> None:
    def refuse(bad: np.ndarray, role: str, problem: str) -> None:
        table.refuse(bad, role if role in table else "time" if "time" in table else ENDS[1], problem)

    time = dates["time"]
    if set(ENDS) <= set(dates):
        oldest, youngest = (dates[role] for role in ENDS)
        if unit is not None and (backward := direction(unit) * (youngest - oldest) < 0).any():
            row = np.argmax(backward)
            problem = f"the range runs from {oldest[row]:g} to {youngest[row]:g}, but in {unit} the first is"
            refuse(backward, ENDS[0], f": {problem} the later date. Correct `time_unit`, or the two ends.")
        if (outside := (time - oldest) * (time - youngest) > 0).any():
            row = np.argmax(outside)
            refuse(
                outside,
                "time",
                f", outside its own range of {oldest[row]:g} to {youngest[row]:g}; correct one.",
            )
    if unit not in (None, "generation") and not planned:
        next_year = datetime.date.today().year + 1
        latest = {"year": next_year, "years_bp": PRESENT_YEAR - next_year}.get(str(unit), 0)
        problem = (
            f", which in the unit {unit} is in the future; correct it or `time_unit`, or leave it empty."
        )
        if unit == "year" and (time > SPREADSHEET_DAYS).all():
            problem += " If it is a spreadsheet's number of a day, format the cells as dates."
        refuse(direction(str(unit)) * (time - latest) > 0, "time", problem)
