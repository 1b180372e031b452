"""A study's model: its samples and its terms, which together give the engines' `Description`.

The options are read here, by the terms, and nowhere else is their meaning decided. *Values* map the names of
parameters to arrays or to tensors, in natural units; the methods serve both.
"""

import re
from dataclasses import replace
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

import pymc_wf
from pymc_wf.model.coefficients import Coefficients
from pymc_wf.model.dates import duration_unit
from pymc_wf.model.description import UNCHECKED, Description
from pymc_wf.model.observation import Observation
from pymc_wf.model.units import Population
from pymc_wf.study import names, refusals
from pymc_wf.study.background import Background
from pymc_wf.study.chromosomes import check_inheritance
from pymc_wf.study.counts import LocusCounts, has_likelihoods, one_genotype_a_row
from pymc_wf.study.options import AUTO, Options
from pymc_wf.study.parameters import Array, Parameter, Values
from pymc_wf.study.priors import Prior
from pymc_wf.study.samples import Samples
from pymc_wf.study.terms.calls import Calls
from pymc_wf.study.terms.dates import Dates
from pymc_wf.study.terms.inheritance import Inheritance
from pymc_wf.study.terms.mutation import Mutation, mutation_rates
from pymc_wf.study.terms.selection import Selection
from pymc_wf.study.terms.size import Size, reference_size
from pymc_wf.study.terms.start import Origin
from pymc_wf.study.terms.term import DATE, GROUP, SERIES, Forces, Record, Study, Term


class Model:
    """`counts` are those of a fit's one locus. `size` sets the scale where the options give none."""

    def __init__(
        self,
        options: Options,
        samples: Samples,
        counts: LocusCounts | None = None,
        *,
        sex_linked: bool = False,
        size: float | None = None,
    ) -> None:
        self.options = options
        self.samples = samples
        self.traits = samples.traits
        if counts is not None and counts.likelihoods is not None:
            self.traits.append(refusals.LIKELIHOODS)
        if _has_shifts(options):
            self.traits.append(refusals.SHIFTS)
        refusals.MODEL.check(options, self.traits)
        self.population = Population(
            size or reference_size(options, samples.dates[0]),
            generation_time=options.generation_time or 1,
            ploidy=options.ploidy,
            mutation_rate=mutation_rates(options),
        )
        self.population.sampling_times(samples.distinct_dates, options.time_unit)
        self.study = study = Study(options, samples, self.population, sex_linked, counts)
        self.to_time = study.to_time

        self.selection = Selection(study)
        self.dates = Dates(study)
        self.calls = Calls(study)
        self.origin = Origin(study, self.dates, self.calls, float(self.selection.rough.min()))
        self.size = Size(study)
        # A term may use what earlier ones derive, or change what they do.
        self.terms: tuple[Term, ...] = (
            self.selection,
            self.dates,
            self.origin,
            self.size,
            self.calls,
            Mutation(study),
            Inheritance(study),
        )
        self.parameters: dict[str, Parameter] = {
            own.name: own for term in self.terms for own in term.parameters
        }
        self.priors: dict[str, Prior] = {
            name: own.prior for name, own in self.parameters.items() if own.prior
        }
        self.fixed: Values = {
            name: np.asarray(own.value) for name, own in self.parameters.items() if own.value is not None
        }

    @staticmethod
    def of_locus(table: pd.DataFrame, options: Options, apart: bool | None = None) -> "Model":
        """The model of the rows that `counts.locus_rows` gives. `apart` is as in `Samples.of`."""
        if options.start is None:
            raise ValueError(
                "`start` is not given; state standing (any frequency at the first sample) or new-mutation "
                "(one copy, at a date to be inferred)."
            )
        if apart is None and table["n"].max() > 2 and one_genotype_a_row(table):
            apart = False  # tallies of genotypes are one sample of their date
        seen = table["n"].to_numpy()[None], table["count"].to_numpy()[None]
        samples = Samples.of(table, options, apart=has_likelihoods(table) or apart, counts=seen)
        if (samples.ancestries or _has_shifts(options)) and apart is None:  # each row is then an observation
            return Model.of_locus(table, options, apart=True)
        counts = LocusCounts.of(table, samples)
        return Model(options, samples, counts, sex_linked=check_inheritance(table, options))

    def changed(self, **options: object) -> "Model":
        """The model of the same locus under other options."""
        return Model.of_locus(self.counts.table, replace(self.options, **options), self.samples.apart)  # type: ignore[arg-type]

    @property
    def counts(self) -> LocusCounts:
        assert self.study.counts is not None
        return self.study.counts

    @property
    def can_integrate_paths(self) -> bool:
        """Whether it has a likelihood with the paths integrated out."""
        return refusals.INTEGRATED.objection(self.options, self.traits) is None

    @property
    def is_mixture(self) -> bool:
        """Whether its samples see more than one path's own frequency, which the distributions cannot say."""
        return refusals.COUNTS.objection(self.options, self.traits) is not None

    def check_method(self) -> None:
        """Refuse a `method` that was asked for, and cannot take the model."""
        if self.options.method != AUTO:
            engine = refusals.PATH if self.options.method == "path" else refusals.COUNTS
            engine.check(self.options, self.traits)

    # Axes.

    @cached_property
    def series_dims(self) -> tuple[str, ...]:
        return (SERIES,) if len(self.samples.series) > 1 else ()

    @cached_property
    def path_dims(self) -> tuple[str, ...]:
        return self.series_dims + ((names.ANCESTRY,) if self.samples.ancestries else ())

    @cached_property
    def _coords(self) -> dict[str, Any]:
        found = {dim: labels for term in self.terms for dim, labels in term.coords.items()}
        paths = {SERIES: self.samples.names, names.ANCESTRY: self.samples.ancestries}
        return found | {dim: paths[dim] for dim in self.path_dims}

    @cached_property
    def group_axis(self) -> str:
        """The name of the column `by`, unless it means something else in a result, or NetCDF forbids it."""
        column = self.options.by or GROUP
        if column in self.path_dims and self._coords[column] == self._coords.get(GROUP):
            return column
        taken = {
            *self._coords.keys() - {GROUP},
            *self.parameters,
            *names.TAKEN,
            *(f"log_{name}" for name in self.parameters),
        }
        if not re.fullmatch(r"\w([\w .()-]*[\w)])?", column):
            return "by_group"
        return f"{column}_group" if column in taken else column

    @cached_property
    def coords(self) -> dict[str, Any]:
        return {self.group_axis if dim == GROUP else dim: labels for dim, labels in self._coords.items()}

    def dims(self, name: str) -> tuple[str, ...]:
        return tuple(self.group_axis if dim == GROUP else dim for dim in self.parameters[name].dims)

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(len(self._coords[dim]) for dim in self.parameters[name].dims)

    def squeezed(self, grid: Array) -> Array:
        """An array over the samples' grid, without the axis of series if there is only one."""
        return grid if self.series_dims or not getattr(grid, "ndim", 0) else grid[0]

    @property
    def count_dims(self) -> tuple[str, ...]:
        return (*self.series_dims, DATE)

    # From values to the diffusion.

    @cached_property
    def typical(self) -> dict[str, np.ndarray]:
        """Each free parameter in the middle of its guess, or else at its prior's median."""
        found = {}
        for name, prior in self.priors.items():
            guess = self.parameters[name].guess
            middle = np.median(prior.sample) if guess is None else (guess[0] + guess[1]) / 2
            found[name] = np.full(self.shape(name), np.clip(middle, prior.sample.min(), prior.sample.max()))
        return found

    def derived(self, free: Values, xp: ModuleType = np) -> dict[str, Array]:
        found: dict[str, Array] = {}
        for term in self.terms:
            found |= term.derive({**self.fixed, **free, **found}, xp)
        return found

    def forces(self, values: Values) -> Forces:
        """The diffusion's coefficients. Only `s`, and any `s_slope`, are needed if no option is a prior."""
        forces = Forces()
        every = {**self.fixed, **values}
        for term in self.terms:
            term.act(every, forces)
        return forces

    def coefficients(self, values: Values) -> Coefficients:
        """The same as arrays over shared epochs."""
        return UNCHECKED.coefficients(**vars(self.forces(values)))

    def observation(self, values: Values) -> Observation:
        """How the locus's counts (R, T) were observed."""
        seen = self.calls.observation({**self.fixed, **values}, self.counts.n, self.counts.likelihoods)
        return replace(seen, shift=self.calls.shift(values))

    def sampling(self, values: Values, forces: Forces, xp: ModuleType = np) -> dict[str, Any]:
        """The distributions' arguments that say how the series start and are sampled."""
        return {
            "times": self.to_time(self.dates.of_samples(values)),
            **self.origin.arguments(values, forces.rho, xp),
            **self.observation(values).map(self.squeezed).given(),
        }

    def describe(self, free: Values) -> Description:
        """The locus's series at one value of its free parameters. A derived one may be given too."""
        values = {**self.derived(free), **free}
        forces = self.forces(values)
        return UNCHECKED.describe(
            UNCHECKED.coefficients(**vars(forces)),
            counts=self.squeezed(self.counts.count),
            **self.sampling(values, forces),
        )

    def record(self) -> Record:
        """The assumptions, to save beside a result."""
        options = self.options
        found: Record = {
            "pymc_wf_version": pymc_wf.__version__,
            "time_unit": options.time_unit,
            "duration_unit": duration_unit(options.time_unit),
            "ploidy": options.ploidy,
        }
        for name in ("generation_time", "forecast", "window"):
            if (value := getattr(options, name)) is not None:
                found[name] = np.array(value, dtype=float)[()]
        for name, own in self.parameters.items():
            if own.value is not None:
                found[name] = float(own.value)
        for term in self.terms:
            found |= term.record()
        return found


def _has_shifts(options: Options) -> bool:
    background = options.background
    return bool(len(options.covariates)) or (
        isinstance(background, Background) and background.loadings is not None
    )
