"""A result as an ArviZ object, and the names of what it holds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

FREQUENCY, COUNTS, TRAJECTORY, GRID = (f"frequency{end}" for end in ("", "_counts", "_trajectory", "_grid"))
ANCESTRY, SHARES, PATH_DATE = "ancestry", "ancestry_share", "path_date"
AXES = {
    "years_bp": "years BP",
    "year": "year",
    "generations_ago": "generations ago",
    "generation": "generation",
}


def make_result(groups: Mapping[str, xr.Dataset]) -> Any:
    """What ``pm.sample`` would return: an InferenceData under ArviZ 0, and a DataTree since."""
    import arviz as az

    return az.InferenceData(**groups) if az.__version__.startswith("0.") else xr.DataTree.from_dict(groups)


def made_by_fit(idata: Any) -> bool:
    return "pymc_wf_version" in idata["posterior"].attrs


def assumptions(idata: Any) -> dict[str, Any]:
    """The attributes that wf.fit records."""
    if not made_by_fit(idata):
        raise ValueError("This result was not made by wf.fit; use wf.summarize, or ArviZ's own plots, on it.")
    return idata["posterior"].attrs


def date_text(date: float, attrs: Mapping[str, Any]) -> str:
    axis = AXES[attrs["time_unit"]]
    return f"{axis} {date:g}" if attrs["time_unit"] in ("year", "generation") else f"{date:,g} {axis}"


def rounded(value: float, width: float) -> str:
    """With as many digits as an interval of this width warrants."""
    digits = int(np.clip(1 - np.floor(np.log10(width / 5)), -20, 20)) if width > 0 else 6
    return f"{round(value, digits) + 0.0:.{max(digits, 0)}f}"


def interval_text(low: float, median: float, high: float) -> str:
    return "{} ({} to {})".format(*(rounded(value, high - low) for value in (median, low, high)))
