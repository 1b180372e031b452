"""A compiled loop over arrays that broadcast, returning to Python often enough for Ctrl-C."""

from collections.abc import Callable
from typing import Any

import numpy as np

CHUNK = 8192


def in_chunks(loop: Callable[..., None], *arguments: Any) -> np.ndarray:
    """Call `loop(*flat arguments, out)` piece by piece, and return `out` in the broadcast shape."""
    arrays = np.broadcast_arrays(*arguments)
    out = np.empty(arrays[0].size)
    for start in range(0, len(out), CHUNK):
        part = slice(start, start + CHUNK)
        loop(*(array.flat[part].astype(np.float64) for array in arrays), out[part])
    return out.reshape(arrays[0].shape)
