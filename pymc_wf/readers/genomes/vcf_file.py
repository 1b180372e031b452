"""Opening a VCF or BCF, whole or in part, with htslib through cyvcf2."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import count, islice, takewhile
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pymc_wf.readers.genomes.source import batched
from pymc_wf.readers.sheets.lines import CHUNK_BYTES, FilePath, LineSpan, byte_chunks, numbered_lines

if TYPE_CHECKING:
    from cyvcf2 import VCF, Variant

NumberedLine = tuple[int, bytes]

# A deletion that spans the site, and three ways to write "any other allele".
NOT_ALLELES = frozenset(("*", "<*>", "<NON_REF>", "<X>"))
LIKELIHOOD_FIELDS = ("PL", "LPL", "GL")
CALL_KINDS = ("missing", "reference", "other", "mixed")  # such as ./., 0/0, 1/1 and 0/1
FIRST_RECORDS = 100  # that vary, which show what the file holds
MAX_FIRST_RECORDS = 20_000  # looked through for them, as a file of all sites has long stretches with none
PART_BYTES = 2**21  # of text that htslib is given at once, which takes far longer to parse than to open
HEADERS_A_PART = 20  # or this many times the header, which it parses again each time
# The empty block with which bgzip ends a file (SAM specification, section 4.1.2). Every block starts as it
# does.
BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


@dataclass(frozen=True)
class VcfContents:
    """What a file's header and first records show."""

    path: FilePath
    header: str
    samples: list[str]
    fields: set[str]  # of FORMAT, and AA
    ploidy: np.ndarray  # each sample's greatest
    calls: Counter[str]  # how many are of each of CALL_KINDS, and in how many "records"

    def declares(self, field: str) -> bool:
        return f"##{'INFO' if field == 'AA' else 'FORMAT'}=<ID={field}," in self.header

    def require(self, field: str, purpose: str, remedy: str) -> None:
        if field not in self.fields and not self.declares(field):
            raise ValueError(f"{purpose}, but {self.path} has no field {field}; {remedy}.")

    def shows_likelihoods(self) -> bool:
        """Whether the first records have them."""
        for field in LIKELIHOOD_FIELDS:
            if field in self.fields and not self.declares(field):
                raise ValueError(
                    f"The header of {self.path} does not declare {field}; add its ##FORMAT line."
                )
        return not self.fields.isdisjoint(LIKELIHOOD_FIELDS)

    def contigs(self) -> list[str]:
        return re.findall(r"(?m)^##contig=<ID=([^,>]+)", self.header)


def contents(path: FilePath) -> VcfContents:
    _check_complete(path)
    with closing(_open(path)) as vcf:
        found = VcfContents(
            path, vcf.raw_header, vcf.samples, set(), np.zeros(len(vcf.samples), np.int64), Counter()
        )
    sites: dict[tuple[str, int], np.ndarray] = {}
    # A bad record is raised when the file is read. cyvcf2 raises the base class.
    with suppress(Exception):
        records = (record for part, _ in in_parts(path, body(path)) for record in part)
        for record in takewhile(lambda record: not is_empty(record), islice(records, MAX_FIRST_RECORDS)):
            varies = not NOT_ALLELES.issuperset(record.ALT)
            if varies or not found.fields:
                _look_at(record, found, sites if varies else {})
            found.calls["records"] += varies
            if found.calls["records"] == FIRST_RECORDS:
                break
    for kinds in sites.values():
        found.calls.update(
            dict(zip(CALL_KINDS, np.bincount(kinds, minlength=len(CALL_KINDS)).tolist(), strict=True))
        )
    return found


def _look_at(record: "Variant", found: VcfContents, sites: dict[tuple[str, int], np.ndarray]) -> None:
    """`sites` holds each sample's place in CALL_KINDS. A site that was split counts once."""
    found.fields.update(record.FORMAT, ["AA"] if record.INFO.get("AA") else [])
    if "GT" in record.FORMAT:
        alleles = record.genotype.array()[:, :-1]  # -1 is a missing allele, and -2 pads a lower ploidy
        np.maximum(found.ploidy, (alleles > -2).sum(axis=1), out=found.ploidy)
        has_reference = (alleles == 0).any(axis=1)
        kinds = np.where(alleles.max(axis=1) > 0, 2 + has_reference, has_reference)
        site = record.CHROM, record.start
        sites[site] = np.maximum(sites.get(site, 0), kinds)


def is_empty(record: "Variant") -> bool:
    """htslib passes a line with no tab as a record with no alleles, whose fields crash cyvcf2."""
    return record.end == record.start and not record.ALT


def is_plain(path: FilePath) -> bool:
    with open(path, "rb") as file:
        return file.read(1) == b"#"


def _check_complete(path: FilePath) -> None:
    """A bgzip file that is cut between two blocks decompresses without an error."""
    with open(path, "rb") as file:
        start = file.read(16)
        file.seek(max(Path(path).stat().st_size - len(BGZF_END), 0))
        if start[:4] == BGZF_END[:4] and start[12:14] == b"BC" and file.read() != BGZF_END:
            raise ValueError(f"{path} is cut short: it lacks bgzip's end-of-file block. Copy it again.")


def body(path: FilePath) -> LineSpan:
    """Where the records begin. A BCF has no lines, so its records are numbered from 1."""
    start = 0
    number = 1
    if Path(path).suffix.lower() != ".bcf":
        for _, line in numbered_lines(path, LineSpan()):
            if not line.startswith(b"#"):
                break
            start = start + len(line)
            number = number + 1
    return LineSpan(start, None, number)


def in_parts(
    path: FilePath, span: LineSpan, lines: Iterable[NumberedLine] | None = None
) -> Iterator[tuple["VCF", Iterable[int]]]:
    """Open files that hold the records of `span` in turn, or only these `lines`, with the records' numbers.

    htslib cannot seek in text, and cyvcf2 crashes on a broken record if it is the first of a contig that the
    header lacks. So text is given to them as temporary files, whose contigs are all declared.
    """
    if not span.start:  # a BCF has no lines, and so its span begins at 0
        with closing(_open(path)) as vcf:
            yield vcf, count(span.line)
        return
    header = b"".join(byte_chunks(path, LineSpan(0, body(path).start)))
    columns = header.rfind(b"\n#CHROM") + 1
    size = max(PART_BYTES, HEADERS_A_PART * len(header))
    numbered = numbered_lines(path, span) if lines is None else lines
    for batch in batched(numbered, size, lambda own: len(own[1])):
        contigs = {line[: line.find(b"\t")] for _, line in batch}
        with tempfile.TemporaryFile(buffering=CHUNK_BYTES) as part:
            part.write(header[:columns])
            part.writelines(b"##contig=<ID=%b>\n" % name for name in contigs)  # htslib ignores a repeat
            part.write(header[columns:])
            part.writelines(line for _, line in batch)
            part.seek(0)
            with closing(_open(path, part.fileno())) as vcf:
                yield vcf, [number for number, _ in batch]


def _open(path: FilePath, descriptor: int | None = None) -> "VCF":
    try:
        import cyvcf2
    except ImportError as error:
        raise ImportError(
            "Reading a VCF needs cyvcf2: pip install 'pymc-wf[vcf]'. On Windows, where it has no wheel, "
            "use WSL."
        ) from error
    local = Path(path).resolve(strict=True)  # htslib would also take a URL
    cyvcf2.cyvcf2.set_htslib_log_level(0)  # its faults reach the user as exceptions
    try:
        return cyvcf2.VCF(str(local) if descriptor is None else descriptor)
    except Exception as error:  # cyvcf2 raises the base class
        raise ValueError(
            f"{path} has no valid VCF header: it must start with ##fileformat, with no byte-order mark, and "
            "end with a tab-separated #CHROM line that names each sample once."
        ) from error
