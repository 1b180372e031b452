"""How much drift many loci show, by maximum likelihood.

The likelihood is that of neutral loci with a minor frequency of 5% or more, given that they have one, so it
does not matter how rarer ones were filtered or miscalled. The starting spectrum is fitted with the drift, and
so is a share of strongly selected loci, which would otherwise pass for drift. The error comes from the
scatter of the score among stretches of the genome, which is the linearised block jackknife, and so allows for
linkage.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.first_pass.recursion import FirstPass, PreparedLoci, first_pass_for
from pymc_wf.scanning.hypotheses.profile import Search, profile
from pymc_wf.scanning.inputs.locus_model import BANDS, BY_BAND, NEUTRAL, LocusModel, Spectrum
from pymc_wf.scanning.inputs.panel import CellCounts, Panel
from pymc_wf.scanning.learning.mixture import bounded_step, fit_shares
from pymc_wf.scanning.learning.spectrum import as_series, can_diverge, fit_founder, log_chance_kept

COMMON = 0.05
MIN_LOCI = 50
ROUGH_LOCI = 500
PRECISION = 0.01  # no more loci are used once the relative standard error is this small
STRETCHES = 25
SELECTED = 3.5, 5.0, 8.0, 13.0, 21.0  # the sizes of σ in the mixture, in standard errors
STEP = 0.02  # of the differences that give the score
BIAS = 0.007  # the most that simulations have shown, relative to the estimate; it is counted as error
MAX_ROUNDS = 12


@dataclass(frozen=True)
class Drift:
    """For each period the factor on the given model's drift, which divides its sizes, and an interval."""

    model: LocusModel  # as fitted
    factor: Floats
    low: Floats
    high: Floats
    loci: int


def fit_drift(
    panel: Panel,
    model: LocusModel,
    counts: CellCounts,
    periods: Ints,
    level: float,
    *,
    founder: bool,
    overdispersion: bool,
) -> Drift:
    """`periods` numbers each epoch's period. The last two say what else is to be fitted."""
    common = counts[counts.minor_frequency() >= COMMON]
    if len(common) < MIN_LOCI:
        factor, _, high = _rough_drift(panel, model, counts.spread(ROUGH_LOCI), level)
        # So few loci cannot show whether they are selected, which would only add to the apparent drift.
        factors = np.full((3, periods.max() + 1), [[factor], [0.0], [high]])
        return Drift(model, factors[0], factors[1], factors[2], len(common))
    few = common.spread(ROUGH_LOCI)
    factor = _rough_drift(panel, model, few, level)[0]
    if founder:
        fitted = fit_founder(
            panel, replace(model, rho=model.rho / max(factor, 1e-9)), counts.spread(2 * ROUGH_LOCI)
        )
        model = replace(fitted, rho=model.rho)
    alike = model.alike(len(panel.pools))
    panel, single, series = as_series(panel, model, counts)
    series = series[series.minor_frequency() >= COMMON]
    diverging = founder and single.shared > 0 and can_diverge(panel, series)
    drift = DriftLikelihood(panel, single, series, periods, diverging, overdispersion).maximise(factor, level)
    if not alike:
        drift = replace(drift, model=replace(drift.model, shared=model.shared, divergence=model.divergence))
    return replace(drift, loci=min(drift.loci, len(common)))


def _rough_drift(
    panel: Panel, model: LocusModel, counts: CellCounts, level: float
) -> tuple[float, float, float]:
    """One factor and its likelihood-ratio interval, as if the loci were neutral and unlinked."""
    whole = float(model.drift(*panel.times[[0, -1]]))
    least, most = 0.01 / np.median(counts.n.sum(axis=2).max(axis=1)), 10.0  # of the drift over the series
    middle, reach = math.sqrt(least * most) / whole, 0.5 * math.log(most / least)

    def total(log_factor: float) -> float:
        first_pass = first_pass_for(
            panel, replace(model, rho=model.rho / (middle * math.exp(log_factor))), counts
        )
        return float(first_pass.likelihoods(first_pass.prepare(counts), 0.0).mixed(model.shared).sum())

    drop = 0.5 * special.chdtri(1, 1 - level)
    search = Search(1.0, reach, drop, drop, tolerance=0.01 * len(counts))
    best, low, high = np.ravel(profile(lambda _, points: np.array([total(v) for v in points]), 1, search)[:3])
    return middle * math.exp(best) * (best > -reach), middle * math.exp(low), middle * math.exp(high)


class DriftLikelihood:
    """Its parameters are each period's factor, the divergence and the overdispersion, where they are free.

    Each is a variance v, beside a sampling variance v₀. In the coordinate log(1 + v/v₀) the likelihood is
    nearly a parabola, whether drift is plain to see or lost in the noise.
    """

    first_loci = 4000
    noisiness = 1.0  # the factor on the error that the scores' scatter implies
    last_step = 0.05  # the search ends on a step below this, or below the error

    def __init__(
        self,
        panel: Panel,
        model: LocusModel,
        counts: CellCounts,
        periods: Ints,
        diverging: bool,
        overdispersion: bool,
    ) -> None:
        self.panel, self.model, self.counts, self.periods = panel, model, counts, periods
        self.least = min(float(counts.minor_frequency().min()), 4 * COMMON)
        typical, self.count = counts.spread(ROUGH_LOCI).n, int(periods.max()) + 1
        drifts = np.bincount(periods, model.spans(*panel.times[[0, -1]]) / model.rho)
        self.others = ["divergence"] * diverging + ["overdispersion"] * overdispersion
        noise = 10 * self.count / np.median(typical.sum(axis=2).max(axis=1))
        self.noise = np.r_[noise / drifts, np.full(len(self.others), 1 / typical[typical > 0].mean())]

    def model_at(self, point: Floats) -> LocusModel:
        values = self.noise * np.expm1(point)
        factors = np.maximum(values, 1e-6 * self.noise)[self.periods]
        others = dict(zip(self.others, np.minimum(values[self.count :], 0.9).tolist(), strict=True))
        return replace(self.model, rho=self.model.rho / factors, **others)

    def maximise(self, factor: float, level: float) -> Drift:
        """Fisher scoring, on more loci each time it settles, until it is precise or has them all."""
        begin = [factor] * self.count + [max(getattr(self.model, name), 1e-6) for name in self.others]
        point, used = np.log1p(begin / self.noise), self.first_loci
        for _ in range(MAX_ROUNDS):
            counts = self.counts.spread(used)
            scores = self.scores(counts, point)
            information = scores.T @ scores
            step = np.clip(bounded_step(point, scores.sum(axis=0), information) - point, -0.7, 0.7)
            point, errors = np.maximum(point + step, 0.0), self.noisiness * _errors(scores, information)
            if (np.abs(step) < np.maximum(errors, self.last_step)).all():
                excess = np.max(errors[: self.count] / (PRECISION * -np.expm1(-point[: self.count]) + 1e-9))
                if excess <= 1 or used >= len(self.counts):
                    break
                used = int(used * min(1.5 * excess**2, 1e6))
        point[self.count :] *= (point > 2 * errors)[self.count :]
        reach = special.stdtrit(STRETCHES - 1, 0.5 + level / 2) * np.hypot(errors, BIAS * np.expm1(-point))
        ends = self.noise * np.expm1(np.clip([point, point - reach, point + reach], 0.0, 50.0))
        best, low, high = ends[:, : self.count]
        return Drift(self.model_at(point), best, low, high, len(counts))

    def scores(self, counts: CellCounts, point: Floats) -> Floats:
        """Each locus's score (loci, parameters), less what a change of the mixture's shares explains."""
        first_pass = first_pass_for(self.panel, self.model_at(np.maximum(point, STEP)), counts)
        loci = first_pass.prepare(counts)
        odd = self._odd_loci(first_pass, loci, counts)
        # The chance that a locus from the rarest bands is kept is the least sure, so they count as one.
        rare = np.sin(BANDS / 2) ** 2 < self.least
        bands = (Spectrum(NEUTRAL.shape, tuple((1.0 * rare).tolist())), *BY_BAND[rare.sum() :])

        def logs(at: Floats) -> Floats:
            model = replace(self.model_at(at), shared=float(self.model.shared > 0))
            neutral = first_pass.with_model(model).likelihoods(loci, 0.0, bands).mixed(model.shared)
            return np.hstack([neutral - log_chance_kept(self.panel, model, counts, self.least, bands), odd])

        shifted = ((logs(above), logs(below), width) for above, below, width in self.differences(point))
        return efficient_scores(logs(point), shifted)[0]

    @staticmethod
    def differences(point: Floats) -> list[tuple[Floats, Floats, float]]:
        """For each parameter a point on either side, and the distance between them."""
        pairs = [(point + shift, np.maximum(point - shift, 0.0)) for shift in STEP * np.eye(len(point))]
        return [(above, below, (above - below).sum()) for above, below in pairs]

    def _odd_loci(self, first_pass: FirstPass, loci: PreparedLoci, counts: CellCounts) -> Floats:
        """The logs of the components that say nothing of drift: selected loci, and separate starts."""
        model, spectra = first_pass.model, (Spectrum(0.6),)
        error, columns = model.standard_error(self.panel.times, counts.n), []
        for size in SELECTED:
            up, down = (first_pass.likelihoods(loci, sign * size * error, spectra) for sign in (1, -1))
            columns.append(np.logaddexp(up.mixed(model.shared), down.mixed(model.shared)) - math.log(2))
        if 0 < model.shared < 1:
            columns.append(first_pass.likelihoods(loci, 0.0, spectra).separate)
        return np.hstack(columns) - log_chance_kept(self.panel, model, counts, self.least, spectra)


def efficient_scores(
    central: Floats, shifted: Iterable[tuple[Floats, Floats, float]], shares: Floats | None = None
) -> tuple[Floats, Floats]:
    """The scores, and the mixture's shares, from its components' logs at a point and to either side of it."""
    fitted, top = fit_shares(central) if shares is None else shares, central.max(axis=1, keepdims=True)
    density = np.exp(central - top)
    scores = np.column_stack(
        [
            np.log((np.exp(above - top) @ fitted) / (np.exp(below - top) @ fitted)) / width
            for above, below, width in shifted
        ]
    )
    nuisance = (density / (density @ fitted)[:, None] - 1)[:, fitted * len(central) > 0.5]
    nuisance -= nuisance.mean(axis=0)
    if shares is None:
        scores -= nuisance @ np.linalg.lstsq(nuisance.T @ nuisance, nuisance.T @ scores, rcond=1e-8)[0]
    return scores, fitted


def _errors(scores: Floats, information: Floats) -> Floats:
    sums = np.add.reduceat(scores - scores.mean(axis=0), np.arange(STRETCHES) * len(scores) // STRETCHES)
    pulls = sums @ np.linalg.inv(information + 1e-9 * np.eye(len(information)))
    return np.sqrt((pulls**2).sum(axis=0) * STRETCHES / (STRETCHES - 1))
