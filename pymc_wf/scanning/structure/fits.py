"""What the Laplace fit gives at each of many loci: tests of σ and of a slope, and the evidence of drift."""

import math

import numpy as np

from pymc_wf._numba import jit
from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.structure.calls import expand
from pymc_wf.scanning.structure.laplace import (
    END_TOLERANCE,
    FIXED,
    OWN_SD_IN_TEST,
    TOLERANCE,
    KnotLayout,
    StructuredLocus,
    climb,
    free_fit,
    held_fit,
    interval_end,
    log_marginal,
    weigh,
    within_limit,
)


@jit
def fit_loci(
    layout: KnotLayout, n: Ints, found: Floats, reads: np.ndarray, drop: float
) -> tuple[Floats, Floats]:
    """The fields of `Profiles` (5, loci), and the neutral first log odds. A `drop` of 0 skips the ends."""
    results = np.zeros((5, len(n)))
    starts = np.empty((len(n), layout.people.shares.shape[1]))
    for i in range(len(n)):
        locus, near, free = free_fit(layout, n[i], found[i], reads[i])
        best = within_limit(layout, locus, near, free)
        reach = math.sqrt(2 * drop) / free.factor[-1, -1]
        for side in range(2 * (drop > 0)):
            results[1 + side, i] = interval_end(layout, locus, near, best, (2 * side - 1) * reach, drop)
        locus = StructuredLocus(locus.calls, locus.precision, locus.speed, OWN_SD_IN_TEST)
        # Drift as the selected paths have it makes the ratio's tail too light, and as the neutral ones have
        # it too heavy. So the two heights are compared under the paths midway.
        weigh(layout, locus, 0.5 * (best.state + held_fit(layout, locus, near, 0.0, END_TOLERANCE).state))
        neutral = held_fit(layout, locus, near, 0.0, TOLERANCE)
        top = within_limit(layout, locus, near, climb(locus, near, 0.0, layout.limit, TOLERANCE)).height
        results[0, i] = best.state[-1]
        results[3, i] = top
        results[4, i] = neutral.height
        starts[i] = neutral.state[: starts.shape[1]]
    return results, starts


@jit
def fit_last_effect(layout: KnotLayout, n: Ints, found: Floats, reads: np.ndarray) -> Floats:
    """Five rows: the effect and its standard error; its log-likelihood ratio; σ without it, and σ's error."""
    results = np.empty((5, len(n)))
    for i in range(len(n)):
        locus, near, free = free_fit(layout, n[i], found[i], reads[i])
        locus.calls.loadings[-1] = 0.0
        near.at[-2] = 0.0
        expand(locus.calls, near)
        without = climb(locus, near, 0.0, layout.limit, TOLERANCE)
        results[0, i] = free.state[-2]
        results[1, i] = math.hypot(1.0, free.factor[-1, -2] / free.factor[-1, -1]) / free.factor[-2, -2]
        results[2, i] = max(free.height - without.height, 0.0)
        results[3, i] = without.state[-1]
        results[4, i] = 1.0 / without.factor[-1, -1]
    return results


@jit
def marginal_likelihoods(
    layout: KnotLayout, n: Ints, found: Floats, reads: np.ndarray, sds: Floats, drifts: Floats
) -> tuple[Floats, Floats]:
    """The logs (loci, cases): σ ~ Normal(0, sd) for each of `sds`, then σ = 0 for each row of `drifts`.

    Those rows are close to the layout's own, and all use the calls' parabola at its neutral paths.
    The first log odds of those paths are returned too.
    """
    logs = np.empty((len(n), len(sds) + len(drifts)))
    held = FIXED * layout.limit
    starts = np.empty((len(n), layout.people.shares.shape[1]))
    for i in range(len(n)):
        locus, near, _ = free_fit(layout, n[i], found[i], reads[i])
        for case, sd in enumerate(sds):
            logs[i, case] = log_marginal(locus, climb(locus, near, 0.0, sd, END_TOLERANCE), sd)
        starts[i] = held_fit(layout, locus, near, 0.0, TOLERANCE).state[: starts.shape[1]]
        weights = locus.precision * layout.drifts.reshape(-1, 1)
        for case in range(len(drifts)):
            locus.precision[:] = weights / drifts[case].reshape(-1, 1)
            logs[i, len(sds) + case] = log_marginal(locus, climb(locus, near, 0.0, held, math.inf), held)
    return logs, starts
