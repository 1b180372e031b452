"""Gamma, Poisson and Bessel variates in constant time, for parameters from 1e-100 to 1e100.

Counts are floats, since those of a short span pass the range of int64.
"""

import math

from numpy import floor
from numpy.random import Generator

from pymc_wf._numba import jit_inner
from pymc_wf.neutral.special import log_gamma_weight, positive_root

# Every rejection loop of the neutral draws accepts at least one proposal in a hundred, so only an
# argument that is NaN or out of range can use up this many.
TRIES = 10_000


@jit_inner
def gamma(rng: Generator, shape: float) -> float:
    """Marsaglia and Tsang's (2000) method; a small shape may give exactly 0."""
    factor = 1.0
    if shape < 1.0:
        exponent = rng.standard_exponential() / shape
        if exponent > 700.0:
            return 0.0
        factor = math.exp(-exponent)
        shape += 1.0
    d = shape - 1.0 / 3.0
    c = 1.0 / math.sqrt(9.0 * d)
    for _ in range(TRIES):
        normal = rng.standard_normal()
        w, square, uniform = c * normal, normal * normal, rng.random()
        if w > -1.0 and (
            uniform < 1.0 - 0.0331 * square * square
            or math.log(uniform) < 0.5 * square + d * (3.0 * (math.log1p(w) - w) - w * w * (3.0 + w))
        ):
            return factor * d * (1.0 + w) * (1.0 + w) * (1.0 + w)
    raise ValueError("A Gamma draw was asked for with an invalid shape.")


@jit_inner
def mixed_gamma(rng: Generator, shape: float, mean: float) -> float:
    """Gamma(shape + P) for P ~ Poisson(mean): half a non-central chi-square, with one degree split off."""
    if shape < 1.5:  # the first of the Poisson's arrivals, if there is one, adds to the shape
        mean -= rng.standard_exponential()
        if mean <= 0.0:
            return gamma(rng, shape)
        shape += 1.0
    shifted = rng.standard_normal() + math.sqrt(2.0 * mean)
    return gamma(rng, shape - 0.5) + 0.5 * shifted * shifted


@jit_inner
def poisson(rng: Generator, mean: float) -> float:
    """By inversion for a small mean, else by Hörmann's (1993) transformed rejection."""
    if mean < 16.0:
        uniform = rng.random()
        if uniform < 1.0 - mean:
            return 0.0
        count, mass = 0.0, math.exp(-mean)
        while uniform > mass and mass > 1e-18:
            uniform -= mass
            count += 1.0
            mass *= mean / count
        return count
    b = 0.931 + 2.53 * math.sqrt(mean)
    a = 0.02483 * b - 0.059
    for _ in range(TRIES):
        centred, height = rng.random() - 0.5, rng.random()
        edge = 0.5 - abs(centred)
        count = floor((2.0 * a / edge + b) * centred + mean + 0.43)
        if edge >= 0.07 and height <= 0.9277 - 3.6224 / (b - 2.0):
            return count
        if count >= 0.0:
            hat = (1.1239 + 1.1328 / (b - 3.4)) / (a / (edge * edge) + b)
            if math.log(height * hat * mean) <= log_gamma_weight(count + 1.0, mean):
                return count
    raise ValueError("A Poisson draw was asked for with an invalid mean.")


@jit_inner
def bessel_count(rng: Generator, theta: float, q: float) -> float:
    """A count j with probability proportional to qʲ / (j!·Γ(j + θ))."""
    if q < 200.0:
        count, term, total = 0.0, 1.0, 1.0
        while term > 1e-17 * total:
            term *= q / ((count + 1.0) * (count + theta))
            total += term
            count += 1.0
        last, count, term, uniform = count, 0.0, 1.0, total * rng.random()
        while uniform > term and count < last:
            uniform -= term
            term *= q / ((count + 1.0) * (count + theta))
            count += 1.0
        return count
    # The law is a Poisson's times (q/mean)ʲ / Γ(j + θ), which peaks at the floor of this mean.
    mean = positive_root(theta - 1.0, q)
    peak = log_gamma_weight(floor(mean) + theta, q / mean)
    for _ in range(TRIES):
        count = poisson(rng, mean)
        if rng.standard_exponential() >= peak - log_gamma_weight(count + theta, q / mean):
            return count
    raise ValueError("A Bessel count was asked for with invalid parameters.")
