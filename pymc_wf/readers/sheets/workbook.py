"""The cells of an .xlsx workbook as text, without mistaking a broken formula for an empty cell."""

import warnings
import zipfile
from typing import TYPE_CHECKING

from pymc_wf.readers.sheets.lines import FilePath
from pymc_wf.readers.sheets.sheet import cell_text

if TYPE_CHECKING:
    from openpyxl.cell import Cell
    from openpyxl.worksheet.worksheet import Worksheet


def worksheets(path: FilePath, sheet: str | None, decimal: str) -> dict[str, list[list[str]]]:
    """The rows of each worksheet, or of the one named."""
    import openpyxl

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # of styles and charts that it drops
            values, formulas = (openpyxl.load_workbook(path, data_only=saved) for saved in (True, False))
    except (zipfile.BadZipFile, KeyError) as error:
        raise ValueError(f"{path} is not an .xlsx workbook; save it again as .xlsx or CSV.") from error
    names = [page.title for page in values.worksheets]
    if sheet is not None and sheet not in names:
        raise ValueError(f"{path} has no `sheet` {sheet!r}; it has {', '.join(names)}.")
    return {name: _rows(values[name], formulas[name], decimal) for name in names if sheet in (None, name)}


def _rows(values: "Worksheet", formulas: "Worksheet", decimal: str) -> list[list[str]]:
    rows = [
        [_text(cell, formula, decimal) for cell, formula in zip(*pair, strict=True)]
        for pair in zip(values.iter_rows(), formulas.iter_rows(), strict=True)
    ]
    for merged in values.merged_cells.ranges:  # a cell merged downwards holds for all its rows
        for row in rows[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    return rows


def _text(cell: "Cell", formula: "Cell", decimal: str) -> str:
    # A formula whose saved result is empty text has the type of text; one never worked out has none.
    if cell.value is None and formula.data_type == "f" and cell.data_type == "n":
        return f"{formula.value} (a formula with no saved value)"
    text = cell_text(cell.value)
    return text.replace(".", decimal) if isinstance(cell.value, float) else text
