"""What a VCF's records say: which alleles are loci, and each sample's calls or reads.

The rules are those of the VCF specification, version 4.3. A record is a `Variant` of cyvcf2.
"""

from collections.abc import Collection, Sequence
from functools import reduce
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np

# A deletion that spans the site, and two ways to write "any other allele".
NOT_ALLELES = frozenset(("*", "<*>", "<NON_REF>", "<X>"))


def counted_alleles(record: Any, alleles: list[str], allele: str | None) -> list[tuple[int, str]]:
    """For each locus of a record, the index of the allele to count, and what it is counted against."""
    real = [i for i, own in enumerate(alleles) if own not in NOT_ALLELES]
    spelt = [own.upper() for own in alleles]
    choice = (allele or "ALT").upper()
    if len(real) == 1 and len(alleles) > 1:
        return []
    if choice == "ALT":
        chosen = real[1:]
    elif choice == "DERIVED":
        # The 1000 Genomes Project writes AA=g||| for an ancestral G of low confidence.
        ancestral = str(record.INFO.get("AA", "")).split("|")[0].upper()
        chosen = [i for i in real if spelt[i] != ancestral] if ancestral in spelt else []
    elif choice == "REF" or choice in spelt:
        chosen = [0 if choice == "REF" else spelt.index(choice)]
    else:
        raise ValueError(
            f"`allele` is {allele!r}, but this record has {', '.join(alleles)}; give REF, ALT or derived, "
            "or name one of them and choose a `locus`."
        )
    return [(i, ",".join(alleles[j] for j in real if j != i)) for i in chosen]


def genotypes(records: Sequence[Any], samples: int, imputed: bool | None) -> np.ndarray:
    """Alleles of shape (records, samples, ploidy), numbered from 1 for REF, and 0 where there is no call."""
    parts = []
    for fields, group in groupby(records, attrgetter("FORMAT")):
        run = list(group)
        if "GT" not in fields:
            parts.append(np.zeros((len(run), samples, 1), np.int16))
            continue
        # htslib keeps GT as BCF does (section 6.3.3): twice the allele's number from 1, plus 1 if it is
        # phased.
        # Its marks for a missing value and for a lower ploidy become 0 and 1 in 16 bits.
        calls = _stacked([record.format("GT", int) for record in run], np.int16, 0)
        calls >>= 1
        if len(fields) > 1:
            calls[_unsupported(run, fields, samples, imputed)] = 0
        parts.append(calls)
    return parts[0] if len(parts) == 1 else _stacked([own for part in parts for own in part], np.int16, 0)


def is_imputed(fields: Collection[str], stated: bool | None) -> bool:
    """Unless it is `stated`: a dosage, or a posterior that comes with no likelihood, is from imputation."""
    return "DS" in fields or ("GP" in fields and not {"PL", "GL"} & set(fields)) if stated is None else stated


def _unsupported(run: Sequence[Any], fields: list[str], samples: int, imputed: bool | None) -> np.ndarray:
    """The calls that failed their filter, or have no reads behind them."""
    bad = _failed(run) if "FT" in fields else np.zeros((len(run), samples), bool)
    if not is_imputed(fields, imputed):
        if "DP" in fields:
            bad |= _numbers(run, "DP")[..., 0] == 0
        if "AD" in fields and (reads := _allele_depths(run, fields)).shape[2] > 1:
            bad |= reduce(np.maximum, np.moveaxis(reads, 2, 0)) == 0
    return bad


def log_likelihoods(
    records: Sequence[Any], samples: int, rows: np.ndarray, counted: np.ndarray, imputed: bool | None
) -> np.ndarray:
    """From PL or GL, to base 10, for 0, 1 and 2 copies of the allele `counted` at each locus in `rows`.

    Where several genotypes have that many copies, the likeliest stands for them.
    """
    found, stop = np.full((3, len(rows), samples), np.nan, np.float32), 0
    for (fields, alleles), group in groupby(records, lambda record: (record.FORMAT, len(record.ALT) + 1)):
        run = list(group)
        start, stop = stop, stop + len(run)
        if alleles == 1 or not {"PL", "GL"} & set(fields) or is_imputed(fields, imputed):
            continue
        logs = np.moveaxis(_logs(run, "PL" if "PL" in fields else "GL"), 2, 0).copy()
        given = (~np.isnan(logs)).sum(axis=0) * ~_unsupported(run, fields, samples, imputed)
        haploid, diploid = (
            [(a,) for a in range(alleles)],
            [(a, b) for b in range(alleles) for a in range(b + 1)],
        )
        for allele in set(counted[(rows >= start) & (rows < stop)].tolist()):
            loci = np.flatnonzero((rows >= start) & (rows < stop) & (counted == allele))
            own = rows[loci] - start
            for listed in (haploid, diploid):
                if (fits := given[own] == len(listed)).any():
                    for copies in range(len(listed[0]) + 1):
                        alike = [
                            logs[i, own]
                            for i, genotype in enumerate(listed)
                            if genotype.count(allele) == copies
                        ]
                        found[copies, loci] = np.where(fits, reduce(np.maximum, alike), found[copies, loci])
    return np.ascontiguousarray(np.moveaxis(found, 0, 2))


def _logs(records: Sequence[Any], field: str) -> np.ndarray:
    values = [record.format(field) for record in records]
    stacked = _stacked(values, np.float32, np.nan)
    # htslib's NaN for a missing GL is a signalling one, and its mark for a missing PL is negative.
    with np.errstate(invalid="ignore"):
        return np.where(stacked >= 0, stacked / -10, np.nan) if field == "PL" else stacked + 0


def pool_reads(records: Sequence[Any], samples: int) -> np.ndarray:
    """Reads of shape (records, samples, alleles), negative where there are none."""
    parts: list[np.ndarray] = []
    for fields, group in groupby(records, attrgetter("FORMAT")):
        run = list(group)
        reads = _allele_depths(run, fields) if "AD" in fields else np.full((len(run), samples, 1), -1)
        if "FT" in fields:
            reads[_failed(run)] = -1
        parts.extend(reads)
    return _stacked(parts, np.int32, -1)


def per_sample(flags: np.ndarray) -> np.ndarray:
    """The number of true flags along the last axis. NumPy's sum is slow along a short one."""
    if flags.shape[2] in (1, 2, 4):
        return np.bitwise_count(flags.view(f"u{flags.shape[2]}")[..., 0]).view(np.int8)
    return flags.sum(axis=2, dtype=np.int16)


def _stacked(values: list[np.ndarray], dtype: type, fill: float) -> np.ndarray:
    """Each record's array of shape (samples, any width), padded to one width."""
    widths = {own.shape[1] for own in values}
    if len(widths) == 1:
        return np.concatenate(values, dtype=dtype, casting="unsafe").reshape(len(values), *values[0].shape)
    stacked: np.ndarray = np.full((len(values), len(values[0]), max(widths)), fill, dtype)
    for row, own in zip(stacked, values, strict=True):
        row[:, : own.shape[1]] = own
    return stacked


def _numbers(records: Sequence[Any], field: str) -> np.ndarray:
    """A field's whole numbers, negative where missing."""
    values = [record.format(field) for record in records]
    if values[0].dtype.kind == "U":  # the header does not declare it, so htslib leaves it as text
        rows = [
            [[int(part) if part.isdecimal() else -1 for part in cell.split(",")] for cell in own]
            for own in values
        ]
        values = [_stacked([np.array([cell]) for cell in own], np.int32, -1)[:, 0] for own in rows]
    elif values[0].dtype.kind == "f":
        values = [np.nan_to_num(own, nan=-1) for own in values]
    return _stacked(values, np.int32, -1)


def _allele_depths(records: Sequence[Any], fields: list[str]) -> np.ndarray:
    reads = _numbers(records, "AD")
    # VarScan keeps the reference's reads apart.
    return np.dstack([_numbers(records, "RD"), reads]) if "RD" in fields and reads.shape[2] == 1 else reads


def _failed(records: Sequence[Any]) -> np.ndarray:
    return ~np.isin([record.format("FT") for record in records], ["PASS", ".", ""])
