"""The augmented likelihood: a finite set of knots that stands exactly for the whole path.

Take any c > max φ (see :mod:`pymc_wf.model.selection`). Given the path, the *skeleton* is a Poisson process
of rate c − φ(X). The *anchors* are the sampling times and the change times. With the start they are
the *knots*, whose joint density is

    start × exp{ A(X_end) − A(X_start) − c·(t_end − t₀)₊ } × ∏ (c − φ(skeleton values)) × ∏ k(neighbours)

against Beta(θ₁, θ₂) in each value, with one A, c and θ for each epoch. Between knots the path is a
neutral bridge. An anchor before or at t₀ holds a *ghost* value under a pseudo-prior, so that a step which
knows nothing of paths can move t₀ across it.

A *table* lists the knots of several loci, the start left out: one row for each, sorted by the locus's
key and then by time.
"""

import math

import numpy as np

from pymc_wf._numba import jit, jit_inner, jit_leaf
from pymc_wf.exact.stationary import log_normaliser
from pymc_wf.model.process import Floats, Ints, Process, epoch_theta, to_angle, to_angles, to_frequency
from pymc_wf.model.selection import bounds, evaluate, log_stationary_weight, potential, tilt
from pymc_wf.neutral.kernel import log_kernel
from pymc_wf.neutral.special import log_beta

KEY, TIME, ANGLE, IS_SKELETON = range(4)  # a table's columns

# Limits on the expected number of candidates for the skeleton: of one locus, and of all together.
MAX_SKELETON, MAX_SKELETONS = 2e6, 2e7
# The margin of c over max φ, as a share of φ's range. A tight c has fewer points but pins the path.
_MARGIN = 0.2
# A ghost's pseudo-prior is an even mixture of Beta(a, θ₂ + 10ʲ) for j = 1 … _GHOST_SCALES, with a = θ₁
# or max(θ₁, 1): whatever the time since birth and the start, one of them is near the real law.
_GHOST_SCALES = 4


@jit_inner
def single_ceiling(low: float, high: float) -> float:
    """c, from bounds on φ. The density and every step take it from here, as they must agree on it."""
    return high + _MARGIN * (high - low) + 1.0


@jit_leaf
def skeleton_rate(selection: Floats, theta1: float, theta2: float, out: Floats) -> tuple[float, float]:
    """Write the coefficients of c − φ to `out`; return c and an upper bound on c − φ."""
    potential(selection, theta1, theta2, out)
    low, high = bounds(out)
    ceiling = single_ceiling(low, high)
    for k in range(len(out)):
        out[k] = -out[k]
    out[0] += ceiling
    return ceiling, ceiling - low


def anchor_times(times: Floats, changes: Floats, born: bool, stationary: bool) -> Floats:
    """A path that starts at its first sample has no earlier anchor: the moves take its first as its start."""
    earliest = -np.inf if born or stationary else times.min()
    return np.union1d(times, changes[(earliest < changes) & (changes < times.max())])


def bare_table(anchors: Floats, times: Floats, frequencies: Floats) -> Floats:
    """The knots of paths through `frequencies` (L, T) with no skeleton, keyed 0 to L − 1."""
    distinct, rows = np.unique(times, return_index=True)
    table = np.zeros((len(frequencies), len(anchors), 4))
    table[..., KEY] = np.arange(len(frequencies))[:, None]
    table[..., TIME] = anchors
    table[..., ANGLE] = [to_angles(np.interp(anchors, distinct, x[rows])) for x in frequencies]
    return table.reshape(-1, 4)


@jit_leaf
def first_row(table: Floats, key: float) -> int:
    """The first row whose key is not below `key`."""
    low, high = 0, len(table)
    while low < high:
        middle = (low + high) // 2
        if table[middle, KEY] < key:
            low = middle + 1
        else:
            high = middle
    return low


@jit_inner
def put_row(table: Floats, i: int, key: float, time: float, angle: float, is_skeleton: bool) -> None:
    table[i, KEY], table[i, TIME], table[i, ANGLE], table[i, IS_SKELETON] = key, time, angle, is_skeleton


@jit_leaf
def draw_key(rng: np.random.Generator) -> float:
    """A whole number that no other table is likely to use, with room for consecutive ones after it."""
    return np.floor((1.0 + rng.random()) * 2.0**50)


@jit
def summarise(table: Floats, first_key: float, anchor_of_row: Ints, logits: Floats) -> Floats:
    """For each locus, its value at each row's anchor, its entry of `logits` and its key."""
    rows = len(anchor_of_row)
    values, anchors = np.empty((len(logits), rows + 2)), np.empty(len(table))
    i = first_row(table, first_key)
    for locus in range(len(logits)):
        j = 0
        while i < len(table) and table[i, KEY] == first_key + locus:
            if not table[i, IS_SKELETON]:
                anchors[j] = to_frequency(table[i, ANGLE])
                j += 1
            i += 1
        for row in range(rows):
            values[locus, row] = anchors[anchor_of_row[row]]
        values[locus, rows], values[locus, rows + 1] = logits[locus], first_key + locus
    return values


@jit
def draw_ghost(rng: np.random.Generator, theta1: float, theta2: float) -> float:
    shape = theta1 if rng.random() < 0.5 else max(theta1, 1.0)
    ours = rng.standard_gamma(shape)
    others = rng.standard_gamma(theta2 + 10.0 ** (1 + int(rng.random() * _GHOST_SCALES)))
    return to_angle(ours / (ours + others))


@jit_inner
def _log_ghost(x: float, theta1: float, theta2: float) -> float:
    """The pseudo-prior's log density against Beta(θ₁, θ₂)."""
    terms = -math.inf
    for shape in (theta1, max(theta1, 1.0)):
        for j in range(1, _GHOST_SCALES + 1):
            term = 10.0**j * math.log1p(-x) - log_beta(shape, theta2 + 10.0**j)
            terms = np.logaddexp(terms, term + ((shape - theta1) * math.log(x) if shape > theta1 else 0.0))
    return terms + log_beta(theta1, theta2) - math.log(2.0 * _GHOST_SCALES)


@jit
def _log_density(
    rows: Floats, process: Process, locus: int, origin: float, x0: float, born: bool, stationary: bool
) -> float:
    selection = np.zeros(process.selection.shape[2])
    rate = np.zeros(2 * len(selection) + 1)
    total, epoch, ceiling, rho, theta1, theta2 = 0.0, -1, 0.0, 1.0, 1.0, 1.0
    time, angle = origin, rows[0, ANGLE] if stationary else to_angle(x0)
    # The k factors that t₀ or x₀ can reach; later ones are constant for every step that calls this.
    reached = not stationary
    for i in range(len(rows)):
        here, is_skeleton = rows[i, TIME], rows[i, IS_SKELETON] != 0.0
        if epoch < 0 or (epoch < len(process.changes) and process.changes[epoch] < here):
            total += tilt(selection, to_frequency(angle))
            epoch = max(epoch, 0)
            while epoch < len(process.changes) and process.changes[epoch] < here:
                epoch += 1
            rho = process.rho[locus, epoch]
            theta1 = epoch_theta(process.theta[locus, epoch, 0], rho)
            theta2 = epoch_theta(process.theta[locus, epoch, 1], rho)
            for k in range(len(selection)):
                selection[k] = process.selection[locus, epoch, k] * rho
            ceiling, _ = skeleton_rate(selection, theta1, theta2, rate)
            if not ceiling < math.inf:
                return -math.inf
            total -= tilt(selection, to_frequency(angle))
            if stationary and i == 0:
                total += log_stationary_weight(selection, to_frequency(angle))
                total -= log_normaliser(selection, theta1, theta2)
        if here < origin or (born and here == origin):
            if is_skeleton:
                return -math.inf
            total += _log_ghost(to_frequency(rows[i, ANGLE]), theta1, theta2)
            continue
        if is_skeleton:
            total += math.log(evaluate(rate, to_frequency(rows[i, ANGLE])))
        if here > time:
            span = (here - time) / rho
            total -= ceiling * span
            if reached:
                total += log_kernel(span, angle, rows[i, ANGLE], theta1, theta2)
                reached = born and not is_skeleton
            time, angle = here, rows[i, ANGLE]
    return total + tilt(selection, to_frequency(angle))


@jit
def log_density(
    table: Floats, keys: Floats, process: Process, origin: Floats, x0: Floats, born: bool, stationary: bool
) -> Floats:
    """The log density of each locus's knots, up to factors that σ, η, t₀ and x₀ do not enter.

    It is NaN for a locus whose key is not in the table.
    """
    result = np.empty(len(keys))
    for locus in range(len(keys)):
        rows = table[first_row(table, keys[locus]) : first_row(table, keys[locus] + 1.0)]
        if len(rows) == 0 or rows[0, KEY] != keys[locus]:
            result[locus] = math.nan
        elif abs(origin[locus]) < math.inf and 0.0 <= x0[locus] <= 1.0:
            result[locus] = _log_density(rows, process, locus, origin[locus], x0[locus], born, stationary)
        else:
            result[locus] = -math.inf
    return result
