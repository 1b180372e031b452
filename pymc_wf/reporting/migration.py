"""The attributes of a posterior saved in format 1 (release 0.2) or 2 (release 0.3), as format 3 has them.

Those formats did not describe their parameters, so this is the list that they could hold.
"""

import json
from typing import Any

import numpy as np
import xarray as xr

from pymc_wf.study.terms.term import AXES

_DATE = "date"
_DURATION = "duration"
_UNITS = {
    **dict.fromkeys(("s", "roughness", "h"), ""),
    "birth": _DATE,
    "age": _DURATION,
    "onset": _DATE,
    "Ne": "individuals",
    **dict.fromkeys(("error_rate", "error_towards", "error_away", "overdispersion"), ""),
    **dict.fromkeys(("migration_rate", "source_frequency"), ""),
    **dict.fromkeys(("migration_start", "migration_end"), _DATE),
}


def upgraded(posterior: xr.Dataset) -> dict[str, Any]:
    attrs = dict(posterior.attrs)
    units = {_DATE: AXES[attrs["time_unit"]], _DURATION: attrs["duration_unit"]}
    parameters = [
        {
            "name": name,
            "role": "selection" if name == "s" else "plain",
            "unit": units.get(unit, unit),
            "fixed": name not in posterior,
        }
        for name, unit in _UNITS.items()
        if name in posterior or name in attrs
    ]
    attrs["parameters"] = json.dumps(parameters)
    if "by" in attrs:
        attrs["group_axis"] = attrs["by"]
    if "epoch" in posterior.coords and "epochs" not in attrs:  # format 1 kept the dates only in the labels
        attrs["epochs"] = np.array([label.split(" to ")[0] for label in posterior["epoch"].values[1:]], float)
    return attrs
