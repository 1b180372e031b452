"""pymc-wf simulate."""

import logging
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from pymc_wf.analysis.simulate import Strength, simulate
from pymc_wf.cli.files import check_free, model_options, write_table
from pymc_wf.readers.samples import read_design

log = logging.getLogger("pymc_wf")


def run(arguments: Namespace) -> None:
    design, options = plan(arguments)
    check_free([path := Path(arguments.out)], arguments)
    table = simulate(design, s=_strengths(arguments.strengths), s_slope=arguments.s_slope, **options)
    write_table(table, path)
    log.info("Wrote %s rows to %s.", f"{len(table):,}", path)


def plan(arguments: Namespace) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The design, and the arguments that `simulate` and `power` share."""
    given = {name: getattr(arguments, name) for name in ("start_frequency", "loci", "random_seed")}
    options = model_options(arguments) | {name: value for name, value in given.items() if value is not None}
    return read_design(arguments.file, arguments.time_unit), options


def _by_epoch(words: list[str]) -> float | list[float]:
    return float(words[0]) if len(words) == 1 else [float(word) for word in words]


def _strengths(words: list[str]) -> Strength:
    try:
        if all("=" in word for word in words):
            pairs = (word.rpartition("=") for word in words)
            return {group: _by_epoch(values.split(",")) for group, _, values in pairs}
        return _by_epoch(words)
    except ValueError:
        raise ValueError(
            f"--s is {' '.join(words)!r}; give numbers, or GROUP=NUMBER for each group."
        ) from None
