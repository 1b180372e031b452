"""The sample files of other programs: sr (Schraiber, Evans and Slatkin 2016) and diplo-locus."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from pymc_wf.readers.blocks import Block, gather, wanted_names
from pymc_wf.readers.genomes.source import Record, Site, Source
from pymc_wf.readers.sheets.layout import read_numbers, refuse_totals
from pymc_wf.readers.sheets.lines import FilePath, decoded, line_error, top_lines
from pymc_wf.readers.sheets.sheet import Sheet
from pymc_wf.readers.tables.counts import allele_counts

DIFFUSION_TIMES = 20  # sr also takes dates in 2·N0 generations: fractions, and all below this


def read_sr_samples(path: FilePath) -> pd.DataFrame:
    """Read sr's sample file: count, n, and the oldest and youngest possible date, with no header.

    sr writes the past as negative. The dates come back positive, so their unit is `years_bp` or
    `generations_ago`. `time` is the middle of the range, whose ends are `time_oldest` and `time_youngest`.
    """
    table = read_numbers(path, ["count", "n", "time_oldest", "time_youngest"])
    n, count = allele_counts(table)
    oldest = 0.0 - table.numbers("time_oldest")
    youngest = 0.0 - table.numbers("time_youngest")
    table.refuse(youngest < 0, "time_youngest", "; sr's dates are negative in the past and 0 at present.")
    table.refuse(oldest < youngest, "time_oldest", ", after the youngest date; the oldest comes first.")
    if oldest.max() < DIFFUSION_TIMES:
        fractional = (oldest % 1 != 0) | (youngest % 1 != 0)
        table.refuse(
            fractional,
            "time_oldest",
            ", so the dates seem to be in units of 2·N0 generations; multiply them by 2·N0.",
        )
    columns = {"locus": Path(path).stem, "time": (oldest + youngest) / 2, "n": n, "count": count}
    return pd.DataFrame(columns | {"time_oldest": oldest, "time_youngest": youngest})


def read_diplolocus(
    path: FilePath, times: Sequence[float], *, locus: str | Sequence[str] | None = None
) -> pd.DataFrame:
    """Read diplo-locus's count table, ``ID d1 n1 d2 n2 ...``, whose columns may come in any order.

    The file has no dates: `times` gives one for each column of counts, in the columns' order.
    """
    return gather(path, diplolocus_blocks(path, times, locus=locus), locus)


def diplolocus_blocks(
    path: FilePath, times: Sequence[float], *, locus: str | Sequence[str] | None = None
) -> Source:
    """Stream what `read_diplolocus` reads."""
    samples = pd.DataFrame({"time": np.asarray(times, dtype=float)})
    if samples.empty or not np.isfinite(samples["time"]).all():
        raise ValueError(f"`times` is {list(times)}; give a finite date for each pair of columns.")
    columns = list(range(1 + 2 * len(samples)))
    for line, here, after in top_lines(path):
        row = _fields(line)
        named = [cell for cell in row if re.fullmatch(r"[dn]\d+", cell, re.IGNORECASE)]
        has_names = len(named) > 1 and len(named) >= len(row) - 1
        if has_names or _holds_data(line):
            if is_header := has_names or all(
                re.fullmatch(r"(?!na$)[a-z_]+[0-9_]*", cell.lower()) for cell in row[1:]
            ):
                _check_width(path, here.line, row, len(samples))
                columns = _columns(path, here.line, row) if has_names else _pairs(path, here.line, row)
            span = after if is_header else here
            return DiplolocusSource(
                path=path, samples=samples, span=span, wanted=wanted_names(locus), columns=columns
            )
    raise ValueError(f"{path} has no loci.")


def _fields(line: str) -> list[str]:
    return [cell.strip() for cell in line.strip().split("\t" if "\t" in line.strip() else None)]


def _holds_data(line: str) -> bool:
    """diplo-locus skips comments, and its simulator writes a line with one dot."""
    return line.strip() not in ("", ".") and not line.lstrip().startswith("#")


def _check_width(path: FilePath, number: int, row: list[str], dates: int) -> None:
    if len(row) != 1 + 2 * dates:
        problem = (
            f"{len(row)} fields, starting with {row[0][:40]!r}, but `times` has {dates} dates, which make"
        )
        raise line_error(
            path, number, f"{problem} {1 + 2 * dates}: a name, then a count and an n for each date."
        )


def _columns(path: FilePath, number: int, header: list[str]) -> list[int]:
    """The positions of the name, and then of each count and its n."""
    names = [name.lower() for name in header]
    paired = [own for name in names if re.fullmatch(r"d\d+", name) for own in (name, f"n{name[1:]}")]
    rest = [name for name in names if name not in paired]
    if sorted(paired + rest) != sorted(set(names)) or len(rest) != 1:
        raise line_error(path, number, "the header needs ID, and one n for each d, as in ID d1 n1 d2 n2.")
    return [names.index(name) for name in rest + paired]


def _pairs(path: FilePath, number: int, header: list[str]) -> list[int]:
    """Under other headings the columns must be a name, and then pairs."""
    sizes = [name.lower().startswith("n") for name in header[1:]]
    if any(sizes) and not all(sizes) and sizes != [False, True] * (len(sizes) // 2):
        raise line_error(
            path,
            number,
            f"in {' '.join(header)[:80]!r} each count must precede its n; or head them d1, n1, ...",
        )
    return list(range(len(header)))


@dataclass(frozen=True, kw_only=True, eq=False)
class DiplolocusSource(Source):
    columns: list[int]

    def _is_record(self, line: bytes) -> bool:
        return _holds_data(line.decode(errors="replace"))

    def _site(self, line: bytes) -> Site:
        return "".join(_fields(line.decode(errors="replace"))[self.columns[0] :][:1]), "", ""

    def _block(self, batch: list[Record], sites: list[Site], names: list[str]) -> Block:
        dates = len(self.samples)
        rows = [_fields(decoded(self.path, *record)) for record in batch]
        for (number, _), row in zip(batch, rows, strict=True):
            _check_width(self.path, number, row, dates)
            if row[0][:1] in "TtSs":
                refuse_totals(self.path, number, row)
        pairs = np.array(rows, object)[:, self.columns[1:]].reshape(-1, 2)
        lines = np.repeat([number for number, _ in batch], dates)
        table = Sheet(self.path, pd.DataFrame(pairs, index=lines, columns=["count", "n"], dtype=object))
        n, count = (values.reshape(len(batch), -1) for values in allele_counts(table))
        return Block(pd.DataFrame({"locus": names}), self.samples, n, count)
