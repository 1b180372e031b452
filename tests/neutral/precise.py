"""The series for the kernel and for the lineages, in decimal arithmetic with as many digits as they need."""

import math
from decimal import Decimal, localcontext


def _series(t, x, y, a, b):
    theta, previous, current = a + b, (0, 0), (1, 1)
    total = largest = weight = Decimal(1)
    ratio, step, n, down = (-theta * t / 2).exp(), (-t).exp(), 0, 0
    while True:
        up = (n + a) * (n + theta - 1) / ((2 * n + theta - 1) * (2 * n + theta)) if n else a / theta
        following = [
            ((up + down - z) * r - down * p) / up for z, r, p in zip((x, y), current, previous, strict=True)
        ]
        n += 1
        down = n * (n + b - 1) / ((2 * n + theta - 2) * (2 * n + theta - 1))
        weight, ratio = weight * ratio * up / down, ratio * step
        previous, current = current, following
        total += weight * current[0] * current[1]
        size = weight * (abs(current[0]) + abs(previous[0])) * (abs(current[1]) + abs(previous[1]))
        largest = max(largest, size)
        if n > 3 and size < abs(total) * Decimal("1e-25"):
            return total, largest


def precise_log_kernel(t, u, v, theta1, theta2):
    digits = 60 + int((u - v) ** 2 / (4 * t) - 2 * math.log10(min(theta1, theta2, 1)))
    while True:
        with localcontext(prec=digits):
            x, y = (
                Decimal(math.sin(w / 2) ** 2) if w < 1.5 else 1 - Decimal(math.sin((math.pi - w) / 2) ** 2)
                for w in (u, v)
            )
            total, largest = _series(Decimal(t), x, y, Decimal(theta1), Decimal(theta2))
            if total > largest * Decimal(10) ** (30 - digits) / Decimal(min(theta1, theta2, 1)):
                return float(total.ln())
        digits *= 2


def precise_log_lineages(m, t, theta):
    """Equation 4.2 of Sant 2021, term by term."""
    with localcontext(prec=160 + int(5 / t)):
        t, theta = Decimal(t), Decimal(theta)
        k = max(m, 1)
        total, step = Decimal(m == 0), (-t).exp()
        rising = math.prod((theta + m + j for j in range(k - 1)), start=Decimal(1))
        term = (-1) ** (k - m) * rising / math.factorial(m) * (-k * (k + theta - 1) * t / 2).exp()
        decay = (-(k + theta / 2) * t).exp()
        while abs(term) * (2 * k + theta) > abs(total) * Decimal("1e-25"):
            total += (2 * k + theta - 1) * term
            term *= -(theta + m + k - 1) / (k + 1 - m) * decay
            k, decay = k + 1, decay * step
        return float(total.ln())
