"""P-values that hold where the χ² law does not, from loci simulated in the scan's own design.

The statistic's law depends on how common the allele is. It is tabulated by the mean frequency, and again by
the starting frequency, and a locus gets the largest of those two p-values and χ²'s. To reach 1e-6 with some
thousands of loci, most are simulated under selection, and weighted back to neutrality by their likelihoods
(importance sampling).
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.first_pass.recipe import keep_only
from pymc_wf.scanning.first_pass.simulation import SEED, Null
from pymc_wf.scanning.hypotheses.findings import Findings, Hypothesis, Trial
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.inputs.locus_model import BANDS, LocusModel
from pymc_wf.scanning.inputs.panel import Panel
from pymc_wf.scanning.scores import band_of, to_score, widened
from pymc_wf.scanning.tasks import Workers

SCORES = np.arange(0.0, 5.1, 0.25)  # normal scores: p is the chance of |z| or more
SMOOTHING = 0.4  # the standard deviation, in the score, over which estimates are pooled
NEUTRAL_POOLING = 4.0  # times as much, for a test that is simulated only under neutrality
BLUR = 0.15  # the same for a band's angle, relative to it
MAX_WORTH = 500.0  # loci; so that the well-measured middle of the law does not outweigh its tail
NOMINAL_WORTH = 5.0  # loci, of the belief that the χ² law holds
MANY_COPIES = 500  # of the minor allele; their number is then normal far into its tails
MANY_DRIFTS = 10.0  # its frequency over the series' drift; it is lost with the chance e^(−2 × this)
SIMULATED_CELLS = 2_000_000  # at a time
GRID_NODES = 64  # for each series, which take the memory of as many cells


@dataclass(frozen=True)
class Calibration:
    """`scores` (tables, bands, SCORES) has the true normal score of each nominal one."""

    scores: Floats

    @staticmethod
    def of(trials: list[Trial], pooling: float = 1.0) -> "Calibration":
        """More `pooling` of scores suits simulations that do not reach far into the tail."""
        blur = np.exp(-0.5 * ((BANDS[:, None] - BANDS) / (0.01 + BLUR * BANDS)) ** 2)
        z = to_score(np.nan_to_num(np.concatenate([trial.nominal for trial in trials]), nan=1.0))
        tables = np.concatenate([trial.weights for trial in trials], axis=1) @ blur
        return Calibration(np.array([[_true_scores(z, own, pooling) for own in table.T] for table in tables]))

    def p_values(self, nominal: Floats, bands: Floats) -> Floats:
        """`bands` (tables, loci, bands) has each locus's share in each band."""
        z = to_score(np.nan_to_num(nominal, nan=1.0))
        rows = np.arange(len(nominal))
        place = np.minimum(z, SCORES[-1]) / SCORES[1]
        below = np.minimum(place.astype(np.int64), len(SCORES) - 2)
        own = bands @ self.scores
        true = own[:, rows, below] + (place - below) * (own[:, rows, below + 1] - own[:, rows, below])
        return np.maximum(2 * special.ndtr(-true.min(axis=0) * np.maximum(z / SCORES[-1], 1.0)), nominal)


@dataclass(frozen=True, eq=False)
class CalibratedTest:
    hypothesis: Hypothesis
    calibration: Calibration | None
    variances: Floats  # of the score in each band of `BAND_EDGES`, for what the simulations lack

    def p_values(self, found: Findings) -> Floats:
        p = found.nominal
        if self.calibration is not None:
            p = self.calibration.p_values(p, found.bands)
        return p if (self.variances == 1).all() else widened(p, self.variances[band_of(found.frequency)])


def far_from_loss(panel: Panel, model: LocusModel, counts: CellCounts) -> np.ndarray:
    """Whether neither sampling nor drift could lose each allele, if it is neutral; the χ² law then holds."""
    minor = counts.minor_frequency()
    copies = minor * counts.worth().sum(axis=(1, 2))
    simple = len(panel.pools) == 1 and not (panel.structured or panel.pools.any() or model.overdispersion)
    return simple & (copies >= MANY_COPIES) & (minor >= MANY_DRIFTS * model.drift(*panel.times[[0, -1]]))


def calibrate(test: Hypothesis, null: Null, workers: Workers) -> Calibration | None:
    """None if no simulated locus can be tested. Each batch has its own seed, so any worker can run it."""
    tries = test.tries(null.loci)
    _, replicates, slots = null.typical.n.shape
    pairs = math.ceil(tries.sum() * replicates * max(slots, GRID_NODES) / (2 * SIMULATED_CELLS))
    each = -(-tries // (2 * pairs))  # an even number of batches keeps two cores busy
    tasks = ((test, null, each, batch) for batch in range(2 * pairs))
    trials = [trial for trial in workers.map(_trial, tasks) if trial is not None]
    return Calibration.of(trials, 1.0 if test.reaches_tail else NEUTRAL_POOLING) if trials else None


def _trial(test: Hypothesis, null: Null, tries: Ints, batch: int) -> Trial | None:
    keep_only(test.recipes)
    return test.trial(null, tries, np.random.default_rng([SEED, batch]))


def _true_scores(z: Floats, weights: Floats, pooling: float) -> Floats:
    """Where the simulations say little, this leans towards the nominal scores."""
    scores = SCORES[1:]
    beyond = z >= scores[:, None]
    tails = beyond @ weights
    worth = np.minimum(tails**2 / (beyond @ weights**2 + 1e-300), MAX_WORTH)  # the loci behind each estimate
    trust = np.exp(-0.5 * ((scores[:, None] - scores) / (pooling * SMOOTHING)) ** 2) * worth
    excess = to_score(tails / (weights.sum() + 1e-300)) / scores - 1
    return np.maximum.accumulate(
        np.r_[0.0, scores * (1 + trust @ excess / (trust.sum(axis=1) + NOMINAL_WORTH))]
    )
