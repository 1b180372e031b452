"""The test of selection where samples of one date differ: in ancestry, in covariates, or along learned axes.

Each ancestry has its own frequency path, and they share s. The likelihood is the approximation in `laplace`.
Its p-values are calibrated on neutral loci simulated without that approximation, from the ancestries'
frequencies as fitted at real loci.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.first_pass.simulation import Null
from pymc_wf.scanning.hypotheses.findings import Findings, Trial
from pymc_wf.scanning.hypotheses.maximum import Maxima
from pymc_wf.scanning.hypotheses.profile import Profiles, Search
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.inputs.locus_model import LocusModel, in_bands
from pymc_wf.scanning.inputs.panel import OK, Panel
from pymc_wf.scanning.structure.fits import fit_loci
from pymc_wf.scanning.structure.knots import for_kernels, in_turn, layout_for_test
from pymc_wf.scanning.structure.simulation import simulate_structured

COPIES = 10  # simulated from each real locus, whose starting frequencies cost a fit


@dataclass(frozen=True, eq=False)
class StructuredTest:
    panel: Panel
    model: LocusModel
    search: Search
    recipes = ()
    names: ClassVar[tuple[str, ...]] = ("s",)
    tested: ClassVar[tuple[str, ...]] = ("s",)
    reaches_tail = False

    def screen(self, counts: CellCounts) -> np.ndarray:
        return self.panel.screen(counts, False)

    def _fit(self, counts: CellCounts, drop: float = 0.0) -> tuple[Maxima, Floats]:
        """With each ancestry's first log odds (loci, ancestries) if the locus is neutral."""
        layout = layout_for_test(self.panel, self.model, self.search.limit)
        found = [fit_loci(layout, *for_kernels(own), drop) for own in in_turn(counts)]
        results, starts = zip(*found, strict=True)
        return Maxima(Profiles(*np.hstack(results)), self.search), np.vstack(starts)

    def run(self, counts: CellCounts, redo_below: float) -> Findings:
        """Nothing is redone, as there is no exact likelihood to redo it with."""
        fit, _ = self._fit(counts, self.search.drop)
        bands = in_bands(counts.frequency())[None]
        return Findings(
            {"s": fit.estimated()}, fit.ratio(), fit.chi_square_p(), bands, fit.status(), counts.frequency()
        )

    def nominal(self, counts: CellCounts) -> Floats:
        """The χ² p-values alone."""
        return self._fit(counts)[0].chi_square_p()

    def tries(self, loci: int) -> Ints:
        return np.array([loci])

    def trial(self, null: Null, tries: Ints, rng: np.random.Generator) -> Trial | None:
        real = null.real(rng, -(-tries[0] // COPIES))
        _, starts = self._fit(real)
        like = np.arange(tries[0]) % len(real)
        counts = simulate_structured(rng, self.panel, null.model(self.model), starts[like], real[like])
        counts = counts[self.screen(counts) == OK]
        if not len(counts):
            return None
        return Trial(self.nominal(counts), in_bands(counts.frequency())[None])
