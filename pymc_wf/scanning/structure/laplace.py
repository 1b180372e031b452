"""The most probable frequency paths of several ancestries at one locus, and the likelihood near them.

From knot to knot selection moves each ancestry's log odds, and drift adds a Gaussian step of variance
Δ/(x(1−x)), with x from the paths fitted under free selection. The unknowns are the log odds, knot by knot;
then the effects of any axes and covariates, each with a standard normal prior; and then σ. People of one
population are the case of one ancestry.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_wf._numba import jit, jit_leaf
from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.structure.calls import CallTerms, Parabola, People, calls_of, expand

# Standard deviations of the normal prior on the log odds at the middle knot: of a part that the ancestries
# share, and of each one's own. Where an ancestry is seen only early or late, a narrow prior says something of
# σ. That steadies the estimate, but it would make p-values cautious, so the test takes a wide one.
SHARED_SD = 10.0
OWN_SD = 3.0
OWN_SD_IN_TEST = 10.0
# In any log odds or effect: a longer step of Fisher scoring can overshoot where an allele is rare.
MAX_STEP = 3.0
MAX_ITERATIONS = 60  # halved steps included; most loci take under five
TOLERANCE = 1e-3  # on the gain that a further step promises; most of that gain is then allowed for
END_TOLERANCE = 0.02  # the same where the height only places an interval's end
ROUGH_TOLERANCE = 0.3  # and where the paths only set the steps' law
REWEIGHINGS = 3  # of the steps' law from the fitted paths
FIXED = 1e-7  # a prior this much narrower than the limit holds σ fixed


class KnotLayout(NamedTuple):
    people: People
    drifts: Floats  # (knots − 1,): Δ
    pushes: Floats  # (knots − 1,): half the time under selection
    eta: Floats  # (2,)
    limit: float  # on |σ|


class StructuredLocus(NamedTuple):
    calls: CallTerms
    precision: Floats  # (knots − 1, ancestries): of each step
    speed: Floats  # (knots − 1, ancestries): each step's mean at σ = 1
    own_sd: float


class Summit(NamedTuple):
    state: Floats
    height: float
    factor: Floats  # Cholesky's, of the information there


@jit
def weigh(layout: KnotLayout, locus: StructuredLocus, state: Floats) -> None:
    """Set the steps' law from the paths. A rare allele's variance is capped, at 4 over the whole series."""
    width = locus.speed.shape[1]
    least = min(layout.drifts.sum() / 4, 0.1)
    for j in range(len(layout.drifts)):
        for k in range(width):
            x = 1.0 / (1.0 + math.exp(-0.5 * (state[j * width + k] + state[(j + 1) * width + k])))
            locus.precision[j, k] = max(x * (1.0 - x), least, 1e-4) / layout.drifts[j]
            locus.speed[j, k] = layout.pushes[j] * (layout.eta[0] + layout.eta[1] * x)


@jit_leaf
def _prior(
    locus: StructuredLocus, state: Floats, mean: float, sd: float, gradient: Floats, information: Floats
) -> float:
    """The log density of the paths and of σ ~ Normal(mean, sd), but for constants; adds to its parabola."""
    (steps, width) = locus.speed.shape
    last = len(state) - 1
    gradient[last] = (mean - state[last]) / sd**2
    information[last, last] = 1.0 / sd**2
    total = -0.5 * ((state[last] - mean) / sd) ** 2
    for effect in range((steps + 1) * width, last):
        total -= 0.5 * state[effect] ** 2
        gradient[effect] -= state[effect]
        information[effect, effect] += 1.0
    middle = steps // 2 * width
    pooling = SHARED_SD**2 / (locus.own_sd**2 + width * SHARED_SD**2)
    for k in range(width):
        for m in range(width):
            precision = ((k == m) - pooling) / locus.own_sd**2
            total -= 0.5 * precision * state[middle + k] * state[middle + m]
            gradient[middle + k] -= precision * state[middle + m]
            information[middle + k, middle + m] += precision
        for j in range(steps):
            a = j * width + k
            b = (j + 1) * width + k
            precision = locus.precision[j, k]
            speed = locus.speed[j, k]
            miss = state[b] - state[a] - speed * state[last]
            total -= 0.5 * precision * miss**2
            gradient[a] += precision * miss
            gradient[b] -= precision * miss
            gradient[last] += precision * miss * speed
            information[a, a] += precision
            information[b, b] += precision
            information[b, a] -= precision
            information[last, a] += precision * speed
            information[last, b] -= precision * speed
            information[last, last] += precision * speed**2
    return total


@jit_leaf
def _solve(matrix: Floats, vector: Floats, band: int, banded: int) -> None:
    """Solve in place; the matrix, whose first `banded` rows have that `band`, becomes its Cholesky factor."""
    size = len(vector)
    for i in range(size):
        first = max(i - band, 0) if i < banded else 0
        for j in range(first, i + 1):
            value = matrix[i, j]
            for k in range(first if j >= banded else max(first, j - band), j):
                value -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = value / matrix[j, j] if j < i else math.sqrt(max(value, 1e-14 * matrix[i, i]))
        for j in range(first, i):
            vector[i] -= matrix[i, j] * vector[j]
        vector[i] /= matrix[i, i]
    for i in range(size - 1, -1, -1):
        vector[i] /= matrix[i, i]
        for j in range(max(i - band, 0) if i < banded else 0, i):
            vector[j] -= matrix[i, j] * vector[i]


@jit
def climb(locus: StructuredLocus, near: Parabola, mean: float, sd: float, tolerance: float) -> Summit:
    """Fisher scoring from `near`, which it moves. The last step is only taken on the parabola."""
    steps, width = locus.speed.shape
    state = near.at
    best = -math.inf
    promised = 0.0
    step = np.zeros_like(state)
    gradient = near.gradient
    factor = near.information
    for iteration in range(MAX_ITERATIONS):
        if iteration:
            state += step
            expand(locus.calls, near)
        gradient = near.gradient.copy()
        factor = near.information.copy()
        value = near.value[0] + _prior(locus, state, mean, sd, gradient, factor)
        if not value >= best - 1e-9 and iteration < MAX_ITERATIONS - 1:
            state -= step
            step *= 0.5
            continue
        best = value
        step = gradient.copy()
        _solve(factor, step, 2 * width - 1, (steps + 1) * width)
        promised = 0.5 * (step * gradient).sum()
        step *= min(1.0, MAX_STEP / (np.abs(step[:-1]).max() + 1e-300))
        if promised < tolerance:
            break
    return Summit(state + step, best + promised, factor)


@jit
def log_marginal(locus: StructuredLocus, summit: Summit, sd: float) -> float:
    volume = 0.5 * np.log(locus.precision).sum() - math.log(sd) - np.log(np.diag(summit.factor)).sum()
    return summit.height + volume


@jit
def free_fit(
    layout: KnotLayout, n: Ints, found: Floats, reads: np.ndarray
) -> tuple[StructuredLocus, Parabola, Summit]:
    """The locus with its steps' law, and the best paths and σ."""
    steps = len(layout.drifts)
    width = layout.people.shares.shape[1]
    calls = calls_of(layout.people, steps + 1, n, found, reads)
    size = (steps + 1) * width + len(calls.loadings) + 1
    locus = StructuredLocus(calls, np.empty((steps, width)), np.empty((steps, width)), OWN_SD)
    state = np.full(size, math.log((found.sum() + 0.5) / ((n - found).sum() + 0.5)))
    state[(steps + 1) * width :] = 0.0
    near = Parabola(state, np.empty(1), np.empty(size), np.empty((size, size)))
    expand(calls, near)
    for _ in range(REWEIGHINGS - 1):
        weigh(layout, locus, state)
        state = climb(locus, near, 0.0, layout.limit, ROUGH_TOLERANCE).state
    weigh(layout, locus, state)
    return locus, near, climb(locus, near, 0.0, layout.limit, TOLERANCE)


@jit
def held_fit(
    layout: KnotLayout, locus: StructuredLocus, near: Parabola, sigma: float, tolerance: float
) -> Summit:
    """The maximum with σ held, under the same weak prior on σ as the free fit's."""
    near.at[-1] = sigma
    state, height, factor = climb(locus, near, sigma, FIXED * layout.limit, tolerance)
    state[-1] = sigma
    return Summit(state, height - 0.5 * (sigma / layout.limit) ** 2, factor)


@jit
def interval_end(
    layout: KnotLayout, locus: StructuredLocus, near: Parabola, best: Summit, reach: float, drop: float
) -> float:
    """Where the height has fallen by `drop`; it is thought to be `reach` from the best σ."""
    own = Parabola(near.at.copy(), near.value.copy(), near.gradient.copy(), near.information.copy())
    for _ in range(8):
        sigma = min(max(best.state[-1] + reach, -layout.limit), layout.limit)
        fall = best.height - held_fit(layout, locus, own, sigma, END_TOLERANCE).height
        ratio = math.sqrt(drop / max(fall, 1e-6))
        if ratio > 1.0 and abs(sigma) == layout.limit:
            return math.copysign(math.inf, reach)
        reach = (sigma - best.state[-1]) * ratio
        if abs(ratio - 1.0) < 0.05:
            break
    return best.state[-1] + reach


@jit
def within_limit(layout: KnotLayout, locus: StructuredLocus, near: Parabola, best: Summit) -> Summit:
    if abs(best.state[-1]) <= layout.limit:
        return best
    return held_fit(layout, locus, near, math.copysign(layout.limit, best.state[-1]), TOLERANCE)
