"""How the library uses numba: its decorators, and the few things that kernels need beyond numba's own.

`decorators` sets every option. `internals` is the only module that touches numba's private parts.
"""

from pymc_wf._numba.chunks import CHUNK, in_chunks
from pymc_wf._numba.decorators import jit, jit_inner, jit_leaf, jit_vector, jitable
from pymc_wf._numba.internals import SCRATCH_SIZE, heed_interrupt, scratch

__all__ = [
    "CHUNK",
    "SCRATCH_SIZE",
    "heed_interrupt",
    "in_chunks",
    "jit",
    "jit_inner",
    "jit_leaf",
    "jit_vector",
    "jitable",
    "scratch",
]
