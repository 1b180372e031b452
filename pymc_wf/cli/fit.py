"""pymc-wf fit."""

import logging
from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from pymc_wf.cli.files import check_free, figure_paths, model_options, save_groups, write_figure, write_table
from pymc_wf.cli.reading import read_data
from pymc_wf.readers.blocks import Block, gather
from pymc_wf.study.options import Options, Sampling, take

if TYPE_CHECKING:
    from pymc_wf.reporting.results import Result

log = logging.getLogger("pymc_wf")

INTERRUPTED = "interrupted.nc"


def run(arguments: Namespace) -> None:
    options = Options(**model_options(arguments))
    sampling = take(Sampling, vars(arguments).copy())
    table = read_locus(arguments)
    posterior = Path(arguments.out, "posterior.nc")
    summary = Path(arguments.out, "summary.csv")
    figures = {name: figure_paths(name, arguments) for name in _figures(options)}
    paths = [posterior, summary, *(path for own in figures.values() for path in own)]
    check_free(paths, arguments)
    # These take seconds to import, which a mistake in the file or the options should not wait for.
    from pymc_wf.analysis.choices import opening_model
    from pymc_wf.analysis.fit import Fit
    from pymc_wf.reporting.report import report
    from pymc_wf.reporting.results import make_result
    from pymc_wf.reporting.summary import summarize

    groups = Fit(
        opening_model(table, replace(options, locus=None)), sampling, not arguments.no_progress
    ).groups
    trouble = groups["posterior"].attrs.get("incomplete")
    if trouble:  # which must not replace a whole result
        posterior = posterior.with_name(INTERRUPTED if "interrupted" in trouble else "incomplete.nc")
    save_groups(groups, posterior)
    try:
        idata = make_result(groups)
        log.info("%s", report(idata))
        if trouble:
            raise KeyboardInterrupt if posterior.name == INTERRUPTED else RuntimeError(trouble)
        write_table(summarize(idata).reset_index(), summary)
        _draw(idata, figures)
    except BaseException as error:
        error.add_note(f"The draws are kept in {posterior}.")
        raise
    log.info("Wrote %s in %s.", ", ".join(path.name for path in paths), arguments.out)


def _figures(options: Options) -> list[str]:
    inferred = options.s is None
    wanted = {
        "trajectory": True,
        "s_age": options.born and inferred,
        "selection": options.smooth or (options.environment is not None and not options.partial_pooling),
        "groups": options.partial_pooling,
    }
    return [name for name in wanted if wanted[name]]


def _draw(idata: "Result", figures: dict[str, list[Path]]) -> None:
    from pymc_wf.reporting.estimates import estimates
    from pymc_wf.reporting.plots import parameters, selection, trajectory

    last_s = [own.label for own in estimates(idata) if own.about.name == "s"][-1:]
    plots = {
        "trajectory": (lambda ax: trajectory.plot_trajectory(idata, ax=ax), 8),
        "s_age": (lambda ax: parameters.plot_s_age(idata, *last_s, ax=ax), 5),
        "selection": (lambda ax: selection.plot_selection(idata, ax=ax), 6),
        "groups": (lambda ax: selection.plot_groups(idata, ax=ax), 6),
    }
    for name, paths in figures.items():
        draw, width = plots[name]
        write_figure(draw, paths, width)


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
