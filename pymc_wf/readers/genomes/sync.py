"""PoPoolation2's sync format: chromosome, position, reference base, then A:T:C:G:N:deletion for each pool."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.readers.blocks import Block, choose_allele, gather, wanted_names
from pymc_wf.readers.chromosomes import Codes, chromosome_kinds
from pymc_wf.readers.genomes.contigs import codes_in_file
from pymc_wf.readers.genomes.source import Record, Site, Source
from pymc_wf.readers.genomes.sync_cells import read_cells
from pymc_wf.readers.samples import read_samples
from pymc_wf.readers.sheets.lines import FilePath, line_error, top_lines
from pymc_wf.readers.sheets.sheet import log

BASES = np.array(list("ATCG"), object)
_CELL = re.compile(r"[0-9]{1,9}(?::[0-9]{1,9}){5}|\.(?::\.){5}|[.-]")
# PoPoolation2's tests add columns after the pools: a p-value, or values for pairs of pools such as 1:2=0.03.
_RESULT = re.compile(r"(?:\d+:\d+=)?(?:[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan?|-?inf)", re.IGNORECASE)


def read_sync(
    path: FilePath,
    samples: FilePath | pd.DataFrame,
    *,
    locus: str | Sequence[str] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Read a plain or gzipped sync file, with or without a header.

    At each site the second commonest base over all the pools is counted, and `n` is the reads of the two
    commonest: read depth, not chromosomes, so fit it with a `pool_size`. A cell of dots or zeros has n = 0.

    Parameters
    ----------
    samples : path or DataFrame
        A table with each pool's `time`, and optionally `replicate` and `pool_size`. Its `id` column gives the
        pool's name in the header or its number from 1; without one, its rows are the pools in order.
    locus : str or list of str
        Keep only these sites, as chrom:pos.
    allele : str
        Count this base instead, or "REF", or "ALT" for the base that is not the reference.
    **options
        `time_unit`, `select`, ``id_column`` and the other options of `read_table`, for `samples`.

    Returns
    -------
    DataFrame with a row for each site and pool. `allele` is the base counted, against `other_allele`.
    """
    return gather(path, sync_blocks(path, samples, locus=locus, **options), locus)


def sync_blocks(
    path: FilePath,
    samples: FilePath | pd.DataFrame,
    *,
    locus: str | Sequence[str] | None = None,
    allele: str | None = None,
    sex_chromosome: str | None = None,
    **options: Any,
) -> Source:
    """Stream what `read_sync` reads."""
    table = read_samples(samples, need_id=False, **options)
    top = list(
        islice((item for item in top_lines(path) if item[0].strip() and not item[0].startswith("##")), 2)
    )
    if not top:
        raise ValueError(f"{path} is empty.")
    line, here, after = top[0]
    fields = line.split()
    if len(fields) < 4:
        raise line_error(path, here.line, f"{line.strip()[:80]!r} is not a site or a header of pools.")
    has_header = not fields[1].isdigit() and not any(map(_CELL.fullmatch, fields[3:]))
    cells = (top[-1] if has_header else top[0])[0].split()[3:]
    results = len(list(takewhile(_RESULT.fullmatch, reversed(cells[1:]))))
    if has_header:
        names = [name.strip() for name in line.strip().split("\t" if line.count("\t") >= 3 else None)][3:]
        names = names[: len(cells) - results] if results else names
    pools = len(names) if has_header else len(cells) - results
    positions, described = table.names_or_numbers(path, names if has_header else None, pools, "pools")
    log.info("Counting %s at each site of %s.", allele or "the second commonest base", path)
    span = after if has_header else here
    return SyncSource(
        path=path,
        samples=described.assign(reads=True),
        span=span,
        wanted=wanted_names(locus),
        pools=pools,
        results=results,
        positions=positions,
        allele=allele,
        sex_chromosome=sex_chromosome,
        codes=codes_in_file(path, span, lambda line: _place(line)[1]),
    )


def _place(line: bytes) -> Site:
    chrom, pos, *_ = *line[:1000].decode(errors="replace").split(None, 2), "", ""
    return None, chrom, pos


@dataclass(frozen=True, kw_only=True, eq=False)
class SyncSource(Source):
    pools: int
    results: int  # further columns after theirs
    codes: Codes
    positions: np.ndarray
    allele: str | None
    sex_chromosome: str | None

    def _site(self, line: bytes) -> Site:
        return _place(line)

    def _block(self, batch: list[Record], sites: list[Site], names: list[str]) -> Block:
        fields = [line.split(None, 3) for _, line in batch]
        cells = [own[3] if len(own) == 4 and own[1].isdigit() and len(own[1]) < 19 else b"" for own in fields]
        if self.results:
            cells = [b"".join(own.rsplit(None, self.results)[:1]) for own in cells]
        reads = np.zeros((len(batch), self.pools, 6), np.int32)
        good = read_cells(np.frombuffer(b"".join(cells), np.uint8), np.cumsum([0, *map(len, cells)]), reads)
        if good < len(batch):
            number, line = batch[good]
            raise line_error(
                self.path, number, _fault(line.decode(errors="replace").split(), self.pools, self.results)
            )
        reads = reads[:, self.positions, :4]
        totals = reads.sum(axis=1)
        rows = np.arange(len(reads))
        major, minor = np.argsort(-totals, axis=1, kind="stable").T[:2]
        alleles = {
            name: np.where(totals[rows, base] > 0, BASES[base], ".")
            for name, base in (("allele", minor), ("other_allele", major))
        }
        loci = {"locus": names, "chrom": [site[1] for site in sites], "pos": [int(site[2]) for site in sites]}
        count = reads[rows, :, minor]
        kinds = {
            "inheritance": chromosome_kinds([site[1] for site in sites], self.sex_chromosome, self.codes)
        }
        block = Block(
            pd.DataFrame(loci | alleles | kinds), self.samples, count + reads[rows, :, major], count
        )
        return choose_allele(
            self.path, block, self.allele, [own[2].decode(errors="replace").upper() for own in fields]
        )


def _fault(fields: list[str], pools: int, results: int) -> str:
    if len(fields) != (width := 3 + pools + results):
        return f"{len(fields)} fields where the first line has {width}, ending in {fields[-1][:40]!r}."
    for cell in fields[3 : 3 + pools]:
        if not _CELL.fullmatch(cell):
            return f"the cell {cell[:40]!r} should be six whole numbers, A:T:C:G:N:deletion, or dots."
    return f"the position {fields[1][:40]!r} is not a whole number."
