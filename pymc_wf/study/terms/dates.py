"""The samples' dates, where they are inferred: each is a position, from 0 to 1, within its range."""

from types import ModuleType

import numpy as np
from scipy import special

from pymc_wf.study.columns import DATE_SDS
from pymc_wf.study.parameters import Array, Parameter, Values
from pymc_wf.study.priors import as_prior
from pymc_wf.study.terms.term import DATE, Record, Study, Term

FEW_DATES = 4  # so few are fitted like any other parameter


class Dates(Term):
    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.coords[DATE] = study.samples.dates
        if study.options.date_ranges:
            ranged = self.coords["ranged"] = study.samples.ranged
            position = Parameter(
                "date_position",
                as_prior("date_ranges", "Uniform(0, 1)"),
                dims=("ranged",),
                role="auxiliary",
                slow_on_path=True,
                minor=len(ranged) > FEW_DATES,
            )
            self.parameters = [position, Parameter("sample_date", dims=(DATE,), role="hidden")]

    def derive(self, values: Values, xp: ModuleType) -> dict[str, Array]:
        if not self.parameters:
            return {}
        samples = self.study.samples
        # An exact date has no width, so any position serves it.
        own = np.maximum(np.cumsum(samples.oldest != samples.youngest) - 1, 0)
        position = values["date_position"][..., own]
        if samples.normal.any():
            erfinv = special.erfinv if xp is np else xp.erfinv
            most = DATE_SDS / np.sqrt(2)
            normal = 0.5 + erfinv((2 * position - 1) * special.erf(most)) / (2 * most)
            position = xp.where(samples.normal, normal, position)
        return {"sample_date": samples.oldest + position * (samples.youngest - samples.oldest)}

    def of_samples(self, values: Values) -> Array:
        return values.get("sample_date", self.study.samples.dates)

    def record(self) -> Record:
        return {"dates": "inferred within their ranges" if self.parameters else "exact"}
