"""Seeded random arguments that span the stated limits, with the awkward values over-represented."""

import math


def theta(rng):
    exponents = [(-100, -100), (-8, -1), (-1, 1.3), (1.3, 3)][rng.choice(4, p=[0.15, 0.2, 0.5, 0.15])]
    return float(rng.choice([0.5, 1.0, 1.5, 2.0])) if rng.random() < 0.08 else 10.0 ** rng.uniform(*exponents)


def angle(rng):
    near = [0.0, 10 ** rng.uniform(-9, 0), rng.uniform(0, math.pi)][rng.choice(3, p=[0.2, 0.25, 0.55])]
    return near if rng.random() < 0.6 else math.pi - near


def span(rng):
    return 10 ** rng.uniform(*[(-12, -5), (-5, 0), (0, 3)][rng.choice(3, p=[0.15, 0.7, 0.15])])


def kernel(rng, t):
    """t, two angles that are as often a few standard deviations apart as unrelated, and the rates."""
    u = angle(rng)
    v = angle(rng) if rng.random() < 0.5 else min(abs(u + 4 * rng.normal() * math.sqrt(min(t, 1))), math.pi)
    return t, u, v, theta(rng), theta(rng)


def point(rng):
    """The arguments of a bridge point, or of a forward one if the second is infinite."""
    before = span(rng)
    after = [math.inf, before * 10 ** rng.uniform(-1, 1), span(rng)][rng.choice(3)]
    return before, after, *kernel(rng, before + after)[1:]
