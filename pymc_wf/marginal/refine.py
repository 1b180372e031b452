"""Choosing the grid: sweep on finer and finer ones until two in a row agree.

Each level's error is some thirty times smaller than the last's, so agreement to TOLERANCE leaves
the finer far inside 1e-6. The result depends on the arguments alone, never on earlier calls.
The gradient is the coarser level's, at half the cost.
"""

import math
from typing import Any

import numpy as np

from pymc_wf._numba import jit, jit_leaf
from pymc_wf.marginal.backward import Sweep, backward, work
from pymc_wf.marginal.forward import forward
from pymc_wf.marginal.grid import node_count
from pymc_wf.marginal.series import DRAWN, GIVEN, Layout, Series, make_series, unpack
from pymc_wf.model.process import Floats, Ints
from pymc_wf.model.selection import evaluate
from pymc_wf.model.start import release_time

TOLERANCE = 3e-7
APPROACH = 3e-4
MAX_LEVEL = 30  # 24,576 nodes
MAX_SAVED = 5e7  # events × nodes, at 8 bytes each


@jit_leaf
def is_valid(series: Series) -> bool:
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
            valid &= 0.0 <= given.error_rate[i] <= 1.0
        elif i < len(given.events) - 2:
            valid &= given.events[i] <= given.events[i + 1]
    return valid


@jit
def is_possible(series: Series, counts: Ints, segregating: bool) -> bool:
    """Whether the counts have any probability. A grid cannot tell none from very little."""
    given, origin = series.parameters, series.parameters.events[-1]
    x0 = given.start[0] if series.start == GIVEN else 0.5
    changes = given.events[len(counts) : -1]
    off_0, off_1 = (
        release_time(changes, given.theta[:, 0], origin),
        release_time(changes, given.theta[:, 1], origin),
    )
    carriers, others = False, False
    for row in range(len(counts)):
        time, carrier, other = given.events[row], counts[row] > 0, counts[row] < series.n[row]
        absent = time < origin or (x0 == 0.0 and time <= off_0)
        fixed = x0 == 1.0 and origin <= time <= off_1
        mixed = series.pool_size[row] == 1 and carrier and other
        if counts[row] < 0 or counts[row] > series.n[row]:
            return False
        if given.error_rate[row] == 0.0 and ((absent and carrier) or (fixed and other) or mixed):
            return False
        carriers, others = carriers or carrier, others or other
    return not segregating or (carriers and others)


@jit
def affordable(series: Series, level: int, budget: float) -> bool:
    if level > MAX_LEVEL or node_count(level) * len(series.order) > MAX_SAVED:
        return False
    return work(series, level) <= budget


@jit
def _estimate(
    series: Series, counts: Ints, excluded: Ints, complement: bool, level: int
) -> tuple[float, Sweep, Sweep]:
    first = backward(series, counts, complement, level)
    second, total = first, first.total
    if complement:
        second = backward(series, excluded, False, level)
        total -= second.total * math.exp(second.scales[-1])
    return first.scales[-1] + np.log(total), first, second


@jit
def agree(gap: Any, earlier_gap: Any) -> Any:
    """Whether two levels' logs, `gap` apart, settle the matter. A sudden agreement may be chance."""
    return (np.abs(gap) <= TOLERANCE) & (np.abs(earlier_gap) <= APPROACH)


@jit
def refine(
    series: Series,
    counts: Ints,
    excluded: Ints,
    complement: bool,
    level: int,
    budget: float,
    tolerance: float,
) -> tuple[float, Sweep, Sweep]:
    """The log probability of `counts`, or NaN if no affordable grid gives it, and the coarser sweeps.

    With `complement` it is the probability of neither `counts` nor `excluded`, the first sweep's
    less the second's. The caller has checked that level + 1 is affordable.
    """
    previous, first, second = _estimate(series, counts, excluded, complement, level)
    earlier_gap = 0.0
    while True:
        level += 1
        value, finer, finer_second = _estimate(series, counts, excluded, complement, level)
        gap = value - previous
        if abs(gap) <= 0.3 * tolerance and abs(earlier_gap) <= 300.0 * tolerance:
            return value, first, second
        # A value that only alternates with the floor has underflowed, and no finer grid will help.
        alternates = abs(gap) > 1.0 and abs(gap + earlier_gap) < 0.05
        if alternates or not affordable(series, level + 1, budget):
            return math.nan, first, second
        previous, earlier_gap, first, second = value, gap, finer, finer_second


@jit
def _series_log_likelihood(
    series: Series,
    counts: Ints,
    segregating: bool,
    budget: float,
    tolerance: float,
    layout: Layout,
    gradient: Floats,
) -> float:
    if not (is_valid(series) and is_possible(series, counts, segregating)):
        return -math.inf
    level = series.level if tolerance < 1e-4 else max(series.level - 2, 0)
    if not affordable(series, level + 1, budget):
        return math.nan
    value, sweep, _ = refine(series, counts, counts, False, level, budget, tolerance)
    wanted = len(gradient) > 0
    if wanted and math.isfinite(value):
        forward(series, sweep, 1.0, value, unpack(gradient, layout, len(counts)), wanted)
    if not segregating or math.isnan(value):
        return value
    # The likelier way not to segregate is the one that is never subtracted.
    likelier, other = np.zeros(len(counts), np.int64), series.n
    if series.start == GIVEN and series.parameters.start[0] > 0.5:
        likelier, other = other, likelier
    divisor, sweep, excluded = refine(series, likelier, other, segregating, level, budget, tolerance)
    if wanted and math.isfinite(divisor):
        out = unpack(gradient, layout, len(counts))
        forward(series, sweep, -1.0, divisor, out, wanted)
        if excluded.scales[-1] + np.log(abs(excluded.total)) > divisor - 40.0:
            forward(series, excluded, 1.0, divisor, out, wanted)
    return value - divisor


@jit
def log_likelihoods(
    vectors: Floats,
    n: Ints,
    counts: Ints,
    pool_size: Ints,
    layout: Layout,
    segregating: bool,
    budget: float,
    tolerance: float,
    gradients: Floats,
) -> Floats:
    """The log-likelihood of each series: −inf if it is impossible, NaN if it is unresolved.

    `vectors` is (L, P) as `pack` makes it, and the next three are (L, T). The gradients are added
    to `gradients`, which is (L, P), or (L, 0) to do without them.
    """
    values = np.zeros(len(vectors))
    for i in range(len(vectors)):
        series = make_series(vectors[i], layout, n[i], pool_size[i])
        values[i] = _series_log_likelihood(
            series, counts[i], segregating, budget, tolerance, layout, gradients[i]
        )
    return values
