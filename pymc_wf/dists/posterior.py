"""The values that a model's tensors have at each draw of its posterior."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from pytensor.tensor import TensorVariable

from pymc_wf.dists.arguments import INTERPRETED
from pymc_wf.dists.pymc_internals import group_dataset
from pymc_wf.model.process import Floats


def posterior_of(idata: Any) -> xr.Dataset:
    return idata if isinstance(idata, xr.Dataset) else group_dataset(idata, "posterior")


def at_draws(model: pm.Model, posterior: xr.Dataset, outputs: list[Any]) -> Iterator[list[Any]]:
    """Yield the outputs' values at each draw, chain by chain."""
    for rv in model.free_RVs:
        if rv.name not in posterior:
            raise ValueError(f"idata has no draws of {rv.name!r}; give the posterior of this model.")
    evaluate = pm.compile(model.free_RVs, outputs, mode=INTERPRETED, on_unused_input="ignore")
    draws = [posterior[rv.name].transpose("chain", "draw", ...).to_numpy() for rv in model.free_RVs]
    for index in np.ndindex(posterior.sizes["chain"], posterior.sizes["draw"]):
        yield evaluate(*(values[index] for values in draws))


def labelled(
    model: pm.Model, posterior: xr.Dataset, variable: TensorVariable, values: Floats, last: str | None = None
) -> xr.DataArray:
    """Values for each draw and series of one of our variables, under its dims; or with a new `last` one."""
    batch = variable.owner.op.kind.batch
    named = model.named_vars_to_dims.get(variable.name) or [None] * (len(batch) + 1)
    dims = [dim or f"{variable.name}_dim_{axis}" for axis, dim in enumerate(named)]
    coords = {dim: posterior[dim].to_numpy() for dim in ("chain", "draw")}
    kept = dims[:-1] if last else dims
    coords |= {dim: list(model.coords[dim]) for dim in kept if model.coords.get(dim) is not None}
    values = np.reshape(values, (posterior.sizes["chain"], posterior.sizes["draw"], *batch, -1))
    return xr.DataArray(values, dims=["chain", "draw", *dims[:-1], last or dims[-1]], coords=coords)
