"""A locus whose samples differ in ancestry: its axes, and the options that it cannot take."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.analysis.locus import Locus, MixedAncestryError
from pymc_wf.reporting.results import ANCESTRY, PATH_DATE
from pymc_wf.study.options import Options


def locus_of(data: pd.DataFrame, options: Options) -> Locus:
    """The locus, as a mixture of ancestries if its samples differ in them."""
    if options.by == ANCESTRY and ANCESTRY not in getattr(data, "columns", ()):
        return MixedLocus(data, options)
    try:
        return Locus(data, options)
    except MixedAncestryError:
        pass
    return MixedLocus(data, options)


class MixedLocus(Locus):
    """Each of `observed`'s columns is one row of the table, and `shares` (K, T) are its proportions."""

    models_ancestry = True

    def __init__(self, data: pd.DataFrame, options: Options) -> None:
        _refuse_options(options)
        super().__init__(data, replace(options, by=None))
        if not self.observed.ancestry:
            raise ValueError(
                "`by` is 'ancestry', but the samples do not differ in it; give a column of proportions for "
                "each ancestry, such as ancestry_steppe, or leave `by` out."
            )
        if self.observed.replicates:
            raise ValueError(
                "The samples differ in ancestry and also form replicates; fit one replicate at a time."
            )
        notes = self.table.attrs.get("notes", ())  # rows of one date stay apart here
        self.table.attrs["notes"] = [note for note in notes if "share their date" not in note]
        self.options, self.shares = options, np.array(list(self.observed.ancestry.values()))
        forward, self._columns = np.unique(self.forward * self.observed.dates, return_inverse=True)
        self._dates = self.forward * forward + 0.0

    @cached_property
    def coords(self) -> dict[str, Any]:
        return super().coords | {ANCESTRY: list(self.observed.ancestry), PATH_DATE: self._dates}

    def mix(self, paths: Any) -> Any:
        """Each row's frequency, from the ancestries' at the distinct dates, as numbers or as tensors."""
        total: Any = sum(paths[k][self._columns] * share for k, share in enumerate(self.shares))
        return total.clip(0, 1)

    def process(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        return self.design.process(parameters, self.sex_linked)

    def record(self) -> dict[str, Any]:
        return super().record() | ({"by": ANCESTRY} if self.options.by else {})


def _refuse_options(options: Options) -> None:
    for name, given, remedy in (
        ("by", options.by not in (None, ANCESTRY), "fit each group alone, or give 'ancestry'"),
        ("start", options.born, "a mutation arises in only one of them, so use standing"),
        ("founder", options.founder == "shared", "each has a start of its own, so leave it out"),
        ("method", options.method == "counts", "their paths cannot be integrated out, so leave it out"),
        ("smooth", options.smooth, "use `epochs`"),
        ("date_ranges", options.date_ranges, "exact paths need exact dates, so leave it out"),
        ("migration_rate", options.migrates, "their proportions already describe migration, so leave it out"),
        ("forecast", options.forecast is not None, "their later proportions are unknown, so leave it out"),
    ):
        if given:
            raise ValueError(
                f"`{name}` is {getattr(options, name)!r:.80}, which does not go with a mixture of "
                f"ancestries; {remedy}."
            )
