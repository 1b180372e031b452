"""The units of lineages' dates. The command reads these at start-up, so nothing heavy is imported."""

from pymc_wf.model.dates import DAYS_A_YEAR, TIME_UNITS, direction, generation_length

YEARS_OF_UNIT = {"day": 1 / DAYS_A_YEAR, "week": 7 / DAYS_A_YEAR, "year": 1.0, "years_bp": 1.0}
LINEAGE_UNITS = (*TIME_UNITS, "day", "week")


def generations_per_unit(time_unit: str, generation_time: float | str | None) -> float:
    """The generations that pass as a date rises by 1; negative if dates count backwards."""
    if time_unit not in LINEAGE_UNITS:
        raise ValueError(f"`time_unit` is {time_unit!r}; state one of {', '.join(LINEAGE_UNITS)}.")
    sign = direction(time_unit) if time_unit in TIME_UNITS else 1
    if time_unit not in YEARS_OF_UNIT:
        return sign
    has_unit = isinstance(generation_time, str) and generation_time.strip()[-1:].isalpha()
    if generation_time is None or not (has_unit or time_unit in TIME_UNITS):
        raise ValueError(f"`time_unit` is {time_unit}, so state `generation_time` with its unit: '4.2 days'.")
    return sign * YEARS_OF_UNIT[time_unit] / generation_length(generation_time)
