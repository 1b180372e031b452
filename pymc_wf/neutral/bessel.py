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

from pymc_wf._numba import jit_inner
from pymc_wf.neutral.special import log_beta, log_scaled_bessel

G_SLOPE = 1.0 / math.pi**3  # g is increasing and convex on [0, π]; this is g′(π)
_ZETAS = zeta(np.arange(2.0, 62.0, 2.0))


@jit_inner
def strength(theta: float) -> float:
    return (theta - 0.5) * (theta - 1.5)


@jit_inner
def g(u: float) -> float:
    if u < 0.1:  # the two terms cancel
        return 1 / 24 + u * u * (1 / 480 + u * u * (1 / 12096 + u * u / 345600))
    sine = math.sin(0.5 * u)
    return 0.125 / (sine * sine) - 0.5 / (u * u)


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
def expansion_error(t: float, u: float, v: float, theta1: float, theta2: float) -> float:
    """A bound, found by trial, on what `log_kernel_expansion` leaves out.

    It is an expansion in 1/z, with z = (π − u)(π − v)/t. The next term is about the strengths and their
    square over z³, times θ₁² where the Bessel bridge bends away from 0; the quadrature adds to that.
    """
    z = (math.pi - u) * (math.pi - v) / t
    bend = 1.0 + theta1 * min(1.0, theta1 * t / (u * v + 1e-300))
    size = 0.3 + 0.05 * abs(strength(theta1)) + abs(strength(theta2))
    lopsided = ((u - v) / (2.0 * math.pi - u - v)) ** 2
    return size * ((bend * bend + 0.3 * size) / z + bend * (1e-5 + 2.0 * lopsided**3)) / (z * z)


@jit_inner
def _mean_bend(u: float, v: float, push: float, theta1: float, theta2: float) -> float:
    """∫ s(1 − s)·[W″/2 + push·W′/angle] ds along the line from u to v, by Gauss's three-point rule."""
    total = 0.0
    for i in range(-1, 2):
        half = 0.25 * (u + v + i * math.sqrt(3.0 / 7.0) * (v - u)) + 1e-100
        tangent, z = math.tan(half), 4.0 * half * half
        near = 1 / 480 + z * (1 / 2016 + z * (1 / 23040 + z * (1 / 380160 + z * (1.32e-7 + z * 7e-9))))
        near += push * (
            1 / 240 + z * (1 / 3024 + z * (1 / 57600 + z * (1 / 1330560 + z * (2.9e-8 + z * 1.3e-9))))
        )
        far = (1.0 + tangent * tangent) * (1.0 + 3.0 * tangent * tangent + 2.0 * push * tangent / half) / 32.0
        total += (7 / 180 if i else 4 / 45) * (strength(theta1) * near + strength(theta2) * far)
    return total


@jit_inner
def log_kernel_expansion(t: float, u: float, v: float, theta1: float, theta2: float) -> float:
    """log k + (u − v)²/2t, from the Bessel kernel and the mean of ∫W over its bridge, to order t².

    At the share s of its span, that bridge strays from the straight line with variance t·s(1 − s), and
    on average by push/angle times as much; the push is 0 far from the boundary.
    """
    far_u, far_v = math.pi - u, math.pi - v
    bessel, slope = log_scaled_bessel(theta1, u * v / t)
    mean_w = strength(theta1) * mean_g(u, v) + t * _mean_bend(u, v, theta1 - 0.5 + slope, theta1, theta2)
    mean_w += strength(theta2) * (mean_g(far_u, far_v) + 0.5 / (far_u * far_v))
    ends = log_beta(theta1, theta2) - log_end_factor(u, theta1, theta2) - log_end_factor(v, theta1, theta2)
    return theta1 * math.log(2.0 / t) + bessel + ends + t * ((theta1 + theta2 - 1.0) ** 2 / 8.0 - mean_w)
