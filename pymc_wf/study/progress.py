"""Progress bars for the phases of a fit, on standard error. They vanish when the work is done."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TaskID, TimeElapsedColumn

T = TypeVar("T")


class Tracker:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._bars = dict[str, TaskID]()

    def follow(self, items: Iterable[T], phase: str, total: int | None = None) -> Iterator[T]:
        """Count the items on the phase's bar, which a later call may carry on."""
        if phase not in self._bars:
            self._bars[phase] = self._progress.add_task(phase, total=total)
        for item in items:
            yield item
            self._progress.advance(self._bars[phase])


@contextmanager
def tracking(show: bool) -> Iterator[Tracker]:
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
    console = Console(stderr=True)
    hidden = not (show and (console.is_terminal or console.is_jupyter))
    with Progress(
        *columns, console=console, transient=True, refresh_per_second=4, disable=hidden
    ) as progress:
        yield Tracker(progress)
