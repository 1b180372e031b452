"""Scanning the parts in order."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import pandas as pd
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from pymc_wf.scanning.inputs.parts import Part, digest, read_part
from pymc_wf.scanning.plan import ScanPlan
from pymc_wf.scanning.tasks import Workers

Rows = TypeVar("Rows")


@dataclass(frozen=True)
class Scanned(Generic[Rows]):
    rows: Rows | None  # what was made of a part's table; None if it has no loci
    loci: int
    digest: str  # of the data that were read
    fault: ValueError | None  # that cut the part short


def scan_parts(
    plan: ScanPlan, parts: Iterable[Part], workers: Workers, finish: Callable[[pd.DataFrame], Rows]
) -> Iterator[Scanned[Rows]]:
    """The workers also apply `finish` to each part's table."""
    return workers.map(_scan, ((plan, part, finish) for part in parts))


def _scan(plan: ScanPlan, part: Part, finish: Callable[[pd.DataFrame], Rows]) -> Scanned[Rows]:
    block, fault = read_part(part)
    if block is None:
        return Scanned(None, 0, digest(), fault)
    return Scanned(finish(plan.rows(block)), len(block.n), digest(block), fault)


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
