"""pymc-wf scan."""

import logging
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from pymc_wf.cli.files import as_text, check_free, model_options, replacing
from pymc_wf.cli.reading import read_data
from pymc_wf.study.design import Design
from pymc_wf.study.options import Options

log = logging.getLogger("pymc_wf")

CHI_SQUARE_MEDIAN = 0.454936  # with one degree of freedom
LOCI_FOR_INFLATION = 50
MAX_INFLATION = 1.25


def run(arguments: Namespace) -> None:
    data, samples = read_data(arguments)
    options = model_options(arguments)
    design = Design(Options(**options), samples)
    log.info(
        "Scanning %s: %d dates from %g to %g (%s).\nFitnesses %s; Ne = %g; standing variation, uniform at "
        "the first sample.", arguments.file, len(design.dates), *design.dates[[0, -1]], design.unit,
        design.record()["fitness"], arguments.Ne,
    )  # fmt: skip
    check_free([Path(arguments.out)], arguments)
    with replacing(Path(arguments.out)) as partial, _executor(arguments) as executor:
        from pymc_wf.scanning.scan import scan_chunks

        settings = {"max_s": arguments.max_s, "executor": executor, "progressbar": not arguments.no_progress}
        statuses, ratios = _write(scan_chunks(data, **options, **settings), partial)
    outcomes = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    log.info(
        "Wrote %s loci to %s: %s.\n%s", f"{statuses.total():,}", arguments.out, outcomes, _inflation(ratios)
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
