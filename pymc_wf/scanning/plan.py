"""What a scan learns before it begins, from a sample of its loci, and how it then turns a block into rows."""

import logging
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pymc_wf import __version__
from pymc_wf.model import checks
from pymc_wf.readers.blocks import Block
from pymc_wf.scanning.first_pass.simulation import Null
from pymc_wf.scanning.hypotheses.contrast import ContrastTest
from pymc_wf.scanning.hypotheses.maximum import FREEDOM
from pymc_wf.scanning.hypotheses.profile import Search
from pymc_wf.scanning.hypotheses.selection import Recipe, SelectionTest, keep_only
from pymc_wf.scanning.hypotheses.structured import StructuredTest
from pymc_wf.scanning.inputs.locus_model import NEUTRAL, LocusModel, Spectrum
from pymc_wf.scanning.inputs.panel import OK, CellCounts, Panel
from pymc_wf.scanning.inputs.parts import LOCUS_COLUMNS
from pymc_wf.scanning.learning.drift import MIN_LOCI
from pymc_wf.scanning.learning.population_size import SizeEstimate, estimate_of, measure_drift
from pymc_wf.scanning.learning.spectrum import fit_spectrum
from pymc_wf.scanning.learning.survey import Survey, classify
from pymc_wf.study.options import Options

log = logging.getLogger("pymc_wf")

# Unless told otherwise, look no further than a change of about 64 in the log odds over the series.
MAX_SWEEP = 128.0
FEW_LOCI = 20  # a scan of no more is all done at full accuracy
LOCI_FOR_SPECTRUM = 1000
SIMULATED_LOCI = 6_000, 30_000  # as many as were sampled, within these
CONTRADICTION = 1.1  # the factor by which a given Ne must lie outside the estimate's interval

Test = SelectionTest | ContrastTest | StructuredTest


@dataclass(frozen=True)
class ScanSettings:
    """The options of a scan that are not the model's; :func:`scan` describes them."""

    level: float = 0.95
    max_s: float | None = None
    learn: bool = True
    calibrate: bool = True
    redo_below: float = 1e-4

    def __post_init__(self) -> None:
        for name in ("level", "max_s", "redo_below"):
            if (value := getattr(self, name)) is not None and checks.finite(name, value).ndim:
                raise ValueError(f"`{name}` is {value!r:.80}; a scan takes one number for all loci.")
        checks.require("level", self.level, 0 < self.level < 1, "give a probability such as 0.95.")
        checks.require("max_s", self.max_s, self.max_s is None or self.max_s > 0, "give a positive number.")
        checks.require("redo_below", self.redo_below, 0 <= self.redo_below <= 1, "give a p-value.")


@dataclass(frozen=True, eq=False)
class ScanPlan:
    """All that a worker needs. `record` is what is saved beside the table."""

    panel: Panel
    tests: dict[bool, Test]  # by whether the locus is sex-linked
    options: Options
    s_per_sigma: float
    redo_below: float
    record: dict[str, Any]

    def rows(self, block: Block) -> pd.DataFrame:
        keep_only([recipe for test in self.tests.values() for recipe in test.recipes])
        counts, (sex_linked, status) = (
            self.panel.arrange(block.n, block.count, block.likelihoods),
            classify(block, self.options),
        )
        columns = {name: np.full(len(counts), np.nan) for name in self.tests[False].columns}
        for kind, test in self.tests.items():
            if (own := (sex_linked == kind) & (status == OK)).any():
                status[own] = test.screen(counts)[own]
            if len(rows := np.flatnonzero(own & (status == OK))):
                found = test.run(counts[rows], self.redo_below)
                status[rows] = found.pop("status")
                for name, values in found.items():
                    columns[name][rows] = values * self.s_per_sigma if name.startswith("s") else values
        table = block.loci[[name for name in LOCUS_COLUMNS if name in block.loci]].reset_index(drop=True)
        columns["p_value"] = np.maximum(columns["p_value"], 1e-300)
        table = table.assign(mean_frequency=counts.frequency(), **columns, status=status)
        table.insert(table.columns.get_loc("s_high") + 1, "relative_fitness", np.exp(table["s"]))
        return table


def make_plan(survey: Survey, settings: ScanSettings) -> ScanPlan:
    design, teachers = survey.design, survey.of_one_kind()
    fitted, spectrum, learned = _learn(teachers, settings.learn)
    size, tests = fitted.rho[0] / teachers.model().rho[0], {}
    for sex_linked in (False, True):
        own, given = survey.only(survey.sex_linked == sex_linked).counts, survey.model(sex_linked)
        model = replace(fitted, rho=size * given.rho, strength=given.strength, eta=given.eta)
        ones = np.ones((1, len(survey.panel.cells)))
        typical = next(filter(len, (own, survey.counts, survey.panel.arrange(ones, ones)))).spread(2000)
        tests[sex_linked] = test = _test(survey, model, typical, settings)
        if settings.calibrate and len(own):
            loci = int(np.clip(len(own), *SIMULATED_LOCI))
            tests[sex_linked] = test.calibrated(
                Null(typical, spectrum, loci, learned.get("calibration_drift", 1.0))
            )
    # A kind of locus that the sample missed takes the other's calibration.
    either = tests[False].calibration or tests[True].calibration
    tests = {kind: replace(test, calibration=test.calibration or either) for kind, test in tests.items()}
    record = {name: np.asarray(value).tolist() for name, value in design.record().items()}
    record |= vars(settings) | learned | _described(survey, fitted, tests[False])
    few = len(survey.counts) <= FEW_LOCI and (survey.parts.total or 0) <= 100 * FEW_LOCI
    redo_below = 1.0 if few and settings.redo_below else settings.redo_below
    return ScanPlan(survey.panel, tests, design.options, design.population.to_s(1.0), redo_below, record)


def _described(survey: Survey, model: LocusModel, test: Test) -> dict[str, Any]:
    admixed = survey.panel.ancestry is not None
    if admixed:
        log.info("Each ancestry has its own frequency, and the likelihood is approximate; a fit is exact.")
    if survey.panel.has_reads:
        log.info("Genotype likelihoods are used in place of the calls, wherever a sample has them.")
    return {
        "version": __version__,
        "likelihood": "Laplace approximation, with ancestry" if admixed else "diffusion",
        "max_s": survey.design.population.to_s(test.search.limit),
        "start_shape": None if admixed else model.shape,
        "genotype_likelihoods": survey.panel.has_reads,
        "overdispersion": model.overdispersion,
        "shared_founder": model.shared,
        "founder_divergence": model.divergence,
        "calibration": test.calibration and test.calibration.scores.round(4).tolist(),
    }


def _test(survey: Survey, model: LocusModel, typical: CellCounts, settings: ScanSettings) -> Test:
    panel, to_sigma = survey.panel, survey.design.population.to_sigma
    ends = panel.times[[0, -1]]
    sweep = MAX_SWEEP * max(1.0, float(model.drift(*ends)) / 2) / (model.spans(*ends) @ model.strength)
    limit = float(to_sigma(settings.max_s) if settings.max_s else min(to_sigma(1.0), sweep))
    scale = min(2 * model.standard_error(panel.times, typical.n), limit / 2)
    search = Search(scale, limit, *0.5 * special.chdtri(FREEDOM, 1 - settings.level))
    if panel.ancestry is not None:
        return StructuredTest(panel, model, search)
    if survey.design.options.by is not None:
        return ContrastTest.of(panel, model, typical, search)
    return SelectionTest(Recipe.of(panel, model, typical), search)


def _learn(survey: Survey, learn: bool) -> tuple[LocusModel, Spectrum, dict[str, Any]]:
    """The model to scan with, the spectrum to simulate from, and what is to be recorded of the size."""
    model, loci = survey.model(), len(survey.counts)
    unknown = (
        "Ne"
        if not survey.size_is_known
        else "overdispersion"
        if survey.design.options.estimates_overdispersion
        else None
    )
    if not unknown and (not learn or loci < MIN_LOCI):
        return model, NEUTRAL, {}
    if not learn:
        raise ValueError(f"`learn` is off, so `{unknown}` cannot be estimated; give it as a number.")
    drift = measure_drift(survey) if loci else None
    if unknown and (drift is None or drift.loci < MIN_LOCI):
        for fault in survey.faults:
            raise fault
        bound = estimate_of(survey, drift) if drift else "No locus varies."
        raise ValueError(f"These loci are too few to estimate `{unknown}`; give it as a number. {bound}")
    assert drift is not None
    estimate = estimate_of(survey, drift)
    learned: dict[str, Any] = {"Ne_estimate": None}
    if drift.loci >= MIN_LOCI:
        learned["Ne_estimate"] = {
            name: _finite(getattr(estimate, name)) for name in ("Ne", "low", "high", "loci")
        }
    if survey.size_is_known:
        model = replace(drift.model, rho=model.rho)
        _compare(estimate, float(drift.low[0]), float(drift.high[0]), survey.one_region())
    else:
        # An uncertain size is taken at its smallest, which allows for the most drift.
        size = estimate.Ne if estimate.high < 2 * estimate.low else estimate.low
        model, learned["Ne"] = replace(drift.model, rho=model.rho * size / survey.design.population.Ne), size
        # The p-values are calibrated at a size one standard error smaller.
        learned["calibration_drift"] = math.sqrt(size / estimate.low)
        log.info("%s%s", estimate, "" if size == estimate.Ne else f" The scan uses {size:,.0f}, to be safe.")
        if warning := survey.one_region():
            log.warning(warning)
    if loci < LOCI_FOR_SPECTRUM or survey.panel.ancestry is not None:
        return model, NEUTRAL, learned
    beta, spectrum = fit_spectrum(survey.panel, model, survey.counts.spread(10 * LOCI_FOR_SPECTRUM))
    return replace(model, shape=beta.shape), spectrum, learned


def _compare(estimate: SizeEstimate, least: float, most: float, one_region: str) -> None:
    """Report the estimate beside a given size, whose drift the data put between `least` and `most` times."""
    if estimate.loci < MIN_LOCI:
        return
    if least > CONTRADICTION and one_region:
        log.warning("The loci show more drift than the size that was given. %s\n%s", estimate, one_region)
    elif least > CONTRADICTION or most < 1 / CONTRADICTION:
        way, effect = ("large", "small") if least > 1 else ("small", "large")
        log.warning(
            "Warning: the data contradict the population size that was given. %s The given size is too %s, "
            "so the p-values are too %s; leave out `Ne` to use the estimate.", estimate, way, effect,
        )  # fmt: skip
    else:
        log.info("The data agree with the population size that was given. %s", estimate)


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
