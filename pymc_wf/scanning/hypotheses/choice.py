"""Which test a scan makes at each locus, and over what range of selection."""

from scipy import special

from pymc_wf.model.units import Population
from pymc_wf.scanning.first_pass.recipe import Recipe
from pymc_wf.scanning.hypotheses.contrast import ContrastTest
from pymc_wf.scanning.hypotheses.findings import Hypothesis
from pymc_wf.scanning.hypotheses.maximum import FREEDOM
from pymc_wf.scanning.hypotheses.profile import Search
from pymc_wf.scanning.hypotheses.selection import SelectionTest
from pymc_wf.scanning.hypotheses.slope import SlopeTest, slope_search
from pymc_wf.scanning.hypotheses.structured import StructuredTest
from pymc_wf.scanning.hypotheses.structured_slope import StructuredSlopeTest
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.inputs.locus_model import LocusModel
from pymc_wf.scanning.inputs.panel import Panel
from pymc_wf.study.options import Options

# Unless told otherwise, look no further than a change of about 64 in the log odds over the series.
MAX_SWEEP = 128.0


def search_for(
    panel: Panel,
    model: LocusModel,
    typical: CellCounts,
    population: Population,
    level: float,
    max_s: float | None,
) -> Search:
    ends = panel.times[[0, -1]]
    sweep = MAX_SWEEP * max(1.0, float(model.drift(*ends)) / 2) / (model.spans(*ends) @ model.strength)
    limit = float(population.to_sigma(max_s) if max_s else min(population.to_sigma(1.0), sweep))
    scale = min(2 * model.standard_error(panel.times, typical.n), limit / 2)
    return Search(scale, limit, *0.5 * special.chdtri(FREEDOM, 1 - level))


def hypothesis_for(
    panel: Panel, model: LocusModel, typical: CellCounts, search: Search, options: Options
) -> Hypothesis:
    if options.by is not None:
        return ContrastTest.of(panel, model, typical, search, options.founder == "group")
    if model.variable is None:
        if panel.structured:
            return StructuredTest(panel, model, search)
        return SelectionTest(Recipe.of(panel, model, typical), search)
    slopes = slope_search(panel, model, typical, search)
    if panel.structured:
        return StructuredSlopeTest(panel, model, search, slopes)
    return SlopeTest(Recipe.of(panel, model, typical), slopes, search)
