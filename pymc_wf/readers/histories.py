"""The option `history` in each of its forms: a table, a file of one, or a Demes model (Gower et al. 2022)."""

import logging
import math
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pymc_wf.model.dates import PRESENT_YEAR, duration_unit
from pymc_wf.readers.sheets.lines import FilePath
from pymc_wf.readers.sizes import STEP_GROWTH, read_sizes

if TYPE_CHECKING:
    import demes

log = logging.getLogger("pymc_wf")

DEMES_ENDINGS = (".yaml", ".yml")


def as_history(given: object, time_unit: str, generation_time: float | None) -> pd.DataFrame:
    if isinstance(given, pd.DataFrame):
        return given
    if isinstance(given, str | Path):
        if Path(given).suffix.lower() in DEMES_ENDINGS:
            return read_demes(given, time_unit=time_unit, generation_time=generation_time)
        return read_sizes(given)
    raise ValueError(
        f"`history` is {given!r:.80}; give a table of sizes, or the path of one or of a Demes file."
    )


def read_demes(
    path: FilePath,
    deme: str | None = None,
    *,
    time_unit: str = "years_bp",
    generation_time: float | None = None,
) -> pd.DataFrame:
    """Read the size history of one population, and of its ancestors, from a Demes file.

    Growth becomes steps over which the size changes by about a tenth. Each holds its harmonic mean, which
    keeps the total drift across it.

    Parameters
    ----------
    deme : str
        Required if several populations reach the model's most recent time.
    time_unit : str
        That of the samples. The model's time 0 is 0 years BP, the year 1950, or 0 generations ago.
    generation_time : float
        Years a generation, if the samples are dated in years and the model in generations.
    """
    import demes

    if time_unit == "generation":
        raise ValueError(
            f"{path} counts time back from the present, and `time_unit` generation has no present; date the "
            "samples in generations_ago."
        )
    try:
        graph = demes.load(path)
    except OSError:
        raise
    except Exception as error:  # demes and its YAML parser raise many kinds
        raise ValueError(f"{path} is not a valid Demes file: {' '.join(str(error).split())}") from error
    scale = _length_of_unit(path, graph, time_unit, generation_time)
    current = _chosen_deme(path, graph, deme)
    until = 0.0
    steps: list[tuple[float, float]] = []
    for _ in graph.demes:
        for epoch in reversed(current.epochs):
            steps += _steps(current, epoch, until) if epoch.start_time > until else []
        if not current.ancestors:
            break
        if len(current.ancestors) > 1:
            raise ValueError(
                f"In {path}, {current.name} is a mixture of {' and '.join(current.ancestors)}, so it has no "
                "one history; give a table of sizes, and the samples' ancestries."
            )
        current, until = graph[current.ancestors[0]], current.start_time
    if graph.migrations or graph.pulses:
        log.warning("Only the sizes in %s are used; for its migration, give `migration_rate`.", path)
    ago, sizes = np.array(steps[::-1]).T
    dates = PRESENT_YEAR - scale * ago if time_unit == "year" else scale * ago
    return pd.DataFrame({time_unit: dates, "size": sizes})


def _length_of_unit(
    path: FilePath, graph: "demes.Graph", time_unit: str, generation_time: float | None
) -> float:
    """The model's unit of time, in the samples' years or generations."""
    generation = graph.generation_time or 1  # in the model's unit
    if duration_unit(time_unit) == "generations":
        return 1 / generation
    if graph.time_units == "years":
        return 1.0
    if generation_time is None:
        raise ValueError(f"{path} is in {graph.time_units}, so state `generation_time`, in years.")
    return generation_time / generation


def _chosen_deme(path: FilePath, graph: "demes.Graph", name: str | None) -> "demes.Deme":
    latest = min(own.end_time for own in graph.demes)
    living = [own.name for own in graph.demes if own.end_time == latest]
    if name is None and len(living) > 1:
        raise ValueError(
            f"{path} has the populations {', '.join(living)}; choose one with read_demes's `deme`."
        )
    if name is not None and name not in graph:
        raise ValueError(f"`deme` is {name!r}, but {path} has {', '.join(own.name for own in graph.demes)}.")
    return graph[name or living[0]]


def _steps(deme: "demes.Deme", epoch: "demes.Epoch", until: float) -> list[tuple[float, float]]:
    """The oldest time and the size of each step of an epoch, back from the time `until`."""
    if epoch.start_size == epoch.end_size:
        return [(epoch.start_time, epoch.start_size)]
    count = math.ceil(abs(math.log(epoch.end_size / epoch.start_size)) / STEP_GROWTH)
    ends = np.linspace(max(epoch.end_time, until), epoch.start_time, count + 1)
    nodes, weights = np.polynomial.legendre.leggauss(8)  # ample for 1/size over a step
    times = ends[:-1, None] + np.diff(ends)[:, None] * (nodes + 1) / 2
    sizes = 2 / (1 / np.vectorize(deme.size_at)(times) @ weights)
    return list(zip(ends[1:], sizes, strict=True))
