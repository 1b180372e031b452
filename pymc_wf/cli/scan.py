"""pymc-wf scan."""

import logging
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.cli.files import as_text, model_options, writing
from pymc_wf.cli.reading import read_data
from pymc_wf.readers.blocks import Block
from pymc_wf.study.options import Options, stated_population
from pymc_wf.study.samples import check_direction, in_window

log = logging.getLogger("pymc_wf")

CHI_SQUARE_MEDIAN = 0.454936  # with one degree of freedom
LOCI_FOR_INFLATION = 50
MAX_INFLATION = 1.25


def run(arguments: Namespace) -> None:
    data, samples = read_data(arguments)
    options = Options(start="standing", **model_options(arguments, samples))
    population = stated_population(
        options.Ne, options.time_unit, options.generation_time, options.ploidy, options.mutation_rate
    )
    check_direction(samples, options.time_unit)
    dates = samples["time"][in_window(samples["time"], options.window)]
    h = 0.5 if options.h is None else options.h
    log.info(
        "Scanning %s: %d dates from %g to %g (%s).\nFitnesses %s; Ne = %g; standing variation, uniform at "
        "the first sample.", arguments.file, dates.nunique(), dates.min(), dates.max(), options.time_unit,
        f"1, 1+hs, 1+s with h = {h:g}" if options.ploidy == 2 else "1, 1+s", options.Ne,
    )  # fmt: skip
    with writing([Path(arguments.out)], arguments) as [partial], _executor(arguments) as executor:
        from pymc_wf.scanning.scan import scan_chunks

        same = ("time_unit", "history", "onset", "error_rate", "pool_size")
        chunks = scan_chunks(
            _windowed(data, options.window), population, h=h, max_s=arguments.max_s, executor=executor,
            progressbar=not arguments.no_progress, **{name: getattr(options, name) for name in same},
        )  # fmt: skip
        statuses, ratios = _write(chunks, partial)
    outcomes = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    log.info(
        "Wrote %s loci to %s: %s.\n%s", f"{statuses.total():,}", arguments.out, outcomes, _inflation(ratios)
    )


def _windowed(data: Any, window: Sequence[float] | None) -> Any:
    """Samples outside the window count as missing calls, so that every locus still gets its row."""
    if window is None:
        return data
    if isinstance(data, pd.DataFrame):
        inside = in_window(data["time"], window)
        return data.assign(n=data["n"] * inside, count=data["count"] * inside)
    return (
        Block(block.loci, block.samples[inside], block.n[:, inside], block.count[:, inside])
        for block in data
        for inside in [in_window(block.samples["time"], window)]
    )


@contextmanager
def _executor(arguments: Namespace) -> Iterator[Executor | None]:
    if arguments.scheduler:
        try:
            from distributed import Client
        except ImportError as error:
            raise ImportError("`scheduler` needs Dask: pip install 'pymc-wf[dask]'") from error
        with Client(arguments.scheduler) as client:
            yield client.get_executor()
    elif arguments.cores < 1:
        raise ValueError(f"`cores` is {arguments.cores}; give 1 or more.")
    elif arguments.cores == 1:
        yield None
    else:
        pool = ProcessPoolExecutor(arguments.cores)
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def _write(chunks: Iterable[pd.DataFrame], path: Path) -> tuple[Counter[str], np.ndarray]:
    """Write the rows as they come, and return the tally of statuses and the log-likelihood ratios."""
    statuses: Counter[str] = Counter()
    ratios = []
    with path.open("w", encoding="utf-8", newline="") as file:
        for i, chunk in enumerate(chunks):
            as_text(chunk).to_csv(file, header=i == 0, index=False, float_format="%.6g")
            statuses.update(chunk["status"])
            ratios.append(chunk["log_likelihood_ratio"].dropna().to_numpy(np.float32))
    return statuses, np.concatenate(ratios)


def _inflation(ratios: np.ndarray) -> str:
    if len(ratios) < LOCI_FOR_INFLATION:
        return f"With under {LOCI_FOR_INFLATION} tested loci, the inflation of the ratios cannot be judged."
    inflation = 2 * np.median(ratios) / CHI_SQUARE_MEDIAN
    text = f"Inflation of the likelihood ratios: {inflation:.2f} (about 1 for neutral loci at this Ne)."
    # The median of L chi-square values has a relative standard error of 2.33/√L.
    if inflation > max(MAX_INFLATION, 1 + 2 * 2.33 / np.sqrt(len(ratios))):
        text += (
            "\nWarning: the p-values are too small to take at face value. Ne may be too large, or the loci "
            "may be linked to a selected one or moved by migration."
        )
    return text
