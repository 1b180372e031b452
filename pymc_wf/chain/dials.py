"""Self-tuning scales of the proposals.

Each use of a dial jitters its log scale. In warm-up the dial then drifts towards the jitters that
earned the most *reward*, an acceptance probability times a squared distance. Unlike a target acceptance
rate, this also suits scales whose acceptance is low at both extremes.
"""

import math

from pymc_wf.chain.state import State
from pymc_wf.jit import jit_inner

_SPREAD = 0.5
_BATCH = 12
FULL_GAIN_BATCHES = 12


@jit_inner
def draw_jitter(state: State) -> float:
    return _SPREAD * state.rng.standard_normal()


@jit_inner
def scale(state: State, dial: int, jitter: float) -> float:
    return math.exp(state.dials[dial].log_scale + jitter)


@jit_inner
def signed(state: State, size: float) -> float:
    return size if state.rng.random() < 0.5 else -size


@jit_inner
def reward(state: State, dial: int, jitter: float, earned: float) -> None:
    found = state.dials[dial]
    found.rewards += earned
    found.weighted += earned * jitter
    found.jitters += jitter
    found.count += 1
    if found.count == _BATCH:
        found.batches += 1
        shift = found.weighted / found.rewards - found.jitters / _BATCH if found.rewards > 0.0 else -0.5
        shift *= 2.0 * min(1.0, FULL_GAIN_BATCHES / found.batches)
        found.log_scale = min(max(found.log_scale + shift, found.lowest), found.highest)
        found.rewards = found.weighted = found.jitters = 0.0
        found.count = 0


@jit_inner
def acceptance(state: State, move: int, log_ratio: float) -> float:
    """The Metropolis probability, 0 for a ratio of NaN; it is added to the move's tally."""
    chance = 1.0 if log_ratio >= 0.0 else math.exp(log_ratio) if log_ratio > -700.0 else 0.0
    state.tally[move, 0] += 1.0
    state.tally[move, 1] += chance
    return chance
