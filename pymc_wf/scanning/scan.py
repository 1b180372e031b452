"""A scan: maximum-likelihood selection at each of many loci, in natural units and flat memory."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn
from scipy import special
from threadpoolctl import threadpool_limits

from pymc_wf.marginal.likelihood import check_span
from pymc_wf.model import checks
from pymc_wf.model.description import ARRAYS
from pymc_wf.model.process import Floats, Ints
from pymc_wf.model.units import Population
from pymc_wf.readers.blocks import Block
from pymc_wf.scanning.loci import AT_EDGE, Samples, Search, fit_loci
from pymc_wf.study.design import Design, tidy
from pymc_wf.study.options import Options

CHUNK_SAMPLES = 500_000
LOCUS_COLUMNS = ("locus", "chrom", "pos", "allele", "other_allele")
# Of the χ², for a maximum inside the range and at its edge. There the counts are the most extreme possible,
# so L(s)/L(edge) is their probability, and their two-sided mid-p value: the tail of a χ² with two.
FREEDOM = 1, 2

Chunk = tuple[pd.DataFrame, Samples]


def scan(
    data: pd.DataFrame | Iterable[Block], population: Population | None = None, **options: Any
) -> pd.DataFrame:
    """Estimate the selection coefficient s at each locus by maximum likelihood.

    Each replicate starts with a uniform frequency at its first called sample. Replicates share s.

    Parameters
    ----------
    data
        A table with `locus`, `time`, `n`, `count` and optionally `replicate`, as the readers return; or
        the blocks that ``sync_blocks`` and ``vcf_blocks`` stream.
    population : Population, optional
        It stands for the options `Ne`, `generation_time`, `ploidy` and `mutation_rate`.
    **options
        Those of :func:`build_model` that do not need a posterior; `time_unit` is required.
    level : float
        Of the likelihood-ratio interval, 0.95 by default.
    max_s : float
        The largest size of s searched. By default it is 1, or less if that would move the log odds by more
        than about 64 over the series.
    executor : concurrent.futures.Executor
        Runs the chunks, of at most `chunk_size` loci, with at most `max_pending` submitted at a time.
    progressbar : bool
        Show the loci done, on standard error.

    Returns
    -------
    DataFrame with one row for each locus, in order: `s`, `s_low`, `s_high` (infinite if open),
    `log_likelihood_ratio` against s = 0, its chi-square `p_value`, and `status`. That is "ok", "maximum at
    the edge" (where the chi-square has two degrees of freedom), or the reason for no result: "no calls",
    "monomorphic", "one date", "invalid sample" or "unresolved".
    """
    pieces = list(scan_chunks(data, population, **options))
    if not pieces:
        raise ValueError("data has no loci; give a table with rows, or a stream that is not yet used up.")
    return pd.concat(pieces, ignore_index=True)


def scan_chunks(
    data: pd.DataFrame | Iterable[Block],
    population: Population | None = None,
    *,
    level: float = 0.95,
    max_s: float | None = None,
    executor: Executor | None = None,
    chunk_size: int = 25_000,
    max_pending: int = 16,
    progressbar: bool = True,
    **model: Any,
) -> Iterator[pd.DataFrame]:
    """The table of :func:`scan` in pieces, in order, reading `data` only as far ahead as it must."""
    options = scan_options(population, model)
    level, limit = _number("level", level), _number("max_s", 1.0 if max_s is None else max_s)
    checks.require("level", level, 0 < level < 1, "give a probability such as 0.95.")
    for name, value in (("max_s", limit), ("chunk_size", chunk_size), ("max_pending", max_pending)):
        checks.require(name, value, value > 0, "give a positive number.")
    if isinstance(data, pd.DataFrame):
        data = tidy(data, options, keep_invalid=True)
        design, total = Design(options, data), data["locus"].nunique(dropna=False)
        chunks = _table_chunks(data, design, int(chunk_size))
    else:
        if not isinstance(first := next(blocks := iter(data), None), Block):
            raise ValueError(
                f"data is {data!r:.80}, with no loci; give a table, or a stream not yet used up."
            )
        design, total = Design(options, first.samples), None
        chunks = _block_chunks(chain([first], blocks), design, int(chunk_size))
    check_span(design.to_time(design.dates))
    population = design.population
    search = Search(
        ARRAYS.coefficients(**design.process({"s": population.to_s(1.0)})).process((1,)),
        error_rate=float(options.error_rate),
        drops=tuple(0.5 * special.chdtri(FREEDOM, 1 - level)),
        limit=population.to_sigma(limit),
        automatic=max_s is None,
    )
    return _run(search, population, chunks, total, executor, max_pending, progressbar)


def scan_options(population: Population | None, model: dict[str, Any]) -> Options:
    if population is not None and not isinstance(population, Population):
        raise TypeError(f"population is {population!r:.80}; give wf.Population(Ne, generation_time=...).")
    options = Options(**({} if population is None else vars(population)), **model)
    options.require_scannable()
    return options


def _number(name: str, value: Any) -> float:
    if (array := checks.finite(name, value)).ndim:
        raise ValueError(f"{name} has shape {array.shape}; a scan takes one number for all loci.")
    return float(array)


def _sample_columns(samples: pd.DataFrame, design: Design) -> tuple[Ints, Floats, Ints, np.ndarray]:
    """Each row's replicate, time and pool size, and whether the window makes it a missing call."""
    replicates = np.zeros(len(samples), np.int64)
    if "replicate" in samples:
        replicates = pd.factorize(samples["replicate"], use_na_sentinel=False)[0]
    times = design.to_time(samples["time"].to_numpy(float))
    return replicates, times, design.pool_sizes(samples), ~design.used(samples) & np.isfinite(times)


def _table_chunks(table: pd.DataFrame, design: Design, size: int) -> Iterator[Chunk]:
    locus = pd.factorize(table["locus"], use_na_sentinel=False)[0]
    replicates, times, pools, outside = _sample_columns(table, design)
    n, counts = (np.where(outside, 0, table[name].to_numpy(float)) for name in ("n", "count"))
    columns: tuple[Any, ...] = (replicates, times, n, counts, pools)
    order, bounds = np.argsort(locus, kind="stable"), np.append(0, np.cumsum(np.bincount(locus)))
    described, low = table[[name for name in LOCUS_COLUMNS if name in table]], 0
    while low < len(bounds) - 1:
        fits = int(np.searchsorted(bounds, bounds[low] + CHUNK_SAMPLES, side="right")) - 1
        high = max(min(fits, low + size), low + 1)
        rows = order[bounds[low] : bounds[high]]
        yield described.iloc[order[bounds[low:high]]], Samples(locus[rows] - low, *(c[rows] for c in columns))
        low = high


def _block_chunks(blocks: Iterable[Block], design: Design, size: int) -> Iterator[Chunk]:
    for block in blocks:
        replicates, times, pools, outside = _sample_columns(block.samples, design)
        for low in range(0, len(block.n), size):
            n, counts = (
                values[low : low + size].astype(np.int64) * ~outside for values in (block.n, block.count)
            )
            columns = np.broadcast_arrays(np.arange(len(n))[:, None], replicates, times, n, counts, pools)
            yield block.loci.iloc[low : low + size], Samples(*(column.ravel() for column in columns))


def _scan_chunk(search: Search, population: Population, loci: pd.DataFrame, samples: Samples) -> pd.DataFrame:
    with threadpool_limits(1):  # the matrices are small, and workers would fight over the cores
        fitted = fit_loci(search, len(loci), samples)
    return loci.reset_index(drop=True).assign(
        s=population.to_s(fitted["sigma"]),
        s_low=population.to_s(fitted["low"]),
        s_high=population.to_s(fitted["high"]),
        log_likelihood_ratio=fitted["log_ratio"],
        p_value=special.chdtrc(
            np.where(fitted["status"] == AT_EDGE, *FREEDOM[::-1]), 2 * fitted["log_ratio"]
        ),
        status=fitted["status"],
    )


def _in_order(
    executor: Executor, tasks: Iterator[tuple[Any, ...]], max_pending: int
) -> Iterator[pd.DataFrame]:
    """Like ``executor.map``, which would read all of the input at once."""
    pending: deque[Future] = deque()
    try:
        for task in tasks:
            pending.append(executor.submit(_scan_chunk, *task))
            if len(pending) >= max_pending:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def _run(
    search: Search,
    population: Population,
    chunks: Iterator[Chunk],
    total: int | None,
    executor: Executor | None,
    max_pending: int,
    progressbar: bool,
) -> Iterator[pd.DataFrame]:
    tasks = ((search, population, *chunk) for chunk in chunks)
    pieces = (
        (_scan_chunk(*task) for task in tasks)
        if executor is None
        else _in_order(executor, tasks, max_pending)
    )
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
    # With no refreshing thread, a process pool can fork safely.
    options = {"auto_refresh": False, "redirect_stdout": False, "disable": not progressbar}
    with Progress(*columns, console=Console(stderr=True), **options) as progress:  # type: ignore[arg-type]
        bar = progress.add_task("Loci", total=total)
        for piece in pieces:
            progress.update(bar, advance=len(piece), refresh=True)
            yield piece
