"""The test of selection at each locus in one population or its replicates, and its simulated trials."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.first_pass.recipe import Recipe
from pymc_wf.scanning.first_pass.simulation import Null, simulate
from pymc_wf.scanning.hypotheses.findings import Findings, Trial
from pymc_wf.scanning.hypotheses.maximum import GridMaxima
from pymc_wf.scanning.hypotheses.profile import LOG_2, Search
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.inputs.locus_model import BY_BAND, Spectrum, in_bands
from pymc_wf.scanning.inputs.panel import OK, Panel

EVEN_IN_ANGLE = Spectrum(0.5)  # so that the trials meet every band about as often
TILTS = np.array([1.5, 2.0, 2.5, 3.0, 3.5])  # the sizes of σ simulated, as places on the search's lattice
FINEST = 1 / 8  # its step for the trials, as each point costs matrices; it loses at most 0.03 at z = 5
ENOUGH = 25.0  # a trial with a greater ratio is at z = 7, far beyond what is tabulated
NEUTRAL_SHARE = 0.3  # of the trials; it bounds each one's weight
NEUTRAL_TRIES = 2  # times as many are simulated if all are neutral, as few of those reach the tail


@dataclass(frozen=True, eq=False)
class SelectionTest:
    recipe: Recipe
    search: Search
    names = ("s",)
    tested = ("s",)

    @property
    def panel(self) -> Panel:
        return self.recipe.panel

    @property
    def recipes(self) -> list[Recipe]:
        return [self.recipe]

    @property
    def reaches_tail(self) -> bool:
        """Trials under selection are weighted by the likelihood, so it must be that of their own law."""
        model = self.recipe.model
        return model.alike(len(self.recipe.panel.pools)) and not model.first_date_overdispersion

    def screen(self, counts: CellCounts) -> np.ndarray:
        return self.recipe.panel.screen(counts, self.recipe.model.shared > 0)

    def run(self, counts: CellCounts, redo_below: float) -> Findings:
        fit = self._fit(counts, self.search)
        fit.redo(fit.chi_square_p(), redo_below)
        bands = self._bands(fit, counts)
        return Findings(
            {"s": fit.estimated()}, fit.ratio(), fit.chi_square_p(), bands, fit.status(), counts.frequency()
        )

    def _fit(self, counts: CellCounts, search: Search) -> GridMaxima:
        return GridMaxima([(self.recipe.first_pass(), counts)], search)

    def _bands(self, fit: GridMaxima, counts: CellCounts) -> Floats:
        """Each locus's share in each band: by its mean frequency, and by where it began if it is neutral."""
        by_mean = in_bands(counts.frequency())
        if not self.reaches_tail:
            return by_mean[None]
        neutral = self.recipe.first_pass().likelihoods(fit.loci[0], 0.0, BY_BAND)
        return np.array([by_mean, special.softmax(neutral.mixed(self.recipe.model.shared > 0), axis=1)])

    def tries(self, loci: int) -> Ints:
        if not self.reaches_tail:
            return np.array([NEUTRAL_TRIES * loci])
        tilted = np.full(2 * len(TILTS), (1 - NEUTRAL_SHARE) / (2 * len(TILTS)))
        return np.ceil(loci * np.r_[NEUTRAL_SHARE, tilted]).astype(np.int64)

    def trial(self, null: Null, tries: Ints, rng: np.random.Generator) -> Trial | None:
        if self.reaches_tail:
            return self._tilted_trial(null, tries, rng)
        counts = neutral_loci(self.recipe, null, tries[0], rng)
        counts = counts[self.screen(counts) == OK]
        if not len(counts):
            return None
        return Trial(self._fit(counts, rough(self.search)).chi_square_p(), in_bands(counts.frequency())[None])

    def _tilted_trial(self, null: Null, tries: Ints, rng: np.random.Generator) -> Trial | None:
        """Loci simulated under many σ, each weighted by its neutral likelihood over that of their mixture."""
        model = replace(null.model(self.recipe.model), shared=float(self.recipe.model.shared > 0))
        source = replace(self.recipe, model=model)
        sizes = np.minimum(self.search.scale * np.sinh(LOG_2 * TILTS), self.search.limit)
        sigmas = np.r_[0.0, sizes, -sizes]
        counts = CellCounts.join(
            [
                simulate(rng, source, EVEN_IN_ANGLE, null.real(rng, loci), sigma)
                for loci, sigma in zip(tries, sigmas, strict=True)
            ]
        )
        counts = counts[self.screen(counts) == OK]
        if not len(counts):
            return None
        fit = self._fit(counts, rough(self.search))
        [loci] = fit.loci
        truth = self.recipe.first_pass().with_model(model)
        logs = [truth.likelihoods(loci, sigma, [EVEN_IN_ANGLE]).mixed(model.shared) for sigma in sigmas]
        proposed = special.logsumexp(np.hstack(logs), b=tries, axis=1)[:, None]
        by_start = np.exp(truth.likelihoods(loci, 0.0, BY_BAND).mixed(model.shared) - proposed)
        by_start *= null.spectrum.heights or 1.0
        by_mean = by_start.sum(axis=1, keepdims=True) * in_bands(counts.frequency())
        return Trial(fit.chi_square_p(), np.array([by_mean, by_start]))


def rough(search: Search) -> Search:
    """For simulated loci, whose intervals are not wanted, and whose errors average out."""
    return search._replace(drop=0.5, edge_drop=0.5, tolerance=0.03, finest=FINEST, enough=ENOUGH)


def neutral_loci(recipe: Recipe, null: Null, loci: int, rng: np.random.Generator) -> CellCounts:
    source = replace(recipe, model=null.model(recipe.model))
    return simulate(rng, source, null.spectrum, null.real(rng, loci), 0.0)
