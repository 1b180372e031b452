"""The command's options. Those of the model come from `study.options`, with their defaults and help."""

import argparse
from typing import Any, NoReturn

from pymc_wf import __version__
from pymc_wf.cli import lineages_options, polygenic_options, reading_options, scan_options
from pymc_wf.cli.arguments import (
    GENOTYPES,
    Command,
    Group,
    add_figures,
    add_model_options,
    add_options,
    add_seed,
)
from pymc_wf.cli.reading_options import add_reading_options
from pymc_wf.study import refusals
from pymc_wf.study.options import Options, Sampling, number_or_text

DESIGN = "a table with the columns time and n"


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)  # or a mistyped --h would mean --help

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"pymc-wf: error: {message} (see {self.prog} --help)\n")


def _add_fit(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser, FIT.required, (), priors=True)
    add_reading_options(parser.add_argument_group("reading the file"))
    group = parser.add_argument_group("fit")
    group.add_argument(
        "--out", metavar="DIR", required=True, help="for the posterior, its summary and figures"
    )
    add_figures(group)
    add_options(group, Sampling)


def _add_compare(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser, COMPARE.required, refusals.COMPARISON.unused, priors=True)
    add_reading_options(parser.add_argument_group("reading the file"))
    group = parser.add_argument_group("compare")
    about = "a name and its own options, as 'late: --onset 3000'; repeat it for each (default: a usual set)"
    group.add_argument("--model", metavar="'NAME: OPTIONS'", action="append", help=about)
    group.add_argument("--out", metavar="CSV", help="for the table, which is also printed")
    add_seed(group)


def _add_plan(group: Group) -> None:
    group.add_argument("--start-frequency", metavar="P", type=number_or_text, help="a number or a prior")
    group.add_argument("--loci", metavar="N", type=int, help="how many to simulate")
    add_seed(group)


def _add_simulate(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser, SIMULATE.required, [*refusals.SIMULATION.unused, "s"], priors=False)
    group = parser.add_argument_group("simulate")
    group.add_argument("--out", metavar="CSV", required=True, help="for the counts")
    about = "one value, one for each epoch, or GROUP=VALUE[,VALUE...] for each group (default 0)"
    group.add_argument("--s", dest="strengths", metavar="S", nargs="+", default=["0"], help=about)
    group.add_argument(
        "--s-slope", metavar="B", type=float, nargs="+", help="for each variable of the environment"
    )
    _add_plan(group)


def _add_power(parser: argparse.ArgumentParser) -> None:
    add_model_options(
        parser,
        POWER.required,
        [name for engine in (refusals.SCAN, refusals.SIMULATION, refusals.POWER) for name in engine.unused],
        priors=False,
    )
    group = parser.add_argument_group("power")
    group.add_argument("--out", metavar="DIR", required=True, help="for the table and the figure")
    group.add_argument("--s", dest="strengths", metavar="S", type=float, nargs="+", help="the values to try")
    group.add_argument("--s-slope", metavar="B", type=float, nargs="+", help="those, with an environment")
    group.add_argument("--alpha", metavar="P", type=float, help="the p-value that counts as a detection")
    _add_plan(group)
    add_figures(group)


FIT = Command(
    "fit",
    "The posterior of s, and of a new mutation's age, at one locus.",
    GENOTYPES,
    "--time-unit UNIT --start START --out DIR",
    _add_fit,
)
COMPARE = Command(
    "compare",
    "The evidence for each of several models of one locus.",
    GENOTYPES,
    "--time-unit UNIT --start START",
    _add_compare,
)
SIMULATE = Command(
    "simulate",
    "Counts for a planned study, from a discrete Wright-Fisher population.",
    DESIGN,
    "--time-unit UNIT --out CSV",
    _add_simulate,
)
POWER = Command(
    "power",
    "The chance that a planned study detects each of several values of s.",
    DESIGN,
    "--time-unit UNIT --out DIR",
    _add_power,
)
COMMANDS = (
    *reading_options.COMMANDS,
    FIT,
    COMPARE,
    *scan_options.COMMANDS,
    polygenic_options.POLYGENIC,
    *lineages_options.COMMANDS,
    SIMULATE,
    POWER,
)


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="pymc-wf", description="Selection and allele age from allele counts through time.")
    parser.add_argument("--version", action="version", version=f"pymc-wf {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for own in COMMANDS:
        usage = f"pymc-wf {own.name} FILE {own.required} [options]"
        command = commands.add_parser(own.name, help=own.about, description=own.about, usage=usage)
        command.add_argument("file", metavar="FILE", help=own.file)
        own.add_options(command)
        command.add_argument("--overwrite", action="store_true", help="replace existing results")
        command.add_argument("--no-progress", action="store_true", help="show no progress bar")
        command.add_argument("--traceback", action="store_true", help="show where an error arose")
    return parser


def variant_parser() -> argparse.ArgumentParser:
    """For the options of one model in pymc-wf compare."""
    parser = _Parser(prog="pymc-wf compare", add_help=False)
    add_options(parser.add_argument_group(), Options, unused=refusals.COMPARISON.unused)
    return parser
