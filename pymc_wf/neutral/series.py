"""The kernel by its eigenfunction series: about √(84/t) terms, which cancel in the far tail.

    k(t, x, y) = Σ exp(−n(n + θ − 1)t/2)·wₙ·Rₙ(x)·Rₙ(y),      Rₙ(x) = ₂F₁(−n, n + θ − 1; θ₁; x)

Each point's polynomials are built from its nearer boundary, by a recurrence on the differences
Rₙ − Rₙ₋₁, and whole numbers are added to θ last. Both keep a θ of 1e-100 from being rounded away.
"""

import math

from pymc_wf._numba import jit_inner

SHORTEST = 2e-5  # below this the other methods are quicker
CANCELLATION = 2e5  # a sum is trusted when Σ|terms| is at most this many times larger
ROUNDING = 1e-13  # a generous bound on the error, relative to Σ|terms|


@jit_inner
def first_terms(
    t: float, x: float, x_rest: float, theta1: float, theta2: float
) -> tuple[float, float, float, float]:
    """Terms 0 and 1 as a constant, its Σ|terms|, and the factors on y and on 1 − y.

    They are rearranged because between opposite boundaries they cancel to order θ.
    """
    theta = theta1 + theta2
    ratio = math.exp(-0.5 * theta * t)
    lost = -math.expm1(-0.5 * theta * t) if ratio > 0.5 else 1.0 - ratio
    first = (1.0 + theta) * ratio * theta
    return lost - theta * ratio, lost + theta * ratio, first * x / theta1, first * x_rest / theta2


@jit_inner
def eigen_series(
    t: float, x: float, x_rest: float, y: float, y_rest: float, theta1: float, theta2: float
) -> tuple[float, float, float]:
    """k, its derivative in y, and Σ|terms|, which is inf or NaN after an overflow.

    `x_rest` and `y_rest` are 1 − x and 1 − y, each to full relative precision.
    """
    theta = theta1 + theta2
    total, size, with_y, with_rest = first_terms(t, x, x_rest, theta1, theta2)
    kept = with_y * y + with_rest * y_rest
    total, size, first_slope, ratio = (
        total + kept,
        size + kept,
        with_y - with_rest,
        math.exp(-0.5 * theta * t),
    )

    x, near_x, far_x = (x, theta1, theta2) if x <= 0.5 else (x_rest, theta2, theta1)
    direction = 1.0 if y <= 0.5 else -1.0
    y, near_y, far_y = (y, theta1, theta2) if y <= 0.5 else (y_rest, theta2, theta1)
    sign = direction if x_rest >= 0.5 else -direction
    dx, dy, ds = -x * theta / near_x, -y * theta / near_y, -theta / near_y
    rx, ry, rs = 1.0 + dx, 1.0 + dy, ds  # R₁(x), R₁(y) and R₁′(y)
    weight = sign * ratio * (1.0 + theta) * near_y / far_x
    step, slope = math.exp(-t), 0.0
    for i in range(1, 20_000):
        n = float(i)
        # Taking the exponential afresh now and then keeps rounding from building up.
        ratio = ratio * step if i & 15 else math.exp(-(n + 0.5 * theta) * t)
        below, odd, even = (n - 1.0) + theta, (2.0 * n - 1.0) + theta, (2.0 * n - 2.0) + theta
        common = (odd + 1.0) / (below * even)
        scale_x, scale_y = common / (n + near_x), common / (n + near_y)
        keep_x, push_x = scale_x * n * ((n - 1.0) + far_x), scale_x * odd * even
        keep_y, push_y = scale_y * n * ((n - 1.0) + far_y), scale_y * odd * even
        ds = keep_y * ds - push_y * (y * rs + ry)
        dx, dy = keep_x * dx - push_x * x * rx, keep_y * dy - push_y * y * ry
        rx, ry, rs = rx + dx, ry + dy, rs + ds
        weight *= sign * ratio * (n + near_y) * below * (odd + 2.0) / (odd * (n + 1.0) * (n + far_x))
        term = weight * rx * ry
        total += term
        size += abs(term)
        slope += weight * rx * rs
        # The differences keep a polynomial's chance zero from ending the sum.
        if not abs(weight) * (abs(rx) + abs(dx)) * (abs(ry) + abs(dy)) > 1e-17 * size and (
            n * below * t > 40.0 or not size < math.inf
        ):
            return total, first_slope + direction * slope, size
    return 0.0, 0.0, math.inf


@jit_inner
def trusted(total: float, size: float) -> bool:
    return 0.0 < size < CANCELLATION * total < math.inf
