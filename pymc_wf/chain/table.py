"""Between the chain's runs and the table of :mod:`pymc_wf.augmented.density`, which is in real time."""

import numpy as np

from pymc_wf._numba import jit, jit_inner, jit_leaf
from pymc_wf.augmented import density
from pymc_wf.chain.calls import bridge_point, evaluate_model
from pymc_wf.chain.laws import adopt_law, read_law, read_start, show_anchors
from pymc_wf.chain.state import (
    ANCHOR,
    ANGLE,
    CELL,
    CURRENT,
    KIND,
    PROPOSED,
    SKELETON,
    START,
    TIME,
    State,
    put_knot,
    reserve,
)
from pymc_wf.model.process import Floats, to_angle, to_frequency


@jit_inner
def _load_locus(state: State, locus: int, rows: Floats) -> None:
    about, cells = state.loci[locus], state.cells
    read_law(state, locus, True)
    adopt_law(state, locus)
    start, cell = read_start(state, locus)
    t0 = state.outputs[CURRENT, about.t0_at]
    origin = rows[0, density.ANGLE] if about.stationary else to_angle(state.outputs[CURRENT, about.x0_at])
    first = out = reserve(state, locus, len(rows) + about.last_cell + 2 - about.first_cell)
    pool = state.pool
    put_knot(pool, first, start, START, cell, origin, to_frequency(origin))
    for i in range(len(rows)):
        real, angle = rows[i, density.TIME], rows[i, density.ANGLE]
        if real < t0:
            continue
        own = cell
        while cells[own].time < real:
            own += 1
        time = cells[own].end - (cells[own].time - real) / state.epochs[cells[own].epoch].rho
        for j in range(cell, own):  # the waypoints before this knot
            before, after = cells[j].end - pool[TIME, out], max(time - cells[j].end, 0.0)
            between = bridge_point(state, cells[j].epoch, before, after, pool[ANGLE, out], angle)
            out += 1
            put_knot(pool, out, cells[j].end, ANCHOR, j, between, to_frequency(between))
        kind, angle = (
            SKELETON if rows[i, density.IS_SKELETON] else ANCHOR,
            angle if time > start else origin,
        )
        out, cell = out + 1, own + (kind == ANCHOR)
        put_knot(pool, out, max(time, pool[TIME, out - 1]), kind, own, angle, to_frequency(angle))
    state.runs[locus].size = out + 1 - first
    show_anchors(state, locus, locus)


@jit_leaf
def load(state: State, table: Floats, first_key: float, first_locus: int, loci: int) -> None:
    """Take the runs of `loci` loci from a table, under the parameters in `state.inputs`."""
    evaluate_model(state)
    for i in range(loci):
        first, stop = (
            density.first_row(table, first_key + i),
            density.first_row(table, first_key + i + 1.0),
        )
        _load_locus(state, first_locus + i, table[first:stop])
    evaluate_model(state)
    for t in range(len(state.terms)):
        state.outputs[CURRENT, t] = state.outputs[PROPOSED, t]


@jit_inner
def _export_locus(state: State, locus: int, table: Floats, out: int, key: float) -> int:
    about, run, pool, cells = state.loci[locus], state.runs[locus], state.pool, state.cells
    time, alive = state.outputs[CURRENT, about.t0_at], int(pool[CELL, run.first])
    if about.born and alive <= about.last_cell and cells[alive].time == time:
        alive += 1  # an anchor exactly at t₀ shows x₀, so a table has a ghost for it
    for j in range(about.first_cell, alive):
        if cells[j].input >= 0:
            rates = state.epochs[cells[j].epoch]
            ghost = density.draw_ghost(state.rng, rates.theta1, rates.theta2)
            density.put_row(table, out, key, cells[j].time, ghost, False)
            out += 1
    for i in range(run.first + 1, run.first + run.size):
        near, is_skeleton = cells[int(pool[CELL, i])], pool[KIND, i] == SKELETON
        if pool[CELL, i] >= alive and (is_skeleton or near.input >= 0):
            time = max(time, near.time - (near.end - pool[TIME, i]) * state.epochs[near.epoch].rho)
            density.put_row(table, out, key, time, pool[ANGLE, i], is_skeleton)
            out += 1
    return out


@jit
def export(state: State) -> Floats:
    """The table of all loci, with fresh ghosts, under consecutive keys from a random one."""
    size, first_key = 0, density.draw_key(state.rng)
    for locus in range(len(state.loci)):
        run = state.runs[locus]
        size += run.size - 1 + int(state.pool[CELL, run.first]) - state.loci[locus].first_cell
    table, out = np.empty((size, 4)), 0
    for locus in range(len(state.loci)):
        out = _export_locus(state, locus, table, out, first_key + locus)
    return table[:out]
