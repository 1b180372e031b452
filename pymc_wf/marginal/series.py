"""One series as the kernels see it: its parameters in one vector, and its gradient in another."""

import math
from typing import NamedTuple, get_args

import numpy as np

from pymc_wf._numba import jit, jit_inner, jit_leaf
from pymc_wf.marginal.emission import is_tabulated
from pymc_wf.marginal.emission.calls import AWAY, OVERDISPERSION, SETTINGS, TOWARDS, has_likelihoods
from pymc_wf.model.process import Floats, Ints
from pymc_wf.model.selection import evaluate
from pymc_wf.model.start import StartKind, release_time

# The kinds of start, as numbers for the kernels: the frequency `start[0]`, Beta(*start), the stationary law.
START_KINDS: tuple[StartKind, ...] = get_args(StartKind)
GIVEN, DRAWN, STATIONARY = range(3)


class Layout(NamedTuple):
    """What all the series of a batch share."""

    start: int
    epochs: int
    terms: int  # coefficients of η
    settings: int  # numbers that say how each row is observed; see `emission`

    def rows(self, length: int) -> int:
        """The rows T of a series whose vector has this length."""
        return (length - 2 - self.epochs * (self.terms + 4)) // (self.settings + 1)


class Parameters(NamedTuple):
    """Views of a vector made by `batch.pack`."""

    start: Floats  # (2,)
    theta: Floats  # (E, 2)
    rho: Floats  # (E,)
    selection: Floats  # (E, D)
    observation: Floats  # (T, W): each row's settings
    events: Floats  # (T + E,): the sampling times, the changes, and last the time of the start


class Series(NamedTuple):
    start: int
    parameters: Parameters
    n: Ints
    counts: Ints
    pool_size: Ints  # 0 for no pool
    # The events in order of time. The start follows its ties, which thus see the starting frequency.
    order: Ints


class Arrays(NamedTuple):
    """A `batch.Batch` as the kernels take it. Each run of `replicates` series shares its start."""

    layout: Layout
    vectors: Floats
    n: Ints
    counts: Ints
    pool_size: Ints
    replicates: int


@jit
def unpack(vector: Floats, layout: Layout, rows: int) -> Parameters:
    sizes, first = 2 + 2 * layout.epochs, 2 + 3 * layout.epochs
    last = first + layout.epochs * layout.terms
    theta = vector[2:sizes].reshape((layout.epochs, 2))
    selection = vector[first:last].reshape((layout.epochs, layout.terms))
    events = last + rows * layout.settings
    observation = vector[last:events].reshape((rows, layout.settings))
    return Parameters(vector[:2], theta, vector[sizes:first], selection, observation, vector[events:])


@jit
def _order(times: Floats) -> Ints:
    """A stable argsort by merging; NumPy's takes numba seconds to compile."""
    count = len(times)
    order, merged = np.zeros(count, np.int64), np.zeros(count, np.int64)
    for i in range(count):
        order[i] = i
    width = 1
    while width < count:
        for low in range(0, count, 2 * width):
            middle, high = min(low + width, count), min(low + 2 * width, count)
            left, right = low, middle
            for i in range(low, high):
                if right == high or (left < middle and times[order[left]] <= times[order[right]]):
                    merged[i], left = order[left], left + 1
                else:
                    merged[i], right = order[right], right + 1
        order, merged, width = merged, order, 2 * width
    return order


@jit
def make_series(vector: Floats, layout: Layout, n: Ints, counts: Ints, pool_size: Ints) -> Series:
    parameters = unpack(vector, layout, len(n))
    order = _order(parameters.events)
    last = len(order)
    while len(n) <= order[last - 1] < len(order) - 1:  # a change after the last sample has no effect
        last -= 1
    return Series(layout.start, parameters, n, counts, pool_size, order[:last])


@jit
def member(arrays: Arrays, i: int) -> Series:
    return make_series(arrays.vectors[i], arrays.layout, arrays.n[i], arrays.counts[i], arrays.pool_size[i])


@jit_leaf
def epoch_after(series: Series, time: float) -> int:
    """The epoch that runs on from `time`."""
    events, rows = series.parameters.events, len(series.n)
    low, high = rows, len(events) - 1
    while low < high:
        middle = (low + high) // 2
        if events[middle] <= time:
            low = middle + 1
        else:
            high = middle
    return low - rows


@jit_leaf
def start_shapes(series: Series) -> tuple[float, float]:
    """Those of the Beta law of a start that is not given. Selection also tilts the stationary one."""
    given = series.parameters
    if series.start == DRAWN:
        return given.start[0], given.start[1]
    return given.rho[0] * given.theta[0, 0], given.rho[0] * given.theta[0, 1]


@jit_inner
def _is_valid(series: Series) -> bool:
    """Whether the parameters are those of a model; a sampler may propose others."""
    given, rows = series.parameters, len(series.n)
    valid = True
    if series.start == GIVEN:
        valid &= 0.0 <= given.start[0] <= 1.0
    else:
        shapes = given.start if series.start == DRAWN else given.theta[0]
        valid &= 0.0 < shapes[0] < math.inf and 0.0 < shapes[1] < math.inf
    for epoch in range(len(given.rho)):
        valid &= 0.0 <= given.theta[epoch, 0] < math.inf and 0.0 <= given.theta[epoch, 1] < math.inf
        valid &= 0.0 < given.rho[epoch] < math.inf and math.isfinite(evaluate(given.selection[epoch], 1.0))
    for i in range(len(given.events)):
        valid &= math.isfinite(given.events[i])
        if i < rows:
            for k in (TOWARDS, AWAY, OVERDISPERSION):
                valid &= 0.0 <= given.observation[i, k] <= 1.0
            valid &= given.observation[i, OVERDISPERSION] < 1.0
        elif i < len(given.events) - 2:
            valid &= given.events[i] <= given.events[i + 1]
    return valid


@jit
def is_possible(series: Series) -> bool:
    """Whether the counts have any probability. A grid cannot tell none from very little."""
    if not _is_valid(series):
        return False
    counts = series.counts
    given, origin = series.parameters, series.parameters.events[-1]
    x0 = given.start[0] if series.start == GIVEN else 0.5
    changes = given.events[len(counts) : -1]
    off_0, off_1 = (
        release_time(changes, given.theta[:, 0], origin),
        release_time(changes, given.theta[:, 1], origin),
    )
    for row in range(len(counts)):
        time, n, settings = given.events[row], series.n[row], given.observation[row]
        if counts[row] < 0 or counts[row] > n:
            return False
        carrier, other = counts[row] > 0, counts[row] < n
        if is_tabulated(settings):
            carrier, other = n > 0 and settings[SETTINGS] == -math.inf, n > 0 and settings[-1] == -math.inf
        elif n > 0 and has_likelihoods(settings):
            carrier, other = settings[SETTINGS] == 0.0, settings[SETTINGS + n] == 0.0
        carrier, other = carrier and settings[TOWARDS] == 0.0, other and settings[AWAY] == 0.0
        absent = time < origin or (x0 == 0.0 and time <= off_0)
        fixed = x0 == 1.0 and origin <= time <= off_1
        if (absent and carrier) or (fixed and other) or (series.pool_size[row] == 1 and carrier and other):
            return False
    return True
