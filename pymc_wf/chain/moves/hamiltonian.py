"""Proposing many parameters of selection at once, by Hamiltonian dynamics on a cheap density.

Moving one element at a time costs a pass over the paths for each, and crawls where elements are correlated,
as in a hierarchy or a Gaussian process. But with the pins held, a cell's log weight is nearly A(right) −
A(left) − ∫ℓ (see `cells`), which is a quadratic in the coefficients c of σ·η:

    Σₖ cₖ·linearₖ − Σᵢⱼ cᵢcⱼ·quadraticᵢ₊ⱼ

With the parameters' priors this makes a *guide*: a density that has a gradient and needs no path. A few
transitions of Hamiltonian Monte Carlo (Neal 2011) are made on the guide. Being reversible, they are a
proposal whose Hastings ratio is the guide's own, upside down; so a centred step (`parameters`) with that
ratio keeps the exact posterior, however poor the guide. This is Liu's surrogate transition (Monte Carlo
Strategies in Scientific Computing, section 9.4).
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_wf._numba import jit, jit_inner
from pymc_wf.chain.calls import call_model
from pymc_wf.chain.cells import middle_frequency
from pymc_wf.chain.state import State
from pymc_wf.model.process import Floats, Ints

_DIVERGENT = 1000.0  # a range of energy at which a trajectory is dropped; its reverse would be too


class Dynamics(NamedTuple):
    address: int  # of the guide's function, which returns its log density and then its gradient
    inputs: Floats  # of that function
    shared: int  # how many of them are the model's own first inputs
    coefficients_at: Ints  # (loci, 2): where each one's linear and quadratic coefficients begin
    indices: Ints  # of the inputs that move
    scales: Floats  # of those, like standard deviations
    gradient: Floats  # at the last point reached


@jit_inner
def _add_point(state: State, cell: int, x: float, time: float, linear: Floats, quadratic: Floats) -> None:
    """Add a node of Simpson's rule to ∫φ, whose terms are those of `model.selection.potential`."""
    law = state.epochs[state.pins[cell].epoch]
    for k in range(len(linear)):
        rates = law.theta1 + k - (law.theta1 + law.theta2 + k) * x
        linear[k] -= 0.25 * law.rho * time * x**k * rates
    for k in range(len(quadratic)):
        quadratic[k] += 0.125 * law.rho**2 * time * x ** (k + 1) * (1.0 - x)


@jit_inner
def _summarise_path(state: State, locus: int, linear: Floats, quadratic: Floats) -> None:
    """Write the guide's coefficients for each epoch. They depend on the pins alone, which the move keeps."""
    about = state.loci[locus]
    terms = about.degree
    products = 2 * terms - 1
    for k in range(about.epochs * terms):
        linear[k] = 0.0
    for k in range(about.epochs * products):
        quadratic[k] = 0.0
    for cell in range(about.first + 1, about.last + 1):
        left = state.pins[cell - 1]
        pin = state.pins[cell]
        epoch = pin.epoch - about.law
        first = linear[epoch * terms : (epoch + 1) * terms]
        second = quadratic[epoch * products : (epoch + 1) * products]
        for k in range(terms):
            first[k] += 0.5 * state.epochs[pin.epoch].rho * (pin.x ** (k + 1) - left.x ** (k + 1)) / (k + 1)
        for x, share in ((left.x, 1 / 6), (middle_frequency(left.x, pin.x), 2 / 3), (pin.x, 1 / 6)):
            _add_point(state, cell, x, share * pin.span, first, second)


@jit
def _evaluate(dynamics: Dynamics, position: Floats, gradient: Floats) -> float:
    for i in range(len(position)):
        dynamics.inputs[dynamics.indices[i]] = position[i]
    found = call_model(dynamics.address, dynamics.inputs)
    for i in range(len(position)):
        gradient[i] = found[1 + i]
    return found[0]


@jit
def _transition(
    state: State, dynamics: Dynamics, position: Floats, density: float, step: float, leapfrogs: int
) -> tuple[float, float]:
    """Update `position` and the gradient; return the new log density and the acceptance probability."""
    size = len(position)
    trial = np.empty(size)
    gradient = np.empty(size)
    momentum = np.empty(size)
    energy = -density
    for i in range(size):
        trial[i] = position[i]
        gradient[i] = dynamics.gradient[i]
        momentum[i] = state.rng.standard_normal()
        energy += 0.5 * momentum[i] ** 2
    lowest = highest = new_energy = energy
    new_density = density
    for _ in range(leapfrogs):
        for i in range(size):
            momentum[i] += 0.5 * step * dynamics.scales[i] * gradient[i]
            trial[i] += step * dynamics.scales[i] * momentum[i]
        new_density = _evaluate(dynamics, trial, gradient)
        new_energy = -new_density
        for i in range(size):
            momentum[i] += 0.5 * step * dynamics.scales[i] * gradient[i]
            new_energy += 0.5 * momentum[i] ** 2
        lowest = min(lowest, new_energy)
        highest = max(highest, new_energy)
        if not (math.isfinite(new_energy) and highest - lowest < _DIVERGENT):
            return density, 0.0
    chance = math.exp(min(energy - new_energy, 0.0))
    if state.rng.random() >= chance:
        return density, chance
    for i in range(size):
        position[i] = trial[i]
        dynamics.gradient[i] = gradient[i]
    return new_density, chance


@jit
def propose_jointly(state: State, dynamics: Dynamics, step: float, leapfrogs: int, transitions: int) -> float:
    """Leave a proposal in the last item, for the next sweep to judge; return the guide's mean acceptance.

    Each transition has a random share of `step` and of `leapfrogs`, as no one size suits a whole funnel.
    """
    for i in range(dynamics.shared):
        dynamics.inputs[i] = state.inputs[i]
    for locus in range(len(state.loci)):
        linear = dynamics.inputs[dynamics.coefficients_at[locus, 0] :]
        quadratic = dynamics.inputs[dynamics.coefficients_at[locus, 1] :]
        _summarise_path(state, locus, linear, quadratic)
    position = np.empty(len(dynamics.indices))
    for i in range(len(position)):
        position[i] = state.inputs[dynamics.indices[i]]
    before = density = _evaluate(dynamics, position, dynamics.gradient)
    accepted = 0.0
    for _ in range(transitions):
        length = 1 + int(leapfrogs * (0.5 + 0.5 * state.rng.random()))
        size = step * (0.3 + 0.7 * state.rng.random())
        density, chance = _transition(state, dynamics, position, density, size, length)
        accepted += chance / transitions
    item = state.items[len(state.items) - 1]
    item.log_ratio = before - density
    for i in range(len(position)):
        state.members[item.first + i].weight = position[i] - state.inputs[dynamics.indices[i]]
    return accepted
