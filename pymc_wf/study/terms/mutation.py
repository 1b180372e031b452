"""Mutation, and migration: a share m of migrants, at frequency p, acts as mutation at m·p and m·(1 − p)."""

from collections.abc import Sequence

import numpy as np

from pymc_wf.model import checks
from pymc_wf.model.epochs import Piecewise
from pymc_wf.model.units import Population
from pymc_wf.study.options import Options, is_prior
from pymc_wf.study.parameters import Array, Parameter, Values, stated
from pymc_wf.study.priors import as_prior
from pymc_wf.study.terms.term import Changing, Forces, Record, Study, Term

MIGRATION_DATES = ("migration_start", "migration_end")  # as parameters
_APART = 1e-12  # in diffusion time: two changes may not coincide


def mutation_rates(options: Options) -> tuple[float, float]:
    """Towards the allele and away."""
    given = options.mutation_rate
    towards, away = Population(1, mutation_rate=given).mutation_rates
    if options.born and isinstance(given, Sequence | np.ndarray) and towards:
        raise ValueError(
            f"`mutation_rate` towards the allele is {towards:g}, but a new mutation arises once; give 0."
        )
    return (0 if options.born else towards), away


class Mutation(Term):
    def __init__(self, study: Study) -> None:
        super().__init__(study)
        for name in ("migration_rate", "source_frequency"):
            self.parameters += stated(name, getattr(study.options, name), (0, 1), slow_on_path=True)
        self._dates = dict(zip(MIGRATION_DATES, study.options.migration_dates, strict=False))
        for name, date in self._dates.items():
            if is_prior(date):
                prior = as_prior("migration_dates", date)
                self.parameters.append(Parameter(name, prior, unit=study.date_unit, slow_on_path=True))
        self._fixed_dates = None
        if self._dates and not any(map(is_prior, self._dates.values())):
            self._fixed_dates = checks.finite("migration_dates", list(self._dates.values()))
            self._check_overlap(self._fixed_dates)

    def _check_overlap(self, dates: np.ndarray) -> None:
        first, last = self.study.samples.distinct_dates[[0, -1]]
        begins_in_time = (self.study.forward * (last - dates) > 0).any()
        ends_in_time = len(dates) == 1 or (self.study.forward * (dates - first) > 0).any()
        if not (begins_in_time and ends_in_time):
            raise ValueError(
                f"`migration_dates` is {dates.tolist()}, but the samples run from {first:g} to {last:g}; "
                "give dates that overlap them."
            )

    def act(self, values: Values, forces: Forces) -> None:
        population = self.study.population
        forces.theta = towards, away = population.theta
        if self.study.options.migrates:
            flow = population.to_theta(values["migration_rate"])
            source = values["source_frequency"]
            times = self._times(values)
            forces.theta = (
                _with_flow(towards, flow * source, times),
                _with_flow(away, flow * (1 - source), times),
            )

    def _times(self, values: Values) -> list[Array]:
        times = [self.study.to_time(values.get(name, date)) for name, date in self._dates.items()]
        if len(times) < 2:
            return times
        # Two priors may overlap, so put the times in order.
        middle = (times[0] + times[1]) / 2
        half = abs(times[1] - times[0]) / 2 + _APART
        return [middle - half, middle + half]

    def record(self) -> Record:
        found: Record = {"mutation_rate": np.array(self.study.population.mutation_rates, dtype=float)}
        if self._fixed_dates is not None:
            found["migration_dates"] = self._fixed_dates
        return found


def _with_flow(own: float, flow: Array, times: list[Array]) -> Changing:
    """One rate, with a flow that begins at the first of `times` and ends at the second."""
    if not times:
        return own + flow
    during = np.array([0.0, 1.0, 0.0])[: len(times) + 1]
    return Piecewise(times, own + flow * during)
