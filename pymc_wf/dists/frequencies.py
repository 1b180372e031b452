"""The allele's frequency at any times, drawn after a fit from each draw of its posterior."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr

from pymc_wf.chain.between import sample_between
from pymc_wf.chain.log_density import Law
from pymc_wf.dists.arguments import current, is_random, refuse_random
from pymc_wf.dists.counts_batch import to_batch
from pymc_wf.dists.counts_op import CountsInputs, is_counts
from pymc_wf.dists.fitted_dates import at_fitted_dates
from pymc_wf.dists.natural_units import explaining_units
from pymc_wf.dists.path_op import PathInputs, is_path
from pymc_wf.dists.posterior import at_draws, labelled, posterior_of
from pymc_wf.dists.trajectory import is_trajectory
from pymc_wf.exact.paths import sample_paths
from pymc_wf.marginal.paths import sample_series
from pymc_wf.model import checks
from pymc_wf.model.process import Floats, flatten


def sample_frequencies(
    idata: Any, counts: Any, times: Any = None, *, model: pm.Model | None = None, random_seed: Any = None
) -> xr.DataArray:
    """Draw the allele's frequency at any times: one whole path for each posterior draw.

    For a :class:`WrightFisherCounts` the paths are drawn given the counts, on the likelihood's grid. For a
    :class:`WrightFisherPath` they pass through that draw's frequencies, and go on exactly after the last;
    between two of them each is the end of a short Markov chain.

    Parameters
    ----------
    idata
        The output of ``pm.sample``, or its posterior as a Dataset, which may be thinned.
    counts
        An observed :class:`WrightFisherCounts` or a :class:`WrightFisherPath`, or its name.
    times : array or tensor of shape (G,), optional
        In the variable's own units, which are dates if it has a `population`; the sampling times by default.
        The frequency is 0 before `t0`. Without `t0`, no time may precede the start.

    Returns
    -------
    DataArray with the dimensions chain, draw, any loci or replicates, and time.
    """
    model = pm.modelcontext(model)
    counts = model[counts] if isinstance(counts, str) else counts
    if not (is_path(counts) or (counts in model.observed_RVs and is_counts(counts))):
        raise ValueError(
            f"counts is {counts}; give an observed WrightFisherCounts or a WrightFisherPath of the model, "
            "or its name."
        )
    dates = counts.owner.op.dates
    if times is None:
        inputs = PathInputs if is_path(counts) else CountsInputs
        times = inputs(*counts.owner.inputs).times if dates is None else dates.sampled
    coords = {} if is_random(times) else {"time": checks.times(current(times))}
    times = coords.get("time", times)
    times = pt.as_tensor(times if dates is None else dates.to_time("times", times))
    posterior = posterior_of(idata)
    sample = _along_path if is_path(counts) else _given_counts
    with explaining_units(dates):
        drawn = sample(np.random.default_rng(random_seed), model, posterior, counts, times)
    return labelled(model, posterior, counts, drawn, "time").assign_coords(coords).rename("frequency")


def _check_start(times: Floats, start: float) -> None:
    remedy = f"without t0 the series starts at {start:.10g}: to begin earlier, add a row with n = 0."
    checks.require("times", times, times >= start, remedy)


def _given_counts(
    rng: np.random.Generator, model: pm.Model, posterior: xr.Dataset, counts: Any, times: Any
) -> Any:
    kind, given, drawn = counts.owner.op.kind, CountsInputs(*counts.owner.inputs), []
    data = [np.asarray(current(value)) for value in (given.n, given.pool_size, model.rvs_to_values[counts])]
    for vectors, wanted in at_draws(model, posterior, [given.vectors, times]):
        batch, wanted = to_batch(kind.layout, vectors, *data), checks.times(wanted)
        if not kind.born:
            _check_start(wanted, batch.vectors[0, -1])
        drawn.append([sample_series(rng, batch, i, wanted) for i in range(len(batch.n))])
    return drawn


def _fitted(model: pm.Model, posterior: xr.Dataset, path: Any) -> tuple[Law, Floats, Floats]:
    """A path's law with a row for each draw and locus; the dates at which it is known; its values there."""
    kind, given = path.owner.op.kind, PathInputs(*path.owner.inputs)
    recorded = [rv for rv in model.free_RVs if is_trajectory(rv) and rv.owner.inputs[1] is path]
    known = pt.concatenate([at_fitted_dates(path), *recorded], axis=-1)
    changes = pt.broadcast_to(given.changes, (*kind.batch, given.changes.size))
    x0 = given.x0 if kind.born else pt.zeros(kind.batch)  # if not born, it starts at a known date
    draws = zip(
        *at_draws(model, posterior, [known, given.origin, x0, changes, *given.process[1:]]), strict=True
    )
    rows = posterior.sizes["chain"] * posterior.sizes["draw"] * int(np.prod(kind.batch))
    x, *law = (np.reshape(values, (rows, np.size(values) // rows)) for values in draws)
    dates, columns = np.unique(np.append(current(given.times), current(given.grid)), return_index=True)
    return Law(*law), dates, x[:, columns]


def _along_path(
    rng: np.random.Generator, model: pm.Model, posterior: xr.Dataset, path: Any, times: Any
) -> Floats:
    refuse_random("sample_frequencies on a path", times=times)
    law, dates, x = _fitted(model, posterior, path)
    if not path.owner.op.kind.born:
        _check_start(current(times), dates[0])
    wanted, columns = np.unique(current(times), return_inverse=True)
    gaps = np.searchsorted(dates, wanted)
    drawn, is_new = x[:, np.minimum(gaps, len(dates) - 1)], ~np.isin(wanted, dates)
    for gap in np.unique(gaps[is_new]):
        chosen, left = is_new & (gaps == gap), dates[gap - 1] if gap else -np.inf
        since = law._replace(t0=np.maximum(law.t0, left), x0=np.where(law.t0 > left, law.x0, x[:, [gap - 1]]))
        if gap < len(dates):
            drawn[:, chosen] = sample_between(rng, since, wanted[chosen], dates[gap], x[:, gap])
            continue
        for row, (t0, x0, changes, rho, theta, selection) in enumerate(zip(*since, strict=True)):
            process = flatten(changes, rho, theta, selection.reshape(len(rho), -1))
            [drawn[row, chosen]] = sample_paths(rng, process, t0, x0, wanted[chosen])
    return drawn[:, columns]
