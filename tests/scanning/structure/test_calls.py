"""The kernels of the admixed scan, against plain NumPy and SciPy."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.structure.calls import Parabola, People, calls_of, expand

SLOTS, KNOTS = 60, 6


@pytest.mark.parametrize(("ancestries", "effects"), [(2, 0), (5, 1), (1, 3)])
@pytest.mark.parametrize("seed", range(4))
def test_the_parabola_has_the_calls_probability_gradient_and_information(seed, ancestries, effects):
    """Slots have no call, one, many, or reads; the last interval between knots has nobody."""
    rng = np.random.default_rng(seed)
    places, shares = np.sort(rng.uniform(0, KNOTS - 2, SLOTS)), rng.dirichlet(np.ones(ancestries), SLOTS)
    errors, n = rng.uniform(0, 0.05, (2, SLOTS)), rng.choice([0, 1, 2, 30], SLOTS)
    found, read = rng.binomial(n, 0.4), (n == 2) & (rng.random(SLOTS) < 0.7)
    reads = (rng.uniform(0.01, 1, (SLOTS, 4)) * read[:, None]).astype(np.float32)

    loadings = rng.normal(0, 0.1, (SLOTS, effects))
    mean = found.sum() / n.sum()

    def frequency(state):
        at_knots, sizes = np.split(state[:-1], [KNOTS * ancestries])
        paths = np.array([np.interp(places, range(KNOTS), own) for own in at_knots.reshape(KNOTS, -1).T])
        x = (shares.T * special.expit(paths + loadings @ sizes / np.sqrt(mean * (1 - mean)))).sum(axis=0)
        return x * (1 - errors[1]) + (1 - x) * errors[0]

    def log_chance(state):
        p = frequency(state)
        of_reads = (stats.binom.pmf([0, 1, 2], 2, p[:, None]) * reads[:, :3]).sum(axis=1)
        return np.log(np.where(read, of_reads, p**found * (1 - p) ** (n - found))).sum()

    state, people = (
        rng.normal(0, 3, KNOTS * ancestries + effects + 1),
        People(places.astype(int), places % 1, shares, errors, loadings, np.zeros(effects)),
    )
    parabola = Parabola(state, np.empty(1), np.empty(len(state)), np.empty((len(state), len(state))))
    expand(calls_of(people, KNOTS, n, found.astype(float), reads), parabola)
    p, slopes = frequency(state), optimize.approx_fprime(state, frequency)
    information = slopes.T * np.where(read, reads[:, 3], n) / (p * (1 - p)) @ slopes
    # The exponential is right to 1e-5 of itself, and so is each call's chance.
    assert parabola.value[0] == pytest.approx(log_chance(state), abs=1e-5 * n.sum())
    assert parabola.gradient == pytest.approx(
        optimize.approx_fprime(state, log_chance, 1e-7), abs=1e-5 * n.sum()
    )
    assert np.tril(parabola.information) == pytest.approx(np.tril(information), rel=1e-4, abs=1e-4)


def test_joining_keeps_the_order_and_the_widest_counts():
    sizes = [[[[1]], [[2]]], [[[300]]], [[[3]]]]
    whole = CellCounts.join([CellCounts(np.array(n), np.array(n) - 1).packed() for n in sizes])
    assert (whole.n.ravel().tolist(), whole.found.ravel().tolist()) == ([1, 2, 300, 3], [0, 1, 299, 2])


@pytest.mark.parametrize("most", [1, 127, 128, 40_000, 2**40])
def test_packing_counts_loses_nothing(most):
    counts = CellCounts(np.array([[[most, most, 0]]]), np.array([[[most, 1, 0]]]))
    packed = counts.packed()
    assert (packed.n.tolist(), packed.found.tolist()) == (counts.n.tolist(), counts.found.tolist())
    assert packed.minor_frequency() == counts.minor_frequency()
