"""A function's logs at evenly spaced log odds, and their interpolation.

`values` holds the log at frequency 0, at an even number of nodes that are symmetric about ½, and at 1.
Beyond the outermost nodes the function itself is linear in the frequency.

The log has a corner wherever one way to explain the counts overtakes another. So each cell's polynomial takes
its nodes one at a time, from the other side if the central choice is much rougher (the "essentially
non-oscillatory" rule), and stops once its terms are negligible or no longer shrink.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_wf._numba import jit, jit_inner
from pymc_wf.model.process import Floats, Ints

ORDER = 16
BIAS = 8.0  # how much rougher the central choice must be to be passed over


class Table(NamedTuple):
    differences: Floats  # (ORDER, nodes): divided differences for unit spacing
    bottom: float  # the log at frequency 0
    top: float  # and at 1
    first: float  # the log odds of the first node
    spacing: float
    accuracy: float
    # Each cell's polynomial in Newton's form, (nodes, ORDER), made when it is first needed.
    coefficients: Floats
    knots: Floats  # from the cell's first node
    terms: Ints  # (nodes,): 0 until then


@jit
def make_table(values: Floats, flipped: bool, spacing: float, accuracy: float) -> Table:
    """`flipped` exchanges the two alleles."""
    size = len(values) - 2
    differences, terms = np.empty((ORDER, size)), np.zeros(size, np.int64)
    for j in range(size):
        differences[0, j] = values[size - j if flipped else j + 1]
    for k in range(1, ORDER):
        row, above, inverse = differences[k], differences[k - 1], 1.0 / k
        for j in range(size - k):
            row[j] = (above[j + 1] - above[j]) * inverse
    bottom, top = (values[-1], values[0]) if flipped else (values[0], values[-1])
    first, coefficients, knots = -0.5 * (size - 1) * spacing, np.empty((size, ORDER)), np.empty((size, ORDER))
    return Table(differences, bottom, top, first, spacing, accuracy, coefficients, knots, terms)


@jit_inner
def _fit(table: Table, cell: int) -> None:
    differences, coefficients, knots = table.differences, table.coefficients[cell], table.knots[cell]
    coefficients[0], coefficients[1] = differences[0, cell], differences[1, cell]
    knots[0], knots[1] = 0.0, 1.0
    left, terms, product = cell, 2, 0.25
    last, second_last, third_last = math.inf, math.inf, math.inf  # the terms' sizes at the cell's middle
    while terms < ORDER and max(last, second_last) > table.accuracy:
        leftward = abs(differences[terms, left - 1]) if left > 0 else math.inf
        rightward = abs(differences[terms, left]) if left + terms < differences.shape[1] else math.inf
        go_left = (
            leftward <= BIAS * rightward if 2 * (cell - left) + 2 < terms else BIAS * leftward < rightward
        )
        size = product * (leftward if go_left else rightward)
        if not size <= 0.7 * max(last, second_last, third_last):
            break
        left -= go_left
        coefficients[terms] = differences[terms, left]
        knots[terms] = left - cell + (0 if go_left else terms)
        product *= abs(knots[terms] - 0.5)
        terms, last, second_last, third_last = terms + 1, size, last, second_last
    table.terms[cell] = terms


@jit_inner
def _enter(table: Table, z: float) -> tuple[int, float]:
    """The cell that holds z, fitted, and z in spacings from its first node."""
    position = (z - table.first) / table.spacing
    cell = max(min(int(position), table.differences.shape[1] - 2), 0)
    if table.terms[cell] == 0:
        _fit(table, cell)
    return cell, position - cell


@jit_inner
def log_sum(a: float, b: float) -> float:
    top = max(a, b)
    return top + math.log1p(math.exp(min(a, b) - top)) if min(a, b) > top - 40.0 else top


@jit_inner
def _beyond(table: Table, z: float) -> tuple[float, float]:
    """The logs of the parts that the end and the outermost node give to the function at z, between them."""
    gap = -abs(z) - table.first
    end, node = (table.bottom, table.differences[0, 0]) if z < 0.0 else (table.top, table.differences[0, -1])
    return end + math.log(-math.expm1(gap)), node + gap


@jit_inner
def value_at(table: Table, z: float) -> float:
    if abs(z) > -table.first:
        end, node = _beyond(table, z)
        return log_sum(end, node)
    (cell, t), value = _enter(table, z), 0.0
    for k in range(table.terms[cell] - 1, -1, -1):
        value = value * (t - table.knots[cell, k]) + table.coefficients[cell, k]
    return value


@jit_inner
def derivatives_at(table: Table, z: float) -> tuple[float, float, float, float, float]:
    """The value and four derivatives at a z among the nodes."""
    (cell, t), unit = _enter(table, z), 1.0 / table.spacing
    c0, c1, c2, c3, c4 = 0.0, 0.0, 0.0, 0.0, 0.0
    for k in range(table.terms[cell] - 1, -1, -1):
        gap = t - table.knots[cell, k]
        c0, c1, c2, c3, c4 = (
            c0 * gap + table.coefficients[cell, k],
            c1 * gap + c0,
            c2 * gap + c1,
            c3 * gap + c2,
            c4 * gap + c3,
        )
    return c0, c1 * unit, 2.0 * c2 * unit**2, 6.0 * c3 * unit**3, 24.0 * c4 * unit**4


@jit_inner
def deposit(table: Table, z: float, mass: float, pulls: Floats) -> None:
    """The transpose of `value_at`. `pulls` is like `differences`, and its last column is the two ends."""
    if abs(z) > -table.first:
        end, node = _beyond(table, z)
        share = 1.0 / (1.0 + math.exp(min(end - node, 700.0))) if node > -math.inf else 0.0
        pulls[0, 0 if z < 0.0 else -2] += mass * share
        pulls[0 if z < 0.0 else 1, -1] += mass * (1.0 - share)
        return
    (cell, t), left = _enter(table, z), 0.0
    for k in range(table.terms[cell]):
        left = min(left, table.knots[cell, k])
        pulls[k, cell + int(left)] += mass
        mass *= t - table.knots[cell, k]


@jit_inner
def collect(pulls: Floats, flipped: bool, masses: Floats) -> None:
    """The transpose of `make_table`: add what was deposited to `masses`, which is like `values`."""
    size = len(masses) - 2
    for k in range(ORDER - 1, 0, -1):
        for j in range(size - k):
            pulls[k - 1, j + 1] += pulls[k, j] / k
            pulls[k - 1, j] -= pulls[k, j] / k
    for j in range(size):
        masses[size - j if flipped else j + 1] += pulls[0, j]
    masses[-1 if flipped else 0] += pulls[0, size]
    masses[0 if flipped else -1] += pulls[1, size]


@jit
def interpolate(
    values: Floats, spacing: float, accuracy: float, z: Floats, masses: Floats, out: Floats
) -> Floats:
    """The logs at the log odds z, which may be infinite. Any `masses` at z are spread to `out`."""
    table, found = make_table(values, False, spacing, accuracy), np.empty(len(z))
    pulls = np.zeros((ORDER if len(masses) else 0, len(values) - 1))
    for i in range(len(z)):
        found[i] = value_at(table, z[i])
        if len(masses) and masses[i] != 0.0:
            deposit(table, z[i], masses[i], pulls)
    if len(masses):
        collect(pulls, False, out)
    return found
