"""Population-size histories, as a table of `size` and the date from which it holds."""

import logging
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.model.dates import TIME_UNITS, direction, duration_unit
from pymc_wf.model.units import Population, history_unit
from pymc_wf.readers.sheets.header import Header
from pymc_wf.readers.sheets.layout import read_numbers, read_sheet
from pymc_wf.readers.sheets.lines import FilePath

log = logging.getLogger("pymc_wf")

STEP_GROWTH = 0.1  # the most that the log of the size changes within one step
MAX_STEPS = 10_000  # far above any published history; more is a mistake of units
MAX_GROWTH = 50  # of the log of the size, in one epoch. More is a mistake too.
TYPICAL_SIZE_BOUNDARY = 50  # relative sizes are typically below this, and numbers of individuals above


def read_sizes(path: FilePath, **options: Any) -> pd.DataFrame:
    """Read a size history from a table with `size`, in individuals, and dates headed by their unit.

    The unit is `years_bp`, `year`, `generations_ago` or `generation`. A size holds from its date until the
    next, and the oldest also before it. `options` are `decimal`, `sheet` and `encoding` of `read_table`.
    """
    header = Header(
        dict.fromkeys(("size", *TIME_UNITS)),
        lambda found, _: "size" in found and len(set(TIME_UNITS) & set(found)) == 1,
        f"size and exactly one of {', '.join(TIME_UNITS)} (sr's size files must end in .pop)",
    )
    table = read_sheet(path, header, **options)
    unit = history_unit(table.cells)
    dates = table.numbers(unit, infinite=True)
    sizes = table.numbers("size")
    table.refuse(sizes < 1, "size", "; give individuals, not a relative size.")
    table.refuse(pd.Series(dates).duplicated(), unit, ", as on an earlier line; give each epoch one row.")
    history = pd.DataFrame({unit: dates, "size": sizes})
    history = history.sort_values(unit, ascending=direction(unit) > 0, ignore_index=True)
    _echo(path, unit, [(since, size, size) for since, size in history.to_numpy()])
    return history


def read_sr_sizes(
    path: FilePath,
    *,
    generation_time: float,
    reference_size: float | None = None,
    time_unit: str | None = None,
) -> pd.DataFrame:
    """Read sr's size file: each epoch's size at its oldest end, growth rate and oldest time, newest first.

    Growth becomes steps over which the size changes by at most a tenth. Each holds its harmonic mean, which
    keeps the total drift across it exact.

    Parameters
    ----------
    generation_time : float
        Years a generation.
    reference_size : float
        The N0 of a file with relative sizes, whose times and rates are then in units of 2·N0 generations.
    time_unit : "years_bp" or "generations_ago"
        For a file with sizes in individuals, the unit of its (negative) times. Rates are then a generation.

    Returns
    -------
    DataFrame with `years_bp`, the oldest end of each step, and `size` in individuals, oldest first.
    """
    table = read_numbers(path, ["size", "growth", "time"])
    size = table.numbers("size")
    growth = table.numbers("growth")
    oldest = -table.numbers("time", infinite=True)
    newest = np.append(0.0, oldest[:-1])
    last = np.arange(len(size)) == len(size) - 1
    table.refuse(size <= 0, "size", "; sizes are positive.")
    table.refuse(oldest <= newest, "time", "; times are negative and fall from each line to the next.")
    table.refuse(last & np.isfinite(oldest), "time", "; the last epoch must reach back to -Inf.")
    table.refuse(last & (growth != 0), "growth", "; the last epoch has no beginning, so it cannot grow.")
    individuals, generations = _scales(path, size, generation_time, reference_size, time_unit)
    rate = growth / generations if reference_size else growth
    span = np.where(last, 0.0, oldest - newest) * generations
    steps = np.maximum(np.ceil(np.abs(rate * span) / STEP_GROWTH), 1)
    table.refuse(
        (np.cumsum(steps) > MAX_STEPS) | (np.abs(rate * span) > MAX_GROWTH),
        "growth",
        f", too fast for its epoch or past the limit of {MAX_STEPS:,} steps; check the units of rates and "
        "times.",
    )
    rows = []
    for i in reversed(range(len(size))):
        change = rate[i] * span[i] / steps[i]
        harmonic = change / -np.expm1(-change) if change else 1.0
        for step in range(int(steps[i])):
            since = oldest[i] * generations - span[i] * step / steps[i]
            rows.append((since * generation_time, individuals * size[i] * np.exp(change * step) * harmonic))
    ends = (
        oldest * generations * generation_time,
        individuals * size,
        individuals * size * np.exp(rate * span),
    )
    _echo(path, "years_bp", list(zip(*ends, strict=True))[::-1])
    return pd.DataFrame(rows, columns=["years_bp", "size"])


def _scales(
    path: FilePath,
    size: np.ndarray,
    generation_time: float,
    reference_size: float | None,
    time_unit: str | None,
) -> tuple[float, float]:
    """Individuals in the file's unit of size, and generations in its unit of time."""
    Population(1, generation_time=generation_time)
    typical = np.median(size)
    if reference_size is not None:
        if not 1 <= reference_size < np.inf:
            raise ValueError(f"`reference_size` is {reference_size}; give the file's N0 in individuals.")
        if size.min() > TYPICAL_SIZE_BOUNDARY:
            raise ValueError(
                f"{path} has sizes near {typical:g}, already individuals; leave out `reference_size`."
            )
        return reference_size, 2 * reference_size
    if typical <= TYPICAL_SIZE_BOUNDARY:
        raise ValueError(
            f"{path} has sizes near {typical:.3g}, so its sizes and times are relative to an N0 that it "
            "does not record; state that as `reference_size`."
        )
    if len(size) == 1:
        return 1.0, 1.0
    if time_unit is None:
        raise ValueError(f"{path} has sizes in individuals; state the `time_unit` of its times.")
    return 1.0, 1 / generation_time if duration_unit(time_unit) == "years" else 1.0


def _echo(path: FilePath, unit: str, epochs: list[tuple[float, float, float]]) -> None:
    """Log each epoch's date and its first and last size, so that a mistaken scale is seen."""
    lines = [f"Size history from {path}, in individuals, by {unit}:"]
    for i, (since, first, last) in enumerate(epochs):
        when = f"from {since:,.0f}" if i else "at first"
        lines.append(f"  {when:>16}: {first:,.0f}" + (f", changing to {last:,.0f}" if last != first else ""))
    log.info("%s", "\n".join(lines if len(lines) <= 40 else [*lines[:10], "  ...", *lines[-29:]]))
