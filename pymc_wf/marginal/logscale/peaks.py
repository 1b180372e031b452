"""The integral of a narrow kernel times a tabulated function, in logs.

Both kernels are exp(−size·KL(p‖x)), for the Kullback-Leibler divergence of two frequencies. A Beta density is
that as a function of x's log odds, and a binomial is that as a function of p's. The integrand has one peak,
which may be far from the kernel's centre and far narrower than a cell of the table.

Each rule records its points and their shares of the integral in `rule`, for the transpose.
"""

import math
from typing import NamedTuple

from numpy.polynomial.hermite_e import hermegauss

from pymc_wf._numba import jit_inner
from pymc_wf.marginal.logscale.table import Table, derivatives_at, value_at
from pymc_wf.model.process import Floats

MAX_SIDE = 60  # points on each side of a peak
_ROOTS, _WEIGHTS = hermegauss(7)


class Kernel(NamedTuple):
    binomial: bool
    size: float
    centre: float  # the log odds of the frequency that is held fixed,
    rare: float  # that frequency, and one minus it
    common: float


@jit_inner
def _kernel(kernel: Kernel, offset: float) -> tuple[float, float, float]:
    """Its log at an offset from the centre, the frequency there, and how far that is from the centre's."""
    if offset > -1.0:  # the usual case, in which the divergence keeps its digits however small it is
        grown = math.expm1(offset)
        factor, total, log_total = 1.0 + grown, 1.0 + kernel.rare * grown, math.log1p(kernel.rare * grown)
    else:
        factor = math.exp(offset)
        grown, total = factor - 1.0, kernel.common + kernel.rare * factor
        log_total = math.log1p(kernel.rare * grown) if total > 0.5 else math.log(total)
    moved = kernel.rare * factor / total
    divergence = moved * offset - log_total if kernel.binomial else log_total - kernel.rare * offset
    return -kernel.size * divergence, moved, kernel.rare * kernel.common * grown / total


@jit_inner
def _integrand(table: Table, kernel: Kernel, offset: float) -> tuple[float, float, float, float, float]:
    """Its log and four derivatives of that."""
    log, p, excess = _kernel(kernel, offset)
    f0, f1, f2, f3, f4 = derivatives_at(table, kernel.centre + offset)
    v = p * (1.0 - p)
    v0 = kernel.size * v
    v1, v2 = v0 * (1.0 - 2.0 * p), v0 * (1.0 - 6.0 * v)
    if kernel.binomial:
        v3 = v1 * (1.0 - 12.0 * v)
        return (
            f0 + log,
            f1 - v0 * offset,
            f2 - v1 * offset - v0,
            f3 - v2 * offset - 2.0 * v1,
            f4 - v3 * offset - 3.0 * v2,
        )
    return f0 + log, f1 - kernel.size * excess, f2 - v0, f3 - v1, f4 - v2


@jit_inner
def _trapezoid(
    table: Table, kernel: Kernel, peak: float, height: float, spacing: float, rule: Floats
) -> tuple[float, int]:
    total, used = 1.0, 1
    rule[0, 0], rule[1, 0] = kernel.centre + peak, 1.0
    for side in range(-1, 2, 2):
        for i in range(1, MAX_SIDE):
            offset = peak + side * i * spacing
            log = _kernel(kernel, offset)[0] + value_at(table, kernel.centre + offset)
            term = math.exp(min(log - height, 30.0))
            rule[0, used], rule[1, used], total, used = kernel.centre + offset, term, total + term, used + 1
            if term < 100.0 * table.accuracy:
                break
    return height + math.log(total * spacing), used


@jit_inner
def _hermite(
    table: Table, kernel: Kernel, peak: float, height: float, width: float, rule: Floats
) -> tuple[float, int]:
    total = 0.0
    for i in range(len(_ROOTS)):
        offset = peak + _ROOTS[i] * width
        log = _kernel(kernel, offset)[0] + value_at(table, kernel.centre + offset)
        rule[0, i], rule[1, i] = (
            kernel.centre + offset,
            _WEIGHTS[i] * math.exp(min(log - height + 0.5 * _ROOTS[i] ** 2, 30.0)),
        )
        total += rule[1, i]
    return height + math.log(total * width), len(_ROOTS)


@jit_inner
def integrate(table: Table, kernel: Kernel, node: float, reach: float, rule: Floats) -> tuple[float, int]:
    """The log of the integral whose peak is within a cell of the log odds `node`, and the points of its rule.

    The trapezoid rule, with points `reach` standard deviations apart, serves for any peak. One that is nearly
    Gaussian takes Gauss's rule, and one that is all but Gaussian Laplace's method with its first correction.
    """
    low = max(node - table.spacing, table.first) - kernel.centre
    high = min(node + table.spacing, -table.first) - kernel.centre
    offset, settled = 0.0 if low < 0.0 < high else node - kernel.centre, False
    f0, f1, f2, f3, f4 = 0.0, 0.0, 0.0, 0.0, 0.0
    for attempt in range(30):
        f0, f1, f2, f3, f4 = _integrand(table, kernel, offset)
        away = -f1 * f1 / f2  # the square of the distance to the peak, in standard deviations
        gaussian = f2 * table.spacing**2 < -3.0 and table.accuracy * f2 * f2 > 0.02
        settled = f2 < 0.0 and (away * away * away < table.accuracy**2 if gaussian else away < 1e-3)
        if settled or attempt == 29:
            break
        low, high = (offset, high) if f1 > 0.0 else (low, offset)
        newton = offset - f1 / f2
        offset = newton if f2 < 0.0 and low < newton < high and attempt % 6 < 5 else 0.5 * (low + high)
    # An unsettled peak is a corner of the table, which a finer one will resolve if it matters.
    variance = -1.0 / f2 if settled else 1.0 / (kernel.size * kernel.rare * kernel.common + 1.0)
    kurtosis, skew = f4 * variance**2, f3 * f3 * variance**3
    odd = max(abs(kurtosis) + skew, variance)  # the errors of the two go as its cube and its square
    if settled and not (gaussian and 0.02 * odd * odd < table.accuracy):
        if 4e-3 * odd**3 < table.accuracy and variance < table.spacing**2:
            return _hermite(table, kernel, offset, f0, math.sqrt(variance), rule)
        return _trapezoid(table, kernel, offset, f0, reach * math.sqrt(variance), rule)
    value, mean = f0 + 0.5 * math.log(2.0 * math.pi * variance), kernel.centre + offset
    if settled:
        value += 0.5 * f1 * variance * (f1 + f3 * variance) + kurtosis / 8.0 + 5.0 / 24.0 * skew
        mean += (f1 + 0.5 * f3 * variance) * variance
    for i in range(3):
        rule[0, i], rule[1, i] = mean + (i - 1) * math.sqrt(3.0 * variance), 4.0 if i == 1 else 1.0
    return value, 3
