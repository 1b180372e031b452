"""Genotype likelihoods: the chance of a sample's reads if it has 0, 1 or 2 copies of the counted allele.

They lie along the last axis of an array, scaled so that the largest is 1. All three are NaN for a sample that
has only a call, and the last is NaN for one that has a single chromosome.
"""

import re

import numpy as np

from pymc_wf.readers.sheets.headings import key
from pymc_wf.readers.sheets.sheet import MISSING, Sheet, number

COLUMNS = ("likelihood_0", "likelihood_1", "likelihood_2")
_HEADING = re.compile(r"(likelihood|pl|gl)(?:_?([012]))?")


def from_logs(logs: np.ndarray) -> np.ndarray:
    """From their logarithms to base 10."""
    largest = np.fmax(np.fmax(logs[..., 0], logs[..., 1]), logs[..., 2])
    return np.exp((logs - largest[..., None]) * logs.dtype.type(np.log(10)))


def with_calls(n: np.ndarray, count: np.ndarray, likelihoods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The calls, with the likeliest genotype where there is none. Equal likelihoods are no observation."""
    none, one, two = np.moveaxis(likelihoods, -1, 0)
    chromosomes = np.where(np.isnan(two), 1, 2).astype(n.dtype) * ((none < 1) | (one < 1) | (two < 1))
    redo = ~np.isnan(none) & (n != chromosomes)
    likeliest = np.where(none == 1, 0, np.where(one == 1, 1, 2)).astype(n.dtype)
    return np.where(redo, chromosomes, n), np.where(redo, likeliest, count)


def for_chromosomes(n: np.ndarray, likelihoods: np.ndarray) -> np.ndarray:
    """The likelihoods once ploidy is settled. A single chromosome has those of the two homozygotes."""
    fitted = np.where((n > 0)[..., None], likelihoods, np.nan)
    halved = (n == 1) & ~np.isnan(likelihoods[..., 2])
    ends = likelihoods[halved][:, ::2] + np.finfo(likelihoods.dtype).tiny
    fitted[halved] = np.column_stack([ends / ends.max(axis=1, keepdims=True), np.full(len(ends), np.nan)])
    return fitted


def likelihood_columns(headings: list[str]) -> tuple[str, list[str]] | None:
    """The scale and headings of a table's likelihoods: three such as PL_0, or one PL that lists three."""
    found = {match.groups(): name for name in headings if (match := _HEADING.fullmatch(key(name)))}
    for scale in ("likelihood", "pl", "gl"):
        if all((scale, copies) in found for copies in "012"):
            return scale, [found[scale, copies] for copies in "012"]
        if scale != "likelihood" and (scale, None) in found:
            return scale, [found[scale, None]]
    return None


def table_likelihoods(table: Sheet, scale: str, names: list[str]) -> np.ndarray:
    if len(names) == 3:
        absent = np.column_stack([table.missing(name) for name in names])
        values = np.column_stack(
            [table.numbers(name, skip=skip) for name, skip in zip(names, absent.T, strict=True)]
        )
    else:
        listed = table.each(names[0], _listed, float).reshape(len(table), 3)
        table.refuse(np.isinf(listed).any(axis=1), names[0], "; list three numbers, as in 0,30,255.")
        absent = np.isnan(listed)
        values = listed
    partial = absent.any(axis=1) & ~absent.all(axis=1) & absent[:, :2].any(axis=1)
    table.refuse(partial, names[0], "; give the likelihoods of 0, 1 and 2 copies, or of 0 and 1, or none.")
    values = np.where(absent, np.nan, values)
    if scale == "likelihood":
        bad = (values < 0).any(axis=1) | ((np.nansum(values, axis=1) == 0) & ~absent[:, 0])
        table.refuse(
            bad, names[0], "; likelihoods are not negative, nor all 0. Head their logarithms GL_0 or PL_0."
        )
        return values / np.fmax.reduce(values, axis=1, keepdims=True)
    table.refuse(
        (values < 0 if scale == "pl" else values > 0).any(axis=1),
        names[0],
        "; a PL is 0 or more, and a GL 0 or less.",
    )
    return from_logs(values / (-10 if scale == "pl" else 1))


def _listed(text: str) -> list[float]:
    """Infinity marks a cell that cannot be read."""
    values = [] if text.lower() in MISSING else [number(part, ".") for part in re.split(r"[,;\s]+", text)]
    return (
        [np.inf] * 3 if len(values) > 3 or np.isnan(values).any() else values + [np.nan] * (3 - len(values))
    )


def check_against_calls(
    table: Sheet, name: str, n: np.ndarray, count: np.ndarray, likelihoods: np.ndarray
) -> None:
    """Likelihoods belong to one individual, and must count the allele that the calls do."""
    table.refuse(
        ~np.isnan(likelihoods[:, 0]) & (n > 2),
        name,
        ", for over two chromosomes; give each individual a row.",
    )
    last = np.where(np.isnan(likelihoods[:, 2]), likelihoods[:, 1], likelihoods[:, 2])
    lean = np.sign(np.nan_to_num(last - likelihoods[:, 0])) * np.sign(2 * count - n)
    if lean.sum() < 0:
        table.refuse(
            lean < 0,
            name,
            ", against the row's call, as in most rows; order them by copies of the counted allele.",
        )
