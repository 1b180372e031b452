"""A short step of drift and mutation, as two averages.

From frequency x draw m ~ Binomial(N, x), and then the new frequency from Beta(m + θ₁, N − m + θ₂). This is
the neutral transition given that N lineages survive (Sant 2021, equation 4.1). It has the diffusion's own
eigenfunctions and behaviour at the boundaries, and with N + (θ₁ + θ₂)/2 = 2/Δ the logs of its eigenvalues are
the diffusion's times a series in Δ². N need not be whole, as m is counted from the nearer end.

Going back in time, the Beta average takes a table of h to a table over the log odds of m/N, and the binomial
average takes that to h again. Each works from frequency 0 until its peak passes ½, and then from 1.
"""

import math

import numpy as np

from pymc_wf._numba import jit, jit_inner
from pymc_wf.marginal.logscale.peaks import MAX_SIDE, Kernel, integrate
from pymc_wf.marginal.logscale.table import ORDER, Table, collect, deposit, log_sum, make_table, value_at
from pymc_wf.model.process import Floats, Ints

FEWEST = 0.3  # the m of the outermost node
# A binomial that peaks at m differs from an integral by about e^−m, its mass at 0. It is summed unless that
# is within the accuracy by so many log units.
SPARE = 3.0
MAX_TERMS = 160  # of such a sum
# The rows of `nodes`, and of `terms`.
LOG_X, LOG_Y, SLOPE, HEIGHT = range(4)
ODDS, LOG, RATIO = range(3)


@jit_inner
def _stirling(a: float) -> float:
    """What Stirling's formula leaves of log Γ(a)."""
    if a < 20.0:
        return math.lgamma(a) - (a - 0.5) * math.log(a) + a - 0.5 * math.log(2.0 * math.pi)
    r = 1.0 / (a * a)
    return (1.0 / 12.0 - r * (1.0 / 360.0 - r * (1.0 / 1260.0 - r / 1680.0))) / a


@jit_inner
def _log_height(a: float, b: float) -> float:
    """The log of the greatest density of the log odds under Beta(a, b)."""
    return 0.5 * math.log(a * b / (2.0 * math.pi * (a + b))) + _stirling(a + b) - _stirling(a) - _stirling(b)


@jit_inner
def _hull(table: Table, binomial: bool, size: float, logs: Floats, nodes: Floats, hull: Ints) -> int:
    """The nodes at which some kernel's integrand is greatest, in order, and their number.

    Its log there is HEIGHT + SLOPE·(the kernel's natural parameter), so they are an upper convex hull.
    """
    used = 0
    for j in range(nodes.shape[1]):
        z, log_x, log_y = table.first + j * table.spacing, logs[0, j + 1], logs[0, -2 - j]
        slope = size * logs[1, j + 1] if binomial else z
        height = (
            table.differences[0, j]
            + size * log_y * (-1.0 if binomial else 1.0)
            - (slope * z if binomial else 0.0)
        )
        nodes[LOG_X, j], nodes[LOG_Y, j], nodes[SLOPE, j], nodes[HEIGHT, j] = log_x, log_y, slope, height
        while used > 1:
            p, q = hull[used - 2], hull[used - 1]
            rise = (nodes[HEIGHT, q] - nodes[HEIGHT, p]) * (slope - nodes[SLOPE, q])
            if rise > (height - nodes[HEIGHT, q]) * (nodes[SLOPE, q] - nodes[SLOPE, p]):
                break
            used -= 1
        hull[used], used = j, used + 1
    return used


@jit_inner
def _over_nodes(
    table: Table, nodes: Floats, a: float, b: float, peak: int, rule: Floats
) -> tuple[float, int]:
    """The integral of xᵃyᵇh over the log odds, by the trapezoid rule on the nodes and beyond them."""
    values, size = table.differences[0], nodes.shape[1]
    height, total, used = a * nodes[LOG_X, peak] + b * nodes[LOG_Y, peak] + values[peak], 0.0, 0
    rest = 1.0 / math.expm1((a + 1.0) * table.spacing)  # the sum over further nodes of what is linear in x
    for side in range(-1, 2, 2):
        j, term = peak + max(side, 0), 1.0
        while 0 <= j < size and term > table.accuracy:
            term = math.exp(a * nodes[LOG_X, j] + b * nodes[LOG_Y, j] + values[j] - height)
            term *= 1.0 + rest if j == 0 else 1.0
            rule[0, used], rule[1, used] = table.first + j * table.spacing, term
            total, used, j = total + term, used + 1, j + side
    height += math.log(total * table.spacing)
    if a > 3.0:
        return height, used
    end = (
        table.bottom
        + a * table.first
        + math.log(table.spacing * (1.0 / math.expm1(a * table.spacing) - rest))
    )
    rule[0, used], rule[1, used] = -math.inf, total * math.exp(min(end - height, 600.0))
    return log_sum(height, end), used + 1


@jit_inner
def _beta(
    table: Table, nodes: Floats, a: float, b: float, peak: int, reach: float, rule: Floats
) -> tuple[float, int]:
    """The log of h's mean under Beta(a, b), less `_log_height`."""
    size, values = a + b, table.differences[0]
    if 0 < peak < len(values) - 1:
        bend = size * (nodes[LOG_Y, peak - 1] - 2.0 * nodes[LOG_Y, peak] + nodes[LOG_Y, peak + 1])
        if bend + 2.0 * table.differences[2, peak - 1] < -reach * reach:
            kernel = Kernel(False, size, math.log(a / b), a / size, b / size)
            return integrate(table, kernel, table.first + peak * table.spacing, reach, rule)
    value, used = _over_nodes(table, nodes, a, b, peak, rule)
    return value + a * math.log1p(b / a) + b * math.log1p(a / b), used


@jit_inner
def _extend(table: Table, size: float, terms: Floats, m: int) -> None:
    """Work out the binomial sum's coefficient of oddsᵐ, given the one before."""
    log_p, log_q = math.log(m / size), math.log1p(-m / size)
    terms[ODDS, m] = log_p - log_q
    terms[LOG, m] = value_at(table, log_p - log_q) - math.log(size) - (m + 1) * log_p - (size - m + 1) * log_q
    terms[RATIO, m] = math.exp(max(min(terms[LOG, m] - terms[LOG, m - 1], 300.0), -300.0))


@jit_inner
def _binomial_sum(
    table: Table, size: float, z: float, peak: int, terms: Floats, rule: Floats
) -> tuple[float, int]:
    """The log of Σ C(N, m)·oddsᵐ·(the table at m). terms[ODDS, 0] counts the columns that are worked out."""
    odds, total, used, last = math.exp(z), 0.0, 0, int(min(size - FEWEST, MAX_TERMS - 1))
    for side in range(1, -2, -2):
        m, term = peak + min(side, 0), 1.0
        while 0 < m <= last and term > table.accuracy:
            while terms[ODDS, 0] < m:
                terms[ODDS, 0] += 1.0
                _extend(table, size, terms, int(terms[ODDS, 0]))
            if m != peak:
                term *= terms[RATIO, m] * odds if side > 0 else 1.0 / (terms[RATIO, m + 1] * odds)
            rule[0, used], rule[1, used], total, used, m = (
                terms[ODDS, m],
                term,
                total + term,
                used + 1,
                m + side,
            )
    height = terms[LOG, peak] + peak * z + math.log(total)
    ratio = math.exp(min(table.bottom - height, 600.0))
    rule[0, used], rule[1, used] = -math.inf, total * ratio
    return max(height + math.log1p(ratio), table.bottom), used + 1


@jit
def node_logs(count: int, spacing: float) -> Floats:
    """log x and x at frequency 0, at `count` nodes and at 1. Reversed, they are those of 1 − x."""
    logs = np.zeros((2, count + 2))
    logs[0, 0], logs[1, -1] = -math.inf, 1.0
    for j in range(count // 2):
        z = (j - 0.5 * (count - 1)) * spacing
        odds = math.exp(z)
        logs[0, count - j], logs[1, count - j] = -math.log1p(odds), 1.0 / (1.0 + odds)
        logs[0, j + 1], logs[1, j + 1] = z + logs[0, count - j], odds / (1.0 + odds)
    return logs


@jit
def average(
    values: Floats,
    binomial: bool,
    step: Floats,
    logs: Floats,
    spacing: float,
    accuracy: float,
    count: int,
    masses: Floats,
    out: Floats,
) -> Floats:
    """One of the two averages of a table, as a table of `count` nodes. `step` is N, θ₁ and θ₂.

    `logs` is `node_logs` for the longer table, that of h. The shorter includes, at its nodes, the factor by
    which a binomial as a density in the log odds exceeds `peaks`' kernel.

    Given `masses` on the new table, only entries with mass are found, and the masses are spread to the old
    table's, in `out`, unless that is empty.
    """
    lineages, size, whole = step[0], len(values) - 2, logs.shape[1] - 2
    found, rule = np.zeros(count + 2), np.empty((2, size + MAX_TERMS + 2 * MAX_SIDE))
    nodes, hull, terms = np.empty((4, size)), np.zeros(size, np.int64), np.zeros((3, MAX_TERMS))
    own, new = logs[:, (whole - size) // 2 : (whole + size) // 2 + 2], logs[:, (whole - count) // 2 :]
    reach, done = math.sqrt(-14.0 / math.log(accuracy)), 0
    few = SPARE - math.log(accuracy)
    for flipped in range(2):
        table, near, far = (
            make_table(values, flipped == 1, spacing, accuracy),
            step[1 + flipped],
            step[2 - flipped],
        )
        pulls = np.zeros((ORDER if len(out) else 0, size + 1))
        corners = _hull(table, binomial, lineages if binomial else lineages + near + far, own, nodes, hull)
        corner, terms[ODDS, 0], limit = 0, 0.0, count + 1 - done
        for i in range(limit + 1 if flipped else limit):
            z, target = (i - 0.5 * (count + 1)) * spacing, count + 1 - i if flipped else i
            x, y = (new[1, i], new[1, count + 1 - i]) if i else (0.0, 1.0)
            natural = z if binomial else lineages * x + near
            while (i or not binomial) and corner + 1 < corners:
                p, q = hull[corner], hull[corner + 1]
                if nodes[HEIGHT, q] - nodes[HEIGHT, p] + natural * (nodes[SLOPE, q] - nodes[SLOPE, p]) < 0.0:
                    break
                corner += 1
            peak = hull[corner]
            if i and not flipped and 2 * peak >= size:
                break
            done += 1
            if len(masses) and masses[target] == 0.0:
                continue
            if i == 0 and (binomial or near == 0.0):
                value, used, rule[0, 0], rule[1, 0] = table.bottom, 1, -math.inf, 1.0
            elif not binomial:
                value, used = _beta(table, nodes, natural, lineages * y + far, peak, reach, rule)
                height = _log_height(natural, lineages * y + far)
                value += height
                if i:
                    value += _log_height(lineages * x, lineages * y) if near + far else height
            elif nodes[SLOPE, peak] < few:
                value, used = _binomial_sum(table, lineages, z, max(int(nodes[SLOPE, peak]), 1), terms, rule)
                value += lineages * new[0, count + 1 - i]
            else:
                value, used = integrate(
                    table, Kernel(True, lineages, z, x, y), table.first + peak * spacing, reach, rule
                )
            found[target] = value
            if len(out):
                _spread(table, rule, used, masses[target], pulls)
        if len(out):
            collect(pulls, flipped == 1, out)
    return found


@jit_inner
def _spread(table: Table, rule: Floats, used: int, mass: float, pulls: Floats) -> None:
    total = 0.0
    for k in range(used):
        total += rule[1, k]
    for k in range(used):
        deposit(table, rule[0, k], mass * rule[1, k] / total, pulls)
