"""The mutations, or other features, that each lineage carries."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.readers.sheets.headings import key
from pymc_wf.readers.sheets.layout import Header, read_sheet
from pymc_wf.readers.sheets.lines import FilePath
from pymc_wf.readers.sheets.sheet import some
from pymc_wf.readers.tables.lineages import usual_heading


def read_features(source: FilePath | pd.DataFrame | Mapping[str, Any], lineages: list[str]) -> pd.DataFrame:
    """A row for each of `lineages`, and a column of numbers for each feature.

    `source` has `lineage` and a column for each feature; or `lineage` and `mutation`, with a row for each
    mutation that a lineage carries; or it maps each lineage to its mutations.
    """
    if isinstance(source, Mapping):
        pairs = [(name, one) for name, own in source.items() for one in np.atleast_1d(own).tolist() or [""]]
        source = pd.DataFrame(pairs, columns=["lineage", "mutation"])
    if isinstance(source, pd.DataFrame) and not usual_heading("lineage", source.columns):
        source = source.rename_axis("lineage")
    needs = "lineage, and either mutation or a column for each feature"
    header = Header(
        {"lineage": None}, lambda _, row: len(row) > 1 and bool(usual_heading("lineage", row)), needs
    )
    table = read_sheet(source, header, name="`features`")
    column = str(usual_heading("lineage", table.cells))
    names = table.text(column)
    others = [name for name in table.cells if name != column and table.headings[name]]
    if len(others) == 1 and key(others[0]) in ("mutation", "feature"):
        carried = pd.crosstab(names, table.text(others[0])).clip(upper=1)
        features = carried.drop(columns="", errors="ignore")
    else:
        table.refuse(pd.Index(names).duplicated(), column, " again; give each lineage one row.")
        features = pd.DataFrame({table.headings[name]: table.numbers(name) for name in others}, index=names)
    if absent := [name for name in lineages if name not in features.index]:
        raise ValueError(
            f"`features` has no row for {some(absent)}; give every lineage one, even if it carries nothing."
        )
    features = features.loc[lineages].astype(float).rename_axis(index="lineage", columns="feature")
    alike = features.columns[features.nunique() == 1]
    if len(alike) == features.shape[1]:
        raise ValueError("`features` has no column in which the lineages differ; add one, or leave it out.")
    if len(alike):
        logging.getLogger("pymc_wf").warning("Left out features that all lineages share: %s.", some(alike))
    return features.drop(columns=alike)
