"""Errors that allow for linkage: from the scatter of a sum among stretches of the genome.

This is the linearised block jackknife. It needs the loci to be in their order along the genome.
"""

import numpy as np

from pymc_wf.model.process import Floats, Ints

STRETCHES = 25  # enough to measure a scatter by, and few enough that each is far longer than linkage reaches


def stretch_starts(loci: int) -> Ints:
    return np.arange(STRETCHES) * loci // STRETCHES


def error_of_sum(values: Floats) -> Floats:
    """The standard error of the sum over the loci, which are the first axis."""
    sums = np.add.reduceat(values - values.mean(axis=0), stretch_starts(len(values)))
    return np.sqrt((sums**2).sum(axis=0) * STRETCHES / (STRETCHES - 1))
