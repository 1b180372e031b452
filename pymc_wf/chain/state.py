"""Everything that a chain knows, behind one pointer.

Time here is drift time, ∫dt/ρ, in which every epoch has unit noise, selection σρ and mutation θρ.
A *cell* is the stretch of one locus that ends at an anchor. A *run* is the list of one locus's knots:
its start, then the anchors that are not before it and the skeleton, in order of time. A run lies in
the columns of `pool`, and the stretch between two knots belongs to the later one's cell.
"""

from typing import Any

import numpy as np
from numba import types

from pymc_wf._numba import jit, jit_inner
from pymc_wf._numba.internals import Structure, check_structure, define_structure
from pymc_wf.model.process import Floats, Ints

# The pool's rows. A frequency's row follows its angle's.
TIME, KIND, CELL, ANGLE, X, NEW_ANGLE, NEW_X = range(7)
START, ANCHOR, SKELETON, CANDIDATE = range(4)  # kinds of knot
# The sides of a move; one of them with its selection reversed; and sums over warm-up.
CURRENT, PROPOSED, MIRRORED, SUMMED = range(4)
BLOCK_MOVE, SHIFT_MOVE, START_MOVE, PARAMETER_MOVE = range(4)  # rows of `tally`


def _record(floats: str = "", ints: str = "", flags: str = "") -> np.dtype:
    kinds = (floats, np.float64), (ints, np.int64), (flags, np.bool_)
    return np.dtype([(name, kind) for names, kind in kinds for name in names.split()], align=True)


# `t0_at`, `x0_at` and `selection_at` are positions in the model's output, and `logit_at` that of a drawn
# x0 in its input, or -1. `degree` is D. A `pushable` start is a parameter that the guide can follow.
# A locus `rewinds` if it is born, and has a guided anchor with no break before it.
LOCUS_RECORD = _record(
    floats="saved_logit",
    ints="first_cell last_cell first_epoch last_epoch t0_at x0_at selection_at logit_at degree "
    "first_guided last_guided",
    flags="born stationary pushable rewinds moved shifted",
)
# `time` is the anchor's real time and `end` its drift time; θρ changes there if `is_break`. `input` is its
# place in the model's input, -1 for a waypoint. `reach` is the first anchor that shares a term with it,
# and `ease` how often its own terms allow a new bridge. The second line of floats belongs to the guide.
CELL_RECORD = _record(
    floats="time end rate ease change "
    "sum squares mean middle usual pace root link force_here force_before force_start floor shift",
    ints="epoch next_epoch input reach tile_dial owner",
    flags="is_break pinned guided clear",
)
EPOCH_RECORD = _record(floats="begin end rho theta1 theta2")
# c, a bound on c − φ, and the stationary law's log normaliser.
LAW_RECORD = _record(floats="ceiling top normaliser")
RUN_RECORD = _record(ints="first size room")
# A term depends on no anchor outside `first` to `last`.
TERM_RECORD = _record(ints="first last")
DIAL_RECORD = _record(floats="log_scale lowest highest rewards weighted jitters worth", ints="count batches")
# The knots `first` to `last` have new values, and among them the anchors `first_cell` to `last_cell`.
BLOCK_RECORD = _record(
    floats="log_ratio length tile_jitter walk_jitter",
    ints="first last first_cell last_cell round mark tile_dial walk_dial",
    flags="accepted",
)
# An item moves the members `first` to `stop` of the model's input together. A parameter's own item has one
# member, the input `element`; for any other that is -1. Its flags say what it moves, and its open ways.
MEMBER_RECORD = _record(floats="weight saved", ints="index")
ITEM_RECORD = _record(
    floats="centre spread step step_jitter reach_jitter log_ratio chance",
    ints="first stop element way",
    flags="moves_start moves_law shifts simulates rewinds accepted",
)
# The items `first` to `stop` share no term and no locus; `owners[row]` tells whose each one is.
ROUND_RECORD = _record(ints="first stop row move")
# `redraws` is the share of the sweeps that redraw the guide.
STATUS_RECORD = _record(floats="redraws", ints="pool_used observed", flags="tuning")


def records(dtype: np.dtype, shape: Any, **fields: Any) -> Any:
    found = np.zeros(shape, dtype)
    for name, value in fields.items():
        found[name] = value
    return found


class StateType(types.StructRef):
    pass


class State(Structure):
    """Only compiled code can read these fields; Python shares the arrays, all but `pool`."""

    rng: np.random.Generator
    addresses: Ints  # of the compiled functions in `calls`
    status: Any
    loci: Any
    cells: Any
    epochs: Any
    laws: Any  # (side, epoch); the last epoch stands for the time after a path's end and has A = 0
    selection: Floats  # (side, epoch, D): coefficients of σρη
    rate: Floats  # (side, epoch, 2D + 1): coefficients of c − φ
    pool: Floats
    runs: Any  # each locus's current run, then each one's proposed run, then four spare ones
    inputs: Floats  # of the model function; the anchors' frequencies come first
    outputs: Floats  # (side, ·); the terms come first
    terms: Any
    walks: Any  # dials, of each anchor's random walk
    tiles: Any  # dials, of the tiles' length
    steps: Any  # dials (item, way)
    reaches: Any  # dials, of each item's cut in a birth move
    blocks: Any
    members: Any
    items: Any
    rounds: Any
    owners: Ints  # (row, terms + loci)
    tally: Floats  # (move, 2): proposals and their summed acceptance probabilities


FIELDS = list(State.__annotations__)
define_structure(State, StateType)


@jit
def new_state(fields: tuple[Any, ...]) -> State:
    state = State(*fields)
    check_structure(state)
    return state


@jit
def _enlarge_pool(state: State, columns: int) -> None:
    old, pool = state.pool, np.empty((len(state.pool), columns))
    for row in range(len(old)):
        for i in range(old.shape[1]):
            pool[row, i] = old[row, i]
    state.pool = pool


@jit_inner
def reserve(state: State, run: int, size: int) -> int:
    """Empty a run, make room in it for `size` knots, and return its first column.

    This may free the old pool: read `state.pool` again afterwards.
    """
    found, status = state.runs[run], state.status[0]
    if found.room < size:
        found.first, found.room = status.pool_used, size + size // 2
        status.pool_used += found.room
        if status.pool_used > state.pool.shape[1]:
            _enlarge_pool(state, status.pool_used + status.pool_used // 2)
    found.size = 0
    return found.first


@jit_inner
def adopt_run(state: State, locus: int) -> None:
    """Make the locus's proposed run its current one."""
    a, b = state.runs[locus], state.runs[len(state.loci) + locus]
    a.first, a.size, a.room, b.first, b.size, b.room = b.first, b.size, b.room, a.first, a.size, a.room


@jit_inner
def put_knot(pool: Floats, i: int, time: float, kind: float, cell: float, angle: float, x: float) -> None:
    pool[TIME, i], pool[KIND, i], pool[CELL, i], pool[ANGLE, i], pool[X, i] = time, kind, cell, angle, x


@jit_inner
def copy_knot(pool: Floats, source: int, target: int) -> None:
    for row in range(NEW_ANGLE):
        pool[row, target] = pool[row, source]


@jit_inner
def append_knots(state: State, target: int, source: int, first: int) -> None:
    """Add the knots of `source` from `first` on to a run that has room for them."""
    to, stop = state.runs[target], state.runs[source].first + state.runs[source].size
    for i in range(first, stop):
        copy_knot(state.pool, i, to.first + to.size + i - first)
    to.size += stop - first


@jit_inner
def epoch_at(state: State, knot: int) -> int:
    """The epoch of the stretch that arrives at a knot."""
    return state.cells[int(state.pool[CELL, knot])].epoch
