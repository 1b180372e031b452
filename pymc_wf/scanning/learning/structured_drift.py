"""How much drift many loci show in admixed people, where each ancestry drifts apart at the same rate.

The method is that of `drift`, on the approximate likelihood of `laplace`. The approximation biases the score,
so the mean score of simulated loci is taken from it, which adds to the estimate's variance.
"""

import math

import numpy as np

from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.first_pass.simulation import SEED
from pymc_wf.scanning.hypotheses.structured import for_kernels, in_turn, layout_of, simulate_admixed
from pymc_wf.scanning.inputs.locus_model import LocusModel
from pymc_wf.scanning.inputs.panel import CellCounts, Panel
from pymc_wf.scanning.learning.drift import (
    COMMON,
    MIN_LOCI,
    Drift,
    DriftLikelihood,
    efficient_scores,
    fit_drift,
)
from pymc_wf.scanning.structure.laplace import marginal_likelihoods

SELECTED = 20.0, 6.0  # the standard deviations of σ in the mixture, in standard errors
LIMIT = 50.0  # on σ, in standard errors
SIMULATIONS = 2  # for each real locus


def fit_admixed_drift(
    panel: Panel, model: LocusModel, counts: CellCounts, periods: Ints, level: float
) -> Drift:
    common = counts[counts.minor_frequency() >= COMMON]
    if len(common) < MIN_LOCI:  # changes of ancestry only add to the apparent drift, so the bound holds
        return fit_drift(panel, model, counts, periods, level, founder=False, overdispersion=False)
    likelihood = _Admixed(panel, model, common, periods, False, False)
    return likelihood.maximise(0.5 * likelihood.noise.mean(), level)


class _Admixed(DriftLikelihood):
    first_loci = 16_000
    noisiness = math.sqrt(1 + 1 / SIMULATIONS)
    last_step = 0.2  # as each round simulates afresh, and so moves by chance

    def scores(self, counts: CellCounts, point: Floats) -> Floats:
        model, differences = self.model_at(point), self.differences(point)
        error, rng = model.standard_error(self.panel.times, counts.n), np.random.default_rng(SEED)
        layout = layout_of(self.panel, model, LIMIT * error)
        sides = [
            layout_of(self.panel, self.model_at(at), 1.0).drifts for *pair, _ in differences for at in pair
        ]
        cases, real, simulated = (error * np.array(SELECTED), np.array([layout.drifts, *sides])), [], []
        for own in in_turn(counts):
            logs, starts = marginal_likelihoods(layout, *for_kernels(own), *cases)
            like = np.tile(np.arange(len(own)), SIMULATIONS)
            made = simulate_admixed(rng, self.panel, model, starts[like], own[like])
            made = made[made.minor_frequency() >= self.least]
            real.append(logs)
            simulated.append(marginal_likelihoods(layout, *for_kernels(made), *cases)[0])
        widths = [width for *_, width in differences]
        scores, shares = _scores(np.vstack(real), widths)
        return scores - _scores(np.vstack(simulated), widths, shares)[0].mean(axis=0)


def _scores(logs: Floats, widths: list[float], shares: Floats | None = None) -> tuple[Floats, Floats]:
    odd, neutral = np.hsplit(logs, [len(SELECTED)])
    central, *shifted = (np.column_stack([column, odd]) for column in neutral.T)
    return efficient_scores(central, zip(shifted[::2], shifted[1::2], widths, strict=True), shares)
