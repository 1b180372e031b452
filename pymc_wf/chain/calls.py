"""Calls to compiled functions by their addresses.

The model's function differs from model to model, and calling it this way lets the chain be compiled
once for all of them. The draws are called so because numba would otherwise compile a copy of
them into every function that leads to one.
"""

import math
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from pymc_wf.chain.state import ANGLE, PROPOSED, TIME, State
from pymc_wf.jit import jit, jit_inner
from pymc_wf.process import Floats

MODEL, KERNEL, FORWARD, BRIDGE, FILL, SELECTED, NORMALISER = range(7)  # positions in `state.addresses`

_REAL, _VECTOR, _RNG = (
    types.float64,
    types.float64[::1],
    types.NumPyRandomGeneratorType("NumPyRandomGeneratorType"),
)
SIGNATURES = {
    MODEL: types.UniTuple(types.float64[:], 1)(_VECTOR),
    KERNEL: _REAL(*[_REAL] * 5),
    FORWARD: _REAL(_RNG, *[_REAL] * 4),
    BRIDGE: _REAL(_RNG, *[_REAL] * 6),
    FILL: types.none(_RNG, _VECTOR, _VECTOR, types.int64, types.int64, _REAL, _REAL),
    SELECTED: types.none(_RNG, types.float64[:], types.float64[:], _VECTOR, _REAL, _REAL),
    NORMALISER: _REAL(_VECTOR, _REAL, _REAL),
}


def address_of(dispatcher: Any, position: int) -> int:
    """Compile a numba function for its place in `state.addresses`; the caller must keep it alive."""
    signature = SIGNATURES[position]
    _, arguments = dispatcher.fold_argument_types(signature.args, {})  # *args become a tuple, laid out alike
    dispatcher.compile(arguments)
    compiled = dispatcher.overloads[arguments]
    if not compiled.typing_context.can_convert(compiled.signature.return_type, signature.return_type):
        raise TypeError(
            f"{dispatcher} returns {compiled.signature.return_type}, not {signature.return_type}."
        )
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


def _caller(position: int) -> Any:
    """A function (address, arguments) that follows numba's own convention, so exceptions pass through."""
    result, arguments = SIGNATURES[position].return_type, SIGNATURES[position].args

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention = context.call_conv
        function = builder.inttoptr(values[0], convention.get_function_type(result, arguments).as_pointer())
        unpacked = cgutils.unpack_tuple(builder, values[1])
        status, value = convention.call_function(builder, function, result, arguments, unpacked)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return value

    return intrinsic(lambda context, address, values: (result(types.int64, types.Tuple(arguments)), generate))


_model, _kernel, _forward, _bridge, _fill, _selected, _normaliser = map(_caller, SIGNATURES)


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
