"""The neutral kernel against high-precision series and its own identities."""

import math
from pathlib import Path

import numpy as np
import pytest

from pymc_wf.model.process import to_angle
from pymc_wf.neutral.kernel import log_kernel
from tests.neutral import cases
from tests.neutral.laws import cells, points
from tests.neutral.precise import precise_log_kernel


def test_reference_table():
    table = np.loadtxt(Path(__file__).parents[1] / "reference" / "kernel.csv", delimiter=",", skiprows=1)
    found = [log_kernel(t, to_angle(x), to_angle(y), a, b) for t, x, y, a, b, _ in table]
    assert len(table) == 325
    np.testing.assert_allclose(found, table[:, -1], rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    "arguments",
    [
        # One contour for all the lineages, or one spaced by the variance alone, fails on these.
        (0.0293, 0.0, 1.07, 15.1, 0.004),
        (0.0254, 1.96, 1.13, 0.93, 2.49),
        (0.02027, 0.9349, 0.073, 39.09, 0.51),
        (0.003534, 0.0007, 0.1255, 949.5, 1e-100),
        (0.1305, 0.0009, 2.736, 0.0013, 1.42),
        (0.01, 0.0, math.pi, 1e-100, 1e-100),
    ],
)
def test_far_tails(arguments):
    assert log_kernel(*arguments) == pytest.approx(precise_log_kernel(*arguments), abs=1e-9, rel=0)


@pytest.mark.parametrize(
    ("count", "shortest"),
    [(400, -3.0), pytest.param(6000, -4.5, marks=pytest.mark.slow)],
    ids=["quick", "long"],
)
def test_random_arguments_against_the_precise_series(count, shortest):
    rng = np.random.default_rng(count)
    for _ in range(count):
        t, u, v, *_ = arguments = cases.kernel(rng, 10 ** rng.uniform(shortest, 0.5))
        if (u - v) ** 2 < 1000 * t:
            expected = precise_log_kernel(*arguments)
            assert log_kernel(*arguments) == pytest.approx(expected, abs=2e-9, rel=0), arguments


def test_symmetry_and_finiteness():
    rng = np.random.default_rng(0)
    for _ in range(3000):
        t, u, v, a, b = cases.kernel(rng, cases.span(rng))
        value = log_kernel(t, u, v, a, b)
        assert math.isfinite(value)
        assert log_kernel(t, v, u, a, b) == pytest.approx(value, abs=1e-8, rel=1e-13)
        if min(u, v) > 0.1 and t > 1e-5:  # else π − u is rounded by too much
            assert log_kernel(t, math.pi - u, math.pi - v, b, a) == pytest.approx(value, abs=1e-8, rel=1e-13)


def test_normalisation_and_chapman_kolmogorov():
    rng = np.random.default_rng(1)
    for _ in range(120):
        law = cases.point(rng)
        _, masses = cells(points(rng, 30, *law), *law)
        # log k is as large as 5/t, and is rounded in proportion.
        assert masses.sum() == pytest.approx(1, abs=1e-6 + 1e-14 / min(law[:2])), law


@pytest.mark.parametrize("t", [1e-15, 1e-40, 1e-110])
def test_spans_left_by_rounding(t):
    assert log_kernel(t, 0.0, math.pi, 0.1, 2.0) == pytest.approx(-(math.pi**2) / (2 * t), rel=1e-10)
    # With both rates ½ the angle is a reflected Brownian motion, and the Beta law is uniform in it.
    assert log_kernel(t, 1.0, 1.0, 0.5, 0.5) == pytest.approx(0.5 * math.log(math.pi / (2 * t)), abs=1e-9)


def test_nan_raises():
    with pytest.raises(ValueError, match="invalid span"):
        log_kernel(0.1, math.nan, 1.0, 0.1, 0.1)
