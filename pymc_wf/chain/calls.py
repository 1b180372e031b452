"""Calls to compiled functions by their addresses.

The model's function differs from model to model, and calling it this way lets the chain be compiled
once for all of them. The neutral draws are called so because numba would otherwise compile a copy of
them into every function that leads to one.

Each call adds its rough cost to `status.work`, in units of about one knot's. Counting rather than timing
keeps a seed's draws the same on every run.
"""

import math

from numba import types

from pymc_wf._numba import jit, jit_inner, jitable
from pymc_wf._numba.internals import GENERATOR, caller, unowned
from pymc_wf.chain.state import ANGLE, TIME, State
from pymc_wf.model.process import THETA_FLOOR, Floats

MODEL, KERNEL, FORWARD, BRIDGE, FILL, NORMALISER = range(6)  # positions in `state.addresses`
_CALL_WORK = 6.0

_REAL, _VECTOR = types.float64, types.float64[::1]
SIGNATURES = {
    MODEL: types.UniTuple(types.float64[:], 1)(_VECTOR),
    KERNEL: _REAL(*[_REAL] * 5),
    FORWARD: _REAL(GENERATOR, *[_REAL] * 4),
    BRIDGE: _REAL(GENERATOR, *[_REAL] * 6),
    FILL: types.none(GENERATOR, _VECTOR, _VECTOR, types.int64, types.int64, _REAL, _REAL),
    NORMALISER: _REAL(_VECTOR, _REAL, _REAL),
}
_model, _kernel, _forward, _bridge, _fill, _normaliser = map(caller, SIGNATURES.values())


@jitable
def model_work(outputs: int) -> float:
    return 12.0 + 0.2 * outputs


@jit
def call_model(address: int, inputs: Floats) -> Floats:
    """The model gets a view that owns nothing, as counting references to its slices took half of a call."""
    return _model(address, (unowned(inputs),))[0]


@jit
def evaluate_model(state: State) -> None:
    """Write the model's output for `state.inputs`. A term of NaN or +inf forbids."""
    found = call_model(state.addresses[MODEL], state.inputs)
    outputs = state.outputs
    terms = len(state.terms)
    if len(found) != state.status[0].outputs:
        raise ValueError("A term of the model changed its shape while sampling; give its sum instead.")
    state.status[0].work += model_work(len(found))
    for i in range(len(found)):
        outputs[i] = found[i] if i >= terms or found[i] < math.inf else -math.inf


@jit_inner
def is_absorbed(state: State, epoch: int, u: float) -> bool:
    """Whether an angle is on a boundary that no mutation takes it from."""
    rates = state.epochs[epoch]
    return (u == 0.0 and rates.theta1 == THETA_FLOOR) or (u == math.pi and rates.theta2 == THETA_FLOOR)


@jit_inner
def log_kernel(state: State, epoch: int, span: float, u: float, v: float) -> float:
    rates = state.epochs[epoch]
    state.status[0].work += _CALL_WORK
    return _kernel(state.addresses[KERNEL], (span, u, v, rates.theta1, rates.theta2))


@jit_inner
def forward_point(state: State, epoch: int, span: float, u: float) -> float:
    if is_absorbed(state, epoch, u):
        return u
    rates = state.epochs[epoch]
    state.status[0].work += _CALL_WORK
    return _forward(state.addresses[FORWARD], (state.rng, span, u, rates.theta1, rates.theta2))


@jit_inner
def bridge_point(state: State, epoch: int, before: float, after: float, u: float, v: float) -> float:
    rates = state.epochs[epoch]
    return _bridge(state.addresses[BRIDGE], (state.rng, before, after, u, v, rates.theta1, rates.theta2))


@jit_inner
def fill_bridge(state: State, epoch: int, first: int, last: int) -> None:
    """Draw the angles between two columns of the pool."""
    rates, times, angles = state.epochs[epoch], state.pool[TIME], state.pool[ANGLE]
    if last - first > 1:
        state.status[0].work += last - first + _CALL_WORK * min(30.0 * (times[last] - times[first]), 3.0)
        _fill(state.addresses[FILL], (state.rng, times, angles, first, last, rates.theta1, rates.theta2))


@jit_inner
def log_normaliser(state: State, epoch: int, selection: Floats) -> float:
    rates = state.epochs[epoch]
    return _normaliser(state.addresses[NORMALISER], (selection, rates.theta1, rates.theta2))
