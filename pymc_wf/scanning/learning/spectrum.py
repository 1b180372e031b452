"""What many loci say of how their series began: the spectrum of frequencies, and the replicates' founder.

**The correction for the choice of loci.** The loci that reach a fit are not a fair draw. Each has varied
among the calls, and for the drift each has a minor frequency of 5% or more, over all of them. Drift decides
which rare alleles get that far, so the plain likelihood of the kept loci would show too much of it. Each
likelihood is therefore divided by the chance of being kept, under the same spectrum and drift
(`log_chance_kept`).

That chance needs the law of the mean frequency y of all a locus's calls, given its starting frequency x. It
has no closed form, so it is given one with the right first three moments:

1. While an allele is rare its copies drift independently, as a branching process. The variance of y is then
   c₂·x and its third cumulant c₃·x, and both are sums over the intervals and samples (`_cumulants`).
2. Let k of m lineages at the start carry the allele, each with the chance x, and let y be Beta(αk, α(m − k)).
   This has the mean x, and c₂ ≈ (1 + 1/α)/m and c₃/c₂² ≈ 1 + 1/(1 + α), which fix α and m. Like the true law
   it has a mass at 0, where the allele is lost unseen, and an exponential tail.
3. The chance of being kept is what this law leaves between the two cuts, averaged over the spectrum.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from pymc_wf.model.observation import called_frequency
from pymc_wf.model.process import Floats
from pymc_wf.scanning.first_pass.grid import FrequencyGrid
from pymc_wf.scanning.first_pass.recursion import first_pass_for
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.inputs.locus_model import BY_BAND, NEUTRAL, LocusModel, Spectrum
from pymc_wf.scanning.inputs.panel import OK, Panel
from pymc_wf.scanning.learning.mixture import fit_shares

# From steeper than a neutral spectrum, to one filtered for common alleles.
BETAS = tuple(Spectrum(shape) for shape in (0.1, 0.2, 0.35, 0.6, 1.0, 1.5, 2.0))
DIVERGENCES = 0.0, 0.003, 0.01, 0.03, 0.06, 0.12, 0.3  # tried for a first guess; `drift` then refines it
TYPICAL_LOCI = 30  # whose sample sizes stand for all
MAX_LINEAGES = 4000.0  # which bounds the cost of the sum over them
CERTAIN = 0.02  # a kind of start with a smaller share is left out


def as_series(panel: Panel, model: LocusModel, counts: CellCounts) -> tuple[Panel, LocusModel, CellCounts]:
    """The same data with each replicate as a locus of its own, if the replicates began apart."""
    if model.alike(len(panel.pools)):
        return panel, model, counts
    # Pools of one date are given one size, the one with their mean variance, and their mean error rates.
    pooled = panel.pools > 0
    inverse = (pooled / np.maximum(panel.pools, 1)).sum(axis=0, keepdims=True)
    pools = np.rint(pooled.sum(axis=0) / np.maximum(inverse, 1e-300)).astype(np.int64)
    series = counts.each_replicate()
    errors = panel.errors.mean(axis=1, keepdims=True)
    single = replace(panel, pools=pools, errors=errors, replicates=panel.replicates[:1])
    return single, replace(model, shared=0.0, divergence=0.0), series[single.screen(series, False) == OK]


def log_chance_kept(
    panel: Panel, model: LocusModel, counts: CellCounts, least: float, spectra: tuple[Spectrum, ...]
) -> Floats:
    """For each spectrum, the log chance that a locus varies, with a minor frequency of `least` or more.

    The sample sizes are like those of `counts`. The top of this file has the method.
    """
    typical = counts.spread(TYPICAL_LOCI)
    grid = FrequencyGrid(128, 1)
    errors = np.array(panel.mean_errors(typical))[:, None]
    mean = called_frequency(np.array([grid.x, grid.x[::-1]]), errors, errors[::-1])  # of each allele
    mean = np.clip(mean, 1e-12, 1 - 1e-12)[..., None]
    second, third = _cumulants(panel, model, typical)
    alpha = 1 / np.clip(third / second**2 - 1, 0.01, 0.95) - 1
    size = max((1 + 1 / alpha) / second - 1 / alpha, 2.0)
    total = typical.n.sum(axis=(1, 2))
    size = min(size, MAX_LINEAGES)  # if it is cut, the mean frequency is all but the starting one
    cuts = (np.maximum(np.ceil(least * total - 1e-9), 1) - 0.5) / total
    k = np.arange(np.ceil(size))
    carrying = special.softmax(k * special.logit(mean) - special.betaln(k + 1, size - k + 1), axis=-1)
    below = carrying @ special.betainc(alpha * k + 1e-12, alpha * (size - k), cuts[:, None]).mean(axis=0)
    chance = np.maximum(1 - below.sum(axis=0), 0.0)
    return np.log([spectrum.weights(grid.log_odds, grid.spacing) @ chance + 1e-300 for spectrum in spectra])


def _cumulants(panel: Panel, model: LocusModel, counts: CellCounts) -> tuple[float, float]:
    """The second and third of a rare allele's mean frequency, over its starting frequency.

    A step of drift moves all later calls, so it adds its variance times the square of their share. A sample's
    noise moves only its own. The third cumulant arises as a step also scales all the variance that follows
    it.
    """

    def from_then_on(values: Floats) -> Floats:
        return values[..., ::-1].cumsum(axis=2)[..., ::-1]

    worth = counts.worth()
    shares = worth / worth.sum(axis=(1, 2), keepdims=True)
    first = counts.first_slots().min(axis=1)
    drift = model.divergence + np.maximum(model.drift(panel.times[first, None], panel.times), 0.0)
    kept = np.exp(-drift)[:, None]
    later = from_then_on(shares)
    noise = 1 / np.maximum(worth, 1) + (panel.pools > 0) / np.maximum(panel.pools, 1)
    noise += model.overdispersion_at(panel.first_date)
    gaps = -np.diff(kept, prepend=1.0)
    second = later**2 * gaps + shares**2 * noise * kept
    third = 3 * later * gaps * (from_then_on(second) - later**2 * gaps / 2) + shares**3 * noise**2
    return second.sum() / len(counts), third.sum() / len(counts)


def fit_founder(panel: Panel, model: LocusModel, counts: CellCounts) -> LocusModel:
    """The model with the share of loci whose replicates had one founder, and roughly their divergence."""
    first_pass = first_pass_for(panel, model, counts)
    best = (-np.inf, model)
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
    return bool(counts.n[..., panel.first_date].any(axis=(0, 2)).sum() > 1)


def fit_spectrum(panel: Panel, model: LocusModel, counts: CellCounts) -> tuple[Spectrum, Spectrum]:
    """The Beta law that fits the starting frequencies best, and a freer law, for loci seen to vary."""
    panel, model, counts = as_series(panel, model, counts)
    first_pass = first_pass_for(panel, model, counts)
    spectra = BETAS + BY_BAND
    found = first_pass.likelihoods(first_pass.prepare(counts), 0.0, spectra)
    kept = log_chance_kept(panel, model, counts, counts.minor_frequency().min(), spectra)
    logs = (found.shared if model.shared else found.separate) - kept
    if 0 < model.shared < 1:
        logs = logs[found.shared[:, 1] > found.separate[:, 1]]
    # A trace of every band, so that the calibration meets every frequency.
    heights = (fit_shares(logs[:, len(BETAS) :]) + 0.002) / np.exp(np.maximum(kept[len(BETAS) :], -8.0))
    best = BETAS[int(logs[:, : len(BETAS)].sum(axis=0).argmax())]
    return best, Spectrum(NEUTRAL.shape, tuple((heights / heights.max()).tolist()))
