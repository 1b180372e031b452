"""What a picture of the trajectory needs, from a result of wf.fit or from a user's own PyMC model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from pymc_wf.reporting.estimates import path_names
from pymc_wf.reporting.results import Result
from pymc_wf.study.names import COUNTS, GRID, SHARES, TRAJECTORY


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

    def choose(self, label: object) -> "Paths":
        if label not in self.labels or len(self.labels) == 1:
            raise ValueError(f"`replicate` is {label!r}, which this result does not have.")
        own = slice(i := self.labels.index(label), i + 1)
        n, count = (None if values is None else values[own] for values in (self.n, self.count))
        return Paths(self.grid, self.draws[:, own], [label], None, self.dates, n, count)


def _by_series(draws: xr.DataArray) -> tuple[np.ndarray, list[object]]:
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
    paths, data = idata["posterior"][TRAJECTORY], idata["constant_data"]
    n, count = np.atleast_2d(data["n"].values), np.atleast_2d(idata["observed_data"][COUNTS].values)
    groups = data["group"].values.tolist() if "group" in data else None
    if SHARES in data:  # the samples are drawn as one series, beside the ancestries' mixture
        n, count = n.sum(axis=0, keepdims=True), count.sum(axis=0, keepdims=True)
    return Paths(paths[GRID].values, *_by_series(paths), groups, data["date"].values, n, count)


def paths_of_model(idata: Result, var_name: str | None, model: Any) -> Paths:
    """The model, given or in context, supplies the times and sample sizes that the result lacks."""
    import pymc as pm

    from pymc_wf.dists.arguments import current
    from pymc_wf.dists.path_op import PathInputs, is_path

    posterior, model = idata["posterior"], model or pm.Model.get_context(error_if_none=False)
    names = [rv.name for rv in model.free_RVs if is_path(rv)] if model else path_names(idata)
    names = [name for name in names if name in posterior and not name.endswith("_trajectory")]
    if var_name is None and len(names) != 1:
        raise ValueError(
            f"This result has the paths {names}; name one with `var_name`, and give its `model`."
        )
    name = var_name or names[0]
    if name not in posterior or (model and name not in names):
        raise ValueError(f"`var_name` is {name!r}; this result has the paths {names}.")
    path = posterior[name]
    recorded = posterior.get(f"{name}_trajectory", path)
    dates, n, count = path[path.dims[-1]].values, None, None
    if model:
        dates = np.asarray(current(PathInputs(*model[name].owner.inputs).times))
        if (counts := model.named_vars.get(f"{name}_counts")) is not None:
            given = counts.owner.op.dist_params(counts.owner)[0], model.rvs_to_values[counts]
            n, count = (
                np.broadcast_to(current(v), path.shape[2:]).reshape(-1, len(dates))[:, np.argsort(dates)]
                for v in given
            )
    elif recorded is path and dates.dtype.kind != "f":
        raise ValueError(f"This result does not hold the times of {name}; give its `model`.")
    grid, order = np.unique(
        dates if recorded is path else recorded[recorded.dims[-1]].values, return_index=True
    )
    draws, labels = _by_series(recorded)
    return Paths(grid, draws[..., order], labels, None, np.sort(dates) if model else grid, n, count)
