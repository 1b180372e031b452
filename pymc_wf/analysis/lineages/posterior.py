"""The posterior of the few parameters, given which all else is integrated out by Laplace's method.

Each evaluation is itself a search for a peak, so there can be only hundreds. Newton's method finds the mode,
and importance sampling about it takes in the shape, which with few counts is far from normal: they may only
bound Ne, or not tell drift from overdispersion. A large table makes evaluations dear, but also leaves the
parameters little room, so there the mode stands for them all.

Constant and wandering fitness are two models. Among few lineages drift passes easily for wandering, which
would leave too little doubt in the mean s, so the second is chosen only on strong evidence. A forecast is
more cautious, and wanders in as many draws as that model is probable.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from pymc_wf.analysis.lineages.mode import EvidenceSurface, ParameterMode
from pymc_wf.analysis.lineages.model import WANDER_SCORE, LineageModel
from pymc_wf.analysis.lineages.pilot import find_modes, with_group_noise
from pymc_wf.integration.mixture import Mixture, fit_mixture
from pymc_wf.lineages.joint import JointPeak, find_peak
from pymc_wf.model.process import Floats
from pymc_wf.study.priors import Prior
from pymc_wf.study.progress import Tracker

MAX_POINTS = 400  # which leave the width of an interval for s uncertain by about 3%
MIN_POINTS = 30  # fewer say less than the curvature does
BUDGET = 1.5  # seconds of importance sampling, as `_cost` reckons them, so that a seed repeats exactly
ASKED = 0.9  # the probability of wandering, from even odds, at which the counts ask for it


class Setting(NamedTuple):
    """Some of the posterior's draws, whose latents are drawn at one value of the parameters."""

    values: dict[str, float]
    peak: JointPeak
    drawn: dict[str, Floats]  # the parameters of each draw


class LineagePosterior(NamedTuple):
    model: LineageModel  # the one chosen
    settings: list[Setting]
    wander_prior: Prior | None  # if the rate of wandering was not given
    wander_probability: float
    effective: float  # independent values of the parameters, or NaN if their mode stood for them


def _cost(model: LineageModel) -> float:
    """Roughly the seconds that one evaluation takes, with its share of the draws."""
    lineages = len(model.features)
    samples, size = model.competition.basis.shape
    border = samples + model.features.shape[1]
    algebra = lineages * size * (border**2 + size**2) + border**3
    return 1.5e-3 * len(model.series) + 8e-6 * lineages * samples + 3e-10 * algebra


def _one(values: dict[str, Floats], index: int) -> dict[str, float]:
    return {name: float(own[index]) for name, own in values.items()}


def _sample(mode: ParameterMode, count: int, rng: np.random.Generator) -> tuple[Floats, Floats, list]:
    """Points, their log weights and their peaks. A second proposal is fitted to the first third of them."""
    surface = EvidenceSurface(mode.model, mode.peak.at)
    root = np.linalg.cholesky(mode.covariance)
    first = Mixture(np.ones(1), mode.scores[None], 1.15 * root[None], np.empty(0))
    points = first.draw(rng, count // 3)
    heights, peaks = surface(points)
    # A root of the weights keeps one lucky point from deciding the proposal.
    second = fit_mixture(points, special.softmax(0.7 * (heights - first.log_density(points))), 0)
    later = second.draw(rng, count - len(points))
    more = surface(later)
    points = np.vstack([points, later])
    proposed = np.logaddexp(first.log_density(points), np.log(2) + second.log_density(points)) - np.log(3)
    return points, np.append(heights, more[0]) - proposed - np.log(count), peaks + more[1]


def integrate_parameters(
    model: LineageModel, may_be_constant: bool, draws: int, rng: np.random.Generator, tracker: Tracker
) -> LineagePosterior:
    try:
        model = with_group_noise(model, tracker)
        models = [model.constant(), model] if may_be_constant and model.cosines else [model]
        modes = find_modes(models, tracker)
        chance = special.softmax([mode.log_evidence for mode in modes])[-1] if model.cosines else 0.0
        chosen = -1 if chance >= ASKED else 0
        settings, effective = _settings(models[chosen], modes[chosen], draws, rng)
    except FloatingPointError:
        raise ValueError(
            "No values of s could be found that give these counts. If `Ne`, `overdispersion` or "
            "`fitness_spread` is given, leave it to be inferred; otherwise check the dates and their unit."
        ) from None
    if models[chosen] is not model:
        _add_unasked_wander(settings, modes[-1], chance, rng)
    return LineagePosterior(models[chosen], settings, model.inferred.get("wander"), float(chance), effective)


def _add_unasked_wander(
    settings: list[Setting], mode: ParameterMode, chance: float, rng: np.random.Generator
) -> None:
    """Give that share of the draws a rate of wandering, which only a forecast uses."""
    i = list(mode.model.inferred).index("wander")
    for setting in settings:
        count = len(setting.drawn["wander"])
        scores = rng.normal(mode.scores[i], np.sqrt(mode.covariance[i, i]), count)
        setting.drawn[WANDER_SCORE] = scores
        setting.drawn["wander"] = mode.model.inferred["wander"].value(scores) * (rng.random(count) < chance)


def _settings(
    model: LineageModel, mode: ParameterMode, draws: int, rng: np.random.Generator
) -> tuple[list[Setting], float]:
    affordable = min(MAX_POINTS, BUDGET / _cost(model))
    if affordable < MIN_POINTS or not model.inferred or mode.model is not model:
        values = _one(model.values(mode.scores[None]), 0)
        peak = mode.peak
        if mode.model is not model:
            start = model.competition.neutral()._replace(scales=peak.at.scales, effects=peak.at.effects)
            with np.errstate(all="ignore"):
                peak = find_peak(model.competition, model.variances(values), start)
        noise = rng.standard_normal((draws, len(mode.scores)))
        drawn = model.values(mode.scores + noise @ np.linalg.cholesky(mode.covariance).T)
        return [Setting(values, peak, drawn)], np.nan
    points, log_weights, peaks = _sample(mode, int(affordable), rng)
    weights = special.softmax(log_weights)
    copies = np.diff(np.floor(draws * np.minimum(np.cumsum(weights), 1) + rng.uniform(0.01, 0.99)), prepend=0)
    found = model.values(points)
    settings = []
    for i in np.flatnonzero(copies).tolist():
        values = _one(found, i)
        drawn = {name: np.full(int(copies[i]), value) for name, value in values.items()}
        settings.append(Setting(values, peaks[i], drawn))
    return settings, float(1 / (weights @ weights))
