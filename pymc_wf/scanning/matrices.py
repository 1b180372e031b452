"""Everything in the first pass that depends on σ but not on a locus's counts."""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy import special

from pymc_wf.model.observation import called_frequency
from pymc_wf.model.process import Floats
from pymc_wf.scanning.grid import Grid, exponential, flushed, node_count
from pymc_wf.scanning.model import Model, Spectrum
from pymc_wf.scanning.panel import Panel
from pymc_wf.scanning.stages import Stages

MAX_CROWDING = 13  # Jacobi's functions lose their accuracy beyond it
MAX_NODES = 640


class Nearby(NamedTuple):
    """The slots on either side of a stage, from `first` on."""

    first: int
    shares: np.ndarray  # (slots,): of each one's log probability
    log_calls: np.ndarray  # (2 × slots, nodes): that share, for a call of each allele
    genotypes: np.ndarray  # (slots, 3, nodes): their chances, for reads; otherwise empty

    @staticmethod
    def of(first: int, shares: np.ndarray, called: np.ndarray, for_reads: bool) -> "Nearby":
        logs = shares[:, None, None] * np.log(np.maximum(called, 1e-30))
        p, q = np.moveaxis(called[: None if for_reads else 0], 1, 0)
        genotypes = flushed(np.stack([q * q, 2 * p * q, p * p], axis=1))
        return Nearby(first, shares, logs.reshape(-1, called.shape[2]), genotypes)

    @property
    def nbytes(self) -> int:
        return self.log_calls.nbytes + self.genotypes.nbytes


class Matrices:
    """For loci that an even grid of `size` nodes would resolve, whose samples reach that `precision`."""

    def __init__(
        self, panel: Panel, model: Model, stages: Stages, sigma: float, size: int, precision: float
    ) -> None:
        self.model, self.sigma, self.replicates = model, sigma, len(panel.pools)
        crowding = self._crowding(model.spans(panel.times[0], panel.times[-1]), precision)
        self.grid = Grid(min(node_count(size, crowding), MAX_NODES), crowding)
        self.pushes = sigma * model.spans(stages.times[stages.before], panel.times) @ model.strength
        self.steps = self._steps(stages)
        self.nearby = self._nearby(panel, stages) if stages.merged else []
        distinct = {id(step): step.nbytes for step in self.steps if step is not None}
        self.nbytes = sum(distinct.values()) + sum(own.nbytes for own in self.nearby)
        self.weights: dict[tuple[float, tuple[Spectrum, ...], bool], np.ndarray] = {}

    def _crowding(self, spans: Floats, precision: float) -> int:
        """Selection squeezes the function against a boundary, until drift blurs it or time runs out."""
        model = self.model
        speeds = abs(self.sigma) * model.strength * np.abs(np.cumsum(model.eta)).max()
        fastest = (speeds * model.rho)[spans > 0].max()
        epsilon = max(2 * precision / (fastest + 1e-300), math.exp(-min(speeds @ spans / 2, 50.0)))
        return -1 if epsilon > 2 else min(round(-math.log(epsilon, 4)), MAX_CROWDING)

    def _steps(self, stages: Stages) -> list[np.ndarray | None]:
        """For each gap between stages the matrix M for which h @ M steps back over it; None for no gap."""
        model = self.model

        @functools.cache
        def generator(epoch: int) -> Floats:
            selection = self.sigma * model.strength[epoch] * model.eta
            return self.grid.generator(model.rho[epoch], model.theta[epoch], selection).T

        @functools.cache
        def passage(epoch: int, pitches: float) -> Floats:
            if pitches > 1 and pitches.is_integer():
                return flushed(passage(epoch, pitches // 2) @ passage(epoch, pitches - pitches // 2))
            return exponential(pitches * stages.pitch * generator(epoch))

        @functools.cache
        def step(spans: tuple[float, ...]) -> np.ndarray | None:
            pieces = [passage(epoch, span) for epoch, span in enumerate(spans) if span > 0]
            return flushed(functools.reduce(np.matmul, pieces[::-1])).astype(np.float32) if pieces else None

        gaps = np.round(model.spans(stages.times[:-1], stages.times[1:]) / stages.pitch, 7)
        steps = [step(tuple(spans)) for spans in gaps.tolist()]
        passage.cache_clear()  # it refers to itself, and would wait for the garbage collector
        generator.cache_clear()
        return steps

    def _nearby(self, panel: Panel, stages: Stages) -> list[Nearby]:
        sides = np.minimum([stages.before, stages.before + 1], len(stages.times) - 1)
        pushes = self.sigma * self.model.spans(stages.times[sides], panel.times) @ self.model.strength
        moved, _ = self.model.flow(self.grid.log_odds, pushes[..., None])
        log_odds = np.pad(
            moved.astype(np.float32), ((0, 0), (0, 0), (1, 1)), constant_values=(-np.inf, np.inf)
        )
        errors = panel.errors[:, 0].T[..., None].astype(np.float32)
        called = called_frequency(
            special.expit(np.stack([log_odds, -log_odds], axis=2)), errors, errors[:, ::-1]
        )
        shares, tables = np.array([1 - stages.onward, stages.onward], np.float32), []
        for stage in range(len(stages.times)):
            earlier, later = stages.slots(stage - 1, stage - 1), stages.slots(stage, stage)
            share, chances = (np.concatenate([both[1, earlier], both[0, later]]) for both in (shares, called))
            tables.append(Nearby.of(earlier.start, share, chances, panel.has_reads))
        return tables

    @functools.cached_property
    def _founder(self) -> tuple[Grid, np.ndarray]:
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
