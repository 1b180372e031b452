"""What many loci say of how their series began: the spectrum of frequencies, and the replicates' founder."""

from dataclasses import replace

import numpy as np
from scipy import special

from pymc_wf.model.observation import called_frequency
from pymc_wf.model.process import Floats
from pymc_wf.scanning.first_pass.grid import FrequencyGrid
from pymc_wf.scanning.first_pass.recursion import first_pass_for
from pymc_wf.scanning.inputs.locus_model import BY_BAND, NEUTRAL, LocusModel, Spectrum
from pymc_wf.scanning.inputs.panel import CellCounts, Panel
from pymc_wf.scanning.learning.mixture import fit_shares

BETAS = tuple(Spectrum(shape) for shape in (0.1, 0.2, 0.35, 0.6, 1.0, 1.5, 2.0))
DIVERGENCES = 0.0, 0.003, 0.01, 0.03, 0.06, 0.12, 0.3
TYPICAL_LOCI = 30
MAX_LINEAGES = 4000.0
CERTAIN = 0.02  # a kind of start with a smaller share is left out


def as_series(panel: Panel, model: LocusModel, counts: CellCounts) -> tuple[Panel, LocusModel, CellCounts]:
    """The same data with each replicate as a locus of its own, if the replicates began apart."""
    if model.alike(len(panel.pools)):
        return panel, model, counts
    # Pools of one date are given one size, the one with their mean variance, and their mean error rates.
    pooled = panel.pools > 0
    inverse = (pooled / np.maximum(panel.pools, 1)).sum(axis=0, keepdims=True)
    pools = np.rint(pooled.sum(axis=0) / np.maximum(inverse, 1e-300)).astype(np.int64)
    series, errors = counts.each_replicate(), panel.errors.mean(axis=1, keepdims=True)
    single = replace(panel, pools=pools, errors=errors, replicates=panel.replicates[:1])
    return single, replace(model, shared=0.0, divergence=0.0), series[single.screen(series, False) == "ok"]


def log_chance_kept(
    panel: Panel, model: LocusModel, counts: CellCounts, least: float, spectra: tuple[Spectrum, ...]
) -> Floats:
    """For each spectrum, the log chance that a locus varies, with a minor frequency of `least` or more.

    The mean frequency is given a law with its first three moments, for sample sizes like those of `counts`:
    that of Beta(αk, α(m − k)), where k of m lineages carry the allele.
    """
    typical, grid = counts.spread(TYPICAL_LOCI), FrequencyGrid(128, 1)
    errors = np.array(panel.mean_errors(typical))[:, None]
    mean = called_frequency(np.array([grid.x, grid.x[::-1]]), errors, errors[::-1])  # of each allele
    mean = np.clip(mean, 1e-12, 1 - 1e-12)[..., None]
    second, third = _cumulants(panel, model, typical)
    alpha = 1 / np.clip(third / second**2 - 1, 0.01, 0.95) - 1
    size, total = max((1 + 1 / alpha) / second - 1 / alpha, 2.0), typical.n.sum(axis=(1, 2))
    size = min(size, MAX_LINEAGES)  # if it is cut, the mean frequency is all but the starting one
    cuts, k = (np.maximum(np.ceil(least * total - 1e-9), 1) - 0.5) / total, np.arange(np.ceil(size))
    carrying = special.softmax(k * special.logit(mean) - special.betaln(k + 1, size - k + 1), axis=-1)
    below = carrying @ special.betainc(alpha * k + 1e-12, alpha * (size - k), cuts[:, None]).mean(axis=0)
    chance = np.maximum(1 - below.sum(axis=0), 0.0)
    return np.log([spectrum.weights(grid.log_odds, grid.spacing) @ chance + 1e-300 for spectrum in spectra])


def _cumulants(panel: Panel, model: LocusModel, counts: CellCounts) -> tuple[float, float]:
    """The second and third of a rare allele's mean frequency, over its starting frequency."""

    def from_then_on(values: Floats) -> Floats:
        return values[..., ::-1].cumsum(axis=2)[..., ::-1]

    worth = counts.worth()
    shares, first = worth / worth.sum(axis=(1, 2), keepdims=True), counts.first_slots().min(axis=1)
    drift = model.divergence + np.maximum(model.drift(panel.times[first, None], panel.times), 0.0)
    kept, later = np.exp(-drift)[:, None], from_then_on(shares)
    noise = 1 / np.maximum(worth, 1) + (panel.pools > 0) / np.maximum(panel.pools, 1) + model.overdispersion
    gaps = -np.diff(kept, prepend=1.0)
    second = later**2 * gaps + shares**2 * noise * kept
    third = 3 * later * gaps * (from_then_on(second) - later**2 * gaps / 2) + shares**3 * noise**2
    return second.sum() / len(counts), third.sum() / len(counts)


def fit_founder(panel: Panel, model: LocusModel, counts: CellCounts) -> LocusModel:
    """The model with the share of loci whose replicates had one founder, and roughly their divergence."""
    first_pass, best = first_pass_for(panel, model, counts), (-np.inf, model)
    loci = first_pass.prepare(counts)
    for divergence in DIVERGENCES if can_diverge(panel, counts) else (0.0,):
        trial = replace(model, shared=0.5, divergence=divergence)
        found = first_pass.with_model(trial).likelihoods(loci, 0.0, BETAS)
        logs = np.column_stack(
            [kind[:, kind.sum(axis=0).argmax()] for kind in (found.shared, found.separate)]
        )
        shares = fit_shares(logs)
        share = float(shares[0] if shares.min() > CERTAIN else shares[0].round())
        if (total := special.logsumexp(logs, b=shares, axis=1).sum()) > best[0]:
            best = total, replace(trial, shared=share, divergence=divergence * (share > 0))
    return best[1]


def can_diverge(panel: Panel, counts: CellCounts) -> bool:
    """Whether drift before the first samples can be told from drift after them."""
    return bool(counts.n[..., panel.times == panel.times[0]].any(axis=(0, 2)).sum() > 1)


def fit_spectrum(panel: Panel, model: LocusModel, counts: CellCounts) -> tuple[Spectrum, Spectrum]:
    """The Beta law that fits the starting frequencies best, and a freer law, for loci seen to vary."""
    panel, model, counts = as_series(panel, model, counts)
    first_pass, spectra = first_pass_for(panel, model, counts), BETAS + BY_BAND
    found = first_pass.likelihoods(first_pass.prepare(counts), 0.0, spectra)
    kept = log_chance_kept(panel, model, counts, counts.minor_frequency().min(), spectra)
    logs = (found.shared if model.shared else found.separate) - kept
    if 0 < model.shared < 1:
        logs = logs[found.shared[:, 1] > found.separate[:, 1]]
    # A trace of every band, so that the calibration meets every frequency.
    heights = (fit_shares(logs[:, len(BETAS) :]) + 0.002) / np.exp(np.maximum(kept[len(BETAS) :], -8.0))
    best = BETAS[int(logs[:, : len(BETAS)].sum(axis=0).argmax())]
    return best, Spectrum(NEUTRAL.shape, tuple((heights / heights.max()).tolist()))
