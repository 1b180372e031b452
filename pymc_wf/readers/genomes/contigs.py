"""Which chromosomes a file of many loci has, found without parsing every line."""

from collections.abc import Callable, Iterator

from pymc_wf.readers.chromosomes import Codes, bare_name, numeral_codes
from pymc_wf.readers.sheets.lines import FilePath, LineSpan, byte_chunks

SMALL_BYTES = 2**12  # in a stretch of the file this short, every line is looked at
_NUMERAL_LETTERS = frozenset("IVX")


def chromosome_starts(
    path: FilePath, span: LineSpan, chrom_of: Callable[[bytes], str]
) -> Iterator[tuple[str, int]]:
    """Each chromosome's name and first line. Between two lines of one, no other is looked for."""
    seen = {""}
    line = span.line
    for chunk in byte_chunks(path, span):
        for name, offset in _changes(chunk.rstrip(), chrom_of):
            if name not in seen:
                seen.add(name)
                yield name, line + chunk.count(b"\n", 0, offset)
        line += chunk.count(b"\n")


def _changes(text: bytes, chrom_of: Callable[[bytes], str], offset: int = 0) -> Iterator[tuple[str, int]]:
    middle = text.find(b"\n", len(text) // 2) + 1
    if len(text) <= SMALL_BYTES or not middle:
        for line in text.splitlines(keepends=True):
            yield chrom_of(line), offset
            offset += len(line)
    elif (first := chrom_of(text[: text.find(b"\n")])) == chrom_of(text[text.rfind(b"\n") + 1 :]):
        yield first, offset
    else:
        yield from _changes(text[: middle - 1], chrom_of, offset)
        yield from _changes(text[middle:], chrom_of, offset + middle)


def codes_in_file(path: FilePath, span: LineSpan, chrom_of: Callable[[bytes], str]) -> Codes:
    """`numeral_codes` of a file's chromosomes. It is read only while they may be Roman numerals."""
    for name, _ in chromosome_starts(path, span, chrom_of):
        if codes := numeral_codes([name]):
            return codes
        if not (set(bare_name(name)) <= _NUMERAL_LETTERS or bare_name(name) in ("M", "MT", "MITO")):
            break
    return {}
