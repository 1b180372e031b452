"""One category against the rest: a lineage among others, or a morph that a dominant allele gives.

A row is one individual, or a tally of them. The rows of one sample become one row, with its individuals as
`n` and those of the chosen category as `count`.

A lineage is haploid, and that is all. An individual of the dominant morph has one copy of the allele or two,
which is the genotype likelihood (0, 1, 1); any other has none, which is (1, 0, 0). Under Hardy-Weinberg
proportions the morph is then seen with chance 1 − (1 − x)² at frequency x.
"""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from pymc_wf.readers.groups import codes_of, combined, comes_again, distinct_in_each, varies
from pymc_wf.readers.likelihoods import COLUMNS
from pymc_wf.readers.samples import SAMPLE_ROLES
from pymc_wf.readers.series import READ, restates_frequency
from pymc_wf.readers.sheets.header import SHOWN
from pymc_wf.readers.sheets.headings import TALLY_HEADINGS, find_roles, key
from pymc_wf.readers.sheets.sheet import Sheet, some
from pymc_wf.readers.tables.counts import allele_counts
from pymc_wf.readers.tables.doubles import SLACK, TOTAL

CATEGORIES = ("lineage", "phenotype")
STATED = "_stated"  # for a while, the column of a sample's size as the table gives it, or 0
MAX_INDIVIDUALS = 2_000_000  # each gets a row; the largest surveys of moths have some 100,000


def category_counts(table: Sheet, role: str, allele: str | None) -> tuple[dict[str, np.ndarray], list[str]]:
    """Each row's individuals as `n`, those of the chosen category as `count`; and the columns used up."""
    if role == "phenotype" and allele is None and {"n", "other"} & set(table.cells):
        # The column holds how many show the dominant morph.
        cells = table.cells.drop(columns="count", errors="ignore").rename(columns={role: "count"})
        n, count = allele_counts(replace(table, cells=cells))
        return {"n": n, "count": count}, [role, "other", "frequency"]
    names = _names(table, role)
    chosen = _chosen(table, role, names, allele)
    tally = _tally_column(table, role)
    if tally == "frequency":
        n, people = allele_counts(table)
    else:
        people = np.ones(len(table), np.int64) if tally is None else _tallies(table, tally)
        n = (
            table.counts("n", skip=table.missing("n"))
            if "n" in table and tally != "n"
            else np.zeros_like(people)
        )
    totals = table.each(
        role, lambda text: bool(TOTAL.fullmatch(key(text))) and "other" not in key(text), bool
    )
    totals &= names != chosen
    totals &= people[totals].sum() >= (1 - SLACK) * people[~totals].sum()  # or it is only called so
    if totals.any():
        table.note(f"Left out {totals.sum():,} rows of totals ({role} is {some(pd.unique(names[totals]))}).")
    unknown = table.missing(role)
    if unknown.any():
        table.note(f"Left out {unknown.sum():,} rows with no {role} ({table.places(unknown)}).")
    people = people * ~(totals | unknown)
    rest = pd.unique(names[(names != chosen) & ~totals & ~unknown])
    table.note(f"Counted the {role} {chosen} against {some(rest) or 'no other'}.", logging.INFO)
    found = {"n": people, "count": people * (names == chosen), "allele": np.full(len(table), chosen, object)}
    if tally is None:
        return found, []
    return found | {STATED: n}, [tally, "tally", "frequency", "other"]


def _tallies(table: Sheet, name: str) -> np.ndarray:
    table.refuse(table.missing(name), name, "; write 0 if none were seen, or else remove that sample's rows.")
    return table.counts(name)


def _names(table: Sheet, role: str) -> np.ndarray:
    names = table.text(role)
    if role == "lineage" or max(map(len, table.distinct(role)[1])) > 2:  # in B and b, case is the allele
        table.rows(np.flatnonzero(~table.missing(role))).labels(role)  # refuses two spellings of one name
    return names


def _chosen(table: Sheet, role: str, names: np.ndarray, allele: str | None) -> str:
    held = list(pd.unique(names[~table.missing(role)]))
    matches = [name for name in held if name == str(allele)] or [
        name for name in held if key(name) == key(allele)
    ]
    if allele is None or not matches:
        which = "the lineage to count" if role == "lineage" else "the morph that is dominant"
        remedy = (
            f"name {which} with `allele`"
            if allele is None
            else f"`allele` is {allele!r}, which is none of them"
        )
        raise ValueError(f"The {role}s of {table.path} are {some(held, 12)}; {remedy}.")
    return matches[0]


def _tally_column(table: Sheet, role: str) -> str | None:
    """The column that says how many a row stands for. Without one a row is an individual."""
    usual = [name for name in table.cells if key(name) in TALLY_HEADINGS]
    for name in ("tally", "count", *usual):
        if name in table:
            return name
    if "n" in table:
        return "frequency" if "frequency" in table else "n"
    if "frequency" in table:
        raise ValueError(
            f"{table.path} has frequencies but no n, the number sampled; name its column with `n_column`, or "
            "give one number for all as `sample_size`."
        )
    spare = [name for name in table.cells if name not in (*SAMPLE_ROLES, *READ, role, "pos")]
    numeric = [name for name in spare if table.headings[name] and np.isfinite(table.floats(name)).all()]
    dates = codes_of(table.text("time" if "time" in table else "time_oldest"))
    kinds = table.distinct(role)[0]
    labels = [table.distinct(name)[0] for name in table.cells if name not in (*numeric, role)]
    once_each = not comes_again(combined(dates, kinds, *labels)).any()
    if numeric and once_each and not find_roles(spare, {"id": None}):
        raise ValueError(
            f"{table.path} lists each {role} once a date; name the column that counts them with "
            f"`count_column` (it could be {some([repr(name) for name in numeric], SHOWN)}), or if each row "
            "is one individual, leave those columns out with `ignore`."
        )
    return None


def as_samples(frame: pd.DataFrame, table: Sheet, role: str) -> pd.DataFrame:
    """One row for each sample, without the columns that describe a category. Individuals keep their rows.

    Tallies of genotypes are added up too. Left apart, each would pass for a sample, and for overdispersion.
    """
    if role not in frame:
        return frame
    kind = codes_of(frame[role])
    locus = codes_of(frame["locus"])
    spare = {name: codes_of(frame[name]) for name in frame if name not in (*READ, role, STATED)}
    describing = [
        name for name, codes in spare.items() if varies(locus, codes).any() and _describes(codes, kind)
    ]
    frame = frame.drop(columns=[role, *describing])
    if STATED not in frame:
        return frame
    sample = _samples(frame, kind, [name for name in spare if name not in describing])
    if not describing:
        row = combined(sample, kind)
        later = comes_again(row) & (frame["n"] > 0).to_numpy()
        if not varies(row, frame["n"].to_numpy()).any() and frame["n"].max() > 1:
            table.refuse(later, role, ", with the same count as in an earlier row of its sample; keep one.")
    listed = np.bincount(sample, frame["n"]).astype(np.int64)
    count = np.bincount(sample, frame["count"]).astype(np.int64)
    stated = frame.pop(STATED).groupby(sample).max().to_numpy()
    if role in CATEGORIES:  # heterozygotes may well be half of every sample
        _refuse_unnamed_total(frame, table, role, combined(sample, kind), listed[sample])
    table.refuse((stated > 0)[sample] & (count > stated)[sample], role, ", with a count that is over n.")
    varying = [name for name in frame if name in spare and varies(sample, spare[name]).any()]
    first = frame[~comes_again(sample)].drop(columns=varying)
    # Rare categories are often not listed, so the table's own n comes first.
    return first.assign(n=np.where(stated > 0, stated, listed), count=count)


def _refuse_unnamed_total(
    frame: pd.DataFrame, table: Sheet, role: str, row: np.ndarray, listed: np.ndarray
) -> None:
    """A category that is exactly half of every sample, at three sizes or more, is the total of the others."""
    kind = table.distinct(role)[0]
    own = np.bincount(row, frame["n"])[row]
    always = np.bincount(kind, 2 * own != listed) == 0
    sizes = distinct_in_each(kind, codes_of(own))
    table.refuse(
        (always & (sizes >= 3))[kind], role, ", which totals the others; leave it out with `select`."
    )


def _describes(column: np.ndarray, kind: np.ndarray) -> bool:
    """Whether a column is a coarser or a finer name for the category, such as its clade or its sublineage."""
    if column.max() == 0 or kind.max() == 0:
        return False
    coarser = not varies(kind, column).any()
    finer = not varies(column, kind).any() and 2 * column.max() < len(column)  # and not a name for each row
    return coarser or finer


def _samples(frame: pd.DataFrame, kind: np.ndarray, spare: list[str]) -> np.ndarray:
    """Rows are one sample if they agree in their date and labels. Numbers are labels only where needed."""
    numeric = [name for name in spare if pd.api.types.is_numeric_dtype(frame[name])]
    labels = [name for name in frame if name not in (*numeric, "n", "count", STATED)]
    sample = combined(*(codes_of(frame[name]) for name in labels))
    for name in sorted(numeric, key=lambda name: frame[name].nunique()):
        finer = combined(sample, codes_of(frame[name]))
        if combined(finer, kind).max() > combined(sample, kind).max():
            sample = finer
    return codes_of(sample)


def as_genotypes(frame: pd.DataFrame, table: Sheet) -> pd.DataFrame:
    """From counts of the dominant morph: a row for each individual.

    One row for all the recessive individuals would pass for a sample without the allele, and so for
    overdispersion.
    """
    if (np.asarray(frame.get("inheritance", "")) != "").any():
        raise ValueError(f"{table.path} has phenotypes of a locus that is not autosomal; give its genotypes.")
    frame = frame.drop(
        columns=[name for name in frame if name not in READ and restates_frequency(frame, name)]
    )
    if frame["n"].sum() > MAX_INDIVIDUALS:
        raise ValueError(
            f"{table.path} has the morphs of over {MAX_INDIVIDUALS:,} individuals; `select` fewer."
        )
    lengths = np.maximum(frame["n"].to_numpy(), 1)  # a sample of none keeps a row, as a missing call
    sample = np.repeat(np.arange(len(frame)), lengths)
    rows = frame.iloc[sample]
    place_in_sample = np.arange(len(sample)) - (np.cumsum(lengths) - lengths)[sample]
    dominant = place_in_sample < rows["count"].to_numpy()
    seen = rows["n"].to_numpy() > 0
    rows = rows.assign(n=2 * seen.astype(np.int64), count=dominant.astype(np.int64))
    likelihoods = np.where(dominant[:, None], [0.0, 1.0, 1.0], [1.0, 0.0, 0.0])
    rows[list(COLUMNS)] = np.where(seen[:, None], likelihoods, np.nan)
    return rows
