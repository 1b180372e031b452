"""The likelihood of one series for a given s, with the dates' scales integrated out by Laplace's method.

It is f(v̂) − ½ log det W, where v̂ maximises f over the scales and W is minus its Hessian there. The gradient
of the second term needs third derivatives, but only their trace against W⁻¹. That is the sum, over the
columns of a root of W⁻¹, of the gradient's second differences along them.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from pymc_wf.lineages.series import LineageSeries
from pymc_wf.lineages.sweep import Census, Derivatives, derivatives, log_likelihoods
from pymc_wf.model.process import Floats

MAX_ITERATIONS = 100
MAX_HALVINGS = 30
MAX_MOVE = 3.0  # of a log growth in one Newton step, beyond which a quadratic says little
SETTLED = 1e-12  # the squared distance from the peak, in standard deviations
ROUNDING = 1e-13  # the relative error of a sum of log-likelihoods
PROBE = 0.02  # the step of a difference, in standard deviations of the scales


class LineageGradient(NamedTuple):
    value: float
    s: Floats  # (K, T), of which the first date's are 0
    size: Floats  # (T,)
    overdispersion: float


def damped_root(information: Floats) -> tuple[Floats, bool]:
    """A Cholesky factor, and whether the diagonal had to be raised for it, as it may far from a peak."""
    weights = np.diag(np.abs(information.diagonal()) + 1e-6)
    for damping in (0.0, *np.logspace(-6, 6, 13)):
        root, failed = linalg.lapack.dpotrf(information + damping * weights, lower=True)
        if not failed:
            return root, damping > 0
    raise FloatingPointError("The curvature of the lineages' likelihood is not finite.")


def first_scales(series: LineageSeries, gains: Floats) -> Floats:
    """The log mean fitness over each span, at the frequencies observed. `gains` is s times the spans."""
    present = series.arrivals[:, None] < np.arange(1, len(series.times))
    shares = (series.counts[:, :-1] + 0.5 / len(gains)) * present
    return np.append(0, special.logsumexp(gains[:, 1:], axis=0, b=shares / shares.sum(axis=0)))


def _peak(census: Census, growth: Floats) -> tuple[Floats, Derivatives, Floats] | None:
    """The log growths at the best scales, the derivatives there, and the information's Cholesky factor."""
    no_basis = np.empty((growth.shape[1], 0))
    for _ in range(MAX_ITERATIONS):
        found = derivatives(census, growth, no_basis, True)
        value = found.values.sum()
        if not np.isfinite(value + found.information.sum()):
            return None
        root, damped = damped_root(found.information)
        slope = found.growth.sum(axis=0)
        step = linalg.lapack.dpotrs(root, slope, lower=True)[0]
        if step @ slope < SETTLED:
            return None if damped else (growth, found, root)
        step *= min(1, MAX_MOVE / np.abs(step).max())
        for _ in range(MAX_HALVINGS):
            if log_likelihoods(census, growth + step).sum() >= value - ROUNDING * abs(value) - 1e-6:
                break
            step /= 2
        growth = growth + step
    return None


def log_likelihood(
    series: LineageSeries, s: Floats, size: Floats, overdispersion: float, gradient: bool = False
) -> LineageGradient:
    """For s (K, T) and the chromosomes (T,) in the span before each date. It is −inf where out of reach."""
    census = series.census(size, overdispersion)
    gains = s * series.spans
    peak = _peak(census, np.ascontiguousarray(gains - first_scales(series, gains)))
    value = -np.inf
    if peak is not None:
        growth, found, root = peak
        value = found.values.sum() - np.log(root.diagonal()).sum() + series.constant
    if peak is None or not gradient:
        return LineageGradient(value, np.zeros(s.shape), np.zeros(size.shape), 0.0)
    slopes = _total_slopes(census, growth, root)
    return LineageGradient(
        value, slopes[:-2] * series.spans, -slopes[-2] / size, slopes[-1] @ (series.totals - 1)
    )


def _total_slopes(census: Census, growth: Floats, root: Floats) -> Floats:
    """The gradient in each lineage's log growths, in the log drift and in the inflation: (K + 2, T)."""
    no_basis = np.empty((len(root), 0))

    def slopes(shift: Floats | float) -> Floats:
        found = derivatives(census, growth + shift, no_basis, False)
        return np.vstack([found.growth, found.log_drift, found.inflation])

    at_peak = slopes(0.0)
    axes = linalg.lapack.dtrtri(root, lower=True)[0]
    bends = np.zeros(at_peak.shape)
    for axis in axes:
        bends += slopes(PROBE * axis) + slopes(-PROBE * axis) - 2 * at_peak
    of_determinant = bends / (2 * PROBE**2)
    # The peak itself moves with the parameters, and the determinant with it.
    pull = axes @ of_determinant[:-2].sum(axis=0)
    reach = PROBE / max(float(np.linalg.norm(pull)), PROBE)
    shift = reach * pull @ axes
    return at_peak + of_determinant + (slopes(shift) - slopes(-shift)) / (2 * reach)
