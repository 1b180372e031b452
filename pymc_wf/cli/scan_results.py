"""The files of a finished scan: its table with q-values, its settings, its peaks and its plots."""

import io
import json
import logging
import math
import tempfile
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pandas as pd

from pymc_wf.cli.scan_text import before_last, rounded, row_ends
from pymc_wf.scanning.check import log_check
from pymc_wf.scanning.follow_up.peaks import peaks_below
from pymc_wf.scanning.follow_up.regions import Rereading
from pymc_wf.scanning.inputs.parts import Data, Parts
from pymc_wf.scanning.results import FAMILY_ERROR, Tally, threshold
from pymc_wf.scanning.running.journal import Journal
from pymc_wf.scanning.tasks import Workers

log = logging.getLogger("pymc_wf")

PIECE_BYTES = 4_000_000  # of rows in a task: some tens of thousands
PLOTTED_LOCI = 1_000_000  # beyond so many, only a share of the unremarkable ones is drawn
BESIDE = "settings.json", "peaks.csv", "manhattan.png", "qq.png"
PLOTTED = ["locus", "chrom", "pos", "log_likelihood_ratio", "p_value"]
TALLIED = ["p_value", "mean_frequency"]


class _Piece(NamedTuple):
    """Whole rows of the unfinished table."""

    path: Path
    heading: bytes
    start: int  # in bytes
    stop: int
    first_row: int

    def text(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.start)
            return file.read(self.stop - self.start)


def beside(out: Path) -> list[Path]:
    return [out.with_name(f"{out.stem}.{name}") for name in BESIDE]


def publish(
    journal: Journal, out: Path, data: Data | Parts, settings: dict[str, object], workers: Workers
) -> None:
    """Make the results from the finished rows. The table takes its name last."""
    pieces = list(_pieces(journal))
    settings_file, peaks_file, *figures = beside(out)
    copy = out.with_name(f"{out.name}.new")
    try:
        with tempfile.TemporaryFile(dir=out.parent) as spool:
            tally, statuses, shown = _summed_up(pieces, journal.loci, spool, workers)
            drawn = workers.begin(_draw, shown.filter(PLOTTED), tally, *figures)
            spool.seek(0)
            _write_table(pieces, tally, spool, copy, workers)
        limit = threshold(tally.tests)
        signals = peaks_below(limit, shown, partial(Rereading, data, settings, workers=workers))
        _write_peaks(signals, tally, peaks_file)
        summary = {"loci": dict(statuses), "inflation": tally.inflation(), "threshold": limit}
        settings_file.write_text(json.dumps(summary | settings, indent=1) + "\n", encoding="utf-8")
        drawn()
        copy.replace(out)
    finally:
        copy.unlink(missing_ok=True)
    outcomes = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    log.info("Wrote %s loci to %s: %s.", f"{journal.loci:,}", out, outcomes)
    log.info("Peaks with p < %.2g: %d, in %s.", limit, len(signals), peaks_file)
    log_check(tally, settings)


def _pieces(journal: Journal) -> Iterator[_Piece]:
    with journal.rows.open("rb") as file:
        top = file.read(PIECE_BYTES)
    start = int(row_ends(top)[0])
    heading = top[:start]
    first_row = 0
    rows = 0
    for part in journal.parts:
        rows += part["loci"]
        if rows > first_row and (part["bytes"] - start >= PIECE_BYTES or part is journal.parts[-1]):
            yield _Piece(journal.rows, heading, start, part["bytes"], first_row)
            start = part["bytes"]
            first_row = rows


def _summed_up(
    pieces: list[_Piece], loci: int, spool: IO[bytes], workers: Workers
) -> tuple[Tally, Counter[str], pd.DataFrame]:
    """With the rows to plot and to follow up. Each piece's `TALLIED` columns are saved to the `spool`."""
    tally = Tally()
    statuses = Counter[str]()
    shown = []
    every = math.ceil(loci / PLOTTED_LOCI)
    for tallied, counts, rows in workers.map(_read, ((piece, every) for piece in pieces)):
        tally.add(tallied)
        np.save(spool, tallied.to_numpy(float).T)
        statuses.update(counts)
        shown.append(rows)
    return tally, statuses, pd.concat(shown)


def _read(piece: _Piece, every: int) -> tuple[pd.DataFrame, dict[str, int], pd.DataFrame]:
    """The `TALLIED` columns, the statuses' counts, and the notable rows with one in `every` of the others."""
    # Names stay text, even NA; an empty number is missing.
    text = dict.fromkeys(("locus", "chrom", "allele", "other_allele", "filter", "status"), str)
    source = io.BytesIO(piece.heading + piece.text())
    rows = pd.read_csv(source, dtype=text, keep_default_na=False, na_values=[""], low_memory=False)
    rows.index += piece.first_row
    notable = rows["p_value"] <= FAMILY_ERROR  # which no threshold exceeds
    others = rows[~notable & (rows.index % every == 0)].filter(["chrom", "pos", "p_value"])
    shown = pd.concat([rows[notable], others]).sort_index()
    return rows[TALLIED], rows["status"].value_counts().to_dict(), shown


def _write_table(pieces: list[_Piece], tally: Tally, spool: IO[bytes], path: Path, workers: Workers) -> None:
    """Copy the rows' text, with the columns that need all the loci before the status, which is last."""
    names = ",".join(tally.columns(np.empty(0), np.empty(0)))
    tasks = ((piece, list(tally.columns(*np.load(spool)).values())) for piece in pieces)
    with path.open("wb") as file:
        file.write(before_last(pieces[0].heading, [names]))
        file.writelines(workers.map(_with_columns, tasks))


def _with_columns(piece: _Piece, columns: list[np.ndarray]) -> bytes:
    return before_last(piece.text(), map(",".join, zip(*map(rounded, columns), strict=True)))


def _write_peaks(signals: pd.DataFrame, tally: Tally, path: Path) -> None:
    for name, values in tally.columns(
        signals["p_value"].to_numpy(), signals["mean_frequency"].to_numpy()
    ).items():
        signals.insert(signals.columns.get_loc("status"), name, values)
    places = dict.fromkeys({"pos", "start", "end"} & set(signals), "Int64")
    signals.astype(places).to_csv(path, index=False, float_format="%.6g")


def _draw(shown: pd.DataFrame, tally: Tally, manhattan: Path, qq: Path) -> None:
    if tally.tests < 2:  # one point makes no picture
        for path in (manhattan, qq):
            path.unlink(missing_ok=True)
        return
    from matplotlib.figure import Figure

    from pymc_wf.scanning.plots import draw_qq, plot_scan

    wide, square = (Figure(size, dpi=200, layout="constrained") for size in ((9.0, 3.8), (4.4, 4.8)))
    plot_scan(shown, ax=wide.subplots(), tests=tally.tests)
    draw_qq(tally, square.subplots())
    wide.savefig(manhattan)
    square.savefig(qq)
