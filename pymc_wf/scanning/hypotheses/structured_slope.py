"""The test of a slope in an environment, where samples of one date differ.

A slope moves everyone's log odds along one known path through time. So it is one more effect in the Laplace
fit, with that path as its loadings, and the knots need not follow the seasons. The intervals come from the
curvature at the maximum.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from pymc_wf.model.process import Floats
from pymc_wf.scanning.hypotheses.findings import Estimated, Findings
from pymc_wf.scanning.hypotheses.profile import Search
from pymc_wf.scanning.hypotheses.structured import StructuredTest
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.inputs.locus_model import in_bands
from pymc_wf.scanning.inputs.panel import OK
from pymc_wf.scanning.structure.calls import LEAST_VARIANCE
from pymc_wf.scanning.structure.fits import fit_last_effect
from pymc_wf.scanning.structure.knots import for_kernels, in_turn, layout_for_test

# Of the slope's prior, in first steps of its search: some 20 standard errors, so it is all but free.
PRIOR_WIDTH = 10.0


@dataclass(frozen=True, eq=False)
class StructuredSlopeTest(StructuredTest):
    slope_search: Search
    names = ("s", "s_slope")
    tested = ("s_slope",)

    def run(self, counts: CellCounts, redo_below: float) -> Findings:
        layout = layout_for_test(self.panel, self.model, self.search.limit)
        width = PRIOR_WIDTH * self.slope_search.scale
        loadings = np.column_stack([layout.people.loadings, width * self.model.slope_path(self.panel.times)])
        people = layout.people._replace(
            loadings=np.ascontiguousarray(loadings), divergences=np.append(layout.people.divergences, 0.0)
        )
        layout = layout._replace(people=people)
        found = [fit_last_effect(layout, *for_kernels(own)) for own in in_turn(counts)]
        effect, effect_error, ratio, sigma, sigma_error = np.hstack(found)
        # A unit of effect moves the log odds by its loading over √(x(1−x)); one of slope, by 2η(x) paths.
        x = counts.frequency()
        speed = 2 * (layout.eta[0] + layout.eta[1] * x)
        unit = width / (np.sqrt(np.maximum(x * (1 - x), LEAST_VARIANCE)) * speed)
        estimates = {
            "s": self._estimated(sigma, sigma_error),
            "s_slope": self._estimated(unit * effect, np.abs(unit) * effect_error),
        }
        status = np.full(len(counts), OK, object)
        return Findings(estimates, ratio, special.erfc(np.sqrt(ratio)), in_bands(x)[None], status, x)

    def _estimated(self, best: Floats, error: Floats) -> Estimated:
        reach = math.sqrt(2 * self.search.drop) * error
        return Estimated(best, best - reach, best + reach)

    def nominal(self, counts: CellCounts) -> Floats:
        return self.run(counts, 0.0).nominal
