"""`n` and `count` from those two columns, the copies of each allele, a frequency, or three genotypes.

A measured frequency or a fractional count becomes the nearest whole count. That moves it by at most half a
chromosome, where sampling moves it by √(n·p·(1 − p)).
"""

import re
from collections.abc import Collection

import numpy as np

from pymc_wf.readers.sheets.headings import GENOTYPE_COUNTS
from pymc_wf.readers.sheets.sheet import MAX_COUNT, Sheet

ROUNDING = 0.005  # a frequency may be this far from a whole count's unremarked, as two decimals leave it
NEARLY_WHOLE = 0.02  # chromosomes. A measured frequency comes this close to a whole count one time in 25.
FEW_ROWS = 0.1  # if more frequencies than this lack an n, it was written once for many, and is asked for
IN_CHROMOSOMES = "give n in chromosomes, not individuals"


def has_counts(found: Collection[str]) -> bool:
    if "count" in found:
        return "n" in found or "other" in found
    return "frequency" in found and "n" in found


def allele_counts(table: Sheet, keep_invalid: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """A row that lacks both is a missing call. With `keep_invalid`, bad numbers pass, and text is NaN."""
    first = "count" if "count" in table else "frequency"
    second = "n" if "n" in table else "other"
    absent = table.missing(first) & (table.missing(second) | (table.floats(second) == 0))
    unmeasured = table.not_available(first)
    if first == "frequency":
        unsized = table.missing("n") & ~absent
        unmeasured |= table.missing(first) | (unsized & (unsized.mean() < FEW_ROWS))
    unmeasured &= ~absent
    if unmeasured.all():
        table.refuse(unmeasured, first, ", as in every row; fill it in, or name another column.")
    if unmeasured.any():
        table.note(
            f"Took {unmeasured.sum():,} rows that lack their {first} or n as missing "
            f"({table.places(unmeasured)})."
        )
        absent = absent | unmeasured
    if first == "frequency":
        return _from_frequency(table, absent)
    try:
        return _from_count(table, second, absent)
    except ValueError:
        if not keep_invalid or {"n", "other"} <= set(table.cells):
            raise
    count, n = (np.where(absent, 0.0, table.floats(role)) for role in (first, second))
    return n if second == "n" else n + count, count


def _amounts(table: Sheet, role: str, absent: np.ndarray) -> np.ndarray:
    """Chromosomes, which need not be whole. Columns named together, as the two strands may be, are added."""
    total = np.zeros(len(table))
    for name in [name for name in table.cells if name.partition("+")[0] == role]:
        values = table.numbers(name, skip=absent)
        table.refuse((values < 0) | (values > MAX_COUNT), name, f"; counts run from 0 to {MAX_COUNT:,}.")
        fractional = values != np.rint(values)
        if fractional.any() and not table.is_numeric(name):
            marked = [text for text in table.distinct(name)[1] if table.decimal in text]
            if all(re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text) for text in marked):
                table.refuse(
                    fractional, name, ", where the mark may set off thousands; write it without one."
                )
        total += values
    return total


def _from_count(table: Sheet, second: str, absent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count = _amounts(table, "count", absent)
    n = _amounts(table, second, absent) + (count if second == "other" else 0)
    fractional = count != np.rint(count)
    # Frequencies headed as counts, or one typed among them, must not be rounded to 0 and 1.
    if count.max() <= 1 or fractional.sum() == 1:
        advice = (
            "; give a whole number of chromosomes, or name a column of frequencies with `frequency_column`."
        )
        table.refuse(fractional & (count < 1), "count", advice)
    if (over := count > n).any():
        problem = (
            f" but n is {n[np.argmax(over)]:.10g}; {IN_CHROMOSOMES}, and check that the two are not swapped."
        )
        table.refuse(over, "count", problem)
    if second == "n" and "other" in table:
        problem = f", less than count and other together; {IN_CHROMOSOMES}."
        table.refuse(count + table.floats("other") > n + NEARLY_WHOLE, "n", problem)
    fractional |= n != np.rint(n)
    if not fractional.any():
        return n.astype(np.int64), count.astype(np.int64)
    table.note(f"Rounded the fractional counts of {fractional.sum():,} rows ({table.places(fractional)}).")
    return _rounded(n, count / np.where(n > 0, n, 1))


def _rounded(n: np.ndarray, frequency: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    whole = np.rint(n)
    return whole.astype(np.int64), np.rint(frequency * whole).astype(np.int64)


def _from_frequency(table: Sheet, absent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    frequency = table.shares("frequency", skip=absent)
    n, count = _rounded(_amounts(table, "n", absent), frequency)
    exact = frequency * n
    one_decimal = np.allclose(10 * frequency, np.rint(10 * frequency), rtol=0, atol=1e-9)
    measured = np.abs(exact - count) > n * ROUNDING * (10 if one_decimal else 1) + 1e-9
    if not measured.any():
        return n, count
    # If every frequency is a whole count out of 2n, the table's n counts diploid individuals.
    if "n" in table.headings and np.allclose(2 * exact, np.rint(2 * exact), rtol=0, atol=NEARLY_WHOLE):
        problem = f", which no count out of n = {n[np.argmax(measured)]} gives, though one of twice that does"
        table.refuse(measured, "frequency", f"{problem}; {IN_CHROMOSOMES}.")
    table.note(
        f"Rounded {measured.sum():,} measured frequencies to the nearest count out of n "
        f"({table.places(measured)}). n is taken to be chromosomes, not individuals."
    )
    return n, count


def counted_genotypes(table: Sheet, locus: np.ndarray, single: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the individuals with no copy, one and two. The rows marked `single` have one chromosome each."""
    absent = np.all([table.missing(role) for role in GENOTYPE_COUNTS], axis=0)
    unknown = np.any([table.not_available(role) for role in GENOTYPE_COUNTS], axis=0) & ~absent
    if unknown.any():
        advice = "If heterozygotes look like a homozygote, name the column of both with `phenotype_column`."
        mostly = np.bincount(locus, unknown) > np.bincount(locus) / 2
        for role in GENOTYPE_COUNTS:
            table.refuse(
                table.not_available(role) & mostly[locus], role, f", as in most rows of its locus. {advice}"
            )
        table.note(
            f"Took {unknown.sum():,} rows that lack a genotype's count as missing ({table.places(unknown)})."
        )
    none, one, two = (table.counts(role, skip=absent | unknown) for role in GENOTYPE_COUNTS)
    table.refuse(single & (one > 0), GENOTYPE_COUNTS[1], ", but this sex has one copy of the chromosome.")
    copies = np.where(single, 1, 2)
    return copies * (none + one + two), one + copies * two
