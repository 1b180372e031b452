"""Neutral loci in structured samples, simulated without the Laplace fit's approximations."""

import numpy as np
from scipy import special

from pymc_wf.model.process import Floats, to_angles
from pymc_wf.scanning.first_pass.simulation import advance, as_observed, draw_calls
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.inputs.locus_model import LocusModel
from pymc_wf.scanning.inputs.panel import Panel

STEPS = 48  # in time; each sample takes the nearest, so there are several between two knots


def simulate_structured(
    rng: np.random.Generator, panel: Panel, model: LocusModel, starts: Floats, real: CellCounts
) -> CellCounts:
    """From the log odds `starts` (loci, ancestries), sampled like the `real` loci.

    Learned axes move each sample's angle, so that a rare allele is absent from some people, as it is from
    some ancestries. Stated covariates have no effect here, as the fit leaves theirs free.
    """
    times = np.linspace(panel.times[0], panel.times[-1], STEPS + 1)
    nearest = np.rint(np.interp(panel.times, times, range(len(times))))
    x = special.expit(starts)
    mixed = np.empty(real.n.shape)
    for step, time in enumerate(times):
        x = advance(rng, model, x, 0.0, model.spans(times[max(step - 1, 0)], time))
        mixed[:, 0, nearest == step] = x @ panel.shares[nearest == step].T
    mixed = mixed.clip(0, 1)
    if (loadings := panel.random_loadings).size:
        effects = rng.standard_normal((len(real), 1, loadings.shape[1]))
        angles = np.clip(to_angles(mixed) + effects @ loadings.T, 0, np.pi)
        mixed = np.sin(angles / 2) ** 2
    return as_observed(rng, real, draw_calls(rng, panel, model, mixed, real.n))
