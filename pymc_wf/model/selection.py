"""Selection as a change of measure from the neutral diffusion (Sant 2021, equation 4.6).

Within one epoch, a selected path has density exp{A(X_end) − A(X_start) − ∫φ(X)dt} against the
neutral one, where 2A′ = ση and φ = ½[x(1−x)(A′² + A″) + (θ₁(1−x) − θ₂x)A′]. Here `selection` holds
the D coefficients of ση, lowest power first; it and θ are already multiplied by ρ.
"""

import math

from pymc_wf._numba import jit_leaf
from pymc_wf.model.process import Floats


@jit_leaf
def evaluate(polynomial: Floats, x: float) -> float:
    """A polynomial's value, lowest power first."""
    value = 0.0
    for k in range(len(polynomial) - 1, -1, -1):
        value = value * x + polynomial[k]
    return value


@jit_leaf
def derivative(polynomial: Floats, x: float) -> float:
    value = 0.0
    for k in range(len(polynomial) - 1, 0, -1):
        value = value * x + k * polynomial[k]
    return value


@jit_leaf
def tilt(selection: Floats, x: float) -> float:
    """A(x), with A(0) = 0."""
    value = 0.0
    for k in range(len(selection) - 1, -1, -1):
        value = (value + selection[k] / (k + 1)) * x
    return 0.5 * value


@jit_leaf
def log_stationary_weight(selection: Floats, x: float) -> float:
    """The stationary density is Beta(θ₁, θ₂)'s times the exponential of this, 2A(x), once normalised."""
    return 2.0 * tilt(selection, x)


@jit_leaf
def potential(selection: Floats, theta1: float, theta2: float, out: Floats) -> None:
    """Write the 2D + 1 coefficients of φ to `out`."""
    for k in range(len(out)):
        out[k] = 0.0
    for i in range(len(selection)):
        slope = 0.5 * selection[i]  # of xⁱ in A′
        out[i] += 0.5 * slope * (theta1 + i)
        out[i + 1] -= 0.5 * slope * (theta1 + theta2 + i)
        for j in range(len(selection)):
            square = 0.25 * slope * selection[j]
            out[i + j + 1] += square
            out[i + j + 2] -= square


@jit_leaf
def bounds(polynomial: Floats) -> tuple[float, float]:
    """A lower and an upper bound on [0, 1], nearly tight and continuous in the coefficients.

    Between grid points h apart a function leaves its chord by at most h²/8 times max|f″|.
    """
    intervals = 4 * max(len(polynomial) - 1, 1) ** 2
    low, high, curvature = math.inf, -math.inf, 0.0
    for i in range(intervals + 1):
        value = evaluate(polynomial, i / intervals)
        low, high = min(low, value), max(high, value)
    for k in range(2, len(polynomial)):
        curvature += k * (k - 1) * abs(polynomial[k])
    slack = curvature / (8.0 * intervals**2)
    return low - slack, high + slack
