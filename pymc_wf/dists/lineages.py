"""WrightFisherLineages: counts of K competing lineages, with their frequencies integrated out.

s, the sizes and the overdispersion reach the Op as one flat vector, and NumPy does all the broadcasting. That
leaves PyTensor little to compile.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.pytensorf import normalize_rng_param
from pytensor.gradient import grad_undefined
from pytensor.graph.basic import Apply
from pytensor.graph.rewriting.basic import node_rewriter
from pytensor.tensor import TensorVariable
from pytensor.tensor.rewriting.basic import register_specialize

from pymc_wf.dists.arguments import current, is_random, shape_of
from pymc_wf.dists.pymc_internals import draw_seed, register_logp, register_resize, register_support_point
from pymc_wf.dists.python_op import PythonOp
from pymc_wf.lineages.forward import advance, sample_lineages
from pymc_wf.lineages.likelihood import LineageGradient, log_likelihood
from pymc_wf.lineages.series import MAX_DATES, LineageSeries, is_late
from pymc_wf.lineages.units import generations_per_unit
from pymc_wf.model import checks
from pymc_wf.model.process import Floats, Ints
from pymc_wf.model.units import Population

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


class WrightFisherLineages(pm.Distribution):
    """Counts of K lineages that compete in a Wright-Fisher population: variants, clones or barcodes.

    .. code-block:: text

        dXₖ = Xₖ (sₖ − Σⱼ sⱼXⱼ) dt + drift among N chromosomes,    countsᵢ ~ Multinomial(nᵢ, X(tᵢ))

    The first frequencies are uniform, and all are integrated out, approximately: docs/lineages.md gives the
    bound. The log density has gradients, and one entry for each population. Only differences in s matter, so
    fix one lineage's at 0 or give them all a proper prior.

    Parameters
    ----------
    s : tensor
        Log fitness a generation. It broadcasts to (..., T − 1, K): give (K,) if it is constant, a row for
        each span between dates if it changes, and (R, 1, K) for R populations that differ.
    times : array of shape (T,)
        The dates, oldest first.
    Ne : tensor
        The effective size. It broadcasts to (..., T − 1), so it too may change.
    observed : array of shape (..., T, K)
        Leading axes are independent populations. A date that was not sampled has counts of 0.
    n : array, optional
        The samples' sizes, which broadcast to (..., T). It is needed only without `observed`.
    overdispersion : scalar tensor
        The correlation between two calls of one sample.
    time_unit, generation_time, ploidy, start
        As for :func:`fit_lineages`; dates are in generations unless stated.
    population : Population, optional
        In place of `Ne`, `generation_time` and `ploidy`.

    Examples
    --------
    .. code-block:: python

        with pm.Model():
            effects = pm.Normal("effects", 0, 0.1, shape=2)
            carried = np.array([[0, 0], [1, 0], [1, 1]])
            wf.WrightFisherLineages("counts", s=carried @ effects, Ne=pm.LogNormal("Ne", 8, 2),
                                    times=[0, 10, 20], observed=[[80, 15, 5], [55, 30, 15], [30, 45, 25]])
            idata = pm.sample()
    """

    def __new__(cls, name: str, *, observed: Any = None, n: Any = None, **model: Any) -> TensorVariable:
        if observed is not None:
            observed = observed if isinstance(observed, TensorVariable) else np.asarray(observed)
            counts = _checked_counts(observed, len(current(model.get("times", ()))))
            if n is not None:
                sums = counts.sum(axis=-1)
                checks.require("The sum of observed", sums, sums == current(n), "it must be n; leave n out.")
            n = observed.sum(axis=-1)
            model["shape"] = counts.shape
        elif n is None:
            raise TypeError("WrightFisherLineages needs observed, or n, the size of each sample.")
        return super().__new__(cls, name, n=n, observed=observed, **model)

    @classmethod
    def dist(
        cls,
        *,
        s: Any,
        times: Sequence[float],
        n: Any,
        Ne: Any = None,
        overdispersion: Any = 0.0,
        time_unit: str = "generation",
        generation_time: float | str | None = None,
        ploidy: int = 1,
        population: Population | None = None,
        start: str = "auto",
        shape: Any = None,
    ) -> TensorVariable:
        """The counts outside a model, for ``pm.draw`` and ``pm.logp``."""
        if (Ne is None) == (population is None):
            raise TypeError("WrightFisherLineages needs either Ne or population, and not both.")
        if population is not None:
            if any(is_random(rate) or np.any(current(rate)) for rate in population.mutation_rates):
                raise NotImplementedError("population has a mutation_rate, but lineages do not mutate here.")
            Ne = population.Ne
            generation_time = population.generation_time
            ploidy = population.ploidy
        generations = _generations(times, time_unit, generation_time)
        s, Ne, overdispersion = (pt.as_tensor(value).astype("float64") for value in (s, Ne, overdispersion))
        n = pt.as_tensor(n).astype("int64")
        _check_constants(s, Ne, overdispersion)
        full = _full_shape(shape, len(generations), s, Ne, n)
        vector = pt.concatenate([s.ravel(), ploidy * Ne.ravel(), overdispersion[None]])
        kind = LineagesKind(tuple(generations.tolist()), is_late(start), full, shape_of(s), shape_of(Ne))
        return LineagesRV.build(kind, vector, n)


def _checked_counts(observed: Any, dates: int) -> Floats:
    counts = np.asarray(current(observed), float)
    if counts.ndim < 2 or counts.shape[-2] != dates:
        raise ValueError(
            f"observed has the shape {counts.shape}; give a row for each of the {dates} times, and a column "
            "for each lineage."
        )
    whole = (counts >= 0) & (counts == np.rint(counts))
    checks.require("observed", counts, whole, "counts are whole numbers from 0 up.")
    return counts


def _generations(times: Any, time_unit: str, generation_time: float | str | None) -> Floats:
    if isinstance(times, TensorVariable) and not isinstance(times, pt.TensorConstant):
        raise TypeError("times is a tensor, but the dates of lineages are fixed; give them as numbers.")
    generations = np.asarray(current(times), float) * generations_per_unit(time_unit, generation_time)
    if generations.ndim != 1 or not 2 <= len(generations) <= MAX_DATES:
        raise ValueError(f"times has the shape {generations.shape}; give from 2 to {MAX_DATES:,} dates.")
    if not (np.isfinite(generations).all() and (np.diff(generations) > 0).all()):
        raise ValueError(
            f"times must be distinct and run from the oldest, in the unit {time_unit}; sort them."
        )
    return generations


def _check_constants(s: TensorVariable, Ne: TensorVariable, overdispersion: TensorVariable) -> None:
    if overdispersion.ndim:
        raise ValueError("overdispersion has axes; give one value for all the samples.")
    for name, tensor, valid, rule in (
        ("s", s, np.isfinite, "give finite numbers."),
        ("Ne", Ne, lambda value: (value > 0) & np.isfinite(value), "give a positive, finite size."),
        ("overdispersion", overdispersion, lambda value: (value >= 0) & (value < 1), "it runs from 0 to 1."),
    ):
        if not is_random(tensor):
            checks.require(name, current(tensor), valid(current(tensor)), rule)


def _full_shape(
    shape: Any, dates: int, s: TensorVariable, Ne: TensorVariable, n: TensorVariable
) -> tuple[int, ...]:
    """That of the counts, to which all else must broadcast."""
    stated = (1, 1) if shape is None else tuple(int(current(length)) for length in shape)
    try:
        spans = (*stated[:-2], dates - 1, stated[-1])
        *batch, rows, lineages = np.broadcast_shapes(spans, shape_of(s), (*shape_of(Ne), 1))
        full = (*np.broadcast_shapes((*batch, dates), shape_of(n)), lineages)
        if rows == dates - 1 and lineages > 1 and (shape is None or full == stated):
            return full
    except ValueError:
        pass
    raise ValueError(
        f"s has the shape {shape_of(s)}, Ne {shape_of(Ne)} and n {shape_of(n)}"
        f"{'' if shape is None else f', and the counts {stated}'}. For K lineages, two or more, s must "
        f"broadcast to (..., {dates - 1}, K), Ne to (..., {dates - 1}) and n to (..., {dates})."
    )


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


WrightFisherLineages.rv_type = LineagesRV


class LineagesLogp(PythonOp):
    """`lineages_logp` without the gradient. Its pullback calls it again, with."""

    def with_gradient(self) -> PythonOp:
        kind = self.options[0]
        return PythonOp(lineages_logp, self.ndim, kind, True, no_gradient="Only first derivatives exist.")

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        pull = cotangents[0][..., 0, None] * self.with_gradient()(*inputs)[..., 1:]
        return [pull.sum(tuple(range(self.ndim - 1))), *(grad_undefined(self, i, inputs[i]) for i in (1, 2))]


@register_specialize
@node_rewriter([LineagesLogp])
def _share_lineages_gradient(fgraph: Any, node: Apply) -> list[TensorVariable] | None:
    """Take the value from the call that gives the gradient, if the graph has one."""
    wanted = node.op.with_gradient()
    for other, _ in fgraph.clients[node.inputs[0]]:
        if other.op == wanted and other.inputs == node.inputs:
            return [other.outputs[0][..., :1]]
    return None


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
