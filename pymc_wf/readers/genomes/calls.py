"""What the files of genotype calls share, VCF, EIGENSTRAT and PLINK: how many chromosomes each call is."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from pymc_wf.readers.blocks import Block
from pymc_wf.readers.chromosomes import Codes, chromosome_kinds, count_sex_linked
from pymc_wf.readers.genomes.source import Record, Source
from pymc_wf.readers.likelihoods import for_chromosomes
from pymc_wf.readers.ploidy import Declaration, Heterozygotes, PseudoHaploid, count_once
from pymc_wf.readers.sheets.lines import line_error

# Heterozygotes are looked for in blocks of the first size, until every sample has one or a limit is reached.
PROBE_LOCI = 128
MAX_PROBE_LOCI = 20_000
MAX_PROBE_CALLS = 2_000_000
DOSAGES_ROUNDED = "Where a sample has a dosage but no call, the dosage is rounded to the nearest genotype."


@dataclass(frozen=True)
class GenomeRequest:
    """What the caller asks of any file of calls. `read_vcf` describes these."""

    locus: str | Sequence[str] | None = None
    allele: str | None = None
    pseudo_haploid: PseudoHaploid = False
    diploid_calls: bool = False
    sex_chromosome: str | None = None

    @classmethod
    def take(cls, options: dict[str, Any]) -> Self:
        """Remove its fields from a reader's keyword arguments, which leaves those of the sample table."""
        return cls(**{name: options.pop(name) for name in cls.__dataclass_fields__ if name in options})


@dataclass(frozen=True, kw_only=True, eq=False)
class CallSource(Source):
    allele: str | None = None
    sex_chromosome: str | None = None
    codes: Codes = field(default_factory=dict)
    # The samples that are pseudo-haploid, or None while that is judged; and those of them that the user
    # named.
    single: np.ndarray | None = field(default=None, repr=False)
    stated: np.ndarray | None = field(default=None, repr=False)

    def with_ploidy(self, request: GenomeRequest) -> Self:
        """Judge who is pseudo-haploid, once and on the whole file, so that every range and locus agrees."""
        declared = Declaration.of(self.path, self.samples, request.pseudo_haploid, request.diploid_calls)
        tally = Heterozygotes(self.samples)
        if (declared.open_to_doubt() | declared.labelled).any():
            with suppress(ValueError):  # a bad line is raised when the file is read
                replace(self, wanted=None, allele=None)._look_for_heterozygotes(
                    tally, declared.open_to_doubt()
                )
        single = declared.pseudo_haploids(self.path, tally, self.samples.attrs["notes"])
        return replace(self, single=single, stated=declared.stated)

    def _look_for_heterozygotes(self, tally: Heterozygotes, doubtful: np.ndarray) -> None:
        female = np.asarray(self.samples.get("sex", "")) == "F"
        loci = calls = 0
        for block in self._probe():
            diploid = (block.n == 2) & ((self._kinds(block) == "")[:, None] | female)
            if block.likelihoods is not None:  # they allow for the heterozygotes that few reads miss
                called = np.isnan(block.likelihoods[..., 0])
                if not (called & diploid).any() and not called.all() and not tally.calls.any():
                    return
                diploid &= called
            locus, sample = np.nonzero(diploid)
            tally.add(locus, sample, block.count[diploid], np.ones(diploid.sum()))
            loci += len(block.loci)
            calls += int(np.count_nonzero(block.n))
            if loci >= MAX_PROBE_LOCI or calls >= MAX_PROBE_CALLS or tally.seen[doubtful].all():
                return

    def _probe(self) -> Iterator[Block]:
        return self.blocks(PROBE_LOCI)

    def _kinds(self, block: Block) -> np.ndarray:
        chroms = block.loci.get("chrom", [""] * len(block.loci))
        return chromosome_kinds(chroms, self.sex_chromosome, self.codes)

    def _chromosomes(self, block: Block, batch: list[Record], rows: np.ndarray) -> Block:
        """The calls as chromosomes. `rows` places each locus in `batch`."""
        if self.single is None or self.stated is None:
            return block
        n = block.n
        count = block.count
        if self.stated.any() and (mixed := self.stated & (count > 0) & (count < n)).any():
            i, j = np.argwhere(mixed)[0]
            problem = (
                f"{self.samples['sample'].iloc[j]} is heterozygous at {block.loci['locus'].iloc[i]} but is "
                "declared `pseudo_haploid`; list only the samples that are, or give auto."
            )
            raise line_error(self._listing(), batch[rows[i]][0], problem)
        if self.single.any():
            n, count = count_once(n, count, self.single)
        kind = self._kinds(block)
        if (linked := np.flatnonzero(kind != "")).size:
            sex = np.asarray(self.samples.get("sex", ""), str)
            locus = np.arange(len(linked))[:, None]
            n[linked], count[linked], kind[linked, None] = count_sex_linked(
                kind[linked, None], sex, locus, n[linked], count[linked]
            )
        likelihoods = None if block.likelihoods is None else for_chromosomes(n, block.likelihoods)
        loci = block.loci.assign(inheritance=kind)
        return replace(block, loci=loci, n=n, count=count, likelihoods=likelihoods)
