"""One date as people type it: 3000 BC, AD 900, 2500-2300 BC, 4200 ± 60, modern, F37, 2021-03-01, 2021-W09."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

import numpy as np

from pymc_wf.readers.sheets.sheet import MISSING, number, plain


class Era(NamedTuple):
    """A way of counting time: x in it is the date `zero` + `step`·x in `unit`."""

    spelling: str
    unit: str
    step: float = 1.0
    zero: float = 0.0


ERAS = {
    # There is no year 0: 1 BC is followed by AD 1.
    "BC": Era(r"(?:years? ?)?(?:cal ?)?bce?", "year", -1.0, 1.0),
    "AD": Era(r"(?:years? ?)?(?:cal ?)?(?:ad|ce)|year", "year"),
    "BP": Era(
        r"(?:cal ?)?(?:(?:years?|yrs?|y) ?)?(?:cal ?)?bp|years before present|years ago|ya", "years_bp"
    ),
    "ka": Era(r"(?:cal ?)?(?:ka|kya|kyr|ky)(?: ?(?:cal ?)?bp)?", "years_bp", 1000.0),
    "generations ago": Era(r"gen(?:eration)?s? ago", "generations_ago"),
    "generation": Era(r"generation|gen|f|g", "generation"),
}
# In place of an era: today, and a day of the calendar.
MODERN = "modern"
CALENDAR = "calendar"

_UNDATED = MISSING | {"unknown", "undated", "nd", "n.d.", "no date", "not dated", "none", "nat"}
_MODERN = re.compile(r"modern|present(?:[ -]day)?|contemporary|today")
_UNCALIBRATED = re.compile(r"uncal|14 ?c\b|\bc ?14|rcy")
_DIGITS = r"(?:\d(?:[\d.,'’ ]*\d)?\.?|[.,]\d+)(?:e[-+]?\d+)?"
_ERA = "|".join(era.spelling for era in ERAS.values())
_END = rf"(?:({_ERA}) ?)?([-+]?{_DIGITS})(?: ?({_ERA}))?"
_DATE = re.compile(rf"{_END}(?: ?(?:-|to) ?{_END})?(?: ?± ?({_DIGITS})(?: ?({_ERA}))?)?")
_DAY = re.compile(r"(\d\d?)([/.-])(\d\d?)\2(\d{4})")
_WEEK = re.compile(r"(\d{4})[-_ ]?w(\d\d?)(?:-?([1-7]))?")
THURSDAY = 4  # the middle of an ISO week, and the day that decides its year
_DAY_FORMATS = ("%Y-%m-%d", "%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")


class Date(NamedTuple):
    """The two ends of a date as written, equal unless it is a range, and the era that each names."""

    first: float
    last: float
    sd: float = np.nan
    first_era: str = ""
    last_era: str = ""


def era_named(text: str) -> str | None:
    """The era that a word such as calBCE names."""
    word = re.sub(r"[\s_]+", " ", text.lower().replace(".", "")).strip()
    return next((name for name, era in ERAS.items() if re.fullmatch(era.spelling, word)), None)


def era_of_heading(heading: str) -> str:
    """The era that a heading such as "Date (cal BP)" names, if any. Text in square brackets is a remark."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"\[.{20,}", "", heading)).replace(".", "")
    words = re.findall(r"[a-z0-9]+", spaced.lower())
    if re.search(r"uncal|rcy|^(?!.*cal).*\b(14 ?c|c ?14)\b", " ".join(words)):
        raise ValueError("holds radiocarbon years, which are not calendar years; calibrate them first")
    if words != ["year"] and (whole := era_named(" ".join(words))):
        return whole
    named = {era_named(word) for word in words if word not in ("year", "generation", "gen", "f", "g")}
    if {"BC", "AD"} <= named and "BP" not in named:
        return "AD"  # a signed year
    return next((era for era in ("ka", "BP", "BC", "AD") if era in named), "")


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """Whether dates such as 04/01/2021 give the day first, if any of them shows it."""
    days = [match for text in texts if (match := _DAY.fullmatch(text))]
    first = any(int(match[1]) > 12 or match[2] == "." for match in days)
    second = any(int(match[3]) > 12 for match in days)
    return first if first != second else None


def parse_date(text: str, decimal: str, day_first: bool | None = None) -> Date:
    """NaN for an undated sample. The ValueError for text that is no date continues "time is '...'"."""
    if np.isfinite(value := number(text, decimal)):
        return Date(value, value)
    text = " ".join(plain(text).lower().split())
    if text in _UNDATED:
        return Date(np.nan, np.nan)
    if _MODERN.fullmatch(text):
        return Date(0.0, 0.0, np.nan, MODERN, MODERN)
    if (year := _calendar_year(text, day_first)) is not None:
        return Date(year, year, np.nan, CALENDAR, CALENDAR)
    # A calibrated range is often followed by the laboratory's measurement, in brackets.
    text = re.sub(r"(?<=[a-z]) ?[(\[].*\d.*[)\]]$", "", text)
    if _UNCALIBRATED.search(text):
        raise ValueError(", in radiocarbon years, which are not calendar years; calibrate it first.")
    text = re.sub(r"(?<=[a-z])\.", "", re.sub(r"^(?:circa|ca?\.?|~) ?(?=\d|ad)", "", text))
    match = _DATE.fullmatch(re.sub(r"\+/?-", "±", re.sub("[‐‑–—]", "-", text)))
    if match is None:
        raise ValueError(
            ", which is not a date that can be read; write a number, or as in 3000 BC, AD 900, 1200 calBP, "
            "2500-2300 BC, 4200 ± 60, modern, F37, 2021-03-01 or 2021-W09. Leave an unknown date empty."
        )
    return _matched(match, decimal)


def _matched(match: re.Match[str], decimal: str) -> Date:
    before, first, after, last_before, last, last_after, sd, sd_era = match.groups()
    named = [
        {era_named(word) for word in words if word}
        for words in ((before, after), (last_before, last_after, sd_era))
    ]
    if max(map(len, named if last else [named[0] | named[1]])) > 1:
        raise ValueError(", which names two eras; keep one.")
    first_era, last_era = (str(next(iter(own or other), "")) for own, other in (named, named[::-1]))

    def value(digits: str) -> float:
        # Nobody dates a bone to a thousandth of a year, so 3.000 BC and 3,000 BC are the same.
        if first_era in ("BC", "AD", "BP") and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits):
            digits = re.sub("[.,]", "", digits)
        if not np.isfinite(found := number(digits, decimal)):
            raise ValueError(
                f", in which {digits} is not a number with the decimal mark {decimal!r}; correct it."
            )
        return found

    return Date(value(first), value(last or first), value(sd) if sd else np.nan, first_era, last_era)


def _calendar_year(text: str, day_first: bool | None) -> float | None:
    """A day of the calendar as a year and a fraction. A month stands for its middle, as does a week."""
    if match := _WEEK.fullmatch(text):
        try:
            text = datetime.fromisocalendar(
                int(match[1]), int(match[2]), int(match[3] or THURSDAY)
            ).isoformat()
        except ValueError:
            raise ValueError(f", but {match[1]} has no ISO week {match[2]}; correct it.") from None
    elif match := _DAY.fullmatch(text):
        if day_first is None and int(match[1]) != int(match[3]):
            raise ValueError(", where either number may be the month; write dates as 2021-03-01.")
        day, month = (match[1], match[3]) if day_first else (match[3], match[1])
        text = f"{match[4]}-{month}-{day}"
    elif re.fullmatch(r"(?:19|20)\d\d-(?:0[1-9]|1[0-2])", text):
        text += "-15"
    for form in (None, *_DAY_FORMATS) if re.search(r"\d{4}-\d\d?-\d|/|[a-z]{3}.*\d{4}", text) else ():
        try:
            moment = datetime.strptime(text, form) if form else datetime.fromisoformat(text.upper())
        except ValueError:
            continue
        start = datetime(moment.year, 1, 1)
        length = datetime(moment.year, 12, 31).timetuple().tm_yday * 86400
        return moment.year + (moment.replace(tzinfo=None) - start).total_seconds() / length
    return None
