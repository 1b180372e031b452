"""How the series start: from standing variation, or from one new copy.

A birth is placed by its `lead`, the time from it to the first sample that surely carries the allele. Any
positive lead is possible, so the parameter has no cliff in its range.
"""

from types import ModuleType

import numpy as np

from pymc_wf.model.dates import duration_unit
from pymc_wf.model.epochs import Piecewise
from pymc_wf.model.process import Ints
from pymc_wf.model.start import BetaStart
from pymc_wf.study.parameters import Array, Parameter, Values
from pymc_wf.study.priors import as_prior
from pymc_wf.study.terms.calls import Calls
from pymc_wf.study.terms.dates import Dates
from pymc_wf.study.terms.term import Changing, Record, Study, Term

# The default prior on a birth reaches this many Nₑ generations before the first sample: the mean time that
# a neutral diploid allele takes to fix.
BIRTH_RANGE = 4
_SOME_ERROR = 0.1  # stands for an unknown error rate, where all that matters is that it is not 0
_LEAST_GUESS = 0.2  # of the prior's spread: the rough rise time can be far off


class Origin(Term):
    def __init__(self, study: Study, dates: Dates, calls: Calls, rough_s: float) -> None:
        super().__init__(study)
        self._dates = dates
        if not study.options.born:
            return
        counts = study.counts
        assert counts is not None
        if not len(counts.carriers):
            raise ValueError(f"No sample carries {counts.name}, so it has no age; use `start` standing.")
        rates = {own.name: np.asarray(_SOME_ERROR if own.prior else own.value) for own in calls.parameters}
        certain, _ = calls.observation(rates, counts.n, counts.likelihoods).certain(counts.count)
        self._has_certain_carrier = bool(certain.any())
        last = np.array([len(study.samples.dates) - 1])
        self._after_birth = np.flatnonzero(certain.any(axis=0)) if self._has_certain_carrier else last
        self.parameters = [
            self._lead(counts.carriers, rough_s),
            Parameter("birth", unit=study.date_unit),
            Parameter("age", unit=duration_unit(study.options.time_unit)),
        ]

    def _lead(self, carriers: Ints, rough_s: float) -> Parameter:
        study = self.study
        dates = study.samples.dates
        size = study.population.Ne
        anchor = dates[self._after_birth[0]]
        given = study.options.lead_prior
        if given is None:
            given = f"Uniform(0, {BIRTH_RANGE * size * study.generation + abs(anchor - dates[0]):.17g})"
        since_carrier = abs(anchor - dates[carriers[0]])
        # One copy takes about this long to become common, by selection or else by drift.
        rise = np.log(2 * size) * study.options.ploidy / max(rough_s, 1 / size) * study.generation
        return Parameter(
            "lead",
            as_prior("lead_prior", given, low=0),
            role="hidden",
            guess=(0.5 * since_carrier + 0.05 * rise, since_carrier + 2 * rise),
            least_guess=_LEAST_GUESS,
            initial=since_carrier + study.span / 2,  # a young allele's likelihood is the cheapest
        )

    def derive(self, values: Values, xp: ModuleType) -> dict[str, Array]:
        if not self.parameters:
            return {}
        forward = self.study.forward
        dates = forward * self._dates.of_samples(values)
        born = dates[..., self._after_birth].min(axis=-1) - values["lead"]
        return {"birth": forward * born, "age": dates.max(axis=-1) - born}

    def arguments(self, values: Values, rho: Changing, xp: ModuleType) -> dict[str, "Array | BetaStart"]:
        """The distributions' `x0`, and `t0` if there is a birth."""
        if not self.parameters:
            return {"x0": BetaStart(1.0, 1.0)}
        t0 = self.study.to_time(values["birth"])
        size = xp.take(rho.values, xp.sum(t0 >= rho.changes)) if isinstance(rho, Piecewise) else rho
        return {"t0": t0, "x0": self.study.population.one_copy / size}

    def record(self) -> Record:
        if not self.parameters:
            return {"start": "standing"}
        anchor = "the first carrier" if self._has_certain_carrier else "the last sample"
        return {"start": "new-mutation", "lead_to": anchor}
