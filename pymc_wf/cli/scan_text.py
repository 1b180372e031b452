"""A scan's rows as the text of a CSV file."""

from collections.abc import Iterable
from itertools import chain, pairwise

import numpy as np
import pandas as pd

from pymc_wf.cli.files import as_text
from pymc_wf.scanning.running.journal import CsvText


def rounded(numbers: np.ndarray) -> list[str]:
    """Several times quicker than pandas' float_format."""
    return ["" if value != value else f"{value:.6g}" for value in numbers.tolist()]


def as_csv(rows: pd.DataFrame) -> CsvText:
    """The heading and the rows. The workers call this, as it costs about as much as a short series' scan."""
    names = rows.select_dtypes(float).columns.drop("pos", errors="ignore")
    numbers = {name: np.array(rounded(rows[name].to_numpy()), object) for name in names}
    heading, _, body = (
        as_text(rows).assign(**numbers).to_csv(index=False, lineterminator="\n").partition("\n")
    )
    return CsvText(f"{heading}\n".encode(), body.encode())


def row_ends(text: bytes) -> np.ndarray:
    """Where each row's successor begins."""
    return _unquoted(text, "\n") + 1


def before_last(text: bytes, fields: Iterable[str]) -> bytes:
    """These rows, each with one of the `fields` before its last."""
    commas = _unquoted(text, ",")
    cuts = commas[np.searchsorted(commas, row_ends(text)) - 1].tolist()
    stretches = [text[start:stop] for start, stop in pairwise([0, *cuts])]
    added = [f",{field}".encode() for field in fields]
    return b"".join([*chain.from_iterable(zip(stretches, added, strict=True)), text[cuts[-1] :]])


def _unquoted(text: bytes, mark: str) -> np.ndarray:
    """The places of this mark that have an even number of quotation marks before them."""
    codes = np.frombuffer(text, np.uint8)
    places = np.flatnonzero(codes == ord(mark))
    return places[np.searchsorted(np.flatnonzero(codes == ord('"')), places) % 2 == 0]
