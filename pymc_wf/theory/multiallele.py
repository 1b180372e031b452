"""The K-allele diffusion with parent-independent mutation (Sant 2021, section 5.1).

    drift of Xᵢ = ½(θᵢ − |θ|Xᵢ) + Xᵢ((σX)ᵢ − XᵀσX),    covariance of Xᵢ and Xⱼ = Xᵢ(δᵢⱼ − Xⱼ)

A neutral step follows (5.5): draw the number of ancestral lineages, share them among the alleles, and
draw from a Dirichlet. With A = ½XᵀσX, a selected path has density exp{ΔA − ∫φ} against the neutral one,
where φ = LA + Γ/2, L is the neutral generator and Γ the variance of (σX)ᵢ when i is drawn from X. So a
selected step is a neutral one accepted on its end point and on a Poisson coin, as in Algorithm 1.
Bounding ΔA by max A would cost e^|σ| tries. Instead, steps are so short that ΔA exceeds a small cap only
with probability below 1e-18, and the cost is linear in σ²t.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from pymc_wf._numba import jit_inner, jit_leaf
from pymc_wf.exact.lineage_mixture import MANY, SHORTEST, sample_lineages
from pymc_wf.model import checks
from pymc_wf.model.process import Floats, epoch_theta
from pymc_wf.neutral.lineages import draw_lineages

MAX_ALLELES = 1000
MAX_STEPS = 1e7
"""The most rejection steps that one path may need."""

_LOG_TAIL = 42.0  # ΔA exceeds its cap with probability below exp(−_LOG_TAIL)
_CAP = 2.0  # a step is as long as cap² and takes e^cap tries, so this minimises the work per unit of time
_WORK_PER_CALL = 60_000  # proposals times alleles, before returning to Python so that Ctrl-C is heard


class _Plan(NamedTuple):
    """The parameters, with bounds that hold on the whole simplex."""

    theta: Floats
    total: float  # the sum of theta
    sigma: Floats  # shifted so that its largest entry is 0, which makes A ≤ 0
    generator: Floats  # LA = xᵀ·generator·x
    least: float  # φ ≥ least
    rate: float  # φ ≤ least + rate
    drift: float  # LA + Γ, the drift of A under selection, is at most this
    variance: float  # Γ ≤ variance
    short_step: float  # `_cap` is at most _CAP over it
    long_step: float  # the Poisson coin has one point in it on average


def _plan(sigma: Floats, theta: Floats) -> _Plan:
    sigma = sigma - sigma.max()
    generator = (theta @ sigma - theta.sum() * sigma + np.diag(sigma)[:, None] - sigma) / 2
    generator = (generator + generator.T) / 2
    # A quadratic form on the simplex is an average of its entries, and a variance is at most range²/4.
    variance = np.ptp(sigma, axis=0).max() ** 2 / 4
    rate = np.ptp(generator) + variance / 2
    drift = max(generator.max(), 0.0) + variance
    with np.errstate(divide="ignore", over="ignore"):
        spread = 2 * _LOG_TAIL * variance
        short_step = (2 * _CAP / (np.sqrt(spread) + np.sqrt(spread + 4 * drift * _CAP))) ** 2
        long_step = 1 / rate
    bounds = (generator.min(), rate, drift, variance, min(short_step, long_step), long_step)
    theta = epoch_theta(theta)
    return _Plan(theta, float(theta.sum()), sigma, generator, *map(float, bounds))


@jit_inner
def _binomial(rng: np.random.Generator, n: float, p: float) -> float:
    """Count n uniforms below p by drawing the order statistic nearest p, in about log log n steps.

    n is a float because the lineages over a very short time outnumber the 64-bit integers.
    """
    count = 0.0
    while n > 0.0 and 0.0 < p < 1.0:
        rank = min(np.floor(n * p) + 1.0, n)
        below, above = rng.standard_gamma(rank), rng.standard_gamma(n - rank + 1.0)
        value = below / (below + above)
        if value <= p:
            count, n, p = count + rank, n - rank, (p - value) / (1.0 - value)
        else:
            n, p = rank - 1.0, p / value
    return count + n if p >= 1.0 else count


@jit_inner
def _neutral_step(rng: np.random.Generator, lineages: float, theta: Floats, x: Floats) -> None:
    """Move x forward, in place, over a span that leaves this many ancestral lineages."""
    # Each allele takes its share of the lineages that the later ones leave. Summing the frequencies
    # upwards, rather than subtracting from 1, keeps an absent allele absent.
    largest = -math.inf
    for i in range(len(x) - 1, -1, -1):
        held = 0.0
        for j in range(i + 1):
            held += x[j]
        ancestors = _binomial(rng, lineages, x[i] / held) if x[i] > 0.0 else 0.0
        lineages -= ancestors
        # Gamma variates are kept in logs: at a small θ they may all underflow.
        shape = theta[i] + ancestors
        x[i] = math.log(rng.standard_gamma(shape + 1.0 if shape < 1.0 else shape))
        if shape < 1.0:
            x[i] -= rng.standard_exponential() / shape
        largest = max(largest, x[i])
    total = 0.0
    for i in range(len(x)):
        x[i] = math.exp(x[i] - largest)
        total += x[i]
    for i in range(len(x)):
        x[i] /= total


@jit_inner
def _form(matrix: Floats, x: Floats) -> tuple[float, float]:
    """The mean xᵀMx and the variance of (Mx)ᵢ, when i is drawn from x."""
    mean = square = 0.0
    for i in range(len(x)):
        row = 0.0
        for j in range(len(x)):
            row += matrix[i, j] * x[j]
        mean += x[i] * row
        square += x[i] * row * row
    return mean, square - mean * mean


@jit_inner
def _cap(plan: _Plan, step: float) -> float:
    """A bound on ΔA under selection: its martingale part has P(M > m) ≤ exp(−m² / (2·variance·step))."""
    return plan.drift * step + math.sqrt(2.0 * _LOG_TAIL * plan.variance * step)


@jit_inner
def _try_step(
    rng: np.random.Generator, plan: _Plan, remaining: float, x: Floats, y: Floats, usual: float, ready: float
) -> float:
    """Propose one step from x, with y as scratch. Return the time covered, which is 0 on rejection.

    `ready` is a fresh draw of the number of lineages over the span `usual`.
    """
    start = 0.5 * _form(plan.sigma, x)[0]
    # The choice depends on x and `remaining` alone, so every retry makes the same one.
    step, long_step = min(plan.short_step, remaining), min(plan.long_step, remaining)
    cap = _cap(plan, step)
    if -start < cap + math.log(long_step / step):  # near the fittest state, A ≤ 0 is the cheaper bound
        step, cap = long_step, -start
    for i in range(len(x)):
        y[i] = x[i]
    left = step
    while left > 0.0:
        gap = rng.standard_exponential() / plan.rate
        if gap >= left == step == usual:
            _neutral_step(rng, ready, plan.theta, y)
        elif gap > 0.0:
            _neutral_step(rng, draw_lineages(rng, min(gap, left), plan.total), plan.theta, y)
        left -= gap
        if left > 0.0:
            phi = _form(plan.generator, y)[0] + 0.5 * _form(plan.sigma, y)[1]
            if rng.random() * plan.rate < phi - plan.least:
                return 0.0
    if rng.random() >= math.exp(0.5 * _form(plan.sigma, y)[0] - start - cap):
        return 0.0
    for i in range(len(x)):
        x[i] = y[i]
    return step


@jit_leaf
def _advance(
    rng: np.random.Generator,
    plan: _Plan,
    x: Floats,
    remaining: Floats,
    row: int,
    y: Floats,
    usual: float,
    ready: Floats,
) -> int:
    """Make a proposal for each entry of `ready`, from path `row` on. Return the first left unfinished."""
    for i in range(len(ready)):
        remaining[row] -= _try_step(rng, plan, remaining[row], x[row], y, usual, ready[i])
        if remaining[row] <= 0.0:
            row += 1
            if row == len(x):
                break
    return row


def _run(rng: np.random.Generator, plan: _Plan, x: Floats, span: float) -> None:
    """Move each row of x forward by `span`, in place.

    Most proposals have one length. Once there are many, a table of its lineages is far cheaper.
    """
    row, remaining, scratch, tries = 0, np.full(len(x), span), np.empty(x.shape[1]), max(len(x), MANY // 2)
    while row < len(x):
        usual, size = min(plan.short_step, span), min(tries, _WORK_PER_CALL // x.shape[1])
        if size >= MANY and usual >= SHORTEST:
            ready = sample_lineages(rng, np.array(usual), np.array(plan.total), (size,)).astype(float)
        else:
            usual, ready = math.nan, np.empty(size)
        row, tries = _advance(rng, plan, x, remaining, row, scratch, usual, ready), 2 * size


class MultiAlleleDiffusion:
    """K alleles under drift, parent-independent mutation and diploid selection.

    Parameters
    ----------
    sigma : symmetric array of shape (K, K), optional
        Genotype ij has fitness 1 + sᵢⱼ and σᵢⱼ = 2·Ne·sᵢⱼ. The default is no selection. With two alleles,
        ``Diffusion(sigma=s, h=h)`` is the matrix ``[[s, h*s], [h*s, 0]]``. So genic selection,
        σᵢⱼ = σᵢ + σⱼ, has ``s = 2*(σ₁ − σ₂)``.
    theta : array of shape (K,)
        The rate of mutation towards each allele, 4·Ne·uᵢ, or 0.

    Examples
    --------
    >>> three = MultiAlleleDiffusion(-5 * np.eye(3), theta=[0.1, 0.1, 0.1])  # heterozygote advantage
    >>> three.sample_path([0.8, 0.1, 0.1], [0.1, 0.2], size=10, rng=1).shape
    (10, 3, 2)
    """

    def __init__(self, sigma: ArrayLike | None = None, *, theta: ArrayLike) -> None:
        self._theta = _check_theta(theta)
        self._sigma = _check_sigma(sigma, len(self._theta))
        self._plan = _plan(self._sigma, self._theta)

    def __repr__(self) -> str:
        return f"MultiAlleleDiffusion({self._sigma.tolist()}, theta={self._theta.tolist()})"

    def sample_path(
        self,
        x0: ArrayLike,
        times: ArrayLike,
        *,
        t0: float = 0.0,
        size: int | tuple[int, ...] | None = None,
        rng: Any = None,
    ) -> Floats:
        """Exact draws of the frequencies at `times`, of shape (*size, K, T).

        `x0` (..., K) holds the frequencies at `t0`, and its leading axes broadcast to `size`. `times` may
        be in any order, with ties, but none before `t0`. `rng` is a NumPy generator or a seed.
        """
        x0, times, start = self._frequencies("x0", x0), checks.times(times), checks.finite("t0", t0)
        if start.ndim:
            raise ValueError(f"t0 has shape {start.shape}; give one starting time for all the paths.")
        checks.require("times", times, times >= start, f"give times from t0 = {start:g} on.")
        longest = MAX_STEPS * self._plan.short_step
        if times.max() - start > longest:
            raise ValueError(
                f"times reach {times.max():g}, which at this sigma and theta takes over {MAX_STEPS:g} "
                f"steps a path; give a span of at most {longest:.3g}, in units of 2·Ne generations."
            )
        shape = checks.size(size, {"x0": x0.shape[:-1]})
        x = np.array(np.broadcast_to(x0, (*shape, x0.shape[-1])), order="C").reshape(-1, x0.shape[-1])
        generator = np.random.default_rng(rng)
        paths = np.empty((*x.shape, len(times)))
        order = np.argsort(times)
        for column, span in zip(order, np.diff(times[order], prepend=start), strict=True):
            if span > 0:
                _run(generator, self._plan, x, span)
            paths[..., column] = x
        return paths.reshape(*shape, *paths.shape[1:])

    def stationary_logpdf_unnormalised(self, x: ArrayLike) -> Floats:
        """xᵀσx + Σ(θᵢ − 1)·log xᵢ: the stationary log density (5.4) at `x` (..., K), up to a constant.

        It is NaN at a corner where one factor vanishes and another is infinite, as it has no limit there.
        """
        remedy = "without mutation towards every allele there is no stationary law: give positive rates."
        checks.require("theta", self._theta, self._theta > 0, remedy)
        x = self._frequencies("x", x)
        with np.errstate(invalid="ignore"):
            return (x @ self._sigma * x + special.xlogy(self._theta - 1, x)).sum(axis=-1)

    def _frequencies(self, name: str, value: ArrayLike) -> Floats:
        x = checks.frequency(name, value)
        if x.shape[-1:] != self._theta.shape:
            raise ValueError(
                f"{name} has shape {x.shape}; give all {len(self._theta)} frequencies, on the last axis."
            )
        total = x.sum(axis=-1)
        checks.require(
            f"The sum of {name}", total, np.abs(total - 1) < 1e-6, "give frequencies that add up to 1."
        )
        return x / total[..., None]


def _check_theta(value: ArrayLike) -> Floats:
    theta = checks.finite("theta", value).copy()
    if theta.ndim != 1 or not 2 <= len(theta) <= MAX_ALLELES:
        raise ValueError(
            f"theta has shape {theta.shape}; give one rate for each of 2 to {MAX_ALLELES} alleles."
        )
    checks.require(
        "theta", theta, theta >= 0, "a mutation rate cannot be negative: give 4·Ne·u, or 0 for none."
    )
    total, limit = theta.sum(), 2 * checks.MAX_THETA
    checks.require("The sum of theta", total, total <= limit, f"the limit is {limit:g}: give 4·Ne·u.")
    return theta


def _check_sigma(value: ArrayLike | None, alleles: int) -> Floats:
    sigma = np.zeros((alleles, alleles)) if value is None else checks.finite("sigma", value)
    if sigma.shape == () and sigma == 0:
        sigma = np.zeros((alleles, alleles))
    if sigma.shape != (alleles, alleles):
        raise ValueError(
            f"sigma has shape {sigma.shape} but theta has {alleles} alleles; give a {alleles}×{alleles} "
            "matrix with an entry for each genotype. For genic selection that is np.add.outer(s, s)."
        )
    checks.require("sigma", sigma, np.abs(sigma) <= 1e12, "the limit is 1e12: give 2·Ne·s.")
    symmetric = np.abs(sigma - sigma.T) <= 1e-12 * np.abs(sigma).max()
    checks.require("sigma", sigma, symmetric, "its mirror image differs, but ij and ji are one genotype.")
    return np.ascontiguousarray(sigma + sigma.T) / 2
