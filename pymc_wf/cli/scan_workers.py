"""The processes or the Dask cluster that pymc-wf scan runs on."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import connection
from multiprocessing.process import BaseProcess
from typing import Any, cast

from pymc_wf import __version__
from pymc_wf.scanning.tasks import require_version

MAX_CORES = 1024  # more is surely a slip
DEAD_WORKER = "A worker process died; it may have been killed, or have run out of memory."


@contextmanager
def workers(cores: int, scheduler: str | None) -> Iterator[tuple[Executor | None, int]]:
    """An executor, or None for this process alone, and how many parts it can scan at once."""
    if not 1 <= cores <= MAX_CORES:
        raise ValueError(f"`cores` is {cores}; give 1 to {MAX_CORES}.")
    if scheduler:
        with _cluster(scheduler) as cluster:
            yield cluster
    elif cores == 1:
        yield None, 1
    else:
        pool = _Pool(cores)
        try:
            yield pool, cores
        except BrokenExecutor as error:
            raise ChildProcessError(DEAD_WORKER) from error
        finally:
            pool.stop()  # or a stopped scan would wait for the parts in hand
            pool.shutdown(cancel_futures=True)


class _Pool(ProcessPoolExecutor):
    """Python's pool waits for ever for the rest of a result whose sender has died. This one breaks."""

    def __init__(self, cores: int) -> None:
        super().__init__(cores, initializer=_follow_parent)
        self._others = set(multiprocessing.active_children())
        self._watched = set[BaseProcess]()
        self._results = cast(Any, self._result_queue)._writer
        self._stopping = threading.Lock()

    def submit(self, *call: Any, **keywords: Any) -> Future:
        future = super().submit(*call, **keywords)
        for process in set(multiprocessing.active_children()) - self._others - self._watched:
            self._watched.add(process)
            threading.Thread(target=self._watch, args=(process,), daemon=True).start()
        return future

    def _watch(self, process: BaseProcess) -> None:
        connection.wait([process.sentinel])
        self.stop()

    def stop(self) -> None:
        """With no writer left, a read of the results ends."""
        with self._stopping:
            for process in self._watched.copy():
                process.kill()
            self._results.close()


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(scheduler: str) -> Iterator[tuple[Executor, int]]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise ImportError("`scheduler` needs Dask: pip install 'pymc-wf[dask]'") from error

    def version() -> str:  # a local function is sent whole, and so runs under any version
        import pymc_wf

        return pymc_wf.__version__

    with Client(scheduler) as client:
        for theirs in client.run(version).values():
            require_version(__version__, theirs)
        try:
            yield client.get_executor(pure=False), max(sum(client.nthreads().values()), 8)
        except KilledWorker as error:
            raise ChildProcessError(DEAD_WORKER) from error
