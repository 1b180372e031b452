"""Selection, as a basis over paths and time, times coefficients.

    s(path, t) = [ s[group, epoch] + roughness · Σₖ wave[group, k] · cosₖ(t) + Σᵥ s_slope[v] · v(series, t) ]
                 × [t is after the onset]

Each part is there only if its option is: `by`, `epochs`, `smooth`, `environment` and `onset`. The sum is
constant on *steps*, which end wherever any part changes. With `partial_pooling` the groups' coefficients are
s_mean + s_spread × a standard normal score.

The prior on s belongs to its *level*, which is the coefficient, or their mean if pooled, in the average
environment. So it does not depend on where a variable has its zero.
"""

from dataclasses import replace
from itertools import pairwise
from types import ModuleType

import numpy as np

from pymc_wf.model.epochs import Piecewise
from pymc_wf.model.process import Floats
from pymc_wf.study.columns import one_number
from pymc_wf.study.options import UNKNOWN, is_prior, is_word
from pymc_wf.study.parameters import Array, Parameter, Values, stated
from pymc_wf.study.periods import date_labels
from pymc_wf.study.priors import as_prior
from pymc_wf.study.terms.environment import Environment
from pymc_wf.study.terms.groups import Groups, rough_s
from pymc_wf.study.terms.term import GROUP, Forces, Record, Study, Term

FITNESSES = {1: "1, e^s", 2: "1, e^(hs), e^s"}  # by ploidy
# A smooth s is the first cosines of a random walk, which hold 93% of its variance, with eight steps to the
# shortest period.
WAVES = 8
SMOOTH_STEPS = 32
# These are multiples of `Study.unit_s`. The first two are the scales of half-normal priors, at which a
# departure from the mean would move a diploid's log odds by 3 over the series. A first look for s reaches
# 2 in the log odds either side of the observed slope.
ROUGHNESS = 6
SPREAD = 6
FIRST_LOOK = 4
_LEAST_LASTING = 0.01  # of the series, added to the time since the onset so that it is never 0
_STANDARD = "Normal(0, 1)"


class Selection(Term):
    def __init__(self, study: Study) -> None:
        super().__init__(study)
        options = study.options
        self.groups = Groups.of(study)
        self.environment = None if options.environment is None else Environment.of(study)
        self.epochs = study.dates_of_change("epochs", options.epochs, after_first=not options.born)
        self._grouped = bool(self.groups.names) and options.s is None
        self._group_dims = (GROUP,) if self._grouped else ()
        self._epoch_dims = ("epoch",) if len(self.epochs) else ()
        self._lay_out_steps()

        self.rough = np.full(len(self.groups.members), options.s or 0.0)
        if study.counts is not None and options.s is None:
            self.rough = rough_s(study, study.counts, self.groups.members)
        self.level = "s"  # the parameter that `s_prior` is for
        self._add_coefficients()
        if self.environment:
            self._add_slopes(self.environment)
        if options.smooth:
            self._add_waves()
        if options.smooth or (self.environment and not options.partial_pooling):
            self.coords["step"] = self._middles
            self.parameters.append(
                Parameter("s_through_time", dims=(*self._group_dims, "step"), role="hidden")
            )
        self.parameters += stated("h", options.h)
        if options.onset is not None:
            self._add_onset()

    def _lay_out_steps(self) -> None:
        study = self.study
        first, last = study.samples.distinct_dates[[0, -1]]
        changes = [self.epochs]
        if study.options.smooth:
            changes.append(np.linspace(first, last, SMOOTH_STEPS + 1)[1:-1])
        if self.environment:
            changes.append(self.environment.changes)
        begins = self._first_samples()
        changes.append(begins[begins != study.samples.dates[0]])
        self._changes = np.unique(np.concatenate(changes))[:: study.forward]
        self._times = study.to_time(self._changes)
        ends = np.r_[first, self._changes, last]
        self._middles = (ends[1:] + ends[:-1]) / 2

        def step_of(own: Floats) -> np.ndarray:
            return np.searchsorted(study.to_time(own), [*self._times, np.inf])

        is_late = (begins != study.samples.dates[0])[:, None]
        self._begun = ~is_late | (
            study.to_time(begins)[:, None] < np.append(self._times, np.inf)
        )  # (R, steps)
        self._epoch_of_step = step_of(self.epochs)
        if study.options.smooth:
            order = np.arange(1, WAVES + 1)[:, None]
            waves = np.cos(np.pi * order * (np.arange(SMOOTH_STEPS) + 0.5) / SMOOTH_STEPS) / order
            self._waves = (waves / np.sqrt((waves**2).sum(axis=0).mean()))[:, step_of(changes[1])]
        if self.environment:
            self._variables = self.environment.values[..., step_of(self.environment.changes)]

    def _first_samples(self) -> Floats:
        """For each series, the date from which selection acts on it: that of its founder's first sample.

        The start is uniform at the study's first date, and drift alone keeps it so. Selection before a late
        series' first sample would push it towards an end, and so count as evidence against a strong s.
        """
        study = self.study
        samples = study.samples
        begins = np.full(len(samples.series), samples.dates[0])
        if study.counts is not None and not study.options.born:
            for series in samples.by_founder(study.options.founder):
                oldest = samples.oldest[samples.held[series].any(axis=0)]
                begins[series] = oldest[np.argmin(study.forward * oldest)]
        return begins

    def _add_coefficients(self) -> None:
        study = self.study
        options = self.study.options
        if options.s is not None:
            self.parameters.append(Parameter("s", value=one_number("s", options.s), role="selection"))
            return
        if self._grouped:
            self.coords[GROUP] = self.groups.names
        if len(self.epochs):
            limits = ["start", *date_labels(self.epochs), "end"]
            self.coords["epoch"] = [f"{since} to {until}" for since, until in pairwise(limits)]
        dims = self._group_dims + self._epoch_dims
        level_dims = self._epoch_dims if options.partial_pooling else dims
        rough = (
            self.rough.reshape(-1, *[1] * len(self._epoch_dims)) if GROUP in level_dims else self.rough.mean()
        )
        if options.partial_pooling:
            self.level = "s_mean"
            self.parameters.append(Parameter("s_mean", dims=level_dims, role="selection"))
            # The observed slopes differ by noise as well, so the spread is seldom more than theirs.
            seen = np.array(self.rough.std() + study.unit_s / 100)
            prior = as_prior("partial_pooling", _half_normal(SPREAD * study.unit_s))
            self.parameters.append(Parameter("s_spread", prior, guess=(seen / 4, seen)))
            self.parameters.append(
                Parameter(
                    "s_score", as_prior("by", _STANDARD), dims=dims, role="auxiliary", scaled_by="s_spread"
                )
            )
        self.parameters.append(Parameter("s", dims=dims, role="selection"))
        if self.environment:
            self.level = "s_average"
            self.parameters.append(Parameter("s_average", dims=level_dims, role="signed"))
        [at] = [k for k, own in enumerate(self.parameters) if own.name == self.level]
        self.parameters[at] = replace(
            self.parameters[at],
            prior=as_prior("s_prior", options.s_prior),
            guess=(rough - FIRST_LOOK * study.unit_s, rough + FIRST_LOOK * study.unit_s),
            # Near 0 the likelihood is cheapest. But from there one ancestry could be fixed, to mimic the
            # rise, and a chain would be slow to undo that.
            initial=float(self.rough.mean()) if study.samples.ancestries else 0.0,
            step=study.unit_s,
        )

    def _add_slopes(self, environment: Environment) -> None:
        """The free parameter is the change in s over one standard deviation, so that units do not matter."""
        self._means, self._sds = environment.moments(self.study)
        self.coords["variable"] = environment.variables
        reach = np.array(FIRST_LOOK * self.study.unit_s)
        standard = Parameter(
            "s_per_sd",
            as_prior("environment", "Normal(0, 0.2)"),  # as wide as the default on s
            dims=("variable",),
            role="hidden",
            guess=(-2 * reach, 2 * reach),  # a variable that alternates moves the frequency less than s does
            initial=0.0,
            step=self.study.unit_s,
        )
        self.parameters += [standard, Parameter("s_slope", dims=("variable",), role="signed")]

    def _add_waves(self) -> None:
        self.coords["order"] = np.arange(1, WAVES + 1)
        self.parameters += [
            Parameter("roughness", as_prior("smooth", _half_normal(ROUGHNESS * self.study.unit_s))),
            Parameter(
                "wave",
                as_prior("smooth", _STANDARD),
                dims=(*self._group_dims, "order"),
                role="auxiliary",
                scaled_by="roughness",
            ),
        ]

    def _add_onset(self) -> None:
        study = self.study
        given = self.study.options.onset
        # Every epoch must hold some selection, so the onset precedes the first change.
        first = study.samples.dates[0]
        latest = self.epochs[0] if len(self.epochs) else study.samples.dates[-1]
        if not is_prior(given):
            [date] = study.dates_of_change("onset", [one_number("onset", given)], after_first=False)
            if len(self.epochs) and study.forward * (date - latest) >= 0:
                raise ValueError(
                    f"`onset` is {date:g}, so there is no selection in the epoch that ends at {latest:g}; "
                    "give `epochs` that follow it."
                )
            self.parameters.append(Parameter("onset", value=date, unit=study.date_unit))
            return
        if is_word(given, UNKNOWN):
            given = f"Uniform({min(first, latest):.17g}, {max(first, latest):.17g})"
        prior = as_prior("onset", given)
        self.parameters.append(
            Parameter("onset", prior, unit=study.date_unit, step=study.span / 4, slow_on_path=True)
        )

    @property
    def strengths(self) -> list[str]:
        """The free parameters whose priors say how strong selection may be."""
        return [own.name for own in self.parameters if own.prior and own.name in (self.level, "s_per_sd")]

    @property
    def trades_with_onset(self) -> bool:
        """Whether the counts fix s times `generations_since` the onset, which is then easier to sample."""
        return is_prior(self.study.options.onset) and self.strengths == ["s"] and not len(self._changes)

    def generations_since(self, onset: Array) -> Array:
        """About how long selection acts."""
        study = self.study
        lasting = (study.forward * (study.samples.dates[-1] - onset)).clip(0, study.span)
        return (lasting + _LEAST_LASTING * study.span) / study.generation

    def derive(self, values: Values, xp: ModuleType) -> dict[str, Array]:
        found: dict[str, Array] = {}
        options = self.study.options
        level = values[self.level]
        if self.environment:
            found["s_slope"] = values["s_per_sd"] / self._sds
            if options.s is None:
                axes = len(self._epoch_dims) + (self._grouped and not options.partial_pooling)
                level = level - _with_axes(found["s_slope"] @ self._means, axes)
                found["s_mean" if options.partial_pooling else "s"] = level
        if options.partial_pooling:
            mean = level[..., None, :] if self._epoch_dims else level[..., None]
            spread = _with_axes(values["s_spread"], 1 + len(self._epoch_dims))
            found["s"] = mean + spread * values["s_score"]
        if "step" in self.coords:
            found["s_through_time"] = self._through_time({**values, **found})
        return found

    def _on_steps(self, values: Values) -> Array:
        """The part of s (..., steps) that belongs to each group, or to all paths."""
        s = values["s"]
        s = (
            s[..., self._epoch_of_step]
            if self._epoch_dims
            else _with_axes(s, 1) * np.ones(len(self._middles))
        )
        if self.study.options.smooth:
            s = s + _with_axes(values["roughness"], 1 + self._grouped) * (values["wave"] @ self._waves)
        return s

    def _through_time(self, values: Values) -> Array:
        """The same, in the mean environment of the group's series, and 0 before the onset."""
        s = self._on_steps(values)
        if self.environment:
            members = self.groups.members if self._grouped else self.groups.members.any(axis=0)
            average = (members / members.sum(axis=-1, keepdims=True)) @ self._variables
            s = s + _weighted_sum(values["s_slope"], average)
        if "onset" in values:
            s = s * (
                self.study.forward * (_with_axes(values["onset"], 1 + self._grouped) - self._middles) < 0
            )
        return s

    def act(self, values: Values, forces: Forces) -> None:
        samples = self.study.samples
        s = self._on_steps(values)
        if self._grouped:
            s = s[self.groups.of_path] * self.groups.selected[..., None]
        if self.environment:
            variables = self._variables if len(samples.series) > 1 else self._variables[:, 0]
            s = s + _weighted_sum(
                values["s_slope"], variables[..., None, :] if samples.ancestries else variables
            )
        if not self._begun.all():
            s = s * (self._begun[:, None] if samples.ancestries else self._begun)
        sigma = self.study.population.to_sigma(s)
        forces.h = values.get("h")
        if "onset" in values:
            forces.sigma = _from_onset(self._times, sigma, self.study.to_time(values["onset"]))
        else:
            forces.sigma = Piecewise(self._times, sigma) if len(self._times) else sigma[..., 0]

    def record(self) -> Record:
        options = self.study.options
        found: Record = {"fitness": FITNESSES[options.ploidy]}
        if options.ploidy == 2 and options.h is None:
            found["h"] = 0.5
        if len(self.epochs):
            found["epochs"] = self.epochs
        if options.by is not None:
            found["by"] = options.by
        return found


def _half_normal(scale: float) -> str:
    return f"HalfNormal({scale:.2g})"


def _with_axes(value: Array, count: int) -> Array:
    """With so many more axes, of length 1, at its end."""
    return (np.asarray(value) if isinstance(value, float) else value)[(..., *[None] * count)]


def _weighted_sum(slopes: Array, variables: Floats) -> Array:
    """Σᵥ slopes[..., v] × variables[v]."""
    return sum(_with_axes(slopes[..., v], own.ndim) * own for v, own in enumerate(variables))


def _from_onset(times: Floats, sigma: Array, onset: Array) -> Piecewise:
    """`sigma` on the steps between `times`, but 0 until `onset`, which is one more change."""
    if not len(times):
        return Piecewise([onset], sigma * np.array([0.0, 1.0]))
    if isinstance(onset, float | np.ndarray):
        later = np.searchsorted(times, onset, "right")
        kept = np.r_[later, later : len(times) + 1]
        return Piecewise(np.r_[onset, times[later:]], sigma[..., kept] * (np.arange(len(kept)) > 0))
    # A tensor keeps its length, so the onset is slotted in among the changes.
    earlier = (onset > times).sum()
    changes = onset.clip(np.r_[-np.inf, times], np.r_[times, np.inf])
    steps = np.arange(len(times) + 2)
    return Piecewise(changes, sigma[..., np.maximum(steps - 1, 0)] * (earlier < steps))
