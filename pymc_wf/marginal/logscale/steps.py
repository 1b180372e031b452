"""The recursion over one span between events: selection, then drift, then selection, in equal steps."""

import math
from typing import NamedTuple

import numpy as np

from pymc_wf._numba import jit, jit_inner
from pymc_wf.marginal.logscale.averages import FEWEST, average, node_logs
from pymc_wf.marginal.logscale.table import interpolate
from pymc_wf.model.process import Floats
from pymc_wf.model.selection import evaluate

NONE = np.empty(0)
NUDGE = 1e-4  # the relative step of a central difference


@jit_inner
def _speed(selection: Floats, z: float) -> float:
    return 0.5 * evaluate(selection, 1.0 / (1.0 + math.exp(-z)))


@jit
def flow(z: Floats, selection: Floats, accuracy: float) -> Floats:
    """Where the log odds are after a unit of time under `selection` alone, by Runge-Kutta steps."""
    moved, change = np.empty(len(z)), 0.0
    for k in range(1, len(selection)):
        change += 0.5 * k * abs(selection[k])
    fastest = change + 0.5 * abs(selection[0])
    for i in range(len(z)):
        here = z[i]
        if change == 0.0 or math.isinf(here):
            here += 0.5 * selection[0]
        else:
            varies = change * math.exp(min(fastest - abs(here), 0.0))
            steps = 1 + int(fastest * (1e-3 * varies / accuracy) ** 0.25)
            for _ in range(steps):
                k1 = _speed(selection, here) / steps
                k2 = _speed(selection, here + 0.5 * k1) / steps
                k3 = _speed(selection, here + 0.5 * k2) / steps
                here += (k1 + 2.0 * (k2 + k3) + _speed(selection, here + k3) / steps) / 6.0
        moved[i] = here
    return moved


class Nodes(NamedTuple):
    """Those of h's table, with the two ends."""

    z: Floats
    logs: Floats  # see `node_logs`
    spacing: float
    accuracy: float  # of a log in one step
    sharpness: float  # the most that an error in the log odds may be magnified


def make_nodes(depth: float, spacing: float, accuracy: float, sharpness: float) -> Nodes:
    count = 2 * math.ceil(depth / spacing + 0.5)
    z = (np.arange(count + 2) - 0.5 * (count + 1)) * spacing
    z[0], z[-1] = -np.inf, np.inf
    return Nodes(z, node_logs(count, spacing), spacing, accuracy, sharpness)


class Span:
    """`steps` equal steps over `length`, in one epoch."""

    def __init__(
        self, nodes: Nodes, length: float, steps: int, rho: float, theta: Floats, selection: Floats
    ) -> None:
        self.nodes, self.length, self.steps = nodes, length, steps
        self.rho, self.theta, self.selection = rho, theta, selection
        lineages = 2 * rho * steps / length - rho * (theta[0] + theta[1]) / 2
        self.drift = np.array([lineages, rho * theta[0], rho * theta[1]])
        self.count = 2 * math.ceil(math.log(lineages / FEWEST) / nodes.spacing + 0.5)
        self.half = self._flow(nodes.z, selection)
        self.whole = self._flow(self.half, selection) if steps > 1 else self.half

    def _flow(self, z: Floats, selection: Floats) -> Floats:
        return flow(
            z, selection * (0.5 * self.length / self.steps), self.nodes.accuracy / self.nodes.sharpness
        )

    def _move(self, values: Floats, z: Floats, masses: Floats = NONE, out: Floats = NONE) -> Floats:
        return interpolate(values, self.nodes.spacing, self.nodes.accuracy, z, masses, out)

    def _average(
        self, values: Floats, binomial: bool, drift: Floats, masses: Floats = NONE, out: Floats = NONE
    ) -> Floats:
        nodes = self.nodes
        count = len(nodes.z) - 2 if binomial else self.count
        return average(values, binomial, drift, nodes.logs, nodes.spacing, nodes.accuracy, count, masses, out)

    def backward(self, values: Floats, record: list[Floats] | None = None) -> Floats:
        """log h at the span's beginning, from that at its end. Each stage's input is added to `record`."""
        for step in range(self.steps):
            moved = self._move(values, self.whole if step else self.half)
            mixed = self._average(moved, False, self.drift)
            if record is not None:
                record += values, moved, mixed
            values = self._average(mixed, True, self.drift)
        if record is not None:
            record.append(values)
        return self._move(values, self.half)

    def forward(self, values: Floats, masses: Floats) -> tuple[Floats, Floats, Floats]:
        """The posterior's masses at the span's end, where log h is `values`, from those at its beginning.

        With them come the derivatives in `drift` and in `selection`. Those of a stage are central differences
        of its own result, weighted by the masses on it.
        """
        record: list[Floats] = []
        self.backward(values, record)
        by_drift, by_selection = np.zeros(3), np.zeros(len(self.selection))
        nudge = NUDGE * self.steps / self.length / self.nodes.sharpness**0.5
        nudged = self.selection + nudge * np.concatenate(
            [np.eye(len(by_selection)), -np.eye(len(by_selection))]
        )
        halves = np.array([self._flow(self.nodes.z, selection) for selection in nudged])
        wholes = np.array(list(map(self._flow, halves, nudged)))
        for stage, table in enumerate(reversed(record)):
            held, out = np.abs(masses) > 1e-12, np.zeros(len(table))
            if stage % 3:
                by_drift += self._pull_average(table, stage % 3 == 1, masses * held, out)
            else:
                outer = stage in (0, len(record) - 1)
                self._move(table, self.half if outer else self.whole, masses * held, out)
                moved = self._move(table, (halves if outer else wholes)[:, held].ravel())
                up, down = moved.reshape(2, len(by_selection), -1)
                by_selection += (up - down) @ masses[held] / (2 * nudge)
            masses = out
        return masses, by_drift, by_selection

    def _pull_average(self, table: Floats, binomial: bool, masses: Floats, out: Floats) -> Floats:
        """Spread the masses on an average to its table, in `out`, and return its derivatives in `drift`."""
        self._average(table, binomial, self.drift, masses, out)
        slopes = np.zeros(3)
        for k in np.flatnonzero(self.drift[: 1 if binomial else 3]):
            nudge = NUDGE * self.drift * (np.arange(3) == k)
            up, down = (self._average(table, binomial, self.drift + sign * nudge, masses) for sign in (1, -1))
            slopes[k] = (up - down) @ masses / (2 * nudge[k])
        return slopes
