"""The lines of a plain or gzipped file: all of them as text, or a numbered stretch of them as bytes."""

import codecs
import gzip
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, Any, NamedTuple

FilePath = str | PathLike[str]

CHUNK_BYTES = 2**20  # large enough that the cost of a read is that of its bytes
GZIP_CHUNK_BYTES = 2**13  # small, as a damaged file loses the good lines of its last chunk


class LineError(ValueError):
    """A fault that one line of a file causes, so that the lines before it can still be used."""

    line: int = 0


def line_error(path: FilePath, line: int, problem: str, place: str = "line") -> LineError:
    error = LineError(f"{path}, {place} {line}: {problem}")
    error.line = line
    return error


class LineSpan(NamedTuple):
    """Whole lines of a file, from the byte `start` to the byte `stop`, or to the end."""

    start: int = 0
    stop: int | None = None
    line: int = 1  # the number of the first


def is_gzipped(path: FilePath) -> bool:
    return Path(path).suffix.lower() in (".gz", ".bgz")


@contextmanager
def _opened(path: FilePath, mode: str, **options: str) -> Iterator[IO[Any]]:
    opener: Any = gzip.open if is_gzipped(path) else open
    try:
        with opener(path, mode, **options) as file:
            yield file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{path} is damaged or cut short ({error}); copy it again.") from error


def text_lines(path: FilePath, encoding: str = "utf-8-sig") -> Iterator[str]:
    """Every line, with any kind of line end read as a newline."""
    try:
        with _opened(path, "rt", encoding=encoding) as file:
            yield from file
    except UnicodeError as error:
        others = " or ".join(name for name in ("cp1252", "utf-16") if name != encoding.lower())
        raise ValueError(
            f"{path} is not text in {encoding.removesuffix('-sig')}. Save it as CSV UTF-8 or .xlsx, or "
            f"for a table state its `encoding`, such as {others}."
        ) from error
    except LookupError as error:
        raise ValueError(f"`encoding` is {encoding!r}; give a name such as cp1252 or utf-16.") from error


def byte_chunks(path: FilePath, span: LineSpan) -> Iterator[bytes]:
    """The bytes of `span`, in pieces that end where a line does."""
    with _opened(path, "rb") as file:
        file.seek(span.start)
        size = GZIP_CHUNK_BYTES if is_gzipped(path) else CHUNK_BYTES
        while span.stop is None or file.tell() < span.stop:
            left = None if span.stop is None else span.stop - file.tell()
            chunk = (file.read(size) + file.readline())[:left]
            if not chunk:
                return
            yield chunk


def numbered_lines(
    path: FilePath, span: LineSpan, holding: Collection[bytes] = ()
) -> Iterator[tuple[int, bytes]]:
    """Each line with its number and its line end. Given words, only the lines `holding` one of them."""
    number = span.line
    for chunk in byte_chunks(path, span):
        if holding and not any(word in chunk for word in holding):
            number += chunk.count(b"\n")
            continue
        lines = chunk.splitlines(keepends=True)
        numbered = enumerate(lines, number)
        yield from (
            (pair for pair in numbered if any(word in pair[1] for word in holding)) if holding else numbered
        )
        number += len(lines)


def top_lines(path: FilePath) -> Iterator[tuple[str, LineSpan, LineSpan]]:
    """For finding a header: each line as text, with the rest of the file from it on, and after it."""
    start = 0
    for number, line in numbered_lines(path, LineSpan()):
        mark = len(codecs.BOM_UTF8) if line.startswith(codecs.BOM_UTF8) else 0
        here = LineSpan(start + mark, None, number)
        start = start + len(line)
        yield decoded(path, number, line[mark:]).rstrip("\r\n"), here, LineSpan(start, None, number + 1)


def decoded(path: FilePath, number: int, line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeError as error:
        raise line_error(path, number, "this is not text in UTF-8; save the file as that.") from error
