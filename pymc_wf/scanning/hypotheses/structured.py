"""The test of selection in admixed people: each ancestry has its own frequency path, and they share s.

The likelihood is the approximation in `laplace`. Its p-values are calibrated on neutral loci simulated
without that approximation, from the ancestries' frequencies as fitted at real loci.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.first_pass.simulation import SEED, Null, advance, as_observed, draw_calls
from pymc_wf.scanning.hypotheses.calibration import NEUTRAL_POOLING, Calibration
from pymc_wf.scanning.hypotheses.maximum import TEST_COLUMNS, Columns, Maxima, with_ends
from pymc_wf.scanning.hypotheses.profile import Profiles, Search
from pymc_wf.scanning.hypotheses.selection import Recipe, batches
from pymc_wf.scanning.inputs.locus_model import LocusModel, in_bands
from pymc_wf.scanning.inputs.panel import OK, CellCounts, Panel
from pymc_wf.scanning.structure.calls import People
from pymc_wf.scanning.structure.laplace import KnotLayout, fit_loci

KNOTS = 11
SIMULATED_STEPS = 48
CELLS_AT_ONCE = 200_000  # between returns to Python, which heeds Ctrl-C


def knot_times(panel: Panel, model: LocusModel) -> Floats:
    """Closer where the samples are, and at an onset of selection."""
    times = panel.times
    places = np.linspace(0, 1, len(times)) + (times - times[0]) / (times[-1] - times[0])
    onsets = model.changes[np.diff(model.strength) != 0]
    return np.union1d(
        np.interp(np.linspace(0, 2, KNOTS), places, times), onsets[(onsets > times[0]) & (onsets < times[-1])]
    )


def layout_of(panel: Panel, model: LocusModel, limit: float) -> KnotLayout:
    assert panel.ancestry is not None
    knots = knot_times(panel, model)
    places = np.interp(panel.times, knots, range(len(knots)))
    before, spans = np.minimum(places.astype(np.int64), len(knots) - 2), model.spans(knots[:-1], knots[1:])
    people = People(before, places - before, np.ascontiguousarray(panel.ancestry), panel.errors[:, 0].copy())
    eta = np.append(model.eta, 0.0)[:2]
    return KnotLayout(people, spans @ (1 / model.rho), spans @ model.strength / 2, eta, limit)


def in_turn(counts: CellCounts) -> Iterator[CellCounts]:
    step = max(CELLS_AT_ONCE // counts.n.shape[2], 1)
    return (counts[low : low + step] for low in range(0, len(counts), step))


def for_kernels(counts: CellCounts) -> tuple[Ints, Floats, np.ndarray]:
    own = counts[:, 0]
    reads = np.empty((len(own), 0, 4), np.float32) if own.reads is None else own.reads.copy()
    return own.n.astype(np.int64, order="C"), own.found.astype(float, order="C"), reads


def simulate_admixed(
    rng: np.random.Generator, panel: Panel, model: LocusModel, starts: Floats, real: CellCounts
) -> CellCounts:
    """Neutral loci from the log odds `starts` (loci, ancestries), sampled like the `real` ones."""
    assert panel.ancestry is not None
    times = np.linspace(panel.times[0], panel.times[-1], SIMULATED_STEPS + 1)
    nearest = np.rint(np.interp(panel.times, times, range(len(times))))
    x, mixed = special.expit(starts), np.empty(real.n.shape)
    for step, time in enumerate(times):
        x = advance(rng, model, x, 0.0, model.spans(times[max(step - 1, 0)], time))
        mixed[:, 0, nearest == step] = x @ panel.ancestry[nearest == step].T
    return as_observed(rng, real, draw_calls(rng, panel, model, mixed.clip(0, 1), real.n))


@dataclass(frozen=True, eq=False)
class StructuredTest:
    panel: Panel
    model: LocusModel
    search: Search
    calibration: Calibration | None = None
    recipes: tuple[Recipe, ...] = ()
    columns = (*with_ends("s"), *TEST_COLUMNS)

    def screen(self, counts: CellCounts) -> np.ndarray:
        return self.panel.screen(counts, False)

    def _fit(self, counts: CellCounts, drop: float = 0.0) -> tuple[Maxima, Floats]:
        """With each ancestry's first log odds (loci, ancestries) if the locus is neutral."""
        layout = layout_of(self.panel, self.model, self.search.limit)
        found = [fit_loci(layout, *for_kernels(own), drop) for own in in_turn(counts)]
        results, starts = zip(*found, strict=True)
        return Maxima(Profiles(*np.hstack(results)), self.search), np.vstack(starts)

    def run(self, counts: CellCounts, redo_below: float) -> Columns:
        """Nothing is redone, as there is no exact likelihood to redo it with."""
        fit, _ = self._fit(counts, self.search.drop)
        p = fit.chi_square_p()
        if self.calibration is not None:
            p = self.calibration.p_values(p, in_bands(counts.frequency())[None])
        return fit.estimate("s") | {"log_likelihood_ratio": fit.ratio(), "p_value": p, "status": fit.status()}

    def calibrated(self, null: Null) -> "StructuredTest":
        typical, rng, nominal, weights = null.typical.spread(1000), np.random.default_rng(SEED), [], []
        _, starts = self._fit(typical)
        for [share] in batches(np.array([null.loci]), self.panel):
            like = rng.integers(len(typical), size=share)
            counts = simulate_admixed(rng, self.panel, null.model(self.model), starts[like], typical[like])
            if len(counts := counts[self.screen(counts) == OK]):
                nominal.append(self._fit(counts)[0].chi_square_p())
                weights.append(in_bands(counts.frequency())[None])
        return replace(self, calibration=Calibration.of(nominal, weights, NEUTRAL_POOLING))
