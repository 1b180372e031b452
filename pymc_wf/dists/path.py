"""WrightFisherPath: allele frequencies at the sampling times, as a PyMC variable."""

import functools
import types
import weakref
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import convert_dims
from pymc.printing import str_for_dist
from pytensor.tensor import TensorVariable

from pymc_wf.dists.arguments import current, describe, is_random, refuse_random
from pymc_wf.dists.emission import counts_distribution, is_zero
from pymc_wf.dists.fitted_dates import at_fitted_dates
from pymc_wf.dists.path_op import PathInputs, PathKind, PathRV
from pymc_wf.dists.trajectory import TrajectoryRV
from pymc_wf.model import checks
from pymc_wf.model.description import Description

# The models that hold a path, for choosing steps when pm.sample is given a model that is not in context.
MODELS: weakref.WeakSet[pm.Model] = weakref.WeakSet()


class WrightFisherPath(pm.Distribution):
    """The frequencies of an allele under the Wright-Fisher diffusion, with no discretisation.

    .. code-block:: text

        dX = ½ [ σ X(1−X) η(X) + θ₁(1−X) − θ₂X ] dt + √( X(1−X) / ρ ) dW

    Time runs forward, in units of 2Nₑ generations for diploids; σ = 2Nₑs and θ = 4Nₑu. The variable has
    one entry for each row of `times`. ``pm.sample()`` gives it, and the variables that it depends on, to
    :class:`BridgeGibbs`. Leading axes of the parameters and counts are independent loci or replicates.

    Parameters
    ----------
    sigma : number, tensor or Piecewise
        Scaled selection coefficient.
    theta : pair of numbers, tensors or Piecewise
        Scaled mutation rates towards and away from the allele. Either may be 0.
    times : array of shape (T,)
        Sampling times, in any order, ties allowed.
    n, counts : arrays of shape (..., T), optional
        Chromosomes sampled and copies found. They add the observed variable ``{name}_counts``.
    t0 : number or tensor, optional
        The allele's birth. Its frequency is 0 before then and `x0` (by default 0) at birth.
    x0 : number, tensor, distribution or "stationary", optional
        Without `t0`, the frequency at the first sampling time.
    h, eta : tensor, optional
        Dominance, or the coefficients of η, lowest power first. The default is η = 1, or h = ½.
    rho : number, tensor or Piecewise
        Population size relative to Nₑ.
    error_rate : number or tensor
        The probability that a call is wrong; one in all, or one for each row.
    error_towards, error_away : number or tensor, optional
        The same for a call of the other allele as this one, and for the reverse, where they differ.
    overdispersion : number or tensor
        The correlation between two calls of a row, which makes its count beta-binomial.
    likelihoods : array of shape (..., T, 3), optional
        The probability of an individual's reads given 0, 1 and 2 copies. They replace the count of each
        row in which they are not NaN.
    pool_size : int, optional
        Chromosomes in a pool from which the `n` reads were drawn with replacement.
    grid : array of shape (G,), optional
        Further times at which to record the path, as ``{name}_trajectory``.
    dims : str or tuple of str, optional
        Names of the axes, time last.

    Examples
    --------
    .. code-block:: python

        with pm.Model():
            sigma = pm.Normal("sigma", 0, 10)
            age = pm.Exponential("age", 3)
            wf.WrightFisherPath("x", sigma=sigma, t0=0.5 - age, theta=(0.1, 0.1),
                                times=[0.5, 0.7, 0.9], n=20, counts=[4, 12, 18])
            idata = pm.sample()
    """

    rv_type = PathRV

    def __new__(
        cls,
        name: str,
        *,
        sigma: Any,
        theta: Any,
        times: Any,
        n: Any = None,
        counts: Any = None,
        t0: Any = None,
        x0: Any = None,
        h: Any = None,
        eta: Any = None,
        rho: Any = 1,
        error_rate: Any = 0,
        error_towards: Any = None,
        error_away: Any = None,
        overdispersion: Any = 0,
        likelihoods: Any = None,
        pool_size: Any = None,
        grid: Any = None,
        dims: Any = None,
    ) -> TensorVariable:
        model = pm.modelcontext(None)
        dims = convert_dims(dims)
        lengths = [int(current(model.dim_lengths[d])) if d in model.dim_lengths else None for d in dims or ()]
        about = describe(
            sigma=sigma, theta=theta, times=times, n=n, counts=counts, t0=t0, x0=x0, h=h, eta=eta, rho=rho,
            error_rate=error_rate, error_towards=error_towards, error_away=error_away,
            overdispersion=overdispersion, likelihoods=likelihoods, pool_size=pool_size,
            size=tuple(filter(None, lengths[:-1])) if all(lengths[:-1]) else (),
        )  # fmt: skip
        _check_observation(about)
        shape = (*about.batch, len(current(about.times)))
        if dims and (
            len(dims) != len(shape) or any(a and a != b for a, b in zip(lengths, shape, strict=True))
        ):
            raise ValueError(
                f"dims is {dims} but the path has shape {shape}; name each axis, with time last."
            )
        counts_name = None if about.counts is None else model.name_for(f"{name}_counts")
        path = _register(model, _build(about, grid, counts_name), name, dims)
        if about.counts is not None:
            observed = about.counts
            if current(observed).shape != shape:
                observed = pt.broadcast_to(observed, (*about.batch, about.times.shape[0]))
            counts_distribution(
                at_fitted_dates(path), about.observation, f"{name}_counts", observed=observed, dims=dims
            )
        if grid is not None:
            axis = f"{model.name_for(name)}_grid"
            model.add_coord(axis, current(PathInputs(*path.owner.inputs).grid))
            leading = dims[:-1] if dims else [f"{path.name}_axis_{i}" for i in range(len(about.batch))]
            _register(model, TrajectoryRV.build(path), f"{name}_trajectory", (*leading, axis))
        MODELS.add(model.root)
        return path

    @classmethod
    def dist(
        cls,
        *,
        sigma: Any,
        theta: Any,
        times: Any,
        t0: Any = None,
        x0: Any = None,
        h: Any = None,
        eta: Any = None,
        rho: Any = 1,
        size: int | tuple[int, ...] = (),
    ) -> TensorVariable:
        """The frequencies outside a model, for ``pm.draw``. `size` gives the leading axes."""
        leading = tuple(np.atleast_1d(size).astype(int).tolist())
        about = describe(
            sigma=sigma, theta=theta, times=times, t0=t0, x0=x0, h=h, eta=eta, rho=rho, size=leading
        )
        return _build(about, None, None)


def _check_observation(about: Description) -> None:
    seen = about.observation
    refuse_random(
        "WrightFisherPath", "; to infer sampling times use wf.WrightFisherCounts",
        times=about.times, n=seen.n, counts=about.counts, pool_size=seen.pool_size,
    )  # fmt: skip
    if about.counts is None:
        for name, value in seen.given().items():
            if not is_zero(value):
                raise ValueError(f"{name} does nothing without counts; give counts too.")


def _build(about: Description, grid: Any, counts_name: str | None) -> TensorVariable:
    refuse_random("WrightFisherPath", "; give an array of times", grid=grid)
    start, origin = about.start, about.origin(pt)
    if not is_random(about.times):
        checks.path_span(current(about.times))
    grid = np.empty(0) if grid is None else checks.times(current(grid), "grid")
    if not start.born and len(grid):
        first = current(about.times if is_random(origin) else origin).min()
        remedy = f"without t0 the path starts at {first:.10g}: give no earlier time."
        checks.require("grid", grid, grid >= first, remedy)
    x0 = pt.constant(np.zeros(about.batch)) if start.x0 is None else start.x0
    inputs = PathInputs(None, pt.constant(grid), about.times, origin, x0, *about.process)
    return PathRV.build(PathKind(about.batch, start.kind, start.born, counts_name), inputs)


def _register(model: pm.Model, rv: TensorVariable, name: str, dims: Any) -> TensorVariable:
    rv = model.register_rv(rv, name, dims=dims)
    rv.str_repr = types.MethodType(str_for_dist, rv)
    rv._repr_latex_ = types.MethodType(functools.partial(str_for_dist, formatting="latex"), rv)
    return rv
