"""An unnamed PyMC distribution, as the prior on a parameter of a fit."""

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
