"""Groups that share nothing: each has its own s and its own founders, and nothing else is unknown.

The posterior is then a product, and each factor is one quadrature. So the cost is linear in the groups.
"""

import numpy as np

from pymc_wf.analysis.direct import NEGLIGIBLE, Scores, resolved
from pymc_wf.analysis.likelihood import Likelihood, each
from pymc_wf.integration import Integral, Target, integrate
from pymc_wf.model.process import Floats, Ints
from pymc_wf.study.model import Model
from pymc_wf.study.progress import Tracker


def _founders_by_group(model: Model) -> np.ndarray:
    """(groups, founders): whether any of a founder's series is in the group."""
    members = model.selection.groups.members
    founders = model.samples.by_founder(model.options.founder)
    return np.column_stack([members[:, series].any(axis=1) for series in founders])


def can_separate(model: Model) -> bool:
    if list(model.priors) != ["s"] or model.dims("s") != (model.group_axis,):
        return False
    return bool((_founders_by_group(model).sum(axis=0) == 1).all())


def integrate_groups(
    likelihood: Likelihood, scores: Scores, draws: int, rng: np.random.Generator, tracker: Tracker
) -> Integral:
    """In the coordinates of `scores`."""
    held = _founders_by_group(likelihood.model)
    parts = [
        integrate(_one_group(likelihood, scores, group, np.flatnonzero(held[group])), draws, rng)
        for group in tracker.follow(range(len(held)), "Groups", len(held))
    ]
    return Integral(
        method=parts[0].method,
        points=np.hstack([part.points for part in parts]),
        log_evidence=likelihood.summing + sum(part.log_evidence for part in parts),
        error=sum(part.error for part in parts),
        evaluations=sum(part.evaluations for part in parts),
        effective=draws,
    )


def _one_group(likelihood: Likelihood, scores: Scores, group: int, founders: Ints) -> Target:
    centres, scales = scores.first_look()
    best = -np.inf

    def log_prior(points: Floats) -> Floats:
        return likelihood.model.priors["s"].log_density(points[:, 0])

    def log_likelihood(points: Floats) -> Floats:
        """From the centre outwards, so that far points need only be shown to be far behind."""
        nonlocal best
        priors = log_prior(points)
        values = np.empty(len(points))
        order = np.argsort(np.abs(points[:, 0] - centres[group]))
        for_all_groups = scores.parameters(points[order].repeat(len(centres), axis=1))
        for i, draw in zip(order, each(for_all_groups, len(order)), strict=True):
            values[i] = resolved(likelihood.of_founders(draw, founders, best - NEGLIGIBLE - priors[i]))
            best = max(best, values[i] + priors[i])
        return values

    return Target(1, log_prior, log_likelihood, centre=centres[group], scale=scales[group])
