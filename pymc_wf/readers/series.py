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

from pymc_wf.readers.sheets.headings import key
from pymc_wf.readers.sheets.sheet import some

STRATUM_CHROMOSOMES = 40  # neighbouring dates are compared together until they hold this many
SMALLEST_GROUP = 5  # chromosomes, in a stratum, for the χ² to hold
FALSE_ALARMS = 1e-4  # for a column, over all its loci
LARGE = 0.05  # the share of variance between groups, as F_ST: frequencies of 0.39 and 0.61
READ = (
    *("locus", "time", "n", "count", "other", "frequency", "replicate", "time_oldest", "time_youngest"),
    *("time_sd", "time_unit", "pool_size", "reads", "allele", "other_allele", "ploidy", "inheritance"),
    *("error_rate", "error_towards", "error_away"),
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
    strata, stratum, held = np.empty(len(dates), np.int64), 0, 0.0
    for i, chromosomes in enumerate(np.bincount(date, n).tolist()):
        if held >= STRATUM_CHROMOSOMES or (held and chromosomes >= STRATUM_CHROMOSOMES / 2):
            stratum, held = stratum + 1, 0.0
        strata[i], held = stratum, held + chromosomes
    return strata[date]


@dataclass(frozen=True)
class _Rows:
    locus: np.ndarray
    replicate: np.ndarray
    stratum: np.ndarray
    n: np.ndarray
    count: np.ndarray


def check_series(table: pd.DataFrame, used: Collection[str] = ()) -> list[str]:
    """Refuse a tidy table whose rows are not one series for each locus and replicate. Say what is pooled."""
    locus, names = pd.factorize(table["locus"])
    if "allele" in table and (mixed := _varies(locus, _codes(table["allele"]))).any():
        raise ValueError(
            f"The rows of {names[np.argmax(mixed)]} count different alleles, by the column 'allele'; keep "
            "the rows of one allele, with `select`."
        )
    parts = [_codes(table[name]) for name in ("replicate", *used) if name in table and name != "pool_size"]
    replicate = _joined(np.zeros(len(table), np.int64), *parts)
    individuals = table["n"].iloc[:10_000].median() <= 2
    unused = {
        name: codes
        for name in table
        if name not in (*READ, *used)
        and not name.startswith("ancestry_")
        and not (individuals and OUTCOMES.search(key(name)))
        if _parts(locus, codes := _codes(table[name]))
    }
    # With ancestries in the model, groups of people are expected to differ.
    if unused and not any(name.startswith("ancestry_") for name in table):
        rows = _rows(table, locus, replicate)
        for name, group in unused.items():
            if (apart := _disagree(rows, group, bool(SERIES.fullmatch(key(name))) and not individuals)).any():
                where = locus == np.argmax(apart)
                values = some(table[name][where].unique())
                raise ValueError(
                    f"The column {name!r} parts the rows of {names[np.argmax(apart)]} into groups "
                    f"({values}) whose frequencies plainly disagree, so they are not one series. Keep one "
                    "group with `select`, give each its own s with `by`, make it the `replicate_column` or "
                    "`locus_column`, or to pool them drop it or name it in `ignore`."
                )
    series = _joined(locus, replicate)
    cells = _joined(series, _codes(table["time"]))
    notes = []
    if shared := int((np.bincount(cells)[cells] > 1).sum()):
        notes.append(f"Pooled {shared:,} rows that share their date with another row of the same series.")
    if across := [name for name, group in unused.items() if _varies(series, group).any()]:
        notes.append(f"Pooled as one series rows that differ in {some(across, 8).removesuffix('.')}.")
    return notes


def _parts(locus: np.ndarray, group: np.ndarray) -> bool:
    """Whether a column makes groups within a locus. One with a name for each row does not."""
    return bool(_varies(locus, group).any()) and _joined(locus, group).max() + 1 < len(group)


def _codes(column: pd.Series) -> np.ndarray:
    return pd.factorize(column, use_na_sentinel=False)[0]


def _joined(first: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """One code for each combination of codes."""
    for codes in others:
        first = pd.factorize(first * (codes.max() + 1) + codes)[0]
    return first


def _of_each(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each code, the value in one of its rows."""
    found = np.zeros(codes.max() + 1, values.dtype)
    found[codes] = values
    return found


def _varies(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each code, whether its rows have several values."""
    return np.bincount(codes, _of_each(codes, values)[codes] != values) > 0


def _rows(table: pd.DataFrame, locus: np.ndarray, replicate: np.ndarray) -> _Rows:
    n, count = table["n"].to_numpy(float), table["count"].to_numpy(float)
    valid = (count >= 0) & (count <= n) & np.isfinite(n)
    n, count = np.where(valid, n, 0), np.where(valid, count, 0)
    if "pool_size" in table:  # reads of a pool are worth fewer chromosomes
        worth = 1 / (1 + n / table["pool_size"].to_numpy())
        n, count = n * worth, count * worth
    return _Rows(locus, replicate, date_strata(table["time"].to_numpy(), n / (locus.max() + 1)), n, count)


def _disagree(rows: _Rows, group: np.ndarray, named_as_series: bool) -> np.ndarray:
    """For each locus, whether the groups plainly disagree."""
    from scipy.special import chdtrc, fdtrc

    loci = rows.locus.max() + 1
    large, among_replicates = (LARGE / 5, 0.01) if named_as_series else (LARGE, 0.001)
    labelled = _joined(rows.locus, group)
    series = _joined(rows.locus, rows.replicate)
    chi2, freedom, size = _between(rows, series, group) + _between_dates(rows, series, group, named_as_series)
    apart = (chdtrc(np.maximum(freedom, 1), chi2) < FALSE_ALARMS / loci) & (chi2 - freedom > large * size)
    if rows.replicate.any() and not _varies(series, group).any():
        # Groups of whole replicates, which drift apart anyway: hold the groups' difference against theirs.
        chi2, freedom, size = _between(rows, rows.locus, group)
        within, within_freedom, _ = _between(rows, labelled, rows.replicate)
        ratio = chi2 / np.maximum(freedom, 1) / np.maximum(within / np.maximum(within_freedom, 1), 1)
        groups, replicates = (np.bincount(_of_each(codes, rows.locus)) for codes in (labelled, series))
        chance = fdtrc(groups - 1, replicates - groups, ratio)
        apart |= (chance < among_replicates / loci) & (chi2 - freedom > large * size)
    return apart


def _cells(rows: _Rows, series: np.ndarray, group: np.ndarray) -> list[np.ndarray]:
    """The locus, series, stratum, group, n and count of each group in each stratum, if it is large enough."""
    cell = _joined(series, rows.stratum, group)
    n, count = np.bincount(cell, rows.n), np.bincount(cell, rows.count)
    labels = [_of_each(cell, codes) for codes in (rows.locus, series, rows.stratum, group)]
    return [values[n >= SMALLEST_GROUP] for values in (*labels, n, count)]


def _between(rows: _Rows, series: np.ndarray, group: np.ndarray) -> np.ndarray:
    """By locus: the χ² between the groups that share a stratum, its degrees of freedom, their size."""
    locus, series, stratum, _, n, count = _cells(rows, series, group)
    if not len(n):
        return np.zeros((3, rows.locus.max() + 1))
    together = _joined(series, stratum)
    groups = np.bincount(together)[together]
    p = (np.bincount(together, count) / np.bincount(together, n))[together]
    tested = (groups > 1) & (p > 0) & (p < 1)
    chi2 = (count - n * p) ** 2 / np.where(tested, n * p * (1 - p), 1)
    return np.array(
        [np.bincount(locus, terms * tested, rows.locus.max() + 1) for terms in (chi2, 1 - 1 / groups, n)]
    )


def _between_dates(rows: _Rows, series: np.ndarray, group: np.ndarray, handovers: bool) -> np.ndarray:
    """The same for groups sampled in turn: how far a sample lies beyond the other group's two around it.

    With `handovers`, also the jump where one group's samples end and another's begin.
    """
    cells = _cells(rows, series, group)
    order = np.lexsort((cells[2], cells[1]))
    locus, series, stratum, group, n, count = (values[order] for values in cells)
    before, here, after = slice(None, -2), slice(1, -1), slice(2, None)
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
    mean, others = (p[here] + nearest) / 2, np.minimum(n[before], n[after])
    chi2 = (p[here] - nearest) ** 2 / np.maximum(mean * (1 - mean) * (1 / n[here] + 1 / others), 1e-12)
    terms, tested = (chi2, 1.0, n[here] + others), in_turn & (between | handover)
    return np.array([np.bincount(locus[here], term * tested, rows.locus.max() + 1) for term in terms])
