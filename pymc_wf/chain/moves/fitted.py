"""Proposing a path from the Gaussian Markov chain that warm-up fitted to its pins.

Where samples are large, a neutral bridge is blind to them, and a walk moves one pin at a time. But the pins'
posterior is then nearly Gaussian in the angle. So the fitted chain's standardised innovations are rotated
towards fresh noise. That preserves the fitted chain, so the Hastings ratio is its density upside down.
"""

import math

from pymc_wf._numba import jit_inner
from pymc_wf.chain.bridges import move_angle
from pymc_wf.chain.moves.transport import first_free
from pymc_wf.chain.state import State
from pymc_wf.chain.transition import HIGHEST, LOWEST


@jit_inner
def rotate_about_fit(state: State, locus: int, turn: float) -> float:
    """Move the proposed pins; return the log proposal ratio. One with no fit, or on a boundary, stays."""
    about = state.loci[locus]
    old = new = 0.0  # the last pin's departure from its mean, in its standard deviations
    log_ratio = 0.0
    moved = False
    for j in range(first_free(state, locus), about.new_last + 1 - about.closed):
        angle = state.pins[j].angle
        site = state.sites[state.pins[j].site]
        if not (site.deviation > 0.0 and LOWEST < angle < HIGHEST):
            old = new = 0.0
            continue
        rest = math.sqrt(1.0 - site.memory**2)
        noise = ((angle - site.typical) / site.deviation - site.memory * old) / rest
        new_noise = math.cos(turn) * noise + math.sin(turn) * state.rng.standard_normal()
        old = (angle - site.typical) / site.deviation
        new = site.memory * new + rest * new_noise
        log_ratio += 0.5 * (new_noise**2 - noise**2) + move_angle(
            state, j, site.typical + site.deviation * new
        )
        moved = True
    return log_ratio if moved else -math.inf
