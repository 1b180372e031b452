"""The counts of one population, and what is assumed of how each lineage began in it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from pymc_wf.lineages.sweep import Census
from pymc_wf.model.process import Floats, Ints

# A lineage is late if it is missing from the first two dates, and from this many chromosomes for each lineage
# that was common then. One as common as those would, under a uniform prior, be so missed one time in 20.
LATE_DATES = 2
LATE_DEPTH = 20
MAX_DATES = 2_000  # over all series. The scales' curvature is dense, so time grows as the cube of this.


@dataclass(frozen=True, eq=False)
class LineageSeries:
    """K lineages at T dates, each of which has a count."""

    times: Floats  # (T,): in generations, rising
    counts: Floats  # (K, T)
    totals: Floats  # (T,)
    arrivals: Ints  # (K,): 0 if there from the start, else the date first seen, or T if never
    start_shape: float  # of the Dirichlet prior on the first frequencies
    start_mean: float

    @classmethod
    def of(
        cls, times: Floats, counts: Floats | Ints, late: bool, start_shape: float = 1.0
    ) -> "LineageSeries":
        """With `late`, a lineage that is long unseen begins at its first sighting."""
        counts = np.ascontiguousarray(counts, np.float64)
        arrivals = late_arrivals(counts) if late else np.zeros(len(counts), np.int64)
        start_mean = 1 / np.count_nonzero(arrivals == 0)
        return cls(np.asarray(times, float), counts, counts.sum(axis=0), arrivals, start_shape, start_mean)

    @cached_property
    def spans(self) -> Floats:
        """The generations before each date, which are none before the first."""
        return np.diff(self.times, prepend=self.times[0])

    def census(self, size: Floats | float, overdispersion: float) -> Census:
        """For a population of `size` chromosomes, and the correlation between two calls of one sample."""
        return Census(
            self.counts,
            self.totals,
            self.arrivals,
            float(self.start_shape),
            float(self.start_mean),
            self.spans / (2 * size),
            1 + overdispersion * (self.totals - 1),
        )

    def only(self, lineages: Ints) -> "LineageSeries":
        """Some of the lineages, as shares of the same totals."""
        return replace(self, counts=self.counts[lineages], arrivals=self.arrivals[lineages])

    @cached_property
    def constant(self) -> float:
        """What the log-likelihood lacks: the multinomial's factorials, and Laplace's error with no drift."""
        n = self.totals
        stirling = special.gammaln(n) - (n - 0.5) * np.log(n) + n
        return float((np.log(n) + stirling).sum() - special.gammaln(self.counts + 1).sum())


def is_late(start: str) -> bool:
    """Whether the option `start` lets lineages arrive late."""
    if start not in ("auto", "standing"):
        raise ValueError(f"`start` is {start!r}; for lineages state auto or standing.")
    return start == "auto"


def late_arrivals(counts: Floats) -> Ints:
    dates = counts.shape[1]
    early = counts[:, :LATE_DATES].sum(axis=1)
    common = max(float(early.sum() ** 2 / (early @ early)), 2)  # Simpson's effective number of lineages
    seen = counts > 0
    first = np.where(seen.any(axis=1), seen.argmax(axis=1), dates)
    sampled_before = np.append(0, np.cumsum(counts.sum(axis=0)))[first]
    late = (first >= LATE_DATES) & (sampled_before >= LATE_DEPTH * common)
    # A date's scale needs a count of some lineage that was there before it.
    newcomers = late[:, None] & (first[:, None] == np.arange(dates))
    all_new = np.flatnonzero((seen == newcomers).all(axis=0))
    return np.where(late & ~np.isin(first, all_new), first, 0).astype(np.int64)
