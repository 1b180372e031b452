"""Tables as people save them: counts by sample, genotypes by individual, and the dates of samples."""

import logging
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.readers.layout import column_names, read_sheet
from pymc_wf.readers.sheet import MISSING, FilePath, Sheet

log = logging.getLogger("pymc_wf")

DATE_ROLES = ("time", "time_oldest", "time_youngest")
TABLE_ROLES = ("locus", *DATE_ROLES, "n", "count", "other", "genotype", "replicate")
SAMPLE_ROLES = ("id", *DATE_ROLES, "replicate")
# Under Hardy-Weinberg this many calls at variable sites all but surely include a heterozygote.
CALLS_WITHOUT_HETEROZYGOTE = 200
PSEUDO_HAPLOID_QUESTION = (
    "Are they pseudo-haploid, one read written twice? If so set `pseudo_haploid` to count each once; if they "
    "are true genotypes set `diploid_calls`."
)


def read_table(
    path: FilePath,
    *,
    allele: str | None = None,
    pseudo_haploid: bool = False,
    diploid_calls: bool = False,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8-sig",
    **columns: str | None,
) -> pd.DataFrame:
    """Read a CSV, TSV or .xlsx table with one row for each sample or individual.

    The table needs `time` (or `time_oldest` and `time_youngest`, whose midpoint is then used) and one of:
    `n` and `count`; `count` and `other`, the copies of each allele; or `genotype`. `locus` and `replicate`
    are optional, and further columns are kept.

    Parameters
    ----------
    allele : str
        The allele to count in genotypes written as letters (AG, A/G).
    pseudo_haploid, diploid_calls : bool
        Declare that a homozygous genotype stands for one chromosome, or that it stands for two.
    decimal : "." or ","
        Needed only if every number with a mark could be read both ways, as 1.234 can.
    sheet : str
        The worksheet, if several hold a table.
    **columns : str
        Columns that are called something else: ``time_column="Date BP"``, ``n_column=...`` and so on.

    Returns
    -------
    DataFrame with `locus`, `time`, `n`, `count` and the rest, in the file's order. A missing call has n = 0.
    """
    roles = column_names(columns, TABLE_ROLES)
    needs = (
        "time, and either n and count, count and other, or genotype; name columns that are called something "
        "else with `time_column`, `n_column`, `count_column` and the like"
    )
    table = read_sheet(path, roles, _has_counts, needs, decimal=decimal, sheet=sheet, encoding=encoding)
    dates = read_dates(table)
    if roles["genotype"] or not _has_counts(set(table.cells) - {"genotype"}):
        n, count = _genotype_counts(table, allele, pseudo_haploid, diploid_calls)
    elif allele or pseudo_haploid:
        raise ValueError(
            f"{path} gives counts, so `allele` and `pseudo_haploid`, for genotypes, do not apply."
        )
    else:
        n, count = allele_counts(table)
    if "locus" not in table:
        log.info("%s has no locus column, so all its rows are one locus.", path)
    locus = table.labels("locus") if "locus" in table else Path(path).stem
    frame = {"locus": locus, "time": dates["time"], "n": n, "count": count} | dates
    return pd.DataFrame(frame | table.extras(frame))


def _has_dates(found: Collection[str]) -> bool:
    return "time" in found or ("time_oldest" in found and "time_youngest" in found)


def _has_counts(found: Collection[str]) -> bool:
    return _has_dates(found) and (
        "genotype" in found or ("count" in found and ("n" in found or "other" in found))
    )


def read_dates(table: Sheet) -> dict[str, np.ndarray]:
    """`time`, with `replicate` and the ends of the date's range where the table has them."""
    found = {"replicate": _replicates(table)} if "replicate" in table else {}
    if not ("time_oldest" in table and "time_youngest" in table):
        return {"time": table.numbers("time")} | found
    if "time" in table:
        time = table.numbers("time")
        exact = table.missing("time_oldest") & table.missing("time_youngest")
        oldest, youngest = (np.where(exact, time, table.numbers(end, skip=exact)) for end in DATE_ROLES[1:])
    else:
        oldest, youngest = table.numbers("time_oldest"), table.numbers("time_youngest")
        time = (oldest + youngest) / 2
    return {"time": time} | found | {"time_oldest": oldest, "time_youngest": youngest}


def _replicates(table: Sheet) -> np.ndarray:
    labels = pd.Series(table.labels("replicate"))
    whole = labels.str.fullmatch(r"[0-9]{1,9}(?:\.0)?").all()
    return (labels.astype(float).astype(int) if whole else labels).to_numpy()


def allele_counts(table: Sheet) -> tuple[np.ndarray, np.ndarray]:
    """`n` and `count`; a row that lacks both is a missing call."""
    second = "n" if "n" in table else "other"
    absent = table.missing("count") & (table.missing(second) | (table.cells[second] == "0").to_numpy())
    count, n = table.counts("count", skip=absent), table.counts(second, skip=absent)
    if second == "other":
        n = n + count
    if (count > n).any():
        advice = "give n in chromosomes, not individuals, and check that the two are not swapped."
        table.refuse(count > n, "count", f" but n is {n[np.argmax(count > n)]}; {advice}")
    return n, count


def _genotype_counts(
    table: Sheet, allele: str | None, pseudo_haploid: bool, diploid_calls: bool
) -> tuple[np.ndarray, np.ndarray]:
    if pseudo_haploid and diploid_calls:
        raise ValueError("`pseudo_haploid` and `diploid_calls` contradict each other; set one.")
    text = table.cells["genotype"].str.upper().str.replace(r"^([012])\.0$", r"\1", regex=True)
    called = ~table.missing("genotype")
    if text[called].str.fullmatch(r"\d").all():
        table.refuse(
            called & ~text.isin(["0", "1", "2"]), "genotype", "; give 0, 1 or 2 copies, or leave it empty."
        )
        n, count = 2 * called, text.where(called, "0").astype(int).to_numpy()
        if pseudo_haploid and not (count == 2).any():
            count = 2 * count
        if not (pseudo_haploid or diploid_calls or (count == 2).any()):
            raise ValueError(
                f"{table.path}: the genotypes are all 0 or 1. If each is one chromosome set "
                "`pseudo_haploid`; if they count copies in two set `diploid_calls`."
            )
    else:
        n, count = _spelt_genotypes(table, text, allele)
    mixed = (count > 0) & (count < n)
    if pseudo_haploid:
        table.refuse(
            mixed, "genotype", ", a heterozygote, but `pseudo_haploid` is set; correct one or the other."
        )
        return np.minimum(n, 1), np.minimum(count, 1)
    doubled = (n == 2).sum()
    if (
        not (diploid_calls or mixed.any())
        and doubled >= CALLS_WITHOUT_HETEROZYGOTE
        and 0 < count.sum() < n.sum()
    ):
        raise ValueError(
            f"{table.path}: none of {doubled} diploid calls is heterozygous. {PSEUDO_HAPLOID_QUESTION}"
        )
    return n, count


def _spelt_genotypes(table: Sheet, text: pd.Series, allele: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Counts from genotypes such as 0/1, AG or A|G, in which a dot, dash, ? or N is a missing allele."""
    text = text.where(~table.missing("genotype"), ".")
    valid = text.str.fullmatch(r"[A-Z.?-](?:[/|]?[A-Z.?-])?|[01.](?:[/|][01.])?")
    table.refuse(~valid, "genotype", "; write genotypes as 0, 1, 2, as 0/1 or as AG, one way throughout.")
    calls = [[base for base in re.sub("[/|N]", "", item) if base not in MISSING] for item in text]
    seen = sorted({base for call in calls for base in call})
    if set(seen) <= {"0", "1"}:
        counted = allele or "1"
    else:
        table.refuse(text.str.contains(r"\d"), "genotype", " but others are letters; write them one way.")
        if allele is None or allele.upper() not in seen:
            raise ValueError(
                f"{table.path}: the genotypes hold {', '.join(seen)}; name one to count with `allele`."
            )
        counted = allele.upper()
    log.info("Counting the allele %s in the genotypes of %s.", counted, table.path)
    return np.array([len(call) for call in calls]), np.array([call.count(counted) for call in calls])


def read_samples(samples: FilePath | pd.DataFrame, *, need_id: bool, **options: Any) -> Sheet:
    """The table that dates the samples of a VCF or the columns of a sync file, still as text.

    Dates are parsed once the rows in use are known, as a shared table often has undated rows to spare.
    """
    reading = {name: options.pop(name) for name in ("decimal", "sheet", "encoding") if name in options}
    roles = column_names(options, SAMPLE_ROLES)

    def complete(found: Collection[str]) -> bool:
        return _has_dates(found) and ("id" in found or not need_id)

    needs = ("id and " if need_id else "") + "time; name them with `id_column` and `time_column`"
    if not isinstance(samples, pd.DataFrame):
        return read_sheet(samples, roles, complete, needs, **reading)
    cells = samples.rename(columns={name: role for role, name in roles.items() if name})
    if not complete(cells.columns):
        raise ValueError(f"The sample table has the columns {list(samples)}; it needs {needs}.")
    return Sheet("the sample table", cells.astype(str).fillna("").set_axis(range(1, len(cells) + 1)))
