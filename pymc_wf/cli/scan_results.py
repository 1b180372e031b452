"""The files of a finished scan: its table with q-values, its settings, its peaks and its plots."""

import csv
import json
import logging
import math
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.cli.files import as_text
from pymc_wf.scanning.results import COMMON, LOCI_FOR_INFLATION, Tally, find_peaks, threshold

log = logging.getLogger("pymc_wf")

ROWS_AT_ONCE = 200_000
PLOTTED_LOCI = 1_000_000  # beyond so many, only a share of the unremarkable ones is drawn
MAX_INFLATION = 1.15
BESIDE = "settings.json", "peaks.csv", "manhattan.png", "qq.png"


def beside(out: Path) -> list[Path]:
    return [out.with_name(f"{out.stem}.{name}") for name in BESIDE]


def as_csv(rows: pd.DataFrame) -> tuple[bytes, bytes]:
    """The heading and the rows. The workers call this, as it costs about as much as a short series' scan."""
    numbers = {  # several times quicker than pandas' float_format
        name: np.array(["" if value != value else f"{value:.6g}" for value in rows[name].tolist()], object)
        for name in rows.select_dtypes(float).columns.drop("pos", errors="ignore")
    }
    heading, _, body = (
        as_text(rows).assign(**numbers).to_csv(index=False, lineterminator="\n").partition("\n")
    )
    return f"{heading}\n".encode(), body.encode()


def publish(rows: Path, loci: int, out: Path, settings: dict[str, Any]) -> None:
    """Make the results from the finished `rows`. The table takes its name last."""
    tally, statuses = Tally(), Counter[str]()
    for chunk in _chunks(rows, ["mean_frequency", "p_value", "status"]):
        tally.add(chunk)
        statuses.update(chunk["status"].value_counts().to_dict())
    settings_file, peaks_file, *figures = beside(out)
    peaks = find_peaks(shown := _thinned(rows, loci), tests=tally.tests)
    _write_peaks(peaks, tally, peaks_file)
    summary = {"loci": dict(statuses), "inflation": tally.inflation(), "threshold": threshold(tally.tests)}
    settings_file.write_text(json.dumps(summary | settings, indent=1) + "\n", encoding="utf-8")
    _draw(shown, tally, *figures)
    copy = out.with_name(f"{out.name}.new")
    try:
        _add_q_values(rows, tally, copy)
        copy.replace(out)
    finally:
        copy.unlink(missing_ok=True)
    outcomes = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    log.info("Wrote %s loci to %s: %s.", f"{loci:,}", out, outcomes)
    log.info(
        "Peaks with p < %.2g: %d, in %s.\n%s", threshold(tally.tests), len(peaks), peaks_file, _check(tally)
    )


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
    return pd.concat(chunk[(chunk["p_value"] < 1e-3) | (chunk.index % every == 0)] for chunk in _chunks(rows))


def _write_peaks(peaks: pd.DataFrame, tally: Tally, path: Path) -> None:
    peaks.insert(peaks.columns.get_loc("status"), "q_value", tally.q_values(peaks["p_value"].to_numpy()))
    places = dict.fromkeys({"pos", "start", "end"} & set(peaks), "Int64")
    peaks.astype(places).to_csv(path, index=False, float_format="%.6g")


def _draw(shown: pd.DataFrame, tally: Tally, manhattan: Path, qq: Path) -> None:
    from matplotlib.figure import Figure

    from pymc_wf.scanning.plots import draw_qq, plot_scan

    if not tally.tests:
        for path in (manhattan, qq):
            path.unlink(missing_ok=True)
        return
    wide, square = (Figure(size, dpi=200, layout="constrained") for size in ((9.0, 3.8), (4.4, 4.8)))
    plot_scan(shown, ax=wide.subplots(), tests=tally.tests)
    draw_qq(tally, square.subplots())
    wide.savefig(manhattan)
    square.savefig(qq)


def _add_q_values(rows: Path, tally: Tally, copy: Path) -> None:
    """Copy the rows' text, with the q-value after the p-value, which is their last field but one."""
    with (
        rows.open(encoding="utf-8", newline="") as source,
        copy.open("w", encoding="utf-8", newline="") as target,
    ):
        reader, writer = csv.reader(source), csv.writer(target, lineterminator="\n")
        *heading, last = next(reader)
        writer.writerow([*heading, "q_value", last])
        while records := list(islice(reader, ROWS_AT_ONCE // 10)):
            q_values = tally.q_values(np.array([record[-2] or "nan" for record in records], float))
            for record, q in zip(records, q_values.tolist(), strict=True):
                record.insert(-1, f"{q:.6g}" if record[-2] else "")
            writer.writerows(records)


def _check(tally: Tally) -> str:
    if (inflation := tally.inflation()) is None:
        return f"With under {LOCI_FOR_INFLATION} common alleles, the p-values cannot be checked."
    text = (
        f"Inflation at minor frequencies of {COMMON:.0%} or more: {inflation:.2f} (1 if the p-values hold)."
    )
    # The median of L chi-square values has a relative standard error of 2.33/√L.
    if inflation > max(MAX_INFLATION, 1 + 2 * 2.33 / math.sqrt(tally.common.sum())):
        text += (
            "\nWarning: the p-values are too small to take at face value. Ne may be too large, or many loci "
            "may be linked to selected ones or moved by migration."
        )
    return text
