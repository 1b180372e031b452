"""A scan: maximum-likelihood selection at each of many loci, in natural units and flat memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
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
from pymc_wf.model.epochs import Piecewise
from pymc_wf.model.process import Floats, Process
from pymc_wf.model.units import Population
from pymc_wf.readers.blocks import Block
from pymc_wf.scanning.loci import AT_EDGE, Samples, Search, fit_loci

CHUNK_SAMPLES = 500_000
LOCUS_COLUMNS = ("locus", "chrom", "pos", "allele", "other_allele")
# Of the χ², for a maximum inside the range and at its edge. There the counts are the most extreme possible,
# so L(s)/L(edge) is their probability, and their two-sided mid-p value: the tail of a χ² with two.
FREEDOM = 1, 2

Chunk = tuple[pd.DataFrame, Samples]


def scan(
    data: pd.DataFrame | Iterable[Block], population: Population, *, time_unit: str, **options: Any
) -> pd.DataFrame:
    """Estimate the selection coefficient s at each locus by maximum likelihood.

    Each replicate starts with a uniform frequency at its first called sample. Replicates share s.

    Parameters
    ----------
    data
        A table with `locus`, `time`, `n`, `count` and optionally `replicate`, as the readers return; or
        the blocks that ``sync_blocks`` and ``vcf_blocks`` stream.
    population, time_unit
        The population's size, ploidy and mutation rate, and the unit of `time`.
    h : float
        Dominance, 0.5 by default.
    history : DataFrame
        Population sizes through time, as for :meth:`Population.to_rho`.
    onset : float
        A known date before which s is 0.
    error_rate : float
        The probability that a call is wrong.
    pool_size : int or str
        Chromosomes in each pool, or the column that gives them.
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
    pieces = list(scan_chunks(data, population, time_unit=time_unit, **options))
    if not pieces:
        raise ValueError("data has no loci; give a table with rows, or a stream that is not yet used up.")
    return pd.concat(pieces, ignore_index=True)


def scan_chunks(
    data: pd.DataFrame | Iterable[Block],
    population: Population,
    *,
    time_unit: str,
    h: float = 0.5,
    history: pd.DataFrame | None = None,
    onset: float | None = None,
    error_rate: float = 0.0,
    pool_size: int | str | None = None,
    level: float = 0.95,
    max_s: float | None = None,
    executor: Executor | None = None,
    chunk_size: int = 25_000,
    max_pending: int = 16,
    progressbar: bool = True,
) -> Iterator[pd.DataFrame]:
    """The table of :func:`scan` in pieces, in order, reading `data` only as far ahead as it must."""
    if not isinstance(population, Population):
        raise TypeError(f"population is {population!r:.80}; give wf.Population(Ne, generation_time=...).")
    level, limit = _number("level", level), _number("max_s", 1.0 if max_s is None else max_s)
    checks.require("level", level, 0 < level < 1, "give a probability such as 0.95.")
    for name, value in (("max_s", limit), ("chunk_size", chunk_size), ("max_pending", max_pending)):
        checks.require(name, value, value > 0, "give a positive number.")
    search = Search(
        _process(population, time_unit, _number("h", h), history, onset),
        error_rate=float(checks.error_rate(_number("error_rate", error_rate))),
        drops=tuple(0.5 * special.chdtri(FREEDOM, 1 - level)),
        limit=population.to_sigma(limit),
        automatic=max_s is None,
    )

    def to_times(dates: pd.Series) -> Floats:
        found = pd.to_numeric(dates, errors="coerce").to_numpy(dtype=float)
        check_span(population.sampling_times(found[np.isfinite(found)], time_unit))
        return population.to_time(found, time_unit)

    if isinstance(data, pd.DataFrame):
        chunks = _table_chunks(data, to_times, pool_size, int(chunk_size))
        total = data["locus"].nunique(dropna=False) if "locus" in data else None
    else:
        chunks, total = _block_chunks(data, to_times, pool_size, int(chunk_size)), None
    return _run(search, population, chunks, total, executor, max_pending, progressbar)


def _number(name: str, value: Any) -> float:
    if (array := checks.finite(name, value)).ndim:
        raise ValueError(f"{name} has shape {array.shape}; a scan takes one number for all loci.")
    return float(array)


def _process(population: Population, time_unit: str, h: float, history: Any, onset: float | None) -> Process:
    """One locus's diffusion at σ = 1."""
    _number("Ne", population.Ne)
    checks.require("h", h, population.ploidy == 2 or h == 0.5, "haploids have no dominance: leave it out.")
    sigma = (
        1 if onset is None else Piecewise([population.to_time(_number("onset", onset), time_unit)], [0, 1])
    )
    rho = 1 if history is None else population.to_rho(history)
    return ARRAYS.coefficients(sigma=sigma, theta=population.theta, h=h, rho=rho).process((1,))


def _replicates_and_pools(table: pd.DataFrame, pool_size: int | str | None) -> tuple[Any, Any]:
    replicates = np.zeros(len(table), np.int64)
    if "replicate" in table:
        replicates = pd.factorize(table["replicate"], use_na_sentinel=False)[0]
    if isinstance(pool_size, str):
        if pool_size not in table:
            raise ValueError(
                f"pool_size is {pool_size!r}, but the columns are {list(table)}; name one of them."
            )
        return replicates, checks.pool_size(table[pool_size])
    return replicates, np.full(
        len(table), 0 if pool_size is None else checks.pool_size(_number("pool_size", pool_size))
    )


def _table_chunks(
    table: pd.DataFrame, to_times: Callable[..., Floats], pool_size: Any, size: int
) -> Iterator[Chunk]:
    if missing := [name for name in ("locus", "time", "n", "count") if name not in table]:
        raise ValueError(f"data has no column {missing[0]!r}; it needs locus, time, n and count.")
    if table.empty:
        return
    locus = pd.factorize(table["locus"], use_na_sentinel=False)[0]
    replicates, pools = _replicates_and_pools(table, pool_size)
    n, counts = (pd.to_numeric(table[name], errors="coerce").to_numpy(dtype=float) for name in ("n", "count"))
    columns: tuple[Any, ...] = (replicates, to_times(table["time"]), n, counts, pools)
    order, bounds = np.argsort(locus, kind="stable"), np.append(0, np.cumsum(np.bincount(locus)))
    described, low = table[[name for name in LOCUS_COLUMNS if name in table]], 0
    while low < len(bounds) - 1:
        fits = int(np.searchsorted(bounds, bounds[low] + CHUNK_SAMPLES, side="right")) - 1
        high = max(min(fits, low + size), low + 1)
        rows = order[bounds[low] : bounds[high]]
        yield described.iloc[order[bounds[low:high]]], Samples(locus[rows] - low, *(c[rows] for c in columns))
        low = high


def _block_chunks(
    blocks: Iterable[Block], to_times: Callable[..., Floats], pool_size: Any, size: int
) -> Iterator[Chunk]:
    for block in blocks:
        if not isinstance(block, Block):
            raise TypeError(f"data is {blocks!r:.80}; give a table from one of the wf.read_ functions.")
        replicates, pools = _replicates_and_pools(block.samples, pool_size)
        times = to_times(block.samples["time"])
        for low in range(0, len(block.n), size):
            n, counts = block.n[low : low + size], block.count[low : low + size]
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
