"""Compiling graphs to a numba function from one vector to another.

The data are part of the input, so a model with new data of the same shape reuses the compiled code.
"""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.pytensorf import compile as compile_graph
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import toposort
from pytensor.tensor import TensorVariable

from pymc_wf._numba.internals import COMPILING
from pymc_wf.dists.arguments import INTERPRETED
from pymc_wf.model.process import Floats, Ints
from pymc_wf.steps.logp.graph import Graph

_PLAIN = (0.0, 0.5, 1.0, 2.0, np.inf)  # constants that PyTensor's simplifications look for


class Vector:
    """The symbolic input `root`, and a first value for it that grows by `append`."""

    def __init__(self) -> None:
        self.root, self.size = pt.dvector("inputs"), 0
        self._pieces: list[Any] = []

    @property
    def value(self) -> Floats:
        return np.concatenate(self._pieces, dtype=np.float64)

    def append(self, value: Any) -> tuple[slice, TensorVariable]:
        """Give an array a place at the end, and return it with the tensor that reads it."""
        value = np.asarray(value)
        at, self.size = slice(self.size, self.size + value.size), self.size + value.size
        self._pieces.append(value.ravel())
        found = self.root[at] if value.ndim else self.root[at.start]
        found = pt.specify_shape(found.reshape(value.shape) if value.ndim > 1 else found, value.shape)
        return at, found.astype(value.dtype)

    def copy(self) -> "Vector":
        """One that begins in the same way, so that the tensors made so far can read either."""
        twin = Vector()
        twin.root = self.root
        twin.append(self.value)
        return twin

    def labels(self, group: slice) -> Ints:
        """The position of each element within `group`, or -1 outside it."""
        labels = np.full(self.size, -1)
        labels[group] = np.arange(group.stop - group.start)
        return labels

    def compile(self, graph: Graph, outputs: list[Variable]) -> Any:
        """A PyTensor function that returns the outputs end to end."""
        joined = pt.concatenate([var.astype("float64").ravel() for var in outputs] or [np.empty(0)])
        value = graph[joined]
        if joined in graph.live:
            used = (node.inputs for node in toposort([joined]) if not graph.live.isdisjoint(node.outputs))
            fixed = dict.fromkeys(var for inputs in used for var in inputs if var not in graph.live)
            known = {var: self._known(var, graph[var]) for var in fixed}
            joined = clone_replace(joined, {var: new for var, new in known.items() if new is not var})
        else:
            _, joined = self.append(value)
        return compile_graph([self.root], [joined], mode="NUMBA" if COMPILING else INTERPRETED)

    def _known(self, var: Variable, value: Any) -> Variable:
        """What stands for a variable that does not change while sampling."""
        if isinstance(var, TensorVariable) and (
            np.size(value) > 1 or (var.dtype == "float64" and not np.isin(np.abs(value), _PLAIN).all())
        ):
            return self.append(np.asarray(value, dtype=var.dtype))[1]
        return var if isinstance(var, Constant) else var.type.make_constant(value)
