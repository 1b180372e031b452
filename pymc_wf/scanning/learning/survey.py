"""A study as `scan` and `estimate_ne` both begin it: its model, its panel, and a sample of its loci."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.marginal.likelihood import check_span
from pymc_wf.model.units import Population
from pymc_wf.readers.blocks import Block, joined
from pymc_wf.readers.chromosomes import sex_linked_note
from pymc_wf.scanning.inputs.counts import COMMON, CellCounts
from pymc_wf.scanning.inputs.locus_model import LocusModel
from pymc_wf.scanning.inputs.panel import OK, Panel, lay_out
from pymc_wf.scanning.inputs.parts import PART_CELLS, Data, Parts, digest
from pymc_wf.scanning.structure.cohorts import Cohorts
from pymc_wf.scanning.structure.halves import Halves
from pymc_wf.scanning.structure.knots import kinship_loadings
from pymc_wf.scanning.tasks import ALONE, Workers
from pymc_wf.study import refusals
from pymc_wf.study.chromosomes import SEX_LINKED, inheritance, obstacle
from pymc_wf.study.model import Model
from pymc_wf.study.options import Options

log = logging.getLogger("pymc_wf")

REFERENCE_SIZE = 10_000  # sets the units while Ne is unknown
# The sample of loci is as large as fits in a few hundred megabytes: both as cells, and as it is read.
SAMPLE_CELLS = 15_000_000  # loci × replicates × slots
READ_CELLS = 120_000_000  # loci × samples
SAMPLE_LOCI = 3_000, 60_000  # but within these
# Genotype likelihoods take ten times the memory of calls, so with over 7,000 people they get fewer loci.
LIKELIHOOD_CELLS = 21_000_000
LEAST_WITH_LIKELIHOODS = 1_500  # loci; with so few, 15,000 people's p-values were still found to hold
ADMIXED_SAMPLE = 4  # times as many if Ne is unknown, as differences between ancestries hide most of the drift
THINNING = 2, 6  # of loci with likelihoods, once there are axes; a genome's then still give a size
MIN_PEOPLE = 30  # fewer samples show no axes
SLIGHT_MUTATION = 1e-3  # its change in a frequency over the series, which the Laplace fit may ignore
LOCI_FOR_REPEATS = 1000  # two samples that agree at so many are one
ENOUGH_AUTOSOMAL = 1000  # loci, to learn from them alone
ONE_REGION = 3_000_000  # base pairs, which one sweep can span
GENOME = 20_000_000  # base pairs, whose two halves no sweep or inversion joins


def scan_options(population: Population | None, model: dict[str, Any]) -> Options:
    if population is not None and not isinstance(population, Population):
        raise TypeError(f"population is {population!r:.80}; give wf.Population(Ne, generation_time=...).")
    options = Options(**({} if population is None else vars(population)), **model)
    refusals.SCAN.check(options)
    refusals.MODEL.check(options)
    return options


def classify(block: Block, options: Options) -> tuple[np.ndarray, np.ndarray]:
    """Whether each locus is sex-linked, and "ok" or the reason why its chromosome cannot be modelled."""
    kinds = inheritance(block.loci, options)
    status = np.full(len(block.n), OK, object)
    if len(rows := np.flatnonzero(kinds != "")):
        unsexed = (block.samples["sex"].fillna("") == "").to_numpy() if "sex" in block.samples else True
        doubled = ((block.n[rows] == 2) & unsexed).any(axis=1) & (block.n[rows].max(axis=1) <= 2)
        status[rows] = [obstacle(kind, twice) or OK for kind, twice in zip(kinds[rows], doubled, strict=True)]
    return np.isin(kinds, SEX_LINKED), status


def _gives_size(options: Options) -> bool:
    return options.Ne is not None or options.history is not None


def _extent(blocks: list[Block]) -> float:
    if not blocks or not {"chrom", "pos"} <= set(blocks[0].loci):
        return np.inf
    loci = pd.concat([block.loci[["chrom", "pos"]] for block in blocks])
    one = loci["chrom"].nunique() == 1 and loci["pos"].notna().all()
    return float(loci["pos"].max() - loci["pos"].min()) if one else np.inf


def _study(
    parts: Parts, options: Options, apart: bool = False, counts: tuple[np.ndarray, np.ndarray] | None = None
) -> tuple[Model, Panel]:
    samples = lay_out(parts.samples, options, apart or parts.has_likelihoods, counts)
    traits = [*samples.traits, *([refusals.LIKELIHOODS] if parts.has_likelihoods else [])]
    for engine in (refusals.MODEL, refusals.SCAN):
        engine.check(options, traits)
    study = Model(options, samples, size=None if _gives_size(options) else REFERENCE_SIZE)
    if environment := study.selection.environment:
        selected = environment.values[:, ~samples.is_base]
        if len(selected) > 1 or np.ptp(selected, axis=1).any():
            refusals.SCAN.check(options, [refusals.SEVERAL_ENVIRONMENTS])
    return study, Panel.of(study, parts.samples, parts.has_likelihoods)


def _notes(parts: Parts, study: Model, blocks: list[Block]) -> list[str]:
    notes = [*parts.notes, *study.samples.notes, *(note for block in blocks for note in block.notes)]
    kinds = Counter[str]()
    for block in blocks:
        kinds.update(inheritance(block.loci, study.options).tolist())
    if note := sex_linked_note(kinds):
        notes.append(f"{note} That is among the {kinds.total():,} loci sampled.")
    return [
        note for note in dict.fromkeys(notes) if "`date_ranges`" not in note
    ]  # which a scan does not take


def _sample_size(panel: Panel, options: Options) -> int:
    loci = min(SAMPLE_CELLS // (panel.pools.size * (1 + panel.has_reads)), SAMPLE_LOCI[1])
    if panel.ancestry is not None and not panel.has_reads and not _gives_size(options):
        loci *= ADMIXED_SAMPLE
    loci = max(min(loci, READ_CELLS // len(panel.cells)), SAMPLE_LOCI[0])
    if panel.has_reads:
        return min(loci, max(LIKELIHOOD_CELLS // len(panel.cells), LEAST_WITH_LIKELIHOODS))
    return loci


def _drained(blocks: list[Block]) -> Iterator[Block]:
    while blocks:
        yield blocks.pop(0)


def _usable(
    blocks: Iterable[Block], panel: Panel, options: Options
) -> tuple[CellCounts, pd.DataFrame, np.ndarray]:
    """The counts of the loci that can be tested, their names and places, and whether they are sex-linked."""
    empty = np.zeros((0, len(panel.cells)))
    pieces = []
    loci = []
    linked = [np.empty(0, bool)]
    size = max(PART_CELLS // len(panel.cells), 1)
    for block in (own.take(slice(low, low + size)) for own in blocks for low in range(0, len(own.n), size)):
        counts = panel.arrange(block.n, block.count, block.likelihoods)
        sex_linked, status = classify(block, options)
        usable = (status == OK) & (panel.screen(counts, options.founder != "separate") == OK)
        pieces.append(counts.packed()[usable])
        loci.append(block.loci.filter(["locus", "chrom", "pos"])[usable])
        linked.append(sex_linked[usable])
    counts = CellCounts.join(pieces or [panel.arrange(empty, empty)])
    return counts, pd.concat(loci or [pd.DataFrame()], ignore_index=True), np.concatenate(linked)


@dataclass(frozen=True)
class Survey:
    parts: Parts
    study: Model
    panel: Panel
    counts: CellCounts  # of the sampled loci that can be tested; they are packed
    loci: pd.DataFrame  # their `locus`, and any `chrom` and `pos`
    sex_linked: np.ndarray
    faults: list[ValueError]  # met in reading them
    extent: float  # the base pairs that they span, or inf if that is not known
    digest: str  # of the samples and the sampled loci, and so of all that is learned from
    notes: list[str]  # what was decided in reading and laying out the samples and those loci
    people: "Survey | None" = None  # the same with a slot for each sample, if they could have axes
    cohorts: Cohorts | None = None  # once they have; `panel` is then that of the cohorts

    @staticmethod
    def of(
        data: Data,
        options: Options,
        part_size: int = 25_000,
        with_people: bool = False,
        workers: Workers = ALONE,
    ) -> "Survey":
        parts = Parts(data, options, part_size, workers)
        study, panel = _study(parts, options)
        if _gives_size(options):
            check_span(panel.times)
        faults: list[ValueError] = []
        blocks = list(parts.sample(_sample_size(panel, options), faults))
        if blocks and len(panel.pools) > 1:
            first = joined([block.take(slice(LOCI_FOR_REPEATS // len(blocks) + 1)) for block in blocks])
            study, panel = _study(parts, options, counts=(first.n, first.count))
        extent = _extent(blocks)
        checksum = digest(*blocks, samples=parts.samples)
        notes = _notes(parts, study, blocks)
        # Samples with likelihoods are apart already, so their blocks, which are large, are needed only once.
        held = _drained(blocks) if parts.has_likelihoods else blocks
        survey = Survey(parts, study, panel, *_usable(held, panel, options), faults, extent, checksum, notes)
        if options.estimates_overdispersion and survey.counts.n.max(initial=0) == 1:
            raise ValueError("`overdispersion` is estimate, but no sample has two calls; leave it out.")
        if not (with_people and survey._could_have_axes()):
            return survey
        _, apart = _study(parts, options, apart=True)
        if len(apart.times) == len(panel.times):
            return replace(survey, people=survey)
        counts, loci, sex_linked = _usable(blocks, apart, options)
        people = replace(survey, panel=apart, counts=counts, loci=loci, sex_linked=sex_linked)
        return replace(survey, people=people)

    def log_notes(self) -> None:
        for note in self.notes:
            log.info(note)

    def _could_have_axes(self) -> bool:
        """Only the Laplace fit has them, and it takes one population whose calls are independent."""
        model = self.model()
        mutation = model.spans(*self.panel.times[[0, -1]]) @ model.theta.max(axis=1) / 2
        correlated = self.panel.pools.any() or model.overdispersion
        many = (self.panel.cells >= 0).sum() >= MIN_PEOPLE
        return bool(many and len(self.panel.pools) == 1 and not correlated and mutation < SLIGHT_MUTATION)

    @property
    def halves(self) -> Halves:
        common = self.counts.minor_frequency() >= COMMON
        return Halves.for_sample(self.loci[common])

    def with_axes(self, axes: list[list[list[float]]] | None, relatives: float) -> "Survey":
        """Its `people` then have the loadings that are saved: those of the half with more axes."""
        if axes is None:
            return self
        assert self.people is not None
        loadings = np.array(axes)
        panel = replace(self.people.panel, axes=max(loadings, key=np.count_nonzero))
        calls = self.people.counts.typical().worth().mean(axis=(0, 1))
        if relatives:
            panel = replace(panel, kinship=kinship_loadings(panel.times, self.model(), calls, relatives))
        people = replace(self.people, panel=panel)
        keep_dates = self.options.environment is not None
        cohorts = Cohorts.of(panel, loadings, people.of_one_kind().halves, calls, keep_dates)
        if people.panel.has_reads:  # they are not pooled, so each locus now takes twice the memory
            every = int(np.clip(2 * people.counts.n.size // SAMPLE_CELLS, *THINNING))
            people = people.only(slice(None, None, every))
        counts = cohorts.gather(people.counts, people.loci)
        return replace(people, panel=cohorts.panel, counts=counts, people=people, cohorts=cohorts)

    def with_one_base(self) -> "Survey":
        panel, counts = self.panel.with_one_base(self.counts.unpacked())
        return replace(self, panel=panel, counts=counts.packed())

    @property
    def options(self) -> Options:
        return self.study.options

    @property
    def population(self) -> Population:
        return self.study.population

    @property
    def spans_genome(self) -> bool:
        return self.extent >= GENOME

    def one_region(self) -> str:
        """A warning, if the loci are so close that one sweep could move them all."""
        if self.extent >= ONE_REGION:
            return ""
        return (
            f"Warning: these loci span only {self.extent / 1000:,.0f} kb. A sweep there would move them "
            "all and pass for drift, so the estimate may be far too small; take `Ne` from the genome."
        )

    def model(self, sex_linked: bool | None = None) -> LocusModel:
        """As the options give it; by default for the sample's loci, if they are of one kind."""
        own = bool(self.sex_linked.any()) if sex_linked is None else sex_linked
        if not own:
            return LocusModel.of(self.study)
        return LocusModel.of(
            Model(self.options, self.study.samples, sex_linked=True, size=self.population.Ne)
        )

    def only(self, loci: np.ndarray | slice) -> "Survey":
        if not isinstance(loci, slice) and loci.all():
            return self
        return replace(self, counts=self.counts[loci], loci=self.loci[loci], sex_linked=self.sex_linked[loci])

    def of_one_kind(self) -> "Survey":
        """The autosomal loci, unless they are few and the sex-linked ones are more."""
        enough = (~self.sex_linked).sum() >= min(self.sex_linked.sum(), ENOUGH_AUTOSOMAL)
        return self.only(self.sex_linked != enough)

    @property
    def size_is_known(self) -> bool:
        return _gives_size(self.study.options)
