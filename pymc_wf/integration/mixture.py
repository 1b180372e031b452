"""The proposal of importance sampling: a few Student t components, fitted to weighted points."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from pymc_wf.integration.target import FEW, Target
from pymc_wf.integration.warp import Warp, fit_warp
from pymc_wf.model.process import Floats

FREEDOM = 7  # tails heavier than a posterior's, so that the weights are bounded
MOST_COMPONENTS = 5
SUPPORT = 6.0  # effective points for each number that is fitted
_ITERATIONS = 25
_SCOUTING = 0.3  # the share of a round that looks about a point


@dataclass(frozen=True)
class Mixture:
    """The minor coordinates, which come last, are independent unit normals about `shift`.

    With a `warp`, the components are those of the straightened points.
    """

    shares: Floats  # (K,)
    means: Floats  # (K, D)
    roots: Floats  # (K, D, D): Cholesky factors of the shapes
    shift: Floats
    warp: Warp | None = None

    @classmethod
    def first(cls, target: Target) -> "Mixture":
        """Mostly at the target's own scale, with a few points on the way out to the prior's."""
        centre, scale = (
            np.broadcast_to(value, target.size)[: target.major] for value in (target.centre, target.scale)
        )
        roots = np.array([np.diag(scale**power) for power in (1, 0.7, 0.4)])
        return cls(np.array([0.7, 0.25, 0.05]), np.tile(centre, (3, 1)), roots, np.zeros(target.minor))

    def closing_in(self, point: Floats) -> "Mixture":
        """Half as wide, about the best of too few points to fit."""
        return replace(
            self, means=np.broadcast_to(point[: self.means.shape[1]], self.means.shape), roots=self.roots / 2
        )

    def scouting(self, point: Floats) -> "Mixture":
        """With a copy of the nearest component about this point. A narrower one would only hide it."""
        major = point[None, : self.means.shape[1]]
        centre = self.warp.straighten(major)[0] if self.warp else major
        nearest = np.argmax(self.by_component(centre))
        return replace(
            self,
            shares=np.append((1 - _SCOUTING) * self.shares, _SCOUTING),
            means=np.vstack([self.means, centre]),
            roots=np.vstack([self.roots, self.roots[None, nearest]]),
        )

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        which = rng.choice(len(self.shares), count, p=self.shares)
        noise = np.einsum("nij,nj->ni", self.roots[which], rng.standard_normal((count, self.means.shape[1])))
        major = self.means[which] + noise / np.sqrt(rng.chisquare(FREEDOM, (count, 1)) / FREEDOM)
        if self.warp:
            major = self.warp.bend(major)
        return np.hstack([major, self.shift + rng.standard_normal((count, len(self.shift)))])

    def by_component(self, major: Floats) -> Floats:
        """Each component's share times its density, in logs: (K, N)."""
        size = self.means.shape[1]
        squares = (((major - self.means[:, None]) @ np.linalg.inv(self.roots).mT) ** 2).sum(axis=-1)
        volume = np.log(self.roots.diagonal(axis1=1, axis2=2)).sum(axis=1) + size / 2 * np.log(
            FREEDOM * np.pi
        )
        scale = (
            np.log(self.shares)
            - volume
            + special.gammaln((FREEDOM + size) / 2)
            - special.gammaln(FREEDOM / 2)
        )
        return scale[:, None] - (FREEDOM + size) / 2 * np.log1p(squares / FREEDOM)

    def log_density(self, points: Floats) -> Floats:
        major, minor = np.hsplit(points, [self.means.shape[1]])
        normal = -0.5 * ((minor - self.shift) ** 2 + np.log(2 * np.pi)).sum(axis=1)
        straight, jacobian = self.warp.straighten(major) if self.warp else (major, 0.0)
        return np.logaddexp.reduce(self.by_component(straight)) + jacobian + normal


def effective_points(log_weights: Floats) -> float:
    return float(1 / (special.softmax(log_weights) ** 2).sum())


def bearable_power(log_weights: Floats, wanted: float, most: float) -> float:
    """The largest power of the weights, up to `most`, at which `wanted` points are effective."""
    powers = most * 0.8 ** np.arange(150)
    return float(next((p for p in powers if effective_points(p * log_weights) >= wanted), powers[-1]))


def fit_mixture(
    points: Floats, weights: Floats, minor: int, governing: tuple[int, ...] = (), support: float = SUPPORT
) -> Mixture:
    """As many components as the points can support, by expectation-maximisation. The weights sum to 1."""
    kept = weights > 1e-4 * weights.max()
    effective = 1 / (weights @ weights)
    major, rest = np.hsplit(points[kept], [points.shape[1] - minor])
    weights = weights[kept] / weights[kept].sum()
    size = major.shape[1]
    shift = weights @ rest
    shift *= np.maximum(1 - 6 / (effective * shift**2 + 1e-300), 0)  # most of these means are only noise

    warp = None
    if governing and size > max(FEW, len(governing)):
        warp = fit_warp(major, weights, np.array(governing))
        major, _ = warp.straighten(major)

    whole = np.atleast_2d(np.cov(major.T, aweights=weights)) + 1e-20 * np.eye(size)
    components = int(np.clip(effective / (support * size * (size + 3) / 2), 1, MOST_COMPONENTS))
    # Begin with slices of equal weight across the direction in which the points are most skewed or spread.
    standard = (major - weights @ major) / np.sqrt(whole.diagonal())
    order = np.argsort(
        standard @ np.linalg.eigh(np.atleast_2d(np.cov(standard.T, aweights=weights)))[1][:, -1]
    )
    slices = np.empty(len(major), int)
    slices[order] = (np.cumsum(weights[order]) - weights[order] / 2) * components
    membership = slices == np.arange(components)[:, None]
    for _ in range(_ITERATIONS if components > 1 else 1):
        held = membership * weights + 1e-12 / len(weights)
        shares = held.sum(axis=1)
        means = held @ major / shares[:, None]
        centred = major - means[:, None]
        # A component of few points leans on the whole, and never collapses.
        lean = (size + 1) / effective * whole / components
        shapes = ((held[..., None] * centred).mT @ centred + lean) / (shares + (size + 1) / effective)[
            :, None, None
        ]
        mixture = Mixture(shares / shares.sum(), means, np.linalg.cholesky(shapes), shift, warp)
        membership = special.softmax(mixture.by_component(major), axis=0)
    return mixture
