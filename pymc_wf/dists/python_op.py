"""A Python function of arrays as a PyTensor Op, on the C and the numba backends."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import grad_not_implemented
from pytensor.graph.basic import Apply
from pytensor.graph.rewriting.basic import node_rewriter
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key
from pytensor.tensor import TensorVariable
from pytensor.tensor.rewriting.basic import register_specialize

from pymc_wf.dists.pymc_internals import PullbackOp

_STAMP = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()


class PythonOp(PullbackOp):
    """Calls `function(*options, *inputs)`, which returns a new float64 array of `ndim` axes.

    The function must be importable, and its result must depend on its arguments alone. Asking for
    a gradient fails with the message `no_gradient`.
    """

    __props__ = ("function", "ndim", "options")

    def __init__(self, function: Callable[..., Any], ndim: int, *options: Any, no_gradient: str = "") -> None:
        self.function, self.ndim, self.options, self.no_gradient = function, ndim, options, no_gradient

    def __str__(self) -> str:
        return self.function.__name__

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(
            self,
            list(map(pt.as_tensor_variable, inputs)),
            [pt.tensor(dtype="float64", shape=(None,) * self.ndim)],
        )

    def perform(self, node: Apply, inputs: list[Any], outputs: list[list[Any]]) -> None:
        outputs[0][0] = _call(self.function, self.options, inputs)

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        return [grad_not_implemented(self, i, value, self.no_gradient) for i, value in enumerate(inputs)]


def _call(function: Callable[..., Any], options: tuple[Any, ...], inputs: Any) -> Any:
    return np.asarray(function(*options, *inputs), dtype=np.float64, order="C")


@register_funcify_and_cache_key(PythonOp)
def _funcify(op: PythonOp, node: Apply, **kwargs: Any) -> tuple[Any, str]:
    function, options = op.function, op.options
    result = numba.types.Array(numba.float64, op.ndim, "C")

    def call(inputs: tuple[Any, ...]) -> Any:
        return _call(function, options, inputs)

    # Calling back into Python keeps our kernels out of each model's compilation.
    @numba_njit
    def python_op(*inputs: Any) -> Any:
        with numba.objmode(value=result):
            value = call(inputs)
        return value

    key = (function.__module__, function.__name__, options, op.ndim, _STAMP)
    return python_op, hashlib.sha256(repr(key).encode()).hexdigest()


class LogpOp(PythonOp):
    """A log density without its gradient."""

    def with_gradient(self) -> PythonOp:
        """The op of the same inputs that gives the value and then the gradient, on its last axis."""
        raise NotImplementedError


@register_specialize
@node_rewriter([LogpOp])
def _share_with_gradient(fgraph: Any, node: Apply) -> list[TensorVariable] | None:
    """Take the value from the call that gives the gradient, if the graph has one."""
    wanted = node.op.with_gradient()
    for other, _ in fgraph.clients[node.inputs[0]]:
        if other.op == wanted and other.inputs == node.inputs:
            return [other.outputs[0][..., :1]]
    return None
