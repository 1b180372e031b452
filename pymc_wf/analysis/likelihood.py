"""A locus's likelihood as plain numbers, at many values of its parameters in natural units."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
import xarray as xr
from scipy import special, stats

from pymc_wf.marginal import refine
from pymc_wf.marginal.batch import Batch, make_batch
from pymc_wf.marginal.likelihood import check_span, evaluate_replicates, evaluate_with_levels, grid_effort
from pymc_wf.marginal.smoothing import TOLERANCE
from pymc_wf.model.description import ARRAYS
from pymc_wf.model.process import Floats, Ints
from pymc_wf.study import refusals
from pymc_wf.study.model import Model
from pymc_wf.study.parameters import Values

Draws: TypeAlias = dict[str, Floats]  # each parameter's values, along the first axis
Groups: TypeAlias = dict[str, xr.Dataset]  # of a result, by their names


def one_draw(draws: Draws, i: int) -> dict[str, Floats]:
    return {name: values[i, ...] for name, values in draws.items()}


def each(draws: Draws, count: int) -> Iterator[dict[str, Floats]]:
    return (one_draw(draws, i) for i in range(count))


def founders_by_group(model: Model) -> np.ndarray:
    """(groups, founders): whether any of a founder's series is in the group."""
    members = model.selection.groups.members
    founders = model.samples.by_founder(model.options.founder)
    return np.column_stack([members[:, series].any(axis=1) for series in founders])


def _log_ways(n: Ints, count: Ints) -> float:
    return -float(np.sum(special.betaln(count + 1, n - count + 1) + np.log1p(n)))


class Likelihood:
    """The probability of the table's rows, whether or not the model sums them.

    TOLERANCE bounds its error, which is usually a tenth of that. So a posterior probability moves by about a
    thousandth of itself, where a thousand effective draws leave three per cent or more.
    """

    def __init__(self, model: Model) -> None:
        refusals.INTEGRATED.check(model.options, model.traits)
        self.model = model
        self.founders = model.samples.by_founder(model.options.founder)
        counts = model.counts
        times = model.to_time(model.samples.dates)
        check_span(times)
        # The observations are checked once, here, and not at each value.
        seen = model.observation(model.typical).given()
        ARRAYS.describe(
            ARRAYS.coefficients(sigma=0, theta=(0, 0)), times=times, x0=0.5, counts=counts.count, **seen
        )
        rows = counts.table[model.samples.cells >= 0]
        # The binomial coefficients that are lost where rows are summed.
        self.summing = _log_ways(rows["n"], rows["count"]) - _log_ways(counts.n, counts.count)
        ceilings = self._ceilings()
        self._others_at_most = ceilings.sum() - ceilings
        self._levels: dict[int, Ints] = {}  # of each founder's grid, by the hash of the series
        self._best = -np.inf, np.full(len(self.founders), -1)  # the greatest value so far, and its levels

    def _ceilings(self) -> Floats:
        """For each founder, a log-likelihood that none can pass: that of the observed frequencies."""
        counts = self.model.counts
        if counts.likelihoods is not None:
            return np.zeros(len(self.founders))
        logs = stats.binom.logpmf(counts.count, counts.n, counts.count / np.maximum(counts.n, 1))
        return np.array([logs[own].sum() for own in self.founders])

    def batch(self, free: Values) -> Batch:
        """The locus's series at one value of its free parameters."""
        return make_batch(self.model.describe(free))

    def __call__(self, free: Values, floor: float = -np.inf, tolerance: float = TOLERANCE) -> float:
        """The log-likelihood, or NaN where it cannot be resolved. Far below `floor` it may be −inf."""
        return float(self._by_founder(self.batch(free), floor - self.summing, tolerance).sum()) + self.summing

    def of_founders(self, founders: Ints, free: Values, floor: float, tolerance: float = TOLERANCE) -> float:
        """The share of these founders' series, without `summing`. Far below `floor` it may be −inf."""
        batch = self.batch(free)
        total = 0.0
        for founder in founders:
            own = self.founders[founder]
            total += evaluate_replicates(batch[own], len(own), tolerance=tolerance, floor=floor - total)[0]
            if not total > -np.inf:
                break
        return total

    def glance(self, free: Values, floor: float) -> float:
        """The same in about a quarter of the time, from the grids that served the best value so far.

        Nothing checks it, unless it would be the best. It is usually within a few hundredths.
        """
        batch = self.batch(free)
        floor -= self.summing
        best, levels = self._best
        if levels.min() >= 0:
            parts = self._runs(batch)
            value = 0.0
            for (part, size), own in zip(parts, np.split(levels, len(parts)), strict=True):
                value += refine.on_levels(part.arrays(size), TOLERANCE, own, floor, grid_effort(TOLERANCE))
            if value <= best:
                return value + self.summing
        return float(self._by_founder(batch, floor, TOLERANCE).sum()) + self.summing

    def _runs(self, batch: Batch) -> list[tuple[Batch, int]]:
        """Parts of the batch, each with the number of series that share a founder in it."""
        if len(self.founders) in (1, len(batch.n)):
            return [(batch, len(self.founders[0]))]
        return [(batch[own], len(own)) for own in self.founders]

    def _by_founder(self, batch: Batch, floor: float, tolerance: float) -> Floats:
        parts = self._runs(batch)
        floors = np.split(floor - self._others_at_most, len(parts))
        runs = [evaluate_with_levels(*part, tolerance, own) for part, own in zip(parts, floors, strict=True)]
        values, levels = map(np.concatenate, zip(*runs, strict=True))
        if tolerance == TOLERANCE:
            self._levels[hash(batch.vectors.tobytes())] = levels
            if values.sum() > self._best[0]:
                self._best = values.sum(), levels
        return values

    def levels(self, batch: Batch) -> list[int]:
        """For each founder, the level of the grid that resolves its series."""
        key = hash(batch.vectors.tobytes())
        if key not in self._levels:
            self._by_founder(batch, -np.inf, TOLERANCE)
        return self._levels[key].tolist()

    def likeliest(self, draws: Draws, most: int = 8) -> tuple[dict[str, Floats], float]:
        """The best of a few of the draws, and its log-likelihood. Eight come within about a log unit."""
        size = max(map(len, draws.values()), default=1)
        tried = [one_draw(draws, i) for i in range(0, size, max(size // most, 1))]
        values = np.nan_to_num([self(draw) for draw in tried], nan=-np.inf)
        return tried[int(np.argmax(values))], float(values.max())
