"""Between the chain's runs and the table of knots of :mod:`pymc_wf.augmented`, which is in real time."""

import numpy as np

from pymc_wf import augmented
from pymc_wf.chain.calls import evaluate_model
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
from pymc_wf.jit import jit, jit_inner, jit_leaf
from pymc_wf.process import Floats, to_angle, to_frequency


@jit_inner
def _load_locus(state: State, locus: int, rows: Floats) -> None:
    about, cells = state.loci[locus], state.cells
    read_law(state, locus, True)
    adopt_law(state, locus)
    start, cell = read_start(state, locus)
    t0 = state.outputs[CURRENT, about.t0_at]
    origin = rows[0, augmented.ANGLE] if about.stationary else to_angle(state.outputs[CURRENT, about.x0_at])
    first = out = reserve(state, locus, len(rows) + 1)
    pool = state.pool
    put_knot(pool, first, start, START, cell, origin, to_frequency(origin))
    for i in range(len(rows)):
        if rows[i, augmented.TIME] >= t0:
            near, kind = cells[cell], SKELETON if rows[i, augmented.IS_SKELETON] else ANCHOR
            time = near.end - (near.time - rows[i, augmented.TIME]) / state.epochs[near.epoch].rho
            angle = rows[i, augmented.ANGLE] if time > start else origin
            out += 1
            put_knot(pool, out, max(time, pool[TIME, out - 1]), kind, cell, angle, to_frequency(angle))
            cell += kind == ANCHOR
    state.runs[locus].size = out + 1 - first
    show_anchors(state, locus, locus)


@jit_leaf
def load(state: State, table: Floats, first_key: float, first_locus: int, loci: int) -> None:
    """Take the runs of `loci` loci from a table, under the parameters in `state.inputs`."""
    evaluate_model(state)
    for i in range(loci):
        first, stop = (
            augmented.first_row(table, first_key + i),
            augmented.first_row(table, first_key + i + 1.0),
        )
        _load_locus(state, first_locus + i, table[first:stop])
    evaluate_model(state)
    for t in range(len(state.terms)):
        state.outputs[CURRENT, t] = state.outputs[PROPOSED, t]


@jit_inner
def _export_locus(state: State, locus: int, table: Floats, out: int, key: float) -> int:
    about, run, pool, cells = state.loci[locus], state.runs[locus], state.pool, state.cells
    time = state.outputs[CURRENT, about.t0_at]
    for j in range(about.first_cell, int(pool[CELL, run.first])):
        rates = state.epochs[cells[j].epoch]
        augmented.put_row(
            table, out, key, cells[j].time, augmented.draw_ghost(state.rng, rates.theta1, rates.theta2), False
        )
        out += 1
    for i in range(run.first + 1, run.first + run.size):
        near = cells[int(pool[CELL, i])]
        time = max(time, near.time - (near.end - pool[TIME, i]) * state.epochs[near.epoch].rho)
        augmented.put_row(table, out, key, time, pool[ANGLE, i], pool[KIND, i] == SKELETON)
        out += 1
    return out


@jit
def export(state: State) -> Floats:
    """The table of all loci, with fresh ghosts, under consecutive keys from a random one."""
    size, first_key = 0, augmented.draw_key(state.rng)
    for locus in range(len(state.loci)):
        run = state.runs[locus]
        size += run.size - 1 + int(state.pool[CELL, run.first]) - state.loci[locus].first_cell
    table, out = np.empty((size, 4)), 0
    for locus in range(len(state.loci)):
        out = _export_locus(state, locus, table, out, first_key + locus)
    return table
