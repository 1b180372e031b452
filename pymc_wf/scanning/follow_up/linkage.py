"""How the loci of a region are correlated, and so how their signals are.

Selection at locus j moves a neutral locus k by r_jk times as much, in the angle, where r is their correlation
on haplotypes of one date. Drift at the two is correlated by the same r. It is measured in one of two ways.

*People.* The calls are taken less their course through time and their ancestry. Two calls of one diploid come
from the same chromosome half the time, so the mean product of standardised calls is r/2.

*Pools.* There are no haplotypes. But a replicate's departure from the others is drift and the noise of reads,
and only the first is shared by two loci. The departures are turned into independent components, and each is
weighted by its share of drift. One population has no such departures, and its r is unknown.

The error of each r is kept, since it is seldom small: about 0.15 for 500 pseudo-haploid people, and 0.3 for
ten replicates.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import linalg

from pymc_wf.model.process import Floats, to_angles
from pymc_wf.readers.blocks import Block
from pymc_wf.readers.chromosomes import has_one_copy, inheritance_of
from pymc_wf.scanning.follow_up.regions import ScannedSamples
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.structure.knots import KNOTS, spread_times

UNKNOWN = 1.0  # the variance of an r that was not measured
CLEARLY = 3.0  # standard errors by which the r of distant loci must differ from 0
FREE = 10.0  # the standard deviation, in the angle, of an effect that is all but free
COURSE_KNOTS = 4  # of the course through time that is taken out of people's calls: enough for a sweep
LEAST_DRIFT = 0.25  # of what is expected, which a locus is taken to show; one near fixation shows less
MAX_POOLS = 2000  # whose components take a few seconds to find; with more, r is left unknown


@dataclass(frozen=True, eq=False)
class Linkage:
    """Of M loci. A locus's *change* is its signed score times its `spread`."""

    r: Floats  # (M, M)
    error: Floats  # (M, M): the variance of each r
    noise: Floats  # (M, M): the covariance of the changes that sampling gives
    drift: float  # the variance of a change that drift gives; with the usual noise it makes 1
    clarity: Floats | None = None  # (M,): among replicates, drift's share of a locus's departures

    @property
    def spread(self) -> Floats:
        return np.sqrt(self.drift + np.diag(self.noise))

    def covariance(self) -> Floats:
        return self.drift * self.r + self.noise

    def error_if(self, r: Floats, leads: list[int]) -> Floats:
        """The variance of each locus's measured r with the leads (M, leads), if the true one were `r`.

        Among replicates it is a correlation of departures, less their noise. Two closely linked loci depart
        together, so their r is far better known than that of unlinked ones, which is what `error` holds.
        """
        if self.clarity is None:
            return self.error[:, leads]
        seen = r * np.sqrt(np.outer(self.clarity, self.clarity[leads]))
        return self.error[:, leads] * ((1 + r**2) * (1 + seen**2) - 4 * r * seen)

    def within(self, places: Floats, reach: float) -> "Linkage":
        """Beyond `reach`, r has a prior with the sd (reach / distance)², unless it is clearly not 0."""
        distance = np.abs(places[:, None] - places)
        prior = (reach / np.maximum(distance, 1)) ** 4
        as_measured = (distance <= reach) | (self.r**2 > CLEARLY**2 * self.error)
        kept = np.where(as_measured, 1.0, prior / (prior + self.error + 1e-12))
        return replace(self, r=self.r * kept, error=self.error * kept)

    def only(self, loci: np.ndarray) -> "Linkage":
        pairs = np.ix_(loci, loci)
        clarity = None if self.clarity is None else self.clarity[loci]
        return Linkage(self.r[pairs], self.error[pairs], self.noise[pairs], self.drift, clarity)


def linkage_of(samples: ScannedSamples, block: Block) -> Linkage:
    counts = samples.panel.arrange(block.n, block.count, block.likelihoods)
    cells = np.flatnonzero((counts.n > 0).any(axis=0))
    worth = _worth(samples, counts).reshape(len(counts), -1)[:, cells]
    share = (counts.found / np.maximum(counts.n, 1)).reshape(len(counts), -1)[:, cells]
    weights, drift = _weights_on_time(samples, cells, worth.mean(axis=0))
    if samples.people:
        residuals = _residuals(samples, cells, share, worth)
        r, error = _among_people(residuals, worth, _chromosomes(samples, block)[cells])
        noise = _correlation((residuals * weights) @ (residuals * weights).T)
        clarity = None
    else:
        r, error, clarity = _among_replicates(samples, cells, to_angles(share), worth)
        noise = np.eye(len(counts))
    np.fill_diagonal(r, 1.0)
    np.fill_diagonal(error, 0.0)
    information = np.maximum(worth @ weights**2, 1e-12)
    relative = np.sqrt(information.mean() / information)  # the noise of a locus with fewer calls is greater
    return Linkage(
        np.clip(r, -1, 1),
        np.minimum(error, UNKNOWN),
        (1 - drift) * noise * np.outer(relative, relative),
        drift,
        clarity,
    )


def _worth(samples: ScannedSamples, counts: CellCounts) -> Floats:
    """One over the variance of each sample's angle."""
    calls = counts.worth().astype(float)
    pools = samples.panel.pools
    correlation = samples.model.overdispersion + (pools > 0) / np.maximum(pools, 1)
    return calls / (1 + np.maximum(calls - 1, 0) * correlation)


def _backgrounds(samples: ScannedSamples, cells: np.ndarray) -> Floats:
    """Columns (cells, ·) for all that moves a neutral allele. Each has an effect that is Normal(0, 1)."""
    panel = samples.panel
    model = samples.model
    replicate, slot = np.divmod(cells, len(panel.times))
    knots = np.unique(panel.times)
    if len(knots) > 2 * KNOTS:
        knots = np.unique(spread_times(panel.times, KNOTS))
    passed = np.clip((panel.times[slot, None] - knots[:-1]) / np.diff(knots), 0, 1)
    start = np.sqrt(model.divergence) if model.shared >= 0.5 else FREE
    path = np.column_stack([np.full(len(cells), start), passed * np.sqrt(model.drift(knots[:-1], knots[1:]))])
    paths = _crossed(_crossed(path, panel.shares[slot]), np.eye(len(panel.pools))[replicate])
    axes = [] if panel.axes is None else [panel.axes[slot]]
    covariates = [] if panel.covariates is None else [FREE * panel.covariates[slot]]
    return np.hstack([paths, FREE * panel.shares[slot], *axes, *covariates])


def _crossed(first: Floats, second: Floats) -> Floats:
    return (first[:, :, None] * second[:, None]).reshape(len(first), -1)


def _weights_on_time(samples: ScannedSamples, cells: np.ndarray, worth: Floats) -> tuple[Floats, float]:
    """Each call's weight in the score for s, and the share of its variance that is not sampling's."""
    times = samples.panel.times[cells % len(samples.panel.times)]
    columns = _backgrounds(samples, cells)
    precision = (columns.T * worth) @ columns + np.eye(columns.shape[1])
    effects = linalg.solve(precision, columns.T @ (worth * times), assume_a="pos")
    weights = times - columns @ effects
    return weights, float(effects @ effects / (effects @ effects + worth @ weights**2))


def _residuals(samples: ScannedSamples, cells: np.ndarray, share: Floats, worth: Floats) -> Floats:
    """The calls less what date and ancestry lead one to expect, each with a variance of about its worth."""
    panel = samples.panel
    replicate, slot = np.divmod(cells, len(panel.times))
    knots = np.unique(spread_times(panel.times, COURSE_KNOTS))
    hats = np.column_stack([np.interp(panel.times[slot], knots, row) for row in np.eye(len(knots))])
    tables = [table[slot] for table in (panel.ancestry, panel.axes, panel.covariates) if table is not None]
    basis = linalg.orth(np.hstack([hats, np.eye(len(panel.pools))[replicate], *tables]))
    size = basis.shape[1]
    precision = (worth @ _crossed(basis, basis)).reshape(-1, size, size) + 1e-6 * np.eye(size)
    effects = np.linalg.solve(precision, ((worth * share) @ basis)[..., None])[..., 0]
    residuals = worth * (share - effects @ basis.T)
    variance = (residuals**2).sum(axis=1) / np.maximum(worth.sum(axis=1), 1e-12)
    return residuals / np.sqrt(np.maximum(variance, 1e-12))[:, None]


def _chromosomes(samples: ScannedSamples, block: Block) -> Floats:
    """The copies of this region that the person in each cell has."""
    panel = samples.panel
    copies = np.full(panel.pools.size, float(samples.ploidy))
    if "sex" in samples.table:
        kind = inheritance_of(block.loci.iloc[:1], None)
        single = has_one_copy(kind, samples.table["sex"].fillna("").to_numpy(str))
        copies[panel.cells[single & (panel.cells >= 0)]] = 1.0
    return copies


def _among_people(residuals: Floats, worth: Floats, chromosomes: Floats) -> tuple[Floats, Floats]:
    expected = (worth / chromosomes) @ worth.T + 1e-9  # the sum of products, if r were 1
    r = residuals @ residuals.T / expected
    # Each person's product is independent of the others'. The 1 keeps a few people from seeming sure.
    squares = residuals**2 @ (residuals**2).T - r**2 * (((worth / chromosomes) ** 2) @ (worth**2).T)
    # A low r comes with few products, and so with too low an estimate of its error.
    unlinked = (worth @ worth.T) * (1 - np.clip(r, -1, 1) ** 2)
    return r, (np.maximum(squares, unlinked) + 1) / expected**2


def _among_replicates(
    samples: ScannedSamples, cells: np.ndarray, angles: Floats, worth: Floats
) -> tuple[Floats, Floats, Floats | None]:
    """r, its error, and each locus's clarity."""
    panel = samples.panel
    unknown = np.zeros((len(angles), len(angles))), np.full((len(angles), len(angles)), UNKNOWN), None
    if len(panel.pools) == 1 or len(cells) > MAX_POOLS:
        return unknown
    replicate, slot = np.divmod(cells, len(panel.times))
    group = pd.factorize(panel.replicates.get("group", np.zeros(len(panel.pools))))[0][replicate]
    course = np.unique(np.column_stack([group, panel.times[slot]]), axis=0, return_inverse=True)[1].ravel()
    shared = np.eye(course.max() + 1)[course]
    means = ((worth * angles) @ shared / np.maximum(worth @ shared, 1e-12))[:, course]
    departures = np.where(worth > 0, angles - means, 0.0)
    if samples.model.shared < 0.5:
        shared = np.hstack([shared, np.eye(len(panel.pools))[replicate]])
    contrasts = linalg.null_space(shared.T)
    if not contrasts.size:
        return unknown
    moved = contrasts.T @ _backgrounds(samples, cells)
    drifts, components = linalg.eigh(moved @ moved.T, (contrasts.T / worth.mean(axis=0)) @ contrasts)
    drifts = np.maximum(drifts, 1e-12)  # each component's variance from drift; that from noise is about 1
    components = contrasts @ components
    weight = drifts / (1 + drifts) ** 2
    values = departures @ components
    noise = np.divide(1, worth, out=np.zeros_like(worth), where=worth > 0) @ components**2
    expected = weight @ drifts
    shown = np.maximum((values**2 - noise) @ weight / expected, LEAST_DRIFT)
    scale = expected * np.sqrt(np.outer(shown, shown))
    variances = weight * (shown[:, None] * drifts + noise)
    clarity = shown * (variances @ (weight * drifts)) / (variances**2).sum(axis=1)
    return (values * weight) @ values.T / scale, variances @ variances.T / scale**2, clarity


def _correlation(products: Floats) -> Floats:
    sds = np.sqrt(np.maximum(np.diag(products), 1e-300))
    return products / np.outer(sds, sds)
