"""The log chance of each stage's reads at the nodes of a grid, for the first pass.

A logarithm for each person at each node would be most of a scan's work. But it is smooth in the log odds, so
it is summed over a stage's people at a few points, and a spline carries the sums to the nodes. A person's
share in the next stage needs no second logarithm, as that stage's nodes can be carried back to this one.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy import interpolate

from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.first_pass.banded import flushed
from pymc_wf.scanning.first_pass.grid import FrequencyGrid
from pymc_wf.scanning.first_pass.kernels import add_logs
from pymc_wf.scanning.first_pass.stages import Stages
from pymc_wf.scanning.inputs.locus_model import LocusModel
from pymc_wf.scanning.inputs.panel import Panel

DEGREE = 7  # of the spline; a high one needs few points, and each point costs a logarithm a person
SPACING = 0.8  # of the points at a log odds of 0, for 500 people; each adds an error of about 1e-5
WIDENING = 6.0  # the log odds beyond which the spacing grows in proportion
MAX_STRETCH = 16.0  # at which the points are closer than the grid's nodes


class ReadSums:
    """At one σ."""

    def __init__(
        self, panel: Panel, model: LocusModel, stages: Stages, sigma: float, grid: FrequencyGrid
    ) -> None:
        self.stages = stages
        self.onward = stages.onward.astype(np.float32)
        back = sigma * model.spans(stages.times, np.r_[stages.times[0], stages.times[:-1]]) @ model.strength
        shared = np.bincount(stages.before + 1, stages.onward, len(back) + 1)[:-1] > 0
        earlier, _ = model.flow(grid.log_odds, (back * shared)[:, None])
        # Under dominance, selection stretches the log odds on their way from a stage to a person's date.
        _, stretch = model.flow(grid.log_odds, -(back * shared)[:, None])
        points = _points(np.abs(earlier).max(), len(panel.times), np.clip(stretch.max(), 1.0, MAX_STRETCH))
        spline = interpolate.make_interp_spline(points, np.eye(len(points)), DEGREE)
        # For each stage, from its own people's sums and the earlier stage's; x = 0 and 1 are at the ends.
        weights = np.zeros((len(back), 2, len(points) + 2, grid.count))
        weights[:, 0, 1:-1, 1:-1] = spline(grid.log_odds).T
        weights[:, 1, 1:-1, 1:-1] = spline(earlier).mT
        weights[..., 0, 0] = weights[..., -1, -1] = 1.0
        self.to_nodes = flushed(weights).reshape(len(back), -1, grid.count).astype(np.float32)
        p, q = np.moveaxis(stages.called(panel, model, sigma, points, stages.before), 1, 0)
        self.genotypes = flushed(np.stack([q * q, 2 * p * q, p * p], axis=1))
        self.nbytes = self.to_nodes.nbytes + self.genotypes.nbytes

    def backwards(self, reads: np.ndarray, series: Ints) -> Iterator[np.ndarray]:
        """The logs (series, nodes) of these rows of `reads`, from the last stage to the first."""
        sums, spare = np.zeros((2, 2, self.genotypes.shape[2], len(series)), np.float32)
        terms = np.empty((3, len(series)), np.float32)
        for stage in range(len(self.to_nodes) - 1, -2, -1):
            own = self.stages.slots(stage, stage)
            kept = spare[0]
            passed = sums[1]
            kept[:] = passed[:] = 0
            add_logs(reads, series, own.start, self.genotypes[own], self.onward[own], terms, kept, passed)
            if stage + 1 < len(self.to_nodes):
                yield sums.reshape(-1, len(series)).T @ self.to_nodes[stage + 1]
            sums, spare = spare, sums


def _points(reach: float, people: int, stretch: float) -> Floats:
    """Log odds from −`reach` to `reach`."""
    end = math.asinh(reach / WIDENING)
    spacing = SPACING * (500 / max(people, 500)) ** (1 / (DEGREE + 1))
    return WIDENING * np.sinh(np.linspace(-end, end, 1 + math.ceil(2 * end * WIDENING * stretch / spacing)))
