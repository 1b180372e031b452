"""Loci simulated in a scan's own design, to calibrate its p-values.

Each takes the sample sizes of a real locus. Its frequency moves from stage to stage by drift and selection in
turn, and is then sampled as the panel says.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from pymc_wf.model.observation import Observation, called_frequency
from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.first_pass.grid import FrequencyGrid
from pymc_wf.scanning.first_pass.recipe import Recipe
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.inputs.locus_model import LocusModel, Spectrum
from pymc_wf.scanning.inputs.panel import Panel
from pymc_wf.scanning.inputs.reads import draw_reads

SEED = 20210607  # a scan repeats exactly
EARLY_CALLS = 30  # a series' first so many say where it began
MAX_DRIFT = 0.01  # in one step, so that taking drift and selection in turn is accurate
MAX_PUSH = 1.0  # the same for σ × time
MAX_STEPS = 16  # between two stages, which bounds the cost


class Null(NamedTuple):
    """The neutral loci that calibrate a test."""

    typical: CellCounts  # real loci, whose sample sizes they take
    spectrum: Spectrum
    loci: int
    drift: float  # as a multiple of the model's: above 1 to allow for the error in an estimated size

    def model(self, model: LocusModel) -> LocusModel:
        return replace(model, rho=model.rho / self.drift)

    def real(self, rng: np.random.Generator, loci: int) -> CellCounts:
        return self.typical[rng.integers(len(self.typical), size=loci)].unpacked()


def draw_founded(
    rng: np.random.Generator, model: LocusModel, spectrum: Spectrum, n: Ints
) -> tuple[Floats, Ints]:
    """Each replicate's first frequency, from one founder, and the slot at which it has it."""
    grid = FrequencyGrid(1024, 1)
    first = CellCounts(n, n).first_slots()
    weights = np.maximum(spectrum.weights(grid.log_odds, grid.spacing), 0.0)
    founder = np.broadcast_to(rng.choice(grid.x, (len(n), 1), p=weights / weights.sum()), first.shape)
    return _drift(rng, founder, model.divergence, np.zeros(2)), first.min(axis=1, keepdims=True) + 0 * first


def draw_like(
    rng: np.random.Generator, panel: Panel, spectrum: Spectrum, real: CellCounts
) -> tuple[Floats, Ints]:
    """The same for replicates that began apart: given real ones' first calls, to be as alike as those."""
    grid = FrequencyGrid(128, 1)
    early = real.n.cumsum(axis=2) - real.n < EARLY_CALLS
    p = np.clip(called_frequency(grid.x, *panel.mean_errors(real)), 1e-30, 1 - 1e-15)
    calls = np.stack([(cells * early).sum(axis=2) for cells in (real.found, real.n - real.found)], axis=-1)
    logs = calls @ np.log([p, 1 - p]) + np.log(
        np.maximum(spectrum.weights(grid.log_odds, grid.spacing), 1e-30)
    )
    below = special.softmax(logs, axis=-1).cumsum(axis=-1)[..., :-1] < rng.random((*calls.shape[:2], 1))
    return grid.x[below.sum(axis=-1)], real.first_slots()


def simulate(
    rng: np.random.Generator, recipe: Recipe, spectrum: Spectrum, real: CellCounts, sigma: float
) -> CellCounts:
    """Loci with the sample sizes of the `real` ones. Each series starts at its first call."""
    panel = recipe.panel
    model = recipe.model
    stages = recipe.stages
    n = real.n
    start, first = (
        draw_founded(rng, model, spectrum, n)
        if model.alike(len(panel.pools))
        else draw_like(rng, panel, spectrum, real)
    )
    pushes = sigma * model.spans(stages.times[stages.before], panel.times) @ model.strength
    x = start = _select(model, start, -pushes[first])
    found = np.empty_like(n)
    founding = model.first_date_overdispersion > 0 and model.shared > 0
    sampling = replace(model, first_date_overdispersion=0.0) if founding else model
    for stage, spans in enumerate(model.spans(stages.times, np.append(stages.times[1:], stages.times[-1]))):
        x = np.where(stages.before[first] == stage, start, x)
        slots = stages.slots(stage, stage)
        at_dates = _select(model, x[..., None], pushes[slots])
        if founding and stage == panel.first_date.sum() - 1:
            # The likelihood has the replicates' shared history as the base sample's overdispersion. Here it
            # is the drift that it really is, which often loses a rare allele from every replicate at once.
            founder = _drift(rng, x[:, :1], model.first_date_overdispersion, np.zeros(2))
            x = np.broadcast_to(founder, x.shape)
        x = advance(rng, model, x, sigma, spans)
        if stages.merged:
            from_next = _select(model, x[..., None], pushes[slots] - sigma * spans @ model.strength)
            at_dates = np.clip(at_dates + stages.onward[slots] * (from_next - at_dates), 0.0, 1.0)
        found[..., slots] = draw_calls(rng, panel, sampling, at_dates, n, slots)
    return as_observed(rng, real, found)


def draw_calls(
    rng: np.random.Generator, panel: Panel, model: LocusModel, x: Floats, n: Ints, slots: slice = slice(None)
) -> Ints:
    """At these slots, where the frequency is `x`."""
    towards, away = panel.errors[..., slots]
    overdispersion = model.overdispersion_at(panel.first_date[slots])
    return Observation(n[..., slots], 0.0, panel.pools[:, slots], towards, away, overdispersion).draw(rng, x)


def as_observed(rng: np.random.Generator, real: CellCounts, found: Ints) -> CellCounts:
    """These calls, hidden behind reads wherever the `real` loci have them."""
    return CellCounts.of(
        real.n, found, None if real.reads is None else draw_reads(rng, real.reads, real.n, found)
    )


def _select(model: LocusModel, x: Floats, push: Floats | float) -> Floats:
    return special.expit(model.flow(special.logit(x), push)[0]) if np.any(push) else x


def advance(rng: np.random.Generator, model: LocusModel, x: Floats, sigma: float, spans: Floats) -> Floats:
    """The frequencies after so much time in each epoch."""
    for epoch in np.flatnonzero(spans):
        drift = spans[epoch] / model.rho[epoch]
        push = sigma * model.strength[epoch] * spans[epoch]
        steps = min(math.ceil(max(drift / MAX_DRIFT, abs(push) / MAX_PUSH)), MAX_STEPS)
        for _ in range(steps):
            x = _select(model, x, 0.5 * push / steps)
            x = _drift(rng, x, drift / steps, model.theta[epoch] * model.rho[epoch])
            x = _select(model, x, 0.5 * push / steps)
    return x


def _drift(rng: np.random.Generator, x: Floats, span: float, theta: Floats) -> Floats:
    """The neutral transition as a mixture over surviving lineages, as many as give its variance."""
    if span < 1e-12:
        return x
    lineages = max(round(-2 / math.expm1(-span) - 1 - theta.sum() / 2), 1)
    carrying = rng.binomial(lineages, x)
    ours = rng.gamma(carrying + theta[0])
    others = rng.gamma(lineages - carrying + theta[1])
    return ours / (ours + others)
