"""The samples that all loci of a scan share, laid out by replicate and date."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pymc_wf.model.process import Floats, Ints
from pymc_wf.readers.samples import ERROR_ROLES
from pymc_wf.scanning.inputs.adding import add_up
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.inputs.reads import as_reads
from pymc_wf.study.columns import group_column, in_window
from pymc_wf.study.model import Model
from pymc_wf.study.options import Options
from pymc_wf.study.samples import Samples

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
    replicates: pd.DataFrame  # each one's `name`, and its `group` if the option `by` gives one
    batches: Ints  # (replicates, slots): each cell's place in `batch_names`, or −1 if it is in no batch
    batch_names: tuple[str, ...]  # as a status words them
    ancestry: Floats | None = None  # (slots, ancestries), if that varies; a slot then has one mixture
    covariates: Floats | None = None  # (slots, covariates), standardised
    axes: Floats | None = None  # (slots, axes): the loadings that were learned, in the angle
    kinship: Floats | None = None  # (slots, ·): more of them, which stand for the noise that relatives add
    has_reads: bool = False  # whether the loci come with genotype likelihoods

    @staticmethod
    def of(model: Model, table: pd.DataFrame, has_reads: bool = False) -> "Panel":
        """That of the model's samples, which `lay_out` made from this table."""
        samples = model.samples
        used = samples.cells >= 0
        times = model.to_time(samples.dates)
        batches = np.full(samples.shape, -1)
        batch, batch_names = _batches(table[used].get("batch"), times[samples.cells[used] % len(times)])
        batches.flat[samples.cells[used]] = batch
        errors = np.array(
            [np.broadcast_to(rate, samples.shape) for rate in model.calls.error_rates(model.fixed)]
        )
        of_slot = errors[:, samples.held.argmax(axis=0), range(len(times))]
        covariates = samples.covariates[0]
        return Panel(
            times=times,
            pools=samples.pool_size,
            errors=np.where(samples.held, errors, of_slot[:, None]).astype(float),
            cells=samples.cells,
            replicates=samples.series.assign(name=samples.names),
            batches=batches,
            batch_names=batch_names,
            ancestry=samples.weights[0] if samples.ancestries else None,
            covariates=_standardised(covariates) if covariates.size else None,
            has_reads=has_reads,
        )

    @property
    def structured(self) -> bool:
        """Whether samples of one date differ in their frequency, which only the Laplace fit allows for."""
        return any(table is not None for table in (self.ancestry, self.covariates, self.axes))

    @property
    def random_loadings(self) -> Floats:
        """Those (slots, ·) whose effects are standard normal at each locus."""
        learned = [table for table in (self.axes, self.kinship) if table is not None]
        return np.hstack([np.empty((len(self.times), 0)), *learned])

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


def lay_out(
    table: pd.DataFrame, options: Options, apart: bool, counts: tuple[np.ndarray, np.ndarray] | None = None
) -> Samples:
    """`Samples.of`, but batches never share a cell, and each group keeps its copy of a base sample."""
    if counts is not None and (by := group_column(table[in_window(table, options)], options)):
        group = pd.factorize(table[by])[0] + 1  # as one more locus, at which the groups' copies differ
        counts = np.vstack([counts[0], group]), np.vstack([counts[1], 0 * group])
    key: np.ndarray
    if apart and any(role in table for role in ERROR_ROLES):
        key = np.arange(len(table))  # the first pass needs a slot's error rates to hold in every replicate
    elif not apart and "batch" in table:
        key = pd.factorize(table["batch"])[0]
    else:
        key = np.zeros(len(table))
    if not np.ptp(key[in_window(table, options)]):
        return Samples.of(table, options, apart=apart or None, counts=counts)
    # Rows that differ in a covariate take different columns.
    keyed = replace(options, covariates=[*options.covariates, "slot key"])
    samples = Samples.of(table.assign(**{"slot key": key}), keyed, counts=counts)
    return replace(samples, covariates=samples.covariates[..., :-1])


def _standardised(covariates: Floats) -> Floats:
    return (covariates - covariates.mean(axis=0)) / covariates.std(axis=0)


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
