"""VCF and BCF, parsed by htslib through cyvcf2."""

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from itertools import count as numbers_from
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.readers.blocks import BLOCK_CELLS, Block, gather, match_samples
from pymc_wf.readers.layout import text_lines
from pymc_wf.readers.sheet import FilePath
from pymc_wf.readers.table import CALLS_WITHOUT_HETEROZYGOTE, PSEUDO_HAPLOID_QUESTION, read_samples

log = logging.getLogger("pymc_wf")

# One sample can be homozygous along a whole haplotype, so singling it out takes far more evidence.
ALT_HOMOZYGOTES_IN_ONE_SAMPLE = 1000


def read_vcf(
    path: FilePath,
    samples: FilePath | pd.DataFrame,
    *,
    locus: str | Sequence[str] | None = None,
    pseudo_haploid: bool | Collection[str] = False,
    diploid_calls: bool = False,
    **columns: str | None,
) -> pd.DataFrame:
    """Count the ALT allele in a plain or compressed VCF, or a BCF. Needs the extra `vcf`.

    Parameters
    ----------
    samples : path or DataFrame
        A table with each sample's `id` and `time`, and optionally `replicate` and a date range.
    locus : str or list of str
        Keep only these records, by ID or as chrom:pos.
    pseudo_haploid : bool or list of sample ids
        Count 0/0 and 1/1 as one chromosome, in every sample or in those listed.
    diploid_calls : bool
        Count them as two, even where there are no heterozygotes.
    **columns : str
        ``id_column``, ``time_column`` and so on, and the other options of `read_table`, for `samples`.

    Returns
    -------
    DataFrame with a row for each locus and sample; a missing call has n = 0. `allele` is the allele counted.
    A record with several ALT alleles gives one locus for each, counted against all the others.
    """
    blocks = vcf_blocks(path, samples, pseudo_haploid=pseudo_haploid, diploid_calls=diploid_calls, **columns)
    return gather(path, blocks, locus)


def vcf_blocks(
    path: FilePath,
    samples: FilePath | pd.DataFrame,
    *,
    pseudo_haploid: bool | Collection[str] = False,
    diploid_calls: bool = False,
    **columns: str | None,
) -> Iterator[Block]:
    """Stream what `read_vcf` reads."""
    if pseudo_haploid is True and diploid_calls:
        raise ValueError("`pseudo_haploid` and `diploid_calls` contradict each other; set one.")
    table = read_samples(samples, need_id=True, **columns)
    with closing(_open(path)) as vcf:
        positions, described = match_samples(path, vcf.samples, table)
        names = described["sample"].to_numpy()
        single = _declared(path, names, pseudo_haploid)
        tally = np.zeros((3, len(names)), dtype=np.int64)
        log.info("Counting the ALT allele of each record in %s.", path)
        for loci, records, n, count in _batches(path, vcf, positions):
            mixed = (count > 0) & (count < n)
            for i, j in np.argwhere(mixed & single)[:1]:
                raise ValueError(
                    f"{path}, {_place(path, records[i])}: {names[j]} is heterozygous at {loci['locus'][i]} "
                    "but is declared `pseudo_haploid`; declare only the samples that are."
                )
            if not diploid_calls:
                variable = (count.sum(axis=1) > 0) & (count.sum(axis=1) < n.sum(axis=1))
                doubled = (n == 2) & ~single & variable[:, None]
                tally += np.sum([doubled, doubled & mixed, doubled & (count == 2)], axis=1)
                _refuse_doubled(path, names, *tally)
            yield Block(loci, described, np.where(single, n > 0, n), np.where(single, count > 0, count))


def _open(path: FilePath) -> Any:
    try:
        import cyvcf2
    except ImportError as error:
        raise ImportError("Reading a VCF needs cyvcf2: pip install 'pymc-wf[vcf]'") from error
    local = Path(path).resolve(strict=True)  # htslib would also take a URL
    cyvcf2.cyvcf2.set_htslib_log_level(0)  # its faults reach the user as exceptions
    try:
        return cyvcf2.VCF(str(local))
    except Exception as error:  # cyvcf2 raises the base class
        raise ValueError(
            f"{path} has no valid VCF header: it must start with ##fileformat, with no byte-order mark, and "
            "end with a tab-separated #CHROM line that names each sample once."
        ) from error


def _declared(path: FilePath, names: np.ndarray, pseudo_haploid: bool | Collection[str]) -> np.ndarray:
    if isinstance(pseudo_haploid, bool):
        return np.full(len(names), pseudo_haploid)
    listed = {pseudo_haploid} if isinstance(pseudo_haploid, str) else set(pseudo_haploid)
    if unknown := listed - set(names):
        raise ValueError(f"`pseudo_haploid` lists {min(unknown)!r}, which is not a dated sample of {path}.")
    return np.array([name in listed for name in names])


def _refuse_doubled(
    path: FilePath, names: np.ndarray, calls: np.ndarray, mixed: np.ndarray, alt: np.ndarray
) -> None:
    if calls.sum() >= CALLS_WITHOUT_HETEROZYGOTE and not mixed.any():
        raise ValueError(
            f"{path}: none of {calls.sum():,} diploid calls is heterozygous. {PSEUDO_HAPLOID_QUESTION}"
        )
    suspects = names[(alt >= ALT_HOMOZYGOTES_IN_ONE_SAMPLE) & (mixed == 0)]
    if suspects.size:
        raise ValueError(
            f"{path}: {suspects.size} samples ({', '.join(suspects[:4])}) have thousands of diploid calls "
            f"and no heterozygote. {PSEUDO_HAPLOID_QUESTION} The first takes a list of samples."
        )


def _batches(
    path: FilePath, vcf: Any, positions: np.ndarray
) -> Iterator[tuple[pd.DataFrame, tuple[int, ...], np.ndarray, np.ndarray]]:
    """Loci, their record numbers, and n and count by sample."""
    size = max(BLOCK_CELLS // len(positions), 1)
    loci = _loci(path, vcf, positions)
    while batch := [item for _, item in zip(range(size), loci, strict=False)]:
        described, records, n, count = zip(*batch, strict=True)
        names = ["locus", "chrom", "pos", "allele", "filter"]
        yield pd.DataFrame(described, columns=names), records, np.array(n), np.array(count)


def _loci(
    path: FilePath, vcf: Any, positions: np.ndarray
) -> Iterator[tuple[tuple, int, np.ndarray, np.ndarray]]:
    for number in numbers_from(1):
        try:
            record = next(vcf)
            # htslib passes a line with no tab as a record with no alleles, whose fields crash cyvcf2.
            if record.end == record.start and not record.ALT:
                raise ValueError("no alleles")
            calls = record.genotype.array()[positions, :-1] if "GT" in record.FORMAT else None
        except StopIteration:
            return
        except Exception as error:  # cyvcf2 raises the base class
            raise ValueError(
                f"{path}, {_place(path, number)}: the record is blank, malformed or cut short; it "
                "needs nine tab-separated fields and then a valid genotype for every sample."
            ) from error
        name = record.ID or f"{record.CHROM}:{record.POS}"
        if calls is None:
            raise ValueError(f"{path}, {_place(path, number)}: {name} has no GT field; call genotypes first.")
        if calls.max() > len(record.ALT):
            raise ValueError(
                f"{path}, {_place(path, number)}: a genotype at {name} names allele {calls.max()}, but ALT "
                f"lists {len(record.ALT)}."
            )
        n = (calls >= 0).sum(axis=1)
        for index, allele in enumerate(record.ALT or ["."], 1):
            label = f"{name}:{allele}" if len(record.ALT) > 1 else name
            yield (
                (label, record.CHROM, record.POS, allele, record.FILTER or "PASS"),
                number,
                n,
                (calls == index).sum(axis=1),
            )


def _place(path: FilePath, record: int) -> str:
    """Where a record is: htslib keeps no line numbers."""
    if Path(path).suffix.lower() == ".bcf":
        return f"record {record}"
    header = sum(1 for _ in takewhile(lambda line: line.startswith("#"), text_lines(path, "latin-1")))
    return f"line {header + record}"
