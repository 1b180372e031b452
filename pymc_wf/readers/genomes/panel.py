"""What EIGENSTRAT and PLINK share: a matrix of genotypes, with text files of its SNPs and people."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from pymc_wf.readers.blocks import Block, choose_allele, wanted_names
from pymc_wf.readers.genomes.calls import PROBE_LOCI, CallSource
from pymc_wf.readers.genomes.source import Record, Site
from pymc_wf.readers.ploidy import PseudoHaploid
from pymc_wf.readers.samples import SEXES, match_samples, read_samples
from pymc_wf.readers.sheets.lines import FilePath, LineSpan, byte_chunks, is_gzipped, line_error
from pymc_wf.readers.sheets.sheet import log

BLOCK_SNPS = 2048
PROBE_PLACES = 32  # spread over the genome, so that no run of homozygosity covers them
# Both formats number the human chromosomes that are not autosomes. The last two are PLINK's and EIGENSTRAT's.
HUMAN_CODES = {"23": "X", "24": "Y", "26": "M", "90": "M"}


def companion(path: FilePath, *endings: str) -> Path:
    """The file beside `path` with the first of `endings` that exists."""
    if is_gzipped(path):
        raise ValueError(
            f"{path} is compressed, and its genotypes are read by position; decompress it first."
        )
    Path(path).stat()
    for ending in endings:
        if (found := Path(path).with_suffix(ending)).exists():
            return found
    packed = [
        found for end in (".gz", ".zst") if (found := Path(path).with_suffix(endings[0] + end)).exists()
    ]
    remedy = f"decompress {packed[0].name}" if packed else "put it there"
    raise ValueError(f"{path} needs {Path(path).with_suffix(endings[0]).name} beside it; {remedy}.")


def count_snps(path: Path, span: LineSpan) -> tuple[int, list[LineSpan]]:
    """The number of lines in `span`, without blank ones at the end, and some places to start from."""
    places, start, lines, total = [], span.start, 0, 0
    for chunk in byte_chunks(path, span):
        places.append(LineSpan(start, None, span.line + lines))
        ends, filled = chunk.count(b"\n"), len(chunk.rstrip())
        if filled:
            total = lines + ends - chunk.count(b"\n", filled) + 1
        start, lines = start + len(chunk), lines + ends
    if not total:
        raise ValueError(f"{path} lists no SNPs.")
    return total, places[:: -(-len(places) // PROBE_PLACES)]


@dataclass(frozen=True, kw_only=True, eq=False)
class PanelSource(CallSource):
    """A format says how to read the `_copies` of the allele that is not the reference."""

    snp_file: Path
    people_file: Path
    positions: np.ndarray = field(repr=False)  # of the samples among the people, rising
    people: int
    snps: int
    first_line: int  # of the first SNP
    columns: tuple[int, ...]  # of ID, chromosome, position, reference allele and other allele
    places: Sequence[LineSpan] = field(repr=False)

    @property
    def files(self) -> tuple[Path, ...]:
        return Path(self.path), self.snp_file, self.people_file

    @classmethod
    def opened(
        cls,
        own: dict[str, Any],
        ids: Sequence[str],
        sexes: Sequence[str],
        samples: FilePath | pd.DataFrame,
        *,
        locus: str | Sequence[str] | None = None,
        allele: str | None = None,
        pseudo_haploid: PseudoHaploid = False,
        diploid_calls: bool = False,
        sex_chromosome: str | None = None,
        time_unit: str | None = None,
        **options: Any,
    ) -> Self:
        """From the format's `own` fields, its people, and the user's arguments."""
        path = own["path"]
        if (allele or "").lower() == "derived":
            raise ValueError(
                f"`allele` is derived, but {path} does not say which that is; give REF, ALT or a base."
            )
        positions, described = match_samples(
            path, ids, read_samples(samples, need_id=True, **options), time_unit
        )
        in_file = np.array([SEXES.get(sexes[i].lower(), "") for i in positions], object)
        described["sex"] = (
            np.where(described["sex"] == "", in_file, described["sex"]) if "sex" in described else in_file
        )
        source = cls(
            **own, samples=described, positions=positions, people=len(ids), records=own["snps"],
            first_line=own["span"].line, wanted=wanted_names(locus), allele=allele,
            sex_chromosome=sex_chromosome,
        )  # fmt: skip
        source.check_sizes()
        log.info("Counting the %s allele of each SNP in %s.", allele or "non-reference", path)
        codes = HUMAN_CODES if sex_chromosome is None and source._numbered_as_human() else None
        return replace(source, codes=codes).with_ploidy(pseudo_haploid, diploid_calls)

    def check_sizes(self) -> None:
        """Refuse a matrix that does not fit the two text files, unless the format has already."""

    def _numbered_as_human(self) -> bool:
        """Not if the file spells X out, or has more numbered chromosomes, as cattle and horses do."""
        lines = []
        with open(self.snp_file, "rb") as file:
            for start in (
                *(place.start for place in self.places),
                max(self.snp_file.stat().st_size - 1000, 0),
            ):
                file.seek(start)
                lines += file.read(1000).split(b"\n")[1:-1]
        chroms = {self._site(line)[1] for line in lines}
        return not any(chrom == "X" or (chrom.isdecimal() and 26 < int(chrom) < 90) for chrom in chroms)

    def _probe(self) -> Iterator[Block]:
        ends = [*(place.start for place in self.places[1:]), None]
        spans = [place._replace(stop=end) for place, end in zip(self.places, ends, strict=True)]
        streams = [replace(self, span=span).blocks(PROBE_LOCI) for span in spans]
        for _ in range(PROBE_PLACES // len(streams)):
            yield from (block for stream in streams if (block := next(stream, None)))

    def _block_loci(self) -> int:
        return BLOCK_SNPS

    def _listing(self) -> FilePath:
        return self.snp_file

    def _is_record(self, line: bytes) -> bool:
        return True

    def _records(self) -> Iterator[Record]:
        end = self.first_line + self.snps
        return (record for record in super()._records() if record[0] < end)

    def _site(self, line: bytes) -> Site:
        fields = line.decode(errors="replace").split()
        name, chrom, pos = self.columns[:3]
        if len(fields) <= max(name, chrom, pos):
            return None, "", ""
        return None if fields[name] == "." else fields[name], fields[chrom], fields[pos]

    def _block(self, batch: list[Record], sites: list[Site], names: list[str]) -> Block:
        for (number, line), (_, _, pos) in zip(batch, sites, strict=True):
            if not (pos.isdecimal() and len(pos) < 19):
                shown = line.decode(errors="replace").strip()[:80]
                raise line_error(
                    self.snp_file, number, f"{shown!r} is not a SNP with a name, a chromosome and a position."
                )
        reference, other = self.columns[3:]
        fields = [line.decode(errors="replace").split() for _, line in batch]
        alleles = {
            name: [
                own[column] if len(own) > column and own[column] not in ("0", "X") else "." for own in fields
            ]
            for name, column in (("allele", other), ("other_allele", reference))
        }
        loci = pd.DataFrame(
            {"locus": names, "chrom": [site[1] for site in sites], "pos": [int(site[2]) for site in sites]}
            | alleles
        )
        index = np.array([number for number, _ in batch]) - self.first_line
        loci, rows, copies = self._loci(loci, index)
        called = copies >= 0
        block = Block(loci, self.samples, called * np.int8(2), copies * called)
        return choose_allele(self.path, self._chromosomes(block, batch, rows), self.allele)

    def _loci(self, sites: pd.DataFrame, index: np.ndarray) -> tuple[pd.DataFrame, Sequence[int], np.ndarray]:
        """The loci of the SNPs numbered in `index`, the row of `sites` for each, and their copies."""
        runs = np.split(index, np.flatnonzero(np.diff(index) != 1) + 1)
        return (
            sites,
            range(len(sites)),
            np.vstack([self._copies(int(run[0]), int(run[-1]) + 1) for run in runs]),
        )

    def _copies(self, start: int, stop: int) -> np.ndarray:
        """As int8 of shape (SNPs, samples), negative where missing."""
        raise NotImplementedError
