"""A log density as many small terms, so that far-apart parts of a path can be judged apart."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor import scalar
from pytensor.compile.ops import ViewOp
from pytensor.graph.basic import Variable
from pytensor.tensor.basic import Alloc, MakeVector, ScalarFromTensor
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import All, Sum
from pytensor.tensor.shape import Reshape, SpecifyShape

from pymc_wf.steps.logp.graph import Graph

_REARRANGE = Alloc | DimShuffle | Reshape | SpecifyShape | ViewOp | scalar.Identity


def _is(var: Variable, kind: Any) -> bool:
    op = var.owner and var.owner.op
    return isinstance(op, kind) or (isinstance(op, Elemwise) and isinstance(op.scalar_op, kind))


def _conditions(condition: Variable) -> Iterator[Variable]:
    """The arrays whose elements must all be true."""
    if _is(condition, All | MakeVector | ScalarFromTensor | scalar.AND):
        for part in condition.owner.inputs:
            yield from _conditions(part)
    else:
        yield condition


def split(graph: Graph, term: Variable) -> list[Variable]:
    """Arrays whose elements add up to the sum of `term`, but for a constant."""
    shape = np.shape(graph[term])
    if term not in graph.live:
        return [] if np.isfinite(graph[term]).all() else [term]
    if not graph.has_fixed_shape(term):
        return [term.sum()]
    if term.owner is None:
        return [term]
    inputs = term.owner.inputs
    rearranged = _is(term, _REARRANGE) and np.size(graph[inputs[0]]) == np.prod(shape)
    if (_is(term, Sum) or rearranged) and graph.has_fixed_shape(inputs[0]):
        return split(graph, inputs[0])
    if _is(term, scalar.Add) and not shape:
        return [part for value in inputs for part in split(graph, value)]
    if _is(term, scalar.Mul) and not shape and len(live := [v for v in inputs if v in graph.live]) == 1:
        factor = np.prod([graph[value] for value in inputs if value not in graph.live])
        if factor > 0:  # so that -inf stays -inf
            return [factor * part for part in split(graph, live[0])]
    if _is(term, scalar.Add) and all(np.shape(graph[value]) == shape for value in inputs):
        return _merge(graph, [part for value in inputs for part in split(graph, value)], shape)
    if _is(term, CheckParameterValue) and np.prod(shape):
        # PyMC makes every element -inf if any condition fails; one -inf has the same effect on the sum.
        parts = [
            part
            for condition in _conditions(inputs[1])
            for part in split(graph, pt.switch(condition, 0.0, -np.inf))
        ]
        return _merge(graph, split(graph, inputs[0]) + parts, shape)
    return [term]


def _merge(graph: Graph, parts: list[Variable], shape: tuple[int, ...]) -> list[Variable]:
    """Add up the parts that have this shape, which saves the model function an output each."""
    alike = [part for part in parts if np.shape(graph[part]) == shape]
    return [pt.add(*alike), *(part for part in parts if part not in alike)] if len(alike) > 1 else parts
