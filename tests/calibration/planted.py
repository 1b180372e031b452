"""The switch that tests/calibration/test_faults.py copies into the source, as `pymc_wf.planted`.

Kernels call `fault()` by name when they are loaded, so one compilation serves every value of it.
"""

import os

import numba
from llvmlite import binding

_CHOSEN = int(os.environ["PLANTED_FAULT"])


@numba.cfunc("int64()")
def _chosen():
    return _CHOSEN


binding.add_symbol("planted_fault", _chosen.address)
fault = numba.types.ExternalFunction("planted_fault", numba.int64())
