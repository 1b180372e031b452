"""Tasks run in order, here or on an executor's workers. The results are the same either way."""

import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from functools import partial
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
                pending.append(_submit(self.executor, function, task))
                if len(pending) >= self.max_pending:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()

    def begin(self, function: Callable[..., Result], *task: object) -> Callable[[], Result]:
        """A call that finishes this task. A worker, if there is one, begins it now."""
        if self.executor is None:
            return partial(_run, function, task)
        return _submit(self.executor, function, task).result


ALONE = Workers()


def _submit(executor: Executor, function: Callable[..., object], task: tuple) -> Future:
    """It is packed now. A pool would do that later, in a thread, while the arguments may be changing."""
    return executor.submit(run_packed, pymc_wf.__version__, pickle.dumps((function, task)))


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
