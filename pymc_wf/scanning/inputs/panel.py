"""The samples that all loci of a scan share, laid out by replicate and date."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.inputs.adding import add_up
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.inputs.reads import as_reads
from pymc_wf.study.design import Design
from pymc_wf.study.options import Options

OK = "ok"
OLDEST = "the oldest samples"
YOUNGEST = "the youngest samples"
FEW_OLDEST = 0.05  # if the oldest date has a smaller share of the samples, its batch takes in later dates


@dataclass(frozen=True)
class Panel:
    """A slot is a date, oldest first. A replicate's samples of one date share it if their calls add up."""

    times: Floats  # (slots,), in diffusion units
    pools: Ints  # (replicates, slots): chromosomes, or 0 for no pool
    errors: Floats  # (2, replicates, slots): towards the allele and away; only pools' differ by replicate
    cells: Ints  # for each sample, replicate × slots + slot, or −1 if it is not used
    replicates: pd.DataFrame  # each one's name, and its `group` if the option `by` gives one
    batches: Ints  # (replicates, slots): each cell's place in `batch_names`, or −1 if it is in no batch
    batch_names: tuple[str, ...]  # as a status words them
    ancestry: Floats | None = None  # (slots, ancestries), if that varies; a slot then has one mixture
    covariates: Floats | None = None  # (slots, covariates), standardised
    axes: Floats | None = None  # (slots, axes): the loadings that were learned, in the angle
    has_reads: bool = False  # whether the loci come with genotype likelihoods

    @staticmethod
    def of(
        samples: pd.DataFrame, design: Design, has_reads: bool = False, each_sample: bool = False
    ) -> "Panel":
        """With `each_sample`, no two samples share a cell."""
        used = design.used(samples)
        pools = design.pool_sizes(samples)[used]
        rates = np.array(design.errors(samples))[:, used]
        given = {"replicate": "replicate", "group": design.options.by}
        names = pd.DataFrame({name: samples.get(column, 0) for name, column in given.items()}, samples.index)
        names = names[used]
        ancestry = design.ancestry(samples[used])
        shares = None if ancestry is None else ancestry[1]
        covariates = None
        replicate = names.groupby(list(names), dropna=False, sort=False).ngroup().to_numpy()
        replicates = names.drop_duplicates().reset_index(drop=True)
        _refuse_combinations(design.options, pools.any(), len(replicates), ancestry is not None, has_reads)
        times = design.to_time(samples["time"].to_numpy(float)[used])
        batch, batch_names = _batches(samples[used].get("batch"), times)
        correlated = bool(pools.any() or design.options.overdispersion)

        keys = [times]  # samples that agree in all of these share a slot
        if not correlated:
            keys += [batch, *rates]
            keys += [column for table in (shares, covariates) if table is not None for column in table.T]
        if correlated or has_reads or each_sample:
            keys.append(pd.Series(replicate).groupby([replicate, *keys]).cumcount().to_numpy())
        slot = pd.Series(replicate).groupby(keys).ngroup().to_numpy()
        first = np.unique(slot, return_index=True)[1]

        cells = np.full(len(samples), -1)
        cells[used] = replicate * len(first) + slot
        sizes = np.zeros((len(replicates), len(first)), np.int64)
        sizes[replicate, slot] = pools
        errors = np.repeat(rates[:, None, first], len(replicates), axis=1)
        errors[:, replicate, slot] = rates
        batches = np.full_like(sizes, -1)
        batches[replicate, slot] = batch
        return Panel(
            times=times[first],
            pools=sizes,
            errors=errors,
            cells=cells,
            replicates=replicates,
            batches=batches,
            batch_names=batch_names,
            ancestry=None if shares is None else shares[first],
            covariates=None if covariates is None else covariates[first],
            has_reads=has_reads,
        )

    @property
    def structured(self) -> bool:
        """Whether samples of one date differ in their frequency, which only the Laplace fit allows for."""
        return any(table is not None for table in (self.ancestry, self.covariates, self.axes))

    @property
    def first_date(self) -> np.ndarray:
        """Which slots have it."""
        return self.times == self.times[0]

    @property
    def shares(self) -> Floats:
        """Each slot's ancestry; one population is one ancestry."""
        return np.ones((len(self.times), 1)) if self.ancestry is None else self.ancestry

    def only(self, rows: Ints) -> "Panel":
        """The panel of some replicates, for counts that are already arranged."""
        return replace(
            self,
            pools=self.pools[rows],
            errors=self.errors[:, rows],
            replicates=self.replicates.iloc[rows],
            batches=self.batches[rows],
        )

    def with_one_base(self, counts: CellCounts) -> tuple["Panel", CellCounts]:
        """With all the samples of the first date added up in one cell, and these counts likewise."""
        first = np.broadcast_to(self.first_date, self.pools.shape)
        held = np.isin(np.arange(first.size), self.cells).reshape(first.shape) & first
        base = np.unravel_index(held.argmax(), held.shape)
        pools = np.where(first, 0, self.pools)
        pools[base] = self.pools[held].sum() if self.pools[held].all() else 0
        errors = self.errors.copy()
        errors[:, *base] = self.errors[:, held].mean(axis=1)
        cells = np.where(np.isin(self.cells, np.flatnonzero(held)), held.argmax(), self.cells)
        added = counts.without(first)
        added.n[:, *base] = counts.n[:, first].sum(axis=1)
        added.found[:, *base] = counts.found[:, first].sum(axis=1)
        return replace(self, pools=pools, errors=errors, cells=cells), added

    def mean_errors(self, counts: CellCounts) -> tuple[float, float]:
        calls = counts.n.sum(axis=0)
        towards, away = (self.errors * calls).sum(axis=(1, 2)) / np.maximum(calls.sum(), 1)
        return towards, away

    def arrange(self, n: np.ndarray, found: np.ndarray, likelihoods: np.ndarray | None = None) -> CellCounts:
        """Lay out a block's counts, of the shape (loci, samples)."""
        arranged = np.zeros((2, len(n), self.pools.size), np.int64)
        shape = (len(n), *self.pools.shape)
        add_up(np.ascontiguousarray(n), np.ascontiguousarray(found), self.cells, *arranged)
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
        total = counts.n.sum(axis=(1, 2))
        found = counts.found.sum(axis=(1, 2))
        reasons = {
            "invalid sample": total < 0,
            "no calls": total == 0,
            "monomorphic": (found < 0.5) | (found > total - 0.5),
            "one date": ~self.has_span(counts, linked_starts),
        }
        return np.select(list(reasons.values()), list(reasons), OK).astype(object)


def _batches(stated: pd.Series | None, times: Floats) -> tuple[Ints, tuple[str, ...]]:
    """Each sample's batch, or −1, and their names. By default they are the oldest and youngest."""
    if stated is not None and stated.nunique() > 1:
        codes, names = pd.factorize(stated)
        return codes, tuple(f"batch {name}" for name in names)
    dates = np.unique(times)
    if len(dates) < 3:  # the other samples would not make a series
        return np.full(len(times), -1), ()
    oldest = times <= min(np.quantile(times, FEW_OLDEST, method="lower"), dates[-3])
    return np.select([oldest, times == dates[-1]], [0, 1], -1), (OLDEST, YOUNGEST)


def _refuse_combinations(options: Options, pools: bool, replicates: int, ancestry: bool, reads: bool) -> None:
    correlated = {"pools": pools, "`overdispersion`": options.overdispersion}
    others = {"replicates or `by`": replicates > 1, "`mutation_rate`": np.any(options.mutation_rate)}
    for subject, present, met in (
        ("ancestry", ancestry, correlated | others),
        ("genotype likelihoods", reads, correlated),
    ):
        for name in filter(met.get, met) if present else ():
            raise ValueError(f"A scan cannot model {subject} together with {name}; leave one of them out.")
