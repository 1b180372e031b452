"""The posterior of the few parameters, given which all else is integrated out by Laplace's method.

Each evaluation is itself a search for a peak, so there can be only hundreds. Newton's method finds the mode,
and importance sampling about it takes in the shape, which with few counts is far from normal: they may only
bound Ne, or not tell drift from overdispersion. A large table makes evaluations dear, but also leaves the
parameters little room, so there the mode stands for them all.

Constant and wandering fitness are two models, which are weighed by their evidence.
"""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import special

from pymc_wf.analysis.lineages.model import LineageModel
from pymc_wf.integration.mixture import Mixture, fit_mixture
from pymc_wf.lineages.fitness_draws import MANY
from pymc_wf.lineages.joint import JointPeak, Latents, find_peak
from pymc_wf.model.process import Floats
from pymc_wf.study.progress import Tracker

STEP = 0.06  # of a difference, in the priors' standard deviations
MAX_ITERATIONS = 30
SETTLED = 0.02  # the gain in log density that is not worth another step
MAX_POINTS = 400  # which leave the width of an interval for s uncertain by about 3%
MIN_POINTS = 30  # fewer say less than the curvature does
BUDGET = 1.5  # seconds of importance sampling, as `_cost` reckons them, so that a seed repeats exactly
PILOT_CELLS = 15_000  # lineages times dates, which fix Ne within a few percent
PILOT_LINEAGES = 400
FAR = 3.0  # standard deviations from the bulk, beyond which a normal law has 0.3% of the lineages
FAR_SHARE = 0.01  # of them, which is then too many
WANDER_PRIOR = 0.5  # the chance that fitness wanders, before the counts
NEGLIGIBLE = 0.02  # a model that is less probable moves no 95% interval much


class ParameterMode(NamedTuple):
    model: LineageModel
    scores: Floats
    covariance: Floats
    peak: JointPeak
    log_evidence: float


class Setting(NamedTuple):
    """Some of the posterior's draws, whose latents are drawn at one value of the parameters."""

    model: LineageModel
    values: dict[str, float]
    peak: JointPeak
    drawn: dict[str, Floats]  # the parameters of each draw


class LineagePosterior(NamedTuple):
    settings: list[Setting]
    wander_probability: float
    effective: float  # independent values of the parameters, or NaN if their mode stood for them


class _Surface:
    """The log posterior density of the parameters' scores. Each search begins at the best peak so far."""

    def __init__(self, model: LineageModel, start: Latents | None = None) -> None:
        self.model = model
        self.start = start or model.competition.neutral()
        self.best = -np.inf

    def __call__(self, points: Floats) -> tuple[Floats, list[JointPeak | None]]:
        values = self.model.values(points)
        heights = self.model.log_prior(points)
        peaks: list[JointPeak | None] = []
        for i in range(len(points)):
            variances = self.model.variances({name: own[i] for name, own in values.items()})
            try:
                with np.errstate(all="ignore"):
                    peak = find_peak(self.model.competition, variances, self.start)
            except FloatingPointError:
                peaks.append(None)
                heights[i] = -np.inf
                continue
            peaks.append(peak)
            heights[i] += peak.log_evidence
            if heights[i] > self.best:
                self.best = heights[i]
                self.start = peak.at
        return heights, peaks


def _quadratic(surface: _Surface, scores: Floats, height: float) -> tuple[Floats, Floats]:
    """The gradient, and a covariance from the curvature that is nowhere wider than the prior."""
    steps = STEP * np.eye(len(scores))
    up, down = np.split(surface(scores + np.vstack([steps, -steps]))[0] - height, 2)
    bends = np.diag(up + down)
    for i, j in combinations(range(len(scores)), 2):
        [both] = surface((scores + steps[i] + steps[j])[None])[0] - height
        bends[i, j] = bends[j, i] = both - up[i] - up[j]
    if not np.isfinite(bends).all():
        raise FloatingPointError
    curvatures, axes = np.linalg.eigh(-bends / STEP**2)
    return (up - down) / (2 * STEP), axes / np.maximum(np.abs(curvatures), 1) @ axes.T


def find_mode(model: LineageModel, guess: dict[str, float]) -> ParameterMode:
    """`guess` has the scores at which to begin, where they are not 0."""
    surface = _Surface(model)
    scores = np.array([guess.get(name, 0.0) for name in model.inferred])
    [height], [peak] = surface(scores[None])
    covariance = np.eye(len(scores))
    for _ in range(MAX_ITERATIONS if len(scores) and peak else 0):
        gradient, covariance = _quadratic(surface, scores, height)
        step = covariance @ gradient
        if gradient @ step / 2 < SETTLED:
            break
        step /= max(1, np.abs(step).max())
        before = height
        origin = scores
        # Far from the mode the density is nearer an exponential than a quadratic, and a longer step gains.
        for length in (1, 2, 4, 0.4, 0.1):
            if length < 1 and height > before:
                break
            [found], [its] = surface((origin + length * step)[None])
            if found > height:
                scores, height, peak = origin + length * step, found, its
            elif height > before:
                break
        if height - before < SETTLED:
            break
    if peak is None:
        raise FloatingPointError
    volume = np.linalg.slogdet(2 * np.pi * covariance)[1] / 2
    return ParameterMode(model, scores, covariance, peak, height + volume)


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
    surface = _Surface(mode.model, mode.peak.at)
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


def _with_group_noise(model: LineageModel, tracker: Tracker) -> LineageModel:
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
    for _ in range(MAX_ITERATIONS):
        weights = bulk / (variance + errors)
        gaps = estimates - np.average(estimates, weights=weights)
        variance = max(np.average(gaps**2 - errors, weights=weights**2), 0)
        bulk = informed & (gaps**2 < FAR**2 * (variance + errors))
    far = informed & ~bulk
    return np.abs(gaps) * far if far.sum() > FAR_SHARE * informed.sum() + 1 else None


def _modes(models: list[LineageModel], tracker: Tracker) -> list[ParameterMode]:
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


def integrate_parameters(
    model: LineageModel, may_be_constant: bool, draws: int, rng: np.random.Generator, tracker: Tracker
) -> LineagePosterior:
    try:
        model = _with_group_noise(model, tracker)
        models = [model.constant(), model] if may_be_constant and model.cosines else [model]
        modes = _modes(models, tracker)
        priors = np.log([1 - WANDER_PRIOR, WANDER_PRIOR][: len(modes)])
        chances = special.softmax(priors + [mode.log_evidence for mode in modes])
        shares = np.where(chances < NEGLIGIBLE, 0, chances)
        counts = np.diff(np.rint(draws * np.cumsum(shares) / shares.sum()), prepend=0).astype(int)
        parts = [
            _settings(own, mode, count, count / draws, rng)
            for own, mode, count in zip(models, modes, counts, strict=True)
            if count
        ]
    except FloatingPointError:
        raise ValueError(
            "No values of s could be found that give these counts. If `Ne`, `overdispersion` or "
            "`fitness_spread` is given, leave it to be inferred; otherwise check the dates and their unit."
        ) from None
    settings = [setting for own, _ in parts for setting in own]
    wandering = sum(chance for own, chance in zip(models, chances, strict=True) if own.cosines)
    return LineagePosterior(settings, float(wandering), sum(effective for _, effective in parts))


def _settings(
    model: LineageModel, mode: ParameterMode, draws: int, share: float, rng: np.random.Generator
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
        return [Setting(model, values, peak, drawn)], np.nan
    points, log_weights, peaks = _sample(mode, int(max(share * affordable, MIN_POINTS)), rng)
    weights = special.softmax(log_weights)
    copies = np.diff(np.floor(draws * np.minimum(np.cumsum(weights), 1) + rng.uniform(0.01, 0.99)), prepend=0)
    found = model.values(points)
    settings = [
        Setting(model, _one(found, i), peaks[i], {n: np.full(int(copies[i]), v[i]) for n, v in found.items()})
        for i in np.flatnonzero(copies)
    ]
    return settings, float(1 / (weights @ weights))
