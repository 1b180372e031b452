"""The command pymc-wf. Nothing heavy is imported until the arguments are parsed."""

import argparse
import io
import logging
import re
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from pymc_wf.cli.arguments import flag_of
from pymc_wf.cli.parser import make_parser

INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A console in cp1252 has no Δ, but must get the rest.
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = make_parser().parse_args(argv)
    logger = logging.getLogger("pymc_wf")
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(_Formatter(arguments))
    level = logger.level
    propagate = logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    warnings_only = logging.StreamHandler()  # PyMC adds a talkative handler if it finds none
    warnings_only.setLevel(logging.WARNING)
    logging.getLogger("pymc").addHandler(warnings_only)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing|PyTensor could not link to a BLAS")
            import_module(f"pymc_wf.cli.{arguments.command}").run(arguments)
    except KeyboardInterrupt as error:
        print(f"pymc-wf: interrupted.{_notes(error) or ' No results were written.'}", file=sys.stderr)
        return INTERRUPTED
    except Exception as error:
        if arguments.traceback:
            raise
        print(f"pymc-wf: error: {_as_options(_one_line(error), arguments)}{_notes(error)}", file=sys.stderr)
        return 1
    finally:
        logging.getLogger("pymc").removeHandler(warnings_only)
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate
    return 0


def _notes(error: BaseException) -> str:
    """What the command has added to an error about the results that it kept."""
    return "".join(f" {note}" for note in getattr(error, "__notes__", ()) if "\n" not in note)


def _one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    # PyTensor appends a dump of its graph to the message, and PyMC names the chain that failed.
    line = str(error).strip().partition("\n")[0]
    expected = isinstance(error, ValueError | ArithmeticError | OSError | ImportError | NotImplementedError)
    return line if expected else f"{type(error).__name__}: {line} (--traceback shows where)"


def _as_options(text: str, arguments: argparse.Namespace) -> str:
    """The library's messages quote arguments as `time_unit`; a user of the command typed --time-unit."""

    def option(match: re.Match[str]) -> str:
        return flag_of(match[1]) if match[1] in arguments else match[0]

    return re.sub(r"`(\w+)`", option, text)


class _Formatter(logging.Formatter):
    def __init__(self, arguments: argparse.Namespace) -> None:
        super().__init__()
        self.arguments = arguments

    def format(self, record: logging.LogRecord) -> str:
        return _as_options(record.getMessage(), self.arguments)
