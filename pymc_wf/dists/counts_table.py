"""The log density of WrightFisherCounts when each series depends on one random number, its σ.

A graph that asks for the value together with its gradient is a sampler's, and will be called thousands of
times, so it reads both from a table (:mod:`pymc_wf.marginal.curves`). Any other computes what it asks for.
"""

import functools
import threading
from typing import Literal, NamedTuple

import numpy as np
from pytensor.gradient import grad_undefined
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.rewriting.basic import node_rewriter
from pytensor.tensor.rewriting.basic import register_specialize

from pymc_wf.dists.counts_batch import GRADIENT_PATIENCE, CountsKind, to_batch
from pymc_wf.dists.far_points import SamplersCurves
from pymc_wf.dists.pymc_internals import is_checking_start
from pymc_wf.dists.python_op import PythonOp
from pymc_wf.marginal.curves import LikelihoodCurves
from pymc_wf.marginal.likelihood import evaluate, resolved
from pymc_wf.model.process import Floats, Ints

Use = Literal["value", "slope", "sampling"]

_KEPT = 128  # tables, which outlive their graphs so that the chains of one process share them
_FILLING = threading.Lock()


class _Table(NamedTuple):
    contents: list[tuple[tuple[int, ...], bytes]]  # of the data that it was made for
    curves: SamplersCurves


@functools.lru_cache(_KEPT)
def _shelf(kind: CountsKind, first_vector: bytes, counts: bytes) -> list[_Table]:
    """A place for one table. Hashing every series' vector would take longer than reading the table."""
    return []


def forget_tables() -> None:
    _shelf.cache_clear()


def _curves(kind: CountsKind, data: tuple[np.ndarray, ...], patience: float) -> LikelihoodCurves:
    return LikelihoodCurves(to_batch(kind.layout, *data), segregating=kind.segregating, patience=patience)


def _table(kind: CountsKind, *data: np.ndarray) -> SamplersCurves:
    """The table of these data, which ``pm.set_data`` may have changed since the last call."""
    vectors, counts = data[0], data[-1]
    shelf = _shelf(kind, vectors[(0,) * (vectors.ndim - 1)].tobytes(), counts.tobytes())
    contents = [(array.shape, array.tobytes()) for array in data]
    if not (shelf and shelf[0].contents == contents):
        curves = SamplersCurves(_curves(kind, data, GRADIENT_PATIENCE))
        shelf[:] = [_Table(contents, curves)]
    return shelf[0].curves


def curve_logp(
    kind: CountsKind, use: Use, sigma: Floats, vectors: Floats, n: Ints, pool_size: Ints, counts: Ints
) -> Floats:
    """Each series' log-likelihood and its slope in σ, on the first axis. `vectors` are those of σ = 1."""
    data = (vectors, n, pool_size, counts)
    strength = np.array(sigma, np.float64).ravel()
    if use == "sampling" or is_checking_start():
        with _FILLING:
            found = np.array(_table(kind, *data)(strength))
    elif use == "slope":
        found = np.array(_curves(kind, data, GRADIENT_PATIENCE).compute(strength, np.arange(len(strength))))
    else:
        batch = to_batch(kind.layout, *data).scaled(strength)
        values = resolved(batch, evaluate(batch, segregating=kind.segregating)[0])
        found = np.array([values, np.zeros(len(values))])
    np.fmax(found[0], -np.inf, out=found[0])  # for NaN: see `counts_op.counts_logp`
    return found.reshape(2, *kind.batch)


class CurveLogp(PythonOp):
    """`curve_logp`, for the value alone."""

    def used_for(self, use: Use) -> PythonOp:
        return PythonOp(
            curve_logp, self.ndim, self.options[0], use, no_gradient="Only first derivatives exist."
        )

    def pullback(
        self, inputs: list[Variable], outputs: list[Variable], cotangents: list[Variable]
    ) -> list[Variable]:
        pull = cotangents[0][0] * self.used_for("slope")(*inputs)[1]
        return [pull, *(grad_undefined(self, i, inputs[i]) for i in range(1, len(inputs)))]


@register_specialize
@node_rewriter([CurveLogp])
def _tabulate_for_samplers(fgraph: FunctionGraph, node: Apply) -> dict[Variable, Variable] | None:
    slope = node.op.used_for("slope")
    for other, _ in fgraph.clients[node.inputs[0]]:
        if other.op == slope and other.inputs == node.inputs:
            both = node.op.used_for("sampling")(*node.inputs)
            return {node.outputs[0]: both, other.outputs[0]: both}
    return None
