"""What is settled before the posterior is drawn: the modes of the models, and how the groups' noise differs.

A few thousand lineages fix the parameters as well as matters, so a *pilot* of them stands for a larger table.
"""

from dataclasses import replace

import numpy as np

from pymc_wf.analysis.lineages.mode import ParameterMode, find_mode
from pymc_wf.analysis.lineages.model import LineageModel
from pymc_wf.lineages.fitness_draws import MANY
from pymc_wf.model.process import Floats
from pymc_wf.study.progress import Tracker

PILOT_CELLS = 15_000  # lineages times dates, which fix Ne within a few percent
PILOT_LINEAGES = 400
FAR = 3.0  # standard deviations from the bulk, beyond which a normal law has 0.3% of the lineages
FAR_SHARE = 0.01  # of them, which is then too many
TRIMMINGS = 30  # rounds of setting the far ones aside, which settles in a few


def _pilot(model: LineageModel) -> LineageModel:
    """The model of enough of the lineages to fix the parameters, evenly spread through their first counts."""
    lineages = len(model.features)
    wanted = max(PILOT_CELLS // len(model.competition.basis), PILOT_LINEAGES, 5 * model.features.shape[1])
    if lineages <= wanted:
        return model
    order = np.argsort(-sum(own.counts[:, 0] for own in model.series), kind="stable")
    some = np.sort(order[(np.arange(wanted) * lineages / wanted).astype(int)])
    # Each date's scale needs counts of lineages that were there before it, which its commonest one has.
    needed = [
        np.argmax(own.counts * (own.arrivals[:, None] < np.maximum(np.arange(len(own.times)), 1)), axis=0)
        for own in model.series
    ]
    return model.only(np.union1d(some, np.concatenate(needed)))


def with_group_noise(model: LineageModel, tracker: Tracker) -> LineageModel:
    """Each group's own Ne and overdispersion, from a fit of it alone, drawn together as far as they agree."""
    columns = {name: i for i, name in enumerate(("Ne", "overdispersion")) if name in model.inferred}
    if model.group_count == 1 or not columns:
        return model
    groups = tracker.follow(range(model.group_count), "Groups", model.group_count)
    modes = [find_mode(_pilot(model.one_group(group)), {}) for group in groups]
    ratios = np.ones((model.group_count, 2))
    for name, column in columns.items():
        i = list(modes[0].model.inferred).index(name)
        scores = np.array([mode.scores[i] for mode in modes])
        errors = np.array([mode.covariance[i, i] for mode in modes])
        between = max(scores.var(ddof=1) - errors.mean(), 0)
        centre = np.average(scores, weights=1 / (between + errors))
        shrunk = centre + (scores - centre) * between / (between + errors)
        ratios[:, column] = model.inferred[name].value(shrunk) / model.inferred[name].value(np.array(centre))
    return replace(model, noise_ratios=ratios)


def _outlying(mode: ParameterMode) -> Floats | None:
    """How far each lineage's s is from the bulk if that is too far for a normal law, and otherwise 0.

    Most barcodes may be neutral and a few far fitter. One normal law would then promise more divergence among
    the neutral ones than they show, and too little drift would be inferred to make up for it.
    """
    model = mode.model
    if len(model.features) < MANY or "fitness_spread" not in model.inferred:
        return None
    variance = model.values(mode.scores[None])["fitness_spread"][0] ** 2
    # What each lineage's own counts say is its posterior, less the prior.
    precisions = 1 / (mode.peak.arrow.inverse_roots[:, :, 0] ** 2).sum(axis=1)
    errors = 1 / np.maximum(precisions - 1 / variance, 0.01 / variance)
    estimates = model.competition.residuals(mode.peak.at)[:, 0] * precisions * errors
    bulk = errors < 10 * variance
    informed = bulk.copy()
    if informed.sum() < MANY / 2:
        return None
    for _ in range(TRIMMINGS):
        weights = bulk / (variance + errors)
        gaps = estimates - np.average(estimates, weights=weights)
        variance = max(np.average(gaps**2 - errors, weights=weights**2), 0)
        bulk = informed & (gaps**2 < FAR**2 * (variance + errors))
    far = informed & ~bulk
    return np.abs(gaps) * far if far.sum() > FAR_SHARE * informed.sum() + 1 else None


def find_modes(models: list[LineageModel], tracker: Tracker) -> list[ParameterMode]:
    """Each search begins where the last ended."""
    first = find_mode(_pilot(models[0]), {})
    outlying = _outlying(first)
    guess = dict(zip(first.model.inferred, first.scores, strict=True))
    modes = []
    for model in tracker.follow(models, "Models", len(models)):
        mode = first
        if outlying is not None:
            mode = find_mode(replace(_pilot(model), outlying=outlying), guess)
        elif model is not models[0]:
            mode = find_mode(_pilot(model), guess)
        guess = dict(zip(model.inferred, mode.scores, strict=True))
        if outlying is not None:  # the draws begin from the spread of all the lineages
            spread = list(model.inferred).index("fitness_spread")
            mode.scores[spread] = first.scores[spread]
            mode.covariance[spread] = mode.covariance[:, spread] = 0
            mode.covariance[spread, spread] = first.covariance[spread, spread]
        modes.append(mode)
    return modes
