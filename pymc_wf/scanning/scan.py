"""A scan: maximum-likelihood selection at each of many loci, in natural units and flat memory."""

from collections.abc import Iterator
from concurrent.futures import Executor
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from pymc_wf.model import checks
from pymc_wf.model.units import Population
from pymc_wf.scanning.inputs.parts import Data, Parts
from pymc_wf.scanning.learning.survey import Survey, scan_options
from pymc_wf.scanning.plan import ScanPlan, ScanSettings, make_plan
from pymc_wf.scanning.results import Tally
from pymc_wf.scanning.running.workers import scan_parts, with_progress
from pymc_wf.study.options import take

CHUNK_SIZE = 20_000
MAX_PENDING = 16


def scan(data: Data, population: Population | None = None, **options: Any) -> pd.DataFrame:
    """Estimate and test the selection coefficient s at each locus, by maximum likelihood.

    From a sample of the loci it first learns the population size, unless that is given, the spectrum of
    starting frequencies, and whether replicates share a founder. It then calibrates its p-values by
    simulation.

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
    redo_below : float
        Loci with a χ² p-value below this, 1e-4 by default, are redone at full accuracy.
    executor : concurrent.futures.Executor
        Runs the chunks, of at most `chunk_size` loci, with at most `max_pending` submitted at a time.
    progressbar : bool
        Show the loci done, on standard error.

    Returns
    -------
    DataFrame with one row for each locus, in order: `mean_frequency`, `s`, `s_low`, `s_high` (infinite if
    open), `relative_fitness`, `log_likelihood_ratio` against s = 0, `p_value`, `q_value` and `status`, which
    docs/scan.md explains. ``attrs["settings"]`` has what was assumed and learned.
    """
    pieces = list(scan_chunks(data, population, **options))
    if not pieces:
        raise ValueError("data has no loci; give a table with rows, or a stream that is not yet used up.")
    settings = [piece.attrs.pop("settings") for piece in pieces][0]  # noqa: RUF015
    table = pd.concat(pieces, ignore_index=True)
    table.insert(
        table.columns.get_loc("status"), "q_value", Tally.of(table).q_values(table["p_value"].to_numpy())
    )
    table.attrs["settings"] = settings
    return table


def scan_chunks(
    data: Data,
    population: Population | None = None,
    *,
    executor: Executor | None = None,
    chunk_size: int = CHUNK_SIZE,
    max_pending: int = MAX_PENDING,
    progressbar: bool = True,
    **options: Any,
) -> Iterator[pd.DataFrame]:
    """The table of :func:`scan` in pieces, in order, and without `q_value`, which needs them all."""
    for name, value in (("chunk_size", chunk_size), ("max_pending", max_pending)):
        checks.require(name, value, value >= 1, "give a positive number.")
    parts, plan = prepare(data, population, options, int(chunk_size))
    settings = {name: value for name, value in plan.record.items() if name != "calibration"}

    def pieces() -> Iterator[pd.DataFrame]:
        for part in with_progress(scan_parts(plan, parts, executor, max_pending), parts.total, progressbar):
            if part.loci:
                part.rows.attrs["settings"] = settings
                yield part.rows
            if part.fault:
                raise part.fault

    return pieces()


def prepare(
    data: Data, population: Population | None, options: dict[str, Any], chunk_size: int = CHUNK_SIZE
) -> tuple[Parts, ScanPlan]:
    model = dict(options)
    settings = take(ScanSettings, model)
    with threadpool_limits(1):
        survey = Survey.of(data, scan_options(population, model), chunk_size)
        return survey.parts, make_plan(survey, settings)
