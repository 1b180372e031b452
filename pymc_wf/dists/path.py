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
from pymc_wf.dists.natural_units import Arguments, DateAxis, explaining_units, to_diffusion_units
from pymc_wf.dists.path_op import PathInputs, PathKind, PathRV
from pymc_wf.dists.trajectory import TrajectoryRV
from pymc_wf.model import checks
from pymc_wf.model.description import Description
from pymc_wf.model.units import Population

# The models that hold a path, for choosing steps when pm.sample is given a model that is not in context.
MODELS: weakref.WeakSet[pm.Model] = weakref.WeakSet()
_OF_THE_DIFFUSION = {
    "s", "population", "time_unit", "mutation_rate", "sigma", "theta", "times", "t0", "x0", "h", "eta", "rho",
}  # fmt: skip


class WrightFisherPath(pm.Distribution):
    """The frequencies of an allele under the Wright-Fisher diffusion, with no discretisation.

    .. code-block:: text

        dX = ½ [ σ X(1−X) η(X) + θ₁(1−X) − θ₂X ] dt + √( X(1−X) / ρ ) dW

    Give `s`, `population` and `time_unit`, and every time is a date. Or give `sigma` and `theta`, and time
    runs forward in units of 2Nₑ generations for diploids; σ = 2Nₑs and θ = 4Nₑu. The variable has one entry
    for each row of `times`. ``pm.sample()`` gives it, and the variables that it depends on, to
    :class:`BridgeGibbs`. Leading axes of the parameters and counts are independent loci or replicates.

    Parameters
    ----------
    s : number, tensor or Piecewise
        Selection coefficient: the fitnesses are 1, e^(hs) and e^s.
    population : Population
        The size, which may be random, the generation time and the ploidy.
    time_unit : "years_bp", "year", "generations_ago" or "generation"
        Of `times`, `t0`, `grid` and the changes of each Piecewise.
    mutation_rate : number, tensor or Piecewise, or a pair of them, optional
        A site and a generation, towards and away from the allele. By default the population's, which is 0.
    sigma : number, tensor or Piecewise
        Scaled selection coefficient, in place of the four above.
    theta : pair of numbers, tensors or Piecewise
        Scaled mutation rates towards and away from the allele, with `sigma`. Either may be 0.
    times : array of shape (T,)
        Sampling times, in any order, ties allowed.
    n, counts : arrays of shape (..., T), optional
        Chromosomes sampled and copies found. They add the observed variable ``{name}_counts``.
    t0 : number or tensor, optional
        The allele's birth. Its frequency is 0 before then and `x0` at birth. That is by default 0; or one
        copy, in a `population` with no mutation towards the allele.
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
            s = pm.Normal("s", 0, 0.01)
            born = pm.Uniform("born", 9000, 30000)
            wf.WrightFisherPath("x", s=s, t0=born, population=wf.Population(3000, generation_time=8),
                                time_unit="years_bp", times=[9000, 5000, 1000], n=20, counts=[4, 12, 18])
            idata = pm.sample()
    """

    rv_type = PathRV

    def __new__(
        cls,
        name: str,
        *,
        times: Any,
        s: Any = None,
        population: Population | None = None,
        time_unit: str | None = None,
        mutation_rate: Any = None,
        sigma: Any = None,
        theta: Any = None,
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
        arguments = dict(
            s=s, population=population, time_unit=time_unit, mutation_rate=mutation_rate, sigma=sigma,
            theta=theta, times=times, n=n, counts=counts, t0=t0, x0=x0, h=h, eta=eta, rho=rho, grid=grid,
            error_rate=error_rate, error_towards=error_towards, error_away=error_away,
            overdispersion=overdispersion, likelihoods=likelihoods, pool_size=pool_size,
            size=tuple(filter(None, lengths[:-1])) if all(lengths[:-1]) else (),
        )  # fmt: skip
        about, path = _build(arguments, None if counts is None else model.name_for(f"{name}_counts"))
        _check_observation(about)
        shape = (*about.batch, len(current(about.times)))
        if dims and (
            len(dims) != len(shape) or any(a and a != b for a, b in zip(lengths, shape, strict=True))
        ):
            raise ValueError(
                f"dims is {dims} but the path has shape {shape}; name each axis, with time last."
            )
        path = _register(model, path, name, dims)
        if about.counts is not None:
            observed = about.counts
            if current(observed).shape != shape:
                observed = pt.broadcast_to(observed, (*about.batch, about.times.shape[0]))
            counts_distribution(
                at_fitted_dates(path), about.observation, f"{name}_counts", observed=observed, dims=dims
            )
        if grid is not None:
            axis = f"{model.name_for(name)}_grid"
            model.add_coord(axis, checks.times(current(grid), "grid"))
            leading = dims[:-1] if dims else [f"{path.name}_axis_{i}" for i in range(len(about.batch))]
            _register(model, TrajectoryRV.build(path), f"{name}_trajectory", (*leading, axis))
        MODELS.add(model.root)
        return path

    @classmethod
    def dist(cls, *, size: int | tuple[int, ...] = (), **arguments: Any) -> TensorVariable:
        """The frequencies outside a model, for ``pm.draw``. `size` gives the leading axes.

        It takes the arguments that describe the diffusion and its start, and `times`.
        """
        if unknown := arguments.keys() - _OF_THE_DIFFUSION:
            raise TypeError(f"WrightFisherPath.dist takes no {min(unknown)}; it draws only the frequencies.")
        return _build(arguments | {"size": tuple(np.atleast_1d(size).astype(int).tolist())}, None)[1]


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


def _build(arguments: Arguments, counts_name: str | None) -> tuple[Description, TensorVariable]:
    scaled, dates = to_diffusion_units(arguments)
    grid = scaled.pop("grid", None)
    with explaining_units(dates):
        about = describe(**scaled)
        return about, _path_variable(about, grid, counts_name, dates)


def _path_variable(
    about: Description, grid: Any, counts_name: str | None, dates: DateAxis | None
) -> TensorVariable:
    refuse_random("WrightFisherPath", "; give an array of times", grid=grid)
    start = about.start
    origin = about.origin(pt)
    if not is_random(about.times):
        checks.path_span(current(about.times))
    grid = np.empty(0) if grid is None else checks.times(current(grid), "grid")
    if not start.born and len(grid):
        first = current(about.times if is_random(origin) else origin).min()
        remedy = f"without t0 the path starts at {first:.10g}: give no earlier time."
        checks.require("grid", grid, grid >= first, remedy)
    x0 = pt.constant(np.zeros(about.batch)) if start.x0 is None else start.x0
    inputs = PathInputs(None, pt.constant(grid), about.times, origin, x0, *about.process)
    return PathRV.build(PathKind(about.batch, start.kind, start.born, counts_name), inputs, dates)


def _register(model: pm.Model, rv: TensorVariable, name: str, dims: Any) -> TensorVariable:
    rv = model.register_rv(rv, name, dims=dims)
    rv.str_repr = types.MethodType(str_for_dist, rv)
    rv._repr_latex_ = types.MethodType(functools.partial(str_for_dist, formatting="latex"), rv)
    return rv
