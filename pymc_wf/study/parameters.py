"""A parameter of the model, with all that an engine or a report needs to know of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from pymc_wf.model import checks
from pymc_wf.model.process import Floats
from pymc_wf.study.columns import one_number
from pymc_wf.study.options import NumberOrPrior, is_prior
from pymc_wf.study.priors import Prior, as_prior

if TYPE_CHECKING:
    from pytensor.tensor import TensorVariable

# The terms compute with NumPy or with PyTensor alike. Arrays may have leading axes for draws.
Array: TypeAlias = "np.ndarray | TensorVariable"
Values: TypeAlias = "Mapping[str, Array]"

# How it is reported. A *selection* has its relative fitness, its differences between groups and its chance
# of being positive; a *signed* one has the last alone. The prior of an *auxiliary* one is not shown either.
Role = Literal["selection", "signed", "plain", "hidden", "auxiliary"]
REPORTED: tuple[Role, ...] = ("selection", "signed", "plain")


@dataclass(frozen=True, eq=False)
class Parameter:
    """It is free if it has a `prior`, fixed if it has a `value`, and otherwise derived from others."""

    name: str
    prior: Prior | None = None
    value: float | None = None
    dims: tuple[str, ...] = ()
    unit: str = ""
    role: Role = "plain"
    guess: tuple[Floats, Floats] | None = None  # the range in which a search begins, if not the whole prior
    least_guess: float = 1e-6  # that range is widened to so many of the prior's standard deviations
    initial: float | None = None  # near which a Markov chain begins, if not the prior's middle
    step: float | None = None  # the size of a moderate change in it, if not about 1
    slow_on_path: bool = False  # whether it mixes better with the path integrated out
    minor: bool = False  # whether the counts say little of each of its elements
    scaled_by: str | None = None  # a parameter that reaches the counts only as a factor of this one


def stated(
    name: str,
    given: "NumberOrPrior | None",
    limits: tuple[float, float] = (-np.inf, np.inf),
    *,
    unit: str = "",
    slow_on_path: bool = False,
) -> list[Parameter]:
    """The parameter that an option states as a number or as a prior, within `limits`; none if left out."""
    if given is None:
        return []
    if is_prior(given):
        return [Parameter(name, as_prior(name, given, *limits), unit=unit, slow_on_path=slow_on_path)]
    low, high = limits
    value = one_number(name, given)
    checks.require(f"`{name}`", value, low <= value <= high, f"give a number between {low:g} and {high:g}.")
    return [Parameter(name, value=value, unit=unit)]
