"""The posterior of a few parameters, and its evidence, without a Markov chain.

A chain spends tens of thousands of likelihoods on what an integral settles with a few thousand. `integrate`
uses quadrature for one parameter and importance sampling for more, and checks its own answer. It knows
nothing of genetics: see `target.Target` for what it needs.
"""

import numpy as np

from pymc_wf.integration.importance import importance_sample
from pymc_wf.integration.quadrature import quadrature
from pymc_wf.integration.target import Integral, IntegrationError, Target

__all__ = ["Integral", "IntegrationError", "Target", "integrate"]


def integrate(target: Target, draws: int, rng: np.random.Generator) -> Integral:
    """`draws` points from the posterior, worth about 60% as many independent ones or more.

    Raises IntegrationError if the method's check fails.
    """
    if target.size == 0:
        [value] = target.log_likelihood(np.empty((1, 0)))
        return Integral("quadrature", np.empty((draws, 0)), value, 0.0, 1, draws)
    return (quadrature if target.size == 1 else importance_sample)(target, draws, rng)
