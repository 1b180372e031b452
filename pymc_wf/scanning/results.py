"""What is made of a whole scan: q-values, and p-values against the genome's own spread."""

import functools
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import special

from pymc_wf.model.process import Floats
from pymc_wf.scanning.scores import BAND_EDGES, LEAST_P, band_of, widened

RARE_BANDS = 3  # neutral p-values are uniform in the others; a rare allele cannot reach a small one as often
COMMON = float(BAND_EDGES[RARE_BANDS])
FAMILY_ERROR = 0.05  # the chance of any false peak, by convention
LOCI_FOR_INFLATION = 50  # which give it to a third of itself
LOCI_FOR_SPREAD = 200  # which give it to a seventh
SPREAD_TAIL = 0.1  # the share of loci beyond the score that measures the spread; far more than are outliers


@dataclass
class Tally:
    """How many loci of each band have each p-value, to single precision, so that its size has a bound.

    Each count is a Series by −log₁₀ p. Add all the loci before asking anything of it.
    """

    bands: list[pd.Series] = field(default_factory=lambda: [pd.Series(dtype=float) for _ in BAND_EDGES[1:]])

    @staticmethod
    def of(table: pd.DataFrame) -> "Tally":
        tally = Tally()
        tally.add(table)
        return tally

    def add(self, table: pd.DataFrame) -> None:
        heights = pd.Series(_heights(table["p_value"].to_numpy(float)))
        band = band_of(table.reindex(columns=["mean_frequency"]).to_numpy(float)[:, 0])
        for k, counts in enumerate(self.bands):
            self.bands[k] = _added([counts, heights[band == k].value_counts(sort=False)])

    @functools.cached_property
    def every(self) -> pd.Series:
        return _added(self.bands)

    @functools.cached_property
    def common(self) -> pd.Series:
        return _added(self.bands[RARE_BANDS:])

    @property
    def tests(self) -> int:
        return int(self.every.sum())

    def columns(self, p: Floats, frequency: Floats) -> dict[str, Floats]:
        """Those of the table that need all the loci, for some loci that have been added."""
        return {"q_value": self.q_values(p), "p_outlier": widened(p, self.spreads[band_of(frequency)])}

    @functools.cached_property
    def spreads(self) -> Floats:
        """For each band, the variance of normal scores that would have its tail; NaN if the loci are too few.

        No band has less than the common alleles, as a rare allele's p-values are large for want of copies.
        """
        common = _inflation(self.common, SPREAD_TAIL) if self.common.sum() >= LOCI_FOR_SPREAD else np.nan
        own = [_inflation(band, SPREAD_TAIL) if band.sum() >= LOCI_FOR_SPREAD else 0.0 for band in self.bands]
        return np.maximum(own, max(common, 1e-6))

    def q_values(self, p: Floats) -> Floats:
        """Benjamini and Hochberg's (1995), for p-values that have been added."""
        return self._q_values[np.searchsorted(self.every.index, _heights(p))] if self.tests else p

    @functools.cached_property
    def _q_values(self) -> Floats:
        ranks = self.every.to_numpy()[::-1].cumsum()[::-1]
        least = np.minimum.accumulate(10.0 ** -self.every.index.to_numpy(float) * self.tests / ranks)
        return np.append(least, np.nan)

    def inflation(self) -> float | None:
        """The χ² that has the common alleles' median p-value, over the median of χ²; None if they are few."""
        if self.common.sum() < LOCI_FOR_INFLATION:
            return None
        return _inflation(self.common, 0.5)


def _inflation(counts: pd.Series, tail: float) -> float:
    """The χ² that this share of the loci exceed, over what it would be if their p-values were uniform."""
    height = counts.index[np.searchsorted(counts.cumsum(), (1 - tail) * counts.sum())]
    return float(special.chdtri(1, 10.0 ** -float(height)) / special.chdtri(1, tail))


def _added(counts: list[pd.Series]) -> pd.Series:
    """A stable sort only merges those that are sorted already."""
    filled = [own for own in counts if len(own)]
    if not filled:
        return pd.Series(dtype=float)
    heights = np.concatenate([own.index for own in filled])
    order = np.argsort(heights, kind="stable")
    firsts = np.flatnonzero(np.diff(heights[order], prepend=-np.inf))
    return pd.Series(
        np.add.reduceat(np.concatenate(filled, dtype=float)[order], firsts), heights[order[firsts]]
    )


def _heights(p: Floats) -> Floats:
    """−log₁₀ p to 6 decimals, which is p to about 1 part in a million."""
    return np.round(minus_log10(p), 6)


def minus_log10(p: Floats) -> Floats:
    return -np.log10(np.maximum(p, LEAST_P))


def threshold(tests: int) -> float:
    """The p-value at which the chance of any false positive is at most 5% (Bonferroni)."""
    return FAMILY_ERROR / max(tests, 1)
