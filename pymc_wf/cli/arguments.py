"""What the commands' parsers share. Nothing heavy is imported here."""

from argparse import ArgumentParser, _ArgumentGroup
from collections.abc import Callable, Sequence
from dataclasses import MISSING, fields
from typing import NamedTuple

from pymc_wf.study.options import FIT_DEFAULTS, Options, Sampling, number_or_text

Group = _ArgumentGroup
GENOTYPES = "a table, or a VCF, sync, EIGENSTRAT or PLINK file"


class Command(NamedTuple):
    """The module `pymc_wf.cli.<name>` has its function `run`."""

    name: str
    about: str
    file: str  # what its FILE is
    required: str  # the options that it cannot do without, as the usage line shows them
    add_options: Callable[[ArgumentParser], None]


def flag_of(name: str) -> str:
    """The option that sets a library argument."""
    return "--seed" if name == "random_seed" else "--" + name.lower().replace("_", "-")


def add_options(
    group: Group, kind: type, required: str = "", unused: Sequence[str] = (), priors: bool = True
) -> None:
    """Add an option for each field of a dataclass made with `study.options.option`."""
    for about in (about for about in fields(kind) if about.name not in unused):
        flag = flag_of(about.name)
        default = None if about.default is MISSING else about.default
        text = about.metadata["about"]
        parsing = dict(about.metadata["parsing"])
        if about.metadata["prior"] and priors:
            text += "; or a prior"
            parsing["type"] = number_or_text
        if "action" not in parsing:
            plain = type(parsing["choices"][0]) if "choices" in parsing else float
            parsing.setdefault("type", int if about.type is int else plain)
        text += " (default %(default)s)" if default else ""
        group.add_argument(
            flag, dest=about.name, default=default, required=flag in required.split(), help=text, **parsing
        )


def add_figures(group: Group) -> None:
    kinds = ("png", "pdf", "svg")
    group.add_argument(
        "--figures", nargs="+", choices=kinds, default=kinds[:1], help="their formats (default png)"
    )


def add_seed(group: Group) -> None:
    add_options(
        group, Sampling, unused=[about.name for about in fields(Sampling) if about.name != "random_seed"]
    )


def add_model_options(parser: ArgumentParser, required: str, unused: Sequence[str], priors: bool) -> None:
    """Add the fields of `Options` but those `unused`. With `priors`, a number may be a prior instead."""
    hint = "Write a prior in quotes, as 'Normal(0, 0.05)'." if priors else None
    group = parser.add_argument_group("model", hint)
    add_options(group, Options, required, unused, priors)
    group.add_argument("--reference-size", metavar="N", type=float, help="the N0 of a .pop file's sizes")
    group.add_argument("--deme", metavar="NAME", help="the population of a Demes file, if it has several")
    if priors:
        parser.set_defaults(**FIT_DEFAULTS)
