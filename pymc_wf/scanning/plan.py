"""A scan's plan: what it learned from a sample of its loci, and how it then turns a block into rows."""

import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Protocol, TypeVar

import numpy as np
import pandas as pd

from pymc_wf import __version__
from pymc_wf.model import checks
from pymc_wf.model.process import Floats
from pymc_wf.readers.blocks import Block
from pymc_wf.scanning.first_pass.recipe import keep_only
from pymc_wf.scanning.first_pass.simulation import Null
from pymc_wf.scanning.hypotheses.bands import excess_by_band
from pymc_wf.scanning.hypotheses.batches import check_batches, distant_batches, suspect_batches
from pymc_wf.scanning.hypotheses.calibration import (
    CalibratedTest,
    Calibration,
    calibrate,
    far_from_loss,
)
from pymc_wf.scanning.hypotheses.choice import hypothesis_for, search_for
from pymc_wf.scanning.hypotheses.findings import Hypothesis
from pymc_wf.scanning.hypotheses.slope import SlopeTest
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.inputs.locus_model import LocusModel
from pymc_wf.scanning.inputs.panel import OK, Panel
from pymc_wf.scanning.inputs.parts import LOCUS_COLUMNS
from pymc_wf.scanning.learning.account import Account, learn_account
from pymc_wf.scanning.learning.survey import Survey, classify
from pymc_wf.scanning.scores import BAND_EDGES, LEAST_P
from pymc_wf.scanning.structure.cohorts import Cohorts
from pymc_wf.scanning.tasks import Workers
from pymc_wf.study.options import Options

log = logging.getLogger("pymc_wf")

FEW_LOCI = 20  # a scan of no more is all done at full accuracy
SIMULATED_LOCI = 6_000, 30_000  # as many as were sampled, within these
ENDS = "", "_low", "_high"  # of the names of an estimate's three columns

Saved = TypeVar("Saved")


class Memory(Protocol):
    def __call__(self, name: str, work: Callable[[], Saved]) -> Saved:
        """The result of the work, which is plain JSON: as saved under this name, or else made afresh."""


def _no_memory(name: str, work: Callable[[], Saved]) -> Saved:
    return work()


@dataclass(frozen=True)
class ScanSettings:
    """The options of a scan that are not the model's; :func:`scan` describes them."""

    level: float = 0.95
    max_s: float | None = None
    learn: bool = True
    calibrate: bool = True
    check_batches: bool = True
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
    """All that a worker needs."""

    panel: Panel
    tests: dict[bool, CalibratedTest]  # by whether the locus is sex-linked
    options: Options
    settings: ScanSettings
    s_per_sigma: float
    suspects: dict[str, float]  # batches, and the share of loci that are faulty in each
    cohorts: Cohorts | None = None  # into which the tests pool the panel's people, if it has axes

    def rows(self, block: Block) -> pd.DataFrame:
        keep_only([recipe for test in self.tests.values() for recipe in test.hypothesis.recipes])
        counts = self.panel.arrange(block.n, block.count, block.likelihoods)
        if self.panel.axes is not None:
            assert self.cohorts is not None
            counts = self.cohorts.gather(counts, block.loci).unpacked()
        sex_linked, status = classify(block, self.options)
        names = [name + end for name in self.tests[False].hypothesis.names for end in ENDS]
        columns = {name: np.full(len(counts), np.nan) for name in (*names, "log_likelihood_ratio", "p_value")}
        for kind, test in self.tests.items():
            own = (sex_linked == kind) & (status == OK)
            if own.any():
                status[own] = test.hypothesis.screen(counts)[own]
            rows = np.flatnonzero(own & (status == OK))
            if len(rows):
                found, status[rows] = self._tested(test, counts[rows])
                for name, values in found.items():
                    columns[name][rows] = values
        table = block.loci[[name for name in LOCUS_COLUMNS if name in block.loci]].reset_index(drop=True)
        table = table.assign(mean_frequency=counts.frequency(), **columns, status=status)
        table.insert(table.columns.get_loc("s_high") + 1, "relative_fitness", np.exp(table["s"]))
        return table

    def _tested(self, test: CalibratedTest, counts: CellCounts) -> tuple[dict[str, Floats], np.ndarray]:
        """The columns of loci that can be tested, and their statuses."""
        found = test.hypothesis.run(counts, self.settings.redo_below)
        if self.settings.check_batches:
            p, status = check_batches(test, counts, found, self.suspects)
        else:
            p = test.p_values(found)
            status = found.status
        columns = {
            name + end: self.s_per_sigma * values
            for name, estimated in found.estimates.items()
            for end, values in zip(ENDS, estimated, strict=True)
        }
        return columns | {"log_likelihood_ratio": found.ratio, "p_value": np.maximum(p, LEAST_P)}, status


def make_plan(
    survey: Survey, settings: ScanSettings, workers: Workers, memory: Memory = _no_memory
) -> tuple[ScanPlan, dict[str, object]]:
    """With the record that is saved beside the table."""
    survey.log_notes()
    account = Account(**memory("account", lambda: asdict(learn_account(survey, settings.learn, workers))))
    survey = account.laid_out(survey)
    tests = _calibrated_tests(survey, settings, account, workers, memory)
    teachers = survey.of_one_kind()
    taught = bool(teachers.sex_linked.any())
    if settings.calibrate and (account.changes or account.axes):
        excess = memory("bands", lambda: excess_by_band(tests[taught], teachers.counts, workers))
        tests = {kind: replace(test, variances=test.variances * excess) for kind, test in tests.items()}
    suspects: dict[str, float] = {}
    if settings.check_batches and account.record.get("genome"):
        suspects = memory("batches", lambda: suspect_batches(tests[taught], teachers.counts, workers))
    for name, share in suspects.items():
        log.warning(
            "Warning: many signals rest on %s alone, as if one locus in %.0f were miscalled there. A signal "
            "is now strong only if the other samples show some of it too.",
            name,
            1 / share,
        )
    record = _record(survey, settings, account, tests[False]) | {"suspect_batches": list(suspects)}
    if settings.check_batches and account.changes:
        suspects = suspects | distant_batches(
            survey.panel, account.applied(teachers.model()), teachers.counts
        )
    _log_assumptions(survey.panel, account.applied(survey.model(False)), record)
    if settings.redo_below and _few(survey):
        settings = replace(settings, redo_below=1.0)
    plan = ScanPlan(
        panel=survey.people.panel if survey.people and survey.cohorts else survey.panel,
        tests=tests,
        options=survey.options,
        settings=settings,
        s_per_sigma=survey.population.to_s(1.0),
        suspects=suspects,
        cohorts=survey.cohorts,
    )
    return plan, record


def _few(survey: Survey) -> bool:
    """Whether the scan has few loci to test, and the sample surely holds them all."""
    return len(survey.counts) <= FEW_LOCI and (survey.parts.total or 0) <= 100 * FEW_LOCI


def _calibrated_tests(
    survey: Survey, settings: ScanSettings, account: Account, workers: Workers, memory: Memory
) -> dict[bool, CalibratedTest]:
    hypotheses = {}
    calibrations = {}
    for sex_linked in (False, True):
        own = survey.only(survey.sex_linked == sex_linked).counts
        ones = np.ones((1, len(survey.panel.cells)))
        typical = next(filter(len, (own, survey.counts, survey.panel.arrange(ones, ones)))).typical()
        model = account.applied(survey.model(sex_linked))
        search = search_for(survey.panel, model, typical, survey.population, settings.level, settings.max_s)
        hypotheses[sex_linked] = hypothesis_for(survey.panel, model, typical, search, survey.options)
        if settings.calibrate and len(own) and not far_from_loss(survey.panel, model, own).all():
            loci = int(np.clip(len(own), *SIMULATED_LOCI))
            null = Null(typical.packed(), account.spectrum, loci, account.calibration_drift)
            name = "sex-linked calibration" if sex_linked else "calibration"
            if scores := memory(name, partial(_calibration_scores, hypotheses[sex_linked], null, workers)):
                calibrations[sex_linked] = Calibration(np.array(scores))
    either = next(iter(calibrations.values()), None)  # for a kind of locus that the sample missed
    variances = np.full(len(BAND_EDGES) - 1, account.score_variance)
    return {
        kind: CalibratedTest(hypothesis, calibrations.get(kind, either), variances)
        for kind, hypothesis in hypotheses.items()
    }


def _calibration_scores(hypothesis: Hypothesis, null: Null, workers: Workers) -> list | None:
    calibration = calibrate(hypothesis, null, workers)
    return None if calibration is None else calibration.scores.tolist()


def _record(
    survey: Survey, settings: ScanSettings, account: Account, test: CalibratedTest
) -> dict[str, object]:
    panel = survey.panel
    model = account.applied(survey.model(False))
    structure = "ancestry" if panel.ancestry is not None else "axes or covariates"
    limit = "max_s_slope" if isinstance(test.hypothesis, SlopeTest) else "max_s"
    return {
        **{name: np.asarray(value).tolist() for name, value in survey.study.record().items()},
        **vars(settings),
        **account.record,
        "background": account.kind,
        "notes": survey.notes,
        "covariates": list(survey.options.covariates),
        "version": __version__,
        "likelihood": f"Laplace approximation, with {structure}" if panel.structured else "diffusion",
        limit: survey.population.to_s(test.hypothesis.search.limit),
        "start_shape": None if panel.structured else model.shape,
        "genotype_likelihoods": panel.has_reads,
        "overdispersion": model.overdispersion,
        "first_date_overdispersion": model.first_date_overdispersion,
        "score_variances": test.variances.tolist(),
        "shared_founder": model.shared,
        "founder_divergence": model.divergence,
        "batches": list(panel.batch_names) if settings.check_batches else [],
        "calibration": test.calibration and test.calibration.scores.round(4).tolist(),
        "axes": _axes_by_sample(survey),
    }


def _log_assumptions(panel: Panel, model: LocusModel, record: dict[str, object]) -> None:
    size = "the sizes of the history" if "history_sizes" in record else f"Ne = {record['Ne']:,.0f}"
    start = "" if panel.structured else f"; a start from Beta({model.shape:g}, {model.shape:g})"
    founder = f"; replicates share a founder with probability {model.shared:.2g}" if model.shared else ""
    log.info(
        "Background: %s. Fitnesses %s; %s%s%s.", record["background"], record["fitness"], size, start, founder
    )
    if panel.ancestry is not None:
        log.info("Each ancestry has its own frequency.")
    if panel.structured:
        log.info("The likelihood is approximate; that of a fit is exact.")
    if panel.has_reads:
        log.info("Genotype likelihoods are used in place of the calls, wherever a sample has them.")


def _axes_by_sample(survey: Survey) -> dict[str, list | None] | None:
    if survey.people is None or (panel := survey.people.panel).axes is None:
        return None
    used = panel.cells >= 0
    samples = survey.parts.samples[used]
    return {
        "samples": samples["sample"].astype(str).tolist() if "sample" in samples else None,
        "loadings": panel.random_loadings[panel.cells[used]].tolist(),
    }
