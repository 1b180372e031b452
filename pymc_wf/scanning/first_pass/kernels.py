"""The inner loops of the first pass, in single precision."""

import math

import numpy as np

from pymc_wf._numba import jit, jit_leaf, jit_vector
from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.inputs.reads import FLOOR, WORTH
from pymc_wf.scanning.quick_math import LOG_UNIT, NEGLIGIBLE, quick_exp, quick_log

USUAL_CLASH = math.exp(2.0)  # χ²/2 passes 2 at one stage in twenty, and only the excess is carried on

# The bits of floats of one sign, read as integers, are in the order of their sizes. The kernels find extremes
# among those integers, because the compiler may then use vector instructions.


@jit_vector
def exponentiate(logs: np.ndarray, scales: Floats) -> None:
    """In place, once each row's maximum, which is not positive, has been moved to its scale."""
    floor = np.float32(math.log(NEGLIGIBLE))
    for i in range(len(logs)):
        row = logs[i]
        least = np.int32(0x7FFFFFFF)
        for j in range(len(row)):
            least = min(least, np.int32(np.float32(row[j]).view(np.int32) & 0x7FFFFFFF))
        lift = np.int32(least).view(np.float32)
        scales[i] -= lift
        for j in range(len(row)):
            row[j] = quick_exp(max(row[j] + lift, floor))


@jit_leaf
def observe(
    h: np.ndarray, table: np.ndarray, codes: Ints, scales: Floats, factors: Floats, accord: Floats
) -> None:
    """Multiply each row by its row of the table, and move its maximum to `factors`, and on to `scales`.

    That maximum is small where a stage clashes with the later ones. Clashes in a row add up, as each raises
    the rounding in h's tails. `accord` (2, rows) has what they have left so far, and the least of that.
    """
    floor = np.float32(NEGLIGIBLE)
    for i in range(len(h)):
        row = h[i]
        chances = table[codes[i]]
        most = np.int32(0)
        before = np.int32(0)
        for j in range(len(row)):
            held = max(row[j], floor)
            row[j] = value = held * chances[j]
            before = max(before, np.float32(held).view(np.int32))
            most = max(most, np.float32(value).view(np.int32))
        top = np.int32(most).view(np.float32)
        inverse = np.float32(1.0) / top
        for j in range(len(row)):
            row[j] = max(row[j] * inverse, floor)
        left = max(accord[0, i] * top, 1e-300)
        accord[0, i] = min(left * USUAL_CLASH / np.int32(before).view(np.float32), 1.0)
        accord[1, i] = min(accord[1, i], left)
        factors[i] = factors[i] * top
        if factors[i] < 1e-200:
            scales[i] = scales[i] + math.log(factors[i])
            factors[i] = 1.0


@jit
def product(h: np.ndarray, replicates: int) -> tuple[np.ndarray, Floats]:
    """The product of each run of rows, with a maximum of 1, and the log of its scale."""
    loci = len(h) // replicates
    floor = np.float32(NEGLIGIBLE)
    products = np.empty((loci, h.shape[1]), np.float32)
    logs = np.zeros(loci)
    wide = np.empty(h.shape[1])
    for i in range(loci):
        wide[:] = 1.0
        for replicate in range(replicates):
            row = h[i * replicates + replicate]
            for j in range(len(wide)):
                wide[j] *= max(row[j], floor)
            if replicate % 12 == 11 or replicate == replicates - 1:  # before double precision could underflow
                most = np.int64(0)
                for j in range(len(wide)):
                    most = max(most, np.float64(wide[j]).view(np.int64))
                top = np.int64(most).view(np.float64)
                logs[i] = logs[i] + math.log(top)
                inverse = 1.0 / top
                for j in range(len(wide)):
                    products[i, j] = wide[j] = max(wide[j] * inverse, NEGLIGIBLE)
    return products, logs


@jit_vector
def add_logs(
    reads: np.ndarray,
    series: Ints,
    first: int,
    genotypes: np.ndarray,
    onward: np.ndarray,
    terms: np.ndarray,
    kept: np.ndarray,
    passed: np.ndarray,
) -> None:
    """Share the log chances of the slots from `first` on between `kept` and `passed` (points, series).

    `genotypes` (slots, 3, points) has q², 2pq and p², and `terms` (3, series) is to work in.
    """
    a = terms[0]
    b = terms[1]
    c = terms[2]
    for k in range(len(onward)):
        for i in range(len(series)):
            own = reads[series[i], first + k]
            lift = FLOOR + np.float32(own[WORTH] == 0)  # no reads have the chance 1
            a[i] = own[0] + lift
            b[i] = own[1] + lift
            c[i] = own[2] + lift
        share = onward[k] * LOG_UNIT
        for j in range(len(kept)):
            none = genotypes[k, 0, j]
            one = genotypes[k, 1, j]
            two = genotypes[k, 2, j]
            ours = kept[j]
            theirs = passed[j]
            for i in range(len(series)):
                log = quick_log(a[i] * none + b[i] * one + c[i] * two)
                ours[i] += (LOG_UNIT - share) * log
                theirs[i] += share * log
