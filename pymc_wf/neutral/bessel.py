"""The diffusion as a reweighted Bessel process, and the kernel that this gives at tiny spans.

In the angle, a neutral path from u to v has density H(v)/H(u)·exp{(θ − 1)²t/8 − ∫W} against the
Bessel process of dimension 2θ₁, as long as it keeps clear of π. With θ = θ₁ + θ₂,

    H(u) = [sin(u/2) / (u/2)]^(θ₁ − ½) · cos(u/2)^(θ₂ − ½)
    W(u) = a·g(u) + b·g(π − u) + b / (2(π − u)²),      g(u) = 1 / (8·sin²(u/2)) − 1 / (2u²)

where a and b are the `strength` of θ₁ and of θ₂. Against Brownian motion, W gains a / (2u²).
"""

import math

import numpy as np
from scipy.special import zeta

from pymc_wf.jit import jit_inner
from pymc_wf.neutral.special import log_beta, log_scaled_bessel

G_SLOPE = 1.0 / math.pi**3  # g is increasing and convex on [0, π]; this is g′(π)
_ZETAS = zeta(np.arange(2.0, 62.0, 2.0))


@jit_inner
def strength(theta: float) -> float:
    return (theta - 0.5) * (theta - 1.5)


@jit_inner
def mean_g(u: float, v: float) -> float:
    """The mean of g between u and v, from g(u) = Σ (2k + 1)·ζ(2k + 2)·u²ᵏ / (2π)²ᵏ⁺²."""
    p, q = u / (2.0 * math.pi), v / (2.0 * math.pi)
    total, power, mixed = 0.0, 1.0, 1.0  # p²ᵏ and the sum of pⁱ·q²ᵏ⁻ⁱ
    for k in range(len(_ZETAS)):
        total += _ZETAS[k] * mixed
        mixed = q * q * mixed + power * p * (p + q)
        power *= p * p
        if mixed < 1e-16:
            break
    return total / (2.0 * math.pi) ** 2


@jit_inner
def log_end_factor(u: float, theta1: float, theta2: float) -> float:
    """log H(u)."""
    if u < 1e-100:
        return 0.0
    half = 0.5 * u
    return (theta1 - 0.5) * math.log(math.sin(half) / half) + (theta2 - 0.5) * math.log(math.cos(half))


@jit_inner
def expansion_holds(t: float, u: float, v: float, theta1: float, theta2: float) -> bool:
    """Whether what `log_kernel_expansion` leaves out is below 1e-10, or the other methods' rounding.

    It is an expansion in 1/z, with z = (π − u)(π − v)/t. The next term is about the strengths over
    z², times θ₁ where the Bessel bridge bends away from 0.
    """
    z = (math.pi - u) * (math.pi - v) / t
    bend = 1.0 + theta1 * min(1.0, theta1 * t / (u * v + 1e-300))
    size = (0.25 + 0.1 * abs(strength(theta1)) + abs(strength(theta2))) * bend
    return size < (1e-10 + 2e-16 * z) * z * z


@jit_inner
def log_kernel_expansion(t: float, u: float, v: float, theta1: float, theta2: float) -> float:
    """log k + (u − v)²/2t, from the Bessel kernel, with W averaged along the line from u to v."""
    far_u, far_v = math.pi - u, math.pi - v
    mean_w = strength(theta1) * mean_g(u, v)
    mean_w += strength(theta2) * (mean_g(far_u, far_v) + 0.5 / (far_u * far_v))
    bessel = theta1 * math.log(2.0 / t) + log_scaled_bessel(theta1, u * v / t)
    ends = log_beta(theta1, theta2) - log_end_factor(u, theta1, theta2) - log_end_factor(v, theta1, theta2)
    return bessel + ends + t * ((theta1 + theta2 - 1.0) ** 2 / 8.0 - mean_w)
