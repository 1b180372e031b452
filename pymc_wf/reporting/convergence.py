"""How well a set of draws has mixed."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

# As Vehtari et al. (2021) advise.
MAX_R_HAT = 1.01
MIN_ESS = 400
_FEWEST_DRAWS = 4  # that ArviZ takes


class Convergence(NamedTuple):
    r_hat: float
    ess: float


def mixing_of(draws: np.ndarray) -> Convergence:
    """Of one number's draws (chains, draws); NaN if they are all the same."""
    import arviz as az

    draws = draws.astype(float)
    if np.ptp(draws) == 0 or draws.shape[1] < _FEWEST_DRAWS:
        return Convergence(np.nan, np.nan)
    return Convergence(float(az.rhat(draws)) if len(draws) > 1 else np.nan, float(az.ess(draws)))


def worst_mixing(variables: Iterable[np.ndarray]) -> Convergence:
    """Over the elements of variables (chains, draws, ...). It is NaN if a continuous one never moved.

    A discrete one, such as an indicator, may be constant because its posterior is certain.
    """
    found = [Convergence(1.0, np.inf)]
    for draws in variables:
        for element in np.moveaxis(draws.reshape(*draws.shape[:2], -1), -1, 0):
            if element.dtype.kind == "f" or (element != element.flat[0]).any():
                found.append(mixing_of(element))
    r_hats, sizes = np.transpose(found)
    return Convergence(r_hats.max(), sizes.min())
