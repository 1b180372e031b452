"""Choosing the reader that the options call for, and writing results whole or not at all."""

import math
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from pymc_wf.cli.reading import file_format
from pymc_wf.readers.sizes import read_sizes, read_sr_sizes
from pymc_wf.study.options import stated_population


def model_options(arguments: Namespace, samples: pd.DataFrame) -> dict[str, Any]:
    """The options that both commands take, as the library takes them."""
    rates, pool_size = arguments.mutation_rate, arguments.pool_size
    if pool_size is None and "pool_size" in samples:
        pool_size = "pool_size"
    if pool_size is None and file_format(arguments) == "sync":
        raise ValueError(
            "A sync file counts reads, not chromosomes; give `pool_size`, the chromosomes in each pool, or "
            "inf if they far outnumber the reads."
        )
    if isinstance(pool_size, float) and pool_size.is_integer():
        pool_size = int(pool_size)
    same = ("Ne", "time_unit", "generation_time", "ploidy", "h", "error_rate", "onset", "window")
    return {name: getattr(arguments, name) for name in same} | {
        "mutation_rate": rates[0] if len(rates) == 1 else rates,
        "pool_size": None if pool_size == math.inf else pool_size,
        "history": _history(arguments),
    }


def _history(arguments: Namespace) -> pd.DataFrame | None:
    if not (arguments.history or "").lower().endswith(".pop"):
        if arguments.reference_size is not None:
            raise ValueError("`reference_size` applies only to a `history` in sr's format, ending in .pop.")
        return read_sizes(arguments.history) if arguments.history else None
    scale = stated_population(1, arguments.time_unit, arguments.generation_time, arguments.ploidy, 0)
    history = read_sr_sizes(
        arguments.history,
        generation_time=scale.generation_time,
        reference_size=arguments.reference_size,
        time_unit=arguments.time_unit,
    )
    return history if arguments.generation_time else history.rename(columns={"years_bp": "generations_ago"})


@contextmanager
def writing(paths: Sequence[Path], arguments: Namespace) -> Iterator[list[Path]]:
    """Temporary files to fill, which take the names `paths` only once all are complete."""
    inputs = [Path(name) for name in (arguments.file, arguments.samples, arguments.history) if name]
    for path in filter(Path.exists, paths):
        if path.is_dir() or any(source.exists() and path.samefile(source) for source in inputs):
            raise ValueError(f"{path} is a folder or an input; choose another `out`.")
        if not arguments.overwrite:
            raise ValueError(f"{path} exists; choose another `out`, or replace it with `overwrite`.")
    partial = [path.with_name(f"{path.name}.partial") for path in paths]
    try:
        for path in partial:  # so that a folder that cannot be written is found before the work
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        yield partial
        for source, path in zip(partial, paths, strict=True):
            source.replace(path)
    finally:
        for path in filter(Path.exists, partial):
            path.unlink()


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """A table in which no text can be taken for a formula by a spreadsheet."""

    def guard(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    return table.assign(**{name: table[name].map(guard) for name in table.select_dtypes(exclude="number")})
