"""The samples that all loci of a scan share, laid out by replicate and date, and the loci's counts."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf._numba import jit
from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.inputs.reads import WORTH, as_reads, expected_copies
from pymc_wf.study.design import Design
from pymc_wf.study.options import Options

OK = "ok"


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

    def __getitem__(self, index: Any) -> "CellCounts":
        return CellCounts(*(cells[index] for cells in self._arrays()))

    @staticmethod
    def join(pieces: list["CellCounts"]) -> "CellCounts":
        return CellCounts(*map(np.concatenate, zip(*(piece._arrays() for piece in pieces), strict=True)))

    def packed(self) -> "CellCounts":
        """Valid calls, in the narrowest type that holds them."""
        kind = np.min_scalar_type(-1 - self.n.max(initial=0))
        return CellCounts(self.n.astype(kind), self.found.astype(kind))

    def each_replicate(self) -> "CellCounts":
        """With each replicate as a locus of its own."""
        return CellCounts(*(cells.reshape(-1, 1, *cells.shape[2:]) for cells in self._arrays()))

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
        total, found = self.n.sum(axis=(1, 2)), self.found.sum(axis=(1, 2))
        return np.minimum(found, total - found) / np.maximum(total, 1)

    def first_slots(self) -> Ints:
        """Of each replicate, its first slot with a call, or the last slot if it has none."""
        called = self.n > 0
        called[..., -1] = True
        return called.argmax(axis=2)


@dataclass(frozen=True)
class Panel:
    """A slot is a date, oldest first. A replicate's samples of one date share it if their calls add up."""

    times: Floats  # (slots,), in diffusion units
    pools: Ints  # (replicates, slots): chromosomes, or 0 for no pool
    errors: Floats  # (2, replicates, slots): towards the allele and away; only pools' differ by replicate
    cells: Ints  # for each sample, replicate × slots + slot, or −1 if it is not used
    replicates: pd.DataFrame  # each one's name, and its `group` if the option `by` gives one
    ancestry: Floats | None = None  # (slots, ancestries), if that varies; a slot then has one mixture
    has_reads: bool = False  # whether the loci come with genotype likelihoods

    @staticmethod
    def of(samples: pd.DataFrame, design: Design, has_reads: bool = False) -> "Panel":
        used = design.used(samples)
        pools, rates = design.pool_sizes(samples)[used], np.array(design.errors(samples))[:, used]
        given = {"replicate": "replicate", "group": design.options.by}
        names = pd.DataFrame({name: samples.get(column, 0) for name, column in given.items()}, samples.index)
        names, ancestry = names[used], design.ancestry(samples[used])
        replicate = names.groupby(list(names), dropna=False, sort=False).ngroup().to_numpy()
        replicates = names.drop_duplicates().reset_index(drop=True)
        _refuse_combinations(design.options, pools.any(), len(replicates), ancestry is not None, has_reads)
        keys = [design.to_time(samples["time"].to_numpy(float)[used])]
        if not (apart := bool(pools.any() or design.options.overdispersion)):
            keys += [*rates, *(() if ancestry is None else ancestry[1].T)]
        if apart or has_reads:
            keys.append(pd.Series(replicate).groupby([replicate, *keys]).cumcount().to_numpy())
        slot = pd.Series(replicate).groupby(keys).ngroup().to_numpy()
        first, cells = np.unique(slot, return_index=True)[1], np.full(len(samples), -1)
        sizes = np.zeros((len(replicates), len(first)), np.int64)
        errors = np.repeat(rates[:, None, first], len(replicates), axis=1)
        sizes[replicate, slot], errors[:, replicate, slot] = pools, rates
        cells[used] = replicate * len(first) + slot
        shares = None if ancestry is None else ancestry[1][first]
        return Panel(keys[0][first], sizes, errors, cells, replicates, shares, has_reads)

    def only(self, rows: Ints) -> "Panel":
        """The panel of some replicates, for counts that are already arranged."""
        return replace(
            self, pools=self.pools[rows], errors=self.errors[:, rows], replicates=self.replicates.iloc[rows]
        )

    def mean_errors(self, counts: CellCounts) -> tuple[float, float]:
        calls = counts.n.sum(axis=0)
        towards, away = (self.errors * calls).sum(axis=(1, 2)) / np.maximum(calls.sum(), 1)
        return towards, away

    def arrange(self, n: np.ndarray, found: np.ndarray, likelihoods: np.ndarray | None = None) -> CellCounts:
        """Lay out a block's counts, of the shape (loci, samples)."""
        arranged, shape = np.zeros((2, len(n), self.pools.size), np.int64), (len(n), *self.pools.shape)
        _add_up(np.ascontiguousarray(n), np.ascontiguousarray(found), self.cells, *arranged)
        reads = None
        if self.has_reads:
            sample = np.zeros(self.pools.size, np.int64)  # a cell that has none also has n = 0
            sample[self.cells[self.cells >= 0]] = np.flatnonzero(self.cells >= 0)
            given = np.full((*n.shape, 3), np.nan) if likelihoods is None else likelihoods
            reads = as_reads(arranged[0], np.ascontiguousarray(given, np.float32), sample).reshape(*shape, 4)
        elif likelihoods is not None:
            raise ValueError("Only some blocks have genotype likelihoods; give the others NaN for them.")
        return CellCounts.of(arranged[0].reshape(shape), arranged[1].reshape(shape), reads)

    def has_span(self, counts: CellCounts, linked_starts: bool) -> np.ndarray:
        """Whether each locus has calls of two dates: in one replicate, unless their starts are linked."""
        called = np.asarray((counts.n > 0).any(axis=1, keepdims=True) if linked_starts else counts.n > 0)
        spans = self.times[::-1][called[..., ::-1].argmax(axis=2)] - self.times[called.argmax(axis=2)]
        return ((spans > 0) & called.any(axis=2)).any(axis=1)

    def screen(self, counts: CellCounts, linked_starts: bool) -> np.ndarray:
        """Each locus's status before it is fitted. With `linked_starts`, replicates may share a founder."""
        total, found = counts.n.sum(axis=(1, 2)), counts.found.sum(axis=(1, 2))
        reasons = {
            "invalid sample": total < 0,
            "no calls": total == 0,
            "monomorphic": (found < 0.5) | (found > total - 0.5),
            "one date": ~self.has_span(counts, linked_starts),
        }
        return np.array([*reasons, OK], object)[np.argmax([*reasons.values(), total == total], axis=0)]


def _refuse_combinations(options: Options, pools: bool, replicates: int, ancestry: bool, reads: bool) -> None:
    correlated = {"pools": pools, "`overdispersion`": options.overdispersion}
    others = {"replicates or `by`": replicates > 1, "`mutation_rate`": np.any(options.mutation_rate)}
    for subject, present, met in (
        ("ancestry", ancestry, correlated | others),
        ("genotype likelihoods", reads, correlated),
    ):
        for name in filter(met.get, met) if present else ():
            raise ValueError(f"A scan cannot model {subject} together with {name}; leave one of them out.")


@jit
def _add_up(n: np.ndarray, found: np.ndarray, cells: Ints, total_n: Ints, total_found: Ints) -> None:
    for i in range(len(n)):
        for j, cell in enumerate(cells):
            size, count = n[i, j], found[i, j]
            if cell < 0:
                continue
            if not (0 <= count <= size <= 2**53 and size == int(size) and count == int(count)):
                total_n[i], total_found[i] = -1, 0
                break
            total_n[i, cell] += int(size)
            total_found[i, cell] += int(count)
