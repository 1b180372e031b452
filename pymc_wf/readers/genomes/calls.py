"""What the files of genotype calls share, VCF, EIGENSTRAT and PLINK: how many chromosomes each call is."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from pymc_wf.readers.blocks import Block
from pymc_wf.readers.genomes.source import Record, Source
from pymc_wf.readers.likelihoods import for_chromosomes
from pymc_wf.readers.ploidy import (
    Declaration,
    Heterozygotes,
    PseudoHaploid,
    chromosome_kinds,
    count_once,
    count_sex_linked,
)
from pymc_wf.readers.sheets.lines import line_error

# Heterozygotes are looked for in blocks of the first size, until every sample has one or a limit is reached.
PROBE_LOCI = 128
MAX_PROBE_LOCI = 20_000
MAX_PROBE_CALLS = 2_000_000


@dataclass(frozen=True, kw_only=True, eq=False)
class CallSource(Source):
    allele: str | None = None
    sex_chromosome: str | None = None
    codes: Mapping[str, str] | None = None  # the format's numbers for chromosomes that are not autosomes
    # The samples that are pseudo-haploid, or None while that is judged, and those of them that the user
    # named.
    single: Any = field(default=None, repr=False)
    stated: Any = field(default=None, repr=False)

    def with_ploidy(self, pseudo_haploid: PseudoHaploid, diploid_calls: bool) -> Self:
        """Judge who is pseudo-haploid, once and on the whole file, so that every range and locus agrees."""
        declared = Declaration.of(self.path, self.samples, pseudo_haploid, diploid_calls)
        tally, loci, calls = Heterozygotes(self.samples), 0, 0
        if (declared.open_to_doubt() | declared.labelled).any():
            with suppress(ValueError):  # a bad line is raised when the file is read
                for block in replace(self, wanted=None, allele=None)._probe():
                    autosomal = chromosome_kinds(block.loci["chrom"], self.sex_chromosome, self.codes) == ""
                    female = np.asarray(self.samples.get("sex", "")) == "F"
                    diploid = (block.n == 2) & (autosomal[:, None] | female)
                    if block.likelihoods is not None:  # they allow for the heterozygotes that few reads miss
                        diploid &= np.isnan(block.likelihoods[..., 0])
                    locus, sample = np.nonzero(diploid)
                    tally.add(locus, sample, block.count[diploid], np.ones(diploid.sum()))
                    loci, calls = loci + len(block.loci), calls + int(np.count_nonzero(block.n))
                    enough = loci >= MAX_PROBE_LOCI or calls >= MAX_PROBE_CALLS
                    if block.likelihoods is not None and not tally.calls.any():
                        break
                    if enough or tally.seen[declared.open_to_doubt()].all():
                        break
        single = declared.pseudo_haploids(self.path, tally, self.samples.attrs["notes"])
        return replace(self, single=single, stated=declared.stated)

    def _probe(self) -> Iterator[Block]:
        return self.blocks(PROBE_LOCI)

    def _chromosomes(self, block: Block, batch: list[Record], rows: Any) -> Block:
        """The calls as chromosomes. `rows` places each locus in `batch`."""
        if self.single is None:
            return block
        n, count = block.n, block.count
        if self.stated.any() and (mixed := self.stated & (count > 0) & (count < n)).any():
            i, j = np.argwhere(mixed)[0]
            problem = (
                f"{self.samples['sample'].iloc[j]} is heterozygous at {block.loci['locus'].iloc[i]} but is"
            )
            advice = "list only the samples that are, or give auto."
            raise line_error(
                self._listing(), batch[rows[i]][0], f"{problem} declared `pseudo_haploid`; {advice}"
            )
        if self.single.any():
            n, count = count_once(n, count, self.single)
        kind = chromosome_kinds(block.loci["chrom"], self.sex_chromosome, self.codes)
        if (linked := np.flatnonzero(kind != "")).size:
            sex = np.asarray(self.samples.get("sex", ""), str)
            locus = np.arange(len(linked))[:, None]
            n[linked], count[linked], kind[linked, None] = count_sex_linked(
                kind[linked, None], sex, locus, n[linked], count[linked]
            )
        likelihoods = None if block.likelihoods is None else for_chromosomes(n, block.likelihoods)
        return Block(block.loci.assign(inheritance=kind), block.samples, n, count, likelihoods)
