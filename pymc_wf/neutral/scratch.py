"""Working memory for kernels that may not allocate, and constants that do not specialise them."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable
from numba.np.arrayobj import populate_array

from pymc_wf.process import Floats

SIZE = 64
_TYPE = types.Array(types.float64, 1, "C")


def scratch() -> Floats:
    """SIZE uninitialised numbers. Compiled, they are on the caller's stack: never return them."""
    return np.empty(SIZE)


@type_callable(scratch)
def _type_scratch(context: Any) -> Any:
    return lambda: _TYPE


@lower_builtin(scratch)
def _lower_scratch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(_TYPE)(context, builder)
    data = cgutils.alloca_once(builder, context.get_data_type(types.float64), size=SIZE)
    size, width = context.get_constant(types.intp, SIZE), context.get_constant(types.intp, 8)
    populate_array(array, data=data, shape=[size], strides=[width], itemsize=width, meminfo=None)
    return array._getvalue()
