"""How often a scan's 95% interval holds the true selection, in exact simulations."""

import numpy as np
import pytest

from tests.marginal.test_scan import scan, simulate

pytestmark = pytest.mark.calibration

# The span, σ, the dates, the chromosomes at each, and the replicates.
DESIGNS = [
    (0.02, 0, 6, 25, 1),
    (0.02, 100, 6, 25, 1),
    (0.1, 0, 6, 25, 1),
    (0.1, 30, 6, 25, 1),
    (0.4, 0, 6, 25, 1),
    (0.4, 10, 6, 25, 1),
    (0.1, 0, 2, 25, 1),
    (0.1, 0, 30, 2, 1),
    (0.1, 0, 3, 50, 5),
]


@pytest.mark.parametrize(("span", "sigma", "dates", "n", "replicates"), DESIGNS)
def test_coverage(span, sigma, dates, n, replicates):
    s = sigma / 1000
    block = simulate(np.full(20_000, s), replicates, n, seed=3, dates=np.linspace(0, 1000 * span, dates))
    found = scan([block])
    covered, tested = (found.s_low < s) & (s < found.s_high), found.s.notna()
    common = np.abs(block.count.sum(axis=1) / block.n.sum(axis=1) - 0.5) < 0.35
    every, commoner = covered[tested].mean(), covered[tested & common].mean()
    print(f"| {span} | {sigma} | {replicates} × {dates} × {n} | {every:.1%} | {commoner:.1%} |")
    # The χ² law is a limit, so these are the bounds that the manual states, not Monte Carlo error.
    assert 0.915 < every < 0.965
    assert 0.935 < commoner < 0.965
