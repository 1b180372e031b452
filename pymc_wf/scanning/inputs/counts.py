"""The counts of many loci, in the cells of a panel."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.inputs.reads import WORTH, expected_copies

# The least minor frequency that a scan learns from, as rarer alleles are often filtered or miscalled.
COMMON = 0.05
TYPICAL_LOCI = 2000  # which show the range of sample sizes
TYPICAL_BYTES = 60_000_000  # but no more than this, as every task of a calibration is sent them

Axis: TypeAlias = int | slice | list[int] | np.ndarray
Index: TypeAlias = Axis | tuple[Axis, ...]


@dataclass(frozen=True)
class CellCounts:
    """`n` and `found` have the shape (loci, replicates, slots). An invalid locus has n = −1 throughout.

    Where there are `reads`, which that module describes, `found` has the copies that they lead one to expect.
    """

    n: Ints
    found: np.ndarray
    reads: np.ndarray | None = None

    @staticmethod
    def of(n: Ints, found: Ints, reads: np.ndarray | None) -> "CellCounts":
        """From calls, which any `reads` overrule."""
        if reads is None:
            return CellCounts(n, found)
        flat = len(n), n.shape[1] * n.shape[2]
        copies = expected_copies(n.reshape(flat), found.reshape(flat), reads.reshape(*flat, 4))
        return CellCounts(n, copies.reshape(n.shape), reads)

    def __len__(self) -> int:
        return len(self.n)

    def _arrays(self) -> list[np.ndarray]:
        return [self.n, self.found] if self.reads is None else [self.n, self.found, self.reads]

    def __getitem__(self, index: Index) -> "CellCounts":
        return CellCounts(*(cells[index] for cells in self._arrays()))

    @staticmethod
    def join(pieces: list["CellCounts"]) -> "CellCounts":
        """This empties the list as it goes, so that no locus is in memory twice."""
        end = sum(map(len, pieces))
        whole = [
            np.empty((end, *alike[0].shape[1:]), np.result_type(*{cells.dtype for cells in alike}))
            for alike in zip(*(piece._arrays() for piece in pieces), strict=True)
        ]
        while pieces:
            piece = pieces.pop()
            for target, cells in zip(whole, piece._arrays(), strict=True):
                target[end - len(piece) : end] = cells
            end -= len(piece)
        return CellCounts(*whole)

    def packed(self) -> "CellCounts":
        """Valid calls, in the narrowest type that holds them. `unpacked` widens them again."""
        kind = np.min_scalar_type(-1 - self.n.max(initial=0))
        return self._as_types(kind, kind if self.reads is None else np.float32)

    def unpacked(self) -> "CellCounts":
        return self._as_types(np.int64, np.int64 if self.reads is None else np.float64)

    def _as_types(self, n: DTypeLike, found: DTypeLike) -> "CellCounts":
        return CellCounts(self.n.astype(n, copy=False), self.found.astype(found, copy=False), self.reads)

    def each_replicate(self) -> "CellCounts":
        """With each replicate as a locus of its own."""
        return CellCounts(*(cells.reshape(-1, 1, *cells.shape[2:]) for cells in self._arrays()))

    def without(self, cells: np.ndarray) -> "CellCounts":
        """With no calls in these cells (replicates, slots)."""
        if self.reads is None:
            return CellCounts(self.n * ~cells, self.found * ~cells)
        calls = np.rint(self.found * ~cells).astype(np.int64)
        return CellCounts.of(self.n * ~cells, calls, self.reads * ~cells[..., None])

    def calls(self) -> "CellCounts":
        """Only the samples that have no reads, unpacked."""
        if self.reads is None:
            return self.unpacked()
        called = self.reads[..., WORTH] == 0
        return CellCounts(self.n * called, self.found * called).unpacked()

    def worth(self) -> np.ndarray:
        """The number of sure calls that would say as much as each sample."""
        if self.reads is None:
            return self.n.astype(np.int64, copy=False)
        return np.where(self.reads[..., WORTH] > 0, self.reads[..., WORTH], self.n)

    def spread(self, most: int) -> "CellCounts":
        """At most so many of the loci, evenly spaced."""
        return self if len(self) <= most else self[np.arange(most) * len(self) // most]

    def common(self, most: int | None = None) -> "CellCounts":
        """The loci with a `COMMON` minor allele; at most so many, evenly spaced."""
        rows = np.flatnonzero(self.minor_frequency() >= COMMON)
        return self[rows if most is None or len(rows) <= most else rows[np.arange(most) * len(rows) // most]]

    def typical(self) -> "CellCounts":
        """Some of the loci, whose sample sizes stand for all."""
        size = sum(cells[:1].nbytes for cells in self._arrays())
        return self.spread(min(TYPICAL_LOCI, TYPICAL_BYTES // max(size, 1) + 1))

    def frequency(self) -> Floats:
        """The allele's share of all calls; NaN if there are none."""
        total = self.n.sum(axis=(1, 2))
        return self.found.sum(axis=(1, 2)) / np.where(total > 0, total, np.nan)

    def minor_frequency(self) -> Floats:
        total = self.n.sum(axis=(1, 2))
        found = self.found.sum(axis=(1, 2))
        return np.minimum(found, total - found) / np.maximum(total, 1)

    def first_slots(self) -> Ints:
        """Of each replicate, its first slot with a call, or the last slot if it has none."""
        called = self.n > 0
        called[..., -1] = True
        return called.argmax(axis=2)
