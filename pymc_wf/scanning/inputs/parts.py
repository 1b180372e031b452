"""A table, a file or a stream of loci, cut into parts to scan one by one, and sampled to learn from."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import TypeAlias

import numpy as np
import pandas as pd

from pymc_wf.readers.blocks import Block, joined
from pymc_wf.readers.genomes.source import TASK_RECORDS, Source, batched
from pymc_wf.readers.likelihoods import COLUMNS
from pymc_wf.readers.samples import ERROR_ROLES
from pymc_wf.scanning.tasks import ALONE, Workers
from pymc_wf.study.columns import tidy
from pymc_wf.study.options import Options

Data: TypeAlias = pd.DataFrame | Iterable[Block]
Part = Iterable[Block]  # a range of a file, or blocks in memory; either can be sent to a worker

LOCUS_COLUMNS = ("locus", "chrom", "pos", "allele", "other_allele", "filter")
PART_CELLS = 3_000_000  # loci × samples, which take about 50 MB as counts
IDS = ("sample", "id", "individual")  # a table's column that names its samples
SPARSEST = 20  # the most samples in a table, over those of its average locus
MIN_RANGES = 8  # in a file, for its last to be spared from the sample
MAX_PLACES = 200  # in a file, from which loci are sampled


class Parts:
    """Iterating it gives the parts in order, each of about `size` loci. They all have the same `samples`."""

    def __init__(self, data: Data, options: Options, size: int, workers: Workers = ALONE) -> None:
        if isinstance(data, list | tuple) and _samples_differ(data):
            data = pd.concat([block.tidy() for block in data], ignore_index=True)
        self.total: int | None = None
        self.notes: list[str] = []  # on what the reader pooled
        if isinstance(data, pd.DataFrame):
            table = tidy(data, options, keep_invalid=True)
            self.notes = [note for note in table.attrs.get("notes", []) if note.startswith("Pooled")]
            data = _TidyBlocks.of(table, options)
            self.samples = data.samples
            self.total = len(data.loci)
            self.has_likelihoods = len(data.values) > 2
        elif isinstance(data, Source):
            self.notes = data.check_series(options.named_columns)
            self.samples = data.samples
            self.has_likelihoods = getattr(data, "likelihoods", False)
        else:
            first = next(blocks := iter(data), None) if isinstance(data, Iterable) else None
            if not isinstance(first, Block):
                raise ValueError(
                    f"data is {data!r:.80}, with no loci; give a table, or a stream not yet used up."
                )
            self.samples = first.samples
            data = chain([first], blocks) if blocks is data else data
            self.has_likelihoods = first.likelihoods is not None
        self.blocks: Iterable[Block] = data
        self.size = min(size, max(PART_CELLS // len(self.samples), 1))
        self.ranges = data.ranges(self.size, workers.map) if isinstance(data, Source) else []
        if self.ranges and self.ranges[0].records is None:
            self.ranges = []  # a compressed file can only be read from its start
        if self.ranges:
            self.total = sum(part.records or 0 for part in self.ranges)

    def __iter__(self) -> Iterator[Part]:
        return iter(self.ranges) if self.ranges else self._grouped()

    def _grouped(self) -> Iterator[Part]:
        """If reading fails, the loci before the fault still come first."""
        part: list[Block] = []
        held = 0
        try:
            for block in self._checked(self.blocks):
                for low in range(0, len(block.n), self.size):
                    piece = block.take(slice(low, low + self.size))
                    if held + len(piece.n) > self.size:
                        yield part
                        part = []
                        held = 0
                    part = [*part, piece]
                    held = held + len(piece.n)
        except ValueError as fault:
            yield _Faulty(part, fault)
        else:
            yield from [part] if part else []

    def _checked(self, blocks: Iterable[Block]) -> Iterator[Block]:
        for block in blocks:
            if block.samples is not self.samples and not block.samples.equals(self.samples):
                raise ValueError("The blocks of this stream have different samples; give them as a list.")
            yield block

    def named(self, names: frozenset[str], workers: Workers) -> Iterator[Block]:
        """Blocks that hold the loci with these names, and perhaps others."""
        if not self.ranges:
            return chain.from_iterable(self)
        ranges = (replace(part, wanted=names) for part in self.ranges)
        tasks = ((own,) for own in batched(ranges, TASK_RECORDS // self.size))
        return chain.from_iterable(workers.map(_read_all, tasks))

    def sample(self, loci: int, faults: list[ValueError]) -> list[Block]:
        """Up to so many loci from all along the data; of a stream that can be read only once, the first.

        What cannot be read is left out, and its error is added to `faults`.
        """
        if self.ranges:
            every = -(-len(self.ranges) // MAX_PLACES)
            # The last range is left out, so that mending a truncated file does not change what is learned.
            places = self.ranges[: -1 if len(self.ranges) > MIN_RANGES else None : every]
            each = -(-loci // len(places))
            return [block for part in places for block in _head(part.blocks(min(each, 2000)), each, faults)]
        if isinstance(self.blocks, Iterator):
            known = len(faults)
            head = _head(self._checked(self.blocks), loci, faults)
            self.blocks = chain(head, _Faulty([], faults[-1]) if len(faults) > known else self.blocks)
            return head
        kept: list[Block] = []
        every = 1
        seen = 0
        for block in _until_fault(self._checked(self.blocks), faults):
            kept.append(block.take(np.arange(-seen % every, len(block.n), every)))
            seen += len(block.n)
            while seen > 1.5 * loci * every:
                kept = [joined(kept).take(slice(None, None, 2))]
                every = 2 * every
        return kept


def _read_all(parts: list[Part]) -> list[Block]:
    return list(chain.from_iterable(parts))


def read_part(part: Part) -> tuple[Block | None, ValueError | None]:
    """Its loci up to any fault, and that fault."""
    faults: list[ValueError] = []
    blocks = list(_until_fault(part, faults))
    return joined(blocks) if blocks else None, faults[0] if faults else None


def digest(*blocks: Block | None, samples: pd.DataFrame | None = None) -> str:
    """A short hash of these loci, and of the table of samples if it is given."""
    made = hashlib.sha256(b"" if samples is None else samples.to_csv().encode())
    for block in filter(None, blocks):
        made.update(
            pd.util.hash_pandas_object(block.loci, index=False, categorize=False).to_numpy().tobytes()
        )
        for values in (block.n, block.count, block.likelihoods):
            if values is not None:
                made.update(np.ascontiguousarray(values).data)
    return made.hexdigest()[:16]


def _until_fault(blocks: Iterable[Block], faults: list[ValueError]) -> Iterator[Block]:
    try:
        yield from blocks
    except ValueError as fault:
        faults.append(fault)


def _head(blocks: Iterable[Block], loci: int, faults: list[ValueError]) -> list[Block]:
    head = []
    for block in _until_fault(blocks, faults):
        head.append(block)
        if (loci := loci - len(block.n)) <= 0:
            break
    return head


def _samples_differ(blocks: list | tuple) -> bool:
    return all(isinstance(block, Block) for block in blocks) and not all(
        block.samples.equals(blocks[0].samples) for block in islice(blocks, 1, None)
    )


@dataclass(frozen=True)
class _Faulty:
    """Blocks, and then the error that stopped the reading."""

    blocks: list[Block]
    fault: ValueError

    def __iter__(self) -> Iterator[Block]:
        yield from self.blocks
        raise self.fault


@dataclass(frozen=True)
class _TidyBlocks:
    """A tidy table as blocks. A sample is a kind of row that any locus has; the others lack its calls."""

    loci: pd.DataFrame
    samples: pd.DataFrame
    locus: np.ndarray  # for each row, in increasing order
    sample: np.ndarray
    values: np.ndarray  # (·, rows): n, count and any likelihoods

    @staticmethod
    def of(table: pd.DataFrame, options: Options) -> "_TidyBlocks":
        wanted = (
            "time",
            "time_unit",
            "replicate",
            "pool_size",
            "reads",
            "sex",
            "batch",
            *ERROR_ROLES,
            *options.named_columns,
        )
        described = table[[name for name in table if name in wanted or name.startswith("ancestry_")]]
        locus = pd.factorize(table["locus"], use_na_sentinel=False)[0]
        # An id tells people of one date apart from locus to locus, unless it only numbers the rows.
        for name in filter(table.__contains__, IDS):
            if table[name].nunique() <= SPARSEST * len(table) / (locus.max() + 1):
                described = described.assign(sample=table[name])
                break
        kind = described.groupby(list(described), dropna=False, sort=False).ngroup().to_numpy()
        repeat = pd.Series(kind).groupby(locus * (kind.max() + 1) + kind).cumcount().to_numpy()
        sample = pd.factorize(repeat * (kind.max() + 1) + kind)[0]
        order = np.argsort(locus, kind="stable")
        loci = table[[name for name in (*LOCUS_COLUMNS, "inheritance") if name in table]][
            ~pd.Index(locus).duplicated()
        ]
        samples = described[~pd.Index(sample).duplicated()].reset_index(drop=True)
        values = table[["n", "count", *(name for name in COLUMNS if name in table)]].to_numpy(float)
        return _TidyBlocks(loci, samples, locus[order], sample[order], values[order].T)

    def __iter__(self) -> Iterator[Block]:
        size = max(PART_CELLS // len(self.samples), 1)
        for low in range(0, len(self.loci), size):
            rows = slice(*np.searchsorted(self.locus, [low, low + size]))
            loci = self.loci.iloc[low : low + size]
            cells = np.zeros((len(self.values), len(loci), len(self.samples)))
            cells[:, self.locus[rows] - low, self.sample[rows]] = self.values[:, rows]
            likelihoods = np.moveaxis(cells[2:], 0, 2) if len(cells) > 2 else None
            yield Block(loci, self.samples, cells[0], cells[1], likelihoods)
