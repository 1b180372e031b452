"""For LOO: the probability of each row of the table, given all the others, with the path integrated out."""

import numpy as np

from pymc_wf.analysis.likelihood import Likelihood
from pymc_wf.analysis.stand_ins import StandIn
from pymc_wf.marginal.smoothing import leave_one_out
from pymc_wf.model.process import Floats, Ints
from pymc_wf.study.model import Model
from pymc_wf.study.progress import Tracker

MAX_ROWS = 10_000  # more would take over 160 MB, so then each date's summed rows are one observation


def by_row(model: Model) -> Model:
    """The same model with no rows summed, so that all fits of one table have the same observations.

    Individuals that are overdispersed as one sample of their date stay one.
    """
    rows = np.count_nonzero(model.samples.cells >= 0)
    if rows == model.samples.held.sum() or rows > MAX_ROWS or model.samples.apart is False:
        return model
    return Model.of_locus(model.counts.table, model.options, apart=True)


def observed_cells(model: Model) -> tuple[Ints, Ints]:
    """The series and the column of each observation, in the order of the table's rows."""
    cells = model.samples.cells[np.argsort(model.counts.table.index)]
    distinct, first = np.unique(cells[cells >= 0], return_index=True)
    return np.divmod(distinct[np.argsort(first)], len(model.samples.dates))


def left_out(likelihood: Likelihood, rows: Model, stand_ins: list[StandIn], tracker: Tracker) -> Floats:
    """Log probabilities (draws, observations). `rows` is the likelihood's model `by_row`."""
    apart = likelihood if rows is likelihood.model else Likelihood(rows)
    series, column = observed_cells(rows)
    found = np.empty((sum(len(own.members[0]) for own in stand_ins), len(series)))
    observations = [np.flatnonzero(np.isin(series, founder)) for founder in apart.founders]
    left = np.empty(rows.samples.shape)
    for values, members in tracker.follow(stand_ins, "Left-out samples", len(stand_ins)):
        batch = apart.batch(values)
        # Summing rows changes nothing that the grid must follow.
        levels = likelihood.levels(batch if apart is likelihood else likelihood.batch(values))
        for founder, level, draws, own in zip(apart.founders, levels, members, observations, strict=True):
            left[founder] = leave_one_out(batch[founder], level)
            found[np.ix_(draws, own)] = left[series[own], column[own]]
    return found
