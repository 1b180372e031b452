"""The samples that all loci of a scan share, laid out by replicate and date, and the loci's counts."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf._numba import jit
from pymc_wf.model.process import Floats, Ints
from pymc_wf.study.design import Design

OK = "ok"


@dataclass(frozen=True)
class Counts:
    """`n` and `found` have the shape (loci, replicates, slots). An invalid locus has n = −1 throughout."""

    n: Ints
    found: Ints

    def __len__(self) -> int:
        return len(self.n)

    def __getitem__(self, index: Any) -> "Counts":
        return Counts(self.n[index], self.found[index])

    @staticmethod
    def join(pieces: list["Counts"]) -> "Counts":
        return Counts(np.concatenate([c.n for c in pieces]), np.concatenate([c.found for c in pieces]))

    def spread(self, most: int) -> "Counts":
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
    """A slot is a date, oldest first. A replicate's samples of one date share it, unless they are pools."""

    times: Floats  # (slots,), in diffusion units
    pools: Ints  # (replicates, slots): chromosomes, or 0 for no pool
    cells: Ints  # for each sample, replicate × slots + slot, or −1 if it is not used
    replicates: pd.DataFrame  # each one's name, and its `group` if the option `by` gives one
    ancestry: Floats | None = None  # (slots, ancestries), if that varies; a slot then has one mixture

    @staticmethod
    def of(samples: pd.DataFrame, design: Design) -> "Panel":
        used, pools = design.used(samples), design.pool_sizes(samples)
        given = {"replicate": "replicate", "group": design.options.by}
        names = pd.DataFrame({name: samples.get(column, 0) for name, column in given.items()}, samples.index)[
            used
        ]
        replicate = names.groupby(list(names), dropna=False, sort=False).ngroup().to_numpy()
        replicates = names.drop_duplicates().reset_index(drop=True)
        table = pd.DataFrame({"time": design.to_time(samples["time"].to_numpy(float)[used]), "tie": 0})
        if (ancestry := design.ancestry(samples[used])) is not None:
            _require_plain(design, pools, replicates)
            table["tie"] = np.unique(ancestry[1], axis=0, return_inverse=True)[1].ravel()
        elif pools[used].any() or getattr(design.options, "overdispersion", 0):
            table["tie"] = table.groupby([replicate, table["time"]]).cumcount()
        slot = table.groupby(["time", "tie"]).ngroup().to_numpy()
        times, cells = np.empty(slot.max() + 1), np.full(len(samples), -1)
        sizes = np.zeros((len(replicates), len(times)), np.int64)
        times[slot], sizes[replicate, slot] = table["time"], pools[used]
        cells[used] = replicate * len(times) + slot
        shares = None if ancestry is None else ancestry[1][np.unique(slot, return_index=True)[1]]
        return Panel(times, sizes, cells, replicates, shares)

    def only(self, rows: Ints) -> "Panel":
        """The panel of some replicates, for counts that are already arranged."""
        return replace(self, pools=self.pools[rows], replicates=self.replicates.iloc[rows])

    def arrange(self, n: np.ndarray, found: np.ndarray) -> Counts:
        """Lay out counts of the shape (loci, samples)."""
        arranged = np.zeros((2, len(n), self.pools.size), np.int64)
        _add_up(np.ascontiguousarray(n), np.ascontiguousarray(found), self.cells, *arranged)
        return Counts(*arranged.reshape(2, len(n), *self.pools.shape))

    def has_span(self, counts: Counts, linked_starts: bool) -> np.ndarray:
        """Whether each locus has calls of two dates: in one replicate, unless their starts are linked."""
        called = (counts.n > 0).any(axis=1, keepdims=True) if linked_starts else counts.n > 0
        spans = self.times[::-1][called[..., ::-1].argmax(axis=2)] - self.times[called.argmax(axis=2)]
        return ((spans > 0) & called.any(axis=2)).any(axis=1)

    def screen(self, counts: Counts, linked_starts: bool) -> np.ndarray:
        """Each locus's status before it is fitted. With `linked_starts`, replicates may share a founder."""
        total, found = counts.n.sum(axis=(1, 2)), counts.found.sum(axis=(1, 2))
        reasons = {
            "invalid sample": total < 0,
            "no calls": total == 0,
            "monomorphic": (found == 0) | (found == total),
            "one date": ~self.has_span(counts, linked_starts),
        }
        return np.array([*reasons, OK], object)[np.argmax([*reasons.values(), total == total], axis=0)]


def _require_plain(design: Design, pools: Ints, replicates: pd.DataFrame) -> None:
    options = design.options
    met = {
        "pools": pools.any(),
        "replicates or `by`": len(replicates) > 1,
        "`mutation_rate`": np.any(options.mutation_rate),
    }
    for name in filter(met.get, met):
        raise ValueError(f"A scan cannot model ancestry together with {name}; leave one of them out.")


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
