"""`n` and `count` from a table's columns: those two, the copies of each allele, or a frequency and `n`."""

from collections.abc import Collection

import numpy as np

from pymc_wf.readers.sheets.sheet import Sheet

ROUNDING = 0.005  # a frequency may always be this far from a whole count, as two decimals leave it


def has_counts(found: Collection[str]) -> bool:
    return ("count" in found and ("n" in found or "other" in found)) or (
        "frequency" in found and "n" in found
    )


def allele_counts(table: Sheet, keep_invalid: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """A row that lacks both is a missing call. With `keep_invalid`, bad numbers pass, and text is NaN."""
    first, second = "count" if "count" in table else "frequency", "n" if "n" in table else "other"
    absent = table.missing(first) & (table.missing(second) | (table.floats(second) == 0))
    if first == "frequency":
        n = table.counts("n", skip=absent)
        return n, _from_frequency(table, n, absent)
    try:
        return _checked(table, second, absent)
    except ValueError:
        if not keep_invalid or {"n", "other"} <= set(table.cells):
            raise
    count, n = (np.where(absent, 0.0, table.floats(role)) for role in (first, second))
    return n if second == "n" else n + count, count


def _checked(table: Sheet, second: str, absent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count, n = table.counts("count", skip=absent), table.counts(second, skip=absent)
    if second == "other":
        return n + count, count
    advice = "give n in chromosomes, not individuals"
    if (over := count > n).any():
        table.refuse(
            over,
            "count",
            f" but n is {n[np.argmax(over)]}; {advice}, and check that the two are not swapped.",
        )
    if "other" in table:
        table.refuse(
            count + table.floats("other") > n, "n", f", less than count and other together; {advice}."
        )
    return n, count


def _from_frequency(table: Sheet, n: np.ndarray, absent: np.ndarray) -> np.ndarray:
    frequency = table.shares("frequency", skip=absent)
    count = np.rint(frequency * n)
    one_decimal = np.allclose(10 * frequency, np.rint(10 * frequency), rtol=0, atol=1e-9)
    off = np.abs(frequency * n - count) > n * ROUNDING * (10 if one_decimal else 1) + 1e-9
    if off.any():
        problem = (
            f", which no count out of n = {n[np.argmax(off)]} gives; give n in chromosomes, not individuals."
        )
        table.refuse(off, "frequency", problem)
    return count.astype(np.int64)
