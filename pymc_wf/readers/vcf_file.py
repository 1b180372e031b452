"""Opening a VCF or BCF, whole or in part, with htslib through cyvcf2."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from pymc_wf.readers.lines import FilePath, Span, byte_chunks, numbered_lines

# The empty block with which bgzip ends a file (SAM specification, section 4.1.2). Every block starts as it
# does.
BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


def is_plain(path: FilePath) -> bool:
    with open(path, "rb") as file:
        return file.read(1) == b"#"


def check_complete(path: FilePath) -> None:
    """A bgzip file that is cut between two blocks decompresses without an error."""
    with open(path, "rb") as file:
        start = file.read(16)
        file.seek(max(Path(path).stat().st_size - len(BGZF_END), 0))
        if start[:4] == BGZF_END[:4] and start[12:14] == b"BC" and file.read() != BGZF_END:
            raise ValueError(f"{path} is cut short: it lacks bgzip's end-of-file block. Copy it again.")


def body(path: FilePath) -> Span:
    """Where the records begin. A BCF has no lines, so its records are numbered from 1."""
    start, number = 0, 1
    if Path(path).suffix.lower() != ".bcf":
        for _, line in numbered_lines(path, Span()):
            if not line.startswith(b"#"):
                break
            start, number = start + len(line), number + 1
    return Span(start, None, number)


@contextmanager
def opened(path: FilePath, span: Span | None = None) -> Iterator[Any]:
    """htslib cannot seek in plain text, so it is given a `span` as a temporary file, below the header."""
    if span is None or span.stop is None:
        with closing(_open(path)) as vcf:
            yield vcf
        return
    with tempfile.TemporaryFile() as part:
        for piece in (Span(0, body(path).start), span):
            part.writelines(byte_chunks(path, piece))
        part.seek(0)
        with closing(_open(path, part.fileno())) as vcf:
            yield vcf


def _open(path: FilePath, descriptor: int | None = None) -> Any:
    try:
        import cyvcf2
    except ImportError as error:
        raise ImportError("Reading a VCF needs cyvcf2: pip install 'pymc-wf[vcf]'") from error
    local = Path(path).resolve(strict=True)  # htslib would also take a URL
    cyvcf2.cyvcf2.set_htslib_log_level(0)  # its faults reach the user as exceptions
    try:
        return cyvcf2.VCF(str(local) if descriptor is None else descriptor)
    except Exception as error:  # cyvcf2 raises the base class
        raise ValueError(
            f"{path} has no valid VCF header: it must start with ##fileformat, with no byte-order mark, and "
            "end with a tab-separated #CHROM line that names each sample once."
        ) from error
