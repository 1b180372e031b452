"""An unfinished scan on disk, from which it can go on.

OUT.partial holds the rows. OUT.journal has a first line that says what scan they belong to, with what it has
learned so far, and then a line for each finished part, written once its rows are on disk. A crash can thus
leave only a torn end, which is cut off.
"""

import json
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypedDict, cast

import pandas as pd

from pymc_wf.scanning.inputs.parts import Part, digest, read_part
from pymc_wf.scanning.learning.survey import Survey
from pymc_wf.scanning.plan import Saved, ScanSettings, make_plan
from pymc_wf.scanning.running.rows import Notes, Scanned, scan_parts, with_progress
from pymc_wf.scanning.tasks import Workers

log = logging.getLogger("pymc_wf")


class CsvText(NamedTuple):
    heading: bytes
    rows: bytes


class JournalHeader(TypedDict):
    options: Mapping[str, object]
    inputs: list[str] | None  # the files' checksums; None for data that came from Python
    survey: str  # the digest of the loci that were learned from
    learned: dict[str, object]


class FinishedPart(TypedDict):
    digest: str
    loci: int
    bytes: int  # of all the rows so far
    notes: list[str]
    kinds: dict[str, int]


class Journal:
    def __init__(self, out: Path, afresh: str) -> None:
        """`afresh` tells the user how to give up the unfinished scan."""
        self.rows = out.with_name(f"{out.name}.partial")
        self.path = out.with_name(f"{out.name}.journal")
        self.afresh = afresh
        self.header = JournalHeader(options={}, inputs=None, survey="", learned={})
        self.parts: list[FinishedPart] = []
        self.begun = False
        self.faulty = False  # whether it stopped at a line that could not be read, which may have been mended
        self.same_files = False  # whether the input is known to be as it was
        self.spare_loci = 0  # before such a line, in the part that it cut short

    @property
    def loci(self) -> int:
        return sum(part["loci"] for part in self.parts)

    def open(self, options: Mapping[str, object], inputs: list[str] | None, resume: bool) -> None:
        """With `resume`, read the journal if there is one, and refuse to go on with another scan's."""
        text = self.path.read_text(encoding="utf-8") if resume and self.path.exists() else ""
        if lines := [json.loads(line) for line in text.split("\n")[:-1]]:
            self.header = lines[0]
            written = self.rows.stat().st_size if self.rows.exists() else 0
            self.parts = [line for line in lines[1:] if line.get("bytes", written + 1) <= written]
            self.faulty = "fault" in lines[-1]
            before = self.header["options"]
            for name in sorted({*before, *options}, key=lambda name: name != "version"):
                if options.get(name) != before.get(name):
                    what = "pymc-wf's version" if name == "version" else f"`{name}`"
                    raise ValueError(
                        f"{what} was {before.get(name)} when this scan began, and is now "
                        f"{options.get(name)}; "
                        f"restore it, or {self.afresh}."
                    )
            if inputs != self.header["inputs"] and not self.faulty:
                raise self._changed()
            self.same_files = inputs is not None and inputs == self.header["inputs"]
        self.header["options"] = options
        self.header["inputs"] = inputs

    def fill(
        self,
        survey: Survey,
        settings: ScanSettings,
        workers: Workers,
        finish: Callable[[pd.DataFrame], CsvText],
        progressbar: bool,
    ) -> dict[str, object]:
        """Do what is left of the scan, and return its record."""
        parts = self._unfinished(survey)
        plan, record = make_plan(survey, settings, workers, self._remembered)
        self._save()
        scanned = scan_parts(plan, parts, workers, finish)
        for part in with_progress(scanned, survey.parts.total, progressbar, self.loci):
            self._add(part)
        notes = Notes(survey.notes)
        for finished in self.parts:
            notes.add(finished["notes"], finished["kinds"])
        notes.close()
        return record

    def _unfinished(self, survey: Survey) -> Iterator[Part]:
        """The parts that are still to be scanned. Unless the files are the same, the others are checked."""
        parts = iter(survey.parts)
        finished = (digest(read_part(part)[0]) for part in islice(parts, len(self.parts)))
        if self.same_files:
            parts = islice(parts, len(self.parts), None)
        elif list(finished) != [part["digest"] for part in self.parts]:
            raise ValueError(
                f"The input has changed in the loci that were already scanned; restore them, or "
                f"{self.afresh}."
            )
        if self.header.get("survey") not in ("", survey.digest):
            if not self.faulty or isinstance(survey.parts.blocks, Iterator):
                raise self._changed()
            log.info("The loci that the scan learns from have changed, so it starts again.")
            self.header["learned"] = {}
            self.parts.clear()
            parts = iter(survey.parts)
        elif self.header["learned"]:
            log.info("Going on after %s loci, with what was learned before.", f"{self.loci:,}")
        self.header["survey"] = survey.digest
        return parts

    def _changed(self) -> ValueError:
        return ValueError(f"The input has changed since this scan began; restore it, or {self.afresh}.")

    def _remembered(self, name: str, work: Callable[[], Saved]) -> Saved:
        learned = self.header["learned"]
        if name not in learned:
            learned[name] = work()
            self._save()
        return cast(Saved, learned[name])

    def _save(self) -> None:
        """Keep the header and the finished parts, and nothing after them."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        fresh = self.path.with_name(f"{self.path.name}.new")
        lines = [json.dumps(line) + "\n" for line in (self.header, *self.parts)]
        fresh.write_text("".join(lines), encoding="utf-8")
        fresh.replace(self.path)
        self.begun = True
        self.rows.touch()
        os.truncate(self.rows, self.parts[-1]["bytes"] if self.parts else 0)

    def _add(self, part: Scanned[CsvText]) -> None:
        written = self.parts[-1]["bytes"] if self.parts else 0
        heading, rows = part.rows or (b"", b"")
        text = rows if written else heading + rows
        _append(self.rows, text)
        if part.fault:
            self.spare_loci = part.loci
            _append(self.path, b'{"fault": true}\n')
            raise part.fault
        entry = FinishedPart(
            digest=part.digest,
            loci=part.loci,
            bytes=written + len(text),
            notes=list(part.notes),
            kinds=dict(part.kinds),
        )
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
