"""The values that a model's tensors have at each draw of its posterior."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from pymc_wf.dists.arguments import INTERPRETED
from pymc_wf.dists.pymc_internals import group_dataset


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
