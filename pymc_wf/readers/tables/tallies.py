"""Whether a row of genotypes is one individual, or a tally of them, and which column says how many."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pymc_wf.readers.sheets.headings import find_roles
from pymc_wf.readers.sheets.sheet import Sheet

TALLIES = ("tally", "count", "n", "frequency")


def tally_column(table: Sheet, columns: Mapping[str, np.ndarray], named: bool) -> str | None:
    """The column that multiplies each row. `columns` are those already read."""
    if named:
        return "tally"
    role = next((role for role in TALLIES if role in table), None)
    others = [name for name in table.cells if name not in (*columns, *TALLIES, "genotype")]
    numeric = [name for name in others if _whole(table, name)]
    groups = [*_dates(columns), *(table.distinct(name)[0] for name in others if name not in numeric)]
    genotypes = pd.Series(table.distinct("genotype")[0]).groupby(groups)
    # A table of tallies lists each genotype once a date, and most dates have two or three of them.
    listed = (genotypes.nunique() == genotypes.size()).all() and genotypes.size().mean() > 1.5
    advice = "name it with `tally_column` if it counts individuals, or else leave it out with `ignore`."
    if role is None:
        if listed and numeric and genotypes.ngroups > 1 and not find_roles(others, {"id": None}):
            raise ValueError(
                f"{table.path} lists each genotype once a date, beside the column {numeric[0]!r}; {advice}"
            )
        return None
    values = pd.Series(table.floats(role))
    if values.max() <= 2 and not (values == 1).all():
        if (values.groupby([columns["locus"], table.distinct("genotype")[0]]).nunique() <= 1).all():
            return None  # it only repeats the genotype, as its chromosomes or its copies
        unclear = not listed
    else:
        unclear = not listed and table.headings.get(role, role).lower() in (
            "number",
            "num",
        )  # a catalogue's, perhaps
    if unclear:
        raise ValueError(
            f"{table.path} has the column {table.headings.get(role, role)!r} beside its genotypes; {advice}"
        )
    return role


def totals_genotypes(table: Sheet, columns: Mapping[str, np.ndarray]) -> bool:
    """Whether `count` is the individuals with each genotype, and `n` their total at that date."""
    if not {"genotype", "count", "n"} <= set(table.cells):
        return False
    groups = pd.Series(table.floats("count")).groupby(_dates(columns))
    n = table.floats("n")
    return bool((n > 2).all() and (groups.transform("sum") == n).all() and (groups.size() > 1).any())


def _dates(columns: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    return [columns[name] for name in ("locus", "time", "replicate", "sex") if name in columns]


def _whole(table: Sheet, name: str) -> bool:
    values = table.floats(name)
    return bool(((values >= 0) & (values == np.rint(values))).all())
