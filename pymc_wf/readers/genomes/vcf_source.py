"""A VCF's records as blocks of loci: the calls and likelihoods of individuals, or the reads of pools."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from pymc_wf.readers.blocks import Block, answers_to
from pymc_wf.readers.genomes import vcf_file
from pymc_wf.readers.genomes.calls import DOSAGES_ROUNDED, CallSource
from pymc_wf.readers.genomes.source import Record, Site
from pymc_wf.readers.genomes.vcf_fields import END, LikeRecords, counted_alleles, is_imputed, per_sample
from pymc_wf.readers.genomes.vcf_file import NOT_ALLELES
from pymc_wf.readers.genomes.vcf_likelihoods import log_likelihoods
from pymc_wf.readers.likelihoods import from_logs, with_calls
from pymc_wf.readers.sheets.lines import LineError, line_error, numbered_lines

if TYPE_CHECKING:
    from cyvcf2 import VCF, Variant

CACHE_CELLS = 50_000  # calls are counted so many at a time, which fit in the processor's cache
# DP shows a third allele if, in some pool, AD lacks this share of it and this many reads. Errors give far
# less.
THIRD_ALLELE_SHARE = 0.1
THIRD_ALLELE_READS = 5
CALLS_FOR_LIKELIHOODS = (
    "Some calls have no genotype likelihoods that fit their ploidy, and are taken as certain."
)
REJOINED = "Records that were split from one site are counted against the reads of all its alleles."
FROM_DEPTH = "Where AD falls well short of DP, as when a third allele was removed, n is DP."


class _BatchLoci(NamedTuple):
    """For each locus: its record's place in a batch, and the index of the allele that is counted."""

    rows: np.ndarray
    counted: np.ndarray


@dataclass
class _Cells:
    """What is read for some loci, of shape (loci, samples)."""

    n: np.ndarray
    count: np.ndarray
    likelihoods: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)


def site_of(line: bytes) -> Site:
    chrom, pos, name, *_ = *(part.decode(errors="replace") for part in line.split(b"\t", 3)[:3]), "", ""
    return None if name == "." else name, chrom, pos


@dataclass(frozen=True, kw_only=True, eq=False)
class VcfSource(CallSource):
    """A record is a variant of cyvcf2, paired with all those at its position if they are of pools."""

    positions: np.ndarray
    everyone: int  # samples in the file
    width: int  # those that htslib reads
    pools: bool
    depth_counts_alleles: bool  # GATK's DP also counts reads that favour no allele
    imputed: bool | None
    likelihoods: bool
    reference_ploidy: int  # if a missing call is the reference, the chromosomes of a lone dot; otherwise 0

    def _can_seek(self) -> bool:
        return vcf_file.is_plain(self.path)

    def _is_record(self, line: bytes) -> bool:
        return True

    def _site(self, line: bytes) -> Site:
        return site_of(line)

    def _sites(self, batch: list[Record]) -> list[Site]:
        return [(own.ID, own.CHROM, own.start + 1) for _, (own, _) in batch]  # POS has only 32 bits

    def _read_together(self, line: bytes, following: bytes) -> bool:
        """The records of pools at one position stay in one range."""
        return self.pools and site_of(line)[1:] == site_of(following)[1:]

    def _records(self) -> Iterator[Record]:
        if not self.pools:
            yield from ((number, (variant, ())) for number, variant in self._variants())
            return
        waiting: list[Record] = []
        at_site: list[Variant] = []
        try:
            for number, variant in self._variants():
                if at_site and (variant.start != at_site[0].start or variant.CHROM != at_site[0].CHROM):
                    yield from waiting
                    waiting = []
                    at_site = []
                at_site.append(variant)
                waiting.append((number, (variant, at_site)))
        except LineError:
            yield from waiting
            raise
        yield from waiting

    def _variants(self) -> Iterator[tuple[int, "Variant"]]:
        lines = None if self.wanted is None else self._wanted_lines(self.wanted)
        for vcf, numbers in vcf_file.in_parts(self.path, self.span, lines):
            yield from self._parsed(vcf, numbers)

    def _wanted_lines(self, wanted: frozenset[str]) -> Iterator[vcf_file.NumberedLine]:
        """Those at a position where one may be wanted. htslib would parse all the calls of the others."""
        records = set(wanted)
        for mark in ":#":  # a locus's name may end in an allele, and before that in the number of a repeat
            records |= {name.rpartition(mark)[0] for name in records} - {""}
        lines = ((site_of(line), number, line) for number, line in numbered_lines(self.path, self.span))
        for _, group in itertools.groupby(lines, lambda own: own[0][1:]):
            at_site = list(group)
            if any(not records.isdisjoint(answers_to(site[0] or "", *site[1:])) for site, _, _ in at_site):
                yield from ((number, line) for _, number, line in at_site)

    def _parsed(self, vcf: "VCF", numbers: Iterable[int]) -> Iterator[tuple[int, "Variant"]]:
        if self.width < self.everyone:
            vcf.set_samples(list(self.samples["sample"]))
        for number in numbers:
            try:
                variant = next(vcf, None)
            except Exception as error:  # cyvcf2 raises the base class
                raise self._fault(number) from error
            if variant is None:
                return
            if vcf_file.is_empty(variant):
                raise self._fault(number)
            yield number, variant

    def _fault(self, number: int, problem: str | None = None) -> LineError:
        problem = problem or (
            "the record is blank, malformed or cut short; it needs nine tab-separated fields and then a "
            "valid genotype for every sample."
        )
        return line_error(
            self.path, number, problem, "record" if str(self.path).lower().endswith(".bcf") else "line"
        )

    def _block(self, batch: list[Record], sites: list[Site], names: list[str]) -> Block:
        alts = [variant.ALT for _, (variant, _) in batch]
        loci, described = self._loci(batch, names, alts)
        cells = self._cells(batch, alts, loci)
        _, chrom, pos = (np.array(column, object)[loci.rows] for column in zip(*sites, strict=True))
        table = pd.DataFrame(
            {"locus": described.pop("locus"), "chrom": chrom, "pos": pos.astype(np.int64)} | described
        )
        block = Block(
            table, self.samples, cells.n, cells.count, cells.likelihoods, tuple(dict.fromkeys(cells.notes))
        )
        if self.pools:
            table["inheritance"] = self._kinds(block)
            return block
        if cells.likelihoods is not None:
            certain = (np.isnan(cells.likelihoods[..., 0]) & (cells.n > 0)).any(axis=1)
            block.notes += (CALLS_FOR_LIKELIHOODS,) * bool((table["allele"][certain] != ".").any())
        return self._chromosomes(block, batch, loci.rows)

    def _loci(
        self, batch: list[Record], names: list[str], alts: list[list[str]]
    ) -> tuple[_BatchLoci, dict[str, tuple[str, ...]]]:
        """The loci of these records, and their description."""
        loci = []
        for row, ((number, (record, _)), name, own) in enumerate(zip(batch, names, alts, strict=True)):
            status = ";".join(record.FILTERS) or "."
            if len(own) == 1 and self.allele is None and own[0] not in NOT_ALLELES:
                loci.append((row, 1, name, own[0], record.REF, status))
                continue
            alleles = [record.REF, *(own or ["."])]
            several = len(set(own) - NOT_ALLELES) > 1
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
        return _BatchLoci(np.array(rows, np.int64), np.array(counted, np.int16)), described

    def _cells(self, batch: list[Record], alts: list[list[str]], loci: _BatchLoci) -> _Cells:
        """The counts of the chosen samples. Records with the same fields are read together."""
        kinds: dict[tuple[tuple[str, ...], int], list[int]] = defaultdict(list)
        for row, (_, (variant, _)) in enumerate(batch):
            kinds[tuple(variant.FORMAT), len(alts[row]) + 1].append(row)
        step = max(CACHE_CELLS // self.width, 1)
        pieces = []
        places = []
        for (fields, alleles), members in kinds.items():
            own = np.flatnonzero(np.isin(loci.rows, members))
            rows = np.searchsorted(members, loci.rows[own])
            for start in range(0, len(members), step):
                records = [batch[row] for row in members[start : start + step]]
                variants = [variant for _, (variant, _) in records]
                run = LikeRecords(variants, fields, alleles, self.width, is_imputed(fields, self.imputed))
                part = slice(*np.searchsorted(rows, [start, start + step]))
                read = self._pool_cells if self.pools else self._call_cells
                pieces.append(read(run, records, _BatchLoci(rows[part] - start, loci.counted[own[part]])))
            places.append(own)

        def whole(name: str) -> np.ndarray:
            values = np.concatenate([getattr(piece, name) for piece in pieces])
            if len(kinds) > 1:
                values = values[np.argsort(np.concatenate(places))]
            return values.take(self.positions, axis=1) if self.width > len(self.positions) else values

        notes = [note for piece in pieces for note in piece.notes]
        return _Cells(whole("n"), whole("count"), whole("likelihoods") if self.likelihoods else None, notes)

    def _call_cells(self, run: LikeRecords, records: list[Record], loci: _BatchLoci) -> _Cells:
        if not run.fields:
            raise self._fault(records[0][0])
        calls = run.calls()
        highest = calls.max(axis=(1, 2))
        for i in np.flatnonzero(highest > run.alleles)[:1]:
            raise self._fault(
                records[i][0], f"a genotype names allele {highest[i] - 1}, but ALT lists {run.alleles - 1}."
            )
        calls = calls[loci.rows]
        cells = _Cells(per_sample(calls > 0), per_sample(calls == loci.counted[:, None, None] + 1))
        if "DS" in run.fields and not cells.n.all():
            _fill_from_dosages(cells, run, loci)
        if self.likelihoods:
            cells.likelihoods = from_logs(np.ascontiguousarray(log_likelihoods(run, *loci, calls)))
            cells.n, cells.count = with_calls(cells.n, cells.count, cells.likelihoods)
        if self.reference_ploidy:
            absent = (cells.n == 0) & ((run.depth < 0) & ~run.unsupported)[loci.rows]
            if cells.likelihoods is not None:
                absent &= np.isnan(cells.likelihoods[..., 0])
            ploidy = np.where(run.ploidy > 0, run.ploidy, self.reference_ploidy)[loci.rows]
            cells.n[absent] = ploidy[absent]
            cells.count[absent] = (ploidy * (loci.counted == 0)[:, None])[absent]
        return cells

    def _pool_cells(self, run: LikeRecords, records: list[Record], loci: _BatchLoci) -> _Cells:
        by_allele = np.moveaxis(run.reads, 2, 0).copy()  # NumPy is slow along a short last axis
        highest = by_allele.max(axis=2)
        # A merge leaves dots for an allele that none of these pools has, but one value alone is no list.
        width = (by_allele != END).any(axis=2).sum(axis=0)
        for i in np.flatnonzero((highest >= 0).any(axis=0) & (width != run.alleles))[:1]:
            problem = f"AD has {width[i]} values for {run.alleles} alleles; it needs one for each, REF first."
            raise self._fault(records[i][0], problem)
        reads = np.maximum(by_allele, 0) * ~run.failed
        n = reads.sum(axis=0, dtype=np.int32)
        notes = []
        for i, (_, (variant, at_site)) in enumerate(records):
            if (
                len(at_site) > 1
                and (others := _reads_split_off(variant, at_site, run.reads[i, :, 0])) is not None
            ):
                n[i] += others * ~run.failed[i]
                notes = [REJOINED]
        if self.depth_counts_alleles and "DP" in run.fields:
            depth = np.where((run.reads[..., 0] >= 0) & ~run.failed, run.depth, 0).clip(0)
            short = (depth - n >= np.maximum(THIRD_ALLELE_READS, THIRD_ALLELE_SHARE * depth)).any(axis=1)
            n[short] = np.maximum(n[short], depth[short])
            notes += [FROM_DEPTH] * bool(short[loci.rows].any())
        listed = loci.counted < len(reads)  # a record with no AD at all lists none
        count = reads[loci.counted * listed, loci.rows] * listed[:, None]
        return _Cells(n[loci.rows], count.astype(np.int32), notes=notes)


def _fill_from_dosages(cells: _Cells, run: LikeRecords, loci: _BatchLoci) -> None:
    """A program may make no call from a dosage far from a whole number, which loses heterozygotes most."""
    dosages = run.dosages()[loci.rows]
    if dosages.shape[2] != run.alleles - 1:
        return
    ploidy = np.where(run.ploidy > 0, run.ploidy, 2)[loci.rows]
    of_each = np.dstack([ploidy - dosages.sum(axis=2), dosages])[np.arange(len(dosages)), :, loci.counted]
    filled = (cells.n == 0) & ~np.isnan(of_each) & ~run.unsupported[loci.rows]
    if filled.any():
        cells.n[filled] = ploidy[filled]
        cells.count[filled] = np.clip(np.rint(of_each[filled]), 0, ploidy[filled])
        cells.notes.append(DOSAGES_ROUNDED)


def _reads_split_off(
    variant: "Variant", at_site: list["Variant"], reference: np.ndarray
) -> np.ndarray | None:
    """Each pool's reads of the alleles in the other records split from this site, if there are any.

    Splitting copies the reference's reads into every record, which tells them from separate calls at one
    position.
    """
    seen = {(variant.REF, *variant.ALT)}
    others = []
    for other in at_site:
        if (other.REF, *other.ALT) not in seen:
            seen.add((other.REF, *other.ALT))
            reads = LikeRecords([other], other.FORMAT, len(other.ALT) + 1, len(reference), False).reads[0]
            if np.array_equal(reads[:, 0], reference):
                others.append(np.maximum(reads[:, 1:], 0).sum(axis=1))
    return np.sum(others, axis=0) if others else None
