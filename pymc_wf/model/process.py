"""The diffusion's parameters as plain arrays, and the angle in which its noise has unit variance.

    dX = ½ [ σ X(1−X) η(X) + θ₁(1−X) − θ₂X ] dt + √( X(1−X) / ρ ) dW

An epoch of length Δ at size ρ is the ρ = 1 diffusion with σρ and θρ, run for Δ/ρ.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pymc_wf._numba import jit_leaf, jitable

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

# A rate of 0 is the limit of small rates: at this one a mutation has probability about 1e-100,
# while 1/θ² is still far from overflow.
THETA_FLOOR = 1e-100


class Process(NamedTuple):
    """L independent diffusions over E shared epochs, oldest first, in C-contiguous arrays.

    An epoch ends at its change time and includes it. Nothing is multiplied by ρ yet.
    """

    changes: Floats  # (E − 1,)
    rho: Floats  # (L, E)
    theta: Floats  # (L, E, 2)
    selection: Floats  # (L, E, D): coefficients of σ·η(x), lowest power first


@jitable
def epoch_theta(theta: Any, rho: Any = 1.0) -> Any:
    """θρ, the mutation rate of an epoch's diffusion at ρ = 1, and never quite 0."""
    return np.maximum(theta * rho, THETA_FLOOR)


@jit_leaf
def to_angle(x: float) -> float:
    """u = 2·arcsin√x, accurate at both ends."""
    if x <= 0.5:
        return 2.0 * math.asin(math.sqrt(x))
    return math.pi - 2.0 * math.asin(math.sqrt(1.0 - x))


def to_angles(x: Any) -> Floats:
    """The same for an array, outside a kernel."""
    return 2 * np.arcsin(np.sqrt(x))


@jit_leaf
def to_frequency(u: float) -> float:
    """x = sin²(u/2)."""
    return math.sin(0.5 * u) ** 2


def flatten(changes: Floats, rho: Floats, theta: Floats, selection: Floats) -> Process:
    """A Process from arrays that share any number of leading axes."""
    epochs, terms = selection.shape[-2:]
    arrays = (
        changes,
        rho.reshape(-1, epochs),
        theta.reshape(-1, epochs, 2),
        selection.reshape(-1, epochs, terms),
    )
    return Process(*(np.array(array, dtype=np.float64, order="C") for array in arrays))
