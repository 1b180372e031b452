"""VCF and BCF: genotype calls, or the reads of pools."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.readers import vcf_file
from pymc_wf.readers.blocks import Block, gather, wanted_names
from pymc_wf.readers.calls import CallSource
from pymc_wf.readers.lines import FilePath, LineError, line_error
from pymc_wf.readers.ploidy import PseudoHaploid
from pymc_wf.readers.samples import match_samples, read_samples
from pymc_wf.readers.sheet import log
from pymc_wf.readers.source import Record, Site, Source
from pymc_wf.readers.vcf_fields import NOT_ALLELES, counted_alleles, genotypes, pool_reads

MAX_INDIVIDUAL_PLOIDY = 8  # a genotype with more alleles is that of a pool
RECORDS_FOR_KIND = 100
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
    sex_chromosome: str | None = None,
    time_unit: str | None = None,
    **options: Any,
) -> Source:
    """Stream what `read_vcf` reads."""
    table = read_samples(samples, need_id=True, **options)
    vcf_file.check_complete(path)
    with vcf_file.opened(path) as vcf:
        positions, described = match_samples(path, vcf.samples, table, time_unit)
        header, everyone = vcf.raw_header, len(vcf.samples)
        fields, ploidy = _first_fields(vcf)
    derived = (allele or "").lower() == "derived"
    if derived and "AA" not in fields and "##INFO=<ID=AA," not in header:
        raise ValueError(
            f"`allele` is derived, but {path} has no field AA of ancestral alleles; give REF or ALT."
        )
    if derived:
        described.attrs["notes"].append("Records whose ancestral allele (AA) is unknown are left out.")
    has_reads = "AD" in fields or "##FORMAT=<ID=AD," in header
    many = ploidy[positions].max() > MAX_INDIVIDUAL_PLOIDY
    if pools is None:
        pools = "pool_size" in described or ("AD" in fields and (many or "GT" not in fields))
    source = VcfSource(
        path=path, samples=described, span=vcf_file.body(path), wanted=wanted_names(locus), allele=allele,
        sex_chromosome=sex_chromosome, positions=positions, everyone=everyone, pools=pools,
        imputed=True if imputed is None and _IMPUTERS.search(header) else imputed,
    )  # fmt: skip
    log.info(
        "Counting the %s allele of each record in %s, from %s.",
        allele or "ALT",
        path,
        "AD" if pools else "GT",
    )
    if not pools:
        if fields and "GT" not in fields and "##FORMAT=<ID=GT," not in header:
            raise ValueError(f"{path} has no GT field; call genotypes first.")
        return source.with_ploidy(pseudo_haploid, diploid_calls)
    if not has_reads:
        raise ValueError(
            f"Pools are counted from AD, which {path} lacks; call it again with AD, or give no `pool_size`."
        )
    if pseudo_haploid:
        raise ValueError(f"{path} is read as pools, so `pseudo_haploid` does not apply; leave it out.")
    sizes = (
        {"pool_size": ploidy[positions]}
        if "pool_size" not in described and ploidy[positions].min() > MAX_INDIVIDUAL_PLOIDY
        else {}
    )
    return replace(source, samples=described.assign(reads=True, **sizes))


def _first_fields(vcf: Any) -> tuple[set[str], np.ndarray]:
    """The fields of the first records, and each sample's greatest ploidy in them."""
    fields: set[str] = set()
    ploidy = np.zeros(len(vcf.samples), np.int64)
    with suppress(Exception):  # a bad record is raised when the file is read; cyvcf2 raises the base class
        for record in islice(vcf, RECORDS_FOR_KIND):
            if _is_empty(record):
                break
            fields.update(record.FORMAT, ["AA"] if record.INFO.get("AA") else [])
            if "GT" in record.FORMAT:
                ploidy = np.maximum(ploidy, (record.genotype.array()[:, :-1] > -2).sum(axis=1))
    return fields, ploidy


def _is_empty(record: Any) -> bool:
    """htslib passes a line with no tab as a record with no alleles, whose fields crash cyvcf2."""
    return record.end == record.start and not record.ALT


@dataclass(frozen=True, kw_only=True, eq=False)
class VcfSource(CallSource):
    positions: np.ndarray
    everyone: int  # samples in the file
    pools: bool
    imputed: bool | None

    def _can_seek(self) -> bool:
        return vcf_file.is_plain(self.path)

    def _is_record(self, line: bytes) -> bool:
        return True

    def _site(self, line: bytes) -> Site:
        chrom, pos, name, *_ = *(part.decode(errors="replace") for part in line.split(b"\t", 3)[:3]), "", ""
        return None if name == "." else name, chrom, pos

    def _sites(self, batch: list[Record]) -> list[Site]:
        return [(record.ID, record.CHROM, record.start + 1) for _, record in batch]  # POS has only 32 bits

    def _subset(self) -> bool:
        """Whether htslib is to skip the other samples. It takes their names as a list with commas."""
        return len(self.positions) < self.everyone and not re.search(
            "[,^]|^-$", "".join(self.samples["sample"])
        )

    def _records(self) -> Iterator[Record]:
        with vcf_file.opened(self.path, self.span) as vcf:
            if self._subset():
                vcf.set_samples(list(self.samples["sample"]))
            number = self.span.line
            try:
                for record in vcf:
                    if _is_empty(record):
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
        width = len(self.positions) if self._subset() else self.everyone
        values, loci, sizes = [], [], []
        for row, (number, record) in enumerate(batch):
            try:
                alts, name = record.ALT, names[row]
                if self.pools:
                    values.append(pool_reads(record, width, len(alts) + 1))
                else:
                    values.append(genotypes(record, width, self.imputed))
                if not record.FORMAT:
                    raise self._fault(number)
                sizes.append(len(alts))
                status = ";".join(record.FILTERS) or "."
                if len(alts) == 1 and self.allele is None and alts[0] not in NOT_ALLELES:
                    loci.append((row, 1, name, alts[0], record.REF, status))
                    continue
                alleles = [record.REF, *(alts or ["."])]
                chosen = counted_alleles(record, alleles, self.allele)
                several = len(set(alts) - NOT_ALLELES) > 1
                loci += [
                    (row, i, f"{name}:{alleles[i]}" if several else name, alleles[i], other, status)
                    for i, other in chosen
                ]
            except LineError:
                raise
            except ValueError as error:
                raise self._fault(number, str(error)) from error
        rows, counted, *columns = (list(column) for column in zip(*loci, strict=True)) if loci else [[]] * 6
        if self.pools:
            n = np.array([values[row].sum(axis=1) for row in rows], np.int32)
            count = np.array(
                [values[row][:, i : i + 1].sum(axis=1) for row, i in zip(rows, counted, strict=True)],
                np.int32,
            )
        else:
            n, count = self._count_calls(batch, names, values, np.array(sizes), rows, counted)
        n, count = (cells.reshape(-1, width) for cells in (n, count))
        if width > len(self.positions):
            n, count = n.take(self.positions, axis=1), count.take(self.positions, axis=1)
        place = {
            "chrom": [sites[row][1] for row in rows],
            "pos": np.array([sites[row][2] for row in rows], np.int64),
        }
        table = pd.DataFrame(
            {"locus": columns[0]}
            | place
            | dict(zip(("allele", "other_allele", "filter"), columns[1:], strict=True))
        )
        return self._chromosomes(Block(table, self.samples, n, count), [batch[row] for row in rows])

    def _count_calls(
        self,
        batch: list[Record],
        names: list[str],
        calls: list[np.ndarray],
        alts: np.ndarray,
        rows: list[int],
        counted: list[int],
    ) -> tuple[np.ndarray, np.ndarray]:
        widest = max(own.shape[1] for own in calls)
        padded = [
            own
            if own.shape[1] == widest
            else np.pad(own, ((0, 0), (widest - own.shape[1], 0)), constant_values=-1)
            for own in calls
        ]
        stacked = np.concatenate(padded).reshape(len(calls), -1, widest)
        n, count = np.zeros((2, len(rows), stacked.shape[1]), np.int8 if widest < 128 else np.int16)
        for column in range(widest - 1):
            alleles = np.ascontiguousarray(stacked[..., column])
            if (unlisted := alleles.max(axis=1) > alts).any():
                i = int(np.argmax(unlisted))
                problem = (
                    f"a genotype at {names[i]} names allele {alleles[i].max()}, but ALT lists {alts[i]}."
                )
                raise self._fault(batch[i][0], problem)
            alleles = alleles[rows]
            n += alleles >= 0
            count += alleles == np.array(counted, np.int16)[:, None]
        return n, count
