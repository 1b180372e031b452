"""The genome's own check of the test in each band of frequency, for what the simulations lack.

A brief bottleneck, or a change of population, loses rare alleles more often than the diffusion that matches
its variance. So a band with more small p-values than the commonest alleles has its test widened. Selection
shows best in the commonest alleles, so what they lack is not taken for it.
"""

import numpy as np

from pymc_wf.model.process import Floats
from pymc_wf.scanning.hypotheses.calibration import CalibratedTest
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.inputs.panel import OK
from pymc_wf.scanning.scores import BAND_EDGES, band_of, to_score
from pymc_wf.scanning.tasks import Workers

LEVELS = np.array([0.05, 0.01, 0.002])  # at which some thousands of real loci can show an excess
CHECKED_CELLS = 8_000_000  # loci × cells, which take a second or two
CHECKED_LOCI = 30_000  # and no more loci than these
BY_CHANCE = 1.5  # standard errors of an excess, which are not corrected


def excess_by_band(test: CalibratedTest, counts: CellCounts, workers: Workers) -> list[float]:
    """Factors on the score's variance that give each band no more small p-values than the last."""
    counts = counts.spread(min(CHECKED_CELLS // counts.n[0].size, CHECKED_LOCI))
    halves = ((test, counts[half::2].packed()) for half in range(2))
    p, band = np.hstack(list(workers.map(_p_values, halves)))
    loci = np.maximum(np.bincount(band.astype(int), minlength=len(BAND_EDGES) - 1), 1)[:, None]
    below = np.array([(p[band == k, None] < LEVELS).sum(axis=0) for k in range(len(loci))])
    allowed = np.maximum(below[-1] / loci[-1], LEVELS)
    found = np.clip((below - BY_CHANCE * np.sqrt(below)) / loci, allowed, np.maximum(allowed, 0.5))
    return ((to_score(allowed) / to_score(found)) ** 2).max(axis=1).tolist()


def _p_values(test: CalibratedTest, counts: CellCounts) -> Floats:
    """With each locus's band, as a second row."""
    counts = counts.unpacked()
    found = test.hypothesis.run(counts[test.hypothesis.screen(counts) == OK], 0.0)
    return np.array([test.p_values(found), band_of(found.frequency)])
