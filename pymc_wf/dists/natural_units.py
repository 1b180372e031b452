"""The distributions' arguments as a geneticist has them: s, a rate of mutation, and dates.

Given `population` and `time_unit`, they are converted here by :class:`Population`, and everything below works
in diffusion units. A population's size sets the unit of time, which all loci and all draws must share. So a
size that is random, or differs between loci, is taken relative to a fixed reference, and enters as ρ.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Variable

from pymc_wf.dists.arguments import TENSORS, holds_tensor
from pymc_wf.model import checks
from pymc_wf.model.dates import direction
from pymc_wf.model.epochs import Piecewise
from pymc_wf.model.process import Floats
from pymc_wf.model.units import Population

Values: TypeAlias = Floats | Variable
Arguments = dict[str, Any]  # a distribution's keywords, as the user gave them

# Any size would give the same answers. This one keeps series of up to millions of generations within the
# limits on a span.
_REFERENCE_SIZE = 10_000
_SCALED_NAMES = {"sigma": "s", "theta": "mutation_rate"}


@dataclass(frozen=True, eq=False)
class DateAxis:
    """The dates of a variable that was given in natural units."""

    population: Population  # of one fixed size
    time_unit: str
    sampled: Values  # the samples' dates, as given

    def to_time(self, name: str, dates: object) -> Values:
        return self.population.to_time(_numbers(name, dates), self.time_unit)


def to_diffusion_units(given: Arguments) -> tuple[Arguments, DateAxis | None]:
    """The arguments with `sigma`, `theta` and diffusion times; and their dates, if they had any."""
    arguments = {name: value for name, value in given.items() if value is not None}
    _check_one_system(arguments)
    if "population" not in arguments:
        return arguments, None
    population = arguments.pop("population")
    if population.ploidy == 1 and "h" in arguments:
        raise ValueError("h is given, but the population is haploid and has no dominance; leave h out.")
    reference = population
    rho = arguments.get("rho", 1.0)
    if holds_tensor(population.Ne) or np.ndim(population.Ne):
        reference = replace(population, Ne=_REFERENCE_SIZE)
        rho = _resized(rho, _numbers("Ne", population.Ne) / _REFERENCE_SIZE)
    axis = DateAxis(reference, arguments.pop("time_unit"), _numbers("times", arguments["times"]))
    _check_dates(axis)

    def to_theta(rate: Values) -> Values:
        return replace(reference, mutation_rate=(rate, 0.0)).theta[0]  # which checks the rate

    rates = _mutation_rates(arguments.pop("mutation_rate", population.mutation_rates))
    arguments["sigma"] = _by_epoch(axis, "s", arguments.pop("s"), reference.to_sigma)
    arguments["theta"] = tuple(_by_epoch(axis, "mutation_rate", rate, to_theta) for rate in rates)
    arguments["rho"] = _by_epoch(axis, "rho", rho, lambda size: size)
    if not any(isinstance(rate, Piecewise) for rate in rates):
        arguments["theta"] = _side_by_side(*arguments["theta"])
    for name in ("times", "t0", "grid"):
        if name in arguments:
            arguments[name] = axis.to_time(name, arguments[name])
    if "t0" in arguments and "x0" not in arguments and _is_zero(rates[0]):
        arguments["x0"] = reference.one_copy / _at_time(arguments["rho"], arguments["t0"])
    return arguments, axis


@contextmanager
def explaining_units(axis: DateAxis | None) -> Iterator[None]:
    """The checks speak in diffusion units, so say how to read them."""
    try:
        yield
    except ValueError as error:
        if axis is not None and any(word in str(error) for word in ("sigma", "theta", "t0", "time")):
            way = "a larger date is earlier" if direction(axis.time_unit) < 0 else "a larger date is later"
            error.add_note(
                "Here sigma, theta and times are s, mutation_rate and the dates in diffusion units, as "
                f"population.to_time gives them. In {axis.time_unit}, {way}."
            )
        raise


def _check_one_system(arguments: Arguments) -> None:
    if "times" not in arguments:
        raise TypeError("times is missing; give the time of each sample.")
    if "population" not in arguments:
        for name in ("s", "mutation_rate", "time_unit"):
            if name in arguments:
                raise TypeError(f"{name} is in natural units; give population=wf.Population(Ne) too.")
        for name in _SCALED_NAMES:
            if name not in arguments:
                raise TypeError(
                    f"{name} is missing; give sigma and theta, or else s, population and time_unit."
                )
        return
    if not isinstance(arguments["population"], Population):
        raise TypeError(f"population is {arguments['population']!r:.80}; give a wf.Population(Ne, ...).")
    for scaled, natural in _SCALED_NAMES.items():
        if scaled in arguments:
            raise TypeError(f"{scaled} is in diffusion units; with population, give {natural} in its place.")
    if "s" not in arguments:
        raise TypeError("s is missing; give the selection coefficient, or 0 for none.")
    direction(arguments.get("time_unit"))  # type: ignore[arg-type]


def _check_dates(axis: DateAxis) -> None:
    """Catch a slip of units. After a birth, samples of one date are a series too."""
    dates = TENSORS.known(axis.sampled)
    if dates is not None and np.ptp(checks.times(dates)) > 0:
        axis.population.sampling_times(dates, axis.time_unit)


def _numbers(name: str, value: object) -> Values:
    return (
        pt.as_tensor_variable(value).astype("float64") if holds_tensor(value) else checks.finite(name, value)
    )


def _is_zero(rate: Values | Piecewise) -> bool:
    values = rate.values if isinstance(rate, Piecewise) else rate
    return not holds_tensor(values) and not np.any(values)


def _mutation_rates(rate: Any) -> tuple[Any, Any]:
    """Towards and away from the allele."""
    if isinstance(rate, Piecewise):
        return rate, rate
    if isinstance(rate, list | tuple) and len(rate) == 2:
        return rate[0], rate[1]
    rate = _numbers("mutation_rate", rate)
    if rate.ndim == 0:
        return rate, rate
    if TENSORS.shape(pt.as_tensor_variable(rate)) != (2,):
        raise ValueError("mutation_rate is neither one rate nor two; give (towards, away), each one a locus.")
    return rate[0], rate[1]


def _side_by_side(towards: Values, away: Values) -> Values:
    xp = pt if holds_tensor([towards, away]) else np
    return xp.stack(xp.broadcast_arrays(towards, away), axis=-1)


def _resized(rho: object, factor: Values) -> Values | Piecewise:
    if not isinstance(rho, Piecewise):
        return factor * _numbers("rho", rho)
    if rho.in_diffusion_time:
        raise ValueError("rho comes from to_rho, which needs one fixed Ne; give a Piecewise of dates.")
    return Piecewise(rho.changes, factor[..., None] * _numbers("rho", rho.values))


def _by_epoch(
    axis: DateAxis, name: str, value: object, scale: Callable[[Values], Values]
) -> Values | Piecewise:
    """Scale a parameter, and if it changes convert its dates."""
    if not isinstance(value, Piecewise):
        return scale(_numbers(name, value))
    values = scale(_numbers(name, value.values))
    if value.in_diffusion_time:
        return Piecewise(value.changes, values)
    dates = TENSORS.known(_numbers(f"{name}.changes", value.changes))
    if dates is not None and dates.ndim == 1:
        in_order = np.diff(direction(axis.time_unit) * dates, prepend=-np.inf) > 0
        checks.require(f"{name}.changes", dates, in_order, "give the dates, like the values, oldest first.")
    return Piecewise(axis.to_time(f"{name}.changes", value.changes), values)


def _at_time(rho: Values | Piecewise, time: Values) -> Values:
    """The size in the epoch that runs on from `time`."""
    if not isinstance(rho, Piecewise):
        return rho
    epoch = (rho.changes <= time[..., None]).sum(axis=-1)
    xp = pt if holds_tensor([epoch, rho.values]) else np
    epochs = np.arange(TENSORS.shape(pt.as_tensor_variable(rho.values))[-1])
    return xp.where(epoch[..., None] - epochs, 0.0, rho.values).sum(axis=-1)
