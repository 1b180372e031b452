"""Between the chain's pins and the table of knots that PyMC sees (:mod:`pymc_wf.augmented.density`).

Between knots a path is a neutral bridge whatever the ceiling of its skeleton. So the skeleton for one
ceiling can be exchanged exactly for another's: draw candidates on those bridges, and thin them to the rate
ceiling − φ. The table's single ceiling is needed only when another step moves σ, t₀ or x₀.
"""

import math

import numpy as np

from pymc_wf._numba import jit, jit_inner, jit_leaf
from pymc_wf.augmented import density
from pymc_wf.chain.calls import bridge_point, evaluate_model
from pymc_wf.chain.cells import guess_phi, scatter, set_rate, show, weigh
from pymc_wf.chain.laws import INVALID, adopt, lay_pins, read_law, set_angle, set_logit
from pymc_wf.chain.moves.blocks import copy_pins
from pymc_wf.chain.state import ADDED, ANCHOR, ANGLE, SKELETON, SPARE, TIME, State, X, put_knot, reserve
from pymc_wf.model.process import Floats, to_frequency
from pymc_wf.model.selection import evaluate

_TOO_MANY = (
    "Another step moves a WrightFisherPath's parameters, which takes about σ²·T/32 skeleton points, and the "
    f"limit is {density.MAX_SKELETON:,.0f} for a locus or {density.MAX_SKELETONS:,.0f} in all; give the "
    "parameters to BridgeGibbs, which needs far fewer."
)


@jit_inner
def _redraw_skeleton(state: State, source: int, cell: int, bound: float) -> None:
    """Give a cell the anchors of `source`, and a skeleton of rate ℓ + λ − φ, which is at most `bound`."""
    pin = state.pins[cell]
    scatter(state, source, cell, 1.0, bound * pin.span, True)
    pool, out, last = state.pool, pin.first, pin.first + pin.knots - 1
    for i in range(pin.first + 1, last + 1):
        rate = guess_phi(pin, pool[TIME, i]) + pin.rate - evaluate(state.phi[pin.epoch], pool[X, i])
        if (
            i == last
            or pool[ANCHOR, i] >= 0.0
            or (pool[ANCHOR, i] == ADDED and state.rng.random() * bound < rate)
        ):
            out += 1
            put_knot(pool, out, pool[TIME, i], pool[ANGLE, i], pool[X, i], pool[ANCHOR, i])
    pin.knots = out + 1 - pin.first


@jit_inner
def _load_cell(state: State, cell: int, rows: Floats, row: int, skeleton: bool) -> int:
    """Take a cell's knots from `row` on, with its pin drawn between them; return the next row."""
    left, pin, spare = state.pins[cell - 1], state.pins[cell], state.pins[SPARE]
    law, stop, anchor, at_pin = state.epochs[pin.epoch], row, pin.first_anchor, SKELETON
    while stop < len(rows) - 1 and rows[stop, density.TIME] < pin.time:
        stop += 1
    out = reserve(state, SPARE, stop - row + 2)
    pool = state.pool
    put_knot(pool, out, 0.0, left.angle, left.x, SKELETON)
    for i in range(row, stop):
        if rows[i, density.TIME] > left.time:
            kind, angle = SKELETON if rows[i, density.IS_SKELETON] else float(anchor), rows[i, density.ANGLE]
            out, anchor = out + 1, anchor + (kind >= 0.0)
            put_knot(
                pool, out, (rows[i, density.TIME] - left.time) / law.rho, angle, to_frequency(angle), kind
            )
    before, after = pin.span - pool[TIME, out], (rows[stop, density.TIME] - pin.time) / law.rho
    angle = rows[stop, density.ANGLE]
    set_angle(
        state,
        cell,
        bridge_point(state, pin.epoch, before, after, pool[ANGLE, out], angle) if after else angle,
    )
    put_knot(pool, out + 1, pin.span, pin.angle, pin.x, float(anchor) if anchor < pin.stop_anchor else at_pin)
    spare.knots, spare.span = out + 2 - spare.first, pin.span
    most = min(set_rate(state, cell), law.high - law.low + max(-0.25 * pin.curve, 0.0))
    bound = (pin.rate + most) * (skeleton and pin.rate * pin.span <= density.MAX_SKELETON)
    _redraw_skeleton(state, SPARE, cell, bound)
    weigh(state, cell)
    return stop


@jit_leaf
def read_terms(state: State) -> None:
    evaluate_model(state)
    for t in range(len(state.terms)):
        state.terms[t].value = state.outputs[t]


@jit_leaf
def load(state: State, table: Floats, first_key: float, first_locus: int, loci: int, skeleton: bool) -> None:
    """Take `loci` paths from a table, under the parameters in `state.inputs`.

    With no `skeleton` the cells begin empty: a valid state and a cheap one, but no draw from the posterior.
    """
    evaluate_model(state)
    for locus in range(first_locus, first_locus + loci):
        about, key, row = state.loci[locus], first_key + locus - first_locus, 0
        rows = table[density.first_row(table, key) : density.first_row(table, key + 1.0)]
        if read_law(state, locus) == INVALID:
            raise ValueError(
                "A WrightFisherPath starts with sigma, t0 or a change not finite, x0 not from 0 to 1, rho "
                "not positive, or theta negative or far too large; give other initvals or priors."
            )
        lay_pins(state, locus)
        state.pins[about.new_first].logit = math.nan
        if about.logit_at >= 0:
            set_logit(state, about.new_first, state.inputs[about.logit_at])
        elif about.stationary:
            set_angle(state, about.new_first, rows[0, density.ANGLE])
        for cell in range(about.new_first + 1, about.new_last + 1):
            row = _load_cell(state, cell, rows, row, skeleton)
        adopt(state, locus)
        show(state, locus, about.first, about.last)
    read_terms(state)


@jit_inner
def _export_locus(state: State, locus: int, table: Floats, out: int, key: float, one_ceiling: bool) -> int:
    about, pins, pool = state.loci[locus], state.pins, state.pool
    first, epoch = about.new_first if one_ceiling else about.first, about.law
    for anchor in range(about.first_anchor, pins[first].stop_anchor):
        time, angle = state.anchors[anchor].time, pins[first].angle
        if about.born:
            while state.epochs[epoch].end < time:
                epoch += 1
            angle = density.draw_ghost(state.rng, state.epochs[epoch].theta1, state.epochs[epoch].theta2)
        density.put_row(table, out, key, time, angle, False)
        out += 1
    for j in range(first + 1, first + about.last + 1 - about.first):
        pin, time, last = pins[j], pins[j - 1].time, pins[j].first + pins[j].knots - 1
        for i in range(pin.first + 1, last + 1):
            anchor = int(pool[ANCHOR, i])
            real = pins[j - 1].time + pool[TIME, i] * state.epochs[pin.epoch].rho
            time = pin.time if i == last else max(time, min(real, pin.time))
            time = state.anchors[anchor].time if anchor >= 0 else time
            if anchor >= 0 or i < last or not one_ceiling:  # pins are no part of a single ceiling's skeleton
                density.put_row(table, out, key, time, pool[ANGLE, i], anchor < 0)
                out += 1
    return out


@jit_inner
def _raise_ceiling(state: State, locus: int, allowed: float) -> None:
    """Fill the proposed cells with the current path and a skeleton under the table's ceiling."""
    about, pins = state.loci[locus], state.pins
    copy_pins(state, locus)
    for j in range(about.new_first + 1, about.new_last + 1):
        pin, law = pins[j], state.epochs[pins[j].epoch]
        pin.level, pin.climb, pin.curve, pin.rate = 0.0, 0.0, 0.0, density.single_ceiling(law.low, law.high)
        allowed -= (pin.rate - law.low) * pin.span
        if allowed < 0.0:
            raise ValueError(_TOO_MANY)
        _redraw_skeleton(state, pin.partner, j, pin.rate - law.low)


@jit
def export(state: State, one_ceiling: bool) -> Floats:
    """The table of all loci, with fresh ghosts, under consecutive keys from a random one."""
    size, first_key = len(state.anchors), density.draw_key(state.rng)
    for locus in range(len(state.loci)):
        about = state.loci[locus]
        if one_ceiling:
            _raise_ceiling(state, locus, min(density.MAX_SKELETON, density.MAX_SKELETONS / len(state.loci)))
        for k in range(1, about.last + 1 - about.first):
            size += state.pins[(about.new_first if one_ceiling else about.first) + k].knots
    table, out = np.empty((size, 4)), 0
    for locus in range(len(state.loci)):
        out = _export_locus(state, locus, table, out, first_key + locus, one_ceiling)
    return table[:out]
