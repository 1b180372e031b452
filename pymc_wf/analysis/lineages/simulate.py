"""simulate_lineages: counts of competing lineages, from a discrete Wright-Fisher population."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from pymc_wf.lineages.forward import advance, sample_lineages
from pymc_wf.lineages.units import generations_per_unit
from pymc_wf.model import checks
from pymc_wf.model.process import Floats
from pymc_wf.readers.samples import read_design

MAX_STEPS = 10_000  # between two dates, beyond which one step stands for several generations
ByLineage: TypeAlias = "Mapping[str, float] | Sequence[float] | Floats | pd.Series"


def simulate_lineages(
    design: pd.DataFrame,
    *,
    s: ByLineage,
    Ne: float,
    time_unit: str,
    generation_time: float | str | None = None,
    ploidy: int = 1,
    start_frequency: "ByLineage | None" = None,
    overdispersion: float = 0.0,
    random_seed: int | None = None,
) -> pd.DataFrame:
    """Counts of competing lineages at the dates of a study, as :func:`fit_lineages` takes them.

    Parameters
    ----------
    design : DataFrame
        A row for each sample, with `time`, `n` and optionally `replicate`.
    s : list or dict
        Each lineage's log fitness a generation. A dict names them; those of a list are numbered from 1.
    Ne, time_unit, generation_time, ploidy, overdispersion
        As for :func:`fit_lineages`, but numbers.
    start_frequency : list or dict, optional
        Of each lineage at each replicate's first date, scaled to sum to 1. They are equal unless given.

    Returns
    -------
    DataFrame with `lineage`, `time`, `count`, the true `frequency`, and `replicate` if the design has it.
    """
    rate = generations_per_unit(time_unit, generation_time)
    fitness = _by_lineage(s)
    if len(fitness) < 2:
        raise ValueError(f"`s` is {s!r}; give a value for each of two lineages or more.")
    checks.require("`s`", fitness.to_numpy(), np.isfinite(fitness.to_numpy()), "give finite numbers.")
    checks.require("`Ne`", Ne, np.greater_equal(Ne, 1), "give a size of 1 or more.")
    checks.require("`ploidy`", ploidy, np.isin(ploidy, (1, 2)), "state 1 or 2.")
    checks.require("`overdispersion`", overdispersion, 0 <= overdispersion < 1, "it runs from 0 to below 1.")
    first = _first_frequencies(start_frequency, fitness.index)
    samples = read_design(design, "generation" if time_unit in ("day", "week") else time_unit)
    samples = samples.assign(generation=rate * samples["time"], replicate=samples.get("replicate", ""))

    rng = np.random.default_rng(random_seed)
    size = np.asarray(float(ploidy * Ne))
    tables = []
    for replicate, rows in samples.groupby("replicate", sort=False):
        frequencies = first
        now = rows["generation"].min()
        for (generation, date), n in rows.groupby(["generation", "time"])["n"].sum().items():
            if generation > now:
                frequencies = advance(frequencies, fitness.to_numpy(), generation - now, size, MAX_STEPS, rng)
            now = generation
            counts = sample_lineages(frequencies, n, overdispersion, rng)
            columns = {"lineage": fitness.index, "time": date, "count": counts, "frequency": frequencies}
            tables.append(pd.DataFrame(columns | ({"replicate": replicate} if replicate != "" else {})))
    return pd.concat(tables, ignore_index=True)


def _by_lineage(values: ByLineage) -> pd.Series:
    if isinstance(values, Mapping | pd.Series):
        return pd.Series(values, dtype=float).rename(str)
    numbers = np.ravel(values).astype(float)
    return pd.Series(numbers, np.arange(1, len(numbers) + 1).astype(str))


def _first_frequencies(given: "ByLineage | None", lineages: pd.Index) -> Floats:
    if given is None:
        return np.full(len(lineages), 1 / len(lineages))
    named = _by_lineage(given)
    shares = (named.reindex(lineages) if isinstance(given, Mapping | pd.Series) else named).to_numpy()
    if len(named) != len(lineages) or not (np.isfinite(shares).all() and shares.min() >= 0 < shares.sum()):
        raise ValueError(
            f"`start_frequency` is {given!r:.80}; give a share, 0 or more, for each of the {len(lineages)} "
            "lineages of `s`."
        )
    return shares / shares.sum()
