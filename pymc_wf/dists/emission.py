"""The distribution of the counts, given the frequencies."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import binomln, logpow
from pytensor.graph.replace import graph_replace
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.basic import BinomialRV

from pymc_wf.dists.path_op import PathInputs
from pymc_wf.model.observation import LEAST_OVERDISPERSION, Observation, called_frequency, genotype_chances

_LOG_ZERO = np.float64(-1e300)


def is_zero(value: Any) -> bool:
    """Whether a setting is absent, or is the constant 0."""
    value = value.data if isinstance(value, pt.TensorConstant) else value
    return value is None or not (hasattr(value, "owner") or np.any(value))


def _total(overdispersion: Any) -> TensorVariable:
    """The sum of the beta law's shapes."""
    return 1 / pt.maximum(overdispersion, LEAST_OVERDISPERSION) - 1


def _log_calls(count: Any, n: Any, p: Any, overdispersion: Any) -> TensorVariable:
    ways = binomln(n.astype("float64"), count)
    if overdispersion is None:
        return ways + logpow(p, count) + logpow(1 - p, n - count)

    def rising(base: Any, steps: Any) -> TensorVariable:
        return pt.switch(steps > 0, pt.gammaln(base + steps) - pt.gammaln(base), 0.0)

    total = _total(overdispersion)
    return ways + rising(total * p, count) + rising(total * (1 - p), n - count) - rising(total, n)


def _log_pooled(
    count: Any, n: Any, x: Any, errors: Any, overdispersion: Any, pool_size: Any
) -> TensorVariable:
    """Sum over the number of copies in the pool."""
    count, n, x, pool, towards, away = map(pt.shape_padright, (count, n, x, pool_size, *errors))
    overdispersion = None if overdispersion is None else pt.shape_padright(overdispersion)
    every = pt.arange(pt.max(pool_size) + 1)
    copies = pt.minimum(every, pool).astype("float64")
    reads = _log_calls(count, n, called_frequency(copies / pool, towards, away).clip(0, 1), overdispersion)
    weight = pt.switch(every <= pool, reads + binomln(pool, copies), -np.inf)
    # Logarithms are taken before the frequencies meet the long axis, and kept finite so that 0·log 0 is 0.
    log_x, log_rest = pt.maximum(pt.log(x), _LOG_ZERO), pt.maximum(pt.log1p(-x), _LOG_ZERO)
    logp = pt.logsumexp(weight + copies * log_x + (pool - copies) * log_rest, axis=-1)
    return pt.switch(logp < _LOG_ZERO / 2, -np.inf, logp)


def _logp(uses: frozenset[str], count: Any, n: Any, x: Any, *settings: Any) -> TensorVariable:
    towards, away, overdispersion, pool_size, none, one, two = settings
    correlation = overdispersion if "overdispersion" in uses else None
    if "pool_size" in uses:
        return _log_pooled(count, n, x, (towards, away), correlation, pool_size)
    p = called_frequency(x, towards, away).clip(0, 1)
    if "likelihoods" not in uses:
        return _log_calls(count, n, p, correlation)
    chances = genotype_chances(p, 1 - p, overdispersion)
    of_two = none * chances[0] + one * chances[1] + two * chances[2]
    logp = pt.log(pt.switch(pt.eq(n, 1), none * (1 - p) + one * p, of_two))
    return pt.switch(none + one + two > 0, logp, _log_calls(count, n, p, correlation))


def _draw(n: Any, x: Any, *settings: Any, rng: Any = None, size: Any = None) -> np.ndarray:
    towards, away, overdispersion, pool_size = settings[:4]
    shape = np.broadcast_shapes(*map(np.shape, (n, x, *settings))) if size is None else size
    seen = Observation(n, 0.0, pool_size, towards, away, overdispersion)
    return seen.draw(rng, np.broadcast_to(x, shape))


def counts_distribution(
    frequency: TensorVariable, seen: Observation, name: str | None = None, **kwargs: Any
) -> TensorVariable:
    """The calls that `seen` describes. With a `name` it is registered in the model in context.

    Its first parameter is `n`.
    """
    uses = frozenset(
        key for key in ("overdispersion", "pool_size", "likelihoods") if not is_zero(getattr(seen, key))
    )
    if not uses:
        family, arguments = pm.Binomial, [seen.n, called_frequency(frequency, *seen.errors)]
    else:
        weights = pt.as_tensor(seen.likelihoods if "likelihoods" in uses else np.zeros(3))
        weights = pt.switch(pt.isnan(weights), 0.0, weights)
        pool_size = seen.pool_size if "pool_size" in uses else 0
        settings = [*seen.errors, seen.overdispersion, pool_size, *(weights[..., k] for k in range(3))]
        family, arguments = pm.CustomDist, [seen.n, frequency, *settings]
        kwargs |= {"random": _draw, "logp": partial(_logp, uses), "dtype": "int64", "class_name": "Calls"}
    return family.dist(*arguments, **kwargs) if name is None else family(name, *arguments, **kwargs)


def observation_of(path: TensorVariable, counts: TensorVariable) -> Observation:
    """The settings that `counts_distribution` was given for the counts of a path."""
    n, chance, *settings = counts.owner.op.dist_params(counts.owner)
    if isinstance(counts.owner.op, BinomialRV):
        absent = pt.zeros((*path.owner.op.kind.batch, PathInputs(*path.owner.inputs).times.shape[0]))
        at_0, at_1 = (graph_replace(chance, {path: absent + x}, strict=False) for x in (0, 1))
        return Observation(n, pt.constant(0.0), None, at_0, 1 - at_1, pt.constant(0.0))
    towards, away, overdispersion, pool_size, *weights = settings
    likelihoods = pt.stack(weights, axis=-1)
    likelihoods = pt.switch(likelihoods.sum(axis=-1, keepdims=True) > 0, likelihoods, np.nan)
    return Observation(n, pt.constant(0.0), pool_size, towards, away, overdispersion, likelihoods)
