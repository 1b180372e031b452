"""The Op behind WrightFisherCounts: its exact forward draws, its log density and that density's gradient.

Every parameter of a series is in one vector (see :mod:`pymc_wf.marginal.series`), so the gradient in all
of them comes from one call, and PyTensor carries it back to the model's variables.
"""

from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.pytensorf import normalize_rng_param
from pytensor.gradient import grad_undefined
from pytensor.graph.basic import Apply
from pytensor.tensor import TensorVariable

from pymc_wf.dists.arguments import current, is_data, shape_of
from pymc_wf.dists.counts_batch import GRADIENT_PATIENCE, CountsKind, to_batch
from pymc_wf.dists.counts_table import CurveLogp, curve_logp
from pymc_wf.dists.natural_units import DateAxis
from pymc_wf.dists.pymc_internals import (
    draw_seed,
    register_logp,
    register_resize,
    register_support_point,
)
from pymc_wf.dists.python_op import LogpOp, PythonOp
from pymc_wf.marginal.draws import sample_counts
from pymc_wf.marginal.likelihood import evaluate, resolved
from pymc_wf.model.process import Floats, Ints


class CountsInputs(NamedTuple):
    rng: Any
    times: Any  # (T,)
    vectors: Any  # (*batch, P)
    n: Any  # like the next, it broadcasts to (*batch, T)
    pool_size: Any  # 0 for no pool
    sigma: Any  # (*batch,); 1 if it is a Piecewise
    unit_vectors: Any  # `vectors`, if that were 1


def draw_counts(kind: CountsKind, seed: Any, vectors: Floats, n: Ints, pool_size: Ints) -> Ints:
    shape = (*vectors.shape[:-1], kind.layout.rows(vectors.shape[-1]))
    batch = to_batch(kind.layout, vectors, n, pool_size, np.zeros(shape, np.int64))
    return sample_counts(np.random.default_rng(int(seed)), batch, kind.segregating).reshape(shape)


def counts_logp(
    kind: CountsKind, gradient: bool, vectors: Floats, n: Ints, pool: Ints, counts: Ints
) -> Floats:
    """For each series its log-likelihood, followed if wanted by the gradient in its vector.

    NUTS tries absurd points while it finds its step size. So with a gradient, a point that is out of reach is
    soon given up, and has the log density −inf, which after tuning shows as a divergence.
    """
    batch = to_batch(kind.layout, vectors, n, pool, counts)
    patience = GRADIENT_PATIENCE if gradient else 1.0
    values, gradients = evaluate(batch, segregating=kind.segregating, gradient=gradient, patience=patience)
    found = np.column_stack(
        [np.where(np.isnan(values), -np.inf, values) if gradient else resolved(batch, values), gradients]
    )
    return found.reshape(*np.broadcast_shapes(vectors.shape[:-1], counts.shape[:-1]), found.shape[-1])


class CountsRV(SymbolicRandomVariable):
    name = "wright_fisher_counts"
    _print_name = ("WrightFisherCounts", "\\operatorname{WrightFisherCounts}")
    default_output = 1
    kind: CountsKind
    dates: DateAxis | None  # None in diffusion units

    @classmethod
    def build(cls, kind: CountsKind, inputs: CountsInputs, dates: DateAxis | None) -> TensorVariable:
        inputs = inputs._replace(rng=normalize_rng_param(inputs.rng))
        inner = CountsInputs(*(value.type() for value in inputs))
        next_rng, seed = draw_seed(inner.rng)
        drawn = PythonOp(draw_counts, len(kind.batch) + 1, kind)(
            seed, inner.vectors, inner.n, inner.pool_size
        ).astype("int64")
        rows = inner.times.type.shape[0] or inner.times.shape[0]
        op = cls(
            inputs=list(inner), outputs=[next_rng, pt.specify_shape(drawn, (*kind.batch, rows))], ndim_supp=1
        )
        op.kind = kind
        op.dates = dates
        return op(*inputs)

    def update(self, node: Apply) -> dict[Any, Any]:
        return {node.inputs[0]: node.outputs[0]}

    def dist_params(self, node: Apply) -> tuple[Any, ...]:
        return (CountsInputs(*node.inputs).vectors,)


def is_counts(var: TensorVariable) -> bool:
    return var.owner is not None and isinstance(var.owner.op, CountsRV)


class CountsLogp(LogpOp):
    """`counts_logp` without the gradient. Its pullback calls it again, with."""

    def with_gradient(self) -> PythonOp:
        return PythonOp(
            counts_logp, self.ndim, self.options[0], True, no_gradient="Only first derivatives exist."
        )

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        batch = self.options[0].batch
        pull = cotangents[0][..., 0, None] * self.with_gradient()(*inputs)[..., 1:]
        pull = pull.sum(tuple(range(self.ndim - 1 - len(batch))))
        pull = pull.sum(tuple(axis for axis, size in enumerate(batch) if size == 1), keepdims=True)
        return [pull, *(grad_undefined(self, i, inputs[i]) for i in (1, 2, 3))]


@register_logp(CountsRV)
def _counts_logp(op: CountsRV, values: Any, *inputs: Any, **kwargs: Any) -> TensorVariable:
    [counts] = values
    given = CountsInputs(*inputs)
    data = (given.unit_vectors, given.n, given.pool_size, counts)
    if all(map(is_data, data)) and shape_of(counts)[:-1] == op.kind.batch:
        curve = CurveLogp(curve_logp, len(op.kind.batch) + 1, op.kind, "value")
        return curve(given.sigma, *data)[0]
    density = CountsLogp(counts_logp, max(counts.ndim, given.vectors.ndim), op.kind, False)
    return density(given.vectors, given.n, given.pool_size, counts)[..., 0]


@register_support_point(CountsRV)
def _counts_support_point(op: CountsRV, rv: TensorVariable, *inputs: Any) -> TensorVariable:
    given = CountsInputs(*inputs)
    return pt.broadcast_to(given.n // 2, (*op.kind.batch, given.times.shape[0]))


@register_resize(CountsRV)
def _resize_counts(op: CountsRV, rv: TensorVariable, new_size: Any, expand: bool) -> TensorVariable:
    given = CountsInputs(*rv.owner.inputs)
    batch = tuple(int(current(size)) for size in new_size) + (op.kind.batch if expand else ())
    shape = (*batch, given.vectors.shape[-1])
    resized = given._replace(
        rng=None,
        vectors=pt.broadcast_to(given.vectors, shape),
        sigma=pt.broadcast_to(given.sigma, batch),
        unit_vectors=pt.broadcast_to(given.unit_vectors, shape),
    )
    return CountsRV.build(op.kind._replace(batch=batch), resized, op.dates)
