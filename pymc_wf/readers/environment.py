"""A table of the measured variables that selection follows."""

import pandas as pd

from pymc_wf.readers.samples import describe_rows, has_dates
from pymc_wf.readers.sheets.headings import key
from pymc_wf.readers.sheets.layout import Header, read_sheet
from pymc_wf.readers.sheets.lines import FilePath


def read_environment(source: FilePath | pd.DataFrame, time_unit: str, by: str | None) -> pd.DataFrame:
    """`time`, any `replicate` and column `by`, and every other column as a variable, in numbers."""
    header = Header(
        dict.fromkeys(("time", "replicate")),
        lambda found, headings: has_dates(found) and len(headings) > len(found),
        "time, and a column for each variable",
    )
    table = read_sheet(source, header, name="`environment`")
    dated, described = describe_rows(table, time_unit, planned=True)
    table = table.rows(dated)
    columns: dict[str, object] = {
        name: described[name] for name in ("time", "replicate") if name in described
    }
    variables = 0
    for name in table.cells.columns.difference([*columns, "time_unit"], sort=False):
        if by is not None and key(name) == key(by):
            columns[by] = table.extras(())[name]
        else:
            columns[name] = table.numbers(name)
            variables += 1
    if not variables:
        raise ValueError(f"{table.path} has no variable; give it a column of numbers, such as temperature.")
    return pd.DataFrame(columns)
