"""pymc-wf fit."""

import logging
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from pymc_wf.analysis.report import report, summarize
from pymc_wf.cli.files import model_options, writing
from pymc_wf.cli.reading import read_data
from pymc_wf.readers.blocks import Block, gather
from pymc_wf.study.options import Options
from pymc_wf.study.samples import one_locus

log = logging.getLogger("pymc_wf")

RESULTS = ("posterior.nc", "summary.csv", "trajectory.png")


def run(arguments: Namespace) -> None:
    table, options = _read(arguments)
    paths = [Path(arguments.out, name) for name in RESULTS]
    with writing(paths, arguments) as (posterior, summary, picture):
        # These take seconds to import, which a mistake in the file or the options should not wait for.
        from matplotlib.figure import Figure

        from pymc_wf.analysis.fit import sample_design
        from pymc_wf.analysis.plots import plot_trajectory
        from pymc_wf.study.design import Design

        logging.getLogger("pymc").setLevel(logging.WARNING)
        settings = {name: getattr(arguments, name) for name in ("draws", "tune", "chains", "cores")}
        design = Design(table, options)
        idata = sample_design(design, arguments.seed, progressbar=not arguments.no_progress, **settings)
        log.info("%s", report(idata))
        idata.to_netcdf(str(posterior), engine="h5netcdf")
        summarize(idata).to_csv(summary, float_format="%.6g")
        figure = Figure(figsize=(7, 3.8), layout="constrained")
        plot_trajectory(idata, ax=figure.subplots())
        figure.savefig(picture, format="png", dpi=150)
    log.info("Wrote %s in %s.", ", ".join(RESULTS), arguments.out)


def _read(arguments: Namespace) -> tuple[pd.DataFrame, Options]:
    data, samples = read_data(arguments)
    own = ("start", "epochs", "date_ranges", "s_prior", "lead_prior", "method")
    options = Options(**model_options(arguments, samples), **{name: getattr(arguments, name) for name in own})
    if isinstance(data, pd.DataFrame):
        table = one_locus(data, arguments.locus)[1]
    else:
        table = gather(arguments.file, data if arguments.locus else _only_locus(data), arguments.locus)
        # A chrom:pos or a repeated name may match several.
        table = one_locus(table, arguments.locus if arguments.locus in set(table["locus"]) else None)[1]
    alleles = table["allele"].unique() if "allele" in table else []
    counted = f", counting the allele {alleles[0]}" if len(alleles) == 1 else ""
    log.info("Read %d rows for %s from %s%s.", len(table), table["locus"].iloc[0], arguments.file, counted)
    return table, options


def _only_locus(blocks: Iterable[Block]) -> Iterator[Block]:
    """Stop at a second locus, rather than read a genome to say that one must be chosen."""
    names: list[str] = []
    for block in blocks:
        names += list(block.loci["locus"][:4])
        if len(names) > 1:
            raise ValueError(f"The file has several loci ({', '.join(names)}, ...); choose one with `locus`.")
        yield block
