"""Self-tuning scales of the proposals.

Each use of a dial jitters its log scale. In warm-up the dial then drifts towards the jitters that
earned the most *reward*, an acceptance probability times a squared distance. Unlike a target acceptance
rate, this also suits scales whose acceptance is low at both extremes.
"""

import math
from typing import Any

import numpy as np

from pymc_wf._numba import jit_inner
from pymc_wf.chain.state import DIAL_RECORD, State, records
from pymc_wf.model.process import Floats

_SPREAD = 0.5
_BATCH = 12
FULL_GAIN_BATCHES = 12


def new_dials(scales: Floats, lowest: float, highest: float) -> Any:
    limits = {"lowest": np.log(lowest), "highest": np.log(highest)}
    return records(DIAL_RECORD, scales.shape, log_scale=np.log(scales), **limits)


@jit_inner
def draw_jitter(state: State) -> float:
    return _SPREAD * state.rng.standard_normal()


@jit_inner
def scale(dial: Any, jitter: float) -> float:
    return math.exp(dial.log_scale + jitter)


@jit_inner
def signed(state: State, size: float) -> float:
    return size if state.rng.random() < 0.5 else -size


@jit_inner
def reward(dial: Any, jitter: float, earned: float) -> None:
    """Count a reward. `worth` follows the mean of the recent ones."""
    dial.rewards += earned
    dial.weighted += earned * jitter
    dial.jitters += jitter
    dial.count += 1
    if dial.count == _BATCH:
        dial.batches += 1
        gain = min(1.0, FULL_GAIN_BATCHES / dial.batches)
        shift = dial.weighted / dial.rewards - dial.jitters / _BATCH if dial.rewards > 0.0 else -0.5
        dial.log_scale = min(max(dial.log_scale + 2.0 * gain * shift, dial.lowest), dial.highest)
        dial.worth += max(0.2 * gain, 1.0 / dial.batches) * (dial.rewards / _BATCH - dial.worth)
        dial.rewards = dial.weighted = dial.jitters = 0.0
        dial.count = 0


@jit_inner
def acceptance(state: State, move: int, log_ratio: float) -> float:
    """The Metropolis probability, 0 for a ratio of NaN; it is added to the move's tally."""
    chance = 1.0 if log_ratio >= 0.0 else math.exp(log_ratio) if log_ratio > -700.0 else 0.0
    state.tally[move, 0] += 1.0
    state.tally[move, 1] += chance
    return chance
