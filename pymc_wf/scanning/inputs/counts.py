"""The counts of many loci, in the cells of a panel."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.inputs.reads import WORTH, expected_copies

# The least minor frequency that a scan learns from, as rarer alleles are often filtered or miscalled.
COMMON = 0.05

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
        return CellCounts(*map(np.concatenate, zip(*(piece._arrays() for piece in pieces), strict=True)))

    def packed(self) -> "CellCounts":
        """Valid calls, in the narrowest type that holds them. `unpacked` widens them again."""
        if self.reads is not None:
            return self
        kind = np.min_scalar_type(-1 - self.n.max(initial=0))
        return CellCounts(self.n.astype(kind, copy=False), self.found.astype(kind, copy=False))

    def unpacked(self) -> "CellCounts":
        if self.reads is not None:
            return self
        return CellCounts(self.n.astype(np.int64, copy=False), self.found.astype(np.int64, copy=False))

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
        """Only the samples that have no reads."""
        if self.reads is None:
            return self
        called = self.reads[..., WORTH] == 0
        return CellCounts(self.n * called, self.found.astype(np.int64) * called)

    def worth(self) -> np.ndarray:
        """The number of sure calls that would say as much as each sample."""
        if self.reads is None:
            return self.n
        return np.where(self.reads[..., WORTH] > 0, self.reads[..., WORTH], self.n)

    def spread(self, most: int) -> "CellCounts":
        """At most so many of the loci, evenly spaced."""
        return self if len(self) <= most else self[np.arange(most) * len(self) // most]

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
