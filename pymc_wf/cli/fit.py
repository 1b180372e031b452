"""pymc-wf fit."""

import logging
import tempfile
from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from pymc_wf.cli.files import check_free, figure_paths, model_options, replacing, write_figure, write_table
from pymc_wf.cli.reading import read_data
from pymc_wf.readers.blocks import Block, gather
from pymc_wf.study.options import Options, Sampling, take

log = logging.getLogger("pymc_wf")

INTERRUPTED = "interrupted.nc"


def run(arguments: Namespace) -> None:
    options, sampling = Options(**model_options(arguments)), take(Sampling, vars(arguments).copy())
    table = read_locus(arguments)
    posterior, summary = Path(arguments.out, "posterior.nc"), Path(arguments.out, "summary.csv")
    wanted = {
        "trajectory": True,
        "s_age": options.born and options.s is None and not options.by,
        "selection": options.smooth,
    }
    figures = {name: figure_paths(name, arguments) for name in wanted if wanted[name]}
    paths = [posterior, summary, *(path for own in figures.values() for path in own)]
    check_free(paths, arguments)
    # These take seconds to import, which a mistake in the file or the options should not wait for.
    from pymc_wf.analysis.ancestry.locus import locus_of
    from pymc_wf.analysis.fit import run_fit
    from pymc_wf.reporting.report import report
    from pymc_wf.reporting.summary import summarize

    locus = locus_of(table, replace(options, locus=None))
    idata = run_fit(locus, sampling, not arguments.no_progress)
    trouble = idata["posterior"].attrs.get("incomplete")
    if trouble:  # which must not replace a whole result
        posterior = posterior.with_name(INTERRUPTED if "interrupted" in trouble else "incomplete.nc")
    _save(idata, posterior)
    try:
        log.info("%s", report(idata))
        if trouble:
            raise KeyboardInterrupt if posterior.name == INTERRUPTED else RuntimeError(trouble)
        write_table(summarize(idata).reset_index(), summary)
        _draw(idata, figures)
    except BaseException as error:
        error.add_note(f"The draws are kept in {posterior}.")
        raise
    log.info("Wrote %s in %s.", ", ".join(path.name for path in paths), arguments.out)


def _save(idata: Any, path: Path) -> None:
    """Write the draws where they belong, or if that fails, to a temporary folder."""
    try:
        with replacing(path) as partial:
            idata.to_netcdf(str(partial), engine="h5netcdf")
    except OSError as error:
        spare = Path(tempfile.mkdtemp(prefix="pymc-wf-"), path.name)
        idata.to_netcdf(str(spare), engine="h5netcdf")
        error.add_note(f"The draws are kept in {spare}.")
        raise


def _draw(idata: Any, figures: dict[str, list[Path]]) -> None:
    from pymc_wf.reporting.plots import parameters, trajectory
    from pymc_wf.reporting.summary import parameter_draws

    last_s = [name for name in parameter_draws(idata) if name.partition("[")[0] == "s"][-1:]
    plots = {
        "trajectory": (lambda ax: trajectory.plot_trajectory(idata, ax=ax), 8),
        "s_age": (lambda ax: parameters.plot_s_age(idata, *last_s, ax=ax), 5),
        "selection": (lambda ax: parameters.plot_selection(idata, ax=ax), 6),
    }
    for name, paths in figures.items():
        write_figure(plots[name][0], paths, plots[name][1])


def read_locus(arguments: Namespace) -> pd.DataFrame:
    """The rows of the one locus that the command is about."""
    data, _ = read_data(arguments)
    if isinstance(data, pd.DataFrame):
        table = data
    else:
        table = gather(arguments.file, data if arguments.locus else _only_locus(data), arguments.locus)
        # A chrom:pos or a repeated name may match several.
        table = table[table["locus"] == arguments.locus] if arguments.locus in set(table["locus"]) else table
    log.info(
        "Read %d rows for %s from %s.",
        len(table),
        ", ".join(map(str, table["locus"].unique()[:3])),
        arguments.file,
    )
    return table


def _only_locus(blocks: Iterable[Block]) -> Iterator[Block]:
    """Stop at a second locus, rather than read a genome to say that one must be chosen."""
    names: list[str] = []
    for block in blocks:
        names += list(block.loci["locus"][:4])
        if len(names) > 1:
            raise ValueError(f"The file has several loci ({', '.join(names)}, ...); choose one with `locus`.")
        yield block
