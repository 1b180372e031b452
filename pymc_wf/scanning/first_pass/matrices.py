"""Everything in the first pass that depends on σ but not on a locus's counts."""

import functools
import math
from typing import NamedTuple

import numpy as np

from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.first_pass.banded import Banded, exponential, flushed, product
from pymc_wf.scanning.first_pass.grid import FrequencyGrid, node_count
from pymc_wf.scanning.first_pass.read_sums import ReadSums
from pymc_wf.scanning.first_pass.stages import Stages
from pymc_wf.scanning.inputs.locus_model import LocusModel, Spectrum
from pymc_wf.scanning.inputs.panel import Panel

MAX_CROWDING = 13  # Jacobi's functions lose their accuracy beyond it
MAX_NODES = 640  # a step costs their square; a locus that needs more goes to the full likelihood


class Nearby(NamedTuple):
    """The slots on either side of a stage, from `first` on."""

    first: int
    log_calls: np.ndarray  # (2 × slots, nodes): the stage's share of the log chance of a call of each allele


class Matrices:
    """For loci that an even grid of `size` nodes would resolve, whose samples reach that `precision`."""

    def __init__(
        self, panel: Panel, model: LocusModel, stages: Stages, sigma: float, size: int, precision: float
    ) -> None:
        self.model = model
        self.sigma = sigma
        self.replicates = len(panel.pools)
        crowding = self._crowding(model.spans(panel.times[0], panel.times[-1]), precision)
        self.grid = FrequencyGrid(min(node_count(size, crowding), MAX_NODES), crowding)
        self.pushes = sigma * model.spans(stages.times[stages.before], panel.times) @ model.strength
        self.steps = self._steps(stages)
        self._panel = panel
        self._stages = stages
        self.read_sums = ReadSums(panel, model, stages, sigma, self.grid) if panel.has_reads else None
        tables = *self.steps, self.read_sums
        self.nbytes = sum({id(table): table.nbytes for table in tables if table is not None}.values())
        self.weights: dict[tuple[float, tuple[Spectrum, ...], bool], np.ndarray] = {}

    def _crowding(self, spans: Floats, precision: float) -> int:
        """Selection squeezes the function against a boundary, until drift blurs it or time runs out."""
        model = self.model
        speeds = np.abs(self.sigma * model.strength) * np.abs(np.cumsum(model.eta)).max()
        fastest = (speeds * model.rho)[spans > 0].max()
        epsilon = max(2 * precision / (fastest + 1e-300), math.exp(-min(speeds @ spans / 2, 50.0)))
        return -1 if epsilon > 2 else min(round(-math.log(epsilon, 4)), MAX_CROWDING)

    def _steps(self, stages: Stages) -> list[Banded | None]:
        """For each gap between stages the matrix M for which h @ M steps back over it; None for no gap."""
        model = self.model  # so that `passage` does not keep all of self
        sigma = self.sigma
        grid = self.grid

        described = np.column_stack([model.rho, model.theta, sigma * model.strength + 0.0])
        _, first, kind = np.unique(described, axis=0, return_index=True, return_inverse=True)
        alike = first[kind.ravel()].tolist()  # for each epoch the first with its process, as seasons recur

        @functools.cache
        def generator(epoch: int) -> Floats:
            selection = sigma * model.strength[epoch] * model.eta
            return grid.generator(model.rho[epoch], model.theta[epoch], selection).T

        @functools.cache
        def passage(epoch: int, pitches: float) -> Floats:
            if pitches > 1 and pitches.is_integer():
                return product(passage(epoch, pitches // 2), passage(epoch, pitches - pitches // 2))
            return exponential(pitches * stages.pitch * generator(epoch))

        @functools.cache
        def step(spans: tuple[float, ...]) -> Banded | None:
            pieces = [passage(alike[epoch], span) for epoch, span in enumerate(spans) if span > 0]
            return Banded(functools.reduce(product, pieces[::-1]).astype(np.float32)) if pieces else None

        gaps = np.round(model.spans(stages.times[:-1], stages.times[1:]) / stages.pitch, 7)
        steps = [step(tuple(spans)) for spans in gaps.tolist()]
        passage.cache_clear()  # it refers to itself, and would wait for the garbage collector
        generator.cache_clear()
        return steps

    @functools.cached_property
    def nearby(self) -> list[Nearby]:
        """For merged stages. They are large, and are not needed where every sample has reads."""
        panel = self._panel
        stages = self._stages

        def logs(origins: Ints, shares: Floats) -> np.ndarray:
            called = stages.called(panel, self.model, self.sigma, self.grid.log_odds, origins)
            return shares.astype(np.float32)[:, None, None] * np.log(np.maximum(called, 1e-30))

        kept = logs(stages.before, 1 - stages.onward)
        tables = []
        passed = logs(np.minimum(stages.before + 1, len(stages.times) - 1), stages.onward)
        for stage in range(len(stages.times)):
            earlier = stages.slots(stage - 1, stage - 1)
            later = stages.slots(stage, stage)
            both = np.concatenate([passed[earlier], kept[later]])
            tables.append(Nearby(earlier.start, both.reshape(-1, self.grid.count)))
        self.nbytes += sum(own.log_calls.nbytes for own in tables)
        return tables

    @functools.cached_property
    def _founder(self) -> tuple[FrequencyGrid, np.ndarray]:
        # Together the replicates pin down their founder more sharply than the grid resolves.
        grid, matrix = self.grid.finer(math.ceil(0.6 * math.sqrt(self.replicates)))
        if self.model.divergence:
            matrix = matrix @ exponential(
                self.model.divergence * self.grid.generator(1.0, np.zeros(2), np.zeros(1))
            )
        return grid, np.ascontiguousarray(flushed(matrix.T), np.float32)

    @property
    def to_founder(self) -> np.ndarray:
        """The step from a replicate's first sample back to the founder, onto a finer grid."""
        return self._founder[1]

    def start_weights(self, slot: int, spectra: tuple[Spectrum, ...], founder: bool = False) -> np.ndarray:
        """The weights (nodes, spectra) at a slot's stage, for a series that starts at that slot's date."""
        name = self.pushes[slot], spectra, founder
        if name not in self.weights:
            grid = self._founder[0] if founder else self.grid
            log_odds, slope = self.model.flow(grid.log_odds, self.pushes[slot])
            columns = [spectrum.weights(log_odds, grid.spacing * slope) for spectrum in spectra]
            self.weights[name] = flushed(np.column_stack(columns)).astype(np.float32)
        return self.weights[name]
