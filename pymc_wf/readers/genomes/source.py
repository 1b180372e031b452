"""A file of many loci as a small object that can be iterated, pickled, and cut into ranges for workers."""

import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from pymc_wf.readers.blocks import Block, answers_to, asked_for
from pymc_wf.readers.series import check_series
from pymc_wf.readers.sheets.lines import FilePath, LineError, LineSpan, is_gzipped, numbered_lines

Item = TypeVar("Item")
Record = tuple[int, Any]  # a line's number, and its bytes or what a library made of them
Site = tuple[str | None, str, str | int]  # a record's ID, chromosome and position, or "" for each of the last
Starmap = Callable[[Callable[..., Any], Iterable[tuple]], Iterator[Any]]

BLOCK_CELLS = 1_000_000  # loci × samples in a block: a few megabytes
MAX_BLOCK_LOCI = 10_000  # with few samples, the loci's names are what takes memory
TASK_RECORDS = 20_000  # whose names take longer to read than a source takes to reach a worker
SERIES_CELLS = 200_000  # looked at to judge whether the samples are one series, in a tenth of a second
MAX_SEARCHED_NAMES = 20  # up to this many are looked for in the raw bytes, which is much faster than parsing


class Repeats:
    """Counts how often each name has come before, in eight bytes a name."""

    def __init__(self, earlier: Mapping[str, int]) -> None:
        self.earlier = earlier
        self.levels: list[np.ndarray] = []  # sorted hashes, merged so that there are few arrays

    def before(self, names: Sequence[str]) -> np.ndarray:
        hashes = np.fromiter(map(hash, names), np.int64, len(names))
        order = np.argsort(hashes, kind="stable")
        hashes = hashes[order]
        counts = np.arange(len(hashes)) - np.searchsorted(hashes, hashes)
        for level in self.levels:
            first = np.searchsorted(level, hashes)
            held = level[np.minimum(first, len(level) - 1)] == hashes
            counts[held] += np.searchsorted(level, hashes[held], "right") - first[held]
        while self.levels and len(self.levels[-1]) <= len(hashes):
            hashes = np.concatenate([self.levels.pop(), hashes])
            hashes.sort(kind="stable")
        self.levels += [hashes] if len(hashes) else []
        counts[order] = counts.copy()
        return counts + [self.earlier.get(name, 0) for name in names] if self.earlier else counts


@dataclass(frozen=True, kw_only=True, eq=False)
class Source:
    """Iterating it yields Blocks, in the file's order. A bad line raises after the loci before it.

    Records that share a name are separate loci: the repeats end in #2, #3 and so on, however the file is cut.
    A format says what a line's `_site` is, and how a batch of lines becomes a `_block`.
    """

    path: FilePath
    samples: pd.DataFrame = field(repr=False)
    span: LineSpan
    wanted: frozenset[str] | None = None  # only these loci
    records: int | None = None  # how many there are, if that is known
    earlier: Mapping[str, int] = field(default_factory=dict, repr=False)  # of its names, before `span`

    @property
    def files(self) -> tuple[Path, ...]:
        """The files that are read."""
        return (Path(self.path),)

    def __iter__(self) -> Iterator[Block]:
        return self.blocks(self._block_loci())

    def blocks(self, loci: int) -> Iterator[Block]:
        """Blocks of up to so many records."""
        repeats = Repeats(self.earlier)
        keys = {name for own in self.wanted or () for name in (own, own.rpartition(":")[0])}
        for batch in batched(self._records(), loci):
            sites = self._sites(batch)
            names = _names(sites)
            before = repeats.before(names)
            for i in np.flatnonzero(before):
                names[i] += f"#{before[i] + 1}"

            if self.wanted is not None:
                keep = [
                    name in keys
                    or f"{chrom}:{pos}" in keys
                    or (";" in name and bool(keys & answers_to(name)))
                    for (_, chrom, pos), name in zip(sites, names, strict=True)
                ]
                batch = list(itertools.compress(batch, keep))
                sites = list(itertools.compress(sites, keep))
                names = list(itertools.compress(names, keep))
            yield from self._until_fault(batch, sites, names)

    def ranges(self, loci: int = 20_000, starmap: Starmap = itertools.starmap) -> list[Self]:
        """The source in order, in parts of so many records, each readable alone. A gzipped file is one.

        Every record's name is read, in tasks that `starmap` may share among workers.
        """
        if loci < 1:
            raise ValueError(f"`loci` is {loci}; give 1 or more.")
        if not self._can_seek():
            return [self]
        parts: list[Self] = []
        repeats = Repeats(self.earlier)
        tasks = ((spans,) for spans in batched(self._spans(loci), TASK_RECORDS // loci))
        for span, names in itertools.chain.from_iterable(starmap(self._names_in, tasks)):
            before = repeats.before(names)
            earlier = {}
            if before.any():
                at_first = dict(zip(names[::-1], before[::-1].tolist(), strict=True))
                earlier = {name: times for name, times in at_first.items() if times}
            parts.append(replace(self, span=span, records=len(names), earlier=earlier))
        return parts or [self]

    def _spans(self, lines: int) -> Iterator[LineSpan]:
        """The listing, cut after so many lines, or as soon after as it may be."""
        start = stop = self.span.start
        first = self.span.line
        last = b""
        for number, line in numbered_lines(self._listing(), self.span):
            if number - first >= lines and not self._read_together(last, line):
                yield LineSpan(start, stop, first)
                start = stop
                first = number
            stop += len(line)
            last = line
        if stop > start:
            yield LineSpan(start, stop, first)

    def _names_in(self, spans: list[LineSpan]) -> list[tuple[LineSpan, list[str]]]:
        named = []
        for span in spans:
            lines = numbered_lines(self._listing(), span)
            named.append((span, _names(self._site(line) for _, line in lines if self._is_record(line))))
        return named

    def check_series(self, used: Collection[str] = ()) -> list[str]:
        """Refuse samples that are not one series, by the first loci. Say what is pooled."""
        try:
            block = next(self.blocks(max(SERIES_CELLS // len(self.samples), 1)), None)
        except LineError:
            return []  # it is raised when the file is read
        if block is None:
            return []
        table = Block(block.loci[["locus"]], block.samples, block.n, block.count).tidy()
        return [*block.notes, *check_series(table, used, rows_are="samples")]

    def _read_together(self, line: bytes, following: bytes) -> bool:
        """Whether no range may end between these lines."""
        return False

    def _until_fault(self, batch: list[Record], sites: list[Site], names: list[str]) -> Iterator[Block]:
        if not batch:
            return
        try:
            block = self._block(batch, sites, names)
        except LineError as error:
            good = sum(number < error.line for number, _ in batch[:-1])
            yield from self._until_fault(batch[:good], sites[:good], names[:good])
            raise
        if self.wanted is not None:
            block = block.take(np.array([bool(own) for own in asked_for(block.loci, self.wanted)], bool))
        if len(block.loci):
            yield block

    def _block_loci(self) -> int:
        return min(max(BLOCK_CELLS // len(self.samples), 1), MAX_BLOCK_LOCI)

    def _listing(self) -> FilePath:
        """The file that has a line for each record."""
        return self.path

    def _can_seek(self) -> bool:
        return not is_gzipped(self._listing())

    def _is_record(self, line: bytes) -> bool:
        return not (line.isspace() or line.startswith(b"#"))

    def _records(self) -> Iterator[Record]:
        words = [max(re.split("[:#]", name), key=len).encode() for name in self.wanted or ()]
        lines = numbered_lines(self._listing(), self.span, words if len(words) <= MAX_SEARCHED_NAMES else ())
        return (record for record in lines if self._is_record(record[1]))

    def _sites(self, batch: list[Record]) -> list[Site]:
        return [self._site(line) for _, line in batch]

    def _site(self, line: bytes) -> Site:
        """This must not raise: `_block` finds what is wrong with a line."""
        raise NotImplementedError

    def _block(self, batch: list[Record], sites: list[Site], names: list[str]) -> Block:
        raise NotImplementedError


def _names(sites: Iterable[Site]) -> list[str]:
    return [name or f"{chrom}:{pos}" for name, chrom, pos in sites]


def batched(
    items: Iterable[Item], size: int, weigh: Callable[[Item], int] | None = None
) -> Iterator[list[Item]]:
    """Lists of `size` items, or of that weight. If reading fails, those before the fault still come first."""
    batch = []
    held = 0
    try:
        for item in items:
            batch.append(item)
            held += 1 if weigh is None else weigh(item)
            if held >= size:
                yield batch
                batch = []
                held = 0
    except ValueError:
        if batch:
            yield batch
        raise
    if batch:
        yield batch
