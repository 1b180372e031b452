"""A study as `scan` and `estimate_ne` both begin it: its design, its panel, and a sample of its loci."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.marginal.likelihood import check_span
from pymc_wf.model.units import Population
from pymc_wf.readers.blocks import Block
from pymc_wf.scanning.inputs.locus_model import LocusModel
from pymc_wf.scanning.inputs.panel import OK, CellCounts, Panel
from pymc_wf.scanning.inputs.parts import Data, Parts
from pymc_wf.study import refusals
from pymc_wf.study.chromosomes import SEX_LINKED, inheritance, obstacle
from pymc_wf.study.design import Design
from pymc_wf.study.options import Options

REFERENCE_SIZE = 10_000  # sets the units while Ne is unknown
SAMPLE_CELLS = 15_000_000  # loci × replicates × slots
SAMPLE_LOCI = 3_000, 60_000  # but within these
ADMIXED_SAMPLE = 4  # times as many if Ne is unknown, as differences between ancestries hide most of the drift
ENOUGH_AUTOSOMAL = 1000
ONE_REGION = 3_000_000  # base pairs


def scan_options(population: Population | None, model: dict[str, Any]) -> Options:
    if population is not None and not isinstance(population, Population):
        raise TypeError(f"population is {population!r:.80}; give wf.Population(Ne, generation_time=...).")
    options = Options(**({} if population is None else vars(population)), **model)
    refusals.SCAN.check(options)
    refusals.MODEL.check(options)
    return options


def classify(block: Block, options: Options) -> tuple[np.ndarray, np.ndarray]:
    """Whether each locus is sex-linked, and "ok" or the reason why its chromosome cannot be modelled."""
    kinds, status = inheritance(block.loci, options), np.full(len(block.n), OK, object)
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


@dataclass(frozen=True)
class Survey:
    parts: Parts
    design: Design
    panel: Panel
    counts: CellCounts  # of the sampled loci that can be tested
    chrom: np.ndarray  # of each of them
    sex_linked: np.ndarray
    faults: list[ValueError]  # met in reading them
    extent: float  # the base pairs that they span, or inf if that is not known

    @staticmethod
    def of(data: Data, options: Options, part_size: int = 25_000) -> "Survey":
        parts = Parts(data, options, part_size)
        design = Design(options, parts.samples, None if options.Ne is not None else REFERENCE_SIZE)
        panel = Panel.of(parts.samples, design, parts.has_likelihoods)
        if options.Ne is not None:
            check_span(panel.times)
        faults: list[ValueError] = []
        empty, cells = np.zeros((0, len(parts.samples))), panel.pools.size * (1 + panel.has_reads)
        pieces, chroms, linked = [panel.arrange(empty, empty)], [np.empty(0, object)], [np.empty(0, bool)]
        large = panel.ancestry is not None and not panel.has_reads and not _gives_size(options)
        loci = int(np.clip(SAMPLE_CELLS // cells, *SAMPLE_LOCI)) * (ADMIXED_SAMPLE if large else 1)
        blocks = parts.sample(loci, faults)
        for block in blocks:
            counts = panel.arrange(block.n, block.count, block.likelihoods)
            sex_linked, status = classify(block, options)
            usable = (status == OK) & (panel.screen(counts, options.founder != "separate") == OK)
            pieces.append(counts[usable].packed() if large else counts[usable])
            chroms.append(np.asarray(block.loci.get("chrom", np.full(len(usable), "")), object)[usable])
            linked.append(sex_linked[usable])
        sampled = CellCounts.join(pieces[1:] or pieces), np.concatenate(chroms), np.concatenate(linked)
        if options.estimates_overdispersion and sampled[0].n.max(initial=0) == 1:
            raise ValueError("`overdispersion` is estimate, but no sample has two calls; leave it out.")
        return Survey(parts, design, panel, *sampled, faults, _extent(blocks))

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
        return LocusModel.of(self.design, len(self.panel.pools), own)

    def only(self, loci: np.ndarray) -> "Survey":
        if loci.all():
            return self
        return replace(
            self, counts=self.counts[loci], chrom=self.chrom[loci], sex_linked=self.sex_linked[loci]
        )

    def of_one_kind(self) -> "Survey":
        """The autosomal loci, unless they are few and the sex-linked ones are more."""
        enough = (~self.sex_linked).sum() >= min(self.sex_linked.sum(), ENOUGH_AUTOSOMAL)
        return self.only(self.sex_linked != enough)

    @property
    def size_is_known(self) -> bool:
        return _gives_size(self.design.options)
