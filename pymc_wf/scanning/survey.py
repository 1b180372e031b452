"""A study as `scan` and `estimate_ne` both begin it: its design, its panel, and a sample of its loci."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pymc_wf.marginal.likelihood import check_span
from pymc_wf.model.units import Population
from pymc_wf.readers.blocks import Block
from pymc_wf.scanning.model import Model
from pymc_wf.scanning.panel import OK, Counts, Panel
from pymc_wf.scanning.parts import Data, Parts
from pymc_wf.study.chromosomes import SEX_LINKED, inheritance, obstacle
from pymc_wf.study.design import Design
from pymc_wf.study.options import Options

REFERENCE_SIZE = 10_000  # sets the units while Ne is unknown
SAMPLE_CELLS = 15_000_000  # loci × replicates × slots
SAMPLE_LOCI = 3_000, 60_000  # but within these
ENOUGH_AUTOSOMAL = 1000


def scan_options(population: Population | None, model: dict[str, Any]) -> Options:
    if population is not None and not isinstance(population, Population):
        raise TypeError(f"population is {population!r:.80}; give wf.Population(Ne, generation_time=...).")
    options = Options(**({} if population is None else vars(population)), **model)
    options.require_scannable()
    return options


def classify(block: Block, options: Options) -> tuple[np.ndarray, np.ndarray]:
    """Whether each locus is sex-linked, and "ok" or the reason why its chromosome cannot be modelled."""
    kinds, status = inheritance(block.loci, options), np.full(len(block.n), OK, object)
    if len(rows := np.flatnonzero(kinds != "")):
        unsexed = (block.samples["sex"].fillna("") == "").to_numpy() if "sex" in block.samples else True
        doubled = ((block.n[rows] == 2) & unsexed).any(axis=1) & (block.n[rows].max(axis=1) <= 2)
        status[rows] = [obstacle(kind, twice) or OK for kind, twice in zip(kinds[rows], doubled, strict=True)]
    return np.isin(kinds, SEX_LINKED), status


@dataclass(frozen=True)
class Survey:
    parts: Parts
    design: Design
    panel: Panel
    counts: Counts  # of the sampled loci that can be tested
    chrom: np.ndarray  # of each of them
    sex_linked: np.ndarray
    faults: list[ValueError]  # met in reading them

    @staticmethod
    def of(data: Data, options: Options, part_size: int = 25_000) -> "Survey":
        parts = Parts(data, options, part_size)
        design = Design(options, parts.samples, None if options.Ne is not None else REFERENCE_SIZE)
        panel = Panel.of(parts.samples, design)
        if options.Ne is not None:
            check_span(panel.times)
        faults: list[ValueError] = []
        empty = np.zeros((0, *panel.pools.shape), np.int64)
        pieces, chroms, linked = [Counts(empty, empty)], [np.empty(0, object)], [np.empty(0, bool)]
        for block in parts.sample(int(np.clip(SAMPLE_CELLS // panel.pools.size, *SAMPLE_LOCI)), faults):
            counts, (sex_linked, status) = panel.arrange(block.n, block.count), classify(block, options)
            usable = (status == OK) & (panel.screen(counts, options.founder != "separate") == OK)
            pieces.append(counts[usable])
            chroms.append(np.asarray(block.loci.get("chrom", np.full(len(usable), "")), object)[usable])
            linked.append(sex_linked[usable])
        return Survey(
            parts, design, panel, Counts.join(pieces), np.concatenate(chroms), np.concatenate(linked), faults
        )

    def model(self, sex_linked: bool | None = None) -> Model:
        """As the options give it; by default for the sample's loci, if they are of one kind."""
        own = bool(self.sex_linked.any()) if sex_linked is None else sex_linked
        return Model.of(self.design, len(self.panel.pools), own)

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
    def estimates_overdispersion(self) -> bool:
        return getattr(self.design.options, "overdispersion", 0) == "estimate"

    @property
    def size_is_known(self) -> bool:
        return self.design.options.Ne is not None or self.design.options.history is not None
