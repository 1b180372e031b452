"""PLINK's .raw text (--recode A, --export A): a row for each person, and a column of copies for each SNP.

Six columns describe the person. Each further heading is a SNP and the allele that is counted, as in rs1_G or
rs1_G(/A). A SNP is spread over every line, so the chosen people's genotypes are held in memory, a byte each.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.readers.blocks import Block, choose_allele, wanted_names
from pymc_wf.readers.chromosomes import numeral_codes
from pymc_wf.readers.genomes.calls import DOSAGES_ROUNDED, CallSource, GenomeRequest
from pymc_wf.readers.genomes.panel import FilePeople, diploid_block
from pymc_wf.readers.genomes.source import Record, Site, Source
from pymc_wf.readers.samples import read_samples
from pymc_wf.readers.sheets.lines import FilePath, LineSpan, line_error, text_lines
from pymc_wf.readers.sheets.sheet import log

PERSON = ("FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE")
MAX_GENOTYPES = 2 * 10**9  # 2 GB; a .bed of any size is streamed
_HEADING = re.compile(r"(.+)_([^_(]+)(?:\(/(.+)\))?")
_PLACE = re.compile(r"([^:]+):(\d{1,18})(?:[:_].*)?")  # a name such as X:1200:A:G


def raw_blocks(path: FilePath, samples: FilePath | pd.DataFrame, **options: Any) -> Source:
    """Read a .raw file as `plink_blocks` would a .bed."""
    request = GenomeRequest.take(options)
    if (request.allele or "").upper() in ("REF", "ALT", "DERIVED"):
        raise ValueError(
            f"`allele` is {request.allele}, but {path} does not say which that is; give A1 for the allele "
            "in each heading, A2 for the other, or a base."
        )
    headings = next(text_lines(path), "").lstrip("#").split()
    if tuple(headings[: len(PERSON)]) != PERSON or len(headings) == len(PERSON):
        raise line_error(
            path, 1, f"a .raw file starts with {' '.join(PERSON)}, and then has a column for each SNP."
        )
    rows = [line.split(None, len(PERSON))[: len(PERSON)] for _, line in _rows(path)]
    if short := [row for row in rows if len(row) < len(PERSON)]:
        raise ValueError(f"{path} is cut short at {' '.join(short[0])!r}; copy it again.")
    people = FilePeople.of_families([dict(zip(PERSON, row, strict=True)) for row in rows])
    positions, described = people.chosen(path, read_samples(samples, need_id=True, **options))
    columns = [
        i for i in range(len(PERSON), len(headings)) if not headings[i].endswith("_HET")
    ]  # of --recode AD
    if len(columns) * len(positions) > MAX_GENOTYPES:
        raise ValueError(
            f"{path} has over {MAX_GENOTYPES:,} genotypes to read; make a .bed with plink --make-bed."
        )
    loci = _loci(path, [headings[i] for i in columns])
    copies, rounded = _copies(path, positions, columns, len(headings))
    log.info(
        "Counting the %s in %s.",
        f"allele {request.allele}" if request.allele else "allele in each heading",
        path,
    )
    notes = [DOSAGES_ROUNDED] * rounded + [
        f"{path} names no chromosomes, so every locus is taken as autosomal."
    ] * ("chrom" not in loci)
    for note in notes:
        log.warning("%s", note)
    described.attrs["notes"] += notes
    source = RawSource(
        path=path,
        samples=described,
        span=LineSpan(),
        wanted=wanted_names(request.locus),
        allele=request.allele,
        sex_chromosome=request.sex_chromosome,
        codes=numeral_codes(set(loci.get("chrom", ()))),
        loci=loci,
        copies=copies,
    )
    return source.with_ploidy(request)


def _rows(path: FilePath) -> Iterator[tuple[int, str]]:
    return (
        (number, line) for number, line in islice(enumerate(text_lines(path), 1), 1, None) if line.strip()
    )


def _loci(path: FilePath, headings: list[str]) -> pd.DataFrame:
    parts = []
    for heading in headings:
        if not (match := _HEADING.fullmatch(heading)):
            raise line_error(
                path, 1, f"{heading[:40]!r} should be a SNP and its counted allele, as in rs1_G."
            )
        parts.append((match[1], "." if match[2] == "0" else match[2], match[3] or "."))
    loci = pd.DataFrame(parts, columns=["locus", "allele", "other_allele"])
    places = [match.groups() for name in loci["locus"] if (match := _PLACE.fullmatch(name))]
    if len(places) == len(loci):
        loci.insert(1, "chrom", [chrom for chrom, _ in places])
        loci.insert(2, "pos", [int(pos) for _, pos in places])
    return loci


def _copies(path: FilePath, positions: np.ndarray, columns: list[int], width: int) -> tuple[np.ndarray, bool]:
    """Of shape (SNPs, samples), negative where missing; and whether any dosage was rounded."""
    copies = np.empty((len(positions), len(columns)), np.int8)
    sample_of = {int(person): sample for sample, person in enumerate(positions)}
    wanted = np.array(columns) - len(PERSON)
    rounded = False
    for person, (number, line) in enumerate(_rows(path)):
        if person not in sample_of:
            continue
        cells = "".join(line.split(None, len(PERSON))[len(PERSON) :]).replace("NA", "nan")
        try:
            dosages = np.loadtxt([cells or "x"], np.float32, comments=None, ndmin=1)
        except ValueError:
            dosages = np.empty(0, np.float32)
        if len(dosages) != width - len(PERSON) or ((dosages < 0) | (dosages > 2)).any():
            raise line_error(
                path, number, f"it should have {width:,} fields, with 0 to 2 copies, or NA, for each SNP."
            )
        dosages = np.nan_to_num(dosages[wanted], nan=-1)
        copies[sample_of[person]] = np.rint(dosages)
        rounded |= bool((copies[sample_of[person]] != dosages).any())
    return copies.T, rounded


@dataclass(frozen=True, kw_only=True, eq=False)
class RawSource(CallSource):
    """Its records are the SNPs' numbers, and all count as lying on the header's line."""

    loci: pd.DataFrame = field(repr=False)
    copies: np.ndarray = field(repr=False)

    def _can_seek(self) -> bool:
        return False

    def _records(self) -> Iterator[Record]:
        return ((1, snp) for snp in range(len(self.loci)))

    def _sites(self, batch: list[Record]) -> list[Site]:
        loci = self.loci.iloc[[snp for _, snp in batch]]
        nowhere = [""] * len(loci)
        return list(zip(loci["locus"], loci.get("chrom", nowhere), loci.get("pos", nowhere), strict=True))

    def _block(self, batch: list[Record], sites: list[Site], names: list[str]) -> Block:
        snps = [snp for _, snp in batch]
        loci = self.loci.iloc[snps].reset_index(drop=True).assign(locus=names)
        block = diploid_block(loci, self.samples, np.ascontiguousarray(self.copies[snps]))
        return choose_allele(self.path, self._chromosomes(block, batch, np.arange(len(batch))), self.allele)
