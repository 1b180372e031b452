"""The groups that each have their own s: the values of a column, or the ancestries."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pymc_wf.model.process import Floats, Ints
from pymc_wf.study.counts import LocusCounts
from pymc_wf.study.periods import group_dates
from pymc_wf.study.terms.inheritance import STRENGTH
from pymc_wf.study.terms.term import Study

_LEAST_SPREAD = 1e-9  # of a group's dates, which may be only one


@dataclass(frozen=True, eq=False)
class Groups:
    """The arrays broadcast against the paths' axes: series if there are several, then ancestries if any."""

    names: list[object]  # none if all paths have one s
    of_path: Ints
    selected: np.ndarray  # False for a base population, which is sampled only before selection acts
    members: np.ndarray  # (groups, R): the series in each; one row if there are no groups

    @property
    def of_series(self) -> Ints:
        """Each series' group; the first, for a base population."""
        return self.members.argmax(axis=0)

    @staticmethod
    def of(study: Study) -> "Groups":
        samples = study.samples
        everyone = np.ones((1, len(samples.series)), bool)
        if study.options.by is None:
            return Groups([], np.array(0), np.array(True), everyone)
        if "group" not in samples.series:
            if not samples.ancestries:
                raise ValueError(
                    "`by` is 'ancestry', but the samples do not differ in it; give a column of proportions "
                    "for each ancestry, such as ancestry_steppe, or leave `by` out."
                )
            count = len(samples.ancestries)
            return Groups(
                list(samples.ancestries), np.arange(count), np.array(True), everyone.repeat(count, 0)
            )
        labels = samples.series["group"]
        names = labels[~samples.is_base].unique().tolist()
        number = pd.Index(names).get_indexer(labels)
        members = number == np.arange(len(names))[:, None]
        if samples.ancestries:
            number = number[:, None]
        return Groups(names, np.maximum(number, 0), number >= 0, members)


def rough_s(study: Study, counts: LocusCounts, members: np.ndarray) -> Floats:
    """Where to begin looking for each group's s: the slope of its observed log odds."""
    samples = study.samples
    periods = group_dates(samples.dates, counts.n.sum(axis=0))
    when = study.forward * np.array([samples.dates[period].mean() for period in periods]) / study.span
    included = members | samples.is_base
    size, copies = (
        included @ np.transpose([values[:, period].sum(axis=1) for period in periods])
        for values in (counts.n, counts.count)
    )
    odds = np.log((copies + 0.5) / (size - copies + 0.5))
    precision = (copies + 0.5) * (size - copies + 0.5) / (size + 1) * (size > 0)
    centred = when - (precision @ when / precision.sum(axis=1))[:, None]
    slope = (precision * centred * odds).sum(axis=1) / ((precision * centred**2).sum(axis=1) + _LEAST_SPREAD)
    return study.options.ploidy * study.unit_s * slope / (STRENGTH if study.sex_linked else 1)
