"""The weight that selection gives to a cell, estimated without bias from a few points.

Against a neutral bridge between the same pins, a selected path has the weight exp{A(right) − A(left) − ∫φ}
(see :mod:`pymc_wf.model.selection`). Let ℓ(t) be the parabola through φ's values at the ends and the middle
of the chord between the pins, and lay skeleton points on the bridge at a constant rate λ. Then

    exp{ A(right) − A(left) − ∫ℓ } × ∏ (1 + (ℓ − φ)/λ)

has that weight as its mean, and is positive if ℓ + λ is a *ceiling* on φ. Over a short cell the bridge stays
near its chord, so the ceiling is local and λ is small: the knots of a path then grow as σ^(4/3), not σ².
"""

import math
from typing import Any

from pymc_wf._numba import jit_inner
from pymc_wf.chain.calls import fill_bridge, is_absorbed
from pymc_wf.chain.laws import same_mutation
from pymc_wf.chain.state import ADDED, ANCHOR, ANGLE, SKELETON, SPARE, TIME, State, X, put_knot, reserve
from pymc_wf.chain.transition import transition_factor
from pymc_wf.model.process import Floats, to_frequency
from pymc_wf.model.selection import derivative, evaluate, tilt
from pymc_wf.neutral.variates import poisson

# A bridge strays √(_STRAY·span) from its chord, beyond the push of mutation, about once in 1e16 times.
_STRAY = 23.0
_MARGIN = 0.1  # of a global ceiling over φ, as a share of φ's range; with none, a factor could be near 0


@jit_inner
def _squared_slope(phi: Floats, x: float) -> float:
    """Of φ in the angle."""
    return derivative(phi, x) ** 2 * x * (1.0 - x)


@jit_inner
def middle_frequency(x: float, y: float) -> float:
    """Halfway between two frequencies, in the angle."""
    return min(0.5 * (1.0 + math.sqrt(x * y) - math.sqrt((1.0 - x) * (1.0 - y))), 1.0)


@jit_inner
def set_rate(state: State, cell: int) -> float:
    """Set a cell's ℓ and λ from its pins. Return a bound on |φ − ℓ| along its bridge."""
    left, pin = state.pins[cell - 1], state.pins[cell]
    law, phi, half = state.epochs[pin.epoch], state.phi[pin.epoch], 0.5 * abs(pin.angle - left.angle)
    x = middle_frequency(left.x, pin.x)
    first, last = evaluate(phi, left.x), evaluate(phi, pin.x)
    bulge = evaluate(phi, x) - 0.5 * (first + last)
    pin.level, pin.climb, pin.curve = first, last - first + 4.0 * bulge, -4.0 * bulge
    pin.slope = math.sqrt(
        max(_squared_slope(phi, left.x), _squared_slope(phi, x), _squared_slope(phi, pin.x))
    )
    stray = math.sqrt(pin.span) * (math.sqrt(_STRAY) + math.sqrt(law.theta1 + law.theta2))
    # Taylor's bound about the chord, whose points are within half/2 of those three; and the parabola's error.
    local = pin.slope * stray + 0.5 * law.bend * stray * (stray + half) + 0.065 * law.twist * half**3
    if half == 0.0 and is_absorbed(state, pin.epoch, pin.angle):
        local = 0.0
    pin.rate = min(local, law.high + _MARGIN * (law.high - law.low) - min(first, last) - min(bulge, 0.0))
    pin.rate *= law.care
    return local


@jit_inner
def guess_phi(pin: Any, time: float) -> float:
    """ℓ, at a time since the cell began."""
    share = time / pin.span
    return pin.level + share * (pin.climb + share * pin.curve)


@jit_inner
def weigh(state: State, cell: int) -> float:
    """Set and return the log of a cell's estimate."""
    pin, pool = state.pins[cell], state.pool
    phi, selection, product = state.phi[pin.epoch], state.selection[pin.epoch], 1.0
    total = tilt(selection, pin.x) - tilt(selection, state.pins[cell - 1].x)
    total -= (pin.level + pin.climb / 2.0 + pin.curve / 3.0) * pin.span
    for i in range(pin.first + 1, pin.first + pin.knots - 1):
        if pool[ANCHOR, i] < 0.0:
            product *= 1.0 + (guess_phi(pin, pool[TIME, i]) - evaluate(phi, pool[X, i])) / pin.rate
            if not 1e-200 < product < 1e200:
                if product < 0.0 and pin.kept:  # under a far shorter span, the old knots are out of reach
                    return -math.inf
                if product < 0.0:
                    raise RuntimeError("A path passed the ceiling of its skeleton: please report this.")
                total, product = total + math.log(product), 1.0
    state.status[0].work += 2.0 + 0.3 * pin.knots
    pin.weight = total if product == 1.0 else total + math.log(product)
    return pin.weight


@jit_inner
def scatter(state: State, source: int, cell: int, survival: float, mean: float, bridged: bool) -> None:
    """Give a cell the knots of `source`, stretched to its own span, and a Poisson number of new points.

    Each skeleton point stays with the chance `survival`. If `bridged` the new ones get values.
    """
    old, pin, rng = state.pins[source], state.pins[cell], state.rng
    count = int(poisson(rng, mean)) if mean > 0.0 else 0
    out = reserve(state, cell, old.knots + count)
    pool, last, stretch, point = state.pool, old.first + old.knots - 1, pin.span / old.span, -1.0
    put_knot(pool, out, 0.0, pool[ANGLE, old.first], pool[X, old.first], SKELETON)
    for i in range(old.first + 1, last + 1):
        if survival < 1.0 and i < last and pool[ANCHOR, i] < 0.0 and rng.random() >= survival:
            continue
        left, time = out, pin.span if i == last else min(pool[TIME, i] * stretch, pin.span)
        while count and point <= time:
            if point >= 0.0:
                out, count = out + 1, count - 1
                pool[TIME, out], pool[ANCHOR, out] = point, ADDED
            if count:  # the least of the uniform times that remain
                rest = (pin.span - max(point, 0.0)) * math.exp(-rng.standard_exponential() / count)
                point = max(pin.span - rest, point, 0.0)
        out += 1
        put_knot(pool, out, time, pool[ANGLE, i], pool[X, i], max(pool[ANCHOR, i], SKELETON))
        if bridged:
            _fill(state, pin.epoch, left, out)
    pin.knots = out + 1 - pin.first


@jit_inner
def _fill(state: State, epoch: int, first: int, last: int) -> None:
    fill_bridge(state, epoch, first, last)
    for i in range(first + 1, last):
        state.pool[X, i] = to_frequency(state.pool[ANGLE, i])


@jit_inner
def _refill(state: State, cell: int) -> None:
    """Draw all of a cell's samples and skeleton afresh, from the neutral bridge."""
    left, pin, spare = state.pins[cell - 1], state.pins[cell], state.pins[SPARE]
    out = reserve(state, SPARE, pin.stop_anchor - pin.first_anchor + 2)
    pool, rho, at_pin = state.pool, state.epochs[pin.epoch].rho, SKELETON
    put_knot(pool, out, 0.0, left.angle, left.x, SKELETON)
    for anchor in range(pin.first_anchor, pin.stop_anchor):
        if state.anchors[anchor].time < pin.time:
            out += 1
            put_knot(pool, out, (state.anchors[anchor].time - left.time) / rho, 0.0, 0.0, float(anchor))
        else:
            at_pin = float(anchor)
    put_knot(pool, out + 1, pin.span, pin.angle, pin.x, at_pin)
    spare.knots, spare.span = out + 2 - spare.first, pin.span
    scatter(state, SPARE, cell, 1.0, pin.rate * pin.span, False)
    _fill(state, pin.epoch, pin.first, pin.first + pin.knots - 1)


@jit_inner
def _reweight(state: State, cell: int) -> float:
    """Keep the knots of the partner's cell, with points added or dropped to suit the new λ.

    If the span or θρ has changed, return the log ratio of the neutral densities of the knots that stay.
    """
    pin = state.pins[cell]
    old = state.pins[pin.partner]
    before, after = old.rate * old.span, pin.rate * pin.span
    scatter(state, pin.partner, cell, after / before if after < before else 1.0, after - before, True)
    if pin.span == old.span and same_mutation(state, pin.epoch, old.epoch):
        return 0.0
    pool, left, log_ratio = state.pool, pin.first, 0.0
    for i in range(pin.first + 1, pin.first + pin.knots):
        if pool[ANCHOR, i] != ADDED and pool[TIME, i] > pool[TIME, left]:
            span, u, v = pool[TIME, i] - pool[TIME, left], pool[ANGLE, left], pool[ANGLE, i]
            log_ratio += transition_factor(state, 1.0, pin.epoch, span, u, v)
            log_ratio += transition_factor(state, -1.0, old.epoch, span * old.span / pin.span, u, v)
            left = i
    return log_ratio


@jit_inner
def fill_cells(state: State, first: int, last: int, old_first: int, old_last: int) -> float:
    """Fill the cells between two proposed pins; return the log ratio of their weights to the old cells'."""
    pins, log_ratio, before, after = state.pins, 0.0, 0.0, 0.0
    for i in range(old_first + 1, old_last + 1):
        log_ratio, before = log_ratio - pins[i].weight, before + pins[i].rate * pins[i].span
    for j in range(first + 1, last + 1):
        set_rate(state, j)
        after += pins[j].rate * pins[j].span
    # Refuse a far larger skeleton before drawing it. The test is symmetric, so it leaves the law as it is.
    allowance = 500.0 + 10.0 * (last - first + old_last - old_first)
    if not (after <= allowance + 5.0 * before and before <= allowance + 5.0 * after):
        return -math.inf
    for j in range(first + 1, last + 1):
        if pins[j].kept:
            log_ratio += _reweight(state, j)
        else:
            _refill(state, j)
        log_ratio += weigh(state, j)
    return log_ratio


@jit_inner
def _put_input(inputs: Floats, index: int, value: float) -> bool:
    changed = inputs[index] != value
    inputs[index] = value
    return changed


@jit_inner
def show(state: State, locus: int, first: int, last: int) -> bool:
    """Give the model the frequencies of the pins `first` to `last` and their cells; say if any is new."""
    about, pool, inputs = state.loci[locus], state.pool, state.inputs
    changed = False
    for j in range(first, last + 1):
        pin = state.pins[j]
        if pin.site == about.stop_site:  # the start, before which the allele is absent
            for anchor in range(pin.first_anchor, pin.stop_anchor):
                changed |= _put_input(inputs, anchor, pin.x * (state.anchors[anchor].time == pin.time))
            if about.logit_at >= 0:
                changed |= _put_input(inputs, about.logit_at, pin.logit)
        elif pin.first_anchor < pin.stop_anchor:
            for i in range(pin.first + 1, pin.first + pin.knots):
                if pool[ANCHOR, i] >= 0.0:
                    changed |= _put_input(inputs, int(pool[ANCHOR, i]), pool[X, i])
    return changed
