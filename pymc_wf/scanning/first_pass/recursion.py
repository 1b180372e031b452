"""The likelihood of many loci at one σ, quickly and to about two decimals.

It is the backward recursion: multiply by the probability of a stage's samples, step back to the stage before,
repeat. Loci share their dates, so a step is one product of a matrix with all of them, in single precision.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.first_pass import kernels
from pymc_wf.scanning.first_pass.emissions import Emissions
from pymc_wf.scanning.first_pass.matrices import Matrices
from pymc_wf.scanning.first_pass.stages import Stages, choose_stages
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.inputs.locus_model import LocusModel, Spectrum
from pymc_wf.scanning.inputs.panel import Panel
from pymc_wf.scanning.inputs.reads import WORTH
from pymc_wf.scanning.quick_math import NEGLIGIBLE

# Few, so that many loci share a grid and its matrices.
GRID_SIZES = np.array([32, 48, 64, 80, 96, 128, 160, 192, 256, 320, 400, 512])
NODES = 3.7  # over the angle's range, for each unit of the square root of the greatest precision
MAX_PRECISION = (GRID_SIZES[-1] / NODES) ** 2  # that the finest grid resolves
CELLS_AT_ONCE = 100_000  # of the function that steps back, so that it stays in the processor's cache
MAX_BYTES = 400e6  # of the matrices kept, and again of the tables


@dataclass(frozen=True)
class PreparedLoci:
    """Counts as the recursion reads them."""

    cells: np.ndarray  # (loci, replicates, ·): each slot's code, or its calls of each allele if merged
    reads: np.ndarray | None  # (loci, replicates, slots, 4); `cells` is then empty if there are no calls
    first: Ints  # (loci, replicates): the first slot with a call
    worth: np.ndarray  # (loci, replicates, slots): of each slot's reads, in calls; empty if there are none
    sizes: Ints  # of the grid that each locus needs
    thinned: np.ndarray  # whether the locus had too many calls for any grid, and lost some

    def __len__(self) -> int:
        return len(self.first)

    def refine(self, which: Ints) -> None:
        """Give these loci grids that are twice as fine."""
        self.sizes[which] = GRID_SIZES[np.searchsorted(GRID_SIZES[:-1], 2 * self.sizes[which])]


class StartLikelihoods(NamedTuple):
    """Logs (loci, spectra), without binomial coefficients; −inf for a start that the model rules out."""

    shared: Floats  # if the replicates had one founder
    separate: Floats
    strain: Floats  # (loci,): the worst clash of stages with later ones, in logs, plus a replicate's with all

    def mixed(self, shared: float) -> Floats:
        if shared in (0, 1):
            return self.shared if shared else self.separate
        return np.logaddexp(math.log(shared) + self.shared, math.log1p(-shared) + self.separate)


class FirstPass:
    """It keeps its matrices from call to call, and is for one thread."""

    def __init__(self, panel: Panel, model: LocusModel, stages: Stages, least_size: int = 0) -> None:
        self.panel = panel
        self.model = model
        self.stages = stages
        self.least_size = least_size
        self.emissions = Emissions(panel, model)
        self.slots = [range(len(panel.times))[stages.slots(k, k)] for k in range(len(stages.times))]
        # Sharing a call between two stages costs, on average, half the variance of the angle between them.
        gaps = np.append(model.drift(stages.times[:-1], stages.times[1:]), 0.0)[stages.before]
        self.refunds = (stages.onward * (1 - stages.onward) * gaps / 2).astype(np.float32)
        self.kept: dict[tuple[float, float, int], Matrices] = {}

    def with_model(self, model: LocusModel) -> "FirstPass":
        """A first pass for a nearby model, which reads the same `PreparedLoci`."""
        other = FirstPass(self.panel, model, self.stages, self.least_size)
        if model.overdispersion == self.model.overdispersion:
            other.emissions = self.emissions
        other.emissions.keys = self.emissions.keys
        return other

    def prepare(self, counts: CellCounts) -> PreparedLoci:
        """The result holds until the next call."""
        precision = self._precision(counts.worth())
        first = counts.first_slots()
        reads = None if counts.reads is None else np.ascontiguousarray(counts.reads)
        counts = counts.calls()
        thinned = (precision > MAX_PRECISION) | (counts.n.max(axis=(1, 2)) > 50 * MAX_PRECISION)
        if thinned.any():
            counts = _thin(
                counts, np.where(thinned, MAX_PRECISION / counts.n.sum(axis=2).max(axis=1).clip(1), 1.0)
            )
        needed = np.clip(NODES * np.sqrt(precision), self.least_size, GRID_SIZES[-1])
        if self.stages.merged:
            cells: np.ndarray = np.empty((*counts.n.shape, 2), np.float32)
            cells[..., 0] = counts.found
            cells[..., 1] = counts.n - counts.found
            cells = cells.reshape(*first.shape, -1)[..., : None if reads is None or cells.any() else 0]
        else:
            if self.emissions.nbytes > MAX_BYTES:
                self.emissions = Emissions(self.panel, self.model)
            cells = self.emissions.codes(counts.n, counts.found)
        worth = np.empty((*first.shape, 0)) if reads is None else reads[..., WORTH].copy()
        sizes = GRID_SIZES[np.searchsorted(GRID_SIZES, needed)]
        return PreparedLoci(cells, reads, first, worth, sizes, thinned)

    def _precision(self, n: np.ndarray) -> Floats:
        """The most that samples pin down the angle at any stage: 1/variance, which drift wears away."""
        stages = self.stages
        calls = (
            n @ np.eye(len(stages.times))[stages.before + (stages.onward > 0.5)] if stages.merged else 1.0 * n
        )
        if self.panel.pools.any():
            calls /= 1 + calls / np.where(self.panel.pools > 0, self.panel.pools, np.inf)
        drifts = self.model.drift(stages.times[:-1], stages.times[1:])
        precision = sharpest = np.asarray(calls[..., -1], float)
        for k in range(len(drifts) - 1, -1, -1):
            precision = precision / (1 + precision * drifts[k]) + calls[..., k]
            sharpest = np.maximum(sharpest, precision)
        return sharpest.max(axis=1)

    def likelihoods(
        self,
        loci: PreparedLoci,
        sigma: float,
        spectra: Sequence[Spectrum] = (),
        which: Ints | None = None,
        slope: float = 0.0,
    ) -> StartLikelihoods:
        """Those of the loci `which`, or of all, from each of `spectra`, or from the model's own."""
        which = np.arange(len(loci)) if which is None else which
        spectra = tuple(spectra) or (Spectrum(self.model.shape),)
        sizes = loci.sizes[which]
        shape = len(which), len(spectra)
        found = StartLikelihoods(np.empty(shape), np.empty(shape), np.empty(len(which)))
        for size in np.unique(sizes):
            matrices = self._matrices(sigma, slope, int(size))
            rows = np.flatnonzero(sizes == size)
            step = max(CELLS_AT_ONCE // (matrices.grid.count * loci.first.shape[1]), 32)
            for part in np.array_split(rows, math.ceil(len(rows) / step)):
                swept = self._sweep(matrices, loci, which[part], spectra)
                for whole, piece in zip(found, swept, strict=True):
                    whole[part] = piece
        return found

    def _matrices(self, sigma: float, slope: float, size: int) -> Matrices:
        matrices = self.kept.pop((sigma, slope, size), None)
        if matrices is None:
            while sum(kept.nbytes for kept in self.kept.values()) > MAX_BYTES:
                del self.kept[next(iter(self.kept))]  # the one unused for longest
            model = self.model.with_slope(sigma, slope) if slope else self.model
            matrices = Matrices(
                self.panel, model, self.stages, 1.0 if slope else sigma, size, (size / NODES) ** 2
            )
        self.kept[sigma, slope, size] = matrices
        return matrices

    def _sweep(
        self, matrices: Matrices, loci: PreparedLoci, which: Ints, spectra: tuple[Spectrum, ...]
    ) -> StartLikelihoods:
        first = loci.first[which]
        cells = loci.cells[which].reshape(first.size, loci.cells.shape[2])
        starts = _Starts(matrices, first, spectra)
        h, spare = np.ones((2, first.size, matrices.grid.count), np.float32)
        scales = np.zeros(first.size)
        factors = np.ones(first.size)
        accord = np.ones((2, first.size))
        if self.stages.merged:
            series = (which[:, None] * first.shape[1] + np.arange(first.shape[1])).ravel()
            stage_logs = _log_chances(matrices, cells, loci.reads, series)
            scales += cells @ np.repeat(self.refunds, 2)[: cells.shape[1]]
            scales += (loci.worth[which] @ self.refunds[: loci.worth.shape[2]]).ravel()
        else:
            table, table_scales = self.emissions.table(matrices.grid, cells)
            scales += table_scales[cells].sum(axis=1)
        for stage in range(len(self.stages.times) - 1, -1, -1):
            if self.stages.merged:
                chances = next(stage_logs)
                kernels.exponentiate(chances, scales)
                kernels.observe(h, chances, np.arange(len(h)), scales, factors, accord)
            else:
                kernels.observe(h, table, cells[:, stage].copy(), scales, factors, accord)
            if starts.record(self.slots[stage], h, scales, factors):
                break
            if (step := matrices.steps[stage - 1]) is not None:
                h, spare = step.after(h, out=spare), h
        strain = -np.log(accord[1].reshape(first.shape).min(axis=1)) - np.log(starts.accord)
        return StartLikelihoods(starts.shared, starts.separate.reshape(*first.shape, -1).sum(axis=1), strain)


def _log_chances(
    matrices: Matrices, cells: np.ndarray, reads: np.ndarray | None, series: Ints
) -> Iterator[np.ndarray]:
    """Of each merged stage's calls and reads, from the last stage to the first."""

    def of_calls() -> Iterator[np.ndarray]:
        for first, logs in matrices.nearby[::-1]:
            yield cells[:, 2 * first : 2 * first + len(logs)] @ logs

    if reads is None or matrices.read_sums is None:
        return of_calls()
    of_reads = matrices.read_sums.backwards(reads.reshape(-1, *reads.shape[2:]), series)
    return map(np.add, of_calls(), of_reads) if cells.size else of_reads


def first_pass_for(panel: Panel, model: LocusModel, typical: CellCounts) -> FirstPass:
    return FirstPass(panel, model, choose_stages(panel, model, typical.spread(100).worth()))


class _Starts:
    """Averages each series over its starting frequency, when the recursion reaches its first call."""

    def __init__(self, matrices: Matrices, first: Ints, spectra: tuple[Spectrum, ...]) -> None:
        self.matrices = matrices
        self.spectra = spectra
        self.replicates = first.shape[1]
        self.own = first.ravel()
        self.common = first.min(axis=1)
        share = matrices.model.shared
        self.own_slots = set(np.unique(self.own).tolist()) if share < 1 else set()
        self.common_slots = set(np.unique(self.common).tolist()) if share > 0 else set()
        self.earliest = int(self.common.min())
        self.separate = np.full((first.size, len(spectra)), -np.inf)
        self.shared = np.full((len(first), len(spectra)), -np.inf)
        self.accord = np.ones(len(first))  # the least of the replicates' h at their likeliest founder

    def record(self, slots: range, h: np.ndarray, scales: Floats, factors: Floats) -> bool:
        """Deal with the series that start in these slots, and say whether they were the last."""
        for slot in self.own_slots.intersection(slots):
            rows = np.flatnonzero(self.own == slot)
            mass = h[rows] @ self.matrices.start_weights(slot, self.spectra)
            self.separate[rows] = _log(mass) + (scales[rows] + np.log(factors[rows]))[:, None]
        for slot in self.common_slots.intersection(slots):
            loci = np.flatnonzero(self.common == slot)
            rows = (loci[:, None] * self.replicates + np.arange(self.replicates)).ravel()
            at_founder = (h if len(rows) == len(h) else h[rows]) @ self.matrices.to_founder
            product, logs = kernels.product(at_founder, self.replicates)
            own = at_founder.reshape(len(loci), self.replicates, -1)
            if self.matrices.model.shared == 1:  # otherwise separate starts would explain a clash
                self.accord[loci] = own[range(len(loci)), :, product.argmax(axis=1)].min(axis=1).clip(1e-9)
            logs += (scales[rows] + np.log(factors[rows])).reshape(len(loci), -1).sum(axis=1)
            mass = product @ self.matrices.start_weights(slot, self.spectra, founder=True)
            self.shared[loci] = _log(mass) + logs[:, None]
        return self.earliest in slots


def _thin(counts: CellCounts, shares: Floats) -> CellCounts:
    """A random share of each locus's calls, drawn from at most 1e8 of them."""
    whole = np.minimum(counts.n, np.int64(10**8))
    found = np.rint(counts.found * (whole / np.maximum(counts.n, 1))).astype(int)
    n = counts.n * shares[:, None, None]
    n = np.minimum(np.ceil(n).astype(int), whole)
    return CellCounts(n, np.random.default_rng(0).hypergeometric(found, whole - found, n))


def _log(mass: np.ndarray) -> Floats:
    return np.log(np.maximum(mass, NEGLIGIBLE), dtype=float)
