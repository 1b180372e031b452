"""The units in which users give dates. The command reads these at start-up, so nothing heavy is imported."""

import math
import re

TIME_UNITS = ("years_bp", "year", "generations_ago", "generation")
PRESENT_YEAR = 1950.0  # the zero of "before present"
LATEST_YEAR = 2200.0  # a later calendar date is taken for an age in years BP, which would reverse time
DAYS_A_YEAR = 365.25  # the Julian year
_DAYS = {
    "minute": 1 / 1440,
    "min": 1 / 1440,
    "hour": 1 / 24,
    "hr": 1 / 24,
    "h": 1 / 24,
    "day": 1.0,
    "d": 1.0,
    "week": 7.0,
    "wk": 7.0,
    "month": DAYS_A_YEAR / 12,
    "year": DAYS_A_YEAR,
    "yr": DAYS_A_YEAR,
    "y": DAYS_A_YEAR,
}
_DURATION = re.compile(rf"(\d+\.?\d*|\.\d+)(e[-+]?\d+)?\s*(?:({'|'.join(_DAYS)})s?)?")


def direction(time_unit: str) -> int:
    """+1 if dates in `time_unit` grow with time, -1 if they count backwards."""
    if time_unit not in TIME_UNITS:
        raise ValueError(f"`time_unit` is {time_unit!r}; state one of {', '.join(TIME_UNITS)}.")
    return 1 if time_unit in ("year", "generation") else -1


def duration_unit(time_unit: str) -> str:
    """The unit of a difference between two dates: "years" or "generations"."""
    direction(time_unit)
    return "years" if time_unit.startswith("year") else "generations"


def generation_length(value: float | str, time_unit: str = "year") -> float:
    """A generation time in years, from a number of years or from text such as "4.2 days".

    It is in years under any valid `time_unit`: dates in generations may still come with a history in years.
    """
    direction(time_unit)
    if not isinstance(value, str):
        years = float(value)
    elif match := _DURATION.fullmatch(value.strip().lower()):
        digits, exponent, unit = match.groups()
        years = float(digits + (exponent or "")) * (_DAYS[unit or "year"] / DAYS_A_YEAR)
    else:
        years = math.nan
    if not 0 < years < math.inf:
        raise ValueError(
            f"`generation_time` is {value!r}; give a positive number of years, or a number with its unit, as "
            "in '4.2 days': minutes, hours, days, weeks, months or years."
        )
    return years
