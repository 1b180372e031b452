"""The chain's loop."""

import math

from pymc_wf._numba import jit_inner, jit_leaf
from pymc_wf.augmented.density import MAX_SKELETON, MAX_SKELETONS
from pymc_wf.chain.moves.blocks import update_paths
from pymc_wf.chain.moves.parameters import update_round
from pymc_wf.chain.state import JOINT_ROUND, State
from pymc_wf.model.checks import MAX_THETA

_PAUSE = 2e6  # the work between returns to Python, which is when Ctrl-C is heard


@jit_leaf
def observe(state: State) -> None:
    """Add the paths to the sums from which warm-up chooses the sites."""
    for locus in range(len(state.loci)):
        about = state.loci[locus]
        steepness = bend = 0.0
        about.earliest = min(about.earliest, state.pins[about.first].time)
        for i in range(about.first, about.last + 1):
            pin = state.pins[i]
            site = state.sites[pin.site]
            site.visits += 1.0
            site.total += pin.angle
            site.squares += pin.angle**2
            if i > about.first and pin.rate > 0.0:
                steepness += pin.span * pin.slope ** (2.0 / 3.0)
                bend += pin.span * math.sqrt(state.epochs[pin.epoch].bend) / about.degree
            if pin.site < about.stop_site:
                site.noise += steepness**3
                site.bend += bend
                steepness = bend = 0.0
    state.status[0].sweeps += 1.0


@jit_inner
def _past_limit(state: State) -> int:
    """A locus whose skeleton or θρ is past its limit, or -1."""
    total = 0.0
    for locus in range(len(state.loci)):
        about, points = state.loci[locus], 0.0
        for i in range(about.first + 1, about.last + 1):
            points += state.pins[i].rate * state.pins[i].span
        total += points
        for epoch in range(about.law, about.law + about.epochs):
            if max(state.epochs[epoch].theta1, state.epochs[epoch].theta2) > MAX_THETA:
                return locus
        if not (points <= MAX_SKELETON and total <= MAX_SKELETONS):
            return locus
    return -1


@jit_leaf
def advance(state: State, sweeps: int, parameters: bool) -> int:
    """Make up to `sweeps` sweeps and return how many, or −1 − l if locus l is past a limit."""
    status = state.status[0]
    pause = status.work + _PAUSE
    for sweep in range(sweeps):
        locus = _past_limit(state)
        if locus >= 0:
            return -1 - locus
        for index in range(len(state.rounds)):
            if parameters and not state.rounds[index].resting:
                update_round(state, index)
            if index == JOINT_ROUND:
                update_paths(state)
        if status.tuning:
            observe(state)
        if status.work > pause:
            return sweep + 1
    return sweeps
