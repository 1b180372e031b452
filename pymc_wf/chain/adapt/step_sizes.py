"""Proposals that tune their own sizes in warm-up, and the choice among the moves.

Each use of a step size jitters its logarithm. The size then drifts towards the jitters that earned the most
*reward*, an acceptance probability times a squared distance. Unlike a target acceptance rate, this also
suits sizes whose acceptance is low at both extremes.

One rule shares the effort. In a sweep each locus and each parameter makes one of its moves, and each move
gets a share of the work in proportion to the reward that it has earned for its work.
"""

import math
from typing import Any

import numpy as np

from pymc_wf._numba import jit_inner
from pymc_wf.chain.state import STEP_RECORD, State, records
from pymc_wf.model.process import Floats

_SPREAD = 0.5
_BATCH = 12
FULL_GAIN_BATCHES = 12
_LEAST_SHARE = 0.08  # of the work, for a move that earns nothing: it may be needed where warm-up never went


def new_steps(sizes: Floats, lowest: Any, highest: Any) -> Any:
    return records(
        STEP_RECORD, sizes.shape, log_scale=np.log(sizes), lowest=np.log(lowest), highest=np.log(highest)
    )


def share_effort(efforts: Any, overhead: Floats) -> None:
    """Set the moves' chances from their record. `overhead` is what a turn costs whatever its move."""
    is_open, count = efforts["chance"] > 0, np.maximum(efforts["count"], 1)
    cost = efforts["work"] / count + overhead[:, None]
    worth = efforts["gain"] / count / cost + 1e-300
    chance = is_open * (worth / worth.sum(axis=1, keepdims=True) + _LEAST_SHARE) / cost
    efforts["chance"] = chance / (chance.sum(axis=1, keepdims=True) + 1e-300)
    for name in ("gain", "work", "count"):
        efforts[name] *= 0.25  # what came earlier counts less


@jit_inner
def choose_move(state: State, row: int) -> int:
    """One of a locus's or an item's moves, or -1 if it has none.

    They take turns as evenly as their chances allow, since a move gains least just after itself.
    """
    efforts = state.efforts[row]
    chosen = -1
    for move in range(len(efforts)):
        efforts[move].due += efforts[move].chance
        if efforts[move].chance > 0.0 and (chosen < 0 or efforts[move].due > efforts[chosen].due):
            chosen = move
    if chosen >= 0:
        efforts[chosen].due -= 1.0
    if chosen >= 0 and state.status[0].tuning:
        efforts[chosen].count += 1.0
    return chosen


@jit_inner
def credit(state: State, row: int, move: int, gain: float, work: float) -> None:
    state.efforts[row, move].gain += gain
    state.efforts[row, move].work += work


@jit_inner
def draw_jitter(state: State) -> float:
    return _SPREAD * state.rng.standard_normal()


@jit_inner
def scale(step: Any, jitter: float) -> float:
    return math.exp(step.log_scale + jitter)


@jit_inner
def signed(state: State, size: float) -> float:
    return size if state.rng.random() < 0.5 else -size


@jit_inner
def reward(step: Any, jitter: float, earned: float) -> None:
    step.rewards += earned
    step.weighted += earned * jitter
    step.jitters += jitter
    step.count += 1
    if step.count == _BATCH:
        step.batches += 1
        shift = step.weighted / step.rewards - step.jitters / _BATCH if step.rewards > 0.0 else -0.5
        shift *= 2.0 * min(1.0, FULL_GAIN_BATCHES / step.batches)
        step.log_scale = min(max(step.log_scale + shift, step.lowest), step.highest)
        step.rewards = step.weighted = step.jitters = 0.0
        step.count = 0


@jit_inner
def acceptance(state: State, tally: int, log_ratio: float) -> float:
    """The Metropolis probability, 0 for a ratio of NaN; it is added to a tally."""
    chance = 1.0 if log_ratio >= 0.0 else math.exp(log_ratio) if log_ratio > -700.0 else 0.0
    state.tally[tally, 0] += 1.0
    state.tally[tally, 1] += chance
    return chance
