"""How fine a grid a series needs: a guess from the narrowest features that h will have, and its refinements.

n chromosomes narrow h to a variance of 1/n in the angle, and drift widens it by Δ/ρ. Back in time selection
carries a feature towards one end at a constant width in the log odds, which narrows it in the angle until
drift or mutation stops that. So the spacing in the log odds depends on the samples and not on Nₑ, and the
crowding at each end on how far the features get. A poor guess costs time and never accuracy.
"""

import math
from typing import NamedTuple

from pymc_wf._numba import jit_inner, jit_leaf, jitable
from pymc_wf.marginal.emission.calls import OVERDISPERSION
from pymc_wf.marginal.grid import Grid
from pymc_wf.marginal.series import DRAWN, GIVEN, Series, epoch_after, start_shapes
from pymc_wf.model.process import Floats
from pymc_wf.model.selection import evaluate

REFINEMENT = 2.0 ** (1.0 / 3.0)  # of the nodes, from one level to the next
# Needing this many levels is a sign that the answer lies in a far tail of h; see `evolve`.
WARY = 4
MIN_NODES = 24
MARGIN = 10.0  # how far below a floor a first, rough estimate must be to be taken as below it


class Features(NamedTuple):
    """The most precision (one over the variance) that h has at any time."""

    odds: float  # in the log odds, where selection moves it
    bottom: float  # in the angle near 0
    top: float  # and near 1
    travel: float  # how far selection and mutation move the log odds
    steps: float  # about how many of its usual steps the recursion on the log scale would cost


class Resolution(NamedTuple):
    grid: Grid
    depth: float  # minus the log of the relative error of one span's series
    underflow: float  # added to h, whose largest value is 1, to stand for what underflows
    growth: float  # see `evolve`


@jitable
def allowance(tolerance: float, value: float) -> float:
    """The error that a log-likelihood may have. Below −1,000 it is relative."""
    return tolerance * max(value / -1000.0, 1.0)


@jit_leaf
def _widen(precision: float, rate: float, noise: float, span: float) -> float:
    """A precision in the angle, a span earlier, where the frequency grows at `rate` near that end."""
    growth = min(max(rate * span, 1e-9), 300.0)
    return 1.0 / (math.exp(-growth) / precision - math.expm1(-growth) * noise * span / growth)


@jit_inner
def _at_watershed(precision: float, selection: Floats, noise: float, span: float) -> float:
    """A precision in the log odds, a span earlier, at an unstable equilibrium; 0 if selection has none."""
    at_0, at_1 = evaluate(selection, 0.0), evaluate(selection, 1.0)
    if not at_0 < 0.0 < at_1:
        return 0.0
    variance = -at_0 * at_1 / (at_1 - at_0) ** 2  # x(1 − x) there
    return _widen(precision, (at_1 - at_0) * variance, noise / variance, span)


@jit_leaf
def features(series: Series) -> Features:
    given, order, origin = series.parameters, series.order, series.parameters.events[-1]
    carriers, others, bottom, top = 1e-9, 1e-9, 1.0, 1.0
    most_odds, most_bottom, most_top, travel, steps = 0.0, 0.0, 0.0, 0.0, 1.0
    watershed, squeezed = 0.0, 0.0  # the precision at an unstable equilibrium, and its most over the samples'
    for i in range(len(order) - 1, -1, -1):
        event, time, n, share = order[i], given.events[order[i]], 0.0, 0.5
        if event < len(series.n) and (time > origin or (time == origin and series.start != GIVEN)):
            n, pool = float(series.n[event]), series.pool_size[event]
            share = series.counts[event] / max(n, 1.0)
            # Correlated calls, and reads of a pool, are worth fewer chromosomes.
            n /= 1.0 + max(n - 1.0, 0.0) * given.observation[event, OVERDISPERSION]
            n = n / (1.0 + n / pool) if pool else n
        elif event == len(given.events) - 1 and series.start != GIVEN:
            a, b = start_shapes(series)
            n, share = a + b, a / (a + b)
            if series.start != DRAWN:
                strength = given.rho[0] * max(
                    abs(given.selection[0, 0]), abs(evaluate(given.selection[0], 1.0))
                )
                bottom, top, carriers = bottom + strength, top + strength, carriers + n
        carriers, others = carriers + n * share, others + n * (1.0 - share)
        bottom, top = bottom + n * min(2.0 - 2.0 * share, 1.0), top + n * min(2.0 * share, 1.0)
        odds = carriers * others / (carriers + others)
        most_odds, most_bottom, most_top = max(most_odds, odds), max(most_bottom, bottom), max(most_top, top)
        early = given.events[order[i - 1]]
        if time > origin and time > early:
            span, epoch = time - early, epoch_after(series, early)
            noise, theta, selection = 1.0 / given.rho[epoch], given.theta[epoch], given.selection[epoch]
            low, middle, high = (
                0.5 * evaluate(selection, 0.1),
                0.5 * evaluate(selection, 0.5),
                0.5 * evaluate(selection, 0.9),
            )
            bottom = _widen(bottom, max(low, middle), noise + theta[0] / (4.0 + odds), span)
            top = _widen(top, -min(high, middle), noise + theta[1] / (4.0 + odds), span)
            most_bottom, most_top = max(most_bottom, bottom), max(most_top, top)
            watershed = _at_watershed(max(watershed, odds, 1.0), selection, noise, span)
            most_odds, squeezed = max(most_odds, watershed), max(squeezed, watershed / max(odds, 1.0))
            kept = 1.0 / (1.0 + (carriers + others) * noise * span)
            carriers, others = carriers * kept, others * kept
            moved = span * (max(abs(low), abs(high)) + 0.5 * (theta[0] + theta[1]))
            travel, steps = travel + moved, steps + max(moved, 30.0 * noise * span, 1.0)
    return Features(most_odds, most_bottom, most_top, travel, steps * max(0.2 * math.sqrt(squeezed), 1.0))


@jit_leaf
def resolve(needs: Features, tolerance: float, level: int) -> Resolution:
    """Level 0 is a guess at the coarser of two that agree. Neighbours differ in all that may err."""
    digits = -math.log10(tolerance)
    # The constants gave the least work over a hundred real and simulated series.
    bottom, top = (
        math.sqrt(2.0 * needs.bottom + 5.0),
        math.sqrt(2.0 * needs.top + 5.0),
    )  # spacings in a radian
    middle = math.sqrt(7.5 * needs.odds + 30.0) * (
        1.0 + 0.24 * math.log1p(needs.travel)
    )  # and in a unit of v
    low, high = max(2.0 * bottom / middle, 1.0) ** 2, max(2.0 * top / middle, 1.0) ** 2
    if max(low, high) < 2.5:
        low, high, middle = 1.0, 1.0, max(middle, 2.0 * max(bottom, top))
    length = math.log(4.0 * math.sqrt(low * high) + 0.81 / math.sqrt(low * high))  # of v's range, nearly
    fineness = (0.34 + 0.11 * digits) * (1.0 + 0.1 * math.log1p(needs.steps / 80.0))
    nodes = 8 * int(
        min(max(fineness * max(middle * length, 32.0), MIN_NODES), 1e9) / 8.0 + 0.5
    )  # eights suit SIMD
    for _ in range(level):
        nodes = 8 * int(nodes * REFINEMENT / 8.0 + 0.7)
    depth = 2.3 * digits + 3.0 + 2.0 * (level % 2)
    return Resolution(
        Grid(nodes, low, high),
        depth,
        1e-270 if level % 2 else 1e-250,
        math.inf if level >= WARY else 2.0 * 3.0**level,
    )
