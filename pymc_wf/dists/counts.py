"""WrightFisherCounts: the sampled counts, with the frequency's path integrated out."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.basic import BetaRV, UniformRV

from pymc_wf.dists.arguments import TENSORS, current, describe, is_random, refuse_random, shape_of
from pymc_wf.dists.counts_batch import CountsKind
from pymc_wf.dists.counts_op import CountsInputs, CountsRV
from pymc_wf.dists.natural_units import Arguments, DateAxis, explaining_units, to_diffusion_units
from pymc_wf.marginal.batch import pack
from pymc_wf.marginal.emission.tabulated import FREQUENCIES
from pymc_wf.marginal.likelihood import check_span
from pymc_wf.model import checks
from pymc_wf.model.description import Description
from pymc_wf.model.epochs import Piecewise
from pymc_wf.model.start import BetaStart

COUNTED = ("error_rate", "error_towards", "error_away", "overdispersion", "pool_size", "likelihoods")


class WrightFisherCounts(pm.Distribution):
    """Allele counts sampled through time from a Wright-Fisher population.

    .. code-block:: text

        dX = ½ [ σ X(1−X) η(X) + θ₁(1−X) − θ₂X ] dt + √( X(1−X) / ρ ) dW,    countsᵢ ~ Binomial(nᵢ, X(tᵢ))

    This is the model of :class:`WrightFisherPath` with X integrated out, to 1e-6 in the log density. It has
    gradients, so NUTS, ``find_MAP`` and SMC work, and any argument but the data may be random.
    Leading axes are independent loci or replicates, and the log density has one entry for each.
    :func:`sample_frequencies` gives the frequencies afterwards.

    Parameters
    ----------
    s, population, time_unit, mutation_rate, sigma, theta, times, t0, h, eta, rho
        As for :class:`WrightFisherPath`. Random `times` may change their order.
    error_rate, error_towards, error_away, overdispersion, pool_size, likelihoods
        As for :class:`WrightFisherPath`.
    x0 : number, tensor, ``pm.Beta.dist(a, b)`` or "stationary", optional
        Without `t0`, the frequency at the earliest of `times`. A Beta law is integrated out.
    n, observed : arrays of shape (..., T)
        Chromosomes sampled and copies found.
    emission : function, optional
        For data that are not counts, in place of `n` and `observed`. It takes frequencies of shape
        (K, ..., 1), and returns the log probability of each row's data at each of them, of shape (K, ..., T).
        It must be smooth, and may depend on variables of the model.
    segregating : bool
        Condition each series on both alleles having been seen: 0 < Σcounts < Σn.
    dims : str or tuple of str, optional
        Names of the axes, time last.

    Examples
    --------
    .. code-block:: python

        with pm.Model():
            sigma = pm.Normal("sigma", 0, 10)
            size = pm.LogNormal("size", 0, 1)
            wf.WrightFisherCounts("counts", sigma=sigma, rho=size, theta=(0, 0), x0=pm.Beta.dist(1, 1),
                                  times=[0.5, 0.7, 0.9], n=20, observed=[4, 12, 18])
            idata = pm.sample()
    """

    rv_type = CountsRV

    def __new__(
        cls,
        name: str,
        *,
        n: Any = None,
        observed: Any = None,
        emission: Callable[[TensorVariable], Any] | None = None,
        segregating: bool = False,
        dims: Any = None,
        **model: Any,
    ) -> TensorVariable:
        if "counts" in model:
            raise TypeError("WrightFisherCounts takes the counts as observed=, not as counts=.")
        scaled, dates = to_diffusion_units(model)
        if emission is not None:
            if given := [*filter(model.__contains__, COUNTED), *["n"] * (n is not None)]:
                raise ValueError(
                    f"Both emission and {given[0]} are given; emission replaces the counts' law."
                )
            if observed is not None or segregating:
                raise ValueError("emission holds the data itself; leave out observed and segregating.")
            with explaining_units(dates):
                table = _tabulate(emission, describe(**scaled))
            model["emission"] = scaled["emission"] = table
            n = observed = np.zeros(shape_of(table)[:-1], np.int64)
        elif n is None:
            raise TypeError(
                "WrightFisherCounts needs n, the chromosomes sampled in each row, or an emission."
            )
        if observed is not None:
            with explaining_units(dates):
                about = describe(n=n, counts=observed, **scaled)
            observed = _observed(about, segregating)
        return super().__new__(cls, name, n=n, observed=observed, segregating=segregating, dims=dims, **model)

    @classmethod
    def dist(
        cls, *, n: Any, segregating: bool = False, size: Any = (), shape: Any = None, **model: Any
    ) -> TensorVariable:
        """The counts outside a model, for ``pm.draw`` and ``pm.logp``. `size` gives the leading axes."""
        lengths = np.atleast_1d(size) if shape is None else shape[:-1]
        scaled, dates = to_diffusion_units(model)
        scaled |= {"n": n, "size": tuple(int(current(length)) for length in lengths)}
        with explaining_units(dates):
            about = describe(**scaled)
            if not is_random(about.times):
                check_span(current(about.times))
        refuse_random("WrightFisherCounts", n=about.observation.n, pool_size=about.observation.pool_size)
        if shape is not None:
            full = (*about.batch, *shape_of(about.times))
            if tuple(int(current(length)) for length in shape) != full:
                raise ValueError(f"The counts have shape {full}; give dims that name each axis, time last.")
        return _build(about, scaled, bool(segregating), dates)


def _build(
    about: Description, arguments: Arguments, segregating: bool, dates: DateAxis | None
) -> TensorVariable:
    if about.start.kind == "drawn":
        about = replace(about, start=replace(about.start, x0=BetaStart(*beta_shapes(about.start.x0))))
    layout, vectors = pack(about, TENSORS)
    sigma = pt.ones(about.batch, "float64")
    unit_vectors = vectors
    if not isinstance(arguments["sigma"], Piecewise):
        sigma = TENSORS.spread(TENSORS.number("sigma", arguments["sigma"]), about.batch)
        unit = describe(**arguments | {"sigma": 1.0, "size": about.batch})
        _, unit_vectors = pack(replace(about, process=unit.process), TENSORS)
    seen = about.observation
    pool_size = pt.constant(np.int64(0)) if seen.pool_size is None else seen.pool_size
    inputs = CountsInputs(None, about.times, vectors, seen.n, pool_size, sigma, unit_vectors)
    return CountsRV.build(CountsKind(about.batch, layout, about.start.born, segregating), inputs, dates)


def _tabulate(emission: Callable[[TensorVariable], Any], about: Description) -> TensorVariable:
    """A user's log probability (..., T, K) at the frequencies that the kernels read it from."""
    rows = shape_of(about.times)
    # The data may have a leading axis that no parameter has.
    logs = pt.as_tensor(emission(pt.constant(FREQUENCIES.reshape(-1, *[1] * (max(len(about.batch), 1) + 1)))))
    if (shape := shape_of(logs))[:1] != FREQUENCIES.shape or shape[-1:] != rows:
        raise ValueError(
            f"emission returned the shape {shape}; return one log probability for each frequency and row, "
            f"{(len(FREQUENCIES), *about.batch, *rows)}, and do not sum them."
        )
    logs = logs[:, 0] if not about.batch and shape[1] == 1 else logs
    return pt.moveaxis(logs, 0, -1).astype("float64")


def beta_shapes(x0: TensorVariable) -> tuple[TensorVariable, TensorVariable]:
    """The two shapes of a Beta distribution, or of the uniform one."""
    op = x0.owner.op
    if isinstance(op, BetaRV | UniformRV):
        first, second = op.dist_params(x0.owner)
        if isinstance(op, BetaRV):
            return first, second
        if not is_random(first + second) and np.all((current(first) == 0) & (current(second) == 1)):
            return pt.ones_like(first), pt.ones_like(second)
    raise NotImplementedError(
        f"x0 is a {op.name} distribution, but only pm.Beta.dist(a, b) can be integrated out; for any "
        'other law make x0 a variable of the model, such as pm.Uniform("x0", 0, 0.1).'
    )


def _observed(about: Description, segregating: bool) -> Any:
    """The counts with every leading axis: an array, unless they are `pm.Data`."""
    assert about.counts is not None
    if is_random(about.counts):
        raise TypeError("observed depends on a random variable; give the counts as numbers or pm.Data.")
    counts = current(about.counts)
    shape = (*about.batch, counts.shape[-1])
    if segregating and not is_random(about.observation.n):
        total, most = (
            np.broadcast_to(value, shape).sum(axis=-1) for value in (counts, current(about.observation.n))
        )
        remedy = "with segregating=True each series must hold both alleles: leave this one out."
        checks.require("The sum of observed", total, (total > 0) & (total < most), remedy)
    if isinstance(about.counts, pt.TensorConstant):
        return np.broadcast_to(counts, shape).copy()
    if counts.shape == shape:
        return about.counts
    return pt.broadcast_to(about.counts, (*about.batch, about.times.shape[0]))
