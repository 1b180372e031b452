"""The units in which users give dates. The command reads these at start-up, so nothing is imported here."""

TIME_UNITS = ("years_bp", "year", "generations_ago", "generation")
PRESENT_YEAR = 1950.0  # the zero of "before present"
LATEST_YEAR = 2200.0  # a later calendar date is taken for an age in years BP, which would reverse time


def direction(time_unit: str) -> int:
    """+1 if dates in `time_unit` grow with time, -1 if they count backwards."""
    if time_unit not in TIME_UNITS:
        raise ValueError(f"`time_unit` is {time_unit!r}; state one of {', '.join(TIME_UNITS)}.")
    return 1 if time_unit in ("year", "generation") else -1


def duration_unit(time_unit: str) -> str:
    """The unit of a difference between two dates: "years" or "generations"."""
    direction(time_unit)
    return "years" if time_unit.startswith("year") else "generations"
