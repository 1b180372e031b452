"""Priors and PyMC: a PyMC distribution as a prior, and any prior as a variable of a model."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.abstract import MeasurableOp
from pymc.logprob.transforms import Transform
from pymc.printing import str_for_dist
from pytensor.tensor import TensorVariable

from pymc_wf.analysis.priors import Prior, TextPrior
from pymc_wf.dists.arguments import INTERPRETED
from pymc_wf.dists.pymc_internals import default_transform
from pymc_wf.model.process import Floats


class TensorPrior:
    """Its score is the variable on PyMC's unconstrained scale, centred and scaled."""

    def __init__(self, option: str, dist: TensorVariable) -> None:
        if (
            not (dist.owner and isinstance(dist.owner.op, MeasurableOp))
            or dist.ndim
            or "float" not in dist.dtype
        ):
            raise ValueError(f"`{option}` must be the distribution of one continuous value, from .dist().")
        self.dist, self.text = dist, str_for_dist(dist).split(" ~ ")[-1]
        self.sample = pm.draw(change_dist_size(dist, (2000,)), random_seed=0, mode=INTERPRETED)
        transform, inputs = default_transform(dist) or Scaled(1.0), dist.owner.inputs
        free = transform.forward(pt.as_tensor(self.sample), *inputs).eval(mode=INTERPRETED)
        low, centre, high = np.quantile(free, [0.16, 0.5, 0.84])
        score, scale = pt.dvector(), (high - low) / 2
        value = transform.backward(centre + scale * score, *inputs)
        density = (
            pm.logp(dist, value) + transform.log_jac_det(centre + scale * score, *inputs) + np.log(scale)
        )
        self._value, self._density = (pm.compile([score], out, mode=INTERPRETED) for out in (value, density))

    def value(self, score: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return self._value(score.ravel()).reshape(score.shape)

    def log_density(self, score: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return self._density(score.ravel()).reshape(score.shape)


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


def _is_logarithmic(prior: Prior) -> bool:
    return isinstance(prior, TextPrior) and prior.family == "LogUniform"


def _distribution(prior: Any) -> TensorVariable:
    """Of the parameter, or of its logarithm if `_is_logarithmic`."""
    if isinstance(prior, TensorPrior):
        return prior.dist
    if _is_logarithmic(prior):
        return pm.Uniform.dist(*np.log(prior.numbers))
    return getattr(pm, prior.family).dist(*prior.numbers)


def is_unbounded(prior: Prior) -> bool:
    return default_transform(_distribution(prior)) is None


def register(prior: Prior, name: str, dims: tuple[str, ...], scale: float | None) -> TensorVariable:
    """Add a parameter to the model in context. `scale` is the size of a moderate change in it."""
    model = pm.modelcontext(None)
    rv = change_dist_size(_distribution(prior), tuple(len(model.coords[dim]) for dim in dims))
    named = {"dims": dims or None}
    if _is_logarithmic(prior):
        return pm.Deterministic(name, pt.exp(model.register_rv(rv, f"log_{name}", **named)), **named)
    if scale is None or not is_unbounded(prior):
        return model.register_rv(rv, name, **named)
    return model.register_rv(rv, name, default_transform=Scaled(1 / scale), **named)


def register_product(prior: Prior, name: str, product: str, factor: TensorVariable) -> TensorVariable:
    """The same prior, but the free variable is `product`: the parameter times a random `factor`."""

    def scaled(factor: TensorVariable, size: Any) -> TensorVariable:
        return change_dist_size(_distribution(prior), ()) * factor

    return pm.Deterministic(name, pm.CustomDist(product, factor, dist=scaled) / factor)


def initial_value(prior: Prior, name: str, near: float, shape: tuple[int, ...] = ()) -> dict[str, np.ndarray]:
    """A value that the prior allows, as close to `near` as it goes."""
    value = np.full(shape, prior.sample[np.argmin(abs(prior.sample - near))])
    return {f"log_{name}": np.log(value)} if _is_logarithmic(prior) else {name: value}
