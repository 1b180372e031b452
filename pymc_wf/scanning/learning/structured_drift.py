"""How much drift many loci show in structured samples, where each ancestry drifts apart at the same rate.

The method is that of `drift`, on the approximate likelihood of `laplace`. The approximation biases the score,
so the mean score of simulated loci is taken from it, which adds to the estimate's variance.
"""

import math
from dataclasses import dataclass

import numpy as np

from pymc_wf.model.process import Floats
from pymc_wf.scanning.first_pass.simulation import SEED
from pymc_wf.scanning.inputs.counts import COMMON, CellCounts
from pymc_wf.scanning.inputs.locus_model import LocusModel
from pymc_wf.scanning.inputs.panel import Panel
from pymc_wf.scanning.learning.drift import (
    MAX_STEP,
    MIN_LOCI,
    ROUGH_LOCI,
    Drift,
    DriftLikelihood,
    Unknowns,
    efficient_scores,
    fit_drift,
    in_tasks,
)
from pymc_wf.scanning.structure.fits import marginal_likelihoods
from pymc_wf.scanning.structure.knots import for_kernels, in_turn, layout_of
from pymc_wf.scanning.structure.simulation import simulate_structured
from pymc_wf.scanning.tasks import Workers

SELECTED = 20.0, 6.0  # the standard deviations of σ in the mixture, in standard errors
LIMIT = 50.0  # on σ, in standard errors
MOSTLY_NEUTRAL = 0.5  # the least share of neutral loci at which a size is believed
SIMULATIONS = 2  # for each real locus
FIRST_CALLS = 2_500_000  # on which the search settles, as differences between people hide most of the drift
FIRST_LOCI = 500, 8000  # but within these
# Where all people share one path, they show its drift well, and the more they are the fewer loci are needed.
ONE_PATH_CELLS = 8_000_000  # loci × slots
ONE_PATH_LOCI = 1500  # at least


def fit_structured_drift(
    panel: Panel, model: LocusModel, counts: CellCounts, unknowns: Unknowns, level: float, workers: Workers
) -> Drift:
    if (counts.minor_frequency() >= COMMON).sum() < MIN_LOCI:
        # Changes of ancestry only add to the apparent drift, so the bound that ignores them holds.
        return fit_drift(panel, model, counts, unknowns, level, workers)
    likelihood = StructuredDrift.of(panel, model, counts, unknowns, workers)
    return likelihood.maximise(unknowns.guess or 0.5 * likelihood.noise.mean(), level)


class StructuredDrift(DriftLikelihood):
    noisiness = math.sqrt(1 + 1 / SIMULATIONS)
    last_step = 0.2  # as each round simulates afresh, and so moves by chance

    neutral_share = 1.0  # of the mixture, where the scores were last taken

    @classmethod
    def of(
        cls, panel: Panel, model: LocusModel, counts: CellCounts, unknowns: Unknowns, workers: Workers
    ) -> "StructuredDrift":
        one_path = max(ONE_PATH_CELLS // len(panel.times), ONE_PATH_LOCI)
        common = counts.common(one_path if panel.ancestry is None else None)
        likelihood = cls(panel, model, common, unknowns, workers)
        likelihood.first_loci = int(np.clip(FIRST_CALLS * len(common) / common.n.sum(), *FIRST_LOCI))
        return likelihood

    def mostly_neutral(self, factor: float) -> bool:
        """Whether most loci look neutral under this factor on the drift."""
        self.scores(self.counts.spread(ROUGH_LOCI), self._point_at(factor))
        return self.neutral_share >= MOSTLY_NEUTRAL

    def _step(self, counts: CellCounts, point: Floats) -> tuple[Floats, Floats]:
        """With far too little drift every locus passes for selected, and the scores say nothing; so go up."""
        step, errors = super()._step(counts, point)
        if self.neutral_share < MOSTLY_NEUTRAL:
            return np.full_like(step, MAX_STEP), np.zeros_like(step)
        return step, errors

    def scores(self, counts: CellCounts, point: Floats) -> Floats:
        differences = self.differences(point)
        points = [point, *(side for own in differences for side in (own.above, own.below))]
        model = self.model_at(point)
        components = _StructuredComponents(
            panel=self.panel,
            model=model,
            drifts=np.array([layout_of(self.panel, self.model_at(at), 1.0).drifts for at in points]),
            error=model.standard_error(self.panel.times, counts.n),
            least=self.least,
        )
        found = self.workers.map(components.logs, enumerate(in_tasks(counts)))
        real, simulated = (_by_point(np.vstack(pieces)) for pieces in zip(*found, strict=True))
        widths = [own.width for own in differences]
        scores, shares = efficient_scores(real, widths)
        self.neutral_share = float(shares[0])
        return scores - efficient_scores(simulated, widths, shares)[0].mean(axis=0)


@dataclass(frozen=True)
class _StructuredComponents:
    panel: Panel
    model: LocusModel
    drifts: Floats  # (points, knots − 1)
    error: float  # of σ
    least: float  # the minor frequency that a locus needs

    def logs(self, task: int, counts: CellCounts) -> tuple[Floats, Floats]:
        """Those of `marginal_likelihoods`, for these loci and for neutral ones simulated like them."""
        rng = np.random.default_rng([SEED, task])
        layout = layout_of(self.panel, self.model, LIMIT * self.error)
        sds = self.error * np.array(SELECTED)
        real = []
        simulated = []
        for own in in_turn(counts):
            logs, starts = marginal_likelihoods(layout, *for_kernels(own), sds, self.drifts)
            real.append(logs)
            like = np.tile(np.arange(len(own)), SIMULATIONS)
            made = simulate_structured(rng, self.panel, self.model, starts[like], own[like])
            made = made[made.minor_frequency() >= self.least]
            simulated.append(marginal_likelihoods(layout, *for_kernels(made), sds, self.drifts)[0])
        return np.vstack(real), np.vstack(simulated)


def _by_point(logs: Floats) -> list[Floats]:
    """For each point the logs of the neutral component, and of the selected ones, which do not change."""
    selected, neutral = np.hsplit(logs, [len(SELECTED)])
    return [np.column_stack([column, selected]) for column in neutral.T]
