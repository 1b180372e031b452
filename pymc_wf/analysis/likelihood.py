"""A locus's likelihood as plain numbers, at many values of its parameters in natural units."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from pymc_wf.analysis.locus import Locus
from pymc_wf.marginal.batch import Batch, make_batch
from pymc_wf.marginal.likelihood import check_span, evaluate_with_levels
from pymc_wf.marginal.paths import posterior_paths
from pymc_wf.marginal.smoothing import TOLERANCE, leave_one_out
from pymc_wf.model.description import ARRAYS, UNCHECKED
from pymc_wf.model.process import Floats, Ints

Draws = dict[str, Floats]  # each parameter's values, along the first axis

# The log odds, before the counts are seen, that replicates share a founder.
SHARING_LOG_ODDS = 1.0


def each(draws: Mapping[str, Floats], count: int) -> Iterator[dict[str, Any]]:
    return ({name: values[i, ...] for name, values in draws.items()} for i in range(count))


def _evaluate(batch: Batch, founders: list[Ints], floor: float) -> tuple[float, Ints]:
    if len(founders) in (1, len(batch.n)):
        values, levels = evaluate_with_levels(batch, len(founders[0]), TOLERANCE, floor)
    else:
        runs = [evaluate_with_levels(batch[own], len(own), TOLERANCE, floor) for own in founders]
        values, levels = map(np.concatenate, zip(*runs, strict=True))
    return float(values.sum()), levels


class Likelihood:
    """Its error, TOLERANCE, moves a posterior probability by at most a fifth of a per cent of itself.

    A thousand effective draws leave three per cent or more.
    """

    def __init__(self, locus: Locus, founders: list[Ints] | None = None) -> None:
        if locus.models_ancestry:
            raise NotImplementedError("The paths of several ancestries cannot be integrated out.")
        self.locus = locus
        if founders is not None:
            self.founders = founders
        check_span(times := locus.design.to_time(locus.observed.dates))
        seen, neutral = locus.observation(locus.typical).given(), ARRAYS.coefficients(sigma=0, theta=(0, 0))
        ARRAYS.describe(neutral, times=times, x0=0.5, counts=locus.observed.count, **seen)  # checked once
        self._levels: dict[int, Ints] = {}  # of each founder's grid, by the hash of the series

    def batch(self, parameters: Mapping[str, Any]) -> Batch:
        """The locus's series at one value of its free parameters."""
        locus = self.locus
        parameters = {**parameters, **locus.derived(parameters)}
        process = locus.process(parameters)
        sampling = locus.sampling(parameters, process["rho"])
        return make_batch(
            UNCHECKED.describe(UNCHECKED.coefficients(**process), counts=locus.observed.count, **sampling)
        )

    def __call__(
        self, parameters: Mapping[str, Any], floor: float = -np.inf, founders: list[Ints] | None = None
    ) -> float:
        """The log-likelihood, or NaN where it cannot be resolved. Far below `floor` it may be −inf."""
        batch = self.batch(parameters)
        value, levels = _evaluate(batch, founders or self.founders, floor)
        if founders is None:
            self._levels[hash(batch.vectors.tobytes())] = levels
        return value

    def _runs(self, batch: Batch) -> Iterator[tuple[Ints, int]]:
        """The series of each founder, and the level of the grid that resolves them."""
        if (key := hash(batch.vectors.tobytes())) not in self._levels:
            self._levels[key] = _evaluate(batch, self.founders, -np.inf)[1]
        return zip(self.founders, self._levels[key].tolist(), strict=True)

    def left_out(self, batch: Batch) -> Floats:
        """Each count's log probability (series, dates) given all the others."""
        found = np.empty(batch.n.shape)
        for own, level in self._runs(batch):
            found[own] = leave_one_out(batch[own], level)
        return found

    def paths(self, rng: np.random.Generator, batch: Batch, times: Floats, draws: int) -> Floats:
        """Frequencies (draws, series, times) given the counts."""
        found = np.empty((draws, len(batch.n), len(times)))
        for own, level in self._runs(batch):
            found[:, own] = posterior_paths(rng, batch[own], times, draws, level)
        return found

    @cached_property
    def founders(self) -> list[Ints]:
        """The sets of series that began at one frequency: all, each group's, or none but each alone.

        Unless the option `founder` says, it is whichever of these the counts favour, each at its best s.
        """
        seen, choice = self.locus.observed, self.locus.options.founder
        series = np.arange(len(seen.replicates or [None]))
        together, apart = [series], list(series[:, None])
        if len(series) == 1 or choice != "auto":
            return apart if choice == "separate" else together
        candidates = [apart, together]
        if seen.groups and len(set(seen.groups)) < len(series):
            candidates.append(
                [series[np.array(seen.groups) == group] for group in dict.fromkeys(seen.groups)]
            )
        odds = [self._best(apart, -np.inf) - SHARING_LOG_ODDS]
        odds += [self._best(founders, odds[0] - 30) for founders in candidates[1:]]
        return candidates[int(np.argmax(odds))]

    def _best(self, founders: list[Ints], floor: float) -> float:
        """The log-likelihood at about the best s, by a parabola, with the rest at their priors' medians."""
        locus, typical = self.locus, self.locus.typical
        if "s" not in typical:
            return self(typical, floor, founders)

        def at(step: float) -> float:
            return self(typical | {"s": np.asarray(locus.rough_s + step * locus.unit_s)}, floor, founders)

        low, middle, high = values = np.nan_to_num([at(-0.5), at(0), at(0.5)], nan=-1e100, neginf=-1e100)
        bend = 2 * middle - low - high
        return float(
            np.fmax(values.max(), at(np.clip((high - low) / (4 * bend), -4, 4)) if bend > 0 else -np.inf)
        )
