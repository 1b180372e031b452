"""Everything that a chain knows, behind one pointer.

Each locus has two lists of pins and two of epochs, the current and the proposed. A list of pins begins with
the path's start, and each later pin also describes the cell that ends at it. A cell's *knots* are its two
ends, its samples and its skeleton, in order of time; they lie in the columns of `pool`.

A pin's `time` is real time. Its `span`, and a knot's time since the cell began, are divided by ρ, so that
every epoch has unit noise, selection σρ and mutation θρ.
"""

from typing import Any

import numpy as np
from numba import types

from pymc_wf._numba import jit, jit_inner
from pymc_wf._numba.internals import COMPILING, Structure, check_structure, define_structure
from pymc_wf.model.process import Floats, Ints

TIME, ANGLE, X, ANCHOR = range(4)  # the pool's rows
SKELETON, ADDED = -1.0, -2.0  # in the row ANCHOR, of a knot that is no anchor: an old point, or a new one
SPARE, SWAP = -1, -2  # pins that belong to no locus

MOVES = ("bridge", "walk", "shift", "rotate", "centred", "noncentred")
BRIDGE, WALK, SHIFT, ROTATE, CENTRED, NONCENTRED = range(len(MOVES))
OF_PATH, OF_START, OF_PARAMETER = range(3)  # rows of `tally`
BRIDGE_LENGTH, WALK_LENGTH, WALK_STEP = range(3)  # a site's step sizes


def _record(floats: str = "", ints: str = "", flags: str = "") -> np.dtype:
    kinds = (floats, np.float64), (ints, np.int64), (flags, np.bool_)
    return np.dtype([(name, kind) for names, kind in kinds for name in names.split()], align=True)


# The names that end in `_at` are positions in the model's output, but `logit_at` is that of a drawn x0 in its
# input, or -1. `pivot` is the time that a transport spreads from, and `earliest` the least t0 seen lately.
LOCUS_RECORD = _record(
    floats="pivot earliest",
    ints="first last new_first new_last law new_law epochs degree first_site stop_site first_anchor "
    "stop_anchor t0_at x0_at changes_at rho_at theta_at selection_at logit_at rank",
    flags="born stationary closed moved",
)
# `low` and `high` bound φ, and `bend` and `twist` its second and third derivatives in the angle.
# `care`, which is at least 1, multiplies the rate of the skeleton (see `driver.care`).
EPOCH_RECORD = _record(floats="end rho theta1 theta2 log_beta low high bend twist normaliser care")
# `weight` is the log of the cell's estimate.
# `rate` is the cell's λ, the next three are ℓ's coefficients, and `slope` is about φ′ (see `cells`).
# `logit` is NaN but for a drawn start. A proposed pin's `partner` is the current pin at the same time, or -1
# if its value is left to a bridge; it is `kept` if its cell's knots stay. See `moves.transport` for
# `aim` and `pull`.
PIN_RECORD = _record(
    floats="time span angle x logit weight rate level climb curve slope aim pull",
    ints="epoch site first_anchor stop_anchor partner first knots room",
    flags="kept",
)
# A site is a time at which a locus has a pin once it is born. Its start and its changes have one each too,
# after the others. The angle there has the mean `typical`, or 0 if unknown, and the deviation `spread`.
# The nearest samples put it at `reading`, with that `precision`. The rest are sums over warm-up.
SITE_RECORD = _record(floats="time typical spread reading precision visits total squares noise bend")
ANCHOR_RECORD = _record(floats="time", ints="place")  # see `log_density` for places and a locus's `rank`
# `reach` is the first place that shares a term with this one, and `owner` the block that is moving it.
PLACE_RECORD = _record(ints="reach owner")
# A term depends on no place outside `first` to `last`.
TERM_RECORD = _record(floats="value", ints="first last")
STEP_RECORD = _record(floats="log_scale lowest highest rewards weighted jitters", ints="count batches")
# A move's `chance` is its share of the turns, and `due` the turns that it is owed.
EFFORT_RECORD = _record(floats="chance due gain work count")
# A block proposes new values for the pins `first` to `last`, and so at `first_place` to `last_place`.
BLOCK_RECORD = _record(
    floats="log_ratio distance work length_jitter step_jitter",
    ints="locus move first last first_place last_place length_site step_site turn mark",
    flags="accepted",
)
# An item moves the members `first` to `stop` of the model's input together, by a step times their weights.
# Its position is the sum of the members times their weights and `dual`; `spread` is 0 until it is fitted.
# If it is `given`, the weights and the log ratio are a proposal already (see `moves.hamiltonian`).
MEMBER_RECORD = _record(floats="weight dual saved", ints="index")
ITEM_RECORD = _record(
    floats="centre spread step step_jitter reach_jitter log_ratio work",
    ints="first stop move",
    flags="accepted given",
)
# The items `first` to `stop` share no term and no locus; `owners[row]` tells whose each one is. A sweep
# passes over a round that is `resting`.
ROUND_RECORD = _record(ints="first stop row tally", flags="resting")
JOINT_ROUND = 0  # it comes before the paths move, as its proposal was made from their pins
STATUS_RECORD = _record(floats="work sweeps", ints="pool_used outputs ranks", flags="tuning")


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
    epochs: Any
    selection: Floats  # (epoch, D): coefficients of σρη
    phi: Floats  # (epoch, 2D + 1): those of φ
    pins: Any
    sites: Any
    anchors: Any
    places: Any
    pool: Floats
    inputs: Floats  # of the model's function
    outputs: Floats  # from its last call
    terms: Any
    site_steps: Any  # (site, 3)
    steps: Any  # (locus or item, move); the items follow the loci
    efforts: Any  # likewise
    reaches: Any  # (item,): how far the path after a new start is redrawn
    blocks: Any
    members: Any
    items: Any
    rounds: Any
    owners: Ints  # (row, terms + loci)
    tally: Floats  # (3, 2): proposals and their summed acceptance probabilities


FIELDS = list(State.__annotations__)
if COMPILING:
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
def reserve(state: State, pin: int, size: int) -> int:
    """Make room for `size` knots in a pin's cell, and return its first column.

    This may free the old pool: read `state.pool` again afterwards.
    """
    found, status = state.pins[pin], state.status[0]
    if found.room < size:
        found.first, found.room = status.pool_used, 2 * size
        status.pool_used += found.room
        if status.pool_used > state.pool.shape[1]:
            _enlarge_pool(state, 2 * status.pool_used)
    return found.first


@jit_inner
def put_knot(pool: Floats, i: int, time: float, angle: float, x: float, anchor: float) -> None:
    pool[TIME, i], pool[ANGLE, i], pool[X, i], pool[ANCHOR, i] = time, angle, x, anchor
