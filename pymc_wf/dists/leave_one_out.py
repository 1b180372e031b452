"""A pointwise log-likelihood of a path's counts that leave-one-out cross-validation can trust.

LOO reweights each draw by 1/p(count | the rest of the draw). A large sample all but fixes the frequency at
its own date, so given that frequency the weights are too uneven to use. With the path integrated out,

    p(countᵢ | other counts, parameters) = p(all counts | parameters) / p(other counts | parameters),

they estimate the same quantity and vary only with the parameters.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from pymc_wf.dists.arguments import INTERPRETED, current
from pymc_wf.dists.counts import beta_shapes
from pymc_wf.dists.emission import observation_of
from pymc_wf.dists.path_op import PathInputs, PathKind, is_path, other_terms
from pymc_wf.dists.posterior import at_draws, posterior_of
from pymc_wf.dists.pymc_internals import group_dataset, set_group
from pymc_wf.marginal.likelihood import log_likelihood
from pymc_wf.model.description import Description
from pymc_wf.model.observation import Observation
from pymc_wf.model.process import Floats, Ints, Process
from pymc_wf.model.start import BetaStart, Start

# Where log p(count | frequency) has a smaller standard deviation than this, the weights are even already.
_EVEN = 0.3


def compute_log_likelihood(idata: Any, path: Any, *, model: pm.Model | None = None) -> Any:
    """Add the pointwise log-likelihood of a path's counts to `idata`, for ``az.loo`` and ``az.compare``.

    What LOO leaves out is one row's count at one locus. Earlier and later counts stay in, so it scores how
    well a missing sample is filled in, not a forecast. Each count that has much say in its own frequency
    costs one marginal likelihood a draw: thin a long posterior first.

    Parameters
    ----------
    idata
        The output of ``pm.sample``. It is changed, and returned.
    path
        A :class:`WrightFisherPath` with counts and no other terms, or its name.
    """
    model = pm.modelcontext(model)
    path = model[path] if isinstance(path, str) else path
    if not is_path(path) or path.owner.op.kind.counts_name is None:
        raise ValueError(f"path is {path}; give a WrightFisherPath that has counts, or its name.")
    if others := other_terms(model, path):
        raise NotImplementedError(
            f"{others[0].name} depends on {path.name}, which can be integrated out only under its own "
            "counts; use pm.compute_log_likelihood, and refit without each row whose Pareto k is high."
        )
    kind, given = path.owner.op.kind, PathInputs(*path.owner.inputs)
    [counts] = (rv for rv in model.observed_RVs if rv.name == kind.counts_name)
    found = pm.compute_log_likelihood(
        idata, var_names=[counts.name], model=model, extend_inferencedata=False, progressbar=False,
        compile_kwargs={"mode": INTERPRETED},
    )[counts.name]  # fmt: skip
    values = found.to_numpy().reshape(-1, *found.shape[2:])
    [rows] = np.nonzero((values.std(axis=0) > _EVEN).reshape(-1, values.shape[-1]).any(axis=0))
    if len(rows):
        x0 = pt.stack(pt.broadcast_arrays(*beta_shapes(given.x0))) if kind.start == "drawn" else given.x0
        how, seen = observation_of(path, counts), current(model.rvs_to_values[counts])
        settings = how.given()
        wanted = [given.times, given.origin, x0, *given.process, *settings.values()]
        for i, draw in enumerate(at_draws(model, posterior_of(idata), wanted)):
            observation = Observation(**dict(zip(settings, draw[-len(settings) :], strict=True)))
            values[i][..., rows] = _given_the_others(kind, rows, seen, observation, *draw[: -len(settings)])
    found = found.copy(data=values.reshape(found.shape)).to_dataset()
    if hasattr(idata, "log_likelihood"):
        found = group_dataset(idata, "log_likelihood").assign(found)
    set_group(idata, "log_likelihood", found)
    return idata


def _given_the_others(
    kind: PathKind,
    rows: Ints,
    counts: Ints,
    observation: Observation,
    times: Floats,
    origin: Floats,
    x0: Floats,
    *rest: Any,
) -> Floats:
    """log p(count | the other counts) at each of `rows`, for one draw of the parameters."""
    changes, *coefficients = rest
    batch = (len(rows) + 1, *kind.batch)  # all the rows, and then all but one
    kept = (np.arange(len(times)) != np.append(-1, rows)[:, None]).reshape(
        batch[0], *[1] * len(kind.batch), -1
    )
    process = Process(changes, *(np.broadcast_to(c, (batch[0], *c.shape)) for c in coefficients))
    law = BetaStart(*x0) if kind.start == "drawn" else x0 if kind.start == "given" else None
    start = Start(kind.start, law, np.broadcast_to(origin, batch) if kind.born else None)
    seen = replace(observation, n=observation.n * kept)
    logs = log_likelihood(Description(batch, times, process, start, seen, counts * kept)).reshape(batch)
    return np.moveaxis(logs[0] - logs[1:], 0, -1)
