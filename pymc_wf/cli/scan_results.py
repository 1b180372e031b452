"""The files of a finished scan: its table with q-values, its settings, its peaks and its plots."""

import csv
import json
import logging
import math
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from pymc_wf.cli.files import as_text
from pymc_wf.scanning.check import log_check
from pymc_wf.scanning.follow_up.peaks import FOLLOWED, peaks
from pymc_wf.scanning.inputs.parts import Data
from pymc_wf.scanning.results import Tally, threshold
from pymc_wf.scanning.running.journal import CsvText, Journal

log = logging.getLogger("pymc_wf")

ROWS_AT_ONCE = 200_000  # some tens of megabytes
PLOTTED_LOCI = 1_000_000  # beyond so many, only a share of the unremarkable ones is drawn
BESIDE = "settings.json", "peaks.csv", "manhattan.png", "qq.png"


def beside(out: Path) -> list[Path]:
    return [out.with_name(f"{out.stem}.{name}") for name in BESIDE]


def _rounded(numbers: np.ndarray) -> list[str]:
    """Several times quicker than pandas' float_format."""
    return ["" if value != value else f"{value:.6g}" for value in numbers.tolist()]


def as_csv(rows: pd.DataFrame) -> CsvText:
    """The heading and the rows. The workers call this, as it costs about as much as a short series' scan."""
    names = rows.select_dtypes(float).columns.drop("pos", errors="ignore")
    numbers = {name: np.array(_rounded(rows[name].to_numpy()), object) for name in names}
    heading, _, body = (
        as_text(rows).assign(**numbers).to_csv(index=False, lineterminator="\n").partition("\n")
    )
    return CsvText(f"{heading}\n".encode(), body.encode())


def publish(
    journal: Journal, out: Path, data: Data, settings: dict[str, object], executor: Executor | None
) -> None:
    """Make the results from the finished rows. The table takes its name last."""
    rows = journal.rows
    loci = journal.loci
    tally = Tally()
    statuses = Counter[str]()
    for chunk in _chunks(rows, ["mean_frequency", "p_value", "status"]):
        tally.add(chunk)
        statuses.update(chunk["status"].value_counts().to_dict())
    settings_file, peaks_file, *figures = beside(out)
    copy = out.with_name(f"{out.name}.new")
    try:
        table_written = _begin(executor, _add_columns, rows, tally, copy)
        shown = _thinned(rows, loci)
        drawn = _begin(executor, _draw, shown, tally, *figures)
        signals = peaks(shown, data, settings=settings, tests=tally.tests or None)
        _write_peaks(signals, tally, peaks_file)
        summary = {
            "loci": dict(statuses),
            "inflation": tally.inflation(),
            "threshold": threshold(tally.tests),
        }
        settings_file.write_text(json.dumps(summary | settings, indent=1) + "\n", encoding="utf-8")
        drawn()
        table_written()
        copy.replace(out)
    finally:
        copy.unlink(missing_ok=True)
    outcomes = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    log.info("Wrote %s loci to %s: %s.", f"{loci:,}", out, outcomes)
    log.info("Peaks with p < %.2g: %d, in %s.", threshold(tally.tests), len(signals), peaks_file)
    log_check(tally, settings)


def _begin(
    executor: Executor | None, function: Callable[..., None], *arguments: object
) -> Callable[[], None]:
    """A call that finishes this work. A worker, if there is one, begins it now."""
    return partial(function, *arguments) if executor is None else executor.submit(function, *arguments).result


def _chunks(rows: Path, columns: list[str] | None = None) -> Iterator[pd.DataFrame]:
    """Names stay text, even NA; an empty number is missing."""
    text = dict.fromkeys(("locus", "chrom", "allele", "other_allele", "filter", "status"), str)
    with pd.read_csv(
        rows, usecols=columns, dtype=text, keep_default_na=False, na_values=[""], chunksize=ROWS_AT_ONCE
    ) as chunks:
        yield from chunks


def _thinned(rows: Path, loci: int) -> pd.DataFrame:
    every = math.ceil(loci / PLOTTED_LOCI)
    if every == 1:
        return pd.concat(_chunks(rows))
    return pd.concat(
        chunk[(chunk["p_value"] <= FOLLOWED) | (chunk.index % every == 0)] for chunk in _chunks(rows)
    )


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


def _add_columns(rows: Path, tally: Tally, copy: Path) -> None:
    """Copy the rows' text, with the columns that need all the loci before the status, which is last."""
    with (
        rows.open(encoding="utf-8", newline="") as source,
        copy.open("w", encoding="utf-8", newline="") as target,
    ):
        reader = csv.reader(source)
        writer = csv.writer(target, lineterminator="\n")
        *heading, last = next(reader)
        writer.writerow([*heading, *tally.columns(np.empty(0), np.empty(0)), last])
        places = [heading.index(name) for name in ("p_value", "mean_frequency")]
        while records := list(islice(reader, ROWS_AT_ONCE // 10)):
            p, frequency = (
                np.array([record[place] or "nan" for record in records], float) for place in places
            )
            added = zip(*map(_rounded, tally.columns(p, frequency).values()), strict=True)
            for record, fields in zip(records, added, strict=True):
                record[-1:-1] = fields
            writer.writerows(records)
