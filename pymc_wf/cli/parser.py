"""The command's options. Those of the model come from `study.options`, with their defaults and help."""

import argparse
from dataclasses import MISSING, fields
from typing import Any, NoReturn

from pymc_wf import __version__
from pymc_wf.cli.reading_options import add_reading_options
from pymc_wf.cli.scan_options import add_scan_options
from pymc_wf.study.options import Options, Sampling, number_or_text

# Each command's purpose, and the options that it cannot do without.
COMMANDS = {
    "fit": (
        "The posterior of s, and of a new mutation's age, at one locus.",
        "--ne N --time-unit UNIT --start START --out DIR",
    ),
    "scan": (
        "The maximum-likelihood s and a p-value at every locus, from standing variation.",
        "--time-unit UNIT --out CSV",
    ),
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)  # or a mistyped --h would mean --help

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"pymc-wf: error: {message} (see {self.prog} --help)\n")


def flag_of(name: str) -> str:
    """The option that sets a library argument."""
    return "--seed" if name == "random_seed" else "--" + name.lower().replace("_", "-")


def add_options(group: Any, kind: type, *, required: str = "", one_locus: bool = True) -> None:
    """Add an option for each field of a dataclass made with `study.options.option`."""
    for about in fields(kind):
        meta, flag, default = about.metadata, flag_of(about.name), about.default
        if not (one_locus or meta["scan"]):
            continue
        text, parsing = meta["about"], dict(meta["parsing"])
        if meta["prior"] and one_locus:
            text, parsing["type"] = f"{text}; or a prior", number_or_text
        if "action" not in parsing:
            plain = type(parsing["choices"][0]) if "choices" in parsing else float
            parsing.setdefault("type", int if about.type is int else plain)
        if default is not MISSING and default:
            text += " (default %(default)s)"
        needed = default is MISSING or flag in required.split()
        group.add_argument(flag, dest=about.name, default=default, required=needed, help=text, **parsing)


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="pymc-wf", description="Selection and allele age from allele counts through time.")
    parser.add_argument("--version", action="version", version=f"pymc-wf {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (text, required) in COMMANDS.items():
        usage = f"pymc-wf {name} FILE {required} [options]"
        command = commands.add_parser(name, help=text, description=text, usage=usage)
        command.add_argument("file", metavar="FILE", help="a table, or a VCF, sync, EIGENSTRAT or PLINK file")
        priors = "Write a prior in quotes, as 'Normal(0, 0.05)'." if name != "scan" else None
        add_options(
            command.add_argument_group("model", priors), Options, required=required, one_locus=name != "scan"
        )
        command.add_argument(
            "--reference-size", metavar="N", type=float, help="the N0 of a .pop file's sizes"
        )
        (add_scan_options if name == "scan" else _add_fit_options)(command.add_argument_group(name))
        add_reading_options(command.add_argument_group("reading the file"))
        command.add_argument("--overwrite", action="store_true", help="replace existing results")
        command.add_argument("--no-progress", action="store_true", help="show no progress bar")
        command.add_argument("--traceback", action="store_true", help="show where an error arose")
    return parser


def _add_fit_options(group: Any) -> None:
    group.add_argument(
        "--out", metavar="DIR", required=True, help="for the posterior, its summary and figure"
    )
    kinds = ("png", "pdf", "svg")
    group.add_argument(
        "--figures", nargs="+", choices=kinds, default=kinds[:1], help="their formats (default png)"
    )
    add_options(group, Sampling)
