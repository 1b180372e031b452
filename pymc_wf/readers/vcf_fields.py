"""What one VCF record says: which alleles are loci, and each sample's calls or reads.

The rules are those of the VCF specification, version 4.3. A record is a `Variant` of cyvcf2.
"""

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


def genotypes(record: Any, samples: int, imputed: bool | None) -> np.ndarray:
    """Allele indices of shape (samples, ploidy + 1), negative where missing. The last column is the phase."""
    fields = record.FORMAT
    if "GT" not in fields:
        return np.full((samples, 3), -1, np.int16)
    calls = record.genotype.array()
    if len(fields) > 1:
        if imputed is None:  # a dosage, or a posterior that comes with no likelihood, is from imputation
            imputed = "DS" in fields or ("GP" in fields and "PL" not in fields and "GL" not in fields)
        if not imputed and (depth := _depth(record, fields)) is not None:
            calls[depth == 0] = -1
        calls[_failed(record, fields)] = -1
    return calls


def _numbers(record: Any, field: str) -> np.ndarray:
    """A field's values for each sample, negative where missing."""
    values = record.format(field)
    if values.dtype.kind == "U":  # the header does not declare it, so htslib leaves it as text
        parts = np.char.split(values, ",")
        values = np.full((len(parts), max(map(len, parts))), -1)
        for row, own in zip(values, parts, strict=True):
            row[: len(own)] = [-1 if part in ("", ".") else int(part) for part in own]
    return values if values.dtype.kind == "i" else np.nan_to_num(values, nan=-1).astype(np.int32)


def _depth(record: Any, fields: list[str]) -> np.ndarray | None:
    """A number for each sample that is 0 only if no read lies behind its call."""
    depth = _numbers(record, "DP")[:, 0] if "DP" in fields else None
    if "AD" in fields and (reads := _allele_depths(record, fields)).shape[1] > 1:
        most = np.maximum.reduce(reads.T.copy())
        return most if depth is None else most * (depth != 0)
    return depth


def _allele_depths(record: Any, fields: list[str]) -> np.ndarray:
    reads = _numbers(record, "AD")
    # VarScan keeps the reference's reads apart.
    return np.hstack([_numbers(record, "RD"), reads]) if "RD" in fields and reads.shape[1] == 1 else reads


def _failed(record: Any, fields: list[str]) -> np.ndarray | slice:
    if "FT" not in fields:
        return slice(0)
    marks = record.format("FT")
    return (marks != "PASS") & (marks != ".") & (marks != "")


def pool_reads(record: Any, samples: int, alleles: int) -> np.ndarray:
    """Reads of shape (samples, alleles)."""
    fields = record.FORMAT
    if "AD" not in fields:
        return np.zeros((samples, alleles), np.int32)
    reads = _allele_depths(record, fields)
    if (reads < 0).all():
        return np.zeros((samples, alleles), np.int32)
    if reads.shape[1] != alleles:
        raise ValueError(
            f"AD has {reads.shape[1]} values for {alleles} alleles; it needs one for each, REF first."
        )
    reads[(reads < 0).all(axis=1) | (reads[:, 0] < 0)] = 0
    reads[_failed(record, fields)] = 0
    return np.maximum(reads, 0)
