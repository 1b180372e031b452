"""Calls to compiled functions by their addresses.

The model's function differs from model to model, and calling it this way lets the chain be compiled
once for all of them. The draws are called so because numba would otherwise compile a copy of
them into every function that leads to one.
"""

import math

from numba import types

from pymc_wf._numba import jit, jit_inner
from pymc_wf._numba.internals import GENERATOR, caller
from pymc_wf.chain.state import ANGLE, PROPOSED, TIME, State
from pymc_wf.model.process import Floats

MODEL, KERNEL, FORWARD, BRIDGE, FILL, SELECTED, NORMALISER = range(7)  # positions in `state.addresses`

_REAL, _VECTOR = types.float64, types.float64[::1]
SIGNATURES = {
    MODEL: types.UniTuple(types.float64[:], 1)(_VECTOR),
    KERNEL: _REAL(*[_REAL] * 5),
    FORWARD: _REAL(GENERATOR, *[_REAL] * 4),
    BRIDGE: _REAL(GENERATOR, *[_REAL] * 6),
    FILL: types.none(GENERATOR, _VECTOR, _VECTOR, types.int64, types.int64, _REAL, _REAL),
    SELECTED: types.none(GENERATOR, types.float64[:], types.float64[:], _VECTOR, _REAL, _REAL),
    NORMALISER: _REAL(_VECTOR, _REAL, _REAL),
}
_model, _kernel, _forward, _bridge, _fill, _selected, _normaliser = map(caller, SIGNATURES.values())


@jit
def evaluate_model(state: State) -> None:
    """Write the model's output for `state.inputs` to the proposed side. A term of NaN or +inf forbids."""
    [found], outputs = _model(state.addresses[MODEL], (state.inputs,)), state.outputs
    if len(found) != outputs.shape[1]:
        raise ValueError("A term of the model changed its shape while sampling; give its sum instead.")
    terms = len(state.terms)
    for i in range(len(found)):
        outputs[PROPOSED, i] = found[i] if i >= terms or found[i] < math.inf else -math.inf


@jit_inner
def log_kernel(state: State, epoch: int, span: float, u: float, v: float) -> float:
    rates = state.epochs[epoch]
    return _kernel(state.addresses[KERNEL], (span, u, v, rates.theta1, rates.theta2))


@jit_inner
def forward_point(state: State, epoch: int, span: float, u: float) -> float:
    rates = state.epochs[epoch]
    return _forward(state.addresses[FORWARD], (state.rng, span, u, rates.theta1, rates.theta2))


@jit_inner
def bridge_point(state: State, epoch: int, before: float, after: float, u: float, v: float) -> float:
    rates = state.epochs[epoch]
    return _bridge(state.addresses[BRIDGE], (state.rng, before, after, u, v, rates.theta1, rates.theta2))


@jit_inner
def fill_bridge(state: State, epoch: int, row: int, first: int, last: int) -> None:
    rates, pool = state.epochs[epoch], state.pool
    _fill(state.addresses[FILL], (state.rng, pool[TIME], pool[row], first, last, rates.theta1, rates.theta2))


@jit_inner
def fill_selected(state: State, side: int, epoch: int, degree: int, known: int, last: int) -> None:
    """Simulate the angles from knot `known` to `last`, which may be the earlier, under the law of `side`."""
    rates, selection = state.epochs[epoch], state.selection[side, epoch][:degree]
    low, high, way = min(known, last), max(known, last) + 1, 1 if known < last else -1
    times, angles = state.pool[TIME][low:high][::way], state.pool[ANGLE][low:high][::way]
    _selected(state.addresses[SELECTED], (state.rng, times, angles, selection, rates.theta1, rates.theta2))


@jit_inner
def log_normaliser(state: State, epoch: int, selection: Floats) -> float:
    rates = state.epochs[epoch]
    return _normaliser(state.addresses[NORMALISER], (selection, rates.theta1, rates.theta2))
