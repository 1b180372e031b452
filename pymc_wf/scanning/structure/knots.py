"""A panel as the Laplace fit reads it: the knots at which it holds the ancestries' frequencies."""

from collections.abc import Iterator

import numpy as np

from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.inputs.locus_model import LocusModel
from pymc_wf.scanning.inputs.panel import Panel
from pymc_wf.scanning.structure.calls import People
from pymc_wf.scanning.structure.laplace import KnotLayout

KNOTS = 11  # drift within a tenth of the series is slight beside the noise of its calls
# Of a covariate's effect on the angle, for each of its own: so wide that it is all but free.
COVARIATE_SD = 1.0
UNMIXED = 0.99  # the quantile of people's distance from the mean that stands for a whole ancestry's
LEAST_CALLS = 0.1  # behind a course through time, for it to count
CELLS_AT_ONCE = 200_000  # between returns to Python, which heeds Ctrl-C


def spread_times(times: Floats, count: int) -> Floats:
    """So many times from the first of these to the last, closer together where these are."""
    places = np.linspace(0, 1, len(times)) + (times - times[0]) / (times[-1] - times[0])
    return np.interp(np.linspace(0, 2, count), places, times)


def courses_through_time(times: Floats, model: LocusModel, count: int) -> Floats:
    """Columns (slots, ·) that span any line bent at so many knots, and the path of any slope."""
    knots = np.unique(times)
    if len(knots) > count:
        knots = np.unique(spread_times(times, count))
    columns = [np.interp(times, knots, row) for row in np.eye(len(knots))]
    if model.variable is not None:
        path = model.slope_path(times)
        columns.append(path / (np.abs(path).max() + 1e-300))
    return np.column_stack(columns)


def kinship_loadings(times: Floats, model: LocusModel, calls: Floats, excess: float) -> Floats:
    """Loadings (slots, ·) that add this share of the usual `calls`' noise to each course through time.

    The test depends on those courses alone, so it does not matter who is whose relative.
    """
    courses = courses_through_time(times, model, KNOTS)
    courses -= np.average(courses, axis=0, weights=calls)
    variances, turn = np.linalg.eigh(courses.T * calls @ courses)
    real = variances > LEAST_CALLS
    return courses @ turn[:, real] * np.sqrt(excess / variances[real])


def knot_times(panel: Panel, model: LocusModel) -> Floats:
    """With one at each change in the strength of selection."""
    changes = model.changes[np.diff(model.strength) != 0]
    inside = (changes > panel.times[0]) & (changes < panel.times[-1])
    return np.union1d(spread_times(panel.times, KNOTS), changes[inside])


def layout_of(panel: Panel, model: LocusModel, limit: float) -> KnotLayout:
    knots = knot_times(panel, model)
    places = np.interp(panel.times, knots, range(len(knots)))
    before = np.minimum(places.astype(np.int64), len(knots) - 2)
    loadings = [panel.random_loadings]
    if panel.covariates is not None:
        loadings.append(COVARIATE_SD * panel.covariates)
    effects = np.ascontiguousarray(np.hstack(loadings))
    people = People(
        before=before,
        onward=places - before,
        shares=np.ascontiguousarray(panel.shares),
        errors=panel.errors[:, 0].copy(),
        loadings=effects,
        divergences=np.zeros(effects.shape[1]),
    )
    spans = model.spans(knots[:-1], knots[1:])
    eta = np.append(model.eta, 0.0)[:2]
    return KnotLayout(people, spans @ (1 / model.rho), spans @ model.strength / 2, eta, limit)


def layout_for_test(panel: Panel, model: LocusModel, limit: float) -> KnotLayout:
    """It allows for the skew of the learned axes' effects. Drift is measured without that, to be safe."""
    layout = layout_of(panel, model, limit)
    if panel.axes is not None:
        fst = np.quantile((panel.axes**2).sum(axis=1), UNMIXED)
        layout.people.divergences[: panel.axes.shape[1]] = fst
    return layout


def in_turn(counts: CellCounts, rows: Ints | None = None) -> Iterator[CellCounts]:
    """The loci, or only these `rows`, unpacked a few at a time."""
    step = max(CELLS_AT_ONCE // counts.n.shape[2], 1)
    for low in range(0, len(counts if rows is None else rows), step):
        own = slice(low, low + step)
        yield counts[own if rows is None else rows[own]].unpacked()


def for_kernels(counts: CellCounts) -> tuple[Ints, Floats, np.ndarray]:
    own = counts[:, 0]
    reads = np.empty((len(own), 0, 4), np.float32) if own.reads is None else own.reads.copy()
    return own.n.astype(np.int64, order="C"), own.found.astype(float, order="C"), reads
