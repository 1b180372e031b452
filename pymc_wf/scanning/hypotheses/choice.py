"""Which test a scan makes at each locus, and over what range of selection."""

from dataclasses import replace

from scipy import special

from pymc_wf.model.units import Population
from pymc_wf.scanning.first_pass.recipe import Recipe
from pymc_wf.scanning.first_pass.recursion import first_pass_for
from pymc_wf.scanning.hypotheses.contrast import ContrastTest
from pymc_wf.scanning.hypotheses.findings import Hypothesis
from pymc_wf.scanning.hypotheses.maximum import COARSE_STRAIN, FREEDOM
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
MANY_DATES = 30  # with fewer, the full likelihood is quick enough however improbable the counts are
TRIED_LOCI = 100  # which give the share that defy the model to a twentieth
MANY_DEFY = 0.25  # that share, above which the full likelihood would take most of a scan's time
FREE_DRIFT = 4.0  # over the series, under which a path can take any shape
DEFIANCE = 20.0  # the log-likelihood that a free path gains by chance at one locus in 100,000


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
    panel: Panel, model: LocusModel, typical: CellCounts, search: Search, options: Options, laplace: bool
) -> Hypothesis:
    """`laplace` asks for the approximate likelihood, which a structured panel needs."""
    if options.by is not None:
        return ContrastTest.of(panel, model, typical, search, options.founder == "group")
    if model.variable is None:
        if laplace:
            return StructuredTest(panel, model, search)
        return SelectionTest(Recipe.of(panel, model, typical), search)
    slopes = slope_search(panel, model, typical, search)
    if laplace:
        return StructuredSlopeTest(panel, model, search, slopes)
    return SlopeTest(Recipe.of(panel, model, typical), slopes, search)


def defy_the_model(panel: Panel, model: LocusModel, counts: CellCounts, search: Search) -> bool:
    """Whether many of these long series follow no path that drift and a constant s could give.

    Such are those of a clonal population, where each allele rides on others. Their likelihood lies too far in
    a tail for the first pass, and the full one takes seconds a locus.
    """
    counts = counts.spread(TRIED_LOCI)
    first_pass = first_pass_for(panel, model, counts)
    if len(first_pass.stages.times) < MANY_DATES:
        return False
    if (first_pass.likelihoods(first_pass.prepare(counts), 0.0).strain > COARSE_STRAIN).mean() < MANY_DEFY:
        return False
    free = replace(model, rho=model.rho * model.drift(*panel.times[[0, -1]]) / FREE_DRIFT)
    loose, stated = (StructuredTest(panel, own, search).heights(counts) for own in (free, model))
    return bool((loose - stated > DEFIANCE).mean() >= MANY_DEFY)
