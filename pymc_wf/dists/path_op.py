"""The Op behind WrightFisherPath: its forward draws, its value variable and its log density.

A skeleton varies in length, so it cannot be part of a PyMC point. The step writes the table of knots
(see :mod:`pymc_wf.augmented.density`) to the Op's `store`, a shared variable, and the value variable holds

    [frequency or ghost value of each row, logit of a drawn x0, key]

for each locus. The key finds the locus's rows in the store. It changes with every draw, and is 0 for
a path that no step has seen, which has an empty skeleton; so no chain inherits another's.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable, support_point
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.transforms import Transform
from pymc.pytensorf import normalize_rng_param
from pytensor.graph.basic import Apply
from pytensor.graph.traversal import ancestors
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import TensorVariable

from pymc_wf.augmented.density import anchor_times, bare_table, log_density
from pymc_wf.dists.arguments import current
from pymc_wf.dists.forward import draw_frequencies
from pymc_wf.dists.natural_units import DateAxis
from pymc_wf.dists.pymc_internals import (
    refuse_optimisers,
    register_logp,
    register_resize,
    register_support_point,
    register_transform,
    stored_value,
)
from pymc_wf.dists.python_op import PythonOp
from pymc_wf.model.process import Floats, flatten
from pymc_wf.model.start import StartKind

LOGIT, KEY = -2, -1  # positions in the value variable
SUPPORT_POINT = 0.5

REFUSAL = (
    "A WrightFisherPath can be updated only by wf.BridgeGibbs or wf.RejectionGibbs, within pm.sample(), and "
    "has no gradient. For find_MAP, pm.fit, SMC or NUTS use wf.WrightFisherCounts, which integrates the path "
    "out."
)


class PathInputs(NamedTuple):
    """A path node's inputs, shaped as in a Description."""

    rng: Any
    grid: Any
    times: Any
    origin: Any
    x0: Any
    changes: Any
    rho: Any
    theta: Any
    selection: Any

    @property
    def process(self) -> tuple[Any, ...]:
        return self.changes, self.rho, self.theta, self.selection


@dataclass(frozen=True)
class PathKind:
    batch: tuple[int, ...]
    start: StartKind
    born: bool  # whether the origin is a t0
    counts_name: str | None = None  # of the observed variable that was registered with the path


class PathRV(SymbolicRandomVariable):
    """Its outputs are the next generator, the frequencies at `times` and those at `grid`."""

    name = "wright_fisher_path"
    _print_name = ("WrightFisherPath", "\\operatorname{WrightFisherPath}")
    default_output = 1
    kind: PathKind
    dates: DateAxis | None  # None in diffusion units
    store: Any
    fitted_times: Any  # a shared variable: the times when the model was built, or last given to a step

    @classmethod
    def build(cls, kind: PathKind, inputs: PathInputs, dates: DateAxis | None) -> TensorVariable:
        inputs = inputs._replace(rng=normalize_rng_param(inputs.rng))
        inner = PathInputs(*(value.type() for value in inputs))
        next_rng, drawn = draw_frequencies(
            inner.rng,
            kind.start == "stationary",
            pt.concatenate([inner.times, inner.grid]),
            inner.origin,
            inner.x0,
            *inner.process,
        )
        rows = inner.times.shape[0]
        x = pt.specify_shape(drawn[..., :rows], (*kind.batch, inner.times.type.shape[0] or rows))
        on_grid = pt.specify_shape(drawn[..., rows:], (*kind.batch, inner.grid.shape[0]))
        op = cls(inputs=list(inner), outputs=[next_rng, x, on_grid], ndim_supp=1)
        op.kind = kind
        op.dates = dates
        op.store = pytensor.shared(np.empty((0, 4)), name="knots", shape=(None, None))
        op.fitted_times = pytensor.shared(np.array(current(inputs.times)), name="fitted_times")
        return op(*inputs)

    def update(self, node: Apply) -> dict[Any, Any]:
        return {node.inputs[0]: node.outputs[0]}

    def dist_params(self, node: Apply) -> tuple[Any, ...]:
        inputs = PathInputs(*node.inputs)
        return inputs.selection, inputs.origin, inputs.x0


def is_path(var: Any) -> bool:
    return var.owner is not None and isinstance(var.owner.op, PathRV)


def other_terms(model: pm.Model, path: TensorVariable) -> list[TensorVariable]:
    """The variables and potentials that depend on a path, besides its own counts and trajectory."""
    ours = {path, model.rvs_to_values[path]}
    return [
        term
        for term in model.basic_RVs + model.potentials
        if not (
            term is path or ours.isdisjoint(ancestors([term])) or path.owner.outputs[2] in term.owner.inputs
        )
        and not (term.name == path.owner.op.kind.counts_name and term in model.observed_RVs)
    ]


def starting_frequency(kind: PathKind, x0: TensorVariable, logit: TensorVariable) -> tuple[Any, Any]:
    """x0, and the log density of `logit` if x0 is drawn and so is held there."""
    if kind.start != "drawn":
        return x0, 0.0
    frequency = pt.sigmoid(logit)
    return frequency, pm.logp(x0, frequency, warn_rvs=False) - pt.softplus(logit) - pt.softplus(-logit)


class Augmented(Transform):
    name = "augmented"
    ndim_supp = 1

    def __init__(self, kind: PathKind) -> None:
        self.kind = kind

    def forward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        logit = key = pt.zeros((*self.kind.batch, 1), dtype="float64")
        if self.kind.start == "drawn":
            first = value[..., pt.argmin(PathInputs(*inputs).times), None]
            logit = pt.log(first) - pt.log1p(-first)
        return pt.concatenate([value, logit, key], axis=-1)

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        given, x = PathInputs(*inputs), value[..., :LOGIT]
        if self.kind.start != "stationary":
            x0 = pt.sigmoid(value[..., LOGIT]) if self.kind.start == "drawn" else given.x0
            x = pt.switch(pt.eq(given.times, given.origin[..., None]), x0[..., None], x)
        if self.kind.born:
            x = pt.switch(given.times < given.origin[..., None], 0.0, x)
        return pt.specify_shape(x, (*self.kind.batch, given.times.type.shape[0]))

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return pt.zeros(self.kind.batch)


def knots_logp(
    born: bool,
    stationary: bool,
    table: Floats,
    value: Floats,
    times: Floats,
    origin: Floats,
    x0: Floats,
    *process: Floats,
) -> Floats:
    value = value.reshape(-1, value.shape[-1])
    keys = value[:, KEY].copy()
    if not keys.any():
        if not np.all((value[:, :LOGIT] >= 0) & (value[:, :LOGIT] <= 1)):
            raise ValueError(REFUSAL)
        anchors = anchor_times(times, process[0], born, stationary)
        table, keys = bare_table(anchors, times, value[:, :LOGIT]), np.arange(float(len(keys)))
    logp = log_density(table, keys, flatten(*process), origin.flatten(), x0.flatten(), born, stationary)
    if np.isnan(logp).any():  # a key that no step of ours gave out
        raise ValueError(REFUSAL)
    return logp.reshape(origin.shape)


@register_logp(PathRV)
def _path_logp(op: PathRV, values: Any, *inputs: Any, **kwargs: Any) -> TensorVariable:
    [x], given, kind = values, PathInputs(*inputs), op.kind
    value = stored_value(x)
    if value is None:
        # compute_log_likelihood builds this graph and discards it, so it may fail only when run.
        message = "The frequencies of a WrightFisherPath have no density without its skeleton. " + REFUSAL
        return CheckAndRaise(NotImplementedError, message)(
            pt.zeros(kind.batch), pt.lt(x.size, 0) | (x.sum() < -1)
        )
    x0, start_logp = starting_frequency(kind, given.x0, value[..., LOGIT])
    density = PythonOp(
        knots_logp, len(kind.batch), kind.born, kind.start == "stationary", no_gradient=REFUSAL
    )
    logp = density(op.store, value, given.times, given.origin, x0, *given.process)
    return pt.specify_shape(logp, kind.batch) + start_logp if kind.batch else logp + start_logp


refuse_optimisers(is_path, REFUSAL)


@register_transform(PathRV)
def _path_transform(op: PathRV, rv: TensorVariable) -> Transform:
    return Augmented(op.kind)


@register_support_point(PathRV)
def _path_support_point(op: PathRV, rv: TensorVariable, *inputs: Any) -> TensorVariable:
    given = PathInputs(*inputs)
    x = pt.full((*op.kind.batch, given.times.shape[0]), SUPPORT_POINT, dtype="float64")
    if op.kind.start == "drawn":
        return pt.switch(pt.eq(given.times, given.times.min()), support_point(given.x0)[..., None], x)
    return x


@register_resize(PathRV)
def _resize_path(op: PathRV, rv: TensorVariable, new_size: Any, expand: bool) -> TensorVariable:
    given, old = PathInputs(*rv.owner.inputs), op.kind
    batch = tuple(int(pt.as_tensor(size).eval(mode="FAST_COMPILE")) for size in new_size) + (
        old.batch if expand else ()
    )
    resized = {
        name: pt.broadcast_to(value, (*batch, *tuple(value.shape)[len(old.batch) :]))
        for name in ("origin", "x0", "rho", "theta", "selection")
        for value in [getattr(given, name)]
    }
    if old.start == "drawn":
        resized["x0"] = change_dist_size(given.x0, batch)
    return PathRV.build(PathKind(batch, old.start, old.born), given._replace(rng=None, **resized), op.dates)
