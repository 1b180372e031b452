"""The search for a curve's maximum."""

import numpy as np
import pytest

from pymc_wf.scanning.hypotheses.profile import Search, profile


def test_the_search_finds_the_higher_of_two_peaks():
    def curve(sigma):
        return np.logaddexp(-(((sigma + 3) / 3) ** 2) / 2, 0.5 - ((sigma - 11) / 4) ** 2 / 2)

    found = profile(lambda _, sigmas: curve(sigmas), 1, Search(4.0, 500.0, 1.9, 3.0, tolerance=1e-6))
    grid = np.linspace(-30, 30, 600_001)
    inside = grid[curve(grid) > curve(grid).max() - 1.9]
    expected = [grid[curve(grid).argmax()], inside[0], inside[-1], curve(grid).max(), curve(0)]
    assert np.ravel(found) == pytest.approx(expected, abs=1e-3)


def test_a_peak_far_narrower_than_the_lattice_has_its_interval():
    centres = np.linspace(3, 300, 50)
    search = Search(scale=1.0, limit=1000.0, drop=2.0, edge_drop=3.0, tolerance=0.02)
    found = profile(lambda which, sigmas: -0.5 * ((sigmas - centres[which]) / 0.05) ** 2, 50, search)
    assert found.low == pytest.approx(centres - 0.1, abs=0.005)
    assert found.high == pytest.approx(centres + 0.1, abs=0.005)


def test_a_curve_that_levels_off_has_its_maximum_at_the_edge():
    """As for an allele that is lost after its first sample. A ripple of the polynomial is no maximum."""
    rng = np.random.default_rng(0)
    copies = rng.integers(1, 30, 2000)
    rates = rng.uniform(0.004, 0.02, 2000)

    def curves(which, sigmas):
        return -copies[which] * np.logaddexp(0, rates[which] * sigmas)

    found = profile(curves, len(copies), Search(scale=60.0, limit=2560.0, drop=1.92, edge_drop=3.0))
    assert (found.sigma == -2560).all()
