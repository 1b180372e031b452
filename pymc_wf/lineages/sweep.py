"""Every lineage over every date, as a function of its log growths: s times the span, less the date's scale.

A pass forwards gives the log-likelihood, and a pass backwards its gradient. The curvature needs each step's
second derivatives, which are differences of its exact first ones. They are carried backwards as a 3 × 3 form
in the mass, as in a Riccati recursion, so that only plain multiplications grow as the square of the dates.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_wf._numba import heed_interrupt, jit, jit_inner
from pymc_wf.lineages.step import (
    DEAD,
    DRIFT,
    GROWTH,
    INFLATION,
    SCALE,
    SHAPE,
    VALUE,
    Mass,
    arrived,
    counted,
    drifted,
)

NUDGE = 1e-6  # of a difference: its own error is as large, and rounding's is 1e-10
FORGOTTEN = 1e-13  # a change in the mass that no later date can feel


class Census(NamedTuple):
    """One population's counts and the noise in them, for K lineages at T dates."""

    counts: np.ndarray  # (K, T)
    totals: np.ndarray  # (T,)
    arrivals: np.ndarray  # (K,): the date at which each begins, or T if it never does
    start_shape: float  # of the Gamma law of each lineage that is there at the first date
    start_mean: float
    drift: np.ndarray  # (T,): the span before each date, over 2N
    inflation: np.ndarray  # (T,): of the sampling variance


class Derivatives(NamedTuple):
    values: np.ndarray  # (K,)
    growth: np.ndarray  # (K, T)
    log_drift: np.ndarray  # (T,), summed over the lineages, like the next two
    inflation: np.ndarray  # (T,)
    information: np.ndarray  # (T, T): minus the Hessian in the log growths
    projected: np.ndarray  # (K, T, L): each lineage's own information, times the basis


@jit_inner
def _step(
    census: Census, k: int, t: int, mass: Mass, growth: float, jacobian: np.ndarray, derive: bool
) -> tuple[Mass, float]:
    if t == 0:
        mass = Mass(-math.inf, census.start_shape, census.start_mean / census.start_shape * math.exp(growth))
        jacobian[:] = 0.0
        jacobian[SCALE, GROWTH] = 1.0
    elif t == census.arrivals[k]:
        return arrived(census.counts[k, t], census.totals[t], census.inflation[t], jacobian)
    else:
        mass = drifted(mass, growth, census.drift[t], jacobian, derive)
    return counted(mass, census.counts[k, t], census.totals[t], census.inflation[t], jacobian, derive)


@jit_inner
def filter_lineage(
    census: Census, k: int, growth: np.ndarray, masses: np.ndarray, jacobians: np.ndarray, derive: bool
) -> float:
    """Lineage k's log-likelihood. `masses` (T, 3) receives its mass after each date's count."""
    mass = Mass(0.0, 1.0, 1.0)  # the first step ignores it
    total = 0.0
    for t in range(census.arrivals[k], len(growth)):
        mass, value = _step(census, k, t, mass, growth[t], jacobians[t], derive)
        total += value
        masses[t, DEAD] = mass.dead
        masses[t, SHAPE] = mass.shape
        masses[t, SCALE] = mass.scale
    return total if math.isfinite(total) else -math.inf


@jit
def log_likelihoods(census: Census, growth: np.ndarray) -> np.ndarray:
    """Of each lineage, less the counts' factorials, for log growths (K, T)."""
    lineages, dates = growth.shape
    masses = np.empty((dates, 3))
    jacobians = np.empty((dates, 4, 6))
    values = np.empty(lineages)
    for k in range(lineages):
        values[k] = filter_lineage(census, k, growth[k], masses, jacobians, False)
    return values


@jit_inner
def _pull(jacobian: np.ndarray, later: np.ndarray, column: int) -> float:
    """A derivative of this step's value and all later ones, whose gradient in the new mass is `later`."""
    total = jacobian[VALUE, column]
    for row in range(3):
        total += later[row] * jacobian[row, column]
    return total


@jit_inner
def _nudged(mass: np.ndarray, column: int) -> Mass:
    factor = math.exp(NUDGE)
    return Mass(
        mass[DEAD] + (NUDGE if column == DEAD else 0.0),
        mass[SHAPE] * (factor if column == SHAPE else 1.0),
        mass[SCALE] * (factor if column == SCALE else 1.0),
    )


@jit_inner
def _add_later_form(form: np.ndarray, jacobian: np.ndarray, later_form: np.ndarray) -> None:
    """Make a step's own second derivatives symmetric, and add those of the later steps."""
    for i in range(4):
        for j in range(i + 1):
            total = (form[i, j] + form[j, i]) / 2
            for p in range(3):
                for q in range(3):
                    total += jacobian[p, i] * later_form[p, q] * jacobian[q, j]
            form[i, j] = total
            form[j, i] = total


@jit_inner
def _add_information(
    first: int, jacobians: np.ndarray, forms: np.ndarray, basis: np.ndarray, found: Derivatives, k: int
) -> None:
    """Follow a change in each date's growth through the later masses, to its effect on their gradients."""
    for i in range(first, len(jacobians)):
        dead, shape, scale = jacobians[i, :3, GROWTH]
        found.information[i, i] -= forms[i, GROWTH, GROWTH]
        for b in range(basis.shape[1]):
            found.projected[k, i, b] -= forms[i, GROWTH, GROWTH] * basis[i, b]
        for j in range(i + 1, len(jacobians)):
            if abs(dead) + abs(shape) + abs(scale) < FORGOTTEN:
                break
            form = forms[j, GROWTH]
            entry = -(form[DEAD] * dead + form[SHAPE] * shape + form[SCALE] * scale)
            found.information[i, j] += entry
            found.information[j, i] += entry
            for b in range(basis.shape[1]):
                found.projected[k, i, b] += entry * basis[j, b]
                found.projected[k, j, b] += entry * basis[i, b]
            move = jacobians[j]
            dead, shape, scale = (
                move[DEAD, DEAD] * dead + move[DEAD, SHAPE] * shape + move[DEAD, SCALE] * scale,
                move[SHAPE, SHAPE] * shape + move[SHAPE, SCALE] * scale,
                move[SCALE, SHAPE] * shape + move[SCALE, SCALE] * scale,
            )


@jit
def derivatives(census: Census, growth: np.ndarray, basis: np.ndarray, second: bool) -> Derivatives:
    """The values and their gradients, and with `second` the information, in all and along `basis` (T, L)."""
    lineages, dates = growth.shape
    found = Derivatives(
        np.empty(lineages),
        np.zeros((lineages, dates)),
        np.zeros(dates),
        np.zeros(dates),
        np.zeros((dates * second, dates)),
        np.zeros((lineages, dates, basis.shape[1])),
    )
    masses = np.zeros((dates, 3))
    jacobians = np.empty((dates, 4, 6))
    nudged = np.empty((4, 6))
    # Entry t is of the values from date t on, in the mass before that date and in its growth.
    slopes = np.zeros((dates + 1, 4))
    forms = np.zeros((dates + 1, 4, 4))
    for k in range(lineages):
        heed_interrupt()
        first = census.arrivals[k]
        found.values[k] = filter_lineage(census, k, growth[k], masses, jacobians, True)
        for t in range(dates - 1, first - 1, -1):
            later = slopes[t + 1]
            for column in range(4):
                slopes[t, column] = _pull(jacobians[t], later, column)
            found.growth[k, t] = slopes[t, GROWTH]
            found.log_drift[t] += _pull(jacobians[t], later, DRIFT)
            found.inflation[t] += _pull(jacobians[t], later, INFLATION)
            if not second:
                continue
            forms[t] = 0.0
            for column in range(GROWTH if t == first else DEAD, 4):
                if column == DEAD and masses[t - 1, DEAD] == -math.inf:
                    continue
                moved = growth[k, t] + (NUDGE if column == GROWTH else 0.0)
                _step(census, k, t, _nudged(masses[t - 1], column), moved, nudged, True)
                for other in range(4):
                    forms[t, column, other] = (_pull(nudged, later, other) - slopes[t, other]) / NUDGE
            _add_later_form(forms[t], jacobians[t], forms[t + 1])
        if second:
            _add_information(first, jacobians, forms, basis, found, k)
    return found
