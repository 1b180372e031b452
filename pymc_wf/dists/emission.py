"""The distribution of the counts, given the frequencies."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import binomln, logpow
from pytensor.graph.replace import graph_replace
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.basic import BinomialRV

from pymc_wf.dists.path_op import PathInputs
from pymc_wf.model.observation import Observation, called_frequency

_LOG_ZERO = np.float64(-1e300)


def _pooled_draw(n: Any, frequency: Any, error_rate: Any, pool_size: Any, size: Any) -> TensorVariable:
    in_pool = pm.Binomial.dist(pool_size, frequency, size=size)
    return pm.Binomial.dist(n, called_frequency(in_pool / pool_size, error_rate), size=size)


def _pooled_logp(count: Any, n: Any, frequency: Any, error_rate: Any, pool_size: Any) -> TensorVariable:
    """Sum over the number of copies in the pool."""
    count, n, x, error_rate, pool = (
        pt.shape_padright(value) for value in (count, n, frequency, error_rate, pool_size)
    )
    copies = pt.minimum(pt.arange(pt.max(pool_size) + 1), pool).astype("float64")
    p = called_frequency(copies / pool, error_rate)
    reads = binomln(n.astype("float64"), count) + logpow(p, count) + logpow(1 - p, n - count)
    weight = pt.switch(pt.arange(pt.max(pool_size) + 1) <= pool, reads + binomln(pool, copies), -np.inf)
    # Logarithms are taken before the frequencies meet the long axis, and kept finite so that 0·log 0 is 0.
    log_x, log_rest = pt.maximum(pt.log(x), _LOG_ZERO), pt.maximum(pt.log1p(-x), _LOG_ZERO)
    logp = pt.logsumexp(weight + copies * log_x + (pool - copies) * log_rest, axis=-1)
    return pt.switch(logp < _LOG_ZERO / 2, -np.inf, logp)


def counts_distribution(
    frequency: TensorVariable,
    seen: Observation,
    name: str | None = None,
    **kwargs: Any,
) -> TensorVariable:
    """Binomial calls, each wrong with probability `error_rate`; with a pool, reads from a binomial pool.

    With a `name` it is registered in the model in context. Its first parameter is `n`.
    """
    n, error_rate, pool_size = seen.n, seen.error_rate, seen.pool_size
    if pool_size is None:
        family, arguments = pm.Binomial, [n, called_frequency(frequency, error_rate)]
    else:
        family, arguments = pm.CustomDist, [n, frequency, error_rate, pool_size]
        kwargs |= {"dist": _pooled_draw, "logp": _pooled_logp, "dtype": "int64", "class_name": "PooledReads"}
    return family.dist(*arguments, **kwargs) if name is None else family(name, *arguments, **kwargs)


def observation_of(path: TensorVariable, counts: TensorVariable) -> Observation:
    """The settings that `counts_distribution` was given for the counts of a path."""
    n, *others = counts.owner.op.dist_params(counts.owner)
    if not isinstance(counts.owner.op, BinomialRV):
        return Observation(n, *others[1:])
    absent = pt.zeros((*path.owner.op.kind.batch, PathInputs(*path.owner.inputs).times.shape[0]))
    return Observation(n, graph_replace(others[0], {path: absent}, strict=False))
