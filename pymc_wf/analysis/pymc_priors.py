"""Any prior as a variable of a PyMC model."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pytensor.tensor import TensorVariable

from pymc_wf.dists.pymc_internals import default_transform
from pymc_wf.dists.tensor_prior import Scaled, TensorPrior
from pymc_wf.study.priors import Prior, TextPrior


def _is_logarithmic(prior: Prior) -> bool:
    return isinstance(prior, TextPrior) and prior.family == "LogUniform"


def _distribution(prior: Prior) -> TensorVariable:
    """Of the parameter, or of its logarithm if `_is_logarithmic`."""
    if isinstance(prior, TensorPrior):
        return prior.dist
    assert isinstance(prior, TextPrior)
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

    def scaled(factor: TensorVariable, size: TensorVariable) -> TensorVariable:
        return change_dist_size(_distribution(prior), ()) * factor

    return pm.Deterministic(name, pm.CustomDist(product, factor, dist=scaled) / factor)


def initial_value(prior: Prior, name: str, near: float, shape: tuple[int, ...] = ()) -> dict[str, np.ndarray]:
    """A value that the prior allows, as close to `near` as it goes."""
    value = np.full(shape, prior.sample[np.argmin(abs(prior.sample - near))])
    return {f"log_{name}": np.log(value)} if _is_logarithmic(prior) else {name: value}
