"""The test, at each locus, of whether selection follows an environment: s = its average + slope × variable.

The null is any constant s. So a sweep is no signal, and seasonal selection that sums to nothing is one.

The average is profiled out. With the variable less its mean, the best average moves little as the slope does.
So what a slope gains is taken at two averages, one to each side of the best constant s, and is drawn as a
line through them. That line, with the curvature in the constant s, gives the maximum. The averages lie on a
lattice, so that many loci share their matrices.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.first_pass.recipe import Recipe
from pymc_wf.scanning.first_pass.simulation import Null
from pymc_wf.scanning.hypotheses.findings import Estimated, Findings, Trial
from pymc_wf.scanning.hypotheses.maximum import GridMaxima, Maxima
from pymc_wf.scanning.hypotheses.profile import LOG_2, Search, by_sigma, profile
from pymc_wf.scanning.hypotheses.selection import neutral_loci
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.inputs.locus_model import LocusModel, in_bands
from pymc_wf.scanning.inputs.panel import OK, Panel

REACH = 2.0  # steps of the lattice, beyond which the line is not followed
FINE = 2.0  # sides of its interval, that a constant σ may lie from 0 before the lattice is halved
MAX_HALVINGS = 3  # as each doubles the matrices
FAR = 0.5  # the fall beyond an interval's end at which a search stops; a plain scan goes further
TOLERANCE = 0.05  # of the searches, as that line is no better


def slope_search(panel: Panel, model: LocusModel, typical: CellCounts, constant: Search) -> Search:
    """The slope is searched until it alone would give the strongest constant s that is."""
    times = panel.times
    assert model.variable is not None
    during = model.spans(times[0], times[-1]) > 0
    limit = constant.limit / np.abs(model.variable[during]).max()
    path = model.slope_path(times)  # which sampling and drift each blur
    calls = typical.n.sum(axis=1).mean(axis=0) + 1e-9
    from_calls = calls @ (path - np.average(path, weights=calls)) ** 2
    from_drift = (np.diff(path) ** 2 / (model.drift(times[:-1], times[1:]) + 1e-300)).sum()
    error = math.sqrt(1 / (from_calls + 1e-300) + 1 / (typical.n.shape[1] * from_drift + 1e-300))
    return constant._replace(scale=min(2 * error, limit / 2), limit=limit, tolerance=TOLERANCE, far=FAR)


@dataclass(frozen=True, eq=False)
class SlopeTest:
    recipe: Recipe
    search: Search  # over the slope
    constant: Search  # over a constant σ
    names = ("s", "s_slope")
    tested = ("s_slope",)
    reaches_tail = False

    @property
    def panel(self) -> Panel:
        return self.recipe.panel

    @property
    def recipes(self) -> list[Recipe]:
        return [self.recipe]

    def screen(self, counts: CellCounts) -> np.ndarray:
        return self.recipe.panel.screen(counts, self.recipe.model.shared > 0)

    def run(self, counts: CellCounts, redo_below: float) -> Findings:
        """Nothing is redone, as the line through two averages would limit its accuracy."""
        first_pass = self.recipe.first_pass()
        constant = GridMaxima([(first_pass, counts)], self.constant._replace(tolerance=TOLERANCE, far=FAR))
        averages = _Averages.about(constant.estimated(), self.constant)

        def at_sides(which: Ints, slope: float) -> Floats:
            def at_average(loci: Ints, sigma: float) -> Floats:
                found = first_pass.likelihoods(constant.loci[0], sigma, which=loci, slope=slope)
                return found.mixed(first_pass.model.shared)[:, 0]

            return by_sigma(at_average)(np.tile(which, 2), averages.sides[:, which].ravel()).reshape(2, -1)

        level = at_sides(np.arange(len(counts)), 0.0)

        def at_slope(which: Ints, slope: float) -> Floats:
            if not slope:
                return np.zeros(len(which))
            return averages.best_gain(which, at_sides(which, slope) - level[:, which])

        fit = Maxima(profile(by_sigma(at_slope), len(counts), self.search), self.search)
        fit.approximate = constant.approximate
        estimates = {"s": constant.estimated(), "s_slope": fit.estimated()}
        bands = in_bands(counts.frequency())[None]
        return Findings(estimates, fit.ratio(), fit.chi_square_p(), bands, fit.status(), counts.frequency())

    def tries(self, loci: int) -> Ints:
        return np.array([loci])

    def trial(self, null: Null, tries: Ints, rng: np.random.Generator) -> Trial | None:
        counts = neutral_loci(self.recipe, null, tries[0], rng)
        counts = counts[self.screen(counts) == OK]
        if not len(counts):
            return None
        found = self.run(counts, 0.0)
        return Trial(found.nominal, found.bands)


class _Averages(NamedTuple):
    """The likelihood in a constant σ, at each locus."""

    best: Floats
    sides: Floats  # (2, loci): the lattice's points below and above that
    curvature: Floats

    @staticmethod
    def about(constant: Estimated, search: Search) -> "_Averages":
        best = np.nan_to_num(constant.best)
        place = np.arcsinh(np.abs(best) / search.scale) / LOG_2
        # The lattice spreads out, and so is halved where its steps are many standard errors.
        width = np.fmin(constant.high - best, best - constant.low)
        step = 0.5 ** np.clip(np.ceil(np.log2(np.abs(best) / (FINE * width) + 1e-9)), 0, MAX_HALVINGS)
        places = np.nan_to_num(step * (np.floor(place / step) + np.array([[0], [1]])), nan=0.0)
        sides = np.sort(np.copysign(search.scale * np.sinh(LOG_2 * places), best), axis=0) + 0.0
        whole = np.where(np.isfinite(constant.high - constant.low), (constant.high - constant.low) / 2, width)
        return _Averages(best, sides, 2 * search.drop / whole**2 + 1e-300)

    def best_gain(self, which: Ints, gains: Floats) -> Floats:
        """The most that these loci gain by a slope, from their `gains` (2, loci) at the two sides."""
        below, above = self.sides[:, which]
        curvature = self.curvature[which]
        tilt = (gains[1] - gains[0]) / (above - below)
        with np.errstate(over="ignore"):
            move = np.clip(tilt / curvature, REACH * (below - above), REACH * (above - below))
        return gains[0] + tilt * (self.best[which] + move - below) - curvature * move**2 / 2
