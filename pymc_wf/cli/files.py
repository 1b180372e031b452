"""The model that the command's options describe, and writing results whole or not at all."""

import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from pymc_wf.readers.sizes import read_sizes, read_sr_sizes
from pymc_wf.study.options import Options

# The options that name a file to be read, which no result may replace.
INPUTS = ("file", "samples", "history", "environment", "background", "features", "effects", "genes")


def model_options(arguments: Namespace) -> dict[str, Any]:
    """The command's options that describe the model, as the library takes them."""
    given = {
        about.name: getattr(arguments, about.name) for about in fields(Options) if about.name in arguments
    }
    if isinstance(rates := given["mutation_rate"], list) and len(rates) == 1:
        given["mutation_rate"] = rates[0]
    Options(**given)  # its mistakes come before those of a history that depends on it
    return given | {"history": _history(arguments)}


def _history(arguments: Namespace) -> pd.DataFrame | None:
    if not (arguments.history or "").lower().endswith(".pop"):
        if arguments.reference_size is not None:
            raise ValueError("`reference_size` applies only to a `history` in sr's format, ending in .pop.")
        return read_sizes(arguments.history) if arguments.history else None
    history = read_sr_sizes(
        arguments.history,
        generation_time=arguments.generation_time or 1,
        reference_size=arguments.reference_size,
        time_unit=arguments.time_unit,
    )
    return history if arguments.generation_time else history.rename(columns={"years_bp": "generations_ago"})


def check_free(paths: Sequence[Path], arguments: Namespace) -> None:
    """Find, before the work, whether its results can be written without losing anything."""
    inputs = [Path(name) for name in map(vars(arguments).get, INPUTS) if name]
    for path in filter(Path.exists, paths):
        if path.is_dir() or any(source.exists() and path.samefile(source) for source in inputs):
            raise ValueError(f"{path} is a folder or an input; choose another `out`.")
        if not arguments.overwrite:
            raise ValueError(f"{path} exists; choose another `out`, or replace it with `overwrite`.")
    for folder in {path.parent for path in paths}:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary file to fill, which takes the name `path` only once it is complete."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_table(table: pd.DataFrame, path: Path) -> None:
    with replacing(path) as partial:
        as_text(table).to_csv(partial, index=False, float_format="%.10g")


def figure_paths(name: str, arguments: Namespace) -> list[Path]:
    return [Path(arguments.out, f"{name}.{kind}") for kind in dict.fromkeys(arguments.figures)]


def write_figure(draw: Callable[[Any], Any], paths: Sequence[Path], width: float = 8) -> None:
    """Save what `draw` puts on a pair of axes, in the format that each path's ending names."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, 3.8), layout="constrained")
    draw(figure.subplots())
    for path in paths:
        with replacing(path) as partial:
            figure.savefig(partial, format=path.suffix[1:], dpi=150)


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """A table in which no text can be taken for a formula by a spreadsheet."""

    def guard(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    return table.assign(**{name: table[name].map(guard) for name in table.select_dtypes(exclude="number")})
