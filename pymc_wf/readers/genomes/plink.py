"""PLINK's binary genotypes, .bed and .pgen, read by pgenlib."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.readers.blocks import gather
from pymc_wf.readers.genomes.panel import PanelSource, companion, count_snps
from pymc_wf.readers.genomes.source import Source
from pymc_wf.readers.sheets.lines import FilePath, LineSpan, line_error, top_lines

# The columns of the files that have no header. PLINK 2 takes a .bim file's last allele as the reference.
BIM = ("CHROM", "ID", "CM", "POS", "ALT", "REF")
FAM = ("FID", "IID", "PAT", "MAT", "SEX")
BED_START = b"\x6c\x1b\x01"


def read_plink(
    path: FilePath,
    samples: FilePath | pd.DataFrame,
    *,
    locus: str | Sequence[str] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Count the ALT allele in a .pgen file, or A1 in a .bed file. Needs the extra `plink`.

    The .pvar and .psam files, or the .bim and .fam files, lie beside it. A sample's `id` is its IID. The
    options and the result are those of `read_vcf`, without `pools`, `imputed` and the derived allele.
    """
    return gather(path, plink_blocks(path, samples, locus=locus, **options), locus)


def plink_blocks(path: FilePath, samples: FilePath | pd.DataFrame, **options: Any) -> Source:
    """Stream what `read_plink` reads."""
    order = -1 if Path(path).suffix.lower() == ".bed" else 1
    snp_file, people_file = (
        companion(path, *(".pvar", ".bim")[::order]),
        companion(path, *(".psam", ".fam")[::order]),
    )
    ids, sexes = _people(people_file)
    span, columns = _snp_columns(snp_file)
    snps, places = count_snps(snp_file, span)
    files = {"path": path, "snp_file": snp_file, "people_file": people_file}
    listing = {"span": span, "snps": snps, "places": places, "columns": columns}
    return PlinkSource.opened({**files, **listing}, ids, sexes, samples, **options)


def _people(path: Path) -> tuple[list[str], list[str]]:
    """Ids and sexes. Where families reuse an IID, the ids are FID_IID."""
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
    ids = pd.Series([row["IID"] for row in rows], dtype=object)
    shared = ids.duplicated(keep=False)
    names = [
        f"{row['FID']}_{row['IID']}" if again and "FID" in row else row["IID"]
        for row, again in zip(rows, shared, strict=True)
    ]
    return names, [row.get("SEX", "") for row in rows]


def _snp_columns(path: Path) -> tuple[LineSpan, tuple[int, ...]]:
    for line, here, after in top_lines(path):
        if line.startswith("#CHROM"):
            span, header = after, line[1:].split()
        elif not line.startswith("#"):
            span, header = here, [name for name in BIM if name != "CM" or len(line.split()) != 5]
        else:
            continue
        if absent := {"POS", "ID", "REF", "ALT"} - set(header):
            raise line_error(path, here.line, f"the header lacks {min(absent)}.")
        return span, tuple(header.index(name) for name in ("ID", "CHROM", "POS", "REF", "ALT"))
    raise ValueError(f"{path} lists no SNPs.")


def _pgenlib() -> Any:
    try:
        import pgenlib
    except ImportError as error:
        raise ImportError("Reading PLINK's files needs pgenlib: pip install 'pymc-wf[plink]'") from error
    return pgenlib


@lru_cache(maxsize=1)
def _allele_offsets(pvar: Path, changed: int) -> np.ndarray | None:
    """Where each SNP's alleles start among all, which pgenlib needs if any SNP has over two."""
    with closing(_pgenlib().PvarReader(os.fsencode(pvar))) as reader:
        return np.array(reader.get_allele_idx_offsets()) if reader.get_max_allele_ct() > 2 else None


@dataclass(frozen=True, kw_only=True, eq=False)
class PlinkSource(PanelSource):
    def check_sizes(self) -> None:
        listed = f"{self.people_file.name} lists {self.people:,} people"
        listed += f" and {self.snp_file.name} {self.snps:,} SNPs"
        with open(self.path, "rb") as file:
            start, size = file.read(3), Path(self.path).stat().st_size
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

    def _open(self) -> Any:
        offsets = (
            _allele_offsets(self.snp_file, self.snp_file.stat().st_mtime_ns)
            if self.snp_file.suffix == ".pvar"
            else None
        )
        return _pgenlib().PgenReader(
            os.fsencode(self.path), raw_sample_ct=self.people, variant_ct=self.snps,
            sample_subset=self.positions.astype(np.uint32), allele_idx_offsets=offsets,
        )  # fmt: skip

    def _loci(self, sites: pd.DataFrame, index: np.ndarray) -> tuple[pd.DataFrame, Sequence[int], np.ndarray]:
        """A SNP with several ALT alleles gives a locus for each, as in a VCF."""
        copies = np.empty((len(index), len(self.positions)), np.int8)
        try:
            with closing(self._open()) as reader:
                reader.read_list(index.astype(np.uint32), copies)
                if not sites["allele"].str.contains(",", regex=False).any():
                    return sites, range(len(sites)), copies
                loci = sites.assign(allele=sites["allele"].str.split(",")).explode("allele")
                rows, copies = loci.index.to_numpy(), copies[loci.index]
                loci, several = loci.reset_index(drop=True), loci.index.duplicated(keep=False)
                for i in np.flatnonzero(several):
                    alts = sites["allele"][rows[i]].split(",")
                    own = alts.index(loci["allele"][i])
                    reader.read(index[rows[i]], copies[i], allele_idx=own + 1)
                    loci.loc[i, "locus"] += f":{alts.pop(own)}"
                    loci.loc[i, "other_allele"] += "," + ",".join(alts)
        except RuntimeError as error:
            raise ValueError(
                f"{self.path} is damaged or cut short ({str(error).strip()}); copy it again."
            ) from error
        return loci, rows.tolist(), copies
