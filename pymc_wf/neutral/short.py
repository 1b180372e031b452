"""Exact draws over spans too short to reach both boundaries, in constant time a point.

A Brownian or Bessel proposal is accepted with probability exp{−∫(W − min W)} (see `bessel`), by a
Poisson coin that seldom has a point. W is bounded over a band of angles that the path leaves with
probability below 1e-16. Angles here are measured from the boundary with rate θ₁.
"""

import math

from numpy.random import Generator

from pymc_wf._numba import jit_inner, scratch
from pymc_wf.model.process import Floats
from pymc_wf.neutral.bessel import G_SLOPE, g, log_end_factor, strength
from pymc_wf.neutral.variates import TRIES, bessel_count, mixed_gamma, poisson

# A Brownian bridge from u to v over T passes b with probability exp{−2(b − u)(b − v)/T}.
REACH = 19.0
TIE = 1e-100  # times closer than this are equal
MOST_COINS = 2.5  # the expected number of a coin's points, above which a span is not short

Band = tuple[float, float, float, bool]  # lowest and highest angle, the coin's rate, and if Brownian


@jit_inner
def _fall(u: float, v: float) -> float:
    """1/u² − 1/v²."""
    return (v * v - u * u) / (u * u * v * v)


@jit_inner
def _band(low: float, high: float, theta1: float, theta2: float, brownian: bool) -> Band:
    """The rate bounds the range of W, whose four terms are each monotone."""
    if high >= math.pi or (brownian and low <= 0.0):
        return low, high, math.inf, brownian
    a, b = abs(strength(theta1)), abs(strength(theta2))
    rate = (a + b) * G_SLOPE * (high - low) + 0.5 * b * _fall(math.pi - high, math.pi - low)
    if brownian:
        rate += 0.5 * a * _fall(low, high)
    return low, high, rate, brownian


@jit_inner
def _excess(u: float, band: Band, theta1: float, theta2: float) -> float:
    """W(u), less the least value of each of its terms on the band."""
    low, high, _, brownian = band
    a, b = strength(theta1), strength(theta2)
    far, far_least = math.pi - u, math.pi - (low if b > 0.0 else high)
    near_g, far_g = (low if a > 0.0 else high), math.pi - (high if b > 0.0 else low)
    excess = a * (g(u) - g(near_g)) + b * (g(far) - g(far_g))
    excess += 0.5 * b * _fall(far, far_least)
    return excess + 0.5 * a * _fall(u, high if a > 0.0 else low) if brownian else excess


@jit_inner
def _bessel_step(
    rng: Generator, gap: float, left: float, u: float, v: float, theta: float, count: float
) -> tuple[float, float]:
    """The point `gap` after u and `left` before v on a Bessel bridge, and the count that goes with it.

    Given the Bessel count j of its ends, the square is Gamma(θ + 2j + P + P′), for two Poisson
    variables (Pitman and Yor 1982), and j + P′ is a Bessel count for the rest of the bridge.
    """
    scale = 2.0 * gap * left / (gap + left)
    born = poisson(rng, 0.25 * scale * (v / left) ** 2)
    square = mixed_gamma(rng, (2.0 * count + born) + theta, 0.25 * scale * (u / gap) ** 2)
    return math.sqrt(scale * square), count + born


@jit_inner
def _attempt(
    rng: Generator,
    times: Floats,
    angles: Floats,
    first: int,
    last: int,
    mirror: bool,
    band: Band,
    theta1: float,
    theta2: float,
) -> bool:
    """Propose the run's points and the coin's together, in order of time; say if the coin accepts.

    With `mirror`, `angles` are measured from the other boundary.
    """
    _, _, rate, brownian = band
    origin, sign = (math.pi, -1.0) if mirror else (0.0, 1.0)
    here, there = origin + sign * angles[first], origin + sign * angles[last]
    now, end, i, count = times[first], times[last], first + 1, -1.0
    coin = now + rng.standard_exponential() / rate
    while i < last or coin < end:
        tossing = coin < times[i] or i == last
        then = coin if tossing else times[i]
        gap, left = then - now, end - then
        if gap <= TIE or left <= TIE:
            value = angles[i - 1] if gap <= TIE else angles[last]
            here = here if gap <= TIE else there
        else:
            if brownian:
                share = gap / (end - now)
                here += share * (there - here) + math.sqrt(share * left) * rng.standard_normal()
            else:
                if count < 0.0:
                    count = bessel_count(rng, theta1, (0.5 * here * there / (end - now)) ** 2)
                here, count = _bessel_step(rng, gap, left, here, there, theta1, count)
            value = origin + sign * here
        now = then
        if not tossing:
            angles[i] = value
            i += 1
        elif rate * rng.random() < _excess(here, band, theta1, theta2):
            return False
        else:
            coin += rng.standard_exponential() / rate
    return True


@jit_inner
def short_bridge(
    rng: Generator, times: Floats, angles: Floats, first: int, last: int, theta1: float, theta2: float
) -> bool:
    """Fill in the angles between `first` and `last` and return True, if the span is short enough."""
    span, middle = times[last] - times[first], 0.5 * (angles[first] + angles[last])
    reach = math.sqrt(0.25 * (angles[first] - angles[last]) ** 2 + REACH * span)
    mirror = middle > 0.5 * math.pi
    if mirror:
        middle, theta1, theta2 = math.pi - middle, theta2, theta1
    band = _band(middle - reach, middle + reach, theta1, theta2, middle > reach)
    if not (band[3] and band[2] * span < 1.0):
        # The Bessel bridge is the length of a Brownian one in 2θ₁ dimensions, which adds a push.
        high = middle + reach + math.sqrt(theta1 * span)
        other = _band(max(middle - reach, 0.0), high, theta1, theta2, False)
        band = other if other[2] < band[2] or not band[3] else band
    if not band[2] * span <= MOST_COINS:
        return False
    for _ in range(TRIES):
        if _attempt(rng, times, angles, first, last, mirror, band, theta1, theta2):
            return True
    raise ValueError("A neutral bridge was asked for with invalid times, angles or theta.")


# The band; in z = v², the slope of log H, the most it rises above that tangent, and half its curvature.
Step = tuple[Band, float, float, float]


@jit_inner
def plan_step(t: float, u: float, push: float, theta1: float, theta2: float) -> tuple[Step, bool]:
    """Prepare a forward draw v, and say if t is short enough; `push` widens the band for selection.

    As functions of z = v², both factors of H are log-concave, so a tangent bounds log H once some
    slack is added for a negative power.
    """
    tangent = math.tan(0.5 * u)
    sine_slope = (0.5 * u / tangent - 1.0) / (2.0 * u * u) if u > 1e-2 else -1 / 24 - u * u / 1440
    cosine_slope = -0.25 * tangent / u if u > 1e-100 else -0.125
    slope = (theta1 - 0.5) * sine_slope + (theta2 - 0.5) * cosine_slope
    stretch = 1.0 / (1.0 - 2.0 * t * slope)
    longest = max(stretch, 1.0)
    reach = math.sqrt(4.0 * REACH * t * longest) + push + 1e-14 * u  # never narrower than rounding
    high = math.sqrt((u * longest) ** 2 + 2.0 * theta1 * t * longest) + reach
    low = max(u * min(stretch, 1.0) - reach, 0.0)
    band = _band(low, high, theta1, theta2, False)
    # The second derivative in z is 1/(π² − z)² + at most 2e-4 for −log cos, and below 1.3e-3 for −log sinc.
    rise = max(high * high - u * u, u * u - low * low) ** 2
    cosine = 1.0 / ((math.pi**2 - u * u) * (math.pi**2 - high * high)) + 2e-4
    slack = 0.5 * rise * (max(0.5 - theta1, 0.0) * 1.3e-3 + max(0.5 - theta2, 0.0) * cosine)
    bend = 0.5 * (max(theta1 - 0.5, 0.0) * 1.3e-3 + max(theta2 - 0.5, 0.0) * cosine)
    return (band, slope, slack, bend), abs(t * slope) < 0.25 and band[2] * t + slack <= MOST_COINS


@jit_inner
def try_step(
    rng: Generator, t: float, u: float, step: Step, tilt: float, theta1: float, theta2: float
) -> float:
    """One attempt at the planned draw v, with its law weighted by exp(tilt·v²); -1 if rejected.

    A Bessel process weighted by exp(b·v²) ends like a plain one run from u·stretch for t·stretch.
    """
    band, slope, slack, bend = step
    stretch = 1.0 / (1.0 - 2.0 * t * (slope + tilt))
    v = math.sqrt(2.0 * t * stretch * mixed_gamma(rng, theta1, 0.5 * u * u * stretch / t))
    if not band[0] <= v <= band[1]:
        return -1.0
    spare, change = rng.standard_exponential() - slack, v * v - u * u
    if spare < bend * change * change:  # else it is sure to pass
        rise = log_end_factor(v, theta1, theta2) - log_end_factor(u, theta1, theta2)
        if spare < slope * change - rise:
            return -1.0
    times, angles, first = scratch(), scratch(), 0
    times[0], times[1], angles[0], angles[1] = 0.0, t, u, v
    return v if _attempt(rng, times, angles, first, first + 1, False, band, theta1, theta2) else -1.0
