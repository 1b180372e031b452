"""Whether the rows of a locus are one series, and so may be pooled.

A column that no option uses, such as a population or a treatment, may part them into groups. The groups are
compared at like dates by Pearson's χ². They plainly disagree if the difference is both beyond chance and
large.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pymc_wf.readers.groups import codes_of, combined, makes_groups, of_each, varies
from pymc_wf.readers.sheets.headings import key
from pymc_wf.readers.sheets.sheet import some

STRATUM_CHROMOSOMES = 40  # neighbouring dates are compared together until they hold this many
SMALLEST_GROUP = 5  # chromosomes, in a stratum, for the χ² to hold
FALSE_ALARMS = 1e-4  # for a column, over all its loci
LARGE = 0.05  # the share of variance between groups, as F_ST: frequencies of 0.39 and 0.61
FIRST_ROWS = 10_000  # are enough to tell what kind of thing a column holds
# A column restates the frequency if it has more values than a treatment would, and only rounding parts the
# two.
FEW_LEVELS = 5
SAME_NUMBERS = 0.99  # their correlation
# The columns that the model reads by name.
READ = (
    *("locus", "time", "n", "count", "other", "frequency", "replicate", "time_oldest", "time_youngest"),
    *("time_sd", "time_unit", "pool_size", "reads", "allele", "other_allele", "ploidy", "inheritance"),
    *("error_rate", "error_towards", "error_away", "batch"),
)
# In a table of individuals these follow from the genotype, and so differ in frequency within any series.
OUTCOMES = re.compile(
    r"genotype|phenotype|colou?r|dosage|carrier|likelihood|^(gt|call|(allele|pl|gl)_?[012]?)$"
)
# Under these headings, groups of samples are presumably separate series, and less evidence is needed.
SERIES = re.compile("population|pop|treatment|condition|regime|line|strain|cage|experiment")


def date_strata(time: np.ndarray, n: np.ndarray) -> np.ndarray:
    """Number the rows' dates in order, giving one number to neighbouring dates with few chromosomes."""
    date, dates = pd.factorize(time, sort=True)
    strata = np.empty(len(dates), np.int64)
    stratum = 0
    held = 0.0
    for i, chromosomes in enumerate(np.bincount(date, n).tolist()):
        if held >= STRATUM_CHROMOSOMES or (held and chromosomes >= STRATUM_CHROMOSOMES / 2):
            stratum = stratum + 1
            held = 0.0
        strata[i] = stratum
        held = held + chromosomes
    return strata[date]


@dataclass(frozen=True)
class _Counted:
    """A table's rows as codes and counts."""

    locus: np.ndarray
    replicate: np.ndarray
    stratum: np.ndarray
    n: np.ndarray
    count: np.ndarray


def check_series(table: pd.DataFrame, used: Collection[str] = (), rows_are: str = "rows") -> list[str]:
    """Refuse a tidy table whose rows are not one series for each locus and replicate. Say what is pooled.

    If the `rows_are` samples, every locus has the same ones, and they are counted once.
    """
    locus, names = pd.factorize(table["locus"])
    if "allele" in table and (mixed := varies(locus, codes_of(table["allele"]))).any():
        raise ValueError(
            f"The rows of {names[np.argmax(mixed)]} count different alleles, by the column 'allele'; keep "
            "the rows of one allele, with `select`."
        )
    parts = [codes_of(table[name]) for name in ("replicate", *used) if name in table and name != "pool_size"]
    replicate = combined(np.zeros(len(table), np.int64), *parts)
    unused = {name: codes for name, codes in label_columns(table, locus).items() if name not in used}
    # With ancestries in the model, groups of people are expected to differ.
    if unused and not any(name.startswith("ancestry_") for name in table):
        _refuse_disagreement(table, _rows(table, locus, replicate), unused)
    series = combined(locus, replicate)
    cells = combined(series, codes_of(table["time"]))
    shared = int((np.bincount(cells)[cells] > 1).sum())
    notes = []
    if shared:
        shared //= len(names) if rows_are == "samples" else 1
        notes.append(f"Pooled {shared:,} {rows_are} that share their date with another of the same series.")
    if across := [name for name, group in unused.items() if varies(series, group).any()]:
        notes.append(f"Pooled as one series {rows_are} that differ in {some(across, 8).removesuffix('.')}.")
    return notes


def holds_individuals(table: pd.DataFrame) -> bool:
    """Whether a tidy table's rows are mostly single individuals. Its first rows tell."""
    n = table["n"].iloc[:FIRST_ROWS]
    return not n[n > 0].median() > 2


def label_columns(table: pd.DataFrame, locus: np.ndarray) -> dict[str, np.ndarray]:
    """The codes of each column that has no meaning to the model, but makes groups within a locus."""
    individuals = holds_individuals(table)
    names = [name for name in table if name not in READ and not name.startswith("ancestry_")]
    if individuals:
        names = [name for name in names if not OUTCOMES.search(key(name))]
    columns = {name: codes_of(table[name]) for name in names}
    return {
        name: codes
        for name, codes in columns.items()
        if makes_groups(locus, codes) and not restates_frequency(table, name)
    }


def restates_frequency(table: pd.DataFrame, name: str) -> bool:
    """Whether a column is the frequency again, perhaps as a percentage or of the other allele."""
    if "count" not in table or table[name].iloc[:FIRST_ROWS].nunique() <= FEW_LEVELS:
        return False
    rows = table[["n", "count", name]].iloc[:FIRST_ROWS]
    values = pd.to_numeric(rows[name].astype(str).str.replace(",", ".").str.rstrip("% "), errors="coerce")
    pairs = pd.DataFrame({"value": values, "frequency": rows["count"] / rows["n"]})
    pairs = pairs[np.isfinite(pairs).all(axis=1)]
    return bool(pairs.nunique().min() > FEW_LEVELS and abs(pairs.corr().iloc[0, 1]) > SAME_NUMBERS)


def _refuse_disagreement(table: pd.DataFrame, rows: _Counted, columns: dict[str, np.ndarray]) -> None:
    """Name at once every column whose groups disagree."""
    counts = not holds_individuals(table)
    apart = {
        name: _disagree(rows, group, named_as_series=counts and bool(SERIES.fullmatch(key(name))))
        for name, group in columns.items()
    }
    names = sorted(
        (name for name in apart if apart[name].any()), key=lambda name: not SERIES.fullmatch(key(name))
    )
    if not names:
        return
    own = table[rows.locus == np.argmax(apart[names[0]])]
    keep = f"So do {', '.join(map(repr, names[1:]))}. For each, keep" if names[1:] else "Keep"
    raise ValueError(
        f"The column {names[0]!r} parts the rows of {own['locus'].iloc[0]} into groups "
        f"({some(own[names[0]].unique())}) whose frequencies plainly disagree, so they are not one series. "
        f"{keep} one group with `select`, give each its own s with `by`, make it the `replicate_column` or "
        "`locus_column`, or to pool them drop it or name it in `ignore`, where * stands for every spare "
        "column."
    )


def _rows(table: pd.DataFrame, locus: np.ndarray, replicate: np.ndarray) -> _Counted:
    n = table["n"].to_numpy(float)
    count = table["count"].to_numpy(float)
    valid = (count >= 0) & (count <= n) & np.isfinite(n)
    n = np.where(valid, n, 0)
    count = np.where(valid, count, 0)
    if "pool_size" in table:  # reads of a pool are worth fewer chromosomes
        worth = 1 / (1 + n / table["pool_size"].to_numpy())
        n = n * worth
        count = count * worth
    return _Counted(locus, replicate, date_strata(table["time"].to_numpy(), n / (locus.max() + 1)), n, count)


def _disagree(rows: _Counted, group: np.ndarray, named_as_series: bool) -> np.ndarray:
    """For each locus, whether the groups plainly disagree."""
    from scipy.special import chdtrc, fdtrc

    loci = rows.locus.max() + 1
    large = LARGE / 5 if named_as_series else LARGE
    among_replicates = 0.01 if named_as_series else 0.001  # a few replicates cannot reach FALSE_ALARMS
    labelled = combined(rows.locus, group)
    series = combined(rows.locus, rows.replicate)
    chi2, freedom, size = _between(rows, series, group) + _between_dates(rows, series, group, named_as_series)
    apart = (chdtrc(np.maximum(freedom, 1), chi2) < FALSE_ALARMS / loci) & (chi2 - freedom > large * size)
    if rows.replicate.any() and not varies(series, group).any():
        # Groups of whole replicates, which drift apart anyway: hold the groups' difference against theirs.
        chi2, freedom, size = _between(rows, rows.locus, group)
        within, within_freedom, _ = _between(rows, labelled, rows.replicate)
        ratio = chi2 / np.maximum(freedom, 1) / np.maximum(within / np.maximum(within_freedom, 1), 1)
        groups, replicates = (np.bincount(of_each(codes, rows.locus)) for codes in (labelled, series))
        chance = fdtrc(groups - 1, replicates - groups, ratio)
        apart |= (chance < among_replicates / loci) & (chi2 - freedom > large * size)
    return apart


def _cells(rows: _Counted, series: np.ndarray, group: np.ndarray) -> list[np.ndarray]:
    """The locus, series, stratum, group, n and count of each group in each stratum, if it is large enough."""
    cell = combined(series, rows.stratum, group)
    n = np.bincount(cell, rows.n)
    count = np.bincount(cell, rows.count)
    labels = [of_each(cell, codes) for codes in (rows.locus, series, rows.stratum, group)]
    return [values[n >= SMALLEST_GROUP] for values in (*labels, n, count)]


def _between(rows: _Counted, series: np.ndarray, group: np.ndarray) -> np.ndarray:
    """By locus: the χ² between the groups that share a stratum, its degrees of freedom, their size."""
    locus, series, stratum, _, n, count = _cells(rows, series, group)
    if not len(n):
        return np.zeros((3, rows.locus.max() + 1))
    together = combined(series, stratum)
    groups = np.bincount(together)[together]
    p = (np.bincount(together, count) / np.bincount(together, n))[together]
    tested = (groups > 1) & (p > 0) & (p < 1)
    chi2 = (count - n * p) ** 2 / np.where(tested, n * p * (1 - p), 1)
    return np.array(
        [np.bincount(locus, terms * tested, rows.locus.max() + 1) for terms in (chi2, 1 - 1 / groups, n)]
    )


def _between_dates(rows: _Counted, series: np.ndarray, group: np.ndarray, handovers: bool) -> np.ndarray:
    """The same for groups sampled in turn: how far a sample lies beyond the other group's two around it.

    With `handovers`, also the jump where one group's samples end and another's begin.
    """
    cells = _cells(rows, series, group)
    order = np.lexsort((cells[2], cells[1]))
    locus, series, stratum, group, n, count = (values[order] for values in cells)
    before = slice(None, -2)
    here = slice(1, -1)
    after = slice(2, None)
    in_turn = (
        (series[before] == series[after])
        & (stratum[before] < stratum[here])
        & (stratum[here] < stratum[after])
    )
    p = count / n
    between = (group[before] == group[after]) & (group[here] != group[after])
    handover = handovers & (group[before] == group[here]) & (group[here] != group[after])
    nearest = np.where(
        between, np.clip(p[here], np.minimum(p[before], p[after]), np.maximum(p[before], p[after])), p[after]
    )
    mean = (p[here] + nearest) / 2
    others = np.minimum(n[before], n[after])
    chi2 = (p[here] - nearest) ** 2 / np.maximum(mean * (1 - mean) * (1 / n[here] + 1 / others), 1e-12)
    terms = (chi2, 1.0, n[here] + others)
    tested = in_turn & (between | handover)
    return np.array([np.bincount(locus[here], term * tested, rows.locus.max() + 1) for term in terms])
