"""The frequencies that WrightFisherCounts integrated out, recovered from its posterior."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr

from pymc_wf.dists.arguments import current, is_random
from pymc_wf.dists.counts_op import CountsInputs, CountsRV, to_batch
from pymc_wf.dists.posterior import at_draws, posterior_of
from pymc_wf.marginal.paths import sample_series
from pymc_wf.model import checks


def sample_frequencies(
    idata: Any, counts: Any, times: Any = None, *, model: pm.Model | None = None, random_seed: Any = None
) -> xr.DataArray:
    """Draw the allele's frequency at any times, once for each posterior draw of the parameters.

    Each time's draws follow that time's posterior, which is what credible bands need. Given the parameters
    they are independent between times, so a draw is **not a path**; for paths use :class:`WrightFisherPath`.
    They come from the likelihood's grid, and are blurred where within about 1e-4 of 0 or 1.

    Parameters
    ----------
    idata
        The output of ``pm.sample``, or its posterior as a Dataset, which may be thinned.
    counts
        An observed :class:`WrightFisherCounts`, or its name.
    times : array or tensor of shape (G,), optional
        In diffusion units; the sampling times by default. The frequency is 0 before `t0`. Without `t0`, no
        time may precede the start.

    Returns
    -------
    DataArray with the dimensions chain, draw, any loci or replicates, and time.
    """
    model = pm.modelcontext(model)
    counts = model[counts] if isinstance(counts, str) else counts
    if counts not in model.observed_RVs or not isinstance(counts.owner.op, CountsRV):
        raise ValueError(
            f"counts is {counts}; give an observed WrightFisherCounts of the model, or its name."
        )
    kind, given = counts.owner.op.kind, CountsInputs(*counts.owner.inputs)
    times = given.times if times is None else times
    coords: dict[str, Any] = {} if is_random(times) else {"time": checks.times(current(times))}
    posterior = posterior_of(idata)
    data = [np.asarray(current(value)) for value in (given.n, given.pool_size, model.rvs_to_values[counts])]
    rng, drawn = np.random.default_rng(random_seed), []
    for vectors, wanted in at_draws(
        model, posterior, [given.vectors, pt.as_tensor(coords.get("time", times))]
    ):
        batch, wanted = to_batch(kind.layout, vectors, *data), checks.times(wanted)
        if not kind.born:
            start = batch.vectors[0, -1]
            remedy = f"without t0 the series starts at {start:.10g}: to begin earlier, add a row with n = 0."
            checks.require("times", wanted, wanted >= start, remedy)
        drawn.append([sample_series(rng, batch, i, wanted) for i in range(len(batch.n))])
    named = model.named_vars_to_dims.get(counts.name) or [None] * (len(kind.batch) + 1)
    leading = [dim or f"{counts.name}_dim_{axis}" for axis, dim in enumerate(named[:-1])]
    coords |= {dim: posterior[dim].to_numpy() for dim in ("chain", "draw")}
    coords |= {dim: list(model.coords[dim]) for dim in leading if model.coords.get(dim) is not None}
    values = np.reshape(drawn, (posterior.sizes["chain"], posterior.sizes["draw"], *kind.batch, -1))
    return xr.DataArray(values, dims=["chain", "draw", *leading, "time"], coords=coords, name="frequency")
