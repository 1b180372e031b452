"""Exact forward draws of the frequencies, as a symbolic function of a random generator."""

from typing import Any

import numpy as np
from pytensor.tensor import TensorVariable

from pymc_wf.dists.pymc_internals import draw_seed
from pymc_wf.dists.python_op import PythonOp
from pymc_wf.exact.paths import sample_paths, sample_start
from pymc_wf.model import checks
from pymc_wf.model.process import Floats, flatten
from pymc_wf.model.start import Start


def simulate(
    stationary: bool, seed: Any, times: Floats, origin: Floats, x0: Floats, *parameters: Floats
) -> Floats:
    rng = np.random.default_rng(int(seed))
    process = flatten(*parameters)
    checks.finite("sigma", process.selection)
    x0 = sample_start(rng, process, Start("stationary" if stationary else "given", x0))
    paths = sample_paths(rng, process, checks.finite("t0", origin).flatten(), x0, np.array(times))
    return paths.reshape(*origin.shape, len(times))


def draw_frequencies(
    rng: Any,
    stationary: bool,
    times: Any,
    origin: Any,
    x0: Any,
    changes: Any,
    rho: Any,
    theta: Any,
    selection: Any,
) -> tuple[Any, TensorVariable]:
    """The generator's next state and the frequencies at `times`, for tensors shaped as in a Description.

    `x0` is ignored for a stationary start.
    """
    next_rng, seed = draw_seed(rng)
    op = PythonOp(simulate, origin.ndim + 1, stationary)
    return next_rng, op(seed, times, origin, x0, changes, rho, theta, selection)
