"""The measured variables that s follows. Each value holds from its date until the next."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pymc_wf.model.process import Floats
from pymc_wf.readers.environment import read_environment
from pymc_wf.study.terms.term import Study

MAX_CHANGES = 5000  # daily values for thirteen years; a likelihood's cost grows with them


@dataclass(frozen=True, eq=False)
class Environment:
    variables: list[str]
    changes: Floats  # (E − 1,): dates, oldest first
    values: Floats  # (variables, R, E)

    @staticmethod
    def of(study: Study) -> "Environment":
        options = study.options
        table = read_environment(options.environment, options.time_unit, options.by)
        roles = {"replicate": "replicate", "group": options.by}
        keys = {role: name for role, name in roles.items() if name in table and role in study.samples.series}
        variables = [name for name in table if name not in ("time", *roles.values())]
        table = table.assign(time=study.forward * table["time"]).sort_values("time")
        first, last = study.forward * study.samples.distinct_dates[[0, -1]]
        end = last if options.forecast is None else study.forward * options.forecast
        begin = min(first, table["time"].iloc[0]) if options.born else first
        starts = np.union1d(begin, table["time"][table["time"].between(begin, end, "neither")])

        by_series = []
        for (_, labels), is_base in zip(study.samples.series.iterrows(), study.samples.is_base, strict=True):
            own = table
            for role, name in keys.items():
                own = own[own[name].astype(str) == str(labels[role])]
            if is_base and own.empty:  # no selection acts on it
                own = table.drop_duplicates("time")
            _check_series(study, own, ", ".join(f"{name} {labels[role]}" for role, name in keys.items()))
            holding = np.maximum(np.searchsorted(own["time"], starts, "right") - 1, 0)
            by_series.append(own[variables].to_numpy(float)[holding].T)
        values = np.stack(by_series, axis=1)

        differs = np.append(True, np.diff(values).any(axis=(0, 1)))
        if differs.sum() > MAX_CHANGES:
            raise ValueError(
                f"`environment` changes at {differs.sum():,} dates, and the limit is {MAX_CHANGES:,}; "
                "average it over longer periods."
            )
        return Environment(variables, study.forward * starts[differs][1:], values[..., differs])

    def moments(self, study: Study) -> tuple[Floats, Floats]:
        """Each variable's mean and standard deviation, over the series and the time that the samples span."""
        first, last = study.forward * study.samples.distinct_dates[[0, -1]]
        lasting = np.diff(np.clip([first, *(study.forward * self.changes), last], first, last))
        selected = self.values[:, ~study.samples.is_base]
        mean = np.average(selected.mean(axis=1), axis=1, weights=lasting)
        squares = (selected - mean[:, None, None]) ** 2
        for name, values in zip(self.variables, selected[..., lasting > 0], strict=True):
            if not np.ptp(values):
                raise ValueError(
                    f"`environment` has {name!r}, which never changes between the samples, so that its "
                    "slope cannot be told from s; leave it out."
                )
        return mean, np.sqrt(np.average(squares.mean(axis=1), axis=1, weights=lasting))


def _check_series(study: Study, own: pd.DataFrame, series: str) -> None:
    """`own` has one series' rows, with time running forward."""
    whose = f" for {series}" if series else ""
    first = study.samples.distinct_dates[0]
    if own.empty or own["time"].iloc[0] > study.forward * first:
        raise ValueError(
            f"`environment` has no value{whose} at the first sample, {first:g}; add a row of that date or "
            "before it."
        )
    for time in own["time"][own["time"].duplicated()]:
        raise ValueError(
            f"`environment` has two rows{whose} dated {study.forward * time:g}; keep one, or tell them apart "
            "by a column replicate, or by that of `by`, as the samples do."
        )
