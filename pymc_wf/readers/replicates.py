"""A replicate's label holds within its treatment or site: cage 1 in the heat is not cage 1 in the cold.

Where one replicate has rows under several values of another column at the same dates, and those values last
from date to date, the label is made unique by joining them, as in hot:1. The column itself is kept.
"""

import re

import numpy as np
import pandas as pd

from pymc_wf.readers.groups import codes_of, combined, distinct_in_each, varies
from pymc_wf.readers.series import FIRST_ROWS, READ, SERIES, holds_individuals, label_columns
from pymc_wf.readers.sheets.headings import key

# Under these headings are parts of one sample, or ways to measure it, and not populations.
WITHIN_A_SAMPLE = re.compile(
    r"(.*_)?(sex|lane|lib|library|run|plate|well|tube|flow_?cell|extraction|pcr|aliquot|sub_?sample|tech|"
    r"technical|strand|platform|method|stage|age|observer|genotype|sample|individual)(_.*)?"
)
MOST_POPULATIONS = 6  # a sample table with more rows than this for a replicate and date lists individuals
PLACES = re.compile(r"site|location|locality|region|district|country|block")
GROUPS = re.compile(r"group|environment|selection|diet|temperature")


def nest_replicates(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """A tidy or sample table with a label for each replicate, and a note if any has changed."""
    if "replicate" not in table or table["replicate"].nunique() < 2:
        return table, []
    if set(table) <= set(READ):
        return table, []
    # Every locus has the same replicates, so the loci of the first rows tell.
    first = (
        table[table["locus"].isin(table["locus"].iloc[:FIRST_ROWS].unique())] if "locus" in table else table
    )
    described = first.assign(n=first.get("n", np.inf))
    locus = codes_of(first["locus"]) if "locus" in first else np.zeros(len(first), np.int64)
    columns = label_columns(described, locus)
    populations = [
        name for name in columns if any(own.fullmatch(key(name)) for own in (SERIES, PLACES, GROUPS))
    ]
    others = [
        name for name in columns if name not in populations and not WITHIN_A_SAMPLE.fullmatch(key(name))
    ]
    series = combined(locus, codes_of(first["replicate"]))
    crowded = np.median(np.bincount(combined(series, codes_of(first["time"])))) > MOST_POPULATIONS
    if holds_individuals(described) or ("n" not in table and "pool_size" not in table and crowded):
        others = []  # an individual's traits are not populations
    nested = []
    for name in [*populations, *others]:
        if _restarts(
            series, first["time"].to_numpy(), columns[name], is_place=bool(PLACES.fullmatch(key(name)))
        ):
            nested.append(name)
            series = combined(series, columns[name])
    if not nested:
        return table, []
    labels = table["replicate"].astype(str)
    for name in reversed(nested):
        labels = table[name].astype(str) + ":" + labels
    within = " and ".join(nested)
    note = (
        f"The replicates' labels restart within each {within}, so there are {labels.nunique():,} replicates, "
        f"such as {labels.iloc[-1]}. If they are parts of one sample, name that column in `ignore`."
    )
    return table.assign(replicate=labels.to_numpy(object)), [note]


def _restarts(series: np.ndarray, time: np.ndarray, label: np.ndarray, is_place: bool) -> bool:
    """Whether one series holds, side by side, several labels that each have several dates.

    A label with one date, such as the base population's, does not count. Nor do labels that take turns, as
    seasons do, unless they are places: those are sampled on different days, and a cage does not travel.
    """
    date = codes_of(time)
    track = combined(series, label)
    lasting = (distinct_in_each(track, date) > 1)[track]
    if lasting.mean() <= 0.5:
        return False
    together = series[lasting] if is_place else combined(series[lasting], date[lasting])
    return bool(varies(together, label[lasting]).any())
