"""Which locus each row of a table belongs to: the finest identifier names it."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from pymc_wf.readers.chromosomes import chromosome_kinds, denies_sex_chromosomes
from pymc_wf.readers.sheets.headings import IDENTIFIERS, key
from pymc_wf.readers.sheets.sheet import Sheet, some


def places(table: Sheet, sex_chromosome: str | None = None) -> dict[str, np.ndarray]:
    """The columns `chrom` and `pos`, where the table has them, and the `inheritance` that they imply."""
    found = {"chrom": table.text("chrom")} if "chrom" in table else {}
    if "pos" in table:
        absent = table.missing("pos")
        pos = table.numbers("pos", skip=absent)
        whole = not absent.any() and (pos == np.rint(pos)).all()
        found["pos"] = pos.astype(np.int64) if whole else np.where(absent, np.nan, pos)
    if "inheritance" in table and denies_sex_chromosomes(sex_chromosome):
        found["inheritance"] = np.full(len(table), "", object)
    elif "inheritance" in table:
        found["inheritance"] = table.text("inheritance")
    elif "chrom" in table:
        found["inheritance"] = chromosome_kinds(found["chrom"], sex_chromosome).astype(object)
    return found


def name_loci(table: Sheet, only: bool) -> tuple[np.ndarray | None, list[str]]:
    """Each row's locus, if any column tells, and the columns used up. With `only`, `locus` decides."""
    named = sorted(
        (name for name in table.cells if key(name) in IDENTIFIERS),
        key=lambda name: IDENTIFIERS.index(key(name)),
    )
    named += [name for name in table.cells if key(name) in ("id", "name") and _holds_snp_ids(table, name)]
    place = [role for role in ("chrom", "pos") if role in table]
    # Two ALT alleles at one position are two loci. So are two rows of a wide table, whose dates have no
    # heading.
    alleles = ("alt",) if {"time", "time_oldest"} & set(table.headings) else ("alt", "allele")
    alts = [
        name
        for name in table.cells
        if key(name) in alleles and "pos" in table and np.isnan(table.floats(name)).all()
    ]
    if only:
        return table.labels("locus"), ["locus"]
    choices = [[name] for name in named]
    if "pos" in table or (place and _distinct(table, place) > 1):
        choices.append(place)
    if not choices:
        return None, []
    best = max(choices, key=lambda names: (_distinct(table, names), not _blank(table, names[-1]).any()))
    for name in [*named, *place, *alts]:
        if (
            name not in best
            and not _blank(table, name).any()
            and _distinct(table, [name, *best]) > _distinct(table, best)
        ):
            best = [*best, name] if name in ("pos", *alts) else [name, *best]
    for name in best:
        table.refuse(_blank(table, name), name, "; fill it in on every row (merged cells leave blanks).")
    if len(best) == 1 and best[0] in named:
        return table.labels(best[0]), best
    parts = {name: places(table)["pos"] if name == "pos" else table.labels(name) for name in best}
    codes, combinations = pd.MultiIndex.from_arrays([parts[name] for name in best]).factorize()
    return np.array([":".join(map(str, names)) for names in combinations], object)[codes], []


def _holds_snp_ids(table: Sheet, name: str) -> bool:
    """A column ID names samples, unless it holds dbSNP's names."""
    return all(re.fullmatch(r"rs\d+", text) for text in table.distinct(name)[1])


def _blank(table: Sheet, name: str) -> np.ndarray:
    """NA is not a blank here: it is influenza's neuraminidase."""
    return (
        table.missing(name)
        if name == "pos"
        else table.each(name, lambda text: text in ("", ".", "-", "?"), bool)
    )


def _distinct(table: Sheet, names: Sequence[str]) -> int:
    if len(names) == 1:
        return len(table.distinct(names[0])[1])
    return pd.DataFrame({name: table.distinct(name)[0] for name in names}).groupby(list(names)).ngroups


def rows_of(loci: np.ndarray, wanted: str | Sequence[str]) -> np.ndarray:
    """Which rows belong to the loci that the user named."""
    codes, distinct = pd.factorize(loci)
    names = pd.Index([str(name) for name in distinct])
    listed = [str(name) for name in (wanted if pd.api.types.is_list_like(wanted) else [wanted])]
    for name in listed:
        if name not in names:
            raise ValueError(f"`locus` is {name!r} but the data have {some(names, 10)}.")
    return names.isin(listed)[codes]
