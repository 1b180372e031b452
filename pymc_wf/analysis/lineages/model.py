"""The model that a table of lineages and the options describe.

    s of lineage k, in group g, at time t  =  features[k] · effects + own[k] + local[g, k] + wander[g, k](t)

Each term is normal, with a standard deviation that is a parameter: `effect_spread`, `fitness_spread`,
`s_spread` and `wander`. The last term is a Brownian motion less its mean over the study, written as its first
cosines (its Karhunen-Loève series). The parameters, with Ne and the overdispersion, are few, and `posterior`
integrates over them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import optimize, special

from pymc_wf.lineages.joint import Competition, Variances
from pymc_wf.lineages.series import MAX_DATES, LineageSeries, is_late
from pymc_wf.lineages.units import generations_per_unit
from pymc_wf.model.process import Floats, Ints
from pymc_wf.readers.tables.lineages import LineageTable
from pymc_wf.study.lineage_options import LineageOptions
from pymc_wf.study.options import NumberOrPrior
from pymc_wf.study.parameters import Parameter, stated
from pymc_wf.study.priors import Prior, TextPrior

COSINES = 20  # these hold 97% of a Brownian motion's variance about its mean
MAX_COEFFICIENTS = 130  # of a lineage, for which the cosines are cut: time grows as the cube of their number
MAX_NUMBERS = 2e7  # in the blocks of the information, which are held several times over
MAX_FEATURES = 2_000  # like the dates, they are a dense block
MAX_GROUPS = 100
RANGES = {
    "Ne": (1.0, 1e15),
    "overdispersion": (0.0, 1.0),
    "wander": (0.0, 100.0),
    "fitness_spread": (0.0, 100.0),
}
WANDER_SCORE = "wander_score"  # where the rate of wandering lies in its prior, which a forecast needs
LEAST_SPREAD = 1e-9  # stands for a spread of 0, which has no precision
SHAPE_FROM = 20  # lineages, from which the unevenness of the first frequencies is learnt


@dataclass(frozen=True, eq=False)
class LineageModel:
    series: tuple[LineageSeries, ...]
    groups: Ints  # of each series; all 0 if s is wholly shared
    features: Floats  # (K, P), each with a range of 1
    parameters: Mapping[str, Parameter]
    ploidy: int
    cosines: int
    noise_ratios: (
        Floats  # (groups, 2): each group's Ne and overdispersion, over the parameters of those names
    )
    outlying: Floats | None = None  # (K,): a further standard deviation of s, for lineages far from the rest

    @cached_property
    def inferred(self) -> dict[str, Prior]:
        return {name: own.prior for name, own in self.parameters.items() if own.prior}

    @property
    def group_count(self) -> int:
        return int(self.groups.max()) + 1

    @cached_property
    def period(self) -> tuple[float, float]:
        """The first date, and the generations from it to the last."""
        first = min(own.times[0] for own in self.series)
        return first, max(own.times[-1] for own in self.series) - first

    def basis(self, group: int, starts: Floats, ends: Floats) -> Floats:
        """A group's mean s between pairs of times, for each of a lineage's coefficients: (pairs, L)."""
        first, duration = self.period
        waves = np.arange(1, self.cosines + 1) / duration
        middles = (starts + ends)[:, None] / 2 - first
        cosines = np.cos(np.pi * waves * middles) * np.sinc(waves * (ends - starts)[:, None] / 2)
        own = np.arange(self.group_count) == group
        local = np.tile(own, (len(starts), 1)) if self.group_count > 1 else np.empty((len(starts), 0))
        return np.hstack([np.ones((len(starts), 1)), local, np.kron(own, cosines)])

    @cached_property
    def competition(self) -> Competition:
        pairs = zip(self.groups, self.series, strict=True)
        basis = np.vstack([self.basis(group, own.times - own.spans, own.times) for group, own in pairs])
        return Competition(self.series, basis, self.features)

    def values(self, scores: Floats) -> dict[str, Floats]:
        """Every parameter at points (N, inferred) of the priors' scores."""
        found = {name: prior.value(scores[:, i]) for i, (name, prior) in enumerate(self.inferred.items())}
        for name, own in self.parameters.items():
            if name not in found:
                found[name] = np.full(len(scores), own.value, float)
        by_name = dict(zip(self.inferred, scores.T, strict=True))
        return found | {WANDER_SCORE: by_name.get("wander", np.zeros(len(scores)))}

    def log_prior(self, scores: Floats) -> Floats:
        densities = [prior.log_density(scores[:, i]) for i, prior in enumerate(self.inferred.values())]
        return sum(densities, np.zeros(len(scores)))

    def noise(self, values: Mapping[str, float]) -> tuple[Floats, Floats]:
        """Each group's Ne and overdispersion."""
        sizes, overdispersion = self.noise_ratios.T
        return np.maximum(sizes * values["Ne"], 1), np.minimum(overdispersion * values["overdispersion"], 1)

    def variances(self, values: Mapping[str, float]) -> Variances:
        amplitudes = np.sqrt(2 * self.period[1]) / (np.pi * np.arange(1, self.cosines + 1))
        spreads = np.concatenate(
            [
                [values["fitness_spread"]],
                np.full(self.group_count, values["s_spread"]) if self.group_count > 1 else [],
                np.tile(values["wander"] * amplitudes, self.group_count),
            ]
        )
        spreads = np.tile(spreads, (len(self.features), 1))
        if self.outlying is not None:
            spreads[:, 0] = np.hypot(spreads[:, 0], self.outlying)
        sizes, overdispersion = self.noise(values)
        return Variances(
            self.ploidy * sizes[self.groups],
            overdispersion[self.groups],
            np.maximum(spreads, LEAST_SPREAD),
            values.get("effect_spread", 1.0),
        )

    def unresolved_generations(self) -> float:
        """The variance of the last s in the cosines that are left out, as generations of wandering."""
        return 2 * self.period[1] / np.pi**2 * float(special.polygamma(1, self.cosines + 1))

    def constant(self) -> "LineageModel":
        return replace(
            self, cosines=0, parameters={**self.parameters, "wander": Parameter("wander", value=0.0)}
        )

    def only(self, lineages: Ints) -> "LineageModel":
        series = tuple(own.only(lineages) for own in self.series)
        return replace(self, series=series, features=self.features[lineages])

    def one_group(self, group: int) -> "LineageModel":
        series = tuple(own for own, its in zip(self.series, self.groups, strict=True) if its == group)
        parameters = {name: given for name, given in self.parameters.items() if name != "s_spread"}
        groups = np.zeros(len(series), np.int64)
        return replace(
            self, series=series, groups=groups, parameters=parameters, noise_ratios=np.ones((1, 2))
        )


def group_names(table: LineageTable, options: LineageOptions) -> list[str]:
    """For each population, the group that has its own s."""
    if options.partial_pooling and len(table.populations) < 2:
        raise ValueError("`partial_pooling` is given, but the table has one population; leave it out.")
    if options.partial_pooling and not table.by:
        return [own.name for own in table.populations]
    return [own.group if table.by else "" for own in table.populations]


def build_model(table: LineageTable, features: pd.DataFrame, options: LineageOptions) -> LineageModel:
    rate = generations_per_unit(table.time_unit, options.generation_time)
    late = is_late(options.start)
    series = tuple(LineageSeries.of(rate * own.dates, own.counts, late) for own in table.populations)
    series = tuple(replace(own, start_shape=_start_shape(own)) for own in series)
    groups = pd.factorize(np.array(group_names(table, options)))[0]
    samples = sum(len(own.times) for own in series)
    for what, count, most, remedy in (
        ("samples", samples, MAX_DATES, "sum the dates into weeks, or keep fewer with `select`"),
        ("features", features.shape[1], MAX_FEATURES, "leave out the rarest"),
        ("groups", groups.max() + 1, MAX_GROUPS, "keep fewer with `select`"),
    ):
        if count > most:
            raise ValueError(f"There are {count:,} {what}, and the limit is {most:,}; {remedy}.")
    scaled = (features / (features.max() - features.min())).to_numpy(float)
    model = LineageModel(series, groups, scaled, {}, options.ploidy, 0, np.ones((groups.max() + 1, 2)))
    parameters = {
        name: _parameter(name, getattr(options, name, "auto"), default)
        for name, default in _default_priors(model).items()
    }
    model = replace(model, parameters=parameters, cosines=_cosines(model))
    if model.cosines == 0 and not is_auto(options.wander) and parameters["wander"].value != 0:
        raise ValueError("`wander` needs three dates or more, and fewer lineages or groups; leave it out.")
    return model.constant() if model.cosines == 0 or parameters["wander"].value == 0 else model


def is_auto(given: object) -> bool:
    return given is None or (isinstance(given, str) and given in ("auto", "estimate"))


def _cosines(model: LineageModel) -> int:
    """As many as the dates can show, and as fit in time and memory."""
    dates = len(np.unique(np.concatenate([own.times for own in model.series])))
    samples = sum(len(own.times) for own in model.series)
    room = min(MAX_COEFFICIENTS, MAX_NUMBERS / (len(model.features) * samples))
    return int(np.clip((room - 1) // model.group_count - 1, 0, min(dates - 2, COSINES)))


def _default_priors(model: LineageModel) -> dict[str, str]:
    """Log-normal, each about the value at which its effect on these counts would begin to show."""
    span = np.median(np.concatenate([own.spans[1:] for own in model.series]))
    depth = np.median(np.concatenate([own.totals for own in model.series]))
    duration = model.period[1]
    # Nine tenths of Ne's prior lie between a size at which drift would lose most lineages within the study,
    # and one at which it is a thirtieth of the sampling noise. Deep samples do not make a population large.
    small = np.log(max(3 * duration, 30) / model.ploidy)
    large = max(np.log(30 * depth * span / model.ploidy), small + 7)
    centres_and_widths = {
        "Ne": (np.exp((small + large) / 2), (large - small) / 3.3),
        # It adds a twentieth to the sampling variance.
        "overdispersion": (0.05 / max(depth, 10), 2.3),
        # The difference of two lineages then has the spread that `fit` gives s.
        "fitness_spread": (0.14, 1.0),
        # Over the study, it moves a log frequency by 1 or 2.
        "wander": (2.5 * duration**-1.5, 0.9),
    }
    if model.group_count > 1:
        centres_and_widths["s_spread"] = (1 / duration, 1.5)
    if model.features.size:
        # What the features leave unexplained may be very little.
        centres_and_widths["fitness_spread"] = (0.02, 2.0)
        centres_and_widths["effect_spread"] = (0.05, 1.5)
    return {
        name: f"LogNormal({np.log(centre):.3g}, {width:.3g})"
        for name, (centre, width) in centres_and_widths.items()
    }


def _parameter(name: str, given: "NumberOrPrior | None", default: str) -> Parameter:
    if is_auto(given):
        return Parameter(name, TextPrior(name, default))
    [parameter] = stated(name, given, RANGES[name])
    return parameter


def _start_shape(series: LineageSeries) -> float:
    """The Dirichlet shape that best fits the first counts. It is 1, or uniform, unless they are less even."""
    standing = series.counts[series.arrivals == 0]
    lineages = len(standing)
    if lineages < SHAPE_FROM:
        return 1.0
    enough = np.searchsorted(np.cumsum(series.totals), lineages)  # dates for a count of each lineage
    counts = standing[:, : enough + 1].sum(axis=1)

    def loss(log_shape: float) -> float:
        shape = np.exp(log_shape)
        whole = special.gammaln(lineages * shape + counts.sum()) - special.gammaln(lineages * shape)
        return whole - (special.gammaln(shape + counts) - special.gammaln(shape)).sum()

    return float(np.exp(optimize.minimize_scalar(loss, bounds=(-4, 0)).x))
