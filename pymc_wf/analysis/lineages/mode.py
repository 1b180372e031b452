"""The most probable values of the few parameters, by Newton's method on differences of the evidence."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from pymc_wf.analysis.lineages.model import LineageModel
from pymc_wf.lineages.joint import JointPeak, Latents, find_peak
from pymc_wf.model.process import Floats

STEP = 0.06  # of a difference, in the priors' standard deviations
MAX_ITERATIONS = 30
SETTLED = 0.02  # the gain in log density that is not worth another step


class ParameterMode(NamedTuple):
    model: LineageModel
    scores: Floats
    covariance: Floats
    peak: JointPeak
    log_evidence: float


class EvidenceSurface:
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


def _quadratic(surface: EvidenceSurface, scores: Floats, height: float) -> tuple[Floats, Floats]:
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
    surface = EvidenceSurface(model)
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
