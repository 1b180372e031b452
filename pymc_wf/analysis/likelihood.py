"""A locus's likelihood as plain numbers, at many values of its parameters in natural units."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy import optimize

from pymc_wf.analysis.locus import Locus
from pymc_wf.marginal.likelihood import Batch, check_span, evaluate, evaluate_replicates, make_batch
from pymc_wf.model.description import ARRAYS
from pymc_wf.model.process import Floats, Ints

Draws = dict[str, Floats]  # each parameter's values, along the first axis

# In the log-likelihood. It moves a posterior probability by at most a fifth of a per cent of itself, where
# a thousand effective draws leave three per cent or more.
TOLERANCE = 1e-3
# The log odds, before the counts are seen, that replicates share a founder.
SHARING_LOG_ODDS = 1.0


def each(draws: Mapping[str, Floats], count: int) -> Iterator[dict[str, Any]]:
    return ({name: values[i] for name, values in draws.items()} for i in range(count))


class Likelihood:
    def __init__(self, locus: Locus) -> None:
        self.locus = locus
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

    def __call__(self, parameters: Mapping[str, Any], founders: list[Ints] | None = None) -> float:
        """The log-likelihood, or NaN where it cannot be resolved."""
        batch, founders = self.batch(parameters), founders or self.founders
        if len(founders) == len(batch.n):
            return float(evaluate(batch, tolerance=TOLERANCE)[0].sum())
        return float(
            sum(evaluate_replicates(batch[own], len(own), tolerance=TOLERANCE)[0] for own in founders)
        )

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
        candidates = [together, apart]
        if seen.groups and len(set(seen.groups)) < len(series):
            candidates.append(
                [series[np.array(seen.groups) == group] for group in dict.fromkeys(seen.groups)]
            )
        odds = [self._best(founders) + SHARING_LOG_ODDS * (founders is not apart) for founders in candidates]
        return candidates[int(np.argmax(odds))]

    def _best(self, founders: list[Ints]) -> float:
        """The log-likelihood, roughly maximised over s, with the rest at their priors' medians."""
        locus = self.locus
        typical = {
            name: np.full(locus.shape(name), np.median(prior.sample)) for name, prior in locus.priors.items()
        }
        if "s" not in typical:
            return self(typical, founders)

        def loss(s: Floats) -> float:
            values = np.broadcast_to(np.reshape(s, (-1, 1)), (len(s), typical["s"].size // len(s)))
            value = self(typical | {"s": locus.unit_s * values.reshape(typical["s"].shape)}, founders)
            return -value if np.isfinite(value) else 1e300

        groups = len(set(locus.observed.groups or [None]))
        start = {
            "x0": np.zeros(groups),
            "bounds": [(-40, 40)] * groups,
            "options": {"eps": 0.02, "ftol": 1e-3, "maxiter": 8},
        }
        return -float(optimize.minimize(loss, method="L-BFGS-B", **start).fun)
