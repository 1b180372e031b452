"""The sample files of other programs: sr (Schraiber, Evans and Slatkin 2016) and diplo-locus."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from pymc_wf.readers.blocks import BLOCK_CELLS, Block, gather
from pymc_wf.readers.layout import read_fields, refuse_totals, text_lines
from pymc_wf.readers.sheet import FilePath, Sheet
from pymc_wf.readers.table import allele_counts


def read_sr_samples(path: FilePath) -> pd.DataFrame:
    """Read sr's sample file: count, n, and the oldest and youngest possible date, with no header.

    sr writes the past as negative. The dates come back positive, so their unit is `years_bp` or
    `generations_ago`. `time` is the middle of the range, whose ends are `time_oldest` and `time_youngest`.
    """
    table = read_fields(path, ["count", "n", "time_oldest", "time_youngest"])
    n, count = allele_counts(table)
    oldest, youngest = 0.0 - table.numbers("time_oldest"), 0.0 - table.numbers("time_youngest")
    table.refuse(youngest < 0, "time_youngest", "; sr's dates are negative in the past and 0 at present.")
    table.refuse(oldest < youngest, "time_oldest", ", after the youngest date; the oldest comes first.")
    columns = {"locus": Path(path).stem, "time": (oldest + youngest) / 2, "n": n, "count": count}
    return pd.DataFrame(columns | {"time_oldest": oldest, "time_youngest": youngest})


def read_diplolocus(
    path: FilePath, times: Sequence[float], *, locus: str | Sequence[str] | None = None
) -> pd.DataFrame:
    """Read diplo-locus's count table, ``ID d1 n1 d2 n2 ...``.

    The file has no dates: `times` gives one for each pair of columns, in the columns' order.
    """
    return gather(path, diplolocus_blocks(path, times), locus)


def diplolocus_blocks(path: FilePath, times: Sequence[float]) -> Iterator[Block]:
    """Stream what `read_diplolocus` reads."""
    samples = pd.DataFrame({"time": np.asarray(times, dtype=float)})
    if samples.empty or not np.isfinite(samples["time"]).all():
        raise ValueError(f"`times` is {list(times)}; give a finite date for each pair of columns.")
    rows = _count_rows(path, len(samples))
    while batch := list(islice(rows, max(BLOCK_CELLS // len(samples), 1))):
        lines = np.repeat([line for line, _ in batch], len(samples))
        pairs = np.array([row[1:] for _, row in batch], dtype=object).reshape(-1, 2)
        table = Sheet(path, pd.DataFrame(pairs, index=lines, columns=["count", "n"], dtype=str))
        n, count = (values.reshape(len(batch), -1) for values in allele_counts(table))
        yield Block(pd.DataFrame({"locus": [row[0] for _, row in batch]}), samples, n, count)


def _count_rows(path: FilePath, dates: int) -> Iterator[tuple[int, list[str]]]:
    first, last = True, None
    for number, line in enumerate(text_lines(path), 1):
        row = [cell.strip() for cell in line.strip().split("\t" if "\t" in line else None)]
        if not any(row) or (first and row[0].startswith("#")):
            continue
        if len(row) != 1 + 2 * dates:
            raise ValueError(
                f"{path}, line {number}: {len(row)} fields, starting with {row[0][:40]!r}, but `times` has "
                f"{dates} dates, which make {1 + 2 * dates}: a name, then a count and an n for each date."
            )
        if first and all(
            re.fullmatch(r"[a-z_]+[0-9_]*", cell.lower()) and cell.lower() != "na" for cell in row[1:]
        ):
            if row[1].lower().startswith("n") and not row[2].lower().startswith("n"):
                raise ValueError(
                    f"{path}, line {number}: {row[1]!r} precedes {row[2]!r}; each count must precede its n."
                )
        else:
            yield (last := (number, row))
        first = False
    if last:
        refuse_totals(path, *last)
