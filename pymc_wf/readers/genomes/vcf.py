"""VCF and BCF: genotype calls, or the reads of pools."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.readers.blocks import Block, gather, wanted_names
from pymc_wf.readers.genomes import vcf_file
from pymc_wf.readers.genomes.calls import CallSource
from pymc_wf.readers.genomes.source import Record, Site, Source
from pymc_wf.readers.genomes.vcf_fields import (
    NOT_ALLELES,
    counted_alleles,
    genotypes,
    is_imputed,
    log_likelihoods,
    per_sample,
    pool_reads,
)
from pymc_wf.readers.likelihoods import from_logs, with_calls
from pymc_wf.readers.ploidy import PseudoHaploid, chromosome_kinds
from pymc_wf.readers.samples import match_samples, read_samples
from pymc_wf.readers.sheets.lines import FilePath, LineError, line_error
from pymc_wf.readers.sheets.sheet import log

MAX_INDIVIDUAL_PLOIDY = 8  # a genotype with more alleles is that of a pool
CACHE_CELLS = 50_000  # calls are counted so many at a time, which fit in the processor's cache
_IMPUTERS = re.compile(
    r"(?im)^##(source=.*(beagle|glimpse|minimac|impute|stitch|quilt)|INFO=<ID=(DR2|IMP|IMPUTED),)"
)


def read_vcf(
    path: FilePath,
    samples: FilePath | pd.DataFrame,
    *,
    locus: str | Sequence[str] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Count the ALT allele in a plain or compressed VCF, or a BCF. Needs the extra `vcf`.

    Parameters
    ----------
    samples : path or DataFrame
        A table with each sample's `id` and `time`, and optionally `replicate`, `sex`, `pool_size` and a date
        range.
    locus : str or list of str
        Keep only these records, by ID or as chrom:pos.
    allele : str
        Count "REF", or the allele that is "derived" by the field AA, or one that is spelt out, such as "G".
    pseudo_haploid : bool, list of sample ids, or "auto"
        Count 0/0 and 1/1 as one chromosome: in every sample, in those listed, or in those with no
        heterozygote.
    diploid_calls : bool
        Count them as two, even where there are no heterozygotes.
    pools : bool
        Count the reads in AD, not the calls in GT. By default, if `samples` has a `pool_size`, or the
        genotypes have over eight alleles, or there are none.
    imputed : bool
        Keep calls that have no reads behind them. By default, if the header or the fields show imputation.
    likelihoods : bool
        Read PL or GL, unless the file is imputed, into the columns `likelihood_0` to `likelihood_2`.
        They are then used in place of the calls. True by default.
    sex_chromosome : str
        The name of the X chromosome, if it is not X or chrX.
    **options
        `time_unit`, `select`, ``id_column`` and the other options of `read_table`, for `samples`.

    Returns
    -------
    DataFrame with a row for each locus and sample; a missing call has n = 0. `allele` is the allele counted.
    A record with several ALT alleles gives one locus for each, counted against all the others.
    """
    return gather(path, vcf_blocks(path, samples, locus=locus, **options), locus)


def vcf_blocks(
    path: FilePath,
    samples: FilePath | pd.DataFrame,
    *,
    locus: str | Sequence[str] | None = None,
    allele: str | None = None,
    pseudo_haploid: PseudoHaploid = False,
    diploid_calls: bool = False,
    pools: bool | None = None,
    imputed: bool | None = None,
    likelihoods: bool = True,
    sex_chromosome: str | None = None,
    time_unit: str | None = None,
    **options: Any,
) -> Source:
    """Stream what `read_vcf` reads."""
    table = read_samples(samples, need_id=True, **options)
    file = vcf_file.contents(path)
    positions, described = match_samples(path, [name.strip() for name in file.samples], table, time_unit)
    notes, ploidy = described.attrs["notes"], file.ploidy[positions]
    if (allele or "").lower() == "derived":
        file.require("AA", "`allele` is derived, which needs the ancestral allele", "give REF or ALT")
        notes.append("Records whose ancestral allele (AA) is unknown are left out.")
    imputed = True if imputed is None and _IMPUTERS.search(file.header) else imputed
    if (
        likelihoods
        and is_imputed(file.fields, imputed)
        and ({"GP", "DS"} & set(file.fields) or file.has_likelihoods())
    ):
        notes.append("The file is imputed, so its calls are used: GP is not a likelihood.")
    likelihoods = likelihoods and not is_imputed(file.fields, imputed) and file.has_likelihoods()
    if pools is None:
        individuals = ("GT" in file.fields or likelihoods) and ploidy.max() <= MAX_INDIVIDUAL_PLOIDY
        pools = "pool_size" in described or ("AD" in file.fields and not individuals)
    if pools:
        file.require("AD", "Pools are counted from AD", "call it again with AD, or give no `pool_size`")
        if pseudo_haploid:
            raise ValueError(f"{path} is read as pools, so `pseudo_haploid` does not apply; leave it out.")
        if "pool_size" not in described and ploidy.min() > MAX_INDIVIDUAL_PLOIDY:
            described["pool_size"] = ploidy
        described["reads"] = True
    elif file.fields and not likelihoods:
        file.require("GT", "Individuals are counted from GT", "call genotypes first")
    log.info(
        "Counting the %s allele of each record in %s, from %s.",
        allele or "ALT",
        path,
        "AD" if pools else "GT",
    )
    # htslib can skip the other samples, but takes the names as one list with commas.
    width = len(file.samples if re.search(r"[,^\s]|^-$", "".join(file.samples)) else positions)
    source = VcfSource(
        path=path, samples=described, span=vcf_file.body(path), wanted=wanted_names(locus), allele=allele,
        sex_chromosome=sex_chromosome, positions=positions, everyone=len(file.samples), width=width,
        pools=pools, imputed=imputed, likelihoods=likelihoods and not pools,
    )  # fmt: skip
    return source if pools else source.with_ploidy(pseudo_haploid, diploid_calls)


@dataclass(frozen=True, kw_only=True, eq=False)
class VcfSource(CallSource):
    positions: np.ndarray
    everyone: int  # samples in the file
    width: int  # those that htslib reads
    pools: bool
    imputed: bool | None
    likelihoods: bool

    def _can_seek(self) -> bool:
        return vcf_file.is_plain(self.path)

    def _is_record(self, line: bytes) -> bool:
        return True

    def _site(self, line: bytes) -> Site:
        chrom, pos, name, *_ = *(part.decode(errors="replace") for part in line.split(b"\t", 3)[:3]), "", ""
        return None if name == "." else name, chrom, pos

    def _sites(self, batch: list[Record]) -> list[Site]:
        return [(record.ID, record.CHROM, record.start + 1) for _, record in batch]  # POS has only 32 bits

    def _records(self) -> Iterator[Record]:
        with vcf_file.opened(self.path, self.span) as vcf:
            if self.width < self.everyone:
                vcf.set_samples(list(self.samples["sample"]))
            number = self.span.line
            try:
                for record in vcf:
                    if vcf_file.is_empty(record):
                        raise ValueError("no alleles")
                    yield number, record
                    number += 1
            except Exception as error:  # cyvcf2 raises the base class
                raise self._fault(number) from error

    def _fault(self, number: int, problem: str | None = None) -> LineError:
        problem = problem or (
            "the record is blank, malformed or cut short; it needs nine tab-separated fields and then a "
            "valid genotype for every sample."
        )
        return line_error(
            self.path, number, problem, "record" if str(self.path).lower().endswith(".bcf") else "line"
        )

    def _block(self, batch: list[Record], sites: list[Site], names: list[str]) -> Block:
        alts = [record.ALT for _, record in batch]
        rows, counted, loci = self._loci(batch, names, alts)
        step = max(CACHE_CELLS // self.width, 1)
        bounds = np.searchsorted(rows, np.arange(0, len(batch) + step, step))
        pieces = [
            self._counts(
                batch[start : start + step], alts[start : start + step], rows[own] - start, counted[own]
            )
            for start, own in zip(range(0, len(batch), step), map(slice, bounds, bounds[1:]), strict=True)
        ]
        cells = [np.vstack(own) for own in zip(*pieces, strict=True)]
        if self.width > len(self.positions):
            cells = [own.take(self.positions, axis=1) for own in cells]
        _, chrom, pos = (np.array(column, object)[rows] for column in zip(*sites, strict=True))
        table = pd.DataFrame({"locus": loci.pop("locus"), "chrom": chrom, "pos": pos.astype(np.int64)} | loci)
        if self.pools:
            return Block(
                table.assign(inheritance=chromosome_kinds(chrom, self.sex_chromosome)), self.samples, *cells
            )
        return self._chromosomes(Block(table, self.samples, *cells), batch, rows)

    def _loci(
        self, batch: list[Record], names: list[str], alts: list[list[str]]
    ) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
        """For each locus: its record in the batch, the index of its allele, and its description."""
        loci = []
        for row, ((number, record), name, own) in enumerate(zip(batch, names, alts, strict=True)):
            status = ";".join(record.FILTERS) or "."
            if len(own) == 1 and self.allele is None and own[0] not in NOT_ALLELES:
                loci.append((row, 1, name, own[0], record.REF, status))
                continue
            alleles, several = [record.REF, *(own or ["."])], len(set(own) - NOT_ALLELES) > 1
            try:
                chosen = counted_alleles(record, alleles, self.allele)
            except ValueError as error:
                raise self._fault(number, str(error)) from None
            loci += [
                (row, i, f"{name}:{alleles[i]}" if several else name, alleles[i], other, status)
                for i, other in chosen
            ]
        rows, counted, *columns = zip(*loci, strict=True) if loci else [()] * 6
        described = dict(zip(("locus", "allele", "other_allele", "filter"), columns, strict=True))
        return np.array(rows, np.int64), np.array(counted, np.int16), described

    def _counts(
        self, batch: list[Record], alts: list[list[str]], rows: np.ndarray, counted: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """n, count and any likelihoods for the loci in `rows`, among all the samples that htslib has read."""
        numbers, records = zip(*batch, strict=True)
        alleles = np.array([len(own) + 1 for own in alts])
        if self.pools:
            reads = pool_reads(records, self.width)
            given = (reads >= 0).any(axis=1).sum(axis=1)
            for i in np.flatnonzero((given > 0) & (given != alleles))[:1]:
                raise self._fault(
                    numbers[i],
                    f"AD has {given[i]} values for {alleles[i]} alleles; it needs one for each, REF first.",
                )
            reads = np.maximum(reads[rows], 0)
            chosen = np.arange(reads.shape[2]) == counted[:, None, None]
            return reads.sum(axis=2, dtype=np.int32), (reads * chosen).sum(axis=2, dtype=np.int32)
        calls = genotypes(records, self.width, self.imputed)
        highest = calls.max(axis=(1, 2))
        for i in np.flatnonzero(highest == 0):
            if not records[i].FORMAT:
                raise self._fault(numbers[i])
        for i in np.flatnonzero(highest > alleles)[:1]:
            raise self._fault(
                numbers[i], f"a genotype names allele {highest[i] - 1}, but ALT lists {alleles[i] - 1}."
            )
        calls = calls[rows]
        n, count = per_sample(calls > 0), per_sample(calls == counted[:, None, None] + 1)
        if not self.likelihoods:
            return n, count
        likelihoods = from_logs(log_likelihoods(records, self.width, rows, counted, self.imputed))
        return *with_calls(n, count, likelihoods), likelihoods
