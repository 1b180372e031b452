"""Special functions that keep their precision at very large and very small arguments."""

import math

from pymc_wf._numba import jit_inner

HALF_LOG_2PI = 0.5 * math.log(2.0 * math.pi)
STIRLING_FROM = 12.0  # from here, five terms of Stirling's series are within 3e-15


@jit_inner
def log_gamma_weight(a: float, x: float) -> float:
    """log(xᵃ·e⁻ˣ / Γ(a)), with an error that scales with |a − x| rather than with a·log a."""
    if a < STIRLING_FROM:
        return a * math.log(x) - x - math.lgamma(a)
    w = 1.0 / (a * a)
    remainder = (1 / 12 - w * (1 / 360 - w * (1 / 1260 - w * (1 / 1680 - w / 1188)))) / a
    log_ratio = math.log1p((x - a) / a) if x > 0.5 * a else math.log(x / a)
    return a * log_ratio + (a - x) + 0.5 * math.log(a) - HALF_LOG_2PI - remainder


@jit_inner
def log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


@jit_inner
def positive_root(c: float, q: float) -> float:
    """The larger solution of j·(j + c) = q ≥ 0."""
    root = math.sqrt(c * c + 4.0 * q)
    return 2.0 * q / (root + c) if c > 0.0 else 0.5 * (root - c)


@jit_inner
def log_scaled_bessel(theta: float, z: float) -> tuple[float, float]:
    """log of e⁻ᶻ·Σ (z/2)²ʲ / (j!·Γ(j + θ)), which is e⁻ᶻ·(z/2)^(1−θ)·I_(θ−1)(z), and its slope in log z."""
    order, half = theta - 1.0, 0.5 * z
    total, term, moment = 1.0, 1.0, 0.0
    if z > 30.0 + order * order:  # Hankel's expansion (DLMF 10.40.1)
        for k in range(1, 30):
            term *= ((k - 0.5) ** 2 - order * order) / (2.0 * k * z)
            total, moment = total + term, moment + k * term
            if abs(term) < 1e-17:
                break
        value = math.log(total / math.sqrt(z)) - HALF_LOG_2PI - order * math.log(half)
        return value, 0.5 - theta - moment / total
    q = half * half
    j = mode = 0.0 if q < 1.0 else positive_root(order, q) // 1.0
    while term > 1e-17 * total:
        term *= q / ((j + 1.0) * (j + theta))
        j += 1.0
        total, moment = total + term, moment + (j - mode) * term
    j, term = mode, 1.0
    while j > 0.0 and term > 1e-17 * total:
        j -= 1.0
        term *= (j + 1.0) * (j + theta) / q
        total, moment = total + term, moment + (j - mode) * term
    slope = 2.0 * (mode + moment / total) - z
    if mode == 0.0:
        return math.log(total) - z - math.lgamma(theta), slope
    largest = log_gamma_weight(mode + 1.0, half) + log_gamma_weight(mode + theta, half)
    return math.log(total) + largest - (1.0 + theta) * math.log(half), slope
