"""For LOO: the probability of each row of the table, given all the others, with the path integrated out."""

import numpy as np

from pymc_wf.analysis.likelihood import Draws, Likelihood, one_draw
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


def left_out(likelihood: Likelihood, rows: Model, draws: Draws, sets: list[Ints], tracker: Tracker) -> Floats:
    """Log probabilities (draws, observations). `rows` is the likelihood's model `by_row`."""
    apart = likelihood if rows is likelihood.model else Likelihood(rows)
    cells = observed_cells(rows)
    found = np.empty((sum(map(len, sets)), len(cells[0])))
    values = np.empty(rows.samples.shape)
    for own in tracker.follow(sets, "Left-out samples", len(sets)):
        batch = apart.batch(one_draw(draws, own[0]))
        for founder, level in zip(apart.founders, apart.levels(batch), strict=True):
            values[founder] = leave_one_out(batch[founder], level)
        found[own] = values[cells]
    return found
