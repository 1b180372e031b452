"""The rows of an unfinished scan, and the journal from which --resume goes on with it.

OUT.partial holds the rows. OUT.journal has a first line that says what scan they belong to, and then a line
for each finished part, written once its rows are on disk. A crash can thus leave only a torn end, which is
cut off.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pymc_wf.cli.arguments import flag_of
from pymc_wf.scanning.inputs.parts import Part, read_part
from pymc_wf.scanning.running.workers import Scanned, digest

AFRESH = "start afresh with `overwrite` in place of `resume`"


def fingerprints(files: Iterable[Path]) -> list[str]:
    found = []
    for path in files:
        with path.open("rb") as file:
            found.append(hashlib.file_digest(file, "sha256").hexdigest())
    return found


class Journal:
    def __init__(self, out: Path) -> None:
        self.rows, self.path = (out.with_name(f"{out.name}.{ending}") for ending in ("partial", "journal"))
        self.header: dict[str, Any] = {}
        self.parts: list[dict[str, Any]] = []  # each one's digest, its loci, and the bytes of rows so far
        self.begun = False
        self.spare_loci = 0  # before a line that could not be read, in the part that it cut short

    @property
    def loci(self) -> int:
        return sum(part["loci"] for part in self.parts)

    def load(self, options: dict[str, Any], inputs: list[str]) -> None:
        """Read the journal, and refuse to go on with another scan's. A faulty input may have been mended."""
        if not self.path.exists():
            raise ValueError(f"There is no unfinished scan to `resume`: {self.path} does not exist.")
        lines = [json.loads(line) for line in self.path.read_text(encoding="utf-8").split("\n")[:-1]]
        if not lines:
            return
        self.header, written = lines[0], self.rows.stat().st_size if self.rows.exists() else 0
        self.parts = [line for line in lines[1:] if line.get("bytes", written + 1) <= written]
        for name, before in self.header["options"].items():
            if (now := options.get(name)) != before:
                what = "pymc-wf's version" if name == "version" else flag_of(name)
                raise ValueError(
                    f"{what} was {before} when this scan began, and is now {now}; restore it, or {AFRESH}."
                )
        if inputs != self.header["inputs"] and "fault" not in lines[-1]:
            raise ValueError(f"The input has changed since this scan began; restore it, or {AFRESH}.")

    def verify(self, parts: Iterable[Part]) -> None:
        """Refuse a mended input whose finished parts have changed too."""
        found = (digest(read_part(part)[0]) for part in parts)
        if any(next(found, None) != part["digest"] for part in self.parts):
            raise ValueError(
                f"The input has changed in the loci that were already scanned; restore them, or {AFRESH}."
            )

    def begin(self, header: dict[str, Any]) -> None:
        """Keep the finished parts, if any, and nothing after them."""
        self.header, fresh = header, self.path.with_name(f"{self.path.name}.new")
        fresh.write_text("".join(json.dumps(line) + "\n" for line in [header, *self.parts]), encoding="utf-8")
        fresh.replace(self.path)
        self.begun = True
        self.rows.touch()
        os.truncate(self.rows, self.parts[-1]["bytes"] if self.parts else 0)

    def add(self, part: Scanned) -> None:
        """`part.rows` is the table's heading and the part's rows, as text."""
        written = self.parts[-1]["bytes"] if self.parts else 0
        heading, rows = part.rows or (b"", b"")
        text = rows if written else heading + rows
        _append(self.rows, text)
        if part.fault:
            self.spare_loci = part.loci
            _append(self.path, b'{"fault": true}\n')
            raise part.fault
        entry = {"digest": part.digest, "loci": part.loci, "bytes": written + len(text)}
        _append(self.path, json.dumps(entry).encode() + b"\n")
        self.parts.append(entry)

    def remove(self) -> None:
        self.begun = False
        for path in (self.path, self.rows):
            path.unlink(missing_ok=True)


def _append(path: Path, text: bytes) -> None:
    """All of it or, as far as can be arranged, none."""
    size = path.stat().st_size
    try:
        with path.open("ab") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
    except BaseException as error:
        os.truncate(path, size)
        if isinstance(error, OSError):
            error.filename = str(path)
        raise
