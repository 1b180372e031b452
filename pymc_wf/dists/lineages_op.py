"""The Op behind WrightFisherLineages: its draws, its log density and that density's gradient.

s, the sizes and the overdispersion reach the Op as one flat vector, and NumPy does all the broadcasting. That
leaves PyTensor little to compile.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.pytensorf import normalize_rng_param
from pytensor.gradient import grad_undefined
from pytensor.graph.basic import Apply
from pytensor.tensor import TensorVariable

from pymc_wf.dists.arguments import current
from pymc_wf.dists.pymc_internals import draw_seed, register_logp, register_resize, register_support_point
from pymc_wf.dists.python_op import LogpOp, PythonOp
from pymc_wf.lineages.forward import advance, sample_lineages
from pymc_wf.lineages.likelihood import LineageGradient, log_likelihood
from pymc_wf.lineages.series import LineageSeries
from pymc_wf.model.process import Floats, Ints

DRAW_STEPS = 100  # between two dates, beyond which one step stands for several generations


class LineagesKind(NamedTuple):
    generations: tuple[float, ...]  # of the dates
    late: bool
    shape: tuple[int, ...]  # of the counts
    s_shape: tuple[int, ...]
    size_shape: tuple[int, ...]

    def places(self) -> tuple[Ints, Ints]:
        """Where in the vector to find each span's s (..., T − 1, K) and its size (..., T − 1)."""
        *batch, dates, lineages = self.shape
        of_s = np.arange(math.prod(self.s_shape)).reshape(self.s_shape)
        of_size = of_s.size + np.arange(math.prod(self.size_shape)).reshape(self.size_shape)
        spans = (*batch, dates - 1)
        return np.broadcast_to(of_s, (*spans, lineages)), np.broadcast_to(of_size, spans)


def _population_logp(
    kind: LineagesKind, s: Floats, size: Floats, overdispersion: float, counts: Ints, gradient: bool
) -> LineageGradient:
    """For s (T − 1, K) and the sizes (T − 1,), with the gradient in those shapes."""
    kept = np.flatnonzero(counts.any(axis=1))
    if not len(kept):
        return LineageGradient(0.0, np.zeros(s.shape), np.zeros(size.shape), 0.0)
    series = LineageSeries.of(np.array(kind.generations)[kept], counts[kept].T, kind.late)
    # The spans between two samples are one span, with their mean s and their harmonic mean size.
    spans = np.arange(len(size))
    inside = (spans >= kept[:-1, None]) & (spans < kept[1:, None])
    shares = inside * np.diff(kind.generations) / series.spans[1:, None]
    merged = 1 / (shares @ (1 / size))
    rates = np.vstack([np.zeros(s.shape[1]), shares @ s]).T
    with np.errstate(all="ignore"):
        found = log_likelihood(series, rates, np.append(1.0, merged), overdispersion, gradient)
    by_size = (found.size[1:] * merged**2) @ shares / size**2
    return found._replace(s=(found.s[:, 1:] @ shares).T, size=by_size)


def lineages_logp(kind: LineagesKind, gradient: bool, vector: Floats, n: Ints, counts: Ints) -> Floats:
    """For each population its log-likelihood, followed if wanted by the gradient in the vector."""
    if counts.shape != kind.shape:
        raise ValueError(f"The counts have the shape {counts.shape}, but the model's have {kind.shape}.")
    of_s, of_size = kind.places()
    results = np.zeros((*kind.shape[:-2], 1 + gradient * len(vector)))
    results[..., 0] = -np.inf
    if not (np.isfinite(vector).all() and (vector[of_size] > 0).all() and 0 <= vector[-1] < 1):
        return results
    possible = (counts >= 0).all(axis=(-2, -1)) & (counts.sum(axis=-1) == n).all(axis=-1)
    for index in filter(possible.__getitem__, np.ndindex(possible.shape)):
        s = vector[of_s[index]]
        found = _population_logp(kind, s, vector[of_size[index]], vector[-1], counts[index], gradient)
        results[index][0] = found.value
        if gradient:
            slopes = results[index][1:]
            np.add.at(slopes, of_s[index], found.s)
            np.add.at(slopes, of_size[index], found.size)
            slopes[-1] = found.overdispersion
    return results


def draw_lineages(kind: LineagesKind, seed: Any, vector: Floats, n: Ints) -> Ints:
    rng = np.random.default_rng(int(seed))
    s, size = (vector[places] for places in kind.places())
    n = np.broadcast_to(n, kind.shape[:-1])
    counts = np.zeros(kind.shape, np.int64)
    for index in np.ndindex(kind.shape[:-2]):
        frequencies = rng.dirichlet(np.ones(kind.shape[-1]))
        first = int(np.argmax(n[index] > 0))
        for t in range(first, kind.shape[-2]):
            if t > first:
                span = kind.generations[t] - kind.generations[t - 1]
                frequencies = advance(frequencies, s[index][t - 1], span, size[index][t - 1], DRAW_STEPS, rng)
            counts[index][t] = sample_lineages(frequencies, n[index][t], vector[-1], rng)
    return counts


class LineagesRV(SymbolicRandomVariable):
    name = "wright_fisher_lineages"
    _print_name = ("WrightFisherLineages", "\\operatorname{WrightFisherLineages}")
    default_output = 1
    kind: LineagesKind

    @classmethod
    def build(cls, kind: LineagesKind, vector: TensorVariable, n: TensorVariable) -> TensorVariable:
        inputs = [normalize_rng_param(None), vector, n]
        inner = [value.type() for value in inputs]
        next_rng, seed = draw_seed(inner[0])
        drawn = PythonOp(draw_lineages, len(kind.shape), kind)(seed, *inner[1:]).astype("int64")
        op = cls(inputs=inner, outputs=[next_rng, pt.specify_shape(drawn, kind.shape)], ndim_supp=2)
        op.kind = kind
        return op(*inputs)

    def update(self, node: Apply) -> dict[Any, Any]:
        return {node.inputs[0]: node.outputs[0]}

    def dist_params(self, node: Apply) -> tuple[Any, ...]:
        return (node.inputs[1],)


class LineagesLogp(LogpOp):
    """`lineages_logp` without the gradient. Its pullback calls it again, with."""

    def with_gradient(self) -> PythonOp:
        kind = self.options[0]
        return PythonOp(lineages_logp, self.ndim, kind, True, no_gradient="Only first derivatives exist.")

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        pull = cotangents[0][..., 0, None] * self.with_gradient()(*inputs)[..., 1:]
        return [pull.sum(tuple(range(self.ndim - 1))), *(grad_undefined(self, i, inputs[i]) for i in (1, 2))]


@register_logp(LineagesRV)
def _lineages_logp(op: LineagesRV, values: Any, rng: Any, vector: Any, n: Any, **kwargs: Any) -> Any:
    [counts] = values
    return LineagesLogp(lineages_logp, len(op.kind.shape) - 1, op.kind, False)(vector, n, counts)[..., 0]


@register_support_point(LineagesRV)
def _lineages_support_point(op: LineagesRV, rv: TensorVariable, rng: Any, vector: Any, n: Any) -> Any:
    lineages = op.kind.shape[-1]
    return pt.broadcast_to((n[..., None] + np.arange(lineages)) // lineages, op.kind.shape)


@register_resize(LineagesRV)
def _resize_lineages(op: LineagesRV, rv: TensorVariable, new_size: Any, expand: bool) -> TensorVariable:
    _, vector, n = rv.owner.inputs
    shape = (*(int(current(size)) for size in new_size), *(op.kind.shape if expand else op.kind.shape[-2:]))
    return LineagesRV.build(op.kind._replace(shape=shape), vector, n)
