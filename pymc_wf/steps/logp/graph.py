"""Which elements of a graph's outputs depend on which elements of its one input vector.

The answer may name too many elements, which costs time, but never too few: an operation that is not
known to act element by element, to reduce along axes or to rearrange depends on everything.
"""

from typing import Any

import numpy as np
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.ops import ViewOp
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import basic, extra_ops, subtensor
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.shape import Reshape, Shape, Shape_i, SpecifyShape

from pymc_wf.chain.log_density import NO_SPAN
from pymc_wf.dists import pymc_internals
from pymc_wf.model.process import Floats, Ints

_NONE = np.array(NO_SPAN)
# These copy elements of their first input to places that the other inputs decide.
_GATHERS = (
    DimShuffle, ViewOp, basic.Alloc, basic.ScalarFromTensor, basic.TensorFromScalar, basic.Split,
    extra_ops.Repeat, Reshape, SpecifyShape, subtensor.Subtensor, *pymc_internals.ADVANCED_INDEXING,
)  # fmt: skip
_KEEP_SHAPES = (Elemwise, CAReduce, DimShuffle, CheckAndRaise)


class Graph:
    """Evaluates variables at one value of the `root`, and tracks what they depend on."""

    def __init__(self, root: Variable, value: Floats) -> None:
        self.root = root
        self.values: dict[Variable, Any] = {root: value}
        self.live = {root}  # the variables that change with the root
        self._loose: set[Variable] = set()  # those whose shapes may
        self._inlined: dict[Apply, list[Variable]] = {}

    def __getitem__(self, var: Variable) -> Any:
        if var not in self.values:
            for node in toposort([var], blockers=self.values):
                self._run(node)
        return self._leaf(var)

    def _leaf(self, var: Variable) -> Any:
        if var not in self.values:
            self.values[var] = var.get_value() if isinstance(var, SharedVariable) else var.data
        return self.values[var]

    def _run(self, node: Apply) -> None:
        op, inputs = node.op, [self._leaf(var) for var in node.inputs]
        if isinstance(op, OpFromGraph):
            inner = self._inlined[node] = pymc_internals.inline_ofg_node(node)
            for output, twin in zip(node.outputs, inner, strict=True):
                self.values[output] = self[twin]
                self.live |= {output} if twin in self.live else set()
                self._loose |= {output} if twin in self._loose else set()
            return
        live, loose = (
            [var for var in node.inputs if var in self.live],
            not self._loose.isdisjoint(node.inputs),
        )
        # A check that fails only at this value of the root is no error.
        results = [inputs[:1]] if live and isinstance(op, CheckAndRaise) else _perform(node, inputs)
        self.values.update((output, result) for output, [result] in zip(node.outputs, results, strict=True))
        if live and (loose or not isinstance(op, Shape | Shape_i)):
            self.live.update(node.outputs)
            sizing = isinstance(op, basic.ARange | basic.Nonzero | extra_ops.Unique) or (
                not isinstance(op, _KEEP_SHAPES)
                and not all("float" in getattr(var.type, "dtype", "") for var in live)
            )
            if loose or sizing:
                self._loose.update(output for output in node.outputs if getattr(output.type, "ndim", 1))

    def has_fixed_shape(self, var: Variable) -> bool:
        self[var]
        return var not in self._loose

    def spans(self, outputs: list[Variable], labels: Ints) -> Ints:
        """For each element of the outputs, the least and greatest label among the root's that it depends on.

        Elements of the root with the label -1 do not count.
        """
        for var in outputs:
            self[var]
        root = np.where(labels[:, None] >= 0, labels[:, None], _NONE)
        found: dict[Variable, Ints] = {self.root: root}
        self._propagate([], outputs, found, np.array([0, labels.max()]))
        return np.concatenate([self._spread(found, var).reshape(-1, 2) for var in outputs])

    def _spread(self, found: dict[Variable, Ints], var: Variable) -> Ints:
        return np.broadcast_to(found.get(var, _NONE), (*np.shape(self[var]), 2))

    def _propagate(
        self, inputs: list[Variable], outputs: list[Variable], found: dict[Variable, Ints], everything: Ints
    ) -> None:
        for node in toposort(outputs, blockers=inputs):
            if node.outputs[0] not in self.live and node not in self._inlined:
                continue
            if node in self._inlined:
                self._propagate(node.inputs, self._inlined[node], found, everything)
                spans = [found.get(twin) for twin in self._inlined[node]]
            elif any(var in found for var in node.inputs):
                spans = self._follow(node, found) or [everything] * len(node.outputs)
            else:
                continue
            for output, span in zip(node.outputs, spans, strict=True):
                if span is not None and (span[..., 1] >= 0).any():
                    found[output] = span

    def _follow(self, node: Apply, found: dict[Variable, Ints]) -> list[Any] | None:
        op = node.op
        if not self._loose.isdisjoint([*node.inputs, *node.outputs]):
            return None
        if isinstance(op, Elemwise | CheckAndRaise):
            spans = np.stack(np.broadcast_arrays(*(found[var] for var in node.inputs if var in found)))
            return [_reduce(spans, (0,))] * len(node.outputs)
        if isinstance(op, CAReduce):
            axes = range(node.inputs[0].type.ndim) if op.axis is None else op.axis
            return [_reduce(self._spread(found, node.inputs[0]), tuple(axes))]
        if isinstance(op, basic.Join | basic.MakeVector) and node.outputs[0].type.dtype == "float64":
            return self._gather(node, found, [var.type.dtype == "float64" for var in node.inputs])
        if isinstance(op, _GATHERS):
            return self._gather(node, found, [i == 0 for i in range(len(node.inputs))])
        return None

    def _gather(self, node: Apply, found: dict[Variable, Ints], is_data: list[bool]) -> list[Any] | None:
        """Run a rearrangement on its elements' positions, to see where each one goes."""
        inputs, sources = [], [_NONE[None]]
        for var, data in zip(node.inputs, is_data, strict=True):
            if data:
                positions = sum(map(len, sources)) + np.arange(np.size(self[var]), dtype=np.float64)
                inputs.append(positions.reshape(np.shape(self[var])))
                sources.append(self._spread(found, var).reshape(-1, 2))
            elif var in self.live or (isinstance(node.op, basic.Join) and var.type.ndim):
                return None
            else:
                inputs.append(self[var])
        return [
            np.concatenate(sources)[np.asarray(moved, dtype=np.int64)] for [moved] in _perform(node, inputs)
        ]


def _perform(node: Apply, inputs: list[Any]) -> list[list[Any]]:
    results: list[list[Any]] = [[None] for _ in node.outputs]
    with np.errstate(all="ignore"):
        node.op.perform(node, inputs, results)
    return results


def _reduce(spans: Ints, axes: tuple[int, ...]) -> Ints:
    first, last = spans[..., 0].min(axes, initial=_NONE[0]), spans[..., 1].max(axes, initial=_NONE[1])
    return np.stack([first, last], axis=-1)
