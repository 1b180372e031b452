"""What a VCF's records say: which alleles are loci, and each sample's calls or reads.

The rules are those of the VCF specification, version 4.3, with the local alleles of 4.5, and of what bcftools
writes after `merge` and `norm`.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import TYPE_CHECKING

import numpy as np

from pymc_wf.readers.genomes.vcf_file import LIKELIHOOD_FIELDS, NOT_ALLELES

if TYPE_CHECKING:
    from cyvcf2 import Variant

# How htslib marks the end of a sample's values, where others have more (BCF, section 6.3.3). A value that is
# written as a dot is one less, in an integer's field; in a float's both are kinds of NaN.
END = np.int32(-(2**31) + 1)
FLOAT_END = np.uint32(0x7F800002)
# The fields that hold each allele's reads, or that add up to them. The first that a record has is used.
DEPTH_FIELDS = (("AD",), ("LAD",), ("ADF", "ADR"), ("ADf", "ADr", "ADb"), ("ADf", "ADr"), ("DP4",))


def counted_alleles(record: "Variant", alleles: list[str], allele: str | None) -> list[tuple[int, str]]:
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


def is_imputed(fields: Collection[str], stated: bool | None) -> bool:
    """Unless it is `stated`: a dosage, or a posterior that comes with no likelihood, is from imputation."""
    if stated is not None:
        return stated
    return "DS" in fields or ("GP" in fields and set(fields).isdisjoint(LIKELIHOOD_FIELDS))


def depth_fields(fields: Collection[str]) -> tuple[str, ...]:
    """Those of a record's fields that give each allele's reads, if any do."""
    return next((names for names in DEPTH_FIELDS if all(name in fields for name in names)), ())


@dataclass(frozen=True)
class LikeRecords:
    """Records with the same fields and number of alleles, read together.

    Every array has shape (records, samples), and then perhaps an axis of values.
    """

    records: Sequence["Variant"]
    fields: Sequence[str]
    alleles: int
    samples: int
    imputed: bool

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.records), self.samples

    def numbers(self, field: str) -> np.ndarray:
        """A field's whole numbers, negative where missing."""
        values = [record.format(field) for record in self.records]
        if values[0].dtype.kind == "U":  # the header does not declare it, so htslib leaves it as text
            values = [stacked([_from_text(cell) for cell in own], np.int32, END)[:, 0] for own in values]
        elif values[0].dtype.kind == "f":
            values = [np.nan_to_num(own, nan=-1) for own in values]
        return stacked(values, np.int32, END)

    @cached_property
    def _gt(self) -> list[np.ndarray]:
        """As BCF keeps it: twice the allele's number from 1, plus 1 if it is phased."""
        if "GT" not in self.fields:
            return [np.zeros((self.samples, 1), np.int32)] * len(self.records)
        return [record.format("GT", int) for record in self.records]

    def calls(self) -> np.ndarray:
        """Each chromosome's allele, numbered from 1 for REF, and 0 where there is no call."""
        calls = stacked(self._gt, np.int16, 0)  # in 16 bits END becomes 1, and so no call
        calls >>= 1
        if len(self.fields) > 1:
            calls[self.unsupported] = 0
        return calls

    @cached_property
    def ploidy(self) -> np.ndarray:
        """The alleles in GT, called or not. It is 0 for a lone dot, which does not say."""
        gt = stacked(self._gt, np.int32, END)
        ploidy = per_sample(gt != END)
        return np.where((ploidy == 1) & (gt[..., 0] < 2), 0, ploidy)

    @cached_property
    def failed(self) -> np.ndarray:
        if "FT" not in self.fields:
            return np.zeros(self.shape, bool)
        return ~np.isin([record.format("FT") for record in self.records], ["PASS", ".", ""])

    @cached_property
    def depth(self) -> np.ndarray:
        """DP, negative where it is not given."""
        return self.numbers("DP")[..., 0] if "DP" in self.fields else np.full(self.shape, -1)

    @cached_property
    def unsupported(self) -> np.ndarray:
        """The calls that failed their filter, or have no reads behind them."""
        if self.imputed:
            return self.failed
        unread = self.depth == 0
        # Once a record is split, a sample whose reads are all of a third allele has none in AD. DP still
        # counts them, and PL lacks its 0.
        if depth_fields(self.fields) and (unsure := self.depth < 0).any() and self.reads.shape[2] > 1:
            unsure &= reduce(np.maximum, np.moveaxis(self.reads, 2, 0)) == 0
            if "PL" in self.fields and unsure.any():
                unsure &= self.numbers("PL").min(axis=2) <= 0
            unread |= unsure
        return self.failed | unread

    @cached_property
    def reads(self) -> np.ndarray:
        """The reads of each allele, negative where they are not given."""
        names = depth_fields(self.fields)
        if not names:
            return np.full((*self.shape, 1), -1, np.int32)
        parts = [self.numbers(name) for name in names]
        if names == ("DP4",):  # REF forward and reverse, then ALT
            parts = [parts[0][..., 0::2], parts[0][..., 1::2]]
        reads = parts[0]
        if len(parts) > 1:
            width = min(part.shape[2] for part in parts)
            strands = np.stack([part[..., :width] for part in parts])
            reads = np.where((strands >= 0).any(axis=0), np.maximum(strands, 0).sum(axis=0), -1)
        if names == ("LAD",):
            return self.placed(reads, self.local_alleles, self.alleles, -1)
        if "RD" in self.fields and reads.shape[2] == 1:  # VarScan keeps the reference's reads apart
            return np.dstack([self.numbers("RD"), reads])
        return reads

    @cached_property
    def local_alleles(self) -> np.ndarray:
        """The alleles of a sample's local fields: 0 for REF, those in LAA, and then negative numbers."""
        listed = self.numbers("LAA") if "LAA" in self.fields else np.empty((*self.shape, 0), np.int32)
        listed = np.where((listed > 0) & (listed < self.alleles), listed, -1)
        return np.dstack([np.zeros(self.shape, np.int32), listed])

    def placed(self, values: np.ndarray, places: np.ndarray, width: int, fill: float) -> np.ndarray:
        """Each sample's `values` moved to its own `places` among so many. A negative one drops it."""
        given = min(values.shape[2], places.shape[2])
        found = np.full((*self.shape, width + 1), fill, values.dtype)
        np.put_along_axis(found, np.maximum(places[..., :given], -1), values[..., :given], axis=2)
        return found[..., :width]

    def dosages(self) -> np.ndarray:
        """DS, the expected copies of each ALT allele. NaN where it is not given."""
        values = [record.format("DS") for record in self.records]
        if values[0].dtype.kind == "U":
            return np.full((*self.shape, 1), np.nan)
        with np.errstate(invalid="ignore"):
            dosages = stacked(values, np.float32, np.nan)
            return np.where(dosages >= 0, dosages, np.nan)


def _from_text(cell: str) -> np.ndarray:
    return np.array([[int(part) if part.isdecimal() else -1 for part in cell.split(",")]])


def per_sample(flags: np.ndarray) -> np.ndarray:
    """The number of true flags along the last axis. NumPy's sum is slow along a short one."""
    if flags.shape[2] in (1, 2, 4):
        return np.bitwise_count(flags.view(f"u{flags.shape[2]}")[..., 0]).view(np.int8)
    return flags.sum(axis=2, dtype=np.int16)


def stacked(values: list[np.ndarray], dtype: type, fill: float | np.number) -> np.ndarray:
    """Each record's array of shape (samples, any width), padded to one width."""
    widths = {own.shape[1] for own in values}
    if len(widths) == 1:
        return np.concatenate(values, dtype=dtype, casting="unsafe").reshape(len(values), *values[0].shape)
    padded: np.ndarray = np.full((len(values), len(values[0]), max(widths)), fill, dtype)
    for row, own in zip(padded, values, strict=True):
        row[:, : own.shape[1]] = own
    return padded
