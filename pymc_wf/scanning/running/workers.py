"""Scanning the parts in order, here or on an executor's workers."""

import hashlib
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn
from threadpoolctl import threadpool_limits

import pymc_wf
from pymc_wf.readers.blocks import Block
from pymc_wf.scanning.inputs.parts import Part, read_part
from pymc_wf.scanning.plan import ScanPlan

Finish = Callable[[pd.DataFrame], Any]


class Scanned(NamedTuple):
    rows: Any  # the table of a part, or what `finish` made of it; None if it has no loci
    loci: int
    digest: str  # of the data that were read
    fault: ValueError | None  # that cut the part short


def scan_parts(
    plan: ScanPlan,
    parts: Iterable[Part],
    executor: Executor | None,
    max_pending: int,
    finish: Finish | None = None,
) -> Iterator[Scanned]:
    """Like ``executor.map``, which would read all of the input at once. The workers also apply `finish`."""
    if executor is None:
        yield from (_scan(plan, part, finish) for part in parts)
        return
    pending: deque[Future] = deque()
    try:
        for part in parts:
            pending.append(
                executor.submit(_remote_scan, pymc_wf.__version__, pickle.dumps((plan, part, finish)))
            )
            if len(pending) >= max_pending:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def _remote_scan(version: str, task: bytes) -> Scanned:
    """The task is opened only if this worker's library is the one that packed it."""
    require_version(version, pymc_wf.__version__)
    return _scan(*pickle.loads(task))


def require_version(ours: str, theirs: str) -> None:
    if theirs != ours:
        raise ValueError(f"A worker has pymc-wf {theirs} and the scan has {ours}; install the same on both.")


def _scan(plan: ScanPlan, part: Part, finish: Finish | None) -> Scanned:
    block, fault = read_part(part)
    if block is None:
        return Scanned(None, 0, digest(block), fault)
    with threadpool_limits(1):  # the matrices are small, and workers would fight over the cores
        rows = plan.rows(block)
    return Scanned(finish(rows) if finish else rows, len(rows), digest(block), fault)


def digest(block: Block | None) -> str:
    made = hashlib.sha256()
    if block is not None:
        for values in (
            pd.util.hash_pandas_object(block.loci, index=False, categorize=False).to_numpy(),
            block.n,
            block.count,
            np.empty(0) if block.likelihoods is None else block.likelihoods,
        ):
            made.update(values.tobytes())
    return made.hexdigest()[:16]


def with_progress(
    scanned: Iterable[Scanned], total: int | None, shown: bool, done: int = 0
) -> Iterator[Scanned]:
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
