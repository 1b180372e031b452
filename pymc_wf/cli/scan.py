"""pymc-wf scan."""

import json
import logging
import os
import signal
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

from pymc_wf import __version__
from pymc_wf.cli.files import check_free, model_options
from pymc_wf.cli.reading import read_data
from pymc_wf.cli.scan_journal import Journal, fingerprints
from pymc_wf.cli.scan_results import as_csv, beside, publish
from pymc_wf.cli.scan_workers import workers
from pymc_wf.scanning.running.workers import scan_parts, with_progress
from pymc_wf.scanning.scan import prepare

log = logging.getLogger("pymc_wf")

# These do not change the result. The files count by their contents.
FREE_TO_CHANGE = {
    "out",
    "resume",
    "overwrite",
    "cores",
    "scheduler",
    "no_progress",
    "traceback",
    "file",
    "samples",
    "history",
}


def run(arguments: Namespace) -> None:
    out = Path(arguments.out)
    journal = Journal(out)
    _check_files(out, journal, arguments)
    try:
        with _sigterm_interrupts(), workers(arguments.cores, arguments.scheduler) as (executor, width):
            settings = _scan(arguments, journal, executor, width)
        with _sigterm_interrupts():
            publish(journal.rows, journal.loci, out, settings)
    except (Exception, KeyboardInterrupt) as error:
        if journal.begun:
            loci = journal.loci + journal.spare_loci
            error.add_note(
                f"The {loci:,} finished rows are in {journal.rows}; add --resume to this command to go on."
            )
        raise
    journal.remove()


def _check_files(out: Path, journal: Journal, arguments: Namespace) -> None:
    if journal.path.exists() and not (arguments.resume or arguments.overwrite):
        raise ValueError(
            f"{journal.rows} is an unfinished scan; go on with `resume`, or replace it with `overwrite`."
        )
    replace = arguments.overwrite or (arguments.resume and journal.path.exists())
    check_free(
        [out, *beside(out), journal.rows, journal.path], Namespace(**vars(arguments) | {"overwrite": replace})
    )


def _scan(arguments: Namespace, journal: Journal, executor: Executor | None, width: int) -> dict[str, Any]:
    """Fill the journal's rows, and return the settings."""
    if arguments.scheduler:  # its workers have their own working folders
        arguments.file = os.path.abspath(arguments.file)
    data, _ = read_data(arguments)
    options = model_options(arguments) | {"max_s": arguments.max_s}
    given = {name: value for name, value in vars(arguments).items() if name not in FREE_TO_CHANGE}
    given = json.loads(json.dumps(given | {"version": __version__}))
    files = [*getattr(data, "files", [arguments.file]), arguments.samples, arguments.history]
    inputs = fingerprints(Path(name) for name in files if name)
    if arguments.resume:
        journal.load(given, inputs)
    log.info("Scanning %s.", arguments.file)
    parts, plan = prepare(data, None, options)
    log.info(_assumptions(plan.record))
    if journal.parts and inputs != journal.header["inputs"]:
        journal.verify(parts)
    if journal.parts and plan.record != journal.header["plan"]:
        log.info("What the scan learns from its loci has changed, so the finished rows are scanned again.")
        journal.parts.clear()
    elif journal.parts:
        log.info("Going on after %s loci.", f"{journal.loci:,}")
    journal.begin({"options": given, "inputs": inputs, "plan": plan.record})
    scanned = scan_parts(plan, islice(parts, len(journal.parts), None), executor, 2 * width + 2, as_csv)
    for part in with_progress(scanned, parts.total, not arguments.no_progress, journal.loci):
        journal.add(part)
    if not journal.loci:
        journal.remove()
        raise ValueError(f"{arguments.file} has no loci.")
    read = {str(name): digest for name, digest in zip(filter(None, files), inputs, strict=True)}
    return {
        "sha256": read,
        "command": {name: value for name, value in given.items() if value is not None},
    } | plan.record


def _assumptions(record: dict[str, Any]) -> str:
    size = "the sizes of the history" if "history_sizes" in record else f"Ne = {record['Ne']:,.0f}"
    shape, shared = record["start_shape"], record["shared_founder"]
    founder = f"; replicates share a founder with probability {shared:.2g}" if shared else ""
    start = f"; a start from Beta({shape:g}, {shape:g})" if shape else ""
    return f"Fitnesses {record['fitness']}; {size}{start}{founder}."


@contextmanager
def _sigterm_interrupts() -> Iterator[None]:
    def stop(*_: Any) -> NoReturn:
        interrupt = KeyboardInterrupt()
        interrupt.add_note("It was sent SIGTERM.")
        raise interrupt

    previous = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
