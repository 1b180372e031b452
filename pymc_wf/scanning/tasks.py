"""Tasks run in order, here or on an executor's workers. The results are the same either way."""

import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import TypeVar

from threadpoolctl import threadpool_limits

import pymc_wf

MAX_PENDING = 16  # tasks submitted at once, whose data are then all in memory

Result = TypeVar("Result")


@dataclass(frozen=True)
class Workers:
    executor: Executor | None = None  # None for this process alone
    max_pending: int = MAX_PENDING

    def map(self, function: Callable[..., Result], tasks: Iterable[tuple]) -> Iterator[Result]:
        """Each task is the function's arguments. ``executor.map`` would read them all at once."""
        if self.executor is None:
            yield from (_run(function, task) for task in tasks)
            return
        pending: deque[Future] = deque()
        try:
            for task in tasks:
                packed = pickle.dumps((function, task))
                pending.append(self.executor.submit(run_packed, pymc_wf.__version__, packed))
                if len(pending) >= self.max_pending:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()


ALONE = Workers()


def run_packed(version: str, packed: bytes) -> object:
    """The task is opened only if this worker's library is the one that packed it."""
    require_version(version, pymc_wf.__version__)
    return _run(*pickle.loads(packed))


def require_version(ours: str, theirs: str) -> None:
    if theirs != ours:
        raise ValueError(f"A worker has pymc-wf {theirs} and the scan has {ours}; install the same on both.")


def _run(function: Callable[..., Result], task: tuple) -> Result:
    with threadpool_limits(1):  # the matrices are small, and workers would fight over the cores
        return function(*task)
