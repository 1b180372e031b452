"""The checked description of a Wright-Fisher model, shared by the distributions.

Whatever is known when the model is built (numbers and ``pm.Data``) is checked here by
:mod:`pymc_wf.model.checks`; for expressions of random variables only the shapes can be.
"""

from dataclasses import dataclass
from typing import Any, Literal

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
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

from pymc_wf.model import checks
from pymc_wf.model.epochs import Piecewise, merge_changes

# Evaluates a small graph once, without waiting for a compiler.
INTERPRETED = Mode(linker="py", optimizer=None)

# "given": x0 is a number or model variable. "drawn": x0 is a distribution, independent for each locus.
Start = Literal["given", "drawn", "stationary"]


@dataclass(frozen=True)
class Description:
    """A model as float64 tensors, with every parameter broadcast to the leading axes `batch`."""

    batch: tuple[int, ...]
    times: TensorVariable  # (T,)
    changes: TensorVariable  # (E − 1,): those of sigma and of rho, merged
    rho: TensorVariable  # (*batch, E)
    theta: TensorVariable  # (*batch, 2)
    selection: TensorVariable  # (*batch, E, D): coefficients of σ·η
    start: Start
    t0: TensorVariable | None  # batch
    x0: TensorVariable | None  # batch; None for a stationary start
    n: TensorVariable | None  # int64; like the next three, it broadcasts to (*batch, T)
    counts: TensorVariable | None
    error_rate: TensorVariable
    pool_size: TensorVariable | None  # int64
    random: frozenset[str]  # the arguments that depend on random variables

    @property
    def origin(self) -> TensorVariable:
        """When each path starts: at t0, or else at the first sample, or an earlier change if stationary."""
        if self.t0 is not None:
            return self.t0
        events = pt.concatenate([self.times, self.changes]) if self.start == "stationary" else self.times
        return pt.broadcast_to(events.min(), self.batch)


def is_random(value: Any) -> bool:
    return isinstance(value, Variable) and any(
        var.owner is not None and isinstance(var.owner.op, MeasurableOp) for var in ancestors([value])
    )


def current(value: Any) -> Any:
    """The value that a number, array or tensor has now; a draw, if it is random."""
    return value.eval(mode=INTERPRETED) if isinstance(value, Variable) else value


def shape_of(tensor: TensorVariable) -> tuple[int, ...]:
    """A tensor's present shape, found without drawing it, which a flat prior would not allow."""
    if None not in tensor.type.shape:
        return tensor.type.shape
    return tuple(int(current(n)) for n in constant_fold(tuple(tensor.shape), raise_not_constant=False))


@dataclass(frozen=True)
class _Argument:
    tensor: TensorVariable
    shape: tuple[int, ...]
    known: Any  # its checked value, or None if it is random


def _holds_tensor(value: Any) -> bool:
    return any(map(_holds_tensor, value)) if isinstance(value, list | tuple) else isinstance(value, Variable)


def _argument(value: Any, check: Any, dtype: str = "float64") -> _Argument:
    """Check a value; of a random one, check a harmless stand-in of the same shape."""
    if not _holds_tensor(value):
        known = check(value)
        return _Argument(pt.constant(np.array(known, dtype=dtype)), known.shape, known)
    tensor = pt.as_tensor_variable(value)
    if not is_random(tensor):
        known = check(current(tensor))
        return _Argument(tensor.astype(dtype), known.shape, known)
    shape = shape_of(tensor)
    size = int(np.prod(shape))
    check(np.arange(1, size + 1).reshape(shape) / (2 * size if dtype == "float64" else 1))
    return _Argument(tensor.astype(dtype), shape, None)


def _epochs(name: str, value: Any, check: Any) -> tuple[_Argument, _Argument]:
    """The changes, and the values with an epoch axis, of a parameter that may be a Piecewise."""
    if not isinstance(value, Piecewise):
        plain = _argument(value, check)
        no_changes = _Argument(pt.constant(np.empty(0)), (0,), np.empty(0))
        return no_changes, _Argument(plain.tensor[..., None], (*plain.shape, 1), plain.known)
    values = _argument(value.values, check)
    return _argument(value.changes, lambda v: checks.changes(name, v, values.shape)), values


def _merge(*changes: TensorVariable) -> tuple[TensorVariable, list[Any]]:
    """`merge_changes`, for tensors."""
    if all(isinstance(c, pt.TensorConstant) for c in changes):
        known, epochs = merge_changes(*(c.data for c in changes))
        return pt.constant(known), epochs
    merged = pt.sort(pt.concatenate(changes))
    ends = pt.concatenate([merged, [np.inf]])
    return merged, [pt.sum(c < ends[:, None], axis=-1) for c in changes]


def _eta(h: Any, eta: Any) -> _Argument:
    if not _holds_tensor([h, eta]):
        return _argument(checks.dominance(h, eta), checks.eta)
    checks.one_dominance(h, eta)
    if h is None:
        return _argument(eta, checks.eta)
    given = _argument(h, lambda v: checks.finite("h", v))
    coefficients = pt.stack([2 * given.tensor, 2 - 4 * given.tensor], axis=-1)
    return _Argument(coefficients, (*given.shape, 2), given.known)


def _start(t0: Any, x0: Any) -> Start:
    if t0 is None and x0 is None:
        raise ValueError(
            "Neither t0 nor x0 is given; give t0, the time of the allele's birth, or x0, its frequency at "
            "the first sample: a number, a variable, a distribution such as pm.Beta.dist(1, 1), or "
            '"stationary".'
        )
    start: Start = "given"
    if isinstance(x0, str):
        if x0 != "stationary":
            raise ValueError(f'x0 is {x0!r}; the only start that has a name is "stationary".')
        start = "stationary"
    elif isinstance(x0, Variable) and x0.owner is not None and isinstance(x0.owner.op, MeasurableOp):
        model = pm.Model.get_context(error_if_none=False)
        if model is None or x0 not in model.root.basic_RVs:
            start = "drawn"
            _check_support(x0)
    if start != "given" and t0 is not None:
        raise ValueError(
            f"x0 is {'a distribution' if start == 'drawn' else repr(x0)} but t0 is given too; with t0, x0 is "
            "the frequency at birth: give a number or a model variable, or leave t0 out."
        )
    return start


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


def _per_sample(name: str, given: _Argument, batch: tuple[int, ...], rows: int) -> _Argument:
    """Align a setting of the observations, which may vary by row, by locus or by both, with the counts."""
    if checks.per_sample(name, given.shape, batch, rows) == given.shape:
        return given
    known = None if given.known is None else given.known[..., None]
    return _Argument(given.tensor[..., None], (*given.shape, 1), known)


def _spread(tensor: TensorVariable, batch: tuple[int, ...], core: int) -> TensorVariable:
    """Broadcast all but the last `core` axes to `batch`."""
    leading = tensor.ndim - core
    if tensor.type.shape[:leading] == batch:
        return tensor
    # PyTensor broadcasts only the axes that it knows to have length 1.
    sizes = shape_of(tensor)[:leading]
    tensor = pt.specify_broadcastable(tensor, *(axis for axis, size in enumerate(sizes) if size == 1))
    return pt.broadcast_to(tensor, (*batch, *(tensor.shape[axis] for axis in range(leading, tensor.ndim))))


def describe(
    *,
    sigma: Any,
    theta: Any,
    times: Any,
    n: Any = None,
    counts: Any = None,
    t0: Any = None,
    x0: Any = None,
    h: Any = None,
    eta: Any = None,
    rho: Any = 1,
    error_rate: Any = 0,
    pool_size: Any = None,
    size: tuple[int, ...] = (),
) -> Description:
    """Check a distribution's arguments. `size` gives leading axes that no argument has."""
    start = _start(t0, x0)
    given = {
        "times": _argument(times, checks.times),
        "theta": _argument(theta, checks.theta),
        "eta": _eta(h, eta),
    }
    given["sigma.changes"], given["sigma"] = _epochs("sigma", sigma, lambda v: checks.finite("sigma", v))
    given["rho.changes"], given["rho"] = _epochs("rho", rho, checks.rho)
    [rows] = given["times"].shape
    if counts is not None and n is None:
        raise ValueError("counts is given without n; give the number of chromosomes sampled in each row.")
    for name, value in (("n", n), ("counts", counts)):
        if value is not None:
            given[name] = _argument(value, lambda v, name=name: checks.whole(name, v), "int64")
            if given[name].shape or name == "counts":
                checks.row_axis(name, given[name].shape, rows)
    leading = {name: value.shape[:-1] for name, value in given.items()}
    if t0 is not None:
        given["t0"] = _argument(t0, lambda v: checks.finite("t0", v))
    if start != "stationary":
        given["x0"] = _argument(0.0 if x0 is None else x0, lambda v: checks.frequency("x0", v))
    leading |= {name: given[name].shape for name in ("t0", "x0") if name in given}
    batch = checks.broadcast({**leading, "dims or size": size})
    given["error_rate"] = _per_sample("error_rate", _argument(error_rate, checks.error_rate), batch, rows)
    if pool_size is not None:
        given["pool_size"] = _per_sample(
            "pool_size", _argument(pool_size, checks.pool_size, "int64"), batch, rows
        )
    _check_together({name: value.known for name, value in given.items()}, start, rows)

    tensors = {name: value.tensor for name, value in given.items()}
    changes, (sigma_epoch, rho_epoch) = _merge(tensors["sigma.changes"], tensors["rho.changes"])
    if start == "drawn":
        tensors["x0"] = change_dist_size(x0, batch)
    elif start == "given":
        tensors["x0"] = _spread(tensors["x0"], batch, 0)
    sigmas = _spread(_by_epoch(tensors["sigma"], sigma_epoch), batch, 1)
    return Description(
        batch=batch,
        times=tensors["times"],
        changes=changes,
        rho=_spread(_by_epoch(tensors["rho"], rho_epoch), batch, 1),
        theta=_spread(tensors["theta"], batch, 1),
        selection=sigmas[..., None] * _spread(tensors["eta"], batch, 1)[..., None, :],
        start=start,
        t0=None if t0 is None else _spread(tensors["t0"], batch, 0),
        x0=tensors.get("x0"),
        n=tensors.get("n"),
        counts=tensors.get("counts"),
        error_rate=tensors["error_rate"],
        pool_size=tensors.get("pool_size"),
        random=frozenset(name for name, value in given.items() if value.known is None),
    )


def _by_epoch(values: TensorVariable, epoch: Any) -> TensorVariable:
    if isinstance(epoch, np.ndarray) and epoch[-1] == len(epoch) - 1:
        return values
    return values[..., epoch]


def _check_together(known: dict[str, Any], start: Start, rows: int) -> None:
    if start == "stationary" and known["theta"] is not None:
        checks.stationary(known["theta"])
    if known.get("n") is None or known.get("counts") is None:
        return
    n, counts = checks.counts(known["n"], known["counts"], rows)
    if known["times"] is None or known["error_rate"] is None:
        return
    # A random birth may come at any time before the samples.
    t0 = -np.inf if "t0" in known and known["t0"] is None else known.get("t0")
    checks.possible(
        known["times"],
        n,
        counts,
        theta=known["theta"],
        t0=t0,
        x0=known.get("x0"),
        error_rate=known["error_rate"],
    )
