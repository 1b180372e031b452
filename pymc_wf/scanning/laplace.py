"""The most probable frequency paths of several ancestries at one locus, and the likelihood near them.

Each ancestry's log odds is a straight line between knots. From knot to knot selection moves it, and drift
adds a Gaussian step of variance Δ/(x(1−x)), with x from the paths fitted under free selection. A person's
call is a draw from the mixture of the ancestries' frequencies. The unknowns are the log odds, knot by knot,
and then σ.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_wf._numba import jit
from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.reads import WORTH, chance_of

LEVEL_SD = 4.0  # of the normal prior on each ancestry's log odds at the middle knot
MAX_STEP = 3.0  # in any log odds
MAX_ITERATIONS = 60
TOLERANCE = 2e-4  # on the gain that a further step promises
REWEIGHINGS = 3
FIXED = 1e-7  # a prior this much narrower than the limit holds σ fixed


class Layout(NamedTuple):
    before: Ints  # (slots,): the knot at or before each slot, never the last
    onward: Floats  # and the slot's place from there to the next, from 0 to 1
    shares: Floats  # (slots, ancestries)
    drifts: Floats  # (knots − 1,): Δ
    pushes: Floats  # (knots − 1,): half the time under selection
    eta: Floats  # (2,)
    errors: Floats  # (2, slots)
    limit: float  # on |σ|


class AdmixedLocus(NamedTuple):
    n: Ints
    found: Floats
    reads: np.ndarray  # (slots, 4), or empty
    precision: Floats  # (knots − 1, ancestries): of each step
    speed: Floats  # (knots − 1, ancestries): each step's mean at σ = 1


@jit
def _weigh(layout: Layout, locus: AdmixedLocus, state: Floats) -> None:
    """Set the steps' law from the paths. A rare allele's variance is capped, at 4 over the whole series."""
    width, least = layout.shares.shape[1], min(layout.drifts.sum() / 4, 0.1)
    for j in range(len(layout.drifts)):
        for k in range(width):
            x = 1.0 / (1.0 + math.exp(-0.5 * (state[j * width + k] + state[(j + 1) * width + k])))
            locus.precision[j, k] = max(x * (1.0 - x), least, 1e-4) / layout.drifts[j]
            locus.speed[j, k] = layout.pushes[j] * (layout.eta[0] + layout.eta[1] * x)


@jit
def _calls(
    layout: Layout, locus: AdmixedLocus, state: Floats, gradient: Floats, information: Floats
) -> float:
    """The calls' log probability; adds its gradient, and the lower triangle of its Fisher information."""
    width = layout.shares.shape[1]
    slopes, total, product = np.empty(2 * width), 0.0, 1.0
    for i in range(len(locus.n)):
        n, found = locus.n[i], locus.found[i]
        if n == 0:
            continue
        first, onward, p = layout.before[i] * width, layout.onward[i], layout.errors[0, i]
        keep, worth = 1.0 - p - layout.errors[1, i], float(n)
        for k in range(width):
            x = 1.0 / (1.0 + math.exp(-(1.0 - onward) * state[first + k] - onward * state[first + width + k]))
            part = keep * layout.shares[i, k] * x
            p += part
            slopes[k], slopes[width + k] = part * (1.0 - x) * (1.0 - onward), part * (1.0 - x) * onward
        p = min(max(p, 1e-14), 1.0 - 1e-14)
        weight = 1.0 / (p * (1.0 - p))
        score = (found - n * p) * weight
        if len(locus.reads) and locus.reads[i, WORTH] > 0:
            chance, score, _ = chance_of(locus.reads[i, 0], locus.reads[i, 1], locus.reads[i, 2], p)
            product, worth = product * chance, locus.reads[i, WORTH]
        elif n == 1:  # spares a logarithm
            product *= p if found else 1.0 - p
        else:
            total += found * math.log(p) + (n - found) * math.log1p(-p)
        if product < 1e-100:
            total, product = total + math.log(product), 1.0
        for a in range(2 * width):
            gradient[first + a] += score * slopes[a]
            scaled = worth * weight * slopes[a]
            for b in range(a + 1):
                information[first + a, first + b] += scaled * slopes[b]
    return total + math.log(product)


@jit
def _prior(
    layout: Layout,
    locus: AdmixedLocus,
    state: Floats,
    mean: float,
    sd: float,
    gradient: Floats,
    information: Floats,
) -> float:
    """The same for the paths and for σ, which is Normal(mean, sd), without the normalising constants."""
    width, last = layout.shares.shape[1], len(state) - 1
    gradient[last], information[last, last] = (mean - state[last]) / sd**2, 1.0 / sd**2
    total = -0.5 * ((state[last] - mean) / sd) ** 2
    for k in range(width):
        middle = len(layout.drifts) // 2 * width + k
        total -= 0.5 * (state[middle] / LEVEL_SD) ** 2
        gradient[middle] -= state[middle] / LEVEL_SD**2
        information[middle, middle] += 1.0 / LEVEL_SD**2
        for j in range(len(layout.drifts)):
            a, b, precision, speed = (
                j * width + k,
                (j + 1) * width + k,
                locus.precision[j, k],
                locus.speed[j, k],
            )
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


@jit
def _solve(matrix: Floats, vector: Floats, band: int) -> None:
    """Solve in place; the matrix, banded but for its last row, becomes its Cholesky factor."""
    size = len(vector)
    for i in range(size):
        first = max(i - band, 0) if i < size - 1 else 0
        for j in range(first, i + 1):
            value = matrix[i, j]
            for k in range(first if j == size - 1 else max(first, j - band), j):
                value -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = value / matrix[j, j] if j < i else math.sqrt(max(value, 1e-14 * matrix[i, i]))
        for j in range(first, i):
            vector[i] -= matrix[i, j] * vector[j]
        vector[i] /= matrix[i, i]
    for i in range(size - 1, -1, -1):
        vector[i] /= matrix[i, i]
        for j in range(max(i - band, 0) if i < size - 1 else 0, i):
            vector[j] -= matrix[i, j] * vector[i]


@jit
def _climb(
    layout: Layout, locus: AdmixedLocus, state: Floats, mean: float, sd: float, tolerance: float
) -> tuple[float, float, float]:
    """Fisher scoring, in place. It gives the maximum, the log marginal likelihood, and σ's standard error."""
    size = len(state)
    gradient, step, information = np.empty(size), np.zeros(size), np.empty((size, size))
    best, promised = -math.inf, 0.0
    for iteration in range(MAX_ITERATIONS):
        gradient[:], information[:] = 0.0, 0.0
        value = _prior(layout, locus, state, mean, sd, gradient, information)
        value += _calls(layout, locus, state, gradient, information)
        if not value >= best - 1e-9 and iteration < MAX_ITERATIONS - 1:
            step *= 0.5
            state -= step
            continue
        best, step[:] = value, gradient
        _solve(information, step, 2 * layout.shares.shape[1])
        promised = 0.5 * (step * gradient).sum()
        step *= min(1.0, MAX_STEP / (np.abs(step[:-1]).max() + 1e-300))
        state += step
        if promised < tolerance:
            break
    volume = 0.5 * np.log(locus.precision).sum() - math.log(sd)
    for i in range(size):
        volume -= math.log(information[i, i])
    return best + promised, best + promised + volume, 1.0 / information[-1, -1]


@jit
def _free_fit(
    layout: Layout, n: Ints, found: Floats, reads: np.ndarray
) -> tuple[AdmixedLocus, Floats, float, float]:
    """The locus with its steps' law, its best state, the height there, and σ's standard error."""
    shape = len(layout.drifts), layout.shares.shape[1]
    locus = AdmixedLocus(n, found, reads, np.empty(shape), np.empty(shape))
    state = np.full((shape[0] + 1) * shape[1] + 1, math.log((found.sum() + 0.5) / ((n - found).sum() + 0.5)))
    state[-1] = top = error = 0.0
    for round in range(REWEIGHINGS):
        _weigh(layout, locus, state)
        top, _, error = _climb(
            layout, locus, state, 0.0, layout.limit, TOLERANCE if round == REWEIGHINGS - 1 else 0.3
        )
    return locus, state, top, error


@jit
def _height_at(layout: Layout, locus: AdmixedLocus, state: Floats, sigma: float) -> float:
    """The maximum with σ held, under the same weak prior on σ as the free fit's."""
    state[-1] = sigma
    return (
        _climb(layout, locus, state, sigma, FIXED * layout.limit, TOLERANCE)[0]
        - 0.5 * (sigma / layout.limit) ** 2
    )


@jit
def _end(layout: Layout, locus: AdmixedLocus, best: Floats, top: float, reach: float, drop: float) -> float:
    """Where the height has fallen by `drop`; it is thought to be `reach` from the best σ."""
    state = best.copy()
    for _ in range(8):
        sigma = min(max(best[-1] + reach, -layout.limit), layout.limit)
        ratio = math.sqrt(drop / max(top - _height_at(layout, locus, state, sigma), 1e-6))
        if ratio > 1.0 and abs(sigma) == layout.limit:
            return math.copysign(math.inf, reach)
        reach = (sigma - best[-1]) * ratio
        if abs(ratio - 1.0) < 0.05:
            break
    return best[-1] + reach


@jit
def fit_loci(layout: Layout, n: Ints, found: Floats, reads: np.ndarray, drop: float) -> tuple[Floats, Floats]:
    """The fields of `Profiles` (5, loci), and the neutral first log odds. A `drop` of 0 skips the ends."""
    results, starts = np.zeros((5, len(n))), np.empty((len(n), layout.shares.shape[1]))
    for i in range(len(n)):
        locus, state, top, error = _free_fit(layout, n[i], found[i], reads[i])
        if abs(state[-1]) > layout.limit:
            top = _height_at(layout, locus, state, math.copysign(layout.limit, state[-1]))
            state[-1] = math.copysign(layout.limit, state[-1])
        results[0, i], results[3, i] = state[-1], top
        for side in range(2 * (drop > 0)):
            results[1 + side, i] = _end(
                layout, locus, state, top, (2 * side - 1) * math.sqrt(2 * drop) * error, drop
            )
        results[4, i] = _height_at(layout, locus, state, 0.0)
        starts[i] = state[: starts.shape[1]]
    return results, starts


@jit
def marginal_likelihoods(
    layout: Layout, n: Ints, found: Floats, reads: np.ndarray, sds: Floats, drifts: Floats
) -> Floats:
    """The logs (loci, cases): σ ~ Normal(0, sd) for each of `sds`, then σ = 0 for each row of `drifts`.

    Those rows are close to the layout's own, and all use the calls' curvature at its neutral paths.
    """
    logs, held = np.empty((len(n), len(sds) + len(drifts))), FIXED * layout.limit
    for i in range(len(n)):
        locus, state, _, _ = _free_fit(layout, n[i], found[i], reads[i])
        for case, sd in enumerate(sds):
            logs[i, case] = _climb(layout, locus, state, 0.0, sd, 10 * TOLERANCE)[1]
        _height_at(layout, locus, state, 0.0)
        weights = locus.precision * layout.drifts.reshape(-1, 1)
        for case in range(len(drifts)):
            locus.precision[:] = weights / drifts[case].reshape(-1, 1)
            logs[i, len(sds) + case] = _climb(layout, locus, state.copy(), 0.0, held, math.inf)[1]
    return logs
