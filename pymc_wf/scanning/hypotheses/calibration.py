"""P-values that hold where the χ² law does not, from loci simulated in the scan's own design.

The statistic's law depends on how common the allele is. It is tabulated by the mean frequency, and again by
the starting frequency, and a locus gets the largest of those two p-values and χ²'s. To reach 1e-6 with some
thousands of loci, most are simulated under selection, and weighted back to neutrality by their likelihoods
(importance sampling).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.hypotheses.profile import LOG_2, Search
from pymc_wf.scanning.inputs.locus_model import BANDS

SCORES = np.arange(0.0, 5.1, 0.25)  # normal scores: p is the chance of |z| or more
TILTS = np.array([1.5, 2.0, 2.5, 3.0, 3.5])  # the sizes of σ simulated, as places on the search's lattice
NEUTRAL_SHARE = 0.3
SMOOTHING = 0.4  # the standard deviation, in the score, over which estimates are pooled
BLUR = 0.15  # the same for a band's angle, relative to it
NEUTRAL_POOLING = 4.0  # for a test that is simulated only under neutrality


@dataclass(frozen=True)
class Calibration:
    """`scores` (tables, bands, SCORES) has the true normal score of each nominal one."""

    scores: Floats

    @staticmethod
    def of(nominal: list[Floats], weights: list[Any], pooling: float = 1.0) -> "Calibration | None":
        """From batches of simulated loci: their χ² p-values, and their neutral weights (tables, loci, bands).

        More `pooling` of scores suits simulations that do not reach far into the tail.
        """
        if not nominal:
            return None
        blur = np.exp(-0.5 * ((BANDS[:, None] - BANDS) / (0.01 + BLUR * BANDS)) ** 2)
        z, tables = (
            to_score(np.nan_to_num(np.concatenate(nominal), nan=1.0)),
            np.concatenate(weights, axis=1) @ blur,
        )
        return Calibration(np.array([[_true_scores(z, own, pooling) for own in table.T] for table in tables]))

    def p_values(self, nominal: Floats, bands: Floats) -> Floats:
        """`bands` (tables, loci, bands) has each locus's share in each band."""
        z, rows = to_score(np.nan_to_num(nominal, nan=1.0)), np.arange(len(nominal))
        place = np.minimum(z, SCORES[-1]) / SCORES[1]
        below = np.minimum(place.astype(np.int64), len(SCORES) - 2)
        own = bands @ self.scores
        true = own[:, rows, below] + (place - below) * (own[:, rows, below + 1] - own[:, rows, below])
        return np.maximum(2 * special.ndtr(-true.min(axis=0) * np.maximum(z / SCORES[-1], 1.0)), nominal)


def to_score(p: Floats) -> Floats:
    return -special.ndtri(np.maximum(p, 1e-300) / 2)


def tilts(search: Search, loci: int) -> tuple[Floats, Ints]:
    """The values of σ to simulate, of which the first is 0, and how many of the loci each should have."""
    sizes = np.minimum(search.scale * np.sinh(LOG_2 * TILTS), search.limit)
    shares = np.r_[NEUTRAL_SHARE, np.full(2 * len(sizes), (1 - NEUTRAL_SHARE) / (2 * len(sizes)))]
    return np.r_[0.0, sizes, -sizes], np.ceil(loci * shares).astype(np.int64)


def _true_scores(z: Floats, weights: Floats, pooling: float) -> Floats:
    """Where the simulations say little, this leans towards the nominal scores."""
    scores = SCORES[1:]
    beyond = z >= scores[:, None]
    tails = beyond @ weights
    worth = np.minimum(tails**2 / (beyond @ weights**2 + 1e-300), 500.0)  # the loci behind each estimate
    trust = np.exp(-0.5 * ((scores[:, None] - scores) / (pooling * SMOOTHING)) ** 2) * worth
    excess = to_score(tails / (weights.sum() + 1e-300)) / scores - 1
    return np.maximum.accumulate(np.r_[0.0, scores * (1 + trust @ excess / (trust.sum(axis=1) + 5.0))])
