"""PoPoolation2's sync format: chromosome, position, reference base, then A:T:C:G:N:deletion for each pool."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf._numba import jit_leaf
from pymc_wf.readers.blocks import Block, choose_allele, gather, wanted_names
from pymc_wf.readers.genomes.source import Record, Site, Source
from pymc_wf.readers.ploidy import chromosome_kinds
from pymc_wf.readers.samples import describe_samples, match_samples, read_samples
from pymc_wf.readers.sheets.lines import FilePath, line_error, top_lines
from pymc_wf.readers.sheets.sheet import Sheet, log

BASES = np.array(list("ATCG"), object)
_CELL = re.compile(r"[0-9]{1,9}(?::[0-9]{1,9}){5}|\.(?::\.){5}|[.-]")
_SPACE, _COLON, _DOT, _DASH, _ZERO = b" :.-0"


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
    time_unit: str | None = None,
    **options: Any,
) -> Source:
    """Stream what `read_sync` reads."""
    table = read_samples(samples, need_id=False, **options)
    top = next((item for item in top_lines(path) if item[0].strip() and not item[0].startswith("##")), None)
    if top is None:
        raise ValueError(f"{path} is empty.")
    line, here, after = top
    fields = line.split()
    if len(fields) < 4:
        raise line_error(path, here.line, f"{line.strip()[:80]!r} is not a site or a header of pools.")
    has_header = not fields[1].isdigit() and not any(map(_CELL.fullmatch, fields[3:]))
    if has_header and line.count("\t") >= 3:
        fields = [name.strip() for name in line.strip().split("\t")]
    pools = len(fields) - 3
    positions, described = _pools(
        path, fields[3:] if has_header else None, pools, table, time_unit, bool(options.get("select"))
    )
    log.info("Counting %s at each site of %s.", allele or "the second commonest base", path)
    return SyncSource(
        path=path, samples=described.assign(reads=True), span=after if has_header else here,
        wanted=wanted_names(locus), pools=pools, positions=positions, allele=allele,
        sex_chromosome=sex_chromosome,
    )  # fmt: skip


def _pools(
    path: FilePath, header: list[str] | None, pools: int, table: Sheet, time_unit: str | None, selected: bool
) -> tuple[np.ndarray, pd.DataFrame]:
    """Which pools the table describes, and their description."""
    if "id" in table:
        ids = pd.Series(table.text("id"), dtype=object)
        if ids.str.fullmatch("[0-9]+").all() and not (header and ids.isin(header).all()):
            numbers = [str(i + 1) for i in range(pools)]
            table.refuse(~ids.isin(numbers), "id", f", but the pools of {path} are numbered 1 to {pools}.")
            return match_samples(path, numbers, table, time_unit)
        if header:
            if len(set(header)) < pools:
                raise ValueError(
                    f"{path}: the header repeats a name; number the pools from 1 in {table.path}."
                )
            return match_samples(path, header, table, time_unit)
    if len(table) != pools:
        raise ValueError(
            f"{path} has {pools} pools but {table.path} has {len(table)} rows{' selected' * selected}; give "
            "one row for each pool in order, or an id column of pool numbers."
        )
    table.note(f"Took the rows of {table.path} as the pools of {path} in order.", logging.INFO)
    return describe_samples(table, time_unit)


@dataclass(frozen=True, kw_only=True, eq=False)
class SyncSource(Source):
    pools: int
    positions: np.ndarray
    allele: str | None
    sex_chromosome: str | None

    def _site(self, line: bytes) -> Site:
        chrom, pos, *_ = *line[:1000].decode(errors="replace").split(None, 2), "", ""
        return None, chrom, pos

    def _block(self, batch: list[Record], sites: list[Site], names: list[str]) -> Block:
        fields = [line.split(None, 3) for _, line in batch]
        cells = [own[3] if len(own) == 4 and own[1].isdigit() and len(own[1]) < 19 else b"" for own in fields]
        reads = np.zeros((len(batch), self.pools, 6), np.int32)
        good = _read_cells(np.frombuffer(b"".join(cells), np.uint8), np.cumsum([0, *map(len, cells)]), reads)
        if good < len(batch):
            number, line = batch[good]
            raise line_error(self.path, number, _fault(line.decode(errors="replace").split(), self.pools))
        reads = reads[:, self.positions, :4]
        totals, rows = reads.sum(axis=1), np.arange(len(reads))
        major, minor = np.argsort(-totals, axis=1, kind="stable").T[:2]
        alleles = {
            name: np.where(totals[rows, base] > 0, BASES[base], ".")
            for name, base in (("allele", minor), ("other_allele", major))
        }
        loci = {"locus": names, "chrom": [site[1] for site in sites], "pos": [int(site[2]) for site in sites]}
        count = reads[rows, :, minor]
        kinds = {"inheritance": chromosome_kinds(loci["chrom"], self.sex_chromosome)}
        block = Block(
            pd.DataFrame(loci | alleles | kinds), self.samples, count + reads[rows, :, major], count
        )
        return choose_allele(
            self.path, block, self.allele, [own[2].decode(errors="replace").upper() for own in fields]
        )


@jit_leaf
def _read_cells(text: np.ndarray, bounds: np.ndarray, reads: np.ndarray) -> int:
    """Fill `reads`, of shape (lines, pools, 6), and return the number of lines before the first bad one."""
    for line in range(len(reads)):
        at, end, pool = bounds[line], bounds[line + 1], 0
        while at < end:
            if pool == reads.shape[1]:
                return line
            start, base, digits, dots = at, 0, 0, 0
            while at < end and text[at] > _SPACE:
                if _ZERO <= text[at] < _ZERO + 10 and digits < 9:
                    reads[line, pool, base] = 10 * reads[line, pool, base] + (text[at] - _ZERO)
                    digits += 1
                elif text[at] == _COLON and digits and base < 5:
                    base, digits = base + 1, 0
                elif (text[at] == _DOT or text[at] == _DASH) and not digits:
                    dots, digits = dots + 1, 9
                else:
                    return line
                at += 1
            if not ((base == 5 and digits and dots % 6 == 0) or (dots and at == start + 1)):
                return line
            pool += 1
            while at < end and text[at] <= _SPACE:
                at += 1
        if pool < reads.shape[1]:
            return line
    return len(reads)


def _fault(fields: list[str], pools: int) -> str:
    if len(fields) != pools + 3:
        return f"{len(fields)} fields where the first line has {pools + 3}, ending in {fields[-1][:40]!r}."
    for cell in fields[3:]:
        if not _CELL.fullmatch(cell):
            return f"the cell {cell[:40]!r} should be six whole numbers, A:T:C:G:N:deletion, or dots."
    return f"the position {fields[1][:40]!r} is not a whole number."
