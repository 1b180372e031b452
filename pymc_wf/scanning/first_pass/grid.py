"""The first pass's grid of frequencies, and the matrices that carry a function on it back through time.

In the angle u, where x = sin²(u/2), the nodes have a density proportional to 1/√(sin²u + ε). A large ε
spaces them evenly in the angle, which suits drift and sampling; a small one evenly in the log odds, which
suits strong selection. Jacobi's elliptic functions give such nodes. A smooth function of x is even about both
ends of the grid, so differences reflect there.
"""

import functools
import math

import numpy as np
from scipy import special

from pymc_wf.model.process import Floats

REACH = 8  # nodes to each side in a difference


class FrequencyGrid:
    """`count` nodes from 0 to 1, with ε = 4^−`crowding`."""

    def __init__(self, count: int, crowding: int) -> None:
        self.count = count
        self.crowding = crowding
        m = _parameter(crowding)
        places, step = np.linspace(-special.ellipk(m), special.ellipk(m), count, retstep=True)
        sn, cn, dn, _ = special.ellipj(places[1:-1], m)
        self.log_odds = 2 * np.sign(sn) * np.log((1 + np.abs(sn)) / cn)  # of the inner nodes
        self.spacing = 2 * step * dn / cn  # of those log odds
        self.x = np.concatenate([[0.0], special.expit(self.log_odds), [1.0]])

    def generator(self, rho: float, theta: Floats, selection: Floats) -> Floats:
        """The matrix Q for which a function of the frequency changes, back in time, at the rate Q @ h."""
        x = self.x
        y = self.x[::-1]
        first, second = (_reflected(np.arange(self.count), weights, self.count) for weights in _differences())
        # Derivatives of x in the node's number, taken where x is small and so free of rounding.
        lower = x <= 0.5
        slope, bend = (np.where(lower, matrix @ x, -matrix @ y) for matrix in (first, second))
        slope[[0, -1]] = 1.0
        by_x = first / slope[:, None]
        by_x[[0, -1]] = second[[0, -1]] / bend[[0, -1], None]
        twice_by_x = (second - bend[:, None] * by_x) / slope[:, None] ** 2
        speed = x * y * np.polyval(selection[::-1], x) + theta[0] * y - theta[1] * x
        return 0.5 * ((x * y / rho)[:, None] * twice_by_x + speed[:, None] * by_x)

    def finer(self, factor: int) -> tuple["FrequencyGrid", Floats]:
        """A grid with `factor` steps in each of these, and the matrix that interpolates onto it."""
        below, part = np.divmod(np.arange((self.count - 1) * factor + 1), factor)
        offsets = np.arange(-REACH, REACH + 1)
        gaps = (offsets[:, None] - offsets).astype(float)
        np.fill_diagonal(gaps, np.nan)
        lagrange = np.nanprod((np.arange(factor)[:, None, None] / factor - offsets) / gaps, axis=2)
        return FrequencyGrid(len(below), self.crowding), _reflected(below, lagrange[part], self.count)


def node_count(even_count: int, crowding: int) -> int:
    """The nodes that a crowded grid needs to be as fine in the middle as an even one; a multiple of 16."""
    return 16 * math.ceil(even_count * special.ellipk(_parameter(crowding)) / (8 * math.pi) - 0.25)


def _parameter(crowding: int) -> float:
    return 1 / (1 + 4.0**-crowding) if crowding >= 0 else 0.0


@functools.cache
def _differences() -> tuple[Floats, Floats]:
    """The weights of the central first and second differences of the highest order."""
    k = np.arange(1, REACH + 1)
    first = (-1.0) ** (k + 1) * special.comb(2 * REACH, REACH + k) / special.comb(2 * REACH, REACH) / k
    second = 2 * first / k
    return np.r_[-first[::-1], 0.0, first], np.r_[second[::-1], -2 * second.sum(), second]


def _reflected(centres: np.ndarray, weights: Floats, count: int) -> Floats:
    """A matrix with a row of `weights` about each centre, folded back at both ends."""
    columns = np.abs(centres[:, None] + np.arange(-REACH, REACH + 1))
    matrix = np.zeros((len(centres), count))
    np.add.at(
        matrix, (np.arange(len(centres))[:, None], np.minimum(columns, 2 * count - 2 - columns)), weights
    )
    return matrix
