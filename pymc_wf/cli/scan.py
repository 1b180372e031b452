"""pymc-wf scan."""

import hashlib
import json
import logging
import os
from argparse import Namespace
from pathlib import Path

from threadpoolctl import threadpool_limits

from pymc_wf import __version__
from pymc_wf.cli.files import check_free, model_options
from pymc_wf.cli.reading import read_data
from pymc_wf.cli.scan_results import beside, publish
from pymc_wf.cli.scan_text import as_csv
from pymc_wf.cli.scan_workers import workers
from pymc_wf.scanning.inputs.parts import Data, Parts
from pymc_wf.scanning.running.journal import Journal
from pymc_wf.scanning.scan import Running, survey_of
from pymc_wf.scanning.tasks import ALONE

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
    "environment",
}


def run(arguments: Namespace) -> None:
    out = Path(arguments.out)
    journal = Journal(out, "start afresh with `overwrite` in place of `resume`")
    _check_files(out, journal, arguments)
    try:
        with workers(arguments.cores, arguments.scheduler) as (executor, width):
            running = Running(executor, max_pending=2 * width + 2)
            data, settings = _scan(arguments, journal, running)
            local = ALONE if arguments.scheduler else running.workers  # a cluster may not see the results
            publish(journal, out, data, settings, local)
    except (Exception, KeyboardInterrupt) as error:
        if journal.begun:
            loci = journal.loci + journal.spare_loci
            kept = f"The {loci:,} finished rows are in {journal.rows}" if loci else "What was learned is kept"
            error.add_note(f"{kept}; add --resume to this command to go on.")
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


def _scan(arguments: Namespace, journal: Journal, running: Running) -> tuple[Data | Parts, dict[str, object]]:
    """Fill the journal's rows. The data can be read again."""
    if arguments.scheduler:  # its workers have their own working folders
        arguments.file = os.path.abspath(arguments.file)
    data, _ = read_data(arguments)
    own = {
        "max_s": arguments.max_s,
        "learn": not arguments.no_learn,
        "check_batches": not arguments.no_batch_check,
    }
    options = model_options(arguments) | own
    given = {name: value for name, value in vars(arguments).items() if name not in FREE_TO_CHANGE}
    given = json.loads(json.dumps(given | {"version": __version__}))
    files = [
        *getattr(data, "files", [arguments.file]),
        arguments.samples,
        arguments.history,
        arguments.environment,
    ]
    checksums = {str(name): _checksum(Path(name)) for name in files if name}
    journal.open(given, list(checksums.values()), arguments.resume)
    log.info("Scanning %s.", arguments.file)
    with threadpool_limits(1):
        survey, settings = survey_of(data, None, options, running)
        record = journal.fill(survey, settings, running.workers, as_csv, not arguments.no_progress)
    if not journal.loci:
        journal.remove()
        raise ValueError(f"{arguments.file} has no loci.")
    command = {name: value for name, value in given.items() if value is not None}
    return survey.parts if survey.parts.ranges else data, {"sha256": checksums, "command": command} | record


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
