"""PoPoolation2's sync format: chromosome, position, reference base, then A:T:C:G:N:deletion for each pool."""

import logging
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np
import pandas as pd

from pymc_wf.readers.blocks import BLOCK_CELLS, Block, describe_samples, gather, match_samples
from pymc_wf.readers.layout import text_lines
from pymc_wf.readers.sheet import FilePath, Sheet
from pymc_wf.readers.table import read_samples

log = logging.getLogger("pymc_wf")

BASES = np.array(list("ATCG"))
_READS = r"[0-9]{1,9}+"
_CELL = re.compile(rf"{_READS}:{_READS}:{_READS}:{_READS}:{_READS}:{_READS}|\.(?::\.){{5}}")
_BARE_MISSING = re.compile(r"(?<!\S)[.-](?!\S)")


def read_sync(
    path: FilePath,
    samples: FilePath | pd.DataFrame,
    *,
    locus: str | Sequence[str] | None = None,
    **columns: str | None,
) -> pd.DataFrame:
    """Read a plain or gzipped sync file, with or without a header.

    At each site the second commonest base over all the pools is counted, and `n` is the reads of the two
    commonest: read depth, not chromosomes, so fit it with a `pool_size`. A cell of dots or zeros has n = 0.

    Parameters
    ----------
    samples : path or DataFrame
        A table with each pool's `time`, and optionally `replicate`. Its `id` column gives the pool's name in
        the header or its number from 1; without one, its rows are the pools in order.
    locus : str or list of str
        Keep only these sites, as chrom:pos.
    **columns : str
        ``id_column``, ``time_column`` and so on, and the other options of `read_table`, for `samples`.

    Returns
    -------
    DataFrame with a row for each site and pool. `allele` is the base counted, `other_allele` the commonest.
    """
    return gather(path, sync_blocks(path, samples, **columns), locus)


def sync_blocks(path: FilePath, samples: FilePath | pd.DataFrame, **columns: str | None) -> Iterator[Block]:
    """Stream what `read_sync` reads."""
    table = read_samples(samples, need_id=False, **columns)
    lines = ((i, line) for i, line in enumerate(text_lines(path), 1) if line.strip() and line[:2] != "##")
    first = next(lines, None)
    if first is None:
        raise ValueError(f"{path} is empty.")
    fields = first[1].split()
    if len(fields) < 4:
        raise ValueError(
            f"{path}, line {first[0]}: {first[1].strip()[:80]!r} is not a site or a header of pools."
        )
    has_header = not fields[1].isdigit() and not any(map(_CELL.fullmatch, fields[3:]))
    pools = len(fields) - 3
    positions, described = _pools(path, fields[3:] if has_header else None, pools, table)
    sites = lines if has_header else chain([first], lines)
    log.info("Counting the second commonest base at each site of %s, against the commonest.", path)
    total = unused = 0
    while batch := list(islice(sites, max(BLOCK_CELLS // pools, 1))):
        loci, reads = _parse(path, batch, pools)
        reads = reads[:, positions]
        order = np.argsort(-reads[..., :4].sum(axis=1), axis=1, kind="stable")
        major, minor = (np.take_along_axis(reads, order[:, None, [rank]], axis=2)[..., 0] for rank in (0, 1))
        loci["allele"] = np.where(minor.any(axis=1), BASES[order[:, 1]], ".")
        loci["other_allele"] = np.where(major.any(axis=1), BASES[order[:, 0]], ".")
        total += reads.sum()
        unused += reads.sum() - major.sum() - minor.sum()
        yield Block(loci, described, major + minor, minor)
    if unused:
        log.info("%d of %d reads were a third base, N or a deletion, and are not in n.", unused, total)


def _pools(
    path: FilePath, header: list[str] | None, pools: int, table: Sheet
) -> tuple[np.ndarray, pd.DataFrame]:
    """Which pools the table describes, and their description."""
    if "id" in table:
        ids = table.cells["id"]
        if ids.str.fullmatch("[0-9]+").all() and not (header and ids.isin(header).all()):
            numbers = [str(i + 1) for i in range(pools)]
            table.refuse(~ids.isin(numbers), "id", f", but the pools of {path} are numbered 1 to {pools}.")
            return match_samples(path, numbers, table)
        if header:
            if len(set(header)) < pools:
                raise ValueError(
                    f"{path}: the header repeats a name; number the pools from 1 in {table.path}."
                )
            return match_samples(path, header, table)
    if len(table.cells) != pools:
        raise ValueError(
            f"{path} has {pools} pools but {table.path} has {len(table.cells)} rows; give one row for each "
            "pool in order, or an id column of pool numbers."
        )
    log.info("Taking the rows of %s as the pools of %s in order.", table.path, path)
    return np.arange(pools), describe_samples(table)


def _parse(path: FilePath, batch: list[tuple[int, str]], pools: int) -> tuple[pd.DataFrame, np.ndarray]:
    """The sites, and their reads with shape (sites, pools, 6)."""
    site = re.compile(rf"\s*(\S+)\s+([0-9]{{1,18}})\s+\S+((?:\s++(?:{_CELL.pattern})){{{pools}}})\s*")
    loci, cells = [], []
    for number, line in batch:
        match = site.fullmatch(line) or site.fullmatch(_fill_missing(line))
        if match is None:
            raise ValueError(f"{path}, line {number}: {_fault(_fill_missing(line).split(), pools)}")
        loci.append((f"{match[1]}:{match[2]}", match[1], int(match[2])))
        cells.append(match[3])
    reads = np.fromstring("".join(cells).replace(":", " ").replace(".", "0"), dtype=np.int64, sep=" ")
    return pd.DataFrame(loci, columns=["locus", "chrom", "pos"]), reads.reshape(len(batch), pools, 6)


def _fill_missing(line: str) -> str:
    return _BARE_MISSING.sub("0:0:0:0:0:0", line)


def _fault(fields: list[str], pools: int) -> str:
    if len(fields) != pools + 3:
        return f"{len(fields)} fields where the first line has {pools + 3}, ending in {fields[-1][:40]!r}."
    for cell in fields[3:]:
        if not _CELL.fullmatch(cell):
            return f"the cell {cell[:40]!r} should be six whole numbers, A:T:C:G:N:deletion, or dots."
    return f"the position {fields[1][:40]!r} is not a whole number."
