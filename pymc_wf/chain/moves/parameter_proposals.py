"""Proposing a new value for a parameter, and the verdict on it.

At first the proposal is a random walk. Once warm-up has fitted a Student t to the parameter it is mostly a
rotation towards a new draw from that t: like a walk for a small step, and independent for a large one.
"""

import math

from pymc_wf._numba import jit_inner
from pymc_wf.chain.adapt.step_sizes import acceptance, choose_move, credit, draw_jitter, reward, scale, signed
from pymc_wf.chain.state import CENTRED, State

_LONGEST_TURN = 2.0  # a right angle gives an independent draw, and a little more is better still
# This share of the steps remain a walk, and a shorter one. Steps tuned to the bulk would all fail in a tail.
_WALKS = 0.2
_SHORTER = 0.4


@jit_inner
def _rotate(state: State, index: int, turn: float) -> float:
    """A step that preserves a t with 5 degrees of freedom: draw its hidden variance, and rotate."""
    item, rng, position = state.items[index], state.rng, 0.0
    for m in range(item.first, item.stop):
        position += state.inputs[state.members[m].index] * state.members[m].dual
    old = (position - item.centre) / item.spread
    chi_square = 2.0 * (rng.standard_exponential() + rng.standard_exponential() + rng.standard_exponential())
    new = (
        math.cos(turn) * old
        + math.sin(turn) * math.sqrt((5.0 + old * old) / chi_square) * rng.standard_normal()
    )
    item.log_ratio = 3.0 * math.log((5.0 + new * new) / (5.0 + old * old))
    return (new - old) * item.spread


@jit_inner
def propose(state: State, index: int) -> None:
    """Choose an item's move, and change its members in the model's input."""
    item = state.items[index]
    row = len(state.loci) + index
    item.move = CENTRED if item.given else choose_move(state, row)
    item.work = 0.0
    item.step_jitter = draw_jitter(state)
    item.reach_jitter = draw_jitter(state)
    size = scale(state.steps[row, item.move], item.step_jitter)
    if item.given:
        item.step = 1.0
    elif item.spread > 0.0 and state.rng.random() > _WALKS:
        item.step = _rotate(state, index, min(size / item.spread, _LONGEST_TURN))
    else:
        item.step = signed(state, _SHORTER * size if item.spread > 0.0 else size)
        item.log_ratio = 0.0
    for m in range(item.first, item.stop):
        member = state.members[m]
        member.saved = state.inputs[member.index]
        state.inputs[member.index] += item.step * member.weight


@jit_inner
def decide(state: State, index: int, tally: int) -> None:
    item, row = state.items[index], len(state.loci) + index
    chance = acceptance(state, tally, item.log_ratio)
    item.accepted = state.rng.random() < chance
    for m in range(item.first, item.first if item.accepted else item.stop):
        state.inputs[state.members[m].index] = state.members[m].saved
    if state.status[0].tuning:
        gain = chance * item.step**2
        # Short steps earn less than their squares, as the path then draws the parameter back.
        share = min(abs(item.step) / item.spread, 1.0) if item.spread > 0.0 else 1.0
        credit(state, row, item.move, gain * share, item.work)
        reward(state.steps[row, item.move], item.step_jitter, gain)
        reward(state.reaches[index], item.reach_jitter, gain)
