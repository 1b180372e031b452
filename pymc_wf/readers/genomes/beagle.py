"""ANGSD's genotype likelihoods in beagle format (-doGlf 2).

A line has a marker, written as chromosome_position; the major and the minor allele, as 0 to 3 for A, C, G and
T; and three likelihoods for each individual, of no copy of the minor allele, one, and two.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.readers.blocks import Block, choose_allele, gather, wanted_names
from pymc_wf.readers.genomes.calls import CallSource, GenomeRequest
from pymc_wf.readers.genomes.contigs import codes_in_file
from pymc_wf.readers.genomes.source import Record, Site, Source
from pymc_wf.readers.likelihoods import with_calls
from pymc_wf.readers.samples import read_samples
from pymc_wf.readers.sheets.lines import FilePath, line_error, top_lines
from pymc_wf.readers.sheets.sheet import log

BASES = dict(zip("0123", "ACGT", strict=True))
_PLACE = re.compile(r"(.+)[_:](\d{1,18})")


def read_beagle(
    path: FilePath,
    samples: FilePath | pd.DataFrame,
    *,
    locus: str | Sequence[str] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Read ANGSD's beagle file of genotype likelihoods, plain or gzipped, counting the minor allele, allele2.

    A sample's `id` is its heading, such as Ind0, or its number from 1. If the headings are ANGSD's own and
    the ids are neither, the rows of `samples` are the individuals in order, as in the list of BAM files.
    `allele` may be a base. The other options and the result are those of `read_vcf`.
    """
    return gather(path, beagle_blocks(path, samples, locus=locus, **options), locus)


def beagle_blocks(path: FilePath, samples: FilePath | pd.DataFrame, **options: Any) -> Source:
    """Stream what `read_beagle` reads."""
    request = GenomeRequest.take(options)
    if (request.allele or "").upper() in ("REF", "ALT", "DERIVED", "A1", "A2"):
        raise ValueError(
            f"`allele` is {request.allele}, but {path} has a major and a minor allele; give a base."
        )
    table = read_samples(samples, need_id=False, **options)
    line, _, after = next(top_lines(path), ("", None, None))
    headings = line.split()
    if after is None or headings[:1] != ["marker"] or len(headings) < 6 or len(headings) % 3:
        raise line_error(
            path,
            1,
            "a beagle file starts with marker, allele1, allele2 and three columns for each individual.",
        )
    names = headings[3::3]
    listed = "id" in table.sheet and np.isin(table.sheet.text("id"), names).any()
    anonymous = names == [f"Ind{i}" for i in range(len(names))] and not listed
    positions, described = table.names_or_numbers(
        path, None if anonymous else names, len(names), "individuals in beagle format"
    )
    if "sample" not in described:
        described["sample"] = [names[i] for i in positions]
    log.info("Counting the %s allele of each marker in %s.", request.allele or "minor", path)
    source = BeagleSource(
        path=path,
        samples=described,
        span=after,
        wanted=wanted_names(request.locus),
        allele=request.allele,
        sex_chromosome=request.sex_chromosome,
        codes=codes_in_file(path, after, lambda line: _marker(line)[1]),
        positions=positions,
        individuals=len(names),
    )
    return source.with_ploidy(request)


def _marker(line: bytes) -> Site:
    name = "".join(line[:1000].decode(errors="replace").split(None, 1)[:1])
    place = _PLACE.fullmatch(name)
    return (name, place[1], place[2]) if place else (name, "", "")


@dataclass(frozen=True, kw_only=True, eq=False)
class BeagleSource(CallSource):
    positions: np.ndarray
    individuals: int
    likelihoods: bool = True  # a scan asks this of any source

    def _site(self, line: bytes) -> Site:
        return _marker(line)

    def _block(self, batch: list[Record], sites: list[Site], names: list[str]) -> Block:
        fields = [[*line.decode(errors="replace").split(None, 3), "", "", "x"][:4] for _, line in batch]
        values = self._numbers([own[3] or "x" for own in fields])
        if values is None:
            first_bad = next(i for i, own in enumerate(fields) if self._numbers([own[3] or "x"]) is None)
            problem = (
                f"it should have a marker, two alleles and {3 * self.individuals} likelihoods, from 0 up."
            )
            raise line_error(self.path, batch[first_bad][0], problem)
        values = values.reshape(len(batch), -1, 3)[:, self.positions]
        largest = np.maximum(np.maximum(values[..., 0], values[..., 1]), values[..., 2])[..., None]
        likelihoods = np.divide(values, largest, out=np.ones_like(values), where=largest > 0)
        uncalled = np.zeros(values.shape[:2], np.int8)
        loci = pd.DataFrame(
            {
                "locus": names,
                "chrom": [site[1] for site in sites],
                "pos": [int(site[2] or 0) for site in sites],
                "allele": [BASES.get(own[2], own[2]) for own in fields],
                "other_allele": [BASES.get(own[1], own[1]) for own in fields],
            }
        )
        block = Block(loci, self.samples, *with_calls(uncalled, uncalled, likelihoods), likelihoods)
        return choose_allele(self.path, self._chromosomes(block, batch, np.arange(len(batch))), self.allele)

    def _numbers(self, lines: list[str]) -> np.ndarray | None:
        """The likelihoods in these lines, or None if any is at fault."""
        try:
            values = np.loadtxt(lines, np.float32, comments=None, ndmin=2)
        except ValueError:
            return None
        sound = values.shape[1] == 3 * self.individuals and ((values >= 0) & (values < np.inf)).all()
        return values if sound else None
