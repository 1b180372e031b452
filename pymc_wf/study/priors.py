"""Priors written as text, such as "Normal(0, 0.2)", or given as unnamed PyMC distributions."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.abstract import MeasurableOp
from pymc.logprob.transforms import Transform
from pymc.printing import str_for_dist
from pytensor.tensor import TensorVariable

from pymc_wf.dists.arguments import INTERPRETED
from pymc_wf.dists.pymc_internals import is_unbounded

# Each family's function takes PyMC's own first parameters, and says whether they are valid.
FAMILIES: dict[str, Callable[..., bool]] = {
    "Normal": lambda mean, sd: sd > 0,
    "HalfNormal": lambda sd: sd > 0,
    "LogNormal": lambda log_mean, log_sd: log_sd > 0,
    "Uniform": lambda low, high: low < high,
    "LogUniform": lambda low, high: 0 < low < high,
    "Beta": lambda a, b: min(a, b) > 0,
    "Gamma": lambda shape, rate: min(shape, rate) > 0,
    "Exponential": lambda rate: rate > 0,
}


class Scaled(Transform):
    """Samplers see the variable times `factor`, so that their first steps, of size about 1, are sensible."""

    name = "scaled"

    def __init__(self, factor: float) -> None:
        self.factor = np.float64(factor)

    def forward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return value * self.factor

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return value / self.factor

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return pt.zeros_like(value) - np.log(self.factor)


@dataclass(frozen=True)
class Prior:
    text: str
    dist: TensorVariable  # of the logarithm, if `logarithmic`
    logarithmic: bool
    sample: np.ndarray  # a fixed sample of the parameter, for its typical values

    @property
    def unbounded(self) -> bool:
        return not self.logarithmic and is_unbounded(self.dist)

    def register(self, name: str, dims: str | None = None, scale: float | None = None) -> TensorVariable:
        """Add the parameter to the model in context. `scale` is the size of a moderate change in it."""
        model = pm.modelcontext(None)
        rv = change_dist_size(self.dist, () if dims is None else (len(model.coords[dims]),))
        if self.logarithmic:
            return pm.Deterministic(name, pt.exp(model.register_rv(rv, f"log_{name}", dims=dims)), dims=dims)
        if scale is None or not self.unbounded:
            return model.register_rv(rv, name, dims=dims)
        return model.register_rv(rv, name, dims=dims, default_transform=Scaled(1 / scale))

    def register_product(self, name: str, product: str, factor: TensorVariable) -> TensorVariable:
        """The same prior, but the free variable is `product`: the parameter times a random `factor`."""

        def scaled(factor: TensorVariable, size: Any) -> TensorVariable:
            return change_dist_size(self.dist, ()) * factor

        return pm.Deterministic(name, pm.CustomDist(product, factor, dist=scaled) / factor)

    def start(self, name: str, near: float, shape: tuple[int, ...] = ()) -> dict[str, np.ndarray]:
        """An initial value that the prior allows, as close to `near` as it goes."""
        value = np.full(shape, self.sample[np.argmin(abs(self.sample - near))])
        return {f"log_{name}": np.log(value)} if self.logarithmic else {name: value}


def as_prior(option: str, given: Any, low: float = -np.inf, high: float = np.inf) -> Prior:
    """The prior that the option `option` gives, whose values must lie between `low` and `high`."""
    if isinstance(given, str):
        text, dist, logarithmic = _parse(option, given)
    elif isinstance(given, TensorVariable) and given.owner and isinstance(given.owner.op, MeasurableOp):
        if given.ndim or not given.dtype.startswith("float"):
            raise ValueError(f"`{option}` must be the distribution of one continuous value.")
        text, dist, logarithmic = str_for_dist(given).split(" ~ ")[-1], given, False
    else:
        raise ValueError(f"`{option}` is {given!r}; give a prior as text or as pm.Normal.dist(...) gives it.")
    sample = pm.draw(change_dist_size(dist, (2000,)), random_seed=0, mode=INTERPRETED)
    sample = np.exp(sample) if logarithmic else sample
    if sample.min() < low or sample.max() > high:
        raise ValueError(
            f"`{option}` is {text}, which gives values from {sample.min():.3g} to {sample.max():.3g}; choose "
            f"a prior that stays between {low:g} and {high:g}."
        )
    return Prior(text, dist, logarithmic, sample)


def _parse(option: str, text: str) -> tuple[str, TensorVariable, bool]:
    match = re.fullmatch(r"\s*(\w+)\s*\((.*)\)\s*", text)
    try:
        if match is None:
            raise ValueError(text)
        family = {name.lower(): name for name in FAMILIES}[match[1].lower()]
        numbers = np.array(match[2].split(","), dtype=float)
        if not (np.isfinite(numbers).all() and FAMILIES[family](*numbers)):
            raise ValueError(text)
    except (KeyError, TypeError, ValueError):
        forms = ", ".join(f"{name}{inspect.signature(valid)}" for name, valid in FAMILIES.items())
        raise ValueError(f"`{option}` is {text!r}; write a prior, with valid numbers, as {forms}.") from None
    text = f"{family}({', '.join(f'{number:.10g}' for number in numbers)})"
    if family == "LogUniform":
        return text, pm.Uniform.dist(*np.log(numbers)), True
    return text, getattr(pm, family).dist(*numbers), False
