"""The test, at each locus, of whether selection follows an environment: s = its average + slope × variable.

The null is any constant s. So a sweep is no signal, and seasonal selection that sums to nothing is one.

The average is profiled out. With the variable less its mean, the best average moves little as the slope does.
So at each slope the likelihood is taken at three averages about the best constant s, and a parabola through
them gives the maximum. Those averages lie on a lattice, so that many loci share their matrices.
"""

import math
from dataclasses import dataclass

import numpy as np

from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.first_pass.recipe import Recipe
from pymc_wf.scanning.first_pass.simulation import Null
from pymc_wf.scanning.hypotheses.findings import Findings, Trial
from pymc_wf.scanning.hypotheses.maximum import GridMaxima, Maxima
from pymc_wf.scanning.hypotheses.profile import LOG_2, Search, by_sigma, profile
from pymc_wf.scanning.hypotheses.selection import neutral_loci
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.inputs.locus_model import LocusModel, in_bands
from pymc_wf.scanning.inputs.panel import OK, Panel

REACH = 2.0  # steps of the lattice from its middle point, beyond which the parabola is not followed
TOLERANCE = 0.02  # of the search, as a parabola's maximum is no better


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
    return constant._replace(scale=min(2 * error, limit / 2), limit=limit, tolerance=TOLERANCE)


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
        """Nothing is redone, as the parabola would limit its accuracy."""
        first_pass = self.recipe.first_pass()
        constant = GridMaxima([(first_pass, counts)], self.constant)
        middle = np.rint(np.arcsinh(np.nan_to_num(constant.profiles.sigma) / self.constant.scale) / LOG_2)
        lattice = self.constant.scale * np.sinh(LOG_2 * (middle + np.array([[-1], [0], [1]])))

        def at_slope(which: Ints, slope: float) -> Floats:
            def at_average(loci: Ints, sigma: float) -> Floats:
                found = first_pass.likelihoods(constant.loci[0], sigma, which=loci, slope=slope)
                return found.mixed(first_pass.model.shared)[:, 0]

            averages = lattice[:, which]
            return _summit(averages, by_sigma(at_average)(np.tile(which, 3), averages.ravel()).reshape(3, -1))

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


def _summit(x: Floats, y: Floats) -> Floats:
    """The greatest value, within reach, of the parabola through each column's three points."""
    below, above = np.diff(y, axis=0) / np.diff(x, axis=0)
    bend = np.minimum(
        (above - below) / (x[2] - x[0]), -1e-300
    )  # a curve that bends upwards is taken as straight
    slope = below + bend * (x[1] - x[0])
    with np.errstate(over="ignore"):
        step = np.clip(-slope / (2 * bend), REACH * (x[0] - x[1]), REACH * (x[2] - x[1]))
    return y[1] + step * (slope + bend * step)
