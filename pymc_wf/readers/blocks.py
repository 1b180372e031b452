"""Many loci typed in the same samples, a block at a time, so that memory is flat in the size of a file."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pymc_wf.readers.sheet import FilePath, Sheet
from pymc_wf.readers.table import read_dates

log = logging.getLogger("pymc_wf")

BLOCK_CELLS = 200_000
MAX_ROWS = 50_000_000


@dataclass
class Block:
    """`n` and `count`, of shape (loci, samples), with a table describing each axis."""

    loci: pd.DataFrame
    samples: pd.DataFrame
    n: np.ndarray
    count: np.ndarray

    def take(self, keep: np.ndarray) -> "Block":
        """The loci marked in `keep`."""
        return Block(self.loci[keep], self.samples, self.n[keep], self.count[keep])

    def tidy(self) -> pd.DataFrame:
        """One row for each locus and sample."""
        rows, columns = np.indices(self.n.shape).reshape(2, -1)
        loci = self.loci.iloc[rows].reset_index(drop=True)
        samples = self.samples.iloc[columns].reset_index(drop=True)
        counts = pd.DataFrame({"n": self.n.ravel(), "count": self.count.ravel()}, dtype=np.int64)
        samples = samples.rename(columns={name: f"{name}_of_sample" for name in [*loci, *counts]})
        frame = pd.concat([loci, counts, samples], axis=1)
        first = [name for name in ("locus", "time", "n", "count", "replicate") if name in frame]
        return frame[first + [name for name in frame if name not in first]]


def gather(path: FilePath, blocks: Iterable[Block], locus: str | Sequence[str] | None) -> pd.DataFrame:
    """The tidy table of all the loci, or of those that `locus` names by name or as chrom:pos."""
    wanted = None if locus is None else {locus} if isinstance(locus, str) else set(locus)
    found: set[str] = set()
    kept, rows = [], 0
    for block in blocks:
        if wanted is not None:
            names = [block.loci["locus"]]
            if "pos" in block.loci:
                names.append(block.loci["chrom"] + ":" + block.loci["pos"].astype(str))
            found.update(*(name[name.isin(wanted)] for name in names))
            block = block.take(np.any([name.isin(wanted) for name in names], axis=0))
        if len(block.loci):
            kept.append(block)
        rows += block.n.size
        if rows > MAX_ROWS:
            raise ValueError(f"{path} makes over {MAX_ROWS:,} rows; choose a `locus`, or use pymc-wf scan.")
    if wanted and wanted - found:
        raise ValueError(f"{path} has no `locus` called {min(wanted - found)!r}; give its name or chrom:pos.")
    if not kept:
        raise ValueError(f"{path} has no loci.")
    loci = pd.concat([block.loci for block in kept], ignore_index=True)
    # Records that share a name are separate loci, and must not be pooled as samples of one.
    repeat = loci.groupby("locus").cumcount()
    if repeat.any():
        log.warning(
            "%s repeats %d locus names; the repeats end in #2, #3 and so on.", path, (repeat > 0).sum()
        )
        loci["locus"] = loci["locus"].where(repeat == 0, loci["locus"] + "#" + (repeat + 1).astype(str))
    n, count = np.vstack([block.n for block in kept]), np.vstack([block.count for block in kept])
    return Block(loci, kept[0].samples, n, count).tidy()


def describe_samples(table: Sheet) -> pd.DataFrame:
    """A sample table's dates, replicates and further columns."""
    described = read_dates(table)
    if "id" in table:
        described["sample"] = table.cells["id"].to_numpy()
    return pd.DataFrame(described | table.extras([*described, "id"]))


def match_samples(path: FilePath, names: Sequence[str], table: Sheet) -> tuple[np.ndarray, pd.DataFrame]:
    """The positions among `names` of the samples that `table` lists, and their description in that order."""
    ids = table.cells["id"]
    listed = ids.isin(names)
    if not listed.any():
        raise ValueError(
            f"No id in {table.path} ({_some(list(ids))}) names a sample of {path} ({_some(names)}); choose "
            "the column that does with `id_column`."
        )
    table.refuse(listed & ids.duplicated(), "id", ", as on an earlier line; give each sample one row.")
    row_of = {name: row for row, name in enumerate(ids)}
    undated = [name for name in names if name not in row_of]
    if undated:
        log.warning(
            "Left out %d samples of %s that are not in %s: %s.",
            len(undated),
            path,
            table.path,
            _some(undated),
        )
    if not listed.all():
        spare = list(ids[~listed])
        log.warning("%d rows of %s name no sample of %s: %s.", len(spare), table.path, path, _some(spare))
    positions = np.array([i for i, name in enumerate(names) if name in row_of])
    used = table.cells.iloc[[row_of[names[i]] for i in positions]]
    return positions, describe_samples(Sheet(table.path, used, table.decimal))


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:4]) + (", ..." if len(names) > 4 else "")
