"""What a picture of the trajectory needs, from a result of wf.fit or from a user's own PyMC model."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from pymc_wf.reporting.estimates import path_names
from pymc_wf.reporting.results import Result, model_in_use
from pymc_wf.study.names import COUNTS, GRID, SHARES, TRAJECTORY

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True)
class Paths:
    """R series. `n` and `count` are None if the samples are not known."""

    grid: np.ndarray  # (G,), oldest first
    draws: np.ndarray  # (N, R, G)
    labels: list[object]
    groups: list[object] | None
    dates: np.ndarray  # (T,), oldest first
    n: Any  # (R, T)
    count: Any
    time_label: str = "time"

    def choose(self, label: object) -> "Paths":
        if label not in self.labels or len(self.labels) == 1:
            raise ValueError(f"`replicate` is {label!r}, which this result does not have.")
        own = slice(i := self.labels.index(label), i + 1)
        n, count = (None if values is None else values[own] for values in (self.n, self.count))
        return Paths(self.grid, self.draws[:, own], [label], None, self.dates, n, count, self.time_label)


def by_series(draws: xr.DataArray) -> tuple[np.ndarray, list[object]]:
    axes = [draws[dim].values.tolist() for dim in draws.dims[2:-1]]
    labels = (
        axes[0]
        if len(axes) == 1
        else [
            "/".join(str(a[i]) for a, i in zip(axes, at, strict=True)) for at in np.ndindex(draws.shape[2:-1])
        ]
    )
    return draws.values.reshape(-1, len(labels), draws.shape[-1]), labels


def paths_of_fit(idata: Result) -> Paths:
    if TRAJECTORY not in idata["posterior"]:
        raise ValueError("This fit is incomplete and has no trajectory; run it again.")
    paths = idata["posterior"][TRAJECTORY]
    data = idata["constant_data"]
    n, count = np.atleast_2d(data["n"].values), np.atleast_2d(idata["observed_data"][COUNTS].values)
    groups = data["group"].values.tolist() if "group" in data else None
    if SHARES in data:  # the samples are drawn as one series, beside the ancestries' mixture
        n, count = n.sum(axis=0, keepdims=True), count.sum(axis=0, keepdims=True)
    return Paths(paths[GRID].values, *by_series(paths), groups, data["date"].values, n, count)


def paths_of_model(idata: Result, var_name: str | None, model: "pm.Model | None") -> Paths:
    """The model, given or in context, supplies the dates and sample sizes that the result lacks."""
    from pymc_wf.reporting.own_model import FittedVariable

    model = model_in_use(model)
    if model is None:
        return _recorded_paths(idata, var_name)
    variable = FittedVariable(idata, model, var_name)
    dates, frequencies = variable.frequencies()
    _, order = np.unique(variable.forward * dates, return_index=True)
    draws, labels = by_series(frequencies)
    rows = np.argsort(variable.forward * variable.dates)
    n, count = (values[:, rows] for values in variable.samples) if variable.samples else (None, None)
    return Paths(
        dates[order], draws[..., order], labels, None, variable.dates[rows], n, count, variable.time_label
    )


def _recorded_paths(idata: Result, var_name: str | None) -> Paths:
    """Without its model a result has only coordinates, which are taken to run from the oldest."""
    posterior = idata["posterior"]
    names = [name for name in path_names(idata) if not name.endswith("_trajectory")]
    if var_name is None and len(names) != 1:
        raise ValueError(
            f"This result has the paths {names}; name one with `var_name`, and give its `model`."
        )
    name = var_name or names[0]
    if name not in posterior:
        raise ValueError(f"`var_name` is {name!r}; this result has the paths {names}.")
    recorded = posterior.get(f"{name}_trajectory", posterior[name])
    dates = recorded[recorded.dims[-1]].values
    if dates.dtype.kind != "f":
        raise ValueError(f"This result does not hold the times of {name}; give its `model`.")
    forward = -1 if (np.diff(dates) <= 0).all() else 1
    _, order = np.unique(forward * dates, return_index=True)
    draws, labels = by_series(recorded)
    return Paths(dates[order], draws[..., order], labels, None, dates[order], None, None)
