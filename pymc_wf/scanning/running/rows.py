"""Scanning the parts in order."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import pandas as pd
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from pymc_wf.readers.chromosomes import sex_linked_note
from pymc_wf.scanning.inputs.parts import Part, digest, read_part
from pymc_wf.scanning.plan import ScanPlan
from pymc_wf.scanning.tasks import Workers
from pymc_wf.study.chromosomes import inheritance

log = logging.getLogger("pymc_wf")

Rows = TypeVar("Rows")


@dataclass(frozen=True)
class Scanned(Generic[Rows]):
    rows: Rows | None  # what was made of a part's table; None if it has no loci
    loci: int
    digest: str  # of the data that were read
    fault: ValueError | None  # that cut the part short
    notes: tuple[str, ...] = ()  # on what the reader decided
    kinds: Mapping[str, int] = field(default_factory=dict)  # how many loci are inherited in each way


class Notes:
    """Adds to the notes on the sampled loci, which have been logged, what only the others show."""

    def __init__(self, told: list[str]) -> None:
        self.told = told
        self.kinds = Counter[str]()

    def add(self, notes: Iterable[str], kinds: Mapping[str, int]) -> None:
        self.kinds.update(kinds)
        for note in notes:
            self._tell(note)

    def close(self) -> None:
        if note := sex_linked_note(self.kinds):
            self._tell(note)

    def _tell(self, note: str) -> None:
        if not any(own.startswith(note) for own in self.told):
            log.info(note)
            self.told.append(note)


def scan_parts(
    plan: ScanPlan, parts: Iterable[Part], workers: Workers, finish: Callable[[pd.DataFrame], Rows]
) -> Iterator[Scanned[Rows]]:
    """The workers also apply `finish` to each part's table."""
    return workers.map(_scan, ((plan, part, finish) for part in parts))


def _scan(plan: ScanPlan, part: Part, finish: Callable[[pd.DataFrame], Rows]) -> Scanned[Rows]:
    block, fault = read_part(part)
    if block is None:
        return Scanned(None, 0, digest(), fault)
    kinds = Counter(inheritance(block.loci, plan.options).tolist())
    return Scanned(finish(plan.rows(block)), len(block.n), digest(block), fault, block.notes, kinds)


def with_progress(
    scanned: Iterable[Scanned[Rows]], total: int | None, shown: bool, done: int = 0
) -> Iterator[Scanned[Rows]]:
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
    # With no refreshing thread, a process pool can fork safely.
    console = Console(stderr=True)
    with Progress(
        *columns, console=console, auto_refresh=False, redirect_stdout=False, disable=not shown
    ) as progress:
        bar = progress.add_task("Loci", total=total, completed=done)
        for part in scanned:
            progress.update(bar, advance=part.loci, refresh=True)
            yield part
