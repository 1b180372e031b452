"""The variable `{name}_trajectory`: a path's frequencies on its grid.

Drawn forward, it is the path node's third output. In MCMC it is a free variable of density 1 that the
path's step writes; its value variable holds each grid time's brackets and a seed, from which
:func:`pymc_wf.augmented.trajectory.draw_trajectory` makes the frequencies when the draw is recorded.
"""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.logprob.transforms import Transform
from pytensor.graph.basic import Apply
from pytensor.tensor import TensorVariable

from pymc_wf.augmented.trajectory import draw_trajectory
from pymc_wf.dists.path_op import REFUSAL, PathInputs
from pymc_wf.dists.pymc_internals import (
    register_logp,
    register_support_point,
    register_transform,
    stored_value,
)
from pymc_wf.dists.python_op import PythonOp
from pymc_wf.model.process import Floats, flatten


class TrajectoryRV(SymbolicRandomVariable):
    """Its inputs are the path's forward draw on the grid, the path, the grid, t0, x0 and the process."""

    name = "wright_fisher_trajectory"
    _print_name = ("Trajectory", "\\operatorname{Trajectory}")
    default_output = 0
    batch: tuple[int, ...]

    @classmethod
    def build(cls, path: TensorVariable) -> TensorVariable:
        given, kind = PathInputs(*path.owner.inputs), path.owner.op.kind
        start = [given.origin, given.x0]
        if kind.start != "given":  # only the path's step moves such a start, and it is the first knot
            start = [pt.constant(np.full(kind.batch, value)) for value in (-np.inf, 0.0)]
        inputs = [path.owner.outputs[2], path, given.grid, *start, *given.process]
        inner = [value.type() for value in inputs]
        op = cls(inputs=inner, outputs=[inner[0].copy()], ndim_supp=1)
        op.batch = kind.batch
        return op(*inputs)

    def update(self, node: Apply) -> dict[Any, Any]:
        return {}

    def dist_params(self, node: Apply) -> tuple[Any, ...]:
        return (node.inputs[1],)


def is_trajectory(var: Any) -> bool:
    return var.owner is not None and isinstance(var.owner.op, TrajectoryRV)


def pack(brackets: Floats, seed: float, batch: tuple[int, ...]) -> Floats:
    """The value variable for brackets of shape (L, G, 4)."""
    flat = brackets.reshape(*batch, -1)
    return np.concatenate([flat, np.full((*batch, 1), seed)], axis=-1)


def unpack(value: Floats, grid: Floats, t0: Floats, x0: Floats, *process: Floats) -> Floats:
    seed = value.flat[-1]
    if not seed.is_integer():
        raise ValueError(REFUSAL)
    brackets = value[..., :-1].reshape(-1, len(grid), 4).copy()
    rng = np.random.default_rng(int(seed))
    drawn = draw_trajectory(rng, brackets, np.array(grid), flatten(*process), t0.flatten(), x0.flatten())
    return drawn.reshape(*t0.shape, len(grid))


class Bracketed(Transform):
    name = "bracketed"
    ndim_supp = 1

    def __init__(self, batch: tuple[int, ...]) -> None:
        self.batch = batch

    def forward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        time, angle = pt.broadcast_to(inputs[2], value.shape), 2 * pt.arcsin(pt.sqrt(value))
        brackets = pt.stack([time, angle, time, angle], axis=-1).reshape((*self.batch, -1))
        return pt.concatenate([brackets, pt.zeros((*self.batch, 1))], axis=-1)

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        drawn = PythonOp(unpack, value.ndim, no_gradient=REFUSAL)(value, *inputs[2:])
        return pt.specify_shape(drawn, (*self.batch, inputs[2].type.shape[0]))

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return pt.zeros(self.batch)


def no_density(value: Floats) -> Floats:
    return np.zeros(value.shape[:-1])


@register_logp(TrajectoryRV)
def _trajectory_logp(op: TrajectoryRV, values: Any, *inputs: Any, **kwargs: Any) -> TensorVariable:
    value = stored_value(values[0])
    if value is None:
        return pt.zeros(op.batch)
    # PyMC 5 asks for the gradient in every variable, and copes only with one that is said not to exist.
    return pt.specify_shape(PythonOp(no_density, len(op.batch), no_gradient=REFUSAL)(value), op.batch)


@register_transform(TrajectoryRV)
def _trajectory_transform(op: TrajectoryRV, rv: TensorVariable) -> Transform:
    return Bracketed(op.batch)


@register_support_point(TrajectoryRV)
def _trajectory_support_point(op: TrajectoryRV, rv: TensorVariable, *inputs: Any) -> TensorVariable:
    return pt.zeros((*op.batch, inputs[2].shape[0]))
