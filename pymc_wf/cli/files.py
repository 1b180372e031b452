"""The model that the command's options describe, and writing results whole or not at all."""

import io
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from pymc_wf.readers.histories import DEMES_ENDINGS, read_demes
from pymc_wf.readers.sizes import read_sizes, read_sr_sizes
from pymc_wf.study.options import Options

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from xarray import Dataset

# The options that name a file to be read, which no result may replace.
INPUTS = ("file", "samples", "history", "environment", "background", "features", "effects", "genes")


def model_options(arguments: Namespace) -> dict[str, Any]:
    """The command's options that describe the model, as the library takes them."""
    given = {
        about.name: getattr(arguments, about.name) for about in fields(Options) if about.name in arguments
    }
    if isinstance(rates := given["mutation_rate"], list) and len(rates) == 1:
        given["mutation_rate"] = rates[0]
    options = Options(**given)  # its mistakes come before those of a history that depends on it
    return given | {"history": _history(arguments, options)}


def _history(arguments: Namespace, options: Options) -> pd.DataFrame | None:
    """The sizes are read once, here, as only the command knows a file's `reference_size` and `deme`."""
    path = arguments.history or ""
    ending = Path(path).suffix.lower()
    if arguments.reference_size is not None and ending != ".pop":
        raise ValueError("`reference_size` applies only to a `history` in sr's format, ending in .pop.")
    if arguments.deme is not None and ending not in DEMES_ENDINGS:
        raise ValueError("`deme` applies only to a `history` in a Demes file, ending in .yaml.")
    years = options.generation_time
    if ending in DEMES_ENDINGS:
        return read_demes(path, arguments.deme, time_unit=options.time_unit, generation_time=years)
    if ending != ".pop":
        return read_sizes(path) if path else None
    history = read_sr_sizes(
        path, generation_time=years or 1, reference_size=arguments.reference_size, time_unit=options.time_unit
    )
    return history if years else history.rename(columns={"years_bp": "generations_ago"})


def check_free(paths: Sequence[Path], arguments: Namespace) -> None:
    """Find, before the work, whether its results can be written without losing anything."""
    inputs = [Path(name) for name in map(vars(arguments).get, INPUTS) if name]
    for path in filter(Path.exists, paths):
        if path.is_dir() or any(source.exists() and path.samefile(source) for source in inputs):
            raise ValueError(f"{path} is a folder or an input; choose another `out`.")
        if not arguments.overwrite:
            raise ValueError(f"{path} exists; choose another `out`, or replace it with `overwrite`.")
    for folder in {path.parent for path in paths}:
        # The folder itself waits for a result, so that a refusal leaves nothing behind.
        nearest = next(filter(Path.exists, (folder.absolute(), *folder.absolute().parents)))
        tempfile.TemporaryFile(dir=nearest).close()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary file to fill, which takes the name `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def save_groups(groups: Mapping[str, "Dataset"], path: Path) -> None:
    """Write a result as NetCDF where it belongs or, if that fails, in a temporary folder.

    The file is made in memory, because HDF5 can crash the process when the disk is full.
    """
    from xarray import DataTree

    contents = io.BytesIO()
    DataTree.from_dict(groups).to_netcdf(contents, engine="h5netcdf")
    try:
        with replacing(path) as partial:
            partial.write_bytes(contents.getbuffer())
    except OSError as error:
        spare = Path(tempfile.mkdtemp(prefix="pymc-wf-"), path.name)
        with replacing(spare) as partial:
            partial.write_bytes(contents.getbuffer())
        error.add_note(f"The draws are kept in {spare}.")
        raise


def write_table(table: pd.DataFrame, path: Path) -> None:
    with replacing(path) as partial:
        as_text(table).to_csv(partial, index=False, float_format="%.10g")


def figure_paths(name: str, arguments: Namespace) -> list[Path]:
    return [Path(arguments.out, f"{name}.{kind}") for kind in dict.fromkeys(arguments.figures)]


def write_figure(draw: Callable[["Axes"], object], paths: Sequence[Path], width: float = 8) -> None:
    """Save what `draw` puts on a pair of axes, in the format that each path's ending names."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, 3.8), layout="constrained")
    draw(figure.subplots())
    for path in paths:
        with replacing(path) as partial:
            figure.savefig(partial, format=path.suffix[1:], dpi=150)


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """A table in which no text can be taken for a formula by a spreadsheet."""

    def guard(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    return table.assign(**{name: table[name].map(guard) for name in table.select_dtypes(exclude="number")})
