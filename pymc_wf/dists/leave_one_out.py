"""A pointwise log-likelihood of the counts that leave-one-out cross-validation can trust.

LOO reweights each draw by 1/p(count | the rest of the draw). A large sample all but fixes the frequency at
its own date, so given that frequency the weights are too uneven to use. With the path integrated out,

    p(countᵢ | other counts, parameters) = p(all counts | parameters) / p(other counts | parameters),

they estimate the same quantity and vary only with the parameters. A path needs that ratio only at
its large samples, and takes two likelihoods. WrightFisherCounts needs it at every row, so takes all of a
series' at once from :mod:`pymc_wf.marginal.smoothing`, which is less precise.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.tensor import TensorVariable

from pymc_wf.dists.arguments import INTERPRETED, current
from pymc_wf.dists.counts import beta_shapes
from pymc_wf.dists.counts_batch import to_batch
from pymc_wf.dists.counts_op import CountsInputs, is_counts
from pymc_wf.dists.emission import observation_of
from pymc_wf.dists.path_op import PathInputs, is_path, other_terms
from pymc_wf.dists.posterior import at_draws, labelled, posterior_of
from pymc_wf.dists.pymc_internals import group_dataset, set_group
from pymc_wf.marginal.batch import Batch, make_batch
from pymc_wf.marginal.likelihood import evaluate, resolved
from pymc_wf.marginal.smoothing import leave_one_out
from pymc_wf.model.description import Description
from pymc_wf.model.observation import Observation
from pymc_wf.model.process import Floats, Ints, Process
from pymc_wf.model.start import BetaStart, Start

# Where log p(count | frequency) has a smaller standard deviation than this, the weights are even already.
_EVEN = 0.3


def compute_log_likelihood(idata: Any, path: str | TensorVariable, *, model: pm.Model | None = None) -> Any:
    """Add the log-likelihood of each row's count to `idata`, for ``az.loo`` and ``az.compare``.

    What LOO leaves out is one row's count at one locus. Earlier and later counts stay in, so it scores how
    well a missing sample is filled in, not a forecast. Each draw costs a few likelihoods for each series:
    thin a long posterior first.

    Parameters
    ----------
    idata
        The output of ``pm.sample``. It is changed, and returned.
    path
        An observed :class:`WrightFisherCounts`, or a :class:`WrightFisherPath` with counts and no other
        terms; or its name.
    """
    model = pm.modelcontext(model)
    variable = model[path] if isinstance(path, str) else path
    if is_counts(variable) and variable in model.observed_RVs:
        found = _of_counts(model, posterior_of(idata), variable)
    elif is_path(variable) and variable.owner.op.kind.counts_name is not None:
        found = _of_path(model, idata, variable)
    else:
        raise ValueError(
            f"path is {variable}; give a WrightFisherPath that has counts, an observed WrightFisherCounts, "
            "or its name."
        )
    group = found.to_dataset()
    if hasattr(idata, "log_likelihood"):
        group = group_dataset(idata, "log_likelihood").assign(group)
    set_group(idata, "log_likelihood", group)
    return idata


def _of_counts(model: pm.Model, posterior: xr.Dataset, counts: TensorVariable) -> xr.DataArray:
    kind = counts.owner.op.kind
    if kind.segregating:
        raise NotImplementedError(
            f"{counts.name} is conditioned on segregating, which is a property of all its rows together; "
            "use pm.compute_log_likelihood, which leaves out whole series."
        )
    given = CountsInputs(*counts.owner.inputs)
    data = [np.asarray(current(value)) for value in (given.n, given.pool_size, model.rvs_to_values[counts])]
    values = []
    for [vectors] in at_draws(model, posterior, [given.vectors]):
        batch = to_batch(kind.layout, vectors, *data)
        values.append(np.concatenate([leave_one_out(batch[i : i + 1]) for i in range(len(batch.n))]))
    found = labelled(model, posterior, counts, np.array(values)).rename(counts.name)
    if batch.n.all():
        return found
    # An empty row is no observation, and ArviZ cannot weigh one, so list the others on one axis.
    sampled = np.nonzero(batch.n.reshape(found.shape[2:]))
    axis = f"{counts.name}_sample"
    return found.isel(
        {dim: xr.DataArray(at, dims=axis) for dim, at in zip(found.dims[2:], sampled, strict=True)}
    )


def _of_path(model: pm.Model, idata: Any, path: TensorVariable) -> xr.DataArray:
    if others := other_terms(model, path):
        raise NotImplementedError(
            f"{others[0].name} depends on {path.name}, which can be integrated out only under its own "
            "counts; use pm.compute_log_likelihood, and refit without each row whose Pareto k is high."
        )
    kind = path.owner.op.kind
    [counts] = (rv for rv in model.observed_RVs if rv.name == kind.counts_name)
    found = pm.compute_log_likelihood(
        idata, var_names=[counts.name], model=model, extend_inferencedata=False, progressbar=False,
        compile_kwargs={"mode": INTERPRETED},
    )[counts.name]  # fmt: skip
    values = found.to_numpy().reshape(found.shape[0] * found.shape[1], -1, found.shape[-1])
    series, rows = np.nonzero(values.std(axis=0) > _EVEN)
    if len(series):
        for i, batch in enumerate(_path_batches(model, posterior_of(idata), path, counts)):
            values[i, series, rows] = _ratios(batch, series, rows)
    return found.copy(data=values.reshape(found.shape))


def _ratios(batch: Batch, series: Ints, rows: Ints) -> Floats:
    """log p(count | the other counts) for these pairs of a series and a row, from whole likelihoods."""
    distinct, whole = np.unique(series, return_inverse=True)
    both = batch[np.append(series, distinct)]
    left_out = np.arange(len(series)), rows
    both.n[left_out] = both.counts[left_out] = 0
    logs = resolved(both, evaluate(both)[0])
    return logs[len(series) + whole] - logs[: len(series)]


def _path_batches(
    model: pm.Model, posterior: xr.Dataset, path: TensorVariable, counts: TensorVariable
) -> Iterator[Batch]:
    """The path's series at each draw, as the likelihood takes them."""
    kind = path.owner.op.kind
    given = PathInputs(*path.owner.inputs)
    x0 = pt.stack(pt.broadcast_arrays(*beta_shapes(given.x0))) if kind.start == "drawn" else given.x0
    settings = observation_of(path, counts).given()
    seen = current(model.rvs_to_values[counts])
    wanted = [given.times, given.origin, x0, *given.process, *settings.values()]
    for times, origin, first, *rest in at_draws(model, posterior, wanted):
        law = BetaStart(*first) if kind.start == "drawn" else first if kind.start == "given" else None
        start = Start(kind.start, law, origin if kind.born else None)
        process = Process(*rest[: len(given.process)])
        observation = Observation(**dict(zip(settings, rest[len(given.process) :], strict=True)))
        yield make_batch(Description(kind.batch, times, process, start, observation, seen))
