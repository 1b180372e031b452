"""The command's options. Each has the name of the library argument that it sets."""

import argparse
from typing import Any, NoReturn

from pymc_wf import __version__
from pymc_wf.cli.reading_options import add_reading_options


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)  # or a mistyped --h would mean --help

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"pymc-wf: error: {message} (see {self.prog} --help)\n")


def number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="pymc-wf", description="Selection and allele age from allele counts through time.")
    parser.add_argument("--version", action="version", version=f"pymc-wf {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    about = {
        "fit": "The posterior of s, and of a new mutation's age, at one locus.",
        "scan": "The maximum-likelihood s and the likelihood ratio at every locus, from standing variation.",
    }
    for name, text in about.items():
        command = commands.add_parser(
            name, help=text, description=text, usage=f"pymc-wf {name} FILE --ne N --time-unit UNIT "
            + ("--start START --out DIR [options]" if name == "fit" else "--out CSV [options]"),
        )  # fmt: skip
        command.add_argument("file", metavar="FILE", help="a CSV, TSV or xlsx table, a VCF or a sync file")
        _add_model(command.add_argument_group("model"), fit=name == "fit")
        (_add_fit if name == "fit" else _add_scan)(command)
        add_reading_options(command.add_argument_group("reading the file"))
        command.add_argument("--overwrite", action="store_true", help="replace existing results")
        command.add_argument("--no-progress", action="store_true", help="show no progress bar")
        command.add_argument("--traceback", action="store_true", help="show where an error arose")
    return parser


def _add_model(group: Any, *, fit: bool) -> None:
    add, value, prior = group.add_argument, number_or_text if fit else float, ", or a prior" if fit else ""
    add(
        "--ne",
        dest="Ne",
        metavar="N",
        required=True,
        type=value,
        help=f"effective size in individuals{prior}",
    )
    units = ("years_bp", "year", "generations_ago", "generation")
    add("--time-unit", metavar="UNIT", required=True, choices=units, help="of every date: %(choices)s")
    add("--generation-time", metavar="YEARS", type=float, help="required if the dates are in years")
    start = "a uniform frequency at the first sample" + (", or one copy at an inferred date" if fit else "")
    add("--start", required=fit, choices=("standing", "new-mutation") if fit else ("standing",), help=start)
    add(
        "--ploidy",
        type=int,
        choices=(1, 2),
        default=2,
        help="of the population, not of the calls (default 2)",
    )
    add("--h", type=value, help=f"dominance{prior}; fitnesses are 1, 1+hs, 1+s (default 0.5)")
    add("--mutation-rate", metavar="U", type=float, nargs="+", default=[0.0],
        help="a site and a generation: one rate, or towards and away (default 0)")  # fmt: skip
    add("--error-rate", metavar="P", type=value, default=0.0, help=f"chance that a call is wrong{prior}")
    add("--pool-size", metavar="N", type=number_or_text,
        help="if n counts reads: chromosomes in each pool, the column that gives them, or inf")  # fmt: skip
    add("--onset", metavar="DATE", type=value,
        help="when selection began" + (": a date, 'unknown' or a prior" if fit else ""))  # fmt: skip
    add("--window", metavar="DATE", type=float, nargs=2, help="use only the samples between two dates")
    add("--history", metavar="FILE", help="population sizes: a table, or sr's .pop file")
    add("--reference-size", metavar="N", type=float, help="the N0 of a .pop file with relative sizes")


def _add_fit(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("fit", "Write a prior in quotes, as 'Normal(0, 0.05)'.").add_argument
    add("--out", metavar="DIR", required=True, help="for posterior.nc, summary.csv and trajectory.png")
    add("--locus", metavar="NAME", help="required if the file has several")
    add("--epochs", metavar="DATE", type=float, nargs="+", default=(), help="dates at which s changes")
    add("--date-ranges", action="store_true", help="infer each date within its range")
    add("--s-prior", metavar="PRIOR", default="Normal(0, 0.2)", help="default %(default)s")
    add(
        "--lead-prior", metavar="PRIOR", help="on the time from the birth to the first carrier (default flat)"
    )
    add(
        "--method",
        choices=("auto", "path", "counts"),
        default="auto",
        help="sample the path, or integrate it out",
    )
    add(
        "--draws",
        metavar="N",
        type=int,
        help="a chain (default 500, then up to 5000 if those do not converge)",
    )
    for name, default in (("tune", 400), ("chains", 4)):
        add(f"--{name}", metavar="N", type=int, default=default, help="default %(default)s")
    add("--cores", metavar="N", type=int, help="chains run at once")
    add("--seed", metavar="N", type=int, help="to repeat a run exactly")


def _add_scan(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("scan")
    group.add_argument("--out", metavar="CSV", required=True, help="one row for each locus")
    group.add_argument("--max-s", metavar="S", type=float, help="the largest size of s to search")
    add = group.add_mutually_exclusive_group().add_argument
    add("--cores", metavar="N", type=int, default=1, help="processes to use (default 1)")
    add("--scheduler", metavar="ADDRESS", help="of a running Dask scheduler")
