"""From the latents to what is reported: s against the reference, past frequencies, and forecasts."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pymc_wf.analysis.lineages.model import WANDER_SCORE, LineageModel
from pymc_wf.analysis.lineages.posterior import LineagePosterior
from pymc_wf.lineages.fitness_draws import draw_latents
from pymc_wf.lineages.forward import advance
from pymc_wf.lineages.smoothing import draw_frequencies
from pymc_wf.model.process import Floats, Ints
from pymc_wf.study.progress import Tracker

FORECAST_STEPS = 200  # in all, beyond which one step stands for several generations
PERSISTENCE = 0.5  # the correlation between the scores of the past and the future rates of wandering
UNSEEN = 1e-6  # the weight of a span in which a lineage was not seen, beside 1 for a count


class Wanted(NamedTuple):
    reference: Ints  # the lineages whose mean s is 0
    times: Floats | None  # in generations: every date of the samples, then those of a forecast
    future: int  # how many of those are forecast


@dataclass(frozen=True, eq=False)
class _Contrasts:
    """What turns the differences between a lineage's coefficients and the reference's into s.

    If fitness wanders, s is a mean over time in which each span counts as much as the two lineages met in it.
    That is the mean which a constant s would estimate, and it leaves out times when one of them was absent.
    """

    model: LineageModel
    reference: Ints

    @cached_property
    def overall(self) -> Floats:
        """(groups, K or 1, L)."""
        model = self.model
        if not model.cosines:
            return self.latest[:, None]
        sums = np.zeros((model.group_count, len(model.features), self.latest.shape[1]))
        for group, series, dates in zip(model.groups, model.series, model.competition.dates, strict=True):
            shares = (series.counts + UNSEEN) / series.totals
            shares = np.minimum(shares[:, 1:], shares[:, :-1]) + np.sqrt(shares[:, 1:] * shares[:, :-1])
            theirs = shares[self.reference].sum(axis=0)
            sums[group] += shares * theirs / (shares + theirs) @ model.competition.gains[dates][1:]
        return sums / sums[:, :, :1]

    @cached_property
    def latest(self) -> Floats:
        """(groups, L)."""
        end = np.array([sum(self.model.period)])
        return np.vstack([self.model.basis(group, end, end) for group in range(self.model.group_count)])


def draw_posterior(
    posterior: LineagePosterior, wanted: Wanted, rng: np.random.Generator, tracker: Tracker
) -> dict[str, Floats]:
    """Arrays with the draws first: s is (draws, groups, K), and `frequency` (draws, series, T, K)."""
    model = posterior.model
    total = sum(len(setting.drawn["Ne"]) for setting in posterior.settings)
    found = _Store(total)
    contrasts = _Contrasts(model, wanted.reference)
    places = iter(tracker.follow(rng.permutation(total), "Draws", total))
    for values, peak, drawn in posterior.settings:
        variances = model.variances(values)
        noise = zip(model.series, variances.sizes, variances.overdispersion, strict=True)
        censuses = [series.census(size, overdispersion) for series, size, overdispersion in noise]
        columns = [
            np.searchsorted(wanted.times, own.times) for own in model.series if wanted.times is not None
        ]
        learn = "fitness_spread" in model.inferred
        latents = draw_latents(model.competition, variances, peak, len(drawn["Ne"]), rng, learn=learn)
        for i, at in enumerate(latents):
            place = next(places)
            own = {name: column[i] for name, column in drawn.items()}
            sizes, overdispersion = model.noise(own)
            relative = at.coefficients - at.coefficients[wanted.reference].mean(axis=0)
            s = (contrasts.overall * relative).sum(axis=2)
            found.put(place, **own | {"Ne": sizes, "overdispersion": overdispersion})
            found.put(place, s=s, effect=at.effects)
            if model.group_count > 1:
                found.put(place, s_mean=relative[:, 0])
            if model.cosines:
                found.put(place, s_latest=contrasts.latest @ relative.T)
            if wanted.times is not None:
                frequency = np.full((len(censuses), len(wanted.times), len(relative)), np.nan)
                for r, census in enumerate(censuses):
                    frequency[r, columns[r]] = draw_frequencies(census, model.competition.growth(at, r), rng)
                found.put(place, frequency=frequency)
    if wanted.future:
        _forecast(posterior, found.arrays, wanted, rng)
    return found.arrays


class _Store:
    def __init__(self, draws: int) -> None:
        self.draws = draws
        self.arrays: dict[str, Floats] = {}

    def put(self, place: int, **values: Floats | float) -> None:
        for name, value in values.items():
            if name not in self.arrays:
                # Single precision halves the large ones, and holds far more digits than are known.
                kind = np.float32 if np.size(value) > 1000 else np.float64
                self.arrays[name] = np.empty((self.draws, *np.shape(value)), kind)
            self.arrays[name][place] = value


def _future_wander(posterior: LineagePosterior, drawn: dict[str, Floats], rng: np.random.Generator) -> Floats:
    """The rate at which each lineage's s will wander: (draws, K), or (draws, 1) if the rate was given.

    A clade's fitness changes in fits, as new sublineages arise in it, so the past rate is only half a guide.
    Each lineage's future rate has the same prior, and is correlated with the past one.
    """
    past = drawn["wander"][:, None]
    if posterior.wander_prior is None:
        return past
    fresh = rng.standard_normal((len(past), len(posterior.model.features)))
    scores = PERSISTENCE * drawn[WANDER_SCORE][:, None] + np.sqrt(1 - PERSISTENCE**2) * fresh
    return np.where(past > 0, posterior.wander_prior.value(scores), 0.0)


def _forecast(
    posterior: LineagePosterior, drawn: dict[str, Floats], wanted: Wanted, rng: np.random.Generator
) -> None:
    """Fill in the future frequencies. Each s goes on wandering from its last value."""
    assert wanted.times is not None
    model = posterior.model
    most_steps = max(FORECAST_STEPS // wanted.future, 1)
    for r, (group, series) in enumerate(zip(model.groups, model.series, strict=True)):
        now = series.times[-1]
        frequencies = drawn["frequency"][:, r, np.searchsorted(wanted.times, now)].astype(float)
        s = drawn.get("s_latest", drawn["s"])[:, group].astype(float)
        wander = _future_wander(posterior, drawn, rng)
        s += wander * np.sqrt(model.unresolved_generations()) * rng.standard_normal(s.shape)
        size = model.ploidy * drawn["Ne"][:, group]
        for column in range(len(wanted.times) - wanted.future, len(wanted.times)):
            span = wanted.times[column] - now
            change, bridge = wander * np.sqrt(span) * rng.standard_normal((2, *s.shape))
            # A Brownian motion's mean over a span is that of its ends, and a twelfth of its variance.
            frequencies = advance(frequencies, s + change / 2 + bridge / 12**0.5, span, size, most_steps, rng)
            drawn["frequency"][:, r, column] = frequencies
            s += change
            now += span
