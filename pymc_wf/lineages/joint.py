"""The scales and a normal s, integrated out together by Laplace's method.

Lineage k's s, in each series and span, is a basis times its own L `coefficients`, with independent normal
priors. The first is its overall s, whose prior mean is its features times their `effects`. Lineages meet only
in the scales and the effects, so the information is an arrow: a small block for each lineage, and one border.
Eliminating the blocks leaves a system as large as the border, and a Newton step costs time linear in K.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from pymc_wf.lineages.likelihood import MAX_HALVINGS, MAX_MOVE, damped_root
from pymc_wf.lineages.roots import inverse_roots
from pymc_wf.lineages.series import LineageSeries
from pymc_wf.lineages.sweep import derivatives, log_likelihoods
from pymc_wf.model.process import Floats, Ints

MAX_ITERATIONS = 200
SETTLED = 1e-3  # the squared distance from the peak, in standard deviations, for each 100 lineages
TRUSTED = 0.25  # the share of the gain that a quadratic promises, below which a step is shortened


class Variances(NamedTuple):
    """What is held fixed while the rest is integrated out."""

    sizes: Floats  # the chromosomes in each series' population
    overdispersion: Floats  # of each series
    coefficients: Floats  # (K, L): the prior's standard deviations
    effects: float  # likewise


class Latents(NamedTuple):
    coefficients: Floats  # (K, L)
    scales: Floats  # of every date of every series
    effects: Floats  # (P,)

    def moved(self, step: "Latents", length: float = 1.0) -> "Latents":
        return Latents(*(own + length * change for own, change in zip(self, step, strict=True)))


@dataclass(frozen=True, eq=False)
class Competition:
    """The counts, and how s is built. The M dates of all the series stand one after another."""

    series: tuple[LineageSeries, ...]
    basis: Floats  # (M, L): s over the span before each date
    features: Floats  # (K, P)

    @cached_property
    def dates(self) -> list[slice]:
        """Where each series stands among the M dates."""
        ends = np.cumsum([len(own.times) for own in self.series])
        return [slice(end - len(own.times), end) for own, end in zip(self.series, ends, strict=True)]

    @cached_property
    def gains(self) -> Floats:
        """The basis of the log growths."""
        return self.basis * np.concatenate([own.spans for own in self.series])[:, None]

    def only(self, lineages: Ints) -> "Competition":
        series = tuple(own.only(lineages) for own in self.series)
        return replace(self, series=series, features=self.features[lineages])

    def neutral(self) -> Latents:
        lineages, features = self.features.shape
        dates, coefficients = self.basis.shape
        return Latents(np.zeros((lineages, coefficients)), np.zeros(dates), np.zeros(features))

    def growth(self, at: Latents, series: int) -> Floats:
        dates = self.dates[series]
        return at.coefficients @ self.gains[dates].T - at.scales[dates]

    def log_likelihoods(self, variances: Variances, at: Latents) -> Floats:
        """Of each lineage, over all the series."""
        values = np.zeros(len(self.features))
        for i, own in enumerate(self.series):
            census = own.census(variances.sizes[i], variances.overdispersion[i])
            values += log_likelihoods(census, self.growth(at, i))
        return values

    def residuals(self, at: Latents) -> Floats:
        """The coefficients, less their prior means."""
        residuals = at.coefficients.copy()
        residuals[:, 0] -= self.features @ at.effects
        return residuals

    def log_priors(self, variances: Variances, at: Latents) -> Floats:
        """Of each lineage, less a constant, with an equal share of the effects' own."""
        shared = at.effects @ at.effects / variances.effects**2 / len(self.features)
        return -(((self.residuals(at) / variances.coefficients) ** 2).sum(axis=1) + shared) / 2

    def heights(self, variances: Variances, at: Latents) -> Floats:
        return self.log_likelihoods(variances, at) + self.log_priors(variances, at)


@dataclass(frozen=True, eq=False)
class Arrow:
    """The information, factored. The *border* is the scales and then the effects."""

    inverse_roots: Floats  # (K, L, L): of each lineage's block
    to_scales: Floats  # (K, L, M): minus the information between it and the scales, times that root
    to_mean: Floats  # (K, L): likewise for the prior mean of its first coefficient
    border_root: Floats  # a Cholesky factor of the border's information, with the blocks eliminated
    features: Floats

    def follow(self, border: Floats) -> Latents:
        """A change in the border, and the change in each lineage's best coefficients that comes with it."""
        scales, effects = np.split(border, [self.to_scales.shape[2]])
        whitened = self.to_scales @ scales + self.to_mean * (self.features @ effects)[:, None]
        return Latents(self.unwhiten(whitened), scales, effects)

    def unwhiten(self, whitened: Floats) -> Floats:
        return np.einsum("kji,kj->ki", self.inverse_roots, whitened)

    @property
    def log_root_determinant(self) -> float:
        blocks = np.log(self.inverse_roots.diagonal(axis1=1, axis2=2)).sum()
        return float(np.log(self.border_root.diagonal()).sum() - blocks)


class JointPeak(NamedTuple):
    at: Latents
    arrow: Arrow
    log_evidence: float


class _NewtonStep(NamedTuple):
    heights: Floats  # of each lineage, before the step
    arrow: Arrow
    shared: Latents  # the border's move, and the coefficients' response to it
    own: Floats  # each lineage's further move
    promise: float  # the gain, if the heights were quadratic


def _newton_step(model: Competition, variances: Variances, at: Latents) -> _NewtonStep:
    lineages, size = at.coefficients.shape
    dates = len(at.scales)
    precision = variances.coefficients**-2
    residuals = model.residuals(at)

    heights = model.log_priors(variances, at)
    slopes = np.empty((lineages, dates))
    projected = np.zeros((lineages, dates, size))
    border = np.zeros((dates + len(at.effects),) * 2)
    for i, (series, own) in enumerate(zip(model.series, model.dates, strict=True)):
        census = series.census(variances.sizes[i], variances.overdispersion[i])
        used = np.flatnonzero(model.gains[own].any(axis=0))
        found = derivatives(census, model.growth(at, i), np.ascontiguousarray(model.gains[own, used]), True)
        heights += found.values
        slopes[:, own] = found.growth
        projected[:, own, used] = found.projected
        border[own, own] = found.information

    roots = inverse_roots(model.gains.T @ projected, precision)
    to_scales = roots @ projected.mT
    to_mean = roots[:, :, 0] * precision[:, :1]
    whitened = np.einsum("kij,kj->ki", roots, slopes @ model.gains - residuals * precision)
    flat = to_scales.reshape(-1, dates)
    border[:dates, :dates] -= flat.T @ flat
    border_slope = whitened.ravel() @ flat - slopes.sum(axis=0)
    if len(at.effects):
        features = model.features
        border[dates:, dates:] = features.T * (precision[:, 0] - (to_mean**2).sum(axis=1)) @ features
        border[dates:, dates:] += np.eye(len(at.effects)) / variances.effects**2
        border[dates:, :dates] = -features.T @ np.einsum("kl,klm->km", to_mean, to_scales)
        border[:dates, dates:] = border[dates:, :dates].T
        pulls = precision[:, 0] * residuals[:, 0] + (to_mean * whitened).sum(axis=1)
        border_slope = np.append(border_slope, pulls @ features - at.effects / variances.effects**2)

    arrow = Arrow(roots, to_scales, to_mean, damped_root(border)[0], model.features)
    move = linalg.lapack.dpotrs(arrow.border_root, border_slope, lower=True)[0]
    promise = (move @ border_slope + (whitened**2).sum()) / 2
    return _NewtonStep(heights, arrow, arrow.follow(move), arrow.unwhiten(whitened), promise)


def _climb(model: Competition, variances: Variances, at: Latents, step: _NewtonStep) -> tuple[Latents, float]:
    """A higher point, and the gain. One awkward lineage among thousands shortens only its own move."""
    height = step.heights.sum()
    length = min(1.0, MAX_MOVE / (np.abs(step.shared.scales).max() + 1e-300))
    for _ in range(MAX_HALVINGS):
        base = at.moved(step.shared, length)
        own = length * step.own
        trial = base._replace(coefficients=base.coefficients + own)
        heights = model.heights(variances, trial)
        if heights.sum() - height > TRUSTED * length * step.promise:
            return trial, heights.sum() - height
        for share in (0.4, 0.1, 0.02, 0.0):
            shorter = base._replace(coefficients=base.coefficients + share * own)
            found = model.heights(variances, shorter)
            better = found > heights
            trial.coefficients[better] = shorter.coefficients[better]
            heights[better] = found[better]
            if not better.any() and np.isfinite(heights).all():
                break
        if heights.sum() > height:
            return trial, heights.sum() - height
        length /= 3
    return at, 0.0


def find_peak(model: Competition, variances: Variances, start: Latents) -> JointPeak:
    """The most probable latents, and the evidence for `variances`. Raises FloatingPointError if it fails."""
    at = start
    lineages = len(model.features)
    settled = SETTLED * (1 + lineages / 100) / 2
    for _ in range(MAX_ITERATIONS):
        step = _newton_step(model, variances, at)
        if step.promise < settled:
            gain = step.promise
            at = at.moved(step.shared)
            at = at._replace(coefficients=at.coefficients + step.own)
        else:
            at, gain = _climb(model, variances, at, step)
        # A gain far below its promise is that of a flat ridge, along which the evidence does not change.
        if gain < settled and step.promise < 1 + lineages / 10:
            priors = np.log(variances.coefficients).sum()
            priors += len(at.effects) * np.log(variances.effects)
            height = step.heights.sum() + gain + sum(series.constant for series in model.series)
            return JointPeak(at, step.arrow, height - priors - step.arrow.log_root_determinant)
        if gain == 0:
            break
    raise FloatingPointError("The search for the lineages' most probable s did not settle.")
