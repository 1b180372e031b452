"""Ctrl-C inside a kernel: one sweep on a fine grid can take seconds, and cannot be cut into calls."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import intrinsic, overload

_check_signals = types.ExternalFunction("PyErr_CheckSignals", types.int32())


@intrinsic
def _propagate(typing_context: Any) -> Any:
    """Leave the kernel with the exception that Python already holds; numba cannot raise KeyboardInterrupt."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        with builder.if_then(context.get_constant(types.boolean, True)):
            context.call_conv.return_exc(builder)
        return context.get_dummy_value()

    return types.none(), generate


def heed_interrupt() -> None:
    """Run Python's signal handlers, and stop if one raises. Uncompiled, the interpreter does that itself."""


@overload(heed_interrupt)
def _compiled() -> Callable[[], None]:
    def heed() -> None:
        if _check_signals():
            _propagate()

    return heed
