"""Groups that share nothing: each has its own s and its own founders, and nothing else is unknown.

The posterior is then a product, and each factor is one quadrature.
"""

from functools import partial

import numpy as np

from pymc_wf.analysis.direct import Scores
from pymc_wf.analysis.frugal import FrugalLikelihood
from pymc_wf.analysis.likelihood import Likelihood, founders_by_group
from pymc_wf.integration import Integral, Target, integrate
from pymc_wf.model.process import Floats
from pymc_wf.study.model import Model
from pymc_wf.study.progress import Tracker


def can_separate(model: Model) -> bool:
    if list(model.priors) != ["s"] or model.dims("s") != (model.group_axis,):
        return False
    return bool((founders_by_group(model).sum(axis=0) == 1).all())


def integrate_groups(
    likelihood: Likelihood, scores: Scores, draws: int, rng: np.random.Generator, tracker: Tracker
) -> Integral:
    """In the coordinates of `scores`."""
    held = founders_by_group(likelihood.model)
    centres, scales = scores.first_look()

    def log_prior(points: Floats) -> Floats:
        return likelihood.model.priors["s"].log_density(points[:, 0])

    def target(group: int) -> Target:
        frugal = FrugalLikelihood(partial(likelihood.of_founders, np.flatnonzero(held[group])), 1)

        def log_likelihood(points: Floats) -> Floats:
            for_all_groups = scores.parameters(points.repeat(len(held), axis=1))
            return frugal(for_all_groups, log_prior(points), np.abs(points[:, 0] - centres[group]))

        return Target(1, log_prior, log_likelihood, centre=centres[group], scale=scales[group])

    groups = tracker.follow(range(len(held)), "Groups", len(held))
    parts = [integrate(target(group), draws, rng) for group in groups]
    return Integral(
        method=parts[0].method,
        points=np.hstack([part.points for part in parts]),
        log_evidence=likelihood.summing + sum(part.log_evidence for part in parts),
        error=sum(part.error for part in parts),
        evaluations=sum(part.evaluations for part in parts),
        effective=draws,
    )
