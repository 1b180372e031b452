"""How much drift many loci show, by maximum likelihood.

The likelihood is that of neutral loci with a minor frequency of 5% or more, given that they have one, so it
does not matter how rarer ones were filtered or miscalled. The starting spectrum is fitted with the drift, and
so is a share of strongly selected loci, which would otherwise pass for drift. The error allows for linkage.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.first_pass.recursion import FirstPass, first_pass_for
from pymc_wf.scanning.first_pass.stages import Stages, choose_stages
from pymc_wf.scanning.hypotheses.profile import Search, profile
from pymc_wf.scanning.inputs.counts import COMMON, CellCounts
from pymc_wf.scanning.inputs.locus_model import BANDS, BY_BAND, NEUTRAL, LocusModel, Spectrum
from pymc_wf.scanning.inputs.panel import Panel
from pymc_wf.scanning.learning.mixture import bounded_step, fit_shares
from pymc_wf.scanning.learning.spectrum import as_series, can_diverge, fit_founder, log_chance_kept
from pymc_wf.scanning.learning.stretches import STRETCHES, error_of_sum
from pymc_wf.scanning.tasks import Workers

MIN_LOCI = 50  # with fewer, a few selected ones cannot be told from drift
ROUGH_LOCI = 500  # give a first guess to about 10%
PRECISION = 0.01  # no more loci are used once the relative standard error is this small
PERIODS_PRECISION = 0.05  # the same for each of several periods, whose errors largely cancel in a test
SELECTED = 3.5, 5.0, 8.0, 13.0, 21.0  # the sizes of σ in the mixture, in standard errors
SELECTED_START = Spectrum(0.6)  # an allele that selection moved far was seldom very rare
STEP = 0.02  # of the differences that give the score
MAX_STEP = 0.7  # of the search: a doubling of the variance
BIAS = 0.007  # the most that simulations have shown, relative to the estimate; it is counted as error
MAX_ROUNDS = 20  # a search from a rough guess takes three or four
# Where the true variance is r times the model's, the scores scatter more too, and the step is only about
# (r − 1)/r². So the search goes on after any clear step upwards, and leaps if the steps do not shrink.
LEAST_CLIMB = 0.03
SHRINKING = 0.7
LEAP = 0.5
TASK_CELLS = 4_000_000  # each task builds its own matrices, so tasks are few and large
# A period stands out if it is so many standard errors from the one size, and so far in the log of the
# variance. The first leaves about 1 false alarm in 300 scans, and a false one costs only a little power.
STANDS_OUT = 4.0
MATTERS = 0.1


class Unknowns(NamedTuple):
    """What is to be fitted: a factor on the drift of each period, and perhaps more."""

    periods: Ints  # each epoch's
    founder: bool = False
    overdispersion: bool = False
    guess: float | None = None  # of the factors, if one size has been fitted already


class Difference(NamedTuple):
    """For one parameter, a point on either side of the present one, and the distance between them."""

    above: Floats
    below: Floats
    width: float


@dataclass(frozen=True)
class Drift:
    """For each period the factor on the given model's drift, which divides its sizes, and an interval."""

    model: LocusModel  # as fitted
    factor: Floats
    low: Floats
    high: Floats
    loci: int


def fit_drift(
    panel: Panel, model: LocusModel, counts: CellCounts, unknowns: Unknowns, level: float, workers: Workers
) -> Drift:
    common = counts.common()
    if len(common) < MIN_LOCI:
        factor, _, high = _rough_drift(panel, model, counts.spread(ROUGH_LOCI).unpacked(), level)
        # So few loci cannot show whether they are selected, which would only add to the apparent drift.
        each = np.ones(unknowns.periods.max() + 1)
        return Drift(model, factor * each, 0.0 * each, high * each, len(common))
    factor = unknowns.guess or _rough_drift(panel, model, common.spread(ROUGH_LOCI), level)[0]
    if unknowns.founder:
        drifting = replace(model, rho=model.rho / max(factor, 1e-9))
        model = replace(fit_founder(panel, drifting, counts.spread(2 * ROUGH_LOCI)), rho=model.rho)
    drift = DriftLikelihood.of(panel, model, counts, unknowns, workers).maximise(factor, level)
    if not model.alike(len(panel.pools)):
        drift = replace(drift, model=replace(drift.model, shared=model.shared, divergence=model.divergence))
    return replace(drift, loci=min(drift.loci, len(common)))


def _rough_drift(
    panel: Panel, model: LocusModel, counts: CellCounts, level: float
) -> tuple[float, float, float]:
    """One factor and its likelihood-ratio interval, as if the loci were neutral and unlinked."""
    whole = float(model.drift(*panel.times[[0, -1]]))
    least = 0.01 / np.median(counts.n.sum(axis=2).max(axis=1))  # of the drift over the series
    most = 10.0
    middle = math.sqrt(least * most) / whole
    reach = 0.5 * math.log(most / least)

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

    first_loci = 4000  # with which the search settles, before it takes as many as its precision needs
    noisiness = 1.0  # the factor on the error that the scores' scatter implies
    last_step = 0.05  # the search ends on a step below this, or below the error

    def __init__(
        self, panel: Panel, model: LocusModel, counts: CellCounts, unknowns: Unknowns, workers: Workers
    ) -> None:
        self.panel = panel
        self.model = model
        self.counts = counts
        self.periods = unknowns.periods
        self.workers = workers
        self.least = min(float(counts.minor_frequency().min()), 4 * COMMON)
        self.count = int(self.periods.max()) + 1
        self.others = ["divergence"] * unknowns.founder + ["overdispersion"] * unknowns.overdispersion
        typical = counts.spread(ROUGH_LOCI).n
        drifts = np.bincount(self.periods, model.spans(*panel.times[[0, -1]]) / model.rho)
        noise = 10 * self.count / np.median(typical.sum(axis=2).max(axis=1))
        self.noise = np.r_[noise / drifts, np.full(len(self.others), 1 / typical[typical > 0].mean())]

    @classmethod
    def of(
        cls, panel: Panel, model: LocusModel, counts: CellCounts, unknowns: Unknowns, workers: Workers
    ) -> "DriftLikelihood":
        """That of the common alleles among these loci."""
        panel, model, series = as_series(panel, model, counts)
        series = series.common()
        diverging = unknowns.founder and model.shared > 0 and can_diverge(panel, series)
        return cls(panel, model, series, unknowns._replace(founder=diverging), workers)

    def model_at(self, point: Floats) -> LocusModel:
        values = self.noise * np.expm1(point)
        factors = np.maximum(values, 1e-6 * self.noise)[self.periods]
        others = dict(zip(self.others, np.minimum(values[self.count :], 0.9).tolist(), strict=True))
        return replace(self.model, rho=self.model.rho / factors, **others)

    def _point_at(self, factor: float) -> Floats:
        values = [factor] * self.count + [max(getattr(self.model, name), 1e-6) for name in self.others]
        return np.log1p(values / self.noise)

    def maximise(self, factor: float, level: float) -> Drift:
        """Fisher scoring, on more loci each time it settles, until it is precise or has them all."""
        point = self._point_at(factor)
        precision = PRECISION if self.count == 1 else PERIODS_PRECISION
        used = self.first_loci
        last_climb = np.full_like(point, np.inf)
        for _ in range(MAX_ROUNDS):
            counts = self.counts.spread(used)
            step, errors = self._step(counts, point)
            climbing = step > np.maximum(STANDS_OUT * errors, LEAST_CLIMB)
            far = climbing & (step > SHRINKING * last_climb)
            last_climb = np.where(climbing, step, np.inf)
            point = np.maximum(point + np.where(far, np.maximum(step, LEAP), step), 0.0)
            if not climbing.any() and (np.abs(step) < np.maximum(errors, self.last_step)).all():
                # For one size the precision is of the drift. A period may have none, so there it is of v +
                # v₀.
                share = -np.expm1(-point[0]) if self.count == 1 else 1.0
                excess = errors[: self.count].max() / (precision * share + 1e-9)
                if excess <= 1 or used >= len(self.counts):
                    break
                used = int(used * min(1.5 * excess**2, 1e6))
        point[self.count :] *= (point > 2 * errors)[self.count :]  # what is not clearly there is left out
        reach = special.stdtrit(STRETCHES - 1, 0.5 + level / 2) * np.hypot(errors, BIAS * np.expm1(-point))
        ends = self.noise * np.expm1(np.clip([point, point - reach, point + reach], 0.0, 50.0))
        best, low, high = ends[:, : self.count]
        return Drift(self.model_at(point), best, low, high, len(counts))

    def periods_differ(self, factor: float) -> bool:
        """A score test of one `factor` for all: whether the first step from it moves any period far."""
        step, errors = self._step(self.counts.spread(DriftLikelihood.first_loci), self._point_at(factor))
        return bool((np.abs(step) > np.maximum(STANDS_OUT * errors, MATTERS))[: self.count].any())

    def _step(self, counts: CellCounts, point: Floats) -> tuple[Floats, Floats]:
        """One step of Fisher scoring, and the standard errors of where it leads."""
        scores = self.scores(counts, point)
        information = scores.T @ scores
        step = bounded_step(point, scores.sum(axis=0), information) - point
        pulls = scores @ np.linalg.inv(information + 1e-9 * np.eye(len(point)))
        return np.clip(step, -MAX_STEP, MAX_STEP), self.noisiness * error_of_sum(pulls)

    def scores(self, counts: CellCounts, point: Floats) -> Floats:
        """Each locus's score (loci, parameters), less what a change of the mixture's shares explains."""
        differences = self.differences(point)
        points = [point, *(side for own in differences for side in (own.above, own.below))]
        around = self.model_at(np.maximum(point, STEP))
        # The chance that a locus from the rarest bands is kept is the least sure, so they count as one.
        rare = np.sin(BANDS / 2) ** 2 < self.least
        components = _Components(
            panel=self.panel,
            stages=choose_stages(self.panel, around, counts.spread(100).worth()),
            around=around,
            models=[replace(self.model_at(at), shared=float(self.model.shared > 0)) for at in points],
            bands=(Spectrum(NEUTRAL.shape, tuple((1.0 * rare).tolist())), *BY_BAND[rare.sum() :]),
            error=around.standard_error(self.panel.times, counts.n),
        )
        found = list(self.workers.map(components.logs, ((piece,) for piece in in_tasks(counts))))
        odd = np.vstack([own for _, own in found])
        odd -= log_chance_kept(self.panel, around, counts, self.least, (SELECTED_START,))
        logs = []
        for k, model in enumerate(components.models):
            kept = log_chance_kept(self.panel, model, counts, self.least, components.bands)
            logs.append(np.hstack([np.vstack([neutral[k] for neutral, _ in found]) - kept, odd]))
        return efficient_scores(logs, [own.width for own in differences])[0]

    @staticmethod
    def differences(point: Floats) -> list[Difference]:
        pairs = [(point + shift, np.maximum(point - shift, 0.0)) for shift in STEP * np.eye(len(point))]
        return [Difference(above, below, (above - below).sum()) for above, below in pairs]


def in_tasks(counts: CellCounts) -> Iterable[CellCounts]:
    """The loci in an even number of pieces, which does not depend on how many workers there are."""
    size = math.ceil(len(counts) / (2 * math.ceil(counts.n.size / (2 * TASK_CELLS))))
    return (counts[low : low + size].packed() for low in range(0, len(counts), size))


@dataclass(frozen=True)
class _Components:
    """The mixture's components: neutral loci from each band, and odd ones, which say nothing of drift."""

    panel: Panel
    stages: Stages
    around: LocusModel  # for the odd ones
    models: list[LocusModel]  # for the neutral ones; they are all close to it
    bands: tuple[Spectrum, ...]
    error: float  # of σ

    def logs(self, counts: CellCounts) -> tuple[list[Floats], Floats]:
        """Those of the neutral components under each model, and of the selected loci and separate starts."""
        first_pass = FirstPass(self.panel, self.around, self.stages)
        loci = first_pass.prepare(counts.unpacked())
        shared = self.around.shared
        odd = []
        for size in SELECTED:
            up, down = (
                first_pass.likelihoods(loci, sign * size * self.error, [SELECTED_START]).mixed(shared)
                for sign in (1, -1)
            )
            odd.append(np.logaddexp(up, down) - math.log(2))
        if 0 < shared < 1:
            odd.append(first_pass.likelihoods(loci, 0.0, [SELECTED_START]).separate)
        neutral = [
            first_pass.with_model(model).likelihoods(loci, 0.0, self.bands).mixed(model.shared)
            for model in self.models
        ]
        return neutral, np.hstack(odd)


def efficient_scores(
    logs: list[Floats], widths: list[float], shares: Floats | None = None
) -> tuple[Floats, Floats]:
    """The scores, and the mixture's shares unless they are given.

    `logs` are its components' (loci, components): at a point, and then above and below it in each parameter.
    """
    fitted = fit_shares(logs[0]) if shares is None else shares
    top = logs[0].max(axis=1, keepdims=True)
    sides = np.log([np.exp(own - top) @ fitted for own in logs[1:]])
    scores = (sides[::2] - sides[1::2]).T / widths
    if shares is None:  # as they were fitted too, what their own scores explain is no information
        density = np.exp(logs[0] - top)
        nuisance = (density / (density @ fitted)[:, None] - 1)[:, fitted * len(density) > 0.5]
        nuisance -= nuisance.mean(axis=0)
        scores -= nuisance @ np.linalg.lstsq(nuisance.T @ nuisance, nuisance.T @ scores, rcond=1e-8)[0]
    return scores, fitted
