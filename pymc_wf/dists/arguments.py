"""The distributions' arguments: the checker of :mod:`pymc_wf.model.description`, for tensors.

Whatever is known when the model is built (numbers and ``pm.Data``) is checked in full; for expressions of
random variables only the shapes can be.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import support_point
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.abstract import MeasurableOp
from pymc.logprob.utils import replace_rvs_by_values
from pymc.pytensorf import constant_fold, rvs_in_graph
from pytensor.compile.mode import Mode
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors, explicit_graph_inputs
from pytensor.tensor import TensorVariable

from pymc_wf.model.coefficients import Coefficients
from pymc_wf.model.description import Check, Checker, Description, Shape, refuse_impossible
from pymc_wf.model.observation import Observation
from pymc_wf.model.process import Ints
from pymc_wf.model.start import BetaStart, Start

# Evaluates a small graph once, without waiting for a compiler.
INTERPRETED = Mode(linker="py", optimizer=None)


def is_random(value: Any) -> bool:
    return isinstance(value, Variable) and any(
        var.owner is not None and isinstance(var.owner.op, MeasurableOp) for var in ancestors([value])
    )


def is_data(value: Variable) -> bool:
    """Whether a tensor in a log density depends on nothing but constants and ``pm.Data``."""
    return not is_random(value) and not list(explicit_graph_inputs([value]))


def current(value: Any) -> Any:
    """The value that a number, array or tensor has now; a draw, if it is random."""
    if isinstance(value, pt.TensorConstant):
        return value.data
    return value.eval(mode=INTERPRETED) if isinstance(value, Variable) else value


def shape_of(tensor: TensorVariable) -> tuple[int, ...]:
    """A tensor's present shape, found without drawing it, which a flat prior would not allow."""
    if None not in tensor.type.shape:
        return tensor.type.shape
    return tuple(int(current(n)) for n in constant_fold(tuple(tensor.shape), raise_not_constant=False))


def holds_tensor(value: Any) -> bool:
    return any(map(holds_tensor, value)) if isinstance(value, list | tuple) else isinstance(value, Variable)


def _check_support(x0: TensorVariable) -> None:
    def logp(value: float) -> Any:
        graph = pm.logp(x0, value, warn_rvs=False)
        while random := rvs_in_graph(graph):  # its parameters, at typical values
            [graph] = replace_rvs_by_values([graph], rvs_to_values={rv: support_point(rv) for rv in random})
        return current(graph)

    outside = map(logp, (-1e-9, 1 + 1e-9))
    if not x0.dtype.startswith("float") or any(np.isfinite(logp).any() for logp in outside):
        raise ValueError(
            f"x0 is a {x0.owner.op.name} distribution; give a continuous one that stays between 0 and 1, "
            "such as pm.Beta.dist(1, 1)."
        )


class TensorChecker(Checker):
    xp = pt

    def convert(self, value: Any, check: Check, dtype: str = "float64") -> TensorVariable:
        if not holds_tensor(value):
            return pt.constant(super().convert(value, check, dtype))
        tensor = pt.as_tensor_variable(value)
        if is_random(tensor):  # check a harmless stand-in of the same shape
            size = int(np.prod(shape := shape_of(tensor)))
            check(np.arange(1, size + 1).reshape(shape) / (2 * size if dtype == "float64" else 1))
        else:
            check(current(tensor))
        return tensor.astype(dtype)

    def known(self, value: Any) -> Any:
        return None if value is None or is_random(value) else np.asarray(current(value))

    def is_fixed(self, value: Any) -> bool:
        return isinstance(value, pt.TensorConstant)

    def shape(self, value: Any) -> Shape:
        return shape_of(value)

    def spread(self, value: Any, batch: Shape, core: int = 0) -> TensorVariable:
        leading = value.ndim - core
        if value.type.shape[:leading] == batch:
            return value
        # PyTensor broadcasts only the axes that it knows to have length 1.
        sizes = shape_of(value)[:leading]
        value = pt.specify_broadcastable(value, *(axis for axis, size in enumerate(sizes) if size == 1))
        return pt.broadcast_to(value, (*batch, *(value.shape[axis] for axis in range(leading, value.ndim))))

    def merge(self, *changes: Any) -> tuple[Any, list[Any]]:
        if all(map(self.is_fixed, changes)):
            merged, epochs = super().merge(*(c.data for c in changes))
            return pt.constant(merged), epochs
        merged = pt.sort(pt.concatenate(changes))
        ends = pt.concatenate([merged, [np.inf]])
        return merged, [pt.sum(c < ends[:, None], axis=-1) for c in changes]

    def has_law(self, x0: Any) -> bool:
        """Whether x0 is a distribution rather than a variable of the model."""
        if not (isinstance(x0, Variable) and x0.owner is not None and isinstance(x0.owner.op, MeasurableOp)):
            return isinstance(x0, BetaStart)
        model = pm.Model.get_context(error_if_none=False)
        return model is None or x0 not in model.root.basic_RVs

    def law(self, x0: Any) -> tuple[Any, Shape]:
        if isinstance(x0, BetaStart):
            x0 = pm.Beta.dist(*super().law(x0)[0])
        _check_support(x0)
        return x0, shape_of(x0)

    def spread_law(self, law: Any, batch: Shape) -> TensorVariable:
        return change_dist_size(law, batch)

    def check_possible(
        self, coefficients: Coefficients, times: Any, start: Start, seen: Observation, counts: Ints
    ) -> None:
        changes, theta, times = map(self.known, (coefficients.changes, coefficients.theta, times))
        if times is not None and not any(map(is_random, seen.errors)):
            t0 = (
                -np.inf if is_random(start.t0) else self.known(start.t0)
            )  # a random birth may precede them all
            known = replace(start, t0=t0, x0=self.known(start.x0) if start.kind == "given" else None)
            refuse_impossible(changes, theta, times, known, seen.map(self.known), counts)


TENSORS = TensorChecker()


def describe(
    *, sigma: Any, theta: Any, h: Any = None, eta: Any = None, rho: Any = 1, **series: Any
) -> Description:
    """Check a distribution's arguments."""
    return TENSORS.describe(TENSORS.coefficients(sigma=sigma, theta=theta, h=h, eta=eta, rho=rho), **series)


def refuse_random(distribution: str, remedy: str = "", **arguments: Any) -> None:
    for name, value in arguments.items():
        if is_random(value):
            raise NotImplementedError(f"{name} is random, but {distribution} needs it fixed{remedy}.")
