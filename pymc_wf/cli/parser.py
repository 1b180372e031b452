"""The command's options. Those of the model come from `study.options`, with their defaults and help."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import MISSING, fields
from typing import Any, NamedTuple, NoReturn

from pymc_wf import __version__
from pymc_wf.cli.reading_options import add_reading_options
from pymc_wf.cli.scan_options import add_scan_options
from pymc_wf.study.options import NOT_SCANNED, NOT_SIMULATED, Options, Sampling, number_or_text

GENOTYPES, DESIGN = "a table, or a VCF, sync, EIGENSTRAT or PLINK file", "a table with the columns time and n"


class Command(NamedTuple):
    about: str
    file: str
    required: str  # the options that it cannot do without
    unused: Sequence[str]  # the fields of Options that it does not take
    priors: bool
    add_own_options: Callable[[Any], None]


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)  # or a mistyped --h would mean --help

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"pymc-wf: error: {message} (see {self.prog} --help)\n")


def flag_of(name: str) -> str:
    """The option that sets a library argument."""
    return "--seed" if name == "random_seed" else "--" + name.lower().replace("_", "-")


def add_options(
    group: Any, kind: type, required: str = "", unused: Sequence[str] = (), priors: bool = True
) -> None:
    """Add an option for each field of a dataclass made with `study.options.option`."""
    for about in (about for about in fields(kind) if about.name not in unused):
        flag, default = flag_of(about.name), None if about.default is MISSING else about.default
        text, parsing = about.metadata["about"], dict(about.metadata["parsing"])
        if about.metadata["prior"] and priors:
            text, parsing["type"] = f"{text}; or a prior", number_or_text
        if "action" not in parsing:
            plain = type(parsing["choices"][0]) if "choices" in parsing else float
            parsing.setdefault("type", int if about.type is int else plain)
        text += " (default %(default)s)" if default else ""
        group.add_argument(
            flag, dest=about.name, default=default, required=flag in required.split(), help=text, **parsing
        )


def _add_figures(group: Any) -> None:
    kinds = ("png", "pdf", "svg")
    group.add_argument(
        "--figures", nargs="+", choices=kinds, default=kinds[:1], help="their formats (default png)"
    )


def _add_seed(group: Any) -> None:
    add_options(
        group, Sampling, unused=[about.name for about in fields(Sampling) if about.name != "random_seed"]
    )


def _add_fit(group: Any) -> None:
    group.add_argument(
        "--out", metavar="DIR", required=True, help="for the posterior, its summary and figures"
    )
    _add_figures(group)
    add_options(group, Sampling)


def _add_compare(group: Any) -> None:
    about = "a name and its own options, as 'late: --onset 3000'; repeat it for each (default: a usual set)"
    group.add_argument("--model", metavar="'NAME: OPTIONS'", action="append", help=about)
    group.add_argument("--out", metavar="CSV", help="for the table, which is also printed")
    _add_seed(group)


def _add_plan(group: Any) -> None:
    group.add_argument("--start-frequency", metavar="P", type=number_or_text, help="a number or a prior")
    group.add_argument("--loci", metavar="N", type=int, help="how many to simulate")
    _add_seed(group)


def _add_simulate(group: Any) -> None:
    group.add_argument("--out", metavar="CSV", required=True, help="for the counts")
    about = "one value, one for each epoch, or GROUP=VALUE for each group (default 0)"
    group.add_argument("--s", dest="strengths", metavar="S", nargs="+", default=["0"], help=about)
    _add_plan(group)


def _add_power(group: Any) -> None:
    group.add_argument("--out", metavar="DIR", required=True, help="for the table and the figure")
    group.add_argument("--s", dest="strengths", metavar="S", type=float, nargs="+", help="the values to try")
    group.add_argument("--alpha", metavar="P", type=float, help="the p-value that counts as a detection")
    _add_plan(group)
    _add_figures(group)


COMMANDS = {
    "fit": Command(
        "The posterior of s, and of a new mutation's age, at one locus.",
        GENOTYPES, "--ne N --time-unit UNIT --start START --out DIR", (), True, _add_fit,
    ),
    "compare": Command(
        "The evidence for each of several models of one locus.",
        GENOTYPES, "--ne N --time-unit UNIT --start START", ("method", "forecast"), True, _add_compare,
    ),
    "scan": Command(
        "The maximum-likelihood s and a p-value at every locus, from standing variation.",
        GENOTYPES, "--time-unit UNIT --out CSV", NOT_SCANNED, False, add_scan_options,
    ),
    "simulate": Command(
        "Counts for a planned study, from a discrete Wright-Fisher population.",
        DESIGN, "--ne N --time-unit UNIT --out CSV", (*NOT_SIMULATED, "s"), False, _add_simulate,
    ),
    "power": Command(
        "The chance that a planned study detects each of several values of s.",
        DESIGN, "--ne N --time-unit UNIT --out DIR", (*NOT_SCANNED, "window", "by"), False, _add_power,
    ),
}  # fmt: skip


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="pymc-wf", description="Selection and allele age from allele counts through time.")
    parser.add_argument("--version", action="version", version=f"pymc-wf {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, own in COMMANDS.items():
        usage = f"pymc-wf {name} FILE {own.required} [options]"
        command = commands.add_parser(name, help=own.about, description=own.about, usage=usage)
        command.add_argument("file", metavar="FILE", help=own.file)
        hint = "Write a prior in quotes, as 'Normal(0, 0.05)'." if own.priors else None
        add_options(
            model := command.add_argument_group("model", hint), Options, own.required, own.unused, own.priors
        )
        model.add_argument("--reference-size", metavar="N", type=float, help="the N0 of a .pop file's sizes")
        own.add_own_options(command.add_argument_group(name))
        if own.file == GENOTYPES:
            add_reading_options(command.add_argument_group("reading the file"))
        command.add_argument("--overwrite", action="store_true", help="replace existing results")
        command.add_argument("--no-progress", action="store_true", help="show no progress bar")
        command.add_argument("--traceback", action="store_true", help="show where an error arose")
    return parser


def variant_parser() -> argparse.ArgumentParser:
    """For the options of one model in pymc-wf compare."""
    add_options(
        parser := _Parser(prog="pymc-wf compare", add_help=False), Options, unused=COMMANDS["compare"].unused
    )
    return parser
