"""Draws of the latents about their peak, in which each lineage's overall s is not taken to be normal.

The border is drawn from Laplace's normal law. Given it the lineages are independent, and a rare one, or one
that vanished, has a skewed posterior. So each is drawn from its true density along the line on which its
first coefficient varies, tabulated at the peak.

Among many lineages the normal prior is also let go. Most barcodes may be neutral and a few far fitter, and a
normal law would pull those few to the rest. Its place is taken by a mixture of normal laws fitted to all
the lineages (empirical Bayes).
"""

from collections.abc import Iterator

import numpy as np
from scipy import linalg, special

from pymc_wf.lineages.joint import Competition, JointPeak, Latents, Variances
from pymc_wf.model.process import Floats

# In Laplace's standard deviations. They are 0.2 apart at the centre, and reach 16.
NODES = 1.3 * np.sinh(np.linspace(-3.2, 3.2, 41))
MANY = 100  # lineages, from which the shape of their prior can be learnt
COMPONENTS = 40
NORMAL_WEIGHT = 10  # the lineages' worth of belief that the prior is normal after all
LEARNT_FROM = 20_000  # lineages, which fix the prior more closely than matters
_ITERATIONS = 100


def draw_latents(
    model: Competition,
    variances: Variances,
    peak: JointPeak,
    draws: int,
    rng: np.random.Generator,
    *,
    learn: bool,
) -> Iterator[Latents]:
    """With `learn`, and many lineages, the shape of their prior is learnt."""
    arrow = peak.arrow
    first = arrow.inverse_roots[:, :, 0]
    widths = np.linalg.norm(first, axis=1)
    axis = first / widths[:, None]  # in whitened coordinates, the only one that moves the first coefficient
    line = arrow.unwhiten(axis)
    law = _Tabulated(_log_densities(model, variances, peak.at, line, learn))
    # Each lineage visits every one of `draws` equal slices of its law, so few draws give good quantiles.
    slices = np.tile(np.arange(draws, dtype=np.min_scalar_type(draws)), (len(line), 1))
    for visited in rng.permuted(slices, axis=1, out=slices).T:
        noise = rng.standard_normal(len(arrow.border_root))
        border = linalg.lapack.dtrtrs(arrow.border_root, noise, lower=True, trans=1)[0]
        at = peak.at.moved(arrow.follow(border))
        along = law.quantiles((visited + rng.random(len(line))) / draws)
        own = line * along[:, None]
        if axis.shape[1] > 1:
            across = rng.standard_normal(axis.shape)
            own += arrow.unwhiten(across - axis * (axis * across).sum(axis=1, keepdims=True))
        yield at._replace(coefficients=at.coefficients + own)


def _log_densities(
    model: Competition, variances: Variances, at: Latents, line: Floats, learn: bool
) -> Floats:
    """Of each lineage at each of the nodes along its line: (K, nodes)."""
    points = (at._replace(coefficients=at.coefficients + node * line) for node in NODES)
    heights = np.column_stack([model.heights(variances, point) for point in points])
    if learn and len(line) >= MANY:
        spread = variances.coefficients[0, 0]
        residuals = model.residuals(at)[:, :1] + line[:, :1] * NODES
        heights += (residuals / spread) ** 2 / 2
        heights += _learnt_prior(residuals, heights, spread)
    return heights - heights.max(axis=1, keepdims=True)


def _learnt_prior(values: Floats, log_likelihoods: Floats, spread: float) -> Floats:
    """The log density at `values` (K, nodes) of a mixture fitted by expectation-maximisation."""
    middle = len(NODES) // 2
    peaks = values[:, middle]
    error = np.median(values[:, middle + 1] - peaks) / NODES[middle + 1]
    centre = np.median(peaks)
    # The components lie close together in the bulk, and widen into the tails. None is narrower than twice a
    # typical error, or the interval of a lineage near a crowd of neutral ones would be drawn into that crowd.
    finest = 2 * error
    bulk = 4 * finest
    reach = np.arcsinh((np.abs(peaks - centre).max() + 4 * error) / bulk)
    means = centre + bulk * np.sinh(np.linspace(-reach, reach, COMPONENTS))
    widths = np.maximum(np.gradient(means), finest)
    # The last component is the normal prior itself.
    means = np.append(means, 0.0)
    widths = np.append(widths, spread)
    grid = centre + bulk * np.sinh(np.linspace(-reach - 2, reach + 2, 2000))
    log_components = -(((grid - means[:, None]) / widths[:, None]) ** 2) / 2 - np.log(widths[:, None])

    some = slice(None, None, -(-len(values) // LEARNT_FROM))
    masses = special.softmax(log_likelihoods[some], axis=1) * np.gradient(NODES)
    chances = np.array(
        [
            (masses * np.exp(-(((values[some] - mean) / width) ** 2) / 2)).sum(axis=1) / width + 1e-300
            for mean, width in zip(means, widths, strict=True)
        ]
    )
    belief = np.append(np.full(COMPONENTS, 1 / COMPONENTS), NORMAL_WEIGHT)
    shares = np.append(np.full(COMPONENTS, 1 / COMPONENTS), 1.0)
    for _ in range(_ITERATIONS):
        shares = shares * (chances @ (1 / (shares @ chances))) + belief
    return np.interp(values, grid, special.logsumexp(log_components, axis=0, b=shares[:, None]))


class _Tabulated:
    """A law for each lineage, whose log density is linear between the nodes."""

    def __init__(self, log_densities: Floats) -> None:
        logs = np.maximum(log_densities, -50.0)  # which is as good as impossible, and finite
        self.rises = np.diff(logs, axis=1)
        masses = np.exp(logs[:, :-1]) * special.exprel(self.rises) * np.diff(NODES)
        self.masses = masses / masses.sum(axis=1, keepdims=True)
        # Lineage k's cumulative shares run from k to k + 1, so that one search serves them all.
        self.below = (np.cumsum(self.masses, axis=1) - self.masses + np.arange(len(logs))[:, None]).ravel()

    def quantiles(self, shares: Floats) -> Floats:
        wanted = np.arange(len(shares)) + np.clip(shares, 1e-6, 1 - 1e-6)
        cells = np.searchsorted(self.below, wanted, side="right") - 1
        within = np.clip((wanted - self.below[cells]) / self.masses.ravel()[cells], 0, 1 - 1e-12)
        rises = self.rises.ravel()[cells]
        rises = np.where(rises == 0, 1e-300, rises)
        cells %= len(NODES) - 1
        return NODES[cells] + np.diff(NODES)[cells] * np.log1p(within * np.expm1(rises)) / rises
