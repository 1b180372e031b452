"""The proposals of parameters, and their verdicts.

There are eight *ways* to propose. The value takes a random-walk step, or *turns* towards a new draw from a
Student t fitted in warm-up; and the paths stand still, *shift* with it, are *simulated* afresh, or *rewind*.
Each item mostly uses the way that was worth most in warm-up.
"""

import math
from typing import Any

from pymc_wf._numba import jit_inner
from pymc_wf.chain.adapt.step_sizes import acceptance, draw_jitter, reward, scale, signed
from pymc_wf.chain.state import SHIFT_MOVE, State

TURNS, WAYS = 1, 8
STILL, SHIFTS, SIMULATES, REWINDS = range(0, WAYS, 2)  # a way is one of these, with or without the bit TURNS
LONGEST_TURN = 2.0  # a right angle gives an independent draw, and a little more is better still
# Weights on the worth of a step of each kind. All but the first are dear, a simulation by far, but a step
# with the paths still is mostly undone by the next, as they hold it back.
_WEIGHTS = (1.0, 1.5, 0.6, 0.75)
_TRIALS, _TRIALS_WHILE_TUNING = 0.12, 0.4  # the share of the steps that go any way
# A simulation or rewind worth less than this share of the best way gets fewer trials, and in warm-up only.
_WORTH_A_TRIAL, _FUTILE_TRIALS = 0.35, 0.4


@jit_inner
def _nearest_open(item: Any, way: int) -> int:
    carry = way & ~TURNS
    if carry == REWINDS and not item.rewinds:
        carry = SHIFTS
    if (carry == SHIFTS and not item.shifts) or (carry == SIMULATES and not item.simulates):
        carry = STILL
    return carry | way & TURNS * (item.spread > 0.0)


@jit_inner
def _choose_way(state: State, index: int) -> int:
    tuning, item, dials, best, most = state.status[0].tuning, state.items[index], state.steps[index], 0, 0.0
    for way in range(WAYS):
        worth = dials[way].worth * _WEIGHTS[way >> 1]
        if worth > most and _nearest_open(item, way) == way:
            best, most = way, worth
    if state.rng.random() >= (_TRIALS_WHILE_TUNING if tuning else _TRIALS):
        return best
    way = _nearest_open(item, int(state.rng.random() * WAYS))
    futile = way >= SIMULATES and dials[way].worth < _WORTH_A_TRIAL * most
    return way & TURNS if futile and state.rng.random() >= _FUTILE_TRIALS * tuning else way


@jit_inner
def _turn(state: State, index: int, turn: float) -> float:
    """A step that preserves a t with 5 degrees of freedom: draw its hidden variance, and rotate."""
    item, rng = state.items[index], state.rng
    old = (state.inputs[state.members[item.first].index] - item.centre) / item.spread
    chi_square = 2.0 * (rng.standard_exponential() + rng.standard_exponential() + rng.standard_exponential())
    noise = math.sqrt((5.0 + old * old) / chi_square) * rng.standard_normal()
    new = math.cos(turn) * old + math.sin(turn) * noise
    item.log_ratio = 3.0 * math.log((5.0 + new * new) / (5.0 + old * old))
    return (new - old) * item.spread


@jit_inner
def propose(state: State, index: int, move: int) -> None:
    """Move an item's members. For a redraw of the guide, `step` is only the angle to turn by."""
    item = state.items[index]
    item.way = SHIFTS | TURNS if move == SHIFT_MOVE else _choose_way(state, index)
    item.log_ratio, item.step_jitter, item.reach_jitter = 0.0, draw_jitter(state), draw_jitter(state)
    item.step = scale(state.steps[index, item.way], item.step_jitter)
    item.step = min(item.step, LONGEST_TURN) if item.way & TURNS else signed(state, item.step)
    if item.way & TURNS and move != SHIFT_MOVE:
        item.step = _turn(state, index, item.step)
    for m in range(item.first, item.stop):
        member = state.members[m]
        member.saved = state.inputs[member.index]
        state.inputs[member.index] += item.step * member.weight


@jit_inner
def screen(state: State, index: int, move: int) -> None:
    """The first verdict on an item, after which `log_ratio` gathers the corrections of any shifts."""
    item = state.items[index]
    item.chance = acceptance(state, move, item.log_ratio)
    item.accepted, item.log_ratio = state.rng.random() < item.chance, 0.0


@jit_inner
def decide(state: State, index: int) -> None:
    item = state.items[index]
    if not item.log_ratio >= 0.0:
        item.accepted = -state.rng.standard_exponential() < item.log_ratio
        item.chance *= item.accepted
    if not item.accepted:
        for m in range(item.first, item.stop):
            state.inputs[state.members[m].index] = state.members[m].saved
    if state.status[0].tuning:
        reward(state.steps[index, item.way], item.step_jitter, item.chance * item.step**2)
        reward(state.reaches[index], item.reach_jitter, item.chance * item.step**2)
