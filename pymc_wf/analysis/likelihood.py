"""A locus's likelihood as plain numbers, at many values of its parameters in natural units."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from pymc_wf.analysis.locus import Locus
from pymc_wf.marginal.batch import Batch, make_batch
from pymc_wf.marginal.likelihood import check_span, evaluate, evaluate_replicates
from pymc_wf.marginal.smoothing import leave_one_out
from pymc_wf.model.description import ARRAYS
from pymc_wf.model.process import Floats, Ints

Draws = dict[str, Floats]  # each parameter's values, along the first axis

# In the log-likelihood. It moves a posterior probability by at most a fifth of a per cent of itself, where
# a thousand effective draws leave three per cent or more.
TOLERANCE = 1e-3
# The log odds, before the counts are seen, that replicates share a founder.
SHARING_LOG_ODDS = 1.0


def each(draws: Mapping[str, Floats], count: int) -> Iterator[dict[str, Any]]:
    return ({name: values[i, ...] for name, values in draws.items()} for i in range(count))


class Likelihood:
    def __init__(self, locus: Locus, founders: list[Ints] | None = None) -> None:
        self.locus = locus
        if founders is not None:
            self.founders = founders
        check_span(locus.design.to_time(locus.observed.dates))

    def batch(self, parameters: Mapping[str, Any]) -> Batch:
        """The locus's series at one value of its free parameters."""
        locus = self.locus
        parameters = {**parameters, **locus.derived(parameters)}
        process = locus.process(parameters)
        sampling = locus.sampling(parameters, process["rho"])
        return make_batch(
            ARRAYS.describe(ARRAYS.coefficients(**process), counts=locus.observed.count, **sampling)
        )

    def __call__(
        self, parameters: Mapping[str, Any], floor: float = -np.inf, founders: list[Ints] | None = None
    ) -> float:
        """The log-likelihood, or NaN where it cannot be resolved. Far below `floor` it may be −inf."""
        batch, founders = self.batch(parameters), founders or self.founders
        if len(founders) == len(batch.n):
            return float(evaluate(batch, tolerance=TOLERANCE, floor=floor)[0].sum())
        return float(
            sum(
                evaluate_replicates(batch[own], len(own), tolerance=TOLERANCE, floor=floor)[0]
                for own in founders
            )
        )

    def left_out(self, batch: Batch) -> Floats:
        """Each count's log probability (series, dates) given all the others."""
        found = np.empty(batch.n.shape)
        for own in self.founders:
            found[own] = leave_one_out(batch[own], len(own))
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
