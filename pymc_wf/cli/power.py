"""pymc-wf power."""

import logging
from argparse import Namespace
from pathlib import Path

from pymc_wf.analysis.power import power
from pymc_wf.cli.files import check_free, figure_paths, write_figure, write_table
from pymc_wf.cli.simulate import plan
from pymc_wf.reporting.plots.power import plot_power

log = logging.getLogger("pymc_wf")


def run(arguments: Namespace) -> None:
    design, options = plan(arguments)
    path = Path(arguments.out, "power.csv")
    figures = figure_paths("power", arguments)
    check_free([path, *figures], arguments)
    level = {} if arguments.alpha is None else {"alpha": arguments.alpha}
    table = power(
        design,
        s=arguments.strengths,
        s_slope=arguments.s_slope,
        progressbar=not arguments.no_progress,
        **level,
        **options,
    )
    log.info("%s", table.to_string(float_format="{:.3g}".format))
    write_table(table.reset_index(), path)
    write_figure(lambda ax: plot_power(table, ax=ax), figures, width=6)
    log.info("Wrote %s in %s.", ", ".join(file.name for file in (path, *figures)), arguments.out)
