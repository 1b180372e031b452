"""The two halves of a genome, each of which is tested along axes that came from the other.

A locus's half follows from its own place or name, so any worker can tell it. Stretches of a chromosome take
turns, so that loci in linkage, which share their noise, are nearly always in the same half.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pymc_wf.model.process import Ints

STRETCH = 2_000_000  # base pairs: far more than linkage reaches, and a tenth of the smallest genome
LEAST_SHARE = 0.25  # of the loci, that a half must have


@dataclass(frozen=True)
class Halves:
    by_place: bool  # or else at random, by the loci's names

    @staticmethod
    def for_sample(loci: pd.DataFrame) -> "Halves":
        """By place, if these loci have places that part them evenly enough."""
        for by_place in (True, False) if {"chrom", "pos"} <= set(loci) else (False,):
            if LEAST_SHARE <= Halves(by_place).of(loci).mean() <= 1 - LEAST_SHARE:
                return Halves(by_place)
        raise ValueError("Most loci have one name and one place; give each its own name in `locus`.")

    def of(self, loci: pd.DataFrame) -> Ints:
        """0 or 1 for each locus."""
        if not self.by_place:
            return _coin(loci["locus"])
        stretch = np.nan_to_num(loci["pos"].to_numpy(float, na_value=np.nan) // STRETCH).astype(np.int64)
        return (_coin(loci["chrom"]) + stretch) % 2


def _coin(labels: pd.Series) -> Ints:
    """The toss of a coin for each label, which is the same in every process."""
    return (pd.util.hash_array(labels.to_numpy(str).astype(object)) % 2).astype(np.int64)
