"""What is made of a whole scan: q-values, the check of its p-values, and its peaks."""

import functools
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import special

from pymc_wf.model.process import Floats

COMMON = 0.1  # the minor frequency above which neutral p-values are uniform; below it they are too large
FAMILY_ERROR = 0.05
PEAK_GAP = 500_000  # base pairs
LOCI_FOR_INFLATION = 50


@dataclass
class Tally:
    """How many loci have each p-value, to single precision, so that its size has a bound."""

    every: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))  # by −log₁₀ p
    common: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))

    @staticmethod
    def of(table: pd.DataFrame) -> "Tally":
        tally = Tally()
        tally.add(table)
        return tally

    def add(self, table: pd.DataFrame) -> None:
        heights = pd.Series(_heights(table["p_value"].to_numpy(float)))
        common = np.abs(np.asarray(table.get("mean_frequency", np.nan)) - 0.5) <= np.full(
            len(table), 0.5 - COMMON
        )
        self.every = self.every.add(heights.value_counts(sort=False), fill_value=0).sort_index()
        self.common = self.common.add(heights[common].value_counts(sort=False), fill_value=0).sort_index()

    @property
    def tests(self) -> int:
        return int(self.every.sum())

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
        median = self.common.index[np.searchsorted(self.common.cumsum(), self.common.sum() / 2)]
        return float(special.chdtri(1, 10.0 ** -float(median)) / special.chdtri(1, 0.5))


def _heights(p: Floats) -> Floats:
    """−log₁₀ p to 6 decimals, which is p to about 1 part in a million."""
    return np.round(minus_log10(p), 6)


def minus_log10(p: Floats) -> Floats:
    return -np.log10(np.maximum(p, 1e-300))


def threshold(tests: int) -> float:
    """The p-value at which the chance of any false positive is at most 5% (Bonferroni)."""
    return FAMILY_ERROR / max(tests, 1)


def find_peaks(results: pd.DataFrame, *, gap: int = PEAK_GAP, tests: int | None = None) -> pd.DataFrame:
    """The best locus of each run of loci that pass the 5% Bonferroni threshold, the strongest first.

    Parameters
    ----------
    results : DataFrame
        A scan's table.
    gap : int
        Significant loci up to so many base pairs apart are one peak. Without positions each is its own.
    tests : int
        The loci tested, if `results` has only some of them.

    Returns
    -------
    Those rows, with the number of `significant_loci` in the peak, and its `start` and `end` if there are
    positions.
    """
    hits = results[results["p_value"] <= threshold(tests or results["p_value"].count())].reset_index(
        drop=True
    )
    order = {"by": ["p_value", "log_likelihood_ratio"], "ascending": [True, False]}
    if not {"chrom", "pos"} <= set(hits):
        return hits.assign(significant_loci=1).sort_values(**order).reset_index(drop=True)
    hits = hits.sort_values(["chrom", "pos"], key=lambda own: own.astype(str) if own.name == "chrom" else own)
    peak = (~(hits["pos"].diff().le(gap) & hits["chrom"].eq(hits["chrom"].shift())).fillna(False)).cumsum()
    places = hits["pos"].groupby(peak)
    hits = hits.assign(
        significant_loci=places.transform("size"), start=places.transform("min"), end=places.transform("max")
    )
    best = hits.sort_values(**order)
    return best[~peak[best.index].duplicated()].reset_index(drop=True)
