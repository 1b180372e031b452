"""People pooled into cohorts of like date and like loadings, so that a fit's cost does not grow with them.

A call from a cohort has its people's mean frequency, which is that at their mean date and loadings. So the
model of a cohort is that of a person, and pooling loses only the little that differences within it say.

Each half of the genome has its own loadings, and so its own cohorts. One panel holds both sets, and a locus
has calls only in those of its half. Nothing that reads the counts then needs to know of the halves.
"""

import heapq
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.inputs.adding import add_up
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.inputs.panel import Panel
from pymc_wf.scanning.structure.halves import Halves
from pymc_wf.scanning.structure.knots import KNOTS, in_turn, spread_times

COHORTS = 150  # in a half: with the next, about 20 between two knots for two axes
COHORTS_AN_AXIS = 40  # more for each axis, ancestry and covariate
FEW_DATES = 50  # if there are no more, a cohort has one
# People are alike if they are close in the angle. For that, these are roughly what it is moved by:
KNOT_SD = 0.05  # the time between two knots, under strong selection
ANCESTRY_SD = 0.3  # the whole of an ancestry
COVARIATE_SD = 0.1  # a standard deviation of a covariate


@dataclass(frozen=True, eq=False)
class Cohorts:
    panel: Panel  # with a slot for each cohort of either half
    slots: Ints  # (halves, people): each person's
    halves: Halves

    @staticmethod
    def of(people: Panel, loadings: Floats, halves: Halves, calls: Floats, keep_dates: bool) -> "Cohorts":
        """`loadings` are (halves, people, axes), and `calls` has each person's usual number."""
        weights = calls + 1e-6
        labels = np.array([_alike(people, own, weights, keep_dates) for own in loadings])
        labels[1] += labels[0].max() + 1
        cohort = labels.ravel()
        person = np.tile(np.arange(len(calls)), 2)
        shares = weights[person] / np.bincount(cohort, weights[person])[cohort]
        mean = sparse.csr_array((shares, (cohort, np.arange(len(cohort)))))
        member = person[np.unique(cohort, return_index=True)[1]]
        # As an offset from one member's, so that people of one date keep exactly that date.
        times = people.times[member] + mean @ (people.times[person] - people.times[member][cohort])
        order = np.argsort(times, kind="stable")
        mean = mean[order]
        slots = np.argsort(order)[labels]
        panel = replace(
            people,
            times=times[order],
            pools=people.pools[:, member[order]],
            errors=(mean @ people.errors[:, 0, person].T).T[:, None],
            cells=np.where(people.cells >= 0, slots[0, people.cells], -1),
            batches=people.batches[:, member[order]],
            ancestry=None if people.ancestry is None else mean @ people.ancestry[person],
            covariates=None if people.covariates is None else mean @ people.covariates[person],
            axes=mean @ np.vstack(list(loadings)),
            kinship=None if people.kinship is None else mean @ people.kinship[person],
        )
        return Cohorts(panel, slots, halves)

    def gather(self, counts: CellCounts, loci: pd.DataFrame) -> CellCounts:
        """The cohorts' counts at these `loci`, from the people's. They are packed."""
        half = self.halves.of(loci)
        pieces = []
        done = 0
        for own in in_turn(counts):
            pieces.append(self._gathered(own, half[done : done + len(own)]).packed())
            done += len(own)
        return CellCounts.join(pieces)

    def _gathered(self, counts: CellCounts, half: Ints) -> CellCounts:
        shape = len(counts), 1, len(self.panel.times)
        n = np.zeros(shape, np.int64)
        if counts.reads is not None:  # each cohort is then one person
            found = np.zeros(shape)
            reads = np.zeros((*shape, 4), np.float32)
            for whole, own in ((n, counts.n), (found, counts.found), (reads, counts.reads)):
                whole[np.arange(len(counts))[:, None], 0, self.slots[half]] = own[:, 0]
            return CellCounts(n, found, reads)
        copies = np.zeros_like(n)
        for k, slots in enumerate(self.slots):
            totals = np.zeros((2, np.count_nonzero(half == k), shape[2]), np.int64)
            add_up(counts.n[half == k, 0], counts.found[half == k, 0], slots, *totals)
            n[half == k, 0], copies[half == k, 0] = totals
        return CellCounts(n, copies)


def _alike(people: Panel, loadings: Floats, weights: Floats, keep_dates: bool) -> Ints:
    """Each person's cohort. Batches stay apart, as do the first and last dates; reads cannot be added."""
    if people.has_reads:
        return np.arange(len(weights))
    dates, date = np.unique(people.times, return_inverse=True)
    if not keep_dates and len(dates) > FEW_DATES:
        date = np.where(date < len(dates) - 1, np.minimum(date, 1), date)
    kinds = np.unique(np.column_stack([people.batches[0], date]), axis=0, return_inverse=True)[1].ravel()
    place = np.interp(people.times, spread_times(people.times, KNOTS), range(KNOTS))
    traits = [KNOT_SD * place[:, None], loadings]
    for sd, stated in ((ANCESTRY_SD, people.ancestry), (COVARIATE_SD, people.covariates)):
        if stated is not None:
            traits.append(sd * stated)
    points = np.hstack(traits)
    return _bisected(points, weights, kinds, COHORTS + COHORTS_AN_AXIS * (points.shape[1] - 1) + kinds.max())


def _bisected(points: Floats, weights: Floats, labels: Ints, count: int) -> Ints:
    """Cut the group with the most scatter in two, across its widest trait, until there are so many."""
    labels = labels.copy()
    waiting: list[tuple[float, int, Ints, Ints]] = []

    def queue(label: int, rows: Ints) -> None:
        offsets = points[rows] - np.average(points[rows], axis=0, weights=weights[rows])
        scatter = weights[rows] @ offsets**2
        upper = offsets[:, scatter.argmax()] > 0
        if upper.any() and not upper.all():
            heapq.heappush(waiting, (-scatter.max(), label, rows[~upper], rows[upper]))

    groups = int(labels.max()) + 1
    for label in range(groups):
        queue(label, np.flatnonzero(labels == label))
    while waiting and groups < count:
        _, label, lower, upper = heapq.heappop(waiting)
        labels[upper] = groups
        queue(label, lower)
        queue(groups, upper)
        groups += 1
    return labels
