"""The test of selection at each locus, and the simulations that calibrate it."""

import math
import threading
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import special

from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.first_pass.recursion import FirstPass, first_pass_for
from pymc_wf.scanning.first_pass.simulation import SEED, Null, simulate
from pymc_wf.scanning.first_pass.stages import Stages
from pymc_wf.scanning.hypotheses.calibration import NEUTRAL_POOLING, Calibration, tilts
from pymc_wf.scanning.hypotheses.maximum import TEST_COLUMNS, Columns, Estimates, with_ends
from pymc_wf.scanning.hypotheses.profile import Search
from pymc_wf.scanning.inputs.locus_model import BY_BAND, LocusModel, Spectrum, in_bands
from pymc_wf.scanning.inputs.panel import OK, CellCounts, Panel

EVEN_IN_ANGLE = Spectrum(0.5)
SIMULATED_CELLS = 2_000_000  # at a time

_THREAD = threading.local()


@dataclass(frozen=True, eq=False)
class Recipe:
    """How to make a first pass. It is sent with each task, and a worker keeps what it makes of it."""

    panel: Panel
    model: LocusModel
    stages: Stages
    least_size: int
    name: uuid.UUID = field(default_factory=uuid.uuid4)

    @staticmethod
    def of(panel: Panel, model: LocusModel, typical: CellCounts) -> "Recipe":
        """Most loci get the same grid, and so the same matrices."""
        first_pass = first_pass_for(panel, model, typical)
        sizes = first_pass.prepare(typical.spread(500)).sizes
        return Recipe(panel, model, first_pass.stages, int(np.quantile(sizes, 0.9, method="lower")))

    def first_pass(self) -> FirstPass:
        kept = _THREAD.__dict__.setdefault("kept", {})
        kept[self.name] = kept.pop(self.name, None) or FirstPass(
            self.panel, self.model, self.stages, self.least_size
        )
        return kept[self.name]


def keep_only(recipes: Sequence[Recipe]) -> None:
    """Free this thread's other first passes."""
    kept = _THREAD.__dict__.get("kept", {})
    _THREAD.kept = {recipe.name: kept[recipe.name] for recipe in recipes if recipe.name in kept}


@dataclass(frozen=True, eq=False)
class SelectionTest:
    recipe: Recipe
    search: Search
    calibration: Calibration | None = None

    @property
    def recipes(self) -> list[Recipe]:
        return [self.recipe]

    @property
    def columns(self) -> list[str]:
        return [*with_ends("s"), *TEST_COLUMNS]

    def screen(self, counts: CellCounts) -> np.ndarray:
        return self.recipe.panel.screen(counts, self.recipe.model.shared > 0)

    def run(self, counts: CellCounts, redo_below: float) -> Columns:
        """For loci that pass `screen`."""
        fit = Estimates([(self.recipe.first_pass(), counts)], self.search)
        fit.redo(fit.chi_square_p(), redo_below)
        p = fit.chi_square_p()
        if self.calibration is not None:
            p = self.calibration.p_values(p, self._bands(fit, counts))
        return fit.estimate("s") | {"log_likelihood_ratio": fit.ratio(), "p_value": p, "status": fit.status()}

    def _one_start(self) -> bool:
        return self.recipe.model.alike(len(self.recipe.panel.pools))

    def _bands(self, fit: Estimates, counts: CellCounts) -> Floats:
        """Each locus's share in each band: by its mean frequency, and by where it began if it is neutral."""
        by_mean = in_bands(counts.frequency())
        if not self._one_start():
            return by_mean[None]
        logs = (
            self.recipe.first_pass()
            .likelihoods(fit.loci[0], 0.0, BY_BAND)
            .mixed(self.recipe.model.shared > 0)
        )
        return np.array([by_mean, special.softmax(logs, axis=1)])

    def _nominal(self, counts: CellCounts) -> Floats:
        return Estimates([(self.recipe.first_pass(), counts)], self.search).chi_square_p()

    def calibrated(self, null: Null) -> "SelectionTest":
        """With a calibration from loci simulated under many σ, and weighted back to neutrality."""
        if not self._one_start():
            return replace(
                self, calibration=neutral_calibration(self.recipe, null, self.screen, self._nominal)
            )
        recipe, rng, nominal, weights = self.recipe, np.random.default_rng(SEED), [], []
        model = replace(null.model(recipe.model), shared=float(recipe.model.shared > 0))
        start, (sigmas, tries) = EVEN_IN_ANGLE, tilts(self.search, null.loci)
        for shares in batches(tries, recipe.panel):
            cases = [(null.real(rng, share), sigma) for share, sigma in zip(shares, sigmas, strict=True)]
            counts = CellCounts.join(
                [simulate(rng, recipe.panel, model, recipe.stages, start, *case) for case in cases]
            )
            if not len(counts := counts[self.screen(counts) == OK]):
                continue
            fit = Estimates([(recipe.first_pass(), counts)], self.search)
            truth, [loci] = recipe.first_pass().with_model(model), fit.loci
            logs = np.hstack(
                [truth.likelihoods(loci, sigma, [start]).mixed(model.shared) for sigma in sigmas]
            )
            proposed, by_mean = (
                special.logsumexp(logs, b=tries, axis=1)[:, None],
                in_bands(counts.frequency()),
            )
            by_start = np.exp(truth.likelihoods(loci, 0.0, BY_BAND).mixed(model.shared) - proposed)
            by_start *= null.spectrum.heights or 1.0
            weights.append([by_start.sum(axis=1, keepdims=True) * by_mean, by_start])
            nominal.append(fit.chi_square_p())
        return replace(self, calibration=Calibration.of(nominal, weights))


def neutral_calibration(
    recipe: Recipe,
    null: Null,
    screen: Callable[[CellCounts], np.ndarray],
    p_values: Callable[[CellCounts], Floats],
) -> Calibration | None:
    """From neutral loci alone, for a test whose simulations have no likelihood to be weighted by."""
    rng, model, nominal, weights = np.random.default_rng(SEED), null.model(recipe.model), [], []
    for [share] in batches(np.array([2 * null.loci]), recipe.panel):
        counts = simulate(rng, recipe.panel, model, recipe.stages, null.spectrum, null.real(rng, share), 0.0)
        if len(counts := counts[screen(counts) == OK]):
            nominal.append(p_values(counts))
            weights.append(in_bands(counts.frequency())[None])
    return Calibration.of(nominal, weights, NEUTRAL_POOLING)


def batches(loci: Ints, panel: Panel) -> Ints:
    """Numbers of loci to simulate, as the sum of rows that each fit in memory."""
    count = math.ceil(loci.sum() * max(panel.pools.size, 64 * len(panel.pools)) / SIMULATED_CELLS)
    return np.tile(-(-loci // count), (count, 1))
