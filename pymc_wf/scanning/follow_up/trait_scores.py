"""Each trait's polygenic score through time, beside what the samples' ancestry alone would make it."""

import numpy as np
import pandas as pd
from scipy import sparse

from pymc_wf.model.process import Floats
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.inputs.panel import Panel

PERIODS = 12  # into which the samples are put, if they have more dates


class TraitScores:
    """A sample's score is the sum of β × its excess of each allele, scaled up for the calls that it lacks."""

    def __init__(self, panel: Panel, traits: int, ploidy: int) -> None:
        self.panel = panel
        self.ploidy = ploidy
        self.excess = np.zeros((traits, panel.pools.size))
        self.calls = np.zeros((traits, panel.pools.size))  # weighted by each locus's part of the variance
        self.variance = np.zeros(traits)

    def add(self, effects: sparse.csr_array, counts: CellCounts) -> None:
        """`effects` is (traits, loci)."""
        frequency = counts.frequency()
        excess = counts.found - counts.n * frequency[:, None, None]
        parts = effects.power(2) @ sparse.diags_array(frequency * (1 - frequency))
        self.excess += effects @ excess.reshape(len(counts), -1)
        self.calls += parts @ counts.worth().reshape(len(counts), -1)
        self.variance += parts.sum(axis=1)

    def course(self, trait: int, dates: Floats) -> pd.DataFrame:
        """For each period its `time`, the mean `score` and its `error`, and the score by `ancestry` alone.

        `dates` are the slots'. The effect of ancestry is measured only among the samples of one period.
        """
        panel = self.panel
        cells = np.flatnonzero(self.calls[trait] > 0)
        slot = cells % len(panel.times)
        weight = self.calls[trait, cells] / self.variance[trait]
        scores = self.ploidy * self.excess[trait, cells] / weight
        weight = weight / (
            1 + weight * (panel.pools.ravel()[cells] > 0) / np.maximum(panel.pools.ravel()[cells], 1)
        )

        times = panel.times[slot]
        edges = np.unique(times)
        if len(edges) > PERIODS:
            edges = np.unique(np.quantile(times, np.arange(PERIODS) / PERIODS, method="lower"))
        periods = np.eye(len(edges))[np.searchsorted(edges, times, "right") - 1]
        means = periods.T * weight / (weight @ periods)[:, None]  # takes each period's weighted mean
        tables = [
            table[slot] for table in (panel.ancestry, panel.axes, panel.covariates) if table is not None
        ]
        ancestry = np.hstack([np.empty((len(slot), 0)), *tables])
        root = np.sqrt(weight)
        within = root[:, None] * (ancestry - periods @ (means @ ancestry))
        expected = ancestry @ np.linalg.lstsq(within, root * scores, rcond=1e-3)[0]

        # The error is from the scatter of a period's samples; one alone has none to show.
        left = scores - expected - periods @ (means @ (scores - expected))
        samples = periods.sum(axis=0)
        variance = means**2 @ left**2 * samples / np.where(samples > 1, samples - 1, np.nan)
        score = means @ scores
        by_ancestry = means @ expected
        return pd.DataFrame(
            {
                "time": means @ dates[slot],
                "score": score - score[0],
                "error": np.sqrt(variance),
                "ancestry": by_ancestry - by_ancestry[0],
            }
        )
