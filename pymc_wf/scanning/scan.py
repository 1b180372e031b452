"""A scan: maximum-likelihood selection at each of many loci, in natural units and flat memory."""

import json
import os
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from pymc_wf import __version__
from pymc_wf.model import checks
from pymc_wf.model.units import Population
from pymc_wf.scanning.check import log_check
from pymc_wf.scanning.inputs.parts import LOCUS_COLUMNS, Data
from pymc_wf.scanning.learning.survey import Survey, scan_options
from pymc_wf.scanning.plan import ScanPlan, ScanSettings, make_plan
from pymc_wf.scanning.results import Tally
from pymc_wf.scanning.running.journal import CsvText, Journal
from pymc_wf.scanning.running.rows import Notes, scan_parts, with_progress
from pymc_wf.scanning.tasks import MAX_PENDING, Workers
from pymc_wf.study.options import take

CHUNK_SIZE = 20_000  # loci in a task: a few seconds' work, which is all that a stop can lose
NO_LOCI = "data has no loci; give a table with rows, or a stream that is not yet used up."


@dataclass(frozen=True)
class Running:
    """The options that say how a scan is run, and do not change its result."""

    executor: Executor | None = None
    chunk_size: int = CHUNK_SIZE
    max_pending: int = MAX_PENDING
    progressbar: bool = True

    def __post_init__(self) -> None:
        for name, value in (("chunk_size", self.chunk_size), ("max_pending", self.max_pending)):
            checks.require(name, value, value >= 1, "give a positive number.")

    @property
    def workers(self) -> Workers:
        return Workers(self.executor, self.max_pending)


def scan(
    data: Data,
    population: Population | None = None,
    *,
    checkpoint: str | os.PathLike | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Estimate and test the selection coefficient s at each locus, by maximum likelihood.

    From a sample of the loci it first learns the background: the population's size, by period if one will
    not do; any axes along which the samples differ; and what history replicates share. It then calibrates
    its p-values by simulation.

    Parameters
    ----------
    data
        A table with `locus`, `time`, `n`, `count` and optionally `replicate`, as the readers return; or
        the blocks that ``sync_blocks``, ``vcf_blocks`` and their like stream.
    population : Population, optional
        It stands for the options `Ne`, `generation_time`, `ploidy` and `mutation_rate`.
    **options
        Those of :func:`build_model` that do not need a posterior; `time_unit` is required.
    level : float
        Of the likelihood-ratio interval, 0.95 by default.
    max_s : float
        The largest size of s searched. By default it is 1, or less if that would move the log odds by more
        than about 64 over the series.
    learn : bool
        If False nothing is learned from the loci, and `Ne` is not checked: for loci that are mostly selected.
    calibrate : bool
        If False the p-values are those of the χ² law.
    check_batches : bool
        If False, a signal may rest on one batch of samples that disagrees with the others.
    redo_below : float
        Loci with a χ² p-value below this, 1e-4 by default, are redone at full accuracy.
    executor : concurrent.futures.Executor
        Runs the chunks, of at most `chunk_size` loci, with at most `max_pending` submitted at a time.
    checkpoint : path
        Where to keep the work so far, in two files with this name and an ending. The same call then goes on
        from there, if it was stopped. They are removed when the scan is done.
    progressbar : bool
        Show the loci done, on standard error.

    Returns
    -------
    DataFrame with one row for each locus, in order: `mean_frequency`, `s`, `s_low`, `s_high` (infinite if
    open), `relative_fitness`, `log_likelihood_ratio` against s = 0, `p_value`, `q_value`, `p_outlier` and
    `status`, which docs/scan.md explains. ``attrs["settings"]`` has what was assumed and learned.
    """
    if checkpoint is None:
        pieces = list(scan_chunks(data, population, **options))
        if not pieces:
            raise ValueError(NO_LOCI)
        settings = [piece.attrs.pop("settings") for piece in pieces][0]  # noqa: RUF015
        table = pd.concat(pieces, ignore_index=True)
    else:
        table, settings = _scan_with_journal(data, population, options, Path(checkpoint))
    tally = Tally.of(table)
    for name, values in tally.columns(
        table["p_value"].to_numpy(), table["mean_frequency"].to_numpy()
    ).items():
        table.insert(table.columns.get_loc("status"), name, values)
    log_check(tally, settings)
    table.attrs["settings"] = settings
    return table


def scan_chunks(data: Data, population: Population | None = None, **options: Any) -> Iterator[pd.DataFrame]:
    """The table of :func:`scan` in pieces, in order. `q_value` and `p_outlier` need them all."""
    running = take(Running, options)
    survey, plan, record = prepare(data, population, options, running)
    settings = _without_tables(record)

    def pieces() -> Iterator[pd.DataFrame]:
        scanned = scan_parts(plan, survey.parts, running.workers, pd.DataFrame)
        notes = Notes(survey.notes)
        for part in with_progress(scanned, survey.parts.total, running.progressbar):
            notes.add(part.notes, part.kinds)
            if part.rows is not None and part.loci:
                part.rows.attrs["settings"] = settings
                yield part.rows
            if part.fault:
                raise part.fault
        notes.close()

    return pieces()


def survey_of(
    data: Data, population: Population | None, options: dict[str, Any], running: Running | None = None
) -> tuple[Survey, ScanSettings]:
    running = running or Running()
    model = dict(options)
    settings = take(ScanSettings, model)
    stated = scan_options(population, model)
    return Survey.of(data, stated, int(running.chunk_size), settings.learn, running.workers), settings


def prepare(
    data: Data, population: Population | None, options: dict[str, Any], running: Running | None = None
) -> tuple[Survey, ScanPlan, dict[str, object]]:
    running = running or Running()
    with threadpool_limits(1):
        survey, settings = survey_of(data, population, options, running)
        return survey, *make_plan(survey, settings, running.workers)


def _without_tables(record: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in record.items() if name != "calibration"}


def _scan_with_journal(
    data: Data, population: Population | None, options: dict[str, Any], checkpoint: Path
) -> tuple[pd.DataFrame, dict[str, object]]:
    running = take(Running, options)
    journal = Journal(checkpoint, f"delete {checkpoint}.journal to start afresh")
    with threadpool_limits(1):
        survey, settings = survey_of(data, population, options, running)
        given = (
            vars(survey.options) | vars(settings) | {"chunk_size": running.chunk_size, "version": __version__}
        )
        model = survey.model()  # these two may be the names of files, whose contents are what counts
        given |= {"history": np.r_[model.changes, model.rho], "environment": model.variable}
        journal.open({name: _as_text(value) for name, value in given.items()}, None, resume=True)
        record = journal.fill(survey, settings, running.workers, _exact_csv, running.progressbar)
    if not journal.loci:
        journal.remove()
        raise ValueError(NO_LOCI)
    labels = dict.fromkeys(LOCUS_COLUMNS, json.loads)
    table = pd.read_csv(journal.rows, converters=labels, keep_default_na=False, na_values=[""])
    journal.remove()
    return table, _without_tables(record)


def _as_text(value: object) -> str:
    return str(np.asarray(value).tolist())


def _exact_csv(rows: pd.DataFrame) -> CsvText:
    """The loci's labels are written as JSON, so that a name such as 1 or NA comes back as it was."""
    labels = {
        name: [json.dumps(None if pd.isna(label) else label, default=str) for label in rows[name].tolist()]
        for name in LOCUS_COLUMNS
        if name in rows
    }
    heading, _, body = rows.assign(**labels).to_csv(index=False, lineterminator="\n").partition("\n")
    return CsvText(f"{heading}\n".encode(), body.encode())
