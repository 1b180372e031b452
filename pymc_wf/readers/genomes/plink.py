"""PLINK's binary genotypes, .bed and .pgen, read by pgenlib."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pymc_wf.readers.blocks import Block, gather
from pymc_wf.readers.chromosomes import Codes
from pymc_wf.readers.genomes.calls import DOSAGES_ROUNDED
from pymc_wf.readers.genomes.panel import (
    FilePeople,
    PanelSource,
    SnpColumns,
    companion,
    count_snps,
    diploid_block,
)
from pymc_wf.readers.genomes.plink_raw import raw_blocks
from pymc_wf.readers.genomes.source import Source
from pymc_wf.readers.sheets.lines import FilePath, LineSpan, line_error, top_lines

if TYPE_CHECKING:
    from pgenlib import PgenReader

# The columns of the files that have no header. A .bim file's alleles are A1 and A2. PLINK 2 writes them as
# here, but PLINK 1 puts the minor allele first and convertf the reference, so the file does not say which is
# which.
BIM = ("CHROM", "ID", "CM", "POS", "ALT", "REF")
FAM = ("FID", "IID", "PAT", "MAT", "SEX")
BED_START = b"\x6c\x1b\x01"  # its magic number, and the mark of a row for each SNP


def read_plink(
    path: FilePath,
    samples: FilePath | pd.DataFrame,
    *,
    locus: str | Sequence[str] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Count the ALT allele in a .pgen, A1 in a .bed, or the allele that heads each column of a .raw.

    The first two need the extra `plink`, and the .pvar and .psam files, or the .bim and .fam files, beside
    them. A .bed does not say which allele is the reference, so its `allele` is A1, A2 or a base.
    A sample's `id` is its IID. The
    options and the result are those of `read_vcf`, without `pools`, `imputed` and the derived allele.
    """
    return gather(path, plink_blocks(path, samples, locus=locus, **options), locus)


def plink_blocks(path: FilePath, samples: FilePath | pd.DataFrame, **options: Any) -> Source:
    """Stream what `read_plink` reads."""
    if ".raw" in Path(path).suffixes:
        return raw_blocks(path, samples, **options)
    order = -1 if Path(path).suffix.lower() == ".bed" else 1
    snp_file = companion(path, *(".pvar", ".bim")[::order])
    people_file = companion(path, *(".psam", ".fam")[::order])
    if snp_file.suffix == ".bim" and options.get("allele"):
        options["allele"] = _bim_allele(path, options["allele"])
    span, columns = _snp_columns(snp_file)
    snps, places = count_snps(snp_file, span)
    own: dict[str, object] = {
        "path": path,
        "snp_file": snp_file,
        "people_file": people_file,
        "span": span,
        "snps": snps,
        "places": places,
        "columns": columns,
        "has_dosages": _may_have_dosages(path),
    }
    if (codes := _declared_codes(snp_file)) is not None:
        own["codes"] = codes
    return PlinkSource.opened(own, _people(people_file), samples, **options)


def _bim_allele(path: FilePath, allele: str) -> str:
    if allele.upper() in ("REF", "ALT"):
        raise ValueError(
            f"`allele` is {allele}, but {path} does not say which allele is the reference: PLINK 2 writes "
            "it as A2, convertf as A1, and PLINK 1 puts the rarer first. Give A1, A2 or a base."
        )
    return allele


def _declared_codes(snp_file: Path) -> Codes | None:
    """From a .pvar's line ##chrSet. PLINK numbers X, Y, XY and MT in turn after the autosomes."""
    for line, _, _ in top_lines(snp_file):
        if not line.startswith("##"):
            break
        if line.startswith("##chrSet"):
            if pairs := re.search(r"autosomePairCt=(\d+)", line):
                return {str(int(pairs[1]) + offset): kind for offset, kind in ((1, "X"), (2, "Y"), (4, "M"))}
            return {}
    return None


def _may_have_dosages(path: FilePath) -> bool:
    """By the storage mode in a .pgen's third byte, and the bits of a record's type in its twelfth."""
    with open(path, "rb") as file:
        start = file.read(12).ljust(12, b"\0")
    return start[2] in (3, 4) or (start[2] >= 0x10 and 4 <= start[11] & 15 < 8)


def _people(path: Path) -> FilePeople:
    header: Sequence[str] = FAM
    rows = []
    for line, here, _ in top_lines(path):
        if line.startswith(("#FID", "#IID")):
            header = line[1:].split()
        elif line.strip() and not line.startswith("#"):
            if len(fields := line.split()) < len(header):
                raise line_error(
                    path, here.line, f"{line[:80]!r} should have the fields {', '.join(header)}."
                )
            rows.append(dict(zip(header, fields, strict=False)))
    return FilePeople.of_families(rows)


def _snp_columns(path: Path) -> tuple[LineSpan, SnpColumns]:
    for line, here, after in top_lines(path):
        if line.startswith("#CHROM"):
            span = after
            header = line[1:].split()
        elif not line.startswith("#"):
            span = here
            header = [name for name in BIM if name != "CM" or len(line.split()) != 5]
        else:
            continue
        if absent := {"POS", "ID", "REF", "ALT"} - set(header):
            raise line_error(path, here.line, f"the header lacks {min(absent)}.")
        return span, SnpColumns(*map(header.index, ("ID", "CHROM", "POS", "REF", "ALT")))
    raise ValueError(f"{path} lists no SNPs.")


def _pgenlib() -> ModuleType:
    try:
        import pgenlib
    except ImportError as error:
        raise ImportError(
            "Reading PLINK's binary files needs pgenlib: pip install 'pymc-wf[plink]'. On Windows, where "
            "it has no wheel, use WSL, or export a .raw file with plink2 --export A."
        ) from error
    return pgenlib


@lru_cache(maxsize=1)
def _allele_offsets(pvar: Path, changed: int) -> np.ndarray | None:
    """Where each SNP's alleles start among all, which pgenlib needs if any SNP has over two."""
    with closing(_pgenlib().PvarReader(os.fsencode(pvar))) as reader:
        return np.array(reader.get_allele_idx_offsets()) if reader.get_max_allele_ct() > 2 else None


@dataclass(frozen=True, kw_only=True, eq=False)
class PlinkSource(PanelSource):
    has_dosages: bool

    def _usual_allele(self) -> str:
        return "A1" if self.snp_file.suffix == ".bim" else "ALT"

    def check_sizes(self) -> None:
        listed = f"{self.people_file.name} lists {self.people:,} people"
        listed += f" and {self.snp_file.name} {self.snps:,} SNPs"
        with open(self.path, "rb") as file:
            start = file.read(3)
            size = Path(self.path).stat().st_size
        if start[:2] != BED_START[:2] or start[2:] == b"\0":
            raise ValueError(
                f"{self.path} is not a PLINK file with a row for each SNP; make one with plink --make-bed."
            )
        if start == BED_START and size != (expected := 3 + self.snps * -(-self.people // 4)):
            raise ValueError(
                f"{self.path} has {size:,} bytes, but {listed}, which make {expected:,}; it is cut short, "
                "or was not made with those files."
            )
        try:
            self._open().close()
        except RuntimeError as error:
            raise ValueError(
                f"{self.path} is damaged, or was not made with its other files: {listed}. "
                f"({str(error).strip()})"
            ) from error

    def _open(self) -> "PgenReader":
        offsets = (
            _allele_offsets(self.snp_file, self.snp_file.stat().st_mtime_ns)
            if self.snp_file.suffix == ".pvar"
            else None
        )
        return _pgenlib().PgenReader(
            os.fsencode(self.path),
            raw_sample_ct=self.people,
            variant_ct=self.snps,
            sample_subset=self.positions.astype(np.uint32),
            allele_idx_offsets=offsets,
        )

    @contextmanager
    def _reader(self) -> Iterator["PgenReader"]:
        try:
            with closing(self._open()) as reader:
                yield reader
        except RuntimeError as error:
            raise ValueError(
                f"{self.path} is damaged or cut short ({str(error).strip()}); copy it again."
            ) from error

    def _copies(self, start: int, stop: int) -> np.ndarray:
        copies = np.empty((stop - start, len(self.positions)), np.int8)
        with self._reader() as reader:
            reader.read_range(start, stop, copies)
        return copies

    def _called(self, sites: pd.DataFrame, index: np.ndarray) -> Block:
        """A SNP with several ALT alleles gives a locus for each, as in a VCF."""
        copies = np.empty((len(index), len(self.positions)), np.int8)
        several = sites["allele"].str.contains(",", regex=False).to_numpy(bool)
        with self._reader() as reader:
            reader.read_list(index.astype(np.uint32), copies)
            rounded = self.has_dosages and _fill_from_dosages(reader, index, copies, ~several)
            if several.any():
                sites, copies = _one_for_each_allele(reader, sites, index, copies)
        block = diploid_block(sites, self.samples, copies)
        block.notes = (DOSAGES_ROUNDED,) if rounded else ()
        return block


def _fill_from_dosages(
    reader: "PgenReader", index: np.ndarray, copies: np.ndarray, among: np.ndarray
) -> bool:
    """PLINK makes no call from a dosage far from a whole number, which loses heterozygotes most."""
    rows = np.flatnonzero(among & (copies < 0).any(axis=1))
    if not len(rows):
        return False
    dosages = np.empty((len(rows), copies.shape[1]), np.float32)
    reader.read_dosages_list(index[rows].astype(np.uint32), dosages)
    filled = (copies[rows] < 0) & (dosages >= 0)
    copies[rows] = np.where(filled, np.rint(dosages), copies[rows])
    return bool(filled.any())


def _one_for_each_allele(
    reader: "PgenReader", sites: pd.DataFrame, index: np.ndarray, copies: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray]:
    loci = sites.assign(allele=sites["allele"].str.split(",")).explode("allele")
    rows = loci.index.to_numpy()
    copies = copies[rows]
    names, counted, others = (loci[name].tolist() for name in ("locus", "allele", "other_allele"))
    for i in np.flatnonzero(loci.index.duplicated(keep=False)):
        alts = sites["allele"][rows[i]].split(",")
        reader.read(index[rows[i]], copies[i], allele_idx=alts.index(counted[i]) + 1)
        alts.remove(counted[i])
        names[i] += f":{counted[i]}"
        others[i] = ",".join([others[i], *alts])
    return loci.assign(locus=names, other_allele=others), copies
