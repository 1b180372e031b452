"""What EIGENSTRAT and PLINK share: a matrix of genotypes, with text files of its SNPs and people."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pymc_wf.readers.blocks import Block, choose_allele, wanted_names
from pymc_wf.readers.chromosomes import Codes, bare_name, numeral_codes
from pymc_wf.readers.genomes.calls import PROBE_LOCI, CallSource, GenomeRequest
from pymc_wf.readers.genomes.contigs import chromosome_starts
from pymc_wf.readers.genomes.source import Record, Site
from pymc_wf.readers.ploidy import FEW_HETEROZYGOTES
from pymc_wf.readers.samples import SEXES, SampleTable, read_samples
from pymc_wf.readers.sheets.lines import FilePath, LineSpan, byte_chunks, is_gzipped, line_error
from pymc_wf.readers.sheets.sheet import log

BLOCK_SNPS = 2048  # a transposed file is read with one seek for each person and block
PROBE_PLACES = 32  # spread over the genome, so that no run of homozygosity covers them
# Both formats number the human chromosomes that are not autosomes. The last two are PLINK's and EIGENSTRAT's.
HUMAN_CODES = {"23": "X", "24": "Y", "26": "M", "90": "M"}
TELLING_CALLS = 5  # so many calls that a human could not have, and as a share no fewer than errors explain


class FilePeople(NamedTuple):
    """Everyone in a file, in its order."""

    ids: Sequence[str]
    sexes: Sequence[str]

    @classmethod
    def of_families(cls, rows: list[dict[str, str]]) -> "FilePeople":
        """From PLINK's fields. Where families reuse an IID, the ids are FID_IID."""
        shared = pd.Series([row["IID"] for row in rows], dtype=object).duplicated(keep=False)
        ids = [
            f"{row['FID']}_{row['IID']}" if again and "FID" in row else row["IID"]
            for row, again in zip(rows, shared, strict=True)
        ]
        return cls(ids, [row.get("SEX", "") for row in rows])

    def chosen(self, path: FilePath, table: SampleTable) -> tuple[np.ndarray, pd.DataFrame]:
        """The positions and description of those whom the table dates. The file gives a sex that it lacks."""
        positions, described = table.matched(path, self.ids)
        in_file = np.array([SEXES.get(self.sexes[i].lower(), "") for i in positions], object)
        described["sex"] = (
            np.where(described["sex"] == "", in_file, described["sex"]) if "sex" in described else in_file
        )
        return positions, described


class SnpColumns(NamedTuple):
    """Where each field is in a line of the file of SNPs."""

    name: int
    chrom: int
    pos: int
    other_allele: int
    allele: int


def companion(path: FilePath, *endings: str) -> Path:
    """The file beside `path` with the first of `endings` that exists. That of a.geno.txt is a.snp.txt."""
    if is_gzipped(path):
        raise ValueError(
            f"{path} is compressed, and its genotypes are read by position; decompress it first."
        )
    Path(path).stat()
    text = ".txt" if Path(path).suffix == ".txt" else ""
    beside = [Path(f"{Path(str(path).removesuffix(text)).with_suffix(ending)}{text}") for ending in endings]
    for found in beside:
        if found.exists():
            return found
    packed = [name for end in (".gz", ".zst") if Path(name := f"{beside[0]}{end}").exists()]
    remedy = f"decompress {Path(packed[0]).name}" if packed else "put it there"
    raise ValueError(f"{path} needs {beside[0].name} beside it; {remedy}.")


def count_snps(path: Path, span: LineSpan) -> tuple[int, list[LineSpan]]:
    """The number of lines in `span`, without blank ones at the end, and some places to start from."""
    places = []
    start = span.start
    lines = 0
    total = 0
    for chunk in byte_chunks(path, span):
        places.append(LineSpan(start, None, span.line + lines))
        ends = chunk.count(b"\n")
        filled = len(chunk.rstrip())
        if filled:
            total = lines + ends - chunk.count(b"\n", filled) + 1
        start = start + len(chunk)
        lines = lines + ends
    if not total:
        raise ValueError(f"{path} lists no SNPs.")
    return total, places[:: -(-len(places) // PROBE_PLACES)]


@dataclass(frozen=True, kw_only=True, eq=False)
class PanelSource(CallSource):
    """A format says how to read the `_copies` of the allele that it counts."""

    snp_file: Path
    people_file: Path
    positions: np.ndarray = field(repr=False)  # of the samples among the people, rising
    people: int
    snps: int
    first_line: int  # of the first SNP
    columns: SnpColumns
    places: Sequence[LineSpan] = field(repr=False)

    @property
    def files(self) -> tuple[Path, ...]:
        return Path(self.path), self.snp_file, self.people_file

    @classmethod
    def opened(
        cls, own: dict[str, Any], people: FilePeople, samples: FilePath | pd.DataFrame, **options: Any
    ) -> Self:
        """From the format's `own` fields, its people, and the user's arguments."""
        path = own["path"]
        request = GenomeRequest.take(options)
        if (request.allele or "").lower() == "derived":
            raise ValueError(f"`allele` is derived, but {path} does not say which that is; give a base.")
        positions, described = people.chosen(path, read_samples(samples, need_id=True, **options))
        source = cls(
            **own,
            samples=described,
            positions=positions,
            people=len(people.ids),
            records=own["snps"],
            first_line=own["span"].line,
            wanted=wanted_names(request.locus),
            allele=request.allele,
            sex_chromosome=request.sex_chromosome,
        )
        source.check_sizes()
        log.info("Counting the %s allele of each SNP in %s.", request.allele or source._usual_allele(), path)
        if "codes" not in own:
            source = replace(source, codes=source._codes())
        return source.with_ploidy(request)

    def check_sizes(self) -> None:
        """Refuse a matrix that does not fit the two text files, unless the format has already."""

    def _usual_allele(self) -> str:
        return "non-reference"

    def _codes(self) -> Codes:
        """The human codes hold unless the chromosomes' names, or the calls on them, are not a human's."""
        starts = dict(
            chromosome_starts(self.snp_file, self.span, lambda line: bare_name(self._site(line)[1]))
        )
        coded = [name for name in starts if name in HUMAN_CODES]
        more = any(name == "X" or (name.isdecimal() and 26 < int(name) < 90) for name in starts)
        if self.sex_chromosome is not None or more or not coded:
            return numeral_codes(starts)
        ends = dict(zip(starts, [*list(starts.values())[1:], self.first_line + self.snps], strict=True))
        unlike = [name for name in coded if self._unlike_human(HUMAN_CODES[name], starts[name], ends[name])]
        if unlike:
            note = (
                f"Took every numbered chromosome of {self.path} for an autosome, as the calls on "
                f"{unlike[0]} are not those of the human {HUMAN_CODES[unlike[0]]}. If one is X, name it "
                "with `sex_chromosome`."
            )
        else:
            named = ", ".join(f"{name} for {HUMAN_CODES[name]}" for name in coded)
            note = (
                f"Took chromosome {named}, by the human codes. For another species set `sex_chromosome` to "
                "none, or to the name of its X."
            )
        self.samples.attrs["notes"].append(note)
        log.warning("%s", note)
        return {} if unlike else HUMAN_CODES

    def _unlike_human(self, kind: str, first_line: int, end_line: int) -> bool:
        """Whether those who should have one copy are heterozygous, or females mostly have a call on Y.

        The middle of the chromosome is looked at, as the ends of X are pseudoautosomal.
        """
        start = max((first_line + end_line - PROBE_LOCI) // 2, first_line)
        try:
            copies = self._copies(
                start - self.first_line, min(start + PROBE_LOCI, end_line) - self.first_line
            )
        except ValueError:
            return False  # it is raised when the file is read
        sex = self.samples["sex"].to_numpy()
        single = copies[:, sex == "M"] if kind == "X" else copies
        carried = np.maximum(single, 0).sum(axis=1)
        expected = (carried * (1 - carried / np.maximum(2 * (single >= 0).sum(axis=1), 1))).sum()
        if (single == 1).sum() >= max(TELLING_CALLS, FEW_HETEROZYGOTES * expected):
            return True
        in_females = copies[:, sex == "F"] >= 0
        return kind == "Y" and int(in_females.sum()) >= max(TELLING_CALLS, in_females.size / 2)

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
        name, chrom, pos, _, _ = self.columns
        if len(fields) <= max(name, chrom, pos):
            return None, "", ""
        return None if fields[name] == "." else fields[name], fields[chrom], fields[pos]

    def _block(self, batch: list[Record], sites: list[Site], names: list[str]) -> Block:
        for (number, line), (_, _, pos) in zip(batch, sites, strict=True):
            if not (str(pos).isdecimal() and len(str(pos)) < 19):  # so that it fits in 64 bits
                shown = line.decode(errors="replace").strip()[:80]
                raise line_error(
                    self.snp_file, number, f"{shown!r} is not a SNP with a name, a chromosome and a position."
                )
        fields = [line.decode(errors="replace").split() for _, line in batch]

        def alleles(column: int) -> list[str]:
            """PLINK writes 0 for an allele that was not seen, and EIGENSTRAT writes X."""
            return [
                own[column] if len(own) > column and own[column] not in ("0", "X") else "." for own in fields
            ]

        loci = pd.DataFrame(
            {
                "locus": names,
                "chrom": [site[1] for site in sites],
                "pos": [int(site[2]) for site in sites],
                "allele": alleles(self.columns.allele),
                "other_allele": alleles(self.columns.other_allele),
            }
        )
        block = self._called(loci, np.array([number for number, _ in batch]) - self.first_line)
        rows = block.loci.index.to_numpy()
        block.loci = block.loci.reset_index(drop=True)
        return choose_allele(self.path, self._chromosomes(block, batch, rows), self.allele)

    def _called(self, sites: pd.DataFrame, index: np.ndarray) -> Block:
        """The diploid calls at the SNPs numbered in `index`. Each locus keeps its index in `sites`."""
        runs = np.split(index, np.flatnonzero(np.diff(index) != 1) + 1)
        copies = np.vstack([self._copies(int(run[0]), int(run[-1]) + 1) for run in runs])
        return diploid_block(sites, self.samples, copies)

    def _copies(self, start: int, stop: int) -> np.ndarray:
        """As int8 of shape (SNPs, samples), negative where missing."""
        raise NotImplementedError


def diploid_block(loci: pd.DataFrame, samples: pd.DataFrame, copies: np.ndarray) -> Block:
    """From each sample's copies of the allele, which are negative where missing."""
    called = copies >= 0
    return Block(loci, samples, called * np.int8(2), copies * called)
