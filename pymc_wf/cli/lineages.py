"""pymc-wf lineages."""

import logging
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import xarray as xr

from pymc_wf.cli.files import check_free, figure_paths, save_groups, write_figure, write_table
from pymc_wf.cli.lineages_options import COLUMNS
from pymc_wf.cli.reading_options import selections
from pymc_wf.readers.tables.lineages import LineageTable, read_lineages
from pymc_wf.study.lineage_options import LineageOptions
from pymc_wf.study.options import take

log = logging.getLogger("pymc_wf")

TABLES = ("lineages", "summary", "frequencies", "groups", "effects")
STACKED = 12  # populations that get a figure each


def run(arguments: Namespace) -> None:
    options = take(LineageOptions, vars(arguments).copy())
    table = _read(arguments)
    posterior = Path(arguments.out, "posterior.nc")
    tables = {name: Path(arguments.out, f"{name}.csv") for name in TABLES}
    stacks = _stack_names(table)
    names = [*stacks, "fitness", *(["effects"] if options.features else [])]
    figures = {name: figure_paths(name, arguments) for name in names}
    check_free([posterior, *tables.values(), *(path for own in figures.values() for path in own)], arguments)
    # These take a second to import, which a mistake in the file or the options should not wait for.
    from pymc_wf.analysis.lineages.fit import run_lineages
    from pymc_wf.reporting.lineages import plots
    from pymc_wf.reporting.lineages.report import report_lineages

    result = run_lineages(table, options, not arguments.no_progress)
    save_groups(result, posterior)
    written = [posterior]
    try:
        log.info("%s", report_lineages(result))
        makers = _table_makers(result)
        for name, path in tables.items():
            if name in makers:
                write_table(makers[name](result), path)
                written.append(path)
            else:
                path.unlink(missing_ok=True)  # an earlier run's, which would pass for this one's
        for name, paths in figures.items():
            if name in stacks:
                write_figure(partial(plots.plot_lineages, result, stacks[name]), paths)
            else:
                write_figure(partial(plots.plot_lineage_fitness, result, name == "effects"), paths, 6)
            written += paths
    except BaseException as error:
        error.add_note(f"The draws are kept in {posterior}.")
        raise
    log.info("Wrote %s in %s.", ", ".join(path.name for path in written), arguments.out)


def _read(arguments: Namespace) -> LineageTable:
    names = ("by", "locus", "times", "ignore", "decimal", "sheet", "encoding")
    given = {name: getattr(arguments, name) for name in (*names, *(f"{role}_column" for role in COLUMNS))}
    given["select"] = selections(arguments.select)
    return read_lineages(
        arguments.file, arguments.time_unit, **{name: own for name, own in given.items() if own}
    )


def _stack_names(table: LineageTable) -> dict[str, str | None]:
    """For each stacked plot its population. They are numbered, as a user's names need not suit files."""
    if len(table.populations) == 1:
        return {"frequencies": None}
    return {f"frequencies_{i}": own.name for i, own in enumerate(table.populations[:STACKED], 1)}


def _table_makers(result: dict[str, xr.Dataset]) -> dict[str, Callable[..., pd.DataFrame]]:
    from pymc_wf.reporting.lineages import tables

    needs: dict[str, tuple[str, Callable[..., pd.DataFrame]]] = {
        "lineages": ("s", tables.fitness_table),
        "summary": ("s", lambda idata: tables.summarize_lineages(idata).reset_index()),
        "frequencies": ("frequency", tables.frequency_table),
        "groups": ("s_mean", partial(tables.fitness_table, by_group=True)),
        "effects": ("effect", tables.effect_table),
    }
    return {name: make for name, (variable, make) in needs.items() if variable in result["posterior"]}
